"""pyAgrum's own formats: one document, as JSON (.jgum) or as MessagePack after its length (.bgum)."""

import json
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyagrum as gum

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_IMPLIED_CELLS
from pgmfit.core.types import Floats
from pgmfit.networks.bins import variable_of
from pgmfit.networks.convert import swap_parents
from pgmfit.networks.declared import NOTE, Piece, add_native, add_native_arcs
from pgmfit.networks.formats.draft import Draft, fast_variable, floats
from pgmfit.networks.reading import Reading, native_noisy
from pgmfit.networks.structure import Structure

_KEYS = {"type", "GumJsonVersion", "nodes", "parents", "cpt", "properties"}
_LABELS = re.compile(r"([^{\[]*)\{(.*)\}", re.DOTALL)


def scan(raw: bytes) -> Draft:
    import msgpack

    draft = Draft(len(raw))
    try:
        document = json.loads(raw) if raw.lstrip()[:1] == b"{" and b"\0" not in raw[:8] else msgpack.unpackb(raw[8:])
        if document["type"] != "BN" or document.keys() - _KEYS:
            raise PgmfitError(f"It holds a {document['type']} with {listing(document)}, not a Bayesian network.")
        draft.title = str(document.get("properties", {}).get("name", ""))
        draft.note = str(document.get("properties", {}).get(NOTE, ""))
        for text in document["nodes"]:
            variable = fast_variable(text)
            # pyAgrum sorts labels that look like numbers, but not their table. The file's order is the right one.
            listed = _LABELS.fullmatch(text)
            is_list = listed and (len(labels := listed[2].split("|")) == variable.domainSize())
            draft.declare(variable.name(), labels if is_list else list(variable.labels()), variable)
        for name in document["parents"].keys() | document["cpt"].keys():
            parents = list(map(str, document["parents"].get(name, ())))
            draft.define(name, parents, partial(_table, list(cells := document["cpt"].get(name, ()))))
            if isinstance(cells, dict):
                _declare(draft, name, cells)
    except PgmfitError:
        raise
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        gum.GumException,
        msgpack.UnpackException,
    ) as error:
        raise PgmfitError(f"It is damaged, or pyAgrum did not write it ({error!r:.80}).") from None
    return draft


def _declare(draft: Draft, name: str, native: dict[str, Any]) -> None:
    family = draft.family(name)
    causes, effects = native_noisy(native, family) or (None, None)
    if causes and effects is not None:
        draft.make_noisy(name, causes, effects)
        return
    if math.prod(map(len, family.values())) > MAX_IMPLIED_CELLS:
        raise PgmfitError(f"{quote(name)} implies over {MAX_IMPLIED_CELLS:,} probabilities. Give it fewer parents.")
    alone = gum.BayesNet()
    *parents, own = (draft.variables.get(member) or variable_of(member, tuple(family[member])) for member in family)
    ids = {variable.name(): alone.add(variable) for variable in parents}
    ids[name] = add_native(alone, own, native, len(ids))
    add_native_arcs(alone, Piece(name, draft.parents[name], native), ids)
    reading = Reading(alone)
    table = reading.structure.table(reading.network.values, ids[name])
    draft.declared[name], draft.numbers[name] = reading.declared[name], lambda *_: table


def _table(numbers: Sequence[str], structure: Structure, node: int) -> Floats:
    values, shape = floats(structure, node, numbers, in_order=False), structure.shapes[node]
    return swap_parents(values.reshape(*shape[-2::-1], shape[-1])) if values.size == structure.sizes[node] else values

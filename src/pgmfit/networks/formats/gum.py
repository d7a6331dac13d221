"""pyAgrum's own formats: one document, as JSON (.jgum) or as MessagePack after its length (.bgum)."""

import json
import re
from collections.abc import Sequence
from functools import partial

from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.types import Floats
from pgmfit.networks.convert import swap_parents
from pgmfit.networks.formats.draft import Draft, fast_variable, floats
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
        for text in document["nodes"]:
            variable = fast_variable(text)
            # pyAgrum sorts labels that look like numbers, but not their table. The file's order is the right one.
            listed = _LABELS.fullmatch(text)
            is_list = listed and (len(labels := listed[2].split("|")) == variable.domainSize())
            draft.declare(variable.name(), labels if is_list else list(variable.labels()), variable)
        for name in document["parents"].keys() | document["cpt"].keys():
            parents = list(map(str, document["parents"].get(name, ())))
            draft.define(name, parents, partial(_table, list(document["cpt"].get(name, ()))))
    except PgmfitError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, msgpack.UnpackException) as error:
        raise PgmfitError(f"It is damaged, or pyAgrum did not write it ({error!r:.80}).") from None
    return draft


def _table(numbers: Sequence[str], structure: Structure, node: int) -> Floats:
    values, shape = floats(structure, node, numbers, in_order=False), structure.shapes[node]
    return swap_parents(values.reshape(*shape[-2::-1], shape[-1])) if values.size == structure.sizes[node] else values

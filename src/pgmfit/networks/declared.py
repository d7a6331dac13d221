"""Nodes that a `BayesNet` holds as a rule or by a few weights, not as a table: writing them.

A *declaration* is plain data, which a saved fit keeps:

- `{"kind": "noisy", "absent": {member: [labels]}}`
- `{"kind": "logit", "scores": {parent: [numbers]}}`
- pyAgrum's own description of any other such node, an aggregator above all. These are rules, and are never learned.

pyAgrum's noisy-OR is binary, takes each variable's second state for present, and has at most 62 parents. Any other
noisy node is a table, or a chain of helper nodes, and the network's property `NOTE` says what it stands for.
"""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyagrum as gum

from pgmfit.core.types import Floats
from pgmfit.networks.causes import Causes, Family
from pgmfit.networks.structure import Network

Declared = Mapping[str, Mapping[str, Any]]
"""By the names of the nodes."""

NOTE = "pgmfit.noisy"
NO_WEIGHT = 1e-300
"""Stands for 0, which pyAgrum refuses."""

_MOST_NATIVE_ROWS = 2**62
_AGGREGATORS = ("or", "and", "max", "min", "sum", "median", "amplitude", "count", "exists", "forall")
_WEIGHTED = {
    "MultiDimNoisyORNet": "addNoisyORNet",
    "MultiDimNoisyORCompound": "addNoisyORCompound",
    "MultiDimNoisyAND": "addNoisyAND",
    "MultiDimLogit": "addLogit",
}


class Piece(NamedTuple):
    """One node of a `BayesNet`, with either pyAgrum's description of it or its table."""

    name: str
    parents: Sequence[str]
    native: Mapping[str, Any] | None
    table: Floats | None = None


def noisy(causes: Causes, family: Family) -> dict[str, Any]:
    return {"kind": "noisy", "absent": causes.absent_labels(family)}


def is_rule(declaration: Mapping[str, Any]) -> bool:
    return declaration["kind"] not in ("noisy", "logit")


def pieces_of(network: Network, declared: Declared) -> tuple[dict[int, list[Piece]], str]:
    """What stands for each declared node and each gate, with the node itself last; and the note, if one is needed.

    A table that is not of its declared kind stays a plain one.
    """
    structure, pieces, notes = network.structure, {}, {}
    for node in sorted({*structure.gates, *map(structure.index.__getitem__, declared)}):
        family, table = structure.family(node), structure.table(network.values, node)
        *parents, name = family
        if (causes := structure.gates.get(node)) or declared[name]["kind"] == "noisy":
            causes = causes or Causes.named(family, declared[name]["absent"])
            effects = table if node in structure.gates else causes.exact_effects(table)
            if effects is not None:
                is_table = not (causes.is_wide or _is_native(causes))
                linked = _noisy_pieces(name, parents, causes, effects, structure.index)
                pieces[node] = own = [Piece(name, parents, None, table)] if is_table else list(linked)
                if len(own) > 1 or own[0].native is None:
                    notes[name] = {"absent": causes.absent_labels(family), "parts": [p.name for p in own[:-1]]}
        elif native := (declared[name] if is_rule(declared[name]) else _logit(parents, declared[name], table)):
            pieces[node] = [Piece(name, parents, native)]
    return pieces, json.dumps(notes) if notes else ""


def add_native(bn: gum.BayesNet, variable: gum.DiscreteVariable, native: Mapping[str, Any], wanted: int) -> int:
    """Add the node, and return its id. An aggregator takes the next free one."""
    if native["kind"] == "ici":
        return int(getattr(bn, _WEIGHTED[native["name"]])(variable, native["externalWeight"], wanted))
    if native["name"] not in _AGGREGATORS:
        raise KeyError(native["name"])
    return int(getattr(bn, f"add{native['name'].upper()}")(variable, *([native["value"]] if "value" in native else [])))


def add_native_arcs(bn: gum.BayesNet, piece: Piece, ids: Mapping[str, int]) -> None:
    weights = (piece.native or {}).get("causalWeights")
    for parent in piece.parents:
        if weights:
            bn.addWeightedArc(ids[parent], ids[piece.name], weights[parent] or NO_WEIGHT)
        else:
            bn.addArc(ids[parent], ids[piece.name])


def logit_table(scores: Sequence[Sequence[float]], weights: Floats) -> Floats:
    """The first weight is the intercept."""
    odds = weights[0] + sum(np.ix_(*(weight * np.array(line) for weight, line in zip(weights[1:], scores))))
    return np.exp(-np.logaddexp(0, np.multiply.outer(odds, [1, -1])))


def _noisy_pieces(
    name: str, parents: Sequence[str], causes: Causes, effects: Floats, taken: Container[str]
) -> Iterator[Piece]:
    whole = not causes.is_wide or (_is_native(causes) and np.prod(causes.cards, dtype=object) <= _MOST_NATIVE_ROWS)
    links = [(slice(None), causes, effects)] if whole else causes.split(effects)
    helpers = (helper for number in count(1) if (helper := f"{name} (part {number})") not in taken)
    before: list[str] = []
    for own_name, (share, link, own) in zip([*(next(helpers) for _ in links[1:]), name], links):
        listed, before = [*before, *parents[share]], [own_name]
        if _is_native(link):
            leak, *weights = own[:, 1].tolist()
            yield Piece(own_name, listed, _weighted("MultiDimNoisyORNet", leak, listed, weights))
        else:
            yield Piece(own_name, listed, None, link.table(own))


def _is_native(causes: Causes) -> bool:
    return causes.card == 2 and not causes.descending and causes.pairs == [(i, 1) for i in range(len(causes.cards))]


def _weighted(name: str, external: float, parents: Sequence[str], weights: Sequence[float]) -> dict[str, Any]:
    return {"kind": "ici", "name": name, "externalWeight": external, "causalWeights": dict(zip(parents, weights))}


def _logit(parents: Sequence[str], declaration: Mapping[str, Any], table: Floats) -> dict[str, Any] | None:
    scores = [declaration["scores"][parent] for parent in parents]
    if not table.all() or table.shape != (*map(len, scores), 2):
        return None
    odds = np.log(table[..., 1] / table[..., 0])
    design = np.column_stack([np.ones(odds.size), *(grid.ravel() for grid in np.meshgrid(*scores, indexing="ij"))])
    weights = np.linalg.lstsq(design, odds.ravel())[0]
    if not np.allclose(logit_table(scores, weights), table, rtol=0, atol=1e-10):
        return None
    return _weighted("MultiDimLogit", float(weights[0]), parents, weights[1:].tolist())

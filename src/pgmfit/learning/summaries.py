"""A network fit's probabilities and parameters as frames, with their intervals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.types import Bools, Floats
from pgmfit.learning.gaps import Counts
from pgmfit.learning.uncertainty import Uncertainty
from pgmfit.networks.structure import Structure
from pgmfit.nodes.model import LEAST_COUNT
from pgmfit.nodes.nodes import Nodes
from pgmfit.nodes.noisy_or import terms_of
from pgmfit.rows.codes import state_named

WEAK_BELOW = 5
"""A table row with fewer cases than this is weak."""
_NO_MAXIMUM = 1000
"""A standard error above this comes from `Uncertainty.at_maximum`'s trace of a prior alone."""


def support(uncertainty: Uncertainty) -> Floats:
    """Per cell, the complete cases in its row; expected ones in a family with a hidden variable."""
    structure, counts = uncertainty.model.structure, uncertainty.statistics.sums
    unseen = structure.involving(counts.unobserved) | structure.cells_of(structure.gates)
    cells = np.where(unseen, uncertainty.counts, counts.observed)
    return uncertainty.model.nodes.pooled(structure.row_totals(cells) / uncertainty.units)


def could_be_weak(nodes: Nodes) -> Bools:
    """The cells of the rows that depend on their own cases."""
    return nodes.learned & ~nodes.shaped & ~(nodes.forbidden.any() & (nodes.structure.row_totals(1.0 * nodes.free) < 2))


def knowledge(nodes: Nodes, counts: Counts) -> list[tuple[str, str]]:
    """For a fit's report: what was known of its nodes."""
    names, kinds = nodes.structure.names, defaultdict(list)
    for node, kind in nodes.models.items():
        kinds[type(kind).__name__].append(node)
    kinds["NoisyOr"] += nodes.structure.gates
    kinds["aggregators"] += nodes.rules
    kinds["forced"] += np.flatnonzero(counts.forced).tolist()
    lines = [(title, listing(names[node] for node in sorted(own))) for title, own in kinds.items() if own]
    return lines + [("tied", listing(names[node] for node in group)) for group in nodes.tied[:5]]


def conditions(structure: Structure, node: int) -> list[str]:
    """Each row of a table, as 'A=yes, B=no'."""
    if causes := structure.gates.get(node):
        return causes.labels(structure.family(node))
    levels = [[f"{structure.names[p]}={label}" for label in structure.states[p]] for p in structure.parents[node]]
    return [", ".join(parts) for parts in product(*levels)]


def summary(uncertainty: Uncertainty, counts: Floats, level: float, nodes: Sequence[int], given: Any) -> pd.DataFrame:
    model, structure = uncertainty.model, uncertainty.model.structure
    cells = np.concatenate([np.arange(*structure.offsets[node : node + 2]) for node in nodes])
    _, lower, upper = uncertainty.cell_intervals(level, cells)
    cases = support(uncertainty)[cells]
    rows = [np.repeat(np.array(conditions(structure, node), object), structure.cards[node]) for node in nodes]
    states = [np.resize(np.array(structure.states[node], object), structure.sizes[node]) for node in nodes]
    frame = pd.DataFrame(
        {
            "node": structure.per_cell(np.array(structure.names, object))[cells],
            "parents": np.concatenate(rows),
            "state": np.concatenate(states),
            "estimate": model.values[cells],
            "count": counts[cells],
            "support": cases,
            "lower": lower,
            "upper": upper,
            "weak": (cases < WEAK_BELOW) & could_be_weak(model.nodes)[cells],
        }
    )
    if given is not None:
        frame = frame[_rows_where(structure, nodes, given)].reset_index(drop=True)
    frame.attrs["notes"] = uncertainty.notes()
    return frame


def _rows_where(structure: Structure, nodes: Sequence[int], given: Any) -> np.ndarray:
    """The cells of these nodes that have all the given parents, in the given states."""
    wanted = {
        (parent := structure.node(name)): [state_named(structure, parent, label) for label in checks.several(labels)]
        for name, labels in checks.instance(given, Mapping).items()  # type: ignore[type-abstract]
    }
    parts = []
    for node in nodes:
        if causes := structure.gates.get(node):
            rows = [False, *(state in wanted.get(structure.parents[node][i], ()) for i, state in causes.pairs)]
            parts.append(np.repeat(rows, causes.card))
            continue
        chosen = np.full(structure.shapes[node], wanted.keys() <= set(structure.parents[node]))
        for parent, states in zip(structure.parents[node], np.indices(chosen.shape, sparse=True)):
            chosen &= np.isin(states, wanted[parent]) if parent in wanted else True
        parts.append(chosen.ravel())
    if not any(part.any() for part in parts):
        raise PgmfitError(f"None of these tables has a row with the parents {quote(dict(given))}.")
    return np.concatenate(parts)


def parameters(uncertainty: Uncertainty, node: int, level: float) -> tuple[Any, ...]:
    model, structure = uncertainty.model, uncertainty.model.structure
    if node in model.nodes.parametric:
        return _of_a_node_model(uncertainty, node, level)
    if causes := structure.gates.get(node):
        cells = causes.rising(structure.table(np.arange(structure.size), node))[:, 1:].ravel()
        return *terms_of(causes, structure.family(node)), model.values[cells], *uncertainty.cell_intervals(level, cells)
    cells, rows = (
        np.arange(*structure.offsets[node : node + 2]),
        np.repeat(conditions(structure, node), structure.cards[node]),
    )
    return (
        rows,
        np.resize(structure.states[node], len(cells)),
        model.values[cells],
        *uncertainty.cell_intervals(level, cells),
    )


def _of_a_node_model(uncertainty: Uncertainty, node: int, level: float) -> tuple[Any, ...]:
    from scipy.special import ndtri

    model, structure = uncertainty.model, uncertainty.model.structure
    kind, family = model.nodes.parametric[node], structure.family(node)
    is_maximum = model.prior is None and kind.is_unbounded
    tangent = (uncertainty.at_maximum if is_maximum else uncertainty.near_estimate).tangent
    estimates = kind.maximise(family, structure.table(uncertainty.own_counts, node) + LEAST_COUNT)
    slopes = tangent.slopes(node)
    errors = np.sqrt(uncertainty.variances(slopes).sum(axis=1))
    errors[list(map(uncertainty.ridges.bear_on, slopes))] = np.nan
    errors[(errors > _NO_MAXIMUM) & is_maximum] = np.nan
    errors, lower, upper = kind.intervals(tangent.parameters[node], errors, ndtri(0.5 + level / 2))
    found = estimates, errors, np.minimum(lower, estimates), np.maximum(upper, estimates)
    return kind.conditions(family), kind.terms(family), *found

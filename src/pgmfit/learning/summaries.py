"""A network fit's probabilities and parameters as frames, with their intervals."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.types import Floats
from pgmfit.learning.uncertainty import Uncertainty
from pgmfit.networks.structure import Structure
from pgmfit.rows.codes import state_named

WEAK_BELOW = 5
"""A table row with fewer cases than this is weak."""


def support(uncertainty: Uncertainty) -> Floats:
    """Per cell, the complete cases in its row; expected ones in a family with a hidden variable."""
    structure, counts = uncertainty.model.structure, uncertainty.statistics.sums
    cells = np.where(structure.involving(counts.unobserved), uncertainty.counts, counts.observed)
    return structure.row_totals(cells) / uncertainty.units


def conditions(structure: Structure, node: int) -> list[str]:
    """Each row of a table, as 'A=yes, B=no'."""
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
            "weak": (cases < WEAK_BELOW) & model.nodes.free[cells],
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
        chosen = np.full(structure.shapes[node], wanted.keys() <= set(structure.parents[node]))
        for parent, states in zip(structure.parents[node], np.indices(chosen.shape, sparse=True)):
            chosen &= np.isin(states, wanted[parent]) if parent in wanted else True
        parts.append(chosen.ravel())
    if not any(part.any() for part in parts):
        raise PgmfitError(f"None of these tables has a row with the parents {quote(dict(given))}.")
    return np.concatenate(parts)


def parameters(uncertainty: Uncertainty, node: int, level: float) -> tuple[Any, ...]:
    model, structure = uncertainty.model, uncertainty.model.structure
    if node in model.nodes.models:
        return _of_a_node_model(uncertainty, node, level)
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

    model, tangent, span = uncertainty.model, uncertainty.near_estimate.tangent, uncertainty.model.structure.span(node)
    kind, family = model.nodes.models[node], model.nodes.family(node)
    estimates = kind.maximise(family, model.structure.table(model.values * tangent.totals, node))
    slopes = np.zeros((len(estimates), model.structure.size))
    slopes[:, span] = np.linalg.pinv(tangent.jacobians[node])
    errors = np.sqrt(uncertainty.variances(slopes).sum(axis=1))
    errors[list(map(uncertainty.ridges.bear_on, slopes))] = np.nan
    reach = ndtri(0.5 + level / 2) * errors
    return "", kind.terms(family), estimates, errors, estimates - reach, estimates + reach

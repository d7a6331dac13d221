"""Intervals for the learned probabilities, and which table rows rest on too little."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from pgmfit.core.errors import listing
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.learning.priors import Expert, expert_counts
from pgmfit.learning.state import State

WEAK_BELOW = 5
"""A table row with fewer cases than this is weak."""


def support(state: State) -> Floats:
    """Per cell, the complete cases in its row; expected ones in a family with a hidden variable."""
    structure = state.settings.structure
    counts = np.where(structure.involving(state.unobserved), state.estimate.counts, state.tally.observed)
    return structure.row_totals(counts)


def weak(state: State) -> Bools:
    return (support(state) < WEAK_BELOW) & state.settings.free


def notes(state: State) -> list[str]:
    """Why some intervals are absent, or wider than they need be."""
    names, found = state.settings.structure.names, []
    if (name := state.tally.unused_counts) is not None:
        found.append(
            f"The column {name!r} was not used. If it holds each row's number of cases, give weights={name!r}."
        )
    if state.unobserved:
        found.append(
            f"No intervals for tables that involve {listing(names[node] for node in state.unobserved)}: "
            "the states of a hidden variable can be swapped, so the data do not identify those probabilities."
        )
    if state.settings.fixed:
        found.append(f"No intervals for {listing(names[node] for node in state.settings.fixed)}: fixed, not learned.")
    if not state.measured:
        found.append(
            "No intervals for tables that involve a variable with gaps: what those rows are worth is not measured "
            "in a large fit, on Dask or after an update."
        )
    return found


def summary(state: State, counts: Floats, level: float, nodes: Sequence[int]) -> pd.DataFrame:
    structure = state.settings.structure
    cells = np.concatenate([np.arange(*structure.offsets[node : node + 2]) for node in nodes])
    lower, upper = _intervals(state, level, cells)
    conditions, states = [], []
    for node in nodes:
        levels = [[f"{structure.names[p]}={label}" for label in structure.states[p]] for p in structure.parents[node]]
        rows = np.array([", ".join(parts) for parts in product(*levels)], object)
        conditions.append(np.repeat(rows, structure.cards[node]))
        states.append(np.tile(np.array(structure.states[node], object), len(rows)))
    frame = pd.DataFrame(
        {
            "node": structure.per_cell(np.array(structure.names, object))[cells],
            "parents": np.concatenate(conditions),
            "state": np.concatenate(states),
            "estimate": state.estimate.tables[cells],
            "count": counts[cells],
            "support": support(state)[cells],
            "lower": lower,
            "upper": upper,
            "weak": weak(state)[cells],
        }
    )
    frame.attrs["notes"] = notes(state)
    return frame


def _intervals(state: State, level: float, cells: Ints) -> tuple[Floats, Floats]:
    """Jeffreys intervals from the cases that the data are worth, widened to hold the estimate.

    They owe nothing to a smoothing or learned prior. Only an expert's cases count beside the data's.
    """
    from scipy.special import betaincinv

    structure, prior, estimates = state.settings.structure, state.settings.prior, state.estimate.tables[cells]
    shares = structure.normalised(state.estimate.counts)
    hits, misses = shares * state.cases, (1 - shares) * state.cases
    if isinstance(prior, Expert):
        given = expert_counts(prior, structure)
        hits, misses = hits + given, misses + structure.row_totals(given) - given
    hits, misses = hits[cells], misses[cells]
    lower, upper, tail = np.zeros(len(cells)), np.ones(len(cells)), (1 - level) / 2
    # Less than half a case cannot rule out 0, or 1.
    betaincinv(hits + 0.5, misses + 0.5, tail, out=lower, where=hits >= 0.5)
    betaincinv(hits + 0.5, misses + 0.5, 1 - tail, out=upper, where=misses >= 0.5)
    lower[structure.uniform[cells] == 1] = 1
    absent = (structure.involving(state.unobserved) | ~state.settings.free | (state.gapped & (not state.measured)))[
        cells
    ]
    return np.where(absent, np.nan, np.minimum(lower, estimates)), np.where(
        absent, np.nan, np.maximum(upper, estimates)
    )

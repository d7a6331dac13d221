"""Fits that were saved in an earlier format."""

import warnings
from dataclasses import replace

import numpy as np

from pgmfit.core.errors import ConvergenceWarning
from pgmfit.learning.priors import tables_from
from pgmfit.learning.state import State

_NODES_IN_ORDER = 8
"""Up to this many nodes, `BNLearner` returns parents in the template's order."""


def from_version_1(state: State, origin: str) -> State:
    """Version 1 could hold `BNLearner`'s tables with their parents mixed up."""
    settings, result = state.settings, state.estimate
    structure = settings.structure
    if state.tally.engine == "pyagrum" and len(structure.names) > _NODES_IN_ORDER:
        if result.n_iter:
            warnings.warn(
                f"{origin} was fitted by pgmfit 0.1.0 with gaps and engine='pyagrum', whose EM went astray on "
                "networks of this size. Its numbers cannot be mended without the rows: fit them again.",
                ConvergenceWarning,
                stacklevel=5,
            )
            state = replace(state, estimate=replace(result, converged=False), measured=False)
        else:
            tables = np.where(settings.free, tables_from(settings.prior, structure, result.counts), result.tables)
            if settings.prior != "auto" and not np.allclose(tables, result.tables, rtol=0, atol=1e-12):
                state = replace(state, estimate=replace(result, tables=tables))
    if not state.measured:  # it recorded the complete families alone
        absent = structure.involving(state.unobserved)
        state = replace(state, settled_cases=np.where(absent, state.cases, structure.row_totals(result.counts)))
    return state

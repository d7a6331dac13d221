"""Where EM begins, and which of its runs is kept."""

from collections.abc import Callable

import numpy as np

from pgmfit.core.types import Floats
from pgmfit.learning.em import Problem, Run, maximise
from pgmfit.networks.cpts import random_tables

RESTARTS = 10
_CHALLENGERS = 2
"""If this many random starts do no better than the complete families' estimate, that estimate stands."""
_TRIAL_TOL = 1e-7
"""In nats per case: enough to rank the starts, of which only the best is run to the end."""
_LEAST_COMPLETE_SHARE = 0.1
"""A table with a smaller share of complete cases is as open to local optima as one with none."""


def best_run(
    problem: Problem,
    current: Floats,
    cases: float,
    tol: float,
    max_iter: int,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> Run:
    """EM from the complete families' estimate and, where those leave something open, from random starts too.

    States and rows that have no complete case start alike, and EM can rest on that symmetry for ever.
    """
    structure, free, known = problem.structure, problem.free, problem.known

    def run_from(guess: Floats, tol: float) -> Run:
        start = np.where(free, structure.normalised(known + problem.pseudo + guess), current)
        return maximise(problem, start, tol * cases, max_iter, advance)

    best = plain = run_from(structure.uniform, tol)
    thin = structure.per_cell(structure.table_sums(known) < _LEAST_COMPLETE_SHARE * cases)
    if not (free & (thin | (structure.row_totals(known) == 0) | (structure.state_totals(known) == 0))).any():
        return plain
    trial_tol = max(tol, _TRIAL_TOL)
    for number in range(RESTARTS):
        if number == _CHALLENGERS and best is plain and not (free & thin).any():
            break
        trial = run_from(2 * random_tables(structure, rng), trial_tol)
        if trial.best.objective > best.best.objective + trial_tol * cases:
            best = trial
    if best is plain or trial_tol == tol:
        return best
    if best.n_iter == max_iter:
        return best._replace(converged=False)
    rest = maximise(problem, best.best.improved, tol * cases, max_iter - best.n_iter, advance)
    return Run(rest.best, rest.converged, best.n_iter + rest.n_iter, best.trace + rest.trace)

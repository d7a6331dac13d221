"""Expectation-maximisation with SQUAREM acceleration and restarts, safeguarded so that the objective never falls."""

import warnings
from typing import Any, NamedTuple, Protocol

import numpy as np

from pgmfit.core.display import Advance, progress
from pgmfit.core.errors import ConvergenceWarning, NoEstimateError
from pgmfit.core.types import Floats

TOL = 1e-10
MAX_ITER = 2000
STARTS = 10

_TRIAL_TOL = 1e-7
"""In nats per case: enough to rank the random starts, of which only the best is run to the end."""
_REACH_FACTOR = 4.0
"""By this the longest leap grows after one that used it all, and shrinks after a failure."""


class Point(NamedTuple):
    """One E-step and the M-step that follows it."""

    parameters: Floats
    objective: float
    expected: Any
    improved: Floats


class Run(NamedTuple):
    best: Point
    converged: bool
    n_iter: int
    trace: list[float]


class Problem(Protocol):
    """The log-likelihood of what was observed, plus a prior's term, over a model's parameters as one vector."""

    cases: float
    tol: float
    max_iter: int

    def step(self, parameters: Floats) -> Point: ...

    def leap(self, before: Point, after: Point, reach: float) -> tuple[Floats, float]:
        """Extrapolated parameters, and the length of the leap; at length 1 they are those of a plain step."""

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Where to begin: the plain way, or at random."""

    def restarts(self) -> tuple[int, int]:
        """How many random starts to try: if none does better than the plain one, and otherwise."""

    def result(self, point: Point) -> tuple[Any, Any]:
        """The model at the end of a run, and the sums that it expects."""


def extrapolated(path: Floats, weights: Floats, reach: float) -> tuple[Floats, float]:
    """A leap along the curve through three points, and its length. Distances are weighted by what each entry tells."""
    first, second, third = path
    slope, bend = second - first, third - 2 * second + first
    length = float(np.clip(np.sqrt((weights * slope**2).sum() / max((weights * bend**2).sum(), 1e-200)), 1, reach))
    return first + 2 * length * slope + length**2 * bend, length


def best_run(problem: Problem, rng: np.random.Generator) -> Run:
    with progress("EM", "steps") as advance:
        best, is_rough = _best_of_starts(problem, problem.tol, rng, advance)
        if is_rough:
            rest = climb(problem, best.best.improved, problem.tol, problem.max_iter - best.n_iter, advance)
            best = Run(rest.best, rest.converged, best.n_iter + rest.n_iter, best.trace + rest.trace)
    if not best.converged:
        message = f"EM had not converged after {best.n_iter} steps. Raise max_iter or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return best


def best_start(problem: Problem, rng: np.random.Generator) -> Point:
    """A point near the best optimum, for another problem to begin from."""
    with progress("EM", "steps") as advance:
        return _best_of_starts(problem, max(problem.tol, _TRIAL_TOL), rng, advance)[0].best


def _best_of_starts(problem: Problem, tol: float, rng: np.random.Generator, advance: Advance) -> tuple[Run, bool]:
    """And whether that run stopped short of `tol`."""
    (least, most), trial_tol = problem.restarts(), max(tol, _TRIAL_TOL)
    best = plain = climb(problem, problem.start(None), tol, problem.max_iter, advance)
    for number in range(most):
        if number == least and best is plain:
            break
        trial = climb(problem, problem.start(rng), trial_tol, problem.max_iter, advance)
        if trial.best.objective > best.best.objective + trial_tol * problem.cases:
            best = trial
    return best, best is not plain and trial_tol > tol


def climb(problem: Problem, start: Floats, tol: float, max_iter: int, advance: Advance) -> Run:
    """Run until a plain step gains no more than `tol` per case.

    Each round takes a plain step, leaps along the curve through the last three points, and takes a plain
    step from there. The leap is kept only if that ends higher.
    """
    best, n_iter, reach = problem.step(start), 1, _REACH_FACTOR
    trace = [best.objective]

    def step(parameters: Floats) -> Point:
        nonlocal n_iter
        n_iter += 1
        advance(1)
        return problem.step(parameters)

    while n_iter < max_iter:
        before, after = best, step(best.improved)
        if after.objective >= before.objective:  # only rounding can make it lower
            best = after
            trace.append(best.objective)
        if after.objective - before.objective <= tol * problem.cases:
            return Run(best, True, n_iter, trace)
        if n_iter + 2 <= max_iter:
            parameters, length = problem.leap(before, after, reach)
            try:
                landed = step(step(parameters).improved)
            except NoEstimateError:  # it leapt out of the model
                landed = best._replace(objective=-np.inf)
            if landed.objective >= best.objective:
                best = landed
                trace.append(best.objective)
                reach *= _REACH_FACTOR if length == reach else 1
            else:
                reach = max(1.0, length / _REACH_FACTOR)
    return Run(best, False, n_iter, trace)

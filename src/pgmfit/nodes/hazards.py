"""The likeliest effects of a noisy node.

A node that is at most at some grade stays below it only if every cause does. With each cause's chance of that written
as exp(-hazard), the grades become separate problems, and each log-likelihood is concave in hazards of 0 or more.
"""

from typing import Any

import numpy as np

from pgmfit.core.types import Floats

_TOL = 1e-13
"""Of the gain that a step promises, per case. The step is still taken."""
_RIDGE = 1e-9
_MOST_STEPS = 200
_WARM_UPS = 3
_STEP_LENGTHS = [1.0, 0.9, *0.5 ** np.arange(1, 50)]


def likeliest_effects(present: Any, counts: Floats) -> Floats:
    """`present` is a dense or sparse matrix of 0 and 1 with a line per cause, the leak first.

    `counts` has a line per grade from absent upwards. Both have a column per group of cases. A cause that the data say
    nothing of gives all grades alike.
    """
    effects, up_to = np.empty((present.shape[0], len(counts))), np.ones(present.shape[0])
    for grade in range(len(counts) - 1, 0, -1):
        reached, misses = np.flatnonzero(counts[grade]), present @ counts[:grade].sum(axis=0)
        hazards = _hazards(present[:, reached], counts[grade, reached], misses, np.log1p(1 / grade))
        effects[:, grade], up_to = up_to * -np.expm1(-hazards), up_to * np.exp(-hazards)
    effects[:, 0] = up_to
    return effects


def _hazards(present: Any, hits: Floats, misses: Floats, unknown: float) -> Floats:
    """Maximise hits . log(1 - exp(-hazards @ present)) - misses . hazards."""
    never_fails = (misses == 0) & (present @ hits > 0)
    hazards = np.where(never_fails, np.inf, np.where(misses == 0, unknown, 0))
    if never_fails.any():
        unexplained = np.flatnonzero(never_fails.astype(float) @ present == 0)
        present, hits = present[:, unexplained], hits[unexplained]
    if not len(free := np.flatnonzero(present @ hits)):
        return hazards
    is_cause = np.arange(len(hazards)) > 0
    if (is_cause.astype(float) @ present).all():  # where the data cannot tell a leak from the causes, there is none
        causes = free[free > 0]
        hazards[causes] = _newton(design := present[causes], hits, misses[causes])
        if (present @ (hits * _odds_against(hazards[causes] @ design)))[0] <= misses[0] * (1 + 1e-7):
            return hazards
    hazards[free] = _newton(present if len(free) == len(hazards) else present[free], hits, misses[free])
    return hazards


def _odds_against(totals: Floats) -> Floats:
    return 1 / np.expm1(np.minimum(totals, 700))


def _newton(design: Any, hits: Floats, misses: Floats) -> Floats:
    """Each step goes to the best point of the quadratic approximation that has no hazard below 0.

    For a sparse design the curvature costs most, so it is taken once and then corrected as in BFGS.
    """
    from scipy.linalg import cho_solve, solve_triangular
    from scipy.optimize import nnls

    def objective(hazards: Floats, totals: Floats) -> float:
        with np.errstate(divide="ignore"):
            return float(hits @ np.log(-np.expm1(-totals)) - misses @ hazards)

    cases, across, is_sparse = design @ hits + misses, design.T, not isinstance(design, np.ndarray)
    shares = hits / (across @ np.ones(len(misses)))  # at first, each hit's causes share it equally
    hazards = np.log1p(design @ shares / misses)
    for _ in range(_WARM_UPS):  # steps of EM, which are cheap, and good while the optimum is far
        hazards *= design @ (hits / -np.expm1(across @ -hazards)) / cases
    best, scale = objective(hazards, totals := across @ hazards), hits.sum() + misses.max()
    curvature, step, slopes, is_stale = np.zeros(0), np.zeros(0), np.zeros(0), True
    for _ in range(_MOST_STEPS):
        odds = _odds_against(totals)
        before, slopes = slopes, design @ (hits * odds) - misses
        if is_stale or (fall := before - slopes) @ step <= 0:
            weighted = design.toarray() if is_sparse else design.copy()
            weighted *= np.sqrt(hits * odds * (1 + odds))
            curvature = weighted @ weighted.T
        else:
            expected = curvature @ step
            curvature += np.outer(fall, fall) / (fall @ step) - np.outer(expected, expected) / (expected @ step)
        units = np.sqrt(curvature.diagonal() + 1e-12 * misses)
        root = np.linalg.cholesky(curvature / np.outer(units, units) + _RIDGE * np.eye(len(units)))
        goal = hazards + cho_solve((root, True), slopes / units, check_finite=False) / units
        if goal.min() < 0:
            target = root.T @ (hazards * units) + solve_triangular(root, slopes / units, lower=True, check_finite=False)
            goal = nnls(root.T, target, maxiter=30 * len(units))[0] / units
        gain, goal_totals = slopes @ (goal - hazards), across @ goal
        for length in _STEP_LENGTHS:
            tried = (1 - length) * hazards + length * goal, (1 - length) * totals + length * goal_totals
            if (value := objective(*tried)) >= best + 0.1 * length * gain - _TOL * scale:
                step, (hazards, totals), best = tried[0] - hazards, tried, value
                break
        if gain <= _TOL * scale:
            break
        is_stale = not is_sparse or length < 0.5
    return hazards

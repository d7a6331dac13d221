"""The likeliest effects of a noisy node.

A node that is at most at some grade stays below it only if every cause does. With each cause's chance of that written
as exp(-hazard), the grades become separate problems, and each log-likelihood is concave in hazards of 0 or more.
"""

import numpy as np

from pgmfit.core.types import Bools, Floats

_TOL = 1e-13
"""Of the gain that a step promises, per case. The step is still taken."""
_RIDGE = 1e-9
_MOST_STEPS = 200
_WARM_UPS = 3
_LARGE = 2**16
"""A design with more cells keeps its curvature for as long as each step leaves under a tenth of the gain."""
_STEP_LENGTHS = [1.0, 0.9, *0.5 ** np.arange(1, 50)]


def likeliest_effects(present: Bools, counts: Floats) -> Floats:
    """`present` has a line per cause, the leak first, and `counts` one per grade from absent upwards.

    Both have a column per group of cases. A cause that the data say nothing of gives all grades alike.
    """
    lower, effects, up_to = counts.cumsum(axis=0), np.empty((len(present), len(counts))), np.ones(len(present))
    for grade in range(len(counts) - 1, 0, -1):
        reached = np.flatnonzero(counts[grade])
        misses = np.einsum("cr,r->c", present, lower[grade - 1])
        hazards = _hazards(present.take(reached, axis=1), counts[grade, reached], misses, np.log1p(1 / grade))
        effects[:, grade], up_to = up_to * -np.expm1(-hazards), up_to * np.exp(-hazards)
    effects[:, 0] = up_to
    return effects


def _hazards(present: Bools, hits: Floats, misses: Floats, unknown: float) -> Floats:
    """Maximise hits . log(1 - exp(-hazards @ present)) - misses . hazards."""
    never_fails = (misses == 0) & present.any(axis=1)
    hazards = np.where(never_fails, np.inf, np.where(misses == 0, unknown, 0))
    if never_fails.any():
        unexplained = ~present[never_fails].any(axis=0)
        present, hits = present[:, unexplained], hits[unexplained]
    if not (free := present.any(axis=1)).any():
        return hazards
    if present[1:].any(axis=0).all():  # where the data cannot tell a leak from the causes, there is none
        causes = free & (np.arange(len(hazards)) > 0)
        design = present[causes].astype(float)
        hazards[causes] = _newton(design, hits, misses[causes])
        if (present[0] * hits) @ _odds_against(hazards[causes] @ design) <= misses[0] * (1 + 1e-7):
            return hazards
    hazards[free] = _newton(present[free].astype(float), hits, misses[free])
    return hazards


def _odds_against(totals: Floats) -> Floats:
    return np.exp(-totals) / -np.expm1(-totals)


def _newton(design: Floats, hits: Floats, misses: Floats) -> Floats:
    """Each step goes to the best point of the quadratic approximation that has no hazard below 0."""
    from scipy.linalg import cho_solve, solve_triangular
    from scipy.optimize import nnls

    def objective(hazards: Floats, totals: Floats) -> float:
        with np.errstate(divide="ignore"):
            return float(hits @ np.log(-np.expm1(-totals)) - misses @ hazards)

    cases = design @ hits + misses
    hazards = np.log1p(design @ (hits / design.sum(axis=0)) / misses)  # each hit is shared equally among its causes
    for _ in range(_WARM_UPS):  # steps of EM, which are cheap, and good while the optimum is far
        hazards *= design @ (hits / -np.expm1(-hazards @ design)) / cases
    best, scale = objective(hazards, totals := hazards @ design), hits.sum() + misses.max()
    gain, is_stale = np.inf, True
    for _ in range(_MOST_STEPS):
        odds = _odds_against(totals)
        slopes = design @ (hits * odds) - misses
        if is_stale:
            weighted = design * np.sqrt(hits * odds * (1 + odds))
            curvature = weighted @ weighted.T
            units = np.sqrt(curvature.diagonal() + 1e-12 * misses)
            root = np.linalg.cholesky(curvature / np.outer(units, units) + _RIDGE * np.eye(len(units)))
        goal = hazards + cho_solve((root, True), slopes / units, check_finite=False) / units
        if goal.min() < 0:
            target = root.T @ (hazards * units) + solve_triangular(root, slopes / units, lower=True, check_finite=False)
            goal = nnls(root.T, target, maxiter=30 * len(units))[0] / units
        before, gain, goal_totals = gain, slopes @ (goal - hazards), goal @ design
        for length in _STEP_LENGTHS:
            tried = (1 - length) * hazards + length * goal, (1 - length) * totals + length * goal_totals
            if (value := objective(*tried)) >= best + 0.1 * length * gain - _TOL * scale:
                (hazards, totals), best = tried, value
                break
        if gain <= _TOL * scale:
            break
        is_stale = design.size < _LARGE or length < 1 or gain > before / 10
    return hazards

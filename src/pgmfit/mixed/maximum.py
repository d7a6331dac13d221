"""The regressions that are likeliest for some sums, under a prior."""

from collections.abc import Iterable

import numpy as np

from pgmfit.core.errors import NoEstimateError
from pgmfit.core.types import Bools, Floats
from pgmfit.gaussian.linalg import inverses
from pgmfit.mixed.grams import Grams, residual_squares
from pgmfit.mixed.prior import Pull
from pgmfit.mixed.regressions import Regressions

_ROUNDS = 100
_SETTLED = 1e-13


def maximised(current: Regressions, sums: Floats, pulls: Iterable[Pull], *, once: bool = False) -> Floats:
    """The likeliest `theta`. Slopes and variances depend on each other, so they take turns: `once` is enough for EM."""
    layout, theta = current.layout, current.theta.copy()
    parts = zip(layout.split(theta, 1), layout.split(sums, 2), layout.split(current.free, 1), pulls)
    for first, (values, raw, free, pull) in zip(layout.starts(0), parts):
        with np.errstate(all="ignore"):
            for _ in range(1 if once or not pull.precision.any() else _ROUNDS):
                before, squares = values[:, -1].copy(), _improve(values, raw, ~free[:, 0], pull)
                if np.abs(values[:, -1] - before).max() <= _SETTLED:
                    break
            is_sound = (squares > Grams(values[:, 1:], raw).floors()[:, -1]) | (pull.cases > 0)
        if not (is_sound := is_sound & np.isfinite(values).all(axis=1)).all():
            raise no_estimate(layout.describe(first + int(is_sound.argmin())))
    return theta


def _improve(values: Floats, raw: Floats, is_held: Bools, pull: Pull) -> Floats:
    """One turn, in place. Returns the residuals' sums of squares."""
    prior = pull.precision * np.exp(values[:, -1, None, None])
    left, right = raw[:, :-1, :-1] + prior, raw[:, :-1, -1] + np.einsum("rij,rj->ri", prior, pull.centre)
    if is_held.any():
        left[is_held, 0] = left[is_held, :, 0] = right[is_held, 0] = 0
        left[is_held, 0, 0] = 1
    values[:, :-1] = np.einsum("ijr,rj->ri", inverses(left.transpose(1, 2, 0).copy())[0], right)
    squares = residual_squares(values[:, :-1], raw)
    values[:, -1] = np.where(is_held, 0, np.log((np.maximum(squares, 0) + pull.squares) / (raw[:, 0, 0] + pull.cases)))
    return squares


def no_estimate(regression: str) -> NoEstimateError:
    return NoEstimateError(
        f"The likelihood has no maximum: the regression of {regression!r} has too few distinct rows, or fits them "
        "exactly. Add rows, give it fewer parents, or use the default prior."
    )

"""The regressions' default prior, and the parameters that are likeliest under it. docs/methods.md has the reasons."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from pgmfit.core.errors import NoEstimateError
from pgmfit.core.types import Bools, Floats
from pgmfit.gaussian.linalg import inverses
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.layout import Band
from pgmfit.mixed.regressions import Regressions

_MOST_CASES = 4.0
"""That the other configurations' variances can count for."""
_LEAST_RATIO = 1e-3
"""A hidden class can shrink onto equal numbers. The prior takes no variance for less than this share of the mean."""
_HALF_CASES = np.geomspace(1e3, 1e-3, 300)
_ROUNDS = 100
_SETTLED = 1e-13


class Pull(NamedTuple):
    """For each regression of a band: a normal prior on the level and slopes, and cases that speak for the variance."""

    precision: Floats
    centre: Floats
    cases: Floats
    squares: Floats

    def only(self, chosen: Bools) -> "Pull":
        return Pull(self.precision * chosen[:, None, None], self.centre, self.cases * chosen, self.squares * chosen)

    def log_density(self, values: Floats) -> float:
        apart, logs = values[:, :-1] - self.centre, values[:, -1]
        return (
            -(np.einsum("ri,rij,rj", apart, self.precision, apart) + self.cases @ logs + self.squares @ np.exp(-logs))
            / 2
        )


class Spread(NamedTuple):
    """Each continuous variable's own mean and variance."""

    means: Floats
    variances: Floats


def has_estimate(grams: Grams, units: Floats) -> Bools:
    """Whether each regression's own rows give it a maximum of the likelihood."""
    return (grams.n > units * grams.anchors.shape[1] * (1 + 1e-9)) & grams.regressed().is_sound


def learned_pull(band: Band, grams: Grams, units: Floats, spread: Spread, is_dark: Bools) -> Pull:
    """About the anchors of `grams`. A node `is_dark` if it has so few complete cases that those sums are EM's."""
    owners, width, cases = band.owners, band.width, grams.n / units
    is_alone = (np.bincount(owners) == 1)[owners]
    pooled = grams.summed(owners, len(band.nodes)).centred()
    whole, total = pooled.regressed(), np.bincount(owners, cases)
    is_usable = (whole.is_sound & (total > width * (1 + 1e-9)))[owners]
    # Without a pooled regression, the centre has the node's own mean and no slopes.
    apart = np.insert(spread.variances[band.members], 0, 1, axis=1)[:, :, None] * np.eye(width + 1)
    with np.errstate(all="ignore"):
        one_case = Grams(
            np.where(is_usable[:, None], pooled.anchors[owners], spread.means[band.members]),
            np.where(is_usable[:, None, None], (pooled.raw / pooled.n[:, None, None])[owners], apart),
        ).about(grams.anchors)
        plain = (whole.squares / pooled.n)[owners]
        between = np.where(is_usable, plain * (total / (total - width))[owners], apart[:, -1, -1])
    slopes, means = whole.slopes[owners] * is_usable[:, None], one_case.offsets
    centre = np.insert(slopes, 0, means[:, -1] - (slopes * means[:, :-1]).sum(axis=1), axis=1)
    weight, within = _shared_variance(band, grams, cases, between, is_dark[owners])
    # A configuration's own cases must place its regression before it can be as sure as the others are.
    variance = within * (between / within) ** np.maximum(1 - cases / (width + 1), 0)
    squares = (weight + np.minimum(cases, width)) * variance
    weight = np.where(is_usable, np.where(is_alone, is_dark[owners], weight), 1)
    squares = np.where(is_usable, np.where(is_alone, weight * plain, squares), between / 2)
    precision = one_case.raw[:, :-1, :-1] * (~(is_alone & is_usable) / between)[:, None, None]
    return Pull(precision * units[:, None, None], centre, weight * units, squares * units)


def _shared_variance(band: Band, grams: Grams, cases: Floats, pooled: Floats, is_dark: Bools) -> tuple[Floats, Floats]:
    """The cases and the variance of the inverse chi-square from which a node's variances seem to be drawn.

    They match the mean and the spread of the logarithms (Smyth 2004), so unlike variances get few cases.
    """

    def mean(values: Floats, weights: Floats) -> Floats:
        return (np.bincount(band.owners, values * weights) / np.maximum(np.bincount(band.owners, weights), 1e-300))[
            band.owners
        ]

    if len(band.owners) == len(band.nodes):
        return np.zeros(len(cases)), pooled
    own = grams.regressed()
    tells = own.is_sound & (cases >= band.width + 1)
    halves = np.where(tells, cases - band.width, 1) / 2
    variances = np.where(tells, own.squares * cases / np.where(tells, grams.n, 1) / (2 * halves), 1)
    variances = np.maximum(variances, is_dark * _LEAST_RATIO * mean(variances, halves * tells))
    logs, noise = np.log(variances) - digamma(halves) + np.log(halves), zeta(2, halves)
    weights, count = tells / (1 + noise), np.bincount(band.owners, tells)[band.owners]
    centre = mean(logs, weights)
    excess = mean((logs - centre) ** 2, weights) * count / np.maximum(count - 1, 1) - mean(noise, weights)
    half = np.interp(excess, zeta(2, _HALF_CASES), _HALF_CASES)
    return np.minimum(2 * half, _MOST_CASES), np.where(count > 0, np.exp(centre + digamma(half)) / half, pooled)


def maximised(current: Regressions, sums: Floats, pulls: Iterable[Pull], *, once: bool = False) -> Floats:
    """The likeliest `theta`. Slopes and variances depend on each other, so they take turns: `once` is enough for EM."""
    layout, theta = current.layout, current.theta.copy()
    parts = zip(layout.split(theta, 1), layout.split(sums, 2), layout.split(current.free, 1), pulls)  # type: ignore[arg-type]
    for number, (values, raw, free, pull) in enumerate(parts):
        with np.errstate(all="ignore"):
            for _ in range(1 if once or not pull.precision.any() else _ROUNDS):
                before, squares = values[:, -1].copy(), _improve(values, raw, ~np.asarray(free[:, 0], bool), pull)
                if np.abs(values[:, -1] - before).max() <= _SETTLED:
                    break
            is_sound = (squares > Grams(values[:, 1:], raw).floors()[:, -1]) | (pull.cases > 0)
        if not (is_sound := is_sound & np.isfinite(values).all(axis=1)).all():
            raise no_estimate(layout.describe(number, int(is_sound.argmin())))
    return theta


def _improve(values: Floats, raw: Floats, is_held: Bools, pull: Pull) -> Floats:
    """One turn, in place. Returns the residuals' sums of squares."""
    prior = pull.precision * np.exp(values[:, -1, None, None])
    left, right = raw[:, :-1, :-1] + prior, raw[:, :-1, -1] + np.einsum("rij,rj->ri", prior, pull.centre)
    if is_held.any():
        left[is_held, 0] = left[is_held, :, 0] = right[is_held, 0] = 0
        left[is_held, 0, 0] = 1
    values[:, :-1] = np.einsum("ijr,rj->ri", inverses(left.transpose(1, 2, 0).copy())[0], right)
    contrasts = np.concatenate([-values[:, :-1], np.ones((len(values), 1))], axis=1)
    squares = np.einsum("ri,rij,rj->r", contrasts, raw, contrasts)
    values[:, -1] = np.where(is_held, 0, np.log((np.maximum(squares, 0) + pull.squares) / (raw[:, 0, 0] + pull.cases)))
    return squares


def no_estimate(regression: str) -> NoEstimateError:
    return NoEstimateError(
        f"The likelihood has no maximum: the regression of {regression!r} has too few distinct rows, or fits them "
        "exactly. Add rows, give it fewer parents, or use the default prior."
    )

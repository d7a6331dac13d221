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
"""A hidden class can shrink onto equal numbers. Below this share of the mean, its variance is not trusted."""
_CASES_OF_OWN_SPREAD = 10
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


def learned_pull(band: Band, grams: Grams, units: Floats, spread: Spread, is_dark: Bools, current: Floats) -> Pull:
    """About the anchors of `grams`.

    A node `is_dark` if it has so few complete cases that those sums are EM's, under the `current` variances.
    """
    owners, width, cases = band.owners, band.width, grams.n / units
    is_alone = (np.bincount(owners) == 1)[owners]
    if is_alone.all() and not is_dark.any() and has_estimate(grams, units).all():
        return Pull(0 * grams.raw[:, 1:, 1:], 0 * grams.anchors, 0 * cases, 0 * cases)
    pooled, total = grams.summed(owners, len(band.nodes)).centred(), np.bincount(owners, cases)
    whole, n = pooled.regressed(), np.where(pooled.n > 0, pooled.n, 1)
    is_usable, plain = (whole.is_sound & (total > width * (1 + 1e-9)))[owners], (whole.squares / n)[owners]
    # Without a pooled regression, the centre has the node's own mean and variance, and no slopes.
    means = np.where(is_usable[:, None], pooled.anchors[owners], spread.means[band.members]) - grams.anchors
    slopes, variances = whole.slopes[owners] * is_usable[:, None], spread.variances[band.members]
    centre = np.insert(slopes, 0, means[:, -1] - (slopes * means[:, :-1]).sum(axis=1), axis=1)
    around = np.where(is_usable, plain * (total / np.maximum(total - width, 1e-9))[owners], variances[:, -1])
    weight, within = _shared_variance(band, grams, cases, around, current * is_dark[owners])
    # A configuration's own cases must place its regression before it can be as sure as the others are.
    squares = (weight + np.minimum(cases, width)) * within * (around / within) ** np.maximum(1 - cases / (width + 1), 0)
    weight = np.where(is_usable, np.where(is_alone, is_dark[owners], weight), 1)
    squares = np.where(is_usable, np.where(is_alone, weight * plain, squares), around / 2)
    # The prior is one case that is as noisy as the pooled residuals, or as this configuration's if those are larger.
    noise = np.maximum(around, _residual_squares(centre, grams.raw) / np.where(grams.n > 0, grams.n, 1))
    precision = (
        _one_case(band, grams, cases, means, variances) * (~(is_alone & is_usable) * units / noise)[:, None, None]
    )
    return Pull(precision, centre, weight * units, squares * units)


def _one_case(band: Band, grams: Grams, cases: Floats, means: Floats, variances: Floats) -> Floats:
    """The products of 1 and the parents in a case like each configuration's own.

    A case that spread as the pooled ones do would outweigh the slopes of configurations that lie far apart. One with
    few cases, or collinear ones, borrows the spread that the parents have within all of them.
    """
    size, own = band.width - 1, grams.columns(np.arange(band.width - 1)[None])
    apart, scatters = variances[:, :-1, None] * np.eye(size), own.scatter
    within = Grams.empty(len(band.nodes), size)
    np.add.at(within.raw[:, 1:, 1:], band.owners, scatters)
    within.raw[:, 0, 0] = np.bincount(band.owners, grams.n) + 1e-300
    is_own_sound, is_within_sound = (part.regressed().is_sound if size else part.n > 0 for part in (own, within))
    shared = np.where(
        is_within_sound[band.owners, None, None], (within.scatter / within.n[:, None, None])[band.owners], apart
    )
    borrowed = np.where(is_own_sound, np.maximum(1 - cases / (band.width + _CASES_OF_OWN_SPREAD), 0), 1)[:, None, None]
    raw = np.zeros(own.raw.shape)
    raw[:, 0, 0] = 1
    raw[:, 1:, 1:] = borrowed * shared + (1 - borrowed) * scatters / np.where(grams.n > 0, grams.n, 1)[:, None, None]
    return (
        Grams(np.where((grams.n > 0)[:, None], own.offsets, means[:, :-1]), raw).about(np.zeros(own.anchors.shape)).raw
    )


def has_narrow_class(band: Band, grams: Grams, is_dark: Bools) -> bool:
    """Whether EM has found a configuration so much narrower than its node's others that it may be collapsing."""
    squares = grams.regressed().squares
    mean = np.bincount(band.owners, squares) / np.maximum(np.bincount(band.owners, grams.n), 1e-300)
    return bool(np.any(is_dark[band.owners] & (squares < _LEAST_RATIO * mean[band.owners] * grams.n)))


def _residual_squares(coefficients: Floats, raw: Floats) -> Floats:
    contrasts = np.concatenate([-coefficients, np.ones((len(raw), 1))], axis=1)
    return np.einsum("ri,rij,rj->r", contrasts, raw, contrasts)


def _shared_variance(band: Band, grams: Grams, cases: Floats, pooled: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The cases and the variance of the inverse chi-square from which a node's variances seem to be drawn.

    They match the mean and the spread of the logarithms, so unlike variances get few cases.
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
    variances = np.maximum(variances, np.minimum(floors, _LEAST_RATIO * mean(variances, halves * tells)))
    logs, noise = np.log(variances) - digamma(halves) + np.log(halves), zeta(2, halves)
    weights, count = tells / (1 + noise), np.bincount(band.owners, tells)[band.owners]
    centre = mean(logs, weights)
    excess = mean((logs - centre) ** 2, weights) * count / np.maximum(count - 1, 1) - mean(noise, weights)
    half = np.interp(excess, zeta(2, _HALF_CASES), _HALF_CASES)
    return np.minimum(2 * half, _MOST_CASES), np.where(count > 0, np.exp(centre + digamma(half)) / half, pooled)


def maximised(current: Regressions, sums: Floats, pulls: Iterable[Pull], *, once: bool = False) -> Floats:
    """The likeliest `theta`. Slopes and variances depend on each other, so they take turns: `once` is enough for EM."""
    layout, theta = current.layout, current.theta.copy()
    parts = zip(layout.split(theta, 1), layout.split(sums, 2), layout.split(current.free, 1), pulls)
    for number, (values, raw, free, pull) in enumerate(parts):
        with np.errstate(all="ignore"):
            for _ in range(1 if once or not pull.precision.any() else _ROUNDS):
                before, squares = values[:, -1].copy(), _improve(values, raw, ~free[:, 0], pull)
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
    squares = _residual_squares(values[:, :-1], raw)
    values[:, -1] = np.where(is_held, 0, np.log((np.maximum(squares, 0) + pull.squares) / (raw[:, 0, 0] + pull.cases)))
    return squares


def no_estimate(regression: str) -> NoEstimateError:
    return NoEstimateError(
        f"The likelihood has no maximum: the regression of {regression!r} has too few distinct rows, or fits them "
        "exactly. Add rows, give it fewer parents, or use the default prior."
    )

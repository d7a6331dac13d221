"""The regressions' default prior. docs/methods.md has the reasons."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from pgmfit.core.types import Bools, Floats
from pgmfit.mixed.grams import Grams, residual_squares
from pgmfit.mixed.layout import Band

_MOST_CASES = 4.0
"""That the other configurations' variances can count for."""
_LEAST_RATIO = 1e-3
"""A hidden class can shrink onto equal numbers. Below this share of the mean, its variance is not trusted."""
_CASES_OF_OWN_SPREAD = 10
_CASES_IF_UNSEEN = 0.3
"""For a configuration with no complete case. More would make EM invent slopes to explain its variance."""
_HALF_CASES = np.geomspace(1e3, 1e-3, 300)


class Pull(NamedTuple):
    """For each regression of a band: a normal prior on the level and slopes, and cases that speak for the variance."""

    precision: Floats
    centre: Floats
    cases: Floats
    squares: Floats

    def only(self, shares: Floats | Bools, aliased: Bools) -> "Pull":
        """Each regression keeps a share of its prior; and all on `aliased` slopes, which costs no likelihood."""
        held = np.insert(aliased[:, :-1], 0, False, axis=1)[:, :, None] & np.eye(aliased.shape[1], dtype=bool)
        precision = self.precision * np.maximum(shares[:, None, None], held)
        return Pull(precision, self.centre, self.cases * shares, self.squares * shares)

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
    return (grams.n > units * grams.anchors.shape[1] * (1 + 1e-9)) & ~grams.regressed().redundant[:, -1]


def learned_pull(band: Band, grams: Grams, units: Floats, spread: Spread, is_dark: Bools, current: Floats) -> Pull:
    """About the anchors of `grams`.

    A node `is_dark` if it has so few complete cases that those sums are EM's, under the `current` variances.

    | The node has                                   | Its variance gets                   | Its slopes get |
    | configurations whose rows tell their variance  | cases at the one that they share    | one case       |
    | only one, which its rows can place             | nothing; if dark, a case at its own | nothing        |
    | neither                                        | a case at half the pooled variance  | one case       |
    """
    owners, width, cases, own = band.owners, band.width, grams.n / units, grams.regressed()
    is_placed = (np.bincount(owners) == 1)[owners] & own.is_sound & (cases > width * (1 + 1e-9))
    if is_placed.all() and not is_dark.any():
        return Pull(0 * grams.raw[:, 1:, 1:], 0 * grams.anchors, 0 * cases, 0 * cases)
    n, tells = np.where(grams.n > 0, grams.n, 1), ~own.redundant[:, -1] & (cases >= width + 1)
    means, centre, pooled = _pooled(band, grams, cases, spread)
    shared_cases, shared = _shared_variance(band, own.squares / n, cases, tells, current * is_dark[owners])
    shared_cases = np.minimum(shared_cases, _CASES_IF_UNSEEN + _MOST_CASES * cases)
    # A configuration's own cases must place its regression before it can be as sure as the others are.
    shared *= (pooled / shared) ** np.maximum(1 - cases / (width + 1), 0)
    kinds = [is_placed, (np.bincount(owners, tells) > 0)[owners]]
    weight = np.select(kinds, [is_dark[owners], shared_cases], 1.0)
    squares = np.select(kinds, [weight * own.squares / n, (weight + np.minimum(cases, width)) * shared], pooled / 2)
    # The one case is as noisy as the pooled residuals, or as this configuration's if those are larger.
    noise = np.maximum(pooled, residual_squares(centre, grams.raw) / n)
    precision = _one_case(band, grams, cases, means, spread) * (~is_placed * units / noise)[:, None, None]
    return Pull(precision, centre, weight * units, squares * units)


def _pooled(band: Band, grams: Grams, cases: Floats, spread: Spread) -> tuple[Floats, Floats, Floats]:
    """For each regression, the means, coefficients and residual variance of all its node's rows together.

    Where those have no regression, the variables' own means and the node's own variance stand in, with no slopes.
    """
    owners, pooled = band.owners, grams.summed(band.owners, len(band.nodes)).centred()
    whole, total = pooled.regressed(), np.bincount(owners, cases)
    is_usable = (whole.is_sound & (total > band.width * (1 + 1e-9)))[owners]
    means = np.where(is_usable[:, None], pooled.anchors[owners], spread.means[band.members]) - grams.anchors
    slopes = whole.slopes[owners] * is_usable[:, None]
    unbiased = whole.squares / np.where(pooled.n > 0, pooled.n, 1) * total / np.maximum(total - band.width, 1e-9)
    centre = np.insert(slopes, 0, means[:, -1] - (slopes * means[:, :-1]).sum(axis=1), axis=1)
    return means, centre, np.where(is_usable, unbiased[owners], spread.variances[band.members[:, -1]])


def _one_case(band: Band, grams: Grams, cases: Floats, means: Floats, spread: Spread) -> Floats:
    """The products of 1 and the parents in a case like each configuration's own.

    A case that spread as the pooled ones do would outweigh the slopes of configurations that lie far apart. One with
    few cases, or collinear ones, borrows the spread that the parents have within all of them.
    """
    size, own = band.width - 1, grams.columns(np.arange(band.width - 1)[None])
    within = own.within(band.owners, len(band.nodes))[band.owners]
    is_own_sound, is_within_sound = (part.regressed().is_sound if size else part.n > 0 for part in (own, within))
    alone = spread.variances[band.members[:, :-1], None] * np.eye(size)
    shared = np.where(is_within_sound[:, None, None], within.covariances, alone)
    borrowed = np.where(is_own_sound, np.maximum(1 - cases / (band.width + _CASES_OF_OWN_SPREAD), 0), 1)[:, None, None]
    raw = np.zeros(own.raw.shape)
    raw[:, 0, 0] = 1
    raw[:, 1:, 1:] = borrowed * shared + (1 - borrowed) * own.covariances
    one_case = Grams(np.where((grams.n > 0)[:, None], own.offsets, means[:, :-1]), raw)
    return one_case.about(np.zeros(own.anchors.shape)).raw


def has_narrow_class(band: Band, grams: Grams, is_dark: Bools) -> bool:
    """Whether EM has found a configuration so much narrower than its node's others that it may be collapsing."""
    squares = grams.regressed().squares
    mean = np.bincount(band.owners, squares) / np.maximum(np.bincount(band.owners, grams.n), 1e-300)
    return bool(np.any(is_dark[band.owners] & (squares < _LEAST_RATIO * mean[band.owners] * grams.n)))


def _shared_variance(band: Band, own: Floats, cases: Floats, tells: Bools, floors: Floats) -> tuple[Floats, Floats]:
    """The cases and the variance of the inverse chi-square from which a node's `own` variances seem to be drawn.

    They match the mean and the spread of the logarithms, so unlike variances get few cases.
    """

    def mean(values: Floats, weights: Floats) -> Floats:
        totals = np.maximum(np.bincount(band.owners, weights), 1e-300)
        return (np.bincount(band.owners, values * weights) / totals)[band.owners]

    halves = np.where(tells, cases - band.width, 1) / 2
    variances = np.where(tells, own * cases / (2 * halves), 1)
    variances = np.maximum(variances, np.minimum(floors, _LEAST_RATIO * mean(variances, halves * tells)))
    logs, noise = np.log(variances) - digamma(halves) + np.log(halves), zeta(2, halves)
    weights, count = tells / (1 + noise), np.bincount(band.owners, tells)[band.owners]
    centre = mean(logs, weights)
    excess = mean((logs - centre) ** 2, weights) * count / np.maximum(count - 1, 1) - mean(noise, weights)
    half = np.interp(excess, zeta(2, _HALF_CASES), _HALF_CASES)
    return np.minimum(2 * half, _MOST_CASES), np.exp(centre + digamma(half)) / half

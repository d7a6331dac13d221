"""The likeliest mixed network: at once for complete rows, and by EM for the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from pgmfit.core.errors import NoEstimateError, listing, quote
from pgmfit.core.types import Bools, Floats
from pgmfit.inference.families import logarithm
from pgmfit.learning.em import STARTS, Point, extrapolated
from pgmfit.learning.gaps import NetworkProblem
from pgmfit.learning.model import Statistics
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.layout import Layout
from pgmfit.mixed.prior import Pull, Spread, has_estimate, has_narrow_class, learned_pull, maximised, no_estimate
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.rows import MixedPoint
from pgmfit.mixed.sums import MixedSums

if TYPE_CHECKING:
    from pgmfit.mixed.model import MixedModel

_LEAST_COMPLETE_SHARE = 0.1
_ENOUGH_TO_TELL = 30
"""With so many complete cases, parents that are collinear in those are so in the rows with gaps too."""
_CHALLENGERS = 2
_START_SIZE = 0.7
"""In standard deviations: how far apart hidden classes begin, and how strong a factor."""


def of_tables(statistics: Statistics) -> Statistics:
    """The discrete nodes' share of the statistics."""
    return replace(statistics, sums=statistics.sums.counts)


@dataclass
class Evidence:
    """What the complete families say about the regressions."""

    layout: Layout
    statistics: Statistics

    def __post_init__(self) -> None:
        self.sums: MixedSums = self.statistics.sums
        self.units = self.sums.units()

    @cached_property
    def spread(self) -> Spread:
        if not self.statistics.weight:
            raise NoEstimateError("The weights are all 0. Give some rows a weight.")
        with np.errstate(all="ignore"):
            marginals, names = self.sums.marginals(self.layout), np.array(self.layout.names, object)
            is_latent, squares = np.isin(np.arange(len(names)), self.sums.latent), marginals.scatter[:, 0, 0]
        if not (is_finite := np.isfinite(squares)).all():
            raise NoEstimateError(f"The variance of {listing(names[~is_finite])} is not finite. Rescale the column.")
        if (is_flat := (squares <= marginals.floors()[:, 0]) & ~is_latent).any():
            raise NoEstimateError(
                f"The variance of {listing(names[is_flat])} is not above 0: a constant column cannot be modelled. "
                "Leave it out."
            )
        variances = np.divide(squares, marginals.n, out=np.ones(len(names)), where=~is_latent)
        return Spread((marginals.anchors + marginals.offsets)[:, 0] * ~is_latent, variances)

    @cached_property
    def is_dark(self) -> list[Bools]:
        """By band, the nodes whose complete cases are too few to learn a prior from. It refuses collinear parents."""
        found, is_open = [], self.statistics.n_open > 0 or self.statistics.rows_lost
        for band, grams, units in zip(self.layout.bands, self.sums.known, self.units):
            pooled, cases = (
                grams.summed(band.owners, len(band.nodes)).centred(),
                np.bincount(band.owners, grams.n / units),
            )
            redundant = pooled.regressed().redundant
            is_sure = cases > band.width + is_open * _ENOUGH_TO_TELL
            for place, parent in np.argwhere(redundant[:, :-1] & is_sure[:, None])[:1].tolist():
                raise self._collinear(int(band.nodes[place]), parent)
            is_few = (cases <= band.width + 1) | (pooled.n < _LEAST_COMPLETE_SHARE * self.statistics.weight)
            found.append(is_open & (is_few | redundant.any(axis=1)))
        return found

    def _collinear(self, node: int, position: int) -> NoEstimateError:
        *earlier, parent = (self.layout.names[i] for i in self.layout.parents[node][: position + 1])
        fault = (
            f"follows from {listing(earlier)}"
            if earlier
            else f"is constant wherever {quote(self.layout.names[node])} is known"
        )
        return NoEstimateError(
            f"The parents of {quote(self.layout.names[node])} are collinear: {quote(parent)} {fault}, so their slopes "
            "cannot be told apart. Leave one of those arcs out."
        )

    def first_guess(self) -> Regressions:
        """Anchored at the complete families' means, and otherwise at each variable's own."""
        anchors, values = [], []
        for band, grams in zip(self.layout.bands, self.sums.known):
            anchors.append(
                np.where((grams.n > 0)[:, None], grams.anchors + grams.offsets, self.spread.means[band.members])
            )
            logs = np.log(self.spread.variances[band.members[:, -1:]])
            values.append(np.concatenate([np.zeros(band.members.shape), logs], axis=1))
        return Regressions(self.layout, anchors, np.concatenate(values, axis=None), self.sums.latent)

    def known(self, regressions: Regressions) -> Floats:
        return np.concatenate([g.about(at).raw for g, at in zip(self.sums.known, regressions.anchors)], axis=None)

    def pulls(self, regressions: Regressions, expected: Floats | None = None) -> list[Pull]:
        """The default prior: from the complete families; and for dark nodes, from the sums that EM expects."""
        layout, found = self.layout, []
        sums = self.known(regressions)
        parts = zip(
            layout.split(sums, 2),
            layout.split(sums if expected is None else expected, 2),
            regressions.anchors,
            regressions.values,
        )
        for band, units, is_dark, (known, guessed, anchors, values) in zip(
            layout.bands, self.units, self.is_dark, parts
        ):
            grams = Grams(anchors, np.where(is_dark[band.owners, None, None], guessed, known))
            found.append(learned_pull(band, grams, units, self.spread, is_dark, np.exp(values[:, -1])))
        return found

    def has_narrow_class(self, regressions: Regressions, expected: Floats) -> bool:
        grams = map(Grams, regressions.anchors, self.layout.split(expected, 2))
        return any(map(has_narrow_class, self.layout.bands, grams, self.is_dark))

    def where_needed(self, pulls: list[Pull]) -> list[Pull]:
        """Only for the regressions that their complete families cannot place."""
        return [
            pull.only(~has_estimate(grams, units)) for pull, grams, units in zip(pulls, self.sums.known, self.units)
        ]

    def where_empty(self, pulls: list[Pull]) -> list[Pull]:
        """Maximum likelihood says nothing of a configuration that was never seen, so that keeps the prior."""
        parts = zip(self.layout.bands, pulls, self.sums.known, self.is_dark)
        return [pull.only((grams.n == 0) & ~is_dark[band.owners]) for band, pull, grams, is_dark in parts]

    def check_maximum(self, regressions: Regressions, sums: Floats, pulls: list[Pull]) -> None:
        for band, (raw, anchors, pull) in enumerate(zip(self.layout.split(sums, 2), regressions.anchors, pulls)):
            if not (is_fine := (pull.cases > 0) | Grams(anchors, raw).regressed().is_sound).all():
                raise no_estimate(self.layout.describe(band, int(is_fine.argmin())))


@dataclass
class MixedProblem:
    """The parameters are the tables, followed by `theta`. What it expects are their counts and sums."""

    model: "MixedModel"
    evidence: Evidence
    tables: NetworkProblem
    regressions: Regressions
    pulls: list[Pull]
    begin: Floats | None = None
    """Where an earlier run has ended. There are then no random starts."""

    def __post_init__(self) -> None:
        self.cases, self.tol, self.max_iter = self.tables.cases, self.tables.tol, self.tables.max_iter
        self._size, self._known = self.model.layout.discrete.size, self.evidence.known(self.regressions)

    def step(self, parameters: Floats) -> Point:
        tables, regressions = parameters[: self._size], self.regressions.moved(parameters[self._size :])
        with np.errstate(all="ignore"):
            found = self.tables.kept.sum(methodcaller("expect", MixedPoint(logarithm(tables), regressions)))
            point = self.tables.point(tables, np.append(found[: self._size], found[-1]))
            objective = point.objective + regressions.log_likelihood(self._known) + self.log_prior(regressions)
        theta = maximised(regressions, sums := self._known + found[self._size : -1], self.pulls, once=True)
        return Point(parameters, objective, np.append(point.expected, sums), np.append(point.improved, theta))

    def log_prior(self, regressions: Regressions) -> float:
        return sum(pull.log_density(values) for pull, values in zip(self.pulls, regressions.values))

    def leap(self, before: Point, after: Point, reach: float) -> tuple[Floats, float]:
        structure, size, layout = self.model.layout.discrete, self._size, self.model.layout
        path = np.array([before.parameters, after.parameters, after.improved])
        path[:, :size] **= 0.5
        weights = [4 * structure.row_totals(after.expected[:size] + self.tables.pseudo)]
        for raw, values in zip(layout.split(after.expected[size:], 2), layout.split(after.improved[size:], 1)):
            of_slopes = raw.diagonal(axis1=1, axis2=2)[:, :-1] * np.exp(-values[:, -1:])
            weights.append(np.concatenate([of_slopes, raw[:, 0, :1] / 2], axis=1))
        parameters, length = extrapolated(path, np.concatenate(weights, axis=None), reach)
        parameters[:size] = structure.normalised(parameters[:size] ** 2)
        return parameters, length

    def start(self, rng: np.random.Generator | None) -> Floats:
        """Configurations and factors that no complete family shows must begin apart, or EM would keep them alike."""
        if self.begin is not None:
            return self.begin
        layout, evidence = self.model.layout, self.evidence
        theta, scales = maximised(self.regressions, self._known, self.pulls), np.sqrt(evidence.spread.variances)
        for band, values, grams, is_dark in zip(
            layout.bands, layout.split(theta, 1), evidence.sums.known, evidence.is_dark
        ):
            is_blind, count = is_dark[band.owners] & (grams.n == 0), layout.n_configs[band.members[:, -1]]
            is_factor = np.isin(band.members[:, :-1], self.regressions.latent)
            position = np.arange(len(count)) - np.searchsorted(band.owners, band.owners)
            levels = (
                (2 * position + 1 - count) / count * 2 if rng is None else rng.normal(size=len(count)) * (count > 1)
            )
            slopes = (
                np.ones(is_factor.shape)
                if rng is None
                else rng.normal(size=(len(band.nodes), band.width - 1))[band.owners]
            )
            slopes = slopes * is_factor / np.sqrt(np.maximum(is_factor.sum(axis=1, keepdims=True), 1))
            values[:, :-1] += (
                np.column_stack([levels, slopes]) * (_START_SIZE * is_blind * scales[band.members[:, -1]])[:, None]
            )
        return np.append(self.tables.start(rng), theta * self.regressions.free)

    def restarts(self) -> tuple[int, int]:
        if self.begin is not None or self.evidence.statistics.approximate:
            return 0, 0
        least, most = self.tables.restarts()
        if self.regressions.latent and not most:
            return self.model.tables.starts or _CHALLENGERS, self.model.tables.starts or STARTS
        return least, most

    def result(self, point: Point) -> tuple["MixedModel", Floats]:
        size, layout = self._size, self.model.layout
        regressions, sums = self.regressions.moved(point.improved[size:]), point.expected[size:]
        self.evidence.check_maximum(regressions, sums, self.pulls)
        of_tables = point._replace(expected=point.expected[:size], improved=point.improved[:size])
        # A latent variable is measured from its first configuration, so the states of its switches keep their order.
        pinned = {switch for node in regressions.latent for switch in layout.switches[node]}
        orders = {node: order for node, order in self.tables.orders(of_tables).items() if node not in pinned}
        regressions, sums = regressions.relabelled(orders, sums)
        tables, counts = self.tables.relabelled(of_tables, orders)
        if not self.evidence.statistics.approximate:
            regressions, sums = regressions.flipped(_facing_away(regressions), sums)
        return replace(self.model, tables=tables, regressions=regressions.settled()), np.append(counts, sums)


def _facing_away(regressions: Regressions) -> list[int]:
    """The latent variables whose children fall, on the whole, as they rise. A sign is free, so we choose one."""
    layout, signs = regressions.layout, np.ones(len(regressions.layout.names))
    for node in (node for node in reversed(layout.order) if node in regressions.latent):
        total = 0.0
        for band, contrasts in zip(layout.bands, regressions.contrasts):
            at, columns = np.nonzero(band.members[:, :-1] == node)
            total -= np.tanh(contrasts[at, columns + 1]) @ signs[band.members[at, -1]]
        signs[node] = -1 if total < 0 else 1
    return np.flatnonzero(signs < 0).tolist()

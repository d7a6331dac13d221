"""The likeliest mixed network: at once for complete rows, and by EM for the rest."""

from contextlib import suppress
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from pgmfit.core.errors import NoEstimateError
from pgmfit.core.types import Floats
from pgmfit.inference.families import logarithm
from pgmfit.learning.em import STARTS, Point, best_start, extrapolated
from pgmfit.learning.gaps import NetworkProblem
from pgmfit.learning.model import Statistics
from pgmfit.mixed.evidence import Evidence
from pgmfit.mixed.layout import Band
from pgmfit.mixed.maximum import maximised
from pgmfit.mixed.prior import Pull
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.rows import MixedPoint

if TYPE_CHECKING:
    from pgmfit.mixed.model import MixedModel

_CHALLENGERS = 2
_START_SIZE = 0.7
"""In standard deviations: how far apart hidden classes begin, and how strong a factor."""


def of_tables(statistics: Statistics) -> Statistics:
    """The discrete nodes' share of the statistics."""
    return replace(statistics, sums=statistics.sums.counts)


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

    def measured_from_rows(self) -> "MixedProblem":
        """With each latent variable measured from its first configuration that has any rows."""
        layout, regressions = self.model.layout, self.regressions
        if not any(layout.switches[node] for node in regressions.latent):
            return self
        raws, held = layout.split(self.step(self.start(None)).expected[self._size :], 2), {}
        for node in regressions.latent:
            band, span = layout.places[node]
            held[node] = int(np.argmax(raws[band][span, 0, 0] >= min(1, raws[band][span, 0, 0].max())))
        return replace(self, regressions=replace(regressions, latent=held))

    def explored(self, rng: np.random.Generator) -> "MixedProblem":
        """What finishes from the best of all starts, with the prior that the user asked for.

        Where complete cases are too few to learn the default prior from, this one is a cautious stand-in. It also keeps
        the starts of maximum likelihood off the spikes of a mixture.
        """
        evidence, size, has_prior = self.evidence, self._size, self.model.tables.prior is not None
        if not any(is_dark.any() for is_dark in evidence.is_dark):
            if has_prior:
                return self
            begin = best_start(self, rng).improved if self.restarts()[1] else self.start(None)
            return replace(self, pulls=evidence.where_empty(self.pulls), begin=begin)
        first = best_start(self, rng)
        plain = replace(self, pulls=evidence.where_empty(self.pulls, first.expected[size:]), begin=first.improved)
        if not has_prior:
            return plain
        if evidence.has_narrow_class(self.regressions, first.expected[size:]):
            with suppress(NoEstimateError):  # if it does not collapse with no prior, it is real
                first = best_start(plain, rng)
        pulls = evidence.pulls(self.regressions.moved(first.improved[size:]), first.expected[size:])
        return replace(self, pulls=pulls, begin=first.improved)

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
        parts = zip(layout.bands, layout.split(theta, 1), evidence.sums.known, evidence.is_dark)
        for band, values, grams, is_dark in parts:
            sizes = _START_SIZE * scales[band.members[:, -1]] * (is_dark[band.owners] & (grams.n == 0))
            values[:, :-1] += sizes[:, None] * self._kicks(band, rng)
        return np.append(self.tables.start(rng), theta * self.regressions.free)

    def _kicks(self, band: Band, rng: np.random.Generator | None) -> Floats:
        """To each level, and each slope on a factor. Plainly, the levels are evenly spaced and the slopes alike."""
        count = self.model.layout.n_configs[band.members[:, -1]]
        is_factor = np.isin(band.members[:, :-1], list(self.regressions.latent))
        slopes = is_factor / np.sqrt(np.maximum(is_factor.sum(axis=1, keepdims=True), 1))
        if rng is None:
            position = np.arange(len(count)) - np.searchsorted(band.owners, band.owners)
            return np.column_stack([2 * (2 * position + 1 - count) / count, slopes])
        slopes *= rng.normal(size=(len(band.nodes), band.width - 1))[band.owners]
        return np.column_stack([rng.normal(size=len(count)) * (count > 1), slopes])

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
        # A latent variable is measured from one configuration, so the states of its switches keep their order.
        pinned = {switch for node in regressions.latent for switch in layout.switches[node]}
        orders = {node: order for node, order in self.tables.orders(of_tables).items() if node not in pinned}
        regressions, sums = regressions.relabelled(orders, sums)
        tables, counts = self.tables.relabelled(of_tables, orders)
        if not self.evidence.statistics.approximate:
            regressions, sums = regressions.rescaled(_signs(regressions), sums)
        return replace(self.model, tables=tables, regressions=regressions.settled()), np.append(counts, sums)


def _signs(regressions: Regressions) -> Floats:
    """-1 for a latent variable whose children fall, on the whole, as it rises. Its sign is free, so we choose one."""
    layout, signs = regressions.layout, np.ones(len(regressions.layout.names))
    for node in (node for node in reversed(layout.order) if node in regressions.latent):
        total = 0.0
        for band, contrasts in zip(layout.bands, regressions.contrasts):
            at, columns = np.nonzero(band.members[:, :-1] == node)
            total -= np.tanh(contrasts[at, columns + 1]) @ signs[band.members[at, -1]]
        signs[node] = -1 if total < 0 else 1
    return signs

"""How sure a mixed network's fit is: of its tables, of its regressions, and as draws."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtri, ndtr, stdtrit

from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Bools, Floats
from pgmfit.gaussian.inflation import Inflation, RowInformation
from pgmfit.learning.draws import drawn_tables
from pgmfit.learning.identification import ON_A_RIDGE, Ridges
from pgmfit.learning.model import Statistics
from pgmfit.learning.uncertainty import Measured, Uncertainty
from pgmfit.mixed.coordinates import MixedCoordinates
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.identification import ridges
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.prior import has_estimate, maximised
from pgmfit.mixed.problem import Evidence, of_tables
from pgmfit.readers.scan import Kept

_LEAST_FREEDOM = 4
"""Gaps may leave a regression worth few cases, but they do not make its spread as unknown as so few would."""


class Optimum(NamedTuple):
    """Under priors of our own choice, so that an interval owes nothing to the fit's."""

    theta: Floats
    sums: Floats
    counts: Floats | None
    """What `Measured.optima` holds, if some states are missing."""


@dataclass
class _Tables(Uncertainty):
    """The discrete nodes' intervals are those of `fit`, with the information of the `whole` model."""

    whole: Any = None

    @property
    def is_lost(self) -> bool:
        return self.whole.inflation.is_lost

    @cached_property
    def ridges(self) -> Ridges:
        found, size = self.whole.ridges, len(self.counts)
        return Ridges(found.cells[:size], None if found.directions is None else found.directions[:, :size])

    def measured(self, *, root: bool) -> Measured:
        if self.known.cases is None and self.coupled.any() and not self.is_lost:
            structure, shares = self.model.structure, np.sqrt(self.measured_at.tangent.tables)
            rows = sparse.csr_array((shares, np.arange(len(shares)), [*structure.row_starts, len(shares)]))
            slopes = sparse.csr_array(sparse.eye_array(len(shares)) - rows.T @ rows)[np.flatnonzero(self.coupled)]
            self.take_inflation(
                (self.whole.inflation.variances(slopes) + 1e-24) / (slopes.power(2).sum(axis=1) + 1e-24)
            )
        return self.known

    def variances(self, slopes: Floats) -> Floats:
        slopes = slopes * np.sqrt(self.caution)
        parts, padded = slopes**2, np.pad(slopes, ((0, 0), (0, len(self.whole.model.regressions.theta))))
        return parts * (self.whole.inflation.variances_of_few(padded) / np.maximum(parts.sum(axis=1), 1e-300))[:, None]

    def _optima(self) -> Floats:
        self.known = replace(self.known, optima=self.whole.optimum.counts)
        return super()._optima()


@dataclass
class MixedUncertainty:
    model: MixedModel
    statistics: Statistics
    """On the scale of cases."""
    expected: Floats

    def __post_init__(self) -> None:
        statistics, self._size = self.statistics, self.model.layout.discrete.size
        self.evidence = Evidence(self.model.layout, statistics)
        apart = replace(of_tables(statistics), kept=Kept(), unkept=bool(statistics.kept) or statistics.rows_lost)
        self.tables = _Tables(self.model.tables, apart, self.expected[: self._size], whole=self)

    def per_parameter(self, by_band: list[Any]) -> Any:
        """One value per regression, repeated for each of its parameters."""
        return np.concatenate(
            [np.repeat(values, band.width + 1) for values, band in zip(by_band, self.model.layout.bands)]
        )

    @cached_property
    def pulls(self) -> list[Any]:
        return self.evidence.where_needed(self.evidence.pulls(self.model.regressions, self.expected[self._size :]))

    @cached_property
    def optimum(self) -> Optimum:
        statistics, size, regressions = self.statistics, self._size, self.model.regressions
        if not statistics.n_open or statistics.rows_lost:
            return Optimum(maximised(regressions, self.expected[size:], self.pulls), self.expected[size:], None)
        priors = self.tables.reference_priors()[: 3 if statistics.sums.counts.missed else 1]
        points = [self.model.climbed(self.evidence, pseudo, self.pulls) for pseudo in priors]
        counts = np.array([point.expected[:size] for point in points]) if len(points) > 1 else None
        return Optimum(points[0].improved[size:], points[0].expected[size:], counts)

    @cached_property
    def coordinates(self) -> MixedCoordinates:
        tangent, regressions = (
            self.tables.measured_at.tangent,
            self.model.regressions.moved(self.optimum.theta).settled(),
        )
        unseen = self.statistics.sums.counts.units(self.model.layout.discrete).of_the_unseen()
        scatter = self.tables.reference_priors()[0] * unseen / tangent.roots**2
        return MixedCoordinates(
            tangent,
            regressions,
            self.optimum.sums,
            self.pulls,
            self.evidence.units,
            scatter,
            lambda: self.ridges.directions,
        )

    @cached_property
    def ridges(self) -> Ridges:
        return ridges(self)

    @cached_property
    def coupled(self) -> Bools:
        """The coordinates whose errors are not those of complete, unweighted rows."""
        layout, sums = self.model.layout, self.statistics.sums
        switched = np.array([not sums.counts.missed.isdisjoint(switches) for switches in layout.switches])
        touched = [(sums.gaps > 0)[band.members].any(axis=1) | switched[band.members[:, -1]] for band in layout.bands]
        of_regressions = (self.per_parameter(touched) | self.statistics.is_survey) & self.model.regressions.free
        return np.append(self.tables.coupled, of_regressions)

    @cached_property
    def inflation(self) -> Inflation:
        cells, statistics = np.flatnonzero(self.coupled), self.statistics
        if statistics.rows_lost or not statistics.kept:
            return Inflation(cells)
        return Inflation(cells, RowInformation(statistics, cells, self.coordinates))

    @cached_property
    def support(self) -> list[Floats]:
        """By band, each regression's cases, as EM expects them."""
        raws = self.model.layout.split(self.expected[self._size :], 2)
        return [raw[:, 0, 0] / units for raw, units in zip(raws, self.evidence.units)]

    @cached_property
    def is_thin(self) -> list[Bools]:
        """By band, the regressions that only the prior places."""
        layout, anchors = self.model.layout, self.model.regressions.anchors
        parts = zip(
            layout.bands, layout.split(self.expected[self._size :], 2), anchors, self.evidence.units, self.support
        )
        return [
            ~has_estimate(Grams(at, raw), units) | (cases < band.width + 0.5) for band, raw, at, units, cases in parts
        ]

    @cached_property
    def spare(self) -> tuple[Floats, Floats]:
        """For each of `theta`: its regression's degrees of freedom, and its cases over those."""
        cases = self.per_parameter(self.support)
        widths = self.per_parameter([np.full(len(band.owners), band.width) for band in self.model.layout.bands])
        is_thin = self.per_parameter(self.is_thin)
        freedom = np.where(is_thin, _LEAST_FREEDOM, cases - widths)
        return freedom, np.where(is_thin, 1, cases / freedom)

    @cached_property
    def errors(self) -> tuple[Floats, Floats]:
        """Of each intercept, slope and logarithm of a variance: its standard error, and its degrees of freedom."""
        at, (freedom, _) = self.coordinates, self.spare
        slopes = sparse.csr_array(at.with_intercepts_held(at.reporting) @ at.root)
        plain, variances = slopes.power(2).sum(axis=1), self.inflation.variances(slopes, self._size)
        is_absent = self.per_parameter(self.is_thin) | ~at.regressions.free
        if (found := self.ridges).cells.any():
            along = (
                slopes[:, np.flatnonzero(found.cells[self._size :])].toarray()
                if found.directions is None
                else slopes @ found.directions[:, self._size :].T
            )
            is_absent |= (along**2).sum(axis=1) > ON_A_RIDGE * plain
        worth = np.divide(
            plain * self.per_parameter(self.evidence.units), variances, out=np.ones(len(plain)), where=variances > 0
        )
        return np.where(is_absent, np.nan, np.sqrt(variances)), np.clip(
            freedom * worth, np.minimum(freedom, _LEAST_FREEDOM), freedom
        )

    def intervals(self, level: float) -> tuple[Floats, Floats, Floats]:
        """Standard errors and bounds, laid out like `theta`. On complete rows they are those of least squares."""
        (errors, freedom), centres, bias = self.errors, self.coordinates.regressions.reported(), self.spare[1]
        estimates, is_variance, tail = self.model.regressions.reported(), self._is_variance, (1 - level) / 2
        reach = errors * np.sqrt(bias) * stdtrit(freedom, 1 - tail)
        spread = self._variance_freedom
        lower = np.where(is_variance, centres * bias * spread / chdtri(spread, tail), centres - reach)
        upper = np.where(is_variance, centres * bias * spread / chdtri(spread, 1 - tail), centres + reach)
        return errors * np.where(is_variance, centres, 1), np.minimum(lower, estimates), np.maximum(upper, estimates)

    @cached_property
    def _is_variance(self) -> Bools:
        return np.concatenate(
            [np.resize(np.arange(v.shape[1]) == v.shape[1] - 1, v.size) for v in self.model.regressions.values]
        )

    @property
    def _variance_freedom(self) -> Floats:
        """That of the chi-square whose logarithm has this standard error. It stays above 0 for a poorly known one."""
        return np.maximum(2 / self.errors[0] ** 2 / self.spare[1], 0.05)

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[MixedModel]:
        """On complete rows, each regression is drawn from its posterior under a flat prior."""
        if self.ridges.cells.any():
            raise PgmfitError("The data do not identify all of the fit's parameters, so no draws would cover them.")
        at, size, is_variance = self.coordinates, self._size, self._is_variance
        errors = self.inflation.spread(at.project(rng.standard_normal((n, at.size))))
        tables = drawn_tables(self.tables, n, rng, errors[:, :size]) if size else errors[:, :0]
        changes, known = errors[:, size:] @ at.root.T, np.flatnonzero(is_variance & np.isfinite(self.errors[0]))
        freedom, quantiles = (
            self._variance_freedom[known],
            ndtr(changes[:, known] / self.errors[0][known]).clip(1e-12, 1 - 1e-12),
        )
        changes[:, known] = np.log(self.spare[1][known] * freedom / np.maximum(chdtri(freedom, quantiles), 1e-12))
        own_variance = np.flatnonzero(is_variance)[np.cumsum(is_variance) - is_variance]
        # Where gaps leave a variance poorly known, its slopes' errors do not grow with it.
        growth = np.exp(changes[:, own_variance] / 2 * np.where(self.coupled[size:], 0, 1))
        growth[:, self.coupled[size:]] = np.sqrt(self.spare[1][self.coupled[size:]])
        for values, change in zip(tables, changes * np.where(is_variance, 1, growth)):
            regressions = at.regressions.moved(at.regressions.theta + change).settled()
            yield replace(self.model, tables=replace(self.model.tables, values=values), regressions=regressions)

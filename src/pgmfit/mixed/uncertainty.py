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
from pgmfit.mixed.evidence import Evidence
from pgmfit.mixed.identification import ridges
from pgmfit.mixed.maximum import maximised
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.problem import of_tables
from pgmfit.mixed.support import LEAST_FREEDOM, Support
from pgmfit.readers.scan import Kept

_AT_THE_BOUNDARY = 0.5
"""Beside a factor, a variance whose logarithm has a larger standard error cannot be told from 0."""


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

    @cached_property
    def support(self) -> Support:
        return Support(self.evidence, self.model.regressions, self.expected[self._size :])

    @cached_property
    def pulls(self) -> list[Any]:
        sums = self.expected[self._size :]
        return self.evidence.where_needed(self.evidence.pulls(self.model.regressions, sums), sums)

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
        of_regressions = (
            np.concatenate(touched)[layout.owners] | self.statistics.is_survey
        ) & self.model.regressions.free
        return np.append(self.tables.coupled, of_regressions)

    @cached_property
    def inflation(self) -> Inflation:
        cells, statistics = np.flatnonzero(self.coupled), self.statistics
        if statistics.rows_lost or not statistics.kept:
            return Inflation(cells)
        return Inflation(cells, RowInformation(statistics, cells, self.coordinates))

    def is_open(self, slopes: Any) -> Bools:
        """For sparse lines of slopes in the regressions' coordinates, whether the data leave their subject open."""
        found, lengths = self.ridges, slopes.power(2).sum(axis=1)
        if found.directions is None:
            along = slopes[:, np.flatnonzero(found.cells[self._size :])].power(2).sum(axis=1)
        else:
            along = ((slopes @ found.directions[:, self._size :].T) ** 2).sum(axis=1)
        return (along > ON_A_RIDGE * lengths) | self.is_aliased(slopes)

    def is_aliased(self, slopes: Any) -> Bools:
        if not self.support.aliases.shape[0]:
            return np.zeros(slopes.shape[0], bool)
        directions = self.support.aliases @ self.coordinates.inverse_root.T
        along = (slopes @ directions.T).power(2) @ (1 / directions.power(2).sum(axis=1))
        return along > ON_A_RIDGE * slopes.power(2).sum(axis=1)

    @cached_property
    def _errors(self) -> tuple[Floats, Floats]:
        """Of each intercept, slope and logarithm of a variance: its standard error, and its degrees of freedom."""
        at, support, layout = self.coordinates, self.support, self.model.layout
        slopes = sparse.csr_array(at.with_intercepts_held(at.reporting) @ at.root)
        plain, variances = slopes.power(2).sum(axis=1), self.inflation.variances(slopes, self._size)
        # Where a slope lies on a ridge its variance does too, even if that is level just here.
        on_ridges = (
            layout.is_variance & (np.bincount(layout.owners, self.ridges.cells[self._size :]) > 0)[layout.owners]
        )
        is_absent = support.is_thin[layout.owners] | ~at.regressions.free | self.is_open(slopes) | on_ridges
        worth = np.divide(plain * support.units[layout.owners], variances, out=np.ones(len(plain)), where=variances > 0)
        most, found = support.freedom[layout.owners], (support.expected_cases - support.widths)[layout.owners] * worth
        return np.where(is_absent, np.nan, np.sqrt(variances)), np.clip(found, np.minimum(most, LEAST_FREEDOM), most)

    @cached_property
    def is_at_the_boundary(self) -> Bools:
        """For each regression. Withholding those intervals would leave the ones that are given covering too seldom."""
        if not self.model.regressions.latent:
            return self._has_factor
        return self._has_factor & (self._errors[0][self.model.layout.is_variance] > _AT_THE_BOUNDARY)

    @property
    def _has_factor(self) -> Bools:
        latent = list(self.model.regressions.latent)
        return np.concatenate([np.isin(band.members, latent).any(axis=1) for band in self.model.layout.bands])

    def intervals(self, level: float) -> tuple[Floats, Floats, Floats]:
        """Standard errors and bounds, laid out like `theta`. On complete rows they are those of least squares."""
        layout, (errors, freedom), tail = self.model.layout, self._errors, (1 - level) / 2
        bias = self.support.bias[layout.owners]
        estimates, centres = self.model.regressions.reported(), self.coordinates.regressions.reported()
        reach, spread = errors * np.sqrt(bias) * stdtrit(freedom, 1 - tail), _freedom_of_variances(errors, bias)
        lower = np.where(layout.is_variance, centres * bias * spread / chdtri(spread, tail), centres - reach)
        # What a factor leaves of a variance is a difference of variances, which can err as far down as up.
        is_difference = layout.is_variance & self._has_factor[layout.owners]
        lower = np.where(is_difference, np.minimum(lower, centres * np.maximum(1 - reach, 0)), lower)
        upper = np.where(layout.is_variance, centres * bias * spread / chdtri(spread, 1 - tail), centres + reach)
        return (
            errors * np.where(layout.is_variance, centres, 1),
            np.minimum(lower, estimates),
            np.maximum(upper, estimates),
        )

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[MixedModel]:
        """On complete rows, each regression is drawn from its posterior under a flat prior."""
        if self.ridges.cells.any() or (self.support.guessed > 1).any():
            raise PgmfitError("The data do not identify all of the fit's parameters, so no draws would cover them.")
        at, size, layout = self.coordinates, self._size, self.model.layout
        noise = self.inflation.spread(at.project(rng.standard_normal((n, at.size))))
        tables = drawn_tables(self.tables, n, rng, noise[:, :size]) if size else noise[:, :0]
        changes, errors, bias = noise[:, size:] @ at.root.T, self._errors[0], self.support.bias[layout.owners]
        known = np.flatnonzero(layout.is_variance & np.isfinite(errors))
        freedom, quantiles = _freedom_of_variances(errors, bias)[known], ndtr(changes[:, known] / errors[known])
        changes[:, known] = np.log(
            bias[known] * freedom / chdtri(freedom, quantiles.clip(1e-12, 1 - 1e-12)).clip(1e-12)
        )
        # Slopes' errors grow with the drawn variance; but not where it is gaps that leave that poorly known.
        growth = np.where(
            self.coupled[size:], np.sqrt(bias), np.exp(changes[:, layout.is_variance] / 2)[:, layout.owners]
        )
        for values, change in zip(tables, changes * np.where(layout.is_variance, 1, growth)):
            regressions = at.regressions.moved(at.regressions.theta + change).settled()
            yield replace(self.model, tables=replace(self.model.tables, values=values), regressions=regressions)


def _freedom_of_variances(errors: Floats, bias: Floats) -> Floats:
    """That of the chi-square whose logarithm has this standard error. It stays above 0 for a poorly known one."""
    return np.maximum(2 / errors**2 / bias, 0.05)

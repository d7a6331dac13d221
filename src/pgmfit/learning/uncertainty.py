"""How sure a network's fit is: of each probability, of anything that has a slope in them, and as random draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmfit.core.errors import PgmfitError, RowsLostError, listing
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning.identification import flat_directions
from pgmfit.learning.information import ROOT_DIGITS, Information, coupled_cells
from pgmfit.learning.model import Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.nodes.model import Tangent
from pgmfit.nodes.priors import given_counts, pseudo_counts

JEFFREYS = 0.5
KEEP_ROWS = "Keep a fit's rows with save(path, rows=True)."

_ON_A_RIDGE = 1e-6
"""The share of a slope's square that may lie along flat directions, as rounding."""


@dataclass(frozen=True)
class Measured:
    """What a fit without its rows still knows of them. Each is None where that is not known."""

    cases: Floats | None = None
    inflation: Floats | None = None
    root: Floats | None = None


@dataclass
class Uncertainty:
    model: NetworkModel
    statistics: Statistics
    """On the scale of cases."""
    expected: Floats
    saved: Measured = Measured()

    @cached_property
    def coupled(self) -> Bools:
        return coupled_cells(self.model, self.statistics)

    @cached_property
    def unobserved(self) -> list[int]:
        """The variables that have no value in any row."""
        return np.flatnonzero(self.statistics.sums.gaps == self.statistics.n_rows).tolist()

    @cached_property
    def _information(self) -> Information:
        return Information(self.model, self.statistics)

    @property
    def information(self) -> Information | None:
        statistics = self.statistics
        has_rows = statistics.kept and statistics.kept.is_available and not (statistics.unkept and statistics.is_survey)
        return self._information if has_rows and self.coupled.any() else None

    @property
    def is_lost(self) -> bool:
        """Whether the coupled cells' errors are beyond knowing."""
        return self.statistics.approximate or (self.statistics.rows_lost and self._known.cases is None)

    @property
    def _known(self) -> Measured:
        """What was measured while the rows were at hand."""
        return vars(self).get("measured", self.saved)

    @cached_property
    def measured(self) -> Measured:
        """All that a saved fit keeps."""
        if (information := self.information) is None:
            return self.saved
        structure, tangent, inflation = self.model.structure, information.tangent, information.inflation()
        cases = self._cases_under(tangent, information.added)
        prior = structure.row_totals(information.added + given_counts(self.model.prior, structure))
        cases[self.coupled] = np.maximum((cases + prior)[self.coupled] / inflation - prior[self.coupled], 0)
        root = information.root.round(ROOT_DIGITS) if information.is_small else None
        return Measured(np.where(self.coupled, cases, self._complete_cases), inflation, root)

    def cases(self, cells: Ints | slice) -> Floats:
        """For each of these cells, the complete, unweighted cases that would give its probability the same variance."""
        if not self.coupled[cells].any() or not (self.statistics.kept or self.statistics.rows_lost):
            return self._complete_cases[cells]
        found = self.measured.cases
        return (np.where(self.coupled, np.nan, self._complete_cases) if found is None else found)[cells]

    @cached_property
    def _complete_cases(self) -> Floats:
        if not self.model.nodes.models:
            return self.model.structure.row_totals(self.counts)
        return self._cases_under(self.tangent, JEFFREYS)

    def _cases_under(self, tangent: Tangent, added: float) -> Floats:
        """A row of a node model also learns from the others, so it is worth more than its own cases."""
        structure = self.model.structure
        gain = np.divide(
            1 - tangent.tables, tangent.diagonal, out=np.ones(structure.size), where=tangent.diagonal > 1e-14
        )
        prior = structure.row_totals(added + given_counts(self.model.prior, structure))
        return np.maximum(tangent.totals * gain - prior, 0)

    @cached_property
    def counts(self) -> Floats:
        return np.maximum(self.expected, 0)

    @cached_property
    def tangent(self) -> Tangent:
        given = given_counts(self.model.prior, self.model.structure)
        return Tangent(self.model.nodes, self.counts + given + JEFFREYS, self.model.values)

    @cached_property
    def flat(self) -> Floats | None:
        """The directions in which the data cannot tell the tables apart; None if that is not known."""
        return flat_directions(self.tangent, self.unobserved) if self.unobserved else np.zeros((0, len(self.counts)))

    @cached_property
    def unidentified(self) -> Bools:
        if self.flat is None or not len(self.flat):
            return np.zeros(len(self.counts), bool)
        return (self.flat**2).sum(axis=0) > _ON_A_RIDGE * self.tangent.diagonal + 1e-20

    def cell_intervals(self, level: float, cells: Ints) -> tuple[Floats, Floats, Floats]:
        """Standard errors, and Jeffreys intervals from the effective cases, widened to hold the estimate.

        They owe nothing to a smoothing or learned prior. Only an expert's cases count beside the data's.
        """
        from scipy.special import betaincinv

        model, structure, cases = self.model, self.model.structure, self.cases(cells)
        shares = (
            model.nodes.maximise(self.counts + 1e-9, model.values)
            if model.nodes.models
            else structure.normalised(self.counts)
        )[cells]
        given, estimates = given_counts(model.prior, structure), model.values[cells]
        hits, misses = (
            shares * cases + given[cells],
            (1 - shares) * cases + (structure.row_totals(given) - given)[cells],
        )
        lower, upper, tail = np.zeros(len(cells)), np.ones(len(cells)), (1 - level) / 2
        # Less than half a case cannot rule out 0, or 1.
        betaincinv(hits + JEFFREYS, misses + JEFFREYS, tail, out=lower, where=hits >= 0.5)
        betaincinv(hits + JEFFREYS, misses + JEFFREYS, 1 - tail, out=upper, where=misses >= 0.5)
        # What gaps cost was measured under Jeffreys' prior, so the variance is taken there too.
        added = JEFFREYS * self.statistics.sums.gapped(structure)[cells]
        hits, misses = np.maximum(hits + added, 0.5), np.maximum(misses + added, 0.5)
        errors = np.sqrt(hits * misses / np.maximum(hits + misses - 2 * added, 1)) / (hits + misses)
        is_sure = structure.uniform[cells] == 1
        errors[is_sure], lower[is_sure] = 0, 1
        absent = (self.unidentified | ~model.nodes.free | (self.coupled & self.is_lost))[cells]
        found = (errors, np.minimum(lower, estimates), np.maximum(upper, estimates))
        errors, lower, upper = (np.where(absent, np.nan, values) for values in found)
        return errors, lower, upper

    @cached_property
    def references(self) -> tuple[Floats, Floats]:
        """The counts under two light priors, for what depends on many cells at once.

        Half a count in every cell would add up to a bias there. So one prior is the default, capped at that; the
        other is one case per row at the default's estimate. An expert's cases are added to both.
        """
        structure, counts = self.model.structure, self.statistics.sums
        telling = self.statistics.weight - counts.blank_weight if counts.gaps.any() else 0
        learned, given = (
            pseudo_counts("auto", structure, counts.observed, telling),
            given_counts(self.model.prior, structure),
        )
        return self.counts + given + np.minimum(learned, JEFFREYS), self.counts + given + structure.normalised(
            self.counts + learned
        )

    def is_on_a_ridge(self, slopes: Floats) -> bool:
        """Whether something with these slopes in the log-probabilities of `tangent` is not identified."""
        inside = self.tangent.project(slopes / self.tangent.roots)
        return self.flat is not None and bool(
            ((self.flat @ inside) ** 2).sum() > _ON_A_RIDGE * (inside @ inside) + 1e-24
        )

    def variances(self, slopes: Floats) -> Floats:
        """Each cell's part of the variance of things with these slopes, a line for each; NaN where it is not known.

        The slopes are in the coordinates of some `Tangent` near the estimate, and lie within it.
        """
        parts, coupled = slopes**2, self.coupled
        if not parts[:, coupled].any() or not (self.statistics.kept or self.statistics.rows_lost):
            return parts
        inside = self.tangent.project(slopes) * coupled
        if self.information is not None and not self.is_lost:
            weighed = self.information.weigh(inside)[:, coupled]
        elif self._known.root is not None and not self.is_lost:
            weighed = inside[:, coupled] @ self._known.root
        else:
            weighed = np.where(parts[:, coupled].any(axis=1, keepdims=True), np.nan, parts[:, coupled])
        lengths = (inside**2).sum(axis=1)
        parts[:, coupled] = weighed**2 * (parts[:, coupled].sum(axis=1) / np.where(lengths > 0, lengths, 1))[:, None]
        return parts

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """A line of tables for each draw. On complete data, each row of a table is a Dirichlet draw."""
        from scipy.special import gammaincinv, ndtr

        shapes, cells, model = self.references[0], self.coupled, self.model
        if self.unidentified.any():
            raise PgmfitError("The data do not identify all of the fit's tables, so no draws would cover them.")
        counts = rng.standard_gamma(shapes, (n, len(shapes)))
        if cells.any() and (self.statistics.kept or self.statistics.rows_lost):
            # The same Gamma variables with as many cases as they are worth, coupled through normal scores.
            noise, measured = rng.standard_normal(counts.shape) * cells, self.measured
            if self.is_lost or measured.inflation is None or (measured.root is None and self.information is None):
                raise RowsLostError(f"This fit has lost the rows that its draws need. {KEEP_ROWS}")
            scores: Floats
            if measured.root is not None:
                scores = noise[:, cells] @ measured.root
            else:
                scores = self._information.spread(noise)[:, cells]
            variances = 1 + (measured.inflation - 1) * self.tangent.diagonal[cells]
            worth = self.counts[cells] / variances + (shapes - self.counts)[cells]
            counts[:, cells] = variances * gammaincinv(worth, ndtr(scores / np.sqrt(variances)).clip(1e-12, 1 - 1e-12))
        return model.nodes.maximise(counts + 1e-300, model.values)

    def efficiency(self) -> Floats | None:
        """Per cell, the share of a complete case that a row like these is worth; None if that is all of one."""
        if not self.coupled.any():
            return None
        if self.is_lost or self.unidentified.any():
            reason = (
                "has lost its rows" if self.is_lost else "has tables that no number of rows like its own identifies"
            )
            raise PgmfitError(f"The fit {reason}. For complete rows, pass fit.bn.")
        structure, statistics = self.model.structure, self.statistics
        rows = statistics.n_rows if statistics.is_survey else statistics.weight
        cases = self.model.values * np.minimum(self.cases(slice(None)), rows)
        totals = rows * structure.row_totals(family_marginals(self.model.network))
        overall = structure.per_cell(structure.table_sums(cases) / rows)
        return np.minimum((structure.row_totals(cases) + overall) / (totals + 1), 1)

    def notes(self) -> list[str]:
        """What the fit left out, and why some intervals are absent."""
        model, found = self.model, []
        structure, names = model.structure, model.structure.names
        if (name := self.statistics.unused_counts) is not None:
            found.append(
                f"The column {name!r} was not used. If it holds each row's number of cases, give weights={name!r}."
            )
        if self.flat is None:
            found.append("The tables around the hidden variables are too large to check that the data identify them.")
        elif len(self.flat):
            rows = structure.row_starts[structure.row_sums(self.unidentified.astype(float)) > 0]
            found.append(
                f"Not identified: the data determine only {model.n_parameters - len(self.flat)} of "
                f"{model.n_parameters} parameters. No intervals for {listing(map(structure.describe_row, rows))}. "
                "Use fewer hidden states, observe more of their children, or fix some tables."
            )
        if model.nodes.fixed:
            found.append(f"No intervals for {listing(names[node] for node in model.nodes.fixed)}: fixed, not learned.")
        if self.is_lost and self.coupled.any():
            approximates = " It approximates one fit to all the rows, and has no likelihood." * bool(
                self.statistics.sums.gaps.any()
            )
            found.append(
                f"Some of the fit's rows were not kept, so tables with gaps or survey weights have no "
                f"intervals.{approximates} {KEEP_ROWS}"
            )
        return found

"""How sure a network's fit is: of each probability, and of anything that has a slope in them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning.identification import Ridges, ridges
from pgmfit.learning.misfit import notes_on_shapes
from pgmfit.learning.model import Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.learning.survey import effective_cases
from pgmfit.learning.table_information import ROOT_DIGITS, TableInformation
from pgmfit.nodes.priors import stated_counts
from pgmfit.nodes.tangent import Tangent

JEFFREYS = 0.5
KEEP_ROWS = "Keep a fit's rows with save(path, rows=True)."

_NEXT_TO_NOTHING = 1e-4
_TRACE = 1e-9
"""In every cell of a node model, whose rows need a weight even where they have neither cases nor a prior."""


@dataclass(frozen=True)
class Measured:
    """What a fit without its rows still knows of them. Each is None where that is not known."""

    cases: Floats | None = None
    inflation: Floats | None = None
    root: Floats | None = None
    optima: Floats | None = None
    """EM's counts at the optimum under Jeffreys' prior and under the two light ones, a line for each."""


class Reference(NamedTuple):
    """The tables under a prior of our own choice, so that an interval owes nothing to the fit's."""

    prior: Floats
    """In cases, with an expert's."""
    counts: Floats
    """With that prior."""
    tangent: Tangent


@dataclass
class Uncertainty:
    model: NetworkModel
    statistics: Statistics
    """On the scale of cases."""
    expected: Floats
    known: Measured = Measured()
    _light: dict[bool, list[Reference]] = field(default_factory=dict)

    @cached_property
    def counts(self) -> Floats:
        return np.maximum(self.expected, 0)

    @cached_property
    def units(self) -> Floats:
        return self.statistics.sums.units(self.model.structure).of_rows()

    @cached_property
    def coupled(self) -> Bools:
        """The cells whose errors are not those of complete, unweighted rows."""
        statistics = self.statistics
        is_weighted = statistics.is_survey and bool(statistics.kept or statistics.rows_lost)
        return self.model.nodes.free & (self._gapped | is_weighted)

    @property
    def is_lost(self) -> bool:
        """Whether the coupled cells' errors are beyond knowing."""
        return self.statistics.approximate or (self.statistics.rows_lost and self.known.cases is None)

    @property
    def information(self) -> TableInformation | None:
        """None if there is nothing to measure, or the rows are not at hand."""
        return self._information if self.coupled.any() and not self.statistics.rows_lost else None

    def measured(self, *, root: bool) -> Measured:
        """All that a saved fit keeps. The root of the covariance is only for small fits."""
        information, known = self.information, self.known
        if information is not None and known.cases is None:
            self.take_inflation(information.inflation())
        if information is not None and root and known.root is None and information.is_small:
            self.known = replace(self.known, root=information.root.round(ROOT_DIGITS))
        return self.known

    def take_inflation(self, of_coupled: Floats) -> None:
        inflation = np.ones(len(self.counts))
        inflation[self.coupled] = of_coupled
        cases = np.where(self.coupled, self._cases(self.measured_at, inflation), self._complete_cases)
        self.known = replace(self.known, cases=cases, inflation=of_coupled)

    def reference_priors(self) -> list[Floats]:
        """The pseudo-counts under which `Measured.optima` are found."""
        return list(map(self._weighed, self._priors))

    def cases(self, cells: Ints | slice) -> Floats:
        """For each of these cells, the complete, unweighted cases that would give its probability the same variance."""
        found = self.measured(root=False).cases if self.coupled[cells].any() else None
        return (np.where(self.coupled, np.nan, self._complete_cases) if found is None else found)[cells]

    @cached_property
    def caution(self) -> Floats:
        """Per cell, how its variance grows if every cell gains half a respondent whom a survey may lack by chance.

        The scatter of a thin row's own respondents misses the heavy ones who are not there. Tables with gaps are
        measured with that half respondent in the first place.
        """
        structure, squares, unseen = self.model.structure, self.statistics.sums.squares, self._unseen
        if not np.any(squares):
            return np.ones(structure.size)
        before, after = (
            effective_cases(structure, self.counts + added * unseen, squares + added * unseen**2)
            + (1 - added * structure.per_cell(structure.cards))
            for added in (_NEXT_TO_NOTHING, JEFFREYS)
        )
        applies = self.model.nodes.plain & ~self._gapped & np.isfinite(before + after)
        return np.maximum(np.divide(before, np.maximum(after, 1), out=np.ones(structure.size), where=applies), 1)

    @cached_property
    def near_estimate(self) -> Reference:
        """Under Jeffreys' prior, with no further EM."""
        return self._reference(self._given + self._spread(JEFFREYS), self.counts)

    @cached_property
    def at_maximum(self) -> Reference:
        """Under no prior to speak of."""
        return self._reference(self._spread(_TRACE), self.counts)

    @cached_property
    def measured_at(self) -> Reference:
        """Where the information is taken. Beside gaps, Jeffreys' prior keeps that off the boundary."""
        return self._reference(self._priors[0], self._optima()[0])

    def light(self, cells: Ints | slice) -> list[Reference]:
        """Two references for what depends on these cells together.

        Half a count in every cell would add up to a bias there. So one prior is the default, capped at that; the
        other is one case per row at the default's estimate.
        """
        if (has_gaps := bool(self._gapped[cells].any())) not in self._light:
            optima = self._optima() if has_gaps else [self.counts] * 3
            self._light[has_gaps] = list(map(self._reference, self._priors[1:], optima[1:]))
        return self._light[has_gaps]

    @cached_property
    def own_counts(self) -> Floats:
        """Counts that the estimate is the maximum for, with the fit's own prior."""
        model, statistics = self.model, self.statistics
        counts = model.nodes.pooled(self.counts + model.known_and_pseudo_counts(statistics)[1])
        is_behind = statistics.n_open or statistics.rows_lost  # EM's counts are from the step before
        return model.values * model.structure.row_totals(counts) if is_behind else counts

    def tables_as_seen(self) -> Floats:
        """The estimate, with 0 in the cells that owe all their probability to a smoothing or learned prior."""
        nodes = self.model.nodes
        return np.where(nodes.plain & nodes.free & (self.counts + self._given == 0), 0, self.model.values)

    @cached_property
    def ridges(self) -> Ridges:
        return ridges(self.model, self.statistics, lambda: self.near_estimate.tangent)

    def cell_intervals(self, level: float, cells: Ints) -> tuple[Floats, Floats, Floats]:
        """Standard errors, and Jeffreys intervals from the effective cases, widened to hold the estimate.

        They owe nothing to a smoothing or learned prior. Only an expert's cases count beside the data's.
        """
        from scipy.special import betaincinv

        model, structure, cases = self.model, self.model.structure, self.cases(cells)
        cautious = np.maximum(cases - (cases + 1) * (1 - 1 / self.caution[cells]), 0)
        estimates, (hits, misses) = model.values[cells], self._hits_and_misses(cells, cautious)
        lower, upper, tail = np.zeros(len(cells)), np.ones(len(cells)), (1 - level) / 2
        # Less than half a case cannot rule out 0, or 1.
        betaincinv(hits + JEFFREYS, misses + JEFFREYS, tail, out=lower, where=hits >= 0.5)
        betaincinv(hits + JEFFREYS, misses + JEFFREYS, 1 - tail, out=upper, where=misses >= 0.5)
        # What gaps cost was measured under Jeffreys' prior, so the variance is taken there too.
        added, (hits, misses) = JEFFREYS * self._gapped[cells], self._hits_and_misses(cells, cases)
        hits, misses = np.maximum(hits + added, 0.5), np.maximum(misses + added, 0.5)
        errors = np.sqrt(hits * misses / np.maximum(hits + misses - 2 * added, 1)) / (hits + misses)
        is_sure = (model.nodes.forbidden | (structure.row_totals(1.0 * model.nodes.free) == 1))[cells]
        errors[is_sure], lower[is_sure], upper[is_sure] = 0, estimates[is_sure], estimates[is_sure]
        absent = (self.ridges.cells | ~model.nodes.learned | (self.coupled & self.is_lost))[cells]
        found = (errors, np.minimum(lower, estimates), np.maximum(upper, estimates))
        errors, lower, upper = (np.where(absent, np.nan, values) for values in found)
        return errors, lower, upper

    def variances(self, slopes: Floats) -> Floats:
        """Each cell's part of the variance of things with these slopes, a line for each; NaN where it is not known.

        The slopes are in the coordinates of some `Tangent` near the estimate, and lie within it.
        """
        slopes = slopes * np.sqrt(self.caution)
        parts, coupled = slopes**2, self.coupled
        if not parts[:, coupled].any():
            return parts
        inside = self.measured_at.tangent.project(slopes) * coupled
        if self.information is not None:
            weighed = self.information.weigh(inside)[:, coupled]
        elif self.known.root is not None and not self.is_lost:
            weighed = inside[:, coupled] @ self.known.root
        else:
            weighed = np.where(parts[:, coupled].any(axis=1, keepdims=True), np.nan, parts[:, coupled])
        lengths = (inside**2).sum(axis=1)
        parts[:, coupled] = weighed**2 * (parts[:, coupled].sum(axis=1) / np.where(lengths > 0, lengths, 1))[:, None]
        return parts

    def efficiency(self) -> Floats | None:
        """Per cell, the share of a complete case that a row like these is worth; None if that is all of one."""
        if not self.coupled.any() and not self.statistics.sums.gaps.any():
            return None
        if self.is_lost or self.ridges.cells.any():
            reason = "has lost its rows" if self.is_lost else "has tables that no rows like its own can identify"
            raise PgmfitError(f"The fit {reason}. For complete rows, pass fit.bn.")
        structure, statistics = self.model.structure, self.statistics
        rows = statistics.n_rows if statistics.is_survey else statistics.weight
        cases = self.model.values * np.minimum(self.cases(slice(None)), rows)
        totals = rows * structure.row_totals(family_marginals(self.model.network))
        overall = structure.per_cell(structure.table_sums(cases) / rows)
        return np.minimum((structure.row_totals(cases) + overall) / (totals + 1), 1)

    def notes(self) -> list[str]:
        """What the fit left out, and why some intervals are absent."""
        model = self.model
        fixed = listing(model.structure.names[node] for node in sorted({*model.nodes.fixed, *model.nodes.rules}))
        found = [self.ridges.note(model), fixed and f"No intervals for {fixed}: fixed, not learned."]
        found += [*self._notes_on_shapes, self.note_on_lost_rows()]
        return self.statistics.note_on_counts() + [note for note in found if note]

    def note_on_lost_rows(self) -> str | None:
        if not (self.is_lost and self.coupled.any()):
            return None
        is_rough = self.statistics.approximate and self._gapped.any()
        return (
            "Some of the fit's rows were not kept, so tables with gaps or survey weights have no intervals."
            f"{' Nor have wide noisy nodes.' * bool(self.model.structure.gates)}"
            f"{' It approximates one fit to all the rows, and has no likelihood.' * bool(is_rough)} {KEEP_ROWS}"
        )

    @cached_property
    def _notes_on_shapes(self) -> list[str]:
        model = self.model
        return notes_on_shapes(model.nodes, self.counts / self.units, model.values, has_prior=model.prior is not None)

    @cached_property
    def _gapped(self) -> Bools:
        return self.statistics.sums.gapped(self.model.structure)

    @cached_property
    def _given(self) -> Floats:
        return stated_counts(self.model.prior, self.model.nodes)[0]

    @cached_property
    def _unseen(self) -> Floats:
        return self.statistics.sums.units(self.model.structure).of_the_unseen()

    def _weighed(self, prior: Floats) -> Floats:
        """A reference's cases on the scale of the counts. An expert's weigh alike throughout a row."""
        return self._given * self.units + (prior - self._given) * self._unseen

    @cached_property
    def _information(self) -> TableInformation:
        prior, _, tangent = self.measured_at
        return TableInformation(self.statistics, np.flatnonzero(self.coupled), tangent, self._weighed(prior))

    @cached_property
    def _priors(self) -> Floats:
        """Those of `measured_at` and of `light`."""
        learned = replace(self.model, prior="auto").prior_cases(self.statistics)
        nodes, counts = self.model.nodes, self.statistics.sums.observed / self._unseen + learned
        centres = nodes.maximise(counts, self.model.structure.normalised(counts))
        flat = self._spread(np.where(self._gapped | nodes.shaped, JEFFREYS, _NEXT_TO_NOTHING))
        capped = np.minimum(learned + _TRACE * nodes.shaped, self._spread(JEFFREYS))
        return self._given + np.array([flat, capped, self._spread(centres)])

    def _spread(self, per_cell: Floats | float) -> Floats:
        """A flat prior, where the node models and ties take it."""
        nodes = self.model.nodes
        return nodes.shared(per_cell * nodes.prior_shape + _TRACE * nodes.shaped)

    def _optima(self) -> Floats:
        statistics = self.statistics
        if self.known.optima is None and statistics.n_open and not statistics.rows_lost:
            found = [self.model.expected_under(statistics, pseudo) for pseudo in self.reference_priors()]
            self.known = replace(self.known, optima=np.array(found))
        return np.array([self.counts] * 3) if self.known.optima is None else self.known.optima

    def _reference(self, prior: Floats, expected: Floats) -> Reference:
        counts = expected + self._weighed(prior)
        return Reference(prior, counts, Tangent(self.model.nodes, counts, self.model.values))

    @cached_property
    def _complete_cases(self) -> Floats:
        if not self.model.nodes.parametric:
            return self.model.structure.row_totals(self.model.nodes.pooled(self.counts))
        return self._cases(self.near_estimate, 1.0)

    def _cases(self, reference: Reference, inflation: Floats | float) -> Floats:
        """A row of a node model also learns from the others, so it is worth more than its own cases."""
        structure, (prior, _, tangent) = self.model.structure, reference
        gain = np.divide(1 - tangent.tables, tangent.diagonal, out=np.ones(len(prior)), where=tangent.diagonal > 1e-14)
        return np.maximum(tangent.totals * gain / inflation - structure.row_totals(self.model.nodes.pooled(prior)), 0)

    def _hits_and_misses(self, cells: Ints, cases: Floats) -> tuple[Floats, Floats]:
        given = self.model.nodes.pooled(self._given)
        hits = self._hits(cells, cases) + given[cells]
        return hits, cases + self.model.structure.row_totals(given)[cells] - hits

    def _hits(self, cells: Ints, cases: Floats) -> Floats:
        """How many of its row's cases each cell has.

        EM's counts hold its guesses, and those hold the prior. So beside gaps they are the cases that would give
        the optimum under a light prior. A node model is centred under Jeffreys' prior, since its maximum overshoots.
        """
        model, structure = self.model, self.model.structure
        counts = self.counts if self.known.optima is None else np.where(self._gapped, self.known.optima[1], self.counts)
        asked = structure.node_of(cells)
        shares = model.nodes.only(np.unique(asked).tolist()).maximise(
            counts + self._spread(JEFFREYS) * model.nodes.shaped, model.values
        )
        if self.known.optima is None or not self._gapped[cells].any():
            return shares[cells] * cases
        prior, _, tangent = self.light(cells)[0]
        implied = tangent.tables[cells] * (cases + structure.row_totals(prior)[cells]) - prior[cells]
        return np.where((self._gapped & model.nodes.plain)[cells], implied.clip(0, cases), shares[cells] * cases)

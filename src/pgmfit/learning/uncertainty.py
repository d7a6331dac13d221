"""Intervals for the learned probabilities, and which table rows rest on too little."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from operator import methodcaller

import numpy as np
import pandas as pd

from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning.em import MAX_ITER, TOL, climb
from pgmfit.learning.model import Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.nodes.priors import Expert, expert_counts
from pgmfit.readers.scan import Spool

WEAK_BELOW = 5
"""A table row with fewer cases than this is weak."""
_MOST_CELLS = 3000
_MOST_WORK = 6e9
"""Cells times the bytes of one E-step: about ten seconds."""
_NUDGE = 1e-6


@dataclass
class Uncertainty:
    model: NetworkModel
    statistics: Statistics
    expected: Floats

    @cached_property
    def measured(self) -> bool:
        """Whether the gaps are weighed by their information. If not, their tables get no intervals."""
        return can_measure(self.model, self.statistics) and not np.any(self.statistics.sums.stand_ins)

    @cached_property
    def cases(self) -> Floats:
        """Per cell, the number of complete cases that the data are worth."""
        if self.statistics.open_rows and can_measure(self.model, self.statistics):
            return effective_cases(self.model, self.statistics)
        return self.model.structure.row_totals(self.expected)

    @property
    def unobserved(self) -> list[int]:
        """The variables that have no value in any row."""
        return np.flatnonzero(self.statistics.sums.gaps == self.statistics.n_rows).tolist()

    @property
    def gapped(self) -> Bools:
        return self.model.structure.involving(np.flatnonzero(self.statistics.sums.gaps).tolist())

    @property
    def support(self) -> Floats:
        """Per cell, the complete cases in its row; expected ones in a family with a hidden variable."""
        structure = self.model.structure
        return structure.row_totals(
            np.where(structure.involving(self.unobserved), self.expected, self.statistics.sums.observed)
        )

    def without_rows(self, absent: list[int]) -> Statistics:
        """Statistics in which counts stand in for the rows with gaps, and which give the same estimate.

        Expected counts are scaled down to the cases that they are worth, or a column that was absent would weigh
        in with EM's guesses. Under a variable that is still `absent`, they are all there is.
        """
        structure, counts = self.model.structure, self.statistics.sums
        if not counts.gaps.any():
            return self.statistics
        totals, pseudo = structure.row_totals(self.expected), self.model.known_and_pseudo_counts(self.statistics)[1]
        worth = np.clip(structure.row_totals(self.model.values * self.cases), np.minimum(totals, 1), totals)
        worth = np.where(structure.involving({*absent} & {*self.unobserved}), totals, worth)
        carried = self.model.values * (worth + structure.row_totals(pseudo)) - pseudo
        stand_ins = (carried - counts.observed) * (self.gapped & self.model.nodes.free)
        return replace(
            self.statistics, sums=replace(counts, stand_ins=stand_ins, held_prior=pseudo * self.gapped), open_rows=None
        )

    def efficiency(self) -> Floats | None:
        """Per cell, the share of a complete case that a row like these is worth; None if they are all complete."""
        if not self.statistics.sums.gaps.any():
            return None
        if not self.measured:
            raise PgmfitError("What rows with these gaps are worth is not measured. Pass fit.bn, for complete rows.")
        structure, weight, cases = self.model.structure, self.statistics.weight, self.model.values * self.cases
        totals = weight * structure.row_totals(family_marginals(self.model.network))
        overall = structure.per_cell(structure.table_sums(cases) / weight)
        return np.minimum((structure.row_totals(cases) + overall) / (totals + 1), 1)

    def notes(self) -> list[str]:
        """What the fit left out, and why some intervals are absent."""
        names, found = self.model.structure.names, []
        if (name := self.statistics.unused_counts) is not None:
            found.append(
                f"The column {name!r} was not used. If it holds each row's number of cases, give weights={name!r}."
            )
        if self.unobserved:
            found.append(
                f"No intervals for tables that involve {listing(names[node] for node in self.unobserved)}: "
                "the states of a hidden variable can be swapped, so the data do not identify those probabilities."
            )
        if fixed := self.model.nodes.fixed:
            found.append(f"No intervals for {listing(names[node] for node in fixed)}: fixed, not learned.")
        if not self.measured:
            found.append(
                "No intervals for tables that involve a variable with gaps: what those rows are worth is not measured "
                "in a large fit, on Dask or after an update."
            )
        return found

    def summary(self, counts: Floats, level: float, nodes: Sequence[int]) -> pd.DataFrame:
        structure = self.model.structure
        cells = np.concatenate([np.arange(*structure.offsets[node : node + 2]) for node in nodes])
        lower, upper = self._intervals(level, cells)
        conditions, states = [], []
        for node in nodes:
            levels = [
                [f"{structure.names[p]}={label}" for label in structure.states[p]] for p in structure.parents[node]
            ]
            rows = np.array([", ".join(parts) for parts in product(*levels)], object)
            conditions.append(np.repeat(rows, structure.cards[node]))
            states.append(np.tile(np.array(structure.states[node], object), len(rows)))
        frame = pd.DataFrame(
            {
                "node": structure.per_cell(np.array(structure.names, object))[cells],
                "parents": np.concatenate(conditions),
                "state": np.concatenate(states),
                "estimate": self.model.values[cells],
                "count": counts[cells],
                "support": self.support[cells],
                "lower": lower,
                "upper": upper,
                "weak": ((self.support < WEAK_BELOW) & self.model.nodes.free)[cells],
            }
        )
        frame.attrs["notes"] = self.notes()
        return frame

    def _intervals(self, level: float, cells: Ints) -> tuple[Floats, Floats]:
        """Jeffreys intervals from the cases that the data are worth, widened to hold the estimate.

        They owe nothing to a smoothing or learned prior. Only an expert's cases count beside the data's.
        """
        from scipy.special import betaincinv

        structure, prior, estimates = self.model.structure, self.model.prior, self.model.values[cells]
        shares = structure.normalised(np.maximum(self.expected, 0))
        hits, misses = shares * self.cases, (1 - shares) * self.cases
        if isinstance(prior, Expert):
            given = expert_counts(prior, structure)
            hits, misses = hits + given, misses + structure.row_totals(given) - given
        hits, misses = hits[cells], misses[cells]
        lower, upper, tail = np.zeros(len(cells)), np.ones(len(cells)), (1 - level) / 2
        # Less than half a case cannot rule out 0, or 1.
        betaincinv(hits + 0.5, misses + 0.5, tail, out=lower, where=hits >= 0.5)
        betaincinv(hits + 0.5, misses + 0.5, 1 - tail, out=upper, where=misses >= 0.5)
        lower[structure.uniform[cells] == 1] = 1
        absent = (structure.involving(self.unobserved) | ~self.model.nodes.free | (self.gapped & (not self.measured)))[
            cells
        ]
        return np.where(absent, np.nan, np.minimum(lower, estimates)), np.where(
            absent, np.nan, np.maximum(upper, estimates)
        )


def can_measure(model: NetworkModel, statistics: Statistics) -> bool:
    rows, size = statistics.open_rows, model.structure.size
    return not rows or (isinstance(rows, Spool) and size <= _MOST_CELLS and rows.nbytes * size <= _MOST_WORK)


def effective_cases(model: NetworkModel, statistics: Statistics) -> Floats:
    """Per cell, the number of complete cases that would give the same variance, by Louis's identity.

    It is taken at the optimum under half a count per cell, which is never on the boundary.
    """
    structure, free, problem = model.structure, model.nodes.free, model.problem(statistics)
    problem = replace(problem, known=np.maximum(problem.known, 0), pseudo=np.full(structure.size, 0.5))
    start = np.where(free, 0.99 * model.values + 0.01 * structure.uniform, model.values)
    with progress("Measuring uncertainty", "steps") as advance:
        point = climb(problem, start, TOL, MAX_ITER, advance).best
        # The slope of the expected counts in the log-probabilities is their covariance given the data.
        log_tables, covariance = logarithm(point.parameters), np.zeros((structure.size,) * 2)
        for cell in np.flatnonzero(free):
            nudged = log_tables + _NUDGE * (np.arange(structure.size) == cell)
            counts = problem.known + problem.open_rows.sum(methodcaller("expect", nudged))[:-1]
            covariance[cell] = (counts - point.expected) * free / _NUDGE
            advance(1)
    tables, totals = np.where(free, point.parameters, structure.uniform), structure.row_totals(point.expected + 0.5)
    # In these coordinates the complete data's information is a projection, and `lost` is its missing share.
    for _ in range(2):
        covariance = ((covariance - tables * structure.row_totals(covariance)) / np.sqrt(totals * tables)).T
    lost, directions = np.linalg.eigh((covariance + covariance.T) / 2)
    lost = np.clip(lost, 0, 1 - 1e-9)
    inflation = 1 + directions**2 @ (lost / (1 - lost)) / np.maximum(1 - tables, 1e-12)
    return np.maximum(totals / inflation - 0.5 / structure.uniform, 0)

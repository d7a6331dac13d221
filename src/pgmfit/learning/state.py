"""Everything that a fit knows, as plain data, and how more rows change it."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Bools, Data, Floats
from pgmfit.inference.cells import logarithm
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning.estimate import Estimate, Settings, estimate, updated
from pgmfit.learning.information import Information, information
from pgmfit.learning.tally import Tallier, Tally
from pgmfit.networks.structure import Network
from pgmfit.readers.scan import scan
from pgmfit.readers.sources import is_dask
from pgmfit.rows.codes import wanted_for
from pgmfit.rows.weights import weigher, with_weight_column


@dataclass(frozen=True)
class State:
    settings: Settings
    tally: Tally
    estimate: Estimate
    settled_cases: Floats
    pending: Information | None = None
    measured: bool = True
    """Whether the gaps were weighed by their information, all at once. If not, their tables get no intervals."""

    @cached_property
    def cases(self) -> Floats:
        """Per cell, the number of complete cases that the data are worth."""
        return self.settled_cases + (self.pending.cases() if self.pending else 0)

    @property
    def unobserved(self) -> list[int]:
        """The variables that have no value in any row."""
        return np.flatnonzero(self.tally.gaps == self.tally.n_rows).tolist()

    @property
    def gapped(self) -> Bools:
        """The cells of the tables that involve a variable with gaps."""
        return self.settings.structure.involving(np.flatnonzero(self.tally.gaps).tolist())

    def efficiency(self) -> Floats | None:
        """Per cell, the share of a complete case that a row like these is worth; None if they are all complete."""
        if not self.tally.gaps.any():
            return None
        if not self.measured:
            raise PgmfitError("What rows with these gaps are worth is not measured. Pass fit.bn, for complete rows.")
        structure, counts = self.settings.structure, self.estimate.counts
        cases = structure.row_sums(self.estimate.tables * self.cases)
        totals = self.tally.weight * structure.row_sums(family_marginals(Network(structure, self.estimate.tables)))
        overall = structure.per_cell(
            structure.table_sums(structure.normalised(counts) * self.cases) / self.tally.weight
        )
        shares = (cases + overall[structure.row_starts]) / (totals + 1)
        return np.repeat(np.minimum(shares, 1), structure.row_cards)

    def worth(self, new: Tally) -> Floats:
        """Per cell, the cases with which its row enters an update.

        Expected counts are scaled down to the cases that they are worth, or a column that was once absent
        would weigh in with EM's guesses. Under a variable that is still hidden, they are all there is.
        """
        structure, counts = self.settings.structure, self.estimate.counts
        totals = structure.row_totals(counts)
        worth = np.clip(structure.row_totals(structure.normalised(counts) * self.cases), np.minimum(totals, 1), totals)
        still_hidden = [node for node in self.unobserved if new.gaps[node] == new.n_rows]
        return np.where(structure.involving(still_hidden), totals, worth)


def learn(
    settings: Settings,
    data: Data,
    weights: Any,
    engine: str,
    current: Floats,
    rng: np.random.Generator,
    earlier: State | None = None,
) -> State:
    """The state after these rows, and those of an `earlier` state."""
    structure, free = settings.structure, settings.free
    support = None if current[~free].all() else np.where(free, structure.uniform, current)
    engine = "numpy" if engine == "auto" and is_dask(data) else engine
    tallier = Tallier(structure, engine, settings.prior, settings.hidden, support)
    new, steps = scan(
        data, with_weight_column(wanted_for(structure, settings.hidden), weights), tallier, weigher(weights, data)
    )
    with closing(steps):
        tally = earlier.tally + new if earlier else new
        if not tally.n_rows:
            raise PgmfitError("The data have no rows. Give at least one.")
        if not np.isfinite(tally.weight):
            raise PgmfitError("The weights add up to more than a float can hold. Scale them down.")
        if earlier and earlier.tally.gaps.any():
            result = updated(settings, earlier.estimate, earlier.worth(new), tally, new, steps, earlier.gapped)
            observed, cases, measured = new.observed, earlier.cases, False
        else:
            result = estimate(settings, tally, steps, current, rng)
            observed, cases, measured = tally.observed, np.zeros(structure.size), True
        pending = information(structure, observed, steps, result.tables, free)
        if not len(steps):
            cases = cases + structure.row_totals(observed)
        elif pending is None:
            absent = structure.involving(np.flatnonzero(new.gaps == new.n_rows).tolist())
            guessed = steps.sum(methodcaller("expect", logarithm(result.tables)))[:-1]
            cases, measured = cases + structure.row_totals(observed + guessed * ~absent), False
    return State(settings, replace(tally, tables=None), result, cases, pending, measured)

"""The `GaussianFit` that users hold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_DRAWN_CELLS
from pgmfit.core.types import Seed
from pgmfit.gaussian import records, summaries
from pgmfit.gaussian.chordal import earlier_neighbours
from pgmfit.gaussian.deviance import LOST_ROWS, Saturated, TestedFit
from pgmfit.gaussian.gaps import LOG_2PI, kept_rows
from pgmfit.gaussian.inflation import Inflation
from pgmfit.gaussian.kept import gathered, rows_from, rows_record
from pgmfit.gaussian.model import GaussianModel
from pgmfit.gaussian.moments import Moments
from pgmfit.gaussian.solver import Solution
from pgmfit.gaussian.uncertainty import GaussianUncertainty
from pgmfit.learning.kept import Patterns, thinned
from pgmfit.learning.model import Estimate, Statistics
from pgmfit.learning.uncertainty import KEEP_ROWS
from pgmfit.readers.scan import Kept, Spool

_NO_N = "the number of rows is not known; pass n= to fit_ggm"


def _shared(compute: Callable[["GaussianFit"], Any]) -> property:
    """Computed once. Each caller gets a lazy copy, so changing it does not change the fit."""

    def get(fit: "GaussianFit") -> Any:
        if (key := f"_{compute.__name__}_frame") not in vars(fit):
            vars(fit)[key] = compute(fit)
        return vars(fit)[key].copy(deep=False)

    return property(get)


class GaussianFit(TestedFit):
    """A fitted Gaussian graphical model. `fit_ggm` returns one.

    A figure that does not exist is NaN, and `missing` says why.

    Attributes
    ----------
    precision, covariance, partial_correlations, adjacency : DataFrame
        Labelled by variable, in the data's order and units. The precision is exactly 0 off the graph.
    mean : Series
        The estimated mean; 0 if a covariance matrix was given without `mean=`, and rows then cannot be scored.
    n_rows : int or None
    log_likelihood : float
        Of all rows, in nats, with the constant term.
    deviance, dof, p_value
        The likelihood-ratio test against the complete graph. The p-value holds its level with few rows too.
    chi_square_p_value : float
        The textbook's, which needs far more rows than variables and otherwise rejects true graphs too often.
    aic, bic : float
        Lower is better. They count a mean and a variance per variable, and one parameter per edge.
    missing : dict
        From the name of each figure that does not exist to the reason.
    converged : bool
        Whether `error` is at most `tol`, and with gaps whether EM has converged.
    error : float
        The largest difference on the graph between the inverse of `precision` and the sample, in correlations.
    gap : float
        The duality gap: the log-likelihood per row is within half of this, in nats, of its maximum.
    n_iter : int
        Sweeps and Newton steps; 0 for a chordal graph. With gaps, the steps of EM.

    Examples
    --------
    >>> cycle = [("l1", "b1"), ("b1", "b2"), ("b2", "l2"), ("l2", "l1")]
    >>> fitted = pf.fit_ggm(cycle, pf.datasets.frets())
    >>> round(fitted.deviance, 4), fitted.dof
    (0.7498, 2)
    """

    _kind = "gaussian"

    def __init__(self, estimate: Estimate, statistics: Statistics) -> None:
        model, sample = replace(estimate.model, hidden=()), estimate.expected
        named = statistics.sums.patterns if statistics.sums else ()
        self._lost_patterns = [(sorted(map(model.variables.index.__getitem__, gaps)), n) for gaps, n in named]
        statistics = statistics if statistics.kept else replace(statistics, sums=None)  # the sample holds the same
        super().__init__(replace(estimate, model=model), statistics)
        self._sample, self._adjacency, self._fit = sample, (adjacency := model.adjacency), model.solution.fit
        self.error, self.gap = model.solution.fit.error, model.solution.gap
        size, edges = len(adjacency), int(np.count_nonzero(adjacency)) // 2
        self.dof = size * (size - 1) // 2 - edges
        self._n = math.nan if sample.n is None else sample.n
        self._uncertainty = GaussianUncertainty(
            model, self._n, statistics.scaled(statistics.scale) if statistics.kept else statistics
        )

    @property
    def log_likelihood(self) -> float:
        if self._statistics.approximate:
            return math.nan
        if self._estimate.trace:
            return float(self._estimate.trace[-1])
        scales, trace = self._sample.scales, float(np.einsum("ij,ij", self._fit.precision, self._sample.correlations))
        loss = trace - self._fit.log_determinant + len(scales) * LOG_2PI + 2 * float(np.log(scales).sum())
        return -self._n / 2 * loss

    @_shared
    def mean(self) -> pd.Series:
        return pd.Series(0.0 if self._sample.mean is None else self._sample.mean, self._sample.labels)

    @_shared
    def precision(self) -> pd.DataFrame:
        return self._frame(self._fit.precision / np.outer(self._sample.scales, self._sample.scales))

    @_shared
    def covariance(self) -> pd.DataFrame:
        return self._frame(self._fit.covariance * np.outer(self._sample.scales, self._sample.scales))

    @_shared
    def partial_correlations(self) -> pd.DataFrame:
        roots = np.sqrt(self._fit.precision.diagonal())
        values = 0 - self._fit.precision / np.outer(roots, roots)  # a bare minus would give -0.0
        np.fill_diagonal(values, 1)
        return self._frame(values)

    @_shared
    def adjacency(self) -> pd.DataFrame:
        return self._frame(self._adjacency.copy())

    @property
    def missing(self) -> dict[str, str]:
        figures = ["log_likelihood", "aic", "bic"]
        if self.n_rows is None:
            return dict.fromkeys([*figures, "deviance", "p_value", "chi_square_p_value", "standard_error"], _NO_N)
        return dict.fromkeys(figures * math.isnan(self.log_likelihood), LOST_ROWS) | self._missing_tests()

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each edge's partial correlation, and its entry of the precision matrix, with their uncertainty.

        Parameters
        ----------
        level : float
            The share of intervals that should hold the true value.

        Returns
        -------
        DataFrame
            A row per edge: `first` and `second`; `partial_correlation`, `partial_standard_error`, `partial_lower` and
            `partial_upper`; and for the precision, in the inverse of the product of the two units, `estimate`,
            `standard_error`, `z`, `p_value`, `lower` and `upper`.

        Examples
        --------
        >>> fitted = pf.fit_ggm([("algebra", "analysis")], pf.datasets.marks())
        >>> fitted.summary().iloc[0, 2:6].astype(float).round(2).tolist()
        [0.71, 0.05, 0.59, 0.8]
        """
        frame = summaries.edges(
            self._uncertainty, self.partial_correlations.to_numpy(), checks.fraction(level, "level")
        )
        frame.attrs["notes"] = self._notes()
        return frame

    def sample(self, n: int, *, seed: Seed = None) -> pd.DataFrame:
        """Draw rows from the fitted distribution.

        Parameters
        ----------
        n : int
        seed : int, Generator or None

        Returns
        -------
        DataFrame
            A column per variable, in the data's units.

        Examples
        --------
        >>> pf.fit_ggm([("l1", "l2")], pf.datasets.frets()).sample(10, seed=1).shape
        (10, 2)
        """
        model = self._estimate.model
        return model.frame(model.sample(checks.whole(n, "n", 0), checks.generator(seed)))

    def _parameters(self, name: str, level: float) -> tuple[Any, ...]:
        return summaries.parameters(self._uncertainty, self._estimate.model.variables.node(name), level)

    def _draw(self, n: int, rng: np.random.Generator) -> list["GaussianFit"]:
        if self.n_rows is None or n * self._adjacency.size > MAX_DRAWN_CELLS:
            reason = _NO_N if self.n_rows is None else f"they would pass the limit of {MAX_DRAWN_CELLS:,} numbers"
            raise PgmfitError(f"Cannot take {n:,} draws: {reason}.")
        sample, fits = self._sample, []
        for shift, covariance in self._uncertainty.draw(n, rng):
            mean = None if sample.mean is None else sample.mean + shift * sample.scales
            moments = Moments(None, mean, 0 * shift, covariance * np.outer(sample.scales, sample.scales), sample.labels)
            statistics = Statistics(moments, moments.n, moments.n)
            fits.append(GaussianFit(self._estimate.model.maximise(statistics), statistics))
        return fits

    def _answer(
        self, targets: Sequence[Any], given: Mapping[Any, Any], do: Mapping[Any, Any], level: float
    ) -> pd.DataFrame:
        if do:
            raise PgmfitError("An undirected graph says nothing about interventions. Leave out do=.")
        frame = summaries.answer(self._uncertainty, targets, given, level)
        frame.attrs["notes"] = self._notes()
        return frame

    def _notes(self) -> list[str]:
        no_mean = ["The means are not known; pass mean= to fit_ggm."] * (self._sample.mean is None)
        lost = [f"Some of the fit's rows were not kept, so it has no intervals. {KEEP_ROWS}"]
        found = [f"No standard errors: {_NO_N}."] * (self.n_rows is None) + no_mean
        return self._statistics.note_on_counts() + found + lost * self._uncertainty.inflation.is_lost

    @cached_property
    def _saturated(self) -> Saturated:
        if not (self._estimate.trace or self._statistics.approximate):
            return Saturated.of_sample(self._sample)
        return (
            Saturated(math.nan, LOST_ROWS)
            if self._statistics.rows_lost
            else Saturated.of_rows(self._uncertainty.statistics)
        )

    def _earlier_neighbours(self) -> np.ndarray:
        return earlier_neighbours(self._adjacency)

    @cached_property
    def _gap_patterns(self) -> Patterns:
        kept, work = self._statistics.kept, methodcaller("patterns_among", self._estimate.model.names)
        return thinned([*self._lost_patterns, *(kept.sum(work) if kept and kept.is_available else ())])

    def _together(self, other: "GaussianFit") -> tuple[GaussianModel, Statistics, Statistics]:
        model, theirs = self._estimate.model, other._estimate.model
        checks.same_variables(model.names, theirs.names, "fits")
        order = pd.Index(theirs.names).get_indexer(model.names)
        if not np.array_equal(model.adjacency, theirs.adjacency[np.ix_(order, order)]):
            raise PgmfitError("The two fits have different edges. Fit the same graph at each site.")
        return model, self._carried(other._statistics), other._carried(self._statistics)

    def _carried(self, new: Statistics) -> Statistics:
        """Without its rows with gaps, the sample that EM expected stands in for them."""
        statistics, names = self._statistics, self._estimate.model.names
        if statistics.kept and not statistics.rows_lost:
            return statistics
        sums = self._sample.moments().scaled(1 / statistics.scale)
        sums = replace(sums, patterns=[(list(map(names.__getitem__, gaps)), n) for gaps, n in self._gap_patterns])
        return replace(statistics, sums=sums, kept=Kept(), n_open=0, unkept=statistics.rows_lost)

    def _record(self, *, rows: bool) -> dict[str, Any]:
        record, statistics, names = super()._record(rows=rows), self._statistics, self._estimate.model.names
        saves_rows = rows and bool(statistics.kept)
        items = (item.in_order(names) for item in statistics.kept)
        return {
            **record,
            **records.model_record(self._estimate.model, self._sample),
            "rows": rows_record(*gathered(items)) if saves_rows else None,
            "complete": records.moments_record(statistics.sums) if saves_rows else None,
            "gap_patterns": [] if saves_rows else self._gap_patterns,
            "inflation": None if saves_rows else self._uncertainty.inflation.record(),
            "saturated": self._saturated.record() if self._estimate.trace and not saves_rows else None,
        }

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "GaussianFit":
        estimate, statistics = cls._parts(record, None, None)
        model, sample = records.model_from(record, statistics.weight and statistics.weight * statistics.scale)
        if record["rows"] is not None:
            rows, weights, squares = rows_from(record["rows"], len(model.labels))
            statistics = replace(
                statistics,
                sums=records.moments_from(record["complete"], model.labels),
                kept=Kept.of(Spool(kept_rows(rows, weights, squares, model.names))),
                n_open=int(np.isnan(rows).any(axis=0).sum()),
            )
        fit = cls(replace(estimate, model=model, expected=sample), statistics)
        fit._lost_patterns = [(list(missing), weight) for missing, weight in record["gap_patterns"]]
        if record["inflation"] is not None:
            fit._uncertainty.inflation = Inflation.from_record(np.arange(model.n_parameters), record["inflation"])
        if record["saturated"] is not None:
            fit._saturated = Saturated.from_record(record["saturated"])
        return fit

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Release 0.1.0 pickled the attributes as they stood."""
        sample, solution = state["_sample"], Solution(state["_fit"], state["gap"], state["n_iter"])
        model = GaussianModel(
            sample.labels, state["_adjacency"], mean=sample.mean, scales=sample.scales, solution=solution
        )
        GaussianFit.__init__(
            self, Estimate(model, sample, state["converged"], state["n_iter"]), Statistics(None, sample.n, sample.n)
        )

    def _frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self._sample.labels, self._sample.labels, copy=False)

    def _report(self) -> tuple[str, list[tuple[str, str]]]:
        size, edges, steps = len(self.mean), self.n_parameters - 2 * len(self.mean), counted(self.n_iter, "step")
        outcome = "converged" if self.converged else f"NOT converged, error {self.error:.1e}"
        progress = (
            self._convergence("") if self._estimate.trace else f"{outcome}, {steps if self.n_iter else 'closed form'}"
        )
        lines = [
            ("rows", "not given" if self.n_rows is None else self._statistics.described()),
            *self._test_lines(),
            ("convergence", progress),
            *(("note", note) for note in self._notes() if self.n_rows is not None and self._sample.mean is not None),
        ]
        return f"Gaussian fit of {counted(size, 'variable')}, {counted(edges, 'edge')}", lines

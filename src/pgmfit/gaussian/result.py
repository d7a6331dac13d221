"""The `GaussianFit` that users hold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.limits import MAX_DRAWN_CELLS
from pgmfit.core.text import text_of
from pgmfit.core.types import Seed
from pgmfit.gaussian.chordal import p_value
from pgmfit.gaussian.linalg import Pattern, assess, whitener
from pgmfit.gaussian.model import GaussianModel, known_mean
from pgmfit.gaussian.moments import Moments, Sample
from pgmfit.gaussian.solver import Solution
from pgmfit.gaussian.uncertainty import GaussianUncertainty
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.model import Estimate, Statistics

_P_VALUES = ("p_value", "chi_square_p_value")
_NO_N = "the number of rows is not known; pass n= to fit_ggm"


def _reach(level: float) -> float:
    return float(ndtri(0.5 + level / 2))


def _shared(compute: Callable[["GaussianFit"], Any]) -> property:
    """Computed once. Each caller gets a lazy copy, so changing it does not change the fit."""

    def get(fit: "GaussianFit") -> Any:
        if (key := f"_{compute.__name__}_frame") not in vars(fit):
            vars(fit)[key] = compute(fit)
        return vars(fit)[key].copy(deep=False)

    return property(get)


class GaussianFit(BaseFit):
    """A fitted Gaussian graphical model. `fit_ggm` returns one.

    A figure that does not exist is NaN, and `missing` says why.

    Attributes
    ----------
    precision, covariance, partial_correlations, adjacency : DataFrame
        Labelled by variable, in the data's order and units. The precision is exactly 0 off the graph.
    mean : Series
        The sample mean; 0 if a covariance matrix was given without `mean=`, and rows then cannot be scored.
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
        Whether `error` is at most `tol`.
    error : float
        The largest difference on the graph between the inverse of `precision` and the sample, in correlations.
    gap : float
        The duality gap: the log-likelihood per row is within half of this, in nats, of its maximum.
    n_iter : int
        Sweeps and Newton steps; 0 for a chordal graph.

    Examples
    --------
    >>> cycle = [("l1", "b1"), ("b1", "b2"), ("b2", "l2"), ("l2", "l1")]
    >>> fitted = pf.fit_ggm(cycle, pf.datasets.frets())
    >>> round(fitted.deviance, 4), fitted.dof
    (0.7498, 2)
    """

    _kind = "gaussian"

    def __init__(self, estimate: Estimate, statistics: Statistics) -> None:
        super().__init__(estimate, replace(statistics, sums=None))  # the sample holds the same, standardised
        model, sample = estimate.model, estimate.expected
        self._sample, self._adjacency, self._fit = sample, (adjacency := model.adjacency), model.solution.fit
        self.error, self.gap = model.solution.fit.error, model.solution.gap
        size, edges = len(adjacency), int(np.count_nonzero(adjacency)) // 2
        self.dof = size * (size - 1) // 2 - edges
        self._n = math.nan if sample.n is None else sample.n
        trace = float(np.einsum("ij,ij", self._fit.precision, sample.correlations))
        self._loss = trace - self._fit.log_determinant
        self._uncertainty = GaussianUncertainty(model, self._n)

    @property
    def log_likelihood(self) -> float:
        scales = self._sample.scales
        return -self._n / 2 * (self._loss + len(scales) * math.log(2 * math.pi) + 2 * float(np.log(scales).sum()))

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

    @cached_property
    def deviance(self) -> float:
        size = len(self._adjacency)
        if not self._n > size or (saturated := whitener(self._sample.correlations)) is None:
            return math.nan
        return (
            max(self._n * (self._loss - size + 2 * float(np.log(saturated.diagonal()).sum())), 0.0) if self.dof else 0.0
        )

    @property
    def p_value(self) -> float:
        return p_value(self.deviance, self._adjacency, self._n) if self.dof and self.deviance >= 0 else math.nan

    @property
    def chi_square_p_value(self) -> float:
        return float(chdtrc(self.dof, self.deviance)) if self.dof else math.nan

    @property
    def missing(self) -> dict[str, str]:
        if self.n_rows is None:
            return dict.fromkeys(["log_likelihood", "deviance", *_P_VALUES, "aic", "bic", "standard_error"], _NO_N)
        if math.isnan(self.deviance):
            reason = "the sample covariance is singular, so the saturated model has no estimate"
            return dict.fromkeys(["deviance", *_P_VALUES], reason)
        return {} if self.dof else dict.fromkeys(_P_VALUES, "the graph is complete, so there is nothing to test")

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each edge's entry of the precision matrix, with its uncertainty from the Fisher information.

        Parameters
        ----------
        level : float
            The share of intervals that should hold the true value.

        Returns
        -------
        DataFrame
            A row per edge: `first`, `second`, `estimate`, `standard_error`, `z`, `p_value`, `lower`, `upper`
            and `partial_correlation`. The estimate is in the inverse of the product of the two units.

        Examples
        --------
        >>> fitted = pf.fit_ggm([("algebra", "analysis")], pf.datasets.marks())
        >>> fitted.summary()[["first", "second", "z"]].round(2)
             first    second     z
        0  algebra  analysis -5.43
        """
        reach = _reach(checks.fraction(level, "level"))
        labels, scales = self._sample.labels, self._sample.scales
        rows, columns = np.nonzero(np.triu(self._adjacency))
        units = scales[rows] * scales[columns]
        estimate = self._fit.precision[rows, columns] / units
        errors = np.full(len(rows), np.nan) if self.n_rows is None else self._uncertainty.errors[rows, columns] / units
        frame = pd.DataFrame(
            {
                "first": labels[rows],
                "second": labels[columns],
                "estimate": estimate,
                "standard_error": errors,
                "z": estimate / errors,
                "p_value": 2 * ndtr(-np.abs(estimate / errors)),
                "lower": estimate - reach * errors,
                "upper": estimate + reach * errors,
                "partial_correlation": self.partial_correlations.to_numpy()[rows, columns],
            }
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
        rows = self._estimate.model.sample(checks.whole(n, "n", 0), checks.generator(seed))
        return pd.DataFrame(rows.T, columns=self._sample.labels, copy=False)

    def _parameters(self, name: str, level: float) -> tuple[Any, ...]:
        node, sample, model = self._position(name), self._sample, self._estimate.model
        entries = [node, *np.flatnonzero(self._adjacency[node])]
        units = sample.scales[node] * sample.scales[entries]
        estimates = np.array(
            [math.nan if sample.mean is None else sample.mean[node], *(self._fit.precision[node, entries] / units)]
        )
        errors = np.full(len(estimates), math.nan)
        if self.n_rows is not None:
            errors[0], errors[1:] = sample.scales[node] / self._n**0.5, self._uncertainty.errors[node, entries] / units
        terms = ["mean", "precision", *(model.names[other] for other in entries[1:])]
        reach = errors * [self._uncertainty.reach(level, 0), *[_reach(level)] * len(entries)]
        return "", terms, estimates, errors, estimates - reach, estimates + reach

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
        model, scales = self._estimate.model, self._sample.scales
        mean, asked, known = known_mean(model), list(map(self._position, targets)), list(map(self._position, given))
        checks.each_once([model.names[node] for node in asked + known], len(asked))
        values = [checks.finite(value, f"The value of {quote(name)}") for name, value in given.items()]
        standard = dict(zip(known, (values - mean[known]) / scales[known]))
        *found, regressors = self._uncertainty.conditional(asked, standard)
        shifts, errors, spreads = np.array(found) * scales[asked]
        means, reach = mean[asked] + shifts, self._uncertainty.reach(level, regressors) * errors
        frame = pd.DataFrame(
            {"estimate": means, "lower": means - reach, "upper": means + reach, "sd": spreads}, model.labels[asked]
        )
        frame.attrs["notes"] = self._notes()
        return frame

    def _position(self, name: Any) -> int:
        if text_of(name) not in (names := self._estimate.model.names):
            raise checks.unknown_variable(name, names)
        return names.index(text_of(name))

    def _notes(self) -> list[str]:
        no_mean = ["The means are not known; pass mean= to fit_ggm."] * (self._sample.mean is None)
        return [f"No standard errors: {_NO_N}."] * (self.n_rows is None) + no_mean

    def _together(self, other: "GaussianFit") -> tuple[GaussianModel, Statistics, Statistics]:
        model, theirs = self._estimate.model, other._estimate.model
        checks.same_variables(model.names, theirs.names, "fits")
        order = pd.Index(theirs.names).get_indexer(model.names)
        if not np.array_equal(model.adjacency, theirs.adjacency[np.ix_(order, order)]):
            raise PgmfitError("The two fits have different edges. Fit the same graph at each site.")
        return model, self._carried(other._statistics), other._carried(self._statistics)

    def _carried(self, new: Statistics) -> Statistics:
        return replace(self._statistics, sums=self._sample.moments())

    def _record(self, *, rows: bool) -> dict[str, Any]:
        model, sample, pattern = self._estimate.model, self._sample, Pattern.of(self._adjacency)
        return super()._record(rows=rows) | {
            "labels": [label if isinstance(label, int | float) else text_of(label) for label in sample.labels.tolist()],
            "mean": sample.mean,
            "scales": sample.scales,
            "correlations": sample.correlations[np.tri(len(sample.scales), dtype=bool)],
            "precision": {"rows": pattern.rows, "columns": pattern.columns, "values": self._fit.precision[pattern]},
            "gap": self.gap if self.gap < math.inf else None,
            "tol": model.tol,
            "max_iter": model.max_iter,
        }

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "GaussianFit":
        labels, entries = pd.Index(record["labels"]), record["precision"]
        pattern, square = Pattern(np.array(entries["rows"]), np.array(entries["columns"])), (len(labels),) * 2
        correlations = Pattern(*np.tril_indices(len(labels))).fill(np.empty(square), record["correlations"])
        mean = None if record["mean"] is None else np.array(record["mean"])
        sample = Sample(labels, correlations, np.array(record["scales"]), mean, record["weight"])
        adjacency = pattern.fill(np.zeros(square, bool), pattern.rows != pattern.columns)
        fit: Any = assess(pattern.fill(np.zeros(square), entries["values"]), correlations, pattern)
        solution = Solution(fit, math.inf if record["gap"] is None else record["gap"], record["n_iter"])
        model = GaussianModel(labels, adjacency, record["tol"], record["max_iter"], mean, sample.scales, solution)
        return cls(*cls._parts(record, model, None, sample))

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
        size, missing = len(self.mean), self.missing

        def figure(name: str, text: str) -> str:
            return f"missing: {missing[name]}" if name in missing else text

        outcome = "converged" if self.converged else f"NOT converged, error {self.error:.1e}"
        return (
            f"Gaussian fit of {counted(size, 'variable')}, {counted(self.n_parameters - 2 * size, 'edge')}",
            [
                ("rows", "not given" if self.n_rows is None else f"{self.n_rows:,}"),
                ("log-likelihood", figure("log_likelihood", f"{self.log_likelihood:.6g}")),
                ("deviance", figure("deviance", f"{self.deviance:.4g} on {self.dof:,} degrees of freedom")),
                ("p-value", figure("p_value", f"{self.p_value:.3g}")),
                ("AIC, BIC", figure("aic", f"{self.aic:.6g}, {self.bic:.6g}")),
                ("convergence", f"{outcome}, {counted(self.n_iter, 'step') if self.n_iter else 'closed form'}"),
            ],
        )

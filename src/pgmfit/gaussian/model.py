"""The Gaussian graphical model as a model."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from pgmfit.core import checks
from pgmfit.core.errors import ConvergenceWarning, NoEstimateError, PgmfitError, listing, quote
from pgmfit.core.limits import MAX_SAMPLE_CELLS
from pgmfit.core.text import text_of
from pgmfit.core.types import Bools, Data, Floats, Place
from pgmfit.gaussian.gaps import LOG_2PI, GaussianProblem, Normal, filled_batches, kept_rows
from pgmfit.gaussian.kept import condensed, rows_to_keep, without_blanks
from pgmfit.gaussian.linalg import Pattern, SingularError, cholesky, log_determinant
from pgmfit.gaussian.moments import Moments, Sample, as_table
from pgmfit.gaussian.solver import Solution, solve
from pgmfit.learning.model import Estimate, Model, Statistics, WeightedRows
from pgmfit.networks.structure import NO_NODES
from pgmfit.rows.variables import Variables

TOL = 1e-8
MAX_ITER = 10_000
_LEAST_EM_TOL = 1e-14
"""In nats per case. A step gains about the square of the error, but rounding hides less than this."""

_FAULTS = {
    "clique": "No estimate exists: the covariance of the clique {} is not positive definite",
    "proof": "No estimate exists: no positive definite matrix has the sample's entries on the graph among {}",
    "search": (
        "No estimate exists that can be told from a singular matrix: the search found no positive definite "
        "one with the sample's entries on the graph among {}"
    ),
}


@dataclass(frozen=True)
class GaussianModel(Model):
    labels: pd.Index
    adjacency: Bools | Any
    """None in one that only reads rows."""
    tol: float = TOL
    max_iter: int = MAX_ITER
    mean: Floats | None = None
    """None if it was fitted to a covariance matrix alone."""
    scales: Any = None
    solution: Solution | Any = None
    """On the scale of correlations, so that units cannot matter."""
    hidden: tuple[int, ...] = ()

    @cached_property
    def variables(self) -> Variables:
        return Variables(NO_NODES, self.names)

    @cached_property
    def normal(self) -> Normal:
        return Normal(self.names, known_mean(self), self.scales, 0 * self.scales, self.solution.fit.precision)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(text_of, self.labels.tolist()))

    @property
    def n_parameters(self) -> int:
        return 2 * len(self.labels) + int(np.count_nonzero(self.adjacency)) // 2

    @cached_property
    def root(self) -> Floats:
        """The precision's lower Cholesky factor, in the data's units."""
        if (factor := cholesky(self.solution.fit.precision)) is None:
            raise PgmfitError("The model's precision matrix is not positive definite. Fit it again.")
        return factor / self.scales[:, None]

    def configured(self, *, prior: Any = None, hidden: Any = None, **options: Any) -> "GaussianModel":
        if prior not in ("auto", None):
            raise PgmfitError(f"A Gaussian model is fitted by maximum likelihood, not with {quote(prior)}.")
        readers: dict[str, Callable[[Any, str], Any]] = {"tol": checks.positive, "max_iter": checks.whole}
        given = {key: readers[checks.choice(key, "An option", list(readers))](v, key) for key, v in options.items()}
        return replace(self, hidden=self.hidden if hidden is None else self.variables.nodes(hidden), **given)

    def table(self, data: Data) -> Data:
        known_mean(self)
        return as_table(data, self.labels)

    def telling(self, rows: WeightedRows) -> WeightedRows:
        return without_blanks(rows)

    def frame(self, rows: Floats) -> pd.DataFrame:
        return pd.DataFrame(rows.T, columns=self.labels, copy=False)

    def sums(self, rows: WeightedRows, place: Place, *, leading: bool) -> tuple[Moments, int, Iterable[Any]]:
        has_gap, tells = np.isnan(rows.rows).any(axis=0), True if rows.weights is None else rows.weights > 0
        complete = rows.take(np.flatnonzero(~has_gap)) if has_gap.any() else rows
        moments = Moments.of(complete.rows.T, self.labels, complete.weights)
        if not len(chosen := np.flatnonzero((has_gap | rows.is_survey) & tells)):
            return moments, 0, ()
        lines, weights, squares = rows_to_keep(rows, chosen)
        if squares is None:
            lines, weights, _ = condensed(lines, weights, np.packbits(np.isnan(lines), axis=0), True)
        return moments, int(np.count_nonzero(has_gap & tells)), kept_rows(lines, weights, squares, self.names)

    def problem(self, statistics: Statistics, rng: np.random.Generator) -> GaussianProblem:
        pattern, tol = Pattern.of(self.adjacency), max(self.tol**2, _LEAST_EM_TOL)
        problem = GaussianProblem(
            statistics.sums, statistics.kept, pattern, self._solved, statistics.weight, tol, self.max_iter
        )
        if len(apart := problem.never_together()):
            pair = listing(self.labels[[pattern.rows[apart[0]], pattern.columns[apart[0]]]])
            raise NoEstimateError(
                f"No row shows both of {pair}, so their edge has no estimate. Remove it, or add rows."
            )
        return problem

    def maximise(self, statistics: Statistics) -> Estimate:
        estimate = self._solved(statistics.sums.sample())
        estimate.model.warn_if_unfinished()
        return estimate

    def warn_if_unfinished(self) -> None:
        if not (solution := self.solution).meets(self.tol):
            is_cut_short = solution.n_iter >= self.max_iter
            remedy = "Raise max_iter or tol." if is_cut_short else "Rounding allows no less; raise tol."
            warnings.warn(
                f"fit_ggm has not converged after {solution.n_iter} steps: the error on the graph is "
                f"{solution.fit.error:.2e}, and tol is {self.tol:g}. {remedy}",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _solved(self, sample: Sample) -> Estimate:
        try:
            solution = solve(sample.correlations, self.adjacency, self.tol, self.max_iter)
        except SingularError as error:
            fault = _FAULTS[error.evidence].format(listing(self.labels[error.variables]))
            rows = "" if sample.n is None else f", with {sample.n:,.0f} rows"
            raise NoEstimateError(
                f"{fault}{rows}. Add rows, remove edges, or drop a variable that others determine."
            ) from None
        model = replace(self, mean=sample.mean, scales=sample.scales, solution=solution)
        return Estimate(model, sample, solution.meets(self.tol), solution.n_iter)

    def log_likelihoods(self, rows: Floats, place: Place) -> Floats:
        if np.isnan(rows).any():
            found = np.empty(rows.shape[1])
            for chosen, filled in filled_batches(rows, self.normal):
                found[chosen] = filled.log_likelihoods
            return found
        whitened = self.root.T @ (rows - known_mean(self)[:, None])
        squares = np.einsum("ij,ij->j", whitened, whitened)
        return (log_determinant(self.root) - len(rows) * LOG_2PI - squares) / 2

    def predictions(self, rows: Floats, node: int, place: Place) -> tuple[Floats, Bools]:
        found = np.empty((2, rows.shape[1]))
        for chosen, filled in filled_batches(rows, self.normal):
            found[:, chosen] = filled.values[node], np.sqrt(filled.variances(node))
        return found.T * self.scales[node] + [known_mean(self)[node], 0], np.zeros(rows.shape[1], bool)

    def completions(self, rows: Floats, place: Place) -> tuple[Floats, Bools]:
        means = np.empty(rows.shape)
        for chosen, filled in filled_batches(rows, self.normal):
            means[:, chosen] = filled.values * self.scales[:, None] + known_mean(self)[:, None]
        return np.where(np.isnan(rows), means, rows), np.zeros(rows.shape[1], bool)

    def sample(self, n: int, rng: np.random.Generator, engine: str = "numpy") -> Floats:
        check_sample_size(n, len(self.labels))
        noise = rng.standard_normal((n, len(self.labels)))
        rows = solve_triangular(self.root, noise.T, lower=True, trans="T", overwrite_b=True)
        return rows if self.mean is None else rows + self.mean[:, None]

    def divergence(self, like: "GaussianModel") -> Callable[["GaussianModel"], float]:
        """A sum of terms that are each at least 0, so that nearly equal models lose no digits."""
        checks.same_variables(self.names, like.names, "models")
        order = pd.Index(like.names).get_indexer(self.names)
        if (self.mean is None) != (like.mean is None):
            known_mean(like if like.mean is None else self)

        def divergence(other: GaussianModel) -> float:
            fit = other.solution.fit._replace(precision=other.solution.fit.precision[np.ix_(order, order)])
            root = replace(other, scales=other.scales[order], solution=other.solution._replace(fit=fit)).root
            excess = solve_triangular(self.root, root - self.root, lower=True)
            shift = np.zeros(len(order)) if other.mean is None else other.mean[order]
            shift = (shift if self.mean is None else shift - self.mean) @ root
            stretch = excess.diagonal() - np.log(root.diagonal() / self.root.diagonal())
            return max(float((np.einsum("ij,ij", excess, excess) + shift @ shift) / 2 + stretch.sum()), 0.0)

        return divergence


def check_sample_size(n: int, variables: int) -> None:
    if 8 * n * variables > MAX_SAMPLE_CELLS:
        raise PgmfitError(
            f"{n:,} rows of {variables:,} variables pass the limit of {MAX_SAMPLE_CELLS // 8:,} numbers in "
            "one sample. Draw fewer rows at a time."
        )


def known_mean(model: GaussianModel) -> Floats:
    if model.mean is None:
        raise PgmfitError(
            "The model was fitted to a covariance matrix alone, so its means are not known. "
            "Give them to fit_ggm as mean=; mean=0 says that the variables are centred."
        )
    return model.mean

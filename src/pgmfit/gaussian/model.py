"""The Gaussian graphical model as a model."""

import math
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
from pgmfit.gaussian.linalg import SingularError, cholesky, log_determinant
from pgmfit.gaussian.moments import Moments, as_table
from pgmfit.gaussian.solver import Solution, solve
from pgmfit.learning.model import Estimate, Model, Statistics, WeightedRows
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted
from pgmfit.rows.numbers import numbers_in

TOL = 1e-8
MAX_ITER = 10_000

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
    adjacency: Bools
    tol: float = TOL
    max_iter: int = MAX_ITER
    mean: Floats | None = None
    """None if it was fitted to a covariance matrix alone."""
    scales: Any = None
    solution: Solution | Any = None
    """On the scale of correlations, so that units cannot matter."""

    @property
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
        if prior not in ("auto", None) or hidden:
            raise PgmfitError(f"A Gaussian model is fitted by maximum likelihood, not with {quote(prior or hidden)}.")
        readers: dict[str, Callable[[Any, str], Any]] = {"tol": checks.positive, "max_iter": checks.whole}
        return replace(
            self, **{k: readers[checks.choice(k, "An option", list(readers))](v, k) for k, v in options.items()}
        )

    def request(self, data: Data) -> tuple[Data, Wanted]:
        known_mean(self)
        return as_table(data, self.labels), Wanted(self.names, gaps=False)

    def read(self, chunk: Chunk) -> Floats:
        return numbers_in(chunk, [chunk.positions[name] for name in self.names]).T

    def sums(self, rows: WeightedRows, place: Place, *, leading: bool) -> tuple[Moments, int, Iterable[Any]]:
        if rows.is_survey:
            raise PgmfitError("A Gaussian model takes counts of cases as weights, but not survey weights.")
        return Moments.of(rows.rows.T, self.labels, rows.weights), 0, ()

    def maximise(self, statistics: Statistics) -> Estimate:
        sample = statistics.sums.sample()
        try:
            solution = solve(sample.correlations, self.adjacency, self.tol, self.max_iter)
        except SingularError as error:
            fault = _FAULTS[error.evidence].format(listing(self.labels[error.variables]))
            rows = "" if sample.n is None else f", with {sample.n:,.0f} rows"
            raise NoEstimateError(
                f"{fault}{rows}. Add rows, remove edges, or drop a variable that others determine."
            ) from None
        if not solution.meets(self.tol):
            remedy = (
                "Raise max_iter or tol." if solution.n_iter >= self.max_iter else "Rounding allows no less; raise tol."
            )
            warnings.warn(
                f"fit_ggm has not converged after {solution.n_iter} steps: the error on the graph is "
                f"{solution.fit.error:.2e}, and tol is {self.tol:g}. {remedy}",
                ConvergenceWarning,
                stacklevel=3,
            )
        model = replace(self, mean=sample.mean, scales=sample.scales, solution=solution)
        return Estimate(model, sample, solution.meets(self.tol), solution.n_iter)

    def log_likelihoods(self, rows: Floats, place: Place) -> Floats:
        whitened = self.root.T @ (rows - known_mean(self)[:, None])
        squares = np.einsum("ij,ij->j", whitened, whitened)
        return (log_determinant(self.root) - len(rows) * math.log(2 * math.pi) - squares) / 2

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        if 8 * n * len(self.labels) > MAX_SAMPLE_CELLS:
            raise PgmfitError(
                f"{n:,} rows of {len(self.labels):,} variables pass the limit of {MAX_SAMPLE_CELLS // 8:,} numbers in "
                "one sample. Draw fewer rows at a time."
            )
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


def known_mean(model: GaussianModel) -> Floats:
    if model.mean is None:
        raise PgmfitError(
            "The model was fitted to a covariance matrix alone, so its means are not known. "
            "Give them to fit_ggm as mean=; mean=0 says that the variables are centred."
        )
    return model.mean

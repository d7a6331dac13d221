"""How sure a Gaussian fit is, from the Fisher information: of its entries, of conditional means, and as draws."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular
from scipy.special import stdtrit

from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_GAUSSIAN_SUMMARY
from pgmfit.core.types import Floats, Ints
from pgmfit.gaussian.linalg import Pattern, cholesky, inverse
from pgmfit.gaussian.model import GaussianModel
from pgmfit.gaussian.solver import parts, submatrix

_TRIES_PER_DRAW = 20


@dataclass
class GaussianUncertainty:
    """All on the scale of correlations. The means' errors are independent of the precision's."""

    model: GaussianModel
    n: float

    def _roots(self) -> Iterator[tuple[Pattern, Floats]]:
        """Per connected part, its free entries and a matrix R such that R.T @ R is their covariance."""
        adjacency, covariance = self.model.adjacency, self.model.solution.fit.covariance
        for members in parts(adjacency):
            pattern = Pattern.of(submatrix(adjacency, members))
            if len(pattern.rows) > MAX_GAUSSIAN_SUMMARY:
                raise PgmfitError(
                    f"Standard errors need a matrix over {len(pattern.rows):,} variables and edges, and the "
                    f"limit is {MAX_GAUSSIAN_SUMMARY:,}. Use .partial_correlations, or a sparser graph."
                )
            information = pattern.information(submatrix(covariance, members))
            factor, failed = lapack.dpotrf(information.T, lower=1, overwrite_a=1)
            if failed:
                raise PgmfitError("The variables are too nearly collinear for standard errors. Leave one out.")
            root = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
            root /= self.n**0.5
            yield Pattern(members[pattern.rows], members[pattern.columns]), root

    @cached_property
    def errors(self) -> Floats:
        """The standard error of each entry of the precision matrix."""
        errors = np.zeros(self.model.adjacency.shape)
        for pattern, root in self._roots():
            pattern.fill(errors, np.sqrt(np.einsum("ij,ij->j", root, root)))
        return errors

    def conditional(self, targets: list[int], known: Mapping[int, float]) -> tuple[Floats, Floats, Floats, Ints]:
        """The targets' means, their standard errors, the standard deviations around them, and their regressors."""
        precision, values = self.model.solution.fit.precision, np.zeros(len(self.model.labels))
        values[list(known)] = list(known.values())
        rest = np.setdiff1d(np.arange(len(values)), list(known))
        factor = cholesky(submatrix(precision, rest))
        values[rest] = cho_solve((factor, True), -precision[rest] @ values)
        columns = np.zeros((len(values), len(targets)))
        columns[rest] = cho_solve((factor, True), np.equal.outer(rest, targets).astype(float))
        spreads = columns[targets, np.arange(len(targets))]
        variances = spreads / self.n
        for (rows, others), root in self._roots() if known and np.isfinite(self.n) else ():
            slopes = (columns[rows] * values[others, None] + columns[others] * values[rows, None]) / (
                1 + (rows == others)
            )[:, None]
            variances = variances + ((root @ slopes) ** 2).sum(axis=0)
        regressors = np.count_nonzero(np.abs(precision[list(known)] @ columns) > 1e-12, axis=0)
        most = self.model.adjacency.sum(axis=1).max()
        return values[targets], np.sqrt(variances), np.sqrt(spreads), np.minimum(regressors, most)

    def reach(self, level: float, regressors: Ints | int) -> Floats:
        """In standard errors, for a mean on so many regressors. On a complete graph it gives Student's interval."""
        freedom = np.maximum(self.n - 1 - regressors, 1)
        return stdtrit(freedom, 0.5 + level / 2) * np.sqrt(self.n / freedom)

    def draw(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        """Shifts of the means, each with a covariance matrix. A precision that is not positive definite is redrawn."""
        precision, roots = self.model.solution.fit.precision, list(self._roots())
        for _ in range(n):
            for _ in range(_TRIES_PER_DRAW):
                drawn = precision.copy()
                for pattern, root in roots:
                    pattern.fill(drawn, precision[pattern] + rng.standard_normal(len(root)) @ root)
                if (factor := cholesky(drawn)) is not None:
                    break
            else:
                raise PgmfitError("The fit has too few rows for draws: most would not be positive definite.")
            shift = solve_triangular(factor, rng.standard_normal(len(drawn)), lower=True, trans="T") / self.n**0.5
            yield shift, inverse(factor)

"""How sure a Gaussian fit is, from the information: of its entries, of conditional means, and as draws."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack
from scipy.special import stdtrit

from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_GAUSSIAN_SUMMARY
from pgmfit.core.threads import spans
from pgmfit.core.types import Floats, Ints
from pgmfit.gaussian.inflation import Inflation, RowInformation
from pgmfit.gaussian.linalg import Pattern, cholesky, inverse
from pgmfit.gaussian.model import GaussianModel
from pgmfit.gaussian.solver import parts, submatrix
from pgmfit.learning.model import Statistics

_TRIES_PER_DRAW = 20
_EDGES_AT_ONCE = 512


class Errors(NamedTuple):
    """Matrices over the variables."""

    entries: Floats
    """The standard errors of the precision's entries."""
    partial: Floats
    """Those of the partial correlations."""
    cases: Floats
    """The complete, unweighted rows that would give the latter."""


@dataclass
class GaussianUncertainty:
    """All on the scale of correlations. The coordinates are those of the means, then of each connected part."""

    model: GaussianModel
    n: float
    statistics: Statistics
    """On the scale of cases."""

    @property
    def size(self) -> int:
        return self.model.n_parameters

    @cached_property
    def inflation(self) -> Inflation:
        statistics = self.statistics
        if statistics.rows_lost or not statistics.kept:
            return Inflation(np.arange(self.size * statistics.rows_lost))
        return Inflation(cells := np.arange(self.size), RowInformation(statistics, cells, self))

    @cached_property
    def errors(self) -> Errors:
        precision = self.model.solution.fit.precision
        errors, start = Errors(*np.zeros((3, *precision.shape))), len(precision)
        for pattern, root in self._roots():
            pattern.fill(errors.entries, np.sqrt(self.inflation.variances(root.T, start)))
            members = pattern.rows[pattern.rows == pattern.columns]
            for span in spans(len(root) - len(members), _EDGES_AT_ONCE):
                at = np.arange(span.start, span.stop) + len(members)
                edges = Pattern(pattern.rows[at], pattern.columns[at])
                slopes = root[:, at]
                for ends in edges:
                    slopes -= root[:, np.searchsorted(members, ends)] * precision[edges] / (2 * precision[ends, ends])
                slopes /= np.sqrt(precision[edges.rows, edges.rows] * precision[edges.columns, edges.columns])
                variances = self.inflation.variances(slopes.T, start)
                edges.fill(errors.partial, np.sqrt(variances))
                edges.fill(errors.cases, self._worth((slopes**2).sum(axis=0), variances))
            start += len(root)
        return errors

    def of_mean(self, node: int) -> tuple[Floats, Floats]:
        """Its standard error, and the rows behind it."""
        variance = plain = np.full(1, 1 / self.n)
        if len(self.inflation.cells):
            variance = self.inflation.variances(self._mean_root[None, :, node])
        return np.sqrt(variance), self._worth(plain, variance)

    def conditional(
        self, targets: list[int], known: Mapping[int, float]
    ) -> tuple[Floats, Floats, Floats, Floats, Ints]:
        """The targets' means, standard errors, and standard deviations; the rows behind each, and its regressors."""
        precision, values = self.model.solution.fit.precision, np.zeros(len(self.model.labels))
        values[list(known)] = list(known.values())
        rest = np.setdiff1d(np.arange(len(values)), list(known))
        factor = cholesky(submatrix(precision, rest))
        values[rest] = cho_solve((factor, True), -precision[rest] @ values)
        columns = np.zeros((len(values), len(targets)))
        columns[rest] = cho_solve((factor, True), np.equal.outer(rest, targets).astype(float))
        spreads, is_coupled = columns[targets, np.arange(len(targets))], len(self.inflation.cells) > 0
        blocks = []
        for (rows, others), root in self._roots() if (known or is_coupled) and np.isfinite(self.n) else ():
            slopes = columns[rows] * values[others, None] + columns[others] * values[rows, None]
            blocks.append(-root @ (slopes / (1 + (rows == others))[:, None]))
        variances = plain = spreads / self.n + sum((block**2).sum(axis=0) for block in blocks)
        if is_coupled:
            variances = self.inflation.variances_of_few(np.vstack([self._mean_root @ precision @ columns, *blocks]).T)
        regressors = np.count_nonzero(np.abs(precision[list(known)] @ columns) > 1e-12, axis=0)
        regressors = np.minimum(regressors, self.model.adjacency.sum(axis=1).max())
        return values[targets], np.sqrt(variances), np.sqrt(spreads), self._worth(plain, variances), regressors

    def draw(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        """Shifts of the means, each with a covariance matrix. A precision that is not positive definite is redrawn."""
        for _ in range(_TRIES_PER_DRAW):
            for change in self.inflation.spread(rng.standard_normal((n, self.size))) if n else ():
                shift, precision = self._moved(change)
                if (factor := cholesky(precision)) is not None:
                    n -= 1
                    yield shift, inverse(factor)
        if n:
            raise PgmfitError("The fit has too few rows for draws: most would not be positive definite.")

    def point(self, change: Floats) -> object:
        shift, precision = self._moved(change)
        pattern = Pattern(*map(np.concatenate, zip(*(pattern for pattern, _ in self._all_roots))))
        fit = self.model.solution.fit
        slopes = None if change.any() else partial(_scores, fit.precision, fit.covariance, pattern)
        return replace(self.model.normal, shift=shift, precision=precision, slopes=slopes)

    def whitened(self, scores: Floats) -> Floats:
        roots = [self._mean_root, *(root for _, root in self._all_roots)]
        blocks = np.split(scores, np.cumsum(list(map(len, roots)))[:-1], axis=1)
        return np.hstack([block @ root.T for block, root in zip(blocks, roots)])

    def unmeasured(self, vectors: Floats) -> tuple[float, float]:
        return 0.0, 0.0

    def _worth(self, plain: Floats, variances: Floats) -> Floats:
        return self.n * np.minimum(plain / variances, 1)

    def _moved(self, change: Floats) -> tuple[Floats, Floats]:
        precision = self.model.solution.fit.precision.copy()
        start = len(precision)
        for pattern, root in self._all_roots:
            pattern.fill(precision, precision[pattern] + change[start : (start := start + len(root))] @ root)
        return change[: len(precision)] @ self._mean_root, precision

    @cached_property
    def _mean_root(self) -> Floats:
        """R such that R.T @ R is the covariance of the means."""
        return np.linalg.cholesky(self.model.solution.fit.covariance).T / self.n**0.5

    @cached_property
    def _all_roots(self) -> list[tuple[Pattern, Floats]]:
        return list(self._each_root())

    def _roots(self) -> Iterator[tuple[Pattern, Floats]]:
        """Complete rows need one at a time, so they keep none."""
        return iter(self._all_roots) if len(self.inflation.cells) else self._each_root()

    def _each_root(self) -> Iterator[tuple[Pattern, Floats]]:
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


def reach(level: float, cases: Floats, regressors: Ints | int) -> Floats:
    """In standard errors, for a mean on so many regressors. On a complete graph it gives Student's interval."""
    freedom = np.maximum(cases - 1 - regressors, 1)
    return stdtrit(freedom, 0.5 + level / 2) * np.sqrt(cases / freedom)


def _scores(precision: Floats, covariance: Floats, pattern: Pattern, sums: Floats) -> Floats:
    size = len(precision)
    products = sums[1 + size :].reshape(size, size)[pattern]
    return np.append(precision @ sums[1 : 1 + size], pattern.halves * (sums[0] * covariance[pattern] - products))

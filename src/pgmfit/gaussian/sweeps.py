"""Regressing each variable on its neighbours in turn, with over-relaxation.

A regression gives the row of the covariance matrix that maximises its determinant. The determinant is a
concave quadratic in that row, so a step of up to twice that length still raises it: the matrix stays
positive definite, and far fewer sweeps are needed.
"""

import numpy as np
from scipy.linalg.blas import dgemv
from scipy.linalg.lapack import dposv

from pgmfit.core.types import Bools, Floats
from pgmfit.gaussian.linalg import CLEARLY_POSITIVE, SINGULAR, cholesky

_WINDOW = 4
"""Sweeps over which the rate of progress is measured."""
_FIRST_RELAXATION = 1.4
_FIRST_RIDGE = 0.01


class Sweeper:
    """A positive definite matrix that equals the sample on the edges, and is improved off them.

    Its diagonal is 1 + `ridge`. A singular sample, as with fewer rows than variables, needs a ridge at first.
    """

    def __init__(self, sample: Floats, adjacency: Bools) -> None:
        self._sample = sample
        self._rows, self._columns = np.divmod(np.flatnonzero(adjacency), len(sample))
        self._starts = np.searchsorted(self._rows, np.arange(len(sample) + 1))
        self._targets = sample[self._rows, self._columns]
        self._slopes = np.zeros(len(self._rows))
        spans = list(map(slice, self._starts[:-1].tolist(), self._starts[1:].tolist()))
        self._nodes = [(self._columns[s], self._targets[s], self._slopes[s]) for s in spans]
        self._relaxation = _FIRST_RELAXATION
        self._changes: list[float] = []
        self._covariance, self.ridge = sample.copy(), 0.0
        ridge = 0.0
        while not self.try_ridge(ridge):
            ridge = max(4 * ridge, _FIRST_RIDGE)

    def try_ridge(self, ridge: float) -> bool:
        """Change the diagonal, if the matrix is then still clearly positive definite."""
        np.fill_diagonal(self._covariance, 1 + ridge)
        factor = cholesky(self._covariance)
        if worked := factor is not None and bool(factor.diagonal().min() ** 2 > CLEARLY_POSITIVE):
            self.ridge = ridge
        np.fill_diagonal(self._covariance, 1 + self.ridge)
        return worked

    def shrink_ridge(self) -> bool:
        """Move towards the sample, and so cut the ridge, by up to nine tenths."""
        for kept in 0.1 ** (0.5 ** np.arange(12)):
            moved = self._sample + kept * (self._covariance - self._sample)
            if cholesky(moved) is not None:
                self._covariance, self.ridge = moved, self.ridge * kept
                self._changes.clear()
                return True
        return False

    def sweep(self) -> float:
        """One pass. Returns the largest change in a slope; infinity if the matrix became singular."""
        covariance, before = self._covariance, self._slopes.copy()
        step, variance = self._relaxation, 1 + self.ridge
        for node, (neighbours, targets, slopes) in enumerate(self._nodes):
            lines = covariance.take(neighbours, 0)
            _, slopes[:], failed = dposv(lines.take(neighbours, 1).T, targets, 1, 1)
            if failed:
                return np.inf
            line = dgemv(step, lines.T, slopes, 1 - step, covariance[node], overwrite_y=1)
            line[node] = variance
            covariance[:, node] = line
        change = float(np.abs(self._slopes - before).max())
        self._adapt(change)
        return change

    def precision(self) -> Floats:
        """The precision matrix that the latest regressions imply, with exact zeros."""
        explained = np.add.reduceat(self._slopes * self._targets, self._starts[:-1])
        diagonal = 1 / np.maximum(1 + self.ridge - explained, SINGULAR)
        result = np.diag(diagonal)
        halves = -0.5 * self._slopes * diagonal[self._rows]
        result[self._rows, self._columns] = halves
        result[self._columns, self._rows] += halves
        return result

    def _adapt(self, change: float) -> None:
        """Lengthen the step when progress is slow, by Young's formula. An entry moves twice per sweep."""
        self._changes.append(change)
        if len(self._changes) > _WINDOW + 1 and 0 < change < self._changes[-1 - _WINDOW]:
            rate, step = (change / self._changes[-1 - _WINDOW]) ** (0.5 / _WINDOW), self._relaxation
            if rate > (step - 1) ** 0.5:
                plain_rate = min((rate + step - 1) ** 2 / (rate * step**2), 1)
                self._relaxation = min(2 / (1 + (1 - plain_rate) ** 0.5), 0.5 * step + 0.99)
                self._changes.clear()

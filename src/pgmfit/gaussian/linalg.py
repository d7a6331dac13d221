"""Symmetric positive definite matrices, through LAPACK, and the certificate of a fit."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack

from pgmfit.core.types import Bools, Floats, Ints

SINGULAR = 1e-11
"""On the correlation scale, a variance this small is taken for zero."""
CLEARLY_POSITIVE = 100 * SINGULAR
MOST_SWEPT = 14
"""Up to this size, a stack of matrices is inverted faster all at once than by LAPACK one at a time."""


class SingularError(Exception):
    """The likelihood has no maximum. Holds the positions of the variables at fault."""

    def __init__(self, variables: Ints, evidence: Literal["clique", "proof", "search"]) -> None:
        self.variables, self.evidence = variables, evidence


def cholesky(matrix: Floats) -> Floats | None:
    """The lower factor; None unless the matrix is positive definite."""
    factor, failed = lapack.dpotrf(matrix.T, lower=1, clean=1)
    return None if failed or not np.isfinite(factor.diagonal()).all() else factor


def log_determinant(factor: Floats) -> float:
    return 2 * float(np.log(factor.diagonal()).sum())


def inverse(factor: Floats) -> Floats:
    """The inverse of the matrix with this Cholesky factor, which is used up."""
    lower = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
    full = np.add(lower, lower.T, order="C")
    np.fill_diagonal(full, lower.diagonal())
    return full


def whitener(matrix: Floats) -> Floats | None:
    """The inverse of a correlation matrix's Cholesky factor; None if it is singular to rounding."""
    if (factor := cholesky(matrix)) is None:
        return None
    result = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    return result if np.abs(result).max() < SINGULAR**-0.5 else None


class Pattern(NamedTuple):
    """The free entries of a precision matrix: its diagonal, and each edge once."""

    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, adjacency: Bools) -> "Pattern":
        rows, columns = np.divmod(np.flatnonzero(adjacency), len(adjacency))
        every, upper = np.arange(len(adjacency)), rows < columns
        return cls(np.concatenate([every, rows[upper]]), np.concatenate([every, columns[upper]]))

    @property
    def halves(self) -> Floats:
        """Half the number of times that each entry stands in the matrix."""
        return np.where(self.rows == self.columns, 0.5, 1.0)

    def fill(self, matrix: np.ndarray, values: Any) -> Any:
        matrix[self.rows, self.columns] = matrix[self.columns, self.rows] = values
        return matrix

    def trace(self, precision: Floats, sample: Floats) -> float:
        """The trace of their product."""
        return float(2 * (self.halves * sample[self]) @ precision[self])

    def information(self, covariance: Floats) -> Floats:
        """One row's Fisher information about the free entries."""
        rows, columns, halves = self.rows, self.columns, self.halves
        result = np.empty((len(rows), len(rows)))
        for start in range(0, len(rows), 256):
            block = slice(start, start + 256)
            left, right = covariance[rows[block]], covariance[columns[block]]
            result[block] = left[:, rows] * right[:, columns] + left[:, columns] * right[:, rows]
            result[block] *= halves[block, None] * halves
        return result


class Candidate(NamedTuple):
    """A positive definite precision matrix, and how well its inverse matches the sample. Pickles of 0.1.0 name it."""

    precision: Floats
    covariance: Floats
    log_determinant: float
    error: float

    def gap(self, sample: Floats, pattern: Pattern) -> float:
        """The duality gap. It is finite only if the estimate exists, and so proves that it does."""
        matching = cholesky(pattern.fill(self.covariance.copy(), sample[pattern]))
        if matching is None:
            return np.inf
        trace = pattern.trace(self.precision, sample)
        return max(trace - len(sample) - self.log_determinant - log_determinant(matching), 0.0)


def check_room(precision: Floats, sample: Floats, pattern: Pattern) -> None:
    """Raise if this positive definite matrix proves that no estimate exists.

    No matrix with the sample's entries on the graph has a smallest eigenvalue above tr(KS) / tr(K).
    """
    if pattern.trace(precision, sample) < CLEARLY_POSITIVE * precision.trace():
        raise SingularError(runaways(precision), "proof")


def runaways(precision: Floats) -> Ints:
    """The variables whose precision is growing without end."""
    growth = precision.diagonal()
    return np.flatnonzero(growth >= min(growth.max(), growth.max() ** 0.5))


def assess(precision: Floats, sample: Floats, pattern: Pattern) -> Candidate | None:
    if (factor := cholesky(precision)) is None:
        return None
    logarithm = log_determinant(factor)
    covariance = inverse(factor)
    return Candidate(precision, covariance, logarithm, float(np.abs(covariance[pattern] - sample[pattern]).max()))


def inverses(stack: Floats) -> tuple[Floats, Floats]:
    """Of positive definite matrices along the last axis, which are used up; and their log-determinants.

    Neither way pivots on a variable's units, so those cannot matter.
    """
    size = len(stack)
    if size > MOST_SWEPT:
        roots = np.sqrt(np.diagonal(stack))
        scales = roots[:, :, None] * roots[:, None, :]
        scaled = stack.transpose(2, 0, 1) / scales
        logarithms = np.linalg.slogdet(scaled)[1] + 2 * np.log(roots).sum(axis=1)
        return (np.linalg.inv(scaled) / scales).transpose(1, 2, 0), logarithms
    logarithms = np.zeros(stack.shape[2])
    for k in range(size):
        pivot, column = stack[k, k].copy(), stack[:, k].copy()
        logarithms += np.log(pivot)
        stack[:, k], stack[k, k] = 0, 1
        line = stack[k] / pivot
        stack -= column[:, None] * line
        stack[k] = line
    return stack, logarithms

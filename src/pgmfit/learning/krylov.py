"""A function of a symmetric positive definite matrix that is known only by its products, by Lanczos' method."""

from collections.abc import Callable

import numpy as np

from pgmfit.core.threads import spans
from pgmfit.core.types import Floats

LEAST_EIGENVALUE = 1e-9
"""Below this the products' rounding decides, and could make one negative."""

_TOLERANCE = 1e-3
_MOST_STEPS = 200
_BATCH_CELLS = 2**18


def power(product: Callable[[Floats], Floats], exponent: float, vectors: Floats) -> Floats:
    """The matrix to this power, times each line of `vectors`."""
    batches = spans(len(vectors), min(_BATCH_CELLS // vectors.shape[1], 64))
    return np.concatenate([_power(product, exponent, vectors[batch]) for batch in batches])


def dense_power(matrix: Floats, exponent: float) -> Floats:
    """The same for a whole matrix, or for each of a stack."""
    values, vectors = np.linalg.eigh((matrix + matrix.swapaxes(-1, -2)) / 2)
    return (vectors * np.maximum(values, LEAST_EIGENVALUE)[..., None, :] ** exponent) @ vectors.swapaxes(-1, -2)


def _power(product: Callable[[Floats], Floats], exponent: float, vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1)
    basis = [_unit(vectors, lengths)]
    small = np.zeros((len(vectors), *[min(vectors.shape[1], _MOST_STEPS) + 1] * 2))
    weights: Floats = np.zeros((len(vectors), 0))
    for step in range(small.shape[1] - 1):
        new = product(basis[-1])
        # A line whose space is used up has a zero vector from then on, and a diagonal of ones keeps it apart.
        small[:, step, step] = np.einsum("bc,bc->b", new, basis[-1]) + ~basis[-1].any(axis=1)
        for old in basis:
            new -= np.einsum("bc,bc->b", new, old)[:, None] * old
        before, weights = weights, dense_power(small[:, : step + 1, : step + 1], exponent)[:, 0]
        following = np.linalg.norm(new, axis=1)
        following[following < LEAST_EIGENVALUE] = 0
        change = np.linalg.norm(weights - np.pad(before, ((0, 0), (0, 1))), axis=1)
        if (
            np.minimum(change, following * np.abs(weights[:, -1]) / _TOLERANCE**0.5)
            <= _TOLERANCE * np.linalg.norm(weights, axis=1)
        ).all():
            break
        small[:, step, step + 1] = small[:, step + 1, step] = following
        basis.append(_unit(new, following))
    return lengths[:, None] * sum(weight[:, None] * old for weight, old in zip(weights.T, basis))


def _unit(vectors: Floats, lengths: Floats) -> Floats:
    return vectors / np.where(lengths > 0, lengths, np.inf)[:, None]

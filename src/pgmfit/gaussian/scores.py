"""Densities and distances of fitted Gaussian models."""

import math
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from itertools import accumulate

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from pgmfit.core.checks import same_variables
from pgmfit.core.errors import PgmfitError
from pgmfit.core.text import text_of
from pgmfit.core.types import Data, Floats, Ints
from pgmfit.gaussian.fitting import fit_sample
from pgmfit.gaussian.linalg import cholesky, log_determinant
from pgmfit.gaussian.moments import Moments, as_table
from pgmfit.gaussian.result import GaussianFit
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted
from pgmfit.readers.sources import chunks
from pgmfit.rows.numbers import numbers_in


def names_of(model: GaussianFit) -> tuple[str, ...]:
    return tuple(map(text_of, model.mean.index.tolist()))


def request(model: GaussianFit, data: Data) -> tuple[Data, Wanted]:
    """The table to read, and the model's columns in it."""
    _check_mean(model)
    return as_table(data, model.mean.index), Wanted(names_of(model), gaps=False)


def rows_of(chunk: Chunk) -> Floats:
    return numbers_in(chunk, list(chunk.positions.values()))


def log_densities(model: GaussianFit, rows: Floats) -> Floats:
    factor = _root(model.precision.to_numpy())
    whitened = (rows - model.mean.to_numpy()) @ factor
    squares = np.einsum("ij,ij->i", whitened, whitened)
    return (log_determinant(factor) - len(factor) * math.log(2 * math.pi) - squares) / 2


def gaussian_kl(p: GaussianFit, q: GaussianFit) -> float:
    """In nats, as a sum of terms that are each at least 0, so that nearly equal models lose no digits."""
    first, second = names_of(p), names_of(q)
    same_variables(first, second, "models")
    if p._sample.mean is not None or q._sample.mean is not None:
        _check_mean(p, q)
    order = pd.Index(second).get_indexer(first)
    root_p, root_q = _root(p.precision.to_numpy()), _root(q.precision.to_numpy()[np.ix_(order, order)])
    excess = solve_triangular(root_p, root_q - root_p, lower=True)
    shift = (q.mean.to_numpy()[order] - p.mean.to_numpy()) @ root_q
    stretch = excess.diagonal() - np.log(root_q.diagonal() / root_p.diagonal())
    return max(float((np.einsum("ij,ij", excess, excess) + shift @ shift) / 2 + stretch.sum()), 0.0)


def all_rows(model: GaussianFit, data: Data) -> Floats:
    return np.concatenate([rows_of(chunk) for chunk in chunks(*request(model, data))])


def kls_by_size(truth: GaussianFit, rows: Floats, sizes: Ints, advance: Callable[[int], None]) -> Floats:
    """KL(truth‖fit) in nats for fits to the first so many rows; `inf` where there is no estimate."""
    labels, adjacency = dict(zip(names_of(truth), truth.mean.index)), truth.adjacency.to_numpy()
    parts = (Moments.of(part, labels, range(len(labels))) for part in np.split(rows, sizes)[:-1])
    if truth._sample.mean is None:  # the rows were drawn around 0
        truth = copy(truth)
        truth._sample = truth._sample._replace(mean=np.zeros(len(labels)))
    kls = np.full(len(sizes), np.inf)
    for i, moments in enumerate(accumulate(parts)):
        with suppress(PgmfitError):
            kls[i] = gaussian_kl(truth, fit_sample(moments.sample(), adjacency))
        advance(1)
    return kls


def _check_mean(*models: GaussianFit) -> None:
    if any(model._sample.mean is None for model in models):
        raise PgmfitError(
            "The model was fitted to a covariance matrix alone, so its means are not known. "
            "Give them to fit_ggm as mean=; mean=0 says that the variables are centred."
        )


def _root(precision: Floats) -> Floats:
    if (factor := cholesky(precision)) is None:
        raise PgmfitError("The model's precision matrix is not positive definite. Fit it again.")
    return factor

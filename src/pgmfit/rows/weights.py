"""How many cases each row stands for."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Data, Floats
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted
from pgmfit.readers.scan import Prepare
from pgmfit.readers.sources import is_dask
from pgmfit.rows.numbers import numbers_in

_OTHER_INDEX = "The weights' index does not match the data's. To pair by position, pass an array."


def weight_column(weights: Any, data: Data = None) -> str | None:
    """The column that holds the weights. Given the data, `weights=data.n` means the same as `weights="n"`."""
    if isinstance(weights, pd.Series) and isinstance(data, pd.DataFrame) and weights.equals(data.get(weights.name)):
        weights = weights.name
    return str(weights) if isinstance(weights, str | int) else None


def with_weight_column(wanted: Wanted, weights: Any) -> Wanted:
    if (name := weight_column(weights)) is None:
        return wanted
    return wanted._replace(names=(*wanted.names, name), remedy=f"Check the names, and weights={name!r}.")


def weigher(weights: Any, data: Data) -> Prepare:
    """What sets each chunk's `weights`, from a column's name or from a number per row."""
    if weights is None:
        return iter
    if is_dask(data) and weight_column(weights) is None:
        raise PgmfitError("With a Dask DataFrame, weights must be the name of one of its columns.")
    return partial(_weighted, weights, data.index if isinstance(data, pd.DataFrame) else None)


def _weighted(weights: Any, index: pd.Index | None, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    if (column := weight_column(weights)) is not None:
        for chunk in chunks:
            yield _checked(chunk, numbers_in(chunk, [chunk.positions[column]])[:, 0])
        return
    if isinstance(weights, pd.Series) and index is not None and not weights.index.equals(index):
        if not (weights.index.is_unique and index.isin(weights.index).all()):
            raise PgmfitError(_OTHER_INDEX)
        weights = weights.reindex(index)
    listed, done = _numbers(weights), 0
    for chunk in chunks:
        rows = slice(done, done := done + chunk.n_rows)
        if done > len(listed):
            raise PgmfitError(f"There are {len(listed):,} weights but more rows. Give one weight per row.")
        if (
            isinstance(weights, pd.Series)
            and chunk.frame is not None
            and not weights.index[rows].equals(chunk.frame.index)
        ):
            raise PgmfitError(_OTHER_INDEX)
        yield _checked(chunk, listed[rows])
    if len(listed) != done:
        raise PgmfitError(f"There are {len(listed):,} weights but {done:,} rows. Give one weight per row.")


def _numbers(weights: Any) -> Floats:
    try:
        listed: Floats = np.ma.filled(np.ma.asarray(weights, float), np.nan)
    except (TypeError, ValueError) as error:
        raise PgmfitError(f"weights must be a column's name or a number per row ({error}).") from None
    if listed.ndim != 1:
        raise PgmfitError(f"weights must be a column's name or a number per row, not shape {listed.shape}.")
    return listed


def _checked(chunk: Chunk, weights: Floats) -> Chunk:
    if not (good := np.isfinite(weights) & (weights >= 0)).all():
        row = int(good.argmin())
        raise PgmfitError(
            f"The weight in {chunk.place(row)} is {weights[row]:g}. Weights must be finite numbers of at least 0."
        )
    chunk.weights = weights
    return chunk

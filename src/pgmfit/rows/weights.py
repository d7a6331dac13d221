"""How many cases each row stands for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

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


WeightKind = Literal["counts", "cases", "survey"] | None


@dataclass(frozen=True, eq=False)
class Survey:
    """Sampling weights: each row is one respondent, who stands for a share of a population.

    Nothing depends on their scale. Intervals allow for the weights, but not for strata or clusters.

    Parameters
    ----------
    weights : str or array
        A column's name, or a number per row.

    Examples
    --------
    >>> schools = pf.datasets.schools()
    >>> fitted = pf.fit(pf.make_bn("award", schools), schools, weights=pf.Survey("weight"), prior=None)
    >>> fitted.parameters("award")[["term", "estimate", "standard_error"]].round(3)
      term  estimate  standard_error
    0   No     0.361           0.036
    1  Yes     0.639           0.036
    """

    weights: Any


@dataclass(frozen=True, eq=False)
class Cases:
    """Numbers of cases that may be fractions, as when old or doubtful rows count for less.

    Parameters
    ----------
    weights : str or array
        A column's name, or a number per row.

    Examples
    --------
    >>> rows = pd.DataFrame({"A": ["x", "y"], "trust": [1.5, 0.5]})
    >>> pf.fit(pf.make_bn("A", rows), rows, weights=pf.Cases("trust")).counts("A").to_numpy()
    array([[1.5, 0.5]])
    """

    weights: Any


def weights_like(kind: WeightKind, column: str | None) -> Any:
    """What a user would give for more rows like these."""
    return column if column is None or kind == "counts" else Survey(column) if kind == "survey" else Cases(column)


class Weights(NamedTuple):
    kind: WeightKind
    given: Any
    """A column's name, or a number per row."""

    @classmethod
    def of(cls, weights: Any) -> "Weights":
        if isinstance(weights, Survey | Cases):
            return cls("survey" if isinstance(weights, Survey) else "cases", weights.weights)
        return cls(None if weights is None else "counts", weights)

    def column(self, data: Data = None) -> str | None:
        """Given the data, `weights=data.n` means the same as `weights="n"`."""
        given = self.given
        if isinstance(given, pd.Series) and isinstance(data, pd.DataFrame) and given.equals(data.get(given.name)):
            given = given.name
        return str(given) if isinstance(given, str | int) else None

    def added_to(self, wanted: Wanted) -> Wanted:
        if (name := self.column()) is None:
            return wanted
        return wanted._replace(names=(*wanted.names, name), remedy=f"Check the names, and weights={name!r}.")

    def weigher(self, data: Data) -> Prepare:
        """What sets each chunk's `weights`."""
        if self.kind is None:
            return iter
        if is_dask(data) and self.column() is None:
            raise PgmfitError("With a Dask DataFrame, weights must be the name of one of its columns.")
        return partial(self._weighted, data.index if isinstance(data, pd.DataFrame) else None)

    def _weighted(self, own_index: pd.Index | None, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        if (column := self.column()) is not None:
            for chunk in chunks:
                yield self._checked(chunk, numbers_in(chunk, [chunk.positions[column]])[:, 0])
            return
        weights, labelled = self.given, isinstance(self.given, pd.Series)
        if labelled and own_index is not None and not weights.index.equals(own_index):
            if not (weights.index.is_unique and own_index.isin(weights.index).all()):
                raise PgmfitError(_OTHER_INDEX)
            weights = weights.reindex(own_index)
        listed, done = _numbers(weights), 0
        for chunk in chunks:
            rows = slice(done, done := done + chunk.n_rows)
            if done > len(listed):
                raise PgmfitError(f"There are {len(listed):,} weights but more rows. Give one weight per row.")
            if labelled and chunk.frame is not None and not weights.index[rows].equals(chunk.frame.index):
                raise PgmfitError(_OTHER_INDEX)
            yield self._checked(chunk, listed[rows])
        if len(listed) != done:
            raise PgmfitError(f"There are {len(listed):,} weights but {done:,} rows. Give one weight per row.")

    def _checked(self, chunk: Chunk, weights: Floats) -> Chunk:
        if not (good := np.isfinite(weights) & (weights >= 0)).all():
            row = int(good.argmin())
            raise PgmfitError(
                f"The weight in {chunk.place(row)} is {weights[row]:g}. Weights must be finite numbers of at least 0."
            )
        if self.kind == "survey" and weights.max(initial=0) > 1e100:
            raise PgmfitError(
                f"The weight in {chunk.place(int(weights.argmax()))} is too large. Scale them to be near 1."
            )
        if self.kind == "counts" and (broken := weights % 1 > 0).any():
            row = int(broken.argmax())
            raise PgmfitError(
                f"The weight in {chunk.place(row)} is {weights[row]:.15g}, so the weights are not counts. Give "
                "weights=Survey(...) for sampling weights, or weights=Cases(...) for fractions of cases."
            )
        chunk.weights = weights
        return chunk


def _numbers(weights: Any) -> Floats:
    try:
        listed: Floats = np.ma.filled(np.ma.asarray(weights, float), np.nan)
    except (TypeError, ValueError) as error:
        raise PgmfitError(f"weights must be a column's name or a number per row ({error}).") from None
    if listed.ndim != 1:
        raise PgmfitError(f"weights must be a column's name or a number per row, not shape {listed.shape}.")
    return listed

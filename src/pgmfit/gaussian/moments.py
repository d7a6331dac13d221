"""The mean and covariance of a user's data, or their covariance matrix, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.text import text_of
from pgmfit.core.types import Data, Floats
from pgmfit.gaussian.graphs import Graph, check_count, check_square, labelled_matrix
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, find_columns
from pgmfit.readers.scan import total
from pgmfit.rows.numbers import numbers_in


class Sample(NamedTuple):
    """What a fit needs of the data. The solver sees only the correlations, so units cannot matter."""

    labels: pd.Index
    correlations: Floats
    scales: Floats
    mean: Floats | None
    n: int | None


@dataclass(frozen=True)
class Moments:
    """Sums over rows, which add up. They are taken about a row of the data, so a huge mean costs no digits."""

    n: int
    origin: Floats
    offset: Floats
    """The mean, less the origin."""
    scatter: Floats
    labels: dict[str, Any]
    """From the name of each variable, in the sums' order, to its label in results."""
    order: Sequence[int]
    """The variables in the order of the data's columns."""

    @classmethod
    def of(cls, rows: Floats, labels: dict[str, Any], order: Sequence[int]) -> "Moments":
        origin = rows[0].copy() if len(rows) else np.zeros(rows.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            centred = rows - origin
            offset = centred.sum(axis=0) / max(len(rows), 1)
            centred -= offset
            return cls(len(rows), origin, offset, centred.T @ centred, labels, order)

    def __add__(self, other: "Moments") -> "Moments":
        if list(self.labels) != list(other.labels):
            raise PgmfitError(
                f"The frames' columns change from {listing(self.labels)} to {listing(other.labels)}. "
                "Keep them the same, or name the variables in the graph."
            )
        if not self.n or not other.n:
            return self if self.n else other
        n, shift = self.n + other.n, (other.origin - self.origin) + (other.offset - self.offset)
        scatter = self.scatter + other.scatter
        scatter += np.outer(shift, shift * (self.n * other.n / n))
        return Moments(n, self.origin, self.offset + shift * (other.n / n), scatter, self.labels, self.order)

    def sample(self) -> Sample:
        if self.n < 2:
            raise PgmfitError(f"A covariance needs at least two rows, and the data have {self.n}.")
        labels, order = pd.Index(list(self.labels.values()), tupleize_cols=False), list(self.order)
        scatter = self.scatter if order == sorted(order) else self.scatter[np.ix_(order, order)]
        correlations, scales = _standardised(scatter, labels[order])
        return Sample(labels[order], correlations, scales / self.n**0.5, (self.origin + self.offset)[order], self.n)


def as_table(data: Data, labels: Sequence[Any] | None = None) -> Data:
    """An array as a frame, whose columns go by position or take the `labels`; any other table as it is."""
    is_rows = isinstance(data, list | tuple) and len(data) and isinstance(data[0], list | tuple | np.ndarray)
    if not (is_rows or isinstance(data, np.ndarray)):
        return data
    array = _floats(data, "data")
    if array.ndim != 2:
        raise PgmfitError(f"The data must have a row per case and a column per variable, not shape {array.shape}.")
    return pd.DataFrame(
        array, columns=labels if labels is not None and len(labels) == array.shape[1] else None, copy=False
    )


def sample_from_data(data: Data, graph: Graph) -> Sample:
    """The graph's variables; every column if the graph names none, or the data are a bare array."""
    table = as_table(data, graph.array_labels)
    if isinstance(table, pd.DataFrame) and table.shape[0] == table.shape[1] > 1 and _is_symmetric(table):
        raise PgmfitError("The data are square and symmetric, like a covariance matrix. Pass that as covariance=.")
    everything = not graph.names or (graph.listed and table is not data)
    wanted = Wanted(graph.names or (), others=everything, gaps=False, remedy="Check the names in the graph.")
    return total(table, wanted, partial(_moments, everything)).sample()


def _is_symmetric(table: pd.DataFrame) -> bool:
    values = table.to_numpy()
    return values.dtype.kind in "iuf" and np.allclose(values, values.T, rtol=1e-6, atol=0)


def _moments(everything: bool, chunk: Chunk) -> Moments:
    positions = chunk.positions
    if everything:
        check_count(len(chunk.header))
        positions = find_columns(chunk.header, Wanted(tuple(map(text_of, chunk.header))), "the data")
        if not positions:
            raise PgmfitError("The data have no columns. Give one per variable.")
    # A label keeps its type, as an integer does, unless the graph spells it another way.
    labels = {name: chunk.header[i] if text_of(chunk.header[i]) == name else name for name, i in positions.items()}
    columns = list(positions.values())
    return Moments.of(numbers_in(chunk, columns), labels, np.argsort(columns).tolist())


def sample_from_covariance(covariance: Any, n: int | None, mean: Any, graph: Graph) -> Sample:
    """The graph's variables; all of the matrix's if the graph is a list of edges or has no labels."""
    if isinstance(covariance, pd.DataFrame):
        covariance, labels = labelled_matrix(covariance, "covariance matrix")
        matrix = _floats(covariance, "covariance matrix")
    else:
        matrix = _floats(covariance, "covariance matrix")
        check_square(matrix.shape, "covariance matrix")
        labels = as_table(matrix, graph.array_labels).columns
    chosen, size = list(range(len(labels))), len(labels)
    if graph.names:
        found = find_columns(labels.tolist(), Wanted(graph.names, remedy="Check the graph."), "the covariance matrix")
        if respelled := {labels[i]: name for name, i in found.items() if text_of(labels[i]) != name}:
            labels = pd.Index([respelled.get(label, label) for label in labels])
        if not graph.listed and len(found) < len(labels):
            chosen = sorted(found.values())
            matrix, labels = matrix[np.ix_(chosen, chosen)], labels[chosen]
    means = None if mean is None else _means(mean, labels, chosen, size)
    return Sample(labels, *_standardised(matrix, labels), means, n)


def _means(mean: Any, labels: pd.Index, chosen: list[int], size: int) -> Floats:
    """The means of the `chosen` variables of a covariance matrix of this size."""
    if isinstance(mean, Mapping | pd.Series):
        keys, values = zip(*mean.items()) if len(mean) else ((), ())
        wanted = Wanted(tuple(map(text_of, labels)), remedy="Give a mean for every variable.")
        means = _floats([values[i] for i in find_columns(keys, wanted, "mean=").values()], "mean")
    elif (listed := _floats(mean, "mean")).shape in ((), (size,)):
        means = np.broadcast_to(listed, size)[chosen]
    else:
        raise PgmfitError(f"mean= must have a number for each of {size} variables, not shape {listed.shape}.")
    if not np.isfinite(means).all():
        raise PgmfitError(f"The mean of {listing(labels[~np.isfinite(means)])} is not finite. Correct it.")
    return means


def _floats(values: Any, what: str) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("some are complex")
        return np.ma.filled(np.ma.asarray(values, float), np.nan)
    except (TypeError, ValueError) as error:
        raise PgmfitError(f"The {what} must be a rectangle of real numbers: {error}.") from None


def _standardised(covariance: Floats, labels: pd.Index) -> tuple[Floats, Floats]:
    """An exactly symmetric correlation matrix, and the standard deviations."""

    def pair(mask: np.ndarray) -> str:
        return listing(labels[np.argwhere(mask)[0]])

    if not (finite := np.isfinite(covariance)).all():
        raise PgmfitError(f"The covariance of {pair(~finite)} is not finite. Correct it, or rescale the variables.")
    if len(flat := labels[covariance.diagonal() <= 0]):
        raise PgmfitError(
            f"The variance of {listing(flat)} is not above 0: a constant column cannot be modelled. Leave it out."
        )
    scales = np.sqrt(covariance.diagonal())
    halves = covariance * (0.5 / scales)
    halves /= scales[:, None]
    correlations = np.add(halves, halves.T, order="C")
    halves *= 2
    if (lopsided := np.abs(np.subtract(halves, correlations, out=halves), out=halves) > 1e-7).any():
        raise PgmfitError(f"The covariance matrix is not symmetric at ({pair(lopsided)}). Give both halves.")
    np.fill_diagonal(correlations, 1)
    return correlations, scales

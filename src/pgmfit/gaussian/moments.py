"""The mean and covariance of a user's data, or their covariance matrix, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.errors import NoEstimateError, PgmfitError, listing
from pgmfit.core.text import text_of
from pgmfit.core.types import Data, Floats
from pgmfit.gaussian.graphs import Graph, check_count, check_square, labelled_matrix
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, find_columns


class Sample(NamedTuple):
    """What the solver needs of the moments. The pickles of release 0.1.0 name this class and its module."""

    labels: pd.Index
    correlations: Floats
    scales: Floats
    mean: Floats | None
    n: float | None

    def moments(self) -> "Moments":
        scatter = self.correlations * np.outer(self.scales, self.scales * (self.n or 1))
        return Moments(self.n, self.mean, np.zeros(len(self.scales)), scatter, self.labels)


@dataclass(frozen=True)
class Moments:
    """Sums over rows, which add up. They are taken about a point near the data, so a huge mean costs no digits."""

    n: Any
    """None, like the origin, if a covariance matrix came without it."""
    origin: Any
    offset: Floats
    """The mean, less the origin."""
    scatter: Floats
    labels: pd.Index
    patterns: Sequence[tuple[list[str], float]] = ()
    """The gaps, by name, of rows that are no longer at hand, and for which EM's sums stand in."""

    @classmethod
    def of(cls, rows: Floats, labels: pd.Index, weights: Floats | None = None) -> "Moments":
        origin = rows[0 if weights is None else weights.argmax()].copy() if len(rows) else np.zeros(rows.shape[1])
        n = len(rows) if weights is None else float(weights.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            centred = rows - origin
            offset = (centred.sum(axis=0) if weights is None else weights @ centred) / (n or 1)
            centred -= offset
            return cls(n, origin, offset, (centred.T if weights is None else centred.T * weights) @ centred, labels)

    def __add__(self, other: "Moments") -> "Moments":
        if self.n is None or other.n is None or self.origin is None or other.origin is None:
            raise PgmfitError("A fit to a covariance matrix needs n= and mean= before rows can be added to it.")
        if not self.labels.equals(other.labels):
            other = other.in_order(self.labels)
        if not self.n or not other.n:
            return self if self.n else other
        n, shift = self.n + other.n, (other.origin - self.origin) + (other.offset - self.offset)
        scatter = self.scatter + other.scatter
        scatter += np.outer(shift, shift * (self.n * other.n / n))
        return Moments(
            n, self.origin, self.offset + shift * (other.n / n), scatter, self.labels, [*self.patterns, *other.patterns]
        )

    def scaled(self, factor: float) -> "Moments":
        if self.n is None:
            return self
        patterns = [(gaps, weight * factor) for gaps, weight in self.patterns]
        return replace(self, n=self.n * factor, scatter=self.scatter * factor, patterns=patterns)

    def in_order(self, labels: pd.Index) -> "Moments":
        checks.same_variables(map(text_of, labels), map(text_of, self.labels), "tables")
        order = self.labels.map(text_of).get_indexer(labels.map(text_of))
        return Moments(
            self.n, self.origin[order], self.offset[order], self.scatter[np.ix_(order, order)], labels, self.patterns
        )

    def sample(self) -> Sample:
        if self.n is not None and self.n < 2:
            raise NoEstimateError(
                f"A covariance needs at least two rows, and the data, with any weights, have {self.n:g}."
            )
        correlations, scales = _standardised(self.scatter, self.labels)
        mean = None if self.origin is None else self.origin + self.offset
        return Sample(self.labels, correlations, scales / (self.n or 1) ** 0.5, mean, self.n)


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


def table_and_columns(data: Data, graph: Graph) -> tuple[Data, Wanted]:
    """The graph's variables; every column if the graph names none, or the data are a bare array."""
    table = as_table(data, graph.array_labels)
    if isinstance(table, pd.DataFrame) and table.shape[0] == table.shape[1] > 1 and _is_symmetric(table):
        raise PgmfitError("The data are square and symmetric, like a covariance matrix. Pass that as covariance=.")
    everything = not graph.names or (graph.listed and table is not data)
    return table, Wanted(graph.names or (), others=everything, remedy="Check the names in the graph.")


def _is_symmetric(table: pd.DataFrame) -> bool:
    values = table.to_numpy()
    return values.dtype.kind in "iuf" and np.allclose(values, values.T, rtol=1e-6, atol=0)


def labels_in(chunk: Chunk, wanted: Wanted) -> pd.Index:
    """Those variables in the table's order; but not the weights. The chunk learns their positions."""
    if wanted.others:
        check_count(len(chunk.header))
        weights = {position for name, position in chunk.positions.items() if name not in wanted.names}
        every = find_columns(chunk.header, Wanted(tuple(map(text_of, chunk.header))), "the data")
        positions = {name: position for name, position in every.items() if position not in weights}
        if not positions:
            raise PgmfitError("The data have no columns. Give one per variable.")
        chunk.positions = chunk.positions | positions
    else:
        positions = {name: chunk.positions[name] for name in wanted.names}
    # A label keeps its type, as an integer does, unless the graph spells it another way.
    ordered = sorted(positions.items(), key=lambda item: item[1])
    labels = [chunk.header[i] if text_of(chunk.header[i]) == name else name for name, i in ordered]
    return pd.Index(labels, tupleize_cols=False)


def moments_of_covariance(covariance: Any, n: int | None, mean: Any, graph: Graph) -> Moments:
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
    return Moments(n, means, np.zeros(len(labels)), matrix * (n or 1), labels)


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
        raise NoEstimateError(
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

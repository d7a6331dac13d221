"""Rows with gaps under a normal distribution that is given by its precision matrix, and EM for them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.errors import NoEstimateError, listing
from pgmfit.core.text import text_of
from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.gaussian.kept import KeptNumbers
from pgmfit.gaussian.linalg import Pattern, inverses, log_determinant
from pgmfit.gaussian.moments import Moments, Sample
from pgmfit.learning.em import Point, extrapolated
from pgmfit.learning.kept import Patterns
from pgmfit.readers.scan import Kept

LOG_2PI = math.log(2 * math.pi)
_BATCH_CELLS = 2**20
_COLLAPSING = 1e8
"""EM nears a singular matrix ever more slowly, and rounding stops it not far beyond this precision."""


@dataclass(frozen=True)
class Normal:
    """A distribution of (row - centre) / scales, so that neither units nor a huge mean can matter."""

    names: tuple[str, ...]
    centre: Floats
    scales: Floats
    shift: Floats
    """Its mean."""
    precision: Floats
    slopes: Callable[[Floats], Floats] | None = None
    """What turns sums into scores."""

    @cached_property
    def log_determinant(self) -> float:
        try:  # by NumPy, since SciPy's own threads would fight with those of the products around this
            return log_determinant(np.linalg.cholesky(self.precision))
        except np.linalg.LinAlgError:
            raise NoEstimateError("The model's precision matrix is not positive definite. Fit it again.") from None

    def scores(self, sums: Floats) -> Floats:
        assert self.slopes is not None
        return self.slopes(sums)


def batches(rows: Floats) -> list[Ints]:
    """The rows' positions, by their number of gaps, in batches that are of one size in memory."""
    counts = np.isnan(rows).sum(axis=0)
    order = np.argsort(counts, kind="stable")
    cells = np.cumsum(counts[order] ** 2 + len(rows)) // _BATCH_CELLS
    return np.split(order, np.flatnonzero(np.diff(cells)) + 1) if len(order) else []


class Filled:
    """Rows that are sorted by their number of gaps, with each gap at its mean given the rest of its row."""

    def __init__(self, rows: Floats, normal: Normal, order: Ints | None = None) -> None:
        """`order` is the place of each of the rows' variables among the distribution's."""
        lines = rows if order is None else rows[np.argsort(order)]
        gaps, precision = np.isnan(lines), normal.precision
        centred = np.where(gaps, 0, (lines - normal.centre[:, None]) / normal.scales[:, None] - normal.shift[:, None])
        pulls = precision @ centred
        totals = normal.log_determinant - np.einsum("ij,ij->j", pulls, centred)
        totals -= (LOG_2PI + 2 * np.log(normal.scales)) @ ~gaps
        self._blocks = []
        for span, missing in _groups(gaps):
            columns = np.arange(span.start, span.stop)
            covariances, logarithms = inverses(precision[missing[:, None], missing])
            own = pulls[missing, columns]
            centred[missing, columns] = means = -np.einsum("abn,bn->an", covariances, own)
            totals[span] -= logarithms + np.einsum("an,an->n", own, means)
            self._blocks.append((span, missing, covariances))
        self.values, self.log_likelihoods = centred + normal.shift[:, None], totals / 2
        self.counted: Any = 1.0

    def variances(self, variable: int) -> Floats:
        """Of one variable, in the rows where it is a gap."""
        found = np.zeros(self.values.shape[1])
        for span, missing, covariances in self._blocks:
            found[span] = (np.diagonal(covariances).T * (missing == variable)).sum(axis=0)
        return found

    def sums(self, weights: Floats) -> Floats:
        """The total weight, the values, and their products."""
        size, weights = len(self.values), weights * self.counted
        weighted = self.values * weights
        products = (weighted @ self.values.T).ravel()
        for span, missing, covariances in self._blocks:
            np.add.at(products, (missing[:, None] * size + missing).ravel(), (covariances * weights[span]).ravel())
        return np.concatenate([[weights.sum()], weighted.sum(axis=1), products])


def _groups(gaps: Bools) -> Iterator[tuple[slice, Ints]]:
    """The rows that have equally many gaps, and the variable of each of their gaps, with a column per row."""
    counts = gaps.sum(axis=0)
    ends = [0, *(np.flatnonzero(np.diff(counts)) + 1).tolist(), len(counts)]
    for span in map(slice, ends, ends[1:]):
        if count := counts[span.start]:
            yield span, np.nonzero(gaps[:, span].T)[1].reshape(-1, count).T.copy()


def filled_batches(rows: Floats, normal: Normal) -> Iterator[tuple[Ints, Filled]]:
    for span in spans(rows.shape[1], 4 * _BATCH_CELLS // len(rows)):
        for chosen in batches(rows[:, span]):
            yield span.start + chosen, Filled(rows.take(span.start + chosen, axis=1), normal)


@dataclass(frozen=True)
class GappyRows(KeptNumbers):
    """Sorted by their number of gaps. They keep their own order of variables, which may differ from site to site."""

    names: tuple[str, ...]

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + 2 * self.weights.nbytes

    def posterior(self, point: Normal, *, whole: bool = False) -> Filled:
        found = Filled(self.rows, point, None if point.names == self.names else _places(self.names, point.names))
        if not whole:
            found.counted = self._counted
            found.log_likelihoods *= found.counted
        return found

    @property
    def _counted(self) -> Any:
        """Under survey weights the complete rows are here too, though the fit's own sums have them."""
        return self.squares is None or np.isnan(self.rows).any(axis=0)

    def in_order(self, names: tuple[str, ...]) -> "GappyRows":
        return self if names == self.names else replace(self, rows=self.rows[_places(names, self.names)], names=names)

    def patterns_among(self, names: tuple[str, ...]) -> Patterns:
        return self.in_order(names).patterns()

    def together(self, names: tuple[str, ...]) -> Floats:
        """The weight of the rows that show each pair of variables."""
        shown = ~np.isnan(self.in_order(names).rows)
        return (shown * (self.weights * self._counted)) @ shown.T

    def extremes(self, names: tuple[str, ...]) -> list[Floats]:
        rows = self.in_order(names).rows
        return [np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)]

    def apart(self, names: tuple[str, ...], centre: Floats) -> Floats:
        """For each variable alone: the weight, values and squares about a centre."""
        centred = self.in_order(names).rows - centre[:, None]
        shown = ~np.isnan(centred)
        centred[~shown] = 0
        return np.array([shown, centred, centred**2]) @ (self.weights * self._counted)


def _places(names: tuple[str, ...], among: tuple[str, ...]) -> Ints:
    return pd.Index(among).get_indexer(names)


def kept_rows(rows: Floats, weights: Floats, squares: Floats | None, names: tuple[str, ...]) -> Iterator[GappyRows]:
    for chosen in batches(rows):
        yield GappyRows(rows.take(chosen, axis=1), weights[chosen], None if squares is None else squares[chosen], names)


@dataclass
class GaussianProblem:
    """The parameters are the means and the precision's entries on the graph, in the frame of the observed cells."""

    complete: Moments
    kept: Kept
    pattern: Pattern
    maximise: Callable[[Sample], Any]
    """What gives the estimate for a sample."""
    cases: float
    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        complete, labels = self.complete, self.complete.labels
        self._names = names = tuple(map(text_of, labels.tolist()))
        extremes = np.array(self.kept.sum(methodcaller("extremes", names)))
        low, high = np.fmin.reduce(extremes), np.fmax.reduce(extremes)
        centre = complete.origin if complete.n else low
        if (unseen := np.isnan(centre)).any():
            raise NoEstimateError(f"Column {listing(labels[unseen])} has no values. Leave it out of the graph.")
        n, first, second = self.kept.sum(methodcaller("apart", names, centre))
        n, first = n + complete.n, first + complete.n * complete.offset
        second = second + complete.scatter.diagonal() + complete.n * complete.offset**2
        variances = np.where((low == high) & (not complete.n), 0, second / n - (first / n) ** 2)
        frame = Moments(2, centre, first / n, np.diag(2 * variances), labels).sample()
        self.shown = float(n.mean()) / self.cases
        self._centre, self._scales = np.asarray(frame.mean), frame.scales
        mean = (complete.origin - self._centre + complete.offset) / self._scales if complete.n else 0 * centre
        products = complete.scatter / np.outer(self._scales, self._scales) + complete.n * np.outer(mean, mean)
        self._known = np.concatenate([[complete.n], complete.n * mean, products.ravel()])

    def never_together(self) -> Ints:
        """The entries of the graph whose two variables no row shows."""
        weights = self.kept.sum(methodcaller("together", self._names)) + self.complete.n
        return np.flatnonzero(weights[self.pattern] == 0)

    def step(self, parameters: Floats) -> Point:
        size, n = len(self._names), self.complete.n
        shift, precision = parameters[:size], self.pattern.fill(np.zeros((size, size)), parameters[size:])
        normal = Normal(self._names, self._centre, self._scales, shift, precision)
        known = n * (normal.log_determinant - size * LOG_2PI - 2 * np.log(self._scales).sum())
        known -= (
            self._known[1 + size :] @ precision.ravel()
            + (n * shift - 2 * self._known[1 : 1 + size]) @ precision @ shift
        )
        found = self.kept.sum(methodcaller("expect", normal))
        sums = self._known + found[:-1]
        estimate = self.maximise(sample := self._sample(sums))
        if (tight := estimate.model.solution.fit.precision.diagonal() > _COLLAPSING).any():
            raise NoEstimateError(
                f"No estimate exists: where they are seen together, {listing(sample.labels[tight])} are collinear. Add "
                "rows, remove edges, or drop a variable that others determine."
            )
        ratios = self._scales / sample.scales
        entries = (
            estimate.model.solution.fit.precision[self.pattern]
            * ratios[self.pattern.rows]
            * ratios[self.pattern.columns]
        )
        return Point(parameters, found[-1] + known / 2, estimate, np.append(sums[1 : 1 + size] / sums[0], entries))

    def leap(self, before: Point, after: Point, reach: float) -> tuple[Floats, float]:
        diagonal = after.parameters[len(self._names) :][: len(self._names)]
        weights = np.append(diagonal, 1 / (diagonal[self.pattern.rows] * diagonal[self.pattern.columns]))
        return extrapolated(np.array([before.parameters, after.parameters, after.improved]), weights, reach)

    def start(self, rng: np.random.Generator | None) -> Floats:
        return np.append(np.zeros(len(self._names)), self.pattern.rows == self.pattern.columns)

    def restarts(self) -> tuple[int, int]:
        return 0, 0

    def result(self, point: Point) -> tuple[Any, Any]:
        point.expected.model.warn_if_unfinished()
        return point.expected.model, point.expected.expected

    def _sample(self, sums: Floats) -> Sample:
        size, n = len(self._names), sums[0]
        mean = sums[1 : 1 + size] / n
        scatter = (sums[1 + size :].reshape(size, size) - n * np.outer(mean, mean)) * np.outer(
            self._scales, self._scales
        )
        return Moments(n, self._centre, mean * self._scales, scatter, self.complete.labels).sample()

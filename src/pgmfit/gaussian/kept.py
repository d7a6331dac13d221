"""The rows of numbers that a fit keeps: those with gaps, and under survey weights all of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from pgmfit.core.types import Floats
from pgmfit.learning.kept import Patterns, patterns_of
from pgmfit.learning.model import WeightedRows
from pgmfit.rows.variables import gaps_in

_ROWS_PER_STAND_IN = 4
_FEWEST_CONDENSED = 200


class Posterior(Protocol):
    """What some parameters say about the gaps of some rows."""

    log_likelihoods: Floats

    def sums(self, weights: Floats) -> Floats:
        """The expected sufficient statistics, flat. They are linear in the weights, which may be negative."""


@dataclass(frozen=True)
class KeptNumbers(ABC):
    """A *point* is a model's parameters, with a method `scores` that turns sums into slopes of the log-likelihood."""

    rows: Floats
    weights: Floats
    squares: Floats | None
    """Under survey weights, their squares."""

    @abstractmethod
    def posterior(self, point: Any, *, whole: bool = False) -> Posterior:
        """Of what the fit's own sums leave out; or of the `whole` rows, which only survey weights need."""

    def scaled(self, factor: float) -> Self:
        squares = None if self.squares is None else self.squares * factor**2
        return replace(self, weights=self.weights * factor, squares=squares)

    def patterns(self) -> Patterns:
        return patterns_of(np.isnan(self.rows), self.weights)

    def expect(self, point: Any) -> Floats:
        """The sums, followed by the log-likelihood."""
        found = self.posterior(point)
        return np.append(found.sums(self.weights), self.weights @ found.log_likelihoods)

    def score_changes(self, point: Any, nudged: Sequence[Any]) -> Floats:
        """How the scores at `point` change when the gaps are weighed at each of the `nudged` ones."""
        centre = self.posterior(point).sums(self.weights)
        return np.array([point.scores(self.posterior(other).sums(self.weights) - centre) for other in nudged])

    def score_scatter(self, point: Any, nudged: Sequence[Any]) -> Floats:
        """The sum over rows of squared weight * scores * the change in log-likelihood, for each nudged point."""
        assert self.squares is not None
        centre = self.posterior(point, whole=True)
        changes = (self.posterior(other, whole=True).log_likelihoods - centre.log_likelihoods for other in nudged)
        return np.array([point.scores(centre.sums(self.squares * change)) for change in changes])


def without_blanks(rows: WeightedRows) -> WeightedRows:
    """A row that is all gaps would otherwise count in BIC, and in the test's allowance for few rows."""
    blank = np.arange(len(rows.rows[0]))
    for line in rows.rows:
        cells = line if len(blank) == len(line) else line[blank]
        if not len(blank := blank[gaps_in(cells)]):
            return rows
    weights = np.ones(len(rows.rows[0])) if rows.weights is None else rows.weights.copy()
    weights[blank] = 0
    return rows._replace(weights=weights)


def rows_to_keep(given: WeightedRows, chosen: Any) -> tuple[Floats, Floats, Floats | None]:
    """The chosen rows, their weights, and the squares of survey weights."""
    rows = np.array([line.take(chosen) for line in given.rows], float)
    weights = np.ones(len(chosen)) if given.weights is None else given.weights[chosen]
    return rows, weights, weights**2 if given.is_survey else None


def condensed(
    rows: Floats, weights: Floats, kinds: Any, are_normal: Any, n_codes: int = 0
) -> tuple[Floats, Floats, Any]:
    """Fewer rows with the same likelihood, and for each the position of a row that it stands for.

    Rows of one of the `kinds`, which are a column of bytes each, have the same gaps and states. If they `are_normal`,
    only their mean and covariance count. So where there are many, two points on each principal axis stand in for them.
    """
    if len(weights) < _FEWEST_CONDENSED:
        return rows, weights, np.arange(len(weights))
    keys = np.ascontiguousarray(kinds.T).view(f"V{len(kinds)}").ravel()
    _, firsts, groups, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    least = np.maximum(2 * _ROWS_PER_STAND_IN * (~np.isnan(rows[n_codes:, firsts])).sum(axis=0), _FEWEST_CONDENSED)
    is_many = (sizes >= least) & np.broadcast_to(are_normal, len(keys))[firsts]
    origins = np.flatnonzero(~is_many[groups])
    parts = [(rows[:, origins], weights[origins], origins)]
    order, ends = np.argsort(groups, kind="stable"), sizes.cumsum()
    for group in np.flatnonzero(is_many):
        members, first = order[ends[group] - sizes[group] : ends[group]], rows[:, firsts[group]]
        shown = n_codes + np.flatnonzero(~np.isnan(first[n_codes:]))
        offsets = _axis_points(rows[np.ix_(shown, members)] - first[shown, None], weights[members])
        points = np.repeat(first[:, None], count := offsets.shape[1], axis=1)
        points[shown] += offsets
        parts.append((points, np.full(count, weights[members].sum() / count), np.full(count, firsts[group])))
    rows, weights, origins = (np.concatenate(part, axis=-1) for part in zip(*parts))
    return rows, weights, origins


def _axis_points(lines: Floats, weights: Floats) -> Floats:
    """Points of equal weight, with these rows' mean and covariance."""
    if not len(lines):
        return np.zeros((0, 1))
    shares = weights / weights.sum()
    mean = (lines @ shares)[:, None]
    covariance = ((lines - mean) * shares) @ (lines - mean).T
    scales = np.sqrt(covariance.diagonal())[:, None]
    safe = np.where(scales > 0, scales, 1)
    variances, axes = np.linalg.eigh(covariance / safe / safe.T)
    reach = scales * axes * np.sqrt(len(lines) * np.maximum(variances, 0))
    return mean + np.hstack([reach, -reach])


def gathered(items: Iterable[KeptNumbers]) -> tuple[Floats, Floats, Floats | None]:
    """All their rows, weights and squares."""
    parts = zip(*((item.rows, item.weights, item.squares) for item in items))
    rows, weights, *squares = (np.concatenate(part, axis=-1) for part in parts if part[0] is not None)
    return rows, weights, squares[0] if squares else None


def rows_record(rows: Floats, weights: Floats, squares: Floats | None) -> dict[str, Any]:
    cells = np.where(np.isnan(rows.T), None, rows.T)  # type: ignore[call-overload]
    return {"cells": cells, "weights": weights, "squares": squares}


def rows_from(record: dict[str, Any], size: int) -> tuple[Floats, Floats, Floats | None]:
    weights = np.array(record["weights"], float)
    squares = None if record["squares"] is None else np.array(record["squares"], float).reshape(len(weights))
    return np.array(record["cells"], float).reshape(len(weights), size).T.copy(), weights, squares

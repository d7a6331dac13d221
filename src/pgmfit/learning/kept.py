"""The rows that a fit keeps: those with gaps, and under survey weights or with gates all of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any

import numpy as np

from pgmfit.core.types import Bools, Codes, Floats, Place
from pgmfit.inference.families import sums_by_row
from pgmfit.inference.rows import GatedFamilies, OpenFamilies, open_families
from pgmfit.learning.engines import arrays
from pgmfit.learning.model import Statistics
from pgmfit.networks.structure import Structure
from pgmfit.rows.codes import GAP

_NUDGE = 1e-6
"""The step of a finite difference in the log-probabilities."""
MOST_PATTERNS = 500

Patterns = list[tuple[list[int], float]]
"""Which variables are missing together, and in how many cases."""


@dataclass(frozen=True)
class KeptRows:
    structure: Structure
    codes: Codes
    weights: Floats
    squares: Floats | None
    """Under survey weights, their squares; a row that stands for several respondents has the sum."""
    families: OpenFamilies | GatedFamilies

    @property
    def nbytes(self) -> int:
        return self.families.nbytes + self.codes.nbytes + self.weights.nbytes

    def scaled(self, factor: float) -> "KeptRows":
        squares = None if self.squares is None else self.squares * factor**2
        families = self.families.scaled(factor)
        return replace(self, weights=self.weights * factor, squares=squares, families=families)

    def expect(self, log_tables: Floats) -> Floats:
        return self.families.expect(log_tables)

    def count_covariance(self, log_tables: Floats, directions: Floats) -> Floats:
        """The covariance of the counts, given what was observed, times each direction. It is their slope."""
        centre = self.expect(log_tables)
        return np.array([(self.expect(log_tables + v * h) - centre)[:-1] / h for v, h in _nudges(directions)])

    def gate_covariances(self, log_tables: Floats, nodes: list[int]) -> Floats:
        assert isinstance(self.families, GatedFamilies)
        return self.families.whole.count_covariances(log_tables, self.weights, nodes)

    def score_scatter(self, log_tables: Floats, directions: Floats) -> Floats:
        """The sum over rows of squared weight * counts * (counts . direction), for each direction."""
        assert self.squares is not None
        centre = self.families.by_row(log_tables)
        weights = self.squares * np.array(
            [
                sums_by_row(self.structure, v, self.codes) + (self.families.by_row(log_tables + v * h) - centre) / h
                for v, h in _nudges(directions)
            ]
        )
        complete = [arrays.count(self.structure, self.codes, line) for line in weights]
        return self.families.counts_under(log_tables, weights) + complete

    def survey_sums(self) -> Floats:
        """Per cell: the squares and the weights, with gaps spread evenly; and the complete families' squares."""
        lines = np.array([self.squares, self.weights])
        complete = [arrays.count(self.structure, self.codes, line) for line in lines]
        return np.vstack([self.families.counts_under(np.log(self.structure.uniform), lines) + complete, complete[0]])

    def patterns(self) -> Patterns:
        return patterns_of(self.codes == GAP, self.weights)


def keep_rows(
    structure: Structure, codes: Codes, weights: Floats, squares: Floats | None, place: Place
) -> Iterator[KeptRows]:
    for span, families in open_families(structure, codes, weights, place, by_row=squares is not None):
        yield KeptRows(structure, codes[:, span], weights[span], None if squares is None else squares[span], families)


def gathered(items: Iterable[KeptRows]) -> tuple[Codes, Floats, Floats | None]:
    """The distinct rows, sorted, with their weights and squares."""
    parts = [(item.codes, item.weights, item.squares) for item in items]
    codes, *amounts = (np.concatenate(part, axis=-1) for part in zip(*parts) if part[0] is not None)
    codes, amounts = distinct_rows(codes, amounts)
    return codes, amounts[0], amounts[1] if len(amounts) > 1 else None


def distinct_rows(codes: Codes | Bools, amounts: list[Floats]) -> tuple[Any, list[Floats]]:
    as_bytes = np.ascontiguousarray(codes.T).view(f"V{codes.itemsize * len(codes)}").ravel()
    _, firsts, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return codes[:, firsts], [np.bincount(inverse, amount).astype(float) for amount in amounts]


def patterns_of(gaps: Bools, weights: Floats) -> Patterns:
    missing, (totals,) = distinct_rows(gaps, [weights])
    return [(np.flatnonzero(missing[:, row]).tolist(), weight) for row, weight in zip(*_thinned(totals))]


def gap_patterns(statistics: Statistics) -> Patterns:
    kept = statistics.kept
    at_hand = kept.sum(methodcaller("patterns")) if kept and kept.is_available else []
    return thinned(statistics.sums.patterns + at_hand)


def thinned(patterns: Patterns) -> Patterns:
    """At most a few hundred patterns, which stand for all of them."""
    totals: dict[tuple[int, ...], float] = {}
    for nodes, weight in sorted(pattern for pattern in patterns if pattern[0] and pattern[1] > 0):
        totals[tuple(nodes)] = totals.get(tuple(nodes), 0) + weight
    listed = list(totals)
    return [(list(listed[i]), weight) for i, weight in zip(*_thinned(np.array([*totals.values()])))]


def _thinned(weights: Floats) -> tuple[list[int], list[float]]:
    """A systematic sample in proportion to the weights."""
    if len(weights) <= MOST_PATTERNS:
        return list(range(len(weights))), weights.tolist()
    step = weights.sum() / MOST_PATTERNS
    chosen, times = np.unique(
        np.searchsorted(weights.cumsum(), (np.arange(MOST_PATTERNS) + 0.5) * step), return_counts=True
    )
    return chosen.tolist(), (times * step).tolist()


def _nudges(directions: Floats) -> Iterator[tuple[Floats, float]]:
    return ((direction, _NUDGE / (np.abs(direction).max() or 1)) for direction in directions)

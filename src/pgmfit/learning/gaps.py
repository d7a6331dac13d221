"""A discrete network's rows with gaps: what can be counted of them at once, and EM for the rest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np

from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Bools, Floats, Ints, Place
from pgmfit.inference.families import logarithm
from pgmfit.inference.rows import log_likelihoods
from pgmfit.learning.em import STARTS, Point, extrapolated
from pgmfit.learning.engines import ENGINES, arrays
from pgmfit.learning.gate_start import with_likeliest_gates
from pgmfit.learning.kept import KeptRows, Patterns, keep_rows
from pgmfit.learning.model import WeightedRows
from pgmfit.learning.survey import Units
from pgmfit.networks.align import has_twins, largest_first, relabelled
from pgmfit.networks.convert import random_tables
from pgmfit.networks.structure import Structure
from pgmfit.readers.scan import Kept
from pgmfit.rows.codes import GAP
from pgmfit.rows.forced import states_of

if TYPE_CHECKING:
    from pgmfit.learning.network import NetworkModel

_CHALLENGERS = 2
"""If this many random starts do no better than the complete families' estimate, that estimate stands."""
_LEAST_COMPLETE_SHARE = 0.1
"""A table with a smaller share of complete cases is as open to local optima as one with none."""
_ROOM = 0.01
"""Cases that keep a start off the boundary."""


@dataclass(frozen=True)
class Counts:
    observed: Floats
    """Of the families without a gap."""
    gaps: Ints
    """Per variable, the rows in which it is unknown."""
    engine: str = "numpy"
    blank_weight: float = 0.0
    """The weight of the rows that are all gaps. They say nothing, so EM never sees them."""
    seen_beside_gaps: frozenset[tuple[int, int]] = frozenset()
    """Nodes and states that were seen, though `observed` may not show it."""
    stand_ins: Floats | float = 0.0
    """Counts that take the place of rows with gaps that are no longer at hand."""
    held_prior: Floats | float = 0.0
    """The pseudo-counts that those go with."""
    patterns: Patterns = field(default_factory=list)
    """The gaps of those rows."""
    missed: frozenset[int] = frozenset()
    """The variables that have a gap in some row that tells anything."""
    never_shown: frozenset[int] = frozenset()
    """Those that have a value in no such row."""
    squares: Floats | float = 0.0
    """Per cell, the sum of the squared survey weights."""
    weights: Floats | float = 0.0
    """And of the survey weights themselves."""
    observed_squares: Floats | float = 0.0
    """The part of `squares` that goes with `observed`."""
    forced: Floats | float = 0.0
    """Per variable, the weight of the rows in which it was forced."""

    @property
    def unobserved(self) -> list[int]:
        return [node for node in sorted(self.never_shown) if self.gaps[node]]

    def gapped(self, structure: Structure) -> Bools:
        """The cells of the tables that have a gap in some row, and of the gates, whose effects no row shows."""
        return structure.involving(self.missed) | structure.cells_of(structure.gates)

    def units(self, structure: Structure) -> Units:
        sums = self.weights, self.squares, self.observed, self.observed_squares
        return Units(structure, *map(np.asarray, sums))

    def scaled(self, factor: float) -> "Counts":
        amounts = {
            key: getattr(self, key) * factor for key in ("observed", "blank_weight", "stand_ins", "weights", "forced")
        }
        patterns = [(missing, weight * factor) for missing, weight in self.patterns]
        amounts |= {key: getattr(self, key) * factor**2 for key in ("squares", "observed_squares")}
        return replace(self, patterns=patterns, **amounts)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.observed + other.observed,
            self.gaps + other.gaps,
            other.engine,
            self.blank_weight + other.blank_weight,
            self.seen_beside_gaps | other.seen_beside_gaps,
            self.stand_ins + other.stand_ins,
            np.where(self.held_prior, self.held_prior, other.held_prior),
            self.patterns + other.patterns,
            self.missed | other.missed,
            self.never_shown & other.never_shown,
            self.squares + other.squares,
            self.weights + other.weights,
            self.observed_squares + other.observed_squares,
            self.forced + other.forced,
        )


def count_rows(
    structure: Structure, rows: WeightedRows, place: Place, engine: str, possible: Floats | None
) -> tuple[Counts, int, Iterable[KeptRows]]:
    """The engine counts the complete rows. `possible` are tables with the fixed ones' zeros, if there are any."""
    counts, n_open, kept = _counted(structure, rows, place, engine, possible)
    if rows.is_survey and (kept := list(kept)):
        squares, weights, observed_squares = np.sum([item.survey_sums() for item in kept], axis=0)
        counts = replace(counts, squares=squares, weights=weights, observed_squares=observed_squares)
    return counts, n_open, kept


def _counted(
    structure: Structure, rows: WeightedRows, place: Place, engine: str, possible: Floats | None
) -> tuple[Counts, int, Iterable[KeptRows]]:
    codes, weights, is_survey = rows
    tells = codes.size and (weights is None or weights.any())
    count = partial(arrays.outside_gates, ENGINES[engine] if tells else arrays.count)
    if codes.min(initial=0) >= 0 and not structure.gates:
        unshown = frozenset(() if tells else range(len(codes)))
        counts = Counts(count(structure, codes, weights), np.zeros(len(codes), int), engine, never_shown=unshown)
        return counts, 0, _kept(structure, rows, np.arange(codes.shape[1]), place, None) if is_survey else ()
    unknown, cases = codes == GAP, np.ones(codes.shape[1]) if weights is None else weights
    any_gap, blank, irregular = unknown.any(axis=0), unknown.all(axis=0), codes.min(axis=0) < 0
    if engine == "pandas" and any_gap.any():
        row = int(any_gap.argmax())
        raise PgmfitError(
            f"The crosstab learner needs complete rows, but {structure.names[unknown[:, row].argmax()]!r} is "
            f"missing in {place(row)}. Use engine='numpy' or engine='pyagrum', which run EM."
        )
    if engine != "numpy" and cases[~irregular].any():
        observed = count(structure, codes[:, ~irregular], cases[~irregular])
        observed += arrays.count(structure, codes[:, irregular], cases[irregular])
    else:
        observed = arrays.count(structure, codes, weights)
    is_open = (any_gap | bool(structure.gates)) & ~blank & (cases > 0)
    kept = np.flatnonzero((is_open | is_survey) & ~blank & (cases > 0))
    forced = np.einsum("vr,r->v", codes < GAP, cases) if codes.min(initial=0) < GAP else 0.0
    seen = frozenset(
        (node, state)
        for node in range(len(codes))
        if node not in structure.gates and not structure.rows(observed, node).any(axis=0).all()
        for state in np.unique(states_of(codes[node, cases > 0])).tolist()
        if state >= 0
    )
    gaps, silent = np.count_nonzero(unknown, axis=1), blank | (cases == 0)
    real = gaps - np.count_nonzero(unknown[:, silent], axis=1)
    missed, unshown = (frozenset(np.flatnonzero(nodes).tolist()) for nodes in (real, real == np.sum(~silent)))
    counts = Counts(
        observed, gaps, engine, float(cases[blank].sum()), seen, missed=missed, never_shown=unshown, forced=forced
    )
    return counts, int(np.count_nonzero(is_open)), _kept(structure, rows, kept, place, possible)


def _kept(
    structure: Structure, rows: WeightedRows, chosen: Ints, place: Place, possible: Floats | None
) -> Iterator[KeptRows]:
    (codes, weights, is_survey), done = rows.take(chosen), 0
    weights = np.ones(len(chosen)) if weights is None else weights
    for item in keep_rows(
        structure, codes, weights, weights**2 if is_survey else None, lambda i: place(int(chosen[i]))
    ):
        if possible is not None and np.isneginf(item.expect(logarithm(possible))[-1]):
            row = chosen[done + log_likelihoods(structure, possible, item.codes, place).argmin()]
            raise PgmfitError(
                f"The fixed tables, kept zeros or aggregators give probability 0 to {place(int(row))}, whatever its "
                "gaps hold. Correct the row, or take the node out of fixed= or models=."
            )
        done += len(item.weights)
        yield item


@dataclass
class NetworkProblem:
    """Maximise the log-likelihood of what was observed, plus sum(pseudo * log(tables))."""

    model: "NetworkModel"
    counts: Counts
    known: Floats
    """The counts that need no inference."""
    pseudo: Floats
    kept: Kept
    cases: float
    tol: float
    max_iter: int

    def step(self, parameters: Floats) -> Point:
        return self.point(parameters, self.kept.sum(methodcaller("expect", logarithm(parameters))))

    def point(self, parameters: Floats, found: Floats) -> Point:
        """Given the counts that the open rows expect, followed by their log-likelihood."""
        nodes, log_tables = self.model.nodes, logarithm(parameters)
        counts = self.known + found[:-1]
        # A fixed zero that complete rows contradict would only add a constant -inf.
        terms = self.known + self.pseudo * nodes.free
        scored = (terms > 0) & (nodes.free | (parameters > 0))
        objective = float(found[-1] + (terms[scored] * log_tables[scored]).sum())
        return Point(parameters, objective, counts, nodes.maximise(counts + self.pseudo, parameters))

    def leap(self, before: Point, after: Point, reach: float) -> tuple[Floats, float]:
        """It works on square roots.

        Any real vector squares to valid probabilities, and distances between roots, weighted by the cases in each
        row, are the ones that the likelihood feels.
        """
        structure = self.model.structure
        path = np.sqrt([before.parameters, after.parameters, after.improved])
        roots, length = extrapolated(path, structure.row_totals(after.expected + self.pseudo), reach)
        tables = structure.normalised(roots**2)
        return np.where(self.model.nodes.learned, tables, after.parameters), length

    def start(self, rng: np.random.Generator | None) -> Floats:
        structure = self.model.structure
        if rng is None and (given := self.model.start) is not None:
            # A zero would stay one for ever, and could make a row impossible.
            return self.model.nodes.maximise(given + 1e-6 * (not given[self.model.nodes.free].all()), self.model.values)
        guess = structure.uniform * bool(self.counts.missed) if rng is None else 2 * random_tables(structure, rng)
        tables = self.model.nodes.maximise(self.known + self.pseudo + guess * self._guessed, self.model.values)
        return self.with_likeliest_gates(tables) if rng is None else tables

    def with_likeliest_gates(self, tables: Floats) -> Floats:
        """Rows with gaps may need what the others do not, so beside them no effect begins at 0."""
        prior = np.maximum(self.known + self.pseudo, 0) + _ROOM * bool(self.counts.missed)
        return with_likeliest_gates(self.model.nodes, tables, prior, self.kept)

    @property
    def _guessed(self) -> Floats:
        """A node model takes its guess where it takes a prior, unless it is to start at random."""
        return np.where(self.model.structure.involving(self.counts.unobserved), 1, self.model.nodes.prior_shape)

    def restarts(self) -> tuple[int, int]:
        """States and rows that have no complete case start alike, and EM can rest on that symmetry for ever."""
        structure, nodes = self.model.structure, self.model.nodes
        free = nodes.free & (~structure.cells_of(structure.gates) | structure.involving(self.counts.unobserved))
        known = nodes.pooled(self.known)
        start = self.model.start
        is_open = start is None or any(has_twins(structure, start, node) for node in self.counts.unobserved)
        starts = self.model.starts or STARTS * is_open
        if np.any(self.counts.stand_ins):  # those have settled what each state means
            return 0, 0
        least = _LEAST_COMPLETE_SHARE * (self.cases - self.counts.forced)
        if (free & structure.per_cell(structure.table_sums(known) < least)).any():
            return starts, starts
        lacking = ((structure.row_totals(known) == 0) & ~nodes.shaped) | (structure.state_totals(known) == 0)
        return (_CHALLENGERS, starts) if (free & lacking).any() else (0, 0)

    def orders(self, point: Point) -> dict[int, Ints]:
        """Of the states that only EM has numbered."""
        is_settled = np.any(self.counts.stand_ins) or self.model.start is not None
        swappable = {} if is_settled else self.model.exchangeable(self.counts)
        return largest_first(self.model.structure, point.expected, swappable)

    def result(self, point: Point) -> tuple["NetworkModel", Floats]:
        return self.relabelled(point, self.orders(point))

    def relabelled(self, point: Point, orders: dict[int, Ints]) -> tuple["NetworkModel", Floats]:
        structure = self.model.structure
        tables, expected = (relabelled(structure, flat, orders) for flat in (point.improved, point.expected))
        return replace(self.model, values=tables, start=None if self.model.start is None else tables), expected

"""Exact answers for a mixed network's rows with gaps, and the form in which a fit keeps them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Codes, Floats, Place
from pgmfit.gaussian.kept import KeptNumbers, condensed
from pgmfit.inference.circuit import Circuit
from pgmfit.inference.families import sums_by_row
from pgmfit.inference.plan import Factors, Plan, plans
from pgmfit.inference.rows import OpenFamilies, add_roots, last_posteriors
from pgmfit.learning.engines import arrays
from pgmfit.mixed.layout import Layout
from pgmfit.mixed.pieces import Pieces
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.solved import Solved
from pgmfit.mixed.terms import Terms

_SPAN_CELLS = 2**21


class MixedPoint(NamedTuple):
    """Its sums are the tables' counts, followed by the regressions' sums about their anchors."""

    log_tables: Floats
    regressions: Regressions

    def scores(self, sums: Floats) -> Floats:
        """Slopes in the logarithms of the tables, and in `theta`."""
        size = len(self.log_tables)
        return np.append(sums[:size], self.regressions.scores(sums[size:]))


def planned(
    layout: Layout,
    rows: Floats,
    place: Place,
    *,
    asked: Collection[int] = (),
    forced: Collection[int] = (),
    scopes: tuple[tuple[int, ...], ...] = (),
    last: int | None = None,
    whole: bool = False,
) -> Iterator[tuple[slice, Plan, Terms]]:
    """Successive spans of the rows, for the families that have a gap; or with `whole`, for every regression too.

    A family counts only if something is known or `asked` at or below it, and never if its node is `forced`. Further
    factors with these `scopes` follow the tables. The discrete variable `last` is summed out last.
    """
    discrete, shift = layout.discrete, layout.variables.n_discrete
    factors = Factors(discrete.cards, discrete.families + scopes)
    ties = tuple(
        tuple({switch for member in (node, *parents) for switch in layout.switches[member]})
        for node, parents in enumerate(layout.parents)
    )
    for outer in spans(rows.shape[1], _SPAN_CELLS // len(rows)):
        codes, numbers = layout.variables.codes(rows[:, outer]), rows[shift:, outer]
        needed, missing = _needed(layout, ~np.isnan(rows[:, outer]), asked, forced), np.isnan(numbers)
        used = needed[shift:] if whole else needed[shift:] & _touched(layout, codes, missing)
        counted = np.vstack([needed[:shift], np.ones((len(scopes), codes.shape[1]), bool)])

        def own(
            span: slice, rank: dict[int, int], parts: tuple[Codes, Bools, Bools] = (codes, missing, used)
        ) -> Pieces:
            return Pieces(layout, parts[0][:, span], parts[1][:, span], parts[2][:, span], rank)

        def place_within(row: int, start: int = outer.start) -> str:
            return place(start + row)

        for span, plan in plans(factors, codes, place_within, needed=counted, last=last, own=own, ties=ties):
            assert isinstance(plan.own, Pieces)
            terms = Terms(plan.own, codes[:, span], numbers[:, span], lists_unknowns=bool(asked))
            yield slice(outer.start + span.start, outer.start + span.stop), plan, terms


def _needed(layout: Layout, marked: Bools, asked: Collection[int], forced: Collection[int]) -> Bools:
    shift, discrete = layout.variables.n_discrete, layout.discrete
    marked[list(asked)] = True
    sources = [
        *((shift + i, [*layout.switches[i], *(shift + p for p in layout.parents[i])]) for i in reversed(layout.order)),
        *((i, list(discrete.parents[i])) for i in reversed(discrete.order)),
    ]
    for node, parents in sources:
        marked[node] &= node not in forced
        for parent in parents:
            marked[parent] |= marked[node]
    return marked


def _touched(layout: Layout, codes: Codes, missing: Bools) -> Bools:
    """The families that have a gap."""
    touched = missing.copy()
    for line, parents, switches in zip(touched, layout.parents, layout.switches):
        for parent in parents:
            line |= missing[parent]
        for switch in switches:
            line |= codes[switch] < 0
    return touched


class Posterior:
    """Of rows under one point. `leaves` are the logarithms of further factors."""

    def __init__(self, families: OpenFamilies, solved: Solved, leaves: Floats, counted: Bools | None = None) -> None:
        self._families, self.solved, self._counted, self._size = families, solved, counted, len(leaves)
        self._conditionals: list[Floats] = []
        instances = solved.log_likelihoods if counted is None else solved.log_likelihoods * counted
        values = families.circuit.forward(np.append(leaves, instances), self._conditionals)
        self.log_likelihoods = families.members @ values[families.roots]

    def cases(self, weights: Floats) -> tuple[Floats, Floats]:
        """The expected counts of the factors' cells, and of the instances."""
        families = self._families
        found = families.circuit.backward(self._conditionals, families.roots, families.members.T @ weights)
        return found[: self._size], found[self._size :] * (True if self._counted is None else self._counted)

    def sums(self, weights: Floats) -> Floats:
        counts, instances = self.cases(weights)
        return np.append(counts, self.solved.sums(instances))


class _WithCompleteTables:
    def __init__(self, inner: Posterior, layout: Layout, rows: Floats, log_tables: Floats) -> None:
        self._inner, self._structure, self._codes = inner, layout.discrete, layout.variables.codes(rows)
        self.log_likelihoods = inner.log_likelihoods + sums_by_row(self._structure, log_tables, self._codes)

    def sums(self, weights: Floats) -> Floats:
        sums = self._inner.sums(weights)
        sums[: self._structure.size] += arrays.count(self._structure, self._codes, weights)
        return sums


@dataclass(frozen=True)
class MixedRows(KeptNumbers):
    families: OpenFamilies
    terms: Terms

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.terms.nbytes + self.families.nbytes + 12 * self.families.members.nnz

    def posterior(self, point: MixedPoint, *, whole: bool = False) -> Posterior | _WithCompleteTables:
        counted = None if whole or self.squares is None else self.terms.is_open
        found = Posterior(self.families, Solved(self.terms, point.regressions), point.log_tables, counted)
        return _WithCompleteTables(found, point.regressions.layout, self.rows, point.log_tables) if whole else found


def kept_rows(
    layout: Layout, rows: Floats, weights: Floats, squares: Floats | None, place: Place
) -> Iterator[MixedRows]:
    origins = np.arange(len(weights))
    if squares is None:
        codes = layout.variables.codes(rows)
        kinds = np.vstack(
            [np.packbits(np.isnan(rows), axis=0), codes.astype(np.uint8), (codes.astype(int) >> 8).astype(np.uint8)]
        )
        switches = sorted({switch for listed in layout.switches for switch in listed})
        rows, weights, origins = condensed(rows, weights, kinds, (codes[switches] >= 0).all(axis=0), len(codes))
    for span, plan, terms in planned(layout, rows, lambda row: place(int(origins[row])), whole=squares is not None):
        families = OpenFamilies.of(plan, weights[span], by_row=True)
        yield MixedRows(
            rows[:, span].copy(), weights[span], None if squares is None else squares[span], families, terms
        )


def _of_complete_families(point: MixedPoint, rows: Floats) -> Floats:
    layout = point.regressions.layout
    codes = layout.variables.codes(rows)
    return sums_by_row(layout.discrete, point.log_tables, codes) + point.regressions.log_densities(
        codes, rows[len(codes) :]
    )


def log_likelihoods(point: MixedPoint, rows: Floats, place: Place) -> Floats:
    totals = _of_complete_families(point, rows)
    for span, plan, terms in planned(point.regressions.layout, rows, place) if np.isnan(rows).any() else ():
        leaves = np.append(point.log_tables, Solved(terms, point.regressions).log_likelihoods)
        add_roots(totals[span], plan, Circuit(plan).forward(leaves))
    return totals


def moments(posterior: Posterior, terms: Terms, variable: int) -> tuple[Floats, Floats]:
    """Each row's mean and standard deviation of a continuous variable that was asked for."""
    unknowns, solved, n = terms.unknowns, posterior.solved, len(posterior.log_likelihoods)
    chosen = np.flatnonzero(unknowns.variables == variable)
    rows, chances = unknowns.rows[chosen], posterior.cases(np.ones(n))[1][unknowns.instances[chosen]]
    centres = np.bincount(rows, chances * solved.bases[chosen], n)
    apart = solved.bases[chosen] - centres[rows] + solved.offsets[chosen]
    means = np.bincount(rows, chances * apart, n)
    squares = solved.covariances[unknowns.diagonals[chosen]] + (apart - means[rows]) ** 2
    return np.add(centres, means, dtype=float), np.sqrt(np.bincount(rows, chances * squares, n))


def predictions(point: MixedPoint, rows: Floats, node: int, place: Place) -> tuple[Floats, Bools]:
    layout, totals = point.regressions.layout, _of_complete_families(point, rows)
    is_discrete = node < layout.variables.n_discrete
    out = np.empty((rows.shape[1], layout.discrete.cards[node] if is_discrete else 2))
    for span, plan, terms in planned(layout, rows, place, asked=[node], last=node if is_discrete else None):
        solved = Solved(terms, point.regressions)
        if is_discrete:
            out[span] = last_posteriors(plan, np.append(point.log_tables, solved.log_likelihoods), totals[span])
        else:
            posterior = Posterior(OpenFamilies.of(plan, np.ones(len(out[span])), by_row=True), solved, point.log_tables)
            out[span].T[:] = moments(posterior, terms, node - layout.variables.n_discrete)
            totals[span] += posterior.log_likelihoods
    out[impossible := np.isneginf(totals)] = np.nan
    return out, impossible


def completions(point: MixedPoint, rows: Floats, place: Place) -> tuple[Floats, Bools]:
    """The jointly most probable states, and then the numbers' means given those."""
    layout, totals, filled = point.regressions.layout, _of_complete_families(point, rows), rows.copy()
    codes = layout.variables.codes(rows)
    for span, plan, terms in planned(layout, rows, place, asked=range(len(codes))) if (codes < 0).any() else ():
        leaves = np.append(point.log_tables, Solved(terms, point.regressions).log_likelihoods)
        add_roots(totals[span], plan, Circuit(plan).maximise(plan, leaves, codes[:, span]))
    filled[: len(codes)] = codes
    for span, _, terms in planned(layout, filled.copy(), place, asked=range(len(codes), len(rows))):
        solved, (variables, at, _, _) = Solved(terms, point.regressions), terms.unknowns
        filled[len(codes) + variables, span.start + at] = solved.bases + solved.offsets
    return np.where(impossible := np.isneginf(totals), rows, filled), impossible

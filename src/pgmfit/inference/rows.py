"""Exact answers for rows with gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from pgmfit.core.types import Bools, Codes, Floats, Ints, Place
from pgmfit.inference.chains import Chains
from pgmfit.inference.circuit import Circuit, roots_of
from pgmfit.inference.families import logarithm, sums_by_row
from pgmfit.inference.gated_rows import ChainedRows, chained_rows
from pgmfit.inference.gates import WholeGates
from pgmfit.inference.plan import Factors, Plan, compact, plans
from pgmfit.networks.structure import Network, Structure
from pgmfit.rows.codes import GAP
from pgmfit.rows.forced import states_of


@dataclass
class OpenFamilies:
    """The families with a gap in some weighted rows, ready for many E-steps."""

    circuit: Circuit
    roots: Ints
    weights: Floats
    members: Any = None
    """If asked for, a sparse matrix of which roots each row has."""

    @classmethod
    def of(cls, plan: Plan, weights: Floats, *, by_row: bool) -> "OpenFamilies":
        from scipy.sparse import csr_array

        circuit = Circuit(plan, reused=True)
        rows, addresses = roots_of(plan)
        positions, roots = compact(addresses, circuit.n_values)
        members = csr_array((np.ones(len(rows)), (rows, positions)), (len(weights), len(roots))) if by_row else None
        return cls(circuit, roots, np.bincount(positions, weights[rows]).astype(float), members)

    @property
    def nbytes(self) -> int:
        return self.circuit.nbytes + self.roots.nbytes + self.weights.nbytes

    def scaled(self, factor: float) -> "OpenFamilies":
        return replace(self, weights=self.weights * factor)

    def expect(self, log_tables: Floats) -> Floats:
        """The expected count of every table cell, followed by the log-likelihood."""
        conditionals: list[Floats] = []
        values = self.circuit.forward(log_tables, conditionals)
        counts = self.circuit.backward(conditionals, self.roots, self.weights)
        return np.append(counts, (self.weights * values[self.roots]).sum())

    def by_row(self, log_tables: Floats) -> Floats:
        """Each row's log-likelihood."""
        return self.members @ self.circuit.forward(log_tables)[self.roots]

    def counts_under(self, log_tables: Floats, weights: Floats) -> Floats:
        """The expected counts under each line of weights for the rows."""
        conditionals: list[Floats] = []
        self.circuit.forward(log_tables, conditionals)
        return np.array([self.circuit.backward(conditionals, self.roots, line) for line in weights @ self.members])


@dataclass
class GatedFamilies:
    """The same in a network with gates, together with the gates' families that have no gap."""

    whole: WholeGates
    chains: Chains
    settled: Any
    open: OpenFamilies
    weights: Floats
    """Of the rows."""

    @property
    def nbytes(self) -> int:
        return self.whole.nbytes + 12 * self.settled.nnz + self.open.nbytes + self.weights.nbytes

    def scaled(self, factor: float) -> "GatedFamilies":
        return replace(self, open=self.open.scaled(factor), weights=self.weights * factor)

    def expect(self, log_tables: Floats) -> Floats:
        found, own = self.whole.expect(log_tables, self.weights[None])[0], self.chains.log_tables(log_tables)
        rest = self.open.expect(own)
        found[:-1] += self._original((rest[:-1] + self.weights @ self.settled)[None], log_tables)[0]
        found[-1] += rest[-1] + self.weights @ (self.settled @ own)
        return found

    def by_row(self, log_tables: Floats) -> Floats:
        own = self.chains.log_tables(log_tables)
        return self.whole.by_row(log_tables) + self.settled @ own + self.open.by_row(own)

    def counts_under(self, log_tables: Floats, weights: Floats) -> Floats:
        rest = self.open.counts_under(self.chains.log_tables(log_tables), weights) + weights @ self.settled
        return self.whole.expect(log_tables, weights)[:, :-1] + self._original(rest, log_tables)

    def _original(self, counts: Floats, log_tables: Floats) -> Floats:
        return self.chains.original_counts(counts, np.exp(log_tables))


def open_families(
    structure: Structure, codes: Codes, weights: Floats, place: Place, *, by_row: bool = False
) -> Iterator[tuple[slice, OpenFamilies | GatedFamilies]]:
    if not structure.gates:
        for span, plan in _plans(structure, codes, place):
            yield span, OpenFamilies.of(plan, weights[span], by_row=by_row)
        return
    needed, leaves = np.ones(codes.shape, bool), [*structure.gates.keys() - chain(*structure.parents)]
    needed[leaves] = codes[leaves] != GAP
    for span, rows in chained_rows(structure, codes, place, needed):
        families = OpenFamilies.of(rows.plan, weights[span], by_row=by_row)
        yield (
            span,
            GatedFamilies(WholeGates(structure, codes[:, span]), rows.chains, rows.settled, families, weights[span]),
        )


def log_likelihoods(structure: Structure, tables: Floats, codes: Codes, place: Place) -> Floats:
    totals = _of_whole_families(structure, log_tables := logarithm(tables), codes)
    if codes.min(initial=0) >= 0:
        return totals
    needed = with_ancestors(structure, codes >= 0)
    if structure.gates:
        for span, rows in chained_rows(structure, codes, place, needed):
            own = _add_settled(totals[span], rows, log_tables)
            add_roots(totals[span], rows.plan, Circuit(rows.plan).forward(own))
    else:
        for span, plan in _plans(structure, codes, place, needed):
            add_roots(totals[span], plan, Circuit(plan).forward(log_tables))
    return totals


def posteriors(network: Network, codes: Codes, target: int, place: Place) -> tuple[Floats, Bools]:
    """Each row's distribution of the target, which must be all gaps; and which rows are impossible."""
    structure, log_tables = network.structure, logarithm(network.values)
    out = np.empty((codes.shape[1], structure.cards[target]))
    if structure.gates:  # each state in turn leaves whole families whole
        codes = codes.copy()
        for state, column in enumerate(out.T):
            codes[target] = state
            column[:] = log_likelihoods(*network, codes, place)
        totals: Floats = np.logaddexp.reduce(out, axis=1)
        out = np.exp(out - np.where(np.isneginf(totals), 0, totals)[:, None])
    else:
        totals, asked = sums_by_row(structure, log_tables, codes), codes >= 0
        asked[target] = True
        for span, plan in _plans(structure, codes, place, with_ancestors(structure, asked), target):
            out[span] = last_posteriors(plan, log_tables, totals[span])
    impossible = np.isneginf(totals)
    out[impossible] = np.nan
    return out, impossible


def last_posteriors(plan: Plan, log_tables: Floats, totals: Floats) -> Floats:
    """Each row's distribution of the variable that is summed out last. Their log-likelihoods are added to `totals`."""
    conditionals: list[Floats] = []
    add_roots(totals, plan, Circuit(plan).forward(log_tables, conditionals))
    last = plan.buckets[-1].messages
    return conditionals[-1].T[last.cases[np.argsort(last.rows)]]


def completions(network: Network, codes: Codes, place: Place) -> tuple[Codes, Bools]:
    """Each row's jointly most probable completion; and which rows are impossible, and left as they were."""
    structure, log_tables = network.structure, logarithm(network.values)
    totals, filled = _of_whole_families(structure, log_tables, codes), states_of(codes).copy()
    if structure.gates:
        for span, rows in chained_rows(structure, codes, place, np.ones(codes.shape, bool), links_first=True):
            own, links = _add_settled(totals[span], rows, log_tables), range(len(codes), len(rows.codes))
            add_roots(totals[span], rows.plan, Circuit(rows.plan).maximise(rows.plan, own, rows.codes, links))
            filled[:, span] = rows.codes[: len(codes)]
    else:
        for span, plan in _plans(structure, codes, place):
            add_roots(totals[span], plan, Circuit(plan).maximise(plan, log_tables, filled[:, span]))
    impossible = np.isneginf(totals)
    return np.where(impossible, states_of(codes), filled), impossible


def log_sum_product(factors: Factors, log_tables: Floats) -> float:
    """The logarithm of the factors' product, summed over all joint states."""
    nothing_known = np.full((len(factors.cards), 1), -1, np.int8)
    ((_, plan),) = plans(factors, nothing_known, lambda _: "the whole network")
    return float(Circuit(plan).forward(log_tables)[roots_of(plan)[1]].sum())


def add_roots(totals: Floats, plan: Plan, values: Floats) -> None:
    rows, addresses = roots_of(plan)
    totals += np.bincount(rows, values[addresses], len(totals))


def with_ancestors(structure: Structure, marked: Bools) -> Bools:
    """Per row, the marked nodes and their ancestors. The tables of all other nodes sum out to 1."""
    for node in reversed(structure.order):
        for parent in structure.parents[node]:
            marked[parent] |= marked[node]
    return marked


def _plans(
    structure: Structure, codes: Codes, place: Place, needed: Bools | None = None, last: int | None = None
) -> Iterator[tuple[slice, Plan]]:
    """A forced cell is known, and its own table does not count."""
    if codes.min(initial=0) < GAP:
        codes, needed = states_of(codes), (codes >= GAP) & (True if needed is None else needed)
    return plans(Factors.of(structure), codes, place, needed=needed, last=last)


def _of_whole_families(structure: Structure, log_tables: Floats, codes: Codes) -> Floats:
    totals = sums_by_row(structure, log_tables, codes)
    return totals + WholeGates(structure, codes).by_row(log_tables) if structure.gates else totals


def _add_settled(totals: Floats, rows: ChainedRows, log_tables: Floats) -> Floats:
    """Returns the chains' tables."""
    totals += rows.settled @ (own := rows.chains.log_tables(log_tables))
    return own

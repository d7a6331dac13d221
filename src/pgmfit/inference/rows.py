"""Exact answers for rows with gaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmfit.core.types import Bools, Codes, Floats, Ints, Place
from pgmfit.inference.circuit import Circuit, roots_of
from pgmfit.inference.families import logarithm, sums_by_row
from pgmfit.inference.plan import Factors, Plan, compact, plans
from pgmfit.networks.structure import Network, Structure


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


def open_families(
    structure: Structure, codes: Codes, weights: Floats, place: Place, *, by_row: bool = False
) -> Iterator[tuple[slice, OpenFamilies]]:
    for span, plan in plans(Factors.of(structure), codes, place):
        yield span, OpenFamilies.of(plan, weights[span], by_row=by_row)


def log_likelihoods(structure: Structure, tables: Floats, codes: Codes, place: Place) -> Floats:
    totals = sums_by_row(structure, log_tables := logarithm(tables), codes)
    if codes.min(initial=0) < 0:
        for span, plan in plans(Factors.of(structure), codes, place, needed=with_ancestors(structure, codes >= 0)):
            add_roots(totals[span], plan, Circuit(plan).forward(log_tables))
    return totals


def posteriors(network: Network, codes: Codes, target: int, place: Place) -> tuple[Floats, Bools]:
    """Each row's distribution of the target, which must be all gaps; and which rows are impossible."""
    structure, log_tables = network.structure, logarithm(network.values)
    totals = sums_by_row(structure, log_tables, codes)
    out = np.empty((codes.shape[1], structure.cards[target]))
    asked = codes >= 0
    asked[target] = True
    for span, plan in plans(Factors.of(structure), codes, place, needed=with_ancestors(structure, asked), last=target):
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
    totals = sums_by_row(structure, log_tables, codes)
    filled = codes.copy()
    for span, plan in plans(Factors.of(structure), codes, place):
        add_roots(totals[span], plan, Circuit(plan).maximise(plan, log_tables, filled[:, span]))
    impossible = np.isneginf(totals)
    return np.where(impossible, codes, filled), impossible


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

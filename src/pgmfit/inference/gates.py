"""Wide noisy nodes in rows that show their whole family, where the sum over their effects has a closed form.

With U(g) the product of the present causes' chances of grade g or less, a row at grade g has the probability
U(g) - U(g - 1). That is a polynomial in the effects, whether or not their rows sum to 1.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pgmfit.core.threads import one_blas_thread, threaded
from pgmfit.core.types import Bools, Codes, Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.networks.structure import Structure
from pgmfit.rows.codes import GAP
from pgmfit.rows.forced import states_of

T = TypeVar("T")


class _Solved(NamedTuple):
    present: Any
    rows: Ints
    cells: Ints
    """Each row's place in an array with a line for 0 and for each U, and a column per row."""
    log_likelihoods: Floats
    own_shares: Floats
    """Each row's probability over its U(g)."""


class WholeGates:
    def __init__(self, structure: Structure, codes: Codes) -> None:
        from scipy.sparse import csr_array

        self.structure, states, lines = structure, states_of(codes), dict[tuple[int, int], int]()
        self._lines = {
            node: np.array(
                [lines.setdefault((structure.parents[node][i], s), len(lines)) for i, s in causes.pairs], int
            )
            for node, causes in structure.gated
        }
        found = [np.flatnonzero(states[parent] == state).astype(np.int32) for parent, state in lines]
        ends = np.cumsum([0, *map(len, found)], dtype=np.int32)
        entries = np.ones(ends[-1]), np.concatenate([np.zeros(0, np.int32), *found]), ends
        self._present = csr_array(entries, (len(lines), codes.shape[1]))
        self.grades = {node: _grades_of(structure, codes, node) for node in structure.gates}

    @property
    def nbytes(self) -> int:
        return 12 * self._present.nnz + sum(grades.nbytes for grades in self.grades.values())

    def present(self, node: int) -> Any:
        """A sparse matrix with a line for each of a gate's causes but the leak, and a column per row."""
        return self._present[self._lines[node]]

    def by_row(self, log_tables: Floats) -> Floats:
        totals = np.zeros(self._present.shape[1])
        for solved in self._for_each_gate(lambda node: self._solved(node, log_tables)):
            totals[solved.rows] += solved.log_likelihoods
        return totals

    def expect(self, log_tables: Floats, weights: Floats) -> Floats:
        """For each line of weights for the rows, the expected counts followed by the log-likelihood."""
        structure, found = self.structure, np.zeros((len(weights), self.structure.size + 1))

        def count(node: int) -> Floats:
            present, rows, cells, log_likelihoods, own_shares = self._solved(node, log_tables)
            causes, lines = structure.gates[node], weights.take(rows, axis=1)
            effects = np.exp(causes.rising(structure.table(log_tables, node)))
            up_to, flows = np.maximum(effects.cumsum(axis=1), 1e-300), np.zeros((causes.card + 1, present.shape[1]))
            for out, line in zip(found, lines):
                upper = np.divide(line, own_shares, out=np.zeros(len(rows)), where=own_shares > 0)
                flows.ravel()[cells], flows.ravel()[cells - flows.shape[1]] = upper, line - upper
                slopes = np.array([np.append(flow.sum(), present @ flow) for flow in flows[1:]]).T / up_to
                counts = causes.rising(effects * slopes[:, ::-1].cumsum(axis=1)[:, ::-1])
                # A count that should be 0 is a difference, and may round below it.
                structure.table(out[:-1], node)[...] = counts.clip(0) if line.min(initial=0) >= 0 else counts
            return np.einsum("lr,r->l", lines, log_likelihoods) if own_shares.all() else np.full(len(lines), -np.inf)

        found[:, -1] = sum(self._for_each_gate(count))
        return found

    def count_covariances(self, log_tables: Floats, weights: Floats, nodes: Sequence[int]) -> Floats:
        """For each of these gates, the covariance of its counts given the rows; flat, one after another."""

        def covariance(node: int) -> Floats:
            present, rows, _, _, own_shares = self._solved(node, log_tables)
            causes, grades = self.structure.gates[node], self.grades[node][rows]
            effects = np.exp(causes.rising(self.structure.table(log_tables, node)))
            found, each, before = np.zeros((*effects.shape, *effects.shape)), np.arange(len(effects)), 0 * effects
            for grade in range(causes.card):
                shares = effects * (np.arange(causes.card) <= grade)
                shares /= shares.sum(axis=1, keepdims=True)
                chosen, own = rows[grades == grade], own_shares[grades == grade]
                design = np.vstack([np.ones(len(chosen)), present[:, chosen].toarray()])
                upper = weights[chosen] / own
                # Given that no effect is above some grade, the causes are independent.
                for flows, given in ((upper, shares), (weights[chosen] - upper, before)):
                    spread = given[:, :, None] * (np.eye(causes.card) - given[:, None, :])
                    found[each, :, each] += (design @ flows)[:, None, None] * spread
                if grade:
                    pairs = design * (upper * (1 / own - 1)) @ design.T
                    found -= np.einsum("ij,ie,jf->iejf", pairs, shares - before, shares - before)
                before = shares
            return np.asarray(found[:, ::-1, :, ::-1] if causes.descending else found).ravel()

        with one_blas_thread:
            return np.concatenate([*threaded(covariance, nodes, len(nodes) * len(weights))])

    def _for_each_gate(self, work: Callable[[int], T]) -> Iterator[T]:
        return threaded(work, list(self._lines), len(self._lines) * self._present.shape[1])

    def _solved(self, node: int, log_tables: Floats) -> _Solved:
        causes, rows = self.structure.gates[node], np.flatnonzero(self.grades[node] >= 0)
        present, n = self.present(node), self._present.shape[1]
        logs = logarithm(np.exp(causes.rising(self.structure.table(log_tables, node))).cumsum(axis=1))
        sums = np.array([np.full(n, -np.inf), *(own[1:] @ present + own[0] for own in logs.T)])
        cells = self.grades[node].take(rows).astype(np.intp) * n + rows + n
        upper, lower = sums.take(cells), sums.take(cells - n)
        with np.errstate(invalid="ignore"):
            own_shares = np.fmax(-np.expm1(lower - upper), 0)
        return _Solved(present, rows, cells, upper + logarithm(own_shares), own_shares)


def has_gap(structure: Structure, codes: Codes, node: int) -> Bools:
    """The rows with a gap in a node's family."""
    members = codes[list(structure.families[node])]
    return (members == GAP).any(axis=0) if members.min(initial=0) < 0 else np.zeros(codes.shape[1], bool)


def _grades_of(structure: Structure, codes: Codes, node: int) -> Ints:
    """A gate's state from absent upwards; -1 where its family has a gap, or it was forced."""
    causes = structure.gates[node]
    grades = causes.card - 1 - codes[node].clip(0) if causes.descending else codes[node]
    return np.where(has_gap(structure, codes, node) | (codes[node] < 0), GAP, grades)

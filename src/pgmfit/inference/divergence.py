"""The exact Kullback-Leibler divergence, as a sum over families."""

import math
from collections.abc import Sequence

import numpy as np

from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Floats
from pgmfit.inference.families import logarithm
from pgmfit.inference.marginals import marginals
from pgmfit.inference.rows import log_likelihoods
from pgmfit.networks.align import closest_labels
from pgmfit.networks.structure import Network, Structure

LN2 = math.log(2)


def total_kl(p: Network, q: Network) -> float:
    """In nats."""
    return max(float(Divergence(p, q.structure).by_node(q.values).sum()), 0.0)


class Divergence:
    """KL(P‖Q) for one P and any tables on Q's arcs. P's marginals are computed once.

    A node's term is how far Q's table is from P's own conditional given Q's parents, plus the entropy that
    is gained by using those parents. Where both have the same parents, the second part is exactly zero.
    """

    def __init__(self, p: Network, structure: Structure) -> None:
        own = p.structure
        self._p, self.structure = p, structure
        moved = [node for node, parents in enumerate(own.parents) if parents != structure.parents[node]]
        found = marginals(p, [*own.parents, *(structure.families[node] for node in moved)])
        row_weights = [found[parents].ravel() for parents in own.parents]
        tables = [own.rows(p.values, node) for node in range(len(own.names))]
        self._offsets = np.zeros(len(tables))
        for node in moved:
            joint = found[structure.families[node]].reshape(-1, own.cards[node])
            weights = joint.sum(axis=1)
            table = joint / np.where(weights > 0, weights, 1)[:, None]
            self._offsets[node] = _entropy(weights, table) - _entropy(row_weights[node], tables[node])
            row_weights[node], tables[node] = weights, table
        self._weights = np.repeat(np.concatenate(row_weights), structure.row_cards)
        self._tables = np.concatenate([table.ravel() for table in tables])
        self._possible = (self._weights > 0) & (self._tables > 0)
        # Cells that look impossible, but might be so only because a marginal underflowed.
        open_question = (self._tables > 0) | structure.per_cell(np.isin(np.arange(len(tables)), moved))
        self._doubtful = ~self._possible & open_question & may_underflow(p)

    def by_node(self, tables: Floats) -> Floats:
        """Each node's term in nats, for one Q or a batch."""
        zero, starts = tables == 0, self.structure.offsets[:-1]
        terms = self._weights * cell_divergences(self._tables, np.where(zero, self._tables, tables))
        totals = self.structure.table_sums(terms) + self._offsets
        if zero.any():
            self._settle(self._doubtful & zero.reshape(-1, zero.shape[-1]).any(axis=0))
            totals[np.logical_or.reduceat(zero & self._possible, starts, axis=-1)] = np.inf
        return totals

    def matched(self, tables: Floats, hidden: Sequence[int]) -> Floats:
        """Q's tables, or a batch, with the states of the hidden nodes in the order that brings Q closest to P."""
        if not hidden:
            return tables
        joint = self._weights * self._tables
        return np.apply_along_axis(lambda one: closest_labels(self.structure, joint, one, hidden), -1, tables)

    def _settle(self, doubtful: Bools) -> None:
        """Decide in logarithms whether P can produce these cells."""
        structure = self.structure
        cells = np.flatnonzero(doubtful)
        for span in spans(len(cells), 2**22 // len(structure.names)):
            some = cells[span]
            nodes = structure.node_of(some)
            codes = np.full((len(structure.names), len(some)), -1, structure.code_type)
            for node in np.unique(nodes).tolist():
                rows = np.flatnonzero(nodes == node)
                states = np.unravel_index(some[rows] - structure.offsets[node], structure.shapes[node])
                codes[np.ix_(structure.families[node], rows)] = states
            self._possible[some] = log_likelihoods(*self._p, codes, lambda _: "a family's states") > -np.inf
        self._doubtful[cells] = False


def cell_divergences(p: Floats, q: Floats) -> Floats:
    """The terms p log(p/q) - p + q: they sum to a row's KL, are never negative, and keep their digits near p = q."""
    with np.errstate(all="ignore"):
        excess = (p - q) / q
        close = q * excess**2 * (1 / 2 - excess * (1 / 6 - excess * (1 / 12 - excess / 20)))
        log_ratio = np.where(np.abs(excess) < 0.5, np.log1p(excess), np.log(p) - np.log(q))
        return np.where(p == 0, q, np.where(np.abs(excess) < 1e-3, close, p * log_ratio - (p - q)))


def may_underflow(network: Network) -> bool:
    """Whether some possible joint state could be too improbable for a float."""
    smallest = np.minimum.reduceat(np.where(network.values > 0, network.values, 1), network.structure.offsets[:-1])
    return bool(np.log(smallest).sum() < -700)


def _entropy(weights: Floats, rows: Floats) -> float:
    return -float(weights @ (rows * logarithm(np.where(rows > 0, rows, 1))).sum(axis=1))

"""The exact Kullback-Leibler divergence, as a sum over families."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, TooCostlyError
from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Floats
from pgmfit.evaluation.kinds import is_gaussian
from pgmfit.inference.cells import logarithm
from pgmfit.inference.marginals import marginals
from pgmfit.inference.queries import log_likelihoods
from pgmfit.learning.estimate import exchangeable
from pgmfit.learning.result import Fit
from pgmfit.networks.align import aligned
from pgmfit.networks.convert import network_of
from pgmfit.networks.relabel import closest_labels
from pgmfit.networks.structure import Network, Structure

LN2 = math.log(2)


def kl(p: Any, q: Any, *, base: float = 2) -> float:
    """The Kullback-Leibler divergence KL(P‖Q), exactly.

    Parameters
    ----------
    p, q : BayesNet, Fit or GaussianFit
        Two networks, or two Gaussian models, over the same variables. Arcs may differ, and so may the
        order of nodes, parents and states. The states of a fit's hidden variable have no meaning of their own,
        so they are paired in the way that gives the least KL.
    base : float
        Of the logarithm: 2 gives bits, `math.e` nats.

    Returns
    -------
    float
        `inf` if Q gives probability 0 to something that P can produce.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.kl(asia, asia), pf.kl(pf.randomize(asia, seed=1), asia)
    (0.0, inf)
    """
    unit = _nats_per_unit(base)
    if is_gaussian(p) != is_gaussian(q):
        raise PgmfitError("One model is Gaussian and the other is not. Compare two of the same kind.")
    if is_gaussian(p):
        from pgmfit.gaussian.scores import gaussian_kl

        return gaussian_kl(p, q) / unit
    return total_kl(*pair_of(p, q)) / unit


def kl_by_node(p: gum.BayesNet, q: gum.BayesNet, *, base: float = 2) -> pd.Series:
    """Each node's share of `kl`.

    Parameters
    ----------
    p, q : BayesNet or Fit
    base : float
        Of the logarithm: 2 gives bits.

    Returns
    -------
    Series
        By node, in the order of `p`; it sums to `kl`. The nodes that make it infinite are `inf`. Only a
        node whose parents differ between the two networks can have a negative share.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.kl_by_node(pf.randomize(asia, seed=1), asia).idxmax()
    'either'
    """
    unit = _nats_per_unit(base)
    first, second = pair_of(p, q)
    terms = Divergence(first, second.structure).by_node(second.values)
    return pd.Series(terms / unit, pd.Index(first.structure.names, name="node"), name="kl")


def pair_of(p: gum.BayesNet, q: gum.BayesNet) -> tuple[Network, Network]:
    """Both networks in the first one's order, with the states of hidden variables paired as well as they can be."""
    first = network_of(p)
    second = aligned(network_of(q), first.structure)
    if hidden := first.structure.nodes([*unlabelled(p), *unlabelled(q)]):
        with suppress(TooCostlyError):  # they then stay paired by size
            second = second._replace(values=Divergence(first, second.structure).matched(second.values, hidden))
    return first, second


def unlabelled(model: Any) -> list[str]:
    """The variables of a fit whose states could be swapped without changing anything that was observed."""
    if not isinstance(model, Fit):
        return []
    settings = model._state.settings
    found = exchangeable(settings, model._state.tally)
    return [settings.structure.names[node] for node in model._state.unobserved if node in found]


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
        """Q's tables with the states of the hidden nodes in the order that brings Q closest to P."""
        return closest_labels(self.structure, self._weights * self._tables, tables, hidden)

    def _settle(self, doubtful: Bools) -> None:
        """Decide in logarithms whether P can produce these cells."""
        structure = self.structure
        cells = np.flatnonzero(doubtful)
        for span in spans(len(cells), 2**22 // len(structure.names)):
            some = cells[span]
            nodes = np.searchsorted(structure.offsets, some, side="right") - 1
            codes = np.full((len(structure.names), len(some)), -1, structure.code_type)
            for node in np.unique(nodes):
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


def _nats_per_unit(base: float) -> float:
    if checks.positive(base, "base") <= 1:
        raise PgmfitError(f"base must be above 1, not {base}.")
    return math.log(base)

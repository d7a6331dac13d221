"""What the gaps of a mixed network's rows tie together.

Families that share an unknown number form a *piece*. A piece has an *instance* for each joint state of its unknown
switches, in which it is a plain normal distribution. The instances' likelihoods are a factor over those switches, which
belongs to that row alone, and the discrete core does the rest.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pgmfit.core.types import Bools, Codes, Floats, Ints
from pgmfit.inference.plan import Slices
from pgmfit.mixed.layout import Layout

_CELLS_PER_MEMBER = 6
"""What a family's member costs, or a pair of its unknown ones, in cells of discrete inference."""


def arcs_of(parents: tuple[tuple[int, ...], ...]) -> tuple[Ints, Ints]:
    """The children, and the parents."""
    children = np.repeat(np.arange(len(parents)), list(map(len, parents)))
    return children, np.array([parent for listed in parents for parent in listed], int)


class Pieces:
    """Of the `used` families. They are numbered by how many unknown numbers they have, and nothing large is made."""

    def __init__(self, layout: Layout, codes: Codes, missing: Bools, used: Bools, rank: dict[int, int]) -> None:
        self.layout, self._rank = layout, np.zeros(len(codes), int)
        self._rank[list(rank)] = list(rank.values())
        self.nodes, self.rows = np.nonzero(used)
        self.numbers = np.cumsum(used, dtype=np.int32).reshape(used.shape) - 1
        """Of each used family, by node and row."""
        linked, rows, parents = self._linked(layout.parents, used, missing)
        graph = coo_array((np.ones(len(rows), bool), (linked, self.numbers[parents, rows])), (len(self.nodes),) * 2)
        count, labels = connected_components(graph, directed=False) if len(self.nodes) else (0, self.nodes)
        self.is_gap = missing[self.nodes, self.rows]
        n_gaps = np.bincount(labels[self.is_gap], minlength=count)
        order, renumbered = np.argsort(n_gaps, kind="stable"), np.empty(count, np.intp)
        renumbered[order] = np.arange(count)
        self.of_family, self.n_gaps = renumbered[labels], n_gaps[order]
        self._firsts = np.empty(count, np.intp)
        self._firsts[self.of_family[::-1]] = np.arange(len(labels))[::-1]
        switched, _, switches = self._linked(layout.switches, used, codes < 0)
        self._keys = np.unique(self.of_family[switched] * len(codes) + self._rank[switches])
        by_rank = np.array(list(rank), int)
        self._owners, self._switches = self._keys // max(len(codes), 1), by_rank[self._keys % max(len(codes), 1)]
        self._cards = np.array(layout.discrete.cards, int)[self._switches]
        self._sizes = np.exp2(np.minimum(np.bincount(self._owners, np.log2(self._cards), count), 200)).round()
        holes = np.bincount(linked, minlength=len(labels)) + self.is_gap
        members = np.array(list(map(len, layout.parents)))[self.nodes] + 1
        costs = np.bincount(self.of_family, _CELLS_PER_MEMBER * (members + holes**2), count) + 3 * self.n_gaps**2
        self.row_costs: Floats = np.bincount(self.rows[self._firsts], costs * self._sizes, used.shape[1]).astype(float)
        self.is_open = (self.n_gaps > 0) | (np.bincount(self._owners, minlength=count) > 0)

    def _linked(self, parents: tuple[tuple[int, ...], ...], used: Bools, unknown: Bools) -> tuple[Ints, Ints, Ints]:
        """For each unknown parent of a used family: the family's number, its row, and the parent."""
        children, sources = arcs_of(parents)
        arcs, rows = np.nonzero(used[children] & unknown[sources])
        return self.numbers[children[arcs], rows], rows, sources[arcs]

    @cached_property
    def sizes(self) -> Ints:
        """Each piece's instances."""
        return self._sizes.astype(np.intp)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def _strides(self) -> Ints:
        logs = np.cumsum(np.log2(self._cards)) - np.log2(self._cards)
        return np.exp2(logs - logs[np.searchsorted(self._owners, self._owners)]).round().astype(np.intp)

    def states(self, switches: Ints, pieces: Ints, instances: Ints) -> Ints:
        """Of unknown switches, in these instances of their pieces."""
        at = np.searchsorted(self._keys, pieces * len(self._rank) + self._rank[switches])
        return instances // self._strides[at] % self._cards[at]

    def constants(self) -> tuple[Ints, Ints]:
        chosen = np.flatnonzero(np.bincount(self._owners, minlength=len(self.sizes)) == 0)
        return self.rows[self._firsts[chosen]], self.starts[chosen]

    def slices(self, first_address: int) -> Iterator[Slices]:
        """Pieces are grouped by their first node, so that no group has two in one row."""
        firsts = self.nodes[self._firsts[self._owners]]
        order = np.argsort(firsts, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(firsts[order])) + 1) if len(order) else ():
            pieces, cases = np.unique(self._owners[chosen], return_inverse=True)
            _, examples, lines = np.unique(self._rank[self._switches[chosen]], return_index=True, return_inverse=True)
            strides = np.zeros((len(examples), len(pieces)), np.intp)
            strides[lines, cases] = self._strides[chosen]
            yield Slices(
                self._switches[chosen[examples]].tolist(),
                strides,
                first_address + self.starts[pieces],
                range(first_address, first_address + self.size),
                self.rows[self._firsts[pieces]],
                np.arange(len(pieces)),
            )

"""Wide noisy nodes beside gaps, as chains of small tables that ordinary inference can take."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from pgmfit.core.types import Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.networks.structure import Structure


class Chains:
    """A structure without gates, in which the `opened` ones take their parents in one at a time.

    Their links are new nodes after the others: the first is the leak's effect, and each next one is the higher of the
    one before and one parent's effect. The gate itself is the last link. Any other gate becomes a root whose cells
    are 1. Every cell is a sum of the original ones, so counts go back by the chain rule.
    """

    def __init__(self, original: Structure, opened: Sequence[int]) -> None:
        from scipy.sparse import csr_array

        cut, cells = original.without_gates
        names, states, parents = list(cut.names), list(cut.states), list(cut.parents)
        self.links: dict[int, range] = {}
        for node in opened:
            self.links[node] = links = range(len(names), len(names) + len(original.parents[node]))
            *inner, parents[node] = zip(links, original.parents[node])
            parents += [(), *inner]
            names += [f"{names[node]} \x01{link}" for link in links]
            states += [states[node]] * len(links)
        self.structure = structure = Structure(tuple(names), tuple(states), tuple(parents))
        same = ~structure.cells_of([*opened, *range(len(cut.names), len(names))])
        sources = np.where(cut.cells_of(original.gates), original.size, np.flatnonzero(cells))[~cut.cells_of(opened)]
        pairs = [(np.flatnonzero(same), sources), *(pair for node in opened for pair in self._sums(original, node))]
        targets, sources = map(np.concatenate, zip(*pairs))
        self._matrix = csr_array((np.ones(len(targets)), (targets, sources)), (structure.size, original.size + 1))

    def tables(self, tables: Floats) -> Floats:
        return np.asarray(self._matrix @ np.append(tables, 1))

    def log_tables(self, log_tables: Floats) -> Floats:
        return logarithm(self.tables(np.exp(log_tables)))

    def original_counts(self, counts: Floats, tables: Floats) -> Floats:
        """From counts, or slopes in the logarithms, a line for each. The `tables` are the original ones."""
        own = self.tables(tables)
        return (
            np.asarray(np.divide(counts, own, out=np.zeros(counts.shape), where=own > 0) @ self._matrix)[:, :-1]
            * tables
        )

    def original_cells(self, cells: Ints) -> Ints:
        """Those that these are sums of."""
        used = np.unique(self._matrix[cells].indices)
        return used[used < self._matrix.shape[1] - 1]

    def _sums(self, original: Structure, node: int) -> Iterator[tuple[Ints, Ints]]:
        """Pairs of a cell of a link and an original cell that adds to it. The cell past the last one is 1."""
        causes, (first, *later) = original.gates[node], (*self.links[node], node)
        effects, grades = np.arange(*original.offsets[node : node + 2]).reshape(causes.shape), np.arange(causes.card)
        higher = (np.minimum if causes.descending else np.maximum).outer(grades, grades)
        yield self.structure.offsets[first] + grades, effects[0]
        for link, rows in zip(later, causes.rows):
            starts = self.structure.offsets[link] + causes.card * (grades * len(rows) + np.arange(len(rows))[:, None])
            yield (starts[rows < 0] + grades).ravel(), np.full(np.sum(rows < 0) * causes.card, original.size)
            cells = starts[rows > 0, :, None] + higher
            yield cells.ravel(), np.broadcast_to(effects[rows[rows > 0], None], cells.shape).ravel()


chains_of = lru_cache(maxsize=4)(Chains)

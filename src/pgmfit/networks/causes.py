"""The arithmetic of a noisy-OR or noisy-MAX node, whose state is the highest of some independent effects.

The *effects* are a small table: a row for the leak, then one for each state of each parent that is not absent. A row
is the distribution of the state that this cause alone would give the node.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pgmfit.core.types import Floats, Ints

MOST_CELLS = 2**12
"""A noisy node with a larger table is a *gate*: a network holds its effects in place of its table."""

Family = Mapping[str, Sequence[str]]
"""The states of a node's parents, in order, and last of the node."""


@dataclass(frozen=True)
class Causes:
    cards: tuple[int, ...]
    """Of the parents."""
    absent: tuple[tuple[int, ...], ...]
    """Per parent, the states that cause nothing."""
    card: int
    descending: bool
    """Whether the node's own absent state is its last, rather than its first."""

    @classmethod
    def named(cls, family: Family, absent: Mapping[str, Sequence[str]]) -> "Causes":
        *cards, card = map(len, family.values())
        *parents, own = (tuple(sorted(map(states.index, absent[name]))) for name, states in family.items())
        return cls(tuple(cards), tuple(parents), card, own != (0,))

    def absent_labels(self, family: Family) -> dict[str, list[str]]:
        absent = (*self.absent, (-self.descending,))
        return {name: [labels[i] for i in states] for (name, labels), states in zip(family.items(), absent)}

    @property
    def is_wide(self) -> bool:
        return math.prod(self.cards) * self.card > MOST_CELLS

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """For each row of the effects after the leak's, the position of the parent and its state."""
        return [(i, state) for i, card in enumerate(self.cards) for state in range(card) if state not in self.absent[i]]

    @property
    def shape(self) -> tuple[int, int]:
        return 1 + len(self.pairs), self.card

    @cached_property
    def rows(self) -> list[Ints]:
        """Per parent and state, its row of the effects; -1 where it is absent."""
        rows = [np.full(card, -1) for card in self.cards]
        for row, (parent, state) in enumerate(self.pairs, 1):
            rows[parent][state] = row
        return rows

    @cached_property
    def alone(self) -> tuple[Ints, ...]:
        """An index into the table, for its row with no cause and then for those with each cause alone."""
        states = np.tile(np.array([listed[0] for listed in self.absent], int), (self.shape[0], 1))
        for row, (parent, state) in enumerate(self.pairs, 1):
            states[row, parent] = state
        return tuple(states.T)

    def labels(self, family: Family) -> list[str]:
        """Of the rows of the effects."""
        members = list(family.items())
        return ["leak", *(f"{members[parent][0]}={members[parent][1][state]}" for parent, state in self.pairs)]

    def rising(self, values: Any) -> Any:
        """The last axis from the order of the node's states to that from absent upwards, or back."""
        return values[..., ::-1] if self.descending else values

    def padded(self, effects: Floats) -> Floats:
        """The effects from absent upwards, and a last row for a cause that is absent."""
        return np.vstack([self.rising(effects), np.eye(1, self.card)])

    def table(self, effects: Floats) -> Floats:
        """With an axis per member of the family. Only sums and products, so that small numbers keep their digits."""
        own = self.padded(effects)
        up_to, table = own.cumsum(axis=1), own[0]
        for rows in self.rows:
            lower = np.zeros(table.shape)
            lower[..., 1:] = table[..., :-1].cumsum(axis=-1)
            table = table[..., None, :] * up_to[rows] + lower[..., None, :] * own[rows]
        return self.rising(table)

    def effects(self, table: Floats) -> Floats:
        """The inverse of `table`. Any other table gives the effects that best match its rows with one cause."""
        alone = self.rising(table[self.alone]).reshape(self.shape)
        up_to = alone.cumsum(axis=1)
        ratios = np.divide(up_to, up_to[0], out=np.zeros(up_to.shape), where=up_to[0] > 0)
        effects = np.diff(np.maximum.accumulate(ratios.clip(0, 1), axis=1), prepend=0)
        effects[0] = alone[0]
        return self.rising(effects)

    def exact_effects(self, table: Floats) -> Floats | None:
        """None if the table is not that of a noisy node."""
        effects = self.effects(table)
        return effects if np.allclose(self.table(effects), table, rtol=1e-6, atol=1e-12) else None

    def split(self, effects: Floats) -> list[tuple[slice, "Causes", Floats]]:
        """A chain of narrow nodes with the same result: each one's share of the parents, its causes and its effects.

        Every link but the first has the one before as its first parent, and copies that one's state.
        """
        ends, cells = [0], self.card**2
        for position, card in enumerate(self.cards):
            if cells * card > MOST_CELLS and position > ends[-1]:
                ends, cells = [*ends, position], self.card**2
            cells *= card
        links, absent = [], (self.card - 1) * self.descending
        copying = np.eye(self.card)[[absent, *np.delete(np.arange(self.card), absent)]]
        for start, stop in zip(ends, [*ends[1:], len(self.cards)]):
            cards, absents = self.cards[start:stop], self.absent[start:stop]
            if start:
                cards, absents = (self.card, *cards), ((absent,), *absents)
            rows = np.concatenate(self.rows[start:stop])
            own = np.vstack([copying if start else effects[:1], effects[rows[rows > 0]]])
            links.append((slice(start, stop), Causes(cards, absents, self.card, self.descending), own))
        return links

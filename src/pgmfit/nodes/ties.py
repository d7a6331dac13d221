"""Nodes that share one table. Their parents are matched in order, and their states by name."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.types import Ints
from pgmfit.networks.structure import Structure


def groups_of(tied: Any, structure: Structure) -> tuple[tuple[int, ...], ...]:
    """From a list of lists of names, or from one list of names."""
    if isinstance(tied, str | dict) or not isinstance(tied, Iterable):
        raise PgmfitError(f"tied must be lists of nodes, as in [['B', 'C']], not {quote(tied)}.")
    listed = list(tied)
    if listed and all(isinstance(name, str | int) for name in listed):
        listed = [listed]
    groups: list[tuple[int, ...]] = []
    taken: set[int] = set()
    for group in map(structure.nodes, listed):
        if len(group) < 2:
            raise PgmfitError(
                f"tied has a group of only [{listing(structure.names[i] for i in group)}]. Give two or more."
            )
        if twice := taken.intersection(group):
            raise PgmfitError(f"{quote(structure.names[min(twice)])} is in two groups of tied. Join them into one.")
        taken.update(group)
        groups.append(group)
    return tuple(groups)


def cells_like(structure: Structure, node: int, leader: int) -> Ints:
    """For each cell of a node's table, its place in the leader's."""
    own, other = structure.family(node), structure.family(leader)
    pair = f"{quote(structure.names[leader])} and {quote(structure.names[node])} cannot be tied"
    if len(own) != len(other):
        raise PgmfitError(f"{pair}: they have {len(other) - 1} and {len(own) - 1} parents.")
    for (name, states), (match, labels) in zip(own.items(), other.items()):
        if set(states) != set(labels):
            raise PgmfitError(
                f"{pair}: {quote(match)} has the states {listing(labels)}, and {quote(name)} has {listing(states)}. "
                "Give both the same states. Parents are matched in the order of their arcs."
            )
    cells = np.arange(structure.sizes[leader])
    if node in structure.gates or leader in structure.gates:
        if structure.gates.get(node) != structure.gates.get(leader) or list(own.values()) != list(other.values()):
            raise PgmfitError(f"{pair}: give both the same NoisyOr, and list their states in the same order.")
        return cells
    orders = [list(map(labels.index, states)) for states, labels in zip(own.values(), other.values())]
    return cells.reshape(structure.shapes[leader])[np.ix_(*orders)].ravel()

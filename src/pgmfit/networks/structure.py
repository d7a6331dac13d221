"""A network as plain data: its variables and arcs, and all its probabilities in one flat array."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_NETWORK_CELLS, MAX_PARENTS, MAX_STATES
from pgmfit.core.text import text_of
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.networks.causes import Causes, Family

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # pyAgrum cuts a label at the first, and crashes on the others
_SMALLER = "Give it fewer parents, merge states, or make it noisy-OR with make_bn(..., models=)."

ROW_SUM_TOLERANCE = 1e-3
"""How far from 1 a table's row may sum and still be taken as rounded."""


class Named:
    """Variables that users find by name."""

    names: tuple[str, ...]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.names)}

    def node(self, name: object) -> int:
        """The position of the variable that a user named."""
        if text_of(name) not in self.index:
            raise checks.unknown_variable(name, self.names)
        return self.index[text_of(name)]

    def nodes(self, names: object) -> tuple[int, ...]:
        """The positions of no, one or several variables that a user named."""
        return tuple(sorted({self.node(name) for name in checks.several(names)}))


@dataclass(frozen=True)
class Structure(Named):
    """Variables, states and arcs, and where each table lies in a flat array.

    The tables follow each other in the order of `names`. Each has the axes of its family:
    the parents in order, then the node. Probabilities and counts both use this layout, on the
    last axis of an array. A gate, which is a noisy node too wide for a table, has its effects there.
    """

    names: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]
    parents: tuple[tuple[int, ...], ...]
    gated: tuple[tuple[int, Causes], ...] = ()

    @cached_property
    def gates(self) -> dict[int, Causes]:
        return dict(self.gated)

    @cached_property
    def cards(self) -> tuple[int, ...]:
        return tuple(map(len, self.states))

    @cached_property
    def families(self) -> tuple[tuple[int, ...], ...]:
        return tuple((*parents, node) for node, parents in enumerate(self.parents))

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        cards = self.cards
        shapes = [tuple([cards[member] for member in family]) for family in self.families]
        for node, causes in self.gated:
            shapes[node] = causes.shape
        return shapes

    @cached_property
    def sizes(self) -> list[int]:
        return list(map(math.prod, self.shapes))

    @cached_property
    def offsets(self) -> list[int]:
        return np.cumsum([0, *self.sizes]).tolist()

    @property
    def size(self) -> int:
        return self.offsets[-1]

    @cached_property
    def order(self) -> list[int]:
        """The nodes, parents first."""
        if all(max(parents) < node for node, parents in enumerate(self.parents) if parents):
            return list(range(len(self.names)))
        try:
            return list(TopologicalSorter(dict(enumerate(self.parents))).static_order())
        except CycleError as error:
            cycle = " -> ".join(self.names[node] for node in error.args[1])
            raise PgmfitError(f"The arcs form a cycle: {cycle}. Remove or reverse one of them.") from None

    @cached_property
    def row_cards(self) -> Ints:
        """The length of every table row."""
        return np.repeat(cards := np.array(self.cards, int), np.array(self.sizes, int) // cards)

    @cached_property
    def row_starts(self) -> Ints:
        return np.cumsum(self.row_cards) - self.row_cards

    @property
    def n_parameters(self) -> int:
        return self.size - len(self.row_cards)

    @property
    def code_type(self) -> type[np.signedinteger[Any]]:
        return np.int8 if max(self.cards, default=0) < 127 else np.int16

    def parents_by_name(self) -> dict[str, list[str]]:
        return {name: [self.names[i] for i in listed] for name, listed in zip(self.names, self.parents)}

    def family(self, node: int) -> Family:
        return {self.names[member]: self.states[member] for member in self.families[node]}

    def span(self, node: int) -> slice:
        return slice(self.offsets[node], self.offsets[node + 1])

    def table(self, flat: NDArray[Any], node: int) -> NDArray[Any]:
        """A view of one table, with an axis per family member."""
        return flat[..., self.span(node)].reshape(*flat.shape[:-1], *self.shapes[node])

    def rows(self, flat: Floats, node: int) -> Floats:
        """A view of one table, with a row per parent configuration."""
        return flat[..., self.span(node)].reshape(*flat.shape[:-1], -1, self.cards[node])

    def row_sums(self, flat: Floats) -> Floats:
        return np.add.reduceat(flat, self.row_starts, axis=-1)

    def table_sums(self, flat: Floats) -> Floats:
        return np.add.reduceat(flat, np.array(self.offsets[:-1], int), axis=-1)

    def row_totals(self, flat: Floats) -> Floats:
        """For each cell, the sum of its row."""
        return np.repeat(self.row_sums(flat), self.row_cards, axis=-1)

    def state_totals(self, flat: Floats) -> Floats:
        """For each cell, the sum of its column: all rows of its table, at the same state."""
        firsts = self.per_cell(np.cumsum(self.cards, dtype=int) - np.array(self.cards, int))
        columns = firsts + np.arange(self.size) - np.repeat(self.row_starts, self.row_cards)
        return np.bincount(columns, flat).astype(float)[columns]

    def per_cell(self, per_node: Any) -> Any:
        """One value per node, repeated for each cell of its table."""
        return np.repeat(per_node, np.array(self.sizes, int))

    def node_of(self, cells: Any) -> Any:
        """Whose table a cell, or each of an array of cells, lies in."""
        return np.searchsorted(self.offsets, cells, side="right") - 1

    def cells_of(self, nodes: Iterable[int]) -> Bools:
        """The cells of these nodes' tables."""
        chosen = np.zeros(len(self.names), bool)
        chosen[list(nodes)] = True
        return self.per_cell(chosen)

    def without_parents(self, nodes: Iterable[int]) -> tuple["Structure", Bools]:
        """The structure in which these nodes are plain roots; and its cells, which are their first rows."""
        chosen = set(nodes)
        parents = tuple(() if node in chosen else listed for node, listed in enumerate(self.parents))
        cells = ~self.cells_of(chosen)
        for node in chosen:
            cells[self.offsets[node] : self.offsets[node] + self.cards[node]] = True
        return Structure(self.names, self.states, parents, tuple(g for g in self.gated if g[0] not in chosen)), cells

    @cached_property
    def without_gates(self) -> tuple["Structure", Bools]:
        return self.without_parents(self.gates)

    def involving(self, nodes: Iterable[int]) -> Bools:
        """The cells of the families that have one of these nodes."""
        chosen = set(nodes)
        return self.per_cell(np.array([not chosen.isdisjoint(family) for family in self.families], bool))

    @cached_property
    def uniform(self) -> Floats:
        """Shared: do not change it."""
        return self.per_cell(1 / np.array(self.cards))

    def normalised(self, flat: Floats) -> Floats:
        """Rows scaled to sum to 1; a row of zeros becomes uniform."""
        sums = self.row_sums(flat)
        scaled = np.repeat(np.where(sums > 0, sums, 1.0), self.row_cards, axis=-1)
        np.divide(flat, scaled, out=scaled)
        return scaled if sums.all() else np.where(np.repeat(sums > 0, self.row_cards, axis=-1), scaled, self.uniform)

    def describe_row(self, cell: int) -> str:
        """The table row that holds a cell, as 'C | A=yes, B=no'."""
        node = self.node_of(cell)
        if causes := self.gates.get(node):
            return (
                f"{self.names[node]} | {causes.labels(self.family(node))[(cell - self.offsets[node]) // causes.card]}"
            )
        pairs = zip(self.parents[node], np.unravel_index(cell - self.offsets[node], self.shapes[node]))
        condition = ", ".join(f"{self.names[parent]}={self.states[parent][state]}" for parent, state in pairs)
        return f"{self.names[node]} | {condition}" if condition else self.names[node]


NO_NODES = Structure((), (), ())
"""The discrete part of a model whose variables are all continuous."""


class Network(NamedTuple):
    """A structure with its probabilities."""

    structure: Structure
    values: Floats


def checked_structure(
    states: Mapping[str, Sequence[str]],
    parents: Mapping[str, Iterable[str]],
    noisy: Mapping[str, Causes] | None = None,
) -> Structure:
    """The structure that names describe, if it is a valid network of a size that can be held."""
    if not states:
        raise PgmfitError("The network has no variables. Declare at least one.")
    for name, labels in states.items():
        if len(set(labels)) < len(labels):
            twice = Counter(labels).most_common(1)[0][0]
            raise PgmfitError(f"{quote(name)} has the state {quote(twice)} twice. Rename or remove one.")
        if _NOT_TEXT.search(name + "".join(labels)):
            raise PgmfitError(f"{quote(name)} has a NUL or an undecoded byte in its name or a state. Remove it.")
    index = {name: node for node, name in enumerate(states)}
    families = []
    for name in states:
        listed = list(parents.get(name, ()))
        if unknown := [parent for parent in listed if parent not in index]:
            raise PgmfitError(f"{quote(name)} has the parent {listing(unknown)}, which is not declared.")
        if len(set(listed)) < len(listed):
            raise PgmfitError(f"{quote(name)} lists a parent twice: {listing(listed)}. Remove one.")
        families.append(tuple([index[parent] for parent in listed]))
    gates = sorted((index[name], causes) for name, causes in (noisy or {}).items() if causes.is_wide)
    structure = Structure(tuple(states), tuple(map(tuple, states.values())), tuple(families), tuple(gates))
    check_size(structure)
    _ = structure.order
    return structure


def check_size(structure: Structure, remedy: str = _SMALLER) -> None:
    for name, card in zip(structure.names, structure.cards):
        if not 0 < card <= MAX_STATES:
            raise PgmfitError(f"{quote(name)} has {card:,} states. Give it 1 to {MAX_STATES:,}.")
    sizes = structure.sizes
    if sum(sizes) > MAX_NETWORK_CELLS or max(map(len, structure.shapes)) > MAX_PARENTS + 1:
        node = max(range(len(sizes)), key=lambda node: (sizes[node], len(structure.parents[node])))
        raise PgmfitError(
            f"The table of {quote(structure.names[node])}, with {len(structure.parents[node])} parents, "
            f"would have {sizes[node]:,} cells. A network can hold {MAX_NETWORK_CELLS:,} in all, and a node "
            f"{MAX_PARENTS} parents. {remedy}"
        )


def checked_network(structure: Structure, values: Floats) -> Network:
    """The network, if every row is a distribution up to rounding. Rounded rows are renormalised."""
    if not (valid := np.isfinite(values) & (values >= 0)).all():
        cell = int(valid.argmin())
        raise PgmfitError(
            f"The probabilities of {structure.describe_row(cell)} include {values[cell]:g}. "
            "Each must lie between 0 and 1."
        )
    with np.errstate(over="ignore"):
        sums = structure.row_sums(values)
    off = np.abs(sums - 1)
    if (wrong := off > ROW_SUM_TOLERANCE + 1e-12).any():
        row = int(wrong.argmax())
        hint = " Write 0.2 for 20%." if abs(sums[row] - 100) < 1 else ""
        raise PgmfitError(
            f"The probabilities of {structure.describe_row(structure.row_starts[row])} sum to {sums[row]:.6g}. "
            f"They must sum to 1, within {ROW_SUM_TOLERANCE}.{hint}"
        )
    # Rows that are right to the last digits stay bit for bit, so that a saved network loads exactly.
    return Network(structure, values / np.repeat(np.where(off > 1e-14, sums, 1), structure.row_cards))

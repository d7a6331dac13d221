"""What a network file declares, gathered and checked before pyAgrum's readers see any of it."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyagrum as gum

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_FILE_NODES, MAX_IMPLIED_CELLS, MAX_STATES
from pgmfit.core.types import Floats
from pgmfit.networks.causes import Causes, Family
from pgmfit.networks.declared import noisy
from pgmfit.networks.structure import Network, Structure, checked_network, checked_structure

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_PIECE = re.compile(r".{1,1000000}[^\s,]*", re.DOTALL)

Numbers = str | Callable[[Structure, int], Floats | None]
"""A table's numbers, row by row with the last parent fastest; or what gives them once the structure is known."""


@dataclass
class Draft:
    file_bytes: int
    title: str = ""
    states: dict[str, list[str]] = field(default_factory=dict)
    parents: dict[str, list[str]] = field(default_factory=dict)
    numbers: dict[str, Numbers] = field(default_factory=dict)
    variables: dict[str, gum.DiscreteVariable] = field(default_factory=dict)
    """Those that are more than plain labels."""
    declared: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    noisy: dict[str, Causes] = field(default_factory=dict)
    note: str = ""
    """See `networks/declared.py`."""
    rows_are_weights: bool = False
    """Whether the format normalises every row, and takes a missing table as uniform."""

    def declare(self, name: str, states: list[str], variable: gum.DiscreteVariable | None = None) -> None:
        if name in self.states:
            raise PgmfitError(f"The variable {quote(name)} is declared twice. Remove or rename one.")
        if len(self.states) == MAX_FILE_NODES:
            raise PgmfitError(f"The file has more than the limit of {MAX_FILE_NODES:,} nodes.")
        self.states[name] = states
        if variable is not None and (variable.name(), list(variable.labels())) == (name, states):
            self.variables[name] = variable

    def define(self, name: str, parents: list[str], numbers: Numbers = "") -> None:
        if name in self.parents:
            raise PgmfitError(f"{quote(name)} has two tables. Remove one.")
        self.parents[name] = parents
        self.numbers[name] = numbers

    def family(self, name: str) -> Family:
        """To be read once every variable is declared."""
        if unknown := [member for member in (*self.parents[name], name) if member not in self.states]:
            raise PgmfitError(f"The table of {quote(name)} needs {listing(unknown)}, which is not declared.")
        return {member: self.states[member] for member in (*self.parents[name], name)}

    def make_noisy(self, name: str, causes: Causes, effects: Floats) -> None:
        self.noisy[name], self.declared[name] = causes, noisy(causes, self.family(name))
        self.numbers[name] = lambda *_: effects if causes.is_wide else causes.table(effects)

    @cached_property
    def structure(self) -> Structure:
        """The checked structure; to be read once everything is declared."""
        if unknown := self.parents.keys() - self.states.keys():
            raise PgmfitError(f"There is a table for {listing(sorted(unknown))}, which is not declared.")
        structure = checked_structure(self.states, self.parents, self.noisy)
        if structure.size > MAX_IMPLIED_CELLS + self.file_bytes:
            raise PgmfitError(
                f"The file implies {structure.size:,} probabilities that it does not list, and the limit is "
                f"{MAX_IMPLIED_CELLS:,}. Give its nodes fewer parents, or build it with make_bn."
            )
        return structure

    def network(self) -> Network:
        """The checked network; uniform if the file has no numbers at all."""
        structure, absent = self.structure, []
        values = structure.uniform.copy()
        for node, name in enumerate(structure.names):
            given = self.numbers.get(name, "")
            numbers = given(structure, node) if callable(given) else floats(structure, node, given)
            if numbers is None or not numbers.size:
                absent.append(name)
            elif numbers.size != structure.sizes[node]:
                raise PgmfitError(
                    f"The table of {quote(name)} has {numbers.size:,} numbers, but its states and "
                    f"parents need {structure.sizes[node]:,}."
                )
            else:
                values[structure.span(node)] = numbers.ravel()
        if self.rows_are_weights:
            with np.errstate(all="ignore"):
                totals = structure.row_totals(values)
                values = np.where((totals > 0) & (np.abs(totals - 1) > 1e-14), values / totals, values)
        elif 0 < len(absent) < len(structure.names):
            raise PgmfitError(f"{quote(absent[0])} has no table, though other nodes have. Add one.")
        return checked_network(structure, values)


def floats(structure: Structure, node: int, listed: str | Iterable[Any], *, in_order: bool = True) -> Floats:
    """Numbers from words, or from a text in which spaces or commas separate them."""
    if isinstance(listed, str):  # in pieces, since all the words of a large table would take ten times its memory
        listed = chain.from_iterable(piece.replace(",", " ").split() for piece in _PIECE.findall(listed))
    numbers = array("d")
    try:
        numbers.extend(map(float, listed))
    except (ValueError, TypeError, OverflowError) as error:
        known = in_order and len(numbers) < structure.sizes[node]
        place = structure.describe_row(structure.offsets[node] + len(numbers)) if known else structure.names[node]
        word = str(error).rpartition(": ")[2][:80]
        raise PgmfitError(f"The probabilities of {place} include {word}, which is not a number.") from None
    return np.asarray(numbers)


def own_state_slowest(text: str) -> Numbers:
    """The numbers of a flat table in BIF's order."""

    def table(structure: Structure, node: int) -> Floats:
        numbers, card = floats(structure, node, text, in_order=False), structure.cards[node]
        return numbers if len(numbers) != structure.sizes[node] else numbers.reshape(card, -1).T

    return table


def truth_table(results: Sequence[str]) -> Numbers:
    """The table of a node that is a function of its parents."""

    def table(structure: Structure, node: int) -> Floats:
        position = {state: i for i, state in enumerate(structure.states[node])}
        if (unknown := set(results) - position.keys()) or len(results) * len(position) != structure.sizes[node]:
            raise PgmfitError(
                f"{quote(structure.names[node])} needs one of its states for each configuration of its parents, "
                f"not {listing(sorted(unknown) or results)}."
            )
        return np.equal.outer([position[result] for result in results], np.arange(len(position))).astype(float)

    return table


def fast_variable(text: str) -> gum.DiscreteVariable:
    """A variable from pyAgrum's notation, such as `age[0,18,65]`."""
    try:
        if not text.isprintable() or (":" in text and re.search(r":\s*\+?\d{5,}", text)):
            raise ValueError
        variable = gum.fastVariable(text)
    except (gum.GumException, ValueError, RuntimeError, IndexError, OverflowError):
        raise PgmfitError(f"Cannot read the variable {quote(text)}.") from None
    if variable.domainSize() > MAX_STATES:
        raise PgmfitError(f"{quote(text)} has more than the limit of {MAX_STATES:,} states.")
    return variable


def written_rows(network: Network, node: int, separator: str) -> Iterator[str]:
    """The rows of a table, in the fewest digits that read back exactly."""
    for row in network.structure.rows(network.values, node).tolist():
        yield separator.join(map(repr, row))


def parent_names(structure: Structure, node: int) -> list[str]:
    return [structure.names[parent] for parent in structure.parents[node]]

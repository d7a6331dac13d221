"""Rows from experiments. A cell that was set, not observed, has the code `forced_code(state)`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError, listing, nearest, quote
from pgmfit.core.text import GAP_WORDS, loose, number_of, text_of
from pgmfit.core.types import Bools, Codes
from pgmfit.networks.structure import Structure
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import header_key
from pgmfit.rows.codes import GAP, TRUTHS

_NOTHING = ("none", "no", "nothing", "observed", "observational", "false")
_FLAGS = TRUTHS | {"y": True, "t": True, "n": False, "f": False}


@dataclass(frozen=True)
class Forced:
    given: str | Mapping[str, str]
    """A column whose cells name variables, or a true-or-false column for each of some variables."""
    required: bool = True
    """Whether rows must have those columns."""

    @classmethod
    def of(cls, given: Any, structure: Structure) -> "Forced | None":
        if isinstance(given, Mapping) and all(isinstance(column, str | int) for column in given.values()):
            columns = {structure.names[structure.node(name)]: text_of(column) for name, column in given.items()}
            return cls(columns) if columns else None
        if not isinstance(given, str | int):
            raise PgmfitError(
                f"forced must be a column's name, or a dict from variables to the names of columns, not {quote(given)}."
            )
        if text_of(given) in structure.index:
            raise PgmfitError(
                f"forced={given!r} is a variable. Give the column whose cells name the variable that was set, or "
                f"{{{given!r}: column}} with a column of true and false."
            )
        return cls(text_of(given))

    def optional(self, structure: Structure) -> "Forced":
        """For rows that may lack the columns, and a network that may have lost variables."""
        if isinstance(self.given, str):
            return Forced(self.given, required=False)
        return Forced({name: own for name, own in self.given.items() if name in structure.index}, required=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.given,) if isinstance(self.given, str) else tuple(dict.fromkeys(self.given.values()))

    def mark(self, chunk: Chunk, structure: Structure, codes: Codes, target: int | None) -> None:
        """Change the codes of the cells that were set. The `target` is not read, so any state stands for its own."""
        for node, rows in self._rows(chunk, structure).items():
            if node != target and (unknown := rows & (codes[node] == GAP)).any():
                raise PgmfitError(
                    f"{quote(structure.names[node])} was forced in {chunk.place(int(unknown.argmax()))}, but is empty "
                    "or hidden there. Give the state that it was set to."
                )
            codes[node, rows] = forced_code(np.maximum(codes[node, rows], 0))

    def _rows(self, chunk: Chunk, structure: Structure) -> dict[int, Bools]:
        if not isinstance(self.given, str):
            present = {name: column for name, column in self.given.items() if column in chunk.positions}
            return {structure.index[name]: _flags(chunk, column) for name, column in present.items()}
        if self.given not in chunk.positions:
            return {}
        (cells, values), found = chunk.distinct(chunk.positions[self.given]), dict[int, Bools]()
        for i in np.unique(cells[cells >= 0]).tolist():
            if (nodes := _named(text := text_of(values[i]), structure)) is None:
                raise PgmfitError(
                    f"Column {quote(self.given)}, {chunk.place(int(np.argmax(cells == i)))}: {quote(text)} does not "
                    f"name a variable.{nearest(text, structure.names)} Give one of {listing(structure.names)}, several "
                    "with commas between, or leave the cell empty."
                )
            found |= {node: found.get(node, False) | (cells == i) for node in nodes}
        return found


def forced_code(states: Any) -> Any:
    """Of a state; and the state of such a code."""
    return GAP - 1 - states


def states_of(codes: Codes) -> Codes:
    """The codes without the marks of forced cells."""
    return codes if codes.min(initial=0) >= GAP else np.where(codes < GAP, forced_code(codes), codes)


def _named(text: str, structure: Structure) -> list[int] | None:
    """The variables that a cell names; None if it is no such list."""
    if text in structure.index:
        return [structure.index[text]]
    if alike := [node for node, name in enumerate(structure.names) if header_key(name) == header_key(text) != ""]:
        return alike if len(alike) == 1 else None
    if loose(text) in GAP_WORDS or loose(text) in _NOTHING:
        return []
    if len(parts := text.replace(";", ",").replace("+", ",").split(",")) == 1:
        return None
    lists = [_named(part.strip(), structure) for part in parts]
    return None if None in lists else [node for nodes in lists for node in nodes or ()]


def _flags(chunk: Chunk, column: str) -> Bools:
    """An empty cell is false, as where only the experiment's rows are marked."""
    cells, values = chunk.distinct(chunk.positions[column])
    meanings = np.array([*(_flag(text_of(value)) for value in values), 0])[cells]
    if (wrong := meanings < 0).any():
        row = int(wrong.argmax())
        raise PgmfitError(
            f"Column {quote(column)}, {chunk.place(row)}: {quote(values[cells[row]])} is neither true nor false. "
            "Write true, yes or 1 where the variable was forced."
        )
    return meanings > 0


def _flag(text: str) -> int:
    if (number := number_of(text)) is not None:
        return int(number) if number in (0, 1) else -1
    return 0 if loose(text) in GAP_WORDS else _FLAGS.get(loose(text), -1)

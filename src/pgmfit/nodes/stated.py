"""An expert's table as a plain frame, matched by name to a node of a network."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.text import GAP_WORDS, loose, text_of
from pgmfit.core.types import Floats
from pgmfit.networks.structure import Structure, checked_network
from pgmfit.rows.codes import state_named


class Stated(NamedTuple):
    """A frame as text and numbers, with its index among the columns."""

    levels: list[str | None]
    """The names of the first columns, which were the index."""
    columns: list[str]
    cells: list[list[Any]]

    @classmethod
    def of(cls, name: str, frame: Any) -> "Stated":
        if isinstance(frame, pd.Series):
            frame = frame.to_frame().T
        if not isinstance(frame, pd.DataFrame):
            raise PgmfitError(
                f"The expert's table of {quote(name)} must be a DataFrame like cpt's, not {quote(frame)}."
            )
        index = [None if level is None else text_of(level) for level in frame.index.names]
        lines = zip(frame.index.to_frame().astype(object).to_numpy(), frame.astype(object).to_numpy())
        return cls(index, list(map(text_of, frame.columns)), [list(map(text_of, (*at, *own))) for at, own in lines])

    def table(self, structure: Structure, node: int) -> Floats:
        """Flat, with NaN in the rows that it leaves out."""
        *parents, name = structure.family(node)
        whose = f"The expert's table of {quote(name)}"
        if node in structure.gates:
            raise PgmfitError(f"{whose} would be too large. Give Expert a network in which it is a noisy node.")
        header = [*self.levels, *self.columns]
        if self.levels == [None] and len(parents) == 1 and parents[0] not in header:
            header[0] = parents[0]
        if (lacking := [parent for parent in parents if parent not in header]) or {*self.levels} - {*parents, None}:
            raise PgmfitError(
                f"{whose} must have the parents [{listing(parents)}] as named index levels or columns, but "
                + (f"lacks {listing(lacking)}." if lacking else f"has {listing(filter(None, self.levels))}.")
            )
        numbered = [i for i in range(len(self.levels), len(header)) if header[i] not in parents]
        states = [state_named(structure, node, header[i]) for i in numbered]
        if sorted(states) != list(range(structure.cards[node])):
            raise PgmfitError(f"{whose} needs one column for each of the states {listing(structure.states[node])}.")
        table, places = np.full(structure.shapes[node], np.nan), list(map(header.index, parents))
        for line in self.cells:
            row = table[tuple(state_named(structure, i, line[at]) for i, at in zip(structure.parents[node], places))]
            if not np.isnan(row).all():
                raise PgmfitError(f"{whose} has two rows for [{listing(line[at] for at in places)}]. Remove one.")
            try:
                row[states] = [np.nan if loose(line[i]) in GAP_WORDS else float(line[i]) for i in numbered]
            except ValueError:
                raise PgmfitError(
                    f"{whose} has [{listing(line[i] for i in numbered)}], which are not all numbers."
                ) from None
        left_out = np.isnan(table).all(axis=-1, keepdims=True)
        own = Structure(
            (*parents, name),
            (*map(tuple, structure.family(node).values()),),
            (*[()] * len(parents), (*range(len(parents)),)),
        )
        values = np.append(own.uniform[: own.offsets[-2]], np.where(left_out, 1 / len(states), table))
        return np.where(left_out, np.nan, own.table(checked_network(own, values).values, len(parents))).ravel()

"""A model's variables, discrete and continuous, and its rows to and from the user's tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.types import Bools, Codes, Rows
from pgmfit.networks.sampling import categoricals
from pgmfit.networks.structure import Named, Structure
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted
from pgmfit.rows.codes import GAP, encode
from pgmfit.rows.forced import Forced
from pgmfit.rows.numbers import number_lines, numbers_in

HIDDEN_REMEDY = "Add or rename the column, or name a variable that was never observed in hidden=."


@dataclass(frozen=True)
class Variables(Named):
    """The discrete ones come first. With no continuous one, rows are codes; otherwise floats, and NaN is a gap."""

    discrete: Structure
    continuous: tuple[str, ...] = ()
    forced: Forced | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.discrete.names + self.continuous

    @property
    def n_discrete(self) -> int:
        return len(self.discrete.names)

    def wanted(self, unread: tuple[int, ...]) -> Wanted:
        names = tuple(name for i, name in enumerate(self.names) if i not in unread)
        if self.forced is None:
            return Wanted(names, remedy=HIDDEN_REMEDY)
        if not self.forced.required:
            return Wanted(names, self.forced.columns, remedy=HIDDEN_REMEDY)
        return Wanted(
            names + self.forced.columns, remedy=f"{HIDDEN_REMEDY} For rows with no experiment, give forced={{}}."
        )

    def read(self, chunk: Chunk, unread: tuple[int, ...], target: int | None = None) -> Rows:
        """The `unread` variables are all gaps, whether or not they have a column. A `target` is one of them."""
        codes = encode(chunk, self.discrete, unread)
        if self.forced:
            self.forced.mark(chunk, self.discrete, codes, target)
        if not self.continuous:
            return codes
        rows, nodes = np.full((len(self.names), chunk.n_rows), np.nan), self._numbered(unread)
        np.copyto(rows[: len(codes)], codes, where=codes != GAP)
        rows[nodes] = numbers_in(chunk, [chunk.positions[self.names[node]] for node in nodes], gaps=True).T
        return rows

    def lines(self, chunk: Chunk, unread: tuple[int, ...]) -> list[Any]:
        """`read` without the copy: a list of codes and of the chunk's own numbers, which may be infinite."""
        nodes, absent = self._numbered(unread), np.broadcast_to(np.nan, chunk.n_rows)
        numbers = dict(zip(nodes, number_lines(chunk, [chunk.positions[self.names[node]] for node in nodes])))
        rest = range(self.n_discrete, len(self.names))
        return [*encode(chunk, self.discrete, unread), *(numbers.get(node, absent) for node in rest)]

    def codes(self, rows: Rows | Sequence[Any]) -> Codes:
        """Of the discrete variables."""
        lines = np.asarray(rows[: self.n_discrete]).reshape(self.n_discrete, len(rows[0]))
        whole = np.nan_to_num(lines, nan=GAP) if lines.dtype.kind == "f" else lines
        return whole.astype(self.discrete.code_type, copy=False)

    def frame(self, rows: Rows) -> pd.DataFrame:
        """It shares the rows' memory where it can."""
        numbers = pd.DataFrame(rows[self.n_discrete :].T, columns=self.continuous, copy=False)
        if not self.n_discrete:
            return numbers
        states = categoricals(self.discrete, self.codes(rows))
        return pd.concat([states, numbers], axis=1) if self.continuous else states

    def _numbered(self, unread: tuple[int, ...]) -> list[int]:
        return [node for node in range(self.n_discrete, len(self.names)) if node not in unread]


def gaps_in(rows: Rows) -> Bools:
    return np.isnan(rows) if rows.dtype.kind == "f" else rows == GAP


def gap_of(rows: Rows) -> float:
    return np.nan if rows.dtype.kind == "f" else GAP


def make_gaps(rows: Rows, share: float, rng: np.random.Generator) -> None:
    for line in rows if share else ():
        chosen = rng.random(len(line), np.float32) < share
        if rows.dtype.kind == "f":
            line[chosen] = np.nan
        else:
            line |= -(chosen & (line >= 0)).view(np.int8)  # a forced cell stays known

"""The empty rows that people leave in sheets."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pgmfit.core.text import text_of
from pgmfit.core.types import Bools
from pgmfit.readers.chunk import Chunk, is_arrow
from pgmfit.readers.headers import Wanted, header_key


def without_empty_rows(chunk: Chunk, wanted: Wanted) -> Chunk:
    """The chunk without rows that have nothing in any cell.

    If every column of the source has empty cells in other rows too, such a row is a case with all its values
    missing, and it stays.
    """
    if not (chunk.typed_by_hand and chunk.n_rows and _blank(chunk.columns[0]).any()):
        return chunk
    empty = np.all([_blank(column) for column in chunk.columns], axis=0)
    if not empty.any() or (wanted.gaps and chunk.source.survey("empty rows", _every_column_has_gaps)):
        return chunk
    kept, place = np.flatnonzero(~empty), chunk.place
    return replace(
        chunk,
        columns=[column.take(kept) for column in chunk.columns],
        n_rows=len(kept),
        place=lambda row: place(int(kept[row])),
        empty_rows=int(empty.sum()),
        kept=kept,
    )


def _every_column_has_gaps(chunks: Iterable[Chunk]) -> bool:
    has_gaps: dict[str, bool] = {}
    for chunk in chunks:
        if chunk.typed_by_hand and chunk.n_rows:
            blanks = np.array([_blank(column) for column in chunk.columns])
            for name, found in zip(chunk.header, np.sum(blanks & ~blanks.all(axis=0), axis=1) > 0):
                key = header_key(text_of(name))
                has_gaps[key] = has_gaps.get(key, False) or found
    return all(has_gaps.values())


def _blank(column: Any) -> Bools:
    if not is_arrow(column):
        return np.array([isinstance(cell, str) and not cell.strip() for cell in column])
    return pc.equal(pc.binary_length(pc.ascii_trim_whitespace(column)), 0).to_numpy(zero_copy_only=False)

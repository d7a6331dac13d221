"""Rows that people leave in a sheet, but that are no cases: empty ones, units under the header, totals at the foot."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.text import text_of
from pgmfit.core.types import Bools
from pgmfit.readers.chunk import Chunk, is_arrow
from pgmfit.readers.headers import header_key, is_number

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_ROWS_COMPARED = 50
_FEWEST_ROWS = 5


def without_empty_rows(chunk: Chunk) -> Chunk:
    """The chunk without rows that have nothing in any cell.

    If every column of the source has empty cells in other rows too, such a row is a case with all its values
    missing, and it stays.
    """
    if not (chunk.typed_by_hand and chunk.n_rows and _blank(chunk.columns[0]).any()):
        return chunk
    empty = np.all([_blank(column) for column in chunk.columns], axis=0)
    if not empty.any() or chunk.source.survey("empty rows", _every_column_has_gaps):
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


def refusing_stray_rows(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The chunks of one file."""
    first = None
    for chunk in chunks:
        if first is None:
            _check_first_row(first := chunk)
        yield chunk
    if first is not None:
        _check_last_row(chunk)


def _check_first_row(chunk: Chunk) -> None:
    """Units hold no digit, stand above some column of numbers, and occur nowhere else."""
    if chunk.n_rows < _FEWEST_ROWS or len(chunk.columns) < 2:
        return
    if any(re.search(r"(?<![^\W\d_])\d", _cells(column, 0, 1)[0]) for column in chunk.columns):
        return
    above_numbers = False
    for column in chunk.columns:
        unit, *below = _cells(column, 0, _ROWS_COMPARED)
        if unit and unit in below:
            return
        above_numbers |= unit.upper() not in ("", "NA", "?", ".") and all(map(is_number, below))
    if above_numbers:
        raise _stray(chunk, 0, "units or a second header")


def _check_last_row(chunk: Chunk) -> None:
    start = max(chunk.n_rows - _ROWS_COMPARED, 0)
    for row in range(chunk.n_rows - 1, start, -1):
        cells = [(cell, column) for column in chunk.columns if (cell := _cells(column, row, row + 1)[0])]
        if cells:
            (label, column), *rest = cells
            is_total = _TOTAL.fullmatch(label) and all(is_number(cell) for cell, _ in rest)
            if is_total and label not in _cells(column, start, row):
                raise _stray(chunk, row, "totals")
            return


def _cells(column: Any, start: int, stop: int) -> list[str]:
    part = column[start:stop]
    return [text_of(cell).strip() for cell in (part.to_pylist() if is_arrow(part) else part)]


def _stray(chunk: Chunk, row: int, kind: str) -> PgmfitError:
    cells = listing((_cells(column, row, row + 1)[0] for column in chunk.columns), 6)
    return PgmfitError(
        f"The cells of {chunk.place(row)} look like {kind}, not a case: {cells}. Delete the row or, if it is a "
        "case, move it between the others."
    )

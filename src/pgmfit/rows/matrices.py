"""A symmetric matrix in a file, written in full or as one triangle."""

import csv
from itertools import islice

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.files import explained
from pgmfit.core.limits import MAX_TITLE_ROWS
from pgmfit.core.text import text_of
from pgmfit.core.types import Data
from pgmfit.readers import formats
from pgmfit.readers.chunk import Chunk, Source
from pgmfit.readers.delimited import lines_of, opened_text
from pgmfit.readers.file import File
from pgmfit.readers.headers import Wanted, is_number
from pgmfit.readers.layout import SEPARATORS, records_of
from pgmfit.readers.sources import existing_file
from pgmfit.rows.numbers import numbers_in

_NO_ENTRY = ("", "NA", "NaN", ".", "-")


def symmetric_matrix(data: Data) -> tuple[pd.DataFrame | np.ndarray, int | None]:
    """The matrix, as a frame if it has names, and the number of rows behind it if a line above gives that."""
    file = existing_file(data)
    grid, separator = _grid(file)
    rows = [(number, cells) for number, row in enumerate(grid, 1) if (cells := [c for c in row if c not in _NO_ENTRY])]
    entries = [cells if is_number(cells[0]) else cells[1:] for _, cells in rows]
    size = max((len(cells) for cells in entries if all(map(is_number, cells))), default=0)
    lengths = [len(cells) for cells in entries[len(rows) - size :]]
    lower = list(range(1, size + 1))
    if not 0 < size <= len(rows) or lengths not in ([size] * size, lower, lower[::-1]):
        raise PgmfitError(
            f"{file.path} does not end in a covariance matrix. Give a row per variable, in full or up to the diagonal, "
            "with the names above or before the rows."
        )
    above, body = [cells for _, cells in rows[: len(rows) - size]], rows[len(rows) - size :]
    texts = np.array([cell for row in entries[len(rows) - size :] for cell in row], object)
    lines = np.repeat([number for number, _ in body], lengths)
    chunk = Chunk(
        ["covariance"], [texts], {}, len(texts), lambda i: f"row {lines[i]} of {file.path}", None, file, separator
    )
    chunk.source = Source(lambda: [chunk])
    values, matrix = numbers_in(chunk, [0])[:, 0], np.empty((size, size))
    if len(values) == size * size:
        matrix[:] = values.reshape(size, size)
    else:
        first, second = np.tril_indices(size) if lengths == lower else np.triu_indices(size)
        matrix[first, second] = matrix[second, first] = values
    row_names = [cells[0] for _, cells in body if not is_number(cells[0])]
    header = above.pop()[-size:] if above and len(above[-1]) in (size, size + 1) else None
    names = file.columns or header or row_names
    if names and (len(names) != size or (row_names and not file.columns and sorted(row_names) != sorted(names))):
        raise PgmfitError(f"The names [{listing(names)}] in {file.path} do not fit its {size} rows of numbers.")
    n = int(above[-1][0]) if header and above and len(above[-1]) == 1 and above[-1][0].isdecimal() else None
    return (pd.DataFrame(matrix, names if file.columns else row_names or names, names) if names else matrix), n


def _grid(file: File) -> tuple[list[list[str]], str]:
    if formats.format_of(file.path) == formats.WORKBOOK:
        from pgmfit.readers.workbooks import read_sheet

        return [[text_of(cell).strip() for cell in row] for row in read_sheet(file, Wanted(())).rows], ""
    with explained("read", file.path, csv.Error):
        lines = list(lines_of(opened_text(file)))

        def numbers_under(separator: str) -> int:
            return sum(
                is_number(cell) for row in records_of(islice(lines, MAX_TITLE_ROWS), separator)[0] for cell in row
            )

        # A comma would also split "1,5" into two numbers, so it is the last resort.
        separator = file.separator or next((s for s in SEPARATORS[:-1] if any(s in line for line in lines[-2:])), None)
        separator = separator or max(" ,", key=numbers_under)
        return [[cell.strip() for cell in row] for row in records_of(lines, separator)[0]], separator

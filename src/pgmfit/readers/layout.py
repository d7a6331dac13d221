"""How a text file is laid out: its separator, its header, and whether its rows begin with R's row names."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_COLUMNS, MAX_ROW_BYTES, MAX_TITLE_ROWS
from pgmfit.readers.file import File
from pgmfit.readers.headers import Wanted, best_header, header_and_start

SEPARATORS = ";\t|,"
"""In a tie the comma loses, since it also stands inside numbers. Spaces are tried only after all of these."""
_ROWS_LOOKED_AT = 20
"""Below the lowest header, to tell row names and alignment."""


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    lines_above: int
    """The lines before the first row of data."""
    aligned: bool
    """Whether runs of spaces pad the cells."""
    escape: str | None
    """What R puts before a quote within quotes."""


@contextmanager
def long_cells() -> Iterator[None]:
    """Python's `csv` takes a cell of over 131,072 characters for a quote that was never closed."""
    usual = csv.field_size_limit(2 * MAX_ROW_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def records_of(lines: Iterable[str], separator: str, most: int | None = None) -> tuple[list[list[str]], list[int]]:
    """Each record's cells, without the spaces that pad them, and the number of lines up to its end."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=True, escapechar="\\" if separator == " " else None
    )
    with long_cells():
        records = [(cells, reader.line_num) for cells in islice(reader, most)]
    return [cells for cells, _ in records], [0, *(end for _, end in records)]


def layout_of(file: File, lines: Sequence[str], wanted: Wanted) -> Layout:
    """The separator and the header row under which most of the wanted names appear."""
    separator = file.separator or _separator(file, lines, wanted)
    rows, starts = records_of(lines, separator, MAX_TITLE_ROWS + _ROWS_LOOKED_AT)
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise PgmfitError(f"{file.path} has more than the limit of {MAX_COLUMNS:,} columns. Is it a table?")
    header, first = header_and_start(file, rows, wanted, str(file.path))
    below, body = (
        [row for row in rows[first:] if any(row)],
        [line for line in lines[starts[first] : starts[-1]] if line.strip()],
    )
    if not file.columns and _have_row_names(
        below, len(header), separator != "," or all(line[0] == '"' for line in body)
    ):
        header = ["", *header]
    aligned = separator == " " and not _single_spaces(
        lines[starts[max(first - 1, 0)] : starts[first]], body, len(header)
    )
    escape = "\\" if separator == " " and any('\\"' in line for line in body) else None
    return Layout(separator, header, starts[first], aligned, escape)


def _separator(file: File, lines: Sequence[str], wanted: Wanted) -> str:
    def score(separator: str, most: int) -> tuple[int, bool]:
        rows = records_of(lines, separator, most)[0]
        if file.columns:
            return sum(len(row) == len(file.columns) for row in rows), True
        return best_header(rows, wanted)[0]

    for most in (MAX_TITLE_ROWS,) if file.columns else (1, MAX_TITLE_ROWS):
        scores = {separator: score(separator, most) for separator in SEPARATORS}
        best = max(scores, key=scores.__getitem__)
        if not file.columns and scores[best][0] >= max(len(wanted.names), 1):
            return best
    if file.columns and not scores[best][0]:  # the message about the rows' widths should be about the likeliest
        best = max(SEPARATORS, key="".join(lines).count)
    if wanted.names or file.columns:
        return " " if score(" ", MAX_TITLE_ROWS)[0] > scores[best][0] else best
    widths = {len(row) for row in records_of(lines, " ", MAX_TITLE_ROWS)[0][-3:] if row}
    return " " if not scores[best][1] and min(widths, default=0) > 1 else best


def _have_row_names(rows: list[list[str]], width: int, as_r_writes_them: bool) -> bool:
    """Whether every row has one cell more than the header, and for no other reason, such as a decimal comma."""
    if not rows or any(len(row) != width + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    return len(set(names)) == len(names) and as_r_writes_them


def _single_spaces(header: Sequence[str], body: list[str], width: int) -> bool:
    """Whether one space separates each two cells, so that two spaces mean an empty cell."""
    with long_cells():
        above, rows = (list(csv.reader(part, delimiter=" ", escapechar="\\")) for part in (header, body))
    return all(all(row) for row in above) and all(len(row) == width for row in rows)

"""How a text file is laid out, and its rows by that layout, a block at a time.

Arrow's own streaming reader would call back into Python from its threads, which can abort the interpreter at exit.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.csv as arrow_csv

from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_COLUMNS, MAX_ROW_BYTES, MAX_TITLE_ROWS
from pgmfit.readers.file import File
from pgmfit.readers.headers import Wanted, best_header, header_and_start

SEPARATORS = ";\t|,"
"""In a tie the comma loses, since it also stands inside numbers. Spaces are tried only after all of these."""
_ROWS_LOOKED_AT = 20
"""Below the lowest header, to tell row names and alignment."""
BLOCK_BYTES = 2**22
_END = "\0end"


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
    body = [line for line in lines[starts[first] : starts[-1]] if line.strip()]
    with long_cells():  # with nothing stripped, so that two spaces enclose an empty cell
        above, exact = (
            list(csv.reader(part, delimiter=separator, escapechar="\\"))
            for part in (lines[starts[max(first - 1, 0)] : starts[first]], body)
        )
    by_r = not file.columns and (separator != "," or all(line[0] == '"' for line in body))
    named_rows = by_r and any(_have_row_names(below, len(header)) for below in (exact, rows[first:]))
    header = ["", *header] if named_rows else header
    aligned = separator == " " and not (all(map(all, above)) and all(len(row) == len(header) for row in exact))
    escape = "\\" if (separator == " " or named_rows) and any('\\"' in line for line in body) else None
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


def _have_row_names(rows: list[list[str]], width: int) -> bool:
    """Whether every row has one cell more than the header, and its first cell is a name of its own."""
    rows = [row for row in rows if any(row)]
    if any(len(row) != width + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    return len({row[0] for row in rows} - {""}) == len(rows)


class MalformedError(Exception):
    """Some row has another width or is too long, or a quote is never closed."""


@dataclass(frozen=True)
class BlockParser:
    layout: Layout

    def batches(self, pieces: Iterable[bytes], skip: int) -> Iterator[list[pa.Array]]:
        """The columns of each block of the text after `skip` bytes; at least one block, which may be empty."""
        waiting = bytearray()
        for piece in pieces:
            waiting += piece[skip:]
            skip = max(skip - len(piece), 0)
            if len(waiting) >= BLOCK_BYTES:
                yield self._take_rows(waiting)
                if len(waiting) > MAX_ROW_BYTES:
                    raise MalformedError
        waiting += b"\n"
        columns = self._take_rows(waiting)
        if waiting:
            raise MalformedError
        yield columns

    def _take_rows(self, text: bytearray) -> list[pa.Array]:
        """Parse the whole rows at the start of the text, and remove them from it."""
        end = text.rfind(b"\n") + 1
        end = max(text.rfind(b"\r", end) + 1, end)
        if (columns := self._parsed(memoryview(text)[:end])) is None:
            # The last line end is inside quotes, or some short rows hold nothing but spaces and separators.
            rows, blank_rows = self._patterns()
            end = whole.end() if (whole := rows.match(text)) else 0
            if (columns := self._parsed(memoryview(blank_rows.sub(rb"\1", text[:end])))) is None:
                raise MalformedError
        del text[:end]
        return columns

    def _parsed(self, text: memoryview) -> list[pa.Array] | None:
        """None unless the text is whole rows. A last row of our own comes back only if no quote is left open."""
        layout, keys = self.layout, [str(i) for i in range(len(self.layout.header))]
        last_row = f"{_END}{layout.separator * (len(keys) - 1)}\n".encode()
        block = pa.allocate_buffer(len(text) + len(last_row))  # Arrow's own, so that its threads can free it
        with text, pa.FixedSizeBufferWriter(block) as writer:
            writer.write(text)
            writer.write(last_row)
        try:
            table = arrow_csv.read_csv(
                block,
                arrow_csv.ReadOptions(column_names=keys, block_size=block.size + 1, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=layout.separator, escape_char=layout.escape or False, newlines_in_values=True
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if table[0][-1].as_py() != _END:
            return None
        return [
            (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())[:-1] for column in table.columns
        ]

    def _patterns(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
        """For a run of whole rows; and for a quoted cell, as group 1, or else blank rows of the wrong width."""
        layout = self.layout
        separator, escape = re.escape(layout.separator), re.escape(layout.escape or "")
        escaped = rf"|{escape}." if escape else ""
        quoted = rf'(?<![^{separator}\r\n])"(?:[^"{escape}]++|""{escaped})*+"'
        rows = rf'(?:[^"]*[\r\n]|(?:[^"\r\n]++|{quoted}|(?<=[^{separator}\r\n])")*+[\r\n])*+'
        spaces, width = " \t\x1a".replace(layout.separator, ""), len(layout.header)
        pad = f"[{spaces}]*+"
        too_few = rf"(?:{separator}{pad}){{0,{width - 2}}}+[\r\n]|" if width > 1 else ""
        blank = rf"(?<![^\r\n])(?:[{spaces}\r\n]*[\r\n]|{pad}(?:{too_few}(?:{separator}{pad}){{{width},}}+[\r\n]))++"
        return re.compile(rows.encode(), re.DOTALL), re.compile(f"({quoted})|{blank}".encode(), re.DOTALL)

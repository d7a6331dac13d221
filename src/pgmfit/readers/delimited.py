"""Text files whose cells are separated by a character, or aligned with spaces."""

import csv
import io
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pgmfit.core.display import counted
from pgmfit.core.errors import PgmfitError
from pgmfit.core.files import explained
from pgmfit.core.limits import MAX_ROW_BYTES, MAX_TITLE_ROWS, MAX_WHOLE_CELLS
from pgmfit.core.threads import one_ahead
from pgmfit.core.unpacking import TextFile
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.file import File, allowance, refuse_options
from pgmfit.readers.formats import check_is_text
from pgmfit.readers.headers import Wanted, find_columns
from pgmfit.readers.layout import BlockParser, Layout, MalformedError, layout_of, long_cells, records_of

_HEAD_LINES = 4 * MAX_TITLE_ROWS
_LINES_SEARCHED = 3_000_000
"""For the place of a fault. Further down, a message does without its line."""
_OPTIONS = "If the file has no header, or is not read as it should be, see File(path, columns=, separator=, encoding=)."


def opened_text(file: File) -> TextFile:
    refuse_options(file, "text", "sheet")
    text = TextFile(file.path, allowance(file), file.encoding)
    with closing(text.blocks()) as blocks:
        check_is_text(file.path, next(blocks, b""))
    return text


def lines_of(text: TextFile) -> Generator[str]:
    with io.TextIOWrapper(io.BufferedReader(_Stream(text)), "utf-8", newline="") as stream:
        while line := stream.readline(MAX_ROW_BYTES):
            if len(line) == MAX_ROW_BYTES:
                raise PgmfitError(f"{text.path} has a line of more than {MAX_ROW_BYTES:,} bytes. Is it a table?")
            yield line


def delimited_chunks(file: File, wanted: Wanted) -> Generator[Chunk]:
    text, head, size = opened_text(file), [], 0
    with explained("read", file.path, pa.ArrowException, csv.Error):
        with closing(lines_of(text)) as lines:
            for line in islice(lines, _HEAD_LINES):
                head.append(line)
                if (size := size + len(line)) > MAX_ROW_BYTES and len(head) > 2:
                    break
        table = _Table(text, layout := layout_of(file, head, wanted))
        positions = find_columns(layout.header, wanted._replace(remedy=f"{wanted.remedy} {_OPTIONS}"), str(file.path))
        done, above = 0, sum(len(line.encode()) for line in head[: layout.lines_above])
        for columns in [table.aligned_columns()] if layout.aligned else table.batches(above):
            yield Chunk(
                layout.header,
                columns,
                positions,
                len(columns[0]),
                partial(table.place, done),
                file=file,
                separator=layout.separator,
                typed_by_hand=True,
            )
            done += len(columns[0])


class _Stream(io.RawIOBase):
    """The file's text in UTF-8, for readers that ask for bytes."""

    def __init__(self, text: TextFile) -> None:
        self._blocks, self._left = text.utf8_blocks(), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._left and (block := next(self._blocks, None)) is not None:
            self._left = memoryview(block)
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size

    def close(self) -> None:
        self._blocks.close()
        super().close()


@dataclass(frozen=True)
class _Table:
    text: TextFile
    layout: Layout

    def batches(self, bytes_above: int) -> Iterator[list[pa.Array]]:
        def parsed() -> Iterator[list[pa.Array]]:
            with closing(self.text.utf8_blocks()) as pieces:
                yield from BlockParser(self.layout).batches(pieces, bytes_above)

        try:
            yield from one_ahead(parsed())
        except MalformedError:
            self._check()
            self._check(strict=True)
            raise PgmfitError(
                f"A row of {self.text.path} has more or fewer cells than the header, an open quote, or over "
                f"{MAX_ROW_BYTES:,} bytes. It is too far down to find its line."
            ) from None

    def aligned_columns(self) -> list[pa.Array]:
        """Split at runs of spaces or, if cells are empty or hold spaces, by the columns' positions."""
        if any(size > MAX_WHOLE_CELLS for size in accumulate(map(len, self.text.blocks()))):
            raise PgmfitError(
                f"{self.text.path} is aligned with spaces, and is past the limit of {MAX_WHOLE_CELLS:,} bytes for "
                'such text. Pass pandas.read_csv(path, sep=r"\\s+", dtype=str, keep_default_na=False).'
            )
        lines, header = io.StringIO(self.text.text(), None).readlines(), self.layout.header
        body = [line for line in lines[self.layout.lines_above :] if line.strip()]
        rows = records_of(body, " ")[0]
        if any(len(row) != len(header) for row in rows):
            above = lines[max(self.layout.lines_above - 1, 0) : self.layout.lines_above]
            fixed = io.StringIO("".join(line.expandtabs() for line in [*above, *body]))
            frame = pd.read_fwf(fixed, header=None, infer_nrows=len(body) + 1, dtype=str, keep_default_na=False)
            rows = frame.fillna("").to_numpy().tolist()
            if not above or rows.pop(0) not in (header, ["", *header]):
                self._check()
            rows = [row[-len(header) :] for row in rows]
        return [pa.array(column, pa.string()) for column in np.array(rows, object).reshape(-1, len(header)).T]

    def place(self, rows_before: int, row: int) -> str:
        number = rows_before + row
        with long_cells(), closing(self._records()) as records:
            found = next(islice(records, number, None), None)
        return (
            f"line {found[0]} of {self.text.path} (data row {number + 1})"
            if found
            else f"data row {number + 1} of {self.text.path}"
        )

    def _records(self, *, strict: bool = False) -> Generator[tuple[int, int]]:
        """Each row's line number and width, read slowly. Only messages need them."""
        layout, line = self.layout, self.layout.lines_above + 1
        with closing(lines_of(self.text)) as every:
            lines: Any = islice(every, layout.lines_above, _LINES_SEARCHED)
            reader = csv.reader(
                (text.replace("\t", " ").strip() for text in lines) if layout.aligned else lines,
                delimiter=layout.separator,
                escapechar=layout.escape,
                skipinitialspace=layout.aligned,
                strict=strict,
            )
            try:
                for cells in reader:
                    if len(cells) == len(layout.header) or "".join(cells).strip():
                        yield line, len(cells)
                    line = layout.lines_above + reader.line_num + 1
            except csv.Error:
                raise PgmfitError(
                    f"A quote on line {line} of {self.text.path} is not closed. Close it or remove it."
                ) from None

    def _check(self, *, strict: bool = False) -> None:
        with long_cells(), closing(self._records(strict=strict)) as records:
            for row, (line, width) in enumerate(records, 1):
                if width != len(self.layout.header):
                    raise PgmfitError(
                        f"Found {counted(width, 'cell')} on line {line} of {self.text.path} (data row {row}), but the "
                        f"header has {len(self.layout.header)}. Give the row a cell for each column, and put quotes "
                        f"around cells that contain {self.layout.separator!r}. If that is not the separator, give "
                        "File(path, separator=...)."
                    )

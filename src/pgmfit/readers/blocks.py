"""Separated text, cut into blocks of whole rows, each parsed by Arrow.

Arrow's own streaming reader would call back into Python from its threads, which can abort the interpreter at exit.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv as arrow_csv

from pgmfit.core.limits import MAX_ROW_BYTES
from pgmfit.readers.layout import Layout

BLOCK_BYTES = 2**22
_END = "\0end"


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
        rows = rf'(?:(?:[^"\r\n]++|{quoted}|(?<=[^{separator}\r\n])")*+[\r\n])*+'
        pad, width = "[{}]*+".format(" \t\x1a".replace(layout.separator, "")), len(layout.header)
        too_few = rf"(?:{separator}{pad}){{0,{width - 2}}}+[\r\n]|" if width > 1 else ""
        blank = rf"(?<![^\r\n])(?:{pad}(?:[\r\n]|{too_few}(?:{separator}{pad}){{{width},}}+[\r\n]))++"
        return re.compile(rows.encode(), re.DOTALL), re.compile(f"({quoted})|{blank}".encode(), re.DOTALL)

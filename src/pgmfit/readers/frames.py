"""Tables in memory: pandas frames, and frames that speak Arrow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from pgmfit.core.errors import quote
from pgmfit.readers.chunk import CHUNK_ROWS, Chunk
from pgmfit.readers.headers import Wanted, find_columns


def frame_chunks(frame: pd.DataFrame, wanted: Wanted, origin: str) -> list[Chunk]:
    header = frame.columns.tolist()
    if any(level in wanted.names and level not in header for level in frame.index.names):
        wanted = wanted._replace(remedy="Call reset_index() to turn the index into columns.")
    positions = find_columns(header, wanted, origin)
    step = CHUNK_ROWS
    parts = [frame] if len(frame) <= step else [frame.iloc[i : i + step] for i in range(0, len(frame), step)]
    return [Chunk(header, _arrays(part), positions, len(part), _by_label(part, origin), part) for part in parts]


def _arrays(frame: pd.DataFrame) -> list[Any]:
    return [
        pa.array(column) if isinstance(column.dtype, pd.ArrowDtype) else column
        for column in frame._iter_column_arrays()
    ]


def _by_label(frame: pd.DataFrame, origin: str) -> Callable[[int], str]:
    return lambda row: f"row {quote(frame.index[row])} of {origin}"


def arrow_chunks(data: Any, wanted: Wanted, origin: str) -> Iterator[Chunk]:
    if isinstance(data, pa.RecordBatchReader):
        return batch_chunks(data.schema.names, (batch.columns for batch in data), wanted, origin)
    table = pa.table(data)
    slices = (table.slice(start, CHUNK_ROWS).columns for start in range(0, max(len(table), 1), CHUNK_ROWS))
    return batch_chunks(table.column_names, slices, wanted, origin)


def batch_chunks(
    header: list[str], batches: Iterable[Sequence[Any]], wanted: Wanted, origin: str, **facts: Any
) -> Iterator[Chunk]:
    """Chunks of a table whose rows go by their numbers."""
    positions = find_columns(header, wanted, origin)
    done = 0
    for columns in batches:
        yield Chunk(header, columns, positions, len(columns[0]), partial(_by_number, origin, done), **facts)
        done += len(columns[0])


def _by_number(origin: str, rows_before: int, row: int) -> str:
    return f"row {rows_before + row + 1} of {origin} (index {rows_before + row})"

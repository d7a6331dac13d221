"""Some rows of a user's table, whatever kind of table it is; and those of a table in memory."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.text import sense_of, text_of
from pgmfit.core.types import Floats, Ints, Place
from pgmfit.readers.file import File
from pgmfit.readers.headers import Wanted, find_columns, header_key

T = TypeVar("T")

CHUNK_ROWS = 2**18


@dataclass
class Source:
    """What the chunks of one `data` argument share, so that a question about all of them is settled once."""

    again: Callable[[], Iterable["Chunk"]] | None = None
    """All the chunks once more; None if they can be had only once."""
    _answers: dict[Any, Any] = field(default_factory=dict)

    def survey(self, question: Any, answer: Callable[[Iterable["Chunk"]], T]) -> T | None:
        if self.again and question not in self._answers:
            self._answers[question] = answer(self.again())
        return self._answers.get(question)


@dataclass
class Chunk:
    """Columns side by side: NumPy, pandas or Arrow arrays."""

    header: Sequence[Any]
    columns: Sequence[Any]
    positions: dict[str, int]
    """Where the wanted columns are."""
    n_rows: int
    place: Place
    frame: pd.DataFrame | None = None
    """The user's own rows, if they came as a pandas frame."""
    file: File | None = None
    separator: str = ""
    """What separated the cells, if they came from a text file."""
    typed_by_hand: bool = False
    """Whether it is from a sheet or a text file, in which people leave empty rows."""
    unread: Sequence[str] = ()
    """The names of the file's columns that were not read."""
    codes_of_labels: Mapping[int, Any] = field(default_factory=dict)
    """For a column with value labels, the values that the file stores."""
    coded: Container[str] = ()
    """The columns that are dictionary-coded only for speed, and so declare no levels."""
    source: Source = field(default_factory=Source)
    leading: bool = False
    """Whether it is the first of a whole source."""
    weights: Floats | None = None
    empty_rows: int = 0
    """How many empty rows of a file were passed over."""
    kept: Ints | None = None
    """If any were, the positions of the others."""

    def distinct(self, position: int, *, stored: bool = False) -> tuple[Ints, list[Any]]:
        """A column as positions in a list of its distinct values, with -1 for a null or a declared gap."""
        column = self.codes_of_labels.get(position, self.columns[position]) if stored else self.columns[position]
        try:
            if isinstance(column, pd.Categorical):
                codes, values = column.codes, _listed(column.categories)
            else:
                codes, values = _distinct_in_arrow(column) if is_arrow(column) else _distinct_in_pandas(column)
        except (TypeError, pa.ArrowException) as error:
            raise PgmfitError(
                f"Column {quote(self.header[position])} must hold one plain value per cell ({error})."
            ) from None
        if gaps := declared_gaps(self.file, self.header[position]):
            kept = np.array([sense_of(text_of(value)) not in gaps for value in values], bool)
            codes = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[codes]
            values = [value for value, keep in zip(values, kept) if keep]
        return codes, values

    def declared(self, name: str) -> bool:
        """Whether a column is categorical, so that it states its own levels and their order."""
        column = self.columns[self.positions[name]]
        if not is_arrow(column):
            return isinstance(column, pd.Categorical)
        return pa.types.is_dictionary(column.type) and self.header[self.positions[name]] not in self.coded


def declared_gaps(file: File | None, column: Any) -> set[Any]:
    """The senses of the codes that the user declared as gaps in this column."""
    listed = file.gaps.items() if file else ()
    return {
        sense_of(code)
        for name, codes in listed
        if name is None or header_key(name) == header_key(text_of(column))
        for code in codes
    }


def is_arrow(column: Any) -> bool:
    return isinstance(column, pa.Array | pa.ChunkedArray)


def _listed(values: Any) -> list[Any]:
    # A float32 would gain digits as a Python float.
    return list(np.asarray(values)) if values.dtype.kind == "f" else values.tolist()


def _distinct_in_pandas(column: Any) -> tuple[Ints, list[Any]]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low < 127:
            return (column - low if low else column).astype(np.int8), list(range(low, high + 1))
    if isinstance(column, np.ndarray) and column.dtype == object and len(column) > 2000:
        # Readers reuse one object for equal cells, and addresses are quicker to tell apart than strings.
        # That makes a fit to a large frame of objects three times as fast.
        by_address, addresses = pd.factorize(np.frombuffer(column.tobytes(), np.intp))
        if len(addresses) < len(column) // 8:
            examples = np.empty(len(addresses), np.intp)
            examples[by_address] = np.arange(len(column))
            codes, uniques = pd.factorize(column[examples])
            return codes.take(by_address), _listed(uniques)
    codes, uniques = pd.factorize(column)
    return codes, _listed(uniques)


def _distinct_in_arrow(column: Any) -> tuple[Ints, list[Any]]:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_dictionary(column.type):
        if _is_pandas_kind(column.type):
            return _distinct_in_pandas(column.to_pandas().array)
        column = column.dictionary_encode()
    indices, dictionary = column.indices, column.dictionary
    if indices.null_count or pa.types.is_unsigned_integer(indices.type):
        indices = indices.cast(pa.int32()).fill_null(-1)
    if pa.types.is_floating(dictionary.type):
        return indices.to_numpy(), list(dictionary.to_numpy(zero_copy_only=False))
    if "binary" in str(dictionary.type):
        dictionary = dictionary.cast(pa.large_binary()).cast(pa.large_string())
    values = _listed(dictionary.to_pandas()) if _is_pandas_kind(dictionary.type) else dictionary.to_pylist()
    return indices.to_numpy(), ["" if value is None else value for value in values]


def _is_pandas_kind(kind: pa.DataType) -> bool:
    """Intervals, periods and durations, which only pandas spells as its users know them."""
    return isinstance(kind, pa.BaseExtensionType) or pa.types.is_duration(kind)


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
        column.to_numpy()
        if isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
        else pa.array(column)
        if isinstance(column.dtype, pd.ArrowDtype)
        else column.array
        for _, column in frame.set_axis(range(frame.shape[1]), axis=1).items()  # looking up each name is slow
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

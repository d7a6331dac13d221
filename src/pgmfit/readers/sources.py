"""The one reader behind every `data` argument."""

import io
import os
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Data
from pgmfit.readers import formats
from pgmfit.readers.chunk import Chunk, Source, arrow_chunks, frame_chunks
from pgmfit.readers.file import File
from pgmfit.readers.headers import Wanted
from pgmfit.readers.parquet import folder_chunks, parquet_chunks
from pgmfit.readers.statistical import arff_chunks, labelled_chunks
from pgmfit.readers.stray_rows import refusing_stray_rows, without_empty_rows

_NOT_TABLES = (Mapping, np.ndarray, pd.Series, bytes, io.IOBase)


def is_dask(data: Data) -> bool:
    return "dask.dataframe" in sys.modules and isinstance(data, sys.modules["dask.dataframe"].DataFrame)


def is_file(data: Data) -> bool:
    return isinstance(data, str | os.PathLike | File)


def is_stream(data: Data) -> bool:
    """Whether it gives its tables only once."""
    return hasattr(data, "read_next_batch") or (isinstance(data, Iterator) and not isinstance(data, _NOT_TABLES))


def existing_file(data: Data) -> File:
    file = data if isinstance(data, File) else File(data)
    if not os.path.exists(file.path):  # noqa: PTH110 - Path.exists raises on an overlong name
        raise PgmfitError(f"There is no file {file.path}. Check the path.")
    return file


def chunks(data: Data, wanted: Wanted, origin: str = "the data", *, whole: bool = True) -> Generator[Chunk]:
    """At least one chunk, which may have no rows. `whole` says that the data are not just a part of the source."""
    if isinstance(data, Iterator) and not isinstance(data, _NOT_TABLES) and not _speaks_arrow(data):
        first = list(islice(data, 1))
        data = [*first, *data] if any(map(is_file, first)) else chain(first, data)
    read, chunk = _chunks(data, wanted, origin), None
    source = Source()
    if whole and not is_stream(data):
        # No chunk may lead back to a running reader: the cycle would keep its file open after an error.
        source.again = read.copy if isinstance(read, list) else partial(_chunks, data, wanted, origin)
    for number, chunk in enumerate(read):
        chunk.source, chunk.leading = source, whole and not number
        yield without_empty_rows(chunk)
    if chunk is None:
        raise PgmfitError("The data gave no table. If it is an iterator, it is used up: make a new one.")


def _speaks_arrow(data: Data) -> bool:
    return hasattr(data, "__arrow_c_stream__") and (hasattr(data, "columns") or hasattr(data, "read_next_batch"))


def _chunks(data: Data, wanted: Wanted, origin: str, *, nested: bool = False) -> Iterable[Chunk]:
    if isinstance(data, pd.DataFrame):
        return frame_chunks(data, wanted, origin)
    if is_file(data):
        return _file_chunks(existing_file(data), wanted)
    if is_dask(data):
        parts = (frame_chunks(part.compute(), wanted, f"partition {i}") for i, part in enumerate(data.partitions))
        return chain.from_iterable(parts)
    if _speaks_arrow(data):
        return arrow_chunks(data, wanted, origin)
    if isinstance(data, Iterable) and not (nested or isinstance(data, _NOT_TABLES)):
        return chain.from_iterable(_chunks(part, wanted, f"frame {i}", nested=True) for i, part in enumerate(data, 1))
    raise PgmfitError(
        f"Cannot read a table from a {type(data).__name__} ({origin}). Give a DataFrame with a column "
        "per variable, the path of a file, or an iterable of those."
    )


def _file_chunks(file: File, wanted: Wanted) -> Iterable[Chunk]:
    wanted = wanted._replace(mentioned=tuple(filter(None, file.gaps)))
    if file.path.is_dir():
        return folder_chunks(file, wanted)
    match kind := formats.format_of(file.path):
        case formats.PARQUET:
            return parquet_chunks(file, wanted)
        case formats.WORKBOOK:
            from pgmfit.readers.workbooks import workbook_chunks

            return list(refusing_stray_rows(workbook_chunks(file, wanted)))
        case formats.ARFF:
            return arff_chunks(file, wanted)
        case formats.STATA | formats.SPSS:
            return labelled_chunks(file, wanted, kind)
    return _text_chunks(file, wanted)


def _text_chunks(file: File, wanted: Wanted) -> Iterator[Chunk]:
    from pgmfit.readers.delimited import delimited_chunks

    with closing(delimited_chunks(file, wanted)) as read:
        yield from refusing_stray_rows(read)

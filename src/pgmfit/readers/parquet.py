"""Parquet files and folders.

`pyarrow.dataset` would read the folder `code=01` as 1, skip a damaged part or else fail on a README, and fill a
column that one part lacks with gaps. So the parts are listed here, and each is read as a file of its own.
"""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from pgmfit.core.errors import PgmfitError
from pgmfit.core.files import explained
from pgmfit.core.threads import one_ahead
from pgmfit.readers.chunk import CHUNK_ROWS, Chunk, batch_chunks
from pgmfit.readers.file import File, check_allowance, refuse_options, with_path
from pgmfit.readers.formats import PARQUET, format_of
from pgmfit.readers.headers import Wanted, columns_to_read

_BATCH_CELLS = 2**22
_CELLS_PER_BYTE = 4
"""Parquet's cells are quicker to read than text's bytes, so it may have this many times the allowance."""
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def folder_chunks(file: File, wanted: Wanted) -> Iterator[Chunk]:
    """Every Parquet file below a folder. A subfolder named `column=value` supplies that column."""
    folder = file.path
    inside = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    parts = [
        path
        for path in inside
        if not any(part[0] in "._" and "=" not in part for part in path.parts) and format_of(folder / path) == PARQUET
    ]
    if not parts:
        raise PgmfitError(f"The folder {folder} has no Parquet files. For other files, give a list of paths.")
    _refuse_table_formats({parent for part in parts for parent in (folder.resolve() / part).parents})
    for path in parts:
        pairs = [map(unquote, part.split("=", 1)) for part in path.parent.parts if "=" in part]
        constants = {key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}
        yield from parquet_chunks(with_path(file, folder / path), wanted, constants)


def _refuse_table_formats(folders: set[Path]) -> None:
    for folder in folders:
        for pattern, name in _TABLE_FORMATS.items():
            if any(folder.glob(pattern)):
                raise PgmfitError(
                    f"{folder} is a table in the {name} format, whose Parquet files also hold deleted rows. "
                    f"Read it with a {name} library, and pass the frame or its Arrow batches."
                )


def parquet_chunks(file: File, wanted: Wanted, constants: dict[str, str] | None = None) -> Iterator[Chunk]:
    import pyarrow.parquet as pq

    refuse_options(file, "Parquet", "encoding", "separator", "columns", "sheet")
    with explained("read", path := file.path, pa.ArrowException):
        schema, metadata = pq.read_schema(path), pq.read_metadata(path)
        constants = {key: value for key, value in (constants or {}).items() if key not in schema.names}
        read, unread = columns_to_read([*schema.names, *constants], wanted, str(path))
        names = [name for name in read if name not in constants] or schema.names[:1]
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string(), pa.binary())]
        rows = min(max(_BATCH_CELLS // max(len(names), 1), 2**12), CHUNK_ROWS)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_allowance(file, max((group.total_byte_size for group in groups), default=0))
        check_allowance(file, metadata.num_rows * len(names) // _CELLS_PER_BYTE)

        def batches() -> Iterator[pa.RecordBatch]:
            with pq.ParquetFile(path, metadata=metadata, read_dictionary=texts, pre_buffer=False) as opened:
                yield from opened.iter_batches(rows, columns=names)

        filled = one_ahead(batches()) if metadata.num_rows else [schema.empty_table().select(names)]
        columns = ([*b.columns, *(pa.repeat(value, len(b)) for value in constants.values())] for b in filled)
        header = [*names, *constants]
        yield from batch_chunks(header, columns, wanted, str(path), file=file, unread=unread, coded=set(texts))

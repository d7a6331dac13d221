"""One pass over any source, adding up what each chunk gives and keeping what later passes need."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import reduce
from operator import add
from typing import IO, Any, Protocol, TypeVar

from pgmfit.core.files import temporary_space
from pgmfit.core.progress import progress
from pgmfit.core.types import Data
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted
from pgmfit.readers.sources import chunks, is_dask

T = TypeVar("T")

Prepare = Callable[[Iterable[Chunk]], Iterable[Chunk]]

MEMORY_BUDGET = 2**26
"""Bytes of kept items that stay in memory."""


class Kept(Protocol):
    """Items that stay near the data: in this process, or on Dask's workers."""

    def __len__(self) -> int: ...

    def sum(self, work: Callable[[Any], T]) -> T:
        """The sum of `work(item)` over the items."""

    def close(self) -> None: ...


def scan(
    data: Data, wanted: Wanted, work: Callable[[Chunk], tuple[T, Iterable[Any]]], prepare: Prepare = iter
) -> tuple[T, Kept]:
    """Read the data once. `work` gives a summand and items to keep; the caller closes those."""
    if is_dask(data):
        from pgmfit.readers.cluster import scan_partitions

        return scan_partitions(data, wanted, work, prepare)
    kept = Spool()
    with ExitStack() as on_failure, progress("Reading", "rows") as advance:
        on_failure.callback(kept.close)

        def summand(chunk: Chunk) -> T:
            result, items = work(chunk)
            kept.extend(items)
            advance(chunk.n_rows)
            return result

        summed = reduce(add, map(summand, prepare(chunks(data, wanted))))
        on_failure.pop_all()
    return summed, kept


def total(data: Data, wanted: Wanted, work: Callable[[Chunk], T]) -> T:
    """`scan` for work that keeps nothing."""
    return scan(data, wanted, lambda chunk: (work(chunk), ()))[0]


class Spool:
    """Items with an `nbytes`: in memory up to a budget, then in a file that has no name."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._items: list[Any] = []
        self.nbytes = 0
        self._file: IO[bytes] | None = None
        self._spilled = 0
        self.extend(items)

    def extend(self, items: Iterable[Any]) -> None:
        for item in items:
            self.nbytes += item.nbytes
            if self.nbytes <= MEMORY_BUDGET:
                self._items.append(item)
                continue
            with temporary_space():
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            self._spilled += 1

    def __len__(self) -> int:
        return len(self._items) + self._spilled

    def __iter__(self) -> Iterator[Any]:
        yield from self._items
        if self._file:
            self._file.seek(0)
            for _ in range(self._spilled):
                yield pickle.load(self._file)

    def sum(self, work: Callable[[Any], T]) -> T:
        return reduce(add, map(work, self))

    def close(self) -> None:
        self._items.clear()
        if self._file:
            with suppress(OSError):  # closing tries once more to write what a full disk refused
                self._file.close()

"""One pass over any source, adding up what each chunk gives and keeping what later passes need."""

import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import add
from typing import IO, Any, Protocol, TypeVar

from pgmfit.core.display import progress
from pgmfit.core.files import temporary_space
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


def scan(
    data: Data, wanted: Wanted, work: Callable[[Chunk], tuple[T, Iterable[Any]]], prepare: Prepare = iter
) -> tuple[T, Kept]:
    """Read the data once. `work` gives a summand and items to keep."""
    if is_dask(data):
        from pgmfit.readers.cluster import scan_partitions

        return scan_partitions(data, wanted, work, prepare)
    kept = Spool()
    with progress("Reading", "rows") as advance:

        def summand(chunk: Chunk) -> T:
            result, items = work(chunk)
            kept.extend(items)
            advance(chunk.n_rows)
            return result

        return reduce(add, map(summand, prepare(chunks(data, wanted)))), kept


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
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                with open(self._file.fileno(), "ab", closefd=False) as end:
                    pickle.dump(item, end, pickle.HIGHEST_PROTOCOL)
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

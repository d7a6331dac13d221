"""One pass over any source, adding up what each chunk gives and keeping what later passes need."""

import io
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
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

MEMORY_BUDGET = 3 * 2**25
"""Bytes of kept items that stay in memory."""


class Store(Protocol):
    """Items that stay near the data: in this process, or on Dask's workers."""

    @property
    def is_available(self) -> bool: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...

    def sum(self, work: Callable[[Any], T]) -> T:
        """The sum of `work(item)` over the items."""


@dataclass(frozen=True)
class Kept:
    """The items of any number of passes. Each store has a factor, which its items' `scaled` method applies."""

    stores: tuple[tuple[Store, float], ...] = ()

    @classmethod
    def of(cls, store: Store) -> "Kept":
        return cls(((store, 1.0),) if len(store) else ())

    @property
    def is_available(self) -> bool:
        return all(store.is_available for store, _ in self.stores)

    def __bool__(self) -> bool:
        return bool(self.stores)

    def __add__(self, other: "Kept") -> "Kept":
        return Kept(self.stores + other.stores)

    def __iter__(self) -> Iterator[Any]:
        return (item.scaled(factor) for store, factor in self.stores for item in store)

    def scaled(self, factor: float) -> "Kept":
        return Kept(tuple((store, own * factor) for store, own in self.stores))

    def mapped(self, convert: Callable[[Any], Iterable[Any]]) -> "Kept":
        """With each item turned into one or more others, where it lies and whenever it is used."""
        return Kept(tuple((_Converted(store, convert), factor) for store, factor in self.stores))

    def sum(self, work: Callable[[Any], T]) -> T:
        return reduce(add, (store.sum(partial(_on_scaled, work, factor)) for store, factor in self.stores))


@dataclass(frozen=True)
class _Converted:
    store: Store
    convert: Callable[[Any], Iterable[Any]]

    @property
    def is_available(self) -> bool:
        return self.store.is_available

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[Any]:
        return (other for item in self.store for other in self.convert(item))

    def sum(self, work: Callable[[Any], T]) -> T:
        return self.store.sum(partial(_on_converted, work, self.convert))


def _on_converted(work: Callable[[Any], T], convert: Callable[[Any], Iterable[Any]], item: Any) -> T:
    return reduce(add, map(work, convert(item)))


def _on_scaled(work: Callable[[Any], T], factor: float, item: Any) -> T:
    return work(item if factor == 1 else item.scaled(factor))


def scan(
    data: Data, wanted: Wanted, work: Callable[[Chunk], tuple[T, Iterable[Any]]], prepare: Prepare = iter
) -> tuple[T, Kept]:
    """Read the data once. `work` gives a summand and items to keep."""
    if is_dask(data):
        from pgmfit.readers.cluster import scan_partitions

        summed, on_workers = scan_partitions(data, wanted, work, prepare)
        return summed, Kept.of(on_workers)
    spool = Spool()
    with progress("Reading", "rows") as advance, closing(chunks(data, wanted)) as read:

        def summand(chunk: Chunk) -> T:
            result, items = work(chunk)
            spool.extend(items)
            advance(chunk.n_rows)
            return result

        return reduce(add, map(summand, prepare(read))), Kept.of(spool)


def total(data: Data, wanted: Wanted, work: Callable[[Chunk], T]) -> T:
    """`scan` for work that keeps nothing."""
    return scan(data, wanted, lambda chunk: (work(chunk), ()))[0]


class Spool:
    """Items with an `nbytes`: in memory up to a budget, then in a file that has no name and goes with the spool."""

    is_available = True

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._items: list[Any] = []
        self._file: IO[bytes] | None = None
        self._starts: list[int] = []
        self._lock = threading.Lock()
        self.nbytes = 0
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
                with self._buffered("ab") as file:
                    self._starts.append(file.seek(0, io.SEEK_END))
                    pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return len(self._items) + len(self._starts)

    def __iter__(self) -> Iterator[Any]:
        yield from self._items
        for start in self._starts:
            with self._lock, self._buffered("rb") as file:
                file.seek(start)
                item = pickle.load(file)
            yield item

    def sum(self, work: Callable[[Any], T]) -> T:
        return reduce(add, map(work, self))

    def _buffered(self, mode: str) -> IO[bytes]:
        """A buffer that ends with its use, so that none is left to fail on a full disk when the file closes."""
        assert self._file is not None
        return open(self._file.fileno(), mode, closefd=False)

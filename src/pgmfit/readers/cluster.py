"""`scan` for a Dask DataFrame: each partition is worked on where it lies, and only sums come back."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, TypeVar

import dask
import pandas as pd
from dask.callbacks import Callback

from pgmfit.core.display import progress
from pgmfit.core.errors import RowsLostError
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, find_columns
from pgmfit.readers.scan import Prepare
from pgmfit.readers.sources import chunks

T = TypeVar("T")

_FAN_IN = 8


class OnWorkers:
    """Items that Dask holds. It rebuilds them from the source if a worker is lost."""

    def __init__(self, lists: list[Any]) -> None:
        self._lists = lists
        distributed = sys.modules.get("distributed")
        self._client = next((future.client for future in distributed.futures_of(lists)), None) if distributed else None

    @property
    def is_available(self) -> bool:
        return self._client is None or self._client.status == "running"

    def __len__(self) -> int:
        return len(self._lists)

    def __iter__(self) -> Iterator[Any]:
        """Iterating brings them to the client."""
        return (item for items in self._lists for item in self._computed(items))

    def sum(self, work: Callable[[Any], T]) -> T:
        shared = dask.delayed(work, traverse=False)
        return self._computed(_tree_sum([dask.delayed(_sum_over)(shared, items) for items in self._lists]))

    def _computed(self, task: Any) -> Any:
        if not self.is_available:
            raise RowsLostError("The fit's rows went with its Dask client. Fit again, and keep the client open.")
        return task.compute(scheduler=self._client)


def scan_partitions(
    data: Any, wanted: Wanted, work: Callable[[Chunk], tuple[T, Iterable[Any]]], prepare: Prepare
) -> tuple[T, OnWorkers]:
    positions = find_columns(header := list(data.columns), wanted, "the data")
    unread = [name for i, name in enumerate(header) if i not in positions.values()]
    if wanted.names:
        data = data[[data.columns[position] for position in sorted(set(positions.values()))]]

    def scan_one(frame: pd.DataFrame, number: int) -> tuple[T, list[Any], int]:
        results = [
            work(replace(chunk, unread=unread))
            for chunk in prepare(chunks(frame, wanted, f"partition {number}", whole=False))
        ]
        items = [item for _, some in results for item in some]
        return _sum(*(summand for summand, _ in results)), items, len(items)

    parts = [dask.delayed(scan_one)(frame, number) for number, frame in enumerate(data.to_delayed())]
    total, lengths = _tree_sum([part[0] for part in parts]), dask.delayed([part[2] for part in parts])
    keys = {part.key for part in parts}
    with progress("Reading", "partitions", len(parts)) as advance:
        with Callback(posttask=lambda key, *_: advance(key in keys)):
            total, lengths, *lists = dask.persist(total, lengths, *(part[1] for part in parts))
        if distributed := sys.modules.get("distributed"):
            futures = distributed.futures_of(lists)
            for _ in distributed.as_completed(futures) if futures else ():
                advance(1)
    total, lengths = dask.compute(total, lengths)
    return total, OnWorkers([items for items, length in zip(lists, lengths) if length])


def _sum(*terms: T) -> T:
    return reduce(add, terms)


def _sum_over(work: Callable[[Any], T], items: list[Any]) -> T:
    return _sum(*map(work, items))


def _tree_sum(terms: list[Any]) -> Any:
    while len(terms) > 1:
        terms = [dask.delayed(_sum)(*terms[i : i + _FAN_IN]) for i in range(0, len(terms), _FAN_IN)]
    return terms[0]

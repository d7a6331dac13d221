"""Independent pieces of array work on several cores. Results never depend on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 8
_WORTH_A_THREAD = 2**19


def workers() -> int:
    """How many threads to use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)


def threaded(work: Callable[[T], R], items: Sequence[T], cells: float) -> Iterator[R]:
    """`map`, in threads if the job's `cells` repay starting them. Few results wait at any time."""
    count = workers()
    if cells < _WORTH_A_THREAD or min(count, len(items)) == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(count) as pool:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def one_ahead(items: Iterator[T]) -> Generator[T]:
    """The items, each fetched in a thread while the caller works on the one before. None of them may be None."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def spans(total: int, step: int) -> list[slice]:
    """`range(total)` in slices of at most `step`, as even as they can be."""
    count = -(-total // max(step, 1))
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]

"""Independent pieces of array work on several cores. Results never depend on how many there are."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 8
_WORTH_A_THREAD = 2**19


def workers() -> int:
    """How many threads to use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)


@contextmanager
def _pool(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool for a generator to hold. Its threads are joined at the end, unless the generator is dropped midway.

    The garbage collector may do the dropping, in any thread and under any lock, where a join would never return.
    """
    pool, dropped = ThreadPoolExecutor(count), False
    try:
        yield pool
    except GeneratorExit:
        dropped = True
        raise
    finally:
        pool.shutdown(wait=not dropped)


def threaded(work: Callable[[T], R], items: Sequence[T], cells: float) -> Iterator[R]:
    """`map`, in threads if the job's `cells` repay starting them. Few results wait at any time."""
    count = workers()
    if cells < _WORTH_A_THREAD or min(count, len(items)) == 1:
        yield from map(work, items)
        return
    with _pool(count) as pool:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


class _OneBlasThread:
    """While this is entered, matrix products start no threads of their own, and so can run side by side in ours.

    OpenBLAS gains nothing from its threads on a flat product, but lets only one such call run at a time.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()


one_blas_thread = _OneBlasThread()


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """The items, each fetched in a thread while the caller works on the one before. None of them may be None.

    A last fetch may outlive the caller, so `items` must open and close any file by itself.
    """
    with _pool(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def spans(total: int, step: int) -> list[slice]:
    """`range(total)` in slices of at most `step`, as even as they can be."""
    count = -(-total // max(step, 1))
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]

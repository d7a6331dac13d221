"""A progress bar that appears only once the work has proved to be long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

PATIENCE = 2.0
"""Seconds of silence before a bar appears."""

Advance = Callable[[int], Any]

_inside_a_bar = ContextVar("inside_a_bar", default=False)


@contextmanager
def progress(title: str, unit: str, total: int | None = None) -> Iterator[Advance]:
    """Give a function that counts finished units. Of nested bars only the outermost shows."""
    from tqdm import tqdm

    if _inside_a_bar.get():
        yield lambda _: None
        return
    token = _inside_a_bar.set(True)
    try:
        with tqdm(desc=title, unit=f" {unit}", total=total, leave=False, mininterval=0.5, delay=PATIENCE) as bar:
            yield bar.update
    finally:
        _inside_a_bar.reset(token)

"""What users see of results and of long work, in a terminal and in Jupyter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from typing import Any

PATIENCE = 2.0
"""Seconds of silence before a bar appears."""

Advance = Callable[[int], Any]

_inside_a_bar = ContextVar("inside_a_bar", default=False)


class Report(ABC):
    """A result that displays as a title and a few labelled lines."""

    @abstractmethod
    def _report(self) -> tuple[str, list[tuple[str, str]]]:
        """The title, and the lines as (label, text)."""

    def __repr__(self) -> str:
        title, lines = self._report()
        width = max(len(label) for label, _ in lines)
        return "\n".join([title, *(f"  {label:<{width}}  {text}" for label, text in lines)])

    def _repr_html_(self) -> str:
        title, lines = self._report()
        # The two classes stop MathJax from reading the dollar signs in a label as a formula.
        cell = '<{0} style="text-align:left">{1}</{0}>'.format
        rows = "".join(f"<tr>{cell('th', escape(label))}{cell('td', escape(text))}</tr>" for label, text in lines)
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(title)}</b><table>{rows}</table></div>'


def counted(number: float, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    shown = f"{number:,.0f}" if number == round(number) else f"{number:,.4g}"
    return f"{shown} {noun}{'' if number == 1 else 's'}"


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

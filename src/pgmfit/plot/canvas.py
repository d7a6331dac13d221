"""What all pictures share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For every user's label, so that dollar signs do not start a formula."""


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The user's axes, or those of a new figure of this many inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], **options: Any) -> None:
    """A legend whose labels are shown as they are, even with a leading underscore."""
    box = ax.legend(handles, ["x"] * len(labels), frameon=False, **options)
    for text, label in zip(box.get_texts(), labels):
        text.set(text=label, **AS_TEXT)
    box.get_title().set(**AS_TEXT)

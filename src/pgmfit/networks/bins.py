"""Variables whose states are bins of a number.

pyAgrum's labels hold every digit of the edges, and show open ends by a round bracket. So the labels alone say what the
bins are, and bins survive any file that keeps labels.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyagrum as gum

from pgmfit.core.types import Floats, Ints

_EDGE = r"\s*([-+]?(?:inf|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*"
_LABEL = re.compile(rf"([(\[]){_EDGE};{_EDGE}([)\]\[])", re.ASCII)
_INTERVAL = re.compile(rf"\s*[(\[\]]{_EDGE}[;,]{_EDGE}[)\]\[]\s*", re.ASCII | re.IGNORECASE)
_PANDAS_ROUNDING = 0.0016
"""pandas rounds edges to three decimals, and may lower the first by 0.001."""


class Bins(NamedTuple):
    """Each bin holds its lower edge, and the last one its upper edge too."""

    edges: tuple[float, ...]
    is_open: bool
    """Whether numbers beyond the ends fall in the end bins."""
    states: tuple[int, ...]
    """The state of each bin, from the lowest."""

    def codes(self, numbers: Floats, outside: int, kind: Any = float) -> Ints:
        """`outside` for a number that has no bin. Numbers that were stored as another `kind` meet edges of that."""
        with np.errstate(over="ignore"):
            edges = np.array(self.edges, kind)
        has_bin = np.isfinite(numbers) & (self.is_open | ((edges[0] <= numbers) & (numbers <= edges[-1])))
        return np.where(has_bin, np.array(self.states)[np.searchsorted(edges[1:-1], numbers, side="right")], outside)

    def state_of_interval(self, text: str) -> int | None:
        """The one bin that has this interval's edges, in anyone's spelling."""
        if not (found := _INTERVAL.fullmatch(text)):
            return None
        edges, ends = np.array(self.edges), [float(found[1]), float(found[2])]
        slack = np.full(len(edges), min(_PANDAS_ROUNDING, np.diff(edges).min() / 100))
        with np.errstate(invalid="ignore"):
            low, high = ((edges == end) | (np.abs(edges - end) <= slack) for end in ends)
        low[0] |= edges[0] - _PANDAS_ROUNDING <= ends[0] < edges[0] or (self.is_open and ends[0] < edges[1])
        high[-1] |= self.is_open and ends[1] > edges[-2]
        matches = np.flatnonzero(low[:-1] & high[1:])
        return self.states[matches[0]] if len(matches) == 1 else None


def bins_of(states: tuple[str, ...]) -> Bins | None:
    """None unless the states are pyAgrum's labels of adjoining bins."""
    return _parsed(states) if ";" in states[0] else None


@lru_cache(maxsize=1024)
def _parsed(states: tuple[str, ...]) -> Bins | None:
    labels = [found for state in states if (found := _LABEL.fullmatch(state))]
    if len(labels) < len(states):
        return None
    order = sorted(range(len(states)), key=lambda state: float(labels[state][2]))
    lows, highs = ([float(labels[state][group]) for state in order] for group in (2, 3))
    brackets = "".join(labels[state][1] + labels[state][4] for state in order)
    ends = brackets[0] + brackets[-1]
    is_sound = ends in ("[]", "[[", "()") and not brackets[1:-1].strip("[") and np.less(lows, highs).all()
    if not is_sound or lows[1:] != highs[:-1]:
        return None
    top = math.nextafter(highs[-1], -math.inf) if ends == "[[" and highs[-1] < math.inf else highs[-1]
    return Bins((*lows, top), ends == "()", tuple(order))


def labels_of(edges: Sequence[float], *, is_open: bool) -> list[str]:
    """Of rising edges. pyAgrum has no bin that ends at infinity, so such labels are only spelled as its own are."""
    if all(map(math.isfinite, edges)):
        return list(gum.DiscretizedVariable("bins", "", list(edges), is_open).labels())
    texts = [repr(float(edge)).removesuffix(".0") for edge in edges]
    labels = [f"[{low};{high}[" for low, high in pairwise(texts)]
    return labels if edges[-1] == math.inf else [*labels[:-1], labels[-1][:-1] + "]"]


def variable_of(name: str, states: tuple[str, ...]) -> gum.DiscreteVariable:
    """A `DiscretizedVariable` if one has exactly these labels, and otherwise a variable of plain labels."""
    if (bins := bins_of(states)) and all(map(math.isfinite, bins.edges)):
        variable = gum.DiscretizedVariable(name, name, list(bins.edges), bins.is_open)
        if variable.labels() == states:
            return variable
    return gum.LabelizedVariable(name, name, states)

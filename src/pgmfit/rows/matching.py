"""What one cell means: a state, a gap, a number, or a mistake."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pgmfit.core.text import loose, number_of, text_of

GAP = -1
UNKNOWN = -2

GAP_WORDS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "?", "*", ".", "null", "\\n"])
TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


class Matcher:
    """Finds the state that a cell names."""

    def __init__(self, states: Sequence[str]) -> None:
        self._exact = {state: code for code, state in enumerate(states)}
        self._states = states
        self._near: dict[tuple[str, object], int] | None = None

    def codes(self, values: Sequence[Any]) -> list[int]:
        """For each value its state's position, `GAP` or `UNKNOWN`."""
        exact = self._exact
        return [exact[text] if text in exact else self._nearest(text) for text in map(text_of, values)]

    def _nearest(self, text: str) -> int:
        if self._near is None:
            near: dict[tuple[str, object], int] = {}
            for code, state in enumerate(self._states):
                keys = _keys(state)
                if state in ("0", "1"):
                    keys.append(("true or false", state == "1"))
                for key in keys:
                    near[key] = UNKNOWN if key in near else code
            self._near = near
        keys = _keys(text)
        if loose(text) in ("true", "false"):
            keys.append(("true or false", TRUTHS[loose(text)]))
        for key in keys:
            if key in self._near:
                return self._near[key]
        return GAP if loose(text) in GAP_WORDS else UNKNOWN


def _keys(text: str) -> list[tuple[str, object]]:
    """The senses in which two spellings can be the same, the strictest first."""
    folded, number = loose(text), number_of(text)
    keys: list[tuple[str, object]] = [("trimmed", text.strip()), ("loose", folded)]
    if number is not None:
        keys.append(("number", number))
    if folded in TRUTHS:
        keys.append(("truth", TRUTHS[folded]))
    # bnlearn writes the label (0,5] to a network file as _0_5], and to a table as it is.
    return [*keys, ("as bnlearn saves it", re.sub("[(),]", "_", folded))]


matcher = lru_cache(maxsize=1024)(Matcher)

"""A guard for the models that take the order of states at its word. `make_bn` sorts words alphabetically."""

from collections.abc import Sequence
from typing import Any

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.text import loose, number_of

_SCALE = [
    "no, none, absent, never, very low, very poor, strongly disagree",
    "low, mild, slight, small, short, weak, light, poor, bad, rarely, seldom, young, cold, disagree",
    "medium, med, mid, middle, moderate, average, fair, sometimes, warm, neutral",
    "high, severe, large, big, long, tall, strong, heavy, good, often, old, hot, agree",
    "very high, critical, extreme, excellent, very good, always, strongly agree",
]
_RANKS = {loose(word): rank for rank, words in enumerate(_SCALE) for word in words.split(", ")}


def check_order(name: str, states: Sequence[str]) -> None:
    """Refuse states such as high, low, medium or 1, 10, 2, which are plainly not in the order of their meaning."""
    sizes: dict[str, Any] = {state: number_of(state) for state in states if number_of(state) is not None}
    if len(sizes) < len(states):
        sizes = {state: _RANKS[loose(state)] for state in states if loose(state) in _RANKS}
    ranks = list(sizes.values())
    may_fall = len(states) < 3 or list(states) != sorted(
        states, key=loose
    )  # large, medium, small is the alphabet's doing
    if ranks != sorted(ranks) and not (may_fall and ranks == sorted(ranks, reverse=True)):
        meant = sorted(sizes, key=sizes.__getitem__)
        raise PgmfitError(
            f"The states of {quote(name)} are in the order {listing(states)}, but this model needs them from least "
            f"to most, as in {listing(meant)}. Give make_bn that order in states=."
        )

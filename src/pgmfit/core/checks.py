"""Checks of plain arguments, with messages that give the value received and the range allowed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError, listing, nearest, quote
from pgmfit.core.types import Seed

T = TypeVar("T")


def whole(value: Any, name: str, least: int = 1) -> int:
    """`value` as an int of at least `least`; 1e6 passes."""
    if not _is_number(value) or value != int(value) or value < least:
        raise PgmfitError(f"{name} must be a whole number of at least {least}, not {quote(value)}.")
    return int(value)


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    """`value` as a finite float above zero."""
    if not _is_number(value) or value < 0 or (value == 0 and not or_zero):
        bound = "of at least 0" if or_zero else "above 0"
        raise PgmfitError(f"{name} must be a finite number {bound}, not {quote(value)}.")
    return float(value)


def finite(value: Any, name: str) -> float:
    if not _is_number(value):
        raise PgmfitError(f"{name} must be a finite number, not {quote(value)}.")
    return float(value)


def fraction(value: Any, name: str, *, or_zero: bool = False) -> float:
    """`value` as a float between zero and one."""
    if not _is_number(value) or not 0 <= value < 1 or (value == 0 and not or_zero):
        bound = "at least 0" if or_zero else "above 0"
        raise PgmfitError(f"{name} must be {bound} and below 1, not {quote(value)}.")
    return float(value)


def is_gap(value: Any) -> bool:
    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def choice(value: Any, name: str, allowed: Sequence[str]) -> str:
    """`value` if it is one of `allowed`."""
    if not isinstance(value, str) or value not in allowed:
        raise PgmfitError(f"{name} must be one of {listing(allowed)}, not {quote(value)}.")
    return value


def instance(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise PgmfitError(f"Expected a {kind.__name__}, not a {type(value).__name__}.")
    return value


def several(value: Any) -> list[Any]:
    """None, one item or many items as a list."""
    if value is None:
        return []
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def same_variables(first: Iterable[str], second: Iterable[str], models: str) -> None:
    if differing := set(first) ^ set(second):
        raise PgmfitError(
            f"The {models} must have the same variables, but only one of them has {listing(sorted(differing))}. "
            "Rename, add or remove those."
        )


def unknown_variable(name: object, names: Sequence[str]) -> PgmfitError:
    return PgmfitError(
        f"The model has no variable {quote(name)}.{nearest(name, names)} Its variables are {listing(names)}."
    )


def each_once(names: Sequence[str], n_targets: int) -> None:
    """Of a query's targets, and then the variables that are given or set."""
    if not n_targets:
        raise PgmfitError("The query has no target. Name at least one variable.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise PgmfitError(f"{quote(twice[0])} is named twice among the targets, given and do. Name it once.")


def generator(seed: Seed) -> np.random.Generator:
    """The random generator for a seed."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole(seed, "seed", 0))


def _is_number(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return isinstance(value, Integral) or math.isfinite(value)

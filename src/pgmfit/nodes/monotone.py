"""Monotone nodes: a table that is free but for the direction in which some parents move it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_MONOTONE_WORK
from pgmfit.core.text import text_of
from pgmfit.core.types import Floats, Ints
from pgmfit.networks.causes import Family
from pgmfit.nodes.model import NodeKind
from pgmfit.nodes.order import check_order

_LEAST_BARRIER = 1e-13
"""As a share of the busiest row's cases."""
_MOST_STEPS = 200


@dataclass(frozen=True)
class Monotone(NodeKind):
    """A table in which the node's later states grow no rarer, or no commoner, as some parents rise.

    That holds for the chance of every state or a later one, whatever the other parents are, and in rows with no data
    too. To *rise* is to go to a later state, in the order in which the network lists them.

    Parameters
    ----------
    increasing, decreasing : str or list of str
        Parents. The others are free.

    Examples
    --------
    >>> rows = pd.DataFrame({"dose": [1, 1, 2, 2, 3, 3], "cured": ["no", "yes"] * 3, "n": [5, 5, 7, 3, 2, 8]})
    >>> bn, rising = pf.make_bn("dose -> cured", rows), pf.Monotone(increasing="dose")
    >>> pf.cpt(pf.fit(bn, rows, weights="n", models={"cured": rising}, prior=None), "cured")["yes"].round(6).tolist()
    [0.4, 0.4, 0.8]
    """

    increasing: Any = ()
    decreasing: Any = ()

    def __post_init__(self) -> None:
        for side in ("increasing", "decreasing"):
            object.__setattr__(self, side, tuple(dict.fromkeys(map(text_of, checks.several(getattr(self, side))))))
        if both := [name for name in self.increasing if name in self.decreasing]:
            raise PgmfitError(f"Monotone has {listing(both)} as both increasing and decreasing. Choose one.")
        if not self.increasing + self.decreasing:
            raise PgmfitError("Monotone needs some parents, in increasing= or decreasing=.")

    def check(self, family: Family) -> None:
        *parents, name = family
        named = self.increasing + self.decreasing
        if others := [parent for parent in named if parent not in parents]:
            raise PgmfitError(
                f"Monotone names {listing(others)}, but the parents of {quote(name)} are [{listing(parents)}]."
            )
        for member in self.ordered(family):
            check_order(member, family[member])
        cards = sorted(len(family[parent]) for parent in named)
        size, band = math.prod(map(len, family.values())), math.prod(cards[:-1]) * (len(family[name]) - 1)
        if size * (band + 50) ** 2 > MAX_MONOTONE_WORK:
            raise PgmfitError(
                f"The table of {quote(name)}, with {size:,} cells and {len(named)} monotone parents, passes the limit "
                "for Monotone. Name fewer parents, or use Logistic or NoisyOr."
            )

    def ordered(self, family: Family) -> list[str]:
        return [*self.increasing, *self.decreasing, list(family)[-1]]

    def renamed(self, names: Mapping[str, str]) -> "Monotone":
        return Monotone([names[name] for name in self.increasing], [names[name] for name in self.decreasing])

    def fitted(self, family: Family, counts: Floats) -> Floats:
        names, named = list(family), self.increasing + self.decreasing
        # With the free parents first and the widest monotone one next, neighbouring rows lie close together.
        axes = sorted(range(len(names) - 1), key=lambda axis: (names[axis] in named, -counts.shape[axis]))
        cells: Ints = np.arange(counts.size).reshape(counts.shape)
        cells = np.flip(cells, tuple(map(names.index, self.decreasing))).transpose(*axes, -1)
        table = np.empty(counts.size)
        table[cells] = _likeliest(counts.ravel()[cells], range(len(axes) - len(named), len(axes)))
        return table.reshape(counts.shape)


def _likeliest(counts: Floats, axes: range) -> Floats:
    """The table that rises along these axes."""
    plain = counts / counts.sum(axis=-1, keepdims=True)
    up_to = plain.cumsum(axis=-1)[..., :-1]
    if all((np.diff(up_to, axis=axis) <= 0).all() for axis in axes):
        return plain
    # Each probability, and each step between two rows, is the difference of two cumulative ones, or of 0 or 1.
    n, card = up_to.size, counts.shape[-1]
    free = np.arange(n).reshape(up_to.shape)
    edges = np.concatenate([np.full_like(free[..., :1], n), free, np.full_like(free[..., :1], n + 1)], axis=-1)
    upper = np.concatenate([edges[..., 1:], *(np.delete(free, -1, axis) for axis in axes)], axis=None)
    lower = np.concatenate([edges[..., :-1], *(np.delete(free, 0, axis) for axis in axes)], axis=None)
    heights = sum(np.indices(up_to.shape)[axis] / (up_to.shape[axis] * len(axes)) for axis in axes)
    start = (np.arange(card - 1) + 1.5 - heights) / card
    weights = np.pad(counts.ravel() / counts.sum(axis=-1).max(), (0, len(upper) - counts.size))
    found = _interior_point(np.append(start, [0, 1]), upper, lower, weights)
    return np.diff(found[edges], axis=-1)


def _interior_point(point: Floats, upper: Ints, lower: Ints, weights: Floats) -> Floats:
    """Maximise weights . log(point[upper] - point[lower]), with no difference below 0. The last two entries stay.

    A primal-dual method: each difference times its force is led to its weight plus a barrier that dwindles.
    """
    from scipy.linalg import solveh_banded

    n, inner = len(point) - 2, np.maximum(upper, lower) < len(point) - 2
    offsets, firsts = np.abs(upper - lower)[inner], np.minimum(upper, lower)[inner]
    barrier, gaps = 1e-2, point[upper] - point[lower]
    forces = (weights + barrier) / gaps
    for _ in range(_MOST_STEPS):
        stiffness, wanted = forces / gaps, (weights + barrier) / gaps
        bands = np.zeros((offsets.max() + 1, n))
        bands[0] = (np.bincount(upper, stiffness, n + 2) + np.bincount(lower, stiffness, n + 2))[:n] * (1 + 2e-15)
        bands[offsets, firsts] = -stiffness[inner]
        slopes = (np.bincount(upper, wanted, n + 2) - np.bincount(lower, wanted, n + 2))[:n]
        step = np.append(solveh_banded(bands, slopes, lower=True, check_finite=False), [0, 0])
        changes = step[upper] - step[lower]
        pushes = wanted - forces - stiffness * changes
        length, force_length = (0.99 / max(np.max(-rates), 0.99) for rates in (changes / gaps, pushes / forces))
        point, forces = point + length * step, forces + force_length * pushes
        # The differences are carried along, since taken afresh the least of them would have no digits left.
        gaps = gaps + length * changes
        if barrier == _LEAST_BARRIER and length == 1 and np.abs(step).max() < 1e-9:
            break
        if min(length, force_length) > 0.5:
            barrier = max(barrier / 10, _LEAST_BARRIER)
    return point

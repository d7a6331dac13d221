"""Sums of products for a stack of regressions. Each is about a point near its rows, so a huge mean is harmless."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from pgmfit.core.threads import one_blas_thread, spans, threaded
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.gaussian.linalg import SINGULAR

_BLOCK_CELLS = 2**20
_LEAST_BLOCK_ROWS = 2**14
"""In smaller blocks, the threads spend their time waiting for each other between calls."""
_ROWS_PER_GROUP = 64
_ROUNDING = 1e-14


class Regressed(NamedTuple):
    """Least squares of each last member on the others."""

    reduced: Floats
    """The scatter after elimination. Above the diagonal, a redundant or last member has its slopes on the others."""
    redundant: Bools
    """Per member, whether it is constant or follows from those before it."""

    @property
    def slopes(self) -> Floats:
        return self.reduced[:, :-1, -1]

    @property
    def squares(self) -> Floats:
        """Of the residuals."""
        return self.reduced[:, -1, -1]

    @property
    def is_sound(self) -> Any:
        return ~self.redundant.any(axis=1)


class Grams:
    """With z = (1, members - anchors), the weighted sum of z z' for each regression."""

    def __init__(self, anchors: Floats, raw: Floats) -> None:
        self.anchors, self.raw = anchors, raw

    @classmethod
    def empty(cls, count: int, width: int) -> "Grams":
        return cls(np.zeros((count, width)), np.zeros((count, width + 1, width + 1)))

    @classmethod
    def joined(cls, parts: Sequence["Grams"]) -> "Grams":
        return cls(np.concatenate([part.anchors for part in parts]), np.concatenate([part.raw for part in parts]))

    @property
    def n(self) -> Floats:
        return self.raw[:, 0, 0]

    @property
    def offsets(self) -> Floats:
        """The means, less the anchors."""
        return self.raw[:, 0, 1:] / np.where(self.n > 0, self.n, 1)[:, None]

    @property
    def scatter(self) -> Floats:
        return self.raw[:, 1:, 1:] - self.raw[:, 1:, :1] * self.offsets[:, None, :]

    @property
    def covariances(self) -> Floats:
        return self.scatter / np.where(self.n > 0, self.n, 1)[:, None, None]

    def __getitem__(self, chosen: Ints | slice) -> "Grams":
        return Grams(self.anchors[chosen], self.raw[chosen])

    def __add__(self, other: "Grams") -> "Grams":
        """About the joint mean, so that the anchors follow rows that drift."""
        share, apart = other.n / np.where(self.n > 0, self.n + other.n, 1), other.anchors - self.anchors
        moved = self.anchors + self.offsets + share[:, None] * (apart + other.offsets - self.offsets)
        anchors = np.where((self.n > 0)[:, None], moved, other.anchors)
        return Grams(anchors, self.about(anchors).raw + other.about(anchors).raw)

    def scaled(self, factor: float) -> "Grams":
        return Grams(self.anchors, self.raw * factor)

    def about(self, anchors: Floats) -> "Grams":
        if not (shifts := self.anchors - anchors).any():
            return self
        raw = self.raw.copy()
        raw[:, 1:] += shifts[:, :, None] * raw[:, :1]
        raw[:, :, 1:] += raw[:, :, :1] * shifts[:, None, :]
        return Grams(anchors, raw)

    def centred(self) -> "Grams":
        return self.about(self.anchors + self.offsets)

    def columns(self, members: Ints) -> "Grams":
        """For each regression in turn, one with each line of `members`."""
        count, width = len(self.raw) * len(members), members.shape[1]
        places = np.concatenate([np.zeros((len(members), 1), int), members + 1], axis=1)
        raw = self.raw[:, places[:, :, None], places[:, None, :]]
        return Grams(self.anchors[:, members].reshape(count, width), raw.reshape(count, width + 1, width + 1))

    def summed(self, targets: Ints, count: int) -> "Grams":
        """Each is added to one of so many, which takes the anchors of its heaviest."""
        total, order = Grams.empty(count, self.anchors.shape[1]), np.argsort(self.n)
        total.anchors[targets[order]] = self.anchors[order]
        np.add.at(total.raw, targets, self.about(total.anchors[targets]).raw)
        return total

    def within(self, targets: Ints, count: int) -> "Grams":
        """Like `summed`, with each about its own mean."""
        total = Grams.empty(count, self.anchors.shape[1])
        np.add.at(total.raw, targets, self.centred().raw)
        return total

    def floors(self) -> Floats:
        """Per member, the sum of squares below which it cannot be told from rounding."""
        squares = self.raw.diagonal(axis1=1, axis2=2)[:, 1:]
        return SINGULAR * (squares - self.raw[:, 0, 1:] * self.offsets) + _ROUNDING * squares

    def regressed(self) -> Regressed:
        work, floors = self.scatter, self.floors()
        redundant, last = np.empty(floors.shape, bool), floors.shape[1] - 1
        for k in range(last):
            redundant[:, k] = work[:, k, k] <= floors[:, k]
            line = work[:, k] / np.where(redundant[:, k], np.inf, work[:, k, k])[:, None]
            work -= work[:, :, k, None] * line[:, None, :]
            work[:, k] = line
        redundant[:, last] = work[:, last, last] <= floors[:, last]
        return Regressed(work, redundant)


def residual_squares(coefficients: Floats, raw: Floats) -> Floats:
    """Under a level and slopes for each regression."""
    contrasts = np.concatenate([-coefficients, np.ones((len(raw), 1))], axis=1)
    return np.einsum("ri,rij,rj->r", contrasts, raw, contrasts)


def grams_of(lines: Sequence[Floats], groups: Ints | None, n_groups: int, weights: Floats | None) -> Grams:
    """Of all the lines together, in each group of rows. A number that is not finite spoils its own sums."""
    size, n = len(lines), len(lines[0])

    def of_block(span: slice) -> Grams:
        found, block = Grams.empty(n_groups, size), np.empty((size + 1, span.stop - span.start))
        roots = None if weights is None else np.sqrt(weights[span])
        if groups is None:
            bounds, found.anchors[0] = [0, block.shape[1]], firsts
            for line, first, out in zip(lines, firsts, block[1:]):
                np.subtract(line[span], first, out=out)
        else:
            order = np.argsort(groups[span], kind="stable")
            bounds = [
                *np.searchsorted(groups[span], np.arange(n_groups, dtype=groups.dtype), sorter=order).tolist(),
                len(order),
            ]
            roots = None if roots is None else roots[order]
            for line, out in zip(lines, block[1:]):
                line[span].take(order, out=out, mode="clip")
        block[0] = 1
        for group in np.flatnonzero(np.diff(bounds)).tolist():
            part = block[:, bounds[group] : bounds[group + 1]]
            if groups is not None:
                found.anchors[group] = part[1:, 0]
                part[1:] -= found.anchors[group, :, None]
            if roots is not None:
                part *= roots[bounds[group] : bounds[group + 1]]
            found.raw[group] = part @ part.T
        return found

    def quietly(span: slice) -> Grams:
        with np.errstate(all="ignore"):
            return of_block(span)

    if not n:
        return Grams.empty(n_groups, size)
    firsts = [line[0] for line in lines]
    count = math.ceil(n / max(_BLOCK_CELLS // (size + 1), _LEAST_BLOCK_ROWS, _ROWS_PER_GROUP * n_groups))
    blocks = spans(n, math.ceil(n / (count + count % 2)) if count > 1 else n)  # an even number shares out better
    with np.errstate(all="ignore"), one_blas_thread if len(blocks) > 1 else nullcontext():
        return reduce(add, threaded(quietly, blocks, n * size))

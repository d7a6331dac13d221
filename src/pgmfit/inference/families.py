"""Which cell of each table a row of data falls in. Counting and scoring complete families both use this."""

import math
from functools import lru_cache

import numpy as np

from pgmfit.core.threads import spans, threaded
from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.networks.structure import Structure
from pgmfit.rows.forced import states_of

BLOCK_CELLS = 2**19
"""Codes handled at a time, so that the work stays in the processor's cache."""


class Locator:
    """Finds the cells of all families at once, a parent position at a time."""

    def __init__(self, structure: Structure) -> None:
        self.size = structure.size
        parents, shapes = structure.parents, structure.shapes
        # With the largest families first, the nodes that have a j-th parent are a leading slice.
        nodes = sorted(range(len(parents)), key=lambda node: -len(parents[node]))
        kind = np.int16 if self.size < 2**15 else np.int32
        self._nodes = np.array(nodes)
        self._offsets = np.array(structure.offsets, kind)[nodes, None]
        self._steps = []
        for j in range(len(parents[nodes[0]])):
            having = [node for node in nodes if len(parents[node]) > j]
            strides = np.array([math.prod(shapes[node][j + 1 :]) for node in having], kind)
            self._steps.append((np.array([parents[node][j] for node in having]), strides[:, None]))

    def cells(self, codes: Codes) -> Ints:
        """A flat cell per family and row, in no set order of families; `size` for a gap or a forced node."""
        own = codes[self._nodes]
        cells = own + self._offsets
        any_gap = own.min(initial=0) < 0
        codes = states_of(codes) if any_gap else codes
        for parents, strides in self._steps:
            states = codes[parents]
            cells[: len(parents)] += states * strides
            if any_gap:
                own[: len(parents)] |= states
        return np.where(own < 0, self.size, cells) if any_gap else cells


locator = lru_cache(maxsize=8)(Locator)


def sums_by_row(structure: Structure, per_cell: Floats, codes: Codes) -> Floats:
    """For each row of data, the sum of `per_cell` over its complete families. Gates are left out."""
    if structure.gates:
        rest, cells = structure.without_gates
        return sums_by_row(rest, np.where(rest.cells_of(structure.gates), 0, per_cell[cells]), codes)
    if not len(codes):
        return np.zeros(codes.shape[1])
    padded, find = np.append(per_cell, 0.0), locator(structure).cells
    blocks = spans(codes.shape[1], max(BLOCK_CELLS // len(codes), 64))
    sums = threaded(lambda rows: padded.take(find(codes[:, rows]), mode="clip").sum(axis=0), blocks, codes.size)
    return np.concatenate([np.zeros(0), *sums])


def logarithm(values: Floats) -> Floats:
    """The natural logarithm, with -inf for 0 and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)

"""The NumPy engine: one `bincount` for all families, or bit counts where the tables are small."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from operator import iadd

import numpy as np

from pgmfit.core.threads import spans, threaded
from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.inference.families import BLOCK_CELLS, locator
from pgmfit.networks.structure import Structure
from pgmfit.rows.codes import GAP


def count(structure: Structure, codes: Codes, weights: Floats | None = None) -> Floats:
    """How many rows, or how much weight, fall in each cell. A gap, a forced node or a gate adds nothing."""
    if structure.gates:
        return outside_gates(count, structure, codes, weights)
    if not len(codes):
        return np.zeros(0)
    # Per row, a bincount takes a step for each family, and bits take a 64th of one for each cell and state.
    is_quick = weights is None and codes.shape[1] > 2000 and structure.size / len(codes) + 4 * max(structure.cards) < 80
    if is_quick and codes.min() >= GAP:
        return _count_bits(structure, codes)
    return count_groups(structure, codes, None, 1, weights)[0]


def outside_gates(
    engine: Callable[[Structure, Codes, Floats | None], Floats],
    structure: Structure,
    codes: Codes,
    weights: Floats | None,
) -> Floats:
    """An engine's counts for the nodes that have tables. What falls in the gates' effects is for EM to find."""
    if not structure.gates:
        return engine(structure, codes, weights)
    (rest, cells), counts = structure.without_gates, np.zeros(structure.size)
    counts[cells] = engine(rest, codes, weights) * ~rest.cells_of(structure.gates)
    return counts


def count_groups(
    structure: Structure, codes: Codes, groups: Ints | None, n_groups: int, weights: Floats | None = None
) -> Floats:
    """`count` for several groups of rows in one pass: a line per group."""
    find, width = locator(structure).cells, structure.size + 1

    def count_block(rows: slice) -> Floats | Ints:
        cells = find(codes[:, rows])
        if groups is not None:
            cells = cells + groups[rows] * width
        repeated = None if weights is None else np.tile(weights[rows], len(codes))
        return np.bincount(cells.ravel(), repeated, n_groups * width)

    blocks = spans(codes.shape[1], max(max(BLOCK_CELLS, 4 * n_groups * width) // len(codes), 64)) or [slice(0)]
    total = reduce(iadd, threaded(count_block, blocks, codes.size))
    return total.astype(float, copy=False).reshape(n_groups, width)[:, :-1]


def _count_bits(structure: Structure, codes: Codes) -> Floats:
    """With a bit per row for each state, a cell's count is the number of bits that all its states share."""
    by_shape = defaultdict(list)
    for node, shape in enumerate(structure.shapes):
        by_shape[shape].append(node)
    families, starts = structure.families, np.array(structure.offsets)
    groups = [(shape, np.array([families[i] for i in nodes]).T, starts[nodes]) for shape, nodes in by_shape.items()]

    def count_block(rows: slice) -> Floats:
        block, counts = codes[:, rows], np.empty(structure.size)
        bits = np.zeros((max(structure.cards), len(block), -(-block.shape[1] // 64)), np.uint64)
        for state, plane in enumerate(bits.view(np.uint8)):
            packed = np.packbits(block == state, axis=1)
            plane[:, : packed.shape[1]] = packed
        for shape, members, offsets in groups:
            shared = bits[: shape[0], members[0]]
            for card, nodes in zip(shape[1:], members[1:]):
                shared = (shared[:, None] & bits[:card, nodes]).reshape(-1, *shared.shape[1:])
            counts[np.arange(len(shared))[:, None] + offsets] = np.bitwise_count(shared).sum(axis=-1, dtype=np.uint16)
        return counts

    blocks = spans(codes.shape[1], min(max(4 * BLOCK_CELLS // len(codes), 2**11), 2**16 - 1))
    return reduce(iadd, threaded(count_block, blocks, codes.size / 4))

"""Which changes to the tables around hidden variables leave the distribution of all other variables as it is."""

from collections.abc import Sequence

import numpy as np

from pgmfit.core.limits import MAX_IDENTIFICATION_CELLS
from pgmfit.core.types import Floats
from pgmfit.inference.families import logarithm
from pgmfit.inference.rows import open_families
from pgmfit.networks.sampling import draw
from pgmfit.networks.structure import Network
from pgmfit.nodes.model import Tangent

_ROWS_PER_CELL = 25
"""Of the largest table, so that each of its rows shows in the simulated data."""
_SPARE_SUMS = 10
_NO_ZERO = 1e-30
"""Stands in for a fixed table's zeros, which the simulated rows do not heed."""
_NO_SLOPE = 1e-8
"""A singular value below this share of the largest is rounding."""


def flat_directions(tangent: Tangent, hidden: Sequence[int]) -> Floats | None:
    """An orthonormal line for each direction in which no possible row's likelihood has a slope.

    The slopes are those of simulated rows, since a small sample would leave more directions open than the model
    does. None if the tables are too large to tell.
    """
    structure, rng = tangent.nodes.structure, np.random.default_rng(0)
    cells = np.flatnonzero(structure.involving(hidden) & tangent.nodes.free)
    if not 0 < len(cells) <= MAX_IDENTIFICATION_CELLS:
        return None if len(cells) else np.zeros((0, structure.size))
    units = np.equal.outer(cells, np.arange(structure.size)).astype(float)
    shares, directions = np.linalg.eigh(tangent.project(units)[:, cells])
    basis = directions[:, shares > 0.5]
    n = _ROWS_PER_CELL * int(structure.per_cell(structure.sizes)[cells].max()) + 3 * len(cells)
    codes = draw(Network(structure, (tangent.tables + structure.uniform) / 2), n, rng)
    codes[list(hidden)] = -1
    # Random sums of the rows' slopes span what all of them do.
    slopes = np.zeros((len(cells) + _SPARE_SUMS, structure.size))
    for _, families in open_families(
        structure, codes, np.ones(n), lambda _: "a row with hidden variables", by_row=True
    ):
        weights = rng.normal(size=(len(slopes), families.members.shape[0]))
        slopes += families.counts_under(logarithm(np.maximum(tangent.tables, _NO_ZERO)), weights) / tangent.roots
    _, sizes, turned = np.linalg.svd(slopes[:, cells] @ basis, full_matrices=False)
    flat = np.zeros((len(sizes), structure.size))
    flat[:, cells] = turned @ basis.T
    return flat[sizes <= _NO_SLOPE * np.abs(slopes[:, cells]).max()]

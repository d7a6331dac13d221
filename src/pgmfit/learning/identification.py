"""Which changes to the tables leave the distribution of all that is ever seen together as it is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pgmfit.core.errors import listing
from pgmfit.core.limits import MAX_IDENTIFICATION_CELLS
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.inference.rows import open_families
from pgmfit.learning.kept import gap_patterns
from pgmfit.learning.model import Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.networks.sampling import draw
from pgmfit.networks.structure import Network
from pgmfit.nodes.tangent import Tangent

ROWS_PER_CELL = 25
"""Of the largest table, so that each of its rows shows in the simulated data."""
SPARE_SUMS = 10
MOST_PATTERNS = 20
"""More patterns of gaps than this are taken for chance, not for the design of the study."""
_NO_ZERO = 1e-30
"""Stands in for a fixed table's zeros, which the simulated rows do not heed."""
_NO_SLOPE = 1e-8
"""A singular value below this share of the largest is rounding."""
ON_A_RIDGE = 1e-6
"""The share of a slope's square that may lie along flat directions, as rounding."""


@dataclass(frozen=True)
class Ridges:
    cells: Bools
    """Those that the data do not identify, or that are too many to check."""
    directions: Floats | None = None
    """An orthonormal line for each direction in which no row's likelihood has a slope."""

    def bear_on(self, slopes: Floats) -> bool:
        """Whether something with these slopes, in the coordinates of the check's `Tangent`, is not identified."""
        along = slopes[self.cells] if self.directions is None else self.directions @ slopes
        return bool(along @ along > ON_A_RIDGE * (slopes @ slopes) + 1e-24)

    def note(self, model: NetworkModel) -> str | None:
        if not self.cells.any():
            return None
        if self.directions is None:
            return (
                f"The tables around the hidden variables hold over {MAX_IDENTIFICATION_CELLS:,} probabilities. That "
                "is too many to check that the data identify them, so they have no intervals."
            )
        structure, total = model.structure, model.n_parameters
        rows = structure.row_starts[structure.row_sums(self.cells.astype(float)) > 0]
        remedy = "Add rows that show these variables together."
        if model.hidden:
            remedy = (
                "Use fewer hidden states, fix some tables, or add rows that show more; hidden columns are not read."
            )
        return (
            f"Not identified: the data determine only {total - len(self.directions)} of {total} parameters. "
            f"No intervals for {listing(map(structure.describe_row, rows))}. {remedy}"
        )


def ridges(model: NetworkModel, statistics: Statistics, tangent: Callable[[], Tangent]) -> Ridges:
    """Only tables with no complete case can lie on one: beside a hidden variable, or where sites lack columns."""
    structure, counts, free = model.structure, statistics.sums, model.nodes.free
    hidden, masks = structure.involving(counts.unobserved) & free, [counts.unobserved]
    suspects = structure.per_cell(structure.table_sums(counts.observed) == 0) & counts.gapped(structure) & free
    suspects &= hidden | ~structure.cells_of(structure.gates)
    if model.nodes.tied:  # a table that is tied to one with cases of its own has those
        hidden, suspects = (model.nodes.pooled(1.0 * cells) == model.nodes.copies for cells in (hidden, suspects))
    if (suspects & ~hidden).any() and suspects.sum() <= MAX_IDENTIFICATION_CELLS:
        patterns = [missing for missing, _ in gap_patterns(statistics)]
        masks = patterns if 0 < len(patterns) <= MOST_PATTERNS else masks
    cells = hidden if masks == [counts.unobserved] else suspects
    if not 0 < cells.sum() <= MAX_IDENTIFICATION_CELLS:
        return Ridges(cells)
    flat = _flat_directions(tangent(), np.flatnonzero(cells), masks)
    return Ridges((flat**2).sum(axis=0) > ON_A_RIDGE * tangent().diagonal + 1e-20, flat)


def _flat_directions(tangent: Tangent, cells: Ints, masks: list[list[int]]) -> Floats:
    """The slopes are those of simulated rows: a small sample would leave more directions open than the model does."""
    structure, rng = tangent.nodes.structure, np.random.default_rng(0)
    n = len(masks) * (ROWS_PER_CELL * int(structure.per_cell(structure.sizes)[cells].max()) + 3 * len(cells))
    codes = draw(Network(structure, (tangent.tables + structure.uniform) / 2), n, rng)
    for first, missing in enumerate(masks):
        codes[missing, first :: len(masks)] = -1
    # Random sums of the rows' slopes span what all of them do.
    slopes = np.zeros((len(cells) + SPARE_SUMS, structure.size))
    for span, families in open_families(
        structure, codes, np.ones(n), lambda _: "a row with hidden variables", by_row=True
    ):
        weights = rng.normal(size=(len(slopes), span.stop - span.start))
        slopes += families.counts_under(logarithm(np.maximum(tangent.tables, _NO_ZERO)), weights) / tangent.roots
    return flat_directions(slopes, cells, basis_of(tangent.project, cells, structure.size))


def basis_of(project: Callable[[Floats], Floats], cells: Ints, size: int) -> Floats:
    """Orthonormal columns over these cells, for the changes that the model allows."""
    shares, directions = np.linalg.eigh(project(np.equal.outer(cells, np.arange(size)).astype(float))[:, cells])
    return directions[:, shares > 0.5]


def flat_directions(slopes: Floats, cells: Ints, basis: Floats) -> Floats:
    """An orthonormal line for each direction of the basis in which none of the lines of `slopes` has any."""
    _, sizes, turned = np.linalg.svd(slopes[:, cells] @ basis, full_matrices=False)
    flat = np.zeros((len(sizes), slopes.shape[1]))
    flat[:, cells] = turned @ basis.T
    return flat[sizes <= _NO_SLOPE * np.abs(slopes[:, cells]).max()]

"""Which changes to a mixed network leave the distribution of all that is ever seen together as it is."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pgmfit.core.limits import MAX_IDENTIFICATION_CELLS
from pgmfit.core.types import Floats, Ints
from pgmfit.learning.identification import (
    MOST_PATTERNS,
    ON_A_RIDGE,
    ROWS_PER_CELL,
    SPARE_SUMS,
    Ridges,
    basis_of,
    flat_directions,
)
from pgmfit.learning.kept import gap_patterns
from pgmfit.mixed.evidence import NO_CASE
from pgmfit.mixed.rows import kept_rows

if TYPE_CHECKING:
    from pgmfit.mixed.uncertainty import MixedUncertainty


def ridges(uncertainty: "MixedUncertainty") -> Ridges:
    """Only nodes with no complete case can lie on one: beside a hidden variable, or where sites lack columns."""
    layout, sums = uncertainty.model.layout, uncertainty.statistics.sums
    structure, free = layout.discrete, uncertainty.model.regressions.free
    is_unseen = [(np.bincount(band.owners, grams.n) == 0)[band.owners] for band, grams in zip(layout.bands, sums.known)]
    of_tables = structure.per_cell(structure.table_sums(sums.counts.observed) == 0) & sums.counts.gapped(structure)
    has_rows = np.concatenate(is_unseen) & (uncertainty.support.expected_cases >= NO_CASE)
    suspects = np.append(of_tables, has_rows[layout.owners] & free)
    if not 0 < suspects.sum() <= MAX_IDENTIFICATION_CELLS or uncertainty.statistics.approximate:
        return Ridges(suspects & (not uncertainty.statistics.approximate))
    masks = [missing for missing, _ in gap_patterns(uncertainty.statistics)] or [[]]
    flat = _flat_directions(uncertainty, np.flatnonzero(suspects), masks)
    return Ridges((flat**2).sum(axis=0) > ON_A_RIDGE, flat)


def _flat_directions(uncertainty: "MixedUncertainty", cells: Ints, masks: list[list[int]]) -> Floats:
    """From the slopes of simulated rows, as for a discrete network."""
    at, model, rng = uncertainty.coordinates, uncertainty.model, np.random.default_rng(0)
    layout, tables = model.layout, replace(model.tables, values=(at.tangent.tables + model.layout.discrete.uniform) / 2)
    n = min(len(masks), MOST_PATTERNS) * (
        ROWS_PER_CELL * int(max(*layout.discrete.sizes, *layout.n_configs, 1)) + 3 * len(cells)
    )
    rows = replace(model, tables=tables, regressions=at.regressions).sample(n, rng)
    for first, missing in enumerate(masks):
        rows[missing, first :: len(masks)] = np.nan
    point, scores = at.point(np.zeros(at.size)), np.zeros((len(cells) + SPARE_SUMS, at.size))
    for item in kept_rows(layout, rows, np.ones(n), np.ones(n), lambda _: "a row with hidden variables"):
        posterior = item.posterior(point)
        scores += [point.scores(posterior.sums(rng.normal(size=len(item.weights)))) for _ in scores]
    return flat_directions(at.whitened(scores), cells, basis_of(at.project, cells, at.size))

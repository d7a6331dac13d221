"""A mixed fit's parameters as frames, and what it has to say about them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.display import counted
from pgmfit.core.errors import listing
from pgmfit.core.limits import MAX_IDENTIFICATION_CELLS
from pgmfit.core.types import Floats
from pgmfit.learning import summaries as of_tables
from pgmfit.learning.summaries import WEAK_BELOW
from pgmfit.learning.uncertainty import KEEP_ROWS
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.uncertainty import MixedUncertainty

_COLUMNS = ["node", "parents", "term", "estimate", "standard_error", "lower", "upper", "support", "weak"]


def columns(model: MixedModel, uncertainty: MixedUncertainty | None, nodes: Sequence[int], level: float) -> list[Any]:
    """Those of `summary`. A draw has no uncertainty."""
    layout, shift, parts = model.layout, model.variables.n_discrete, []
    of_regressions = _of_regressions(model, uncertainty, level) if max(nodes) >= shift else []
    for node in nodes:
        if node < shift:
            conditions, terms = of_tables.conditions(layout.discrete, node), list(layout.discrete.states[node])
            figures = _of_a_table(model, uncertainty, node, level)
        else:
            band, span = layout.places[node - shift]
            conditions = layout.conditions(node - shift)
            terms = ["intercept", *(layout.names[parent] for parent in layout.parents[node - shift]), "variance"]
            figures = [by_band[band][span].ravel() for by_band in of_regressions]
        labels = [[model.variables.names[node]] * len(figures[0]), np.repeat(np.array(conditions, object), len(terms))]
        parts.append([*labels, terms * len(conditions), *figures])
    return [np.concatenate(part, dtype=object if i < 3 else None) for i, part in enumerate(zip(*parts))]


def summary(
    model: MixedModel, uncertainty: MixedUncertainty | None, nodes: Sequence[int], level: float
) -> pd.DataFrame:
    return (
        pd.DataFrame(dict(zip(_COLUMNS, columns(model, uncertainty, nodes, level))))
        .astype({"weak": bool})
        .infer_objects()
    )


def _of_a_table(model: MixedModel, uncertainty: MixedUncertainty | None, node: int, level: float) -> list[Any]:
    cells = np.arange(*model.layout.discrete.offsets[node : node + 2])
    if uncertainty is None:
        return [model.tables.values[cells], *np.full((4, len(cells)), np.nan), np.zeros(len(cells))]
    support = of_tables.support(uncertainty.tables)[cells]
    return [model.tables.values[cells], *uncertainty.tables.cell_intervals(level, cells), support, support < WEAK_BELOW]


def _of_regressions(model: MixedModel, uncertainty: MixedUncertainty | None, level: float) -> list[list[Floats]]:
    estimates = model.regressions.reported()
    if uncertainty is None:
        figures = [*np.full((4, len(estimates)), np.nan), np.zeros(len(estimates))]
    else:
        figures = [
            *uncertainty.intervals(level),
            *map(uncertainty.per_parameter, (uncertainty.support, is_weak(uncertainty))),
        ]
    return [model.layout.split(flat, 1) for flat in (estimates, *figures)]


def is_weak(uncertainty: MixedUncertainty) -> list[Any]:
    """By band, the regressions with fewer than five cases beyond their slopes."""
    parts = zip(uncertainty.model.layout.bands, uncertainty.support, uncertainty.is_thin)
    return [is_thin | (cases < band.width - 1 + WEAK_BELOW) for band, cases, is_thin in parts]


def weak_line(uncertainty: MixedUncertainty) -> str:
    layout, weak = uncertainty.model.layout, is_weak(uncertainty)
    found = sorted(
        (uncertainty.support[band][i], layout.describe(band, i))
        for band, own in enumerate(weak)
        for i in np.flatnonzero(own)[:100]
    )
    text = f"{sum(map(np.count_nonzero, weak)):,} of {counted(layout.starts(0)[-1], 'regression')}"
    return text + "".join(f"; {name} ({counted(round(cases, 1), 'case')})" for cases, name in found[:3])


def notes(uncertainty: MixedUncertainty) -> list[str]:
    """What the fit left out, and why some intervals are absent."""
    layout, statistics = uncertainty.model.layout, uncertainty.statistics
    thin = [
        layout.describe(band, i) for band, own in enumerate(uncertainty.is_thin) for i in np.flatnonzero(own).tolist()
    ]
    found = statistics.note_on_counts()
    if thin:
        found.append(
            f"No intervals for {listing(thin)}: too few distinct rows, so the prior sets the estimate. "
            "Add rows, or drop a parent."
        )
    if uncertainty.ridges.cells.any():
        found.append(_on_ridges(uncertainty))
    if statistics.rows_lost and uncertainty.inflation.is_lost:
        rough = " It approximates one fit to all the rows, and has no likelihood." * bool(statistics.sums.patterns)
        found.append(
            f"Some of the fit's rows were not kept, so nodes with gaps or survey weights have no intervals."
            f"{rough} {KEEP_ROWS}"
        )
    return found


def _on_ridges(uncertainty: MixedUncertainty) -> str:
    model, ridges, structure = uncertainty.model, uncertainty.ridges, uncertainty.model.layout.discrete
    if ridges.directions is None:
        return (
            f"The nodes around the hidden variables have over {MAX_IDENTIFICATION_CELLS:,} parameters. That is too "
            "many to check that the data identify them, so they have no intervals."
        )
    owners = np.append(
        structure.per_cell(np.arange(len(structure.names))),
        uncertainty.per_parameter([len(structure.names) + band.members[:, -1] for band in model.layout.bands]),
    )
    names, total = [model.variables.names[node] for node in np.unique(owners[ridges.cells])], model.n_parameters
    return (
        f"Not identified: the data determine only {total - len(ridges.directions)} of {total} parameters. Some of "
        f"{listing(names)} have no intervals. Give each hidden variable more children, or remove arcs."
    )

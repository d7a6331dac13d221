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
_THIN = (
    "No intervals for {}: too few distinct rows show the node with its parents, so the estimate leans on the pooled "
    "regression. Add such rows, or drop a parent."
)
_ALIASED = "In {}, a parent is constant or follows from the others. What depends on its slope there has no interval."
_BOUNDARY = (
    "The residual variance of {} cannot be told from 0 (a Heywood case), so the factor may be just that variable. "
    "Give it more children, or add rows."
)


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
        support, owners = uncertainty.support, model.layout.owners
        figures = [*uncertainty.intervals(level), support.cases[owners], support.is_weak[owners]]
    return [model.layout.split(flat, 1) for flat in (estimates, *figures)]


def weak_line(uncertainty: MixedUncertainty) -> str:
    layout, cases, weak = (
        uncertainty.model.layout,
        uncertainty.support.cases,
        np.flatnonzero(uncertainty.support.is_weak),
    )
    weakest = weak[np.argsort(cases[weak], kind="stable")[:3]].tolist()
    text = f"{len(weak):,} of {counted(len(cases), 'regression')}"
    return text + "".join(f"; {layout.describe(i)} ({counted(round(cases[i], 1), 'case')})" for i in weakest)


def notes(uncertainty: MixedUncertainty) -> list[str]:
    """What the fit left out, and why some intervals are absent."""
    layout, statistics = uncertainty.model.layout, uncertainty.statistics
    aliased = np.concatenate([members.any(axis=1) for members in uncertainty.evidence.aliased])
    reasons = [
        (uncertainty.support.is_thin, _THIN),
        (aliased & ~uncertainty.support.is_thin, _ALIASED),
        (uncertainty.is_at_the_boundary, _BOUNDARY),
    ]
    found = statistics.note_on_counts()
    found += [
        text.format(listing(map(layout.describe, np.flatnonzero(own).tolist()))) for own, text in reasons if own.any()
    ]
    if uncertainty.ridges.cells.any():
        found.append(_on_ridges(uncertainty))
    if statistics.rows_lost and uncertainty.inflation.is_lost:
        rough = " It approximates one fit to all the rows, and has no likelihood." * (
            statistics.approximate and statistics.sums.has_gaps
        )
        found.append(
            "Some of the fit's rows were not kept, so nodes with gaps or survey weights have no intervals."
            f"{rough} {KEEP_ROWS}"
        )
    return found


def _on_ridges(uncertainty: MixedUncertainty) -> str:
    model, ridges, layout = uncertainty.model, uncertainty.ridges, uncertainty.model.layout
    if ridges.directions is None:
        return (
            f"The nodes around the hidden variables have over {MAX_IDENTIFICATION_CELLS:,} parameters. That is too "
            "many to check that the data identify them, so they have no intervals."
        )
    shift, total = model.variables.n_discrete, model.n_parameters
    owners = np.append(layout.discrete.per_cell(np.arange(shift)), shift + layout.nodes[layout.owners])
    remedy = "Give each hidden variable more children" if model.hidden else "Add rows that show them with their parents"
    return (
        f"Not identified: the data determine only {total - len(ridges.directions)} of {total} parameters. Some of "
        f"those of {listing(model.variables.names[node] for node in np.unique(owners[ridges.cells]))} have no "
        f"intervals. {remedy}, or remove arcs."
    )

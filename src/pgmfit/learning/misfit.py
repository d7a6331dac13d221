"""What a fit says when its data are plainly at odds with a node model."""

import numpy as np

from pgmfit.core.errors import listing
from pgmfit.core.types import Floats
from pgmfit.inference.divergence import cell_divergences
from pgmfit.nodes.nodes import Nodes

_SPARSE_EXCESS = 1.4
"""In rows of few cases, the deviance's mean can be this many times its degrees of freedom."""
_SPREADS = 6
_SURE = 1e-9


def notes_on_shapes(nodes: Nodes, cases: Floats, tables: Floats, *, has_prior: bool) -> list[str]:
    """It sets each model, and each tie, against free tables, and speaks up only far beyond chance."""
    if not (nodes.models or nodes.tied):
        return []
    structure, totals = nodes.structure, nodes.structure.row_totals(cases)
    likeliest = nodes.maximise(cases, tables)
    terms = totals * cell_divergences(structure.normalised(cases), np.maximum(likeliest, 1e-300))
    deviances = 2 * structure.table_sums(terms)
    freedom = structure.table_sums((totals > 0) * (1 - structure.uniform))
    bars = _SPARSE_EXCESS * freedom + _SPREADS * np.sqrt(2 * freedom + 4)
    shaped, notes = {*nodes.models, *(node for group in nodes.tied for node in group)}, []
    if wrong := [structure.names[node] for node in sorted(shaped) if deviances[node] > bars[node]]:
        notes.append(
            f"The data contradict the node model or tie of {listing(wrong)}, so its intervals may not hold. Check the "
            "order of the states, and compare it with a free table by cross_validate."
        )
    is_sure = structure.table_sums(1.0 * ((totals > 0) & (likeliest < _SURE))) > 0
    unbounded = [
        structure.names[node] for node, kind in nodes.parametric.items() if kind.is_unbounded and is_sure[node]
    ]
    if unbounded and not has_prior:
        notes.append(f"The likelihood has no single, finite maximum for {listing(unbounded)}. Fit with a prior.")
    return notes

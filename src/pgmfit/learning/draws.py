"""Random tables, as spread out as a network's fit is unsure."""

import numpy as np

from pgmfit.core.errors import PgmfitError, RowsLostError
from pgmfit.core.types import Floats
from pgmfit.learning.uncertainty import KEEP_ROWS, Uncertainty


def drawn_tables(uncertainty: Uncertainty, n: int, rng: np.random.Generator, errors: Floats | None = None) -> Floats:
    """A line for each draw. On complete data, each row of a table is a Dirichlet draw.

    Tables that are part of a larger model get its normal `errors`, so that they vary together with the rest.
    """
    from scipy.special import gammaincinv, ndtr

    if uncertainty.ridges.cells.any():
        raise PgmfitError("The data do not identify all of the fit's tables, so no draws would cover them.")
    model, cells, shapes = uncertainty.model, uncertainty.coupled, uncertainty.light(slice(None))[0].counts
    counts = rng.standard_gamma(shapes, (n, len(shapes)))
    if cells.any():  # the same Gamma variables, with as many cases as they are worth
        scores, variances = _coupled_scores(uncertainty, rng.standard_normal(counts.shape) * cells, errors)
        quantiles = ndtr(scores / np.sqrt(variances)).clip(1e-12, 1 - 1e-12)
        variances = variances * uncertainty.caution[cells]
        counts[:, cells] = variances * gammaincinv(shapes[cells] / variances, quantiles)
    return model.nodes.maximise(counts + 1e-300, model.values)


def _coupled_scores(uncertainty: Uncertainty, noise: Floats, errors: Floats | None) -> tuple[Floats, Floats]:
    """Normal errors of the coupled cells' counts, and their variances. A row's total varies as its cells do."""
    cells, tangent, measured = uncertainty.coupled, uncertainty.measured_at.tangent, uncertainty.measured(root=True)
    inside, information = tangent.project(noise), uncertainty.information
    scores: Floats
    if errors is not None:
        scores = errors[:, cells]
    elif measured.root is not None and not uncertainty.is_lost:
        scores = inside[:, cells] @ measured.root
    elif information is not None:
        scores = information.spread(inside)[:, cells]
    else:
        raise RowsLostError(f"This fit has lost the rows that its draws need. {KEEP_ROWS}")
    inflation, shares = np.ones(len(cells)), tangent.diagonal
    inflation[cells] = measured.inflation
    of_rows = uncertainty.model.structure.row_totals(tangent.tables * inflation)
    variances = inflation * shares + of_rows * (1 - shares)
    return scores + (np.sqrt(of_rows) * (noise - inside))[:, cells], variances[cells]

"""The precision matrix of a Gaussian model."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from pgmfit.plot.canvas import AS_TEXT, axes, gaussian

if TYPE_CHECKING:
    from pgmfit.gaussian.result import GaussianFit


def precision(fit: "GaussianFit", *, ax: Axes | None = None) -> Axes:
    """Draw a precision matrix, coloured on the scale of a unit diagonal so that units do not matter.

    Entries off the graph are white and the diagonal is grey. A small matrix shows its entries. An entry has the
    opposite sign to its partial correlation.

    Parameters
    ----------
    fit : GaussianFit
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> fitted = pf.fit_ggm([("l1", "b1"), ("b1", "b2")], pf.datasets.frets())
    >>> pf.plot.precision(fitted).get_title()
    'Precision matrix'
    """
    fit = gaussian(fit)
    size = len(fit.mean)
    ax = axes(ax, *((6, 4.8) if size <= 12 else (8, 6.8)))
    scaled = np.where(fit.adjacency, -fit.partial_correlations, np.nan)
    reach = float(np.nanmax(np.abs(scaled), initial=0.1))
    np.fill_diagonal(scaled, 2)
    image = ax.imshow(scaled, colormaps["RdBu"].with_extremes(bad="white", over="0.85"), vmin=-reach, vmax=reach)
    ax.figure.colorbar(image, ax=ax, label="entry, with the diagonal scaled to 1", shrink=0.85)
    if size <= 50:
        names = list(map(str, fit.mean.index))
        ax.set_xticks(range(size), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=8, **AS_TEXT)
        ax.set_yticks(range(size), names, fontsize=8, **AS_TEXT)
    if size <= 8:
        for (row, column), value in np.ndenumerate(fit.precision.to_numpy()):
            colour = "white" if row != column and abs(scaled[row, column]) > 0.6 * reach else "black"
            ax.text(column, row, f"{value:.2g}", ha="center", va="center", fontsize=8, color=colour)
    ax.set(title="Precision matrix", xlabel="variable", ylabel="variable")
    return ax

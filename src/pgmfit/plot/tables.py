"""Tables of numbers: two networks side by side, one fit with its intervals, and a Gaussian model's precision matrix."""

from typing import Any

import numpy as np
import pyagrum as gum
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.evaluation.distances import pair_of
from pgmfit.gaussian.result import GaussianFit
from pgmfit.learning.result import Fit
from pgmfit.learning.uncertainty import WEAK_BELOW
from pgmfit.plot.canvas import AS_TEXT, axes, legend

_MOST_ROWS = 48
_MOST_STATES = 10


def cpts(
    p: gum.BayesNet,
    q: gum.BayesNet,
    nodes: Any = None,
    *,
    labels: tuple[str, str] = ("true", "learned"),
    ax: Axes | None = None,
) -> Axes:
    """Draw two networks' tables beside each other, a pair of bars per table row.

    With more than 48 table rows, it plots every probability of one against the other instead.

    Parameters
    ----------
    p, q : BayesNet or Fit
    nodes : str or list of str, optional
        Only these nodes. Each must have the same parents in both networks.
    labels : (str, str)
        What to call the two.
    ax : Axes, optional

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> fitted = pf.fit(asia, pf.sample(asia, 500, seed=1))
    >>> pf.plot.cpts(asia, fitted, ["lung", "dysp"]).get_xlabel()
    'probability'
    """
    first, second = pair_of(p, q)
    structure = first.structure
    chosen = structure.nodes(nodes) or range(len(structure.names))
    for node in chosen:
        if structure.parents[node] != second.structure.parents[node]:
            raise PgmfitError(
                f"{quote(structure.names[node])} has other parents in the second network. Leave it out of nodes."
            )
    tables = [[network.structure.rows(network.values, node) for node in chosen] for network in (first, second)]
    n_rows = sum(map(len, tables[0]))
    if n_rows > _MOST_ROWS:
        ax = axes(ax, 5, 5)
        ax.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
        ax.plot(*(np.concatenate([table.ravel() for table in side]) for side in tables), ".", alpha=0.4)
        ax.set_xlabel(f"{labels[0]} probability", **AS_TEXT)
        ax.set_ylabel(f"{labels[1]} probability", **AS_TEXT)
        return ax
    starts = [cell for node in chosen for cell in range(structure.size)[structure.span(node)][:: structure.cards[node]]]
    ax = _row_axes(ax, list(map(structure.describe_row, starts)), 0.42)
    shades = [colormaps["Blues"]([0.45, 0.15]), colormaps["Oranges"]([0.45, 0.15])]
    for side, offset, colours in zip(tables, (-0.2, 0.2), shades):
        rows = [(structure.states[node], row) for node, table in zip(chosen, side) for row in table]
        for height, (states, row) in enumerate(rows):
            lefts, shown = np.cumsum(row) - row, np.flatnonzero(row > 1e-3)
            ax.barh(height + offset, row[shown], 0.38, lefts[shown], color=colours[shown % 2], edgecolor="white")
            for state, share, middle in zip(states, row, lefts + row / 2):
                if share > 0.013 * len(text := f"{state} {share:.2f}"):
                    ax.text(middle, height + offset, text, ha="center", va="center_baseline", fontsize=7, **AS_TEXT)
    ax.set(xlim=(0, 1), xlabel="probability")
    handles = [Patch(color=colours[0]) for colours in shades]
    legend(ax, handles, labels, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def uncertainty(fit: Fit, name: str, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw one node's probabilities with their intervals. Weak rows have open markers.

    A large table is cut to its 48 best supported rows and 10 commonest states, and the title says so.

    Parameters
    ----------
    fit : Fit
    name : str
        The node.
    level : float
        As in `Fit.summary`.
    ax : Axes, optional

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.plot.uncertainty(pf.fit(asia, pf.sample(asia, 200, seed=1)), "dysp").get_xlabel()
    'probability, with 95% interval'
    """
    fit = checks.instance(fit, Fit)
    counts, summary = fit.counts(name), fit.summary(level, nodes=[name])
    cell = {column: summary[column].to_numpy().reshape(counts.shape) for column in summary}
    rows = np.sort(np.argsort(-cell["support"][:, 0], kind="stable")[:_MOST_ROWS])
    states = np.sort(np.argsort(-cell["count"].sum(axis=0), kind="stable")[:_MOST_STATES])
    ticks = [f"{cell['parents'][row, 0] or 'all rows'} ({counted(cell['support'][row, 0], 'case')})" for row in rows]
    ax = _row_axes(ax, ticks, min(0.14 + 0.09 * len(states), 0.6))
    handles, labels = [], []
    for rank, state in enumerate(states):
        heights, colour = np.arange(len(rows)) + 0.7 * ((rank + 0.5) / len(states) - 0.5), f"C{rank}"
        ax.hlines(heights, cell["lower"][rows, state], cell["upper"][rows, state], colour)
        faces = ["white" if weak else colour for weak in cell["weak"][rows, state]]
        ax.scatter(cell["estimate"][rows, state], heights, 22, faces, edgecolors=colour, zorder=3)
        handles.append(Line2D([], [], color=colour, marker="o", markersize=5))
        labels.append(counts.columns[state])
    if cell["weak"][rows].any():
        handles.append(Line2D([], [], color="grey", marker="o", markersize=5, markerfacecolor="white", linestyle=""))
        labels.append(f"under {WEAK_BELOW} cases")
    for row in range(1, len(rows), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    interval = "no interval (hidden or fixed)" if np.isnan(cell["lower"]).all() else f"{100 * level:g}% interval"
    ax.set(xlim=(-0.02, 1.02), xlabel=f"probability, with {interval}")
    cut = f" ({len(rows)} of {len(counts):,} rows, {len(states)} of {counts.shape[1]} states)"
    ax.set_title(f"{name}{cut if len(rows) * len(states) < counts.size else ''}", **AS_TEXT)
    legend(ax, handles, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return ax


def _row_axes(ax: Axes | None, ticks: list[str], inches_per_row: float) -> Axes:
    """Axes with a labelled line per table row. Long labels take two lines, and widen the figure."""
    cuts = [len(tick) * 2 // 5 if len(tick) > 50 else len(tick) for tick in ticks]
    ticks = [tick[:cut] + tick[cut:].replace(", ", ",\n", 1) for tick, cut in zip(ticks, cuts)]
    width = max(len(line) for tick in ticks for line in tick.split("\n"))
    ax = axes(ax, 6.5 + 0.065 * width, 1.3 + inches_per_row * len(ticks))
    ax.set_yticks(range(len(ticks)), ticks, fontsize=8, **AS_TEXT)
    ax.set(ylim=(len(ticks) - 0.5, -0.5), ylabel="table row")
    return ax


def precision(fit: GaussianFit, *, ax: Axes | None = None) -> Axes:
    """Draw a precision matrix, coloured on the scale of a unit diagonal so that units do not matter.

    Entries off the graph are white and the diagonal is grey. A small matrix shows its entries. An entry has the
    opposite sign to its partial correlation.

    Parameters
    ----------
    fit : GaussianFit
    ax : Axes, optional

    Examples
    --------
    >>> fitted = pf.fit_ggm([("l1", "b1"), ("b1", "b2")], pf.datasets.frets())
    >>> pf.plot.precision(fitted).get_title()
    'Precision matrix'
    """
    fit = checks.instance(fit, GaussianFit)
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

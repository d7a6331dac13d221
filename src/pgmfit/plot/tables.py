"""Tables of numbers: two networks side by side, one fit with its intervals, and the answer to a query."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.text import loose
from pgmfit.evaluation.distances import pair_of
from pgmfit.learning.result import Fit
from pgmfit.learning.summaries import WEAK_BELOW
from pgmfit.plot.canvas import AS_TEXT, axes, legend

_MOST_ROWS = 48
_MOST_STATES = 10
_AFFIRMATIVE = ("yes", "y", "true", "1", "present")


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


def uncertainty(fit: Fit, name: str, *, given: Any = None, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw one node's probabilities with their intervals, the weakest rows first and with open markers.

    A binary node shows one state: the one that reads as yes, or else the rarer. A large table is cut to its 48
    weakest rows and 10 commonest states, and the title says so.

    Parameters
    ----------
    fit : Fit
    name : str
        The node.
    given, level : as in `Fit.summary`
    ax : Axes, optional

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.plot.uncertainty(pf.fit(asia, pf.sample(asia, 200, seed=1)), "dysp").get_xlabel()
    'probability of dysp = yes, with 95% interval'
    """
    counts = checks.instance(fit, Fit).counts(name)
    summary, binary = fit.summary(level, nodes=[name], given=given), counts.shape[1] == 2
    cell = {column: summary[column].to_numpy().reshape(-1, counts.shape[1]) for column in summary}
    rows = np.argsort(cell["support"][:, 0], kind="stable")[:_MOST_ROWS]
    commonest = np.argsort(-counts.sum().to_numpy(), kind="stable").tolist()
    affirmed = [i for i, state in enumerate(counts.columns) if loose(state) in _AFFIRMATIVE]
    states = (affirmed or commonest[1:])[:1] if binary else sorted(commonest[:_MOST_STATES])
    ticks = [f"{cell['parents'][row, 0] or 'all rows'} ({counted(cell['support'][row, 0], 'case')})" for row in rows]
    ax = _row_axes(ax, ticks, max(min(0.14 + 0.09 * len(states), 0.6), 0.32 * (max(map(len, ticks)) > 50)))
    handles, labels = [], []
    for rank, state in enumerate(states):
        heights, colour = np.arange(len(rows)) + 0.7 * ((rank + 0.5) / len(states) - 0.5), f"C{rank}"
        ax.hlines(heights, cell["lower"][rows, state], cell["upper"][rows, state], colour)
        faces = ["white" if weak else colour for weak in cell["weak"][rows, state]]
        ax.scatter(cell["estimate"][rows, state], heights, 22, faces, edgecolors=colour, zorder=3)
        if not binary:
            handles.append(Line2D([], [], color=colour, marker="o", markersize=5))
            labels.append(counts.columns[state])
    if cell["weak"][rows].any():
        handles.append(Line2D([], [], color="grey", marker="o", markersize=5, markerfacecolor="white", linestyle=""))
        labels.append(f"under {WEAK_BELOW} cases")
    for row in range(1, len(rows), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    what = f"probability of {name} = {counts.columns[states[0]]}" if binary else "probability"
    ax.set_xlim(-0.02, 1.02)
    ax.set_xlabel(f"{what}, with {_interval_words(cell['lower'], level)}", **AS_TEXT)
    cuts = [f"the {len(rows)} weakest of {len(cell['state']):,} rows"] * (len(rows) < len(cell["state"]))
    cuts += [f"{len(states)} of {counts.shape[1]} states"] * (counts.shape[1] > _MOST_STATES)
    ax.set_title(f"{name} ({', '.join(cuts)})" if cuts else str(name), **AS_TEXT)
    if handles:
        legend(ax, handles, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return ax


def query(answer: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the answer to a query, with its intervals. Of more than 48 states it shows the likeliest.

    Parameters
    ----------
    answer : DataFrame
        From `pgmfit.query`.
    ax : Axes, optional

    Examples
    --------
    >>> pf.plot.query(pf.query(pf.datasets.asia(), "lung", {"xray": "yes"})).get_title()
    'lung, given xray = yes'
    """
    if not isinstance(answer, pd.DataFrame) or "estimate" not in answer or answer.empty:
        raise PgmfitError("Expected a frame with rows and the column 'estimate', as query() returns.")
    shown = answer.iloc[np.sort(np.argsort(-answer["estimate"].to_numpy(), kind="stable")[:_MOST_ROWS])]
    ticks = [", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in shown.index]
    ax, heights, is_mean = _row_axes(ax, ticks, 0.35), np.arange(len(shown)), "sd" in answer
    lower, upper = (shown.get(end, shown["estimate"] * np.nan).to_numpy() for end in ("lower", "upper"))
    if not is_mean:
        ax.barh(heights, shown["estimate"], 0.6, color="#bcd4ea")
        ax.set_xlim(0, 1.02)
    ax.hlines(heights, lower, upper, "C0", linewidth=2)
    ax.scatter(shown["estimate"], heights, 22, "C0", zorder=3)
    figures = [
        _figure(e) + (f"  ({_figure(a)} to {_figure(b)})" if np.isfinite(a) else "")
        for e, a, b in zip(shown["estimate"], lower, upper)
    ]
    ax.secondary_yaxis("right").set_yticks(heights, figures, fontsize=8)
    words = f", with {_interval_words(lower, answer.attrs.get('level'))}" if "lower" in answer else ""
    ax.set(xlabel=f"{'mean' if is_mean else 'probability'}{words}", ylabel="")
    parts = [" and ".join(str(name) for name in answer.index.names if name is not None) or "mean"]
    for key, word in (("do", "setting"), ("given", "given")):
        if facts := answer.attrs.get(key):
            parts.append(f"{word} " + ", ".join(f"{name} = {_fact(value)}" for name, value in facts.items()))
    parts += [f"the likeliest {len(shown)} of {len(answer):,}"] * (len(shown) < len(answer))
    ax.set_title("\n".join(textwrap.wrap(", ".join(parts), 70)), fontsize="medium", **AS_TEXT)
    return ax


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _fact(value: Any) -> str:
    if isinstance(value, Mapping | pd.Series):
        return " : ".join(f"{label} {number:g}" for label, number in value.items())
    return " or ".join(map(str, checks.several(value)))


def _interval_words(lower: Any, level: float | None) -> str:
    return "no interval" if np.isnan(lower).all() else f"{100 * level:g}% interval" if level else "interval"


def _row_axes(ax: Axes | None, ticks: list[str], inches_per_row: float) -> Axes:
    """Axes with a labelled line per table row. Long labels take two lines, and widen the figure."""
    cuts = [len(tick) * 2 // 5 if len(tick) > 50 else len(tick) for tick in ticks]
    ticks = [tick[:cut] + tick[cut:].replace(", ", ",\n", 1) for tick, cut in zip(ticks, cuts)]
    width = max(len(line) for tick in ticks for line in tick.split("\n"))
    ax = axes(ax, 6.5 + 0.065 * width, 1.3 + inches_per_row * len(ticks))
    ax.set_yticks(range(len(ticks)), ticks, fontsize=8, **AS_TEXT)
    ax.set(ylim=(len(ticks) - 0.5, -0.5), ylabel="table row")
    return ax

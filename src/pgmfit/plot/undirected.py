"""A Gaussian model's graph, drawn or as a matrix."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.bezier import BezierSegment
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.text import text_of
from pgmfit.core.types import Floats
from pgmfit.gaussian.result import GaussianFit
from pgmfit.plot.canvas import AS_TEXT, axes, legend
from pgmfit.plot.layouts import NODE_COLOUR, draw_nodes, laid_out, node_sizes, points

_SIGN_COLOURS = ("#2166ac", "#b2182b")
_MOST_ROUTED_NODES = 50
_MOST_ROUTED_EDGES = 300
"""Beyond these, edges are straight: routing them around the nodes would take many seconds."""
_CLEARANCE = 16
"""Points between two nodes, so that an edge can pass."""
_MOST_POINTS = 3000


def gaussian_graph(fit: GaussianFit, *, pos: Any = None, groups: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a Gaussian model's graph, with each edge as thick as its partial correlation.

    Up to 50 variables and 300 edges, the edges bend around the nodes that they do not join.

    Parameters
    ----------
    fit : GaussianFit
    pos : dict, optional
        An (x, y) for each variable, on any scale, as from networkx. Give two fits the same to compare them.
    groups : dict, optional
        From variables to their groups, or from groups to lists of variables. Each group gets a colour.
    ax : Axes, optional

    Examples
    --------
    >>> fitted = pf.fit_ggm([("l1", "b1"), ("b1", "b2")], pf.datasets.frets())
    >>> ax = pf.plot.gaussian_graph(fitted, groups={"first son": ["l1", "b1"], "second son": ["b2"]})
    >>> [text.get_text() for text in ax.texts[:3]]
    ['l1', 'b1', 'b2']
    """
    fit = checks.instance(fit, GaussianFit)
    names, edges = list(map(text_of, fit.mean.index)), np.argwhere(np.triu(fit.adjacency))
    strengths, member_of = fit.partial_correlations.to_numpy()[edges[:, 0], edges[:, 1]], _groups(groups, names)
    places, has_room = (None, True) if pos is None else _places(pos, names)
    is_routed = has_room and len(names) <= _MOST_ROUTED_NODES and len(edges) <= _MOST_ROUTED_EDGES
    options = (
        {"overlap": "vpsc" if is_routed else "scale", "mode": "sgd", "start": 1, "sep": f"+{_CLEARANCE}"}
        if pos is None
        else {}
    )
    graph = laid_out(
        names,
        edges.tolist(),
        "neato" if pos is None else "nop2",
        places,
        directed=False,
        splines=is_routed,
        esep="+4",
        **options,
    )
    palette = {group: colormaps["Set3"]((i + 4) % 12) for i, group in enumerate(dict.fromkeys(member_of.values()))}
    ax, centres, scale = draw_nodes(graph, names, ax, [palette.get(member_of.get(name), NODE_COLOUR) for name in names])
    curves = [_curve(graph.get_edge(*edge).attr["pos"]) if is_routed else centres[edge] for edge in edges]
    colours = [_SIGN_COLOURS[int(strength < 0)] for strength in strengths]
    ax.add_collection(LineCollection(curves, colors=colours, linewidths=0.3 + 8 * scale * np.abs(strengths), zorder=1))
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for (x, y), strength in zip(_label_places(curves), strengths) if 0 < len(edges) <= 30 else ():
        ax.text(x, y, f"{strength:.2f}", ha="center", va="center", fontsize=9 * scale, bbox=box)
    handles: list[Any] = [Line2D([], [], color=colour, linewidth=3) for colour in _SIGN_COLOURS]
    handles += [Patch(facecolor=colour, edgecolor="#44546a") for colour in palette.values()]
    legend(
        ax,
        handles,
        ["positive", "negative", *map(str, palette)],
        title="partial correlation" + " and group" * bool(palette),
        ncols=min(2 + len(palette) // 2, 4),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        fontsize="small",
        title_fontsize="small",
    )
    return ax


def _groups(groups: Any, names: Sequence[str]) -> dict[Any, Any]:
    """The group of each variable that has one."""
    if not isinstance(groups, Mapping | pd.Series | None):
        raise PgmfitError(f"groups must be a dict from variables to groups, or the reverse, not {quote(groups)}.")
    pairs = [] if groups is None else list(groups.items())
    if any(isinstance(value, list | tuple | set | pd.Index | np.ndarray) for _, value in pairs):
        pairs = [(name, group) for group, members in pairs for name in checks.several(members)]
    for name in (name for name, _ in pairs if text_of(name) not in names):
        raise checks.unknown_variable(name, names)
    return {text_of(name): group for name, group in pairs}


def _places(pos: Any, names: Sequence[str]) -> tuple[Floats, bool]:
    """In points, spread until no two nodes are close; and whether a picture of a sane size allows that."""
    given = {text_of(name): place for name, place in checks.instance(pos, Mapping).items()}  # type: ignore[type-abstract]
    if lacking := [name for name in names if len(checks.several(given.get(name))) != 2]:
        raise PgmfitError(f"pos needs an (x, y) for every variable, and has none for {listing(lacking)}.")
    places = np.array([[checks.finite(x, f"Each coordinate of {quote(name)}") for x in given[name]] for name in names])
    places = (places - places.min(axis=0)) / (np.ptp(places, axis=0).max() or 1)
    size, spread = 72 * node_sizes(names), 110 * len(names) ** 0.5
    for node in range(1, len(names)):
        room = (size[node] + size[:node]) / 2 + _CLEARANCE
        spread = max(spread, (room / np.maximum(np.abs(places[node] - places[:node]), 1e-9)).min(axis=1).max())
    return places * min(spread, _MOST_POINTS), spread <= _MOST_POINTS


def _curve(text: str) -> Floats:
    controls = points(text)
    return np.concatenate(
        [BezierSegment(controls[i : i + 4])(np.linspace(0, 1, 12)) for i in range(0, len(controls) - 1, 3)]
    )


def _label_places(curves: Sequence[Floats]) -> Iterator[Floats]:
    """On each curve, the point nearest to its middle that is clear of the others; or else the clearest."""
    shares, evenly = np.linspace(0, 1, 41), []
    for curve in curves:
        lengths = np.append(0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum())
        evenly.append(np.column_stack([np.interp(shares * lengths[-1], lengths, line) for line in curve.T]))
    for i, own in enumerate(evenly):
        others = np.delete(evenly, i, axis=0).reshape(-1, 2)
        room = np.linalg.norm(own[8:-8, None] - others, axis=2).min(axis=1, initial=_CLEARANCE)
        yield own[8:-8][np.argmax(room - np.abs(shares[8:-8] - 0.5))]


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

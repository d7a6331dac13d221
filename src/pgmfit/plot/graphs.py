"""Graphs, drawn or as a matrix.

The Graphviz inside pygraphviz places the nodes and sees only numbers; matplotlib draws the names.
"""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyagrum as gum
import pygraphviz
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, PathPatch, Polygon
from matplotlib.path import Path

from pgmfit.core import checks
from pgmfit.core.types import Floats
from pgmfit.gaussian.result import GaussianFit
from pgmfit.networks.convert import structure_of
from pgmfit.plot.canvas import AS_TEXT, axes, legend

_FONT_POINTS = 11
_SIGN_COLOURS = ("#2166ac", "#b2182b")


def network(bn: gum.BayesNet, *, ax: Axes | None = None) -> Axes:
    """Draw a network's variables and arcs. No Graphviz need be installed on the system.

    Parameters
    ----------
    bn : BayesNet or Fit
    ax : Axes, optional

    Examples
    --------
    >>> len(pf.plot.network(pf.datasets.asia()).texts)
    8
    """
    structure = structure_of(bn)
    arcs = [(parent, node) for node, parents in enumerate(structure.parents) for parent in parents]
    effort = {"nslimit": 2, "mclimit": 0.2, "splines": "line"} if len(arcs) > 300 else {}
    graph = _laid_out(structure.names, arcs, "dot", directed=True, ranksep=0.4, **effort)
    ax, _, _ = _draw_nodes(graph, structure.names, ax)
    for arc in graph.edges_iter():
        tip, *curve = _points(arc.attr["pos"].removeprefix("e,"))
        ax.add_artist(
            PathPatch(Path(curve, [Path.MOVETO] + [Path.CURVE4] * (len(curve) - 1)), fill=False, linewidth=0.7)
        )
        across = (tip - curve[-1])[::-1] * [0.3, -0.3]
        ax.add_artist(Polygon([tip, curve[-1] + across, curve[-1] - across], color="black", linewidth=0))
    return ax


def network_png(bn: gum.BayesNet) -> bytes:
    """The picture by which a network shows itself in Jupyter."""
    figure, picture = network(bn).figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(picture, format="png", dpi=90)
    pyplot.close(figure)
    return picture.getvalue()


def gaussian_graph(fit: GaussianFit, *, ax: Axes | None = None) -> Axes:
    """Draw a Gaussian model's graph, with each edge as thick as its partial correlation.

    Parameters
    ----------
    fit : GaussianFit
    ax : Axes, optional

    Examples
    --------
    >>> fitted = pf.fit_ggm([("l1", "b1"), ("b1", "b2")], pf.datasets.frets())
    >>> [text.get_text() for text in pf.plot.gaussian_graph(fitted).texts[:3]]
    ['l1', 'b1', 'b2']
    """
    fit = checks.instance(fit, GaussianFit)
    names, edges = list(map(str, fit.mean.index)), np.argwhere(np.triu(fit.adjacency))
    strengths = fit.partial_correlations.to_numpy()[edges[:, 0], edges[:, 1]]
    graph = _laid_out(names, edges.tolist(), "neato", directed=False, overlap="scale", mode="sgd", start=1)
    ax, centres, scale = _draw_nodes(graph, names, ax)
    colours = [_SIGN_COLOURS[int(strength < 0)] for strength in strengths]
    ax.add_collection(
        LineCollection(list(centres[edges]), colors=colours, linewidths=0.3 + 8 * scale * np.abs(strengths), zorder=1)
    )
    for (x, y), strength in zip(centres[edges].mean(axis=1), strengths) if len(edges) <= 30 else ():
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(x, y, f"{strength:.2f}", ha="center", va="center", fontsize=9 * scale, bbox=box)
    handles = [Line2D([], [], color=colour, linewidth=3) for colour in _SIGN_COLOURS]
    legend(
        ax,
        handles,
        ["positive", "negative"],
        title="partial correlation",
        ncols=2,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        fontsize="small",
        title_fontsize="small",
    )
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


def _laid_out(names: Sequence[str], edges: Iterable[Sequence[int]], program: str, **options: Any) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(**options)
    for node, name in enumerate(names):
        lines = name.split("\n")
        graph.add_node(
            node, label="", fixedsize=True, width=0.3 + 0.105 * max(map(len, lines)), height=0.2 + 0.2 * len(lines)
        )
    graph.add_edges_from(edges, len=1 + 0.07 * min(max(map(len, names)), 20))
    graph.layout(program)
    return graph


def _draw_nodes(graph: pygraphviz.AGraph, names: Sequence[str], ax: Axes | None) -> tuple[Axes, Floats, float]:
    """The axes, the nodes' centres in Graphviz's points, and how much the drawing is scaled."""
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))
    inches = (np.array([right - left, top - bottom]) + 16) / 72
    ax = axes(ax, *np.maximum(np.ceil(inches * min(1, (9 + len(names) ** 0.5 / 2) / inches.max()) + 0.2), 2))
    ax.set(xlim=(left - 8, right + 8), ylim=(bottom - 8, top + 8), aspect="equal")
    ax.set_axis_off()
    room = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) / ax.figure.dpi
    scale = min(float((room / inches).min()), 1.3)
    nodes = [graph.get_node(node) for node in range(len(names))]
    centres = np.array([_points(node.attr["pos"])[0] for node in nodes])
    for name, node, (x, y) in zip(names, nodes, centres):
        width, height = 72 * float(node.attr["width"]), 72 * float(node.attr["height"])
        ax.add_artist(
            Ellipse((x, y), width, height, facecolor="#eaf2fb", edgecolor="#44546a", linewidth=min(scale, 1), zorder=2)
        )
        ax.text(x, y, name, ha="center", va="center_baseline", fontsize=_FONT_POINTS * scale, **AS_TEXT)
    return ax, centres, scale


def _points(text: str) -> Floats:
    return np.array([pair.split(",") for pair in text.replace("\\\n", "").split()], float)

"""Placing and drawing a graph's nodes.

The Graphviz inside pygraphviz places them and sees only numbers; matplotlib draws the names.
"""

from collections.abc import Container, Iterable, Sequence
from typing import Any

import numpy as np
import pygraphviz
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse, FancyBboxPatch

from pgmfit.core.types import Floats
from pgmfit.plot.canvas import AS_TEXT, axes

NODE_COLOUR = "#eaf2fb"
_FONT_POINTS = 11


def node_sizes(names: Sequence[str]) -> Floats:
    """A width and a height for each, in inches."""
    lines = [name.split("\n") for name in names]
    return np.array([(0.3 + 0.105 * max(map(len, own)), 0.2 + 0.2 * len(own)) for own in lines])


def laid_out(
    names: Sequence[str], edges: Iterable[Sequence[int]], program: str, places: Floats | None = None, **options: Any
) -> pygraphviz.AGraph:
    """The program "nop2" leaves the nodes at their `places`, in points, and only routes the edges."""
    graph = pygraphviz.AGraph(**options)
    for node, (width, height) in enumerate(node_sizes(names)):
        pinned = {} if places is None else {"pos": "{:.2f},{:.2f}".format(*places[node])}
        graph.add_node(node, label="", fixedsize=True, width=width, height=height, **pinned)
    graph.add_edges_from(edges, len=1 + 0.07 * min(max(map(len, names)), 20))
    graph.layout(program)
    return graph


def draw_nodes(
    graph: pygraphviz.AGraph,
    names: Sequence[str],
    ax: Axes | None,
    colours: Sequence[Any] = (),
    boxed: Container[str] = (),
) -> tuple[Axes, Floats, float]:
    """The axes, the nodes' centres in Graphviz's points, and how much the drawing is scaled."""
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))
    inches = (np.array([right - left, top - bottom]) + 16) / 72
    ax = axes(ax, *np.maximum(np.ceil(inches * min(1, (9 + len(names) ** 0.5 / 2) / inches.max()) + 0.2), 2))
    ax.set(xlim=(left - 8, right + 8), ylim=(bottom - 8, top + 8), aspect="equal")
    ax.set_axis_off()
    room = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) / ax.figure.dpi
    scale = min(float((room / inches).min()), 1.3)
    nodes = [graph.get_node(node) for node in range(len(names))]
    centres = np.array([points(node.attr["pos"])[0] for node in nodes])
    for name, node, (x, y), colour in zip(names, nodes, centres, colours or [NODE_COLOUR] * len(names)):
        width, height = 72 * float(node.attr["width"]), 72 * float(node.attr["height"])
        style: dict[str, Any] = {"facecolor": colour, "edgecolor": "#44546a", "linewidth": min(scale, 1), "zorder": 2}
        corner, inner = (x - width / 2 + 4, y - height / 2 + 4), (width - 8, height - 8)
        ax.add_artist(
            FancyBboxPatch(corner, *inner, boxstyle="round,pad=3", **style)
            if name in boxed
            else Ellipse((x, y), width, height, **style)
        )
        ax.text(x, y, name, ha="center", va="center_baseline", fontsize=_FONT_POINTS * scale, **AS_TEXT)
    return ax, centres, scale


def points(text: str) -> Floats:
    return np.array([pair.split(",") for pair in text.replace("\\\n", "").split()], float)

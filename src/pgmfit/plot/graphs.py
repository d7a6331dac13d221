"""A network's variables and arcs."""

import io
from typing import Any

import pyagrum as gum
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path

from pgmfit.mixed.result import CLGFit
from pgmfit.networks.convert import structure_of
from pgmfit.plot.layouts import draw_nodes, laid_out, points


def network(bn: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a network's variables and arcs. No Graphviz need be installed on the system.

    Parameters
    ----------
    bn : BayesNet, Fit or CLGFit
        In a mixed network, the discrete nodes are boxes.
    ax : Axes, optional

    Examples
    --------
    >>> len(pf.plot.network(pf.datasets.asia()).texts)
    8
    """
    parents = bn._model.layout.parents_by_name() if isinstance(bn, CLGFit) else structure_of(bn).parents_by_name()
    names, boxed = list(parents), bn._model.layout.discrete.index if isinstance(bn, CLGFit) else ()
    index = {name: node for node, name in enumerate(names)}
    arcs = [(index[parent], index[child]) for child, listed in parents.items() for parent in listed]
    effort: dict[str, Any] = {"nslimit": 2, "mclimit": 0.2, "splines": "line"} if len(arcs) > 300 else {}
    graph = laid_out(names, arcs, "dot", directed=True, ranksep=0.4, **effort)
    ax, _, _ = draw_nodes(graph, names, ax, boxed=boxed)
    for arc in graph.edges_iter():
        tip, *curve = points(arc.attr["pos"].removeprefix("e,"))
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

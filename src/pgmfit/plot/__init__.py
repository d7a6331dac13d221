"""Pictures. Each takes `ax=None`, returns the matplotlib axes and never calls `show`."""

from pgmfit.plot.curves import holdout_curve, learning_curve
from pgmfit.plot.graphs import network
from pgmfit.plot.tables import cpts, query, uncertainty
from pgmfit.plot.undirected import gaussian_graph, precision

__all__ = ["cpts", "gaussian_graph", "holdout_curve", "learning_curve", "network", "precision", "query", "uncertainty"]

"""Pictures. Each takes `ax=None`, returns the matplotlib axes and never calls `show`."""

from pgmfit.plot.curves import holdout_curve, learning_curve
from pgmfit.plot.graphs import gaussian_graph, network, precision
from pgmfit.plot.tables import cpts, query, uncertainty

__all__ = ["cpts", "gaussian_graph", "holdout_curve", "learning_curve", "network", "precision", "query", "uncertainty"]

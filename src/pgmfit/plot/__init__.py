"""Pictures. Each takes `ax=None`, returns the matplotlib axes and never calls `show`."""

from pgmfit.plot.curves import holdout_curve, learning_curve
from pgmfit.plot.graphs import gaussian_graph, network
from pgmfit.plot.tables import cpts, precision, uncertainty

__all__ = ["cpts", "gaussian_graph", "holdout_curve", "learning_curve", "network", "precision", "uncertainty"]

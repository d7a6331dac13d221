"""The distribution of the deviance when the graph is true.

Regress each variable on those before it. If its earlier neighbours are joined to each other, leaving out the rest
multiplies its residual sum of squares by an independent Beta variable, and the deviance is -n times the sum of
their logarithms. That is exact for a chordal graph and close for others.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, comb, digamma, polygamma

from pgmfit.core.types import Bools, Floats
from pgmfit.gaussian.chordal import simplicial_cliques


def p_value(deviance: float, adjacency: Bools, n: float) -> float:
    """From the scaled chi-square with the same mean and variance."""
    regressors = np.arange(len(adjacency))
    halves, surplus = (n - 1 - regressors) / 2, _earlier_neighbours(adjacency) - 1
    mean, variance = n * (surplus @ digamma(halves)), -(n**2) * (surplus @ polygamma(1, halves))
    return float(chdtrc(2 * mean**2 / variance, 2 * mean * deviance / variance))


def _earlier_neighbours(adjacency: Bools) -> Floats:
    """How many variables have 0, 1, 2, ... earlier neighbours, whatever order the user listed them in."""
    counts, left = np.zeros(len(adjacency)), np.ones(len(adjacency), bool)
    for staying, leaving in simplicial_cliques(adjacency):
        counts[len(staying) : len(staying) + len(leaving)] += 1
        left[leaving] = False
    if left.any():
        counts[: np.count_nonzero(left)] += _like_chordal(adjacency[np.ix_(left, left)])
    return counts


def _like_chordal(adjacency: Bools) -> Floats:
    """The same for a graph that is not chordal, as weights that give its numbers of edges and triangles.

    Those two decide the first terms of the deviance's moments. Variables with more neighbours come first, and
    ties are averaged over. That order counts every two earlier neighbours as a triangle, so it is mixed with
    weights that have the same edges and no triangle.
    """
    size, degrees = len(adjacency), adjacency.sum(axis=1)
    ordered, flat = np.zeros(size), np.zeros(size)
    for neighbours, degree in zip(adjacency, degrees):
        before, tied = np.count_nonzero(degrees[neighbours] > degree), np.count_nonzero(degrees[neighbours] == degree)
        ordered[before : before + tied + 1] += 1 / (tied + 1)
    flat[:2] = size - degrees.sum() / 2, degrees.sum() / 2
    edges = csr_array(adjacency, dtype=float)
    closed = (edges @ edges * edges).sum() / 6 / (ordered @ comb(np.arange(size), 2))
    return closed * ordered + (1 - closed) * flat

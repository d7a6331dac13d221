"""What has a closed form on a chordal graph: the fit, and the distribution of the deviance.

A variable whose neighbours are all joined to each other is a plain regression on them, and the rest of the fit does
not involve it. Taking such variables away one after another leaves nothing of a chordal graph. Leaving its other
regressors out multiplies its residual sum of squares by an independent Beta variable, and the deviance is -n times
the sum of their logarithms.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, comb, digamma, polygamma

from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.gaussian.linalg import SingularError, whitener


def simplicial_cliques(adjacency: Bools) -> Iterator[tuple[list[int], list[int]]]:
    """Each clique that can be taken away in turn: the members that stay for now, and those that leave with it."""
    packed = np.packbits(adjacency, axis=1, bitorder="little")
    closed = [int.from_bytes(row.tobytes(), "little") | 1 << node for node, row in enumerate(packed)]
    left, waiting = np.ones(len(adjacency), bool), set(range(len(adjacency)))
    while waiting:
        node = waiting.pop()
        if not left[node] or not _is_clique(closed, closed[node]):
            continue
        members = [node, *np.flatnonzero(adjacency[node] & left).tolist()]
        leaving = [member for member in members if closed[member] == closed[node]]
        staying = [member for member in members if closed[member] != closed[node]]
        yield staying, leaving
        left[leaving] = False
        gone = sum(1 << member for member in leaving)
        for member in staying:
            closed[member] &= ~gone
        waiting.update(staying)


def peel(sample: Floats, adjacency: Bools) -> tuple[Floats, Ints]:
    """What those regressions add to the precision matrix, and the variables that are left."""
    precision, left = np.zeros(sample.shape), np.ones(len(sample), bool)
    for staying, leaving in simplicial_cliques(adjacency):
        regressions = _whitened(sample, staying + leaving)[len(staying) :]
        precision[np.ix_(staying + leaving, staying + leaving)] += regressions.T @ regressions
        left[leaving] = False
    return precision, np.flatnonzero(left)


def check_cliques(sample: Floats, adjacency: Bools) -> None:
    """Look for a singular clique, by growing one greedily around each variable."""
    covered = np.zeros(len(sample), bool)
    for node in np.argsort(-adjacency.sum(axis=1)):
        clique, candidates = [node], adjacency[node].copy()
        while not covered[node] and candidates.any():
            choices = np.flatnonzero(candidates)
            clique.append(choices[adjacency[np.ix_(choices, choices)].sum(axis=1).argmax()])
            candidates &= adjacency[clique[-1]]
        covered[clique] = True
        _whitened(sample, clique)


def _is_clique(closed: list[int], members: int) -> bool:
    rest = members
    while rest:
        member = rest.bit_length() - 1
        if members & closed[member] != members:
            return False
        rest ^= 1 << member
    return True


def _whitened(sample: Floats, clique: list[int]) -> Floats:
    if (result := whitener(sample[np.ix_(clique, clique)])) is None:
        raise SingularError(np.sort(clique), "clique")
    return result


def p_value(deviance: float, counts: Floats, n: float) -> float:
    """From the scaled chi-square with the same mean and variance. The `counts` are those of `earlier_neighbours`."""
    regressors = np.arange(len(counts))
    halves, surplus = (n - 1 - regressors) / 2, counts - 1
    mean, variance = n * (surplus @ digamma(halves)), -(n**2) * (surplus @ polygamma(1, halves))
    return float(chdtrc(2 * mean**2 / variance, 2 * mean * deviance / variance))


def earlier_neighbours(adjacency: Bools) -> Floats:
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

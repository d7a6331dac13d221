"""The closed form, for as much of a graph as has one.

A variable whose neighbours are all joined to each other is a plain regression on them, and the rest of
the fit does not involve it. Taking such variables away one after another leaves nothing of a chordal graph.
"""

from collections.abc import Iterator

import numpy as np

from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.gaussian.linalg import NoEstimateError, whitener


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
        raise NoEstimateError(np.sort(clique), "clique")
    return result

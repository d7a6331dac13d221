"""The small changes that a network's node models and ties allow."""

from functools import cached_property

import numpy as np

from pgmfit.core.types import Floats
from pgmfit.nodes.model import LEAST_COUNT
from pgmfit.nodes.nodes import Nodes

_NUDGE = 1e-6
_NO_SLOPE = 1e-8


class Tangent:
    """Small changes to the tables that these counts give, in the coordinates sqrt(count) * change in log(table).

    There, the error of an estimate from complete rows is standard normal noise, projected onto the changes that
    the node models allow. Tied cells are projected as one, in the coordinates of their pooled counts.
    """

    def __init__(self, nodes: Nodes, counts: Floats, current: Floats) -> None:
        self.nodes, structure, pooled = nodes, nodes.structure, nodes.pooled(counts)
        self.tables, self.totals = nodes.maximise(counts, current), structure.row_totals(counts)
        self.pooled_totals = nodes.pooled(self.totals)
        self.roots = np.sqrt(np.where(nodes.free, np.maximum(self.tables * self.totals, 1e-300), 1))
        self._parts = np.sqrt(self.totals / np.maximum(self.pooled_totals, 1e-300)) if nodes.tied else 1.0
        self._pooled = pooled

    @cached_property
    def parameters(self) -> dict[int, Floats]:
        structure = self.nodes.structure
        return {
            node: kind.maximise(structure.family(node), structure.table(self._pooled, node) + LEAST_COUNT)
            for node, kind in self.nodes.parametric.items()
        }

    def project(self, vectors: Floats) -> Floats:
        nodes, structure, shares = self.nodes, self.nodes.structure, np.sqrt(self.tables)
        vectors = nodes.pooled(vectors * self._parts) if nodes.tied else vectors
        result = (vectors - shares * structure.row_totals(shares * vectors)) * nodes.free
        for node, basis in self._bases.items():
            result[..., structure.span(node)] = vectors[..., structure.span(node)] @ basis @ basis.T
        return result[..., nodes.source] * self._parts if nodes.tied else result

    @cached_property
    def diagonal(self) -> Floats:
        """Of the projection."""
        result = (1 - self.tables) * self.nodes.free
        for node, basis in self._bases.items():
            result[self.nodes.structure.span(node)] = (basis**2).sum(axis=1)
        return result[self.nodes.source] * self._parts**2

    def slopes(self, node: int) -> Floats:
        """A line for each parameter of a node model."""
        own = np.linalg.pinv(self._jacobian(node), rcond=0)
        slopes = np.zeros((len(own), self.nodes.structure.size))
        slopes[:, self.nodes.structure.span(node)] = own
        return self.nodes.pooled(slopes) * self._parts

    @cached_property
    def _bases(self) -> dict[int, Floats]:
        return {node: _orthonormal(self._jacobian(node)) for node in self.parameters if node not in self.nodes.leaders}

    def _jacobian(self, node: int) -> Floats:
        """A line per cell, and a column per parameter."""
        structure, centre, model = self.nodes.structure, self.parameters[node], self.nodes.parametric[node]
        family, span = structure.family(node), structure.span(node)
        slopes = np.zeros((structure.sizes[node], len(centre)))
        for column, nudge in zip(slopes.T, _NUDGE * np.eye(len(centre))):
            table = model.table(family, centre + nudge) - model.table(family, centre - nudge)
            column[:] = table.ravel() / (2 * _NUDGE)
        return slopes * np.sqrt(self.pooled_totals[span] / np.maximum(self.tables[span], 1e-300))[:, None]


def _orthonormal(columns: Floats) -> Floats:
    """As combinations of the columns, so that the lines of rows with next to no cases keep their digits."""
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    _, sizes, turned = np.linalg.svd(columns, full_matrices=False)
    kept = sizes > _NO_SLOPE * sizes.max(initial=0)
    return columns @ (turned[kept].T / sizes[kept])

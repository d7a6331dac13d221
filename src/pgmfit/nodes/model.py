"""Node models: the kinds of conditional distribution, and all of a network's nodes taken together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from pgmfit.core.types import Bools, Floats
from pgmfit.networks.structure import Structure

_NUDGE = 1e-7
_LEAST_COUNT = 1e-30
"""Keeps a node model's parameters finite where a state was never seen."""

Family = Mapping[str, tuple[str, ...]]
"""The states of a node's parents, in order, and last of the node."""


class NodeModel(ABC):
    """A table with fewer parameters than cells. A subclass is a frozen dataclass, whose fields a saved fit keeps.

    Its sufficient statistics are its family's counts, so the engines, EM and Dask supply them as for any table.
    """

    kinds: ClassVar[dict[str, type["NodeModel"]]] = {}

    def __init_subclass__(cls) -> None:
        NodeModel.kinds[cls.__name__] = cls

    @abstractmethod
    def terms(self, family: Family) -> list[str]:
        """The names of its parameters."""

    @abstractmethod
    def maximise(self, family: Family, counts: Floats) -> Floats:
        """The likeliest parameters. The counts have an axis per member, hold the prior's, and are above 0."""

    @abstractmethod
    def table(self, family: Family, parameters: Floats) -> Floats:
        """The probabilities, with an axis per member: the node's factor in inference."""


@dataclass(frozen=True)
class Nodes:
    """How each table of a network is learned. Plain tables are worked on all at once."""

    structure: Structure
    fixed: tuple[int, ...] = ()
    models: Mapping[int, NodeModel] = field(default_factory=dict)

    @cached_property
    def free(self) -> Bools:
        """The cells that are learned."""
        return ~self.structure.per_cell(np.isin(np.arange(len(self.structure.names)), self.fixed))

    @cached_property
    def plain(self) -> Bools:
        """The cells of the tables that have no node model."""
        return ~self.structure.per_cell(np.isin(np.arange(len(self.structure.names)), list(self.models)))

    @property
    def n_parameters(self) -> int:
        sizes, cards = self.structure.sizes, self.structure.cards
        plain = self.structure.n_parameters - sum(sizes[i] - sizes[i] // cards[i] for i in (*self.fixed, *self.models))
        return plain + sum(len(model.terms(self.family(node))) for node, model in self.models.items())

    def family(self, node: int) -> Family:
        return {self.structure.names[member]: self.structure.states[member] for member in self.structure.families[node]}

    def maximise(self, counts: Floats, current: Floats) -> Floats:
        """The likeliest tables for one vector of counts, or for each of a batch. Fixed ones stay `current`."""
        structure, tables = self.structure, self.structure.normalised(counts)
        for node, model in self.models.items():
            family = self.family(node)
            for own, out in zip(np.atleast_2d(counts), np.atleast_2d(tables)):
                structure.table(out, node)[...] = model.table(
                    family, model.maximise(family, structure.table(own, node) + _LEAST_COUNT)
                )
        return np.where(self.free, tables, current) if self.fixed else tables


class Tangent:
    """Small changes to the tables that these counts give, in the coordinates sqrt(count) * change in log(table).

    There, the error of an estimate from complete rows is standard normal noise, projected onto the changes that
    the node models allow.
    """

    def __init__(self, nodes: Nodes, counts: Floats, current: Floats) -> None:
        self.nodes, structure = nodes, nodes.structure
        self.tables, self.totals = nodes.maximise(counts, current), structure.row_totals(counts)
        self.roots = np.sqrt(np.where(nodes.free, np.maximum(self.tables * self.totals, 1e-300), 1))
        self.jacobians = {node: self._jacobian(node, structure.table(counts, node)) for node in nodes.models}
        self._bases = {node: _orthonormal(jacobian) for node, jacobian in self.jacobians.items()}

    def project(self, vectors: Floats) -> Floats:
        structure, shares = self.nodes.structure, np.sqrt(self.tables)
        result = (vectors - shares * structure.row_totals(shares * vectors)) * self.nodes.free
        for node, basis in self._bases.items():
            result[..., structure.span(node)] = vectors[..., structure.span(node)] @ basis @ basis.T
        return result

    @cached_property
    def diagonal(self) -> Floats:
        """Of the projection."""
        result = (1 - self.tables) * self.nodes.free
        for node, basis in self._bases.items():
            result[self.nodes.structure.span(node)] = (basis**2).sum(axis=1)
        return result

    def _jacobian(self, node: int, counts: Floats) -> Floats:
        """A line per cell, and a column per parameter."""
        model, family, roots = (
            self.nodes.models[node],
            self.nodes.family(node),
            self.roots[self.nodes.structure.span(node)],
        )
        centre = model.maximise(family, counts)
        slopes = np.zeros((len(roots), len(centre)))
        for column, nudge in zip(slopes.T, _NUDGE * np.eye(len(centre))):
            column[:] = (model.table(family, centre + nudge) - model.table(family, centre - nudge)).ravel() / (
                2 * _NUDGE
            )
        return slopes * (self.totals[self.nodes.structure.span(node)] / roots)[:, None]


def _orthonormal(columns: Floats) -> Floats:
    basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, sizes > _NUDGE * sizes.max(initial=0)]

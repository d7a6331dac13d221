"""All of a network's nodes taken together: which cells are learned, in what shape, and which are shared."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.networks.structure import Structure
from pgmfit.nodes.keep_zeros import KeepZeros
from pgmfit.nodes.model import LEAST_COUNT, NodeKind, NodeModel
from pgmfit.nodes.ties import cells_like


@dataclass(frozen=True)
class Nodes:
    """How each table of a network is learned. Plain tables, and the effects of gates, are worked on all at once."""

    structure: Structure
    fixed: tuple[int, ...] = ()
    models: Mapping[int, NodeKind] = field(default_factory=dict)
    tied: tuple[tuple[int, ...], ...] = ()
    """Groups that share a table."""
    rules: tuple[int, ...] = ()
    """The nodes that are never learned, and that data may not contradict: aggregators."""
    zeros: Mapping[int, Bools] = field(default_factory=dict)
    """For those and for the nodes that keep their zeros, where they are."""

    @cached_property
    def forbidden(self) -> Bools:
        """The cells that no row may fall in."""
        cells = np.zeros(self.structure.size, bool)
        for node, zeros in self.zeros.items():
            cells[self.structure.span(node)] = zeros
        return self.pooled(cells) > 0 if self.tied else cells

    @cached_property
    def learned(self) -> Bools:
        """The cells of the tables that are learned."""
        return ~self.structure.cells_of((*self.fixed, *self.rules))

    @cached_property
    def free(self) -> Bools:
        """Of those, the ones that are not kept at zero."""
        return self.learned & ~self.forbidden if self.zeros else self.learned

    @cached_property
    def parametric(self) -> dict[int, NodeModel]:
        return {node: kind for node, kind in self.models.items() if isinstance(kind, NodeModel)}

    @cached_property
    def shaped(self) -> Bools:
        """The cells of the tables that have parameters of their own."""
        return self.structure.cells_of(self.parametric)

    @cached_property
    def plain(self) -> Bools:
        """The cells of the table rows that are learned from their own cases."""
        return ~self.shaped & (self.copies == 1)

    @cached_property
    def leaders(self) -> dict[int, int]:
        """For each tied node but one in its group, that one. It has a node model if any has."""
        firsts = [min(group, key=lambda node: node not in self.models) for group in self.tied]
        return {node: first for first, group in zip(firsts, self.tied) for node in group if node != first}

    @cached_property
    def source(self) -> Ints | slice:
        """Per cell, the cell of the group's leader that it copies."""
        if not self.tied:
            return slice(None)
        structure, cells = self.structure, np.arange(self.structure.size)
        for node, leader in self.leaders.items():
            cells[structure.span(node)] = structure.offsets[leader] + cells_like(structure, node, leader)
        return cells

    @cached_property
    def copies(self) -> Floats:
        return self.pooled(np.ones(self.structure.size))

    def pooled(self, flat: Floats) -> Floats:
        """Each cell summed with those that it is tied to."""
        if not self.tied:
            return flat
        sums = np.zeros(flat.shape)
        np.add.at(sums.T, np.asarray(self.source), flat.T)
        return sums[..., self.source]

    @property
    def n_parameters(self) -> int:
        structure = self.structure
        if not (self.fixed or self.rules or self.models or self.tied):
            return structure.n_parameters
        cells = self.free & ~structure.cells_of((*self.parametric, *self.leaders))
        own = [kind.terms(structure.family(node)) for node, kind in self.parametric.items() if node not in self.leaders]
        return int(np.maximum(structure.row_sums(cells.astype(int)) - 1, 0).sum()) + sum(map(len, own))

    @cached_property
    def own_priors(self) -> dict[int, Floats]:
        """For the nodes that say where a flat prior goes, each row's share in it."""
        found = {node: kind.prior_rows(self.structure.family(node)) for node, kind in self.models.items()}
        gates = {node: np.ones(causes.shape[0]) for node, causes in self.structure.gated}
        return {node: rows for node, rows in found.items() if rows is not None} | gates

    @cached_property
    def prior_shape(self) -> Floats:
        """The same per cell, for all nodes."""
        shape = np.ones(self.structure.size)
        for node, rows in self.own_priors.items():
            self.structure.table(shape, node)[...] = rows[..., None]
        return shape[self.source]

    def shared(self, prior: Floats) -> Floats:
        """A prior that counts once for each group of tied nodes, and leaves zeros alone."""
        return prior * ~self.forbidden / self.copies if self.tied or self.zeros else prior

    def only(self, asked: Collection[int]) -> "Nodes":
        """Without the node models that these nodes' tables do not depend on."""
        wanted = {*asked, *(self.leaders.get(node, node) for node in asked)}
        models = {node: kind for node, kind in self.models.items() if node in wanted}
        return self if len(models) == len(self.models) else replace(self, models=models)

    def maximise(self, counts: Floats, current: Floats) -> Floats:
        """The likeliest tables for one vector of counts, or for each of a batch. Fixed ones stay `current`."""
        structure, counts = self.structure, self.pooled(counts)
        if self.zeros:
            counts = counts * ~self.forbidden
            counts = np.where(structure.row_totals(counts) > 0, counts, ~self.forbidden)
        tables = structure.normalised(counts)
        for node, kind in self.models.items():
            if node not in self.leaders and not isinstance(kind, KeepZeros):
                family = structure.family(node)
                for own, out in zip(np.atleast_2d(counts), np.atleast_2d(tables)):
                    structure.table(out, node)[...] = kind.fitted(family, structure.table(own, node) + LEAST_COUNT)
        tables = np.ascontiguousarray(tables[..., self.source])
        return np.where(self.learned, tables, current) if self.fixed or self.rules else tables

"""Node models: the kinds of conditional distribution, and all of a network's nodes taken together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from pgmfit.core.types import Bools, Floats
from pgmfit.networks.structure import Structure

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
        """The parameters that make these counts likeliest. The counts have an axis per member, and hold the prior's."""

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
                    family, model.maximise(family, structure.table(own, node))
                )
        return np.where(self.free, tables, current) if self.fixed else tables

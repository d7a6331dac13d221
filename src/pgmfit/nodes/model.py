"""What a kind of node must supply. Its sufficient statistics are its family's counts, as for any table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from pgmfit.core.types import Floats
from pgmfit.networks.causes import Family

LEAST_COUNT = 1e-30
"""Keeps a node model's parameters finite where a state was never seen."""


class NodeKind(ABC):
    """Something known of a table. A subclass is a frozen dataclass, whose fields a saved fit keeps."""

    kinds: ClassVar[dict[str, type["NodeKind"]]] = {}
    names_states: ClassVar[bool] = True
    """Whether it gives its family's states a meaning, so that those of a hidden variable cannot be swapped."""

    def __init_subclass__(cls) -> None:
        NodeKind.kinds[cls.__name__] = cls

    def check(self, family: Family) -> None:  # noqa: B027
        """Raise `PgmfitError` if it does not suit this family."""

    @abstractmethod
    def fitted(self, family: Family, counts: Floats) -> Floats:
        """The likeliest table. The counts have an axis per member, hold the prior's, and are above 0."""

    def ordered(self, family: Family) -> list[str]:
        """The members whose states' order it depends on."""
        return []

    def renamed(self, names: Mapping[str, str]) -> "NodeKind":
        """For another family, given each member's match there."""
        return self

    def prior_rows(self, family: Family) -> Floats | None:
        """Each table row's share in a flat prior, which is then the default too. None treats it as any table."""
        return None

    def declaration(self, family: Family) -> dict[str, Any] | None:
        """What a `BayesNet` can keep of it; see `networks/declared.py`."""
        return None


class NodeModel(NodeKind):
    """A table with fewer parameters than cells."""

    is_unbounded: ClassVar[bool] = False
    """Whether its parameters have no boundary, so that the curvature at a maximum gives honest errors."""

    @abstractmethod
    def terms(self, family: Family) -> list[str]:
        """The names of its parameters."""

    @abstractmethod
    def maximise(self, family: Family, counts: Floats) -> Floats:
        """The likeliest parameters. The counts have an axis per member, hold the prior's, and are above 0."""

    @abstractmethod
    def table(self, family: Family, parameters: Floats) -> Floats:
        """The probabilities, with an axis per member: the node's factor in inference."""

    def conditions(self, family: Family) -> list[str]:
        """For each parameter, the state of a parent that it belongs to."""
        return [""] * len(self.terms(family))

    def intervals(self, parameters: Floats, errors: Floats, reach: float) -> tuple[Floats, Floats, Floats]:
        """The standard errors to show, and the bounds at `reach` times those that were measured."""
        return errors, parameters - reach * errors, parameters + reach * errors

    def fitted(self, family: Family, counts: Floats) -> Floats:
        return np.asarray(self.table(family, self.maximise(family, counts)))

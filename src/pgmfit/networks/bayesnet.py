"""The `pyagrum.BayesNet` that pgmfit hands out."""

from typing import Any

import pyagrum as gum

from pgmfit.core.report import counted
from pgmfit.networks.lifetimes import KeptAlive, guard_pyagrum

_MOST_NODES_SHOWN = 150

guard_pyagrum()


class BayesNet(gum.BayesNet, KeptAlive):  # type: ignore[misc]
    """A `pyagrum.BayesNet` that outlives its tables, copies and pickles exactly, and draws itself in Jupyter."""

    def __repr__(self) -> str:
        facts = [counted(self.size(), "node"), counted(self.sizeArcs(), "arc"), counted(self.dim(), "parameter")]
        return f"BayesNet of {', '.join(facts)}"

    def _repr_png_(self) -> bytes | None:
        from pgmfit.plot.graphs import network_png

        return network_png(self) if 0 < self.size() <= _MOST_NODES_SHOWN else None

    def __copy__(self) -> "BayesNet":
        return BayesNet(self)

    def __deepcopy__(self, _: Any) -> "BayesNet":
        return BayesNet(self)

    def __reduce__(self) -> tuple[Any, ...]:
        from pgmfit.networks.records import pickled_network, unpickled_network

        return unpickled_network, (pickled_network(self),)

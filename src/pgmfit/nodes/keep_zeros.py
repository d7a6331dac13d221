"""What is impossible stays so."""

from dataclasses import dataclass

from pgmfit.core.types import Floats
from pgmfit.networks.causes import Family
from pgmfit.nodes.model import NodeKind


@dataclass(frozen=True)
class KeepZeros(NodeKind):
    """A table in which the zeros of the network given to `fit` stay zero, under every prior and under EM.

    They are no parameters, and a row of data that contradicts one is an error.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> fitted = pf.fit(asia, pf.sample(asia, 100, seed=1), models={"either": pf.KeepZeros()})
    >>> pf.cpt(fitted, "either")["yes"].tolist()
    [1.0, 1.0, 1.0, 0.0]
    """

    def fitted(self, family: Family, counts: Floats) -> Floats:
        """`Nodes` holds the zeros, and takes them out of the counts."""
        return counts / counts.sum(axis=-1, keepdims=True)

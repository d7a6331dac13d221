"""An expert's knowledge as a prior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core.checks import positive, unknown_variable
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.text import text_of
from pgmfit.core.types import Floats
from pgmfit.networks.align import tables_like
from pgmfit.networks.convert import build, network_of
from pgmfit.networks.reading import Reading
from pgmfit.networks.records import Details, from_record, to_record
from pgmfit.networks.structure import Network, Structure
from pgmfit.nodes.stated import Stated


class Expert:
    """A prior that counts each row of an expert's tables as so many cases. Other rows get the default prior.

    Parameters
    ----------
    bn : BayesNet, Fit or dict
        A network with the variables, states and arcs of the one to be fitted, in any order. Or a dict from some nodes
        to DataFrames like `cpt`'s, which may leave rows out, and may have the parents as columns. It is copied.
    weight : float or dict
        In cases per table row: one number, or one for each node by name. A network's other nodes are left out.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> fitted = pf.fit(asia, pf.sample(asia, 20, seed=1), prior=pf.Expert(asia, 1000))
    >>> pf.kl(asia, fitted.bn) < 0.001
    True
    >>> lung = pd.DataFrame({"smoke": ["yes", "no"], "yes": [0.1, 0.01], "no": [0.9, 0.99]})
    >>> fitted = pf.fit(asia, pf.sample(asia, 20, seed=1), prior=pf.Expert({"lung": lung}, 1000))
    >>> pf.cpt(fitted, "lung")["yes"].round(2).tolist()
    [0.1, 0.01]
    """

    def __init__(self, bn: gum.BayesNet | Mapping[str, Any], weight: float | Mapping[str, float]) -> None:
        self._tables: Network | dict[str, Stated]
        self.weight: float | dict[str, float]
        if isinstance(bn, Mapping):
            self._tables = {text_of(name): Stated.of(name, frame) for name, frame in bn.items()}
        else:
            self._tables = network_of(bn)
        if not isinstance(weight, Mapping | pd.Series):
            self.weight = positive(weight, "The weight of Expert", or_zero=True)
            return
        names = list(self._tables) if isinstance(self._tables, dict) else self._tables.structure.names
        self.weight = {
            text_of(name): positive(cases, f"The weight of {quote(name)}", or_zero=True)
            for name, cases in weight.items()
        }
        if unknown := [name for name in self.weight if name not in names]:
            raise unknown_variable(unknown[0], names)
        if isinstance(bn, Mapping) and (absent := [name for name in names if name not in self.weight]):
            raise PgmfitError(f"Expert has no weight for {listing(absent)}. Give one for every table.")

    @property
    def bn(self) -> gum.BayesNet | None:
        """A copy of the expert's network, if it was given as one."""
        return None if isinstance(self._tables, dict) else build(self._tables)

    def _counts(self, structure: Structure) -> Floats:
        """Per cell; NaN where the expert says nothing."""
        if isinstance(self._tables, dict):
            values = np.full(structure.size, np.nan)
            for name, stated in self._tables.items():
                values[structure.span(structure.node(name))] = stated.table(structure, structure.node(name))
        else:
            values = tables_like(self._tables, structure, "the expert's network")
        if isinstance(self.weight, dict):
            return values * structure.per_cell([self.weight.get(name, np.nan) for name in structure.names])
        return values * self.weight

    def _record(self) -> dict[str, Any]:
        if isinstance(self._tables, dict):
            return {"kind": "Expert", "weight": self.weight, "tables": self._tables}
        network = to_record(self._tables, Details.of(Reading(self.bn)))
        return {"kind": "Expert", "weight": self.weight, "network": network}

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "Expert":
        if "network" in record:
            return cls(build(from_record(record["network"])[0]), record["weight"])
        expert = cls({}, 0)
        expert._tables, expert.weight = {name: Stated(*own) for name, own in record["tables"].items()}, record["weight"]
        return expert

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expert) and self._record() == other._record()

    def __hash__(self) -> int:
        return hash(frozenset(self._tables) if isinstance(self._tables, dict) else self._tables.structure)

    def __repr__(self) -> str:
        some = f"{listing(self._tables)}: " if isinstance(self._tables, dict) else ""
        return f"Expert({some}{'a weight per node' if isinstance(self.weight, dict) else f'{self.weight:.12g}'})"

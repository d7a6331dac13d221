"""The priors. Each comes down to counts that are added to the data's."""

from collections.abc import Mapping
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core.checks import positive
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.types import Floats
from pgmfit.networks.align import tables_like
from pgmfit.networks.convert import build, network_of
from pgmfit.networks.records import Details, from_record, to_record
from pgmfit.networks.structure import Structure
from pgmfit.nodes.learned_prior import beside_gaps, learned_pseudo_counts


@dataclass(frozen=True)
class Smoothing:
    """A prior that adds the same count to every cell.

    Parameters
    ----------
    count : float
        In cases. 1 is Laplace's rule, and 0.5 is Jeffreys' prior.

    Examples
    --------
    >>> bn = pf.make_bn([], states={"A": ["x", "y", "z"]})
    >>> fitted = pf.fit(bn, pd.DataFrame({"A": ["x", "x", "y"]}), prior=pf.Smoothing(1))
    >>> pf.cpt(fitted.bn, "A").round(3).to_numpy()
    array([[0.5  , 0.333, 0.167]])
    """

    count: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", positive(self.count, "The count of Smoothing", or_zero=True))

    def __repr__(self) -> str:
        return f"Smoothing({self.count:.12g})"


@dataclass(frozen=True)
class BDeu:
    """A prior that spreads the same total evenly over each table.

    Parameters
    ----------
    size : float
        The equivalent sample size, in cases. Each cell gets `size` over its table's number of cells.

    Examples
    --------
    >>> pf.BDeu(10)
    BDeu(10)
    """

    size: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", positive(self.size, "The size of BDeu", or_zero=True))

    def __repr__(self) -> str:
        return f"BDeu({self.size:.12g})"


class Expert:
    """A prior that counts each row of an expert's tables as so many cases.

    Parameters
    ----------
    bn : BayesNet or Fit
        With the variables, states and arcs of the network to be fitted, in any order. It is copied.
    weight : float or dict
        In cases per table row: one number, or one for each node by name.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> fitted = pf.fit(asia, pf.sample(asia, 20, seed=1), prior=pf.Expert(asia, 1000))
    >>> pf.kl(asia, fitted.bn) < 0.001
    True
    """

    def __init__(self, bn: gum.BayesNet, weight: float | Mapping[str, float]) -> None:
        self.network = network_of(bn)
        structure = self.network.structure
        self.weight: float | dict[str, float]
        if isinstance(weight, Mapping | pd.Series):
            self.weight = {
                structure.names[structure.node(name)]: positive(cases, f"The weight of {quote(name)}", or_zero=True)
                for name, cases in weight.items()
            }
            if absent := [name for name in structure.names if name not in self.weight]:
                raise PgmfitError(f"Expert has no weight for {listing(absent)}. Give one for every node.")
        else:
            self.weight = positive(weight, "The weight of Expert", or_zero=True)

    @property
    def bn(self) -> gum.BayesNet:
        """A copy of the expert's network."""
        return build(self.network)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Expert)
            and (self.weight, self.network.structure) == (other.weight, other.network.structure)
            and np.array_equal(self.network.values, other.network.values)
        )

    def __hash__(self) -> int:
        return hash(self.network.structure)

    def __repr__(self) -> str:
        return "Expert(a weight per node)" if isinstance(self.weight, dict) else f"Expert({self.weight:.12g})"


Prior: TypeAlias = Literal["auto"] | Smoothing | BDeu | Expert | None


def checked_prior(prior: Any, structure: Structure) -> Prior:
    if isinstance(prior, Expert):
        expert_counts(prior, structure)
    elif not (isinstance(prior, Smoothing | BDeu | None) or (isinstance(prior, str) and prior == "auto")):
        raise PgmfitError(
            f"A prior must be 'auto', None, Smoothing(count), BDeu(size) or Expert(bn, weight), not {quote(prior)}."
        )
    return copy(prior)  # the user may change theirs later


def pseudo_counts(prior: Prior, structure: Structure, counts: Floats, complete: Floats | None = None) -> Floats:
    """What the prior adds to each cell, given the complete families' counts; and with gaps, their share of cases."""
    if isinstance(prior, Expert):
        return expert_counts(prior, structure)
    if isinstance(prior, BDeu):
        return structure.per_cell(prior.size / np.array(structure.sizes))
    if prior == "auto" and structure.size:
        pseudo = learned_pseudo_counts(structure, counts)
        return pseudo if complete is None else beside_gaps(structure, counts, pseudo, complete)
    return np.full(structure.size, prior.count if isinstance(prior, Smoothing) else 0.0)


def given_counts(prior: Prior, structure: Structure) -> Floats:
    """The part of a prior that stands for real knowledge, and so narrows intervals: an expert's cases."""
    return expert_counts(prior, structure) if isinstance(prior, Expert) else np.zeros(structure.size)


def prior_words(prior: Prior) -> str:
    return {"None": "none (maximum likelihood)", "auto": "auto (learned from the data)"}.get(str(prior), str(prior))


def prior_record(prior: Prior) -> Any:
    if isinstance(prior, Expert):
        return {"kind": "Expert", "weight": prior.weight, "network": to_record(prior.network, Details.of(prior.bn))}
    return {"kind": type(prior).__name__, **asdict(prior)} if isinstance(prior, Smoothing | BDeu) else prior


def prior_from_record(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    if record["kind"] == "Expert":
        return Expert(build(from_record(record["network"])[0]), record["weight"])
    return Smoothing(record["count"]) if record["kind"] == "Smoothing" else BDeu(record["size"])


def expert_counts(prior: Expert, structure: Structure) -> Floats:
    values = tables_like(prior.network, structure, "the expert's network")
    if isinstance(prior.weight, dict):
        return values * structure.per_cell([prior.weight[name] for name in structure.names])
    return values * prior.weight

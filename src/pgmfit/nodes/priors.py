"""The priors. Each comes down to counts that are added to the data's."""

from copy import copy
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from pgmfit.core.checks import positive
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.types import Bools, Floats
from pgmfit.networks.structure import Structure
from pgmfit.nodes.expert import Expert
from pgmfit.nodes.learned_prior import beside_gaps, learned_pseudo_counts
from pgmfit.nodes.nodes import Nodes

SHAPED_CASES = 0.5
"""The default prior of a node that says where a flat prior goes: cases per state, for each row of parameters."""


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


Prior: TypeAlias = Literal["auto"] | Smoothing | BDeu | Expert | None


def checked_prior(prior: Any, structure: Structure) -> Prior:
    if isinstance(prior, Expert):
        prior._counts(structure)
    elif not (isinstance(prior, Smoothing | BDeu | None) or (isinstance(prior, str) and prior == "auto")):
        raise PgmfitError(
            f"A prior must be 'auto', None, Smoothing(count), BDeu(size) or Expert(bn, weight), not {quote(prior)}."
        )
    return copy(prior)  # the user may change theirs later


def pseudo_counts(prior: Prior, nodes: Nodes, counts: Floats, complete: Floats | None = None) -> Floats:
    """What the prior adds to each cell, given the complete families' counts; and with gaps, their share of cases."""
    structure, shape = nodes.structure, nodes.prior_shape
    if isinstance(prior, Expert):
        given, stated = stated_counts(prior, nodes)
        return given if stated.all() else np.where(stated, given, pseudo_counts("auto", nodes, counts, complete))
    if isinstance(prior, BDeu):
        return nodes.shared(shape * structure.per_cell(prior.size / structure.table_sums(shape)))
    if prior == "auto" and structure.size:
        return nodes.shared(_default_counts(nodes, counts, complete))
    return nodes.shared(shape * (prior.count if isinstance(prior, Smoothing) else 0.0))


def stated_counts(prior: Prior, nodes: Nodes) -> tuple[Floats, Bools]:
    """An expert's cases, which are real knowledge and so narrow intervals; and the cells that the expert speaks of."""
    if not isinstance(prior, Expert):
        return np.zeros(nodes.structure.size), np.zeros(nodes.structure.size, bool)
    counts = prior._counts(nodes.structure)
    voices = nodes.pooled(np.isfinite(counts).astype(float))
    return nodes.shared(nodes.pooled(np.nan_to_num(counts)) / np.maximum(voices, 1)), voices > 0


def _default_counts(nodes: Nodes, counts: Floats, complete: Floats | None) -> Floats:
    """It is learned from the tables that have no prior of their own, and from tied ones once."""

    def learned(structure: Structure, counts: Floats, complete: Floats | None) -> Floats:
        pseudo = learned_pseudo_counts(structure, counts)
        return pseudo if complete is None else beside_gaps(structure, counts, pseudo, complete)

    if not (left_out := [*nodes.own_priors, *nodes.leaders]):
        return learned(nodes.structure, counts, complete)
    (rest, cells), pseudo = nodes.structure.without_parents(left_out), np.zeros(counts.shape)
    counts = nodes.pooled(counts) * ~nodes.structure.cells_of(left_out)
    shares = None if complete is None else (nodes.pooled(complete) / nodes.copies)[cells]
    pseudo[..., cells] = learned(rest, counts[..., cells], shares)
    pseudo = np.where(nodes.structure.cells_of(nodes.own_priors), SHAPED_CASES * nodes.prior_shape, pseudo)
    return pseudo[..., nodes.source]


def prior_words(prior: Prior) -> str:
    return {"None": "none (maximum likelihood)", "auto": "auto (learned from the data)"}.get(str(prior), str(prior))


def prior_record(prior: Prior) -> Any:
    if isinstance(prior, Expert):
        return prior._record()
    return {"kind": type(prior).__name__, **asdict(prior)} if isinstance(prior, Smoothing | BDeu) else prior


def prior_from_record(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    if record["kind"] == "Expert":
        return Expert._from_record(record)
    return Smoothing(record["count"]) if record["kind"] == "Smoothing" else BDeu(record["size"])

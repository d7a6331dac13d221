"""A network from a list of arcs, with its states taken from a table."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyagrum as gum

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.text import loose, text_of
from pgmfit.core.types import Data
from pgmfit.networks.arcs import parents_from
from pgmfit.networks.convert import build
from pgmfit.networks.structure import Network, checked_structure
from pgmfit.rows.states import states_in


def make_bn(arcs: Any, data: Data = None, *, states: Mapping[Any, Iterable[Any]] | None = None) -> gum.BayesNet:
    """A network with the given arcs and uniform tables, ready for `fit`.

    Parameters
    ----------
    arcs : pairs, str or networkx.DiGraph
        (parent, child) pairs, ``"A->B<-C;C->D"``, or bnlearn's ``"[A][B|A]"``.
    data : table, optional
        Gives the states of the variables that `states` leaves out. A categorical keeps its order and
        its unused levels; numbers are ordered as numbers, and words alphabetically.
    states : dict, optional
        The states of some or all variables, in order. A variable that is in no arc is added.

    Returns
    -------
    BayesNet

    Examples
    --------
    >>> bn = pf.make_bn("party->crime", pf.datasets.votes())
    >>> bn.variable("party").labels()
    ('democrat', 'republican')
    """
    parents = parents_from(arcs)
    if not isinstance(states, Mapping | None):
        raise PgmfitError(f"states must be a dict from names to lists, not a {type(states).__name__}.")
    known, in_arcs = {}, list(parents)
    for name, labels in (states or {}).items():
        if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
            raise PgmfitError(f"The states of {quote(name)} must be a list, not {quote(labels)}.")
        name = text_of(name)
        if name not in parents and (alike := [other for other in in_arcs if loose(other) == loose(name)]):
            raise PgmfitError(f"states= has {quote(name)} where the arcs have {quote(alike[0])}. Spell them the same.")
        known[name] = [text_of(label) for label in labels if pd.isna(label) is not True]
        parents.setdefault(name, [])
    if unknown := [name for name in parents if name not in known]:
        if data is None:
            raise PgmfitError(f"The states of {listing(unknown)} are not known. Give data or states=.")
        known |= states_in(data, unknown)
    structure = checked_structure({name: known[name] for name in parents}, parents)
    return build(Network(structure, structure.uniform))

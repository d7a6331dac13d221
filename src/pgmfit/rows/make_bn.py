"""A network from arcs, in any of the ways that people write them, with its states taken from a table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_STATES
from pgmfit.core.text import loose, text_of
from pgmfit.core.types import Data
from pgmfit.networks.bins import labels_of
from pgmfit.networks.convert import build
from pgmfit.networks.declared import noisy
from pgmfit.networks.structure import Network, checked_structure
from pgmfit.rows.states import states_in

_CHILD_FIRST = [("child", "parent"), ("to", "from"), ("target", "source"), ("effect", "cause")]
_FORMS = "Give (parent, child) pairs, 'A->B<-C;C->D', '[A][B|A]' or a networkx DiGraph."


def make_bn(
    arcs: Any,
    data: Data = None,
    *,
    states: Mapping[Any, Iterable[Any]] | None = None,
    bins: Mapping[Any, Any] | None = None,
    models: Mapping[Any, Any] | None = None,
) -> gum.BayesNet:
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
    bins : dict, optional
        For columns of numbers: how many bins of equal counts, or a list of edges. Every function then takes raw
        numbers for them. A bin holds its lower edge, and the last one its upper edge too. Later numbers beyond the
        ends fall in the end bins of equal counts, and are an error outside edges that were given. A label of
        `pandas.cut` names the bin with its two edges, whichever it holds.
    models : dict, optional
        From nodes to `NoisyOr`, which `fit` then keeps. Such a node needs no table, so it may have hundreds of parents.

    Examples
    --------
    >>> bn = pf.make_bn("party->crime", pf.datasets.votes())
    >>> bn.variable("party").labels()
    ('democrat', 'republican')
    >>> pf.make_bn("species -> body_mass", pf.datasets.penguins(), bins={"body_mass": 3}).variable("body_mass").labels()
    ('(2700;3710[', '[3710;4560[', '[4560;6300)')
    """
    parents = parents_from(arcs)
    known, n_bins = declared(parents, states, bins)
    kinds = _noisy(models, parents)
    if unknown := [name for name in parents if name not in known]:
        if data is None:
            raise PgmfitError(f"The states of {listing(unknown)} are not known. Give data or states=.")
        known |= states_in(data, [name for name in unknown if name not in n_bins], n_bins)
    families = {name: {member: known[member] for member in (*parents[name], name)} for name in kinds}
    causes = {name: kind.causes(families[name]) for name, kind in kinds.items()}
    structure = checked_structure({name: known[name] for name in parents}, parents, causes)
    values = structure.uniform.copy()
    for name, own in causes.items():
        if not own.is_wide:
            structure.table(values, structure.index[name])[...] = own.table(np.full(own.shape, 1 / own.card))
    return build(Network(structure, values), declared={name: noisy(causes[name], families[name]) for name in causes})


def _noisy(models: Any, parents: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(models, Mapping | None) or not all(hasattr(kind, "causes") for kind in (models or {}).values()):
        raise PgmfitError(f"make_bn takes a dict from nodes to NoisyOr, not {quote(models)}. Give other models to fit.")
    if unknown := [name for name in models or {} if text_of(name) not in parents]:
        raise checks.unknown_variable(unknown[0], list(parents))
    return {text_of(name): kind for name, kind in (models or {}).items()}


def declared(parents: dict[str, list[str]], states: Any, bins: Any) -> tuple[dict[str, list[str]], dict[str, int]]:
    """The states that the two options settle, and the numbers of equal-count bins. Their variables join `parents`."""
    known, n_bins, in_arcs = {}, {}, list(parents)

    def items(option: str, given: Any, values: str) -> Iterator[tuple[str, Any]]:
        if not isinstance(given, Mapping | None):
            raise PgmfitError(f"{option} must be a dict from names to {values}, not a {type(given).__name__}.")
        for key, value in (given or {}).items():
            name = text_of(key)
            if name not in parents and (alike := [other for other in in_arcs if loose(other) == loose(name)]):
                raise PgmfitError(
                    f"{option}= has {quote(name)} where the arcs have {quote(alike[0])}. Spell them the same."
                )
            parents.setdefault(name, [])
            yield name, value

    for name, labels in items("states", states, "lists"):
        if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
            raise PgmfitError(f"The states of {quote(name)} must be a list, not {quote(labels)}.")
        known[name] = [text_of(label) for label in labels if pd.isna(label) is not True]
    for name, wish in items("bins", bins, "numbers of bins or lists of edges"):
        if name in known:
            raise PgmfitError(f"{quote(name)} is in both states= and bins=. Leave it out of one.")
        if isinstance(wish, Iterable) and not isinstance(wish, str):
            known[name] = labels_of(_edges(name, list(wish)), is_open=False)
        else:
            n_bins[name] = checks.whole(wish, f"The number of bins of {quote(name)}", 2)
    return known, n_bins


def _edges(name: str, edges: list[Any]) -> list[float]:
    are_numbers = all(isinstance(edge, Real) for edge in edges)
    if not (are_numbers and 2 < len(edges) <= MAX_STATES + 1 and all(low < high for low, high in pairwise(edges))):
        raise PgmfitError(
            f"The edges of {quote(name)} must be 3 to {MAX_STATES + 1:,} rising numbers, with both ends, as in "
            f"[0, 18, 65, math.inf]. They are [{listing(edges)}]."
        )
    return [float(str(edge)) for edge in edges]  # a float32 would gain digits as a float


def parents_from(arcs: Any) -> dict[str, list[str]]:
    """Each variable's parents, with the variables in the order of their first mention."""
    if isinstance(arcs, str):
        is_model_string = re.fullmatch(r"\s*(\[[^][]*\]\s*)+", arcs)
        nodes, pairs = _model_string(arcs) if is_model_string else _arrows(arcs)
    elif hasattr(arcs, "is_directed"):
        if not arcs.is_directed():
            raise PgmfitError("The graph is undirected. Give a networkx DiGraph, or use fit_ggm.")
        nodes, pairs = list(arcs.nodes), list(arcs.edges())
    elif isinstance(arcs, Iterable) and not isinstance(arcs, Mapping):
        step = -1 if tuple(str(name).lower() for name in getattr(arcs, "columns", ())) in _CHILD_FIRST else 1
        pairs = [_pair(arc)[::step] for arc in (arcs.to_numpy() if hasattr(arcs, "to_numpy") else arcs)]
        nodes = [node for pair in pairs for node in pair]
    else:
        raise PgmfitError(f"Cannot read arcs from a {type(arcs).__name__}. {_FORMS}")
    parents: dict[str, dict[str, None]] = {text_of(node): {} for node in nodes}
    for parent, child in pairs:
        parents.setdefault(text_of(parent), {})
        parents[text_of(child)][text_of(parent)] = None
    return {name: list(found) for name, found in parents.items()}


def _pair(arc: Any) -> tuple[Any, ...]:
    pair = tuple(arc) if isinstance(arc, Iterable) and not isinstance(arc, str | set | frozenset) else ()
    if len(pair) != 2:
        raise PgmfitError(f"The arc {quote(arc)} is not a pair. {_FORMS}")
    return pair


def _arrows(text: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    nodes: list[str] = []
    pairs: list[tuple[Any, ...]] = []
    for chain in filter(str.strip, re.split(r"[;\n]", text)):
        parts = re.split("(->|<-)", chain)
        names = [_name(part, chain) for part in parts[::2]]
        nodes += names
        pairs += [pair if arrow == "->" else pair[::-1] for arrow, pair in zip(parts[1::2], pairwise(names))]
    return nodes, pairs


def _model_string(text: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    nodes: list[str] = []
    pairs: list[tuple[Any, ...]] = []
    for group in re.findall(r"\[([^]]*)\]", text):
        child, bar, parents = group.partition("|")
        nodes.append(_name(child, f"[{group}]"))
        pairs += [(_name(parent, f"[{group}]"), nodes[-1]) for parent in parents.split(":") if bar]
    return nodes, pairs


def _name(text: str, context: str) -> str:
    if not text.strip():
        raise PgmfitError(f"A name is missing in {quote(context.strip())}. {_FORMS}")
    return text.strip()

"""Matching two networks by name, whatever their order; and swapping the states of hidden variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pgmfit.core.checks import same_variables
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.types import Floats, Ints
from pgmfit.networks.gates import dense, regated
from pgmfit.networks.structure import Network, Structure


def aligned(network: Network, like: Structure) -> Network:
    """The same distribution with the nodes and states in the order of `like`.

    A node that has the same parents in both also takes their order from `like`. Neither may have gates.
    """
    own = network.structure
    if own == like:
        return Network(like, network.values)
    same_variables(own.names, like.names, "networks")
    old = [own.index[name] for name in like.names]
    state_orders = [_state_order(own.names[i], states, own.states[i]) for states, i in zip(like.states, old)]
    parents, tables = [], []
    for node, source in enumerate(old):
        family = [like.index[own.names[member]] for member in own.families[source]]
        table = own.table(network.values, source)[np.ix_(*(state_orders[member] for member in family))]
        wanted = like.families[node] if set(family) == set(like.families[node]) else tuple(family)
        tables.append(table.transpose([family.index(member) for member in wanted]).ravel())
        parents.append(wanted[:-1])
    return Network(Structure(like.names, like.states, tuple(parents)), np.concatenate(tables))


def tables_like(network: Network, like: Structure, role: str) -> Floats:
    """The tables of a network that must have the same arcs, in the layout of `like`."""
    if network.structure == like:
        return network.values
    own, index = network.structure, like.index
    same_variables(own.names, like.names, "networks")
    for name, listed in own.parents_by_name().items():
        if {index[parent] for parent in listed} != set(expected := like.parents[index[name]]):
            raise PgmfitError(
                f"{quote(name)} has the parents [{listing(listed)}] in {role} "
                f"but [{listing(like.names[p] for p in expected)}] in the one to fit. Give both the same arcs."
            )
    alike = {node: cells for node in own.gates if (cells := _effects_like(own, node, like)) is not None}
    targets = [index[own.names[node]] for node in alike]
    (rest, kept), (wanted, _) = own.without_parents(alike), like.without_parents(targets)
    plain = aligned(dense(Network(rest, network.values[kept])), replace(wanted, gated=()))
    found, values = regated(plain, wanted.gates), np.empty(like.size)
    values[~like.cells_of(targets)] = found.values[~found.structure.cells_of(targets)]
    for target, cells in zip(targets, alike.values()):
        values[like.span(target)] = network.values[cells]
    return values


def _effects_like(own: Structure, node: int, like: Structure) -> Ints | None:
    """A gate's cells in the order of the gate of that name in `like`; None unless that has the same causes."""
    causes, other = own.gates[node], like.gates.get(match := like.index[own.names[node]])
    if (
        other is None
        or other.rising(np.array(like.states[match])).tolist() != causes.rising(np.array(own.states[node])).tolist()
    ):
        return None
    rows, wanted = causes.labels(own.family(node)), other.labels(like.family(match))
    if set(rows) != set(wanted):
        return None
    cells = np.arange(*own.offsets[node : node + 2]).reshape(causes.shape)
    return other.rising(causes.rising(cells[list(map(rows.index, wanted))])).ravel()


def _state_order(name: str, wanted: tuple[str, ...], states: tuple[str, ...]) -> list[int]:
    if set(wanted) != set(states):
        raise PgmfitError(
            f"{quote(name)} has the states {listing(wanted)} in one network and {listing(states)} "
            "in the other. Give it the same states in both."
        )
    position = {state: i for i, state in enumerate(states)}
    return [position[state] for state in wanted]


def relabelled(structure: Structure, flat: Floats, orders: Mapping[int, Ints]) -> Floats:
    """The tables or counts in which state `i` of each of these nodes is its former state `order[i]`."""
    result = flat.copy()
    for node, family in enumerate(structure.families):
        for axis, member in enumerate(family):
            if member in orders:
                table = structure.table(result, node)
                table[...] = table.take(orders[member], axis)
    return result


def largest_first(structure: Structure, counts: Floats, exchangeable: Mapping[int, Sequence[int]]) -> dict[int, Ints]:
    """For each node, the order that sorts its exchangeable states by their counts and leaves the others."""
    orders: dict[int, Ints] = {}
    for node, states in exchangeable.items():
        sizes, places = structure.rows(counts, node).sum(axis=0), np.array(states)
        orders[node] = np.arange(len(sizes))
        orders[node][places] = places[np.argsort(-sizes[places], kind="stable")]
    return orders


def has_twins(structure: Structure, tables: Floats, node: int) -> bool:
    """Whether two of a node's states have the same effect on all its children."""
    card = structure.cards[node]
    effects = [
        np.moveaxis(structure.table(tables, child), parents.index(node), 0).reshape(card, -1)
        for child, parents in enumerate(structure.parents)
        if node in parents and child not in structure.gates
    ]
    return bool(effects) and len(np.unique(np.hstack(effects).round(9), axis=0)) < card


def closest_labels(structure: Structure, joint: Floats, tables: Floats, hidden: Sequence[int]) -> Floats:
    """The relabelling of `tables` that best predicts the family marginals in `joint`.

    For one node that is an assignment problem. Several are taken in turns until none changes, at first
    leaving out the families that they share.
    """
    from scipy.optimize import linear_sum_assignment

    def score(tables: Floats) -> Floats:
        return np.log(np.maximum(tables, np.finfo(float).tiny))

    best, unmatched, changed = tables, set(hidden), True
    while changed or unmatched:
        changed, waiting = False, len(unmatched)
        for node in hidden:
            gains, logs = np.zeros((structure.cards[node],) * 2), score(best)
            for child, family in enumerate(structure.families):
                if node in family and unmatched.isdisjoint(set(family) - {node}):
                    others = [axis for axis, member in enumerate(family) if member != node]
                    gains += np.tensordot(structure.table(joint, child), structure.table(logs, child), (others, others))
            stay, order = linear_sum_assignment(gains, maximize=True)
            if gains[stay, order].sum() > gains.trace() + 1e-12:
                best, changed = relabelled(structure, best, {node: order}), True
            if gains.any():
                unmatched.discard(node)
        if len(unmatched) == waiting > 0:  # those that are left touch only each other
            unmatched.clear()
            changed = True
    return best if joint @ score(best) > joint @ score(tables) else tables

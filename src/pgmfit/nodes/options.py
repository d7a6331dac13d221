"""What the template declares and what `fit`'s options say of its nodes, checked, as `Nodes`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.types import Floats
from pgmfit.networks.declared import Declared, is_rule
from pgmfit.networks.gates import regated
from pgmfit.networks.structure import Network, checked_network
from pgmfit.nodes.keep_zeros import KeepZeros
from pgmfit.nodes.logistic import Logit
from pgmfit.nodes.model import NodeKind
from pgmfit.nodes.nodes import Nodes
from pgmfit.nodes.noisy_or import NoisyOr
from pgmfit.nodes.ties import cells_like, groups_of

_TRIALS = 12


def declared_nodes(network: Network, declared: Declared) -> Nodes:
    structure, models = network.structure, dict[int, NodeKind]()
    for name, declaration in declared.items():
        if not is_rule(declaration) and (node := structure.index[name]) not in structure.gates:
            is_noisy = declaration["kind"] == "noisy"
            models[node] = NoisyOr(declaration["absent"]) if is_noisy else Logit(declaration["scores"])
    rules = structure.nodes([name for name, declaration in declared.items() if is_rule(declaration)])
    return Nodes(structure, (), models, (), rules, {node: network.values[structure.span(node)] == 0 for node in rules})


def declarations(nodes: Nodes, before: Declared) -> Declared:
    """What the fitted network declares, given what the template did."""
    structure = nodes.structure
    kept = {name: before[name] for name in before if structure.index[name] in (*nodes.fixed, *nodes.rules)}
    found = {structure.names[node]: kind.declaration(structure.family(node)) for node, kind in nodes.models.items()}
    return kept | {name: declaration for name, declaration in found.items() if declaration}


def configured_nodes(
    nodes: Nodes, values: Floats, *, fixed: Any = None, models: Any = None, tied: Any = None
) -> tuple[Nodes, Floats]:
    """With the tables in their layout. None leaves an option as it is; `models` changes only its own nodes."""
    if models is not None:
        nodes, values = _with_models(nodes, values, models)
    structure = nodes.structure
    if fixed is not None and (chosen := structure.nodes(fixed)) != nodes.fixed:
        kinds = {node: kind for node, kind in nodes.models.items() if node not in chosen}
        zeros = {node: cells for node, cells in nodes.zeros.items() if node in kinds or node in nodes.rules}
        nodes = replace(nodes, fixed=chosen, models=kinds, zeros=zeros)
    if tied is not None:
        nodes = replace(nodes, tied=groups_of(tied, structure))
    if any(option is not None for option in (fixed, models, tied)):
        check_nodes(nodes)
        nodes = _with_shared_models(nodes)
        if (read := structure.cells_of((*nodes.fixed, *nodes.zeros))).any():
            values = np.where(
                read, checked_network(structure, np.where(read, values, structure.uniform)).values, values
            )
    return nodes, values


def with_wide_gates(nodes: Nodes, values: Floats) -> tuple[Nodes, Floats]:
    """Wide noisy nodes give up their tables, which are then about to be learned anyway."""
    structure = nodes.structure
    noisy = {
        node: kind.causes(structure.family(node)) for node, kind in nodes.models.items() if isinstance(kind, NoisyOr)
    }
    if not any(causes.is_wide for causes in noisy.values()):
        return nodes, values
    structure, values = regated(Network(structure, values), structure.gates | noisy)
    models = {node: kind for node, kind in nodes.models.items() if node not in structure.gates}
    return replace(nodes, structure=structure, models=models), values


def check_nodes(nodes: Nodes) -> None:
    structure = nodes.structure
    for node, kind in nodes.models.items():
        kind.check(structure.family(node))
    for group in nodes.tied:
        if kept := [structure.names[node] for node in group if node in nodes.fixed + nodes.rules]:
            raise PgmfitError(f"{listing(kept)} cannot be tied, since a fixed table or an aggregator is not learned.")
    for node, leader in nodes.leaders.items():
        cells = cells_like(structure, node, leader)
        if node in nodes.models and not _have_one_shape(nodes, node, leader, cells):
            raise PgmfitError(
                f"{quote(structure.names[leader])} and {quote(structure.names[node])} are tied, but their node models "
                "or kept zeros differ. Give a model to one of them, and it holds for both."
            )


def carried_over(own: Nodes, declared: Nodes, values: Floats) -> Nodes:
    """For a fit's network, which may have been edited: what was known of the nodes whose families are as they were."""
    before, now = own.structure, declared.structure
    same = {
        node: match
        for node in {*own.models, *chain(*own.tied)}
        if (match := now.index.get(before.names[node])) is not None
        and list(now.family(match).items()) == list(before.family(node).items())
        and now.shapes[match] == before.shapes[node]
    }
    models = {same[node]: kind for node, kind in own.models.items() if node in same}
    zeros = {
        same[node]: cells & (values[now.span(same[node])] == 0) for node, cells in own.zeros.items() if node in same
    }
    groups = [tuple(same[node] for node in group if node in same) for group in own.tied]
    tied = tuple(group for group in groups if len(group) > 1)
    return replace(declared, models={**declared.models, **models}, tied=tied, zeros={**declared.zeros, **zeros})


def _with_shared_models(nodes: Nodes) -> Nodes:
    """A tied node that has no parameters of its own gets its leader's, under its own names."""
    lacking = [
        node for node, leader in nodes.leaders.items() if leader in nodes.parametric and node not in nodes.models
    ]
    shared = {node: _leaders_model(nodes, node) for node in lacking}
    return replace(nodes, models={**nodes.models, **shared}) if shared else nodes


def _leaders_model(nodes: Nodes, node: int) -> NodeKind:
    leader = nodes.leaders[node]
    return nodes.models[leader].renamed(dict(zip(nodes.structure.family(leader), nodes.structure.family(node))))


def _have_one_shape(nodes: Nodes, node: int, leader: int, cells: Any) -> bool:
    """Two models say the same if they make the same of arbitrary counts."""
    structure = nodes.structure
    if type(nodes.models[node]) is not type(nodes.models[leader]):
        return False
    if node in nodes.zeros:
        return np.array_equal(nodes.zeros[node], nodes.zeros[leader][cells])
    if (cells == np.arange(len(cells))).all() and nodes.models[node] == _leaders_model(nodes, node):
        return True
    for counts in np.random.default_rng(0).uniform(1, 9, (_TRIALS, structure.sizes[node])):
        own, other = (
            nodes.models[i].fitted(structure.family(i), line.reshape(structure.shapes[i])).ravel()
            for i, line in ((node, counts[cells]), (leader, counts))
        )
        if not np.allclose(own, other[cells], rtol=0, atol=1e-5):
            return False
    return True


def _with_models(nodes: Nodes, values: Floats, models: Any) -> tuple[Nodes, Floats]:
    if not isinstance(models, Mapping) or not all(isinstance(kind, NodeKind | None) for kind in models.values()):
        raise PgmfitError(
            f"models must be a dict from nodes to node models, with their brackets as in {{'y': NoisyOr()}}, "
            f"not {quote(models)}."
        )
    structure = nodes.structure
    given = {structure.node(name): kind for name, kind in models.items()}
    gates = {node: causes for node, causes in structure.gated if node not in given}
    for node, kind in given.items():
        if node in structure.gates and isinstance(kind, NoisyOr):
            gates[node] = kind.causes(structure.family(node))
    structure, values = regated(Network(structure, values), gates)
    kinds = {
        node: kind for node, kind in {**nodes.models, **given}.items() if kind and node not in (*gates, *nodes.fixed)
    }
    zeros = {node: cells for node, cells in nodes.zeros.items() if node not in given}
    zeros |= {node: values[structure.span(node)] == 0 for node, kind in given.items() if isinstance(kind, KeepZeros)}
    rules = tuple(node for node in nodes.rules if node not in given)
    return replace(nodes, structure=structure, models=kinds, rules=rules, zeros=zeros), values

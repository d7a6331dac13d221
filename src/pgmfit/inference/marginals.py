"""Joint marginals of small sets of variables, by pyAgrum's `LazyPropagation` on their ancestors."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyagrum as gum

from pgmfit.core.errors import TooCostlyError, listing
from pgmfit.core.limits import MAX_INFERENCE_CELLS, MAX_QUERY_CELLS
from pgmfit.core.types import Floats
from pgmfit.networks.convert import build
from pgmfit.networks.reading import array_of
from pgmfit.networks.structure import Network, Structure

_CHEAP_CELLS = 2_000_000

Members = tuple[int, ...]


def marginals(network: Network, sets: Iterable[Members]) -> dict[Members, Floats]:
    """The marginal of each set, with its axes in the set's order. The arrays are shared: do not change them."""
    cards, (cut, values) = network.structure.cards, _without_constants(network)
    asked = {members: _varying(cut, members) for members in sets}
    found = _propagate(cut, values.tobytes(), tuple(dict.fromkeys(filter(None, asked.values()))))
    return {members: found[rest].reshape([cards[i] for i in members]) for members, rest in asked.items()}


def posterior(network: Network, targets: Members, likelihoods: Mapping[int, Floats]) -> Floats | None:
    """The targets' joint distribution, flat, given a likelihood for each state of some nodes; None if impossible."""
    structure, members = network.structure, _varying(network.structure, targets)
    evidence = {node: likelihoods[node].tolist() for node in _varying(structure, tuple(likelihoods))}
    bn = build(_without_constants(network))
    engine, cost = _engine(bn, structure.cards, [members or targets[:1]], evidence)
    if cost > MAX_QUERY_CELLS:
        raise TooCostlyError(
            f"The exact answer to this query needs about 10^{math.log10(cost):.0f} cells, and the limit is "
            f"{MAX_QUERY_CELLS:,}. Ask for fewer targets, or leave out the most distant evidence."
        )
    try:
        if not engine.evidenceProbability():
            return None
        return _read(engine, structure, members).ravel() if members else np.ones(1)
    except gum.IncompatibleEvidence:
        return None


def family_marginals(network: Network) -> Floats:
    """The probability of every table cell: of its row's parent configuration and its state."""
    structure = network.structure
    if structure.gates:
        wide = listing(structure.names[node] for node in structure.gates)
        raise TooCostlyError(f"This needs the whole table of {wide}, which is noisy and too wide. Use holdout_curve.")
    found = marginals(network, structure.parents)
    weights = np.concatenate([found[parents].ravel() for parents in structure.parents])
    return np.repeat(weights, structure.row_cards) * network.values


@lru_cache(maxsize=4)
def _propagate(structure: Structure, values: bytes, sets: tuple[Members, ...]) -> dict[Members, Floats]:
    """Ask for the sets together where the junction tree of their ancestors is small, and in halves where not.

    The cache serves the usual loop of one truth against many fits. It also keeps repeated calls equal to the
    last bit, which pyAgrum does not, as it multiplies in the order of memory addresses.
    """
    found: dict[Members, Floats] = {(): np.ones(())}
    bn = build(Network(structure, np.frombuffer(values).copy()))
    waiting = [sets]
    while waiting and (group := waiting.pop()):
        engine, cost = _engine(bn, structure.cards, group, {})
        if cost > _CHEAP_CELLS and len(group) > 1:
            waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
            continue
        if cost > MAX_INFERENCE_CELLS:
            raise TooCostlyError(
                f"The exact marginal of {listing(structure.names[node] for node in group[0])} needs about "
                f"10^{math.log10(cost):.0f} cells, and the limit is {MAX_INFERENCE_CELLS:,}. "
                "For an estimate, use distance()."
            )
        engine.makeInference()
        found |= {members: _read(engine, structure, members) for members in group}
    return found


def _varying(structure: Structure, members: Members) -> Members:
    return tuple([node for node in members if structure.cards[node] > 1])


def _without_constants(network: Network) -> Network:
    """PyAgrum takes a variable with one state for evidence, and then mislabels its answers. So those are cut off."""
    structure = network.structure
    parents = tuple(
        _varying(structure, listed) if card > 1 else () for listed, card in zip(structure.parents, structure.cards)
    )
    kept = structure.per_cell(np.array(structure.cards) > 1)
    kept[structure.offsets[:-1]] = True
    return Network(Structure(structure.names, structure.states, parents), network.values[kept])


def _engine(
    bn: gum.BayesNet, cards: Sequence[int], sets: Sequence[Members], evidence: dict[int, Any]
) -> tuple[gum.LazyPropagation, int]:
    """Ready to propagate, with the cells of its junction tree."""
    engine = gum.LazyPropagation(bn)
    engine.setNumberOfThreads(1)
    engine.addTarget(sets[0][0])
    for members in sets:
        if len(members) == 1:
            engine.addTarget(members[0])
        else:
            engine.addJointTarget(set(members))
    for node, likelihoods in evidence.items():
        engine.addEvidence(node, likelihoods)
    tree = engine.junctionTree()
    return engine, sum(math.prod(cards[node] for node in tree.clique(i)) for i in tree.nodes())


def _read(engine: gum.LazyPropagation, structure: Structure, members: Members) -> Floats:
    tensor = engine.posterior(members[0]) if len(members) == 1 else engine.jointPosterior(set(members))
    return array_of(tensor, [structure.names[node] for node in members]).copy()

"""A `pyagrum.BayesNet` to and from arrays and labelled frames. pyAgrum's axis order is undone here and nowhere else."""

from collections.abc import Container, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core.checks import generator
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.types import Floats, Seed
from pgmfit.networks.bayesnet import BayesNet
from pgmfit.networks.bins import variable_of
from pgmfit.networks.causes import Causes
from pgmfit.networks.declared import NOTE, Declared, add_native, add_native_arcs, logit_table, pieces_of
from pgmfit.networks.gates import regated
from pgmfit.networks.reading import Reading
from pgmfit.networks.structure import Network, Structure, checked_network


def as_bn(model: Any) -> gum.BayesNet:
    """The network itself, or that of a `Fit`."""
    bn = getattr(model, "bn", model)
    if not isinstance(bn, gum.BayesNet):
        raise PgmfitError(
            f"Expected a pyagrum.BayesNet or a Fit, not a {type(model).__name__}. This takes only discrete networks, "
            "as load_bn and make_bn give."
        )
    if bn.size() == 0:
        raise PgmfitError("The network has no variables. Add at least one.")
    return bn


def structure_of(model: Any) -> Structure:
    """The variables and arcs of a network; its probabilities are not read."""
    return Reading(as_bn(model)).structure


def network_of(model: Any) -> Network:
    """A checked copy of a network."""
    return checked_network(*Reading(as_bn(model)).network)


def fill(bn: gum.BayesNet, structure: Structure, values: Floats, skipped: Container[int] = ()) -> gum.BayesNet:
    """Write the probabilities into a network of this structure, and return it."""
    offsets = structure.offsets
    for node, (name, shape) in enumerate(zip(structure.names, structure.shapes)):
        if node not in skipped:
            cells = values[offsets[node] : offsets[node + 1]]
            bn.cpt(name).fillWith(cells if len(shape) <= 2 else swap_parents(cells.reshape(shape)).ravel())
    return bn


def build(
    network: Network,
    variables: Sequence[gum.DiscreteVariable] = (),
    ids: Sequence[int] = (),
    declared: Declared | None = None,
) -> gum.BayesNet:
    """A new `BayesNet`. By default its variables are labels or bins, and its node ids are their positions."""
    structure, (pieces, note) = network.structure, pieces_of(network, declared or {})
    natives = {node: own[-1].native for node, own in pieces.items() if own[-1].native}
    if not ids or any(native["kind"] == "aggregator" for native in natives.values()):
        ids = range(len(structure.names))
    bn, plain = BayesNet(), map(variable_of, structure.names, structure.states)
    for node, (variable, i) in enumerate(zip(variables or plain, ids)):
        if node in natives:
            add_native(bn, variable, natives[node], i)
        else:
            bn.add(variable, i)  # without an id, pyAgrum takes time in proportion to the nodes so far
    by_name, spare = dict(zip(structure.names, ids)), count(max(ids, default=0) + 1)
    # Parents first: a node then has no descendants yet for pyAgrum's cycle check to walk.
    for node in structure.order:
        for parent in () if node in pieces else structure.parents[node]:
            bn.addArc(ids[parent], ids[node])
        for piece in pieces.get(node, ()):
            if piece.name not in by_name:
                helper, i = gum.LabelizedVariable(piece.name, "", structure.states[node]), next(spare)
                by_name[piece.name] = add_native(bn, helper, piece.native, i) if piece.native else bn.add(helper, i)
            add_native_arcs(bn, piece, by_name)
            if piece.table is not None:
                bn.cpt(piece.name).fillWith(swap_parents(piece.table).ravel())
    if note:
        bn.setProperty(NOTE, note)
    return fill(bn, structure, network.values, pieces)


def copy_with(template: Reading, network: Network, declared: Declared) -> gum.BayesNet:
    """The template's variables, ids and properties, with the arcs and probabilities of `network`."""
    bn = build(network, template.variables, template.ids, declared)
    for key in {*template.bn.properties()} - {NOTE}:
        bn.setProperty(key, template.bn.property(key))
    return bn


def filled_copy(bn: gum.BayesNet, structure: Structure, values: Floats) -> gum.BayesNet:
    """Only for a network of plain tables."""
    return fill(BayesNet(bn), structure, values)


def coded(structure: Structure) -> Structure:
    """The structure with names and states that pyAgrum's CSV reader and writer cannot mistake."""
    return Structure(
        tuple(f"v{node}" for node in range(len(structure.names))),
        tuple(tuple(map(str, range(card))) for card in structure.cards),
        structure.parents,
    )


def swap_parents(table: Floats) -> Floats:
    """The first axis is the last parent in pyAgrum, and the first parent here."""
    return table.transpose(*range(table.ndim - 2, -1, -1), table.ndim - 1)


def cpt(bn: gum.BayesNet, name: str) -> pd.DataFrame:
    """One node's conditional probability table.

    Parameters
    ----------
    bn : BayesNet, Fit or CLGFit
    name : str
        A discrete node.

    Returns
    -------
    DataFrame
        A copy of the probabilities: a row per parent configuration, with index levels named after
        the parents, and a column per state. A root has one row.

    Examples
    --------
    >>> pf.cpt(pf.datasets.asia(), "lung")
    lung    yes    no
    smoke
    yes    0.10  0.90
    no     0.01  0.99
    """
    if name in getattr(bn, "continuous", ()):
        raise PgmfitError(f"{quote(name)} is continuous, and has no table. Use the fit's parameters({quote(name)}).")
    network = Reading(as_bn(getattr(bn, "discrete", None) or bn)).network
    node, gates = network.structure.node(name), network.structure.gates
    return labelled(*regated(network, {i: causes for i, causes in gates.items() if i != node}), node)


def labelled(structure: Structure, flat: Floats, node: int) -> pd.DataFrame:
    """One table of probabilities or counts as a frame."""
    names = [structure.names[parent] for parent in structure.parents[node]]
    levels = [structure.states[parent] for parent in structure.parents[node]]
    if node in structure.gates:
        index = pd.Index(structure.gates[node].labels(structure.family(node)), name="cause")
    elif len(levels) > 1:
        # Sorted codes over unsorted levels keep the states' order and let `.loc` look rows up quickly.
        codes = np.indices(structure.shapes[node][:-1]).reshape(len(levels), -1)
        index = pd.MultiIndex(levels=levels, codes=codes, names=names)
    else:
        index = pd.Index(levels[0], name=names[0]) if levels else pd.Index([""])
    columns = pd.Index(structure.states[node], name=structure.names[node])
    return pd.DataFrame(structure.rows(flat, node), index=index, columns=columns, copy=True)


def randomize(bn: gum.BayesNet, *, seed: Seed = None) -> gum.BayesNet:
    """A copy of a network with random tables.

    Parameters
    ----------
    bn : BayesNet or Fit
    seed : int, Generator or None

    Returns
    -------
    BayesNet
        Every table row is drawn uniformly from all distributions over the node's states. A noisy or logit node
        gets random weights, and an aggregator stays as it is.

    Examples
    --------
    >>> truth = pf.randomize(pf.datasets.asia(), seed=1)
    >>> pf.cpt(truth, "smoke").shape
    (1, 2)
    """
    template, rng = Reading(as_bn(bn)), generator(seed)
    structure = template.structure
    values = random_tables(structure, rng)
    for name, declaration in template.declared.items():
        table = structure.table(values, node := structure.index[name])
        if declaration["kind"] == "logit":
            table[...] = logit_table([*declaration["scores"].values()], rng.normal(size=table.ndim))
        elif declaration["kind"] == "noisy" and node not in structure.gates:
            causes = Causes.named(structure.family(node), declaration["absent"])
            table[...] = causes.table(table[causes.alone].reshape(causes.shape))
    return copy_with(template, Network(structure, values), template.declared)


def random_tables(structure: Structure, rng: np.random.Generator) -> Floats:
    return structure.normalised(rng.standard_exponential(structure.size))

"""A `pyagrum.BayesNet` to and from arrays and labelled frames. pyAgrum's axis order is undone here and nowhere else."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core.checks import generator
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.types import Floats, Seed
from pgmfit.networks.bayesnet import BayesNet
from pgmfit.networks.bins import variable_of
from pgmfit.networks.structure import Network, Structure, check_size, checked_network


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
    bn = as_bn(model)
    ids = sorted(bn.nodes())
    variables = [bn.variable(i) for i in ids]
    names = tuple([variable.name() for variable in variables])
    by_id, by_name = dict(zip(ids, range(len(ids)))), dict(zip(names, range(len(ids))))
    parents: list[list[int]] = [[] for _ in ids]
    for parent, child in bn.arcs():
        parents[by_id[child]].append(by_id[parent])
    for i, listed in zip(ids, parents):
        if len(listed) > 1:  # only the table knows their order
            listed[:] = [by_name[name] for name in _axes(bn.cpt(i))[-2::-1]]
    structure = Structure(names, tuple([variable.labels() for variable in variables]), tuple(map(tuple, parents)))
    check_size(structure)
    return structure


def network_of(model: Any) -> Network:
    """A checked copy of a network."""
    bn = as_bn(model)
    structure = structure_of(bn)
    return checked_network(structure, values_of(bn, structure))


def values_of(bn: gum.BayesNet, structure: Structure) -> Floats:
    """A copy of the probabilities as they stand, matched by name to the nodes and parents of `structure`."""
    names = structure.names
    return np.concatenate(
        [array_of(bn.cpt(name), [names[i] for i in family]) for name, family in zip(names, structure.families)],
        axis=None,
    )


def array_of(tensor: gum.Tensor, names: Sequence[str]) -> Floats:
    """A pyAgrum tensor with its axes in the order of `names`. It may be a view, so copy it while the tensor lives."""
    try:
        cells = tensor.as_nparray()
    except RuntimeError:
        # OR, noisy-OR and the like store no cells, and their `toarray` returns uninitialised memory.
        cells = np.array(tensor.tolist())
    axes = _axes(tensor)
    return cells.transpose([axes.index(name) for name in names])


def _axes(tensor: gum.Tensor) -> list[str]:
    """The variable of each axis of a tensor's array. pyAgrum lists them the other way round."""
    return list(gum.Instantiation(tensor).todict())[::-1]


def fill(bn: gum.BayesNet, structure: Structure, values: Floats) -> gum.BayesNet:
    """Write the probabilities into a network of this structure, and return it."""
    offsets = structure.offsets
    for node, (name, shape) in enumerate(zip(structure.names, structure.shapes)):
        cells = values[offsets[node] : offsets[node + 1]]
        bn.cpt(name).fillWith(cells if len(shape) <= 2 else swap_parents(cells.reshape(shape)).ravel())
    return bn


def build(network: Network, variables: Sequence[gum.DiscreteVariable] = (), ids: Sequence[int] = ()) -> gum.BayesNet:
    """A new `BayesNet`. By default its variables are labels or bins, and its node ids are their positions."""
    structure = network.structure
    bn, ids = BayesNet(), ids or range(len(structure.names))
    plain = map(variable_of, structure.names, structure.states)
    for variable, i in zip(variables or plain, ids):
        bn.add(variable, i)  # without an id, pyAgrum takes time in proportion to the nodes so far
    # Parents first: a node then has no descendants yet for pyAgrum's cycle check to walk.
    for node in structure.order:
        for parent in structure.parents[node]:
            bn.addArc(ids[parent], ids[node])
    return fill(bn, structure, network.values)


def copy_with(template: gum.BayesNet, network: Network) -> gum.BayesNet:
    """The template's variables, ids and properties, with the arcs and probabilities of `network`."""
    ids = sorted(template.nodes())
    bn = build(network, [template.variable(i) for i in ids], ids)
    for key in template.properties():
        bn.setProperty(key, template.property(key))
    return bn


def filled_copy(bn: gum.BayesNet, structure: Structure, values: Floats) -> gum.BayesNet:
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
    structure = structure_of(bn := getattr(bn, "discrete", None) or bn)
    return labelled(structure, values_of(as_bn(bn), structure), structure.node(name))


def labelled(structure: Structure, flat: Floats, node: int) -> pd.DataFrame:
    """One table of probabilities or counts as a frame."""
    names = [structure.names[parent] for parent in structure.parents[node]]
    levels = [structure.states[parent] for parent in structure.parents[node]]
    if len(levels) > 1:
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
        Every table row is drawn uniformly from all distributions over the node's states.

    Examples
    --------
    >>> truth = pf.randomize(pf.datasets.asia(), seed=1)
    >>> pf.cpt(truth, "smoke").shape
    (1, 2)
    """
    structure = structure_of(bn)
    return copy_with(as_bn(bn), Network(structure, random_tables(structure, generator(seed))))


def random_tables(structure: Structure, rng: np.random.Generator) -> Floats:
    return structure.normalised(rng.standard_exponential(structure.size))

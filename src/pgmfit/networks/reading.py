"""What a `pyagrum.BayesNet` holds: its graph, its tables, and the nodes that it declares to be of some kind."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyagrum as gum

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.types import Floats
from pgmfit.networks.causes import Causes, Family
from pgmfit.networks.declared import NO_WEIGHT, NOTE, noisy
from pgmfit.networks.gates import with_gates
from pgmfit.networks.structure import Network, Structure, check_size

Noisy = tuple[Causes, Floats | None]
"""With its effects, unless its weights give none that are probabilities."""


class Reading:
    """A chain of helper nodes is read as the one noisy node that it stands for."""

    def __init__(self, bn: gum.BayesNet) -> None:
        self.bn, self.ids = bn, sorted(bn.nodes())
        self._raw = structure = _graph(bn, self.ids)
        self._natives: dict[str, Any] = {}
        if bn.memoryFootprint() != 8 * sum(structure.sizes):
            described = json.loads(bn.saveGUMstring())["cpt"]
            self._natives = {name: native for name, native in described.items() if isinstance(native, dict)}
        self._noisy: dict[str, Noisy] = {
            name: found
            for name, native in self._natives.items()
            if (found := native_noisy(native, structure.family(structure.index[name])))
        }
        if note := bn.propertyWithDefault(NOTE, ""):
            structure = self._with_chains_joined(note)
        self.structure = with_gates(structure, {structure.index[name]: own for name, (own, _) in self._noisy.items()})
        check_size(self.structure)

    @property
    def is_plain(self) -> bool:
        return not (self._natives or self._noisy)

    @property
    def variables(self) -> list[gum.DiscreteVariable]:
        return [self.bn.variable(i) for i in self.ids]

    @cached_property
    def declared(self) -> dict[str, Mapping[str, Any]]:
        structure, found = self.structure, dict[str, Mapping[str, Any]]()
        for name in filter(structure.index.__contains__, self._natives | self._noisy):
            family = structure.family(structure.index[name])
            if name in self._noisy:
                found[name] = noisy(self._noisy[name][0], family)
            elif self._natives[name]["name"] == "MultiDimLogit" and len(family[name]) == 2:
                parents = map(self.bn.variable, list(family)[:-1])
                scores = {v.name(): [v.numerical(i) for i in range(v.domainSize())] for v in parents}
                found[name] = {"kind": "logit", "scores": scores}
            else:
                found[name] = self._natives[name]
        return found

    @property
    def network(self) -> Network:
        """A copy of the probabilities as they stand, unchecked."""
        return Network(self.structure, np.concatenate([*map(self._table, range(len(self.ids)))], axis=None))

    def _table(self, node: int) -> Floats:
        structure = self.structure
        causes, effects = self._noisy.get(name := structure.names[node], (None, None))
        if causes and effects is not None and (node in structure.gates or name in self._natives):
            return effects if node in structure.gates else causes.table(effects)
        if node in structure.gates:
            raise PgmfitError(f"The weights of the noisy-OR node {quote(name)} must lie between 0 and 1.")
        return array_of(self.bn.cpt(name), [structure.names[i] for i in structure.families[node]])

    def _with_chains_joined(self, note: str) -> Structure:
        """An entry that no longer describes the network is passed over, and its nodes are read as they stand."""
        raw, parents = self._raw, self._raw.parents_by_name()
        n_children, entries = Counter(parent for listed in parents.values() for parent in listed), {}
        with suppress(ValueError, TypeError):
            entries = dict(json.loads(note))
        for name, entry in entries.items():
            with suppress(KeyError, ValueError, IndexError, TypeError):
                if all(n_children[part] == 1 for part in entry["parts"]):
                    parents[name], self._noisy[name] = self._chain([*entry["parts"], name], entry["absent"])
                    for part in entry["parts"]:
                        del parents[part]
                        self._noisy.pop(part, None)
        self.ids, index = [self.ids[raw.index[name]] for name in parents], dict(zip(parents, range(len(parents))))
        states = tuple(raw.states[raw.index[name]] for name in parents)
        return Structure(tuple(parents), states, tuple(tuple(map(index.__getitem__, own)) for own in parents.values()))

    def _chain(self, names: list[str], absent: Mapping[str, Sequence[str]]) -> tuple[list[str], Noisy]:
        """The parents and the effects of the node that these links stand for. `ValueError` if they stand for none."""
        raw, absent = self._raw, {**absent, **dict.fromkeys(names, absent[names[-1]])}
        families = [raw.family(raw.index[name]) for name in names]
        links = [Causes.named(family, absent) for family in families]
        found = [
            self._noisy[name][1] if name in self._noisy else link.exact_effects(array_of(self.bn.cpt(name), [*family]))
            for name, link, family in zip(names, links, families)
        ]
        if len(tables := [own for own in found if own is not None]) < len(found):
            raise ValueError
        whole = {member: states for family in families for member, states in family.items() if member not in names}
        causes = Causes.named({**whole, names[-1]: families[-1][names[-1]]}, absent)
        effects = np.vstack([tables[0], *(own[causes.card :] for own in tables[1:])])
        if len(names) > 1:
            for (_, link, right), own_link, own in zip(causes.split(effects), links, tables, strict=True):
                if link != own_link or not np.allclose(right, own, rtol=0, atol=1e-12):
                    raise ValueError
        if any(next(iter(family)) != before for before, family in zip(names, families[1:])):
            raise ValueError
        return list(whole), (causes, effects)


def native_noisy(native: Mapping[str, Any], family: Family) -> Noisy | None:
    """From pyAgrum's description of a node, if that is a binary noisy-OR."""
    *parents, name = family
    if not native["name"].startswith("MultiDimNoisyOR") or len(family[name]) != 2:
        return None
    cards = tuple(len(family[parent]) for parent in parents)
    causes = Causes(cards, tuple((0, *range(2, card)) for card in cards), 2, False)
    leak = native["externalWeight"]
    weights = np.array([leak, *(native["causalWeights"][parents[i]] for i, _ in causes.pairs)], float)
    weights[weights == NO_WEIGHT] = 0
    if native["name"].endswith("Compound") and leak < 1:  # its weights have the leak in them
        weights[1:] = (weights[1:] - leak) / (1 - leak)
    return causes, np.column_stack([1 - weights, weights]) if ((weights >= 0) & (weights <= 1)).all() else None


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


def _graph(bn: gum.BayesNet, ids: list[int]) -> Structure:
    variables = [bn.variable(i) for i in ids]
    names = tuple([variable.name() for variable in variables])
    by_id, by_name = dict(zip(ids, range(len(ids)))), dict(zip(names, range(len(ids))))
    parents: list[list[int]] = [[] for _ in ids]
    for parent, child in bn.arcs():
        parents[by_id[child]].append(by_id[parent])
    for i, listed in zip(ids, parents):
        if len(listed) > 1:  # only the table knows their order
            listed[:] = [by_name[name] for name in _axes(bn.cpt(i))[-2::-1]]
    return Structure(names, tuple([variable.labels() for variable in variables]), tuple(map(tuple, parents)))

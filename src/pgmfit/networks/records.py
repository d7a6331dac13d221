"""A network as JSON-ready data, exactly. pyAgrum's own pickling reorders integer-like labels."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyagrum as gum

from pgmfit.networks.bayesnet import BayesNet
from pgmfit.networks.causes import Causes
from pgmfit.networks.convert import build
from pgmfit.networks.declared import NOTE, Declared, noisy
from pgmfit.networks.reading import Reading
from pgmfit.networks.structure import Network, Structure, checked_structure

_NUMBER_KINDS = {gum.VarType_RANGE: "range", gum.VarType_INTEGER: "integers", gum.VarType_NUMERICAL: "numbers"}


class Details(NamedTuple):
    """What a `BayesNet` holds beyond a `Network`: properties, each variable's description and kind, declarations."""

    properties: dict[str, str]
    variables: list[dict[str, Any]]
    declared: Declared = MappingProxyType({})

    @classmethod
    def of(cls, reading: Reading) -> "Details":
        properties = {key: reading.bn.property(key) for key in sorted(reading.bn.properties()) if key != NOTE}
        return cls(properties, list(map(_described, reading.variables)), reading.declared)

    def widened(self, own: Structure, whole: Structure) -> "Details":
        """For a structure that has more variables or states; those that are new or changed are plain labels."""
        known = {(name, states): described for name, states, described in zip(own.names, own.states, self.variables)}
        return self._replace(
            variables=[
                known.get(key, {"description": key[0], "kind": "labels"}) for key in zip(whole.names, whole.states)
            ]
        )

    def build(self, network: Network, ids: Sequence[int] = ()) -> gum.BayesNet:
        structure = network.structure
        bn = build(network, list(map(_variable, structure.names, structure.states, self.variables)), ids, self.declared)
        for key, value in self.properties.items():
            bn.setProperty(key, value)
        return bn


def to_record(network: Network, details: Details) -> dict[str, Any]:
    structure = network.structure
    gates = {structure.names[node]: noisy(causes, structure.family(node)) for node, causes in structure.gated}
    return {
        "properties": details.properties,
        "declared": {**details.declared, **gates},
        "gates": list(gates),
        "nodes": [
            {
                "name": name,
                "states": list(structure.states[node]),
                "parents": [structure.names[parent] for parent in structure.parents[node]],
                "table": network.values[structure.span(node)].tolist(),
                "variable": details.variables[node],
            }
            for node, name in enumerate(structure.names)
        ],
    }


def from_record(record: dict[str, Any]) -> tuple[Network, Details]:
    """The network as it was recorded; whether its rows are distributions is left to the caller."""
    nodes, declared = record["nodes"], record.get("declared", {})
    states, parents = ({node["name"]: node[key] for node in nodes} for key in ("states", "parents"))
    gates = {
        name: Causes.named({member: states[member] for member in (*parents[name], name)}, declared[name]["absent"])
        for name in record.get("gates", ())
    }
    structure = checked_structure(states, parents, gates)
    tables = [np.array(node["table"], float).reshape(size) for node, size in zip(nodes, structure.sizes, strict=True)]
    details = Details(record["properties"], [node["variable"] for node in nodes], declared)
    return Network(structure, np.concatenate(tables)), details


def pickled_network(bn: gum.BayesNet) -> dict[str, Any] | None:
    if not bn.size():
        return None
    reading = Reading(bn)
    return {**to_record(reading.network, Details.of(reading)), "ids": reading.ids}


def unpickled_network(record: dict[str, Any] | None) -> gum.BayesNet:
    """Users' pickles name this function and its module, so neither can be renamed."""
    if record is None:
        return BayesNet()
    network, details = from_record(record)
    return details.build(network, record["ids"])


def _described(variable: gum.DiscreteVariable) -> dict[str, Any]:
    described: dict[str, Any] = {"description": variable.description(), "kind": "labels"}
    if (kind := variable.varType()) == gum.VarType_DISCRETIZED:
        ticks = list(variable.asDiscretizedVar().ticks())
        described |= {"kind": "intervals", "numbers": ticks, "open_ended": variable.isEmpirical()}
    elif kind in _NUMBER_KINDS:
        numbers = [variable.numerical(i) for i in range(variable.domainSize())]
        described |= {"kind": _NUMBER_KINDS[kind], "numbers": numbers}
    return described


def _variable(name: str, states: tuple[str, ...], described: dict[str, Any]) -> gum.DiscreteVariable:
    heading, numbers = (name, described["description"]), described.get("numbers", [])
    match described["kind"]:
        case "intervals":
            return gum.DiscretizedVariable(*heading, numbers, described["open_ended"])
        case "range":
            return gum.RangeVariable(*heading, int(numbers[0]), int(numbers[-1]))
        case "integers":
            return gum.IntegerVariable(*heading, list(map(int, numbers)))
        case "numbers":
            return gum.NumericalDiscreteVariable(*heading, numbers)
    return gum.LabelizedVariable(*heading, states)

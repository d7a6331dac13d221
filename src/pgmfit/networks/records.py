"""A network as JSON-ready data, exactly. pyAgrum's own pickling reorders integer-like labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyagrum as gum

from pgmfit.networks.bayesnet import BayesNet
from pgmfit.networks.convert import build, structure_of, values_of
from pgmfit.networks.structure import Network, Structure, checked_structure

_NUMBER_KINDS = {gum.VarType_RANGE: "range", gum.VarType_INTEGER: "integers", gum.VarType_NUMERICAL: "numbers"}


class Details(NamedTuple):
    """What a `BayesNet` holds beyond a `Network`: properties, and each variable's description and kind."""

    properties: dict[str, str]
    variables: list[dict[str, Any]]

    @classmethod
    def of(cls, bn: gum.BayesNet) -> "Details":
        properties = {key: bn.property(key) for key in sorted(bn.properties())}
        return cls(properties, [_described(bn.variable(i)) for i in sorted(bn.nodes())])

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
        bn = build(network, list(map(_variable, structure.names, structure.states, self.variables)), ids)
        for key, value in self.properties.items():
            bn.setProperty(key, value)
        return bn


def to_record(network: Network, details: Details) -> dict[str, Any]:
    structure = network.structure
    return {
        "properties": details.properties,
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
    nodes = record["nodes"]
    structure = checked_structure(
        {node["name"]: node["states"] for node in nodes}, {node["name"]: node["parents"] for node in nodes}
    )
    tables = [np.array(node["table"], float).reshape(size) for node, size in zip(nodes, structure.sizes, strict=True)]
    details = Details(record["properties"], [node["variable"] for node in nodes])
    return Network(structure, np.concatenate(tables)), details


def pickled_network(bn: gum.BayesNet) -> dict[str, Any] | None:
    if not bn.size():
        return None
    structure = structure_of(bn)
    return {**to_record(Network(structure, values_of(bn, structure)), Details.of(bn)), "ids": sorted(bn.nodes())}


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

"""Networks whose wide noisy nodes hold effects, to and from those that hold tables."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pgmfit.networks.causes import Causes
from pgmfit.networks.structure import Network, Structure, check_size


def with_gates(structure: Structure, causes: Mapping[int, Causes]) -> Structure:
    """Of these noisy nodes, the wide ones become its gates."""
    gates = tuple((node, causes[node]) for node in sorted(causes) if causes[node].is_wide)
    return structure if gates == structure.gated else replace(structure, gated=gates)


def regated(network: Network, causes: Mapping[int, Causes]) -> Network:
    """The network with other gates. A node whose table is not that of its new gate comes as near as it can."""
    own, structure = network.structure, with_gates(network.structure, causes)
    if structure is own:
        return network
    check_size(structure, "This needs the whole table of a noisy node. Scores, queries and samples do not.")
    tables = []
    for node in range(len(own.names)):
        table, before, after = own.table(network.values, node), own.gates.get(node), structure.gates.get(node)
        if before and after and before != after:
            table = structure.table(structure.uniform, node)
        elif before != after:
            table = before.table(table) if before else causes[node].effects(table)
        tables.append(table)
    return Network(structure, np.concatenate(tables, axis=None))


def dense(network: Network) -> Network:
    """With a table for every node."""
    return regated(network, {})

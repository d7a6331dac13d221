"""One conditional distribution of a network, planned once, for any tables and with its slopes in them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pgmfit.core.types import Floats
from pgmfit.inference.chains import chains_of
from pgmfit.inference.circuit import Circuit, roots_of
from pgmfit.inference.families import logarithm
from pgmfit.inference.plan import Factors, plans
from pgmfit.inference.rows import OpenFamilies
from pgmfit.networks.structure import Network, Structure


class Conditional:
    """P(targets | evidence, do), where evidence is a likelihood per state and `forced` a state.

    A forced variable's table is left out. So is that of any variable with nothing asked or known below it, which
    sums to 1. Each likelihood becomes a factor, and so do the targets: their expected counts are the answer.
    """

    def __init__(
        self, structure: Structure, targets: Sequence[int], evidence: Mapping[int, Floats], forced: Mapping[int, int]
    ) -> None:
        known = {node: int(line.argmax()) for node, line in evidence.items() if np.count_nonzero(line) == 1} | dict(
            forced
        )
        soft = {node: line for node, line in evidence.items() if node not in known}
        needed = _needed(structure, {*targets, *evidence}, forced)
        tables = sorted(needed - forced.keys())
        settled = [node for node in tables if known.keys() >= set(structure.families[node])]
        tables = [node for node in tables if node not in settled]
        every = np.arange(structure.size)
        self._settled = [
            int(structure.table(every, node)[tuple(map(known.__getitem__, structure.families[node]))])
            for node in settled
        ]
        self.cells = self._used = np.concatenate([every[structure.span(node)] for node in tables])
        self._soft = logarithm(np.concatenate([np.zeros(0), *soft.values()]))
        self.size = math.prod(structure.cards[node] for node in targets)
        position = {node: i for i, node in enumerate(sorted(needed))}
        scopes = [*(structure.families[node] for node in tables), *((node,) for node in soft), targets]
        factors = Factors(
            tuple(structure.cards[node] for node in position),
            tuple(tuple(position[i] for i in scope) for scope in scopes),
        )
        codes = np.array([[known.get(node, -1)] for node in position], structure.code_type)
        ((_, plan),) = plans(factors, codes, lambda _: "this query")
        roots = roots_of(plan)[1]
        self._families = OpenFamilies(Circuit(plan, reused=True), roots, np.ones(len(roots)))

    def probabilities(self, tables: Floats) -> Floats | None:
        """Of the targets' joint states, the last target's changing fastest; None if the evidence is impossible."""
        found = self._expect(tables, np.zeros(self.size))
        return found[-1 - self.size : -1] if found[-1] > -np.inf and tables[self._settled].all() else None

    def slopes(self, tables: Floats, states: Sequence[int]) -> tuple[Floats, Floats]:
        """Those states' probabilities, and for each a line of its slopes in the logarithms of the tables."""
        whole, used = self._expect(tables, np.zeros(self.size)), len(self._used)
        probabilities, slopes = whole[-1 - self.size : -1][states], np.zeros((len(states), len(tables)))
        for line, state, probability in zip(slopes, states, probabilities):
            only = np.where(np.arange(self.size) == state, 0, -np.inf)
            line[self._used] = probability * (self._expect(tables, only)[:used] - whole[:used]) if probability else 0
        return probabilities, slopes

    def _expect(self, tables: Floats, targets: Floats) -> Floats:
        return self._families.expect(np.concatenate([logarithm(tables[self._used]), self._soft, targets]))


class GatedConditional(Conditional):
    """The same for a network with gates, by way of its chains."""

    def __init__(
        self, structure: Structure, targets: Sequence[int], evidence: Mapping[int, Floats], forced: Mapping[int, int]
    ) -> None:
        needed = _needed(structure, {*targets, *evidence}, forced)
        self._chains = chains_of(structure, tuple(node for node in structure.gates if node in needed - forced.keys()))
        evidence = dict(evidence)
        for node, links in self._chains.links.items():  # under a gate that is absent, every link is
            if node in evidence and not structure.gates[node].rising(evidence[node])[1:].any():
                evidence |= dict.fromkeys(links, evidence[node])
        super().__init__(self._chains.structure, targets, evidence, forced)
        self.cells = self._chains.original_cells(self._used)

    def probabilities(self, tables: Floats) -> Floats | None:
        return super().probabilities(self._chains.tables(tables))

    def slopes(self, tables: Floats, states: Sequence[int]) -> tuple[Floats, Floats]:
        probabilities, slopes = super().slopes(self._chains.tables(tables), states)
        return probabilities, self._chains.original_counts(slopes, tables)


def _needed(structure: Structure, asked: set[int], forced: Mapping[int, int]) -> set[int]:
    for node in reversed(structure.order):
        asked.update(structure.parents[node] if node in asked and node not in forced else ())
    return asked


def intervened(network: Network, forced: Mapping[int, int]) -> Network:
    """The network in which these nodes have no parents, and are sure to be in these states."""
    structure, values = network
    if structure.gates:
        chains = chains_of(structure, tuple(structure.gates))
        structure, values = chains.structure, chains.tables(values)
    parents = tuple(() if node in forced else listed for node, listed in enumerate(structure.parents))
    tables = [
        np.eye(1, card, forced[node])[0] if node in forced else values[structure.span(node)]
        for node, card in enumerate(structure.cards)
    ]
    return Network(Structure(structure.names, structure.states, parents), np.concatenate(tables))

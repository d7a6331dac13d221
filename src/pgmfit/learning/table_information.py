"""The information in a network's rows, in the coordinates of `Tangent`."""

from itertools import chain
from operator import methodcaller

import numpy as np

from pgmfit.core.display import progress
from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.learning.information import BATCH_CELLS, PROBES, Information
from pgmfit.learning.krylov import dense_power
from pgmfit.learning.model import Statistics
from pgmfit.learning.survey import effective_cases
from pgmfit.nodes.tangent import Tangent

ROOT_DIGITS = 4


class TableInformation(Information):
    """At the optimum under a prior."""

    def __init__(self, statistics: Statistics, cells: Ints, tangent: Tangent, pseudo: Floats) -> None:
        super().__init__(statistics, cells, len(pseudo))
        self.tangent, self._structure, self._log_tables = tangent, tangent.nodes.structure, logarithm(tangent.tables)
        # The prior scatters as unseen respondents would, so that no variance is zero.
        self._prior_squares = pseudo * statistics.sums.units(self._structure).of_the_unseen()

    def inflation(self) -> Floats:
        """Per coupled cell, its variance as a multiple of what complete, unweighted rows would leave."""
        structure, gates = self._structure, self._gates_apart()
        apart = (self.tangent.nodes.plain & ~self._statistics.sums.gapped(structure))[self.cells]
        in_gates = structure.cells_of(gates)[self.cells]
        found = np.ones(len(self.cells)) if (apart | in_gates).all() else self._probed_inflation(~in_gates)
        if gates:
            found[in_gates] = self._inflation_of_gates(gates)
        return np.where(apart, self._design_effects()[self.cells], found) if apart.any() else found

    def _gates_apart(self) -> list[int]:
        """Those whose errors owe nothing to other tables: no row lacks a parent, nor the gate above a child."""
        structure, nodes, missed = self._structure, self.tangent.nodes, self._statistics.sums.missed
        joined = missed & {*chain(*structure.parents)}
        return [
            node
            for node in (() if self._statistics.is_survey else structure.gates)
            if joined.isdisjoint(structure.families[node])
            and (nodes.plain[start := structure.offsets[node]] and nodes.free[start])
        ]

    def _inflation_of_gates(self, gates: list[int]) -> Floats:
        """Probes would need many steps here, since rows tell little of which cause was at work."""
        structure, tangent, found = self._structure, self.tangent, []
        flat = self._statistics.kept.sum(methodcaller("gate_covariances", self._log_tables, gates))
        for node, covariance in zip(gates, np.split(flat, np.cumsum([structure.sizes[node] ** 2 for node in gates]))):
            roots, shares = tangent.roots[structure.span(node)], np.sqrt(tangent.tables[structure.span(node)])
            rows, identity = np.arange(len(roots)) // structure.cards[node], np.eye(len(roots))
            inside = identity - np.equal.outer(rows, rows) * np.outer(shares, shares)
            left = identity - inside @ (covariance.reshape(identity.shape) / np.outer(roots, roots)) @ inside
            found.append((((inside @ dense_power(left, -0.5)) ** 2).sum(axis=1) + 1e-24) / (inside.diagonal() + 1e-24))
        return np.concatenate(found)

    def _design_effects(self) -> Floats:
        """The inflation in plain tables that have survey weights but no gaps, which has a closed form."""
        tangent, n = self.tangent, self._statistics.n_rows
        squares = self._statistics.sums.squares * n / max(n - 1, 1) + self._prior_squares
        cases = effective_cases(self._structure, tangent.totals * tangent.tables, squares)
        return np.divide(tangent.totals, cases, out=np.ones(len(cases)), where=np.isfinite(cases) & (cases > 0))

    def _probed_inflation(self, wanted: Bools) -> Floats:
        size, before, after = self._structure.size, 0.0, 0.0
        rng, count = np.random.default_rng(0), len(self.cells) if self.is_small else PROBES
        with progress("Measuring uncertainty", "probes", count) as advance:
            for batch in spans(count, min(BATCH_CELLS // size, 256 if self.is_small else 8)):
                probes = np.zeros((batch.stop - batch.start, size))
                shape = (len(probes), len(self.cells))
                probes[:, self.cells] = np.eye(*shape, batch.start) if self.is_small else rng.choice([-1, 1], shape)
                probes[:, self.cells[~wanted]] = 0
                probes = self.tangent.project(probes)
                errors = probes[:, self.cells] @ self.root if self.is_small else self.spread(probes)[:, self.cells]
                before, after = before + (probes[:, self.cells] ** 2).sum(axis=0), after + (errors**2).sum(axis=0)
                advance(len(probes))
        return (after + 1e-24) / (np.asarray(before) + 1e-24)  # a variable with one state has no variance at all

    def _work(self) -> float:
        statistics = self._statistics
        return statistics.sums.gaps.sum() + statistics.is_survey * statistics.n_rows * len(statistics.sums.gaps) / 4

    def _left(self, vectors: Floats) -> Floats:
        return vectors - self._through_rows("count_covariance", vectors) if self._statistics.n_open else vectors.copy()

    def _scatter(self, vectors: Floats) -> Floats:
        tangent, n = self.tangent, self._statistics.n_rows
        inside = tangent.project(vectors)
        priors = tangent.project(inside * self._prior_squares / tangent.roots**2)
        return vectors - inside + priors + self._through_rows("score_scatter", vectors) * n / max(n - 1, 1)

    def _through_rows(self, method: str, vectors: Floats) -> Floats:
        tangent = self.tangent
        directions = tangent.project(vectors) / tangent.roots
        return tangent.project(
            self._statistics.kept.sum(methodcaller(method, self._log_tables, directions)) / tangent.roots
        )

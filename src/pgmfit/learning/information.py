"""The one source of a network's uncertainty: the information in its rows.

Errors are measured in the coordinates of `Tangent`, in which complete, unweighted rows would leave independent errors
of variance 1. Gaps take away a share L of the information (Louis's identity), so the covariance is inverse(I - L).
Under survey weights it is that inverse on both sides of the scatter of the rows' scores. Both L and the scatter are
known by their products, each of which costs one E-step, wherever the rows lie.
"""

from functools import cached_property
from operator import methodcaller

import numpy as np

from pgmfit.core.display import progress
from pgmfit.core.threads import spans
from pgmfit.core.types import Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.learning.krylov import dense_power, power
from pgmfit.learning.model import Statistics
from pgmfit.learning.survey import effective_cases
from pgmfit.nodes.model import Tangent

ROOT_DIGITS = 4
_PROBES = 32
_PROBE_STEPS = 8
"""About what Lanczos' method takes for each."""
_MOST_DENSE_CELLS = 1500
_MOST_DENSE_WORK = 3e8
"""Cells times the rows' gaps: a few seconds."""
_BATCH_CELLS = 2**20


class Information:
    """About the coupled `cells`, at the optimum under a prior. Vectors are lines over all cells."""

    def __init__(self, statistics: Statistics, cells: Ints, tangent: Tangent, pseudo: Floats) -> None:
        self._statistics, self.cells, self.tangent = statistics, cells, tangent
        self._structure, self._log_tables = tangent.nodes.structure, logarithm(tangent.tables)
        # The prior scatters as unseen respondents would, so that no variance is zero.
        self._prior_squares = pseudo * statistics.sums.units(self._structure).of_the_unseen()

    @property
    def is_small(self) -> bool:
        """Whether the whole matrix costs no more than probing it, or little anyway."""
        statistics, size = self._statistics, len(self.cells)
        work = statistics.sums.gaps.sum() + statistics.is_survey * statistics.n_rows * len(statistics.sums.gaps) / 4
        return size <= _PROBES * _PROBE_STEPS or (size <= _MOST_DENSE_CELLS and size * work <= _MOST_DENSE_WORK)

    def spread(self, noise: Floats) -> Floats:
        """Errors with the right covariance, from independent ones."""
        if not self._statistics.is_survey:
            return power(self._left, -0.5, noise)
        return power(self._left, -1, power(self._scatter, 0.5, noise))

    def weigh(self, slopes: Floats) -> Floats:
        """The transpose of `spread`. Its squares add up to the variance of something with these slopes."""
        if not self._statistics.is_survey:
            return self.spread(slopes)
        return power(self._scatter, 0.5, power(self._left, -1, slopes))

    @cached_property
    def root(self) -> Floats:
        """The covariance's symmetric root, among the coupled cells."""
        size, lefts, scatters = self._structure.size, [], []
        with progress("Measuring uncertainty", "cells", len(self.cells)) as advance:
            for batch in spans(len(self.cells), min(_BATCH_CELLS // size, 128)):
                units = np.equal.outer(self.cells[batch], np.arange(size)).astype(float)
                lefts.append(self._left(units)[:, self.cells])
                scatters += [self._scatter(units)[:, self.cells]] if self._statistics.is_survey else []
                advance(len(units))
        if not scatters:
            return dense_power(np.concatenate(lefts), -0.5)
        inverse = dense_power(np.concatenate(lefts), -1)
        return dense_power(inverse @ np.concatenate(scatters) @ inverse, 0.5)

    def inflation(self) -> Floats:
        """Per coupled cell, its variance as a multiple of what complete, unweighted rows would leave."""
        apart = (self.tangent.nodes.plain & ~self._statistics.sums.gapped(self._structure))[self.cells]
        found = np.ones(len(self.cells)) if apart.all() else self._probed_inflation()
        return np.where(apart, self._design_effects()[self.cells], found) if apart.any() else found

    def _design_effects(self) -> Floats:
        """The inflation in plain tables that have survey weights but no gaps, which has a closed form."""
        tangent, n = self.tangent, self._statistics.n_rows
        squares = self._statistics.sums.squares * n / max(n - 1, 1) + self._prior_squares
        cases = effective_cases(self._structure, tangent.totals * tangent.tables, squares)
        return np.divide(tangent.totals, cases, out=np.ones(len(cases)), where=np.isfinite(cases) & (cases > 0))

    def _probed_inflation(self) -> Floats:
        size, before, after = self._structure.size, 0.0, 0.0
        rng, count = np.random.default_rng(0), len(self.cells) if self.is_small else _PROBES
        with progress("Measuring uncertainty", "probes", count) as advance:
            for batch in spans(count, min(_BATCH_CELLS // size, 256 if self.is_small else 8)):
                probes = np.zeros((batch.stop - batch.start, size))
                shape = (len(probes), len(self.cells))
                probes[:, self.cells] = np.eye(*shape, batch.start) if self.is_small else rng.choice([-1, 1], shape)
                probes = self.tangent.project(probes)
                errors = probes[:, self.cells] @ self.root if self.is_small else self.spread(probes)[:, self.cells]
                before, after = before + (probes[:, self.cells] ** 2).sum(axis=0), after + (errors**2).sum(axis=0)
                advance(len(probes))
        return (after + 1e-24) / (np.asarray(before) + 1e-24)  # a variable with one state has no variance at all

    def _left(self, vectors: Floats) -> Floats:
        """Times I - L."""
        return vectors - self._through_rows("count_covariance", vectors) if self._statistics.n_open else vectors.copy()

    def _scatter(self, vectors: Floats) -> Floats:
        """Times the scores' scatter."""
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

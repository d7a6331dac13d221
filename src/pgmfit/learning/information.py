"""The one source of uncertainty beside gaps and survey weights: the information in a fit's rows.

Errors are measured in coordinates in which complete, unweighted rows would leave independent errors of variance 1.
Gaps take away a share L of the information (Louis's identity), so the covariance is inverse(I - L). Under survey
weights it is that inverse on both sides of the scatter of the rows' scores. Both L and the scatter are known by their
products, each of which costs one E-step, wherever the rows lie.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from pgmfit.core.display import progress
from pgmfit.core.threads import spans
from pgmfit.core.types import Floats, Ints
from pgmfit.learning.krylov import dense_power, power
from pgmfit.learning.model import Statistics

PROBES = 32
BATCH_CELLS = 2**20
_PROBE_STEPS = 8
"""About what Lanczos' method takes for each."""
_MOST_DENSE_CELLS = 1500
_MOST_DENSE_WORK = 3e8
"""Cells times the work of an E-step: a few seconds."""


class Information(ABC):
    """About the coupled `cells` among `size` coordinates. Vectors are lines over all of them."""

    def __init__(self, statistics: Statistics, cells: Ints, size: int) -> None:
        self._statistics, self.cells, self.size = statistics, cells, size

    @cached_property
    def is_small(self) -> bool:
        """Whether the whole matrix costs no more than probing it, or little anyway."""
        count = len(self.cells)
        return count <= PROBES * _PROBE_STEPS or (
            count <= _MOST_DENSE_CELLS and count * self._work() <= _MOST_DENSE_WORK
        )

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
        lefts, scatters = [], []
        with progress("Measuring uncertainty", "cells", len(self.cells)) as advance:
            for batch in spans(len(self.cells), min(BATCH_CELLS // self.size, 128)):
                units = np.equal.outer(self.cells[batch], np.arange(self.size)).astype(float)
                lefts.append(self._left(units)[:, self.cells])
                scatters += [self._scatter(units)[:, self.cells]] if self._statistics.is_survey else []
                advance(len(units))
        if not scatters:
            return dense_power(np.concatenate(lefts), -0.5)
        inverse = dense_power(np.concatenate(lefts), -1)
        return dense_power(inverse @ np.concatenate(scatters) @ inverse, 0.5)

    @abstractmethod
    def _work(self) -> float:
        """Of an E-step, as so many gaps of a discrete network."""

    @abstractmethod
    def _left(self, vectors: Floats) -> Floats:
        """Times I - L."""

    @abstractmethod
    def _scatter(self, vectors: Floats) -> Floats:
        """Times the scores' scatter."""

"""How many complete cases a set of rows with gaps is worth, for each probability."""

from dataclasses import dataclass

import numpy as np

from pgmfit.core.progress import progress
from pgmfit.core.types import Bools, Floats
from pgmfit.inference.cells import logarithm
from pgmfit.inference.queries import OpenFamilies
from pgmfit.learning.em import Problem, maximise
from pgmfit.learning.estimate import MAX_ITER, TOL
from pgmfit.networks.structure import Structure
from pgmfit.readers.scan import Kept, Spool

_MOST_CELLS = 3000
_MOST_WORK = 6e9
"""Cells times the bytes of one E-step: about ten seconds."""
_MOST_BYTES = 2**25
_NUDGE = 1e-6


@dataclass
class Information:
    """The open families, kept so that their information can be measured if intervals are ever asked for."""

    structure: Structure
    observed: Floats
    steps: list[OpenFamilies]
    tables: Floats
    free: Bools

    def cases(self) -> Floats:
        """Per cell, the number of complete cases that would give the same variance, by Louis's identity.

        It is taken at the optimum under half a count per cell, which is never on the boundary.
        """
        structure, free = self.structure, self.free
        problem = Problem(structure, self.observed, np.full(structure.size, 0.5), Spool(self.steps), free)
        start = np.where(free, 0.99 * self.tables + 0.01 * structure.uniform, self.tables)
        with progress("Measuring uncertainty", "steps") as advance:
            point = maximise(
                problem, start, TOL * max(self.observed.sum() / len(structure.names), 1), MAX_ITER, advance
            ).best
            # The slope of the expected counts in the log-probabilities is their covariance given the data.
            log_tables = logarithm(point.tables)
            centre, covariance = problem.expect(log_tables)[:-1], np.zeros((structure.size,) * 2)
            for cell in np.flatnonzero(free):
                nudged = log_tables.copy()
                nudged[cell] += _NUDGE
                covariance[cell] = (problem.expect(nudged)[:-1] - centre) * free / _NUDGE
                advance(1)
        tables = np.where(free, point.tables, structure.uniform)
        totals = structure.row_totals(point.counts + 0.5)
        # In these coordinates the complete data's information is a projection, and `lost` is its missing share.
        for _ in range(2):
            covariance = ((covariance - tables * structure.row_totals(covariance)) / np.sqrt(totals * tables)).T
        lost, directions = np.linalg.eigh((covariance + covariance.T) / 2)
        lost = np.clip(lost, 0, 1 - 1e-9)
        inflation = 1 + directions**2 @ (lost / (1 - lost)) / np.maximum(1 - tables, 1e-12)
        return np.maximum(totals / inflation - 0.5 / structure.uniform, 0)


def information(structure: Structure, observed: Floats, steps: Kept, tables: Floats, free: Bools) -> Information | None:
    """None where measuring would take too long, or the steps are not in this process's memory."""
    if not isinstance(steps, Spool) or not len(steps) or structure.size > _MOST_CELLS:
        return None
    if steps.nbytes > min(_MOST_BYTES, _MOST_WORK / structure.size):
        return None
    return Information(structure, observed, list(steps), tables, free)

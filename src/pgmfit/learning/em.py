"""Expectation-maximisation with SQUAREM acceleration, safeguarded so that the objective never falls."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from pgmfit.core.types import Bools, Floats
from pgmfit.inference.cells import logarithm
from pgmfit.networks.structure import Structure
from pgmfit.readers.scan import Kept


class Point(NamedTuple):
    """One E-step and the M-step that follows it."""

    tables: Floats
    objective: float
    counts: Floats
    improved: Floats


class Run(NamedTuple):
    best: Point
    converged: bool
    n_iter: int
    trace: list[float]


@dataclass
class Problem:
    """Maximise the log-likelihood of what was observed, plus sum(pseudo * log(tables))."""

    structure: Structure
    known: Floats
    """The counts that need no inference."""
    pseudo: Floats
    steps: Kept
    free: Bools
    """The cells to learn; the others keep the values that they start with."""

    def expect(self, log_tables: Floats) -> Floats:
        """The expected counts of the families with gaps, followed by their log-likelihood."""
        return self.steps.sum(methodcaller("expect", log_tables))

    def step(self, tables: Floats) -> Point:
        log_tables = logarithm(tables)
        expected = self.expect(log_tables)
        counts = self.known + expected[:-1]
        # A fixed zero that complete rows contradict would only add a constant -inf.
        terms = self.known + self.pseudo * self.free
        scored = (terms > 0) & (self.free | (tables > 0))
        objective = float(expected[-1] + (terms[scored] * log_tables[scored]).sum())
        improved = np.where(self.free, self.structure.normalised(counts + self.pseudo), tables)
        return Point(tables, objective, counts, improved)


def maximise(problem: Problem, start: Floats, least_gain: float, max_iter: int, advance: Callable[[int], None]) -> Run:
    """Run until a plain step gains no more than `least_gain`.

    Each round takes a plain step, leaps along the curve through the last three points, and takes a plain
    step from there. The leap is kept only if that ends higher.
    """
    best, n_iter, reach = problem.step(start), 1, 4.0
    trace = [best.objective]

    def step(tables: Floats) -> Point:
        nonlocal n_iter
        n_iter += 1
        advance(1)
        return problem.step(tables)

    while n_iter < max_iter:
        before, after = best, step(best.improved)
        if after.objective >= before.objective:  # only rounding can make it lower
            best = after
            trace.append(best.objective)
        if after.objective - before.objective <= least_gain:
            return Run(best, True, n_iter, trace)
        if n_iter + 2 <= max_iter:
            tables, length = _leap(problem, before, after, reach)
            landed = step(step(tables).improved)
            if landed.objective >= best.objective:
                best = landed
                trace.append(best.objective)
                reach *= 4 if length == reach else 1
            else:
                reach = max(1.0, length / 4)
    return Run(best, False, n_iter, trace)


def _leap(problem: Problem, before: Point, after: Point, reach: float) -> tuple[Floats, float]:
    """Extrapolated tables, and the length of the leap; at length 1 they are those of a plain step.

    It works on square roots. Any real vector squares to valid probabilities, and distances between roots,
    weighted by the cases in each row, are the ones that the likelihood feels.
    """
    first, second, third = np.sqrt([before.tables, after.tables, after.improved])
    slope, bend = second - first, third - 2 * second + first
    cases = problem.structure.row_totals(after.counts + problem.pseudo)
    ratio = (cases * slope**2).sum() / max((cases * bend**2).sum(), 1e-200)
    length = float(np.clip(np.sqrt(ratio), 1, reach))
    tables = problem.structure.normalised((first + 2 * length * slope + length**2 * bend) ** 2)
    return np.where(problem.free, tables, after.tables), length

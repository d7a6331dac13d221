"""The maximum-likelihood precision matrix for a correlation matrix and a graph, with its certificate."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pgmfit.core.display import progress
from pgmfit.core.types import Bools, Floats, Ints
from pgmfit.gaussian.chordal import check_cliques, peel
from pgmfit.gaussian.linalg import SINGULAR, Candidate, Pattern, SingularError, assess, check_room, cholesky, runaways
from pgmfit.gaussian.sweeps import Sweeper

_NEWTON_POLISHES = 4000
"""Up to this many free entries, Newton's method finishes a fit on which sweeps crawl."""
_NEWTON_DECIDES = 500
"""Up to this many, it also settles whether an estimate exists where sweeps cannot."""
_PROVEN_GAP = 0.01
"""Where no estimate exists, a huge matrix can still match the sample closely, but not with a small gap."""
_PLAIN_SWEEPS = 100
"""Sweeps that are always tried before Newton's method, and after which a small problem's ridge is left to it."""
_RIDGE_SWEEPS = 1200
"""After these, a ridge that still cannot go is taken to show that no estimate exists."""
_SWEEPS_PER_RIDGE = 300
_LOOK_EVERY = 10
"""Sweeps between two looks at whether the ridge can go. A look costs a Cholesky factor, about as much as that."""
_EARLY_LOOKS = (1, 3)
"""Most ridges can go at once."""
_SMALL = 200
_SMALL_ERROR_PER_CHANGE = 0.1
"""Up to so many variables the true error costs little to compute, so it is computed ten times sooner."""
_LEAST_CHANGE = 1e-13
"""Rounding keeps the slopes changing by about this much for ever."""
_BACK_OFF = 1.5
_STALLED = 1e6
"""After each miss the next look waits for a change that much smaller; at this factor, sweeps have stalled."""


class Solution(NamedTuple):
    fit: Candidate
    gap: float
    n_iter: int

    def meets(self, tol: float) -> bool:
        return self.fit.error <= tol and self.gap < np.inf


def parts(adjacency: Bools) -> list[Ints]:
    """The variables of each connected part of the graph."""
    size = len(adjacency)
    rows, columns = np.divmod(np.flatnonzero(adjacency), size)
    graph = csr_array((np.ones(len(rows)), columns, np.searchsorted(rows, np.arange(size + 1))), (size, size))
    labels = connected_components(graph, connection="strong")[1]
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def submatrix(matrix: np.ndarray, members: Ints) -> np.ndarray:
    """The rows and columns of some variables, in rising order; the matrix itself if that is all of them."""
    return matrix if len(members) == len(matrix) else matrix.take(members, 0).take(members, 1)


def solve(sample: Floats, adjacency: Bools, tol: float, max_iter: int) -> Solution:
    solved = []
    with progress("Fitting", "sweeps") as advance:
        for members in parts(adjacency):
            part = _Part(submatrix(sample, members), submatrix(adjacency, members), tol, max_iter, advance)
            try:
                solved.append((members, part.solve()))
            except SingularError as error:
                raise SingularError(members[error.variables], error.evidence) from None
    if len(solved) == 1:
        return solved[0][1]
    precision, covariance = np.zeros(sample.shape), np.zeros(sample.shape)
    for members, (fit, _, _) in solved:
        precision[np.ix_(members, members)], covariance[np.ix_(members, members)] = (fit.precision, fit.covariance)
    fits, gaps, counts = zip(*(solution for _, solution in solved))
    whole = Candidate(precision, covariance, sum(f.log_determinant for f in fits), max(f.error for f in fits))
    return Solution(whole, sum(gaps), max(counts))


class _Part:
    """One connected part: the closed form as far as it goes, then sweeps, then Newton if they crawl."""

    def __init__(
        self, sample: Floats, adjacency: Bools, tol: float, max_iter: int, advance: Callable[[int], None]
    ) -> None:
        self.sample, self.adjacency, self.pattern = sample, adjacency, Pattern.of(adjacency)
        self.tol, self.max_iter, self.advance, self.n_iter = tol, max_iter, advance, 0

    def solve(self) -> Solution:
        rows, columns = self.pattern
        if len(tight := np.flatnonzero((rows != columns) & (1 - self.sample[self.pattern] ** 2 < SINGULAR))):
            raise SingularError(np.array([rows[tight[0]], columns[tight[0]]]), "clique")
        self.peeled, self.core = peel(self.sample, self.adjacency)
        if not len(self.core):
            solution = self._certified(self._assess(np.zeros((0, 0))))
        else:
            try:
                solution = self._iterate(submatrix(self.sample, self.core), submatrix(self.adjacency, self.core))
            except SingularError as error:
                raise SingularError(self.core[error.variables], error.evidence) from None
        if solution is None:
            raise SingularError(np.arange(len(self.sample)), "search")
        return solution

    def _iterate(self, sample: Floats, adjacency: Bools) -> Solution | None:
        sweeper, pattern = Sweeper(sample, adjacency), Pattern.of(adjacency)
        entries = len(pattern.rows)
        if self._remove_ridge(sweeper, sample, adjacency, pattern):
            # Sweeps go on for about as long as Newton's method would take in all.
            patience = _PLAIN_SWEEPS + entries**2 // (3 * len(sample)) if entries <= _NEWTON_POLISHES else self.max_iter
            if solution := self._sweep_to_tolerance(sweeper, patience):
                return solution
        elif entries > _NEWTON_DECIDES and self.n_iter < self.max_iter:
            raise SingularError(runaways(sweeper.precision()), "search")
        precision = sweeper.precision()
        steps = newton(sample, pattern, precision) if entries <= _NEWTON_POLISHES else iter(())
        while self._another_step() and (better := next(steps, None)) is not None:
            precision = better
            if solution := self._finished(self._assess(precision)):
                return solution
        solution = self._certified(self._assess(precision) or self._assess(np.eye(len(sample))))
        if sweeper.ridge and self.n_iter < self.max_iter and solution and solution.gap >= _PROVEN_GAP:
            raise SingularError(runaways(precision), "search")
        return solution

    def _remove_ridge(self, sweeper: Sweeper, sample: Floats, adjacency: Bools, pattern: Pattern) -> bool:
        """Follow the fit as the ridge shrinks, until it can go or the fit proves that it cannot."""
        first, last_step = True, _PLAIN_SWEEPS if len(pattern.rows) <= _NEWTON_DECIDES else _RIDGE_SWEEPS
        while sweeper.ridge:
            for sweep in range(1, _SWEEPS_PER_RIDGE + 1):
                if not self._another_step() or sweeper.sweep() == np.inf:
                    return False
                if (sweep in _EARLY_LOOKS or sweep % _LOOK_EVERY == 0) and sweeper.try_ridge(0):
                    return True
                if sweep == _LOOK_EVERY and first:
                    check_cliques(sample, adjacency)
                if sweep % _LOOK_EVERY == 0 and cholesky(precision := sweeper.precision()) is not None:
                    check_room(precision, sample, pattern)
                    break
            first = False
            if self.n_iter > last_step or not sweeper.shrink_ridge():
                return False
        return True

    def _sweep_to_tolerance(self, sweeper: Sweeper, patience: int) -> Solution | None:
        """The change in a sweep only says when the true error is worth computing."""
        error_per_change = _SMALL_ERROR_PER_CHANGE if len(self.sample) <= _SMALL else 1.0
        for _ in range(patience):
            if not self._another_step() or (change := sweeper.sweep()) == np.inf:
                break
            if change * error_per_change <= max(self.tol, _LEAST_CHANGE):
                fit = self._assess(sweeper.precision())
                if (solution := self._finished(fit)) or error_per_change > _STALLED:
                    return solution
                error_per_change = max(
                    _BACK_OFF * error_per_change, fit.error / max(change, np.finfo(float).eps) if fit else 0
                )
        return None

    def _another_step(self) -> bool:
        if allowed := self.n_iter < self.max_iter:
            self.n_iter += 1
            self.advance(1)
        return allowed

    def _assess(self, core_precision: Floats) -> Candidate | None:
        if len(self.core) == len(self.sample):
            return assess(core_precision, self.sample, self.pattern)
        precision = self.peeled.copy()
        precision[np.ix_(self.core, self.core)] += core_precision
        return assess(precision, self.sample, self.pattern)

    def _certified(self, fit: Candidate | None) -> Solution | None:
        return fit and Solution(fit, fit.gap(self.sample, self.pattern), self.n_iter)

    def _finished(self, fit: Candidate | None) -> Solution | None:
        solution = self._certified(fit) if fit and fit.error <= self.tol else None
        return solution if solution and solution.gap < _PROVEN_GAP else None


def newton(sample: Floats, pattern: Pattern, start: Floats) -> Iterator[Floats]:
    """Ever better precision matrices, until rounding stops all progress."""
    size, halves, target = len(sample), pattern.halves, sample[pattern]

    def loss(candidate: Candidate) -> float:
        return pattern.trace(candidate.precision, sample) - candidate.log_determinant

    current = assess(start, sample, pattern) or assess(np.eye(size), sample, pattern)
    while current:
        yield current.precision
        check_room(current.precision, sample, pattern)
        information = pattern.information(current.covariance)
        information[np.diag_indices(len(target))] *= 1 + 1e-14
        if (factor := cholesky(information)) is None:
            return
        gradient = halves * (current.covariance[pattern] - target)
        direction = cho_solve((factor, True), gradient, check_finite=False)
        promise, last, current = float(gradient @ direction), current, None
        for length in 0.5 ** np.arange(30):
            values = last.precision[pattern] + length * direction
            trial = assess(pattern.fill(np.zeros((size, size)), values), sample, pattern)
            # Close to the optimum the loss changes by less than its rounding, but the error still shows.
            if trial and (
                loss(trial) < loss(last) - 0.1 * length * promise
                if promise > 1e-4
                else trial.error < (1 - 0.1 * length) * last.error
            ):
                current = trial
                break

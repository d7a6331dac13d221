"""A plan compiled to sparse sums, and run: forward for likelihoods, backward for expected counts.

All values are logarithms, so nothing underflows and -inf means exactly impossible. They live in one array:
the factors' tables, then every bucket's messages.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.inference.plan import Bucket, Plan, compact

_FLOOR = -1e300
_SMALL_STEP = 2**13
"""A step with fewer additions than this spends most of its time in calls."""


@dataclass
class _Step:
    """One bucket, or several. Its inputs are vectors over the variable's states; each message cell adds up some."""

    inputs: Ints
    """The addresses of the input vectors, a row for each."""
    pointers: Ints
    chosen: Ints
    """With `pointers`, the inputs of each message cell, as a compressed sparse matrix."""
    messages: slice | Ints

    @cached_property
    def matrices(self) -> tuple[Any, Any]:
        from scipy.sparse import csr_array

        shape = (len(self.pointers) - 1, len(self.inputs))
        matrix = csr_array((np.ones(len(self.chosen)), self.chosen, self.pointers), shape)
        return matrix, matrix.T

    def scores(self, values: Floats) -> Floats:
        """A line per state of the variable, and a column per message cell."""
        return np.ascontiguousarray((self.matrices[0] @ values.take(self.inputs)).T)


class Circuit:
    """The sums that a plan describes, for any values of the factors.

    It has a step per bucket, unless it is `reused`: then small ones are joined, and it cannot `maximise`.
    """

    def __init__(self, plan: Plan, *, reused: bool = False) -> None:
        self.n_cells = plan.factors.offsets[-1] + (plan.own.size if plan.own else 0)
        self.steps = [_compile(bucket, plan.factors.cards) for bucket in plan.buckets]
        self.n_values = plan.buckets[-1].messages.addresses.stop if plan.buckets else self.n_cells
        if reused:
            self.steps = [_joined(group) for group in _side_by_side(plan.buckets, self.steps)]

    @property
    def nbytes(self) -> int:
        return sum(step.inputs.nbytes + step.pointers.nbytes + 3 * step.chosen.nbytes for step in self.steps)

    def forward(self, log_tables: Floats, conditionals: list[Floats] | None = None) -> Floats:
        """All values. `conditionals` receives each variable's distribution given its bucket's others."""
        values = self._start(log_tables)
        for step in self.steps:
            scores = step.scores(values)
            top = np.maximum(scores.max(axis=0), _FLOOR)
            scores -= top
            totals = np.exp(scores, out=scores).sum(axis=0)
            values[step.messages] = logarithm(totals) + top
            if conditionals is not None:
                scores /= np.maximum(totals, 1)  # a total is at least 1, or 0 if impossible
                conditionals.append(scores)
        return values

    def backward(self, conditionals: list[Floats], roots: Ints, weights: Floats) -> Floats:
        """The expected count of each table cell, when the roots stand for so many cases."""
        flows = np.zeros(self.n_values)
        flows[roots] = weights
        for step, shares in zip(self.steps[::-1], conditionals[::-1]):
            np.add.at(flows, step.inputs.ravel(), (step.matrices[1] @ (shares * flows[step.messages]).T).ravel())
        return flows[: self.n_cells].copy()

    def maximise(self, plan: Plan, log_tables: Floats, codes: Codes, summed: Container[int] = ()) -> Floats:
        """Fill the gaps in `codes` with each row's most probable completion; return all values.

        The `summed` variables are no part of it, and must come first in the plan.
        """
        values, choices = self._start(log_tables), []
        for bucket, step in zip(plan.buckets, self.steps):
            scores = step.scores(values)
            values[step.messages] = np.logaddexp.reduce(scores) if bucket.variable in summed else scores.max(axis=0)
            choices.append(scores.argmax(axis=0))
        for bucket, best in zip(plan.buckets[::-1], choices[::-1]):
            messages = bucket.messages
            cells = messages.starts[messages.cases] - messages.addresses.start
            for other, strides in zip(messages.variables, messages.strides):
                cells += codes[other, messages.rows] * strides[messages.cases]
            codes[bucket.variable, messages.rows] = best[cells]
        return values

    def _start(self, log_tables: Floats) -> Floats:
        values = np.empty(self.n_values)
        values[: self.n_cells] = log_tables
        return values


def roots_of(plan: Plan) -> tuple[Ints, Ints]:
    """Pairs of a row and an address. A row's values there add up to the log-likelihood of its open families."""
    rows: list[Ints] = [np.zeros(0, np.intp)]
    addresses = rows.copy()
    if plan.own:
        own_rows, cells = plan.own.constants()
        rows, addresses = [own_rows], [plan.factors.offsets[-1] + cells]
    for bucket in plan.buckets:
        messages = bucket.messages
        final = np.flatnonzero(messages.strides.sum(axis=0)[messages.cases] == 0)
        rows.append(messages.rows[final])
        addresses.append(messages.starts[messages.cases[final]])
    return np.concatenate(rows), np.concatenate(addresses)


def _side_by_side(buckets: list[Bucket], steps: list[_Step]) -> list[list[_Step]]:
    """Groups that can run in this order. Small steps share one if they have the same depth and number of states."""
    depths: dict[range, int] = {}
    groups = defaultdict(list)
    for number, (bucket, step) in enumerate(zip(buckets, steps), 1):
        depth = 1 + max(depths.get(given.source.addresses, 0) for given in bucket.inputs)
        depths[bucket.messages.addresses], states = depth, step.inputs.shape[1]
        groups[depth, states, 0 if len(step.chosen) * states < _SMALL_STEP else number].append(step)
    return [groups[key] for key in sorted(groups)]


def _joined(steps: list[_Step]) -> _Step:
    if len(steps) == 1:
        return steps[0]
    fan_ins = np.concatenate([[0], *(np.diff(step.pointers) for step in steps)])
    firsts = accumulate((len(step.inputs) for step in steps), initial=0)
    return _Step(
        np.concatenate([step.inputs for step in steps]),
        np.cumsum(fan_ins, dtype=np.int32),
        np.concatenate([step.chosen + first for step, first in zip(steps, firsts)]),
        np.r_[tuple(step.messages for step in steps)],
    )


def _compile(bucket: Bucket, cards: tuple[int, ...]) -> _Step:
    messages, sizes = bucket.messages, bucket.sizes
    first_cells = (messages.starts - messages.addresses.start).astype(np.int32)
    n_cells = len(messages.addresses)
    # The state that each message cell stands for, per variable; arbitrary where a case lacks the variable.
    within = np.arange(n_cells, dtype=np.int32) - np.repeat(first_cells, sizes)
    states = {
        other: (within // np.repeat(np.maximum(strides, 1).astype(np.int32), sizes) % cards[other]).astype(np.int16)
        for other, strides in zip(messages.variables, messages.strides)
    }
    fan_in = np.bincount(np.concatenate([given.receivers for given in bucket.inputs]), minlength=len(sizes))
    pointers = np.zeros(n_cells + 1, np.int32)
    np.cumsum(np.repeat(fan_in, sizes), out=pointers[1:])
    chosen, filled = np.empty(pointers[-1], np.int32), pointers[:-1].copy()
    inputs, n_inputs = [], 0
    for source, receivers, cases in bucket.inputs:
        lengths = sizes[receivers]
        cells = np.repeat(first_cells[receivers] - np.cumsum(lengths) + lengths, lengths)
        cells += np.arange(len(cells))
        addresses = np.repeat(source.starts[cases] - source.addresses.start, lengths)
        for other, strides in zip(source.variables, source.strides[:, cases]):
            if other == bucket.variable:
                along = source.addresses.start + strides[0] * np.arange(cards[other])
            elif other in states and strides.any():
                addresses += states[other][cells] * np.repeat(strides, lengths)
        positions, distinct = compact(addresses, len(source.addresses))
        chosen[filled[cells]] = positions + n_inputs
        filled[cells] += 1
        inputs.append(distinct[:, None] + along)
        n_inputs += len(distinct)
    return _Step(np.concatenate(inputs), pointers, chosen, slice(messages.addresses.start, messages.addresses.stop))

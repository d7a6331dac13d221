"""Planning bucket elimination for many rows at once, each with its own gaps.

A variable's bucket holds only the rows in which it is unknown, and in each of them only the neighbours
that are unknown too: observed cells cut the graph. Rows that bring the same inputs to a bucket share one
*case*, so equal rows, and equal parts of different rows, are computed once. The plan knows every table's
size, and allocates none.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core.errors import TooCostlyError
from pgmfit.core.limits import MAX_INFERENCE_CELLS
from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Codes, Floats, Ints
from pgmfit.networks.structure import Structure

BATCH_CELLS = 2**23
"""Cells in one plan, unless a single row needs more."""

_BATCH_GAPS = 2**20


@dataclass(frozen=True)
class Factors:
    """The scopes of tables that lie one after another in a flat array."""

    cards: tuple[int, ...]
    scopes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, *structures: Structure) -> "Factors":
        """The families of one network, or of several over the same variables."""
        return cls(structures[0].cards, sum((structure.families for structure in structures), ()))

    @cached_property
    def offsets(self) -> list[int]:
        sizes = (math.prod(self.cards[variable] for variable in scope) for scope in self.scopes)
        return list(accumulate(sizes, initial=0))


@lru_cache(maxsize=16)
def elimination_order(factors: Factors, variables: tuple[int, ...]) -> Sequence[int]:
    """The order that pyAgrum's triangulation finds when only `variables` are unknown.

    pyAgrum weighs the number of states only for a network. So each scope becomes a child of its
    variables with a single state, which ties them together in the moral graph and adds no weight.
    """
    bn, ids = gum.BayesNet(), {variable: i for i, variable in enumerate(variables)}
    for variable, i in ids.items():
        bn.add(gum.RangeVariable(str(i), "", 1, factors.cards[variable]), i)
    ties = {frozenset(ids[variable] for variable in scope if variable in ids) for scope in factors.scopes}
    for child, tie in enumerate(sorted(sorted(tie) for tie in ties if len(tie) > 1), len(ids)):
        bn.add(gum.RangeVariable(str(child), "", 1, 1), child)
        for parent in tie:
            bn.addArc(parent, child)
    return [variables[i] for i in gum.JunctionTreeGenerator().eliminationOrder(bn) if i < len(variables)]


class Slices(NamedTuple):
    """Tables that differ from row to row: slices of one factor, or the messages of one bucket.

    In case `c`, the entry for given states is at `starts[c] + sum(state * strides[:, c])`. The strides have a
    line per variable, in the order of elimination, and are 0 for a variable that the case does not have.
    """

    variables: list[int]
    strides: Ints
    starts: Ints
    addresses: range
    rows: Ints
    cases: Ints
    """The case of each of `rows`."""


class Input(NamedTuple):
    """What one source gives to a bucket: for some of the bucket's cases, one of its own."""

    source: Slices
    receivers: Ints
    cases: Ints


class Bucket(NamedTuple):
    variable: int
    inputs: list[Input]
    messages: Slices
    sizes: Ints
    """The length of each case's message."""


class Plan(NamedTuple):
    factors: Factors
    buckets: list[Bucket]
    cost: float
    """Cells to visit."""
    own: "OwnFactors | None" = None


class OwnFactors(Protocol):
    """Factors that each belong to one row. Their cells follow those of the shared factors."""

    row_costs: Floats

    @property
    def size(self) -> int: ...

    def slices(self, first_address: int) -> Iterator[Slices]:
        """Those that have variables. The one that is eliminated first must have the stride 1."""

    def constants(self) -> tuple[Ints, Ints]:
        """The rows and cells of those that have none."""


def plans(
    factors: Factors,
    codes: Codes,
    place: Callable[[int], str],
    *,
    needed: Bools | None = None,
    first: Container[int] = (),
    last: int | None = None,
    own: Callable[[slice, dict[int, int]], OwnFactors] | None = None,
    ties: tuple[tuple[int, ...], ...] = (),
) -> Iterator[tuple[slice, Plan]]:
    """Plans for successive spans of the rows, each within the memory budget.

    `needed` says, per factor and row, which factors count. Some variables go `first`, and one `last`. `own` gives a
    span's own factors, given each variable's rank in that order, and `ties` the scopes that those usually have.
    """
    unknown = codes < 0
    variables = tuple(np.flatnonzero(unknown.any(axis=1)).tolist())
    order = list(elimination_order(replace(factors, scopes=factors.scopes + ties), variables)) if variables else []
    order.sort(key=lambda variable: (variable == last, variable not in first))
    n = codes.shape[1]
    waiting = spans(n, n * _BATCH_GAPS // max(int(np.count_nonzero(unknown)), 1))[::-1]
    while waiting:
        rows = waiting.pop()
        length = rows.stop - rows.start
        planner = _Planner(factors, order, length)
        plan = planner.plan(
            codes[:, rows], None if needed is None else needed[:, rows], own and own(rows, planner.rank)
        )
        if planner.row_costs.max() > MAX_INFERENCE_CELLS:
            row = rows.start + int(planner.row_costs.argmax())
            raise TooCostlyError(
                f"Exact inference for {place(row)}, with {np.count_nonzero(unknown[:, row]):,} unknown "
                f"discrete variables, needs more than the limit of {MAX_INFERENCE_CELLS:,} cells. "
                "Fill in some of its gaps, or leave the row out."
            )
        if plan.cost <= BATCH_CELLS or length == 1:
            yield rows, plan
        else:
            parts = spans(length, int(0.7 * length * BATCH_CELLS / plan.cost))
            waiting += [slice(rows.start + part.start, rows.start + part.stop) for part in parts[::-1]]


def compact(keys: Ints, bound: int) -> tuple[Ints, Ints]:
    """Keys below `bound` as positions among the distinct keys, and those."""
    if bound > 8 * len(keys) + 1024:
        return pd.factorize(keys)
    used = np.zeros(bound, bool)
    used[keys] = True
    return (np.cumsum(used) - 1)[keys], np.flatnonzero(used)


class _Planner:
    def __init__(self, factors: Factors, order: list[int], n_rows: int) -> None:
        self.factors = factors
        self.rank = {variable: rank for rank, variable in enumerate(order)}
        self.inbox: dict[int, list[tuple[Slices, Ints, Ints]]] = {variable: [] for variable in order}
        self.row_costs = np.zeros(n_rows)
        self.slots = np.zeros(n_rows, np.intp)
        self.next_address = factors.offsets[-1]

    def plan(self, codes: Codes, needed: Bools | None, own: OwnFactors | None) -> Plan:
        unknown, buckets, cost = codes < 0, [], 0.0
        if own is not None:
            self.row_costs += own.row_costs
            if (cost := float(own.row_costs.sum())) > (BATCH_CELLS if codes.shape[1] > 1 else MAX_INFERENCE_CELLS):
                return Plan(self.factors, [], cost)
            for slices in own.slices(self.next_address):
                self._post(slices)
            self.next_address += own.size
        for factor, scope in enumerate(self.factors.scopes):
            touched = unknown[list(scope)].any(axis=0)
            rows = np.flatnonzero(touched if needed is None else touched & needed[factor])
            if len(rows):
                self._post(self._slices(factor, codes, rows))
        for variable in self.rank:
            if arrivals := self.inbox.pop(variable):
                if (bucket := self._eliminate(variable, arrivals)) is None:
                    break
                buckets.append(bucket)
                cost += len(bucket.messages.addresses) * self.factors.cards[variable]
                self._post(bucket.messages)
        return Plan(self.factors, buckets, cost, own)

    def _slices(self, factor: int, codes: Codes, rows: Ints) -> Slices:
        """A factor, cut down in each row to the variables that are unknown there."""
        scope, cards = self.factors.scopes[factor], self.factors.cards
        states = np.array([codes[variable].take(rows) for variable in scope])
        cases, examples = _distinct(len(rows), ((slice(None), s + 1, cards[v] + 1) for v, s in zip(scope, states)))
        states = states[:, examples]
        strides = np.cumprod([1, *(cards[variable] for variable in scope[:0:-1])])[::-1]
        open_axes = [axis for axis, variable in enumerate(scope) if variable in self.rank]
        open_axes.sort(key=lambda axis: self.rank[scope[axis]])
        addresses = range(*self.factors.offsets[factor : factor + 2])
        return Slices(
            [scope[axis] for axis in open_axes],
            ((states < 0) * strides[:, None])[open_axes],
            addresses.start + strides @ np.maximum(states, 0),
            addresses,
            rows,
            cases,
        )

    def _post(self, tables: Slices) -> None:
        """Send each case to the bucket of its first variable."""
        if not tables.variables:
            return
        has = tables.strides > 0
        first = np.where(has.any(axis=0), has.argmax(axis=0), -1)
        first_of_row = first[tables.cases]
        for line in set(first.tolist() if len(first) < 200 else pd.unique(first)) - {-1}:
            chosen = np.flatnonzero(first_of_row == line)
            self.inbox[tables.variables[line]].append((tables, tables.rows[chosen], tables.cases[chosen]))

    def _eliminate(self, variable: int, arrivals: list[tuple[Slices, Ints, Ints]]) -> Bucket | None:
        """The variable's bucket; None if some row has become too costly."""
        _, rows = compact(np.concatenate([rows for _, rows, _ in arrivals]), len(self.slots))
        self.slots[rows] = np.arange(len(rows))
        slots = [self.slots[some] for _, some, _ in arrivals]
        cases, examples = _distinct(
            len(rows), ((at, own + 1, len(source.starts) + 1) for at, (source, _, own) in zip(slots, arrivals))
        )
        is_example = np.zeros(len(rows), bool)
        is_example[examples] = True
        inputs, has = [], {}
        for at, (source, _, own) in zip(slots, arrivals):
            chosen = np.flatnonzero(is_example[at])
            inputs.append(given := Input(source, cases[at[chosen]], own[chosen]))
            present = source.strides[:, given.cases] > 0
            for line in np.flatnonzero(present.any(axis=1)).tolist():
                if (other := source.variables[line]) != variable:
                    if other not in has:
                        has[other] = np.zeros(len(examples), bool)
                    has[other][given.receivers[present[line]]] = True
        others = sorted(has, key=self.rank.__getitem__)
        strides, sizes = np.zeros((len(others), len(examples)), np.intp), np.ones(len(examples), np.intp)
        for line, other in enumerate(others):
            strides[line] = sizes * has[other]
            sizes = np.minimum(np.where(has[other], sizes * self.factors.cards[other], sizes), 2**40)
        self.row_costs[rows] += (sizes * float(self.factors.cards[variable]))[cases]
        if sizes.max() > MAX_INFERENCE_CELLS:
            return None
        ends = self.next_address + np.cumsum(sizes)
        addresses = range(self.next_address, int(ends[-1]))
        self.next_address = addresses.stop
        return Bucket(variable, inputs, Slices(others, strides, ends - sizes, addresses, rows, cases), sizes)


def _distinct(n: int, digits: Iterator[tuple[slice | Ints, Ints, int]]) -> tuple[Ints, Ints]:
    """Number `n` rows by their digits, each given as (rows, values, base): numbers, and a row for each."""
    if n == 1:
        return np.zeros(1, np.intp), np.zeros(1, np.intp)
    keys: Ints = np.zeros(n, np.int64)
    bound = 1
    for rows, values, base in digits:
        if bound * base >= 2**62:
            keys, distinct = compact(keys, bound)
            bound = len(distinct)
        keys[rows] += values * np.int64(bound)
        bound *= base
    numbers, distinct = compact(keys, bound)
    examples = np.empty(len(distinct), np.intp)
    examples[numbers] = np.arange(n)
    return numbers, examples

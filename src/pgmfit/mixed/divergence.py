"""The exact KL between two mixed networks.

It needs P's mean and covariance of each family in each of its configurations. Nodes are added one at a time, and those
moments are kept for each joint state of the discrete variables that are still needed. Summing a variable out loses the
shape of the mixture, but linear regressions only ever ask for its first two moments.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order, reverse_cuthill_mckee

from pgmfit.core import checks
from pgmfit.core.errors import TooCostlyError
from pgmfit.core.limits import MAX_INFERENCE_CELLS
from pgmfit.core.types import Ints
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.layout import Layout
from pgmfit.mixed.regressions import Regressions
from pgmfit.networks.align import relabelled

if TYPE_CHECKING:
    from pgmfit.mixed.model import MixedModel


def divergence(p: "MixedModel", like: "MixedModel") -> Callable[["MixedModel"], float]:
    checks.same_variables(p.variables.names, like.variables.names, "models")
    checks.same_variables(p.layout.names, like.layout.names, "models' continuous parts")
    of_tables = p.tables.divergence(like.tables) if p.variables.n_discrete else lambda _: 0.0
    own, theirs = _Moments(p, like.layout).by_band()
    entropy = -_expected_log(p.regressions, own)
    hidden = like.layout.discrete.nodes([model.variables.names[i] for model in (p, like) for i in model.unlabelled])
    latent = {like.layout.names.index(model.layout.names[i]) for model in (p, like) for i in model.regressions.latent}
    # These are measured from one configuration, which depends on the order of the states.
    loose = [node for node in latent if like.layout.switches[node]]

    def as_labelled(q: "MixedModel") -> float:
        regressions = _on_the_scale(q, loose, _marginals(like.layout, theirs)) if loose else q.regressions
        return float(of_tables(q.tables)) - entropy - _expected_log(regressions, theirs)

    def least(q: "MixedModel") -> float:
        best, before = (as_labelled(q), q), math.inf
        while best[0] < before - 1e-12:
            before = best[0]
            best = min(
                [best, *((as_labelled(m), m) for m in _renamed(best[1], hidden, latent))], key=lambda pair: pair[0]
            )
        return max(best[0], 0.0)

    return least


def _expected_log(regressions: Regressions, moments: list[Grams]) -> float:
    sums = [grams.about(anchors).raw for grams, anchors in zip(moments, regressions.anchors)]
    return regressions.log_likelihood(np.concatenate(sums, axis=None))


def _marginals(layout: Layout, moments: list[Grams]) -> Grams:
    own = [grams.columns(np.array([[band.width - 1]])) for band, grams in zip(layout.bands, moments)]
    return Grams.joined(own).summed(layout.nodes, len(layout.names)).centred()


def _on_the_scale(model: "MixedModel", nodes: list[int], wanted: Grams) -> Regressions:
    """With these factors moved to the wanted means and variances."""
    layout = model.layout
    own, is_moved = (
        _marginals(layout, _Moments(model, layout).by_band()[0]),
        np.isin(np.arange(len(layout.names)), nodes),
    )
    factors = np.where(is_moved, np.sqrt(wanted.covariances / own.covariances)[:, 0, 0], 1)
    shifts = is_moved * (wanted.anchors[:, 0] - factors * own.anchors[:, 0])
    return model.regressions.rescaled(factors, np.zeros(layout.starts(2)[-1]), shifts)[0]


def _renamed(model: "MixedModel", hidden: Sequence[int], latent: set[int]) -> Iterator["MixedModel"]:
    """The same distribution of all that is seen: with two hidden states swapped, or a factor's sign changed."""
    structure, no_sums = model.layout.discrete, np.zeros(model.layout.starts(2)[-1])
    for node in hidden:
        for pair in combinations(range(structure.cards[node]), 2):
            order = np.arange(structure.cards[node])
            order[list(pair)] = pair[::-1]
            tables = replace(model.tables, values=relabelled(structure, model.tables.values, {node: order}))
            yield replace(model, tables=tables, regressions=model.regressions.relabelled({node: order}, no_sums)[0])
    for node in latent:
        signs = np.where(np.arange(len(model.layout.names)) == node, -1.0, 1.0)
        yield replace(model, regressions=model.regressions.rescaled(signs, no_sums)[0])


class _Family(NamedTuple):
    """Of either network, with its variables numbered as all of P's are."""

    side: int
    node: int
    switches: list[int]
    members: list[int]


class _Step(NamedTuple):
    added: int
    recorded: list[_Family]
    dropped: list[int]


class _Moments:
    def __init__(self, p: "MixedModel", other: Layout) -> None:
        self._p, self._layouts, index = p, (p.layout, other), p.variables.index
        self._shift, self._cards = p.variables.n_discrete, p.layout.discrete.cards
        self._families = [
            _Family(
                side,
                node,
                [index[layout.discrete.names[i]] for i in switches],
                [index[layout.names[i]] for i in (*parents, node)],
            )
            for side, layout in enumerate(self._layouts)
            for node, (switches, parents) in enumerate(zip(layout.switches, layout.parents))
        ]
        self._parents = [
            *map(list, p.layout.discrete.parents),
            *(f.switches + f.members[:-1] for f in self._families if not f.side),
        ]
        cost, n_slots, self._steps = min(map(self._scheduled, self._priorities()), key=lambda found: found[0])
        if cost > MAX_INFERENCE_CELLS:
            raise TooCostlyError(
                f"The exact KL of these networks needs about 10^{math.log10(cost):.0f} cells at once, and the limit is "
                f"{MAX_INFERENCE_CELLS:,}. For an estimate, compare the mean log_likelihood of rows that are "
                "sampled from the first."
            )
        self._live: list[int] = []
        self._slots: dict[int, int] = {}
        self._spare = list(range(n_slots))
        self._chances, self._means, self._covariances = (
            np.ones(1),
            np.zeros((1, n_slots)),
            np.zeros((1, n_slots, n_slots)),
        )

    def by_band(self) -> list[list[Grams]]:
        """For P's families, and for the other's."""
        found: dict[tuple[int, int], Grams] = {}
        for added, recorded, dropped in self._steps:
            (self._add_discrete if added < self._shift else self._add_continuous)(added)
            found |= {family[:2]: self._record(family) for family in recorded}
            for variable in dropped:
                self._sum_out(variable) if variable < self._shift else self._spare.append(self._slots.pop(variable))
        return [
            [Grams.joined([found[side, node] for node in band.nodes.tolist()]) for band in layout.bands]
            for side, layout in enumerate(self._layouts)
        ]

    def _priorities(self) -> list[Ints]:
        """Orders that keep few variables alive in a band, in either direction, and in a tree."""
        size = len(self._parents)
        pairs = [(node, other) for node, listed in enumerate(self._parents) for other in listed]
        pairs += [
            (family.members[-1], other) for family in self._families for other in family.switches + family.members
        ]
        graph = csr_array(
            (np.ones(2 * len(pairs)), np.hstack([np.array(pairs).T, np.array(pairs).T[::-1]])), (size, size)
        )
        banded, deep, is_seen = reverse_cuthill_mckee(graph, symmetric_mode=True), [], np.zeros(size, bool)
        for start in (node for node in banded.tolist() if not is_seen[node]):
            deep.append(depth_first_order(graph, start, return_predecessors=False))
            is_seen[deep[-1]] = True
        return [np.arange(size), banded, banded[::-1], np.concatenate(deep)]

    def _scheduled(self, priority: Ints) -> tuple[float, int, list[_Step]]:
        """The most cells, and the most continuous variables, that are alive at once; and the steps."""
        times = {node: time for time, node in enumerate(self._in_order(priority))}
        steps, ends = [_Step(node, [], []) for node in times], dict(times)
        for node, time in times.items():
            ends.update({parent: max(ends[parent], time) for parent in self._parents[node]})
        for family in self._families:
            steps[time := max(times[i] for i in family.switches + family.members)].recorded.append(family)
            ends.update({i: max(ends[i], time) for i in family.switches + family.members})
        for node, time in ends.items():
            steps[time].dropped.append(node)
        states, slots, most_states, most_slots = 1, 0, 1, 0
        for added, _, dropped in steps:
            states, slots = (states * self._cards[added], slots) if added < self._shift else (states, slots + 1)
            most_states, most_slots = max(most_states, states), max(most_slots, slots)
            states //= math.prod(self._cards[i] for i in dropped if i < self._shift)
            slots -= sum(i >= self._shift for i in dropped)
        return most_states * (most_slots + 1) ** 2, most_slots, steps

    def _in_order(self, priority: Ints) -> list[int]:
        """Each node that is asked for follows its ancestors. A continuous one comes as soon as it can."""
        children: list[list[int]] = [[] for _ in self._parents]
        for node in range(self._shift, len(children)):
            for parent in self._parents[node]:
                children[parent].append(node)
        asked = {i for family in self._families for i in family.switches + family.members}
        done: dict[int, None] = {}
        waiting = [node for node in priority.tolist() if node in asked][::-1]
        while waiting:
            if (node := waiting.pop()) in done:
                continue
            if lacking := [parent for parent in self._parents[node] if parent not in done]:
                waiting += [node, *lacking]
            else:
                done[node] = None
                waiting += [child for child in children[node] if all(parent in done for parent in self._parents[child])]
        return list(done)

    def _states(self, variable: int) -> Ints:
        """In each joint state of the live discrete variables."""
        after = math.prod(self._cards[i] for i in self._live[self._live.index(variable) + 1 :])
        return np.arange(len(self._chances)) // after % self._cards[variable]

    def _configs(self, switches: Sequence[int], side: int = 0) -> Ints:
        own, theirs = self._layouts[0].discrete, self._layouts[side].discrete
        configs = np.zeros(len(self._chances), np.intp)
        for switch in switches:
            places = np.array(list(map(theirs.states[theirs.index[own.names[switch]]].index, own.states[switch])))
            configs = configs * len(places) + places[self._states(switch)]
        return configs

    def _add_discrete(self, node: int) -> None:
        table = self._p.layout.discrete.rows(self._p.tables.values, node)[self._configs(self._parents[node])]
        self._chances = (self._chances[:, None] * table).ravel()
        self._means, self._covariances = (
            part.repeat(table.shape[1], axis=0) for part in (self._means, self._covariances)
        )
        self._live.append(node)

    def _add_continuous(self, variable: int) -> None:
        _, node, switches, members = self._families[variable - self._shift]
        (band, span), configs = self._p.layout.places[node], self._configs(switches)
        values, anchors = (
            part[band][span][configs] for part in (self._p.regressions.values, self._p.regressions.anchors)
        )
        parents, slopes = [self._slots[i] for i in members[:-1]], values[:, 1:-1]
        slot = self._slots[variable] = self._spare.pop()
        self._means[:, slot] = (
            anchors[:, -1] + values[:, 0] + (slopes * (self._means[:, parents] - anchors[:, :-1])).sum(axis=1)
        )
        crosses = np.einsum("lp,lps->ls", slopes, self._covariances[:, parents])
        crosses[:, slot] = (slopes * crosses[:, parents]).sum(axis=1) + np.exp(values[:, -1])
        crosses[:, self._spare] = 0
        self._covariances[:, slot] = self._covariances[:, :, slot] = crosses

    def _record(self, family: _Family) -> Grams:
        slots = np.array([self._slots[i] for i in family.members])
        raw = np.zeros((len(self._chances), len(slots) + 1, len(slots) + 1))
        raw[:, 0, 0], raw[:, 1:, 1:] = 1, self._covariances[:, slots[:, None], slots]
        count = self._layouts[family.side].n_configs[family.node]
        return Grams(self._means[:, slots], raw * self._chances[:, None, None]).summed(
            self._configs(family.switches, family.side), count
        )

    def _sum_out(self, variable: int) -> None:
        before, size = math.prod(self._cards[i] for i in self._live[: self._live.index(variable)]), self._means.shape[1]
        chances = self._chances.reshape(before, self._cards[variable], -1)
        totals = chances.sum(axis=1, keepdims=True)
        shares = np.divide(chances, totals, out=np.full(chances.shape, 1 / chances.shape[1]), where=totals > 0)
        means = self._means.reshape(*chances.shape, size)
        mean = np.einsum("bca,bcas->bas", shares, means)
        apart = means - mean[:, None]
        covariances = np.einsum("bca,bcast->bast", shares, self._covariances.reshape(*chances.shape, size, size))
        covariances += np.einsum("bcas,bcat->bast", apart * shares[..., None], apart)
        self._chances, self._means = totals.ravel(), mean.reshape(totals.size, size)
        self._covariances = covariances.reshape(totals.size, size, size)
        self._live.remove(variable)

"""A mixed network's variables and arcs, and where each regression lies in the arrays.

A continuous node has a *regression* for each configuration of its discrete parents, which are its *switches*. Its
*members* are its continuous parents, then itself. Continuous nodes are numbered from 0 here, apart from the discrete.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.limits import MAX_NETWORK_CELLS
from pgmfit.core.types import Bools, Codes, Ints
from pgmfit.networks.structure import NO_NODES, Structure, checked_structure
from pgmfit.rows.variables import Variables


class Band(NamedTuple):
    """The nodes that have equally many members, whose regressions are worked on all at once."""

    nodes: Ints
    members: Ints
    """A line per regression."""
    owners: Ints
    """For each regression, the position of its node in `nodes`."""

    @property
    def width(self) -> int:
        return self.members.shape[1]


@dataclass(frozen=True)
class Layout:
    variables: Variables
    parents: tuple[tuple[int, ...], ...]
    switches: tuple[tuple[int, ...], ...]
    shown: tuple[str, ...]
    """All names, in the user's order."""

    @property
    def discrete(self) -> Structure:
        return self.variables.discrete

    @property
    def names(self) -> tuple[str, ...]:
        return self.variables.continuous

    @cached_property
    def order(self) -> list[int]:
        """The continuous nodes, parents first."""
        return Structure(self.names, (), self.parents).order

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of each node's configurations."""
        return [tuple([self.discrete.cards[switch] for switch in switches]) for switches in self.switches]

    @cached_property
    def n_configs(self) -> Ints:
        return np.array(list(map(math.prod, self.shapes)), int)

    @cached_property
    def bands(self) -> list[Band]:
        widths, bands = np.array(list(map(len, self.parents))), []
        for width in sorted(set(widths.tolist())):
            nodes = np.flatnonzero(widths == width)
            members = np.array([(*self.parents[node], node) for node in nodes.tolist()])
            owners = np.repeat(np.arange(len(nodes)), self.n_configs[nodes])
            bands.append(Band(nodes, members[owners], owners))
        return bands

    @cached_property
    def places(self) -> dict[int, tuple[int, slice]]:
        """Each node's band, and its regressions there."""
        places: dict[int, tuple[int, slice]] = {}
        for number, band in enumerate(self.bands):
            ends = self.n_configs[band.nodes].cumsum().tolist()
            places |= {node: (number, slice(*span)) for node, *span in zip(band.nodes.tolist(), [0, *ends], ends)}
        return places

    @cached_property
    def nodes(self) -> Ints:
        """Of all regressions, band after band."""
        return np.concatenate([band.members[:, -1] for band in self.bands])

    @cached_property
    def owners(self) -> Ints:
        """For each parameter, its regression among all."""
        return np.repeat(np.arange(len(self.nodes)), np.array(list(map(len, self.parents)))[self.nodes] + 2)

    @cached_property
    def is_variance(self) -> Bools:
        """For each parameter."""
        return np.diff(self.owners, append=-1) != 0

    def starts(self, power: int, extra: int = 1) -> list[int]:
        """Where each band begins in a flat array with (width + extra) ** power numbers for each regression."""
        return list(accumulate((len(band.owners) * (band.width + extra) ** power for band in self.bands), initial=0))

    def split(self, flat: NDArray[Any], power: int) -> list[NDArray[Any]]:
        """Views by band: of the parameters at the power 1, and of the sums at the power 2."""
        starts = self.starts(power)
        spans = map(slice, starts, starts[1:])
        return [flat[span].reshape(-1, *[band.width + 1] * power) for band, span in zip(self.bands, spans)]

    def configs(self, switches: Sequence[int], codes: Codes) -> Ints | None:
        """Each row's configuration of these discrete variables, or -1 beside a gap; None if there are none."""
        if not switches:
            return None
        cards = [self.discrete.cards[switch] for switch in switches]
        found = codes[switches[0]].astype(np.min_scalar_type(-math.prod(cards) - 1))
        gaps = found.copy()
        for switch, card in zip(switches[1:], cards[1:]):
            found *= card
            found += codes[switch]
            gaps |= codes[switch]
        return found if gaps.min(initial=0) >= 0 else np.where(gaps < 0, -1, found)

    def conditions(self, node: int) -> list[str]:
        """Each of a node's configurations, as 'A=yes, B=no'."""
        names, states = self.discrete.names, self.discrete.states
        levels = [[f"{names[switch]}={label}" for label in states[switch]] for switch in self.switches[node]]
        return [", ".join(parts) for parts in product(*levels)]

    def describe(self, regression: int) -> str:
        """One of all the regressions, as 'y | A=yes, B=no'."""
        node = int(self.nodes[regression])
        band, span = self.places[node]
        states = np.unravel_index(regression - self.starts(0)[band] - span.start, self.shapes[node] or 1)
        pairs = [f"{self.discrete.names[s]}={self.discrete.states[s][i]}" for s, i in zip(self.switches[node], states)]
        return " | ".join([self.names[node], ", ".join(pairs)] if pairs else [self.names[node]])

    def parents_by_name(self) -> dict[str, list[str]]:
        discrete = self.discrete
        found = discrete.parents_by_name()
        for name, switches, parents in zip(self.names, self.switches, self.parents):
            found[name] = [*(discrete.names[i] for i in switches), *(self.names[i] for i in parents)]
        return {name: found[name] for name in self.shown}


def check_arcs(parents: Mapping[str, Sequence[str]], discrete: set[str]) -> None:
    for child in filter(discrete.__contains__, parents):
        if wrong := [parent for parent in parents[child] if parent not in discrete]:
            raise PgmfitError(
                f"The arc {quote(wrong[0])} -> {quote(child)} gives a discrete variable a continuous parent. Bin the "
                f"parent, with bins={{{quote(wrong[0])}: 4}}, or reverse the arc. If its numbers are only codes, name "
                "it in discrete=."
            )
    if len(discrete) == len(parents):
        raise PgmfitError("None of the variables is continuous. For a discrete network, use make_bn and fit.")


def checked_layout(states: Mapping[str, Sequence[str]], parents: Mapping[str, Sequence[str]]) -> Layout:
    """The variables that have no `states` are continuous."""
    check_arcs(parents, set(states))
    discrete = (
        checked_structure({name: states[name] for name in parents if name in states}, parents) if states else NO_NODES
    )
    index = {name: node for node, name in enumerate(name for name in parents if name not in states)}
    layout = Layout(
        Variables(discrete, tuple(index)),
        tuple(tuple([index[parent] for parent in parents[name] if parent in index]) for name in index),
        tuple(tuple([discrete.index[parent] for parent in parents[name] if parent in states]) for name in index),
        tuple(parents),
    )
    sizes = [math.prod(shape) * (len(listed) + 2) ** 2 for shape, listed in zip(layout.shapes, layout.parents)]
    if sum(sizes) > MAX_NETWORK_CELLS:
        node = sizes.index(max(sizes))
        raise PgmfitError(
            f"{quote(layout.names[node])} would have {math.prod(layout.shapes[node]):,} regressions, whose sums pass "
            f"the limit of {MAX_NETWORK_CELLS:,} numbers in a network. Give it fewer parents, or merge states."
        )
    _ = layout.order
    return layout

"""What a mixed network can add up of its rows without inference."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.limits import MAX_SATURATED_VARIABLES
from pgmfit.core.types import Bools, Codes, Floats, Ints, Place
from pgmfit.gaussian.moments import Moments
from pgmfit.learning.gaps import Counts
from pgmfit.learning.kept import Patterns
from pgmfit.mixed.grams import Grams, grams_of
from pgmfit.mixed.layout import Layout

_PANEL_MEMBERS = 64
_PANEL_CONFIGS = 64
"""Families are summed in one pass over their columns while they have no more than these between them."""


@dataclass(frozen=True)
class MixedSums:
    counts: Counts
    """Of the discrete nodes."""
    known: list[Grams]
    """By band, of the families without a gap."""
    squares: list[Floats]
    """Their sums of squared survey weights; 0 without those."""
    strays: Grams
    """Per continuous variable, of its values in rows where the rest of its family has a gap."""
    gaps: Ints
    """Per continuous variable, the rows of some weight in which it is unknown."""
    shown: Ints
    """And those in which it is known."""
    complete: Moments | None = None
    """Of all variables in the complete rows, if the saturated model can be fitted."""
    patterns: Patterns = field(default_factory=list)
    """The gaps of the rows that are no longer at hand."""

    @property
    def latent(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero((self.shown == 0) & (self.gaps > 0)).tolist())

    @property
    def has_gaps(self) -> bool:
        return bool(self.gaps.any() or self.counts.gaps.any())

    def scaled(self, factor: float) -> "MixedSums":
        return replace(
            self,
            counts=self.counts.scaled(factor),
            known=[grams.scaled(factor) for grams in self.known],
            squares=[squares * factor**2 for squares in self.squares],
            strays=self.strays.scaled(factor),
            complete=self.complete and self.complete.scaled(factor),
            patterns=[(missing, weight * factor) for missing, weight in self.patterns],
        )

    def __add__(self, other: "MixedSums") -> "MixedSums":
        return MixedSums(
            self.counts + other.counts,
            [own + theirs for own, theirs in zip(self.known, other.known)],
            [own + theirs for own, theirs in zip(self.squares, other.squares)],
            self.strays + other.strays,
            self.gaps + other.gaps,
            self.shown + other.shown,
            self.complete and other.complete and self.complete + other.complete,
            self.patterns + other.patterns,
        )

    def units(self) -> list[Floats]:
        """What one case weighs in each regression: 1, or under survey weights their sum over its effective size."""
        return [np.divide(s, g.n, out=np.ones(len(s)), where=s > 0) for s, g in zip(self.squares, self.known)]

    def marginals(self, layout: Layout) -> Grams:
        """Of each continuous variable alone."""
        own = [grams.columns(np.array([[band.width - 1]])) for band, grams in zip(layout.bands, self.known)]
        nodes = np.concatenate([layout.nodes, np.arange(len(self.gaps))])
        return Grams.joined([*own, self.strays]).summed(nodes, len(self.gaps))


def is_testable(layout: Layout) -> bool:
    return not layout.variables.n_discrete and len(layout.names) <= MAX_SATURATED_VARIABLES


def summed(
    layout: Layout, counts: Counts, codes: Codes, lines: Sequence[Floats], weights: Any, is_survey: bool, place: Place
) -> tuple[MixedSums, Bools | None]:
    """The sums of rows whose weights are above 0; and the gaps among the numbers, unless all families are complete."""
    size, n = len(lines), len(lines[0])
    found = None if codes.min(initial=0) < 0 else _of_complete_rows(layout, codes, lines, weights)
    if found is not None:
        (known, whole), strays, missing, gaps = found, Grams.empty(size, 1), None, np.zeros(size, int)
    else:
        for name, line in zip(layout.names, lines):
            if (endless := np.isinf(line)).any():
                where = f"Column {quote(name)}, {place(row := int(endless.argmax()))}"
                raise PgmfitError(f"{where}: {line[row]} is not a finite number. Correct it, or leave the cell empty.")
        missing = np.array([np.isnan(line) for line in lines])
        (known, strays), gaps = _of_rows_with_gaps(layout, codes, lines, missing, weights), missing.sum(axis=1)
        whole = _among(lines, ~missing.any(axis=0), None, 1, weights) if is_testable(layout) else None
    with np.errstate(all="ignore"):  # the anchors were rows, and a saved fit must hold none
        known, strays = [grams.centred() for grams in known], strays.centred()
    squares: list[Floats] = [np.zeros(len(band.owners)) for band in layout.bands]
    if is_survey:
        squared = summed(layout, counts, codes, lines, weights**2, False, place)[0]
        squares = [grams.n for grams in squared.known]
    complete = None
    if whole is not None:
        complete = Moments(
            float(whole.n[0]), whole.anchors[0], whole.offsets[0], whole.scatter[0], pd.Index(layout.names)
        )
    return MixedSums(counts, known, squares, strays, gaps, n - gaps, complete), missing


def _of_complete_rows(
    layout: Layout, codes: Codes, lines: Sequence[Floats], weights: Floats | None
) -> tuple[list[Grams], Grams | None] | None:
    """None if some number turns out to be a gap, or not finite."""
    if any(len(line) and math.isnan(line[0]) for line in lines):
        return None
    parts: list[list[tuple[Grams, Ints]]] = [[] for _ in layout.bands]
    for nodes, members, switches in _panels(layout):
        shape = [layout.discrete.cards[switch] for switch in switches]
        panel = grams_of([lines[i] for i in members], layout.configs(switches, codes), math.prod(shape), weights)
        if not np.isfinite(panel.raw).all():
            return None
        states = np.zeros((layout.variables.n_discrete, len(panel.n)), np.int16)
        states[switches] = np.indices(shape).reshape(len(shape), len(panel.n))
        for number in {layout.places[node][0] for node in nodes}:
            chosen = [node for node in nodes if layout.places[node][0] == number]
            targets = np.tile([layout.places[node][1].start for node in chosen], (len(panel.n), 1))
            for column, node in zip(targets.T, chosen):
                column += layout.configs(layout.switches[node], states) if layout.switches[node] else 0
            columns = np.searchsorted(members, layout.bands[number].members[targets[0]])
            parts[number].append((panel.columns(columns), targets.ravel()))
    known = [
        Grams.joined([grams for grams, _ in found]).summed(np.concatenate([at for _, at in found]), len(band.owners))
        for band, found in zip(layout.bands, parts)
    ]
    return known, panel if is_testable(layout) else None


def _panels(layout: Layout) -> Iterator[tuple[list[int], list[int], list[int]]]:
    """Groups of nodes, with all their members and switches."""
    nodes: list[int] = []
    members, switches, most = set[int](), set[int](), math.inf if is_testable(layout) else _PANEL_MEMBERS
    for node in sorted(layout.order, key=lambda node: sorted(layout.switches[node])):
        own, further = {node, *layout.parents[node]}, {*layout.switches[node]}
        configs = math.prod(layout.discrete.cards[switch] for switch in switches | further)
        if nodes and (len(members | own) > most or (configs > _PANEL_CONFIGS and further != switches)):
            yield nodes, sorted(members), sorted(switches)
            nodes, members, switches = [], set(), set()
        nodes.append(node)
        members |= own
        switches |= further
    yield nodes, sorted(members), sorted(switches)


def _of_rows_with_gaps(
    layout: Layout, codes: Codes, lines: Sequence[Floats], missing: Bools, weights: Floats | None
) -> tuple[list[Grams], Grams]:
    known, strays = {}, []
    for node, parents in enumerate(layout.parents):
        members, configs = [*parents, node], layout.configs(layout.switches[node], codes)
        is_whole = ~missing[members].any(axis=0) & (True if configs is None else configs >= 0)
        known[node] = _among([lines[i] for i in members], is_whole, configs, layout.n_configs[node], weights)
        strays.append(_among([lines[node]], ~(is_whole | missing[node]), None, 1, weights))
    return [Grams.joined([known[node] for node in band.nodes]) for band in layout.bands], Grams.joined(strays)


def _among(lines: Sequence[Floats], chosen: Any, groups: Ints | None, n_groups: int, weights: Floats | None) -> Grams:
    rows = np.flatnonzero(chosen)
    own_groups, own_weights = None if groups is None else groups[rows], None if weights is None else weights[rows]
    return grams_of([line.take(rows) for line in lines], own_groups, n_groups, own_weights)

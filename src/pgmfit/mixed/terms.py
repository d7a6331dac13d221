"""The pieces of some rows, compiled to index arrays.

A *term* is one family in one instance of its piece, and so one residual. Terms are sorted by their regression, and
each band's values are a block with a line per member. A term's *holes* are its unknown members.

Instances with equally many unknowns form a group. Its unknowns lie in one array of the shape (unknown, instance), and
its matrices in one of the shape (unknown, unknown, instance). The groups follow each other, flat.
"""

from typing import NamedTuple

import numpy as np

from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.mixed.pieces import Pieces


class _Found(NamedTuple):
    """Of each hole, as it is found in its band."""

    terms: Ints
    variables: Ints
    cells: Ints
    """Its place among the values."""
    members: Ints
    """Among all regressions' members, as they lie in the anchors."""
    columns: Ints
    lines: Ints
    """Its column in its regression's sums, and where its line of those starts among all sums."""


class _Holes(NamedTuple):
    terms: Ints
    unknowns: Ints
    cells: Ints
    members: Ints


class _Pairs(NamedTuple):
    """Of two holes of one term."""

    left: Ints
    right: Ints
    entries: Ints
    """Their place in their instance's matrix."""
    sums: Ints
    """And among the regressions' sums."""
    instances: Ints


class Unknowns(NamedTuple):
    variables: Ints
    rows: Ints
    instances: Ints
    diagonals: Ints


class Terms:
    def __init__(self, pieces: Pieces, codes: Codes, numbers: Floats, *, lists_unknowns: bool) -> None:
        families, instances, regressions = _expanded(pieces, codes)
        rows, sizes = pieces.rows[families], np.repeat(pieces.n_gaps, pieces.sizes)
        self.instances, self.is_open = instances.astype(np.int32), np.repeat(pieces.is_open, pieces.sizes)
        self.counts = np.bincount(regressions, minlength=len(pieces.layout.nodes))
        """Of each regression's terms."""
        self.groups = [(size, count) for size, count in enumerate(np.bincount(sizes).tolist()) if count]
        self.n_entries = int(sizes @ sizes)
        self.values, holes = _values(pieces, numbers, regressions, rows)
        of_hole, (strides, first_unknowns, first_entries) = instances[holes.terms], _addresses(sizes)
        steps = strides[of_hole] * _places(pieces)[pieces.numbers[holes.variables, rows[holes.terms]]]
        unknowns, lines = first_unknowns[of_hole] + steps, first_entries[of_hole] + steps * sizes[of_hole]
        self.holes = _Holes(*(part.astype(np.int32) for part in (holes.terms, unknowns, holes.cells, holes.members)))
        left, right = _pairs(holes.terms)
        parts = left, right, lines[left] + steps[right], holes.lines[left] + holes.columns[right], of_hole[left]
        self.pairs = _Pairs(*(part.astype(np.int32) for part in parts))
        own = np.flatnonzero(holes.variables == pieces.nodes[families[holes.terms]])
        own = own[np.argsort(unknowns[own], kind="stable")]
        self.own_members = self.holes.members[own]
        """For each unknown, the member that it is of its own family."""
        own = own if lists_unknowns else own[:0]
        self.unknowns = Unknowns(holes.variables[own], rows[holes.terms[own]], of_hole[own], lines[own] + steps[own])

    @property
    def nbytes(self) -> int:
        parts = self.values, self.instances, self.counts, self.own_members, *self.holes, *self.pairs
        return sum(part.nbytes for part in parts)


def _values(pieces: Pieces, numbers: Floats, regressions: Ints, rows: Ints) -> tuple[Floats, _Found]:
    layout, blocks, found, done = pieces.layout, [], [], 0
    bounds = np.searchsorted(regressions, firsts := layout.starts(0))
    starts = zip(firsts, layout.starts(1, 0), layout.starts(2), bounds, bounds[1:])
    for band, (first, first_member, first_sum, start, stop) in zip(layout.bands, starts):
        own, side = regressions[start:stop] - first, band.width + 1
        members = band.members[own].T
        blocks.append(block := numbers[members, rows[start:stop]])
        at, columns = np.nonzero(np.isnan(block).T)
        found.append(
            _Found(
                terms=start + at,
                variables=members[columns, at],
                cells=done + columns * len(own) + at,
                members=first_member + own[at] * band.width + columns,
                columns=columns + 1,
                lines=first_sum + (own[at] * side + columns + 1) * side,
            )
        )
        done += block.size
    return np.concatenate(blocks, axis=None), _Found(*map(np.concatenate, zip(*found)))


def _expanded(pieces: Pieces, codes: Codes) -> tuple[Ints, Ints, Ints]:
    """Each term's family, instance and regression."""
    layout, repeats = pieces.layout, pieces.sizes[pieces.of_family]
    families = np.repeat(np.arange(len(repeats)), repeats)
    within = np.arange(len(families)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
    nodes, of_term, configs = pieces.nodes[families], pieces.of_family[families], np.zeros(len(families), np.intp)
    for slot in range(max(map(len, layout.switches))):
        switches = np.array([listed[slot] if slot < len(listed) else -1 for listed in layout.switches])[nodes]
        switches = switches[chosen := np.flatnonzero(switches >= 0)]
        states = codes[switches, pieces.rows[families[chosen]]].astype(np.intp)
        unknown = states < 0
        states[unknown] = pieces.states(switches[unknown], of_term[chosen[unknown]], within[chosen[unknown]])
        configs[chosen] = configs[chosen] * np.array(layout.discrete.cards)[switches] + states
    firsts = layout.starts(0)
    starts = [firsts[band] + span.start for band, span in map(layout.places.__getitem__, range(len(layout.names)))]
    regressions = (np.array(starts)[nodes] + configs).astype(np.min_scalar_type(firsts[-1]))
    order = np.argsort(regressions, kind="stable")
    return families[order], (pieces.starts[of_term] + within)[order], regressions[order].astype(np.intp)


def _addresses(sizes: Ints) -> tuple[Ints, Ints, Ints]:
    """For each instance: how many have its size, and where its first unknown and its first matrix entry lie."""
    counts = np.bincount(sizes)
    within = np.arange(len(sizes)) - (np.cumsum(counts) - counts)[sizes]
    unknowns, entries = (counts * np.arange(len(counts)) ** power for power in (1, 2))
    return (
        counts[sizes],
        (np.cumsum(unknowns) - unknowns)[sizes] + within,
        (np.cumsum(entries) - entries)[sizes] + within,
    )


def _places(pieces: Pieces) -> Ints:
    """For each family whose node is unknown, the place of that among its piece's unknowns."""
    gaps, places = np.flatnonzero(pieces.is_gap), np.zeros(len(pieces.is_gap), np.intp)
    gaps = gaps[np.argsort(pieces.of_family[gaps], kind="stable")]
    places[gaps] = np.arange(len(gaps)) - np.repeat(np.cumsum(pieces.n_gaps) - pieces.n_gaps, pieces.n_gaps)
    return places


def _pairs(terms: Ints) -> tuple[Ints, Ints]:
    """All pairs of positions that hold the same of these sorted numbers."""
    counts = np.bincount(terms)
    firsts, counts = (np.cumsum(counts) - counts)[terms], counts[terms]
    left = np.repeat(np.arange(len(terms)), counts)
    return left, np.arange(len(left)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)

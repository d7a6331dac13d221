"""The pieces of some rows, compiled to index arrays, and solved under any regressions.

A *term* is one family in one instance of its piece, and so one residual. Its *holes* are its unknown members. Terms are
sorted by their regression. Instances with equally many unknown numbers lie side by side, and are solved together.
"""

from typing import NamedTuple

import numpy as np

from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.gaussian.gaps import LOG_2PI
from pgmfit.gaussian.linalg import inverses
from pgmfit.mixed.pieces import Pieces
from pgmfit.mixed.regressions import Regressions


class _Holes(NamedTuple):
    terms: Ints
    unknowns: Ints
    cells: Ints
    """Among the terms' values."""
    contrasts: Ints


class _Pairs(NamedTuple):
    """Of two holes of one term."""

    left: Ints
    right: Ints
    entries: Ints
    """In their instance's matrix."""
    sums: Ints
    instances: Ints


class Unknowns(NamedTuple):
    """Each unknown number of each instance."""

    variables: Ints
    rows: Ints
    instances: Ints
    diagonals: Ints


class Terms:
    def __init__(self, pieces: Pieces, codes: Codes, numbers: Floats, *, lists_unknowns: bool) -> None:
        layout, self.n_instances = pieces.layout, pieces.size
        self.origin = np.fmin.reduce(numbers, axis=1) / 2 + np.fmax.reduce(numbers, axis=1) / 2
        families, instances, regressions = _expanded(pieces, codes)
        self.instances, self.counts = (
            instances.astype(np.int32),
            np.bincount(regressions, minlength=layout.starts(0)[-1]),
        )
        self.is_open = np.repeat(pieces.is_open, pieces.sizes)
        sizes = np.repeat(pieces.n_gaps, pieces.sizes)
        self.groups = [(size, count) for size, count in enumerate(np.bincount(sizes).tolist()) if count]
        """A number of unknowns, and how many instances have that."""
        alike, first_unknown, first_entry = _addresses(sizes)
        places, rows, firsts = _places(pieces), pieces.rows[families], layout.starts(0)
        bounds = np.searchsorted(regressions, firsts)
        values: list[Floats] = []
        holes = []
        starts = zip(firsts, layout.starts(1), layout.starts(2), bounds, bounds[1:])
        for band, (first, first_contrast, first_sum, start, stop) in zip(layout.bands, starts):
            own, side = regressions[start:stop] - first, band.width + 1
            members = band.members[own].T
            block = numbers[members, rows[start:stop]] - self.origin[members]
            at, columns = np.nonzero(np.isnan(block).T)
            block[columns, at] = 0
            place = places[pieces.numbers[members[columns, at], rows[start + at]]]
            cells = sum(map(len, values)) + columns * len(own) + at
            contrasts, corner = first_contrast + own[at] * side + columns + 1, first_sum + own[at] * side**2
            holes.append(
                [start + at, place, cells, contrasts, corner + (columns + 1) * side, columns + 1, members[columns, at]]
            )
            values.append(block.ravel())
        self.values = np.concatenate(values)
        terms, place, cells, contrasts, lines, columns, variables = map(np.concatenate, zip(*holes))
        of_hole = instances[terms]
        unknowns, steps = first_unknown[of_hole] + place * alike[of_hole], place * alike[of_hole]
        self.holes = _Holes(*(part.astype(np.int32) for part in (terms, unknowns, cells, contrasts)))
        left, right = _pairs(terms)
        corners = first_entry[of_hole] + steps * sizes[of_hole]
        parts = left, right, corners[left] + steps[right], lines[left] + columns[right], of_hole[left]
        self.pairs = _Pairs(*(part.astype(np.int32) for part in parts))
        listed = np.empty((4, int(sizes.sum()) * lists_unknowns), np.intp)
        if lists_unknowns:
            listed[:, unknowns] = variables, rows[terms], of_hole, corners + steps
        self.unknowns = Unknowns(*listed)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.values, self.instances, self.counts, *self.holes, *self.pairs))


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


class Solved:
    """Each instance's log-likelihood, and the mean and covariance of its unknowns.

    With a `tilt` for each unknown, the density is first multiplied by exp(tilt * unknown).
    """

    def __init__(self, terms: Terms, regressions: Regressions, tilt: Floats | None = None) -> None:
        self._terms, self._layout, holes, pairs = terms, regressions.layout, terms.holes, terms.pairs
        self.origin = np.where(np.isnan(terms.origin), regressions.centres, terms.origin)
        self._offsets = [own - self.origin[band.members] for band, own in zip(self._layout.bands, regressions.anchors)]
        residuals = []
        for (block, counts), offsets, contrasts in zip(
            self._blocks(terms.values), self._offsets, regressions.contrasts
        ):
            levels = contrasts[:, 0] - (contrasts[:, 1:] * offsets).sum(axis=1)
            residuals.append(
                np.einsum("wt,wt->t", block, contrasts.T[1:].repeat(counts, axis=1)) + levels.repeat(counts)
            )
        errors, slopes = np.concatenate(residuals), np.concatenate(regressions.contrasts, axis=None)[holes.contrasts]
        n_unknowns, n_entries = (sum(count * size**power for size, count in terms.groups) for power in (1, 2))
        self.means = np.bincount(holes.unknowns, -slopes * errors[holes.terms], n_unknowns) + (
            0.0 if tilt is None else tilt
        )
        self.covariances = np.bincount(pairs.entries, slopes[pairs.left] * slopes[pairs.right], n_entries).astype(float)
        self.log_likelihoods = self._invert(tilt)
        errors += np.bincount(holes.terms, slopes * self.means[holes.unknowns], len(errors))
        constants = np.concatenate([values[:, -1] for values in regressions.values]) + LOG_2PI
        self.log_likelihoods -= (
            np.bincount(terms.instances, errors**2 + constants.repeat(terms.counts), terms.n_instances) / 2
        )

    def _invert(self, tilt: Floats | None) -> Floats:
        """Turn pulls and precisions into means and covariances. Returns what integrating adds to the likelihoods."""
        found, unknown, entry = [np.zeros(0)], 0, 0
        for size, count in self._terms.groups:
            span = slice(unknown, unknown := unknown + size * count)
            means = self.means[span].reshape(size, count)
            matrices = self.covariances[entry : (entry := entry + size**2 * count)].reshape(size, size, count)
            matrices[...], logarithms = inverses(matrices)
            means[...] = np.einsum("abn,bn->an", matrices, means)
            tilted = 0 if tilt is None else (tilt[span].reshape(size, count) * means).sum(axis=0)
            found.append((size * LOG_2PI - logarithms) / 2 + tilted)
        return np.concatenate(found)

    def _blocks(self, values: Floats) -> list[tuple[Floats, Ints]]:
        """By band: the terms' values, with a line per member, and how many terms each regression has."""
        blocks: list[tuple[Floats, Ints]] = []
        start = first = 0
        for band in self._layout.bands:
            counts = self._terms.counts[first : (first := first + len(band.owners))]
            blocks.append(
                (values[start : (start := start + band.width * int(counts.sum()))].reshape(band.width, -1), counts)
            )
        return blocks

    def sums(self, cases: Floats) -> Floats:
        """Flat, about the regressions' anchors, when each instance stands for so many cases."""
        terms, pairs, values = self._terms, self._terms.pairs, self._terms.values.copy()
        values[terms.holes.cells] = self.means[terms.holes.unknowns]
        spread = self.covariances[pairs.entries] * cases[pairs.instances]
        sums = np.bincount(pairs.sums, spread, self._layout.starts(2)[-1]).astype(float)
        of_terms, start = cases[terms.instances], 0
        for (block, counts), offsets, raw in zip(self._blocks(values), self._offsets, self._layout.split(sums, 2)):
            if not len(used := np.flatnonzero(counts)):
                continue
            block -= offsets.T.repeat(counts, axis=1)
            weights, firsts = of_terms[start : (start := start + block.shape[1])], (np.cumsum(counts) - counts)[used]
            found = np.empty((len(block) + 1, len(block) + 1, len(used)))
            weighted = block * weights
            found[0, 0] = np.add.reduceat(weights, firsts)
            found[0, 1:] = found[1:, 0] = np.add.reduceat(weighted, firsts, axis=1)
            for i, line in enumerate(weighted, 1):
                found[i, i:] = found[i:, i] = np.add.reduceat(block[i - 1 :] * line, firsts, axis=1)
            raw[used] += found.transpose(2, 0, 1)
        return sums

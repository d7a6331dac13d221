"""The normal distributions of all instances of some rows' pieces, under given regressions."""

import numpy as np

from pgmfit.core.types import Floats, Ints
from pgmfit.gaussian.gaps import LOG_2PI
from pgmfit.gaussian.linalg import inverses
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.terms import Terms


class Solved:
    """Each instance's log-likelihood, and the means and covariances of its unknowns.

    An unknown is its `bases` entry, the anchor of its own regression, plus its `offsets` entry. With a `tilt` for each
    unknown, the density is first multiplied by exp(tilt * unknown).
    """

    def __init__(self, terms: Terms, regressions: Regressions, tilt: Floats | None = None) -> None:
        self._terms, self._layout, holes, pairs = terms, regressions.layout, terms.holes, terms.pairs
        anchors = np.concatenate(regressions.anchors, axis=None)
        self.bases, self._values = anchors[terms.own_members], terms.values.copy()
        self._values[holes.cells] = self.bases[holes.unknowns]
        residuals = []
        for (block, counts), own, contrasts in zip(self._blocks(), regressions.anchors, regressions.contrasts):
            block -= own.T.repeat(counts, axis=1)
            lines = contrasts.T.repeat(counts, axis=1)
            residuals.append(lines[0] + np.einsum("wt,wt->t", block, lines[1:]))
        errors = np.concatenate(residuals)
        slopes = np.concatenate([contrasts[:, 1:] for contrasts in regressions.contrasts], axis=None)[holes.members]
        self.offsets = _summed(holes.unknowns, -slopes * errors[holes.terms], len(self.bases))
        self.covariances = _summed(pairs.entries, slopes[pairs.left] * slopes[pairs.right], terms.n_entries)
        self.log_likelihoods = self._integrate(tilt)
        self._values[holes.cells] += (found := self.offsets[holes.unknowns])
        errors += _summed(holes.terms, slopes * found, len(errors))
        constants = LOG_2PI + np.concatenate([values[:, -1] for values in regressions.values])
        self.log_likelihoods -= (
            _summed(terms.instances, errors**2 + constants.repeat(terms.counts), len(terms.is_open)) / 2
        )

    def _integrate(self, tilt: Floats | None) -> Floats:
        """Turn pulls and precisions into offsets and covariances. Returns what that adds to the log-likelihoods."""
        found, unknown, entry = [np.zeros(0)], 0, 0
        if tilt is not None:
            self.offsets += tilt
            apart = self.bases - self.bases[np.abs(tilt).argmax()]
        for size, count in self._terms.groups:
            span = slice(unknown, unknown := unknown + size * count)
            offsets = self.offsets[span].reshape(size, count)
            matrices = self.covariances[entry : (entry := entry + size**2 * count)].reshape(size, size, count)
            matrices[...], logarithms = inverses(matrices)
            offsets[...] = np.einsum("abn,bn->an", matrices, offsets)
            found.append((size * LOG_2PI - logarithms) / 2)
            if tilt is not None:
                found[-1] += (tilt[span] * (apart[span] + self.offsets[span])).reshape(size, count).sum(axis=0)
        return np.concatenate(found)

    def _blocks(self) -> list[tuple[Floats, Ints]]:
        """By band: the terms' values, with a line per member, and how many terms each regression has."""
        blocks: list[tuple[Floats, Ints]] = []
        start = first = 0
        for band in self._layout.bands:
            counts = self._terms.counts[first : (first := first + len(band.owners))]
            values = self._values[start : (start := start + band.width * int(counts.sum()))]
            blocks.append((values.reshape(band.width, -1), counts))
        return blocks

    def sums(self, cases: Floats) -> Floats:
        """Flat, about the regressions' anchors, when each instance stands for so many cases."""
        pairs, of_terms, start = self._terms.pairs, cases[self._terms.instances], 0
        sums = _summed(pairs.sums, self.covariances[pairs.entries] * cases[pairs.instances], self._layout.starts(2)[-1])
        for (block, counts), raw in zip(self._blocks(), self._layout.split(sums, 2)):
            if not len(used := np.flatnonzero(counts)):
                continue
            weights, firsts = of_terms[start : (start := start + block.shape[1])], (np.cumsum(counts) - counts)[used]
            found, weighted = np.empty((len(block) + 1, len(block) + 1, len(used))), block * weights
            found[0, 0] = np.add.reduceat(weights, firsts)
            found[0, 1:] = found[1:, 0] = np.add.reduceat(weighted, firsts, axis=1)
            for i, line in enumerate(weighted, 1):
                found[i, i:] = found[i:, i] = np.add.reduceat(block[i - 1 :] * line, firsts, axis=1)
            raw[used] += found.transpose(2, 0, 1)
        return sums


def _summed(targets: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(targets, values, count).astype(float, copy=False)  # of no values, it gives integers

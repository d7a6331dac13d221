"""How many cases each regression rests on, and what its rows leave open. Arrays run over all regressions, by band."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pgmfit.core.types import Bools, Floats
from pgmfit.learning.summaries import WEAK_BELOW
from pgmfit.mixed.evidence import Evidence
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.regressions import Regressions

LEAST_FREEDOM = 4
"""Gaps may leave a regression worth few cases, but they do not make its spread as unknown as so few would."""


class Support:
    def __init__(self, evidence: Evidence, regressions: Regressions, expected: Floats) -> None:
        self._evidence, self._regressions, layout = evidence, regressions, evidence.layout
        self._expected = list(map(Grams, regressions.anchors, layout.split(expected, 2)))
        self.units = np.concatenate(evidence.units)
        self.widths = np.concatenate([np.full(len(band.owners), band.width) for band in layout.bands])
        self.expected_cases = np.concatenate([grams.n for grams in self._expected]) / self.units

    @cached_property
    def cases(self) -> Floats:
        """About those that show the node with any two of its parents; only the complete ones, if those are few.

        EM's cases would count rows that never show a parent, and so invent its slope. They stand only where a node has
        no complete case at all, or is mostly beside unknown classes; the check for ridges then takes over.
        """
        layout, sums, expected = self._evidence.layout, self._evidence.sums, self.expected_cases
        nodes, known = layout.nodes, np.concatenate([grams.n for grams in sums.known]) / self.units
        is_unknown = 2 * sums.counts.gaps > self._evidence.statistics.n_rows
        is_hidden = np.array([is_unknown[list(own)].any() for own in layout.switches]) | (
            np.bincount(nodes, known) == 0
        )
        families = zip(layout.parents, layout.switches)
        n_gappy = [
            np.count_nonzero(sums.gaps[list(own)]) + np.count_nonzero(sums.counts.gaps[list(given)])
            for own, given in families
        ]
        powers = np.where(np.concatenate(self._evidence.is_placed), 2 / np.maximum(n_gappy, 2)[nodes], 1)
        shares = np.minimum(known / np.where(expected > 0, expected, 1), 1)
        return expected * np.where(is_hidden[nodes], 1, shares**powers)

    @cached_property
    def is_thin(self) -> Bools:
        """Whether it has too few distinct rows for a maximum of the likelihood."""
        parts = zip(self._expected, self._evidence.aliased)
        is_sound = [~(grams.regressed().redundant & ~aliased).any(axis=1) for grams, aliased in parts]
        return ~np.concatenate(is_sound) | (self.cases < self.widths + 0.5)

    @property
    def is_weak(self) -> Bools:
        return self.is_thin | (self.cases < self.widths - 1 + WEAK_BELOW)

    @property
    def guessed(self) -> Floats:
        """For a thin one, by what factor EM's guesses overstate its cases; 0 for the others."""
        return self.is_thin * np.maximum(self.expected_cases / (self.cases + self.widths), 1)

    @cached_property
    def freedom(self) -> Floats:
        return np.where(self.is_thin, LEAST_FREEDOM, self.cases - self.widths)

    @cached_property
    def bias(self) -> Floats:
        """What turns a variance with the divisor n into an unbiased one."""
        return np.where(self.is_thin, 1, self.cases / self.freedom)

    @cached_property
    def aliases(self) -> Any:
        """Sparse: a line of changes to `theta` for each slope that its rows cannot tell from the others."""
        evidence, layout, lines = self._evidence, self._evidence.layout, []
        parts = zip(evidence.sums.known, self._regressions.anchors, evidence.aliased, layout.starts(1))
        for known, anchors, aliased, start in parts:
            chosen, parents = np.nonzero(aliased)
            grams, side = known[chosen].about(anchors[chosen]), aliased.shape[1] + 1
            slopes = -grams.regressed().reduced[np.arange(len(chosen)), :-1, parents]
            slopes[np.arange(len(chosen)), parents] = 1
            changes = np.column_stack([-(slopes * grams.offsets[:, :-1]).sum(axis=1), slopes])
            at = (
                np.repeat(np.arange(len(chosen)), side - 1),
                (start + side * chosen[:, None] + np.arange(side - 1)).ravel(),
            )
            lines.append(sparse.coo_array((changes.ravel(), at), (len(chosen), layout.starts(1)[-1])))
        return sparse.csr_array(sparse.vstack(lines))

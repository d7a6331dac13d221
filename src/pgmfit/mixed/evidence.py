"""What the complete families say about the regressions: where to begin, their prior, and what to refuse."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmfit.core.errors import NoEstimateError, listing, quote
from pgmfit.core.types import Bools, Floats
from pgmfit.learning.model import Statistics
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.layout import Layout
from pgmfit.mixed.maximum import no_estimate
from pgmfit.mixed.prior import Pull, Spread, has_estimate, has_narrow_class, learned_pull
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.sums import MixedSums

_LEAST_COMPLETE_SHARE = 0.1
_ENOUGH_TO_TELL = 30
"""With so many complete cases, parents that are collinear in those are so in the rows with gaps too."""
_SMALL_CLASS = 4
"""Beyond so many spare cases, a hidden class leans ever less on the prior for its intervals."""
NO_CASE = 0.5
"""A configuration of which EM expects less has no rows of its own."""


@dataclass
class Evidence:
    layout: Layout
    statistics: Statistics

    def __post_init__(self) -> None:
        self.sums: MixedSums = self.statistics.sums
        self.units = self.sums.units()

    @cached_property
    def spread(self) -> Spread:
        if not self.statistics.weight:
            raise NoEstimateError("The weights are all 0. Give some rows a weight.")
        with np.errstate(all="ignore"):
            marginals, names = self.sums.marginals(self.layout), np.array(self.layout.names, object)
            is_latent, squares = np.isin(np.arange(len(names)), self.sums.latent), marginals.scatter[:, 0, 0]
        if not (is_finite := np.isfinite(squares)).all():
            raise NoEstimateError(f"The variance of {listing(names[~is_finite])} is not finite. Rescale the column.")
        if (is_flat := (squares <= marginals.floors()[:, 0]) & ~is_latent).any():
            raise NoEstimateError(
                f"The variance of {listing(names[is_flat])} is not above 0: a constant column, or one with a single "
                "value, cannot be modelled. Leave it out."
            )
        variances = np.divide(squares, marginals.n, out=np.ones(len(names)), where=~is_latent)
        return Spread((marginals.anchors + marginals.offsets)[:, 0] * ~is_latent, variances)

    @cached_property
    def is_dark(self) -> list[Bools]:
        """By band, the nodes whose complete cases are too few to learn a prior from. It refuses collinear parents."""
        found, is_open = [], self.statistics.n_open > 0 or self.statistics.rows_lost
        for band, grams, units in zip(self.layout.bands, self.sums.known, self.units):
            pooled, cases = grams.summed(band.owners, len(band.nodes)), np.bincount(band.owners, grams.n / units)
            redundant = pooled.centred().regressed().redundant
            if redundant.any():  # configurations that lie far apart only seem so
                redundant &= grams.within(band.owners, len(band.nodes)).regressed().redundant
            is_sure = cases > band.width + is_open * _ENOUGH_TO_TELL
            for place, parent in np.argwhere(redundant[:, :-1] & is_sure[:, None])[:1].tolist():
                raise self._collinear(int(band.nodes[place]), parent)
            is_few = (cases <= band.width + 1) | (pooled.n < _LEAST_COMPLETE_SHARE * self.statistics.weight)
            found.append(is_open & (is_few | redundant.any(axis=1)))
        return found

    @cached_property
    def is_placed(self) -> list[Bools]:
        """By band, the regressions whose complete cases give them a maximum of the likelihood."""
        return list(map(has_estimate, self.sums.known, self.units))

    @cached_property
    def aliased(self) -> list[Bools]:
        """By band, the members of those that are constant or collinear in their own rows, as a dose in controls."""
        return [grams.regressed().redundant & own[:, None] for grams, own in zip(self.sums.known, self.is_placed)]

    def _collinear(self, node: int, position: int) -> NoEstimateError:
        *earlier, parent = (self.layout.names[i] for i in self.layout.parents[node][: position + 1])
        fault = (
            f"follows from {listing(earlier)}"
            if earlier
            else f"is constant wherever {quote(self.layout.names[node])} is known"
        )
        return NoEstimateError(
            f"The parents of {quote(self.layout.names[node])} are collinear: {quote(parent)} {fault}, so their slopes "
            "cannot be told apart. Leave one of those arcs out."
        )

    def first_guess(self) -> Regressions:
        """Anchored at the complete families' means, and otherwise at each variable's own."""
        anchors, values = [], []
        for band, grams in zip(self.layout.bands, self.sums.known):
            anchors.append(
                np.where((grams.n > 0)[:, None], grams.anchors + grams.offsets, self.spread.means[band.members])
            )
            logs = np.log(self.spread.variances[band.members[:, -1:]])
            values.append(np.concatenate([np.zeros(band.members.shape), logs], axis=1))
        return Regressions(self.layout, anchors, np.concatenate(values, axis=None), dict.fromkeys(self.sums.latent, 0))

    def known(self, regressions: Regressions) -> Floats:
        return np.concatenate([g.about(at).raw for g, at in zip(self.sums.known, regressions.anchors)], axis=None)

    def pulls(self, regressions: Regressions, expected: Floats | None = None) -> list[Pull]:
        """The default prior: from the complete families; and for dark nodes, from the sums that EM expects."""
        layout, found = self.layout, []
        sums = self.known(regressions)
        parts = zip(
            layout.split(sums, 2),
            layout.split(sums if expected is None else expected, 2),
            regressions.anchors,
            regressions.values,
        )
        for band, units, is_dark, (known, guessed, anchors, values) in zip(
            layout.bands, self.units, self.is_dark, parts
        ):
            grams = Grams(anchors, np.where(is_dark[band.owners, None, None], guessed, known))
            found.append(learned_pull(band, grams, units, self.spread, is_dark, np.exp(values[:, -1])))
        return found

    def has_narrow_class(self, regressions: Regressions, expected: Floats) -> bool:
        grams = map(Grams, regressions.anchors, self.layout.split(expected, 2))
        return any(map(has_narrow_class, self.layout.bands, grams, self.is_dark))

    def where_needed(self, pulls: list[Pull], expected: Floats) -> list[Pull]:
        """Only for the regressions that their complete cases cannot place. It fades as a hidden class grows."""
        shares = []
        for band, raw, is_placed, is_dark in zip(
            self.layout.bands, self.layout.split(expected, 2), self.is_placed, self.is_dark
        ):
            is_class = is_dark[band.owners] & (self.layout.n_configs[band.members[:, -1]] > 1)
            shares.append(~is_placed / np.maximum(is_class * raw[:, 0, 0] / (band.width + _SMALL_CLASS), 1))
        return self._only(pulls, shares)

    def where_empty(self, pulls: list[Pull], expected: Floats | None = None) -> list[Pull]:
        """Maximum likelihood says nothing of a configuration that was never seen, so that keeps the prior."""
        guessed = [grams.raw for grams in self.sums.known] if expected is None else self.layout.split(expected, 2)
        parts = zip(self.layout.bands, self.sums.known, guessed, self.is_dark)
        empty = ((own.n == 0) & ~(dark[band.owners] & (raw[:, 0, 0] >= NO_CASE)) for band, own, raw, dark in parts)
        return self._only(pulls, empty)

    def _only(self, pulls: list[Pull], shares: Iterable[Floats | Bools]) -> list[Pull]:
        return list(map(Pull.only, pulls, shares, self.aliased))

    def check_maximum(self, regressions: Regressions, sums: Floats, pulls: list[Pull]) -> None:
        grams = map(Grams, regressions.anchors, self.layout.split(sums, 2))
        faults = [(own.regressed().redundant & ~aliased).any(axis=1) for own, aliased in zip(grams, self.aliased)]
        if (wrong := np.concatenate(faults) & (np.concatenate([pull.cases for pull in pulls]) == 0)).any():
            raise no_estimate(self.layout.describe(int(wrong.argmax())))

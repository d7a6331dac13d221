"""The edges of bins that hold equally many rows, from one pass in bounded memory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.types import Floats, Ints

MOST_CELLS = 2**17
"""Up to so many distinct numbers are counted one by one."""


@dataclass(frozen=True)
class Tally:
    """Counts of a column's numbers, which add up.

    Past `MOST_CELLS`, numbers that differ only in their last bits share a cell. As few bits are dropped as will do,
    so the result depends neither on the rows' order nor on the chunks.
    """

    lows: Floats
    highs: Floats
    counts: Ints
    dropped_bits: int = 0

    @classmethod
    def of(cls, numbers: Floats, kind: Any = float) -> "Tally":
        """Numbers that were stored as a narrower `kind` count as the decimals that they stand for."""
        values, counts = np.unique(numbers[~np.isnan(numbers)] + 0.0, return_counts=True)
        values = values if kind is float else values.astype(kind).astype(str).astype(float)
        return cls(values, values, counts)._coarse()

    def __add__(self, other: "Tally") -> "Tally":
        order = np.argsort(np.append(self.lows, other.lows), kind="stable")
        lows, highs, counts = (
            np.append(vars(self)[key], vars(other)[key])[order] for key in ("lows", "highs", "counts")
        )
        return Tally(lows, highs, counts, max(self.dropped_bits, other.dropped_bits))._coarse()

    def _coarse(self) -> "Tally":
        if not len(self.lows):
            return self
        bits, dropped = self.lows.view(np.int64), self.dropped_bits
        changes = (bits[1:] ^ bits[:-1]).view(np.uint64)
        while np.count_nonzero(changes >> dropped) >= MOST_CELLS:
            dropped += 1
        starts = np.flatnonzero(np.append(1, changes >> dropped))
        highs, counts = np.maximum.reduceat(self.highs, starts), np.add.reduceat(self.counts, starts)
        return Tally(self.lows[starts], highs, counts, dropped)

    def edges(self, n_bins: int, name: str) -> list[float]:
        """Equal numbers stay together, so there may be fewer bins. Inner edges have as few digits as they can."""
        n_bins = min(n_bins, len(self.counts))
        # A number that would fill more than a bin counts as one, and the others share the remaining bins.
        largest = np.sort(self.counts)[::-1]
        share = (largest[::-1].cumsum()[::-1][:n_bins] / np.arange(n_bins, 0, -1)).min()
        if len(mixed := np.flatnonzero((self.counts > 1.5 * share) & (self.lows < self.highs))):
            raise PgmfitError(
                f"Column {quote(name)} has too many numbers close to {self.lows[mixed[0]]:g}, beside others far away, "
                "to be cut into equal counts in one pass. Give bins= its edges."
            )
        weights = np.minimum(self.counts, share)
        cuts = np.unique(np.searchsorted(weights.cumsum() - weights / 2, share * (np.arange(1, n_bins) + 1e-9)))
        top = float(self.highs[-1])
        inner = [_plainest(float(self.highs[cut - 1]), float(self.lows[cut]), top) for cut in cuts.tolist()]
        return [float(self.lows[0]), *inner, top if top not in inner else math.nextafter(top, math.inf)]


def _plainest(low: float, high: float, top: float) -> float:
    """The number with the fewest digits above `low`, up to `high`, and below the last edge."""
    middle = low / 2 + high / 2
    for digits in range(17):
        for near in (0.0, middle, high):
            if low < (edge := float(f"{near:.{digits}e}")) <= high and edge < top:
                return edge
    return high

"""What one case of a prior weighs beside survey weights.

Every result is per cell, on the scale of the weights, and 1 where there are none.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from pgmfit.core.types import Floats
from pgmfit.networks.structure import Structure

_HALF_TRUSTED = 50
"""So many respondents halve the doubt about their state's weight. Fewer would take noisy weights for a design."""


@dataclass(frozen=True)
class Units:
    structure: Structure
    weights: Floats
    squares: Floats
    """Each cell's sums, with a row's gaps spread evenly."""
    observed: Floats
    observed_squares: Floats
    """The same, of the families without a gap."""

    def of_rows(self) -> Floats:
        """The table row's sum of weights over its effective sample size (Kish)."""
        if not self.weights.any():
            return np.ones(self.structure.size)
        squares, weights = self.structure.row_totals(np.array([self.squares, self.weights]))
        return np.divide(squares, weights, out=np.ones(self.structure.size), where=squares > 0)

    def of_cells(self) -> Floats:
        """The row's, but lower for an oversampled state, where that would outweigh many respondents."""
        return self._lowered(self.of_rows()) if self.weights.any() else self.of_rows()

    def of_the_unseen(self) -> Floats:
        """What a respondent might weigh whom the cell lacks by chance. Its own respondents cannot tell.

        That is the whole sample's unit, unless the cell's state or a parent's was oversampled.
        """
        if not self.weights.any():
            return self.of_rows()
        structure = self.structure
        lowered = self._lowered(np.full(structure.size, self.squares.sum() / self.weights.sum()))
        by_state = [lowered[start : start + card] for start, card in zip(structure.offsets, structure.cards)]
        least = [
            np.broadcast_to(by_state[node], structure.shapes[node])
            if node in structure.gates
            else reduce(np.minimum.outer, [by_state[member] for member in family])
            for node, family in enumerate(structure.families)
        ]
        return np.maximum(self.of_cells(), np.concatenate(least, axis=None))

    def _lowered(self, units: Floats) -> Floats:
        """Towards what the respondents in each cell's state weigh, as far as there are enough of them to tell."""
        weights, squares = map(self.structure.state_totals, (self.observed, self.observed_squares))
        own = np.divide(squares, weights, out=units.copy(), where=squares > 0)
        respondents = weights / own
        return units * np.minimum(own / units, 1) ** (1 - 0.5 ** (respondents / _HALF_TRUSTED))


def effective_cases(structure: Structure, weights: Floats, squares: Floats) -> Floats:
    """For each cell's share of its row, the unweighted cases that would give the same variance."""
    totals = structure.row_totals(weights)
    shares = weights / totals
    scatter = squares * (1 - shares) ** 2 + (structure.row_totals(squares) - squares) * shares**2
    return np.divide(totals**2 * shares * (1 - shares), scatter, out=np.full(len(shares), np.inf), where=scatter > 0)

"""What gaps and survey weights add to the errors of a model of numbers."""

from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import Any, Protocol

import numpy as np

from pgmfit.core.display import progress
from pgmfit.core.errors import RowsLostError
from pgmfit.core.threads import spans
from pgmfit.core.types import Floats, Ints
from pgmfit.learning.information import PROBES, Information
from pgmfit.learning.model import Statistics
from pgmfit.learning.uncertainty import KEEP_ROWS

_NUDGE = 1e-4
"""The step of a finite difference, in standard errors."""
_DIGITS = 6
_WORK_OF_CALLS = 1e5
"""What an E-step costs however few its rows."""


class Coordinates(Protocol):
    """Those in which complete, unweighted rows would leave independent errors of variance 1."""

    @property
    def size(self) -> int: ...

    def point(self, change: Floats) -> Any:
        """The parameters, moved by so much."""

    def whitened(self, scores: Floats) -> Floats:
        """Slopes in the parameters, as slopes in these coordinates."""

    def unmeasured(self, vectors: Floats) -> tuple[Floats | float, Floats | float]:
        """What must be added to I - L, and to the rows' scatter, times the vectors."""


class RowInformation(Information):
    def __init__(self, statistics: Statistics, cells: Ints, coordinates: Coordinates) -> None:
        super().__init__(statistics, cells, coordinates.size)
        self._coordinates = coordinates

    def _work(self) -> float:
        return self._statistics.kept.sum(attrgetter("nbytes")) / 2 + _WORK_OF_CALLS

    def _left(self, vectors: Floats) -> Floats:
        lost = self._through_rows("score_changes", vectors) if self._statistics.n_open else 0
        return vectors - lost + self._coordinates.unmeasured(vectors)[0]

    def _scatter(self, vectors: Floats) -> Floats:
        n = self._statistics.n_rows
        return (
            self._through_rows("score_scatter", vectors) * n / max(n - 1, 1) + self._coordinates.unmeasured(vectors)[1]
        )

    def _through_rows(self, method: str, vectors: Floats) -> Floats:
        at, largest = self._coordinates, np.abs(vectors).max(axis=1, keepdims=True)
        steps = _NUDGE / np.where(largest > 0, largest, 1)
        work = methodcaller(method, at.point(np.zeros(self.size)), list(map(at.point, vectors * steps)))
        return at.whitened(self._statistics.kept.sum(work) / steps)


@dataclass
class Inflation:
    """Of the coupled `cells`. It is measured on first use, and a saved fit keeps what was measured."""

    cells: Ints
    information: Information | None = None
    errors: Floats | None = None
    """The covariance's symmetric root; or in a large fit, that times each of the `probes`."""
    probes: Ints | None = None

    @property
    def is_lost(self) -> bool:
        return bool(len(self.cells)) and self.information is None and self.errors is None

    def variances(self, slopes: Any, start: int = 0) -> Floats:
        """Of things with these slopes: a dense or sparse line for each, over the coordinates from `start`."""
        plain, chosen = _squares(slopes), (start <= self.cells) & (self.cells < start + slopes.shape[1])
        if not chosen.any():
            return plain
        inside = slopes[:, self.cells[chosen] - start]
        if not (part := _squares(inside)).any() or self.is_lost:
            return np.where(part > 0, np.nan, plain)
        after = _squares(inside @ self._measured()[:, chosen].T)
        before = part if self.probes is None else _squares(inside @ self.probes[:, chosen].T)
        return plain + part * (np.divide(after, before, out=np.ones(len(part)), where=before > 0) - 1)

    def variances_of_few(self, slopes: Floats) -> Floats:
        """The same, by a solve for each where probes would otherwise stand in."""
        if self.information is None or self.information.is_small or not slopes[:, self.cells].any():
            return self.variances(slopes)
        return _squares(self.information.weigh(slopes))

    def spread(self, noise: Floats) -> Floats:
        """Errors with the right covariance, from independent ones."""
        if self.information is not None and not self.information.is_small:
            return self.information.spread(noise)
        if self.is_lost or self.probes is not None:
            raise RowsLostError(f"This fit has lost the rows that its draws need. {KEEP_ROWS}")
        errors = noise.copy()
        if len(self.cells):
            errors[:, self.cells] = noise[:, self.cells] @ self._measured()
        return errors

    def record(self) -> dict[str, Any] | None:
        if self.is_lost or not len(self.cells):
            return None
        return {"errors": np.rint(self._measured() * 10**_DIGITS).astype(int), "probes": self.probes}

    @classmethod
    def from_record(cls, cells: Ints, record: dict[str, Any] | None) -> "Inflation":
        if record is None:
            return cls(cells)
        errors = np.array(record["errors"], float).reshape(-1, len(cells)) / 10**_DIGITS
        return cls(cells, None, errors, None if record["probes"] is None else np.array(record["probes"]))

    def _measured(self) -> Floats:
        if self.errors is None:
            information = self.information
            assert information is not None
            if information.is_small:
                errors = information.root
            else:
                errors, probes = np.empty((PROBES, len(self.cells))), np.zeros((PROBES, information.size), np.int8)
                probes[:, self.cells] = np.random.default_rng(0).choice([-1, 1], errors.shape)
                with progress("Measuring uncertainty", "probes", PROBES) as advance:
                    for batch in spans(PROBES, 16):
                        errors[batch] = information.spread(probes[batch].astype(float))[:, self.cells]
                        advance(batch.stop - batch.start)
                self.probes = probes[:, self.cells]
            self.errors = np.rint(errors * 10**_DIGITS) / 10**_DIGITS
        return self.errors


def _squares(lines: Any) -> Floats:
    return np.einsum("ij,ij->i", lines, lines) if isinstance(lines, np.ndarray) else lines.power(2).sum(axis=1)

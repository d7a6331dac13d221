"""Small changes to a mixed network, in coordinates where complete, unweighted rows leave errors of variance 1.

The tables' coordinates are those of `Tangent`, and those of `theta` follow them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pgmfit.core.types import Floats
from pgmfit.inference.families import logarithm
from pgmfit.mixed.prior import Pull
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.rows import MixedPoint
from pgmfit.nodes.tangent import Tangent

_NO_SLOPE = 1e-6
"""A sum of slopes below this share of its terms is rounding."""


@dataclass
class MixedCoordinates:
    tangent: Tangent
    regressions: Regressions
    sums: Floats
    pulls: list[Pull]
    units: list[Floats]
    table_scatter: Floats
    """What the tables' prior adds to the scatter of a survey's scores."""
    ridges: Callable[[], Floats | None]

    @property
    def n_cells(self) -> int:
        return len(self.tangent.tables)

    @property
    def size(self) -> int:
        return self.n_cells + len(self.regressions.theta)

    @cached_property
    def _blocks(self) -> list[tuple[Any, Any]]:
        """By band: what turns coordinates into changes of `theta`, and the prior's share of their information."""
        layout, found = self.regressions.layout, []
        parts = zip(
            layout.split(self.sums, 2),
            self.regressions.values,
            layout.split(self.regressions.free * 1.0, 1),
            self.pulls,
        )
        for raw, values, free, pull in parts:
            prior, data = np.zeros(raw.shape), np.zeros(raw.shape)
            prior[:, :-1, :-1], prior[:, -1, -1] = pull.precision, pull.cases / 2
            data[:, :-1, :-1], data[:, -1, -1] = raw[:, :-1, :-1] * np.exp(-values[:, -1, None, None]), raw[:, 0, 0] / 2
            both = free[:, :, None] * free[:, None, :]
            information = (prior + data) * both + (1 - free)[:, :, None] * np.eye(free.shape[1])
            scales = np.sqrt(information.diagonal(axis1=1, axis2=2))[:, :, None]
            root = (
                np.linalg.inv(np.linalg.cholesky(information / scales / scales.swapaxes(1, 2))).swapaxes(1, 2)
                * both
                / scales
            )
            found.append((root, np.einsum("rij,rik,rkj->rj", root, prior, root)))
        return found

    @cached_property
    def root(self) -> Any:
        """Sparse: it times the regressions' coordinates is the change in `theta`."""
        return block_diagonal([root for root, _ in self._blocks])

    @cached_property
    def inverse_root(self) -> Any:
        """Sparse: it times a change in `theta` gives the regressions' coordinates."""
        return block_diagonal(
            [
                np.linalg.inv(root + (root.diagonal(axis1=1, axis2=2) == 0)[:, None] * np.eye(root.shape[1]))
                for root, _ in self._blocks
            ]
        )

    def project(self, vectors: Floats) -> Floats:
        tables, rest = np.split(vectors, [self.n_cells], axis=-1)
        return np.concatenate([self.tangent.project(tables), rest * self.regressions.free], axis=-1)

    def point(self, change: Floats) -> MixedPoint:
        logs = logarithm(self.tangent.tables) + self.tangent.project(change[: self.n_cells]) / self.tangent.roots
        return MixedPoint(logs, self.regressions.moved(self.regressions.theta + self.root @ change[self.n_cells :]))

    def whitened(self, scores: Floats, tangent: Tangent | None = None) -> Floats:
        """The tables' scores may have been taken at another `tangent` that is near."""
        tables, rest = np.split(scores, [self.n_cells], axis=-1)
        tangent = tangent or self.tangent
        return np.concatenate([tangent.project(tables / tangent.roots), rest @ self.root], axis=-1)

    def unmeasured(self, vectors: Floats) -> tuple[Floats | float, Floats]:
        """Along a ridge the rows say nothing, and nothing that has an interval has a slope."""
        inside, ridges = self.project(vectors), self.ridges()
        of_priors = [share * units[:, None] for (_, share), units in zip(self._blocks, self.units)]
        scatter = self.project(inside * np.concatenate([self.table_scatter, *of_priors], axis=None))
        return 0.0 if ridges is None else vectors @ ridges.T @ ridges, vectors - inside + scatter

    @cached_property
    def reporting(self) -> Any:
        """Sparse: the slopes in `theta` of each intercept, slope and logarithm of a variance."""
        blocks = []
        for anchors in self.regressions.anchors:
            blocks.append(np.tile(np.eye(anchors.shape[1] + 1), (len(anchors), 1, 1)))
            blocks[-1][:, 0, 1:-1] = -anchors[:, :-1]
        return block_diagonal(blocks)

    def with_intercepts_held(self, slopes: Any) -> Any:
        """Slopes in `theta`, for changes that keep each latent variable's intercept at 0.

        The coordinates keep its level at 0, which is better conditioned. The two differ by moving the variable as a
        whole, which changes no likelihood.
        """
        regressions, layout, starts = self.regressions, self.regressions.layout, self.regressions.layout.starts(1)
        if not regressions.latent:
            return slopes
        moves, held = np.zeros((len(regressions.latent), len(regressions.theta))), []
        for move, node in zip(moves, regressions.latent):
            for band, values, out in zip(layout.bands, regressions.values, layout.split(move, 1)):
                out[:, 0] = (band.members[:, -1] == node) - (values[:, 1:-1] * (band.members[:, :-1] == node)).sum(
                    axis=1
                )
            number, regression = regressions.held(node)
            held.append(starts[number] + regression * (layout.bands[number].width + 1))
        along, intercepts = slopes @ moves.T, self.reporting[held]
        along[np.abs(along) < _NO_SLOPE * (abs(slopes) @ np.abs(moves.T))] = 0
        return slopes - sparse.csr_array(np.linalg.solve(moves @ intercepts.T, along.T).T) @ intercepts


def block_diagonal(stacks: Sequence[Floats]) -> Any:
    parts = [sparse.bsr_array((stack, np.arange(len(stack)), np.arange(len(stack) + 1))) for stack in stacks]
    return sparse.csr_array(sparse.block_diag(parts))

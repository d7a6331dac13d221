"""The parameters of all continuous nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pgmfit.core.threads import spans, threaded
from pgmfit.core.types import Bools, Codes, Floats, Ints
from pgmfit.gaussian.gaps import LOG_2PI
from pgmfit.mixed.layout import Layout

_BLOCK_ROWS = 2**15


@dataclass(frozen=True)
class Regressions:
    """In each, node - its anchor = level + slopes . (parents - their anchors) + noise."""

    layout: Layout
    anchors: list[Floats]
    """By band, a line per regression and a column per member."""
    theta: Floats
    """Flat: each regression's level, its slopes, and the logarithm of its variance."""
    latent: Mapping[int, int] = field(default_factory=dict)
    """The nodes that no row shows; each with the configuration in which its intercept is 0, and its variance 1."""

    @cached_property
    def values(self) -> list[Floats]:
        """`theta` by band."""
        return self.layout.split(self.theta, 1)

    @cached_property
    def free(self) -> Bools:
        free = np.ones(len(self.theta), bool)
        by_band = self.layout.split(free, 1)
        for band, held in map(self.held, self.latent):
            by_band[band][held, [0, -1]] = False
        return free

    def held(self, node: int) -> tuple[int, int]:
        """The band of a latent node, and the regression there that it is measured from."""
        band, span = self.layout.places[node]
        return band, span.start + self.latent[node]

    @cached_property
    def contrasts(self) -> list[Floats]:
        """By band, what turns (1, members - anchors) into the residual over its standard deviation."""
        return [
            np.concatenate([-values[:, :-1], np.ones((len(values), 1))], axis=1) * np.exp(-values[:, -1:] / 2)
            for values in self.values
        ]

    def moved(self, theta: Floats) -> "Regressions":
        return replace(self, theta=theta)

    def reported(self) -> Floats:
        """Like `theta`, but with intercepts and variances."""
        flat = self.theta.copy()
        for values, anchors in zip(self.layout.split(flat, 1), self.anchors):
            values[:, 0] += anchors[:, -1] - (values[:, 1:-1] * anchors[:, :-1]).sum(axis=1)
            values[:, -1] = np.exp(values[:, -1])
        return np.where(self.free, flat, flat.round())

    def log_likelihood(self, sums: Floats) -> float:
        """Of families with these sums about the anchors."""
        total = 0.0
        for raw, contrasts, values in zip(self.layout.split(sums, 2), self.contrasts, self.values):
            total += raw[:, 0, 0] @ (LOG_2PI + values[:, -1]) + np.einsum("ri,rij,rj", contrasts, raw, contrasts)
        return -total / 2

    def scores(self, sums: Floats) -> Floats:
        """The slopes of that in `theta`."""
        found = []
        for raw, contrasts in zip(self.layout.split(sums, 2), self.contrasts):
            products = np.einsum("rij,rj->ri", raw, contrasts)
            of_variances = ((products * contrasts).sum(axis=1) - raw[:, 0, 0]) / 2
            products *= contrasts[:, -1:]
            products[:, -1] = of_variances
            found.append(products)
        return np.concatenate(found, axis=None)

    def log_densities(self, codes: Codes, numbers: Floats) -> Floats:
        """For each row, of its families without a gap."""

        def of_block(span: slice) -> Floats:
            totals, block = np.zeros(span.stop - span.start), numbers[:, span]
            for node in range(len(block)):
                configs = self.layout.configs(self.layout.switches[node], codes[:, span])
                means, spreads = self._conditional(node, configs, block)
                terms = ((block[node] - means) / spreads) ** 2 + (LOG_2PI + 2 * np.log(spreads))
                np.subtract(totals, terms, out=totals, where=~np.isnan(terms) & (configs is None or configs >= 0))
            return totals / 2

        blocks = spans(numbers.shape[1], _BLOCK_ROWS)
        return np.concatenate([np.zeros(0), *threaded(of_block, blocks, numbers.size)])

    def draw(self, codes: Codes, numbers: Floats, rng: np.random.Generator) -> None:
        """Fill `numbers`. Each block of rows has its own stream, so threads cannot change the result."""

        def draw_block(job: tuple[slice, np.uint64]) -> None:
            block, stream = numbers[:, job[0]], np.random.Generator(np.random.SFC64(job[1]))
            for node in self.layout.order:
                configs = self.layout.configs(self.layout.switches[node], codes[:, job[0]])
                means, spreads = self._conditional(node, configs, block)
                line = stream.standard_normal(out=block[node])
                line *= spreads
                line += means

        blocks = spans(numbers.shape[1], _BLOCK_ROWS)
        list(
            threaded(
                draw_block, list(zip(blocks, rng.integers(2**63, size=len(blocks), dtype=np.uint64))), numbers.size
            )
        )

    def _conditional(self, node: int, configs: Ints | None, numbers: Floats) -> tuple[Floats, Floats]:
        """Each row's mean and standard deviation of a node, given its parents."""
        band, span = self.layout.places[node]
        values, anchors = self.values[band][span].T, self.anchors[band][span].T
        at = 0 if configs is None else configs.astype(np.intp)
        means = (anchors[-1] + values[0])[at]
        for parent, anchor, slope in zip(self.layout.parents[node], anchors, values[1:]):
            part = numbers[parent] - anchor[at]
            part *= slope[at]
            means = np.add(part, means, out=part)
        return means, np.exp(values[-1] / 2)[at]

    def settled(self) -> "Regressions":
        """With each latent variable moved to where its intercept is 0. Sums about the anchors stay as they are."""
        anchors = [own.copy() for own in self.anchors]
        for node in (node for node in self.layout.order if node in self.latent):
            band, held = self.held(node)
            values, own = self.values[band][held], anchors[band][held]
            intercept = own[-1] + values[0] - values[1:-1] @ own[:-1]
            for other, moved in zip(self.layout.bands, anchors):
                moved[other.members == node] -= intercept
        return replace(self, anchors=anchors)

    def rescaled(self, factors: Floats, sums: Floats, shifts: Floats | None = None) -> tuple["Regressions", Floats]:
        """With each variable multiplied by a factor, and then shifted; and the same for some sums."""
        theta, sums, anchors = self.theta.copy(), sums.copy(), list[Floats]()
        views = zip(self.layout.bands, self.anchors, self.layout.split(theta, 1), self.layout.split(sums, 2))
        for band, own, values, raw in views:
            scales = np.insert(factors[band.members], 0, 1, axis=1)
            anchors.append(own * scales[:, 1:] + (0 if shifts is None else shifts[band.members]))
            values[:, :-1] *= scales[:, -1:] / scales[:, :-1]
            values[:, -1] += np.log(scales[:, -1] ** 2)
            raw *= scales[:, :, None] * scales[:, None, :]
        return replace(self, anchors=anchors, theta=theta), sums

    def relabelled(self, orders: Mapping[int, Ints], sums: Floats) -> tuple["Regressions", Floats]:
        """In which state `i` of each of these discrete nodes is its former state `order[i]`; and the same for sums."""
        layout, places = self.layout, [np.arange(len(band.owners)) for band in self.layout.bands]
        for node, switches in enumerate(layout.switches):
            table = places[layout.places[node][0]][layout.places[node][1]].reshape(layout.shapes[node])
            for axis, switch in enumerate(switches):
                if switch in orders:
                    table[...] = table.take(orders[switch], axis)
        theta, sums = (
            np.concatenate([own[at] for own, at in zip(arrays, places)], axis=None)
            for arrays in (self.values, layout.split(sums, 2))
        )
        return replace(self, anchors=[own[at] for own, at in zip(self.anchors, places)], theta=theta), sums

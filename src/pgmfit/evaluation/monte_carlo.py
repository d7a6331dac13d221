"""Monte Carlo estimates, with standard errors, of the distances that cannot be computed exactly."""

import math
from collections.abc import Callable

import numpy as np

from pgmfit.core.threads import spans
from pgmfit.core.types import Codes, Floats
from pgmfit.inference.divergence import LN2, cell_divergences
from pgmfit.inference.families import logarithm, sums_by_row
from pgmfit.networks.sampling import draw
from pgmfit.networks.structure import Network

SAMPLES = 50_000
"""Rows drawn for each estimate, from each network that it needs."""


def estimate_kl(p: Network, q: Network, rng: np.random.Generator) -> tuple[float, float]:
    """In nats. Where the parents agree, a row's whole KL stands in for its one drawn state."""
    shared_p, shared_q = _shared_cells(p, q)
    for_p, for_q = logarithm(p.values), -logarithm(q.values)
    rows = np.zeros(p.structure.size)
    rows[shared_p] = cell_divergences(p.values[shared_p], q.values[shared_q])
    for_p[shared_p], for_q[shared_q] = p.structure.row_totals(rows)[shared_p], 0
    values = _per_sample(p, rng, lambda codes: _sums(p, for_p, codes) + _sums(q, for_q, codes))
    if np.isinf(values).any():
        return math.inf, 0.0
    mean, error = _mean(values)
    return max(mean, 0.0), error


def estimate_log_affinity(p: Network, q: Network, rng: np.random.Generator) -> tuple[float, float]:
    """The logarithm of the sum of sqrt(PQ), by importance sampling.

    Where the parents agree, rows are drawn from the normalised sqrt(pq), so only its normaliser varies.
    """
    shared_p, shared_q = _shared_cells(p, q)
    roots = p.values.copy()
    roots[shared_p] = np.sqrt(p.values[shared_p]) * np.sqrt(q.values[shared_q])
    for_p = np.where(shared_p, logarithm(p.structure.row_totals(roots)), -logarithm(np.where(roots > 0, roots, 1)) / 2)
    for_q = np.where(shared_q, 0, logarithm(q.values) / 2)
    proposal = Network(p.structure, p.structure.normalised(roots))
    logs = _per_sample(proposal, rng, lambda codes: _sums(p, for_p, codes) + _sums(q, for_q, codes))
    if (top := float(logs.max())) == -math.inf:
        return -math.inf, math.inf
    mean, error = _mean(np.exp(logs - top))
    return top + math.log(mean), error / mean


def estimate_jensen_shannon(p: Network, q: Network, rng: np.random.Generator) -> tuple[float, float]:
    """In nats: the mean, over rows from both networks, of what a row tells about which one it came from."""
    log_p, log_q = logarithm(p.values), logarithm(q.values)

    def told(codes: Codes) -> Floats:
        return told_apart(_sums(p, log_p, codes) - _sums(q, log_q, codes))

    (first, first_error), (second, second_error) = (_mean(_per_sample(source, rng, told)) for source in (p, q))
    # No sample of this size can rule out one row in it that tells everything, or nothing.
    unseen = min(first + second, LN2) / (2 * SAMPLES)
    return (first + second) / 2, math.hypot(first_error / 2, second_error / 2, unseen)


def told_apart(log_ratios: Floats) -> Floats:
    """In nats, how much a row with this log(P/Q) tells about which network it came from."""
    share = np.exp(-np.logaddexp(0, np.abs(log_ratios)))
    half = np.full(1, 0.5)
    return cell_divergences(share, half) + cell_divergences(1 - share, half)


def _shared_cells(p: Network, q: Network) -> tuple[np.ndarray, np.ndarray]:
    same = [first == second for first, second in zip(p.structure.parents, q.structure.parents)]
    return p.structure.per_cell(same), q.structure.per_cell(same)


def _sums(network: Network, per_cell: Floats, codes: Codes) -> Floats:
    return sums_by_row(network.structure, per_cell, codes)


def _per_sample(source: Network, rng: np.random.Generator, value: Callable[[Codes], Floats]) -> Floats:
    batches = spans(SAMPLES, 2**26 // len(source.structure.names))
    return np.concatenate([value(draw(source, batch.stop - batch.start, rng)) for batch in batches])


def _mean(values: Floats) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values))

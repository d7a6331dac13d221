"""The default prior, learned from the counts by hierarchical empirical Bayes.

Each table row is drawn from one of several Dirichlet distributions, its *kind*: a centre, guessed from the table's
other rows, with a concentration. How common each kind is gets learned per table, leaning on the whole network.
docs/methods.md says how the constants were chosen. Everything here works on a batch of count vectors at once.
"""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from pgmfit.core.threads import spans, threaded
from pgmfit.core.types import Floats, Ints
from pgmfit.networks.structure import Structure

SCALES = np.array([0.003, 0.05, 0.3, 0.5, 1.0, 4.0, 30.0])
POWERS = np.array([0.0, 0.0, 0.0, 0.5, 1.0, 1.0, 1.0])
"""A concentration is scale * states ** power: from all but deterministic, through add-one, to all but the centre."""
ADD_ONE = 4
"""The kind that is add-one: the uniform centre, at a concentration of one per state."""
CENTRE_ODDS = np.array([4.0, 1.5, 1.5])
"""Before any data, for the uniform centre, the table's mean and the parents' main effects."""
CONCENTRATION_ODDS = np.array([0.3, 0.7, 2.0, 4.0, 3.0, 1.0, 1.0])
"""Before any data: mostly close to add-half and add-one."""
START_ROWS = 15.0
"""The table rows that those odds are worth, beside the network's own."""
NETWORK_ROWS = 6.0
"""The rows of its own that a table needs to outweigh the rest of the network."""
ROUNDS = 12
"""Of re-weighing the kinds. A fixed number keeps the result a smooth function of the counts."""
UNSEEN_CASES = 0.02
"""The states that a row has never shown keep at least this many cases between them."""
ANCHOR_CASES = 2.0
"""The prior is all but silent on a row that looks deterministic, which would let EM overfit the partly observed
cases. Up to this many more cases, at the complete families' estimate, hold it."""
HIDDEN_CASES = 0.3
"""Per row of a table with no complete case, where nothing can be learned and a strong prior would merge classes."""
TRUSTED_SHARE = 0.02
"""The share of complete cases at which a table's prior is halfway between those two."""

_START = np.outer(CENTRE_ODDS, CONCENTRATION_ODDS).ravel() / (CENTRE_ODDS.sum() * CONCENTRATION_ODDS.sum())
_LEAST_LOG_CENTRE = -30
_LEAST_LOG_LIKELIHOOD = -200
_LEAST_WEIGHT = 1e-12
"""These three only keep logarithms and ratios finite."""
_BATCH_CELLS = 2**16


def learned_pseudo_counts(structure: Structure, counts: Floats) -> Floats:
    """Counts to add, so that normalised rows are the posterior means. All are above zero."""
    batch = counts.reshape(-1, structure.size)
    parts = [_learn(structure, batch[part]) for part in spans(len(batch), _BATCH_CELLS // structure.size)]
    return np.concatenate(parts).reshape(counts.shape)


def beside_gaps(structure: Structure, counts: Floats, pseudo: Floats, complete: Floats) -> Floats:
    """The prior for EM. It has seen only the complete families among the cases, never EM's own guesses."""
    incomplete = np.maximum(1 - complete, 0)
    anchored = pseudo + ANCHOR_CASES * incomplete * structure.normalised(counts + pseudo)
    trust = complete / (complete + TRUSTED_SHARE * incomplete)
    return trust * anchored + (1 - trust) * np.maximum(HIDDEN_CASES * structure.uniform, 2 * UNSEEN_CASES)


def _learn(structure: Structure, counts: Floats) -> Floats:
    totals = structure.row_sums(counts)
    centres = _centres(structure, counts)
    concentrations = SCALES[:, None] * structure.row_cards ** POWERS[:, None]
    rows_per_table = np.array(structure.sizes) // structure.cards
    table_of_row = np.repeat(np.arange(len(rows_per_table)), rows_per_table)
    seen = np.nonzero(totals)
    likelihoods = _likelihoods(structure, counts, totals, centres, concentrations)
    by_table, by_row = _weights(
        likelihoods, seen[0] * len(rows_per_table) + table_of_row[seen[1]], len(counts), len(rows_per_table)
    )
    # A mixture of posterior means (n + a m) / (N + a) is itself (n + pseudo) / (N + sum of pseudo).
    pseudo, data_share = np.zeros(counts.shape), np.zeros(totals.shape)
    for centre, table_weights, row_weights in zip(centres, by_table, by_row):
        shares = table_weights[:, :, table_of_row]
        shares[:, seen[0], seen[1]] = row_weights
        shares /= totals + concentrations[:, None]
        data_share += shares.sum(axis=0)
        pseudo += centre * np.repeat(np.einsum("gbr,gr->br", shares, concentrations), structure.row_cards, -1)
    return _with_room_for_the_unseen(structure, counts, pseudo / np.repeat(data_share, structure.row_cards, -1))


def _with_room_for_the_unseen(structure: Structure, counts: Floats, pseudo: Floats) -> Floats:
    """However many other rows look deterministic, this one may hold a rare event that has not happened yet."""
    unseen, totals = counts == 0, structure.row_sums(counts)
    has, rest = structure.row_sums(pseudo * unseen), structure.row_sums(pseudo * ~unseen)
    needs = UNSEEN_CASES / (1 - UNSEEN_CASES) * np.maximum((totals + rest) / (totals + 1), 1)
    growth = np.divide(needs, has, out=np.ones(has.shape), where=(has > 0) & (has < needs))
    return np.where(unseen, pseudo * np.repeat(growth, structure.row_cards, -1), pseudo)


def _centres(structure: Structure, counts: Floats) -> Floats:
    """Three guesses at every row: uniform, the table's mean, and the product of each parent's own effect."""
    totals = structure.row_totals(counts)
    # A row's say grows only slowly with its cases, so that one busy row does not speak for the table.
    votes = counts * np.divide(np.log1p(totals), totals, out=np.zeros(totals.shape), where=totals > 0)
    centres = np.empty((len(CENTRE_ODDS), *counts.shape))
    centres[0] = structure.uniform
    for cells in _tables_by_shape(structure):
        # Axes: state, parents, table, batch. Sums over leading axes are the quick ones.
        own, parents = votes.T[cells], range(1, cells.ndim - 1)
        mean = _scaled(_others(own, tuple(parents)) + 1 / len(cells))
        log_effects = np.log(mean)
        for parent in parents if len(parents) > 1 else ():
            log_effects += np.log(_others(own, tuple(a for a in parents if a != parent)) / mean + 1)
        centres[1].T[cells] = mean
        centres[2].T[cells] = _scaled(np.exp(np.maximum(log_effects - log_effects.max(axis=0), _LEAST_LOG_CENTRE)))
    return centres


def _others(values: Floats, axes: tuple[int, ...]) -> Floats:
    """For each entry, the sum of the other entries along some axes."""
    return np.maximum(values.sum(axis=axes, keepdims=True) - values, 0)


def _scaled(values: Floats) -> Floats:
    return values / values.sum(axis=0)


@lru_cache(maxsize=4)
def _tables_by_shape(structure: Structure) -> list[Ints]:
    """The cells of tables that can be worked on side by side. They share nothing but the array operations."""
    cells, groups = np.arange(structure.size), defaultdict(list)
    for node, shape in enumerate(structure.shapes):
        parents = sorted(range(len(shape) - 1), key=shape.__getitem__)
        table = cells[structure.span(node)].reshape(shape).transpose(len(parents), *parents)
        groups[table.shape].append(table)
    return [np.stack(tables, axis=-1) for tables in groups.values()]


def _likelihoods(
    structure: Structure, counts: Floats, totals: Floats, centres: Floats, concentrations: Floats
) -> Floats:
    """Per centre, concentration and row with data, the Dirichlet-multinomial likelihood over the row's best."""
    from scipy.special import gammaln

    batches, cells = np.nonzero(counts)
    rows = np.searchsorted(structure.row_starts, cells, side="right") - 1
    firsts = np.flatnonzero(np.diff(batches * totals.shape[1] + rows, prepend=-1))
    found, row_totals = counts[batches, cells], totals[batches[firsts], rows[firsts]]
    per_cell, large = concentrations[:, rows], np.flatnonzero((found != 1) & (found != 2))

    def log_rising(centre: Floats) -> Floats:
        alphas = centre[batches, cells] * per_cell
        # Most counts of a large table are 1 or 2, where the ratio of gamma functions is a plain product.
        terms = np.log(alphas * (1 + alphas * (found == 2)))
        terms[:, large] = gammaln(alphas[:, large] + found[large]) - gammaln(alphas[:, large])
        return np.add.reduceat(terms, firsts, axis=-1)

    logs = np.array(list(threaded(log_rising, list(centres), 20 * len(found))))
    alphas = concentrations[:, rows[firsts]]
    logs += gammaln(alphas) - gammaln(alphas + row_totals)
    return np.exp(np.maximum(logs - logs.max(axis=(0, 1)), _LEAST_LOG_LIKELIHOOD))


def _weights(likelihoods: Floats, tables: Ints, n_batches: int, n_tables: int) -> tuple[Floats, Floats]:
    """How likely each kind of row is: in each table, and for each row with data.

    A row is judged by the weights that the other rows give, and a table by those of the other tables,
    so that no data vote for their own explanation twice.
    """
    from scipy.sparse import csr_array
    from scipy.special import expit

    kinds = likelihoods.shape[:2]
    likelihoods = likelihoods.reshape(len(_START), -1).T.copy()
    pointers = np.searchsorted(tables, np.arange(n_batches * n_tables + 1))
    members = csr_array((np.ones(len(tables)), np.arange(len(tables)), pointers), (len(pointers) - 1, len(tables)))
    ones = np.ones(len(_START))
    by_row = likelihoods * _START
    for _ in range(ROUNDS):
        by_row /= (by_row @ ones)[:, None]
        own = (members @ by_row).reshape(n_batches, n_tables, -1)
        rest = _others(own, (1,)) + START_ROWS * _START
        by_table = (own + rest * (NETWORK_ROWS / (rest @ ones))[..., None]).reshape(-1, len(_START))
        expected = np.maximum(by_table[tables] - by_row, _LEAST_WEIGHT)
        by_row = likelihoods * expected
    # The rival of all this is that every row is uniformly random, where add-one is the best there is.
    log_ratios = np.log(likelihoods[:, ADD_ONE] * (expected @ ones) / (by_row @ ones))
    plain = expit(np.bincount(tables // n_tables, log_ratios, n_batches))
    by_table, by_row = _scaled(by_table.T), _scaled(by_row.T)
    for weights, share in ((by_table, np.repeat(plain, n_tables)), (by_row, plain[tables // n_tables])):
        weights *= 1 - share
        weights[ADD_ONE] += share
    return by_table.reshape(*kinds, n_batches, n_tables), by_row.reshape(*kinds, len(tables))

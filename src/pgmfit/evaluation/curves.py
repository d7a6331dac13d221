"""How the distance from a known truth falls as rows are added."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_ROWS_NEEDED
from pgmfit.core.progress import progress
from pgmfit.core.threads import spans
from pgmfit.core.types import Data, Floats, Ints, Seed
from pgmfit.evaluation.divergence import LN2, Divergence, unlabelled
from pgmfit.evaluation.growth import BATCH_CELLS, Advance, checked_sizes, repeated, scores_by_size
from pgmfit.evaluation.kinds import is_gaussian
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning.priors import Prior, checked_prior, named_priors, tables_from
from pgmfit.learning.result import Fit
from pgmfit.networks.convert import network_of
from pgmfit.networks.sampling import draw, make_gaps
from pgmfit.rows.codes import all_codes, hidden_nodes

if TYPE_CHECKING:
    from pgmfit.gaussian.result import GaussianFit


def learning_curve(
    bn: Any,
    sizes: Any,
    *,
    data: Data = None,
    repeats: int = 1,
    priors: Any = ("auto",),
    missing: float | None = None,
    seed: Seed = None,
) -> pd.DataFrame:
    """KL(truth‖fit) for fits to more and more rows.

    Parameters
    ----------
    bn : BayesNet, Fit or GaussianFit
        The truth. A Gaussian model is refitted on its own graph, by maximum likelihood.
    sizes : iterable of int
        Numbers of rows. Each fit uses the first so many.
    data : table, optional
        The rows to use: in their order for the first repeat, and shuffled for the others. Without it every
        repeat draws fresh rows from the truth.
    repeats : int
    priors : list or dict
        The priors to compare on the same rows; a dict gives them names.
    missing : float, optional
        The chance that each cell is emptied first. By default, rows drawn from a `Fit` have gaps like its own.
        A fit's hidden variables always stay hidden. With gaps every size is fitted by EM.
    seed : int, Generator or None

    Returns
    -------
    DataFrame
        Columns `prior`, `repeat`, `size`, and `kl` in bits. ``.attrs["parameters"]`` holds the number of free
        parameters, for the theory line. A Gaussian fit that does not exist counts as `inf`.

    Examples
    --------
    >>> truth = pf.randomize(pf.datasets.asia(), seed=1)
    >>> curve = pf.learning_curve(truth, [100, 10_000], repeats=20, priors=[pf.BDeu(1)], seed=2)
    >>> curve.groupby("size")["kl"].mean().round(2).tolist()[1:]
    [0.0]
    """
    sizes, repeats = checked_sizes(sizes, repeats)
    rng = checks.generator(seed)
    missing = None if missing is None else checks.fraction(missing, "missing", or_zero=True)
    if is_gaussian(bn):
        if missing:
            raise PgmfitError("A Gaussian model is fitted to complete rows. Leave out missing=.")
        return _gaussian_curve(bn, sizes, data, repeats, _likelihood_only(priors), rng)
    network = network_of(bn)
    structure = network.structure
    named = named_priors(priors, structure)
    hidden, swappable = hidden_nodes(bn, structure, None), structure.nodes(unlabelled(bn))
    gaps = np.full(len(structure.names), missing or 0.0)
    if isinstance(bn, Fit) and data is None:
        own = bn._state.tally.gaps / bn.n_rows
        gaps = own if missing is None else np.where(own == 1, 1, gaps)
    given = None if data is None else all_codes(data, structure, hidden)
    if given is not None:
        _check_enough(sizes, given.shape[1])
    divergence = Divergence(network, structure)

    def score(batch: Floats) -> Floats:
        return _bits(divergence, np.array([divergence.matched(t, swappable) for t in batch]) if swappable else batch)

    def once(repeat: int, advance: Advance) -> Floats:
        if given is None:
            codes = draw(network, int(sizes[-1]), rng)
        else:
            codes = given.take(_rows(given.shape[1], sizes, repeat, rng), axis=1)
        make_gaps(codes, gaps, rng)
        return scores_by_size(structure, codes, sizes, named, score, advance)

    curve = repeated(once, named, repeats, sizes, "kl")
    curve.attrs["parameters"] = structure.n_parameters
    return curve


def rows_needed(bn: gum.BayesNet, kl: float, *, prior: Prior = "auto", seed: Seed = 0) -> int:
    """The number of rows at which the expected KL(truth‖fit) falls to a target, by simulation.

    Parameters
    ----------
    bn : BayesNet or Fit
        Taken as the truth. For real data, use the fit so far: the rows are then like its own, with their
        gaps and hidden variables.
    kl : float
        The target, in bits.
    prior : "auto", None, Smoothing, BDeu or Expert
    seed : int, Generator or None

    Returns
    -------
    int
        Good to a few percent. A target that is out of reach raises `PgmfitError`, with the reason.

    Examples
    --------
    >>> truth = pf.randomize(pf.datasets.asia(), seed=1)
    >>> round(pf.rows_needed(truth, 0.0013), -3)
    10000
    """
    network, target, rng = network_of(bn), checks.positive(kl, "kl"), checks.generator(seed)
    structure = network.structure
    prior, divergence = checked_prior(prior, structure), Divergence(network, structure)
    # KL adds up over families, so each family's counts can be drawn on their own, at a cost free of n.
    chances = [cells / cells.sum() for cells in np.split(family_marginals(network), structure.offsets[1:-1])]
    kept = bn._state.efficiency() if isinstance(bn, Fit) else None
    repeats = int(np.clip(12_000 // max(structure.n_parameters, 1), 6, 4000))
    with progress("Simulating", "sizes") as advance:

        def expected(n: int) -> float:
            advance(1)
            total = 0.0
            for batch in spans(repeats, BATCH_CELLS // structure.size):
                counts = np.hstack([rng.multinomial(n, cells, batch.stop - batch.start) for cells in chances])
                if kept is not None:
                    counts = rng.binomial(counts, kept)
                total += float(_bits(divergence, tables_from(prior, structure, counts.astype(float))).sum())
            return total / repeats

        low, high = 0, int(np.clip(structure.n_parameters / (2 * LN2 * target), 1, MAX_ROWS_NEEDED))
        if (at_low := expected(low)) <= target:
            return 0
        while (at_high := expected(high)) > target:
            if high == MAX_ROWS_NEEDED:
                raise PgmfitError(
                    f"A KL of {target:g} bits is out of reach: at {high:,} rows it is still {at_high:.3g}. "
                    "Aim higher, or try another prior."
                )
            low, at_low, high = high, at_high, min(3 * high, MAX_ROWS_NEEDED)
        while high > 1.02 * low + 1:
            middle = max(round(math.sqrt(low * high)), low + 1) if low else (high + 1) // 2
            if (value := expected(middle)) > target:
                low, at_low = middle, value
            else:
                high, at_high = middle, value
    if at_low == math.inf and at_high < 0.9 * target:
        raise PgmfitError(
            f"A KL of {target:g} bits is out of reach with this prior: up to about {high:,} rows the fit can hold "
            "a zero, which makes the expected KL infinite. Use a prior that leaves no zeros, such as 'auto'."
        )
    return high


def _bits(divergence: Divergence, tables: Floats) -> Floats:
    return divergence.by_node(tables).sum(axis=-1) / LN2


def _rows(available: int, sizes: Ints, repeat: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(available)[: sizes[-1]] if repeat else np.arange(sizes[-1])


def _check_enough(sizes: Ints, available: int) -> None:
    if sizes[-1] > available:
        raise PgmfitError(
            f"sizes go up to {sizes[-1]}, but the data have only {available} rows. Use smaller sizes, or leave "
            "out data= to draw fresh rows."
        )


def _likelihood_only(priors: Any) -> list[str]:
    """The names under which to report a Gaussian model's one way of fitting."""
    named = named_priors(priors, None)
    if wrong := [prior for prior in named.values() if prior not in ("auto", None)]:
        raise PgmfitError(f"A Gaussian model is fitted by maximum likelihood, not with {wrong[0]}. Give None.")
    return list(named) if isinstance(priors, Mapping) else ["None"]


def _gaussian_curve(
    truth: "GaussianFit", sizes: Ints, data: Data, repeats: int, names: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    from pgmfit.gaussian.scores import all_rows, kls_by_size

    given = None if data is None else all_rows(truth, data)
    if given is not None:
        _check_enough(sizes, len(given))

    def once(repeat: int, advance: Advance) -> Floats:
        if given is None:
            rows = truth.sample(int(sizes[-1]), seed=rng).to_numpy()
        else:
            rows = given[_rows(len(given), sizes, repeat, rng)]
        return np.tile(kls_by_size(truth, rows, sizes, advance) / LN2, (len(names), 1))

    curve = repeated(once, names, repeats, sizes, "kl")
    curve.attrs["parameters"] = truth.n_parameters
    return curve

"""How the distance from a known truth falls as rows are added."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_ROWS_NEEDED
from pgmfit.core.threads import spans
from pgmfit.core.types import Data, Seed
from pgmfit.evaluation.refits import Score, all_rows, by_prior, checked_sizes, curve
from pgmfit.inference.divergence import LN2
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.fitting import model_of, network_model_of
from pgmfit.learning.gaps import Counts
from pgmfit.learning.model import Statistics, WeightedRows
from pgmfit.learning.network import BATCH_CELLS
from pgmfit.learning.result import Fit
from pgmfit.nodes.priors import Prior
from pgmfit.rows.variables import gap_of, make_gaps


def learning_curve(
    bn: Any,
    sizes: Any,
    *,
    data: Data = None,
    repeats: int = 1,
    priors: Any = None,
    missing: float | None = None,
    seed: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """KL(truth‖fit) for fits to more and more rows.

    Parameters
    ----------
    bn : BayesNet or any fit
        The truth. It is refitted on its own graph.
    sizes : iterable of int
        Numbers of rows. Each fit uses the first so many.
    data : table, optional
        The rows to use: in their order for the first repeat, and shuffled for the others. Without it every
        repeat draws fresh rows from the truth.
    repeats : int
    priors : list or dict
        The priors to compare on the same rows; a dict gives them names. By default the one that `fit` takes.
    missing : float, optional
        The chance that each cell is emptied first. By default, rows drawn from a fit get its own patterns of gaps.
        A fit's hidden variables always stay hidden. With gaps every size is fitted by EM.
    seed : int, Generator or None
    **options
        Further options of `fit`, such as `fixed`.

    Returns
    -------
    DataFrame
        Columns `prior`, `repeat`, `size`, and `kl` in bits. ``.attrs["parameters"]`` holds the number of free
        parameters, for the theory line. A fit that does not exist counts as `inf`.

    Examples
    --------
    >>> truth = pf.randomize(pf.datasets.asia(), seed=1)
    >>> curve = pf.learning_curve(truth, [100, 10_000], repeats=20, priors=[pf.BDeu(1)], seed=2)
    >>> curve.groupby("size")["kl"].mean().round(2).tolist()[1:]
    [0.0]
    """
    (sizes, repeats), rng, truth = checked_sizes(sizes, repeats), checks.generator(seed), model_of(bn, **options)
    models = by_prior(truth, truth.usual_priors[:1] if priors is None else priors)
    share = 0 if missing is None else checks.fraction(missing, "missing", or_zero=True)
    given, nats = None if data is None else all_rows(truth, data).rows, truth.divergence(truth)
    if given is not None and sizes[-1] > given.shape[1]:
        raise PgmfitError(
            f"sizes go up to {sizes[-1]}, but the data have only {given.shape[1]} rows. Use smaller sizes, or leave "
            "out data= to draw fresh rows."
        )

    def draw(repeat: int) -> tuple[WeightedRows, Score]:
        if given is None:
            rows = truth.sample(int(sizes[-1]), rng)
            rows[list(truth.hidden)] = gap_of(rows)
        else:
            rows = given.take(rng.permutation(given.shape[1])[: sizes[-1]] if repeat else np.arange(sizes[-1]), axis=1)
        if missing is None and given is None and isinstance(bn, BaseFit):
            bn._make_gaps(rows, rng)
        make_gaps(rows, share, rng)
        return WeightedRows(rows), lambda fitted: nats(fitted) / LN2

    result = curve(models, sizes, repeats, draw, "kl")
    result.attrs["parameters"] = truth.n_parameters
    return result


def rows_needed(bn: gum.BayesNet, kl: float, *, prior: Prior = "auto", seed: Seed = 0, **options: Any) -> int:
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
    **options
        Further options of `fit`, such as `fixed`.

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
    truth, target, rng = network_model_of(bn, prior=prior, **options), checks.positive(kl, "kl"), checks.generator(seed)
    structure, nats = truth.structure, truth.divergence(truth)
    # KL adds up over families, so each family's counts can be drawn on their own, at a cost free of n.
    chances = [cells / cells.sum() for cells in np.split(family_marginals(truth.network), structure.offsets[1:-1])]
    kept = bn._uncertainty.efficiency() if isinstance(bn, Fit) else None
    repeats = int(np.clip(12_000 // max(truth.n_parameters, 1), 6, 300 if truth.nodes.models else 4000))
    with progress("Simulating", "sizes") as advance:

        def expected(n: int) -> float:
            advance(1)
            total = 0.0
            for batch in spans(repeats, BATCH_CELLS // structure.size):
                counts = np.hstack([rng.multinomial(n, cells, batch.stop - batch.start) for cells in chances])
                if kept is not None:
                    counts = rng.binomial(counts, kept)
                statistics = Statistics(Counts(counts.astype(float), np.zeros(len(structure.names), int)), n, n)
                total += float(nats(truth.maximise(statistics).model).sum()) / LN2
            return total / repeats

        low, high = 0, int(np.clip(truth.n_parameters / (2 * LN2 * target), 1, MAX_ROWS_NEEDED))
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

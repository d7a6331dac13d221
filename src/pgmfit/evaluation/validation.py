"""Held-out likelihood, for real data where no truth is known."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Data, Ints, Seed
from pgmfit.evaluation.refits import Score, all_rows, by_prior, checked_sizes, curve, tidy
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.fitting import model_of
from pgmfit.learning.model import Model, Statistics, WeightedRows, refit_scores
from pgmfit.rows.variables import gaps_in

_MOST_FOLDS_KEPT = 20


def cross_validate(
    bn: Any,
    data: Data,
    *,
    priors: Any = None,
    folds: int = 10,
    weights: Any = None,
    hidden: Any = None,
    seed: Seed = 0,
    **options: Any,
) -> pd.DataFrame:
    """Compare priors by the likelihood of rows that the fit has not seen.

    Parameters
    ----------
    bn : BayesNet or any fit
        Gives the variables and the graph.
    data : table
        It may have gaps.
    priors : list or dict
        All see the same folds; a dict gives them names. By default "auto", `Smoothing` of 0.5 and 1, and `BDeu`
        of 1 and 10.
    folds : int
    weights : str, array, Survey or Cases, optional
        As in `fit`. Counts are dealt to the folds case by case, and a survey's respondents whole. A `Fit` that took
        its weights from a column takes the same one.
    hidden : str or list of str, optional
        Variables that have no column. A `Fit` knows its own.
    seed : int, Generator or None
        For the shuffle that deals rows to folds.
    **options
        Further options of `fit`, such as `fixed`.

    Returns
    -------
    DataFrame
        Columns `prior`, `fold`, and `log_likelihood`: the mean per held-out row, in nats. Higher is better.

    Examples
    --------
    >>> votes = pf.datasets.votes()
    >>> scores = pf.cross_validate(pf.make_bn("party->crime", votes), votes, priors=["auto", None], folds=5)
    >>> scores.groupby("prior")["log_likelihood"].mean().round(1).to_dict()
    {'None': -1.1, 'auto': -1.1}
    """
    model, folds = model_of(bn, tables=False, hidden=hidden, **options), checks.whole(folds, "folds", 2)
    models, rows = (
        by_prior(model, model.usual_priors if priors is None else priors),
        all_rows(model, data, _own(bn, weights)),
    )
    if folds > (n := rows.rows.shape[1]):
        raise PgmfitError(f"There are {folds} folds but only {n} rows. Use fewer folds.")
    parts, scores = (
        [np.sort(part) for part in np.array_split(checks.generator(seed).permutation(n), folds)],
        [],
    )
    with progress("Validating", "folds", folds) as advance:
        for held_out, statistics in zip(parts, _without_each(model, rows, parts)):
            scores.append(refit_scores(list(models.values()), statistics, model.scorer(rows.take(held_out)), -np.inf))
            advance(1)
    return tidy({"prior": list(models), "fold": range(folds)}, "log_likelihood", np.hstack(scores))


def _own(model: Any, weights: Any) -> Any:
    return model._own_weights() if weights is None and isinstance(model, BaseFit) else weights


def _without_each(model: Model, rows: WeightedRows, parts: Sequence[Ints]) -> Iterator[Statistics]:
    """The statistics of all rows but each part's. Those of complete rows in a few folds are taken only once."""
    if len(parts) > _MOST_FOLDS_KEPT or gaps_in(rows.rows).any():
        return (model.statistics(rows.take(np.delete(np.arange(rows.rows.shape[1]), part))) for part in parts)
    each = [model.statistics(rows.take(part)) for part in parts]
    return (reduce(add, each[:i] + each[i + 1 :]) for i in range(len(each)))


def holdout_curve(
    bn: Any,
    data: Data,
    sizes: Any = None,
    *,
    repeats: int = 10,
    priors: Any = None,
    weights: Any = None,
    hidden: Any = None,
    seed: Seed = 0,
    **options: Any,
) -> pd.DataFrame:
    """Held-out likelihood for fits to more and more rows. While it still rises, more rows help.

    Parameters
    ----------
    data : table
        Each repeat shuffles it, and holds out all the rows beyond the largest size.
    sizes : iterable of int, optional
        Numbers of rows to fit. By default a dozen, up to four fifths of the data.
    repeats : int
    priors : list or dict
        By default the one that `fit` takes.
    bn, weights, hidden, seed, **options : as in `cross_validate`

    Returns
    -------
    DataFrame
        Columns `prior`, `repeat`, `size`, and `log_likelihood`: the mean per held-out row, in nats.

    Examples
    --------
    >>> votes = pf.datasets.votes()
    >>> pf.holdout_curve(pf.make_bn("party->crime", votes), votes, [20, 300], repeats=3).shape
    (6, 4)
    """
    model, rng = model_of(bn, tables=False, hidden=hidden, **options), checks.generator(seed)
    models, rows = (
        by_prior(model, model.usual_priors[:1] if priors is None else priors),
        all_rows(model, data, _own(bn, weights)),
    )
    n = rows.rows.shape[1]
    if sizes is None:
        sizes = np.geomspace(max(n / 50, 1), max(0.8 * n, 1), 12).astype(int)
    sizes, repeats = checked_sizes(sizes, repeats)
    if sizes[-1] >= n:
        raise PgmfitError(
            f"sizes go up to {sizes[-1]}, but the data have only {n} rows, and some must be held out. "
            "Use smaller sizes."
        )

    def draw(_: int) -> tuple[WeightedRows, Score]:
        shuffled = rows.take(rng.permutation(n))
        return shuffled, model.scorer(shuffled.take(slice(sizes[-1], None)))

    return curve(models, sizes, repeats, draw, "log_likelihood")

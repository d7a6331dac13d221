"""Held-out likelihood, for real data where no truth is known."""

from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError
from pgmfit.core.progress import progress
from pgmfit.core.types import Codes, Data, Floats, Seed
from pgmfit.evaluation.growth import Advance, Score, checked_sizes, fits_with_gaps, repeated, scores_by_size, tidy
from pgmfit.inference.cells import logarithm
from pgmfit.inference.queries import log_likelihoods
from pgmfit.learning.counting import count
from pgmfit.learning.priors import BDeu, Smoothing, named_priors, tables_from
from pgmfit.networks.convert import structure_of
from pgmfit.networks.structure import Structure
from pgmfit.rows.codes import all_codes, hidden_nodes

_USUAL_PRIORS = ("auto", Smoothing(0.5), Smoothing(1), BDeu(1), BDeu(10))


def cross_validate(
    bn: gum.BayesNet,
    data: Data,
    *,
    priors: Any = _USUAL_PRIORS,
    folds: int = 10,
    weights: Any = None,
    hidden: Any = None,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Compare priors by the likelihood of rows that the fit has not seen.

    Parameters
    ----------
    bn : BayesNet or Fit
        Gives the variables, states and arcs.
    data : table
        It may have gaps.
    priors : list or dict
        All see the same folds; a dict gives them names. By default "auto", `Smoothing` of 0.5 and 1, and `BDeu`
        of 1 and 10.
    folds : int
    weights : str or array, optional
        For a table of counts: how many rows each stands for, in whole numbers.
    hidden : str or list of str, optional
        Variables that have no column. A `Fit` knows its own.
    seed : int, Generator or None
        For the shuffle that deals rows to folds.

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
    structure = structure_of(bn)
    named, folds, rng = (named_priors(priors, structure), checks.whole(folds, "folds", 2), checks.generator(seed))
    codes = all_codes(data, structure, hidden_nodes(bn, structure, hidden), weights)
    if folds > codes.shape[1]:
        raise PgmfitError(f"There are {folds} folds but only {codes.shape[1]} rows. Use fewer folds.")
    whole = count(structure, codes) if codes.min() >= 0 else None
    scores = np.empty((len(named), folds))
    with progress("Validating", "folds", folds) as advance:
        for fold, rows in enumerate(np.array_split(rng.permutation(codes.shape[1]), folds)):
            held_out = codes.take(np.sort(rows), axis=1)
            counts = count(structure, held_out)
            if whole is None:
                fits = fits_with_gaps(structure, np.delete(codes, rows, axis=1), named.values())
            else:
                fits = np.array([tables_from(prior, structure, whole - counts) for prior in named.values()])
            scores[:, fold] = _mean_log_likelihood(structure, held_out, counts)(fits)
            advance(1)
    return tidy({"prior": list(named), "fold": range(folds)}, "log_likelihood", scores)


def holdout_curve(
    bn: gum.BayesNet,
    data: Data,
    sizes: Any = None,
    *,
    repeats: int = 10,
    priors: Any = ("auto",),
    weights: Any = None,
    hidden: Any = None,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Held-out likelihood for fits to more and more rows. While it still rises, more rows help.

    Parameters
    ----------
    bn : BayesNet or Fit
        Gives the variables, states and arcs.
    data : table
        Each repeat shuffles it, and holds out all the rows beyond the largest size.
    sizes : iterable of int, optional
        Numbers of rows to fit. By default a dozen, up to four fifths of the data.
    repeats : int
    priors : list or dict
    weights : str or array, optional
        For a table of counts: how many rows each stands for, in whole numbers.
    hidden : str or list of str, optional
        Variables that have no column. A `Fit` knows its own.
    seed : int, Generator or None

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
    structure = structure_of(bn)
    named, rng = named_priors(priors, structure), checks.generator(seed)
    codes = all_codes(data, structure, hidden_nodes(bn, structure, hidden), weights)
    n = codes.shape[1]
    if sizes is None:
        sizes = np.geomspace(max(n / 50, 1), max(0.8 * n, 1), 12).astype(int)
    sizes, repeats = checked_sizes(sizes, repeats)
    if sizes[-1] >= n:
        raise PgmfitError(
            f"sizes go up to {sizes[-1]}, but the data have only {n} rows, and some must be held out. "
            "Use smaller sizes."
        )

    def once(_: int, advance: Advance) -> Floats:
        shuffled = codes.take(rng.permutation(n), axis=1)
        held_out = shuffled[:, sizes[-1] :]
        score = _mean_log_likelihood(structure, held_out, count(structure, held_out))
        return scores_by_size(structure, shuffled, sizes, named, score, advance)

    return repeated(once, named, repeats, sizes, "log_likelihood")


def _mean_log_likelihood(structure: Structure, codes: Codes, counts: Floats) -> Score:
    def score(tables: Floats) -> Floats:
        if codes.min() < 0:
            return log_likelihoods(structure, tables, codes, lambda _: "a held-out row").mean(axis=-1)
        return (logarithm(tables[:, counts > 0]) * counts[counts > 0]).sum(axis=-1) / codes.shape[1]

    return score

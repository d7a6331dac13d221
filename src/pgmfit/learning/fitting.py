"""`fit`: the way in to all of learning."""

from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Data, Seed
from pgmfit.learning.estimate import MAX_ITER, TOL, Settings
from pgmfit.learning.priors import Prior, checked_prior
from pgmfit.learning.result import Fit
from pgmfit.learning.state import learn
from pgmfit.networks.convert import as_bn, structure_of, values_of
from pgmfit.networks.records import Details
from pgmfit.networks.structure import checked_network
from pgmfit.rows.codes import hidden_nodes
from pgmfit.rows.weights import weight_column


def fit(
    bn: gum.BayesNet,
    data: Data,
    *,
    prior: Prior = "auto",
    weights: Any = None,
    fixed: Any = None,
    hidden: Any = None,
    seed: Seed = 0,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    engine: str = "auto",
) -> Fit:
    """Learn a network's tables from data.

    With gaps it runs EM, which assumes that cells are missing at random: whether a cell is empty may
    depend on the row's observed cells, but not on the missing value itself.

    Parameters
    ----------
    bn : BayesNet or Fit
        Gives the variables, states and arcs. Its probabilities are read only for `fixed` nodes.
    data : table
        A pandas, Arrow, Polars or Dask frame; a text, Parquet, xlsx, ARFF, Stata or SPSS file; a `File`;
        or an iterable of those. Columns and cells are matched by name. It is read once, a chunk at a time.
    prior : "auto", None, Smoothing, BDeu or Expert
        "auto" is learned from the data and never gives a zero. None is maximum likelihood, under which a
        parent configuration with no data is uniform.
    weights : str or array, optional
        How many cases each row stands for: a column's name, or a number per row.
    fixed : str or list of str, optional
        Nodes that keep their tables from `bn`.
    hidden : str or list of str, optional
        Variables that were never observed. A column of such a name is not read. A `Fit` knows its own; `[]` overrides.
    seed : int, Generator or None
        For EM's random starts, which it needs only if some state or table row has no complete case.
    tol : float
        EM stops when a step gains no more than this, in nats per case.
    max_iter : int
        The most E-steps from each start. An unfinished fit gives a `ConvergenceWarning`.
    engine : {"auto", "pyagrum", "pandas", "numpy"}
        They agree. "auto" takes pyAgrum for small, complete data and NumPy for the rest.

    Returns
    -------
    Fit

    Examples
    --------
    >>> truth = pf.randomize(pf.datasets.asia(), seed=1)
    >>> fitted = pf.fit(truth, pf.sample(truth, 10_000, seed=2, missing=0.1))
    >>> pf.kl(truth, fitted.bn) < 0.01
    True
    """
    structure = structure_of(bn)
    settings = Settings(
        structure,
        checked_prior(prior, structure),
        structure.nodes(fixed),
        hidden_nodes(bn, structure, hidden),
        checks.positive(tol, "tol", or_zero=True),
        checks.whole(max_iter, "max_iter"),
        _weights_name(weights, data),
    )
    if len(settings.hidden) == len(structure.names):
        raise PgmfitError("Every variable is hidden, so there is nothing to learn from. Leave one out of hidden=.")
    engine = checks.choice(engine, "engine", ["auto", "pyagrum", "pandas", "numpy"])
    template, current = as_bn(bn), structure.uniform
    if settings.fixed:
        current = checked_network(structure, np.where(settings.free, current, values_of(template, structure))).values
    return Fit(learn(settings, data, weights, engine, current, checks.generator(seed)), Details.of(template), template)


def _weights_name(weights: Any, data: Data) -> str | None:
    """The column that an update should use too: `weights=data.n` means the same as `weights="n"`."""
    is_column = (
        isinstance(weights, pd.Series) and isinstance(data, pd.DataFrame) and weights.equals(data.get(weights.name))
    )
    return weight_column(weights.name if is_column else weights)

"""`fit`: the way in to all of learning."""

from collections.abc import Iterable
from typing import Any, cast

import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.types import Data, Seed
from pgmfit.learning.em import MAX_ITER, TOL
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.model import Model, learn, read_statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.learning.result import Fit
from pgmfit.networks.convert import as_bn
from pgmfit.networks.declared import is_rule
from pgmfit.networks.reading import Reading
from pgmfit.networks.records import Details
from pgmfit.networks.structure import Network, checked_network
from pgmfit.nodes.options import declared_nodes
from pgmfit.nodes.priors import Prior


def fit(
    bn: gum.BayesNet,
    data: Data,
    *,
    prior: Prior = "auto",
    weights: Any = None,
    fixed: Any = None,
    hidden: Any = None,
    models: Any = None,
    tied: Any = None,
    forced: Any = None,
    start: gum.BayesNet | None = None,
    starts: int | None = None,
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
        Gives the variables, states and arcs. Its probabilities are read only for `fixed` nodes and `KeepZeros`.
        Its aggregators stay as they are, and its noisy and logit nodes are fitted as such.
    data : table
        A pandas, Arrow, Polars or Dask frame; a text, Parquet, xlsx, ARFF, Stata or SPSS file; a `File`;
        or an iterable of those. Columns and cells are matched by name. It is read once, a chunk at a time.
    prior : "auto", None, Smoothing, BDeu or Expert
        "auto" is learned from the data and never gives a zero. None is maximum likelihood, under which a
        parent configuration with no data is uniform.
    weights : str, array, Survey or Cases, optional
        A column's name, or a number per row, that counts the cases in each row. Wrap sampling weights in `Survey`,
        and counts that are not whole in `Cases`.
    fixed : str or list of str, optional
        Nodes that keep their tables from `bn`.
    hidden : str or list of str, optional
        Variables that were never observed. A column of such a name is not read. A `Fit` knows its own; `[]` overrides.
    models : dict, optional
        From nodes to `NoisyOr`, `Logistic`, `Monotone` or `KeepZeros`, for tables of a known shape; or to None,
        which makes a declared node a free table.
    tied : list of lists of str, optional
        Nodes that share one table. Their parents are matched in the order of their arcs, and states by name.
    forced : str or dict, optional
        For rows from experiments: a column whose cell names the variables that were set in that row, or a dict from
        variables to columns of true and false. A forced cell counts as a parent, never towards its own table.
    start : BayesNet or Fit, optional
        The tables that EM begins from. Hidden states then keep the meaning that it gives them.
    starts : int, optional
        How many random starts EM tries, where some state or table row has no complete case. By default 10, or
        none beside a `start`.
    seed : int, Generator or None
        For those.
    tol : float
        EM stops when a step gains no more than this, in nats per case.
    max_iter : int
        The most E-steps from each start. An unfinished fit gives a `ConvergenceWarning`.
    engine : {"auto", "pyagrum", "pandas", "numpy"}
        They agree. "auto" takes pyAgrum for small, complete data and NumPy for the rest.

    Examples
    --------
    >>> truth = pf.randomize(pf.datasets.asia(), seed=1)
    >>> fitted = pf.fit(truth, pf.sample(truth, 10_000, seed=2, missing=0.1))
    >>> pf.kl(truth, fitted.bn) < 0.01
    True
    """
    template, for_em = Reading(as_bn(bn)), {"start": start, "starts": starts, "tol": tol, "max_iter": max_iter}
    of_nodes = {"fixed": fixed, "models": models, "tied": tied}
    options = {"prior": prior, "hidden": hidden, "forced": forced, "engine": engine, **of_nodes, **for_em}
    model = model_of(bn if isinstance(bn, Fit) else template, tables=False, **options)
    statistics = read_statistics(model, data, weights)
    estimate = learn(model, statistics, checks.generator(seed))
    return Fit(estimate, statistics, Details.of(template), template)


def model_of(given: Any, *, tables: bool = True, **options: Any) -> Model:
    """The model of a network or of any fit, under `fit`'s options. Without `tables`, they are about to be learned."""
    of_nodes = {name: options.pop(name) for name in ("fixed", "models", "tied") if name in options}
    if isinstance(given, BaseFit):
        model = given._as_model()
    else:
        reading = given if isinstance(given, Reading) else Reading(as_bn(given))
        model = _model_from(reading, tables=tables, needed=of_nodes.values())
    if isinstance(model, NetworkModel) and not tables:
        return model.configured(**of_nodes).with_wide_gates().configured(**options)
    return model.configured(**of_nodes, **options)


def _model_from(reading: Reading, *, tables: bool, needed: Iterable[Any]) -> NetworkModel:
    """Without `tables`, they are read only if an option or an aggregator may need them, and are not checked."""
    if tables:
        network = checked_network(*reading.network)
    elif any(option is not None for option in needed) or any(map(is_rule, reading.declared.values())):
        network = reading.network
    else:
        network = Network(reading.structure, reading.structure.uniform)
    return NetworkModel(declared_nodes(network, reading.declared), network.values)


def network_model_of(given: Any, **options: Any) -> NetworkModel:
    as_bn(given)
    return cast(NetworkModel, model_of(given, **options))

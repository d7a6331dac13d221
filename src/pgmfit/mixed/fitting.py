"""`fit_clg`: the way in to mixed networks."""

from collections.abc import Iterable, Mapping
from typing import Any

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.text import text_of
from pgmfit.core.types import Data, Seed
from pgmfit.learning.em import MAX_ITER
from pgmfit.learning.model import learn, read_statistics
from pgmfit.mixed.layout import Layout, check_arcs, checked_layout
from pgmfit.mixed.model import TOL, MixedModel
from pgmfit.mixed.result import CLGFit
from pgmfit.nodes.priors import Prior
from pgmfit.readers.headers import Wanted
from pgmfit.readers.replay import Replay
from pgmfit.rows.kinds import continuous_among, no_values
from pgmfit.rows.make_bn import declared, parents_from
from pgmfit.rows.states import states_in
from pgmfit.rows.variables import HIDDEN_REMEDY


def fit_clg(
    arcs: Any,
    data: Data,
    *,
    discrete: Any = (),
    states: Mapping[Any, Iterable[Any]] | None = None,
    bins: Mapping[Any, Any] | None = None,
    hidden: Any = None,
    weights: Any = None,
    prior: Prior = "auto",
    starts: int | None = None,
    seed: Seed = 0,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> CLGFit:
    """Fit a conditional linear Gaussian network: one with continuous variables, and perhaps discrete ones.

    A discrete node has a table, as in `fit`, and only discrete parents. A continuous node has a linear regression on
    its continuous parents, with a variance, for each configuration of its discrete parents. With gaps it runs exact EM,
    which assumes that cells are missing at random.

    Parameters
    ----------
    arcs : pairs, str or networkx.DiGraph
        As in `make_bn`.
    data : table
        Any that `fit` reads. A column of numbers is continuous, unless it is categorical or an option names it.
    discrete : str or list of str
        Columns whose numbers are only codes.
    states, bins : dict, optional
        As in `make_bn`. Their variables are discrete. Bins of equal counts count rows, whatever their weights.
    hidden : str or list of str, optional
        Variables that were never observed. One that has `states` is a class of a mixture. Any other is a factor: its
        intercept is 0 and its residual variance 1, in the first configuration of any discrete parents that has rows.
    weights : str, array, Survey or Cases, optional
        As in `fit`.
    prior : "auto", None, Smoothing, BDeu or Expert
        "auto" lets a thin configuration lean on the node's pooled regression, and keeps every variance above 0. None is
        maximum likelihood. The others are for the tables, and leave "auto" to the regressions.
    starts, seed, tol, max_iter : as in `fit`

    Examples
    --------
    >>> fitted = pf.fit_clg("species -> body_mass <- flipper_len <- species", pf.datasets.penguins())
    >>> pf.query(fitted, "body_mass", {"species": "Gentoo", "flipper_len": 220}).round(-1)
               estimate   lower   upper     sd
    body_mass    5230.0  5160.0  5300.0  360.0
    """
    source, rng = Replay(data), checks.generator(seed)
    layout = _layout(parents_from(arcs), source, discrete, states, bins, hidden)
    model = MixedModel.of(layout).configured(prior=prior, hidden=hidden, starts=starts, tol=tol, max_iter=max_iter)
    statistics = read_statistics(model, source.again(last=True), weights)
    if empty := [
        layout.names[i] for i in statistics.sums.latent if layout.variables.n_discrete + i not in model.hidden
    ]:
        raise no_values(empty)
    return CLGFit(learn(model, statistics, rng), statistics)


def _layout(
    parents: dict[str, list[str]], source: Replay, discrete: Any, states: Any, bins: Any, hidden: Any
) -> Layout:
    known, n_bins = declared(parents, states, bins)
    coded, unread = (list(map(text_of, checks.several(names))) for names in (discrete, hidden))
    for name in (name for name in (*coded, *unread) if name not in parents):
        raise checks.unknown_variable(name, list(parents))
    for name in (name for name in unread if name in (*coded, *n_bins) and name not in known):
        raise PgmfitError(f"{quote(name)} is hidden, so no column can give its states. Give them in states=.")
    settled = {*known, *n_bins, *coded, *unread}
    if open_names := tuple(name for name in parents if name not in settled):
        numbers = continuous_among(source.again(), Wanted(open_names, remedy=HIDDEN_REMEDY))
        coded += [name for name in open_names if name not in numbers]
    check_arcs(parents, {*known, *n_bins, *coded})
    if (unknown := [name for name in dict.fromkeys(coded) if name not in known and name not in n_bins]) or n_bins:
        known |= states_in(source.again(), unknown, n_bins)
    return checked_layout(known, parents)

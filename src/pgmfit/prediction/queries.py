"""Questions to a model, with intervals, and the table rows that make an answer uncertain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Seed
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.fitting import network_model_of
from pgmfit.learning.questions import Question
from pgmfit.learning.result import Fit
from pgmfit.learning.summaries import conditions, support
from pgmfit.learning.uncertainty import KEEP_ROWS


def query(
    model: Any, target: Any, given: Any = None, *, do: Any = None, level: float = 0.95, seed: Seed = 0
) -> pd.DataFrame:
    """The exact distribution of some variables, given others; for a fit, with intervals.

    Parameters
    ----------
    model : BayesNet or any fit
    target : str or list of str
        Several discrete ones give their joint distribution.
    given : dict, optional
        What is known: for each variable a label, a list of labels of which one holds, or a dict from its labels
        to likelihoods; a gap says nothing. For a continuous or binned variable, a number.
    do : dict, optional
        Variables that are set to a label or number by intervention, so that they tell nothing about their causes. This
        reads the arcs as causal.
    level : float
        The share of intervals that should hold the true value.
    seed : int, Generator or None
        No answer is random, so it changes none.

    Returns
    -------
    DataFrame
        A row per state: `estimate` and, for a fit, `lower` and `upper`. For continuous targets, a row for each:
        its mean as `estimate`, `lower`, `upper`, and the `sd` of cases around it. Where no honest interval exists
        the bounds are NaN, and ``.attrs["notes"]`` says why.

    Examples
    --------
    >>> votes = pf.datasets.votes()
    >>> fitted = pf.fit(pf.make_bn("crime <- party -> immigration", votes), votes)
    >>> pf.query(fitted, "party", {"crime": "y", "immigration": "n"}).loc["democrat"].round(2).to_dict()
    {'estimate': 0.4, 'lower': 0.33, 'upper': 0.48}
    """
    level, given, do = checks.fraction(level, "level"), _named(given, "given"), _named(do, "do")
    checks.generator(seed)
    if isinstance(model, BaseFit):
        answer = model._answer(checks.several(target), given, do, level)
    else:
        plain = network_model_of(model)
        answer = Question(plain.structure, checks.several(target), given, do).answer(plain.values)
    answer.attrs |= {"given": dict(given), "do": dict(do), "level": level}
    return answer


def sensitivity(fit: Fit, target: Any, given: Any = None, *, do: Any = None) -> pd.DataFrame:
    """Which table rows make the answer to a query uncertain, and so which cases to collect next.

    Parameters
    ----------
    fit : Fit
    target, given, do : as in `query`

    Returns
    -------
    DataFrame
        A row per learned table row, largest share first: `node`, `parents`, its `share` of the answer's variance,
        and its `support` in complete cases. Doubling a row's cases takes about half of its share away.

    Examples
    --------
    >>> votes = pf.datasets.votes()
    >>> fitted = pf.fit(pf.make_bn("crime <- party -> immigration", votes), votes)
    >>> pf.sensitivity(fitted, "party", {"crime": "n"}).head(1).round(2)
        node           parents  share  support
    0  crime  party=republican   0.96    161.0
    """
    uncertainty = checks.instance(fit, Fit)._uncertainty
    structure, free = uncertainty.model.structure, uncertainty.model.nodes.learned
    question = Question(structure, checks.several(target), _named(given, "given"), _named(do, "do"))
    question.answer(uncertainty.model.values)
    parts = structure.row_sums(question.variance_by_cell(uncertainty))
    if np.isnan(parts).any():
        raise PgmfitError(f"This answer has no interval: the data do not identify it, or rows were lost. {KEEP_ROWS}")
    rows = [(name, parents) for node, name in enumerate(structure.names) for parents in conditions(structure, node)]
    frame = pd.DataFrame(rows, columns=["node", "parents"]).assign(
        share=parts / (parts.sum() or 1), support=support(uncertainty)[structure.row_starts]
    )
    return frame[free[structure.row_starts]].sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _named(values: Any, option: str) -> Mapping[Any, Any]:
    if not isinstance(values, Mapping | pd.Series | None):
        raise PgmfitError(f"{option} must be a dict from variables to values, not a {type(values).__name__}.")
    return {} if values is None else dict(values.items())

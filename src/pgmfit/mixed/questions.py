"""A user's question to a mixed network: checked, answered exactly, and given an interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit, stdtrit

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError, TooCostlyError, quote
from pgmfit.core.limits import MAX_INFERENCE_CELLS
from pgmfit.core.types import Floats
from pgmfit.inference.families import logarithm, sums_by_row
from pgmfit.inference.rows import OpenFamilies
from pgmfit.learning.questions import impossible, joint_states, likelihoods_of
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.rows import Posterior, moments, planned
from pgmfit.mixed.solved import Solved
from pgmfit.mixed.uncertainty import MixedUncertainty
from pgmfit.rows.codes import state_named

_TILT = 1e-4
"""The step of a finite difference, in inverse standard deviations."""
_ONE = np.ones(1)


class MixedQuestion:
    """It is one row. Likelihoods and discrete targets are further factors, and a forced node's family is left out."""

    def __init__(
        self, model: MixedModel, targets: Sequence[Any], given: Mapping[Any, Any], do: Mapping[Any, Any]
    ) -> None:
        variables, structure = model.variables, model.layout.discrete
        self._model, self._shift, self._facts = model, variables.n_discrete, {**do, **given}
        self._targets, forced = list(map(variables.node, targets)), list(map(variables.node, do))
        known = [(variables.node(name), value) for name, value in given.items() if not checks.is_gap(value)]
        checks.each_once([variables.names[i] for i in (*self._targets, *(i for i, _ in known), *forced)], len(targets))
        if len(kinds := {node < self._shift for node in self._targets}) > 1:
            raise PgmfitError("The targets must be all discrete or all continuous. Ask for each kind by itself.")
        self._is_discrete, row, soft = kinds.pop(), np.full((len(variables.names), 1), np.nan), {}
        for node, value in [*known, *zip(forced, do.values())]:
            if node >= self._shift:
                row[node] = checks.finite(value, f"The value of {quote(variables.names[node])}")
            elif node in forced:
                row[node] = state_named(structure, node, value)
            elif np.count_nonzero(likelihoods := likelihoods_of(structure, node, value)) > 1:
                soft[node] = likelihoods
            else:
                row[node] = likelihoods.argmax()
        self._index = (
            joint_states(structure, self._targets)
            if self._is_discrete
            else pd.Index([variables.names[i] for i in self._targets])
        )
        scopes = (*((node,) for node in soft), *[tuple(self._targets)] * self._is_discrete)
        try:
            ((_, plan, self._terms),) = planned(
                model.layout, row, str, asked=[*self._targets, *soft], forced=forced, scopes=scopes
            )
        except TooCostlyError:
            raise TooCostlyError(
                f"The exact answer to this query passes the limit of {MAX_INFERENCE_CELLS:,} cells: too many unknown "
                "discrete variables bear on one chain of unknown numbers. Give some of either."
            ) from None
        self._families, self._soft = (
            OpenFamilies.of(plan, _ONE, by_row=True),
            logarithm(np.concatenate([[], *soft.values()])),
        )
        logs = np.where(structure.per_cell(np.isin(np.arange(self._shift), forced)), 0, model.point.log_tables)
        self._is_possible = sums_by_row(structure, logs, variables.codes(row))[0] > -np.inf

    def answer(self) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            posterior = self._posterior(self._model.tables.values, self._model.regressions)
        if not (self._is_possible and np.isfinite(posterior.log_likelihoods[0])):
            raise impossible(self._facts)
        if self._is_discrete:
            return pd.DataFrame({"estimate": self._chances(posterior), "lower": np.nan, "upper": np.nan}, self._index)
        means, spreads = np.array([moments(posterior, self._terms, node - self._shift) for node in self._targets])[
            ..., 0
        ].T
        return pd.DataFrame({"estimate": means, "lower": np.nan, "upper": np.nan, "sd": spreads}, self._index)

    def answer_with_intervals(self, uncertainty: MixedUncertainty, level: float) -> pd.DataFrame:
        """Student's interval for a mean or for log-odds, about their values under Jeffreys' prior and a lighter one."""
        frame, at, tables = self.answer(), uncertainty.coordinates, uncertainty.tables
        tangents = tables.near_estimate.tangent, tables.light(slice(None))[0].tangent
        found, measure = [], self._log_odds if self._is_discrete else self._mean
        with progress("Measuring uncertainty", "answers", len(frame)) as advance:
            for position in range(len(frame)):
                (first, scores), (second, _) = (
                    measure(position, tangent.tables, at.regressions) for tangent in tangents
                )
                reach = _reach(uncertainty, scores, level) if np.isfinite(first) else 0
                found.append([min(first, second) - reach, max(first, second) + reach])
                advance(1)
        lower, upper = (expit(found) if self._is_discrete else np.array(found)).T
        if self._is_discrete:
            seen = self._posterior(tables.tables_as_seen(), at.regressions)
            if np.isfinite(seen.log_likelihoods[0]):  # only the prior makes the other states possible
                lower[~(shown := self._chances(seen) > 0) & ~np.isnan(lower)] = 0
                upper[shown & (shown.sum() == 1) & ~np.isnan(upper)] = 1
        return frame.assign(lower=np.minimum(lower, frame["estimate"]), upper=np.maximum(upper, frame["estimate"]))

    def _posterior(
        self, tables: Floats, regressions: Regressions, allowed: Any = True, tilt: Floats | None = None
    ) -> Posterior:
        targets = np.where(np.broadcast_to(allowed, len(self._index) * self._is_discrete), 0, -np.inf)
        leaves = np.concatenate([logarithm(tables), self._soft, targets])
        return Posterior(self._families, Solved(self._terms, regressions, tilt), leaves)

    def _chances(self, posterior: Posterior) -> Floats:
        return np.minimum(posterior.cases(_ONE)[0][-len(self._index) :], 1)

    def _scores(self, posterior: Posterior, regressions: Regressions) -> Floats:
        counts, instances = posterior.cases(_ONE)
        return np.append(
            counts[: self._model.layout.discrete.size], regressions.scores(posterior.solved.sums(instances))
        )

    def _log_odds(self, state: int, tables: Floats, regressions: Regressions) -> tuple[float, Floats]:
        """And their slopes."""
        is_state = np.arange(len(self._index)) == state
        this, others = (self._posterior(tables, regressions, allowed) for allowed in (is_state, ~is_state))
        slopes = self._scores(this, regressions) - self._scores(others, regressions)
        return this.log_likelihoods[0] - others.log_likelihoods[0], slopes

    def _mean(self, position: int, tables: Floats, regressions: Regressions) -> tuple[float, Floats]:
        """And its slopes. They are the covariance of the target and the scores, and so the scores' slope in a tilt."""
        variable = self._targets[position] - self._shift
        (mean,), (spread,) = moments(self._posterior(tables, regressions), self._terms, variable)
        tilt = (self._terms.unknowns.variables == variable) * _TILT / spread
        up, down = (self._scores(self._posterior(tables, regressions, tilt=way), regressions) for way in (tilt, -tilt))
        return mean, (up - down) * spread / (2 * _TILT)


def _reach(uncertainty: MixedUncertainty, scores: Floats, level: float) -> float:
    """Half the width of the interval of something with these slopes. Its degrees of freedom are Satterthwaite's.

    It is NaN if the data leave that open, or if most of its variance comes from thin regressions.
    """
    at, tables, size = uncertainty.coordinates, uncertainty.tables, uncertainty.coordinates.n_cells
    scores[size:] = at.with_intercepts_held(scores[None, size:])[0]
    if uncertainty.ridges.bear_on(at.whitened(scores)):
        return np.nan
    support, owners = uncertainty.support, uncertainty.model.layout.owners
    slopes = at.whitened(scores, tables.near_estimate.tangent) * np.sqrt(
        np.append(tables.caution, support.bias[owners])
    )
    if not (total := slopes @ slopes):
        return 0.0
    shares = np.bincount(owners, slopes[size:] ** 2) / total
    if (
        shares @ support.guessed > 1 - shares @ support.is_thin
        or uncertainty.is_aliased(csr_array(slopes[None, size:]))[0]
    ):
        return np.nan
    inverse = (shares**2 / support.freedom).sum()
    variance = uncertainty.inflation.variances_of_few(slopes[None])[0]
    return float(stdtrit(1 / max(inverse, 1e-12), 0.5 + level / 2) * np.sqrt(variance))

"""The `Fit` that users hold."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import PgmfitError, TooCostlyError, listing
from pgmfit.core.limits import MAX_DRAWN_CELLS
from pgmfit.core.types import Floats
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning import merging, records, storage, summaries
from pgmfit.learning.draws import drawn_tables
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.kept import Patterns
from pgmfit.learning.model import Estimate, Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.learning.questions import Question
from pgmfit.learning.summaries import WEAK_BELOW
from pgmfit.learning.uncertainty import Measured, Uncertainty
from pgmfit.networks.convert import copy_with, filled_copy, labelled
from pgmfit.networks.reading import Reading
from pgmfit.networks.records import Details
from pgmfit.networks.structure import Network, checked_network
from pgmfit.nodes.options import carried_over, declarations, declared_nodes
from pgmfit.nodes.priors import Prior, prior_words
from pgmfit.rows.codes import GAP

_WEAKEST_SHOWN = 3


class Fit(BaseFit):
    """Learned tables, with the counts behind them. `fit` and `load_fit` return one.

    Attributes
    ----------
    bn : BayesNet
        The learned network. Changing it does not change the rest of the fit.
    n_rows : int
        The rows that were read.
    log_likelihood, aic, bic : float
        At the maximum of the likelihood, whatever the prior; in nats. Lower AIC and BIC are better.
    n_parameters : int
        Those that are learned.
    engine : str
        The engine that counted them.
    prior
        The prior that was used.
    hidden : tuple of str
        The variables that were named as hidden.
    converged : bool
        Whether EM met its tolerance; True if it was not needed.
    n_iter : int
        The E-steps taken, accelerated ones included; 0 for complete data.
    trace : ndarray
        EM's objective after each step that was kept, in nats: the log-likelihood of what was observed,
        plus the prior's term. It never falls.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> fitted = pf.fit(asia, pf.sample(asia, 500, seed=1))
    >>> fitted.n_rows, fitted.converged
    (500, True)
    """

    _kind = "network"

    def __init__(
        self, estimate: Estimate, statistics: Statistics, details: Details, template: Reading | None = None
    ) -> None:
        model: NetworkModel = replace(estimate.model, engine="numpy")
        model = replace(model, hidden=tuple(node for node in model.hidden if node in statistics.sums.never_shown))
        super().__init__(replace(estimate, model=model), statistics)
        details = details._replace(declared=declarations(model.nodes, details.declared))
        self._model, self._structure, self._details = model, model.structure, details
        self._uncertainty = Uncertainty(model, statistics.scaled(statistics.scale), estimate.expected)
        self.bn = (
            details.build(model.network) if template is None else copy_with(template, model.network, details.declared)
        )
        self.engine: str = statistics.sums.engine
        self.prior: Prior = model.prior
        self.hidden = tuple(model.structure.names[node] for node in model.hidden)
        self.trace: Floats = np.array(estimate.trace)

    @cached_property
    def log_likelihood(self) -> float:
        statistics = self._uncertainty.statistics
        has_lost_gaps = statistics.rows_lost and (statistics.sums.missed or self._structure.gates)
        return math.nan if has_lost_gaps else self._model.greatest_log_likelihood(statistics)

    def counts(self, name: str) -> pd.DataFrame:
        """One node's counts, laid out like `cpt`.

        Parameters
        ----------
        name : str

        Returns
        -------
        DataFrame
            In cases, weighted, without the prior. With gaps they are EM's expected counts. A noisy node with
            over 4,096 cells has a row per cause, with the cases that it is expected to have brought to each state.

        Examples
        --------
        >>> votes = pf.datasets.votes()
        >>> pf.fit(pf.make_bn("party", votes), votes).counts("party").to_numpy()
        array([[267., 168.]])
        """
        return labelled(self._structure, self._counts, self._structure.node(name))

    def summary(self, level: float = 0.95, *, nodes: Any = None, given: Any = None) -> pd.DataFrame:
        """Every learned probability with its interval.

        Parameters
        ----------
        level : float
            The share of intervals that should hold the true value.
        nodes : str or list of str, optional
            Only these nodes.
        given : dict, optional
            Only the table rows in which these parents have this label, or one of this list of labels.

        Returns
        -------
        DataFrame
            A line per `node`, configuration of `parents` and `state`: the `estimate`, its `count`, the
            `support` (complete cases in that table row), `lower` and `upper`, and `weak` (support below 5).
            Where no honest interval exists the bounds are NaN, and ``.attrs["notes"]`` says why.

        Examples
        --------
        >>> votes = pf.datasets.votes()
        >>> fitted = pf.fit(pf.make_bn("party", votes), votes, prior=None)
        >>> fitted.summary()[["state", "estimate", "lower", "upper"]].round(3)
                state  estimate  lower  upper
        0    democrat     0.614  0.567  0.659
        1  republican     0.386  0.341  0.433
        """
        chosen = self._structure.nodes(nodes) or range(len(self._structure.names))
        return summaries.summary(self._uncertainty, self._counts, checks.fraction(level, "level"), chosen, given)

    def _as_model(self) -> NetworkModel:
        """It is read from `bn`, which the user may have changed."""
        reading, own = Reading(self.bn), self._model
        structure, values = network = checked_network(*reading.network)
        nodes = carried_over(own.nodes, declared_nodes(network, reading.declared), values)
        hidden, forced = (
            structure.nodes({*self.hidden} & {*structure.names}),
            own.forced and own.forced.optional(structure),
        )
        unnamed = own.unnamed(self._statistics.sums) if structure == own.structure else {}
        unlabelled = tuple(node for node in self._statistics.sums.unobserved if node in unnamed)
        return NetworkModel(nodes, values, hidden=hidden, unlabelled=unlabelled, forced=forced)

    def _parameters(self, name: str, level: float) -> tuple[Any, ...]:
        return summaries.parameters(self._uncertainty, self._structure.node(name), level)

    def _draw(self, n: int, rng: np.random.Generator) -> list[gum.BayesNet]:
        if n * self._structure.size > MAX_DRAWN_CELLS:
            raise PgmfitError(f"{n:,} draws pass the limit of {MAX_DRAWN_CELLS:,} probabilities. Take fewer at a time.")
        drawn = drawn_tables(self._uncertainty, n, rng) if n else ()
        if self._details.declared or self._structure.gates:
            return [self._details.build(Network(self._structure, tables)) for tables in drawn]
        template = self._details.build(self._model.network)
        return [filled_copy(template, self._structure, tables) for tables in drawn]

    def _answer(
        self, targets: Sequence[Any], given: Mapping[Any, Any], do: Mapping[Any, Any], level: float
    ) -> pd.DataFrame:
        return Question(self._structure, targets, given, do).answer_with_intervals(self._uncertainty, level)

    def _notes(self) -> list[str]:
        return self._uncertainty.notes()

    def _carried(self, new: Statistics) -> Statistics:
        return merging.with_stand_ins(self._uncertainty, self._statistics, {*new.sums.never_shown}, self.prior)

    def _together(self, other: "Fit") -> tuple[NetworkModel, Statistics, Statistics]:
        return merging.together(self._uncertainty, self._statistics, other._uncertainty, other._statistics)

    def _successor(self, estimate: Estimate, statistics: Statistics) -> "Fit":
        return Fit(estimate, statistics, self._details.widened(self._structure, estimate.model.structure))

    def _all_gap_patterns(self) -> Patterns:
        counts = self._statistics.sums
        blank = list(range(len(counts.gaps))), counts.blank_weight
        return [*self._gap_patterns, blank] if counts.gaps.any() else []

    def _record(self, *, rows: bool) -> dict[str, Any]:
        statistics = self._statistics
        saves_rows = rows and bool(statistics.kept)
        counts = statistics.sums if saves_rows else replace(statistics.sums, patterns=self._gap_patterns)
        return {
            **super()._record(rows=rows),
            **records.model_record(self._model, self._details),
            **records.counts_record(counts),
            **records.measured_record(Measured() if saves_rows else self._uncertainty.measured(root=True)),
            "counts": self._estimate.expected,
            "log_likelihood": None if saves_rows else repr(self.log_likelihood),
            "rows": records.rows_record(statistics.kept) if saves_rows else None,
        }

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "Fit":
        model, details = records.model_from(record)
        expected = np.array(record["counts"], float).reshape(model.structure.size)
        estimate, statistics = cls._parts(record, model, records.counts_from(record, model.structure), expected)
        if record["rows"] is not None:
            kept = records.rows_from(record["rows"], model.structure)
            are_open = [(item.codes == GAP).any(axis=0) | bool(model.structure.gates) for item in kept]
            statistics = replace(statistics, kept=kept, n_open=int(sum(map(np.count_nonzero, are_open))))
        fit = cls(estimate, statistics, details)
        fit._uncertainty.known = records.measured_from(record)
        if record["log_likelihood"] is not None:
            fit.log_likelihood = float(record["log_likelihood"])
        return fit

    @cached_property
    def _counts(self) -> Floats:
        """EM's counts, and the fit's own expectation for the cases that told a table nothing."""
        structure, weight, counts = self._structure, self._uncertainty.statistics.weight, self._uncertainty.counts
        silent = weight - self._uncertainty.statistics.sums.forced - structure.table_sums(counts)
        if silent.max() > 1e-9 * weight:
            with suppress(TooCostlyError):
                return counts + structure.per_cell(np.maximum(silent, 0)) * family_marginals(self._model.network)
        return counts

    def _report(self) -> tuple[str, list[tuple[str, str]]]:
        totals, names, unobserved = self._statistics, self._structure.names, self._statistics.sums.unobserved
        gaps = int(np.delete(totals.sums.gaps, unobserved).sum())
        cells = totals.n_rows * (len(names) - len(unobserved))
        lines = [
            ("rows", totals.described()),
            ("gaps", f"{counted(gaps, 'cell')} ({gaps / cells:.1%})" if gaps else "none"),
            ("prior", prior_words(self.prior)),
        ]
        if unobserved:
            lines.append(("hidden", listing(names[node] for node in unobserved)))
        lines += summaries.knowledge(self._model.nodes, self._uncertainty.statistics.sums)
        lines.append(("convergence", self._convergence("no EM needed" if gaps else "exact, no EM needed")))
        lines += self._weak_lines() + [("note", note) for note in self._uncertainty.notes()]
        title = f"Fit of {counted(len(names), 'node')}, {counted(self._model.n_parameters, 'parameter')}"
        return f"{title} ({self.engine} engine)", lines

    def _weak_lines(self) -> list[tuple[str, str]]:
        structure = self._structure
        rows = structure.row_starts[summaries.could_be_weak(self._model.nodes)[structure.row_starts]]
        support = summaries.support(self._uncertainty)[rows]
        n_weak = np.count_nonzero(support < WEAK_BELOW)
        text = f"{n_weak:,} of {len(rows):,} table rows have fewer than {WEAK_BELOW} cases"
        if unseen := np.count_nonzero(
            structure.row_totals(self._model.nodes.pooled(self._estimate.expected))[rows] == 0
        ):
            without_prior = "not set by their own data" if self._model.nodes.models else "uniform"
            text += f"; {unseen:,} unseen, so {without_prior if self.prior is None else 'set by the prior'}"
        weakest = np.argsort(support, kind="stable")[:_WEAKEST_SHOWN]
        return [("weak rows", text)] + [
            ("" if rank else "weakest", f"{structure.describe_row(rows[i])} ({counted(support[i], 'case')})")
            for rank, i in enumerate(weakest)
        ]


def _from_bytes(raw: bytes, origin: str) -> Fit:
    """The pickles of release 0.1.0 name this function and its module."""
    return storage.loads(raw, origin, Fit._from_record)

"""The `Fit` that users hold."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import TooCostlyError, listing
from pgmfit.core.types import Floats
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning import storage
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.gaps import Counts
from pgmfit.learning.model import Estimate, Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.learning.uncertainty import WEAK_BELOW, Uncertainty
from pgmfit.networks.convert import copy_with, labelled, network_of
from pgmfit.networks.records import Details, from_record, to_record
from pgmfit.networks.structure import checked_network
from pgmfit.nodes.model import NodeModel, Nodes
from pgmfit.nodes.priors import Prior, prior_from_record, prior_record

_WEAKEST_SHOWN = 3
_PRIOR_WORDS = {"None": "none (maximum likelihood)", "auto": "auto (learned from the data)"}


class Fit(BaseFit):
    """Learned tables, with the counts behind them. `fit` and `load_fit` return one.

    Attributes
    ----------
    bn : BayesNet
        The learned network. Changing it does not change the rest of the fit.
    n_rows : int
        The rows that were read.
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
        self, estimate: Estimate, statistics: Statistics, details: Details, template: gum.BayesNet | None = None
    ) -> None:
        model: NetworkModel = replace(estimate.model, engine="numpy")
        super().__init__(replace(estimate, model=model), statistics)
        self._model, self._structure, self._details = model, model.structure, details
        self._uncertainty = Uncertainty(model, statistics, estimate.expected)
        self.bn = details.build(model.network) if template is None else copy_with(template, model.network)
        self.engine: str = statistics.sums.engine
        self.prior: Prior = model.prior
        self.hidden = tuple(model.structure.names[node] for node in model.hidden)
        self.trace: Floats = np.array(estimate.trace)

    def counts(self, name: str) -> pd.DataFrame:
        """One node's counts, laid out like `cpt`.

        Parameters
        ----------
        name : str

        Returns
        -------
        DataFrame
            In cases, weighted, without the prior. With gaps they are EM's expected counts.

        Examples
        --------
        >>> votes = pf.datasets.votes()
        >>> pf.fit(pf.make_bn("party", votes), votes).counts("party").to_numpy()
        array([[267., 168.]])
        """
        return labelled(self._structure, self._counts, self._structure.node(name))

    def summary(self, level: float = 0.95, *, nodes: Any = None) -> pd.DataFrame:
        """Every learned probability with its interval.

        Parameters
        ----------
        level : float
            The share of intervals that should hold the true value.
        nodes : str or list of str, optional
            Only these nodes.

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
        return self._uncertainty.summary(self._counts, checks.fraction(level, "level"), chosen)

    def _as_model(self) -> NetworkModel:
        """It is read from `bn`, which the user may have changed."""
        structure, values = network_of(self.bn)
        own, swappable = self._model, self._model.exchangeable(self._statistics.sums)
        if structure != own.structure:
            return NetworkModel(Nodes(structure), values, hidden=structure.nodes({*self.hidden} & {*structure.names}))
        unlabelled = tuple(node for node in self._uncertainty.unobserved if node in swappable)
        return NetworkModel(Nodes(structure, (), own.nodes.models), values, hidden=own.hidden, unlabelled=unlabelled)

    def _carried(self, new: Statistics) -> Statistics:
        return self._uncertainty.without_rows(np.flatnonzero(new.sums.gaps == new.n_rows).tolist())

    def _successor(self, estimate: Estimate, statistics: Statistics) -> "Fit":
        return Fit(estimate, statistics, self._details)

    def _gap_shares(self) -> Floats:
        return self._statistics.sums.gaps / self.n_rows

    def _record(self) -> dict[str, Any]:
        model, counts, names = self._model, self._statistics.sums, self._structure.names
        return super()._record() | {
            "network": to_record(model.network, self._details),
            "prior": prior_record(model.prior),
            "fixed": [names[node] for node in model.nodes.fixed],
            "hidden": list(self.hidden),
            "models": {names[i]: [type(kind).__name__, vars(kind)] for i, kind in model.nodes.models.items()},
            "tol": model.tol,
            "max_iter": model.max_iter,
            "engine": self.engine,
            "gaps": counts.gaps,
            "blank_weight": counts.blank_weight,
            "observed_counts": counts.observed,
            "counts": self._estimate.expected,
            "effective_cases": self._uncertainty.cases,
            "gaps_measured": self._uncertainty.measured,
        }

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "Fit":
        (structure, tables), details = from_record(record["network"])
        checked_network(structure, tables)
        model = NetworkModel(Nodes(structure), tables).configured(
            prior=prior_from_record(record["prior"]),
            models={name: NodeModel.kinds[kind](**fields) for name, (kind, fields) in record["models"].items()},
            **{key: record[key] for key in ("fixed", "hidden", "tol", "max_iter")},
        )
        observed, expected, cases = (
            np.array(record[key], float).reshape(structure.size)
            for key in ("observed_counts", "counts", "effective_cases")
        )
        gaps = np.array(record["gaps"], int).reshape(len(structure.names))
        fit = cls(
            *cls._parts(record, model, Counts(observed, gaps, record["engine"], record["blank_weight"]), expected),
            details,
        )
        fit._uncertainty.cases, fit._uncertainty.measured = cases, record["gaps_measured"]
        return fit

    @cached_property
    def _counts(self) -> Floats:
        """EM's counts, and the fit's own expectation for the cases that told a table nothing."""
        structure, weight, counts = self._structure, self._statistics.weight, np.maximum(self._estimate.expected, 0)
        silent = weight - structure.table_sums(counts)
        if silent.max() > 1e-9 * weight:
            with suppress(TooCostlyError):
                return counts + structure.per_cell(np.maximum(silent, 0)) * family_marginals(self._model.network)
        return counts

    def _report(self) -> tuple[str, list[tuple[str, str]]]:
        totals, names, unobserved = self._statistics, self._structure.names, self._uncertainty.unobserved
        rows = f"{totals.n_rows:,}"
        if totals.weight != totals.n_rows:
            rows += f", weighing {counted(totals.weight, 'case')}"
        if totals.empty_rows:
            rows += f" ({counted(totals.empty_rows, 'empty row')} passed over)"
        gaps = int(np.delete(totals.sums.gaps, unobserved).sum())
        cells = totals.n_rows * (len(names) - len(unobserved))
        lines = [
            ("rows", rows),
            ("gaps", f"{counted(gaps, 'cell')} ({gaps / cells:.1%})" if gaps else "none"),
            ("prior", _PRIOR_WORDS.get(str(self.prior), str(self.prior))),
        ]
        if unobserved:
            lines.append(("hidden", listing(names[node] for node in unobserved)))
        if self.n_iter or not self.converged:
            outcome = "converged" if self.converged else "NOT converged"
            lines.append(("convergence", f"EM {outcome} after {counted(self.n_iter, 'step')}"))
        else:
            lines.append(("convergence", "no EM needed" if gaps else "exact, no EM needed"))
        lines += self._weak_lines() + [("note", note) for note in self._uncertainty.notes()]
        title = f"Fit of {counted(len(names), 'node')}, {counted(self._model.n_parameters, 'parameter')}"
        return f"{title} ({self.engine} engine)", lines

    def _weak_lines(self) -> list[tuple[str, str]]:
        structure = self._structure
        rows = structure.row_starts[self._model.nodes.free[structure.row_starts]]
        support = self._uncertainty.support[rows]
        n_weak = np.count_nonzero(support < WEAK_BELOW)
        text = f"{n_weak:,} of {len(rows):,} table rows have fewer than {WEAK_BELOW} cases"
        if unseen := np.count_nonzero(structure.row_totals(self._estimate.expected)[rows] == 0):
            text += f"; {unseen:,} unseen, so {'uniform' if self.prior is None else 'set by the prior'}"
        weakest = np.argsort(support, kind="stable")[:_WEAKEST_SHOWN]
        return [("weak rows", text)] + [
            ("" if rank else "weakest", f"{structure.describe_row(rows[i])} ({counted(support[i], 'case')})")
            for rank, i in enumerate(weakest)
        ]


def _from_bytes(raw: bytes, origin: str) -> Fit:
    """The pickles of release 0.1.0 name this function and its module."""
    return storage.loads(raw, origin, Fit._from_record)

"""The `Fit` that users hold."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, TooCostlyError, listing
from pgmfit.core.files import as_path, explained, write_atomically
from pgmfit.core.report import Report, counted
from pgmfit.core.types import Data, FilePath, Floats
from pgmfit.inference.marginals import family_marginals
from pgmfit.learning import storage, uncertainty
from pgmfit.learning.priors import Prior
from pgmfit.learning.state import State, learn
from pgmfit.networks.convert import copy_with
from pgmfit.networks.cpts import labelled
from pgmfit.networks.formats.catalogue import is_network_file
from pgmfit.networks.records import Details
from pgmfit.networks.structure import Network

_WEAKEST_SHOWN = 3
_PRIOR_WORDS = {"None": "none (maximum likelihood)", "auto": "auto (learned from the data)"}


class Fit(Report):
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

    def __init__(self, state: State, details: Details, template: gum.BayesNet | None = None) -> None:
        self._state, self._details = state, details
        self._structure = structure = state.settings.structure
        self._network = Network(structure, state.estimate.tables)
        self.bn = details.build(self._network) if template is None else copy_with(template, self._network)
        self.n_rows: int = state.tally.n_rows
        self.engine: str = state.tally.engine
        self.prior: Prior = state.settings.prior
        self.hidden = tuple(structure.names[node] for node in state.settings.hidden)
        self.converged: bool = state.estimate.converged
        self.n_iter: int = state.estimate.n_iter
        self.trace: Floats = np.array(state.estimate.trace)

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
        return uncertainty.summary(self._state, self._counts, checks.fraction(level, "level"), chosen)

    def update(self, data: Data, *, weights: Any = None) -> "Fit":
        """A new fit that also knows these rows.

        On complete data it equals one fit to all the rows, whatever the prior. With gaps, the earlier rows
        enter as the complete cases that they were worth, and EM runs on the new ones.

        Parameters
        ----------
        data : table
        weights : str or array, optional
            As in `fit`. If that took its weights from a column, the same column is the default.

        Returns
        -------
        Fit

        Examples
        --------
        >>> asia = pf.datasets.asia()
        >>> pf.fit(asia, pf.sample(asia, 100, seed=1)).update(pf.sample(asia, 50, seed=2)).n_rows
        150
        """
        old = self._state
        weights = old.settings.weight_column if weights is None else weights
        new = learn(old.settings, data, weights, "numpy", old.estimate.tables, checks.generator(0), old)
        return Fit(new, self._details)

    def save(self, path: FilePath) -> None:
        """Write the network, counts, prior and diagnostics to one JSON file, atomically and exactly.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> asia = pf.datasets.asia()
        >>> pf.fit(asia, pf.sample(asia, 100, seed=1)).save("asia-fit.json")
        """
        if is_network_file(path := as_path(path)):
            raise PgmfitError(
                f"A fit is saved as JSON, so name it .json, not {path.name}. For the network, use save_bn."
            )
        write_atomically(path, storage.dumps(self._state, self._details))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (storage.dumps(self._state, self._details), "The pickle")

    @cached_property
    def _counts(self) -> Floats:
        """EM's counts, and the fit's own expectation for the cases that told a table nothing."""
        structure, tally, counts = self._structure, self._state.tally, self._state.estimate.counts
        silent = tally.weight - structure.table_sums(counts)
        if silent.max() > 1e-9 * tally.weight:
            with suppress(TooCostlyError):
                return counts + structure.per_cell(np.maximum(silent, 0)) * family_marginals(self._network)
        return counts

    def _report(self) -> tuple[str, list[tuple[str, str]]]:
        state, structure = self._state, self._structure
        tally, names = state.tally, structure.names
        rows = f"{tally.n_rows:,}"
        if tally.weight != tally.n_rows:
            rows += f", weighing {counted(tally.weight, 'case')}"
        if tally.empty_rows:
            rows += f" ({counted(tally.empty_rows, 'empty row')} passed over)"
        gaps = int(np.delete(tally.gaps, state.unobserved).sum())
        cells = tally.n_rows * (len(names) - len(state.unobserved))
        lines = [
            ("rows", rows),
            ("gaps", f"{counted(gaps, 'cell')} ({gaps / cells:.1%})" if gaps else "none"),
            ("prior", _PRIOR_WORDS.get(str(self.prior), str(self.prior))),
        ]
        if state.unobserved:
            lines.append(("hidden", listing(names[node] for node in state.unobserved)))
        if self.n_iter or not self.converged:
            outcome = "converged" if self.converged else "NOT converged"
            lines.append(("convergence", f"EM {outcome} after {counted(self.n_iter, 'step')}"))
        else:
            lines.append(("convergence", "no EM needed" if gaps else "exact, no EM needed"))
        lines += self._weak_lines() + [("note", note) for note in uncertainty.notes(state)]
        title = f"Fit of {counted(len(names), 'node')}, {counted(structure.n_parameters, 'parameter')}"
        return f"{title} ({self.engine} engine)", lines

    def _weak_lines(self) -> list[tuple[str, str]]:
        state, structure = self._state, self._structure
        rows = structure.row_starts[state.settings.free[structure.row_starts]]
        support = uncertainty.support(state)[rows]
        n_weak = np.count_nonzero(uncertainty.weak(state)[rows])
        text = f"{n_weak:,} of {len(rows):,} table rows have fewer than {uncertainty.WEAK_BELOW} cases"
        if unseen := np.count_nonzero(structure.row_totals(state.estimate.counts)[rows] == 0):
            text += f"; {unseen:,} unseen, so {'uniform' if self.prior is None else 'set by the prior'}"
        weakest = np.argsort(support, kind="stable")[:_WEAKEST_SHOWN]
        return [("weak rows", text)] + [
            ("" if rank else "weakest", f"{structure.describe_row(rows[i])} ({counted(support[i], 'case')})")
            for rank, i in enumerate(weakest)
        ]


def load_fit(path: FilePath) -> Fit:
    """Read a fit that `Fit.save` wrote.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Fit

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.fit(asia, pf.sample(asia, 100, seed=1)).save("asia-fit.json")
    >>> pf.load_fit("asia-fit.json").n_rows
    100
    """
    path = as_path(path)
    with explained("read", path):
        return _from_bytes(path.read_bytes(), str(path))


def _from_bytes(raw: bytes, origin: str) -> Fit:
    return Fit(*storage.loads(raw, origin))

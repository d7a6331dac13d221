"""What every fit is: a model, its statistics and its diagnostics."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import Report, counted
from pgmfit.core.errors import PgmfitError, RowsLostError
from pgmfit.core.files import as_path, write_atomically
from pgmfit.core.types import Data, FilePath, Rows, Seed
from pgmfit.learning import storage
from pgmfit.learning.kept import Patterns, gap_patterns
from pgmfit.learning.model import Estimate, Model, Statistics, learn, read_statistics
from pgmfit.networks.formats.catalogue import is_network_file
from pgmfit.rows.variables import gap_of
from pgmfit.rows.weights import weights_like

_TOTALS = ("n_rows", "weight", "squares", "weight_kind", "weight_column", "empty_rows", "unused_counts", "approximate")


class BaseFit(Report):
    _kind: ClassVar[str]
    """Its name in a saved file."""

    def __init__(self, estimate: Estimate, statistics: Statistics) -> None:
        self._estimate, self._statistics = estimate, statistics
        self.n_rows, self.converged, self.n_iter = statistics.n_rows, estimate.converged, estimate.n_iter
        self.n_parameters: int = estimate.model.n_parameters

    @property
    @abstractmethod
    def log_likelihood(self) -> float: ...

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        cases = (self._statistics.weight or math.nan) * self._statistics.scale
        return math.log(cases) * self.n_parameters - 2 * self.log_likelihood

    def parameters(self, name: str, level: float = 0.95) -> pd.DataFrame:
        """One variable's own parameters, with their uncertainty.

        Parameters
        ----------
        name : str
        level : float
            The share of intervals that should hold the true value.

        Returns
        -------
        DataFrame
            `parents`, `term`, `estimate`, `standard_error`, `lower` and `upper`. A table's terms are its states,
            a noisy node's "leak" and its parents, and a logistic node's "intercept" and its parents. A
            regression's are "intercept", its continuous parents and "variance". In an undirected Gaussian model, a
            variable's are its mean, its own entry of the precision matrix, and those with its neighbours.

        Examples
        --------
        >>> votes = pf.datasets.votes()
        >>> pf.fit(pf.make_bn("party", votes), votes, prior=None).parameters("party").iloc[:, 1:].round(3)
                 term  estimate  standard_error  lower  upper
        0    democrat     0.614           0.023  0.567  0.659
        1  republican     0.386           0.023  0.341  0.433
        """
        columns = self._parameters(name, checks.fraction(level, "level"))
        frame = pd.DataFrame(dict(zip(["parents", "term", "estimate", "standard_error", "lower", "upper"], columns)))
        frame.attrs["notes"] = self._notes()
        if not frame.attrs["notes"] and frame["lower"].isna().any():
            frame.attrs["notes"] = ["The likelihood has no single, finite maximum in some terms. Fit with a prior."]
        return frame

    def draw(self, n: int, *, seed: Seed = 0) -> list[Any]:
        """Models that the data could well have come from. Compute anything on each, and take its quantiles.

        Parameters
        ----------
        n : int
        seed : int, Generator or None

        Returns
        -------
        list
            Networks; for the other kinds of model, fits that have no rows.

        Examples
        --------
        >>> votes = pf.datasets.votes()
        >>> draws = pf.fit(pf.make_bn("party -> crime", votes), votes).draw(400)
        >>> gaps = [pf.cpt(bn, "crime")["y"].diff().iloc[1] for bn in draws]
        >>> np.quantile(gaps, [0.025, 0.975]).round(1)
        array([0.6, 0.7])
        """
        return self._draw(checks.whole(n, "n", 0), checks.generator(seed))

    def update(
        self, data: Data, *, weights: Any = None, hidden: Any = None, forced: Any = None, forget: float = 0.0
    ) -> Self:
        """A new fit that also knows these rows. It equals one fit to all the rows.

        A fit that was saved without its rows with gaps only approximates that, and says so.

        Parameters
        ----------
        data : table
        weights : str, array, Survey or Cases, optional
            As in `fit`. If that took its weights from a column, the same column is the default.
        hidden : str or list of str, optional
            The variables that are not read from these rows. By default the fit's own; `[]` reads them all.
        forced : str or dict, optional
            As in `fit`, for a discrete network. By default the fit's own columns; `{}` if these rows have none.
            Others become the new fit's own.
        forget : float
            The share by which all that came before is discounted first: at 0.1, an earlier case counts as 0.9.

        Examples
        --------
        >>> asia = pf.datasets.asia()
        >>> pf.fit(asia, pf.sample(asia, 100, seed=1)).update(pf.sample(asia, 50, seed=2)).n_rows
        150
        """
        model, kept = self._estimate.model, 1 - checks.fraction(forget, "forget", or_zero=True)
        reader = model.configured(hidden=hidden, **({} if forced is None else {"forced": forced}))
        new = read_statistics(reader, data, self._own_weights() if weights is None else weights)
        model = model.configured(forced=forced) if forced else model
        return self._refitted(model, self._carried(new).scaled(kept) + new, self.converged)

    def merge(self, other: Self) -> Self:
        """A new fit to the rows of both, as from several sites, under this one's prior and options.

        A site may lack some states, name a variable that it lacks in `hidden=`, or leave out variables that none of
        its own depend on. If a fit has gaps and travels as a file, save it with `rows=True`, or the merge only
        approximates. Survey weights must be on one scale.

        Parameters
        ----------
        other : a fit of the same kind

        Examples
        --------
        >>> votes = pf.datasets.votes()
        >>> bn = pf.make_bn("party -> crime", votes)
        >>> both = pf.fit(bn, votes[:200]).merge(pf.fit(bn, votes[200:]))
        >>> both.n_rows, round(pf.kl(pf.fit(bn, votes), both), 12)
        (435, 0.0)
        """
        model, first, second = self._together(checks.instance(other, type(self)))
        return self._refitted(model, first + second, self.converged and other.converged)

    def save(self, path: FilePath, *, rows: bool = False) -> None:
        """Write the model, its statistics and its diagnostics to one JSON file, atomically and exactly.

        Parameters
        ----------
        path : str or path
        rows : bool
            Whether to write the rows with gaps too, or all rows under survey weights. Later updates and merges
            then stay exact. Without them the file holds no row.

        Examples
        --------
        >>> asia = pf.datasets.asia()
        >>> pf.fit(asia, pf.sample(asia, 100, seed=1)).save("asia-fit.json")
        """
        if is_network_file(path := as_path(path)):
            raise PgmfitError(
                f"A fit is saved as JSON, so name it .json, not {path.name}. For the network, use save_bn."
            )
        write_atomically(path, storage.dumps(self._record(rows=checks.instance(rows, bool))))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickled, (storage.VERSION, self._record(rows=False))

    def __copy__(self) -> Self:
        return self.__deepcopy__(None)

    def __deepcopy__(self, _: Any) -> Self:
        """All but what users can change is shared, rows included."""
        other = object.__new__(type(self))
        vars(other).update({key: value if key[0] == "_" else copy(value) for key, value in vars(self).items()})
        return other

    @classmethod
    def _unpickled(cls, version: int, record: dict[str, Any]) -> Self:
        """Users' pickles name this method, so it cannot be renamed."""
        return cls._from_record(storage.migrated(version, record, "The pickle"))

    def _own_weights(self) -> Any:
        return weights_like(self._statistics.weight_kind, self._statistics.weight_column)

    def _refitted(self, model: Model, statistics: Statistics, converged_before: bool) -> Self:
        estimate = learn(model, statistics, checks.generator(0))
        if statistics.approximate:  # the earlier estimate then lives on in this one
            estimate = replace(estimate, converged=estimate.converged and converged_before)
        return self._successor(estimate, statistics)

    def _record(self, *, rows: bool) -> dict[str, Any]:
        """Plain values and arrays. A subclass adds its model and sums."""
        statistics = self._statistics
        if rows and statistics.rows_lost:
            raise RowsLostError("The fit no longer has all its rows, so they cannot be saved. Leave out rows=True.")
        totals = {key: getattr(statistics, key) for key in _TOTALS}
        totals["rows_left_out"] = not rows and (statistics.rows_lost or bool(statistics.kept))
        run = {"converged": self.converged, "n_iter": self.n_iter, "trace": list(self._estimate.trace)}
        return {"kind": self._kind, **totals, **run}

    @staticmethod
    def _parts(record: dict[str, Any], model: Any, sums: Any, expected: Any = None) -> tuple[Estimate, Statistics]:
        estimate = Estimate(model, expected, record["converged"], record["n_iter"], tuple(record["trace"]))
        return estimate, Statistics(sums, unkept=record["rows_left_out"], **{key: record[key] for key in _TOTALS})

    @classmethod
    @abstractmethod
    def _from_record(cls, record: dict[str, Any]) -> Self: ...

    @abstractmethod
    def _parameters(self, name: str, level: float) -> tuple[Any, ...]:
        """The columns of `parameters`."""

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> list[Any]: ...

    @abstractmethod
    def _answer(
        self, targets: Sequence[Any], given: Mapping[Any, Any], do: Mapping[Any, Any], level: float
    ) -> pd.DataFrame:
        """What `query` returns."""

    @abstractmethod
    def _notes(self) -> list[str]:
        """What the fit left out, and why any figure is absent."""

    @abstractmethod
    def _carried(self, new: Statistics) -> Statistics:
        """The statistics that the new ones are added to."""

    @abstractmethod
    def _together(self, other: Self) -> tuple[Model, Statistics, Statistics]:
        """A model for both fits, and each one's statistics in its layout."""

    def _as_model(self) -> Model:
        """The model that other functions take the fit for."""
        return self._estimate.model

    def _successor(self, estimate: Estimate, statistics: Statistics) -> Self:
        return type(self)(estimate, statistics)

    def _convergence(self, without_em: str) -> str:
        if not self.n_iter and self.converged:
            return without_em
        return f"EM {'converged' if self.converged else 'NOT converged'} after {counted(self.n_iter, 'step')}"

    @cached_property
    def _gap_patterns(self) -> Patterns:
        return gap_patterns(self._statistics)

    def _all_gap_patterns(self) -> Patterns:
        """With that of the rows that are all gaps."""
        return self._gap_patterns

    def _make_gaps(self, rows: Rows, rng: np.random.Generator) -> None:
        """Give rows gaps like the fit's own."""
        if len(rows) == len(self._estimate.model.variables.names) and (patterns := self._all_gap_patterns()):
            masks = np.zeros((len(rows), len(patterns) + 1), bool)
            for mask, (missing, _) in zip(masks.T, patterns):
                mask[missing] = True
            ends = np.cumsum([weight for _, weight in patterns])
            rows[masks[:, np.searchsorted(ends, self._statistics.weight * rng.random(rows.shape[1]))]] = gap_of(rows)

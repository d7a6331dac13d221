"""What every fit is: a model, its statistics and its diagnostics."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

from pgmfit.core import checks
from pgmfit.core.display import Report
from pgmfit.core.errors import PgmfitError
from pgmfit.core.files import as_path, write_atomically
from pgmfit.core.types import Data, FilePath, Floats
from pgmfit.learning import storage
from pgmfit.learning.model import Estimate, Model, Statistics, learn, read_statistics
from pgmfit.networks.formats.catalogue import is_network_file

_TOTALS = ("n_rows", "weight", "empty_rows", "weight_column", "unused_counts")


class BaseFit(Report):
    _kind: ClassVar[str]
    """Its name in a saved file."""

    def __init__(self, estimate: Estimate, statistics: Statistics) -> None:
        self._estimate, self._statistics = estimate, statistics
        self.n_rows, self.converged, self.n_iter = statistics.n_rows, estimate.converged, estimate.n_iter

    def update(self, data: Data, *, weights: Any = None) -> Self:
        """A new fit that also knows these rows.

        On complete data it equals one fit to all the rows, whatever the prior. With gaps, the earlier rows
        enter as the complete cases that they were worth, and EM runs on the new ones.

        Parameters
        ----------
        data : table
        weights : str or array, optional
            As in `fit`. If that took its weights from a column, the same column is the default.

        Examples
        --------
        >>> asia = pf.datasets.asia()
        >>> pf.fit(asia, pf.sample(asia, 100, seed=1)).update(pf.sample(asia, 50, seed=2)).n_rows
        150
        """
        model = self._estimate.model
        new = read_statistics(model, data, self._statistics.weight_column if weights is None else weights)
        statistics = self._carried(new) + new
        estimate = learn(model, statistics, checks.generator(0))
        return self._successor(replace(estimate, converged=estimate.converged and self.converged), statistics)

    def save(self, path: FilePath) -> None:
        """Write the model, its statistics and its diagnostics to one JSON file, atomically and exactly.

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
        write_atomically(path, storage.dumps(self._record()))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickled, (storage.VERSION, self._record())

    @classmethod
    def _unpickled(cls, version: int, record: dict[str, Any]) -> Self:
        """Users' pickles name this method, so it cannot be renamed."""
        return cls._from_record(storage.migrated(version, record, "The pickle"))

    def _record(self) -> dict[str, Any]:
        """Plain values and arrays. A subclass adds its model and sums."""
        totals = {key: getattr(self._statistics, key) for key in _TOTALS}
        run = {"converged": self.converged, "n_iter": self.n_iter, "trace": list(self._estimate.trace)}
        return {"kind": self._kind, **totals, **run}

    @staticmethod
    def _parts(record: dict[str, Any], model: Model, sums: Any, expected: Any = None) -> tuple[Estimate, Statistics]:
        estimate = Estimate(model, expected, record["converged"], record["n_iter"], tuple(record["trace"]))
        return estimate, Statistics(sums, **{key: record[key] for key in _TOTALS})

    @classmethod
    @abstractmethod
    def _from_record(cls, record: dict[str, Any]) -> Self: ...

    def _as_model(self) -> Model:
        """The model that other functions take the fit for."""
        return self._estimate.model

    def _carried(self, new: Statistics) -> Statistics:
        """The statistics that the new ones are added to."""
        return self._statistics

    def _successor(self, estimate: Estimate, statistics: Statistics) -> Self:
        return type(self)(estimate, statistics)

    def _gap_shares(self) -> Floats | float:
        return 0.0

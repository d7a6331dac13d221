"""What every kind of model can do, and the one way in which any of them is learned."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from pgmfit.core import checks
from pgmfit.core.errors import NoEstimateError, PgmfitError
from pgmfit.core.types import Data, Floats, Ints, Place, Rows
from pgmfit.learning.em import Problem, best_run
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, unused_counts
from pgmfit.readers.scan import Kept, Spool, scan
from pgmfit.rows.weights import weigher, weight_column, with_weight_column


@dataclass(frozen=True)
class Statistics:
    """What a pass over some rows leaves behind. They add up."""

    sums: Any
    """The model's own sufficient statistics, of all that needs no inference."""
    n_rows: int
    weight: float
    empty_rows: int = 0
    weight_column: str | None = None
    unused_counts: str | None = None
    """A column that looks like counts of cases, but was not given as the weights."""
    open_rows: Kept | None = None
    """The rows with gaps, ready for E-steps."""

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.sums + other.sums,
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            self.empty_rows + other.empty_rows,
            self.weight_column,
            self.unused_counts or other.unused_counts,
            other.open_rows,
        )


@dataclass(frozen=True)
class Estimate:
    model: Any
    expected: Any = None
    """The sums, together with those that EM expects of the gaps."""
    converged: bool = True
    n_iter: int = 0
    trace: tuple[float, ...] = ()


class Model(ABC):
    """Variables, a graph and parameters, with the options by which the parameters are learned. It never changes."""

    gap: ClassVar[float | None] = None
    """What stands for a gap in its rows; None if they can have none."""
    usual_priors: ClassVar[tuple[Any, ...]] = (None,)
    """Those worth comparing, with the default first."""

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @abstractmethod
    def configured(self, **options: Any) -> Self:
        """The model under some of `fit`'s options, checked."""

    @abstractmethod
    def request(self, data: Data) -> tuple[Data, Wanted]:
        """The table to read, and the model's columns in it."""

    @abstractmethod
    def read(self, chunk: Chunk) -> Rows: ...

    @abstractmethod
    def sums(self, rows: Rows, weights: Floats | None, place: Place, *, leading: bool) -> tuple[Any, Iterable[Any]]:
        """The sums that need no inference, and items for the rest. `leading` rows are the first of their source."""

    @abstractmethod
    def maximise(self, statistics: Statistics) -> Estimate:
        """The estimate, where no row is open."""

    def problem(self, statistics: Statistics) -> Problem:
        """What EM maximises. Only a model whose rows can have gaps is asked."""
        raise NotImplementedError

    @abstractmethod
    def log_likelihoods(self, rows: Rows, place: Place) -> Floats: ...

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Rows: ...

    @abstractmethod
    def divergence(self, like: Self) -> Callable[[Self], Any]:
        """What gives KL(self‖other) in nats, for any model that has the variables and graph of `like`."""

    def scorer(self, rows: Rows) -> Callable[[Self], Any]:
        """What gives the mean log-likelihood of these rows, under any model with this graph."""
        return lambda model: model.log_likelihoods(rows, lambda _: "a held-out row").mean(axis=-1)

    def statistics(self, rows: Rows) -> Statistics:
        sums, items = self.sums(rows, None, lambda _: "a row with many gaps", leading=False)
        return Statistics(sums, rows.shape[1], rows.shape[1], open_rows=Spool(items))

    def growing_statistics(self, rows: Rows, sizes: Ints) -> Iterator[Statistics]:
        """Those of the first so many rows. A model whose methods take batches may give several sizes at once."""
        so_far, done = None, 0
        for size in sizes:
            new = self.statistics(rows[:, done:size])
            yield (so_far := new if so_far is None else so_far + new)
            so_far, done = (None, 0) if so_far.open_rows else (so_far, size)  # open rows are planned best together


def read_statistics(model: Model, data: Data, weights: Any) -> Statistics:
    """One pass over any source."""
    data, wanted = model.request(data)

    def of_chunk(chunk: Chunk) -> tuple[Statistics, Iterable[Any]]:
        sums, items = model.sums(model.read(chunk), chunk.weights, chunk.place, leading=chunk.leading)
        used = set(chunk.positions.values())
        spare = [*(name for i, name in enumerate(chunk.header) if i not in used), *chunk.unread]
        weight, unused = (chunk.n_rows, unused_counts(spare)) if chunk.weights is None else (chunk.weights.sum(), None)
        return Statistics(sums, chunk.n_rows, float(weight), chunk.empty_rows, unused_counts=unused), items

    statistics, open_rows = scan(data, with_weight_column(wanted, weights), of_chunk, weigher(weights, data))
    return replace(statistics, weight_column=weight_column(weights, data), open_rows=open_rows)


def learn(model: Model, statistics: Statistics, rng: np.random.Generator) -> Estimate:
    """Maximise; or iterate, if there are gaps."""
    if not statistics.n_rows:
        raise PgmfitError("The data have no rows. Give at least one.")
    if not np.isfinite(statistics.weight):
        raise PgmfitError("The weights add up to more than a float can hold. Scale them down.")
    if not statistics.open_rows:
        return model.maximise(statistics)
    run = best_run(problem := model.problem(statistics), rng)
    return Estimate(*problem.result(run.best), run.converged, run.n_iter, tuple(run.trace))


def refit_scores(models: Sequence[Model], statistics: Statistics, score: Callable[[Any], Any], worst: float) -> Floats:
    """Each model's scores once it has learned from the statistics, as `fit` would; the `worst` where it cannot."""
    scores = []
    for model in models:
        try:
            scores.append(np.atleast_1d(score(learn(model, statistics, checks.generator(0)).model)))
        except NoEstimateError:
            scores.append(np.array([worst]))
    return np.array(scores)

"""What every kind of model can do, and the one way in which any of them is learned."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import NoEstimateError, PgmfitError
from pgmfit.core.types import Bools, Data, Floats, Ints, Place, Rows
from pgmfit.learning.em import Problem, best_run
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, unused_counts
from pgmfit.readers.scan import Kept, Spool, scan
from pgmfit.rows.variables import Variables
from pgmfit.rows.weights import WeightKind, Weights


@dataclass(frozen=True)
class Statistics:
    """What a pass over some rows leaves behind. They add up."""

    sums: Any
    """The model's own sufficient statistics, of all that needs no inference."""
    n_rows: int
    weight: float
    squares: float = 0.0
    """Of survey weights."""
    weight_kind: WeightKind = None
    weight_column: str | None = None
    empty_rows: int = 0
    unused_counts: str | None = None
    """A column that looks like counts of cases, but was not given as the weights."""
    n_open: int = 0
    """The kept rows that need inference."""
    kept: Kept = field(default_factory=Kept)
    """The rows that the sums cannot stand for, ready for E-steps."""
    unkept: bool = False
    """Whether some such rows were left out of a saved file."""
    approximate: bool = False
    """Whether others were added after that."""

    @property
    def rows_lost(self) -> bool:
        return self.unkept or not self.kept.is_available

    @property
    def is_survey(self) -> bool:
        return self.weight_kind == "survey"

    @property
    def scale(self) -> float:
        """What turns the weights into cases. Survey weights then add up to Kish's effective sample size."""
        return self.weight / self.squares if self.is_survey and self.squares else 1.0

    def described(self) -> str:
        """The rows, for a fit's report."""
        text = f"{self.n_rows:,}"
        if self.is_survey:
            text += f", with survey weights, worth {counted(self.weight * self.scale, 'case')}"
        elif self.weight != self.n_rows:
            text += f", weighing {counted(self.weight, 'case')}"
        return text + f" ({counted(self.empty_rows, 'empty row')} passed over)" * bool(self.empty_rows)

    def note_on_counts(self) -> list[str]:
        name = self.unused_counts
        note = f"The column {name!r} was not used. If it holds each row's number of cases, give weights={name!r}."
        return [note] if name else []

    def scaled(self, factor: float) -> "Statistics":
        if factor == 1 or self.weight is None:  # a covariance matrix may come without its rows' number
            return self
        sums, kept = self.sums.scaled(factor), self.kept.scaled(factor)
        return replace(self, sums=sums, weight=self.weight * factor, squares=self.squares * factor**2, kept=kept)

    def __add__(self, other: "Statistics") -> "Statistics":
        if self.is_survey != other.is_survey:
            raise PgmfitError(
                "Rows with survey weights cannot be joined to rows without. Give both weights=Survey(...)."
            )
        lost = self.unkept or other.unkept
        return Statistics(
            self.sums + other.sums,
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            self.squares + other.squares,
            self.weight_kind,
            self.weight_column,
            self.empty_rows + other.empty_rows,
            self.unused_counts or other.unused_counts,
            self.n_open + other.n_open,
            self.kept + other.kept,
            lost,
            lost,
        )


class WeightedRows(NamedTuple):
    """Checked rows, with their weights."""

    rows: Rows
    weights: Floats | None = None
    is_survey: bool = False

    def take(self, positions: Ints | slice) -> "WeightedRows":
        rows = self.rows[:, positions] if isinstance(positions, slice) else self.rows.take(positions, axis=1)
        return WeightedRows(rows, None if self.weights is None else self.weights[positions], self.is_survey)

    def statistics(self, sums: Any, n_open: int) -> Statistics:
        """All but the kept rows."""
        n, weights = len(self.rows[0]), np.ones(0) if self.weights is None else self.weights
        with np.errstate(over="ignore"):
            weight, squares = (
                float(n if self.weights is None else weights.sum()),
                float(weights @ weights) if self.is_survey else 0.0,
            )
        return Statistics(sums, n, weight, squares, "survey" if self.is_survey else None, n_open=n_open)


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

    hidden: tuple[int, ...]
    """The variables that are not read."""
    samplers: ClassVar[tuple[str, ...]] = ("numpy",)
    usual_priors: ClassVar[tuple[Any, ...]] = (None,)
    """Those worth comparing, with the default first."""

    @property
    @abstractmethod
    def variables(self) -> Variables: ...

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @abstractmethod
    def configured(self, **options: Any) -> Self:
        """The model under some of `fit`'s options, checked."""

    def table(self, data: Data) -> Data:
        """The user's data, as readers take them."""
        return data

    def request(self, data: Data) -> tuple[Data, Wanted]:
        """The table to read, and the model's columns in it."""
        return self.table(data), self.variables.wanted(self.hidden)

    def read(self, chunk: Chunk) -> Rows:
        return self.variables.read(chunk, self.hidden)

    def read_for_sums(self, chunk: Chunk) -> Any:
        """Rows, or whatever else with a line per variable `sums` takes."""
        return self.read(chunk)

    def telling(self, rows: WeightedRows) -> WeightedRows:
        """With no weight on the rows that are not to count as cases."""
        return rows

    def frame(self, rows: Rows) -> pd.DataFrame:
        return self.variables.frame(rows)

    @abstractmethod
    def sums(self, rows: WeightedRows, place: Place, *, leading: bool) -> tuple[Any, int, Iterable[Any]]:
        """The sums, how many rows need inference, and items to keep. `leading` rows are the first of their source."""

    @abstractmethod
    def maximise(self, statistics: Statistics) -> Estimate:
        """The estimate, where no row is open."""

    @abstractmethod
    def problem(self, statistics: Statistics, rng: np.random.Generator) -> Problem:
        """What EM maximises."""

    @abstractmethod
    def log_likelihoods(self, rows: Rows, place: Place) -> Floats: ...

    @abstractmethod
    def predictions(self, rows: Rows, node: int, place: Place) -> tuple[Floats, Bools]:
        """Per row, the node's probabilities or its mean and standard deviation; and which rows are impossible."""

    @abstractmethod
    def completions(self, rows: Rows, place: Place) -> tuple[Rows, Bools]:
        """The rows with their gaps filled; and which are impossible, and left as they were."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator, engine: str = "numpy") -> Rows: ...

    @abstractmethod
    def divergence(self, like: Self) -> Callable[[Self], Any]:
        """What gives KL(self‖other) in nats, for any model that has the variables and graph of `like`."""

    def scorer(self, held_out: WeightedRows) -> Callable[[Self], Any]:
        """What gives the mean log-likelihood of these rows, under any model with this graph."""
        rows, weights, _ = held_out
        return lambda model: np.average(model.log_likelihoods(rows, lambda _: "a held-out row"), weights=weights)

    def statistics(self, rows: WeightedRows) -> Statistics:
        sums, n_open, items = self.sums(rows := self.telling(rows), lambda _: "a row with many gaps", leading=False)
        return replace(rows.statistics(sums, n_open), kept=Kept.of(Spool(items if n_open else ())))

    def growing_statistics(self, rows: WeightedRows, sizes: Ints) -> Iterator[Statistics]:
        """Those of the first so many rows. A model whose methods take batches may give several sizes at once."""
        so_far, done = None, 0
        for size in sizes:
            new = self.statistics(rows.take(slice(done, size)))
            yield (so_far := new if so_far is None else so_far + new)
            so_far, done = (None, 0) if so_far.n_open else (so_far, size)  # open rows are planned best together


def read_statistics(model: Model, data: Data, given: Any) -> Statistics:
    """One pass over any source."""
    return statistics_of(*model.request(data), given, lambda _: model)


def statistics_of(data: Data, wanted: Wanted, given: Any, model_for: Callable[[Chunk], Model]) -> Statistics:
    """The same for a model whose variables may be known only from the header."""
    weights = Weights.of(given)

    def of_chunk(chunk: Chunk) -> tuple[Statistics, Iterable[Any]]:
        model = model_for(chunk)
        rows = model.telling(WeightedRows(model.read_for_sums(chunk), chunk.weights, weights.kind == "survey"))
        sums, n_open, items = model.sums(rows, chunk.place, leading=chunk.leading)
        used = set(chunk.positions.values())
        spare = [*(name for i, name in enumerate(chunk.header) if i not in used), *chunk.unread]
        unused = None if weights.kind else unused_counts(spare)
        return replace(rows.statistics(sums, n_open), empty_rows=chunk.empty_rows, unused_counts=unused), items

    statistics, kept = scan(data, weights.added_to(wanted), of_chunk, weights.weigher(data))
    return replace(statistics, weight_kind=weights.kind, weight_column=weights.column(data), kept=kept)


def learn(model: Model, statistics: Statistics, rng: np.random.Generator) -> Estimate:
    """Maximise; or iterate, if there are gaps."""
    if not statistics.n_rows:
        raise PgmfitError("The data have no rows. Give at least one.")
    if not np.isfinite(statistics.weight + statistics.squares) or (
        statistics.is_survey and statistics.squares < 1e-290
    ):
        raise PgmfitError("The weights are all 0, or are beyond what a float can hold. Scale them to be near 1.")
    statistics = statistics.scaled(statistics.scale)
    if not statistics.n_open:
        return model.maximise(statistics)
    run = best_run(problem := model.problem(statistics, rng), rng)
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

"""The conditional linear Gaussian network as a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Bools, Floats, Place
from pgmfit.gaussian.kept import rows_to_keep, without_blanks
from pgmfit.gaussian.model import check_sample_size
from pgmfit.inference.families import logarithm
from pgmfit.learning.em import Point, climb
from pgmfit.learning.gaps import Counts, count_rows
from pgmfit.learning.model import Estimate, Model, Statistics, WeightedRows
from pgmfit.learning.network import NetworkModel
from pgmfit.mixed import rows as inference
from pgmfit.mixed.divergence import divergence
from pgmfit.mixed.evidence import Evidence
from pgmfit.mixed.layout import Layout
from pgmfit.mixed.maximum import maximised
from pgmfit.mixed.prior import Pull
from pgmfit.mixed.problem import MixedProblem, of_tables
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.sums import MixedSums, summed
from pgmfit.nodes.nodes import Nodes
from pgmfit.readers.chunk import Chunk
from pgmfit.rows.variables import Variables

TOL = 1e-12
_OPTIONS = ["prior", "hidden", "starts", "tol", "max_iter"]
_LIKELIHOOD_STEPS = 20_000


@dataclass(frozen=True)
class MixedModel(Model):
    layout: Layout
    tables: NetworkModel
    """Of the discrete nodes, if any. It also holds the prior, and the options of EM."""
    regressions: Regressions | Any = None
    hidden: tuple[int, ...] = ()
    unlabelled: tuple[int, ...] = ()
    """The discrete variables whose states could be swapped without changing anything that was observed."""

    usual_priors = ("auto", None)

    @classmethod
    def of(cls, layout: Layout) -> "MixedModel":
        return cls(layout, NetworkModel(Nodes(layout.discrete), layout.discrete.uniform, tol=TOL))

    @property
    def variables(self) -> Variables:
        return self.layout.variables

    @property
    def n_parameters(self) -> int:
        return self.tables.n_parameters + int(self.regressions.free.sum())

    @cached_property
    def point(self) -> inference.MixedPoint:
        return inference.MixedPoint(logarithm(self.tables.values), self.regressions)

    def configured(self, **options: Any) -> "MixedModel":
        for name in options:
            checks.choice(name, "An option", _OPTIONS)
        hidden = self.hidden if (names := options.pop("hidden", None)) is None else self.variables.nodes(names)
        if len(hidden) == len(self.variables.names):
            raise PgmfitError("Every variable is hidden, so there is nothing to learn from. Leave one out of hidden=.")
        return replace(self, tables=self.tables.configured(**options), hidden=hidden)

    def read_for_sums(self, chunk: Chunk) -> list[Any]:
        return self.variables.lines(chunk, self.hidden)

    def telling(self, rows: WeightedRows) -> WeightedRows:
        return without_blanks(rows)

    def frame(self, rows: Floats) -> pd.DataFrame:
        frame = self.variables.frame(rows)
        return frame if self.layout.shown == self.variables.names else frame[list(self.layout.shown)]

    def sums(self, rows: WeightedRows, place: Place, *, leading: bool) -> tuple[MixedSums, int, Iterable[Any]]:
        if rows.weights is not None and not rows.weights.all():
            told = np.flatnonzero(rows.weights)
            rest = WeightedRows([line[told] for line in rows.rows], rows.weights[told], rows.is_survey)  # type: ignore[arg-type]
            return self.sums(rest, lambda row: place(int(told[row])), leading=leading)
        layout, codes = self.layout, self.variables.codes(rows.rows)
        counts, lines = self._counts(rows._replace(rows=codes), place), list(rows.rows[len(codes) :])
        sums, missing = summed(layout, counts, codes, lines, rows.weights, rows.is_survey, place)
        if missing is None and not rows.is_survey:
            return sums, 0, ()
        is_open = (codes < 0).any(axis=0) | (False if missing is None else missing.any(axis=0))
        chosen = np.flatnonzero(is_open | rows.is_survey)
        kept, weights, squares = rows_to_keep(rows, chosen)
        kept[: len(codes)][kept[: len(codes)] < 0] = np.nan
        items = inference.kept_rows(layout, kept, weights, squares, lambda row: place(int(chosen[row])))
        return sums, int(is_open.sum()), items

    def _counts(self, rows: WeightedRows, place: Place) -> Counts:
        if not len(rows.rows):
            return Counts(np.zeros(0), np.zeros(0, int))
        counts = count_rows(self.layout.discrete, rows, place, "numpy", None)[0]
        # A row with no state at all still speaks of the states, through its numbers.
        return replace(counts, missed=frozenset(np.flatnonzero(counts.gaps).tolist()))

    def maximise(self, statistics: Statistics) -> Estimate:
        evidence, tables = Evidence(self.layout, statistics), self.tables.maximise(of_tables(statistics))
        regressions = evidence.first_guess()
        sums, pulls = evidence.known(regressions), evidence.pulls(regressions)
        if self.tables.prior is None:
            evidence.check_maximum(regressions, sums, pulls := evidence.where_empty(pulls))
        regressions = regressions.moved(maximised(regressions, sums, pulls)).settled()
        return Estimate(replace(self, tables=tables.model, regressions=regressions), np.append(tables.expected, sums))

    def problem(self, statistics: Statistics, rng: np.random.Generator) -> MixedProblem:
        evidence = Evidence(self.layout, statistics)
        regressions, tables = evidence.first_guess(), self.tables.problem(of_tables(statistics), rng)
        problem = MixedProblem(self, evidence, tables, regressions, evidence.pulls(regressions))
        return problem.measured_from_rows().explored(rng)

    def climbed(self, evidence: Evidence, pseudo: Floats, pulls: list[Pull]) -> Point:
        """The optimum under other priors that is nearest to this model. A table's zeros are first lifted."""
        statistics, structure = evidence.statistics, self.layout.discrete
        tables = self.tables.problem(of_tables(statistics), checks.generator(0))
        tables = replace(tables, known=statistics.sums.counts.observed, pseudo=pseudo)
        start = np.append(0.999 * self.tables.values + 0.001 * structure.uniform, self.regressions.theta)
        with progress("EM", "steps") as advance:
            problem = MixedProblem(self, evidence, tables, self.regressions, pulls)
            return climb(problem, start, TOL, _LIKELIHOOD_STEPS, advance).best

    def greatest_log_likelihood(self, statistics: Statistics, expected: Floats) -> float:
        """The maximum with no prior; with gaps, the one nearest to this model. It raises if there is none."""
        evidence, size = Evidence(self.layout, statistics), self.layout.discrete.size
        pulls, known = (
            evidence.where_empty(evidence.pulls(self.regressions, expected[size:]), expected[size:]),
            evidence.known(self.regressions),
        )
        counts = statistics.sums.counts.observed
        if not statistics.n_open:
            evidence.check_maximum(self.regressions, known, pulls)
            tables, theta = self.layout.discrete.normalised(counts), maximised(self.regressions, known, pulls)
        else:
            best = self.climbed(evidence, 0 * counts, pulls)
            evidence.check_maximum(self.regressions, best.expected[size:], pulls)
            tables, theta = np.split(best.improved, [size])
        point = inference.MixedPoint(logarithm(tables), self.regressions.moved(theta))
        rest = statistics.kept.sum(methodcaller("expect", point))[-1] if statistics.n_open else 0
        return float(point.log_tables[counts > 0] @ counts[counts > 0] + point.regressions.log_likelihood(known) + rest)

    def log_likelihoods(self, rows: Floats, place: Place) -> Floats:
        return inference.log_likelihoods(self.point, rows, place)

    def predictions(self, rows: Floats, node: int, place: Place) -> tuple[Floats, Bools]:
        return inference.predictions(self.point, rows, node, place)

    def completions(self, rows: Floats, place: Place) -> tuple[Floats, Bools]:
        return inference.completions(self.point, rows, place)

    def sample(self, n: int, rng: np.random.Generator, engine: str = "numpy") -> Floats:
        check_sample_size(n, len(self.variables.names))
        rows, shift = np.empty((len(self.variables.names), n)), self.variables.n_discrete
        rows[:shift] = codes = self.tables.sample(n, rng) if shift else np.empty((0, n), np.int8)
        self.regressions.draw(codes, rows[shift:], rng)
        return rows

    def divergence(self, like: "MixedModel") -> Callable[["MixedModel"], float]:
        return divergence(self, like)

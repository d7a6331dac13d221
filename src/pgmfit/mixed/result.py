"""The `CLGFit` that users hold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.errors import NoEstimateError, PgmfitError, listing
from pgmfit.core.limits import MAX_DRAWN_CELLS
from pgmfit.core.text import text_of
from pgmfit.core.types import Floats, Seed
from pgmfit.gaussian.deviance import LOST_ROWS, Saturated, TestedFit
from pgmfit.gaussian.inflation import Inflation
from pgmfit.gaussian.kept import gathered, rows_from, rows_record
from pgmfit.learning.kept import Patterns
from pgmfit.learning.model import Estimate, Statistics
from pgmfit.learning.questions import Question
from pgmfit.mixed import merging, paths, records, summaries
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.questions import MixedQuestion
from pgmfit.mixed.rows import kept_rows
from pgmfit.mixed.uncertainty import MixedUncertainty, Optimum
from pgmfit.networks.convert import build
from pgmfit.nodes.priors import Prior, prior_words
from pgmfit.readers.scan import Kept, Spool

_A_DRAW = "it is a draw from a fit, and has no rows"
_TESTS = ["deviance", "p_value", "chi_square_p_value"]


class CLGFit(TestedFit):
    """A fitted conditional linear Gaussian network. `fit_clg` returns one.

    A figure that does not exist is NaN, and `missing` says why.

    Attributes
    ----------
    discrete : BayesNet or None
        A copy of the discrete nodes and their tables. `cpt` reads it.
    continuous, hidden : tuple of str
        The names of such variables.
    n_rows : int
    log_likelihood, aic, bic : float
        At the maximum of the likelihood, whatever the prior; in nats. Lower AIC and BIC are better.
    n_parameters : int
    deviance, dof, p_value, chi_square_p_value
        If all nodes are continuous: the likelihood-ratio test against the saturated model, as for a `GaussianFit`.
    missing : dict
        From the name of each figure that does not exist to the reason.
    prior, converged, n_iter, trace
        As for a `Fit`.

    Examples
    --------
    >>> fitted = pf.fit_clg("Wind -> Temp -> Ozone", pf.datasets.airquality())
    >>> fitted.n_parameters, round(fitted.deviance, 1), fitted.dof
    (8, 20.0, 1)
    """

    _kind = "clg"

    def __init__(self, estimate: Estimate, statistics: Statistics) -> None:
        model: MixedModel = estimate.model
        self._uncertainty = None
        if statistics.sums is not None:
            absent = model.variables.nodes(merging.never_shown(model.layout, statistics.sums))
            swappable = model.tables.exchangeable(statistics.sums.counts)
            hidden = tuple(node for node in model.hidden if node in absent)
            model = replace(model, hidden=hidden, unlabelled=tuple(node for node in absent if node in swappable))
            self._uncertainty = MixedUncertainty(model, statistics.scaled(statistics.scale), estimate.expected)
        super().__init__(replace(estimate, model=model), statistics)
        self._model, self.continuous = model, model.layout.names
        self.hidden = tuple(model.variables.names[node] for node in model.hidden)
        self.prior: Prior = model.tables.prior
        self.trace: Floats = np.array(estimate.trace)

    @property
    def discrete(self) -> Any:
        return build(self._model.tables.network) if self._model.variables.n_discrete else None

    @property
    def log_likelihood(self) -> float:
        return self._likelihood[0]

    @property
    def dof(self) -> int | None:
        return None if self._uncertainty is None else paths.degrees_of_freedom(self._uncertainty)

    @property
    def missing(self) -> dict[str, str]:
        found = dict.fromkeys(["log_likelihood", "aic", "bic"] * math.isnan(self.log_likelihood), self._likelihood[1])
        return found | self._missing_tests()

    def summary(self, level: float = 0.95, *, nodes: Any = None) -> pd.DataFrame:
        """Every parameter with its interval.

        Parameters
        ----------
        level : float
            The share of intervals that should hold the true value.
        nodes : str or list of str, optional
            Only these nodes.

        Returns
        -------
        DataFrame
            `node`, then the columns of `parameters`, then the `support` in cases of that table row or regression, and
            whether it is `weak`. Where no honest interval exists the bounds are NaN, and ``.attrs["notes"]`` says why.

        Examples
        --------
        >>> fitted = pf.fit_clg("Temp -> Ozone", pf.datasets.airquality())
        >>> fitted.summary(nodes="Ozone")[["term", "estimate", "lower", "upper"]].round(1)
                term  estimate  lower  upper
        0  intercept    -147.0 -183.2 -110.8
        1       Temp       2.4    2.0    2.9
        2   variance     552.7  440.8  742.5
        """
        variables = self._model.variables
        chosen = variables.nodes(nodes) or list(map(variables.node, self._model.layout.shown))
        frame = summaries.summary(self._model, self._uncertainty, chosen, checks.fraction(level, "level"))
        frame.attrs["notes"] = self._notes()
        return frame

    def sample(self, n: int, *, seed: Seed = None) -> pd.DataFrame:
        """Draw rows from the fitted network, as `pgmfit.sample` does.

        Parameters
        ----------
        n : int
        seed : int, Generator or None

        Examples
        --------
        >>> pf.fit_clg("species -> body_mass", pf.datasets.penguins()).sample(10, seed=1).shape
        (10, 2)
        """
        return self._model.frame(self._model.sample(checks.whole(n, "n", 0), checks.generator(seed)))

    def to_clg(self, given: Mapping[Any, Any] | None = None) -> Any:
        """The continuous nodes as a `pyagrum.clg.CLG`, which has no discrete ones.

        Parameters
        ----------
        given : dict, optional
            A label for each discrete parent of a continuous node.

        Examples
        --------
        >>> fitted = pf.fit_clg("species -> body_mass", pf.datasets.penguins())
        >>> round(fitted.to_clg({"species": "Gentoo"}).variable("body_mass").mu(), -1)
        5070.0
        """
        return paths.to_clg(self._model, {} if given is None else checks.instance(given, Mapping))  # type: ignore[type-abstract]

    @cached_property
    def _likelihood(self) -> tuple[float, str]:
        if self._uncertainty is None or (self._statistics.rows_lost and self._statistics.sums.has_gaps):
            return math.nan, LOST_ROWS if self._uncertainty else _A_DRAW
        try:
            return self._model.greatest_log_likelihood(self._uncertainty.statistics, self._estimate.expected), ""
        except NoEstimateError as error:
            return math.nan, str(error).partition(": ")[2].partition(". Add rows")[0]

    @cached_property
    def _saturated(self) -> Saturated:
        return Saturated(math.nan, _A_DRAW) if self._uncertainty is None else paths.saturated(self._uncertainty)

    def _earlier_neighbours(self) -> Floats:
        return paths.earlier_neighbours(self._model, self.dof or 0)

    def _all_gap_patterns(self) -> Patterns:
        return [] if self._uncertainty is None else self._gap_patterns

    def _with_rows(self) -> MixedUncertainty:
        if self._uncertainty is None:
            raise PgmfitError(f"This model cannot do that: {_A_DRAW}. Use the fit that it came from.")
        return self._uncertainty

    def _parameters(self, name: str, level: float) -> tuple[Any, ...]:
        return tuple(summaries.columns(self._model, self._uncertainty, [self._model.variables.node(name)], level)[1:7])

    def _draw(self, n: int, rng: np.random.Generator) -> list["CLGFit"]:
        if n * self._with_rows().coordinates.size > MAX_DRAWN_CELLS:
            raise PgmfitError(f"{n:,} draws pass the limit of {MAX_DRAWN_CELLS:,} numbers. Take fewer at a time.")
        return list(map(without_rows, self._with_rows().draws(n, rng) if n else ()))

    def _answer(
        self, targets: Sequence[Any], given: Mapping[Any, Any], do: Mapping[Any, Any], level: float
    ) -> pd.DataFrame:
        model, uncertainty = self._model, self._uncertainty
        named = [*targets, *(name for name, value in given.items() if not checks.is_gap(value)), *do]
        if uncertainty is None:
            frame = MixedQuestion(model, targets, given, do).answer()
        elif all(model.variables.node(name) < model.variables.n_discrete for name in named):
            given = {name: value for name, value in given.items() if text_of(name) in model.layout.discrete.index}
            frame = Question(model.layout.discrete, targets, given, do).answer_with_intervals(uncertainty.tables, level)
        else:
            frame = MixedQuestion(model, targets, given, do).answer_with_intervals(uncertainty, level)
        frame.attrs["notes"] = (self._notes() or frame.attrs.get("notes", [])) if frame["lower"].isna().any() else []
        return frame

    def _notes(self) -> list[str]:
        return [f"No intervals: {_A_DRAW}."] if self._uncertainty is None else summaries.notes(self._uncertainty)

    def _carried(self, new: Statistics) -> Statistics:
        self._with_rows()
        absent = merging.never_shown(self._model.layout, new.sums)
        return merging.with_stand_ins(self._model, self._statistics, self._estimate.expected, absent)

    def _together(self, other: "CLGFit") -> tuple[MixedModel, Statistics, Statistics]:
        whole, fits = merging.union(self._model.layout, other._model.layout), (self, other)
        absent = [merging.never_shown(fit._model.layout, fit._with_rows().statistics.sums) for fit in fits]
        # Kept rows can follow any meaning of a hidden variable, but two lost sets of rows each have their own.
        shared = set() if all(fit._statistics.rows_lost for fit in fits) else absent[0] & absent[1]
        first, second = (
            merging.embedded(
                merging.with_stand_ins(fit._model, fit._statistics, fit._estimate.expected, shared),
                fit._model.layout,
                whole,
            )
            for fit in fits
        )
        options = {key: getattr(self._model.tables, key) for key in ("prior", "starts", "tol", "max_iter")}
        return MixedModel.of(whole).configured(hidden=[*absent[0] & absent[1]], **options), first, second

    def _record(self, *, rows: bool) -> dict[str, Any]:
        record, statistics = super()._record(rows=rows) | records.model_record(self._model), self._statistics
        if (uncertainty := self._uncertainty) is None:
            return record | {"sums": None}
        saves_rows = rows and bool(statistics.kept)
        is_measured = not saves_rows and uncertainty.coupled.any() and not uncertainty.inflation.is_lost
        return record | {
            "sums": records.sums_record(
                statistics.sums if saves_rows else replace(statistics.sums, patterns=self._gap_patterns)
            ),
            "expected": self._estimate.expected,
            "rows": rows_record(*gathered(statistics.kept)) if saves_rows else None,
            "optimum": list(uncertainty.optimum) if is_measured else None,
            "inflation": uncertainty.inflation.record() if is_measured else None,
            "log_likelihood": None if saves_rows else [repr(self._likelihood[0]), self._likelihood[1]],
            "saturated": None if saves_rows else self._saturated.record(),
        }

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> "CLGFit":
        model = records.model_from(record)
        if record["sums"] is None:
            return without_rows(model)
        layout = model.layout
        expected = records.floats(record["expected"], layout.discrete.size + layout.starts(2)[-1])
        estimate, statistics = cls._parts(record, model, records.sums_from(record["sums"], layout), expected)
        if record["rows"] is not None:
            rows, weights, squares = rows_from(record["rows"], len(model.variables.names))
            kept = Kept.of(Spool(kept_rows(layout, rows, weights, squares, lambda _: "a saved row")))
            return cls(estimate, replace(statistics, kept=kept, n_open=int(np.isnan(rows).any(axis=0).sum())))
        fit = cls(estimate, statistics)
        fit._likelihood = float(record["log_likelihood"][0]), record["log_likelihood"][1]
        fit._saturated, uncertainty = Saturated.from_record(record["saturated"]), fit._with_rows()
        if record["optimum"] is not None:
            theta, sums, counts = record["optimum"]
            uncertainty.optimum = Optimum(np.array(theta), np.array(sums), None if counts is None else np.array(counts))
            uncertainty.inflation = Inflation.from_record(np.flatnonzero(uncertainty.coupled), record["inflation"])
        return fit

    def _report(self) -> tuple[str, list[tuple[str, str]]]:
        model, statistics, uncertainty = self._model, self._statistics, self._uncertainty
        shift = model.variables.n_discrete
        title = f"{shift:,} discrete and " * bool(shift) + counted(len(self.continuous), "continuous node")
        title = f"Fit of {title}, {counted(self.n_parameters, 'parameter')}"
        if uncertainty is None:
            return title, [("rows", "none: it is a draw from a fit")]
        absent = model.variables.nodes(merging.never_shown(model.layout, statistics.sums))
        gaps = int(np.delete(np.append(statistics.sums.counts.gaps, statistics.sums.gaps), list(absent)).sum())
        cells = statistics.n_rows * (len(model.variables.names) - len(absent))
        return title, [
            ("rows", statistics.described()),
            ("gaps", f"{counted(gaps, 'cell')} ({gaps / cells:.1%})" if gaps else "none"),
            ("prior", prior_words(self.prior)),
            *[("hidden", listing(model.variables.names[node] for node in absent))] * bool(absent),
            *self._test_lines(tests=not shift),
            ("convergence", self._convergence("exact, no EM needed")),
            ("weak", summaries.weak_line(uncertainty)),
            *(("note", note) for note in self._notes()),
        ]


def without_rows(model: MixedModel) -> CLGFit:
    """A network that answers as a fit does, but with no intervals."""
    return CLGFit(Estimate(model), Statistics(None, 0, 0.0))

"""The likelihood-ratio test of a model of numbers against the saturated one."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from pgmfit.core.display import progress
from pgmfit.core.errors import NoEstimateError
from pgmfit.core.types import Floats
from pgmfit.gaussian.chordal import p_value
from pgmfit.gaussian.gaps import LOG_2PI, GaussianProblem
from pgmfit.gaussian.linalg import whitener
from pgmfit.gaussian.model import GaussianModel
from pgmfit.gaussian.moments import Sample
from pgmfit.learning.em import climb
from pgmfit.learning.fit import BaseFit
from pgmfit.learning.model import Statistics

SINGULAR_SAMPLE = "the sample covariance is singular, so the saturated model has no estimate"
LOST_ROWS = "the fit has lost its rows with gaps"
_TOO_FEW = "too few rows show the variables together, so the saturated model has no estimate"
_ROWS_PER_VARIABLE = 3
_MOST_STEPS = 300
_TOL = 1e-11
_ROUNDING = 1e-8


class Saturated(NamedTuple):
    """The greatest log-likelihood of any normal distribution, or NaN and the reason."""

    log_likelihood: float
    reason: str = ""
    shown: float = 1.0
    """The share of cells that are no gaps."""

    @classmethod
    def of_sample(cls, sample: Sample) -> "Saturated":
        size, n = len(sample.scales), sample.n or math.nan
        if not n > size or (root := whitener(sample.correlations)) is None:
            return cls(math.nan, SINGULAR_SAMPLE)
        return cls(-n * float(size * (1 + LOG_2PI) / 2 + np.log(sample.scales / root.diagonal()).sum()))

    @classmethod
    def of_rows(cls, statistics: Statistics) -> "Saturated":
        """By EM, from the moments of complete rows and from kept rows with gaps."""
        size = len(labels := statistics.sums.labels)
        model = GaussianModel(labels, ~np.eye(size, dtype=bool))
        if not statistics.weight > size:
            return cls(math.nan, SINGULAR_SAMPLE)
        try:
            problem: GaussianProblem = model.problem(statistics, np.random.default_rng(0))
            if statistics.weight * problem.shown**2 < _ROWS_PER_VARIABLE * size and statistics.sums.n <= size:
                return cls(math.nan, _TOO_FEW)
            with progress("Fitting the saturated model", "steps") as advance:
                run = climb(problem, problem.start(None), _TOL, _MOST_STEPS, advance)
        except NoEstimateError:
            run = None
        if run is None or not run.converged:
            return cls(math.nan, _TOO_FEW)
        return cls(float(run.best.objective), "", problem.shown)

    def record(self) -> list[object]:
        return [repr(self.log_likelihood), self.reason, self.shown]

    @classmethod
    def from_record(cls, record: list[str]) -> "Saturated":
        return cls(float(record[0]), record[1], float(record[2]))


class TestedFit(BaseFit):
    """A fit with this test. A figure that does not exist is NaN, and `missing` says why."""

    dof: Any
    _saturated: Any

    @property
    @abstractmethod
    def missing(self) -> dict[str, str]: ...

    @abstractmethod
    def _earlier_neighbours(self) -> Floats:
        """How many variables have 0, 1, 2, ... of them."""

    @property
    def deviance(self) -> float:
        twice = 2 * (self._saturated.log_likelihood - self.log_likelihood)
        return 0.0 if twice < (0 if self.dof else _ROUNDING * self._statistics.weight) else twice

    @property
    def p_value(self) -> float:
        if "p_value" in self.missing:
            return math.nan
        return p_value(self.deviance, self._earlier_neighbours(), self._worth)

    @property
    def chi_square_p_value(self) -> float:
        return math.nan if "chi_square_p_value" in self.missing else float(chdtrc(self.dof, self.deviance))

    @property
    def _worth(self) -> float:
        """The complete rows whose deviance would be as far from the textbook's chi-square."""
        return self._statistics.weight * self._saturated.shown**2

    def _missing_tests(self) -> dict[str, str]:
        tests = ["p_value", "chi_square_p_value"]
        if math.isnan(self.deviance):
            return dict.fromkeys(["deviance", *tests], self._saturated.reason or "the fit has no likelihood")
        if self._statistics.is_survey:
            return dict.fromkeys(tests, "the test does not hold under survey weights")
        if self.dof <= 0:
            return dict.fromkeys(tests, "the graph is complete, or has as many parameters, so there is nothing to test")
        if self._saturated.shown < 1 and self._worth < _ROWS_PER_VARIABLE * len(self._earlier_neighbours()):
            return {"p_value": "with these gaps, there are too few rows for the test to hold its level"}
        return {}

    def _test_lines(self, *, tests: bool = True) -> list[tuple[str, str]]:
        missing = self.missing
        lines = [
            ("log-likelihood", "log_likelihood", f"{self.log_likelihood:.6g}"),
            *[("deviance", "deviance", f"{self.deviance:.4g} on {self.dof or 0:,} degrees of freedom")] * tests,
            *[("p-value", "p_value", f"{self.p_value:.3g}")] * tests,
            ("AIC, BIC", "aic", f"{self.aic:.6g}, {self.bic:.6g}"),
        ]
        return [(label, f"missing: {missing[name]}" if name in missing else text) for label, name, text in lines]

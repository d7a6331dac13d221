"""Learn the parameters of a graphical model whose graph is known, and see how good they are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pgmfit import core, datasets  # noqa: F401 - core loads pyAgrum safely, so it comes first
from pgmfit.core.errors import ConvergenceWarning, ImpossibleRowWarning, PgmfitError, PortabilityWarning
from pgmfit.evaluation.curves import learning_curve, rows_needed
from pgmfit.evaluation.distances import Distance, distance, kl, kl_by_node
from pgmfit.evaluation.validation import cross_validate, holdout_curve
from pgmfit.learning.fitting import fit
from pgmfit.learning.result import Fit
from pgmfit.networks.convert import cpt, randomize
from pgmfit.networks.io import load_bn, save_bn
from pgmfit.nodes.expert import Expert
from pgmfit.nodes.keep_zeros import KeepZeros
from pgmfit.nodes.logistic import Logistic
from pgmfit.nodes.monotone import Monotone
from pgmfit.nodes.noisy_or import NoisyOr
from pgmfit.nodes.priors import BDeu, Smoothing
from pgmfit.prediction.queries import query, sensitivity
from pgmfit.prediction.sampling import sample
from pgmfit.prediction.scores import impute, log_likelihood, predict_proba
from pgmfit.readers.file import File
from pgmfit.rows.make_bn import make_bn
from pgmfit.rows.weights import Cases, Survey
from pgmfit.saved import load_fit

if TYPE_CHECKING:
    from pgmfit import plot
    from pgmfit.gaussian.fitting import fit_ggm
    from pgmfit.gaussian.result import GaussianFit
    from pgmfit.mixed.fitting import fit_clg
    from pgmfit.mixed.result import CLGFit

__version__ = "0.1.0"

__all__ = [
    "BDeu",
    "CLGFit",
    "Cases",
    "ConvergenceWarning",
    "Distance",
    "Expert",
    "File",
    "Fit",
    "GaussianFit",
    "ImpossibleRowWarning",
    "KeepZeros",
    "Logistic",
    "Monotone",
    "NoisyOr",
    "PgmfitError",
    "PortabilityWarning",
    "Smoothing",
    "Survey",
    "cpt",
    "cross_validate",
    "datasets",
    "distance",
    "fit",
    "fit_clg",
    "fit_ggm",
    "holdout_curve",
    "impute",
    "kl",
    "kl_by_node",
    "learning_curve",
    "load_bn",
    "load_fit",
    "log_likelihood",
    "make_bn",
    "plot",
    "predict_proba",
    "query",
    "randomize",
    "rows_needed",
    "sample",
    "save_bn",
    "sensitivity",
]


def __getattr__(name: str) -> Any:
    """These bring in matplotlib or SciPy, so they load on first use."""
    if name == "plot":
        return import_module("pgmfit.plot")
    if name in ("fit_ggm", "GaussianFit"):
        return getattr(import_module("pgmfit.gaussian.fitting"), name)
    if name in ("fit_clg", "CLGFit"):
        return getattr(import_module("pgmfit.mixed.fitting"), name)
    raise AttributeError(f"module 'pgmfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

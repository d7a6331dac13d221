"""A Gaussian fit's edges, parameters and answers as frames, with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from pgmfit.core import checks
from pgmfit.core.errors import quote
from pgmfit.core.types import Floats
from pgmfit.gaussian.model import known_mean
from pgmfit.gaussian.uncertainty import Errors, GaussianUncertainty, reach


def _errors(uncertainty: GaussianUncertainty) -> Errors:
    if np.isnan(uncertainty.n):
        return Errors(*np.broadcast_to(np.nan, (3, *uncertainty.model.adjacency.shape)))
    return uncertainty.errors


def edges(uncertainty: GaussianUncertainty, partial_correlations: Floats, level: float) -> pd.DataFrame:
    model, found, z = uncertainty.model, _errors(uncertainty), ndtri(0.5 + level / 2)
    at = rows, columns = np.nonzero(np.triu(model.adjacency))
    units = model.scales[rows] * model.scales[columns]
    estimate, errors = model.solution.fit.precision[at] / units, found.entries[at] / units
    # Fisher's interval. Each further neighbour costs a row, as each variable that is held constant does in his.
    partial, degrees = partial_correlations[at], model.adjacency.sum(axis=1)
    freedom = np.maximum(found.cases[at] - 2 - (degrees[rows] + degrees[columns]) / 2, 1)
    half = z * found.partial[at] / (1 - partial**2) * np.sqrt(found.cases[at] / freedom)
    return pd.DataFrame(
        {
            "first": model.labels[rows],
            "second": model.labels[columns],
            "partial_correlation": partial,
            "partial_standard_error": found.partial[at],
            "partial_lower": np.tanh(np.arctanh(partial) - half),
            "partial_upper": np.tanh(np.arctanh(partial) + half),
            "estimate": estimate,
            "standard_error": errors,
            "z": estimate / errors,
            "p_value": 2 * ndtr(-np.abs(estimate / errors)),
            "lower": estimate - z * errors,
            "upper": estimate + z * errors,
        }
    )


def parameters(uncertainty: GaussianUncertainty, node: int, level: float) -> tuple[Any, ...]:
    model = uncertainty.model
    entries = [node, *np.flatnonzero(model.adjacency[node])]
    units, (error, cases) = model.scales[node] * model.scales[entries], uncertainty.of_mean(node)
    mean = np.nan if model.mean is None else model.mean[node]
    estimates = np.append(mean, model.solution.fit.precision[node, entries] / units)
    errors = np.append(error * model.scales[node], _errors(uncertainty).entries[node, entries] / units)
    half = errors * np.append(reach(level, cases, 0), [ndtri(0.5 + level / 2)] * len(entries))
    terms = ["mean", "precision", *(model.names[other] for other in entries[1:])]
    return "", terms, estimates, errors, estimates - half, estimates + half


def answer(
    uncertainty: GaussianUncertainty, targets: Sequence[Any], given: Mapping[Any, Any], level: float
) -> pd.DataFrame:
    model, given = uncertainty.model, {name: value for name, value in given.items() if not checks.is_gap(value)}
    mean, asked, known = known_mean(model), *(list(map(model.variables.node, names)) for names in (targets, given))
    checks.each_once([model.names[node] for node in asked + known], len(asked))
    values = [checks.finite(value, f"The value of {quote(name)}") for name, value in given.items()]
    *found, cases, regressors = uncertainty.conditional(
        asked, dict(zip(known, (values - mean[known]) / model.scales[known]))
    )
    shifts, errors, spreads = np.array(found) * model.scales[asked]
    means, half = mean[asked] + shifts, reach(level, cases, regressors) * errors
    return pd.DataFrame(
        {"estimate": means, "lower": means - half, "upper": means + half, "sd": spreads}, model.labels[asked]
    )

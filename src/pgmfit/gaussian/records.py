"""A Gaussian fit as plain values and arrays, for its file and its pickle."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.text import text_of
from pgmfit.gaussian.linalg import Pattern, assess
from pgmfit.gaussian.model import GaussianModel
from pgmfit.gaussian.moments import Moments, Sample
from pgmfit.gaussian.solver import Solution

Record = dict[str, Any]


def model_record(model: GaussianModel, sample: Sample) -> Record:
    pattern, (fit, gap, _) = Pattern.of(model.adjacency), model.solution
    return {
        "labels": [label if isinstance(label, int | float) else text_of(label) for label in sample.labels.tolist()],
        "mean": sample.mean,
        "scales": sample.scales,
        "correlations": sample.correlations[np.tri(len(sample.scales), dtype=bool)],
        "precision": {"rows": pattern.rows, "columns": pattern.columns, "values": fit.precision[pattern]},
        "gap": gap if gap < math.inf else None,
        "tol": model.tol,
        "max_iter": model.max_iter,
    }


def model_from(record: Record, n: float | None) -> tuple[GaussianModel, Sample]:
    labels, entries = pd.Index(record["labels"]), record["precision"]
    pattern, square = Pattern(np.array(entries["rows"]), np.array(entries["columns"])), (len(labels),) * 2
    correlations = Pattern(*np.tril_indices(len(labels))).fill(np.empty(square), record["correlations"])
    mean = None if record["mean"] is None else np.array(record["mean"])
    sample = Sample(labels, correlations, np.array(record["scales"]), mean, n)
    adjacency = pattern.fill(np.zeros(square, bool), pattern.rows != pattern.columns)
    fit: Any = assess(pattern.fill(np.zeros(square), entries["values"]), correlations, pattern)
    solution = Solution(fit, math.inf if record["gap"] is None else record["gap"], record["n_iter"])
    return GaussianModel(labels, adjacency, record["tol"], record["max_iter"], mean, sample.scales, solution), sample


def moments_record(moments: Moments) -> Record:
    """About the mean, since their own origin is one of the rows."""
    mean = moments.origin + moments.offset
    return {
        "n": moments.n,
        "origin": mean,
        "offset": moments.offset - (mean - moments.origin),
        "scatter": moments.scatter,
    }


def moments_from(record: Record, labels: pd.Index) -> Moments:
    size = len(labels)
    origin, offset = (np.array(record[key], float).reshape(size) for key in ("origin", "offset"))
    return Moments(record["n"], origin, offset, np.array(record["scatter"], float).reshape(size, size), labels)

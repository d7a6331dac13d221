"""What curves and cross-validation share: the rows in memory, a model per prior, and tidy frames of scores."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.limits import MAX_CURVE_POINTS, MAX_SAMPLE_CELLS
from pgmfit.core.types import Data, Floats, Ints
from pgmfit.learning.model import Model, WeightedRows, refit_scores
from pgmfit.readers.sources import chunks
from pgmfit.rows.weights import Weights

Score = Callable[[Any], Any]


def by_prior(model: Model, priors: Any) -> dict[str, Model]:
    """The model under one prior, a list or a dict, by the names that results show."""
    if isinstance(priors, Mapping):
        pairs = [(str(name), prior) for name, prior in priors.items()]
    else:
        pairs = [(str(prior), prior) for prior in (priors if isinstance(priors, list | tuple) else [priors])]
    named = {name: model.configured(prior=prior) for name, prior in pairs}
    if not named or len(named) < len(pairs):
        names = listing(name for name, _ in pairs)
        raise PgmfitError(f"priors needs one or more priors with distinct names, not [{names}]. Name them in a dict.")
    return named


def all_rows(model: Model, data: Data, given: Any = None) -> WeightedRows:
    """A whole table, in the pieces that may be dealt out: single cases, or a survey's respondents."""
    (data, wanted), weights = model.request(data), Weights.of(given)
    parts, shares, cases = [], [], 0.0
    with closing(chunks(data, weights.added_to(wanted))) as read:
        for chunk in weights.weigher(data)(read):
            rows, own = model.read(chunk), np.ones(chunk.n_rows) if chunk.weights is None else chunk.weights
            if weights.kind:
                pieces = own > 0 if weights.kind == "survey" else np.ceil(own)
                if (cases := cases + pieces.sum()) * (len(rows) * rows.itemsize + 8) > MAX_SAMPLE_CELLS:
                    raise PgmfitError(f"The weights pass the limit of {MAX_SAMPLE_CELLS:,} cells. Scale them down.")
                repeats = pieces.astype(int)
                rows, own = np.repeat(rows, repeats, axis=1), np.repeat(own / np.maximum(repeats, 1), repeats)
            parts.append(rows)
            shares.append(own)
    every = np.concatenate(shares) if weights.kind in ("survey", "cases") else None
    return WeightedRows(np.concatenate(parts, axis=1), every, weights.kind == "survey")


def checked_sizes(sizes: Any, repeats: Any) -> tuple[Ints, int]:
    """The distinct sizes in rising order, and the number of repeats."""
    repeats = checks.whole(repeats, "repeats")
    listed = sizes[: 2**62] if isinstance(sizes, range) else checks.several(sizes)
    if not 0 < len(listed) * repeats <= MAX_CURVE_POINTS:
        raise PgmfitError(
            f"A curve needs 1 to {MAX_CURVE_POINTS:,} points, not {len(listed):,} sizes times {repeats:,} repeats."
        )
    return np.array(sorted({min(checks.whole(size, "Each of sizes"), 2**62) for size in listed})), repeats


def curve(
    models: Mapping[str, Model],
    sizes: Ints,
    repeats: int,
    draw: Callable[[int], tuple[WeightedRows, Score]],
    column: str,
) -> pd.DataFrame:
    """The scores of fits to the first so many of each repeat's rows."""
    listed, scores, worst = list(models.values()), [], np.inf if column == "kl" else -np.inf
    with progress("Fitting", "sizes", repeats * len(sizes)) as advance:
        for repeat in range(repeats):
            rows, score = draw(repeat)
            for statistics in listed[0].growing_statistics(rows, sizes):
                scores.append(refit_scores(listed, statistics, score, worst))
                advance(scores[-1].shape[1])
    axes = {"prior": list(models), "repeat": range(repeats), "size": sizes}
    return tidy(axes, column, np.hstack(scores).reshape(len(models), repeats, len(sizes)))


def tidy(axes: Mapping[str, Any], column: str, values: Floats) -> pd.DataFrame:
    positions = np.indices(values.shape).reshape(values.ndim, -1)
    keys = {name: np.asarray(labels)[position] for (name, labels), position in zip(axes.items(), positions)}
    return pd.DataFrame({**keys, column: values.ravel()})

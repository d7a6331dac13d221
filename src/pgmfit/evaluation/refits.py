"""What curves and cross-validation share: the rows in memory, a model per prior, and tidy frames of scores."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.limits import MAX_CURVE_POINTS, MAX_SAMPLE_CELLS
from pgmfit.core.types import Data, Floats, Ints, Rows
from pgmfit.learning.model import Model, refit_scores
from pgmfit.readers.sources import chunks
from pgmfit.rows.weights import weigher, with_weight_column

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


def all_rows(model: Model, data: Data, weights: Any = None) -> Rows:
    """A whole table, with each row repeated as often as its weight says."""
    (data, wanted), parts, cases = model.request(data), [], 0.0
    for chunk in weigher(weights, data)(chunks(data, with_weight_column(wanted, weights))):
        rows = model.read(chunk)
        if chunk.weights is not None:
            if (broken := chunk.weights % 1 > 0).any():
                raise PgmfitError(
                    f"The weight in {chunk.place(int(broken.argmax()))} is not whole, so its cases cannot be "
                    "dealt out. Give counts."
                )
            if (cases := cases + chunk.weights.sum()) * len(rows) * rows.itemsize > MAX_SAMPLE_CELLS:
                raise PgmfitError(f"The weights pass the limit of {MAX_SAMPLE_CELLS:,} cells. Scale them down.")
            rows = np.repeat(rows, chunk.weights.astype(int), axis=1)
        parts.append(rows)
    return np.concatenate(parts, axis=1)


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
    models: Mapping[str, Model], sizes: Ints, repeats: int, draw: Callable[[int], tuple[Rows, Score]], column: str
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

"""Fits to ever more rows of one table, and the tidy frames that report on them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError
from pgmfit.core.limits import MAX_CURVE_POINTS
from pgmfit.core.progress import progress
from pgmfit.core.threads import spans
from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.learning.counting import count_groups
from pgmfit.learning.estimate import Settings, estimate
from pgmfit.learning.priors import Prior, tables_from
from pgmfit.learning.tally import Tallier
from pgmfit.networks.structure import Structure
from pgmfit.readers.scan import Spool

Score = Callable[[Floats], Floats]
"""From a batch of tables to a number for each."""

Advance = Callable[[int], None]

BATCH_CELLS = 2**18


def checked_sizes(sizes: Any, repeats: Any) -> tuple[Ints, int]:
    """The distinct sizes in rising order, and the number of repeats."""
    repeats = checks.whole(repeats, "repeats")
    listed = sizes[: 2**62] if isinstance(sizes, range) else checks.several(sizes)
    if not 0 < len(listed) * repeats <= MAX_CURVE_POINTS:
        raise PgmfitError(
            f"A curve needs 1 to {MAX_CURVE_POINTS:,} points, not {len(listed):,} sizes times {repeats:,} repeats."
        )
    distinct = sorted({min(checks.whole(size, "Each of sizes"), 2**62) for size in listed})
    return np.array(distinct), repeats


def scores_by_size(
    structure: Structure, codes: Codes, sizes: Ints, priors: Mapping[str, Prior], score: Score, advance: Advance
) -> Floats:
    """The score of each prior's fit to the first so many rows. Complete rows are counted only once."""
    scores = np.empty((len(priors), len(sizes)))
    if codes[:, : sizes[-1]].min() < 0:
        for i, size in enumerate(sizes):
            scores[:, i] = score(fits_with_gaps(structure, codes[:, :size], priors.values()))
            advance(1)
        return scores
    so_far, done = np.zeros(structure.size), 0
    for batch in spans(len(sizes), BATCH_CELLS // structure.size):
        ends = sizes[batch]
        groups = np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=done))
        counts = so_far + count_groups(structure, codes[:, done : ends[-1]], groups, len(ends)).cumsum(axis=0)
        scores[:, batch] = [score(tables_from(prior, structure, counts)) for prior in priors.values()]
        so_far, done = counts[-1], ends[-1]
        advance(len(ends))
    return scores


def fits_with_gaps(structure: Structure, codes: Codes, priors: Iterable[Prior]) -> Floats:
    """What `fit` gives for each prior; the inference is planned once for all."""
    tally, items = Tallier(structure).tally(codes, None, lambda _: "a row with many gaps")
    with closing(Spool(items)) as steps:
        results = [
            estimate(Settings(structure, prior), tally, steps, structure.uniform, checks.generator(0))
            for prior in priors
        ]
    return np.array([result.tables for result in results])


def repeated(
    once: Callable[[int, Advance], Floats], priors: Iterable[str], repeats: int, sizes: Ints, column: str
) -> pd.DataFrame:
    """A curve's tidy frame, from a function that gives one repeat's scores per prior and size."""
    with progress("Fitting", "sizes", repeats * len(sizes)) as advance:
        scores = np.stack([once(repeat, advance) for repeat in range(repeats)], axis=1)
    return tidy({"prior": list(priors), "repeat": range(repeats), "size": sizes}, column, scores)


def tidy(axes: Mapping[str, Any], column: str, values: Floats) -> pd.DataFrame:
    positions = np.indices(values.shape).reshape(values.ndim, -1)
    keys = {name: np.asarray(labels)[position] for (name, labels), position in zip(axes.items(), positions)}
    return pd.DataFrame({**keys, column: values.ravel()})

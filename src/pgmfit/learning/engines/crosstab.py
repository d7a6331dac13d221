"""The pandas engine: one crosstab per node."""

import numpy as np
import pandas as pd

from pgmfit.core.types import Codes, Floats
from pgmfit.networks.sampling import categoricals
from pgmfit.networks.structure import Structure


def count(structure: Structure, codes: Codes, weights: Floats | None) -> Floats:
    """`pandas.crosstab` sorts labels and leaves out what never occurs, so its result is laid out again by the states.

    A root is a node with one constant parent, which keeps it clear of `value_counts` and its sorting by frequency.
    """
    data, cases, tables = categoricals(structure, codes), np.ones(codes.shape[1]) if weights is None else weights, []
    for name, parents in zip(structure.names, structure.parents):
        conditions = [data[structure.names[parent]] for parent in parents] or [pd.Series("", data.index, "category")]
        counts = pd.crosstab(conditions, data[name], values=cases, aggfunc="sum")
        levels = [condition.cat.categories for condition in conditions]
        every_row = pd.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]
        tables.append(counts.reindex(index=every_row, columns=data[name].cat.categories).fillna(0).to_numpy(float))
    return np.concatenate(tables, axis=None)

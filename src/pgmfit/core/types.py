"""Names for the types that recur."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None
FilePath: TypeAlias = str | os.PathLike[str]

Codes: TypeAlias = Ints
"""State positions: a line per variable, a column per row of data, and -1 for a gap."""

Data: TypeAlias = Any
"""A frame (pandas, Arrow, Polars or Dask), a path, or an iterable of those."""

Rows: TypeAlias = NDArray[Any]
"""A model's checked rows, laid out like codes."""

Place: TypeAlias = Callable[[int], str]
"""Where a user finds a row, such as 'line 7 of data.csv'."""

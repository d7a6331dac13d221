"""The three learners. Each counts complete rows into a network's cells, and they agree."""

from collections.abc import Callable

from pgmfit.core.types import Codes, Floats
from pgmfit.learning.engines import arrays, bnlearner, crosstab
from pgmfit.networks.structure import Structure

ENGINES: dict[str, Callable[[Structure, Codes, Floats | None], Floats]] = {
    "pyagrum": bnlearner.count,
    "pandas": crosstab.count,
    "numpy": arrays.count,
}

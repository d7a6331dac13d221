"""Reading an iterator of frames more than once."""

import pickle
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from pgmfit.core.types import Data
from pgmfit.readers.scan import Spool
from pgmfit.readers.sources import is_file, is_stream


class Replay:
    """Any source, for a few passes. Of an iterator it keeps, in memory or on disk, only what a pass has taken."""

    def __init__(self, data: Data) -> None:
        self._data, self._taken = data, None
        if is_stream(data):
            first = list(islice(rest := iter(data), 1))
            self._data, self._taken = (
                ([*first, *rest], None) if any(map(is_file, first)) else (chain(first, rest), Spool())
            )

    def again(self, *, last: bool = False) -> Data:
        return self._data if self._taken is None else self._parts(self._taken, last)

    def _parts(self, taken: Spool, last: bool) -> Iterator[Any]:
        yield from map(pickle.loads, taken)
        for table in self._data:
            if not last:  # as bytes, since the iterator may fill the same frame again
                taken.extend([np.frombuffer(pickle.dumps(table), np.uint8)])
            yield table

"""Whether each of some columns holds numbers or labels."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.text import GAP_WORDS, loose, text_of
from pgmfit.core.types import Data
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, find_columns, is_number
from pgmfit.readers.scan import total
from pgmfit.readers.sources import chunks, is_dask

_ROWS_SEEN = 1000
_MOST_LABELS = 20
"""More distinct numbers than this are no codes, and more words that seldom repeat are no states."""


def continuous_among(data: Data, wanted: Wanted) -> set[str]:
    """The columns that mostly hold numbers, and are not categorical. The first rows that have values decide."""
    found: dict[str, bool] = {}
    if isinstance(data, pd.DataFrame):
        kinds, positions = (
            [dtype.kind for dtype in data.dtypes],
            find_columns(data.columns.tolist(), Wanted((), wanted.names), "the data"),
        )
        found = {name: True for name, position in positions.items() if kinds[position] in "iuf"}
    if is_dask(data):
        found = dict(total(data, wanted, lambda chunk: _kinds(chunk, wanted.names))[::-1])
    elif len(found) < len(wanted.names):
        with closing(chunks(data, wanted)) as read:
            for chunk in read:
                found |= _kinds(chunk, [name for name in wanted.names if name not in found])
                if len(found) == len(wanted.names):
                    break
    if empty := [name for name in wanted.names if name not in found]:
        raise no_values(empty)
    return {name for name, holds_numbers in found.items() if holds_numbers}


def no_values(names: Sequence[str]) -> PgmfitError:
    return PgmfitError(
        f"Column {listing(names)} has no values. Add rows, or name a variable that was never observed in hidden=."
    )


def _kinds(chunk: Chunk, names: Sequence[str]) -> list[tuple[str, bool]]:
    return [(name, found) for name in names if (found := _holds_numbers(chunk, name, _ROWS_SEEN)) is not None]


def _holds_numbers(chunk: Chunk, name: str, most: int) -> bool | None:
    """None if it has no values."""
    column = chunk.columns[position := chunk.positions[name]]
    if chunk.declared(name):
        return False
    codes, values = replace(chunk, header=[chunk.header[position]], columns=[column[:most]]).distinct(0)
    texts, counts = list(map(text_of, values)), np.bincount(codes[codes >= 0], minlength=len(values))
    are_numbers = np.array(
        [is_number(re.sub(r"(?<=\d)[\s'](?=\d{3})|(?i:^[-+]?inf$)", "0", text)) for text in texts], bool
    )
    are_words = np.array([not is_it and loose(text) not in GAP_WORDS for is_it, text in zip(are_numbers, texts)], bool)
    if not (n_numbers := counts @ are_numbers) + (n_words := counts @ are_words):
        return _holds_numbers(chunk, name, chunk.n_rows) if most < chunk.n_rows else None
    if n_words and (n_words < n_numbers or np.count_nonzero(counts * are_numbers) > _MOST_LABELS):
        row = int(np.append(are_words, False)[codes].argmax())
        raise PgmfitError(
            f"Column {quote(name)}, {chunk.place(row)}: {quote(values[codes[row]])} is not a number, though much "
            "of the column is. Correct the cell or leave it empty; or, if these are labels, name it in discrete=."
        )
    if np.count_nonzero(counts * are_words) > max(_MOST_LABELS, n_words / 2):
        raise PgmfitError(
            f"Column {quote(name)} has text that seldom repeats, such as {quote(texts[int(are_words.argmax())])}. "
            "Convert numbers and dates to plain numbers; or, if these are labels, name the column in discrete=."
        )
    return not n_words

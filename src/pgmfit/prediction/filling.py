"""Writing states and numbers back into a user's table, in the table's own terms."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pgmfit.core.text import loose, number_of
from pgmfit.core.types import Ints, Rows
from pgmfit.networks.bins import bins_of
from pgmfit.readers.chunk import Chunk, is_arrow
from pgmfit.rows.codes import TRUTHS, matcher
from pgmfit.rows.numbers import number_line
from pgmfit.rows.variables import Variables, gaps_in


def filled_frame(chunk: Chunk, variables: Variables, rows: Rows, filled: Rows) -> pd.DataFrame:
    """The chunk's rows, with the values of `filled` where `rows` has gaps, on a fresh index."""
    ours, changed = variables.frame(filled), gaps_in(rows) & ~gaps_in(filled)
    positions = {name: position for name, position in chunk.positions.items() if name in variables.index}
    if chunk.frame is not None:
        frame, codes = chunk.frame.reset_index(drop=True), variables.codes(filled)
        for name, position in positions.items():
            if not len(gaps := np.flatnonzero(changed[node := variables.index[name]])):
                continue
            if node < variables.n_discrete:
                column = _with_states(chunk, position, variables.discrete.states[node], gaps, codes[node, gaps])
            else:
                own = frame.dtypes.iloc[position]
                column = ours[name].astype(own) if own.kind == "f" else ours[name]
            frame.isetitem(position, column)
    else:
        names = {position: name for name, position in positions.items()}
        columns = [ours[names[i]] if i in names else _other(chunk, i) for i in range(len(chunk.header))]
        binned = [
            i
            for i, name in names.items()
            if name in variables.discrete.index and bins_of((*columns[i].cat.categories,))
        ]
        for position in binned:  # their numbers stay
            if not np.isnan(numbers := number_line(chunk, position, binned)[0]).all():
                columns[position] = pd.Series(np.where(np.isnan(numbers), columns[position], numbers)).infer_objects()
        frame = pd.concat(columns, axis=1).set_axis([names.get(i, cell) for i, cell in enumerate(chunk.header)], axis=1)
    absent = [name for name in variables.names if name not in chunk.positions]
    return pd.concat([frame, ours[absent]], axis=1) if absent else frame


def joined(frames: list[pd.DataFrame], *, from_text: bool) -> pd.DataFrame:
    """Filled chunks as one frame, with one type for each column."""
    whole = pd.concat(frames)
    dtypes = [list(frame.dtypes) for frame in frames]
    for i, (name, column) in enumerate(whole.items()):
        kinds = [own[i] for frame, own in zip(frames, dtypes) if name in frame.columns[i : i + 1]]
        if from_text and isinstance(column.dtype, pd.StringDtype):
            whole.isetitem(i, _numbers_if_exact(column))
        elif column.dtype != "category" and len(kinds) == len(frames) and all(kind == "category" for kind in kinds):
            levels = dict.fromkeys(level for kind in kinds for level in kind.categories)
            whole.isetitem(i, column.astype(pd.CategoricalDtype(list(levels), kinds[0].ordered)))
    return whole


def _with_states(chunk: Chunk, position: int, states: tuple[str, ...], rows: Ints, chosen: Ints) -> Any:
    """One column, filled with its own spelling of each state, and in its own dtype if that can hold it."""
    assert chunk.frame is not None
    column, (_, values) = chunk.frame.iloc[:, position].array, chunk.distinct(position)
    own = {code: value for code, value in zip(matcher(states).codes(values), values) if code >= 0}
    example = next(iter(own.values()), 0.0 if column.dtype.kind in "iuf" else "")
    spellings = np.array([own.get(code, _like(example, state)) for code, state in enumerate(states)], object)
    used = spellings[np.unique(chosen)]
    if isinstance(column, pd.Categorical):
        array = column.copy().add_categories([value for value in used if value not in column.categories])
        array[rows] = spellings[chosen]
        return array
    cells = np.array(column, object)
    cells[rows] = spellings[chosen]
    if column.dtype.kind not in "iufb" or not any(isinstance(value, str) for value in used):
        with suppress(TypeError, ValueError, OverflowError, pa.ArrowException):
            return pd.Series(cells, dtype=chunk.frame.dtypes.iloc[position])
    return pd.Series(cells)


def _like(example: Any, state: str) -> Any:
    """A state that the column does not have yet, in the type of the values that it has."""
    if isinstance(example, bool | np.bool_):
        return (TRUTHS | {"1": True, "0": False}).get(loose(state), state)
    if isinstance(example, int | float | np.number) and (number := number_of(state)) is not None:
        return int(number) if number == int(number) and not isinstance(example, float | np.floating) else float(number)
    return state


def _other(chunk: Chunk, position: int) -> pd.Series:
    """A column that is no variable."""
    column = chunk.columns[position]
    if not is_arrow(column):
        return (
            pd.Series(column).mask(column == "").infer_objects()
            if chunk.typed_by_hand
            else pd.Series(column).infer_objects()
        )
    if chunk.separator:
        codes, values = chunk.distinct(position)
        return pd.Series(pd.array([value or None for value in values], "str").take(codes))
    if chunk.header[position] in chunk.coded:
        column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    # With a null among them, whole numbers would otherwise become floats and lose digits.
    exact = pd.ArrowDtype if column.null_count and pa.types.is_integer(column.type) else None
    return column.to_pandas(types_mapper=exact)


def _numbers_if_exact(column: pd.Series) -> pd.Series:
    """Text as numbers only where they would be written back the same, so '007' and '1.10' stay."""
    texts = column.dropna().unique()
    with suppress(ValueError):
        if all(len(text) < 16 and text == str(int(text)) for text in texts if "." not in text) and all(
            text == str(float(text)) for text in texts if "." in text
        ):
            return pd.to_numeric(column)
    return column

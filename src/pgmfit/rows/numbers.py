"""Columns as floats.

Most spellings of a number can be read in only one way. `1.200` and `1,200` can be read in two, so the marks in
all the rest of the source decide, and where they cannot, the cell is refused.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.text import GAP_WORDS, loose
from pgmfit.core.types import Bools, Floats
from pgmfit.readers.chunk import Chunk, is_arrow

_EITHER_WAY = {mark: rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}" for mark in ".,"}
_WITH_DECIMAL = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    for mark, other in (".,", ",.")
}
_USUAL_GAPS = pa.array(sorted({case for word in GAP_WORDS for case in (word, word.upper())}))


def numbers_in(chunk: Chunk, positions: Sequence[int], *, gaps: bool = False) -> Floats:
    """A row per row and a column per position. Every cell must be a finite number; or a gap, if those may be."""
    out = np.array(number_lines(chunk, positions), float).reshape(len(positions), chunk.n_rows).T
    if (wrong := np.isinf(out) if gaps else ~np.isfinite(out)).any():
        row, slot = np.argwhere(wrong)[0]
        _refuse(chunk, positions[slot], int(row))
    return out


def number_lines(chunk: Chunk, positions: Sequence[int]) -> list[Floats]:
    """With NaN for a gap. They may be the user's own arrays, and are not searched for infinities."""
    lines = []
    for position in positions:
        numbers, is_text = number_line(chunk, position, positions)
        if is_text is not None:
            _refuse(chunk, position, int(is_text.argmax()))
        lines.append(numbers)
    return lines


def number_line(chunk: Chunk, position: int, alike: Sequence[int]) -> tuple[Floats, Bools | None]:
    """One column's numbers, and the cells that hold other text, if any do. `alike` columns share its decimal mark."""
    stated, column = chunk.file.decimal if chunk.file else None, chunk.codes_of_labels.get(position)
    column = chunk.columns[position] if column is None else column
    plain = None if chunk.file and (chunk.file.gaps or stated == ",") else _plain(column)
    # Where semicolons are usual, so is the point as a thousands mark.
    if plain is not None and (chunk.separator != ";" or stated or not _only_unclear_points(column)):
        return plain, None
    codes, values = chunk.distinct(position, stored=True)
    texts = _texts(values)
    has_commas = texts.str.fullmatch(r"[-+.,\deE]*,[-+.,\deE]*").any()
    if stated or not (plain is not None or has_commas or (chunk.separator == ";" and _unclear(texts, ".").any())):
        parsed = _parsed(texts, stated or ".")
    else:
        mark = _decimal_mark(chunk, alike, position)
        parsed = np.where(np.isnan(first := _parsed(texts, mark)), _parsed(texts, ".,".replace(mark, "")), first)
    own = [float(value) if isinstance(value, int | float | np.number) else np.nan for value in values]
    numbers, is_text = np.where(np.isnan(own), parsed, own), np.zeros(len(values) + 1, bool)
    for i in np.flatnonzero(np.isnan(numbers)).tolist():
        is_text[i] = loose(str(values[i])) not in GAP_WORDS
    is_text = is_text[codes]
    return np.append(numbers, np.nan)[codes], is_text if is_text.any() else None


def stored_kind(chunk: Chunk, position: int) -> type:
    """A 32-bit 0.7 is below the 64-bit one, so it must be compared with its own kind."""
    column = chunk.columns[position]
    kind = str(column.type if is_arrow(column) else column.dtype).lower()
    return np.float32 if kind in ("float", "float32") else float


def _plain(column: Any) -> Floats | None:
    """The numbers, if no spelling needs a decision."""
    if not is_arrow(column):
        if column.dtype.kind not in "iufb":
            return None
        is_array = isinstance(column, np.ndarray)
        return column.astype(float, copy=False) if is_array else column.to_numpy(float, na_value=np.nan)
    with suppress(pa.ArrowException):
        return pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    with suppress(pa.ArrowException):
        filled = pc.if_else(pc.is_in(column, _USUAL_GAPS), None, column)
        return pc.cast(filled, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return None


def _only_unclear_points(column: Any) -> bool:
    dotted = column.filter(pc.match_substring(column, "."))
    return len(dotted) > 0 and pc.all(pc.match_substring_regex(dotted, rf"^\s*{_EITHER_WAY['.']}\s*$")).as_py()


def _texts(values: list[Any]) -> pd.Series:
    """Without the spaces and apostrophes that only ever separate thousands; empty for what is stored as a number."""
    texts = pd.Series(
        ["" if isinstance(value, int | float | np.number) else str(value) for value in values], dtype="str"
    )
    return (
        texts.str.strip().str.replace("\u2212", "-").str.replace("([0-9])[ \xa0\u202f']([0-9]{3})", r"\1\2", regex=True)
    )


def _unclear(texts: pd.Series, mark: str) -> pd.Series:
    return texts.str.fullmatch(_EITHER_WAY[mark])


def _parsed(texts: pd.Series, mark: str) -> Floats:
    """NaN for what is no number under this decimal mark."""
    plain = texts.str.replace(".,".replace(mark, ""), "").str.replace(",", ".")
    return plain.where(texts.str.fullmatch(_WITH_DECIMAL[mark]), "nan").to_numpy(object).astype(float)


def _decimal_mark(chunk: Chunk, positions: Sequence[int], asked: int) -> str:
    names = [name for name, position in chunk.positions.items() if position in positions]
    mark = chunk.source.survey(("decimal mark", *names), lambda chunks: _survey(chunks, names, positions))
    if mark is None:
        raise PgmfitError(
            f"Column {quote(chunk.header[asked])} holds numbers as text with commas, from {chunk.place(0)}. In a Dask "
            "frame or an iterator, their decimal mark cannot be settled once for all rows. Convert the column."
        )
    return mark


def _survey(chunks: Iterable[Chunk], names: list[str], positions: Sequence[int]) -> str:
    """The source's decimal mark, or an error at the first cell that the source leaves in doubt."""
    proven, doubtful, semicolons = set(), {}, False
    for chunk in chunks:
        semicolons |= chunk.separator == ";"
        for position in [chunk.positions[name] for name in names] or positions:
            codes, values = chunk.distinct(position, stored=True)
            texts = _texts(values)
            valid = {mark: texts.str.fullmatch(pattern) for mark, pattern in _WITH_DECIMAL.items()}
            for mark, other in (".,", ",."):
                if (valid[mark] & ~valid[other]).any():
                    proven.add(mark)
                if mark not in doubtful and (rows := np.append(_unclear(texts, mark), False)[codes]).any():
                    row = int(rows.argmax())
                    doubtful[mark] = (chunk.header[position], chunk.place, row, values[codes[row]])
    if "," in proven or (semicolons and "." not in proven):
        mark, doubt = ",", doubtful.get(".") or (doubtful.get(",") if "." in proven else None)
    else:
        mark, doubt = ".", None if proven or "." in doubtful else doubtful.get(",")
    if doubt:
        name, place, row, value = doubt
        raise PgmfitError(
            f"Column {quote(name)}, {place(row)}: {quote(value)} is ambiguous, as its mark may be decimal or separate "
            "thousands. Say which with File(path, decimal=...), or convert the column."
        )
    return mark


def _refuse(chunk: Chunk, position: int, row: int) -> NoReturn:
    codes, values = chunk.distinct(position, stored=True)
    value = values[codes[row]] if codes[row] >= 0 else ""
    where = f"Column {quote(chunk.header[position])}, {chunk.place(row)}"
    if loose(str(value)) in GAP_WORDS:
        raise PgmfitError(f"{where}: the cell is empty or missing. Fill it in, or remove the row.")
    raise PgmfitError(f"{where}: {quote(value)} is not a finite number. Correct it, or leave the column out.")

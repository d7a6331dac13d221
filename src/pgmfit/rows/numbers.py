"""Columns as floats.

Most spellings of a number can be read in only one way. `1.200` and `1,200` can be read in two, so the marks in
all the rest of the source decide, and where they cannot, the cell is refused.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.text import loose
from pgmfit.core.types import Floats
from pgmfit.readers.chunk import Chunk, is_arrow
from pgmfit.rows.codes import GAP_WORDS

_EITHER_WAY = {mark: rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}" for mark in ".,"}
_WITH_DECIMAL = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    for mark, other in (".,", ",.")
}


def numbers_in(chunk: Chunk, positions: Sequence[int]) -> Floats:
    """A row per row and a column per position. Every cell must be a finite number."""
    out = np.empty((len(positions), chunk.n_rows))
    stated = chunk.file.decimal if chunk.file else None
    for numbers, position in zip(out, positions):
        column = chunk.codes_of_labels.get(position, chunk.columns[position])
        plain = None if chunk.file and (chunk.file.gaps or stated == ",") else _plain(column)
        # Where semicolons are usual, so is the point as a thousands mark.
        if plain is not None and (chunk.separator != ";" or stated or not _only_unclear_points(column)):
            numbers[:] = plain
            continue
        codes, values = chunk.distinct(position, stored=True)
        texts = _texts(values)
        if stated or not (
            plain is not None
            or texts.str.contains(",").any()
            or (chunk.separator == ";" and _unclear(texts, ".").any())
        ):
            parsed = _parsed(texts, stated or ".")
        else:
            mark = _decimal_mark(chunk, positions, position)
            parsed = np.where(np.isnan(first := _parsed(texts, mark)), _parsed(texts, ".,".replace(mark, "")), first)
        own = [float(value) if isinstance(value, int | float | np.number) else np.nan for value in values]
        numbers[:] = np.append(np.where(np.isnan(own), parsed, own), np.nan)[codes]
    if not (finite := np.isfinite(out.T)).all():
        row, slot = np.argwhere(~finite)[0]
        _refuse(chunk, positions[slot], int(row))
    return out.T


def _plain(column: Any) -> Floats | None:
    """The numbers, if no spelling needs a decision."""
    if not is_arrow(column):
        if column.dtype.kind not in "iufb":
            return None
        return column if isinstance(column, np.ndarray) else column.to_numpy(float, na_value=np.nan)
    try:
        return pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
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

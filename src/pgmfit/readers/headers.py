"""Finding the wanted columns by name, and the header among a file's first rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_TITLE_ROWS
from pgmfit.core.text import loose, text_of
from pgmfit.readers.file import File

_ANY_NUMBER = re.compile(r"[-+\u2212]?(?=[.,]?\d)[\d.,]+([eE][-+]?\d+)?")
_COUNTS = re.compile(
    r"n|freq(uency)?|counts?|(num(ber)?|n)?[_. ]?(of[_. ]?)?cases|(case[_. ]?)?(weights?|wt)", re.IGNORECASE
)


class Wanted(NamedTuple):
    """Which columns to read."""

    names: tuple[str, ...]
    optional: tuple[str, ...] = ()
    others: bool = False
    """Whether the columns that are not named are needed too."""
    remedy: str = "Add or rename the column."
    mentioned: tuple[str, ...] = ()
    """Columns that an option names, so that they must exist."""


def find_columns(header: Sequence[Any], wanted: Wanted, origin: str) -> dict[str, int]:
    """The position of each wanted column: by its exact name, else ignoring case and what separates words."""
    names = (*wanted.names, *wanted.optional)
    texts = [cell if isinstance(cell, str) else text_of(cell) for cell in header]
    if absent := [name for name in wanted.mentioned if header_key(name) not in map(header_key, texts)]:
        raise PgmfitError(f"gaps= names {listing(absent)}, but the columns of {origin} are {listing(texts)}.")
    exact = {text: position for position, text in enumerate(texts)}
    if len(exact) == len(texts) and all(name in exact for name in names):
        return {name: exact[name] for name in names}
    by_text, by_key = defaultdict(list), defaultdict(list)
    taken = set(names)
    for position, text in enumerate(texts):
        by_text[text].append(position)
        if text not in taken:
            by_key[header_key(text)].append(position)
    rivals = Counter(header_key(name) for name in taken if name not in exact)
    found = {}
    for name in names:
        positions = by_text.get(name) or (by_key[header_key(name)] if rivals[header_key(name)] == 1 else [])
        if len(positions) > 1:
            raise PgmfitError(
                f"There are two columns named {quote(name)} in {origin}: columns {positions[0] + 1} and "
                f"{positions[1] + 1}. Remove or rename one."
            )
        if positions:
            found[name] = positions[0]
    if absent := [name for name in wanted.names if name not in found]:
        raise PgmfitError(
            f"There is no column for {listing(absent)} in {origin}, whose columns are {listing(texts)}. {wanted.remedy}"
        )
    return found


def columns_to_read(header: Sequence[str], wanted: Wanted, origin: str) -> tuple[list[str], list[str]]:
    """For a file whose columns can be read one by one: the names of those to read, and of the others."""
    positions = {*find_columns(header, wanted, origin).values()}
    positions |= {
        i for i, name in enumerate(header) for other in wanted.mentioned if header_key(name) == header_key(other)
    }
    read = [name for i, name in enumerate(header) if wanted.others or i in positions]
    return read, [name for i, name in enumerate(header) if not wanted.others and i not in positions]


def best_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> tuple[tuple[int, bool], int]:
    """The first row that looks most like the header: its score, and its position.

    The score is the number of wanted names in the row, then whether it has several cells. Of two rows with as many
    names, a title that only mentions them is told from the header by its width. With no names to go by, the header
    is the first row that is as wide as most rows are.
    """
    rows = rows[:MAX_TITLE_ROWS]
    widths = [next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0) for row in rows]
    if not any(widths):
        return (-1, False), 0
    keys = set(map(header_key, (*wanted.names, *wanted.optional)))
    usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[::-1])[0]
    best, position = (0, True), 0
    for candidate, row in enumerate(rows):
        if best == (len(keys), True):
            break
        if (score := (len(keys.intersection(map(header_key, row))), widths[candidate] in (usual, usual - 1))) > best:
            best, position = score, candidate
    if not best[0]:
        position = next(i for i, width in enumerate(widths) if width >= usual)
        if position and widths[position - 1] == usual - 1 > 1 and not any(map(is_number, rows[position - 1])):
            position -= 1  # above R's row names
    return (best[0], widths[position] > 1), position


def header_and_start(file: File, rows: Sequence[list[str]], wanted: Wanted, origin: str) -> tuple[list[str], int]:
    """The names of a sheet's or text file's columns, and the position of its first row of data."""
    (matches, _), position = best_header(rows, Wanted(()) if file.columns else wanted)
    if matches < 0:
        raise PgmfitError(f"{origin} is empty. It needs a header and rows.")
    header = rows[position]
    if file.columns:
        is_named = list(map(header_key, header)) == list(map(header_key, file.columns))
        if is_named and not all(map(is_number, header)):
            return file.columns, position + 1
        return file.columns, next(i for i, row in enumerate(rows) if any(row))
    numbers = [cell.strip() for cell in header if cell.strip()]
    if file.header or not all(map(is_number, numbers)):
        return header, position + 1
    # 0, 1, 2 and 1, 2, 3 are how tools number columns.
    is_counting = numbers in ([str(i + first) for i in range(len(numbers))] for first in (0, 1))
    if not wanted.names and not is_counting:
        return [str(i) for i in range(len(header))], position
    others = [row for row in (*rows[:position], *rows[position + 1 :]) if len(row) == len(header)]
    after_numbers = any(len(row) == len(header) and all(map(is_number, row)) for row in rows[:position])
    if after_numbers or (others and all(name in column for name, column in zip(header, zip(*others)))):
        raise PgmfitError(
            f"The row [{listing(header)}] of {origin} could be its header or a row of data. For a file with no "
            "header, give File(path, columns=[...]); if that row is the header, File(path, header=True)."
        )
    return header, position + 1


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell.strip()))


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    """'Blood pressure', 'blood_pressure' and R's 'blood.pressure' are one name."""
    return re.sub(r"(?<=[^\W\d_])[-_. ](?=[^\W\d_])", "", loose(name))


def unused_counts(names: Iterable[Any]) -> str | None:
    """The first of these columns that is named as counts of cases are."""
    return next((name for name in names if isinstance(name, str) and _COUNTS.fullmatch(name.strip())), None)

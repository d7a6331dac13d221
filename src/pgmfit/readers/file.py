"""`File`: a path, with what cannot be known from the file itself."""

import codecs
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.files import as_path
from pgmfit.core.limits import MAX_TABLE_GROWTH, MIN_TABLE_ALLOWANCE
from pgmfit.core.text import text_of
from pgmfit.core.types import FilePath


class File:
    """A table on disk, for any `data` argument, with what a plain path cannot say.

    Parameters
    ----------
    path : str or path
    encoding : str, optional
        Of a text file that is not UTF-8, UTF-16 or Windows-1252, such as ``"cp1251"``.
    separator : str, optional
        One character. A space also stands for aligned columns.
    columns : list, optional
        The names of the columns, for a file that has no header.
    header : bool
        True says that a first row of numbers is the header, though it could be a row of data.
    gaps : list or dict, optional
        More codes for a missing value, such as ``[-999, "refused"]``. A dict gives them per column.
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0.

    Examples
    --------
    >>> pd.DataFrame([[1, "a"], [2, "b"], [-999, "a"]]).to_csv("rows.txt", header=False, index=False)
    >>> rows = pf.File("rows.txt", columns=["size", "kind"], gaps=[-999])
    >>> pf.make_bn("size->kind", rows).variable("size").labels()
    ('1', '2')
    """

    def __init__(
        self,
        path: FilePath,
        *,
        encoding: str | None = None,
        separator: str | None = None,
        columns: Any = None,
        header: bool = False,
        gaps: Any = None,
        decimal: str | None = None,
        sheet: str | int | None = None,
    ) -> None:
        self.path, self.encoding, self.separator, self.header, self.sheet = (
            as_path(path),
            encoding,
            separator,
            header or None,
            sheet,
        )
        self.columns = [text_of(name) for name in checks.several(columns)] or None
        self.decimal = None if decimal is None else checks.choice(decimal, "decimal", [".", ","])
        per_column = gaps if isinstance(gaps, Mapping) else {None: gaps} if checks.several(gaps) else {}
        self.gaps = {
            None if name is None else text_of(name): [text_of(code) for code in checks.several(codes)]
            for name, codes in per_column.items()
        }
        try:
            codecs.lookup(encoding or "utf-8")
        except (LookupError, TypeError):
            raise PgmfitError(f"{quote(encoding)} is not an encoding. Give a name such as 'cp1251'.") from None
        if separator is not None and not (
            isinstance(separator, str) and separator in map(chr, {*range(1, 128)} - {10, 13, 34})
        ):
            raise PgmfitError(f"separator must be one ASCII character, such as ';', not {quote(separator)}.")
        if header and self.columns:
            raise PgmfitError("columns= is for a file with no header, so it cannot go with header=True.")

    def __repr__(self) -> str:
        given = {name: value for name, value in vars(self).items() if value not in (None, {})}
        given = given | {"gaps": self.gaps[None]} if None in self.gaps else given
        return f"File({', '.join([repr(str(given.pop('path'))), *(f'{k}={v!r}' for k, v in given.items())])})"


def with_path(file: File, path: Path) -> File:
    other = copy(file)
    other.path = path
    return other


def allowance(file: File) -> int:
    """The bytes that the file may unpack to."""
    return max(MIN_TABLE_ALLOWANCE, MAX_TABLE_GROWTH * file.path.stat().st_size)


def check_allowance(file: File, size: int) -> None:
    if size > allowance(file):
        raise PgmfitError(
            f"{file.path} unpacks to about {size:,} bytes, and the limit for a file of its size is "
            f"{allowance(file):,}. If that is as it should be, read it yourself and pass the frames."
        )


def refuse_options(file: File, kind: str, *names: str) -> None:
    """An option that the reader cannot honour must not be passed over."""
    if given := [name for name in names if getattr(file, name) is not None]:
        raise PgmfitError(f"{file.path} is {kind}, to which {listing(given)} does not apply. Leave it out.")

"""Spreadsheet files. Of an xlsx file, the XML is searched for two things that its reader does not show."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.files import explained
from pgmfit.core.limits import MAX_TITLE_ROWS, MAX_WHOLE_CELLS
from pgmfit.core.text import text_of
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.file import File, check_allowance, refuse_options
from pgmfit.readers.headers import Wanted, best_header, find_columns, header_and_start

_FAILURES = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)
_UNCALCULATED = "a formula that was never calculated"
_ROW = re.compile(rb'<(\w+:)?row r="(\d+)"')
_NO_VALUE = re.compile(
    rb'r="([A-Z]{1,3})(\d+)"(?![^>]*t="str")[^>/]*>'  # a cell whose value is not an empty text,
    rb"<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*<[^>]*>)"  # with a formula,
    rb"(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></(?:\w+:)?v>)?</"  # and with nothing after it
)


@dataclass
class SheetFacts:
    uncalculated: list[tuple[int, int]]
    """The rows and columns, from 0, of formulas that were never calculated."""
    far_corner: str = ""
    """Where the sheet ends, if that is too far to read. Only its first rows are then left in the workbook."""


class Sheet(NamedTuple):
    origin: str
    rows: list[list[Any]]
    """The part that is in use."""
    top: int
    left: int
    faults: dict[tuple[int, int], str]
    """What each cell holds that is no value, by its position in `rows`."""


def workbook_chunks(file: File, wanted: Wanted) -> list[Chunk]:
    """The one sheet that has the wanted columns."""
    sheet = read_sheet(file, wanted)
    rows, texts = sheet.rows, _texts(sheet.rows)
    header, first = header_and_start(file, texts, wanted, sheet.origin)
    if len(header) != len(rows[0]):
        raise PgmfitError(f"columns= has {len(header)} names, but {sheet.origin} has {len(rows[0])} columns.")
    while first < len(texts) and texts[first] == header and not file.columns:
        first += 1  # a header that is merged over several rows
    positions = find_columns(header, wanted, sheet.origin)
    for (row, column), fault in sorted(sheet.faults.items()):
        if row >= first and (column in positions.values() or not wanted.names):
            raise PgmfitError(
                f"Cell {cell_name(sheet.top + row, sheet.left + column)} of {sheet.origin} holds {fault}. "
                "Open the workbook, mend or empty the cell, and save it."
            )
    columns = list(np.array(rows[first:], object).reshape(-1, len(header)).T)
    place: Callable[[int], str] = lambda row: f"row {sheet.top + first + row + 1} of {sheet.origin}"  # noqa: E731
    return [Chunk(header, columns, positions, len(rows) - first, place, file=file, typed_by_hand=True)]


def read_sheet(file: File, wanted: Wanted) -> Sheet:
    refuse_options(file, "a workbook", "encoding", "separator")
    with explained("read", file.path, *_FAILURES):
        raw, facts = surveyed(file)
        with CalamineWorkbook.from_filelike(raw) as book:
            name, sheet = _chosen(file, book, wanted)
            origin, own = f"sheet {quote(name)} of {file.path}", facts.get(name, SheetFacts([]))
            if own.far_corner or sheet.height * sheet.width > MAX_WHOLE_CELLS:
                raise PgmfitError(
                    f"The cells of {origin} reach to {own.far_corner or cell_name(*sheet.end or (0, 0))}, past the "
                    f"limit of {MAX_WHOLE_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                )
            return _cells(sheet, origin, own)


def _chosen(file: File, book: CalamineWorkbook, wanted: Wanted) -> tuple[str, CalamineSheet]:
    """The sheet that the user named, or else the one that has most of the wanted names; a visible one first."""
    listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if file.sheet is not None:
        listed = [s for i, s in enumerate(listed) if file.sheet == (i if isinstance(file.sheet, int) else s.name)]
        if not listed:
            raise PgmfitError(f"{file.path} has no sheet {quote(file.sheet)}. It has {listing(book.sheet_names)}.")
    best, names, chosen = (-1, True), [], None
    for facts in listed:
        try:
            sheet = book.get_sheet_by_name(facts.name, load_merged_cells=True)
        except MergedCellsNotSupported:
            sheet = book.get_sheet_by_name(facts.name, load_merged_cells=False)
        top = _texts(sheet.to_python(nrows=MAX_TITLE_ROWS))
        score = (
            best_header(top, Wanted(()) if file.columns else wanted)[0][0],
            facts.visible == SheetVisibleEnum.Visible,
        )
        if score > best:
            best, names, chosen = score, [facts.name], sheet
        elif score == best:
            names.append(facts.name)
    if chosen is None:
        raise PgmfitError(f"{file.path} is empty. It needs a header and rows.")
    if len(names) > 1 and (file.columns or best[0] >= len(wanted.names)):
        raise PgmfitError(
            f"The sheets {listing(names)} of {file.path} could all be the table. Choose with File(path, sheet=...)."
        )
    return names[0], chosen


def _cells(sheet: CalamineSheet, origin: str, facts: SheetFacts) -> Sheet:
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    top, left = sheet.start or (0, 0)
    faults = {(row - top, column - left): _UNCALCULATED for row, column in facts.uncalculated}
    for number, row in enumerate(rows):
        for column, cell in enumerate(row) if CellError in map(type, row) else ():
            if isinstance(cell, CellError):
                row[column] = cell.value
                if cell.value != "#N/A":  # which says that the value is missing
                    faults[number, column] = f"the error {cell.value}"
    # A cell that is merged down several rows shows its value beside each, but stores it only in the first.
    for (first, column), (last, _) in _merged(sheet):
        if top <= first < top + len(rows) and left <= column < left + len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return Sheet(origin, rows, top, left, faults)


def _merged(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [list(map(text_of, row)) for row in rows[: 2 * MAX_TITLE_ROWS]]


def surveyed(file: File) -> tuple[io.BytesIO, dict[str, SheetFacts]]:
    """The workbook, safe to give to a reader that fills the whole rectangle of each sheet, and facts by sheet."""
    raw, facts, cut = io.BytesIO(file.path.read_bytes()), {}, {}
    if not zipfile.is_zipfile(raw):
        return io.BytesIO(raw.getvalue()), {}
    with zipfile.ZipFile(raw) as archive:
        check_allowance(file, 2 * sum(part.file_size for part in archive.infolist()))
        for name, part in _sheet_parts(archive).items():
            xml = archive.read(part)
            formulas = _NO_VALUE.findall(xml) if b"</f>" in xml or b":f>" in xml else []
            facts[name] = SheetFacts([(int(row) - 1, column_number(letters.decode())) for letters, row in formulas])
            end = max(xml.rfind(b"</c>"), 0) or max(xml.rfind(b":c>"), 0)
            last = _ROW.match(xml, max(xml.rfind(b"<", 0, xml.rfind(b'row r="', 0, end) + 1), 0))
            if last and (column := _column_past_the_limit(xml, int(last[2]))):
                facts[name].far_corner = f"column {column} and row {int(last[2]):,}"
                below = next((row for row in _ROW.finditer(xml) if int(row[2]) > MAX_TITLE_ROWS), last)
                cut[part] = xml[: below.start()] + b"</%ssheetData></%sworksheet>" % ((below[1] or b"",) * 2)
        if cut:
            with zipfile.ZipFile(raw := io.BytesIO(), "w") as copy:
                for part in archive.namelist():
                    copy.writestr(part, cut.get(part) or archive.read(part))
    raw.seek(0)
    return raw, facts


def _column_past_the_limit(xml: bytes, n_rows: int) -> str | None:
    """The last column, if the sheet is too large. Columns whose short names show that they are near are not sought."""
    room = MAX_WHOLE_CELLS // max(n_rows, 1)
    letters = len(cell_name(0, room)) - 1
    found = set(re.findall(rb' r="([A-Z]{%d,3})\d+"[^>/]*>' % letters, xml)) if letters <= 3 else set()
    last = max(found, key=lambda text: (len(text), text), default=b"A").decode()
    return last if column_number(last) >= room else None


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): str(PurePosixPath("/xl", link.get("Target", "")))[1:] for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    return {
        sheet.get("name", ""): targets[value]
        for sheet in sheets
        for key, value in sheet.items()
        if key.endswith("}id") and value in targets
    }


def column_number(letters: str) -> int:
    return sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def cell_name(row: int, column: int) -> str:
    """As a spreadsheet shows it, from positions that start at 0."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"

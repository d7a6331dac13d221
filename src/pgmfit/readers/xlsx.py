"""Two things in an xlsx file that its reader does not show: how far a sheet reaches, and formulas with no value."""

import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import PurePosixPath
from xml.etree import ElementTree

from pgmfit.core.limits import MAX_TITLE_ROWS, MAX_WHOLE_CELLS
from pgmfit.readers.file import File, check_allowance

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

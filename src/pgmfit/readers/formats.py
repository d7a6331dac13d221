"""What kind of file a table is in: by its first bytes, or else by its name."""

import re
from pathlib import Path

from pgmfit.core.errors import PgmfitError
from pgmfit.core.files import explained
from pgmfit.core.unpacking import PACKED_SUFFIXES, inner_suffix

PARQUET, WORKBOOK, ARFF, STATA, SPSS, TEXT = "Parquet", "a workbook", "ARFF", "a Stata file", "an SPSS file", "text"

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BY_SUFFIX = dict.fromkeys([".parquet", ".parq", ".pq"], PARQUET) | {".dta": STATA, ".sav": SPSS, ".zsav": SPSS}
_BY_CONTENT = {
    rb"PAR1\x15": PARQUET,
    rb"<stata_dta>": STATA,
    rb"\$FL[23]@": SPSS,
    rb"PK\x03\x04.*(xl/|opendocument\.spreadsheet)": WORKBOOK,
}
_NOT_READ = {
    rb"RD[XAB][23]\n|[XAB]\n\0\0\0[\2\3]": "an R data file; write it from R with write.csv",
    rb"ARROW1\0|FEA1": "a Feather file; pass pandas.read_feather(path)",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file; pass pandas.read_sas(path)",
    rb"\x80[\2-\5]": "a Python pickle; load it yourself if you trust it, and pass the frame",
    rb"\x93NUMPY": "a NumPy file; pass a DataFrame of numpy.load(path)",
    rb"\x89HDF|MATLAB \d": "an HDF5 or MATLAB file; load it, and pass a DataFrame",
    rb"SQLite format 3": "an SQLite database; pass pandas.read_sql(query, connection)",
    rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|\{\\rtf": "a document or a picture; save its table as CSV",
    rb"\xd0\xcf\x11\xe0": "an Office file; if it is a workbook, name it .xls",
    rb"PK\x03\x04": "a zip archive or an Office file; name it .zip or .xlsx, as it is",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed; end its name in .gz, .bz2, .xz or .zst, as it is",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON; pass pandas.read_json(path)",
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b)": "XML or HTML; pass pandas.read_xml or read_html",
}


def format_of(path: Path) -> str:
    with explained("read", path), path.open("rb") as file:
        start = file.read(2**12)
    for pattern, kind in _BY_CONTENT.items():
        if re.match(pattern, start, re.DOTALL) and path.suffix.lower() not in PACKED_SUFFIXES:
            return kind
    if path.suffix.lower() in _WORKBOOK_SUFFIXES and start.startswith((b"PK", b"\xd0\xcf")):
        return WORKBOOK
    is_arff = inner_suffix(path) == ".arff" or re.match(rb"(\s|%[^\r\n]*+)*+@relation\s", start, re.IGNORECASE)
    return ARFF if is_arff else _BY_SUFFIX.get(path.suffix.lower(), TEXT)


def check_is_text(path: Path, start: bytes) -> None:
    """Name a file for what it is, from its first unpacked bytes, if that is not a table in text."""
    packed = {pattern: f"{kind} inside an archive; unpack it" for pattern, kind in _BY_CONTENT.items()}
    if path.suffix.lower() in (".rds", ".rda", ".rdata"):  # these are compressed, without saying so
        start = b"RDX3\n"
    for pattern, advice in (packed | _NOT_READ).items():
        if re.match(pattern, start[: 2**12], re.DOTALL):
            raise PgmfitError(f"{path} is not a table that pgmfit reads. It is {advice}.")

"""A file's bytes, unpacked within a limit, and as UTF-8."""

import codecs
import lzma
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from pgmfit.core.errors import PgmfitError
from pgmfit.core.files import explained

PACKED_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "", ".zip": ""}
BLOCK_BYTES = 2**20

_FAILURES = (pa.ArrowException, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, NotImplementedError)
_USUAL_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def inner_suffix(path: Path) -> str:
    """The extension in lower case, under that of any compression."""
    return (Path(path.stem) if path.suffix.lower() in PACKED_SUFFIXES else path).suffix.lower()


@dataclass
class TextFile:
    path: Path
    most_bytes: int
    """What it may unpack to."""
    encoding: str | None = None
    """As the user gave it, or as it was found at the first byte that is not ASCII."""

    def blocks(self) -> Generator[bytes]:
        done = 0
        with explained("read", self.path, *_FAILURES), self._opened() as stream:
            while block := stream.read(BLOCK_BYTES):
                if (done := done + len(block)) > self.most_bytes:
                    raise PgmfitError(
                        f"{self.path} unpacks to more than the limit of {self.most_bytes:,} bytes for a file of its "
                        "size. If that is as it should be, unpack it first."
                    )
                yield block

    def utf8_blocks(self) -> Generator[bytes]:
        with closing(self.blocks()) as blocks:
            for block in blocks:
                if self.encoding or not block.isascii() or b"\0" in block:
                    yield from self._decoded(block, blocks)
                else:
                    yield block

    def text(self) -> str:
        return b"".join(self.utf8_blocks()).decode()

    def _decoded(self, first: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
        import chardet

        whole = (
            first if len(first) == BLOCK_BYTES or b"\0" in first else first + b"  "
        )  # or a last "é" would pass for cut UTF-8
        self.encoding = (
            self.encoding or chardet.detect(whole, max_bytes=len(whole), include_encodings=_USUAL_ENCODINGS)["encoding"]
        )
        if not self.encoding:
            raise PgmfitError(f"{self.path} is a binary file of a kind that pgmfit does not read, or is damaged.")
        try:
            for text in codecs.iterdecode(chain([first], rest), self.encoding):
                yield text.removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise PgmfitError(
                f"{self.path} is not all {self.encoding} text. Save it as UTF-8; for a table, "
                "File(path, encoding=...) names another encoding."
            ) from error

    def _opened(self) -> Any:
        suffix = self.path.suffix.lower()
        if suffix == ".xz":
            return lzma.open(self.path)
        if suffix == ".zip":
            with zipfile.ZipFile(self.path) as archive:
                names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1:] != "/"]
                if len(names) != 1:
                    raise PgmfitError(f"{self.path} holds {len(names)} files. Unpack it and give one.")
                return archive.open(names[0])
        file = self.path.open("rb")
        return pa.input_stream(file, PACKED_SUFFIXES[suffix]) if suffix in PACKED_SUFFIXES else file

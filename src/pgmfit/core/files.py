"""Files in and out: errors that name the file, atomic writes, and private scratch files."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import FilePath


def as_path(path: FilePath) -> Path:
    """A user's path, with `~` expanded."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise PgmfitError(f"Expected the path of a file, not this {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on Excel's "~$book.xlsx"


@contextmanager
def explained(verb: str, path: Path, *kinds: type[Exception]) -> Iterator[None]:
    """Turn a failure of the system, or of a library's reader, into an error that names the file."""
    kinds += (OSError, EOFError, UnicodeError)
    try:
        yield
    except PgmfitError:
        raise
    except kinds as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise PgmfitError(f"Cannot {verb} {path}: {reason}. Check the path and the file.") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that a failure leaves the old one as it was."""
    with explained("write", path):
        target = path.resolve()
        draft = target.with_name(f".pgmfit-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def temporary_space() -> Iterator[None]:
    """Turn a failure to write a temporary file into an error that names its folder."""
    try:
        yield
    except OSError as error:
        folder = tempfile.tempdir or os.environ.get("TMPDIR", "the system's folder")
        raise PgmfitError(
            f"Cannot write a temporary file in {folder}: {error.strerror or error}. Free some space there, or "
            "set TMPDIR to a folder on another disk."
        ) from error


@contextmanager
def scratch_file(suffix: str, content: bytes = b"") -> Iterator[str]:
    """A file for pyAgrum, which takes only paths. Only its owner can read it, and it is always deleted."""
    with ExitStack() as cleanup:
        with temporary_space():
            descriptor, name = tempfile.mkstemp(suffix, "pgmfit-")
            cleanup.callback(Path(name).unlink)
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
        yield name

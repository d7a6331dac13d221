"""The formats by their extensions, with the names and labels that each can hold."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.networks.formats import bif, dsl, gum, net, xdsl, xmlbif
from pgmfit.networks.formats.draft import IDENTIFIER, Draft
from pgmfit.networks.structure import Network, Structure


class Words(NamedTuple):
    """Patterns for the names and the labels that something can cope with."""

    names: str
    labels: str

    def first_misfit(self, structure: Structure) -> str | None:
        names, labels = (re.compile(pattern, re.DOTALL) for pattern in self)
        for name, states in zip(structure.names, structure.states):
            if not names.fullmatch(name):
                return f"the name {quote(name)}"
            for state in states:
                if not labels.fullmatch(state):
                    return f"the state {quote(state)} of {quote(name)}"
        return None


class Format(NamedTuple):
    suffix: str
    """The one that pyAgrum knows it by."""
    scan: Callable[[Any], Draft]
    from_bytes: bool
    write: Callable[[Network, str], str] | None = None
    holds: Words = Words(".*", ".*")
    others_read: Words = Words(".*", ".*")
    readers: str = ""


_ID = f"(?a:{IDENTIFIER.pattern})"
_GENIE_ID = "(?a:[A-Za-z]\\w*)"
_XML_TEXT = r"(?!\s)[^\x00-\x1f\ufffe\uffff]+(?<!\s)"
_NO_BIF_KEYWORD = f"(?!(?:{'|'.join(bif.KEYWORDS)})$)"
BIF = Format(
    ".bif",
    bif.scan,
    False,
    bif.write,
    others_read=Words(_NO_BIF_KEYWORD + _ID, _NO_BIF_KEYWORD + r"(?a:-?\d+|\d*[A-Za-z_][\w.-]*)"),
    readers="pyAgrum, pgmpy and bnlearn",
)
NET = Format(
    ".net",
    net.scan,
    False,
    net.write,
    Words(_ID, r"[ !#-\[\]-~]+"),
    Words(f"(?!(?:net|node|potential|data)$){_ID}", r"[^%(), ]+"),
    "pyAgrum and bnlearn",
)
XMLBIF = Format(".bifxml", xmlbif.scan, True, xmlbif.write, Words(_XML_TEXT, _XML_TEXT), readers="pyAgrum and pgmpy")
_FORMATS = {
    ".bif": BIF,
    ".bifxml": XMLBIF,
    ".xmlbif": XMLBIF,
    ".xml": XMLBIF,
    ".net": NET,
    ".dsl": Format(".dsl", dsl.scan, False, dsl.write, Words(_ID, _ID)),
    ".xdsl": Format(".xdsl", xdsl.scan, True, xdsl.write, Words(_GENIE_ID, _GENIE_ID)),
    ".jgum": Format(".jgum", gum.scan, True),
    ".bgum": Format(".bgum", gum.scan, True),
}
_FOREIGN = {
    (
        ".dne",
        ".dnet",
        ".neta",
    ): "a Netica file. Open it in GeNIe, which reads Netica's text files, and save it as .xdsl",
    (".rda", ".rds", ".rdata"): "an R file. In R, load it and call bnlearn::write.bif('network.bif', fitted)",
}


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _suffix(path: Path) -> str:
    return (Path(path.stem) if is_packed(path) else path).suffix.lower()


def is_network_file(path: Path) -> bool:
    return _suffix(path) in _FORMATS


def format_of(path: Path, suffix: str = "") -> Format:
    suffix = suffix or _suffix(path)
    for suffixes, advice in _FOREIGN.items():
        if suffix in suffixes:
            raise PgmfitError(f"{path} is {advice}.")
    if suffix not in _FORMATS:
        raise PgmfitError(
            f"{path} is not named as a network file. Its name must end in one of {listing(_FORMATS)}, "
            "with or without '.gz'."
        )
    return _FORMATS[suffix]


def alternatives(structure: Structure, tried: Format) -> str:
    """Which tools read this network from which other format."""
    able = [
        f"{form.readers} read it from {form.suffix}"
        for form in (XMLBIF, NET)
        if form is not tried
        and not form.holds.first_misfit(structure)
        and not form.others_read._replace(labels=".*").first_misfit(structure)
    ]
    return "; ".join(able) or "Rename it for them"

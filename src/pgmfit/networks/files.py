"""Loading and saving networks.

pyAgrum's readers refuse many valid files, accept broken ones, round to float32 and can crash. So a file is
first scanned and checked here. pyAgrum then reads a prepared copy with plain names, and the user's names
and float64 values go back into the network that it builds.
"""

import gzip
import re
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pyagrum as gum

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.files import as_path, decode, explained, scratch_file, write_atomically
from pgmfit.core.limits import MAX_NETWORK_FILE_BYTES
from pgmfit.core.types import FilePath
from pgmfit.networks.bayesnet import BayesNet
from pgmfit.networks.convert import as_bn, build, fill, network_of
from pgmfit.networks.formats import bif, dsl, net, xdsl, xmlbif
from pgmfit.networks.formats.draft import IDENTIFIER, Draft
from pgmfit.networks.structure import Network, Structure


class _Format(NamedTuple):
    scan: Callable[[str], Draft]
    write: Callable[[Network, str], str]
    reader: str
    names: re.Pattern[str]
    """The names that the format can hold."""
    labels: re.Pattern[str]


_ANY = re.compile(".*", re.DOTALL)
_XML_TEXT = re.compile(r"(?!\s)[^\x00-\x1f\ufffe\uffff]+(?<!\s)")
_XMLBIF = _Format(xmlbif.scan, xmlbif.write, "loadBIFXML", _XML_TEXT, _XML_TEXT)
_FORMATS = {
    ".bif": _Format(bif.scan, bif.write, "loadBIF", _ANY, _ANY),
    ".bifxml": _XMLBIF,
    ".xmlbif": _XMLBIF,
    ".xml": _XMLBIF,
    ".net": _Format(net.scan, net.write, "loadNET", IDENTIFIER, re.compile(r"[ !#-\[\]-~]+")),
    ".dsl": _Format(dsl.scan, dsl.write, "loadDSL", IDENTIFIER, IDENTIFIER),
    ".xdsl": _Format(xdsl.scan, xdsl.write, "loadXDSL", IDENTIFIER, re.compile(r"\w+")),
}
_MOST_NODES_READ = 500
_KEYWORDS = frozenset(["network", "variable", "probability", "property", "type", "discrete", "default", "table"])


def load_bn(path: FilePath) -> gum.BayesNet:
    """Read a network from a file.

    Parameters
    ----------
    path : str or path
        Ends in .bif, .bifxml, .xmlbif, .xml, .net, .dsl or .xdsl, in any letter case, with or
        without .gz.

    Returns
    -------
    BayesNet
        Names, the order of states and float64 values are as in the file. Rows within 0.001 of summing
        to 1 are renormalised. A file with no tables at all gives uniform ones.

    Examples
    --------
    >>> pf.load_bn(pf.datasets.path("asia.bif")).size()
    8
    """
    path = as_path(path)
    form = _format_of(path)
    with explained("read", path, zlib.error), gzip.open(path) if _is_packed(path) else path.open("rb") as file:
        raw = b""
        while len(raw) <= MAX_NETWORK_FILE_BYTES and (more := file.read(max(len(raw), 2**16))):
            raw += more
        if len(raw) > MAX_NETWORK_FILE_BYTES:
            raise PgmfitError(f"{path} is larger than the limit of {MAX_NETWORK_FILE_BYTES:,} bytes.")
        text = decode(raw)
    try:
        draft = form.scan(text)
        network = draft.network()
    except PgmfitError as error:
        raise PgmfitError(f"{path}: {error}") from None
    bn = _read_with_pyagrum(network, form) if _suits_the_readers(network.structure) else build(network)
    bn.setProperty("name", draft.title or "unknown")
    return bn


def save_bn(bn: gum.BayesNet, path: FilePath) -> None:
    """Write a network to a file, atomically and with every digit.

    Parameters
    ----------
    bn : BayesNet or Fit
    path : str or path
        With an extension that `load_bn` knows. BIF holds any name and label; the other formats
        refuse what they cannot hold, and leave an existing file as it was.

    Examples
    --------
    >>> pf.save_bn(pf.datasets.asia(), "asia.bif.gz")
    >>> pf.kl(pf.datasets.asia(), pf.load_bn("asia.bif.gz"))
    0.0
    """
    path = as_path(path)
    form = _format_of(path)
    network = network_of(bn)
    for name, states in zip(network.structure.names, network.structure.states):
        unfit = [f"the name {quote(name)}"] if not form.names.fullmatch(name) else []
        unfit += [f"the state {quote(s)} of {quote(name)}" for s in states if not form.labels.fullmatch(s)]
        if unfit:
            raise PgmfitError(f"The format of {path} cannot hold {unfit[0]}. Save as .bif, which can.")
    title = re.sub(r"^(?=\d)|\W", "_", as_bn(bn).propertyWithDefault("name", ""), flags=re.ASCII)
    content = form.write(network, title if title and title not in _KEYWORDS else "unknown").encode()
    write_atomically(path, gzip.compress(content, mtime=0) if _is_packed(path) else content)


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _suffix(path: Path) -> str:
    return (Path(path.stem) if _is_packed(path) else path).suffix.lower()


def is_network_file(path: Path) -> bool:
    return _suffix(path) in _FORMATS


def _format_of(path: Path) -> _Format:
    if not is_network_file(path):
        raise PgmfitError(
            f"{path} is not named as a network file. Its name must end in one of {listing(_FORMATS)}, "
            "with or without '.gz'."
        )
    return _FORMATS[_suffix(path)]


def _suits_the_readers(structure: Structure) -> bool:
    """They refuse a variable with one state and a path that is not ASCII, and take quadratic time in the nodes."""
    return min(structure.cards) > 1 and len(structure.cards) <= _MOST_NODES_READ and tempfile.gettempdir().isascii()


def _read_with_pyagrum(network: Network, form: _Format) -> gum.BayesNet:
    structure = network.structure
    plain = _plain(structure, keep=form.reader == "loadBIF")
    if form.reader == "loadBIF":
        text = bif.outline(plain)
    else:
        # All readers but the one for XDSL reverse the parents.
        step = 1 if form.reader == "loadXDSL" else -1
        mirrored = Structure(plain.names, plain.states, tuple(parents[::step] for parents in plain.parents))
        text = form.write(Network(mirrored, structure.uniform), "n")
    bn = BayesNet()
    with scratch_file(".txt", text.encode()) as prepared:
        getattr(bn, form.reader)(prepared)
    for alias, name, aliases, states in zip(plain.names, structure.names, plain.states, structure.states):
        if aliases != states:
            for old, new in zip(aliases, states):
                bn.changeVariableLabel(alias, old, new)
        if alias != name:
            bn.changeVariableName(alias, name)
    return fill(bn, structure, network.values)


def _plain(structure: Structure, *, keep: bool) -> Structure:
    """The structure with aliases, equal to none of its own words, for what a reader could mistake."""
    words = {*structure.names}.union(*structure.states)
    prefix = "x"
    while any(word.startswith(prefix) and word[len(prefix) :].isdigit() for word in words):
        prefix += "x"
    safe = {word for word in words - _KEYWORDS if word[:1].isalpha() and IDENTIFIER.fullmatch(word)}

    def aliases(group: tuple[str, ...]) -> tuple[str, ...]:
        return group if keep and safe.issuperset(group) else tuple([f"{prefix}{i}" for i in range(len(group))])

    return Structure(aliases(structure.names), tuple(map(aliases, structure.states)), structure.parents)

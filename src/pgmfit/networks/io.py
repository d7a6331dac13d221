"""Loading and saving networks.

pyAgrum's readers refuse many valid files, accept broken ones, round to float32 and can crash. So every file is
first scanned and checked here. pyAgrum then reads it too, wherever it safely can, for the kinds of variable,
descriptions and properties that it knows; the digits go back in by name.
"""

import gzip
import re
import warnings
from contextlib import nullcontext
from pathlib import Path

import pyagrum as gum

from pgmfit.core.errors import PgmfitError, PortabilityWarning
from pgmfit.core.files import as_path, explained, scratch_file, write_atomically
from pgmfit.core.limits import MAX_NETWORK_FILE_BYTES, MAX_NETWORK_GROWTH, MIN_NETWORK_ALLOWANCE
from pgmfit.core.types import FilePath
from pgmfit.core.unpacking import TextFile
from pgmfit.networks.bins import bins_of, variable_of
from pgmfit.networks.convert import as_bn, build, filled_copy, network_of, structure_of
from pgmfit.networks.declared import NOTE
from pgmfit.networks.formats import bif
from pgmfit.networks.formats.catalogue import BIF, XMLBIF, Format, alternatives, format_of, is_packed
from pgmfit.networks.formats.draft import Draft
from pgmfit.networks.gates import dense
from pgmfit.networks.structure import Network, Structure

_PYAGRUM_BYTES = 2**17
_PYAGRUM_NODES = 500
"""pyAgrum's readers take time quadratic in the nodes, and overflow their stack on a long list."""
_NOT_FOR_PYAGRUM = (".dsl", ".xdsl")
"""It reverses the parents of XDSL, and both readers can crash on a valid file."""


def load_bn(path: FilePath) -> gum.BayesNet:
    """Read a network from a file.

    Parameters
    ----------
    path : str or path
        Ends in .bif, .bifxml, .xmlbif, .xml, .net, .dsl, .xdsl, .jgum or .bgum, in any letter case, with or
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
    form = format_of(path)
    with explained("read", path):
        size = path.stat().st_size
    if size > MAX_NETWORK_FILE_BYTES:
        raise PgmfitError(f"{path} is larger than the limit of {MAX_NETWORK_FILE_BYTES:,} bytes.")
    file = TextFile(path, min(max(MIN_NETWORK_ALLOWANCE, MAX_NETWORK_GROWTH * size), MAX_NETWORK_FILE_BYTES))
    raw = b"".join(file.blocks())
    if re.match(rb"\s*// ~->\[DNET", raw):
        format_of(path, ".dne")
    if form is BIF and re.match(rb"(\xef\xbb\xbf)?\s*<", raw):
        form = XMLBIF
    content = raw if form.from_bytes else file.text()
    try:
        draft = form.scan(content)
        network = draft.network()
    except PgmfitError as error:
        raise PgmfitError(f"{path}: {error}") from None
    bn = _assembled(network, draft, _read_by_pyagrum(path, raw, form, network.structure))
    bn.setProperty("name", draft.title if draft.title and draft.title.isprintable() else "unknown")
    if draft.note:
        bn.setProperty(NOTE, draft.note)
    return bn


def _read_by_pyagrum(path: Path, raw: bytes, form: Format, structure: Structure) -> gum.BayesNet | None:
    if (
        len(raw) > _PYAGRUM_BYTES
        or len(structure.names) > _PYAGRUM_NODES
        or not (raw.isascii() or form.suffix == ".bgum")
    ):
        return None
    if form.suffix in _NOT_FOR_PYAGRUM:
        return None
    can_open = str(path).isascii() and path.suffix.lower() == form.suffix
    with nullcontext(str(path)) if can_open else scratch_file(form.suffix, raw) as name:
        try:
            return gum.loadBN(name)
        except Exception:  # its refusals come as any kind, even as a bare Exception
            return None


def _assembled(network: Network, draft: Draft, theirs: gum.BayesNet | None) -> gum.BayesNet:
    """PyAgrum's network with our digits; or, as far as it misread the file, ours with what it read right."""
    structure, variables, properties = network.structure, dict(draft.variables), {}
    if theirs is not None and theirs.size():
        is_plain = not (variables or draft.declared or any(map(bins_of, structure.states)))
        if is_plain and structure_of(theirs) == structure:
            return filled_copy(theirs, structure, network.values)
        properties = {key: theirs.property(key) for key in theirs.properties()}
        for node, name in theirs:
            variable = theirs.variable(node)
            lost_bins = variable.varType() == gum.VarType_LABELIZED and bins_of(variable.labels())
            if list(variable.labels()) == draft.states.get(name) and not lost_bins:
                variables[name] = variable
    plain = map(variable_of, structure.names, structure.states)
    bn = build(
        network, [variables.get(name, variable) for name, variable in zip(structure.names, plain)], (), draft.declared
    )
    for key, value in properties.items():
        bn.setProperty(key, value)
    return bn


def save_bn(bn: gum.BayesNet, path: FilePath) -> None:
    """Write a network to a file, atomically and with every digit.

    Parameters
    ----------
    bn : BayesNet or Fit
    path : str or path
        With an extension that `load_bn` knows, other than pyAgrum's own two. BIF holds any name and label; the other
        formats refuse what they cannot hold, and leave an existing file as it was. A `PortabilityWarning` says
        if other tools will not read the file.

    Examples
    --------
    >>> pf.save_bn(pf.datasets.asia(), "asia.bif.gz")
    >>> pf.kl(pf.datasets.asia(), pf.load_bn("asia.bif.gz"))
    0.0
    """
    path = as_path(path)
    form = format_of(path)
    network = dense(network_of(bn))
    if form.write is None:
        raise PgmfitError(f"pgmfit reads {form.suffix} but does not write it. Save as .bif, or use pyagrum.saveBN.")
    if misfit := form.holds.first_misfit(network.structure):
        raise PgmfitError(f"The format of {path} cannot hold {misfit}. Save as .bif, which can.")
    title = re.sub(r"^(?=[\d_])", "n", re.sub(r"\W", "_", as_bn(bn).propertyWithDefault("name", ""), flags=re.ASCII))
    content = form.write(network, title if title and title not in bif.KEYWORDS else "unknown").encode()
    write_atomically(path, gzip.compress(content, mtime=0) if is_packed(path) else content)
    if misfit := form.others_read.first_misfit(network.structure):
        warnings.warn(
            f"{path} is saved whole, but pyAgrum, pgmpy or bnlearn cannot read {misfit} in it. "
            f"{alternatives(network.structure, form)}.",
            PortabilityWarning,
            stacklevel=2,
        )

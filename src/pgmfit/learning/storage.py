"""The file that a fit is saved in, and its earlier versions. docs/reference.md describes the format."""

import hashlib
import json
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyagrum as gum

from pgmfit.core.errors import ConvergenceWarning, PgmfitError
from pgmfit.networks.records import from_record, to_record
from pgmfit.networks.structure import Network
from pgmfit.nodes.priors import prior_from_record, pseudo_counts

T = TypeVar("T")

FORMAT = "pgmfit-fit"
VERSION = 2

_NODES_IN_ORDER = 8
"""Up to this many nodes, `BNLearner` returns parents in the template's order."""


def dumps(record: dict[str, Any]) -> bytes:
    content = _as_json(record)
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "sha256": "{_sha(content)}", "fit": {content}}}\n'.encode()


def loads(raw: bytes, origin: str, build: Callable[[dict[str, Any]], T]) -> T:
    try:
        document = json.loads(raw)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it does not start as one")
        version = document["version"]
        if version <= VERSION and (version < 1 or document["sha256"] != _sha(_as_json(document["fit"]))):
            raise ValueError("its content does not match its version and checksum")
        if version <= VERSION:
            return build(migrated(version, document["fit"], origin))
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError, gum.GumException) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise PgmfitError(f"{origin} is damaged or is not a saved fit: {reason}. Save the fit again.") from None
    raise _too_new(origin, version)


def migrated(version: int, record: dict[str, Any], origin: str) -> dict[str, Any]:
    if version > VERSION:
        raise _too_new(origin, version)
    return _from_version_1(record, origin) if version == 1 else record


def _too_new(origin: str, version: int) -> PgmfitError:
    return PgmfitError(f"{origin} has format version {version}, and this pgmfit reads up to {VERSION}. Upgrade pgmfit.")


def _as_json(record: dict[str, Any]) -> str:
    return json.dumps(record, sort_keys=True, allow_nan=False, default=lambda array: array.tolist())


def _sha(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _from_version_1(record: dict[str, Any], origin: str) -> dict[str, Any]:
    """Version 1 could hold `BNLearner`'s tables with their parents mixed up."""
    record = record | {"kind": "network", "unused_counts": None, "models": {}}
    (structure, tables), details = from_record(record["network"])
    counts, prior = np.array(record["counts"]), prior_from_record(record["prior"])
    if record["engine"] == "pyagrum" and len(structure.names) > _NODES_IN_ORDER:
        if record["n_iter"]:
            warnings.warn(
                f"{origin} was fitted by pgmfit 0.1.0 with gaps and engine='pyagrum', whose EM went astray on "
                "networks of this size. Its numbers cannot be mended without the rows: fit them again.",
                ConvergenceWarning,
                stacklevel=5,
            )
            record |= {"converged": False, "gaps_measured": False}
        elif prior != "auto":
            is_fixed = structure.per_cell([name in record["fixed"] for name in structure.names])
            right = np.where(is_fixed, tables, structure.normalised(counts + pseudo_counts(prior, structure, counts)))
            if not np.allclose(right, tables, rtol=0, atol=1e-12):
                record["network"] = to_record(Network(structure, right), details)
    if not record["gaps_measured"]:  # it recorded the complete families alone
        record["effective_cases"] = structure.row_totals(counts)
    return record

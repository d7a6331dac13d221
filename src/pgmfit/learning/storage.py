"""The file that a fit is saved in, and its earlier versions. docs/reference.md describes the format."""

import hashlib
import json
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyagrum as gum

from pgmfit.core.errors import ConvergenceWarning, PgmfitError, UnknownModelError
from pgmfit.learning.kept import MOST_PATTERNS
from pgmfit.networks.records import from_record, to_record
from pgmfit.networks.structure import Network, Structure
from pgmfit.nodes.nodes import Nodes
from pgmfit.nodes.priors import prior_from_record, pseudo_counts

T = TypeVar("T")

FORMAT = "pgmfit-fit"
VERSION = 4

_NEW_IN_VERSION_2: dict[str, Any] = {
    "kind": "network",
    "models": {},
    "squares": 0.0,
    **dict.fromkeys(["approximate", "rows_left_out", "started"], False),
    **dict.fromkeys(["gap_patterns", "seen_beside_gaps", "missed", "never_shown"], ()),
    **dict.fromkeys(["covariance_root", "inflation", "log_likelihood", "rows", "starts", "unused_counts"]),
    **dict.fromkeys(["optima", "survey_sums"]),
}
_NEW_IN_VERSION_3: dict[str, Any] = {
    "rows_left_out": False,
    "gap_patterns": (),
    **dict.fromkeys(["rows", "complete", "inflation", "saturated"]),
}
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
    except UnknownModelError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError, gum.GumException) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise PgmfitError(f"{origin} is damaged or is not a saved fit: {reason}. Save the fit again.") from None
    raise _too_new(origin, version)


def migrated(version: int, record: dict[str, Any], origin: str) -> dict[str, Any]:
    if version > VERSION:
        raise _too_new(origin, version)
    record = _from_version_1(record, origin) if version == 1 else record
    if version == 3 and record["kind"] == "clg":  # a bare factor was measured from its first configuration
        return record | {"latent": [(own, 0) if isinstance(own, int) else own for own in record["latent"]]}
    return record | _NEW_IN_VERSION_3 if version < 3 and record["kind"] == "gaussian" else record


def _too_new(origin: str, version: int) -> PgmfitError:
    return PgmfitError(f"{origin} has format version {version}, and this pgmfit reads up to {VERSION}. Upgrade pgmfit.")


def _as_json(record: dict[str, Any]) -> str:
    return json.dumps(record, sort_keys=True, allow_nan=False, default=lambda array: array.tolist())


def _sha(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _from_version_1(record: dict[str, Any], origin: str) -> dict[str, Any]:
    """Version 1 could hold `BNLearner`'s tables with their parents mixed up, and intervals that did not cover."""
    (structure, tables), details = from_record(record["network"])
    record = record | _NEW_IN_VERSION_2 | _gaps_of_version_1(record, structure)
    weighted = record["weight_column"] is not None or record["weight"] != record["n_rows"]
    record["weight_kind"] = "cases" if weighted else None
    counts, prior = np.array(record["counts"]), prior_from_record(record["prior"])
    if record["engine"] == "pyagrum" and len(structure.names) > _NODES_IN_ORDER:
        if record["n_iter"]:
            warnings.warn(
                f"{origin} was fitted by pgmfit 0.1.0 with gaps and engine='pyagrum', whose EM went astray on "
                "networks of this size. Its numbers cannot be mended without the rows: fit them again.",
                ConvergenceWarning,
                stacklevel=5,
            )
            record |= {"converged": False, "effective_cases": None, "log_likelihood": "nan"}
        elif prior != "auto":
            is_fixed = structure.per_cell([name in record["fixed"] for name in structure.names])
            right = np.where(
                is_fixed, tables, structure.normalised(counts + pseudo_counts(prior, Nodes(structure), counts))
            )
            if not np.allclose(right, tables, rtol=0, atol=1e-12):
                record["network"] = to_record(Network(structure, right), details)
    return record


def _gaps_of_version_1(record: dict[str, Any], structure: Structure) -> dict[str, Any]:
    counts, shares = np.array(record["counts"]), np.array(record["gaps"]) / record["n_rows"]
    if np.array_equal(counts, record["observed_counts"]):
        return {}
    telling = record["weight"] - record["blank_weight"]
    was_updated = not np.allclose(structure.table_sums(counts), telling, rtol=1e-6)  # that scaled the counts down
    # It kept only each variable's share of gaps, so the patterns are drawn from those.
    masks = np.random.default_rng(0).random((MOST_PATTERNS, len(shares))) < shares
    return {
        "missed": np.flatnonzero(shares).tolist(),
        "never_shown": np.flatnonzero(shares == 1).tolist(),
        "rows_left_out": True,
        "approximate": was_updated,
        "effective_cases": record["effective_cases"] if record["gaps_measured"] and shares.max() < 1 else None,
        "log_likelihood": repr(record["trace"][-1]) if record["prior"] is None and not was_updated else "nan",
        "gap_patterns": [(np.flatnonzero(mask).tolist(), telling / MOST_PATTERNS) for mask in masks],
    }

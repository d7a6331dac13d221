"""The file that `Fit.save` writes. docs/reference.md describes the format."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pyagrum as gum

from pgmfit.core.errors import PgmfitError
from pgmfit.learning.estimate import Estimate, Settings
from pgmfit.learning.migration import from_version_1
from pgmfit.learning.priors import BDeu, Expert, Prior, Smoothing, checked_prior
from pgmfit.learning.state import State
from pgmfit.learning.tally import Tally
from pgmfit.networks.records import Details, from_record, to_record
from pgmfit.networks.structure import Network, checked_network

FORMAT = "pgmfit-fit"
VERSION = 2

_TALLY_SCALARS = ("n_rows", "weight", "blank_weight", "empty_rows", "engine", "unused_counts")


def dumps(state: State, details: Details) -> bytes:
    settings, tally, result = state.settings, state.tally, state.estimate
    names = settings.structure.names
    content = {
        "network": to_record(Network(settings.structure, result.tables), details),
        "prior": _prior_record(settings.prior),
        "fixed": [names[node] for node in settings.fixed],
        "hidden": [names[node] for node in settings.hidden],
        "tol": settings.tol,
        "max_iter": settings.max_iter,
        "weight_column": settings.weight_column,
        **{key: getattr(tally, key) for key in _TALLY_SCALARS},
        "gaps": tally.gaps.tolist(),
        "observed_counts": tally.observed.tolist(),
        "counts": result.counts.tolist(),
        "effective_cases": state.cases.tolist(),
        "gaps_measured": state.measured,
        "converged": result.converged,
        "n_iter": result.n_iter,
        "trace": list(result.trace),
    }
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(content), "fit": content}
    return json.dumps(document, allow_nan=False).encode() + b"\n"


def loads(raw: bytes, origin: str) -> tuple[State, Details]:
    try:
        document = json.loads(raw)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it does not start as one")
        if document["version"] <= VERSION:
            if document["version"] < 1 or document["sha256"] != _checksum(document["fit"]):
                raise ValueError("its content does not match its version and checksum")
            state, details = _state({"unused_counts": None} | document["fit"])
            return (from_version_1(state, origin) if document["version"] == 1 else state), details
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError, gum.GumException) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise PgmfitError(f"{origin} is damaged or is not a saved fit: {reason}. Save the fit again.") from None
    raise PgmfitError(
        f"{origin} has format version {document['version']}, which is newer than this pgmfit's {VERSION}. "
        "Upgrade pgmfit."
    )


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _state(content: dict[str, Any]) -> tuple[State, Details]:
    (structure, tables), details = from_record(content["network"])
    checked_network(structure, tables)
    observed, counts, cases = (
        np.array(content[key], float).reshape(structure.size)
        for key in ("observed_counts", "counts", "effective_cases")
    )
    settings = Settings(
        structure,
        checked_prior(_prior(content["prior"]), structure),
        structure.nodes(content["fixed"]),
        structure.nodes(content["hidden"]),
        content["tol"],
        content["max_iter"],
        content["weight_column"],
    )
    gaps = np.array(content["gaps"], int).reshape(len(structure.names))
    tally = Tally(observed, gaps, **{key: content[key] for key in _TALLY_SCALARS})
    result = Estimate(tables, counts, content["converged"], content["n_iter"], tuple(content["trace"]))
    return State(settings, tally, result, cases, None, content["gaps_measured"]), details


def _prior_record(prior: Prior) -> Any:
    if isinstance(prior, Expert):
        return {"kind": "Expert", "weight": prior.weight, "network": to_record(prior.network, Details.of(prior.bn))}
    return {"kind": type(prior).__name__, **asdict(prior)} if isinstance(prior, Smoothing | BDeu) else prior


def _prior(record: Any) -> Any:
    match record:
        case {"kind": "Expert"}:
            network, details = from_record(record["network"])
            return Expert(details.build(network), record["weight"])
        case {"kind": "Smoothing"}:
            return Smoothing(record["count"])
        case {"kind": "BDeu"}:
            return BDeu(record["size"])
    return record

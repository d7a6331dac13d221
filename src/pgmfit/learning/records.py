"""A network's fit as plain values and arrays, for its file and its pickle."""

from dataclasses import replace
from typing import Any

import numpy as np

from pgmfit.core.errors import UnknownModelError, quote
from pgmfit.learning.gaps import Counts
from pgmfit.learning.kept import gathered, keep_rows
from pgmfit.learning.network import NetworkModel
from pgmfit.learning.table_information import ROOT_DIGITS
from pgmfit.learning.uncertainty import Measured
from pgmfit.networks.records import Details, from_record, to_record
from pgmfit.networks.structure import Network, Structure, checked_network
from pgmfit.nodes.model import NodeKind
from pgmfit.nodes.options import declared_nodes
from pgmfit.nodes.priors import prior_from_record, prior_record
from pgmfit.readers.scan import Kept, Spool
from pgmfit.rows.forced import states_of

Record = dict[str, Any]


def model_record(model: NetworkModel, details: Details) -> Record:
    names = model.structure.names
    return {
        "network": to_record(model.network, details),
        "prior": prior_record(model.prior),
        "fixed": [names[node] for node in model.nodes.fixed],
        "hidden": [names[node] for node in model.hidden],
        "models": {names[node]: [type(kind).__name__, vars(kind)] for node, kind in model.nodes.models.items()},
        "zeros": {names[node]: np.flatnonzero(cells) for node, cells in model.nodes.zeros.items()},
        "tied": [[names[node] for node in group] for group in model.nodes.tied],
        "forced": model.forced and model.forced.given,
        "started": model.start is not None,
        "starts": model.starts,
        "tol": model.tol,
        "max_iter": model.max_iter,
    }


def model_from(record: Record) -> tuple[NetworkModel, Details]:
    (structure, tables), details = from_record(record["network"])
    checked_network(structure, tables)
    if unknown := [kind for kind, _ in record["models"].values() if kind not in NodeKind.kinds]:
        raise UnknownModelError(
            f"The fit uses the node model {quote(unknown[0])}. Import its class, then open it again."
        )
    model = NetworkModel(declared_nodes(Network(structure, tables), details.declared), tables).configured(
        models={name: NodeKind.kinds[kind](**fields) for name, (kind, fields) in record["models"].items()}
    )
    # Without a prior the fitted tables may have more zeros than were kept.
    kept = {structure.node(name): cells for name, cells in record.get("zeros", {}).items()}
    zeros = {node: np.isin(np.arange(structure.sizes[node]), cells) for node, cells in kept.items()}
    model = replace(model, nodes=replace(model.nodes, zeros=zeros)).configured(
        prior=prior_from_record(record["prior"]),
        **{key: record.get(key) for key in ("tied", "forced")},
        **{key: record[key] for key in ("fixed", "hidden", "starts", "tol", "max_iter")},
    )
    return replace(model, values=tables, start=tables if record["started"] else None), details


def counts_record(counts: Counts) -> Record:
    survey_sums = [counts.squares, counts.weights, counts.observed_squares]
    return {
        "engine": counts.engine,
        "observed_counts": counts.observed,
        "gaps": counts.gaps,
        "blank_weight": counts.blank_weight,
        "seen_beside_gaps": sorted(counts.seen_beside_gaps),
        "gap_patterns": counts.patterns,
        "missed": sorted(counts.missed),
        "never_shown": sorted(counts.never_shown),
        "forced_weights": counts.forced,
        "survey_sums": np.array(survey_sums) if np.any(counts.weights) else None,
    }


def counts_from(record: Record, structure: Structure) -> Counts:
    survey_sums = record["survey_sums"]
    squares, weights, observed_squares = np.array((0, 0, 0) if survey_sums is None else survey_sums, float)
    return Counts(
        np.array(record["observed_counts"], float).reshape(structure.size),
        np.array(record["gaps"], int).reshape(len(structure.names)),
        record["engine"],
        record["blank_weight"],
        frozenset(map(tuple, record["seen_beside_gaps"])),
        patterns=[(list(missing), weight) for missing, weight in record["gap_patterns"]],
        missed=frozenset(record["missed"]),
        never_shown=frozenset(record["never_shown"]),
        squares=squares,
        weights=weights,
        observed_squares=observed_squares,
        forced=np.array(record.get("forced_weights", 0), float),
    )


def measured_record(measured: Measured) -> Record:
    root = measured.root
    triangle = None if root is None else np.rint(root[np.tri(len(root), dtype=bool)] * 10**ROOT_DIGITS).astype(int)
    return {
        "effective_cases": measured.cases,
        "inflation": measured.inflation,
        "covariance_root": triangle,
        "optima": measured.optima,
    }


def measured_from(record: Record) -> Measured:
    cases, inflation, triangle, optima = (
        None if record[key] is None else np.array(record[key], float)
        for key in ("effective_cases", "inflation", "covariance_root", "optima")
    )
    if triangle is None or inflation is None:
        return Measured(cases, inflation, None, optima)
    root, (rows, columns) = np.empty((len(inflation),) * 2), np.tril_indices(len(inflation))
    root[rows, columns] = root[columns, rows] = triangle / 10**ROOT_DIGITS
    return Measured(cases, inflation, root, optima)


def rows_record(kept: Kept) -> Record:
    codes, weights, squares = gathered(kept)
    return {"codes": codes.T, "weights": weights, "squares": squares}


def rows_from(record: Record, structure: Structure) -> Kept:
    codes = np.array(record["codes"], structure.code_type).reshape(-1, len(structure.names))
    if (states_of(codes) >= structure.cards).any():
        raise ValueError("a row names a state that the network does not have")
    squares = None if record["squares"] is None else np.array(record["squares"], float)
    rows = keep_rows(structure, codes.T.copy(), np.array(record["weights"], float), squares, lambda _: "a saved row")
    return Kept.of(Spool(rows))

"""A mixed fit as plain values and arrays, for its file and its pickle."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.types import Floats
from pgmfit.gaussian.records import moments_from, moments_record
from pgmfit.learning.records import counts_from, counts_record
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.layout import Layout, checked_layout
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.sums import MixedSums
from pgmfit.networks.structure import checked_network
from pgmfit.nodes.priors import prior_from_record, prior_record

Record = dict[str, Any]


def model_record(model: MixedModel) -> Record:
    layout, tables, regressions = model.layout, model.tables, model.regressions
    states = dict(zip(layout.discrete.names, layout.discrete.states))
    return {
        "nodes": [
            {"name": name, "parents": parents, "states": states.get(name)}
            for name, parents in layout.parents_by_name().items()
        ],
        "tables": tables.values,
        "anchors": np.concatenate(regressions.anchors, axis=None),
        "theta": regressions.theta,
        "latent": sorted(regressions.latent.items()),
        "hidden": [model.variables.names[node] for node in model.hidden],
        "prior": prior_record(tables.prior),
        **{key: getattr(tables, key) for key in ("starts", "tol", "max_iter")},
    }


def model_from(record: Record) -> MixedModel:
    nodes = record["nodes"]
    layout = checked_layout(
        {n["name"]: n["states"] for n in nodes if n["states"]}, {n["name"]: n["parents"] for n in nodes}
    )
    model = MixedModel.of(layout).configured(
        prior=prior_from_record(record["prior"]),
        **{key: record[key] for key in ("hidden", "starts", "tol", "max_iter")},
    )
    values = floats(record["tables"], layout.discrete.size)
    checked_network(layout.discrete, values)
    theta = floats(record["theta"], layout.starts(1)[-1])
    regressions = Regressions(layout, _anchors(record["anchors"], layout), theta, dict(record["latent"]))
    return replace(model, tables=replace(model.tables, values=values), regressions=regressions)


def sums_record(sums: MixedSums) -> Record:
    return {
        "counts": counts_record(sums.counts),
        "anchors": np.concatenate([grams.anchors for grams in sums.known], axis=None),
        "products": np.concatenate([grams.raw for grams in sums.known], axis=None),
        "squares": np.concatenate(sums.squares),
        "strays": [sums.strays.anchors, sums.strays.raw],
        "gaps": sums.gaps,
        "shown": sums.shown,
        "complete": sums.complete and moments_record(sums.complete),
        "gap_patterns": sums.patterns,
    }


def sums_from(record: Record, layout: Layout) -> MixedSums:
    size, raws = len(layout.names), layout.split(floats(record["products"], layout.starts(2)[-1]), 2)
    return MixedSums(
        counts_from(record["counts"], layout.discrete),
        list(map(Grams, _anchors(record["anchors"], layout), raws)),
        np.split(floats(record["squares"], layout.starts(0)[-1]), layout.starts(0)[1:-1]),
        Grams(floats(record["strays"][0], size, 1), floats(record["strays"][1], size, 2, 2)),
        floats(record["gaps"], size).astype(int),
        floats(record["shown"], size).astype(int),
        record["complete"] and moments_from(record["complete"], pd.Index(layout.names)),
        [(list(missing), weight) for missing, weight in record["gap_patterns"]],
    )


def floats(values: Any, *shape: int) -> Floats:
    return np.array(values, float).reshape(shape)


def _anchors(flat: Any, layout: Layout) -> list[Floats]:
    starts = layout.starts(1, 0)
    return [
        part.reshape(band.members.shape)
        for part, band in zip(np.split(floats(flat, starts[-1]), starts[1:-1]), layout.bands)
    ]

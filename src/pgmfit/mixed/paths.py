"""What is particular to path models, whose nodes are all continuous: the saturated model, and pyAgrum's class."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.errors import NoEstimateError, PgmfitError, listing
from pgmfit.core.limits import MAX_SATURATED_VARIABLES
from pgmfit.core.types import Floats, Ints
from pgmfit.gaussian.deviance import LOST_ROWS, SINGULAR_SAMPLE, Saturated
from pgmfit.gaussian.gaps import GappyRows, kept_rows
from pgmfit.gaussian.moments import Moments
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.rows import MixedRows
from pgmfit.mixed.uncertainty import MixedUncertainty
from pgmfit.rows.codes import state_named


def saturated(uncertainty: MixedUncertainty) -> Saturated:
    """Of the variables that were observed."""
    layout, statistics = uncertainty.model.layout, uncertainty.statistics
    complete: Moments | None = statistics.sums.complete
    if layout.variables.n_discrete:
        return Saturated(math.nan, "the test needs all nodes to be continuous")
    if complete is None:
        return Saturated(math.nan, f"the test takes at most {MAX_SATURATED_VARIABLES:,} variables")
    if not statistics.sums.gaps.any():
        try:
            return Saturated.of_sample(complete.sample())
        except NoEstimateError:
            return Saturated(math.nan, SINGULAR_SAMPLE)
    if statistics.rows_lost:
        return Saturated(math.nan, LOST_ROWS)
    if uncertainty.ridges.cells.any() and uncertainty.ridges.directions is None:
        return Saturated(math.nan, "its degrees of freedom are not known")
    shown = np.flatnonzero(statistics.sums.shown)
    names = tuple(layout.names[node] for node in shown)
    if statistics.sums.latent:
        complete = Moments.of(np.zeros((0, len(names))), pd.Index(names))
    kept = statistics.kept.mapped(partial(_observed, shown, names, bool(statistics.sums.latent)))
    return Saturated.of_rows(replace(statistics, sums=complete, kept=kept))


def _observed(shown: Ints, names: tuple[str, ...], has_latent: bool, item: MixedRows) -> list[GappyRows]:
    """Under survey weights, complete rows are both kept and summed; unless a factor leaves no row complete."""
    return list(kept_rows(item.rows[shown], item.weights, None if has_latent else item.squares, names))


def degrees_of_freedom(uncertainty: MixedUncertainty) -> int | None:
    model, directions = uncertainty.model, uncertainty.ridges.directions
    if model.variables.n_discrete:
        return None
    size = len(model.layout.names) - len(model.regressions.latent)
    return size * (size + 3) // 2 - model.n_parameters + (0 if directions is None else len(directions))


def earlier_neighbours(model: MixedModel, dof: int) -> Floats:
    """How many variables have 0, 1, 2, ... parents. Factors are taken for a graph that spends as many, evenly."""
    size = len(model.layout.names) - len(model.regressions.latent)
    if not model.regressions.latent:
        return np.bincount(list(map(len, model.layout.parents)), minlength=size).astype(float)
    arcs = np.sort(np.concatenate([np.arange(node) + node / size for node in range(size)]))[
        : size * (size - 1) // 2 - dof
    ]
    return np.bincount(np.bincount(np.rint(arcs % 1 * size).astype(int), minlength=size), minlength=size).astype(float)


def to_clg(model: MixedModel, given: Mapping[Any, Any]) -> Any:
    from pyagrum import clg

    layout, structure = model.layout, model.layout.discrete
    codes = np.full((len(structure.names), 1), -1, structure.code_type)
    for name, label in given.items():
        codes[structure.node(name)] = state_named(structure, structure.node(name), label)
    if lacking := sorted({structure.names[i] for switches in layout.switches for i in switches if codes[i, 0] < 0}):
        raise PgmfitError(f"pyAgrum's CLG has no discrete nodes. Give a label for {listing(lacking)}, in given=.")
    network, reported, slopes = clg.CLG(), layout.split(model.regressions.reported(), 1), []
    for node, name in enumerate(layout.names):
        (band, span), configs = layout.places[node], layout.configs(layout.switches[node], codes)
        intercept, *own, variance = reported[band][span][0 if configs is None else configs[0]].tolist()
        network.add(clg.GaussianVariable(name, intercept, math.sqrt(variance)))
        slopes += [(layout.names[parent], name, slope) for parent, slope in zip(layout.parents[node], own) if slope]
    for arc in slopes:
        network.addArc(*arc)
    return network

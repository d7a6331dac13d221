"""Bringing a mixed fit's statistics into a form that others can be added to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, RowsLostError, listing, quote
from pgmfit.core.types import Floats, Ints
from pgmfit.gaussian.kept import gathered
from pgmfit.learning import merging
from pgmfit.learning.kept import gap_patterns
from pgmfit.learning.model import Statistics
from pgmfit.learning.uncertainty import KEEP_ROWS
from pgmfit.mixed.grams import Grams
from pgmfit.mixed.layout import Layout, checked_layout
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.problem import of_tables
from pgmfit.mixed.rows import kept_rows
from pgmfit.mixed.sums import MixedSums
from pgmfit.readers.scan import Kept, Spool


def never_shown(layout: Layout, sums: MixedSums) -> set[str]:
    return {*(layout.discrete.names[i] for i in sums.counts.unobserved), *(layout.names[i] for i in sums.latent)}


def with_stand_ins(model: MixedModel, statistics: Statistics, expected: Floats, absent: set[str]) -> Statistics:
    """If the rows with gaps are lost, EM's sums stand in for them. The other rows lack the `absent` variables."""
    layout, sums = model.layout, statistics.sums
    if not statistics.rows_lost:
        return statistics
    if settled := never_shown(layout, sums) - absent:
        raise RowsLostError(
            f"A fit that has lost its rows gave {listing(sorted(settled))} a meaning of its own, which cannot be "
            f"matched with that of other rows. {KEEP_ROWS}"
        )
    counts, raw = np.split(expected / statistics.scale, [layout.discrete.size])
    known = list(map(Grams, model.regressions.anchors, layout.split(raw, 2)))
    sums = replace(
        sums,
        counts=replace(sums.counts, stand_ins=np.maximum(counts - sums.counts.observed, 0)),
        known=known,
        squares=[units * grams.n * (own > 0) for units, grams, own in zip(sums.units(), known, sums.squares)],
        strays=Grams.empty(len(layout.names), 1),
        patterns=gap_patterns(statistics),
    )
    return replace(statistics, sums=sums, kept=Kept(), n_open=0, unkept=True)


def union(first: Layout, second: Layout) -> Layout:
    """The layout that holds both. Each may lack some of the other's states."""
    checks.same_variables(first.shown, second.shown, "fits")
    checks.same_variables(first.names, second.names, "fits' continuous parts")
    parents, others = first.parents_by_name(), second.parents_by_name()
    for name in (name for name in parents if {*parents[name]} != {*others[name]}):
        raise PgmfitError(
            f"{quote(name)} has the parents [{listing(parents[name])}] in one fit and [{listing(others[name])}] in the "
            "other. Fit the same arcs at each site."
        )
    whole = merging.union(first.discrete, second.discrete) if first.variables.n_discrete else first.discrete
    return checked_layout(dict(zip(whole.names, whole.states)), parents)


def embedded(statistics: Statistics, own: Layout, whole: Layout) -> Statistics:
    """The statistics in a layout that has the same variables and arcs, and all their states."""
    if own == whole:
        return statistics
    sums, shift, kept = statistics.sums, whole.variables.n_discrete, Kept()
    order = np.array([own.variables.index[name] for name in whole.variables.names])
    states = [np.array([*map(labels.index, own.discrete.states[i])]) for i, labels in zip(order, whole.discrete.states)]
    if statistics.kept:
        rows, weights, squares = gathered(statistics.kept)
        rows = rows[order]
        for line, lookup in zip(rows, states):
            line[:] = np.append(lookup, np.nan)[np.nan_to_num(line, nan=-1).astype(int)]
        kept = Kept.of(Spool(kept_rows(whole, rows, weights, squares, lambda _: "a kept row")))
    numbers, places = order[shift:] - shift, np.argsort(order)
    sums = MixedSums(
        merging.embedded(replace(of_tables(statistics), kept=Kept()), own.discrete, whole.discrete).sums,
        *_known_within(sums, own, whole, order, states),
        sums.strays[numbers],
        sums.gaps[numbers],
        sums.shown[numbers],
        sums.complete and sums.complete.in_order(pd.Index(whole.names)),
        [(sorted(places[missing].tolist()), weight) for missing, weight in sums.patterns],
    )
    return replace(statistics, sums=sums, kept=kept)


def _known_within(
    sums: MixedSums, own: Layout, whole: Layout, order: Ints, states: list[Ints]
) -> tuple[list[Grams], list[Floats]]:
    """`order` is where each variable of the whole lies in its own layout, and `states` where its own states go."""
    known, shift = [Grams.empty(*band.members.shape) for band in whole.bands], len(states)
    squares: list[Floats] = [np.zeros(len(band.owners)) for band in whole.bands]
    for node, source in enumerate((order[shift:] - shift).tolist()):
        (band, span), taken = whole.places[node], own.places[source][1]
        grid = np.zeros((shift, own.n_configs[source]), int)
        grid[list(own.switches[source])] = np.indices(own.shapes[source]).reshape(-1, grid.shape[1])
        configs = whole.configs(
            whole.switches[node], np.array([new[old] for new, old in zip(states, grid[order[:shift]])])
        )
        at = [span.start] if configs is None else span.start + configs.astype(int)
        members = [[*own.parents[source], source].index(order[shift + i] - shift) for i in (*whole.parents[node], node)]
        grams = sums.known[band][taken].columns(np.array([members]))
        known[band].anchors[at], known[band].raw[at] = grams.anchors, grams.raw
        squares[band][at] = sums.squares[band][taken]
    return known, squares

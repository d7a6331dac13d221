"""Bringing a mixed fit's statistics into a form that others can be added to."""

from dataclasses import replace

import numpy as np

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, RowsLostError, listing, quote
from pgmfit.core.types import Floats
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
    """If the rows with gaps are lost, EM's sums stand in for them. `absent` variables are not in the other rows either."""
    layout, sums = model.layout, statistics.sums
    if not statistics.rows_lost:
        return statistics
    if settled := never_shown(layout, sums) - absent:
        raise RowsLostError(
            f"A fit that has lost its rows gave {listing(sorted(settled))} a meaning of its own, which cannot be matched "
            f"with that of other rows. {KEEP_ROWS}"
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
    sums, shift = statistics.sums, whole.variables.n_discrete
    order = np.array([own.variables.index[name] for name in whole.variables.names])
    states = [
        np.array(list(map(labels.index, own.discrete.states[node])))
        for node, labels in zip(order, whole.discrete.states)
    ]
    known, squares = (
        [Grams.empty(*band.members.shape) for band in whole.bands],
        [np.zeros(len(b.owners)) for b in whole.bands],
    )
    for node, source in enumerate((order[shift:] - shift).tolist()):
        (band, span), (_, taken) = whole.places[node], own.places[source]
        grid = np.zeros((shift, own.n_configs[source]), np.int16)
        grid[list(own.switches[source])] = np.indices(own.shapes[source]).reshape(-1, grid.shape[1])
        codes = np.array([lookup[line] for lookup, line in zip(states, grid[order[:shift]])])
        at = span.start + (
            whole.configs(whole.switches[node], codes).astype(int) if whole.switches[node] else np.zeros(1, int)
        )  # type: ignore[union-attr]
        members = [
            own.bands[band].members[taken.start].tolist().index(order[shift + i] - shift)
            for i in (*whole.parents[node], node)
        ]
        grams = sums.known[band][taken].columns(np.array([members]))
        known[band].anchors[at], known[band].raw[at], squares[band][at] = (
            grams.anchors,
            grams.raw,
            sums.squares[band][taken],
        )
    counts = merging.embedded(replace(of_tables(statistics), kept=Kept()), own.discrete, whole.discrete).sums
    numbers, places, kept = order[shift:] - shift, np.argsort(order), Kept()
    patterns = [(sorted(places[missing].tolist()), weight) for missing, weight in sums.patterns]
    if statistics.kept:
        rows, weights, of_weights = gathered(statistics.kept)
        rows = rows[order]
        for line, lookup in zip(rows, states):
            line[:] = np.append(lookup, np.nan)[np.nan_to_num(line, nan=-1).astype(int)]
        kept = Kept.of(Spool(kept_rows(whole, rows, weights, of_weights, lambda _: "a kept row")))
    sums = MixedSums(
        counts, known, squares, sums.strays[numbers], sums.gaps[numbers], sums.shown[numbers], sums.complete, patterns
    )
    return replace(statistics, sums=sums, kept=kept)

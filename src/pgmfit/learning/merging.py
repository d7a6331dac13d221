"""Bringing a network fit's statistics into a form that others can be added to."""

import math
from dataclasses import replace
from operator import methodcaller

import numpy as np

from pgmfit.core.errors import PgmfitError, RowsLostError, listing, quote
from pgmfit.core.types import Floats, Ints
from pgmfit.learning.gaps import Counts
from pgmfit.learning.kept import Patterns, gathered, keep_rows, thinned
from pgmfit.learning.model import Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.learning.uncertainty import KEEP_ROWS, Uncertainty
from pgmfit.networks.structure import Structure, checked_structure
from pgmfit.nodes.model import Nodes
from pgmfit.readers.scan import MEMORY_BUDGET, Kept, Spool

_MOST_STORES = 3


def with_stand_ins(uncertainty: Uncertainty, statistics: Statistics, absent: set[int]) -> Statistics:
    """Statistics in which counts stand in for the rows with gaps that are lost, and which give the same estimate.

    Expected counts are scaled down to the cases that they are worth, so that EM's guesses do not weigh in. Under a
    variable that is `absent` from the new rows too, they are all there is. Under one that the new rows show for the
    first time, they are dropped, since its states were only numbered.
    """
    model, structure, counts = uncertainty.model, uncertainty.model.structure, statistics.sums
    if not statistics.rows_lost:
        return compacted(statistics, structure)
    totals, pseudo = structure.row_totals(uncertainty.counts), model.known_and_pseudo_counts(uncertainty.statistics)[1]
    worth = np.clip(structure.row_totals(model.values * uncertainty.cases(slice(None))), np.minimum(totals, 1), totals)
    worth = np.where(np.isnan(worth) | structure.involving(uncertainty.unobserved), totals, worth)
    carried = (model.values * (worth + structure.row_totals(pseudo)) - pseudo) / statistics.scale
    held = counts.gapped(structure) & model.nodes.free
    held &= ~structure.involving(set(uncertainty.unobserved) - absent)
    sums = replace(
        counts,
        stand_ins=(carried - counts.observed) * held,
        held_prior=pseudo * held,
        patterns=gap_patterns(statistics),
    )
    return replace(statistics, sums=sums, kept=Kept(), n_open=0, unkept=True)


def gap_patterns(statistics: Statistics) -> Patterns:
    kept = statistics.kept
    return thinned(
        statistics.sums.patterns + (kept.sum(methodcaller("patterns")) if kept and kept.is_available else [])
    )


def compacted(statistics: Statistics, structure: Structure) -> Statistics:
    """After many small updates, the kept rows are planned again as one, so that an E-step stays one pass."""
    stores = [store for store, _ in statistics.kept.stores]
    if len(stores) <= _MOST_STORES or sum(getattr(store, "nbytes", math.inf) for store in stores) > MEMORY_BUDGET:
        return statistics
    return replace(
        statistics, kept=Kept.of(Spool(keep_rows(structure, *gathered(statistics.kept), lambda _: "a kept row")))
    )


def together(
    first: Uncertainty, own: Statistics, second: Uncertainty, others: Statistics
) -> tuple[NetworkModel, Statistics, Statistics]:
    """A model with the first fit's options for the rows of both, and each one's statistics in its layout."""
    model, whole = first.model, union(first.model.structure, second.model.structure)
    seen = [
        {*fit.model.structure.names} - {fit.model.structure.names[i] for i in fit.unobserved} for fit in (first, second)
    ]
    absent = [name for name in whole.names if name not in seen[0] | seen[1]]
    if absent and own.rows_lost and others.rows_lost:
        raise RowsLostError(
            f"Each fit numbered the states of {listing(absent)} in its own way, and has lost its rows. {KEEP_ROWS}"
        )
    if whole != model.structure:
        if model.nodes.fixed or model.start is not None:
            raise PgmfitError(
                "The other fit has variables or states that this one's fixed or starting tables lack. "
                "Merge the other way round."
            )
        model = replace(model, nodes=Nodes(whole, (), model.nodes.models), values=whole.uniform)
    hidden = [name for name in absent if whole.index[name] in model.hidden]
    parts = []
    for fit, statistics in ((first, own), (second, others)):
        structure = fit.model.structure
        carried = with_stand_ins(fit, statistics, {*structure.nodes({*absent} & {*structure.names})})
        parts.append(embedded(carried, structure, whole))
    return model.configured(prior=model.prior, hidden=hidden), parts[0], parts[1]


def union(first: Structure, second: Structure) -> Structure:
    """The structure that holds both. One may lack states, and variables that none of its own depend on."""
    states = {name: list(labels) for name, labels in zip(first.names, first.states)}
    parents = {name: [first.names[i] for i in listed] for name, listed in zip(first.names, first.parents)}
    for name, labels, listed in zip(second.names, second.states, second.parents):
        own = [second.names[i] for i in listed]
        if set(parents.setdefault(name, own)) != set(own):
            raise PgmfitError(
                f"{quote(name)} has the parents [{listing(parents[name])}] in one fit and [{listing(own)}] in the "
                "other. Fit the same network at each site, and name a variable that a site lacks in hidden=."
            )
        if name in states and set(states[name]).isdisjoint(labels):
            raise PgmfitError(
                f"{quote(name)} has the states {listing(states[name])} in one fit and {listing(labels)} in the other. "
                "Spell them the same, by giving every site the same network."
            )
        states[name] = list(dict.fromkeys([*states.get(name, ()), *labels]))
    return checked_structure(states, parents)


def embedded(statistics: Statistics, own: Structure, whole: Structure) -> Statistics:
    """The statistics in the layout of a structure that holds their own."""
    if own == whole:
        return statistics
    nodes = [whole.index[name] for name in own.names]
    lacking = sorted(set(range(len(whole.names))) - set(nodes))
    states = [np.array([*map(whole.states[i].index, labels), -1]) for i, labels in zip(nodes, own.states)]
    cells, counts = _cells_within(own, whole, nodes, states), statistics.sums

    def spread(values: Floats | float) -> Floats:
        flat = np.zeros(whole.size)
        flat[cells] = values
        return flat

    gaps, kept = np.full(len(whole.names), statistics.n_rows), Kept()
    gaps[nodes] = counts.gaps
    patterns = [([nodes[i] for i in missing], weight) for missing, weight in counts.patterns]
    rest = statistics.weight - counts.blank_weight - sum(weight for _, weight in patterns)
    if statistics.kept:
        codes, weights, squares = gathered(statistics.kept)
        moved = np.full((len(whole.names), codes.shape[1]), -1, whole.code_type)
        moved[nodes] = [lookup[line] for lookup, line in zip(states, codes)]
        kept = Kept.of(Spool(keep_rows(whole, moved, weights, squares, lambda _: "a kept row")))
        rest -= weights.sum()
    sums = Counts(
        spread(counts.observed),
        gaps,
        counts.engine,
        counts.blank_weight,
        frozenset((nodes[node], int(states[node][state])) for node, state in counts.seen_beside_gaps),
        spread(counts.stand_ins),
        spread(counts.held_prior),
        thinned([(sorted(missing + lacking), weight) for missing, weight in [*patterns, ([], rest)]]),
    )
    return replace(statistics, sums=sums, kept=kept, n_open=statistics.n_open or bool(kept and lacking))


def _cells_within(own: Structure, whole: Structure, nodes: list[int], states: list[Ints]) -> Ints:
    every, cells = np.arange(whole.size), []
    for node, family in zip(nodes, own.families):
        axes = [whole.families[node].index(nodes[member]) for member in family]
        table = every[whole.span(node)].reshape(whole.shapes[node]).transpose(axes)
        cells.append(table[np.ix_(*(states[member][:-1] for member in family))])
    return np.concatenate(cells, axis=None)

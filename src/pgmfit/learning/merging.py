"""Bringing a network fit's statistics into a form that others can be added to."""

import math
from collections.abc import Container
from dataclasses import replace
from operator import methodcaller

import numpy as np

from pgmfit.core.errors import PgmfitError, RowsLostError, listing, quote
from pgmfit.core.text import loose
from pgmfit.core.types import Floats, Ints
from pgmfit.inference.families import logarithm
from pgmfit.learning.gaps import Counts
from pgmfit.learning.kept import gap_patterns, gathered, keep_rows, thinned
from pgmfit.learning.model import Statistics
from pgmfit.learning.network import NetworkModel
from pgmfit.learning.uncertainty import KEEP_ROWS, Uncertainty
from pgmfit.networks.structure import Structure, checked_structure
from pgmfit.nodes.options import check_nodes
from pgmfit.nodes.priors import Prior
from pgmfit.readers.scan import MEMORY_BUDGET, Kept, Spool
from pgmfit.rows.codes import GAP
from pgmfit.rows.forced import forced_code, states_of

_MOST_STORES = 3


def with_stand_ins(uncertainty: Uncertainty, statistics: Statistics, absent: set[int], prior: Prior) -> Statistics:
    """Statistics in which counts stand in for the rows with gaps that are lost, and which give the same estimate.

    Expected counts are scaled down to the cases that they are worth, so that EM's guesses do not weigh in. Under a
    variable that is `absent` from the new rows too, they are all there is. Under one that the new rows show for the
    first time, they are dropped if they told nothing. `prior` is that of the fit to come.
    """
    model, structure, counts = uncertainty.model, uncertainty.model.structure, statistics.sums
    if not statistics.rows_lost:
        return compacted(statistics, structure)
    totals, pseudo = structure.row_totals(uncertainty.counts), model.known_and_pseudo_counts(uncertainty.statistics)[1]
    worth = structure.row_totals(model.values * uncertainty.cases(slice(None))) * uncertainty.units
    worth = np.clip(worth, np.minimum(totals, uncertainty.units), totals)
    held = counts.gapped(structure) & model.nodes.free
    for node in set(counts.unobserved) - absent:
        cells = structure.involving([node])
        if (uncertainty.ridges.cells | np.isnan(worth))[cells].any():
            held &= ~cells
        elif model.has_numbered(node, counts):
            raise _numbered_apart([structure.names[node]])
    worth = np.where(np.isnan(worth) | structure.involving(absent & {*counts.unobserved}), totals, worth)
    carried = model.values * (worth + structure.row_totals(pseudo)) - pseudo
    if prior != model.prior:
        carried, pseudo = np.maximum(carried, 0), 0 * pseudo
    stand_ins = (carried / statistics.scale - counts.observed) * held
    sums = replace(counts, stand_ins=stand_ins, held_prior=pseudo * held, patterns=gap_patterns(statistics))
    return replace(statistics, sums=sums, kept=Kept(), n_open=0, unkept=True)


def _numbered_apart(names: list[str]) -> RowsLostError:
    return RowsLostError(
        f"A fit that has lost its rows numbered the states of {listing(names)} in its own way, so they cannot be "
        f"matched. {KEEP_ROWS} Or name the states with start=."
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
    model, fits = replace(first.model, forced=first.model.forced or second.model.forced), (first, second)
    ordered = {name for node, kind in model.nodes.models.items() for name in kind.ordered(model.structure.family(node))}
    whole = union(first.model.structure, second.model.structure, ordered)
    seen = [
        {*f.model.structure.names} - {f.model.structure.names[i] for i in f.statistics.sums.unobserved} for f in fits
    ]
    absent = [name for name in whole.names if name not in seen[0] | seen[1]]
    for name in {*absent} & {*first.model.structure.names} & {*second.model.structure.names}:
        lost = [fit.statistics.rows_lost for fit in fits]
        numbered = [fit.model.has_numbered(fit.model.structure.index[name], fit.statistics.sums) for fit in fits]
        # Kept rows can follow any numbering, unless the first fit's options name the states.
        if (all(lost) and any(numbered)) or (lost[1] and numbered[1] and not numbered[0]):
            raise _numbered_apart([name])
    if whole != model.structure:
        if model.nodes.fixed or model.nodes.zeros or model.start is not None:
            raise PgmfitError(
                "The other fit has variables or states that this one's fixed or starting tables, or its zeros, lack. "
                "Merge the other way round."
            )
        model = replace(model, nodes=replace(model.nodes, structure=whole), values=whole.uniform)
        check_nodes(model.nodes)
    hidden = [name for name in absent if whole.index[name] in model.hidden]
    parts = []
    for fit, statistics in ((first, own), (second, others)):
        structure = fit.model.structure
        carried = with_stand_ins(fit, statistics, {*structure.nodes({*absent} & {*structure.names})}, model.prior)
        parts.append(embedded(carried, structure, whole))
    if (wrong := model.nodes.forbidden & (parts[1].sums.observed > 0)).any():
        raise model.contradiction(int(wrong.argmax()), "some of the other fit's rows")
    possible, kept = model.possible(), parts[1].kept
    if possible is not None and kept and np.isneginf(kept.sum(methodcaller("expect", logarithm(possible)))[-1]):
        raise PgmfitError(
            "This fit's fixed tables or kept zeros give probability 0 to some of the other fit's rows. Correct those."
        )
    return model.configured(prior=model.prior, hidden=hidden), parts[0], parts[1]


def union(first: Structure, second: Structure, ordered: Container[str] = ()) -> Structure:
    """The structure that holds both. One may lack states, and variables that none of its own depend on."""
    if first == second:
        return first
    if wide := [own.names[node] for own in (first, second) for node in own.gates]:
        raise PgmfitError(
            f"Fits with the wide noisy node {quote(wide[0])} can be merged only if they come from one network, with "
            "the same models. Give every site that network."
        )
    states = {name: list(labels) for name, labels in zip(first.names, first.states)}
    parents = first.parents_by_name()
    for name, labels, listed in zip(second.names, second.states, second.parents):
        own = [second.names[i] for i in listed]
        if set(parents.setdefault(name, own)) != set(own):
            raise PgmfitError(
                f"{quote(name)} has the parents [{listing(parents[name])}] in one fit and [{listing(own)}] in the "
                "other. Fit the same network at each site, and name a variable that a site lacks in hidden=."
            )
        known, new = states.get(name, []), {*labels} - {*states.get(name, labels)}
        if len(new) == len(labels) or {*map(loose, new)} & {*map(loose, {*known} - {*labels})}:
            raise PgmfitError(
                f"{quote(name)} has the states {listing(known)} in one fit and {listing(labels)} in the other. "
                "They may be other spellings, so give every site one network with all the states."
            )
        if new and name in ordered and [label for label in labels if label not in new] != known:
            raise PgmfitError(
                f"{quote(name)} has the states {listing(known)} in one fit and {listing(labels)} in the other, and a "
                "node model depends on their order. Give every site one network with all the states."
            )
        states[name] = list(labels) if new and name in ordered else list(dict.fromkeys([*known, *labels]))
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
    gaps[nodes], forced = counts.gaps, np.zeros(len(whole.names))
    forced[nodes] = counts.forced
    patterns = [([nodes[i] for i in missing], weight) for missing, weight in counts.patterns]
    rest = statistics.weight - counts.blank_weight - sum(weight for _, weight in patterns)
    if statistics.kept:
        codes, weights, squares = gathered(statistics.kept)
        moved = np.full((len(whole.names), codes.shape[1]), -1, whole.code_type)
        moved[nodes] = [lookup[line] for lookup, line in zip(states, states_of(codes))]
        moved[nodes] = np.where(codes < GAP, forced_code(moved[nodes]), moved[nodes])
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
        frozenset([*(nodes[node] for node in counts.missed), *(lacking if kept else ())]),
        frozenset([*(nodes[node] for node in counts.never_shown), *lacking]),
        spread(counts.squares),
        spread(counts.weights),
        spread(counts.observed_squares),
        forced,
    )
    return replace(statistics, sums=sums, kept=kept, n_open=statistics.n_open or bool(kept and lacking))


def _cells_within(own: Structure, whole: Structure, nodes: list[int], states: list[Ints]) -> Ints:
    every, cells = np.arange(whole.size), []
    for node, family in zip(nodes, own.families):
        axes = [whole.families[node].index(nodes[member]) for member in family]
        table = every[whole.span(node)].reshape(whole.shapes[node]).transpose(axes)
        cells.append(table[np.ix_(*(states[member][:-1] for member in family))])
    return np.concatenate(cells, axis=None)

"""The discrete Bayesian network as a model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Codes, Floats, Ints, Place
from pgmfit.inference.divergence import Divergence
from pgmfit.inference.families import logarithm, sums_by_row
from pgmfit.inference.rows import completions, log_likelihoods, posteriors
from pgmfit.learning.em import MAX_ITER, STARTS, TOL, best_run, climb
from pgmfit.learning.engines import ENGINES, arrays
from pgmfit.learning.gaps import Counts, NetworkProblem, count_rows
from pgmfit.learning.model import Estimate, Model, Statistics, WeightedRows
from pgmfit.networks.align import aligned, tables_like
from pgmfit.networks.convert import network_of
from pgmfit.networks.gates import dense
from pgmfit.networks.sampling import draw, suits_pyagrum
from pgmfit.networks.structure import Network, Structure
from pgmfit.nodes.nodes import Nodes
from pgmfit.nodes.options import configured_nodes, with_wide_gates
from pgmfit.nodes.priors import BDeu, Prior, Smoothing, checked_prior, pseudo_counts, stated_counts
from pgmfit.rows.codes import GAP
from pgmfit.rows.forced import Forced
from pgmfit.rows.variables import Variables

BATCH_CELLS = 2**18

_LIKELIHOOD_TOL = 1e-8
"""In nats per parameter. With no prior EM creeps towards zeros, long after AIC and BIC have their digits."""
_LIKELIHOOD_STEPS = 20_000


@dataclass(frozen=True)
class NetworkModel(Model):
    nodes: Nodes
    values: Floats
    """All tables in one flat array; or a line of them for each model of a batch."""
    prior: Prior = "auto"
    hidden: tuple[int, ...] = ()
    unlabelled: tuple[int, ...] = ()
    """The variables whose states could be swapped without changing anything that was observed."""
    start: Floats | None = None
    """The tables that EM begins from, which also name the hidden states."""
    starts: int | None = None
    tol: float = TOL
    max_iter: int = MAX_ITER
    engine: str = "numpy"
    forced: Forced | None = None

    samplers = ("pyagrum", "numpy")
    usual_priors = ("auto", Smoothing(0.5), Smoothing(1), BDeu(1), BDeu(10))

    @property
    def structure(self) -> Structure:
        return self.nodes.structure

    @property
    def network(self) -> Network:
        return Network(self.structure, self.values)

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.structure, forced=self.forced)

    @property
    def n_parameters(self) -> int:
        return self.nodes.n_parameters

    def configured(self, **options: Any) -> "NetworkModel":
        of_nodes = {name: options.pop(name, None) for name in ("fixed", "models", "tied")}
        nodes, values = configured_nodes(self.nodes, self.values, **of_nodes)
        structure = nodes.structure
        readers: dict[str, Callable[[Any], Any]] = {
            "prior": lambda prior: checked_prior(prior, structure),
            "forced": lambda given: self.forced if given is None else Forced.of(given, structure),
            "hidden": lambda names: self.hidden if names is None else structure.nodes(names),
            "start": lambda bn: None if bn is None else tables_like(network_of(bn), structure, "the starting network"),
            "starts": lambda starts: None if starts is None else checks.whole(starts, "starts"),
            "tol": lambda tol: checks.positive(tol, "tol", or_zero=True),
            "max_iter": lambda steps: checks.whole(steps, "max_iter"),
            "engine": lambda engine: checks.choice(engine, "engine", ["auto", *ENGINES]),
        }
        given = {
            name: readers[checks.choice(name, "An option", [*readers, *of_nodes])](v) for name, v in options.items()
        }
        if len(given.get("hidden", ())) == len(structure.names) > 0:
            raise PgmfitError("Every variable is hidden, so there is nothing to learn from. Leave one out of hidden=.")
        return replace(self, nodes=nodes, values=values, **given)

    def with_wide_gates(self) -> "NetworkModel":
        nodes, values = with_wide_gates(self.nodes, self.values)
        return replace(self, nodes=nodes, values=values)

    def sums(self, rows: WeightedRows, place: Place, *, leading: bool) -> tuple[Counts, int, Iterable[Any]]:
        structure, engine = self.structure, self.engine
        if engine == "auto":  # a second chunk shows that the job is not small
            is_small = leading and suits_pyagrum(structure, rows.rows.shape[1]) and rows.rows.min(initial=0) >= 0
            engine = "pyagrum" if is_small else "numpy"
        found = count_rows(structure, rows, place, engine, self.possible())
        if self.nodes.zeros and (wrong := self.nodes.forbidden & (found[0].observed > 0)).any():
            first = np.arange(structure.size) == wrong.argmax()
            falls = sums_by_row(structure, first.astype(float), rows.rows) * (
                1 if rows.weights is None else rows.weights
            )
            raise self.contradiction(int(wrong.argmax()), place(int(np.argmax(falls > 0))))
        return found

    def contradiction(self, cell: int, where: str) -> PgmfitError:
        structure = self.structure
        node = structure.node_of(cell)
        name, state = (
            structure.names[node],
            structure.states[node][(cell - structure.offsets[node]) % structure.cards[node]],
        )
        reason = "its aggregator" if node in self.nodes.rules else "a kept zero"
        return PgmfitError(
            f"{quote(name)} is {quote(state)} in {where}, but {reason} "
            f"rules that out for {structure.describe_row(cell)}. Correct the row, or learn the table freely with "
            f"models={{{name!r}: None}}."
        )

    def possible(self) -> Floats | None:
        """Tables that have the fixed and the kept zeros and no others; None if there are none."""
        if not (self.nodes.fixed or self.nodes.zeros):
            return None
        tables = np.where(self.nodes.learned, self.structure.uniform * self.nodes.free, self.values)
        return None if tables.all() else tables

    def growing_statistics(self, rows: WeightedRows, sizes: Ints) -> Iterator[Statistics]:
        """Complete rows are counted once, and many sizes are estimated as one batch."""
        codes = rows.rows
        is_plain = self.engine == "numpy" and not (self.structure.gates or self.nodes.zeros)
        if not is_plain or rows.weights is not None or codes[:, : sizes[-1]].min() < 0:
            yield from super().growing_statistics(rows, sizes)
            return
        so_far, done = np.zeros(self.structure.size), 0
        for batch in spans(len(sizes), BATCH_CELLS // self.structure.size):
            ends = sizes[batch]
            groups = np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=done))
            counts = so_far + arrays.count_groups(self.structure, codes[:, done : ends[-1]], groups, len(ends)).cumsum(
                0
            )
            so_far, done = counts[-1], ends[-1]
            yield Statistics(Counts(counts, np.zeros(len(codes), int)), done, done)

    def prior_cases(self, statistics: Statistics) -> Floats:
        """What the prior adds to each cell, in cases."""
        structure, counts, complete = self.structure, statistics.sums, None
        if counts.missed or counts.unobserved:
            telling = np.maximum(statistics.weight - counts.blank_weight - counts.forced, 1e-300)
            complete = structure.per_cell(structure.table_sums(counts.observed) / telling)
        return pseudo_counts(self.prior, self.nodes, counts.observed / counts.units(structure).of_cells(), complete)

    def known_and_pseudo_counts(self, statistics: Statistics) -> tuple[Floats, Floats]:
        counts: Counts = statistics.sums
        # The learned prior comes from the respondents. Any other speaks of the population, so its cases weigh alike.
        units = counts.units(self.structure)
        pseudo = self.prior_cases(statistics) * (units.of_cells() if self.prior == "auto" else units.of_rows())
        if not np.any(counts.stand_ins):
            return counts.observed, pseudo
        pseudo = np.where(counts.held_prior, counts.held_prior, pseudo)
        return np.maximum(counts.observed + counts.stand_ins, -(1 - 1e-9) * pseudo), pseudo

    def maximise(self, statistics: Statistics) -> Estimate:
        known, pseudo = self.known_and_pseudo_counts(statistics)
        return Estimate(replace(self, values=self.nodes.maximise(known + pseudo, self.values)), known)

    def problem(self, statistics: Statistics, rng: np.random.Generator) -> NetworkProblem:
        counts = self.known_and_pseudo_counts(statistics)
        return NetworkProblem(
            self, statistics.sums, *counts, statistics.kept, statistics.weight, self.tol, self.max_iter
        )

    def expected_under(self, statistics: Statistics, pseudo: Floats) -> Floats:
        """EM's counts at the optimum under another prior that is nearest to this model."""
        counts = statistics.sums
        problem = NetworkProblem(
            self, counts, counts.observed, pseudo, statistics.kept, statistics.weight, TOL, MAX_ITER
        )
        start = self.nodes.maximise(0.99 * self.values + 0.01 * self.structure.uniform, self.values)
        with progress("Measuring uncertainty", "steps") as advance:
            return climb(problem, problem.with_likeliest_gates(start), TOL, MAX_ITER, advance).best.expected

    def greatest_log_likelihood(self, statistics: Statistics) -> float:
        """The maximum with no prior. EM begins at this model, and under hidden variables at random too."""
        counts = statistics.sums.observed
        if not statistics.n_open:
            return float(logarithm(self.nodes.maximise(counts, self.values)[counts > 0]) @ counts[counts > 0])
        tol = min(_LIKELIHOOD_TOL * max(self.n_parameters, 1) / statistics.weight, _LIKELIHOOD_TOL)
        starts = (self.starts or STARTS) if statistics.sums.unobserved and self.prior is not None else None
        plain = replace(self, prior=None, starts=starts, tol=tol, max_iter=_LIKELIHOOD_STEPS)
        problem = plain.problem(statistics, rng := checks.generator(0))
        problem.model = replace(plain, start=problem.with_likeliest_gates(self.values))
        tables = best_run(problem, rng).best.improved
        log_tables = logarithm(tables)
        return float(
            log_tables[counts > 0] @ counts[counts > 0] + statistics.kept.sum(methodcaller("expect", log_tables))[-1]
        )

    def exchangeable(self, counts: Counts) -> dict[int, list[int]]:
        """Per node, the states that could be swapped on their own: nothing tells them apart, and no tie binds them."""
        bound = {member for group in self.nodes.tied for node in group for member in self.structure.families[node]}
        return {node: states for node, states in self.unnamed(counts).items() if node not in bound}

    def has_numbered(self, node: int, counts: Counts) -> bool:
        """Whether EM alone has decided which of a variable's states is which."""
        return self.start is None and node in self.unnamed(counts)

    def unnamed(self, counts: Counts) -> dict[int, list[int]]:
        """Per node, the states that no row shows, and that nothing that was given names."""
        structure, nodes, found = self.structure, self.nodes, {}
        stated = np.flatnonzero(structure.table_sums(stated_counts(self.prior, nodes)[1].astype(float))).tolist()
        naming = [*nodes.fixed, *nodes.rules, *structure.gates, *stated]
        naming += [node for node, kind in nodes.models.items() if kind.names_states]
        named = {member for node in naming for member in structure.families[node]}
        for node in sorted({*np.flatnonzero(counts.gaps).tolist()} - named):
            unseen = np.flatnonzero(~structure.rows(counts.observed, node).any(axis=0)).tolist()
            if len(unseen := [state for state in unseen if (node, state) not in counts.seen_beside_gaps]) > 1:
                found[node] = unseen
        return found

    def log_likelihoods(self, rows: Codes, place: Place) -> Floats:
        return log_likelihoods(self.structure, self.values, rows, place)

    def scorer(self, held_out: WeightedRows) -> Callable[["NetworkModel"], Any]:
        statistics = replace(self, nodes=Nodes(self.structure), engine="numpy").statistics(
            held_out._replace(is_survey=False)
        )
        counts, kept = statistics.sums.observed, statistics.kept

        def mean(model: NetworkModel) -> Floats:
            logs = logarithm(np.atleast_2d(model.values))
            rest = [kept.sum(methodcaller("expect", line))[-1] for line in logs] if kept else 0
            return ((logs[:, counts > 0] * counts[counts > 0]).sum(axis=1) + rest) / statistics.weight

        return mean

    def predictions(self, rows: Codes, node: int, place: Place) -> tuple[Floats, Bools]:
        forced, rows[node] = rows[node] < GAP, GAP
        values, impossible = posteriors(self.network, rows, node, place)
        values[forced] = np.nan
        return values, impossible & ~forced

    def completions(self, rows: Codes, place: Place) -> tuple[Codes, Bools]:
        return completions(self.network, rows, place)

    def sample(self, n: int, rng: np.random.Generator, engine: str = "numpy") -> Codes:
        if engine == "auto":
            engine = "pyagrum" if suits_pyagrum(self.structure, n) else "numpy"
        return draw(self.network, n, rng, engine=engine)

    def divergence(self, like: "NetworkModel") -> Callable[["NetworkModel"], Any]:
        """The result is a batch if the other model is."""
        terms = self.divergence_by_node(like)
        return lambda other: np.maximum(terms(other).sum(axis=-1), 0.0)

    def divergence_by_node(self, like: "NetworkModel") -> Callable[["NetworkModel"], Floats]:
        if self.structure.gates or like.structure.gates:
            terms = self.with_tables().divergence_by_node(like.with_tables())
            return lambda other: terms(other.with_tables())
        structure, cells = aligned(Network(like.structure, np.arange(like.structure.size, dtype=float)), self.structure)
        order = slice(None) if like.structure == self.structure else cells.astype(np.intp)
        divergence, unlabelled = Divergence(self.network, structure), self.unlabelled_in_either(like)
        return lambda other: divergence.by_node(divergence.matched(other.values[..., order], unlabelled))

    def with_tables(self) -> "NetworkModel":
        """The distribution alone, with a table for every gate."""
        structure, values = dense(self.network)
        return NetworkModel(Nodes(structure), values, unlabelled=self.unlabelled)

    def unlabelled_in_either(self, other: "NetworkModel") -> tuple[int, ...]:
        return self.structure.nodes([model.structure.names[i] for model in (self, other) for i in model.unlabelled])

"""A user's question to a network: checked, answered, and given an interval."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core import checks
from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError, TooCostlyError, listing, quote
from pgmfit.core.limits import MAX_INFERENCE_CELLS, MAX_QUERY_STATES
from pgmfit.core.threads import spans
from pgmfit.core.types import Floats
from pgmfit.inference.conditional import Conditional, GatedConditional, intervened
from pgmfit.inference.marginals import posterior
from pgmfit.learning.uncertainty import KEEP_ROWS, Uncertainty
from pgmfit.networks.structure import Network, Structure
from pgmfit.nodes.tangent import Tangent
from pgmfit.rows.codes import state_named

_TOO_COSTLY = f"its slopes need over {MAX_INFERENCE_CELLS:,} cells. Query some of the fit's draws, and take quantiles."
_BATCH_CELLS = 2**18
_SHARPEST = 1e12
"""The most cases that a Beta distribution is given, past which its quantiles fail."""


class Question:
    def __init__(
        self, structure: Structure, targets: Sequence[Any], given: Mapping[Any, Any], do: Mapping[Any, Any]
    ) -> None:
        self._structure, self._targets = structure, [structure.node(name) for name in targets]
        evidence = {
            structure.node(name): likelihoods_of(structure, structure.node(name), v)
            for name, v in given.items()
            if not checks.is_gap(v)
        }
        forced = {
            structure.node(name): state_named(structure, structure.node(name), label) for name, label in do.items()
        }
        checks.each_once([structure.names[node] for node in (*self._targets, *evidence, *forced)], len(targets))
        self._index = joint_states(structure, self._targets)
        self._evidence, self._forced, self._facts = evidence, forced, {**do, **given}
        try:
            kind = GatedConditional if structure.gates else Conditional
            self._conditional: Conditional | None = kind(structure, self._targets, evidence, forced)
        except TooCostlyError:
            self._conditional = None

    def answer(self, tables: Floats) -> pd.DataFrame:
        if self._conditional is not None:
            probabilities = self._conditional.probabilities(tables)
        else:  # pyAgrum takes less memory for each cell, but gives no slopes
            network = intervened(Network(self._structure, tables), self._forced)
            probabilities = posterior(network, tuple(self._targets), self._evidence)
        if probabilities is None:
            raise impossible(self._facts)
        frame = pd.DataFrame({"estimate": np.minimum(probabilities, 1)}, self._index)
        frame.attrs["notes"] = []
        return frame

    def answer_with_intervals(self, uncertainty: Uncertainty, level: float) -> pd.DataFrame:
        """Each probability gets the Beta distribution with its mean and variance, under each of two light priors.

        The interval holds both, and the estimate. Gaps and survey weights raise both variances by the same factor.
        It also holds the answer from the table cells that were seen, since the prior's guesses for thousands of empty
        rows can all err one way. So it reaches 0 for a state that only the prior makes possible.
        """
        from scipy.special import betaincinv

        frame, ends = self.answer(uncertainty.model.values), []
        if self._conditional is None:
            frame["lower"] = frame["upper"] = np.nan
            frame.attrs["notes"] = [f"No interval: {_TOO_COSTLY}"]
            return frame
        tails = np.array([[1 - level], [1 + level]]) / 2
        for found, parts in self._by_batch(uncertainty):
            plain = [(slopes**2).sum(axis=1) for _, slopes in found]
            inflation = np.divide(parts.sum(axis=1), plain[0], out=np.ones(len(parts)), where=plain[0] != 0)
            both = []
            for (means, _), variances in zip(found, plain):
                inner = means.clip(1e-15, 1 - 1e-15)
                cases = np.clip(inner * (1 - inner) / np.maximum(variances * inflation, 1e-300) - 1, 1e-3, _SHARPEST)
                both.append(np.where(variances == 0, means, betaincinv(inner * cases, (1 - inner) * cases, tails)))
            ends.append([np.min(both, axis=0)[0], np.max(both, axis=0)[1]])
        lower, upper = np.concatenate(ends, axis=1)
        if (seen := self._conditional.probabilities(uncertainty.tables_as_seen())) is not None:
            lower, upper = np.minimum(lower, seen), np.maximum(upper, seen / seen.sum())
        frame["lower"], frame["upper"] = np.minimum(lower, frame["estimate"]), np.maximum(upper, frame["estimate"])
        frame.loc[frame["lower"] < 1e-300, "lower"] = 0
        if note := uncertainty.note_on_lost_rows():
            frame.attrs["notes"] = [note]
        elif np.isnan(lower).any() and uncertainty.ridges.cells[self._conditional.cells].any():
            frame.attrs["notes"] = [f"No interval for this answer. {uncertainty.ridges.note(uncertainty.model)}"]
        elif np.isnan(lower).any():
            frame.attrs["notes"] = [f"No interval: the fit has lost the rows that it needs. {KEEP_ROWS}"]
        return frame

    def variance_by_cell(self, uncertainty: Uncertainty) -> Floats:
        """Summed over the targets' states."""
        return np.sum([parts.sum(axis=0) for _, parts in self._by_batch(uncertainty)], axis=0)

    def _by_batch(self, uncertainty: Uncertainty) -> Iterator[tuple[list[tuple[Floats, Floats]], Floats]]:
        """For some states at a time: probabilities and slopes under each reference, and the variance by cell."""
        model, conditional = uncertainty.model, self._conditional
        if conditional is None:
            raise TooCostlyError(f"This answer has no interval: {_TOO_COSTLY}")
        tangents, ridges = [light.tangent for light in uncertainty.light(conditional.cells)], uncertainty.ridges

        def at(tangent: Tangent, states: range) -> tuple[Floats, Floats]:
            means, slopes = conditional.slopes(tangent.tables, states)
            # A Dirichlet's variance has its total plus one case below the line.
            shrunk = np.sqrt(tangent.pooled_totals / (tangent.pooled_totals + uncertainty.units * ~model.nodes.shaped))
            return means, tangent.project(slopes / tangent.roots) * shrunk

        with progress("Measuring uncertainty", "states", conditional.size) as advance:
            for batch in spans(conditional.size, _BATCH_CELLS // model.structure.size):
                states = range(batch.start, batch.stop)
                found = [at(tangent, states) for tangent in tangents]
                if not ridges.cells[conditional.cells].any():
                    parts = uncertainty.variances(found[0][1])
                else:  # slopes from any other point would lean along the ridges
                    slopes = at(uncertainty.measured_at.tangent, states)[1]
                    lengths = [(line**2).sum(axis=1, keepdims=True) for line in (found[0][1], slopes)]
                    parts = uncertainty.variances(slopes) * lengths[0] / np.maximum(lengths[1], 1e-300)
                    near = uncertainty.near_estimate.tangent
                    slopes = near.project(conditional.slopes(near.tables, states)[1] / near.roots)
                    parts[list(map(ridges.bear_on, slopes))] = np.nan
                yield found, parts
                advance(len(states))


def joint_states(structure: Structure, targets: Sequence[int]) -> pd.Index:
    if (size := math.prod(structure.cards[node] for node in targets)) > MAX_QUERY_STATES:
        raise PgmfitError(
            f"The targets have {size:,} joint states, and the limit is {MAX_QUERY_STATES:,}. Ask for fewer."
        )
    names, levels = ([part[node] for node in targets] for part in (structure.names, structure.states))
    return pd.MultiIndex.from_product(levels, names=names) if len(names) > 1 else pd.Index(levels[0], name=names[0])


def impossible(facts: Mapping[Any, Any]) -> PgmfitError:
    return PgmfitError(
        f"The network gives probability 0 to {quote(facts)}, so nothing follows from it. Check the evidence, or fit "
        "with a prior, which leaves no zeros."
    )


def likelihoods_of(structure: Structure, node: int, value: Any) -> Floats:
    """A label, a list of labels or a dict of likelihoods, as a likelihood for each state."""
    name, likelihoods = structure.names[node], np.zeros(structure.cards[node])
    if not isinstance(value, Mapping | pd.Series):
        likelihoods[[state_named(structure, node, label) for label in checks.several(value)]] = 1
    else:
        listed = {state_named(structure, node, label): number for label, number in value.items()}
        if absent := [label for state, label in enumerate(structure.states[node]) if state not in listed]:
            raise PgmfitError(f"The likelihoods of {quote(name)} lack {listing(absent)}. Give one for every state.")
        for state, number in listed.items():
            likelihoods[state] = checks.positive(number, f"Each likelihood of {quote(name)}", or_zero=True)
    if not likelihoods.any():
        raise PgmfitError(
            f"What is given for {quote(name)}, {quote(value)}, allows none of its states. Give one or leave it out."
        )
    return likelihoods / likelihoods.max()

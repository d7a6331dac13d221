"""Logistic nodes: the parents' effects add up on the log-odds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.limits import MAX_LOGISTIC_WORK
from pgmfit.core.types import Floats
from pgmfit.networks.causes import Family
from pgmfit.nodes.model import LEAST_COUNT, NodeModel

_TOL = 1e-12
"""Of the gain that a step promises, per case. The step is still taken, which squares what is left."""
_MOST_STEPS = 100
_LONGEST_STEP = 10.0
_SMALL_CHANGE = 1e-3
"""In log-odds. After a step that moves none by more, the curvature is as it was."""


@dataclass(frozen=True)
class Logistic(NodeModel):
    """A node whose log-odds are a sum of one effect for each parent's state, with any number of states.

    Its parameters are the log-odds of each later state against the first: an intercept, where every parent is in its
    first state, and the change that each other state of a parent makes. The default prior keeps them finite.

    Examples
    --------
    >>> rows = pf.datasets.admissions()
    >>> bn = pf.make_bn("gender -> admitted <- department", rows)
    >>> fitted = pf.fit(bn, rows, weights="n", models={"admitted": pf.Logistic()}, prior=None)
    >>> fitted.parameters("admitted").iloc[[1], :4].round(3)
           parents    term  estimate  standard_error
    1  gender=Male  gender      -0.1           0.081
    """

    names_states = False
    is_unbounded = True

    def codings(self, family: Family) -> list[Floats]:
        """Per parent, what each of its states (a row) multiplies each of its effects (a column) by."""
        return [np.eye(len(states))[:, 1:] for states in list(family.values())[:-1]]

    def check(self, family: Family) -> None:
        *cards, card = map(len, family.values())
        n_terms = (1 + sum(cards) - len(cards)) * (card - 1)
        if max(math.prod(cards) * card, 8 * n_terms) * n_terms > MAX_LOGISTIC_WORK:
            raise PgmfitError(
                f"The logistic node {quote(list(family)[-1])} has {math.prod(cards) * card:,} cells and {n_terms:,} "
                f"parameters, past the limit of {MAX_LOGISTIC_WORK:,} for their product. Give it fewer parents."
            )

    def terms(self, family: Family) -> list[str]:
        *parents, name = family
        owners = [parent for parent, coding in zip(parents, self.codings(family)) for _ in coding.T]
        suffixes = [f" ({name}={state})" * (len(family[name]) > 2) for state in family[name][1:]]
        return [owner + suffix for owner in ["intercept", *owners] for suffix in suffixes]

    def conditions(self, family: Family) -> list[str]:
        *parents, name = family
        rows = ["", *(f"{parent}={state}" for parent in parents for state in family[parent][1:])]
        return [row for row in rows for _ in family[name][1:]]

    def maximise(self, family: Family, counts: Floats) -> Floats:
        """It works in centred, orthonormal effects. What the data leave open is then 0, whatever the states' order."""
        lines = np.maximum(counts.reshape(-1, counts.shape[-1]).T - LEAST_COUNT, 0, order="C")
        seen, codings = np.flatnonzero(lines.any(axis=0)), self.codings(family)
        bases, classes = [_centred(coding) for coding in codings], _centred(np.eye(len(lines))[:, 1:])
        design, strides = [np.ones(len(seen))], lines.shape[1] // np.cumprod(counts.shape[:-1])
        for basis, stride in zip(bases, strides):
            design += [
                np.tile(np.repeat(column, stride), lines.shape[1] // (stride * len(basis))).take(seen)
                for column in basis.T
            ]
        found = _newton(np.array(design), lines.take(seen, axis=1), classes).T @ (classes[1:] - classes[0]).T
        intercept, effects, start = found[0], [], 1
        for coding, basis in zip(codings, bases):
            own = basis @ found[start : (start := start + basis.shape[1])]
            solved = np.linalg.lstsq(np.column_stack([np.ones(len(coding)), coding]), own)[0]
            intercept = intercept + solved[0]
            effects.append(solved[1:])
        return np.vstack([intercept, *effects]).ravel()

    def table(self, family: Family, parameters: Floats) -> Floats:
        codings, start = self.codings(family), 1
        lines = parameters.reshape(1 + sum(coding.shape[1] for coding in codings), -1)
        lines = np.column_stack([np.zeros(len(lines)), lines])
        effects = [(coding @ lines[start : (start := start + coding.shape[1])]).T for coding in codings]
        odds = lines[0][:, None]
        for own in reversed(effects):  # the long axis stays last, where NumPy is quick
            odds = (own[:, :, None] + odds[:, None]).reshape(len(odds), -1)
        return np.exp(_log_shares(odds)).T.reshape(*map(len, family.values()))

    def prior_rows(self, family: Family) -> Floats:
        """Evenly, and in all as many rows as there are effects."""
        cards = list(map(len, family.values()))[:-1]
        return np.full(cards, (1 + sum(coding.shape[1] for coding in self.codings(family))) / math.prod(cards))


@dataclass(frozen=True)
class Logit(Logistic):
    """PyAgrum's logit node, which is binary, and linear in a number for each state of a parent."""

    scores: Mapping[str, Sequence[float]] = field(default_factory=dict)

    names_states = True

    def codings(self, family: Family) -> list[Floats]:
        return [np.array(self.scores[parent])[:, None][:, : len(family[parent]) - 1] for parent in list(family)[:-1]]

    def check(self, family: Family) -> None:
        *parents, name = family
        if len(family[name]) != 2 or any(len(self.scores[parent]) != len(family[parent]) for parent in parents):
            raise PgmfitError(f"The logit node {quote(name)} cannot gain states. Fit it with models= and Logistic().")
        super().check(family)

    def conditions(self, family: Family) -> list[str]:
        return [""] * len(self.terms(family))

    def renamed(self, names: Mapping[str, str]) -> "Logit":
        return Logit({names[name]: own for name, own in self.scores.items()})

    def declaration(self, family: Family) -> dict[str, Any]:
        return {"kind": "logit", "scores": dict(self.scores)}


def _centred(coding: Floats) -> Floats:
    return np.linalg.qr(coding - coding.mean(axis=0))[0]


def _log_shares(odds: Floats) -> Floats:
    odds = odds - odds.max(axis=0)
    return odds - np.log(np.exp(odds).sum(axis=0))


def _newton(design: Floats, counts: Floats, classes: Floats) -> Floats:
    """A line per contrast of the states, and a column per line of the design. The counts have a line per state."""
    totals, width, depth = counts.sum(axis=0), len(design), classes.shape[1]
    found, curvature, scale = np.zeros((depth, width)), np.empty((depth, width, depth, width)), totals.sum()
    logs, is_stale = _log_shares(np.zeros(counts.shape)), True
    for _ in range(_MOST_STEPS if depth else 0):
        shares = np.exp(logs)
        slopes = classes.T @ (counts - totals * shares) @ design.T
        for i in range(depth if is_stale else 0):
            weights = classes.T @ (totals * shares * (classes[:, [i]] - classes[:, i] @ shares))
            for j in range(i + 1):
                curvature[i, :, j] = curvature[j, :, i] = design * weights[j] @ design.T
        step = np.linalg.lstsq(curvature.reshape(found.size, -1), slopes.ravel())[0].reshape(found.shape)
        gain, change = np.vdot(slopes, step), classes @ (step @ design)
        length = _LONGEST_STEP / np.abs(change).max(initial=_LONGEST_STEP)
        while (
            np.vdot(counts, (tried := _log_shares(logs + length * change)) - logs) < 0.1 * length * gain - _TOL * scale
        ):
            length /= 2
        found, logs, is_stale = found + length * step, tried, np.abs(change).max(initial=0) > _SMALL_CHANGE
        if gain <= _TOL * scale:
            break
    return found

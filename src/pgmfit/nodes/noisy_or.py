"""Noisy-OR and noisy-MAX: each cause that is present may bring about the effect on its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.text import loose, number_of, text_of
from pgmfit.core.types import Floats
from pgmfit.networks.causes import Causes, Family
from pgmfit.networks.declared import noisy
from pgmfit.nodes.hazards import likeliest_effects
from pgmfit.nodes.model import LEAST_COUNT, NodeModel
from pgmfit.nodes.order import check_order
from pgmfit.rows.codes import matcher

_ABSENT = ("no", "n", "false", "none", "absent")


@dataclass(frozen=True)
class NoisyOr(NodeModel):
    """A node that any one of its parents can cause, or a leak with no parent at all; noisy-MAX if it is graded.

    Its parameters are the leak's chance and, for each state of a parent that is not absent, the chance that this
    cause alone gives the effect. A graded node has them for each grade, and takes the highest that any cause gives.

    Parameters
    ----------
    absent : label or dict, optional
        The label that means "not there", or a dict from variables to theirs. By default it is the one that reads as
        no, false, 0, none or absent. A parent may have a list of them. The node's own must be its first or last state.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> fitted = pf.fit(asia, pf.sample(asia, 5000, seed=1), models={"dysp": pf.NoisyOr()})
    >>> fitted.parameters("dysp").set_index("term")["estimate"].round(1).to_dict()
    {'leak': 0.1, 'bronc': 0.8, 'either': 0.6}
    """

    absent: Any = None

    def __post_init__(self) -> None:
        def labels(given: Any) -> list[str]:
            return list(map(text_of, checks.several(given)))

        if isinstance(self.absent, Mapping):
            object.__setattr__(self, "absent", {text_of(name): labels(own) for name, own in self.absent.items()})
        elif self.absent is not None:
            object.__setattr__(self, "absent", labels(self.absent))

    def __hash__(self) -> int:
        return hash(frozenset(self.absent or ()))

    def causes(self, family: Family) -> Causes:
        return _causes(self, tuple((name, tuple(states)) for name, states in family.items()))

    def _find_causes(self, family: Family) -> Causes:
        *_, name = family
        if isinstance(self.absent, dict) and (others := [key for key in self.absent if key not in family]):
            raise PgmfitError(f"absent= names {listing(others)}, but the family of {quote(name)} is {listing(family)}.")
        if isinstance(self.absent, list) and not any(_named(states, self.absent) for states in family.values()):
            raise PgmfitError(f"Neither {quote(name)} nor a parent has the state {listing(self.absent)} of absent=.")
        absent = {member: self._absent(member, states, name) for member, states in family.items()}
        if absent[name] not in ([family[name][0]], [family[name][-1]]):
            raise PgmfitError(
                f"The states of {quote(name)} are {listing(family[name])}, but a noisy node needs them in order, with "
                "one absent state first or last. Give make_bn that order in states=."
            )
        check_order(name, family[name][:: 1 if absent[name] == [family[name][0]] else -1])
        return Causes.named(family, absent)

    def check(self, family: Family) -> None:
        self.causes(family)

    def ordered(self, family: Family) -> list[str]:
        return list(family)[-1:]

    def renamed(self, names: Mapping[str, str]) -> "NoisyOr":
        return (
            NoisyOr({names[name]: own for name, own in self.absent.items()}) if isinstance(self.absent, dict) else self
        )

    def terms(self, family: Family) -> list[str]:
        return terms_of(self.causes(family), family)[1]

    def conditions(self, family: Family) -> list[str]:
        return terms_of(self.causes(family), family)[0]

    def maximise(self, family: Family, counts: Floats) -> Floats:
        causes = self.causes(family)
        rows = causes.rising(np.maximum(counts - LEAST_COUNT, 0).reshape(-1, causes.card))
        states = np.unravel_index(seen := np.flatnonzero(rows.any(axis=1)), causes.cards or 1)
        present = np.array([np.ones(len(seen)), *(states[i] == state for i, state in causes.pairs)])
        return likeliest_effects(present, rows[seen].T)[:, 1:].ravel()

    def table(self, family: Family, parameters: Floats) -> Floats:
        causes = self.causes(family)
        grades = parameters.reshape(causes.shape[0], causes.card - 1)
        return causes.table(causes.rising(np.column_stack([1 - grades.sum(axis=1), grades])))

    def fitted(self, family: Family, counts: Floats) -> Floats:
        return np.maximum(super().fitted(family, counts), 0)  # chances that sum to 1 may round past it

    def intervals(self, parameters: Floats, errors: Floats, reach: float) -> tuple[Floats, Floats, Floats]:
        """Taken on the scale -log(1 - chance), on which causes add up. No chance can vary by more than a half."""
        rest = np.maximum(1 - parameters, 1e-15)
        lower = 1 - np.exp(np.minimum(np.log(rest) + reach * errors / rest, 0))
        return np.minimum(errors, 0.5), lower, 1 - rest * np.exp(-reach * errors / rest)

    def prior_rows(self, family: Family) -> Floats:
        """Only the rows with one cause or none, so that a prior weighs the same on each parameter."""
        causes = self.causes(family)
        shares = np.zeros(causes.cards)
        shares[causes.alone] = 1
        return shares

    def declaration(self, family: Family) -> dict[str, Any]:
        return noisy(self.causes(family), family)

    def _absent(self, member: str, states: Sequence[str], node: str) -> list[str]:
        if isinstance(self.absent, dict) and member in self.absent:
            if not 0 < len(found := _named(states, self.absent[member])) == len(self.absent[member]):
                raise PgmfitError(
                    f"absent= gives [{listing(self.absent[member])}] for {quote(member)}, whose states are "
                    f"{listing(states)}. Give one of those."
                )
            return found
        if isinstance(self.absent, list) and (found := _named(states, self.absent)):
            return found
        if len(found := [state for state in states if loose(state) in _ABSENT or number_of(state) == 0]) != 1:
            raise PgmfitError(
                f"The noisy node {quote(node)} needs one state of {quote(member)} that reads as absent, but its states "
                f"are {listing(states)}. Say which it is, as in NoisyOr(absent={{{member!r}: {states[0]!r}}})."
            )
        return found


@lru_cache(maxsize=4096)
def _causes(model: NoisyOr, family: tuple[tuple[str, tuple[str, ...]], ...]) -> Causes:
    """EM asks at every step."""
    return model._find_causes(dict(family))


def terms_of(causes: Causes, family: Family) -> tuple[list[str], list[str]]:
    """The condition and the name of each parameter: the effects, row by row, from the lowest grade upwards."""
    *parents, name = family
    grades = [f" ({name}={grade})" * (causes.card > 2) for grade in causes.rising(np.array(family[name], object))[1:]]
    rows = zip(["", *causes.labels(family)[1:]], ["leak", *(parents[i] for i, _ in causes.pairs)])
    pairs = [(condition, term + grade) for condition, term in rows for grade in grades]
    return [condition for condition, _ in pairs], [term for _, term in pairs]


def _named(states: Sequence[str], labels: list[str]) -> list[str]:
    return [states[code] for code in sorted({*matcher(tuple(states)).codes(labels)}) if code >= 0]

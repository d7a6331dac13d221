"""From a tally to tables: directly when no family has a gap, else by EM."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgmfit.core.errors import ConvergenceWarning
from pgmfit.core.progress import progress
from pgmfit.core.types import Bools, Floats
from pgmfit.learning.em import Problem, Run, maximise
from pgmfit.learning.learned_prior import UNSEEN_CASES
from pgmfit.learning.priors import Expert, Prior, pseudo_counts
from pgmfit.learning.starts import best_run
from pgmfit.learning.tally import Tally
from pgmfit.networks.relabel import largest_first, relabelled
from pgmfit.networks.structure import Structure
from pgmfit.readers.scan import Kept

TOL = 1e-10
MAX_ITER = 2000

ANCHOR_CASES = 2.0
"""The learned prior is all but silent on a row that looks deterministic, which would let EM overfit the partly
observed cases. Up to this many more cases, at the complete families' estimate, hold it."""
HIDDEN_CASES = 0.3
"""Per row of a table with no complete case, where nothing can be learned and a strong prior would merge classes."""
TRUSTED_SHARE = 0.02
"""The share of complete cases at which a table's prior is halfway between those two."""


@dataclass(frozen=True)
class Settings:
    """What the user asked for."""

    structure: Structure
    prior: Prior
    fixed: tuple[int, ...] = ()
    hidden: tuple[int, ...] = ()
    tol: float = TOL
    max_iter: int = MAX_ITER
    weight_column: str | None = None

    @cached_property
    def free(self) -> Bools:
        """The cells that are learned."""
        free = np.ones(len(self.structure.names), bool)
        free[list(self.fixed)] = False
        return self.structure.per_cell(free)


@dataclass(frozen=True)
class Estimate:
    tables: Floats
    counts: Floats
    """Observed counts plus those that EM expects."""
    converged: bool = True
    n_iter: int = 0
    trace: tuple[float, ...] = ()


def estimate(settings: Settings, tally: Tally, steps: Kept, current: Floats, rng: np.random.Generator) -> Estimate:
    """The tables for the tally's counts and the open families in `steps`. Fixed nodes keep their `current` tables."""
    structure, free, known = settings.structure, settings.free, tally.observed
    if not len(steps):
        tables = tally.tables
        if tables is None:
            tables = structure.normalised(known + prior_counts(settings, tally))
        return Estimate(np.where(free, tables, current) if settings.fixed else tables, known)
    problem = Problem(structure, known, prior_counts(settings, tally), steps, free)
    with progress("EM", "steps") as advance:
        result = from_run(best_run(problem, current, tally.weight, settings.tol, settings.max_iter, rng, advance))
    orders = largest_first(structure, result.counts, exchangeable(settings, tally))
    return replace(
        result, tables=relabelled(structure, result.tables, orders), counts=relabelled(structure, result.counts, orders)
    )


def updated(
    settings: Settings, earlier: Estimate, worth: Floats, tally: Tally, new: Tally, steps: Kept, gapped: Bools
) -> Estimate:
    """The estimate after `new` rows, where `tally` covers all rows. Earlier rows enter as the cases they are `worth`.

    In the `gapped` tables, the earlier estimate takes the place of the prior, so that it stands until rows move it.
    """
    structure, free = settings.structure, settings.free
    carried = np.where(gapped, structure.normalised(earlier.counts) * worth, earlier.counts)
    pseudo = prior_counts(settings, tally)
    pseudo = np.where(gapped, earlier.tables * (worth + structure.row_totals(pseudo)) - carried, pseudo)
    known = carried + new.observed
    start = np.where(free, structure.normalised(np.maximum(known + pseudo, 0)), earlier.tables)
    if not len(steps):
        return Estimate(start, known, earlier.converged)
    # A zero would make a new row impossible, and EM could never lift it.
    start = np.where(free, structure.normalised(np.maximum(known + pseudo, 0) + structure.uniform), start)
    with progress("EM", "steps") as advance:
        problem = Problem(structure, known, pseudo, steps, free)
        result = from_run(maximise(problem, start, settings.tol * new.weight, settings.max_iter, advance))
    return replace(result, converged=result.converged and earlier.converged)


def from_run(run: Run) -> Estimate:
    if not run.converged:
        warnings.warn(
            f"EM had not converged after {run.n_iter} steps. Raise max_iter or tol.", ConvergenceWarning, stacklevel=5
        )
    return Estimate(run.best.improved, run.best.counts, run.converged, run.n_iter, tuple(run.trace))


def exchangeable(settings: Settings, tally: Tally) -> dict[int, list[int]]:
    """Per node, the states that nothing tells apart: no row shows them, and no given table names them."""
    structure, found = settings.structure, {}
    named = {member for node in settings.fixed for member in structure.families[node]}
    for node in np.flatnonzero(tally.gaps).tolist() if not isinstance(settings.prior, Expert) else ():
        unseen = np.flatnonzero(~structure.rows(tally.observed, node).any(axis=0)).tolist()
        unseen = [state for state in unseen if (node, state) not in tally.seen_beside_gaps]
        if len(unseen) > 1 and node not in named:
            found[node] = unseen
    return found


def prior_counts(settings: Settings, tally: Tally) -> Floats:
    """What the prior adds to each cell. The learned prior sees only complete families, never EM's own guesses."""
    structure = settings.structure
    pseudo = pseudo_counts(settings.prior, structure, tally.observed)
    if settings.prior != "auto" or not tally.gaps.any() or tally.weight <= tally.blank_weight:
        return pseudo
    complete = structure.per_cell(structure.table_sums(tally.observed) / (tally.weight - tally.blank_weight))
    incomplete = np.maximum(1 - complete, 0)
    anchored = pseudo + ANCHOR_CASES * incomplete * structure.normalised(tally.observed + pseudo)
    trust = complete / (complete + TRUSTED_SHARE * incomplete)
    return trust * anchored + (1 - trust) * np.maximum(HIDDEN_CASES * structure.uniform, 2 * UNSEEN_CASES)

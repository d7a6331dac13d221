"""What a pass over the data leaves behind. Tallies add up."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pgmfit.core.errors import PgmfitError
from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.inference.cells import logarithm
from pgmfit.inference.queries import OpenFamilies, Place, log_likelihoods, open_families
from pgmfit.learning.bnlearner import learn_with_pyagrum
from pgmfit.learning.counting import count
from pgmfit.learning.crosstab import count_with_pandas
from pgmfit.learning.priors import Prior
from pgmfit.networks.sampling import suits_pyagrum
from pgmfit.networks.structure import Structure
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import unused_counts
from pgmfit.rows.codes import encode


@dataclass(frozen=True)
class Tally:
    observed: Floats
    """The counts of the families without a gap."""
    gaps: Ints
    """Per variable, the rows in which it is unknown."""
    n_rows: int
    weight: float
    blank_weight: float
    """The weight of the rows that are all gaps. They say nothing, so EM never sees them."""
    empty_rows: int
    engine: str
    tables: Floats | None = None
    """The estimate from these rows alone, if the engine gives one."""
    seen_beside_gaps: frozenset[tuple[int, int]] = frozenset()
    """Nodes and states that were seen, though `observed` may not show it."""
    unused_counts: str | None = None
    """A column that looks like counts of cases, but was not given as the weights."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.observed + other.observed,
            self.gaps + other.gaps,
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            self.blank_weight + other.blank_weight,
            self.empty_rows + other.empty_rows,
            other.engine,
            seen_beside_gaps=self.seen_beside_gaps | other.seen_beside_gaps,
            unused_counts=self.unused_counts or other.unused_counts,
        )


@dataclass
class Tallier:
    """Turns chunks into tallies, and their rows with gaps into E-steps. It holds only plain data."""

    structure: Structure
    engine: str = "numpy"
    prior: Prior = None
    hidden: tuple[int, ...] = ()
    support: Floats | None = None
    """Tables that are zero exactly where fixed ones are, if those have any zero."""

    def __call__(self, chunk: Chunk) -> tuple[Tally, Iterable[OpenFamilies]]:
        codes = encode(chunk, self.structure, self.hidden)
        tally, steps = self.tally(codes, chunk.weights, chunk.place, chunk.empty_rows)
        used = set(chunk.positions.values())
        spare = [*(name for i, name in enumerate(chunk.header) if i not in used), *chunk.unread]
        return replace(tally, unused_counts=unused_counts(spare) if chunk.weights is None else None), steps

    def tally(
        self, codes: Codes, weights: Floats | None, place: Place, empty_rows: int = 0
    ) -> tuple[Tally, Iterable[OpenFamilies]]:
        structure, n_rows, engine = self.structure, codes.shape[1], self.engine
        complete = codes.min(initial=0) >= 0
        if engine == "auto":
            engine = "pyagrum" if complete and suits_pyagrum(structure, n_rows) else "numpy"
            self.engine = "numpy"  # a second chunk shows that the job is not small
        weight = float(n_rows if weights is None else weights.sum())
        if complete:
            tables = None
            if engine == "numpy" or not weight:
                counts = count(structure, codes, weights)
            elif engine == "pandas":
                counts = count_with_pandas(structure, codes, weights)
            else:
                counts, tables = learn_with_pyagrum(structure, codes, weights, self.prior)
            return Tally(counts, np.zeros(len(codes), int), n_rows, weight, 0, empty_rows, engine, tables), ()
        unknown = codes < 0
        any_gap, blank = unknown.any(axis=0), unknown.all(axis=0)
        if engine == "pandas":
            row = int(any_gap.argmax())
            raise PgmfitError(
                f"The crosstab learner needs complete rows, but {structure.names[unknown[:, row].argmax()]!r} is "
                f"missing in {place(row)}. Use engine='numpy' or engine='pyagrum', which run EM."
            )
        cases = np.ones(n_rows) if weights is None else weights
        gaps = np.count_nonzero(unknown, axis=1)
        if engine == "pyagrum" and cases[~any_gap].any():
            counts = learn_with_pyagrum(structure, codes[:, ~any_gap], cases[~any_gap], "auto")[0]
            counts += count(structure, codes[:, any_gap], cases[any_gap])
        else:
            counts = count(structure, codes, weights)
        rows = np.flatnonzero(any_gap & ~blank & (cases > 0))
        steps = self._steps(codes.take(rows, axis=1), cases[rows], lambda row: place(int(rows[row])))
        seen = frozenset(
            (node, state)
            for node in range(len(codes))
            if not structure.rows(counts, node).any(axis=0).all()
            for state in np.unique(codes[node, rows]).tolist()
        )
        return Tally(counts, gaps, n_rows, weight, float(cases[blank].sum()), empty_rows, engine, None, seen), steps

    def _steps(self, codes: Codes, weights: Floats, place: Place) -> Iterator[OpenFamilies]:
        for span, families in open_families(self.structure, codes, weights, place):
            if self.support is not None and np.isneginf(families.expect(logarithm(self.support))[-1]):
                scores = log_likelihoods(self.structure, self.support, codes[:, span], place)
                raise PgmfitError(
                    f"The fixed tables give probability 0 to {place(span.start + int(scores.argmin()))}, so its "
                    "gaps cannot be weighed. Correct the row, or take the node out of fixed=."
                )
            yield families

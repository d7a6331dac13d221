"""Where EM begins for wide noisy nodes: at the optimum for the rows that show their whole family.

EM alone would need hundreds of steps to share the cases out among many causes.
"""

import numpy as np

from pgmfit.core.threads import one_blas_thread, threaded
from pgmfit.core.types import Floats
from pgmfit.inference.gates import grades_of
from pgmfit.nodes.hazards import likeliest_effects
from pgmfit.nodes.nodes import Nodes
from pgmfit.readers.scan import Kept
from pgmfit.rows.forced import states_of

_MOST_CODES = 2**25
"""Of more rows only the first are taken, and EM does the rest."""


def with_likeliest_gates(nodes: Nodes, tables: Floats, prior: Floats, kept: Kept) -> Floats:
    """`prior` holds the cases that each row of effects has seen directly."""
    structure, parts, room = nodes.structure, [], _MOST_CODES // len(nodes.structure.names)
    learned = [node for node in structure.gates if nodes.learned[structure.offsets[node]] and node not in nodes.leaders]
    for item in kept if learned else ():
        parts.append((item.codes[:, :room], item.weights[:room]))
        if (room := room - len(item.weights)) <= 0:
            break
    if not parts:
        return tables
    codes, weights = (np.concatenate(part, axis=-1) for part in zip(*parts))
    states, prior, tables = states_of(codes), nodes.pooled(prior), tables.copy()
    groups = {min(group, key=nodes.leaders.__contains__): group for group in nodes.tied}

    def solve(leader: int) -> None:
        causes = structure.gates[leader]
        (positions, active), own = np.array(causes.pairs, int).reshape(-1, 2).T, structure.table(prior, leader)
        present, counts = [np.eye(len(own), dtype=bool)], [causes.rising(own).T]
        for node in groups.get(leader, (leader,)):
            shown = states[np.array(structure.parents[node])[positions]] == active.astype(states.dtype)[:, None]
            present.append(np.vstack([np.ones(len(weights), bool), shown]))
            counts.append((grades_of(structure, codes, node) == np.arange(causes.card)[:, None]) * weights)
        if any(line.any() for line in counts[1:]):
            effects = likeliest_effects(np.hstack(present), np.hstack(counts))
            structure.table(tables, leader)[...] = causes.rising(effects)

    with one_blas_thread:
        list(threaded(solve, learned, len(weights) * structure.cells_of(learned).sum()))
    return tables[nodes.source]

"""Where EM begins for wide noisy nodes: at the optimum for the rows that show their whole family.

EM alone would need hundreds of steps to share the cases out among many causes.
"""

import numpy as np

from pgmfit.core.threads import one_blas_thread, threaded
from pgmfit.core.types import Floats
from pgmfit.inference.gates import WholeGates
from pgmfit.nodes.hazards import likeliest_effects
from pgmfit.nodes.nodes import Nodes
from pgmfit.readers.scan import Kept

_MOST_CODES = 2**25
"""Of more rows only the first are taken, and EM does the rest."""


def with_likeliest_gates(nodes: Nodes, tables: Floats, prior: Floats, kept: Kept) -> Floats:
    """`prior` holds the cases that each row of effects has seen directly."""
    from scipy.sparse import csr_array, eye_array, hstack, vstack

    structure, parts, room = nodes.structure, [], _MOST_CODES // max(len(nodes.structure.names), 1)
    learned = [node for node in structure.gates if nodes.learned[structure.offsets[node]] and node not in nodes.leaders]
    for item in kept if learned else ():
        parts.append((item.codes[:, :room], item.weights[:room]))
        if (room := room - len(item.weights)) <= 0:
            break
    if not parts:
        return tables
    codes, weights = (np.concatenate(part, axis=-1) for part in zip(*parts))
    whole, prior, tables = WholeGates(structure, codes), nodes.pooled(prior), tables.copy()
    groups, leak = (
        {min(group, key=nodes.leaders.__contains__): group for group in nodes.tied},
        csr_array(np.ones((1, len(weights)))),
    )

    def solve(leader: int) -> None:
        causes, own = structure.gates[leader], structure.table(prior, leader)
        present, counts = [eye_array(len(own), format="csr")], [causes.rising(own).T]
        for node in groups.get(leader, (leader,)):
            present.append(vstack([leak, whole.present(node)]))
            counts.append((whole.grades[node] == np.arange(causes.card)[:, None]) * weights)
        if any(line.any() for line in counts[1:]):
            structure.table(tables, leader)[...] = causes.rising(likeliest_effects(hstack(present), np.hstack(counts)))

    with one_blas_thread:
        list(threaded(solve, learned, len(weights) * structure.cells_of(learned).sum()))
    return tables[nodes.source]

"""Where EM begins for wide noisy nodes: at the optimum for the rows that show their whole family.

EM alone would need hundreds of steps to share the cases out among many causes.
"""

import numpy as np

from pgmfit.core.threads import one_blas_thread, threaded
from pgmfit.core.types import Codes, Floats
from pgmfit.inference.gates import WholeGates
from pgmfit.nodes.hazards import likeliest_effects
from pgmfit.nodes.nodes import Nodes
from pgmfit.readers.scan import Kept

_MOST_CODES = 2**25
"""Of more rows only the first are taken, and EM does the rest."""


def with_likeliest_gates(nodes: Nodes, tables: Floats, prior: Floats, kept: Kept) -> Floats:
    """`prior` holds the cases that each row of effects has seen directly."""
    from scipy.sparse import csr_array, eye_array, hstack, vstack

    structure = nodes.structure
    learned = [node for node in structure.gates if nodes.learned[structure.offsets[node]] and node not in nodes.leaders]
    if not (learned and kept):
        return tables
    codes, weights = _first_rows(kept, _MOST_CODES // len(structure.names))
    whole, prior, tables = WholeGates(structure, codes), nodes.pooled(prior), tables.copy()
    groups = {nodes.leaders.get(group[0], group[0]): group for group in nodes.tied}
    leak = csr_array(np.ones((1, len(weights))))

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


def _first_rows(kept: Kept, room: int) -> tuple[Codes, Floats]:
    codes, weights = [], []
    for item in kept:
        codes.append(item.codes[:, :room])
        weights.append(item.weights[:room])
        if (room := room - len(item.weights)) <= 0:
            break
    return np.hstack(codes), np.concatenate(weights)

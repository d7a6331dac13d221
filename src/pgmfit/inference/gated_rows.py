"""Rows of a network that has gates, laid out for inference on its chains."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmfit.core.threads import spans
from pgmfit.core.types import Bools, Codes, Place
from pgmfit.inference.chains import Chains, chains_of
from pgmfit.inference.families import locator
from pgmfit.inference.gates import has_gap
from pgmfit.inference.plan import Factors, Plan, plans
from pgmfit.networks.structure import Structure
from pgmfit.rows.codes import GAP
from pgmfit.rows.forced import forced_code, states_of

_BATCH_CODES = 2**24
_FEW_GAPS = 8
"""With no more in any gate's family, links are summed out first, so that gates that share parents stay apart."""


@dataclass
class ChainedRows:
    chains: Chains
    codes: Codes
    """With a line for each link."""
    plan: Plan
    settled: Any
    """A sparse matrix of the links' cells that each row is known to be in. The plan has only those with a gap."""


def chained_rows(
    structure: Structure, codes: Codes, place: Place, needed: Bools, *, links_first: bool = False
) -> Iterator[tuple[slice, ChainedRows]]:
    """For successive spans of the rows. `needed` says, per node and row, whose tables count."""
    live = {node: has_gap(structure, codes, node) & needed[node] & (codes[node] >= GAP) for node in structure.gates}
    chains = chains_of(structure, tuple(node for node, rows in live.items() if rows.any()))
    n, whole = len(codes), chains.structure
    most_gaps = max((np.sum(codes[list(structure.families[i])] == GAP, axis=0).max() for i in chains.links), default=0)
    first = range(n, len(whole.names)) if links_first or (len(chains.links) > 1 and most_gaps <= _FEW_GAPS) else ()
    for batch in spans(codes.shape[1], _BATCH_CODES // len(whole.names)):
        states = np.zeros((len(whole.names), batch.stop - batch.start), codes.dtype)
        counted = np.zeros(states.shape, bool)
        states[:n], counted[:n] = states_of(codes[:, batch]), needed[:, batch] & (codes[:, batch] >= GAP)
        for node, causes in structure.gated:
            counted[node] = rows = live[node][batch]
            if links := chains.links.get(node):  # under a gate that is absent, every link is
                absent = (causes.card - 1) * causes.descending
                states[links], counted[links] = np.where(rows & (states[node] != absent), GAP, absent), rows
        for span, plan in plans(Factors.of(whole), states, _after(batch.start, place), needed=counted, first=first):
            settled = _settled(chains, states[:, span], counted[:, span])
            yield (
                slice(batch.start + span.start, batch.start + span.stop),
                ChainedRows(chains, states[:, span], plan, settled),
            )


def _after(start: int, place: Place) -> Place:
    return lambda row: place(start + row)


def _settled(chains: Chains, states: Codes, counted: Bools) -> Any:
    from scipy.sparse import csr_array

    whole = chains.structure
    if not chains.links:
        return csr_array((states.shape[1], whole.size))
    is_link = np.zeros(len(states), bool)
    is_link[[link for node, links in chains.links.items() for link in (*links, node)]] = True
    skipped = ~(counted & is_link[:, None]) & (states >= 0)
    cells = locator(whole).cells(np.where(skipped, forced_code(states), states)).T
    ends = np.append(0, (kept := cells < whole.size).sum(axis=1).cumsum())
    return csr_array((np.ones(ends[-1]), cells[kept], ends), (states.shape[1], whole.size))

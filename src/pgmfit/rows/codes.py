"""A chunk's cells as positions among each variable's states."""

from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_SAMPLE_CELLS
from pgmfit.core.threads import spans, threaded, workers
from pgmfit.core.types import Codes, Data, Ints
from pgmfit.networks.structure import Structure
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted
from pgmfit.readers.sources import chunks
from pgmfit.rows.matching import GAP, UNKNOWN, matcher
from pgmfit.rows.weights import weigher, with_weight_column

HIDDEN_REMEDY = "Add or rename the column, or name a variable that was never observed in hidden=."


def wanted_for(structure: Structure, unread: tuple[int, ...] = (), *, others: bool = False) -> Wanted:
    names = tuple(name for node, name in enumerate(structure.names) if node not in unread)
    return Wanted(names, others=others, remedy=HIDDEN_REMEDY)


def encode(chunk: Chunk, structure: Structure, unread: tuple[int, ...] = ()) -> Codes:
    """The chunk as codes. The `unread` variables are all gaps, whether or not they have a column."""
    codes = np.empty((len(structure.names), chunk.n_rows), structure.code_type)

    def encode_some(span: slice) -> None:
        for node in range(span.start, span.stop):
            if node in unread:
                codes[node] = GAP
            else:
                _encode_column(chunk, structure.names[node], structure.states[node], codes[node])

    worth_threads = chunk.n_rows > 2**13 and not any(map(chunk.declared, list(chunk.positions)[:1]))
    list(threaded(encode_some, spans(len(codes), -(-len(codes) // workers())), codes.size * worth_threads))
    return codes


def all_codes(data: Data, structure: Structure, unread: tuple[int, ...] = (), weights: Any = None) -> Codes:
    """A whole table as codes, with each row repeated as often as its weight says."""
    parts, cases = [], 0.0
    for chunk in weigher(weights, data)(chunks(data, with_weight_column(wanted_for(structure, unread), weights))):
        codes = encode(chunk, structure, unread)
        if chunk.weights is not None:
            if (broken := chunk.weights % 1 > 0).any():
                raise PgmfitError(
                    f"The weight in {chunk.place(int(broken.argmax()))} is not whole, so its cases cannot be "
                    "dealt out. Give counts."
                )
            if (cases := cases + chunk.weights.sum()) * len(codes) > MAX_SAMPLE_CELLS:
                raise PgmfitError(f"The weights pass the limit of {MAX_SAMPLE_CELLS:,} cells. Scale them down.")
            codes = np.repeat(codes, chunk.weights.astype(int), axis=1)
        parts.append(codes)
    return np.concatenate(parts, axis=1)


def hidden_nodes(model: Any, structure: Structure, hidden: Any) -> tuple[int, ...]:
    """The variables that a user named as hidden; by default those of the model, if it is a fit."""
    return structure.nodes(getattr(model, "hidden", None) if hidden is None else hidden)


def _encode_column(chunk: Chunk, name: str, states: tuple[str, ...], out: Ints) -> None:
    positions, values = chunk.distinct(chunk.positions[name])
    if tuple(values) == states or (lookup := matcher(states).codes(values)) == list(range(len(values))):
        out[:] = positions
        return
    np.array([*lookup, GAP], out.dtype).take(positions, out=out, mode="wrap")
    if UNKNOWN in lookup and (wrong := out == UNKNOWN).any():
        if chunk.positions[name] in chunk.codes_of_labels:  # the states may be the codes that the file stores
            places, stored = chunk.distinct(chunk.positions[name], stored=True)
            by_code = np.array([*matcher(states).codes(stored), GAP])[places]
            if UNKNOWN not in by_code and (by_code == out)[~wrong].all():
                out[:] = by_code
                return
        row = int(wrong.argmax())
        raise PgmfitError(
            f"Column {quote(name)}, {chunk.place(row)}: {quote(values[positions[row]])} does not name one of "
            f"the states {listing(states, 20)}. Correct the cell, leave it empty, or add the state."
            + " If it is a code for a gap, give File(path, gaps=[...])."
            * (chunk.file is not None)
        )

"""A chunk's cells as positions among each variable's states: whether each is a state, a gap or a mistake."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from pgmfit.core.errors import PgmfitError, listing, nearest, quote
from pgmfit.core.text import GAP_WORDS, loose, number_of, text_of
from pgmfit.core.threads import spans, threaded, workers
from pgmfit.core.types import Codes, Ints
from pgmfit.networks.bins import Bins, bins_of
from pgmfit.networks.structure import Structure
from pgmfit.readers.chunk import Chunk
from pgmfit.rows.numbers import number_line, stored_kind

GAP = -1
UNKNOWN = -2

TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


class Matcher:
    """Finds the state that a cell names."""

    def __init__(self, states: Sequence[str]) -> None:
        self._exact = {state: code for code, state in enumerate(states)}
        self._bins = bins_of(tuple(states))

    def codes(self, values: Sequence[Any]) -> list[int]:
        """For each value its state's position, `GAP` or `UNKNOWN`."""
        exact = self._exact
        return [exact[text] if text in exact else self._nearest(text) for text in map(text_of, values)]

    @cached_property
    def _near(self) -> dict[tuple[str, object], int]:
        near: dict[tuple[str, object], int] = {}
        for code, state in enumerate(self._exact):
            for key in _keys(state) + [("true or false", state == "1")] * (state in ("0", "1")):
                near[key] = UNKNOWN if key in near else code
        return near

    def _nearest(self, text: str) -> int:
        keys = _keys(text)
        if loose(text) in ("true", "false"):
            keys.append(("true or false", TRUTHS[loose(text)]))
        for key in keys:
            if key in self._near:
                return self._near[key]
        if self._bins and (state := self._bins.state_of_interval(text)) is not None:
            return state
        return GAP if loose(text) in GAP_WORDS else UNKNOWN


def _keys(text: str) -> list[tuple[str, object]]:
    """The senses in which two spellings can be the same, the strictest first."""
    folded, number = loose(text), number_of(text)
    keys: list[tuple[str, object]] = [("trimmed", text.strip()), ("loose", folded)]
    if number is not None:
        keys.append(("number", number))
    if folded in TRUTHS:
        keys.append(("truth", TRUTHS[folded]))
    # bnlearn writes the label (0,5] to a network file as _0_5], and to a table as it is.
    return [*keys, ("as bnlearn saves it", re.sub("[(),]", "_", folded))]


matcher = lru_cache(maxsize=1024)(Matcher)


def state_named(structure: Structure, node: int, label: Any) -> int:
    """The state that a user's label names, by the same rules as a cell."""
    states = structure.states[node]
    if (bins := bins_of(states)) and (number := number_of(text_of(label))) is not None:
        if (state := int(bins.codes(np.array(float(number)), UNKNOWN))) < 0:
            raise PgmfitError(f"For {quote(structure.names[node])}, {_outside(float(number), bins)}")
        return state
    if (state := matcher(states).codes([label])[0]) < 0:
        raise PgmfitError(
            f"{quote(structure.names[node])} has no state {quote(label)}.{nearest(label, states)} Its states are "
            f"{listing(states, 20)}."
        )
    return state


def encode(chunk: Chunk, structure: Structure, unread: tuple[int, ...] = ()) -> Codes:
    """The chunk as codes. The `unread` variables are all gaps, whether or not they have a column."""
    codes = np.empty((len(structure.names), chunk.n_rows), structure.code_type)

    binned = {node: bins for node, states in enumerate(structure.states) if (bins := bins_of(states))}
    numbered = [chunk.positions[structure.names[node]] for node in binned if node not in unread]

    def encode_some(span: slice) -> None:
        for node in range(span.start, span.stop):
            if node in unread:
                codes[node] = GAP
            elif node in binned:
                _encode_bins(chunk, structure.names[node], structure.states[node], binned[node], numbered, codes[node])
            else:
                _encode_column(chunk, structure.names[node], structure.states[node], codes[node])

    worth_threads = chunk.n_rows > 2**13 and not any(map(chunk.declared, list(chunk.positions)[:1]))
    list(threaded(encode_some, spans(len(codes), -(-len(codes) // workers())), codes.size * worth_threads))
    return codes


def _encode_bins(chunk: Chunk, name: str, states: tuple[str, ...], bins: Bins, alike: list[int], out: Ints) -> None:
    """A cell is a number, or names a bin."""
    position = chunk.positions[name]
    numbers, is_text = number_line(chunk, position, alike)
    out[:] = np.where(np.isnan(numbers), GAP, bins.codes(numbers, UNKNOWN, stored_kind(chunk, position)))
    if (wrong := out == UNKNOWN).any():
        row = int(wrong.argmax())
        raise PgmfitError(f"Column {quote(name)}, {chunk.place(row)}: {_outside(numbers[row], bins)}")
    if is_text is not None:
        positions, values = chunk.distinct(position, stored=True)
        used, places = np.unique(positions[is_text], return_inverse=True)
        out[is_text] = np.array(matcher(states).codes([values[i] for i in used]))[places]
        if (wrong := out == UNKNOWN).any():
            row = int(wrong.argmax())
            raise PgmfitError(
                f"Column {quote(name)}, {chunk.place(row)}: {quote(values[positions[row]])} is neither a number nor "
                f"one of the bins {listing(states, 20)}. Correct the cell, or leave it empty."
            )


def _outside(number: float, bins: Bins) -> str:
    if not np.isfinite(number):
        return f"{number} is not a finite number. Correct it."
    return (
        f"{number:.15g} is outside the bins, which go from {bins.edges[0]:.15g} to {bins.edges[-1]:.15g}. Correct it, "
        "or give make_bn wider edges; the outer ones may be infinite."
    )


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

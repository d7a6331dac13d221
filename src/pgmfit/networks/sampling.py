"""Drawing rows from a network, with pyAgrum or with NumPy."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core.display import progress
from pgmfit.core.errors import PgmfitError
from pgmfit.core.files import scratch_file, temporary_space
from pgmfit.core.limits import MAX_SAMPLE_CELLS
from pgmfit.core.threads import spans, threaded
from pgmfit.core.types import Codes, Floats, Ints
from pgmfit.networks.causes import Causes
from pgmfit.networks.convert import build, coded
from pgmfit.networks.gates import dense
from pgmfit.networks.structure import Network, Structure

_BLOCK_ROWS = 2**16
_PYAGRUM_BLOCK_CELLS = 2**21
_DRAW_RANGE = 2**31
_PYAGRUM_GENERATOR = threading.Lock()
_categories = lru_cache(maxsize=1024)(pd.CategoricalDtype)


def suits_pyagrum(structure: Structure, rows: int) -> bool:
    """Whether pyAgrum samples or fits this many rows in about a tenth of a second."""
    return not structure.gates and len(structure.names) * (rows + 500) + 2 * structure.size <= 200_000


def draw(network: Network, n: int, rng: np.random.Generator, *, engine: str = "numpy") -> Codes:
    """`n` rows as codes."""
    structure = network.structure
    if n * len(structure.names) > MAX_SAMPLE_CELLS:
        raise PgmfitError(
            f"{n:,} rows of {len(structure.names):,} variables pass the limit of {MAX_SAMPLE_CELLS:,} "
            "cells in one sample. Draw fewer rows at a time."
        )
    codes = np.empty((len(structure.names), n), structure.code_type)
    (_draw_with_pyagrum if engine == "pyagrum" else _draw_with_numpy)(network, codes, rng)
    return codes


def categoricals(structure: Structure, codes: Codes) -> pd.DataFrame:
    """Codes as a frame of categoricals, which shares their memory."""
    columns = (
        pd.Categorical.from_codes(line, dtype=_categories(states), validate=False)
        for states, line in zip(structure.states, codes)
    )
    return pd.DataFrame(dict(zip(structure.names, columns)), copy=False)


@contextmanager
def _seeded(rng: np.random.Generator) -> Iterator[None]:
    """Borrow pyAgrum's one global generator. Afterwards it goes on from the user's seed, not from ours."""
    with _PYAGRUM_GENERATOR:
        users = 1 + gum.randomValue(2**31 - 1)  # 0 would seed from the clock
        gum.initRandom(int(rng.integers(1, 2**31)))
        try:
            yield
        finally:
            gum.initRandom(users)


def _draw_with_pyagrum(network: Network, codes: Codes, rng: np.random.Generator) -> None:
    from pyarrow import csv

    network = dense(network)
    structure = coded(network.structure)
    bn = build(Network(structure, network.values))
    with _seeded(rng), scratch_file(".csv") as path, progress("Sampling", "rows", codes.shape[1]) as advance:
        for span in spans(codes.shape[1], _PYAGRUM_BLOCK_CELLS // len(codes)):
            generator = gum.BNDatabaseGenerator(bn)
            generator.drawSamples(span.stop - span.start)
            generator.toCSV(path, False)
            with temporary_space():  # pyAgrum does not notice a failed write, but one more byte does
                with Path(path).open("ab") as file:
                    file.write(b"\n")
                written = Path(path).read_bytes()
                if written.count(b"\n") != span.stop - span.start + 1:
                    raise OSError("it was cut short")
            table = csv.read_csv(io.BytesIO(written))
            for name, column in zip(structure.names, codes):
                column[span] = table[name].to_numpy()
            advance(span.stop - span.start)


def _draw_with_numpy(network: Network, codes: Codes, rng: np.random.Generator) -> None:
    """Ancestral sampling. Each block of rows has its own stream, so threads cannot change the result."""
    structure = network.structure
    thresholds = _thresholds(network)
    order, parents, cards = structure.order, structure.parents, structure.cards

    def draw_block(job: tuple[slice, np.uint64]) -> int:
        block = codes[:, job[0]]
        bits, n = np.random.SFC64(job[1]), block.shape[1]
        for node in order:
            draws = bits.random_raw((n + 1) // 2).view(np.uint32)[:n]
            draws >>= 1
            if causes := structure.gates.get(node):
                effects = structure.table(network.values, node)
                block[node] = _highest_effect(causes, effects, block[list(parents[node])], draws)
                continue
            kind = np.min_scalar_type(-thresholds[node].size - 1)
            row = block[parents[node][0]].astype(kind) if parents[node] else np.zeros(1, kind)
            for parent in parents[node][1:]:
                row *= cards[parent]
                row += block[parent]
            block[node] = _search(thresholds[node], row, draws)
        return n

    blocks = spans(codes.shape[1], _BLOCK_ROWS)
    jobs = list(zip(blocks, rng.integers(2**63, size=len(blocks), dtype=np.uint64)))
    with progress("Sampling", "rows", codes.shape[1]) as advance:
        for done in threaded(draw_block, jobs, codes.size):
            advance(done)


def _highest_effect(causes: Causes, effects: Floats, parents: Codes, draws: Ints) -> Ints:
    """A gate stays at or below a state only if all its effects do."""
    levels = np.zeros(len(draws), int)
    for up_to in causes.padded(effects).cumsum(axis=1).T[:-1]:
        chances = np.full(len(draws), up_to[0] * _DRAW_RANGE)
        for rows, states in zip(causes.rows, parents):
            chances *= up_to[rows].take(states, mode="wrap")
        levels += draws >= np.rint(chances)
    return causes.rising(np.arange(causes.card))[levels]


def _thresholds(network: Network) -> dict[int, Ints]:
    """Each table's cumulative probabilities on the scale of a draw, with rows padded to a power of two."""
    structure, cards = network.structure, np.array(network.structure.cards)
    tables: dict[int, Ints] = {}
    for card in set(structure.cards):
        rows = network.values[structure.per_cell(cards == card)].reshape(-1, card)
        padded = np.full((len(rows), max(2, 1 << (card - 1).bit_length())), _DRAW_RANGE, np.uint32)
        padded[:, :card] = np.rint(np.cumsum(rows, axis=1) * _DRAW_RANGE)
        start = 0
        for node in np.flatnonzero(cards == card).tolist():
            tables[node] = padded[start : (start := start + structure.sizes[node] // card)]
    return tables


def _search(thresholds: Ints, row: Ints, draws: Ints) -> Ints:
    """How many thresholds of its row each draw reaches, by binary search on all draws at once."""
    width = thresholds.shape[1]
    if width == 2:
        return (draws >= thresholds[:, 0].take(row, mode="wrap")).view(np.int8)
    flat, position, step = thresholds.ravel(), row * width, width // 2
    while step:
        above = (draws >= flat[step - 1 :].take(position, mode="wrap")).view(np.int8)
        position = position + (above * position.dtype.type(step) if step > 1 else above)
        step //= 2
    return position & (width - 1)

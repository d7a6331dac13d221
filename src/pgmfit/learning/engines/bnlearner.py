"""The pyAgrum engine. `BNLearner` sees only integer codes and a coded template, in a file that we own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyagrum as gum

from pgmfit.core.files import scratch_file
from pgmfit.core.types import Codes, Floats
from pgmfit.networks.convert import build, coded
from pgmfit.networks.structure import Network, Structure

_PYAGRUM_THREADS = threading.Lock()


def count(structure: Structure, codes: Codes, weights: Floats | None) -> Floats:
    structure = coded(structure)
    template = build(Network(structure, structure.uniform))
    with _one_thread(), scratch_file(".csv", _as_csv(structure, codes)) as path:
        learner = gum.BNLearner(path, template)
        learner.useNoPrior()
        for row, weight in enumerate([] if weights is None else weights.tolist()):
            learner.setRecordWeight(row, weight)
        families = ([structure.names[member] for member in reversed(family)] for family in structure.families)
        return np.concatenate([learner.rawPseudoCount(family) for family in families])


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep OpenMP's pool from starting: a forked child would wait for ever on threads that it does not have."""
    with _PYAGRUM_THREADS:
        users = gum.getNumberOfThreads()
        gum.setNumberOfThreads(1)
        try:
            yield
        finally:
            gum.setNumberOfThreads(users)


def _as_csv(structure: Structure, codes: Codes) -> bytes:
    """Every cell takes the same width at first, and the padding is then dropped."""
    cells = np.array([f"{code}," for code in range(max(structure.cards))], "S")[codes.T]
    lines = np.column_stack([cells, np.full(len(cells), b"\n")]).tobytes().replace(b"\0", b"")
    return ",".join(structure.names).encode() + b"\n" + lines.replace(b",\n", b"\n")

"""The pyAgrum engine. `BNLearner` sees only integer codes and a coded template, in a file that we own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyagrum as gum

from pgmfit.core.files import scratch_file
from pgmfit.core.types import Codes, Floats
from pgmfit.learning.priors import BDeu, Prior, Smoothing
from pgmfit.networks.convert import build, coded, values_of
from pgmfit.networks.structure import Network, Structure

_PYAGRUM_THREADS = threading.Lock()


def learn_with_pyagrum(
    structure: Structure, codes: Codes, weights: Floats | None, prior: Prior
) -> tuple[Floats, Floats | None]:
    """The counts of complete rows, and the tables too if `BNLearner` has this prior and can use it on them."""
    structure = coded(structure)
    template = build(Network(structure, structure.uniform))
    with _one_thread():
        learner = _learner(template, structure, codes, weights)
        families = ([structure.names[member] for member in reversed(family)] for family in structure.families)
        counts = np.concatenate([learner.rawPseudoCount(family) for family in families])
        if isinstance(prior, Smoothing) and prior.count:
            learner.useSmoothingPrior(prior.count)
        elif isinstance(prior, BDeu) and prior.size:
            learner.useBDeuPrior(prior.size)
        elif prior is not None or not structure.row_sums(counts).all():
            return counts, None
        return counts, values_of(learner.learnParameters(template.dag(), False), structure)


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


def _learner(template: gum.BayesNet, structure: Structure, codes: Codes, weights: Floats | None) -> gum.BNLearner:
    with scratch_file(".csv", _as_csv(structure, codes)) as path:
        learner = gum.BNLearner(path, template)
    learner.useNoPrior()
    if weights is not None:
        for row, weight in enumerate(weights.tolist()):
            learner.setRecordWeight(row, weight)
    return learner


def _as_csv(structure: Structure, codes: Codes) -> bytes:
    """Every cell takes the same width at first, and the padding is then dropped."""
    cells = np.array([f"{code}," for code in range(max(structure.cards))], "S")[codes.T]
    lines = np.column_stack([cells, np.full(len(cells), b"\n")]).tobytes().replace(b"\0", b"")
    return ",".join(structure.names).encode() + b"\n" + lines.replace(b",\n", b"\n")

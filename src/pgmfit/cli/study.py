"""The learning-curve study: sample from a network, learn it back, and measure how close that comes."""

import io
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pgmfit import datasets, plot
from pgmfit.core import checks
from pgmfit.core.display import counted
from pgmfit.core.files import as_path, explained, write_atomically
from pgmfit.evaluation.curves import learning_curve
from pgmfit.evaluation.distances import kl
from pgmfit.inference.divergence import LN2
from pgmfit.learning.fitting import fit
from pgmfit.networks.convert import network_of, randomize
from pgmfit.networks.io import load_bn
from pgmfit.nodes.priors import Prior, Smoothing
from pgmfit.plot.canvas import AS_TEXT
from pgmfit.prediction.sampling import sample

_LEARNERS: list[tuple[str, str, Prior]] = [
    ("BNLearner", "pyagrum", None),
    ("BNLearner, 100 added to every count", "pyagrum", Smoothing(100)),
    ("pandas.crosstab", "pandas", None),
    ("pgmfit's default prior", "numpy", "auto"),
]


def run_study(network: str | None, rows: int, repeats: int, seed: int, folder: Path) -> None:
    rows, repeats, rng = (checks.whole(rows, "--rows"), checks.whole(repeats, "--repeats"), checks.generator(seed))
    truth, name = (datasets.asia(), "asia") if network is None else (load_bn(network), Path(network).name)
    structure, tables = network_of(truth)
    if network is None or np.array_equal(tables, structure.uniform):
        truth, name = randomize(truth, seed=rng), f"{name} with random tables"
    data, before = sample(truth, rows, seed=rng), kl(truth, randomize(truth, seed=rng))
    folder = as_path(folder)
    with explained("create the folder", folder):
        folder.mkdir(parents=True, exist_ok=True)

    facts = [(len(structure.names), "node"), (structure.n_parameters, "parameter"), (rows, "row")]
    print(f"{name}: {', '.join(counted(*fact) for fact in facts)}")
    print("\nKL from the truth, in bits")
    _print_line("before: random tables", before)
    afters = []
    for label, engine, prior in _LEARNERS:
        afters.append(kl(truth, fit(truth, data, prior=prior, engine=engine)))
        _print_line(f"after:  {label}", afters[-1])
    _print_line("theory: parameters / (2 N ln 2)", structure.n_parameters / (2 * rows * LN2))
    if math.inf in afters:
        print("\ninf: with no prior, a state that never occurred gets probability 0, though the truth can produce it.")

    sizes = np.maximum(np.linspace(rows / 50, rows, 197).round(), 1)
    curve = learning_curve(
        truth, sizes, data=data if repeats == 1 else None, repeats=repeats, priors=[None, "auto"], seed=rng
    )
    figure, picture = Figure((7, 4.4), layout="constrained"), io.BytesIO()
    plot.learning_curve(curve, log=True, ax=figure.subplots()).set_title(name, **AS_TEXT)
    figure.savefig(picture, format="png", dpi=150)
    write_atomically(folder / "learning-curve.png", picture.getvalue())
    write_atomically(folder / "learning-curve.csv", curve.to_csv(index=False, float_format="%.8g").encode())
    print(f"\nWrote {folder / 'learning-curve.png'} and {folder / 'learning-curve.csv'}")


def _print_line(label: str, bits: float) -> None:
    print(f"  {label:<46}{bits:.6g}", flush=True)

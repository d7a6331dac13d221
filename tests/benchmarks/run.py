"""Run the benchmarks, all or those named, and print Markdown tables. docs/contributing.md says what they need."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ.update(TQDM_DISABLE="1", MPLBACKEND="agg")

from accuracy import accuracy
from answers import answers
from complete_data import exchange, sampling_and_fitting, small_calls, through_pyagrum
from every_call import every_call, scaling
from gaps_and_distances import distances, gaps
from gaussian import gaussian
from intervals import coverage, queries
from knowledge import knowledge
from large_data import large_data
from mixed import mixed
from mixed_intervals import mixed_intervals
from oracles import CORPUS
from small_files import small_files
from study import study

PARTS = [
    sampling_and_fitting,
    through_pyagrum,
    small_calls,
    gaps,
    answers,
    distances,
    gaussian,
    mixed,
    large_data,
    scaling,
    every_call,
    accuracy,
    coverage,
    queries,
    mixed_intervals,
    knowledge,
    exchange,
    study,
    small_files,
]

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    if CORPUS is None or not set(sys.argv[1:]) <= set(parts):
        sys.exit(f"usage: PGMFIT_CORPUS=FOLDER python {sys.argv[0]} [{' '.join(parts)}]")
    for name in sys.argv[1:] or parts:
        # BNLearner leaves a copy of every frame in the temp folder, so that is ours too.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            tempfile.tempdir = folder
            parts[name]()
            tempfile.tempdir = None

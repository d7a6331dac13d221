"""The study, at its default settings, on every published network."""

import contextlib
import io
import time

import numpy as np
from harness import duration, heading, line
from oracles import CORPUS

from pgmfit.cli import main


def study():
    heading("`pgmfit study`", "Networks", "Ran", "BNLearner equals crosstab", "Median time", "Longest")
    for folder in ("networks", "bnrep"):
        times, agree = {}, 0
        for path in sorted((CORPUS / folder).glob("*.gz")):
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                main(["study", str(path)])
            times[path.name] = time.perf_counter() - start
            kls = [row.split()[-1] for row in printed.getvalue().splitlines() if row.startswith("  after")]
            agree += kls[0] == kls[2]
        slowest = max(times, key=times.get)
        line(
            folder, len(times), agree, duration(np.median([*times.values()])), f"{duration(times[slowest])}, {slowest}"
        )
        assert agree == len(times)

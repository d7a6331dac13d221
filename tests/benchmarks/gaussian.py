"""`fit_ggm` beside R's glasso and the plain textbook method."""

import numpy as np
import pandas as pd
from harness import bound, bounds, duration, in_a_process, r_seconds, r_with, race, races, seconds
from oracles import CORPUS, factor_rows, grid_graph, random_graph, textbook_precision

import pgmfit as pf

TOL = 1e-7


def glasso(covariance, adjacency):
    """Seconds at the loosest threshold that brings glasso's true error to 1e-7, and the error that it reached."""
    covariance.tofile("s.bin")
    np.savetxt("zero.txt", np.argwhere(np.triu(~adjacency, 1)) + 1, "%d")
    size, scale = len(adjacency), np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    setup = f"""library(glasso); z <- as.matrix(read.table('zero.txt'))
        s <- matrix(readBin('s.bin', 'double', {size**2}), {size})"""
    for threshold in (1e-5, 1e-6, 1e-7, 1e-8, 1e-9):
        work = f"k <- suppressWarnings(glasso(s, 0, zero = z, thr = {threshold}))$wi; writeBin(c(k), 'k.bin')"
        time, precision = r_seconds(setup, work), np.fromfile("k.bin").reshape(size, size)
        errors = np.abs(np.linalg.inv((precision + precision.T) / 2) - covariance) / scale
        error = errors[adjacency | np.eye(size, dtype=bool)].max()
        if error <= TOL or time > 12:  # a slow case is timed short of the accuracy, in glasso's favour
            break
    return time, error


def gaussian():
    races("Gaussian fits to an error of 1e-7")
    rng, genes = np.random.default_rng(0), pd.read_csv(CORPUS / "data/genes.csv.gz").to_numpy()
    graphs = {
        "100 variables, density 0.1": random_graph(rng, 100, 0.1),
        "100, density 0.7": random_graph(rng, 100, 0.7),
        "grid of 500": grid_graph(20, 25),
        "grid of 1,000": grid_graph(25, 40),
        "1,000, density 0.01": random_graph(rng, 1000, 0.01),
    }
    for kind, targets in {"simulated": [3, 11, 23, 45, 70], "genes": [4, 230, 125, 7, 2]}.items():
        for case, ((name, adjacency), target) in enumerate(zip(graphs.items(), targets)):
            size = len(adjacency)
            rows = genes[:, :size] if kind == "genes" else factor_rows(rng, 2000 if case == 4 else 102, size)
            covariance = np.cov(rows.T, bias=True)
            ours = seconds(lambda: pf.fit_ggm(adjacency, covariance=covariance, n=len(rows), tol=TOL).precision)
            if kind == "genes" and size == 1000:
                race(
                    f"{kind}: {name}",
                    ours,
                    "textbook method",
                    seconds(lambda: textbook_precision(covariance, adjacency, TOL)),
                    target,
                )
            elif r_with("glasso"):
                theirs, error = glasso(covariance, adjacency)
                race(f"{kind}: {name}", ours, f"glasso (error {error:.0e})", theirs, target)
    bounds("A large Gaussian fit")
    np.save("grid.npy", grid_graph(50, 80))
    np.save("rows.npy", factor_rows(rng, 102, 4000))
    time, peak, _ = in_a_process(
        "graph, rows = np.load('grid.npy'), np.load('rows.npy')", "pf.fit_ggm(graph, rows).precision"
    )
    bound(f"a grid of 4,000 variables, in {duration(time)}", peak, 2000, "MB")

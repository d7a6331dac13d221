"""`fit_clg` beside PyBNesian, bnlearn and lavaan, and what its intervals, tests and prior are worth."""

import importlib.util
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from every_call import table
from harness import bound, bounds, duration, in_a_process, r_seconds, r_with, race, races, seconds
from mixed_oracles import arcs_of, banded_mixed, graph_of, mixed_network
from oracles import CORPUS

import pgmfit as pf

HAS_PYBNESIAN = importlib.util.find_spec("pybnesian") is not None


def published_gaussian(name):
    nodes = json.loads((CORPUS / f"gaussian-networks/{name}.json").read_text())["cpds"]

    def regression(name):
        node = nodes[name]
        return [node["coefficients"][term][0] for term in ["(Intercept)", *node["parents"]]] + node["variance"]

    return mixed_network(
        {}, {name: node["parents"] for name, node in nodes.items()}, np.random.default_rng(0), regression
    )


def model_string(parents):
    return "".join(f"[{name}{'|' * bool(listed)}{':'.join(listed)}]" for name, listed in parents.items())


def in_r(rows, states):
    """R code that makes the same frame `d`."""
    np.array([rows[name].cat.codes if name in states else rows[name] for name in rows], float).tofile("rows.bin")
    return f"""d <- as.data.frame(matrix(readBin('rows.bin', 'double', {rows.size}), {len(rows)}))
        names(d) <- strsplit('{",".join(rows)}', ',')[[1]]
        for (name in strsplit('{",".join(states)}', ',')[[1]]) d[[name]] <- factor(d[[name]])"""


def clgaussian_test():
    """bnlearn's own example, if R has it: its rows repeated to 500,000, and its arcs."""
    if (program := r_with("bnlearn")) is None:
        return None
    subprocess.run([program, "-e", "write.csv(bnlearn::clgaussian.test, 'clg.csv', row.names = FALSE)"], check=True)
    rows = pd.read_csv("clg.csv", dtype=dict.fromkeys("ABCF", "category"))
    fitted = pf.fit_clg("[A][B][C][H][D|A:H][F|B:C][E|B:D][G|A:D:E:F]", rows)
    return fitted, pd.concat([rows] * 100, ignore_index=True)


def complete_rows():
    races("Continuous and mixed networks, complete rows")
    truths = {
        "ecoli70": (published_gaussian("ecoli70"), 200_000),
        "magic-niab": (published_gaussian("magic-niab"), 200_000),
        "107 nodes": (banded_mixed(1, 107, 0, 30), 100_000),
        "500 nodes": (banded_mixed(2, 500, 0, 30), 50_000),
        "12 nodes": (banded_mixed(3, 12, 0), 1000),
        "mixed, 30 nodes": (banded_mixed(4, 30), 300_000),
    }
    jobs = {name: (truth, pf.sample(truth, n, seed=1)) for name, (truth, n) in truths.items()}
    for name, (truth, rows) in (jobs | {"clgaussian.test": clgaussian_test()} if r_with("bnlearn") else jobs).items():
        (parents, states), job = graph_of(truth), f"{name}, {len(rows):,} rows"
        arcs = arcs_of(parents)
        assert pf.kl(truth, pf.fit_clg(arcs, rows)) < 3 * truth.n_parameters / len(rows) + 1e-4
        ours = seconds(lambda: pf.fit_clg(arcs, rows))
        if HAS_PYBNESIAN and not states:
            import pybnesian

            pairs = [(parent, child) for child, listed in parents.items() for parent in listed]
            race(
                f"fit {job}",
                ours,
                "PyBNesian",
                seconds(lambda: pybnesian.GaussianNetwork(list(rows), pairs).fit(rows)),
                2,
            )
        setup = f"library(bnlearn); {in_r(rows, states)}; g <- model2network('{model_string(parents)}')"
        race(
            f"fit {job}",
            ours,
            "bnlearn",
            r_seconds(setup, "f <- bn.fit(g, d, keep.fitted = FALSE)"),
            2 if states else 5,
        )
        theirs = r_seconds(f"{setup}; f <- bn.fit(g, d, keep.fitted = FALSE)", f"rbn(f, {len(rows)})")
        race(f"sample {job}", seconds(lambda: pf.sample(truth, len(rows), seed=1)), "bnlearn", theirs, 2)


def rows_with_gaps():
    races("Continuous networks with 10% gaps, at the same likelihood")
    for name, truth in {"ecoli70": published_gaussian("ecoli70"), "20 nodes": banded_mixed(5, 20, 0)}.items():
        parents, rows = graph_of(truth)[0], pf.sample(truth, 2000, seed=1, missing=0.1)
        ours = seconds(lambda: pf.fit_clg(arcs_of(parents), rows))
        lines = [f"{child} ~ {' + '.join(['1', *listed])}; {child} ~~ {child}" for child, listed in parents.items()]
        work = f"""f <- lavaan('{"; ".join(lines)}', d, missing = 'fiml', fixed.x = FALSE, se = 'none', test = 'none',
            h1 = FALSE, baseline = FALSE); cat(format(f@loglik$loglik, digits = 15), file = 'likelihood.txt')"""
        if (theirs := r_seconds(f"library(lavaan); {in_r(rows, ())}", work)) is not None:
            reached = pf.log_likelihood(pf.fit_clg(arcs_of(parents), rows), rows).sum()
            assert -1e-5 < reached - float(Path("likelihood.txt").read_text()) < 0.01
            race(f"fit {name}, 2,000 rows", ours, "lavaan", theirs, 200 if name == "ecoli70" else None)
    bounds("A million rows with 10% gaps, from Parquet")
    for name, truth in {"ecoli70": published_gaussian("ecoli70"), "mixed, 12 nodes": banded_mixed(6, 12)}.items():
        pf.sample(truth, 1_000_000, seed=1, missing=0.1).to_parquet("gaps.parquet", row_group_size=100_000)
        truth.save("truth.json")
        parents = graph_of(truth)[0]
        calls = {"fit_clg": f"assert pf.kl(truth, pf.fit_clg({arcs_of(parents)!r}, 'gaps.parquet')) < 0.001"}
        if name == "ecoli70":
            cliques = [[child, *listed] for child, listed in parents.items()]
            calls["fit_ggm"] = f"assert pf.fit_ggm({cliques!r}, 'gaps.parquet').converged"
        for call, work in calls.items():
            time, peak, _ = in_a_process("truth = pf.load_fit('truth.json')", work)
            bound(f"{call} of {name}, in {duration(time)}", peak, 1000, "MB")


def mixed_calls(truth, n):
    (parents, states), rows = graph_of(truth), pf.sample(truth, n, seed=1)
    arcs, gaps, target = arcs_of(parents), pf.sample(truth, n // 10, seed=2, missing=0.05), truth.continuous[0]
    fitted, given = pf.fit_clg(arcs, rows), {truth.continuous[3]: 1.0}
    assert pf.kl(truth, fitted) < 3 * truth.n_parameters / n
    rows.to_csv("rows.csv", index=False)
    return {
        "fit_clg: frame": lambda: pf.fit_clg(arcs, rows),
        "fit_clg: CSV": lambda: pf.fit_clg(arcs, "rows.csv"),
        "fit_clg and summary": lambda: pf.fit_clg(arcs, rows).summary(),
        "fit_clg: gaps": lambda: pf.fit_clg(arcs, gaps),
        "fit_clg and summary: gaps": lambda: pf.fit_clg(arcs, gaps).summary(),
        "query": lambda: pf.query(fitted, target, given),
        "draw: 10": lambda: fitted.draw(10),
        "kl": lambda: pf.kl(truth, fitted),
        "log_likelihood": lambda: pf.log_likelihood(fitted, rows),
        "predict_proba: gaps": lambda: pf.predict_proba(fitted, gaps, next(iter(states), target)),
        "impute: gaps": lambda: pf.impute(fitted, gaps),
        "cross_validate": lambda: pf.cross_validate(fitted, rows),
        "save and load_fit": lambda: (fitted.save("fit.json"), pf.load_fit("fit.json")),
        "make_bn: 4 bins": lambda: pf.make_bn(target, rows, bins={target: 4}),
    }


def every_mixed_call():
    cases = {
        "mixed, 6 nodes, 3,000 rows": lambda: mixed_calls(banded_mixed(7, 6), 3000),
        "ecoli70, 100,000": lambda: mixed_calls(published_gaussian("ecoli70"), 100_000),
        "mixed, 200 nodes, 20,000": lambda: mixed_calls(banded_mixed(8, 200), 20_000),
    }
    table("Calls on mixed networks (with gaps: a tenth of the rows, 5% empty)", cases)


def mixed():
    complete_rows()
    rows_with_gaps()
    every_mixed_call()

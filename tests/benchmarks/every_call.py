"""Every public function at its defaults, on small, published and generated networks; and how cost scales."""

import io
import tracemalloc

import numpy as np
import pandas as pd
from generated import GENERATED, deep
from harness import duration, heading, line, published, seconds, shown
from matplotlib import pyplot
from oracles import factor_rows, grid_graph, parents_of, python

import pgmfit as pf


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="png")
    pyplot.close("all")


def calls(bn, n):
    data, holes = pf.sample(bn, n, seed=1), pf.sample(bn, n // 10, seed=2, missing=0.05)
    fitted, last = pf.fit(bn, data), data.columns[-1]
    arcs = [(parent, name) for name, parents in parents_of(bn).items() for parent in parents]
    words, integers = data.astype(str), data.apply(lambda column: column.cat.codes.astype(int))
    numbered = pf.make_bn(arcs, integers)
    data.to_csv("t.csv", index=False)
    data.to_parquet("t.parquet")
    pf.save_bn(bn, "n.bif")
    fitted.save("f.json")
    sizes = np.geomspace(n / 100, n, 10).astype(int)
    curve, held = pf.learning_curve(bn, sizes), pf.holdout_curve(bn, data, repeats=2)
    given, survey = data.iloc[0, :2], pf.Survey(np.linspace(1, 3, n // 10))
    answer = pf.query(fitted, last, given)
    return {
        "load_bn": lambda: pf.load_bn("n.bif"),
        "save_bn": lambda: pf.save_bn(bn, "n.bif"),
        "make_bn": lambda: pf.make_bn(arcs, words),
        "randomize": lambda: pf.randomize(bn),
        "cpt": lambda: pf.cpt(bn, last),
        "sample": lambda: pf.sample(bn, n),
        "fit: categoricals": lambda: pf.fit(bn, data),
        "fit: strings": lambda: pf.fit(bn, words),
        "fit: integers": lambda: pf.fit(numbered, integers),
        "fit: CSV": lambda: pf.fit(bn, "t.csv"),
        "fit: Parquet": lambda: pf.fit(bn, "t.parquet"),
        "fit: gaps": lambda: pf.fit(bn, holes),
        "Fit.summary": fitted.summary,
        "fit and summary: gaps": lambda: pf.fit(bn, holes).summary(),
        "fit and summary: survey": lambda: pf.fit(bn, data[: n // 10], weights=survey).summary(),
        "fit and BIC: gaps": lambda: pf.fit(bn, holes).bic,
        "Fit.draw: 20": lambda: fitted.draw(20),
        "query": lambda: pf.query(fitted, last, given),
        "fit and query: gaps": lambda: pf.query(pf.fit(bn, holes), last, given),
        "sensitivity": lambda: pf.sensitivity(fitted, last, given),
        "Fit.update": lambda: fitted.update(data),
        "Fit.merge": lambda: fitted.merge(fitted),
        "Fit.save": lambda: fitted.save("f.json"),
        "load_fit": lambda: pf.load_fit("f.json"),
        "kl": lambda: pf.kl(bn, fitted),
        "kl_by_node": lambda: pf.kl_by_node(bn, fitted),
        "distance": lambda: pf.distance(bn, fitted),
        "log_likelihood": lambda: pf.log_likelihood(bn, data),
        "predict_proba: gaps": lambda: pf.predict_proba(bn, holes, last),
        "impute: gaps": lambda: pf.impute(bn, holes),
        "learning_curve": lambda: pf.learning_curve(bn, sizes),
        "cross_validate": lambda: pf.cross_validate(bn, data),
        "holdout_curve": lambda: pf.holdout_curve(bn, data),
        "rows_needed": lambda: pf.rows_needed(bn, curve["kl"].iloc[-1]),
        "plot.network": lambda: drawn(pf.plot.network(bn)),
        "plot.cpts": lambda: drawn(pf.plot.cpts(bn, fitted)),
        "plot.uncertainty": lambda: drawn(pf.plot.uncertainty(fitted, last)),
        "plot.query": lambda: drawn(pf.plot.query(answer)),
        "plot.learning_curve": lambda: drawn(pf.plot.learning_curve(curve)),
        "plot.holdout_curve": lambda: drawn(pf.plot.holdout_curve(held)),
        "pgmfit study": lambda: python("-m", "pgmfit", "study", "n.bif", check=True),
    }


def gaussian_calls(height, width):
    graph, rows = grid_graph(height, width), pd.DataFrame(factor_rows(np.random.default_rng(0), 2000, height * width))
    fitted, other = pf.fit_ggm(graph, rows), pf.fit_ggm(graph, rows[:1000])
    rows.to_csv("t.csv", index=False)
    return {
        "fit_ggm: frame": lambda: pf.fit_ggm(graph, rows),
        "fit_ggm: CSV": lambda: pf.fit_ggm(graph, "t.csv"),
        "fit_ggm and summary": lambda: pf.fit_ggm(graph, rows).summary(),
        "query": lambda: pf.query(fitted, 0, {1: 1.0}),
        "GaussianFit.draw: 2": lambda: fitted.draw(2),
        "GaussianFit.sample": lambda: fitted.sample(2000),
        "kl": lambda: pf.kl(fitted, other),
        "log_likelihood": lambda: pf.log_likelihood(fitted, rows),
        "plot.precision": lambda: drawn(pf.plot.precision(fitted)),
        "plot.gaussian_graph": lambda: drawn(pf.plot.gaussian_graph(fitted)),
    }


def table(title, cases):
    times = {name: {job: seconds(work, 0.5, 5) for job, work in make().items()} for name, make in cases.items()}
    heading(title, "Call", *times)
    for job, row in pd.DataFrame(times).iterrows():
        line(job, *map(duration, row))


def every_call():
    cases = {
        "asia, 10,000 rows": lambda: calls(pf.datasets.asia(), 10_000),
        "alarm, 200,000": lambda: calls(published("alarm"), 200_000),
    }
    for name, make in GENERATED.items():
        cases[f"{name} ({make().size():,} nodes), 20,000"] = lambda make=make: calls(make(), 20_000)
    table("Every call at its defaults (with gaps: a tenth of the rows, 5% empty)", cases)
    table(
        "Gaussian calls on 2,000 rows",
        {"grid of 9": lambda: gaussian_calls(3, 3), "grid of 1,000": lambda: gaussian_calls(25, 40)},
    )


def cost(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds(work, 2), peak])


def scaling():
    def costs(nodes, n):
        bn = deep(nodes)
        data, holes = pf.sample(bn, n, seed=1), pf.sample(bn, n // 10, seed=2, missing=0.05)
        fitted = pf.fit(bn, data)
        pf.save_bn(bn, "n.bif")
        jobs = {
            "sample": lambda: pf.sample(bn, n),
            "fit": lambda: pf.fit(bn, data),
            "fit: gaps": lambda: pf.fit(bn, holes),
            "log_likelihood": lambda: pf.log_likelihood(bn, data),
            "impute: gaps": lambda: pf.impute(bn, holes),
            "learning_curve": lambda: pf.learning_curve(bn, [n // 10, n]),
            "kl": lambda: pf.kl(bn, fitted),
            "load_bn": lambda: pf.load_bn("n.bif"),
        }
        return {job: cost(work) for job, work in jobs.items()}

    base, rows, nodes = costs(100, 100_000), costs(100, 1_000_000), costs(1000, 100_000)
    heading(
        "Ten times the rows or nodes, from 100 nodes and 100,000 rows (target: at most 12 times)",
        "Call",
        "Rows: time",
        "Rows: memory",
        "Nodes: time",
        "Nodes: memory",
    )
    for job in base:
        line(
            job,
            *(
                shown(ratio) + ", missed" * int(ratio > 12)
                for ratio in [*rows[job] / base[job], *nodes[job] / base[job]]
            ),
        )

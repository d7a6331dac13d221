"""How often the intervals and tests of models with numbers are right, and what the regressions' prior is worth."""

import numpy as np
import pandas as pd
from harness import heading, line
from mixed_oracles import arcs_of, banded_mixed, graph_of, mixed_network, with_estimates
from oracles import factor_rows, grid_graph

import pgmfit as pf


def share(values, low=0.92, high=0.98):
    found = np.mean(values)
    return f"{found:.1%}{'' if low <= found <= high else ', missed'}"


def inside(right, lower, upper):
    """Of the intervals that are given."""
    right, lower, upper = map(np.asarray, (right, lower, upper))
    return list(((lower <= right) & (right <= upper))[~np.isnan(lower)])


def sampled(truth, n, rng, missing=0.0, tilted=None):
    """With gaps that depend on the first column. A survey draws rows with a high `tilted` up to ten times as often."""
    rows = pf.sample(truth, n * (10 if tilted else 1), seed=rng)
    if tilted:
        chances = 0.1 + 0.9 * rows[tilted].rank(pct=True) ** 2
        rows = rows.assign(weight=1 / chances)[rng.random(len(rows)) < chances][:n]
    first, others = rows.iloc[:, 0], [name for name in rows.columns[1:] if name != "weight"]
    is_high = first == first.cat.categories[0] if first.dtype == "category" else first > first.median()
    gaps = rng.random((n, len(others))) < missing * np.where(is_high, 1.5, 0.5)[:, None]
    rows[others] = rows[others].mask(gaps)
    return rows


def classes():
    parents = {"x": [], "class": [], "a": ["class"], "b": ["class", "a"], "c": ["class", "x"]}
    values = {"intercept": [0, 2.5], "variance": [1, 0.6], "a": [0.3, -0.2], "x": [0.5, 0.9]}
    network = mixed_network({"class": ["0", "1"]}, parents, np.random.default_rng(0))
    return with_estimates(network, lambda k: {"0": 0.7, "1": 0.3}.get(k[2]) or values[k[2]][k[1].endswith("1")])


def factors():
    parents = {"x": [], "f": ["x"], "g": ["f"], **{f"{f}{i}": [f] for f in "fg" for i in range(3)}}
    network = mixed_network({}, parents, np.random.default_rng(0))
    return with_estimates(network, lambda k: {"intercept": 3 * (k[0] not in "fg"), "variance": 1}.get(k[2], 0.7))


def mixed_coverage(repeats=150):
    heading(
        "Coverage of 95% intervals with continuous variables", "Model and rows", "Parameters", "Means", "Probabilities"
    )
    mixed, path = banded_mixed(11, 9), banded_mixed(12, 10, 0)
    cases = {
        "path, 25 rows": (path, 25, {}, {}),
        "path, 100 rows, 20% gaps": (path, 100, {"missing": 0.2}, {}),
        "path, survey of 300": (path, 300, {"tilted": "n5"}, {}),
        "mixed, 60 rows": (mixed, 60, {}, {}),
        "mixed, 1,000 rows": (mixed, 1000, {}, {}),
        "mixed, 150 rows, 10% gaps": (mixed, 150, {"missing": 0.1}, {}),
        "mixed, 500 rows, 30% gaps": (mixed, 500, {"missing": 0.3}, {}),
        "mixed, survey of 600, 10% gaps": (mixed, 600, {"missing": 0.1, "tilted": "n5"}, {}),
        "two hidden classes, 400 rows, 10% gaps": (classes(), 400, {"missing": 0.1}, {"hidden": "class"}),
        "two factors, 300 rows, 10% gaps": (factors(), 300, {"missing": 0.1}, {"hidden": ["f", "g"]}),
    }
    for name, (truth, n, design, options) in cases.items():
        rng, (parents, states), found = np.random.default_rng(0), graph_of(truth), ([], [], [])
        right = truth.summary()["estimate"]
        for _ in range(repeats):
            rows, weights = sampled(truth, n, rng, **design), pf.Survey("weight") if "tilted" in design else None
            fitted = pf.fit_clg(arcs_of(parents), rows, states=states, weights=weights, **options)
            summary = fitted.summary()
            found[0].extend(inside(right, summary["lower"], summary["upper"]))
            for targets, covered in ((truth.continuous, found[1]), (list(states), found[2])):
                for target in rng.permutation(targets)[:2]:
                    row = pf.sample(truth, 1, seed=rng).iloc[0].drop([target, *fitted.hidden])
                    given = row.iloc[rng.permutation(len(row))[:3]]
                    answer = pf.query(fitted, target, given)
                    covered.extend(inside(pf.query(truth, target, given)["estimate"], answer["lower"], answer["upper"]))
        line(name, *(share(values) if values else "" for values in found))


def gaussian_coverage(repeats=300):
    heading(
        "Coverage in a Gaussian grid of 16", "Rows", "Partial correlations", "Means given three", "True graphs rejected"
    )
    graph = pd.DataFrame(grid_graph(4, 4), names := [f"n{i}" for i in range(16)], names)
    truth = pf.fit_ggm(graph, pd.DataFrame(factor_rows(np.random.default_rng(1), 300, 16), columns=names))
    cases = {
        "25": (25, {}),
        "100, 10% gaps": (100, {"missing": 0.1}),
        "300, 30% gaps": (300, {"missing": 0.3}),
        "survey of 300": (300, {"tilted": "n5"}),
    }
    for name, (n, design) in cases.items():
        rng, edges, means, tests = np.random.default_rng(0), [], [], []
        for _ in range(repeats):
            rows = sampled(truth, n, rng, **design)
            fitted = pf.fit_ggm(graph, rows, weights=pf.Survey("weight") if "tilted" in design else None)
            summary, given = fitted.summary(), pf.sample(truth, 1, seed=rng).iloc[0][["n1", "n4", "n10"]]
            edges += inside(truth.summary()["partial_correlation"], summary["partial_lower"], summary["partial_upper"])
            answer = pf.query(fitted, ["n5", "n0"], given)
            means += inside(pf.query(truth, ["n5", "n0"], given)["estimate"], answer["lower"], answer["upper"])
            tests += [fitted.p_value < 0.05] * (not np.isnan(fitted.p_value))
        line(name, share(edges), share(means), share(tests, 0.03, 0.08) if tests else "no test")


def path_tests(repeats=400):
    heading("True path models rejected at 5%", "Model and rows", "p_value", "chi_square_p_value")
    cases = {
        "10 nodes, 25 rows": (banded_mixed(12, 10, 0), 25, 0, None),
        "10 nodes, 80 rows, 20% gaps": (banded_mixed(12, 10, 0), 80, 0.2, None),
        "20 nodes, 100 rows, 10% gaps": (banded_mixed(13, 20, 0), 100, 0.1, None),
        "two factors, 80 rows": (factors(), 80, 0, ["f", "g"]),
    }
    for name, (truth, n, missing, hidden) in cases.items():
        rng, arcs = np.random.default_rng(0), arcs_of(graph_of(truth)[0])
        fits = (pf.fit_clg(arcs, sampled(truth, n, rng, missing), hidden=hidden) for _ in range(repeats))
        found = pd.DataFrame([(fitted.p_value, fitted.chi_square_p_value) for fitted in fits]).dropna() < 0.05
        line(name, share(found[0], 0.03, 0.08), f"{found[1].mean():.1%}")


def regression_prior(repeats=40):
    heading(
        "Median KL of mixed networks, in bits", "Network and rows", "Default prior", "None", "No estimate with none"
    )
    for seed, size, n in [(21, 9, 50), (22, 9, 200), (23, 30, 100), (23, 30, 300), (23, 30, 3000)]:
        curve = pf.learning_curve(banded_mixed(seed, size), [n], repeats=repeats, priors=["auto", None], seed=0)
        default, plain = (curve["kl"][curve["prior"] == name] for name in ("auto", "None"))
        line(
            f"{size} nodes, {n:,} rows",
            f"{default.median():.3g}",
            f"{plain.median():.3g}",
            f"{np.isinf(plain).mean():.0%}",
        )


def mixed_intervals():
    mixed_coverage()
    gaussian_coverage()
    path_tests()
    regression_prior()

"""What knowing a table's shape is worth, how often its intervals are right, and what it costs."""

import numpy as np
import pandas as pd
from harness import bound, bounds, heading, in_a_process, line, race, races, seconds, shown
from mixed_intervals import inside, share
from oracles import banded_network
from shapes import logistic_table, many_causes, noisy_table, star, table_of

import pgmfit as pf


def noisy_truth(rng, parents, card=2, absent=0.7):
    """Strengths of 0.2 to 0.8, and a leak of 0.1, shared evenly among the grades."""
    strengths = np.append(0.1, rng.uniform(0.2, 0.8, parents) * min(1, 1.5 / (parents * (1 - absent))))
    effects = np.column_stack([1 - strengths, *[strengths / (card - 1)] * (card - 1)])
    return star(noisy_table([2] * parents, effects), absent), effects[:, 1:].ravel()


def logistic_truth(rng, cards, card=2):
    weights = rng.normal(0, 0.7, (1 + sum(cards) - len(cards), card - 1))
    return star(logistic_table(cards, weights), 0.5), weights.ravel()


def monotone_truth(rng, cards, card):
    """Random steps along each parent, with interactions, and no link function."""
    heights = rng.exponential(size=cards) ** 3
    for axis in range(len(cards)):
        heights = heights.cumsum(axis)
    up_to = np.linspace(0, 1, card + 1)[1:] ** (0.2 + 4 * np.sqrt(heights / heights.max()))[..., None]
    table = np.diff(up_to, prepend=0)
    return star(table, 1 / cards[0]), table.ravel()


def gains(repeats=30):
    heading("KL of one node, in bits", "Truth", "Rows", "Default table", "Its model", "Times lower", "Target")
    rising = pf.Monotone(["x0", "x1", "x2"])
    cases = [
        ("noisy-OR, 10 parents", lambda rng: noisy_truth(rng, 10), pf.NoisyOr(), {300: 2.5, 3000: 5}),
        ("noisy-OR, 6 parents", lambda rng: noisy_truth(rng, 6), pf.NoisyOr(), {300: None}),
        ("noisy-MAX, 3 grades, 8 parents", lambda rng: noisy_truth(rng, 8, 3), pf.NoisyOr(), {300: None}),
        ("logistic, 10 parents", lambda rng: logistic_truth(rng, [2] * 10), pf.Logistic(), {300: None, 3000: None}),
        ("monotone, 3 parents of 4 states", lambda rng: monotone_truth(rng, [4] * 3, 2), rising, {100: 1, 1000: 1}),
        ("monotone, all of 3 states", lambda rng: monotone_truth(rng, [3] * 3, 3), rising, {100: 1, 1000: 1}),
    ]
    for title, make, kind, targets in cases:
        for n, target in targets.items():
            rng, found = np.random.default_rng(n), []
            for truth, _ in (make(rng) for _ in range(repeats)):
                rows = pf.sample(truth, n, seed=rng)
                found.append([pf.kl_by_node(truth, pf.fit(truth, rows, models=m))["y"] for m in (None, {"y": kind})])
            free, shaped = np.mean(found, axis=0)
            goal = "" if target is None else f"{target:g}{', missed' * bool(free / shaped < target)}"
            line(title, f"{n:,}", shown(free), shown(shaped), shown(free / shaped), goal)


def coverage(repeats=100):
    heading("Coverage of 95% intervals under node models", "Model and rows", "Parameters", "Cells", "Queries")
    rng, rising = np.random.default_rng(7), pf.Monotone(["x0", "x1"])
    cases = {
        "noisy-OR, 6 parents, 300 rows": (*noisy_truth(rng, 6), pf.NoisyOr(), 300, 0),
        "noisy-OR, 10 parents, 3,000 rows": (*noisy_truth(rng, 10), pf.NoisyOr(), 3000, 0),
        "noisy-OR, 5 parents, 600 rows, 15% gaps": (*noisy_truth(rng, 5), pf.NoisyOr(), 600, 0.15),
        "noisy-MAX, 4 parents, 600 rows": (*noisy_truth(rng, 4, 3), pf.NoisyOr(), 600, 0),
        "noisy-OR, 14 parents, 1,000 rows": (*noisy_truth(rng, 14, absent=0.85), pf.NoisyOr(), 1000, 0),
        "logistic, 8 parents, 200 rows": (*logistic_truth(rng, [2] * 8), pf.Logistic(), 200, 0),
        "logistic, 3 states, 600 rows, 15% gaps": (*logistic_truth(rng, [2, 3, 3], 3), pf.Logistic(), 600, 0.15),
        "monotone, 2 parents, 1,000 rows": (*monotone_truth(rng, [3, 3], 2), rising, 1000, 0),
    }
    for title, (truth, right, kind, n, missing) in cases.items():
        questions = [("y", {"x0": "mild"}), ("x1", {"y": "mild", "x0": "none"})]
        answers, found = [pf.query(truth, *question).iloc[0, 0] for question in questions], ([], [], [])
        for _ in range(repeats):
            fitted = pf.fit(truth, pf.sample(truth, n, seed=rng, missing=missing), models={"y": kind})
            own, cells = fitted.parameters("y"), fitted.summary(nodes="y")
            found[0].extend(inside(right, own["lower"], own["upper"]))
            if len(cells) == table_of(truth).size:
                found[1].extend(inside(table_of(truth).ravel(), cells["lower"], cells["upper"]))
            found[2].extend(inside(answers, *np.transpose([pf.query(fitted, *q).iloc[0, 1:] for q in questions])))
        line(title, *(share(values) if values else "" for values in found))


def speed():
    from sklearn.linear_model import LogisticRegression

    races("Node models")
    for cards, n in (([2] * 10, 100_000), ([3] * 10, 100_000), ([2] * 10, 1000), ([2] * 14, 100_000)):
        truth, _ = logistic_truth(np.random.default_rng(1), cards)
        rows = pf.sample(truth, n, seed=1)
        design = pd.get_dummies(rows.drop(columns="y"), drop_first=True, dtype=float).to_numpy()
        labels = rows["y"].cat.codes.to_numpy()

        def ours(truth=truth, rows=rows):
            return pf.fit(truth, rows, models={"y": pf.Logistic()}, prior=None)

        def theirs(solver, design=design, labels=labels):
            return LogisticRegression(C=np.inf, solver=solver, tol=1e-9, max_iter=1000).fit(design, labels)

        found, solvers = ours().parameters("y")["estimate"][1:], ("lbfgs", "newton-cholesky")
        assert all(np.abs(theirs(solver).coef_[0] - found).max() < 1e-5 for solver in solvers)
        best, solver = min((seconds(lambda solver=solver: theirs(solver)), solver) for solver in solvers)
        title = f"logistic, {len(cards)} parents of {cards[0]} states, {n:,} rows"
        race(title, seconds(ours), f"scikit-learn, {solver}", best, 2 if n > 1000 and len(cards) == 10 else None)
    bounds("A noisy-OR network of 100 causes and 500 findings, 20,000 rows")
    for parents in (8, 30, 100):
        rows, arcs, truth = many_causes(np.random.default_rng(2), 20_000, parents, 500, causes=100)
        pd.to_pickle((rows, arcs, truth), "job.pickle")
        setup = (
            "rows, arcs, truth = pd.read_pickle('job.pickle'); "
            "bn = pf.make_bn(arcs, rows, models=dict.fromkeys(truth, pf.NoisyOr()))"
        )
        check = (
            "assert abs(pf.query(fitted.bn, 'y7', dict.fromkeys(rows.columns[:100], 'no')).iloc[1, 0] - 0.05) < 0.03"
        )
        took, peak, _ = in_a_process(setup, "fitted = pf.fit(bn, rows)", check)
        bound(f"{parents} parents each", took, 10, "s")
        bound(f"{parents} parents each", peak, 1000, "MB")
    bounds("Other nodes' cost beside a node model, as a multiple of their cost without")
    bn = banded_network(3, 300)
    rows, models = pf.sample(bn, 50_000, seed=1), {"n150": pf.Logistic()}
    bound(
        "300 nodes, 50,000 rows",
        seconds(lambda: pf.fit(bn, rows, models=models)) / seconds(lambda: pf.fit(bn, rows)),
        1.5,
        "times",
    )


def knowledge():
    gains()
    coverage()
    speed()

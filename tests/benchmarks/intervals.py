"""How often 95% intervals hold the truth, and how wide they are."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from harness import heading, line, published
from oracles import CORPUS, NETWORKS, factor_rows, grid_graph, network, random_network, shuffled, states_of

import pgmfit as pf
from pgmfit.evaluation.refits import all_rows
from pgmfit.learning.fitting import model_of
from pgmfit.learning.questions import Question

PAIR = {"A": "yn", "B": "yn"}, {"A": ["B"]}, {"B": [0.4, 0.6], "A": [0.1, 0.9, 0.3, 0.7]}


def holds(frame, right):
    """An absent interval does not hold."""
    return ((frame["lower"] <= right) & (right <= frame["upper"])).tolist()


def cells_hold(fitted, truth, names=None):
    names = list(names or states_of(truth))
    return holds(pd.concat(map(fitted.parameters, names)), np.concatenate([pf.cpt(truth, n) for n in names], axis=None))


def query_holds(fitted, truth, *question):
    return holds(pf.query(fitted, *question)[:1], pf.query(truth, *question).iloc[0, 0])


def random_gaps(rng, rows, missing):
    truth = random_network(rng, 8)
    fitted, (target, seen, *_) = pf.fit(truth, pf.sample(truth, rows, seed=rng, missing=missing)), states_of(truth)
    return cells_hold(fitted, truth), query_holds(fitted, truth, target, {seen: states_of(truth)[seen][0]})


def selective_gaps(rng, where):
    """B is empty in 95% of the rows in which its child says y."""
    beside = {"beside a 60 by 60 table": tuple(map(str, range(60))), "beside a hidden node": "ab"}.get(where)
    truth = network(PAIR[0] | (dict.fromkeys("XY", beside) if beside else {}), PAIR[1] | {"Y": ["X"]}, PAIR[2])
    rows = pf.sample(truth, 5000, seed=rng, engine="numpy")
    rows.loc[(rows["A"] == "y") & (rng.random(5000) < 0.95), "B"] = None
    source = dd.from_pandas(rows, 3) if where == "on Dask" else rows[:100] if where == "in 50 updates" else rows
    with dask.config.set(scheduler="synchronous"):
        fitted = pf.fit(truth, source, hidden=["X"] * (beside == "ab"))
        for start in range(fitted.n_rows, 5000, 100):
            fitted = fitted.update(rows[start : start + 100])
        return cells_hold(fitted, truth, "AB"), query_holds(fitted, truth, "B", {"A": "y"})


def survey(rng, scale, ratio, missing=0.0):
    """About 1,000 respondents. Those with A = y are `ratio` times as likely to be asked."""
    truth = network(*PAIR)
    people = pf.sample(truth, int(1000 * ratio / 0.6 / (0.22 * ratio + 0.78)), seed=rng, engine="numpy")
    chances = np.where(people["A"] == "y", 0.6, 0.6 / ratio) * rng.uniform(0.5, 1.5, len(people))
    rows = people.mask(rng.random(people.shape) < missing).assign(w=1 / chances)[rng.random(len(people)) < chances]
    fitted = pf.fit(truth, rows, weights=pf.Survey(rows["w"] * scale / rows["w"].mean()))
    return cells_hold(fitted, truth), query_holds(fitted, truth, "B", {"A": "y"})


def unequal_weights(rng, ratio=None):
    """500 respondents leave many table rows thin. The weights are log-normal, or one rare state is oversampled."""
    truth = random_network(rng, 8)
    people = pf.sample(truth, 500 * (ratio or 1), seed=rng, engine="numpy")
    target, seen, chosen, *_ = shuffled(rng, states_of(truth))
    if ratio is None:
        rows = people.assign(w=rng.lognormal(0, 1.2, 500))
    else:
        weights = np.where(people[chosen] == people[chosen].value_counts().index[-1], 1, ratio)
        rows = people.assign(w=weights)[rng.random(len(people)) < 1 / weights][:500]
    fitted = pf.fit(truth, rows, weights=pf.Survey("w"))
    return cells_hold(fitted, truth), query_holds(fitted, truth, target, {seen: states_of(truth)[seen][0]})


def classes(rng, shares, items, rows, missing=0.0):
    """The shares are far enough apart for the largest-first order to name the classes."""
    names, levels = [f"x{i}" for i in range(items)], np.linspace(0.15, 0.85, len(shares))
    tables = {name: [(p, 1 - p) for p in rng.permutation(levels)] for name in names} | {"class": shares}
    states = {"class": list("abc"[: len(shares)])} | dict.fromkeys(names, "yn")
    truth = network(states, dict.fromkeys(names, ("class",)), tables)
    fitted = pf.fit(truth, pf.sample(truth, rows, seed=rng, missing=missing), hidden="class")
    return cells_hold(fitted, truth), query_holds(fitted, truth, "class", {"x0": "y", "x1": "n"})


def gaussian_grid(rng):
    truth = pf.fit_ggm(grid_graph(4, 4), factor_rows(rng, 50, 16))
    fitted = pf.fit_ggm(grid_graph(4, 4), truth.sample(500, seed=rng))
    return holds(fitted.summary(), truth.summary()["estimate"]), query_holds(fitted, truth, 5, {0: 2.0, 6: -3.0})


PLACES = ["in memory", "on Dask", "beside a 60 by 60 table", "beside a hidden node", "in 50 updates"]
CASES = {
    **{
        f"random networks, {rows:,} rows, {missing:.0%} gaps": (random_gaps, rows, missing)
        for missing in (0, 0.3)
        for rows in (200, 2000)
    },
    **{f"gaps that depend on a child, {where}": (selective_gaps, where) for where in PLACES},
    "survey weights near 2,000": (survey, 2000, 1),
    "survey weights that sum to 1": (survey, 0.001, 1),
    "survey weights that depend on the outcome, 10 to 1": (survey, 1, 10),
    "the same, 100 to 1": (survey, 1, 100),
    "10 to 1, with 20% gaps": (survey, 1, 10, 0.2),
    "random networks, log-normal survey weights": (unequal_weights,),
    "random networks, one state oversampled 10 to 1": (unequal_weights, 10),
    "random networks, one state oversampled 100 to 1": (unequal_weights, 100),
    "2 hidden classes, 5 items, 300 rows": (classes, [0.7, 0.3], 5, 300),
    "3 hidden classes, 10 items, 2,000 rows, 10% gaps": (classes, [0.55, 0.3, 0.15], 10, 2000, 0.1),
    "Gaussian grid of 16, 500 rows": (gaussian_grid,),
}


def coverage():
    heading("Coverage of 95% intervals, over 400 data sets (target: 92 to 98%)", "Case", "Parameters", "A query")
    for name, (trial, *settings) in CASES.items():
        rng = np.random.default_rng(0)
        shares = [np.concatenate(part).mean() for part in zip(*(trial(rng, *settings) for _ in range(400)))]
        line(name, *(f"{share:.1%}" + ", missed" * (not 0.92 <= share <= 0.98) for share in shares))


def random_queries(truth, n, rng, refits):
    """Five cases from the truth, seen at three random variables; of a random target, the state that each case has."""
    rows, cases = (pf.sample(truth, size, seed=rng, engine="numpy") for size in (n, 5))
    target, *seen = shuffled(rng, states_of(truth))[:4]
    fitted, states = pf.fit(truth, rows), cases[target].cat.codes.to_numpy()

    given, model = [case[seen].to_dict() for _, case in cases.iterrows()], model_of(truth, engine="numpy")
    questions, coded = [Question(model.structure, [target], facts, {}) for facts in given], all_rows(model, rows)

    def answers(tables):
        return [question.answer(tables).iloc[state, 0] for question, state in zip(questions, states)]

    found = pd.DataFrame([pf.query(fitted, target, facts).iloc[state] for facts, state in zip(given, states)])
    resampled = (model.statistics(coded.take(rng.integers(n, size=n))) for _ in range(refits))
    again = [answers(model.maximise(statistics).model.values) for statistics in resampled]
    plain = pd.DataFrame(
        np.quantile(again, [0.025, 0.975], axis=0).T if again else np.nan, range(5), ["lower", "upper"]
    )
    right = answers(model.values)
    widths = [frame.eval("upper - lower").to_numpy() for frame in (found, plain)]
    return np.c_[holds(found, right), holds(plain, right), *widths]


def queries():
    heading(
        "400 random queries on published networks, at 200 / 2,000 rows (targets: 90% covered; 1.2 times as wide)",
        *["Network", "Covered", "A plain bootstrap covers", "Width, as a multiple of the bootstrap's"],
    )
    groups = {name: [published(name)] * 80 for name in NETWORKS}
    groups["mildew (80 queries)"] = groups.pop("mildew")[:16]  # a query there can take seconds
    groups["97 of bnRep"] = list(map(pf.load_bn, sorted(CORPUS.glob("bnrep/*.gz"))))
    for name, truths in groups.items():
        cells = []
        for n in (200, 2000):
            rng, every = np.random.default_rng(n), 2 if name.endswith("bnRep") else 5 if truths[0].dim() < 5000 else 16
            found = np.concatenate([random_queries(bn, n, rng, 100 * (i % every == 0)) for i, bn in enumerate(truths)])
            both = found[np.isfinite(found[:, 3])].mean(axis=0)
            share, ratio = found[:, 0].mean(), both[2] / both[3]
            cells.append(
                (
                    f"{share:.0%}" + ", missed" * int(share < 0.9),
                    f"{both[1]:.0%}",
                    f"{ratio:.2f}" + ", missed" * int(ratio > 1.2),
                )
            )
        line(name, *map(" / ".join, zip(*cells)))

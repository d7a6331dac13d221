"""The learned prior against fixed ones."""

import numpy as np
import pandas as pd
from harness import heading, line, published
from oracles import CORPUS

import pgmfit as pf

FIXED = [pf.Smoothing(1), pf.BDeu(1), pf.BDeu(10), pf.Smoothing(0.5), pf.Smoothing(0.1), pf.Smoothing(0.01)]


def multiples(truths, repeats):
    curves = [
        pf.learning_curve(bn, [200, 2000], repeats=repeats, priors=["auto", *FIXED], seed=i)
        for i, bn in enumerate(truths)
    ]
    means = pd.concat(curves).pivot_table("kl", "size", "prior")
    means["best"] = means.drop(columns="auto").min(axis=1)
    return means[["Smoothing(1)", "BDeu(1)", "best"]].div(means["auto"], axis=0)


def accuracy():
    heading(
        "KL of fixed priors, as a multiple of the learned prior's (at 200 / 2,000 rows)",
        "Truth",
        "Add 1",
        "BDeu 1",
        "Best of six, with hindsight",
    )

    def show(name, table):
        line(name, *(" / ".join(f"{value:.2f}" for value in table[column]) for column in table))
        return table

    for folder, label in [("bnrep", "bnRep, not tuned to (targets 1.6 and 1.05)"), ("networks", "bnlearn's, tuned to")]:
        paths = sorted((CORPUS / folder).glob("*.gz"))
        tables = pd.concat([multiples([pf.load_bn(p)], 40 if p.stat().st_size < 5000 else 4) for p in paths])
        show(f"{len(paths)} of {label}: geometric mean", np.exp(np.log(tables).groupby("size").mean()))
        show("the same: the worst", tables.groupby("size").min())
    show("asia", multiples([pf.datasets.asia()], 200))
    for name, bn in {"asia": pf.datasets.asia(), "alarm": published("alarm")}.items():
        show(
            f"{name} with uniformly random tables (target 0.91 for add 1)",
            multiples([pf.randomize(bn, seed=s) for s in range(50)], 2),
        )

    heading(
        "Held-out log-likelihood per row on real tables, 10 folds (target: at least add 0.5's)",
        "Table",
        "Parents",
        "Learned",
        "Add 0.5",
    )
    real = {"votes": pf.datasets.votes(), "marks, in quartiles": pf.datasets.marks().apply(pd.qcut, q=4, labels=False)}
    for name, data in real.items():
        for most in (1, 3):
            arcs = [(parent, child) for i, child in enumerate(data) for parent in data.columns[max(i - most, 0) : i]]
            scores = pf.cross_validate(pf.make_bn(arcs, data), data, priors=["auto", pf.Smoothing(0.5)])
            line(
                name, most, *(f"{value:.3f}" for value in scores.groupby("prior", sort=False)["log_likelihood"].mean())
            )

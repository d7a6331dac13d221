"""Sampling, fitting and files, beside pyAgrum, pgmpy and bnlearn."""

import compileall
import logging
from pathlib import Path

import numpy as np
import pyagrum as gum
from generated import GENERATED
from harness import HAS_PGMPY, bound, bounds, published, r_seconds, r_with, race, races, seconds
from oracles import corpus_text, difference, parents_of, python, states_of

import pgmfit as pf

CASES = [
    ("alarm", 200_000),
    ("alarm", 28_000),
    ("hepar2", 100_000),
    ("pigs", 20_000),
    ("wide", 10_000),
    ("many states", 100_000),
]


def bnlearner(bn, data):
    learner = gum.BNLearner(data, bn)
    learner.useBDeuPrior(1)
    return learner.learnParameters(bn.dag(), False)


def pgmpy_fit(bn, data):
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    model = DiscreteBayesianNetwork([(parent, name) for name, parents in parents_of(bn).items() for parent in parents])
    model.add_nodes_from(states_of(bn))
    return model.fit(data, estimator=DiscreteBayesianEstimator(prior_type="BDeu", equivalent_sample_size=1))


def pgmpy_sample(model, n):
    from pgmpy.sampling import BayesianModelSampling

    return BayesianModelSampling(model).forward_sample(size=n, show_progress=False)


def check_sample_and_fits(bn, data):
    """The sample scores the network's entropy, the counts are crosstab's, and the default prior is no worse."""
    fitted, scores = pf.fit(bn, data, prior=pf.BDeu(1)), pf.log_likelihood(bn, data)
    again = pf.log_likelihood(bn, pf.sample(bn, 2000, seed=2, engine="pyagrum"))
    assert abs(scores.mean() - again.mean()) < 5 * np.hypot(scores.sem(), again.sem())
    assert difference(fitted.bn, pf.fit(bn, data, prior=pf.BDeu(1), engine="pandas").bn) < 1e-12
    assert pf.kl(bn, pf.fit(bn, data)) < 1.1 * pf.kl(bn, fitted)


def sampling_and_fitting():
    races("Sampling and fitting")
    for name, n in CASES:
        bn = GENERATED[name]() if name in GENERATED else published(name)
        pf.save_bn(bn, "net.bif")
        data, job = pf.sample(bn, n, seed=1), f"{name}, {n:,} rows"
        setup = f"library(bnlearn); net <- read.bif('net.bif'); d <- rbn(net, {n}); g <- bn.net(net)"
        race(
            f"`sample`: {job}",
            seconds(lambda: pf.sample(bn, n, seed=1)),
            "bnlearn",
            r_seconds(setup, f"rbn(net, {n})"),
            3,
        )
        ours = seconds(lambda: pf.fit(bn, data, prior=pf.BDeu(1)))
        theirs = r_seconds(setup, "bn.fit(g, d, method = 'bayes', iss = 1)")
        race(f"`fit`, categoricals: {job}", ours, "bnlearn", theirs, 2.5)
        race("the same, default prior", seconds(lambda: pf.fit(bn, data)), "bnlearn, BDeu", theirs)
        check_sample_and_fits(bn, data)
        if HAS_PGMPY and n != 28_000:
            race("the same, BDeu", ours, "pgmpy", seconds(lambda: pgmpy_fit(bn, data)), 10)
            for kind in ("str", "object") if name in ("alarm", "pigs") else ():
                words = data.astype(kind)
                ours = seconds(lambda: pf.fit(bn, words, prior=pf.BDeu(1)))
                race(f"`fit`, strings ({kind}): {job}", ours, "pgmpy", seconds(lambda: pgmpy_fit(bn, words)), 3)
        if name in ("alarm", "pigs") and n < 100_000:
            theirs = r_seconds(setup, "logLik(net, d, by.sample = TRUE)")
            race(f"`log_likelihood`: {job}", seconds(lambda: pf.log_likelihood(bn, data)), "bnlearn", theirs)
            if HAS_PGMPY:
                model = pgmpy_fit(bn, data)
                ours, theirs = seconds(lambda: pf.sample(bn, n, seed=1)), seconds(lambda: pgmpy_sample(model, n))
                race(f"`sample`: {job}", ours, "pgmpy", theirs)


def through_pyagrum():
    races("Beside pyAgrum")
    asia, sizes = pf.randomize(pf.datasets.asia(), seed=1), range(200, 10_001, 50)
    data, found = pf.sample(asia, 10_000, seed=2), []

    def loop():
        fits = (bnlearner(asia, data[:size]) for size in sizes)
        found[:] = [gum.ExactBNdistance(asia, fitted).compute()["klPQ"] for fitted in fits]

    def curve(prior=pf.BDeu(1)):  # noqa: B008
        return pf.learning_curve(asia, sizes, data=data, priors=[prior])

    theirs = seconds(loop, 3)
    race("the 197-size curve on asia, BDeu", seconds(curve), "`BNLearner` + `ExactBNdistance`", theirs, 200)
    race("the same, default prior", seconds(lambda: curve("auto")), "the same, BDeu", theirs)
    assert np.abs(curve()["kl"] - found).max() < 1e-9

    alarm = published("alarm")
    data = pf.sample(alarm, 28_000, seed=1)
    ours = seconds(lambda: pf.sample(alarm, 28_000, seed=1, engine="pyagrum"))
    race(
        '`sample(engine="pyagrum")`: alarm, 1e6 cells',
        ours,
        "`generateSample`",
        seconds(lambda: gum.generateSample(alarm, 28_000)),
        2,
    )
    ours = seconds(lambda: pf.fit(alarm, data, prior=pf.BDeu(1), engine="pyagrum"))
    race(
        '`fit(engine="pyagrum")`: alarm, 1e6 cells',
        ours,
        "`BNLearner(frame)`",
        seconds(lambda: bnlearner(alarm, data)),
        2,
    )

    data = pf.sample(alarm, 200_000, seed=1)
    data.to_csv("alarm.csv", index=False)
    data.to_parquet("alarm.parquet")
    theirs = seconds(lambda: bnlearner(alarm, "alarm.csv"))
    race("`fit`: alarm, CSV of 200,000 rows", seconds(lambda: pf.fit(alarm, "alarm.csv")), "`BNLearner`", theirs, 2)
    race("the same from Parquet", seconds(lambda: pf.fit(alarm, "alarm.parquet")), "`BNLearner` on the CSV", theirs, 2)
    assert difference(pf.fit(alarm, "alarm.csv").bn, pf.fit(alarm, data).bn) < 1e-12
    assert difference(pf.fit(alarm, "alarm.parquet").bn, pf.fit(alarm, data).bn) < 1e-12
    for name in ("survey", "alarm", "andes", "munin", "mildew"):
        Path("net.bif").write_text(corpus_text(name))
        assert difference(pf.load_bn("net.bif"), gum.loadBN("net.bif")) < 1e-5
        ours, theirs = seconds(lambda: pf.load_bn("net.bif"), most=50), seconds(lambda: gum.loadBN("net.bif"), most=50)
        race(f"`load_bn`: {name}", ours, "`loadBN`", theirs, 0.5)


def small_calls():
    bounds("Small calls")
    asia = pf.datasets.asia()
    data = pf.sample(asia, 10_000, seed=1)
    fitted = pf.fit(asia, data).bn
    bound("`sample`: asia, 10,000 rows", 1000 * seconds(lambda: pf.sample(asia, 10_000)), 50, "ms")
    bound("`fit`: asia, 10,000 rows", 1000 * seconds(lambda: pf.fit(asia, data)), 50, "ms")
    bound("`distance`: asia", 1000 * seconds(lambda: pf.distance(asia, fitted)), 50, "ms")
    compileall.compile_dir(pf.__path__[0], quiet=1)  # as pip does, but not for an editable install
    ours, theirs = (seconds(lambda: python("-c", f"import {names}"), 5) for names in ("pgmfit", "pyagrum, pandas"))
    bound("`import pgmfit`", ours / theirs, 1.3, "times pyagrum and pandas")
    alarm = published("alarm")
    data = pf.sample(alarm, 2000, seed=1)
    learned, fixed = (seconds(lambda: pf.fit(alarm, data, prior=prior, engine="numpy")) for prior in ("auto", None))
    bound("what the learned prior adds on alarm", 1000 * (learned - fixed) / 37, 1, "ms a node")


def exchange():
    """Not a race: the peers must read what `save_bn` writes."""
    bounds("Saved BIF, as the peers read it")
    bn = pf.randomize(published("insurance"), seed=1)
    pf.save_bn(bn, "net.bif")
    bound("pyAgrum, which keeps float32", difference(bn, gum.loadBN("net.bif")), 1e-7, "largest error")
    if HAS_PGMPY:
        from pgmpy.readwrite import BIFReader, BIFWriter

        BIFWriter(BIFReader("net.bif").get_model()).write("back.bif")
        bound("pgmpy, read and written back", difference(bn, pf.load_bn("back.bif")), 1e-7, "largest error")
    if r_with("bnlearn"):
        r_seconds("library(bnlearn)", "write.bif('back.bif', read.bif('net.bif'))")
        bound("bnlearn, read and written back", difference(bn, pf.load_bn("back.bif")), 1e-7, "largest error")

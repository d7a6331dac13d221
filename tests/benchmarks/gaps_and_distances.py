"""EM, prediction and exact distances."""

from unittest import mock

import numpy as np
import pyagrum as gum
from generated import deep
from harness import bound, bounds, duration, heading, in_a_process, line, published, race, races, seconds, shown
from oracles import CORPUS, NETWORKS

import pgmfit as pf
from pgmfit.learning import em


def pyagrum_step(bn, data):
    learner = gum.BNLearner(data, bn, ["?"])
    learner.useSmoothingPrior(1)
    learner.useEM(1e-3, 0)
    learner.EMsetMaxIter(1)
    return learner.learnParameters(bn, False)


def propagation_loop(bn, data, target):
    engine = gum.LazyPropagation(bn)
    engine.addTarget(target)
    for row in data.drop(columns=target).to_dict("records"):
        engine.setEvidence({name: value for name, value in row.items() if isinstance(value, str)})
        yield engine.posterior(target).tolist()


def plain_steps(bn, data, prior):
    """The E-steps of EM with no acceleration, to the same stopping rule."""

    def plain(problem, start, tol, max_iter, advance):
        before, after, steps = None, problem.step(start), 1
        while before is None or after.objective - before.objective > tol * problem.cases:
            before, after, steps = after, problem.step(after.improved), steps + 1
        return em.Run(after, True, steps, [])

    with mock.patch("pgmfit.learning.em.climb", plain):
        return pf.fit(bn, data, prior=prior).n_iter


def gaps():
    races("Rows with 20% gaps")
    cases = [("alarm", 2000, 200), ("hepar2", 1000, 200), ("insurance", 1000, 50)]
    samples = {name: pf.sample(published(name), n, seed=1, missing=0.2, engine="numpy") for name, n, _ in cases}
    for name, n, target in cases:
        bn, data = pf.randomize(published(name), seed=1), samples[name]
        fitted, theirs = pf.fit(bn, data), seconds(lambda: pyagrum_step(bn, data))
        ours = seconds(lambda: pf.fit(bn, data)) / fitted.n_iter
        job = f"a whole EM fit over its {fitted.n_iter} steps: {name}, {n:,} rows"
        race(job, ours, "one `BNLearner` step", theirs, target)
        assert fitted.converged
        assert fitted.log_likelihood > pf.log_likelihood(published(name), data).sum()
    alarm = published("alarm")
    data = pf.sample(alarm, 10_000, seed=1, missing=0.2)
    ours, theirs = (
        seconds(lambda: pf.predict_proba(alarm, data, "HYPOVOLEMIA")),
        seconds(lambda: list(propagation_loop(alarm, data, "HYPOVOLEMIA"))),
    )
    right = list(propagation_loop(alarm, data, "HYPOVOLEMIA"))
    assert np.abs(pf.predict_proba(alarm, data, "HYPOVOLEMIA").to_numpy() - right).max() < 1e-9
    race("`predict_proba`: alarm, 10,000 rows", ours, "`LazyPropagation` loop", theirs, 20)

    heading(
        "Acceleration of EM (target: half the steps, where plain EM needs more than 50)",
        "Data",
        "Prior",
        "Plain steps",
        "Steps",
        "Ratio",
    )
    for name, data in samples.items():
        for prior in (None, "auto"):
            plain, fast = plain_steps(published(name), data, prior), pf.fit(published(name), data, prior=prior).n_iter
            line(name, prior, plain, fast, shown(plain / fast))

    bounds("Large jobs with gaps")
    for name, n, missing in [("alarm", 1_000_000, 0.1), ("link", 5000, 0.02)]:
        setup = (
            f"bn = pf.load_bn('{CORPUS}/networks/{name}.bif.gz'); data = pf.sample(bn, {n}, seed=1, missing={missing})"
        )
        time, peak, before = in_a_process(setup, "pf.fit(bn, data)")
        bound(
            f"`fit`: {name}, {n:,} rows, {missing:.0%} gaps, in {duration(time)}",
            peak - before,
            1000,
            "MB beyond the data",
        )


def distances():
    races("KL beside enumeration")
    p = deep(11)
    q = pf.fit(p, pf.sample(p, 1000, seed=1)).bn
    race(
        "`kl`: 11 nodes of 3 states",
        seconds(lambda: pf.kl(p, q)),
        "`ExactBNdistance`",
        seconds(lambda: gum.ExactBNdistance(p, q).compute()),
        10,
    )
    assert abs(pf.kl(p, q) - gum.ExactBNdistance(p, q).compute()["klPQ"]) < 1e-9
    heading(
        "Distances to a network's own fit (targets: `kl` 3 s and 1,000 MB, 200 ms on andes and pigs; `distance` 30 s)",
        *["Network", "`kl`", "Peak MB", "`distance`", "Estimated besides Jensen-Shannon"],
    )
    for name in NETWORKS:
        p = published(name)
        q = pf.fit(p, pf.sample(p, 2000, seed=1)).bn
        setup = f"p = pf.load_bn('{CORPUS}/networks/{name}.bif.gz'); q = pf.fit(p, pf.sample(p, 2000, seed=1)).bn"
        estimated = sorted(set(pf.distance(p, q).standard_errors) - {"jensen_shannon"})
        peak = in_a_process(setup, "pf.kl(p, q)")[1]
        line(
            name,
            duration(seconds(lambda: pf.kl(p, q))),
            shown(peak),
            duration(seconds(lambda: pf.distance(p, q))),
            ", ".join(estimated),
        )
        assert np.isfinite(pf.kl(p, q))

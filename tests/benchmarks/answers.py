"""The speed of queries with intervals, and of latent classes."""

import numpy as np
import pandas as pd
import pyagrum as gum
from complete_data import bnlearner
from harness import bound, bounds, published, r_seconds, race, races, seconds
from oracles import CORPUS, latent_classes

import pgmfit as pf

TARGET, GIVEN = "HYPOVOLEMIA", {"BP": "LOW", "CVP": "HIGH", "HRBP": "HIGH"}


def posterior(bn):
    engine = gum.LazyPropagation(bn)
    engine.addTarget(TARGET)
    engine.setEvidence(GIVEN)
    return engine.posterior(TARGET).tolist()[0]


def answers():
    races("Answers with intervals")
    alarm, found = published("alarm"), {}
    rows, rng = pf.sample(alarm, 2000, seed=1), np.random.default_rng(0)

    def bootstrap():
        refits = (bnlearner(alarm, rows.take(rng.integers(2000, size=2000))) for _ in range(200))
        found["theirs"] = np.quantile(list(map(posterior, refits)), [0.025, 0.975])

    ours = seconds(lambda: found.update(ours=pf.query(pf.fit(alarm, rows), TARGET, GIVEN).iloc[0, 1:]))
    peer = "200 refits by `BNLearner`, each with `LazyPropagation`"
    race("`fit` and `query`: alarm, 2,000 rows", ours, peer, seconds(bootstrap), 100)
    assert np.abs(found["ours"] - found["theirs"]).max() < 0.02
    ours = seconds(lambda: found.update(ours=pf.query(alarm, TARGET, GIVEN).iloc[0, 0]))
    race("`query` on a plain network: alarm", ours, "`LazyPropagation`", seconds(lambda: posterior(alarm)))
    assert abs(found["ours"] - posterior(alarm)) < 1e-9

    election = pd.read_csv(path := CORPUS / "data/election.csv")
    setup = f"library(poLCA); d <- read.csv('{path}', na.strings = '', stringsAsFactors = TRUE); set.seed(1)"
    for size, target in ((3, 10), (6, None)):
        bn, model = latent_classes(election, size), f"cbind({', '.join(election)}) ~ 1"
        theirs = r_seconds(setup, f"poLCA({model}, d, {size}, na.rm = F, nrep = 10, calc.se = F, verbose = F)")
        ours = seconds(lambda: pf.fit(bn, election, hidden="class"))
        race(f"`fit`, ten starts: election, {size} classes", ours, "poLCA", theirs, target)
        for prior, words in [(None, "with no prior, and BIC"), ("auto", "and BIC, which takes ten more starts")]:
            ours = seconds(lambda: found.update(ours=pf.fit(bn, election, hidden="class", prior=prior).log_likelihood))
            race(f"the same {words}", ours, "poLCA", theirs)
            assert size != 3 or abs(found["ours"] + 21311.536) < 1e-3

    bounds("The first answer from rows with 20% gaps")
    rows = pf.sample(alarm, 2000, seed=1, missing=0.2)
    time = seconds(lambda: found.update(ours=pf.query(pf.fit(alarm, rows), TARGET, GIVEN).iloc[0]))
    bound("`fit` and `query`: alarm, 2,000 rows", time, 1, "s")
    assert found["ours"]["lower"] < posterior(alarm) < found["ours"]["upper"]

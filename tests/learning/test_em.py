import numpy as np
import pandas as pd
import pytest
from oracles import DATA, corpus, difference, network, random_network

import pgmfit as pf
from pgmfit.learning.gaps import NetworkProblem

CHAIN = network({"A": "pq", "B": "xy", "C": "uv"}, {"B": ["A"], "C": ["B"]})


em_engines = pytest.mark.parametrize("engine", ["numpy", "pyagrum"])


@em_engines
def test_the_chain_reaches_the_known_optimum(engine):
    fitted = pf.fit(CHAIN, DATA / "chain-with-gaps.csv", prior=None, engine=engine)
    assert (fitted.converged, fitted.n_rows, fitted.engine) == (True, 500, engine)
    assert fitted.trace[-1] == pytest.approx(-435.869339, abs=1e-6)
    assert pf.log_likelihood(fitted, DATA / "chain-with-gaps.csv").sum() == pytest.approx(-435.869339, abs=1e-6)
    found = np.concatenate([pf.cpt(fitted, name).iloc[:, 0] for name in "ABC"])
    assert found == pytest.approx([0.338688, 0.888649, 0.180010, 0.830200, 0.183261], abs=2e-6)
    assert fitted.counts("C").to_numpy().sum() == pytest.approx(500)


def test_a_hidden_class_finds_the_parties():
    votes = pf.datasets.votes()
    ballots = votes.drop(columns="party")
    bn = pf.make_bn([("class", name) for name in ballots], ballots, states={"class": ["a", "b"]})
    fitted = pf.fit(bn, ballots, prior=None, hidden="class", seed=3)
    assert pf.log_likelihood(fitted, ballots).sum() == pytest.approx(-3104.69784, abs=1e-5)
    assert sorted(pf.cpt(fitted, "class").iloc[0]) == pytest.approx([0.479262, 0.520738], abs=2e-6)
    agree = ((pf.predict_proba(fitted, ballots, "class")["a"] > 0.5) == (votes["party"] == "democrat")).sum()
    assert max(agree, 435 - agree) == 378
    assert difference(fitted, pf.fit(bn, ballots, prior=None, hidden=["class"], seed=3)) == 0
    assert fitted.summary()[["lower", "upper"]].notna().all().all()
    with pytest.raises(pf.PgmfitError, match=r"no column for 'class'.*hidden="):
        pf.fit(bn, ballots)
    as_empty_column = pf.fit(bn, ballots.assign(**{"class": None}), prior=None)
    assert as_empty_column.trace[-1] == pytest.approx(-3104.69784, abs=1e-5)


@em_engines
def test_small_cases(engine):
    data = pd.DataFrame({"A": [0, 0, 1, 1, 1, 1], "B": [0, 1, 1, None, None, None]})
    assert pf.cpt(pf.fit(pf.make_bn("A->B", data), data, prior=None, engine=engine), "A")["1"].item() == pytest.approx(
        2 / 3
    )
    floats = pd.DataFrame({"A": [0, 1, None, 1]})
    assert pf.cpt(pf.fit(pf.make_bn("A", floats), floats, prior=None, engine=engine), "A")["1"].item() == pytest.approx(
        2 / 3
    )
    coin = pf.log_likelihood(network({"A": "ht"}), pd.DataFrame({"A": ["h", None, "t"]}))
    assert coin.sum() == pytest.approx(-2 * np.log(2))


@pytest.mark.parametrize("seed", range(6))
def test_em_climbs_to_a_fixed_point_in_both_engines(seed):
    rng = np.random.default_rng(seed)
    bn = random_network(rng, 4, awkward=True)
    data, weights = pf.sample(bn, 150, seed=rng, missing=0.3), rng.integers(0, 4, 150)
    options = {"prior": [pf.Smoothing(1), pf.BDeu(4), "auto"][seed % 3], "tol": 1e-14}
    fitted = pf.fit(bn, data, weights=weights, **options)
    assert fitted.converged
    assert (np.diff(fitted.trace) >= 0).all()
    assert 1 < len(fitted.trace) <= fitted.n_iter
    assert difference(fitted, pf.fit(bn, data.loc[data.index.repeat(weights)], **options)) < 1e-6
    assert difference(fitted, pf.fit(bn, data, weights=weights, engine="pyagrum", **options)) < 1e-6
    with pytest.warns(pf.ConvergenceWarning, match="after 1 step"):
        steps = [pf.fit(bn, data, weights=weights, engine=e, max_iter=1, **options) for e in ("numpy", "pyagrum")]
    assert difference(*steps) < 1e-12
    assert (steps[0].converged, steps[0].n_iter) == (False, 1)
    assert "NOT converged" in repr(steps[0])
    if seed % 3 == 0:
        again = pf.fit(fitted, data, weights=weights, fixed=list(data))
        for name in data:
            smoothed = again.counts(name) + 1
            assert smoothed.div(smoothed.sum(axis=1), axis=0).to_numpy() == pytest.approx(
                pf.cpt(fitted, name).to_numpy(), abs=1e-6
            )


def test_acceleration_at_least_halves_the_steps(monkeypatch):
    bn = random_network(np.random.default_rng(2), 8)
    data = pf.sample(bn, 1000, seed=1, missing=0.5)
    fast = pf.fit(bn, data, prior=None)
    monkeypatch.setattr(NetworkProblem, "leap", lambda problem, before, after, reach: (after.improved, 1.0))
    plain = pf.fit(bn, data, prior=None, max_iter=20_000)
    assert plain.n_iter > max(50, 2 * fast.n_iter)
    assert fast.trace[-1] == pytest.approx(plain.trace[-1], abs=1e-3)


def test_a_leap_that_lands_lower_is_taken_back(monkeypatch):
    def astray(problem, before, after, reach):
        return problem.start(rng), reach

    rng = np.random.default_rng(0)
    monkeypatch.setattr(NetworkProblem, "leap", astray)
    fitted = pf.fit(CHAIN, DATA / "chain-with-gaps.csv", prior=None)
    assert (np.diff(fitted.trace) >= 0).all()
    assert fitted.trace[-1] == pytest.approx(-435.869339, abs=1e-6)


def test_the_crosstab_learner_needs_complete_rows():
    with pytest.raises(pf.PgmfitError, match=r"complete rows.*line 2.*engine='numpy'"):
        pf.fit(CHAIN, DATA / "chain-with-gaps.csv", engine="pandas")


def test_link_fits_with_gaps():
    link = pf.load_bn(corpus("networks/link.bif.gz"))
    fitted = pf.fit(link, pf.sample(link, 500, seed=1, missing=0.02))
    assert fitted.converged
    assert pf.kl(link, fitted) < 5


def test_an_interrupt_stops_em_and_its_bar(monkeypatch, capsys):
    monkeypatch.setattr("pgmfit.core.display.PATIENCE", 0)
    monkeypatch.setattr(NetworkProblem, "leap", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        pf.fit(CHAIN, DATA / "chain-with-gaps.csv")
    assert "EM" in capsys.readouterr().err
    monkeypatch.undo()
    assert pf.fit(CHAIN, DATA / "chain-with-gaps.csv").converged
    assert capsys.readouterr() == ("", "")

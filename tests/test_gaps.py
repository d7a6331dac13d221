from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from oracles import DATA, consistent, corpus, difference, joint, network, parents_of, random_network, states_of

import pgmfit as pf
from pgmfit.learning import em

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
    assert fitted.summary()[["lower", "upper"]].isna().all().all()
    assert "hidden variable" in fitted.summary().attrs["notes"][0]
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


@pytest.mark.parametrize("seed", range(25))
def test_inference_agrees_with_the_enumerated_joint(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed % 5 == 0:
        monkeypatch.setattr("pgmfit.inference.plan.BATCH_CELLS", 300)
    bn = random_network(rng, 6, zeros=0.15 * (seed % 2), awkward=seed % 3 == 0, least=1 if seed % 7 == 0 else 2)
    data = pf.sample(bn, 60, seed=rng, missing=rng.uniform(0.1, 0.8)).set_axis(rng.permutation(60))
    states, chances = joint(bn)
    weighted = consistent(states, data) * chances
    scores = pf.log_likelihood(bn, data)
    assert scores.index.equals(data.index)
    assert scores.to_numpy() == pytest.approx(np.log(weighted.sum(axis=1)), abs=1e-12)

    filled = pf.impute(bn, data)
    assert consistent(states, filled) @ chances == pytest.approx(weighted.max(axis=1), rel=1e-12)
    assert filled.mask(data.isna()).equals(data)

    for target in data:
        others = consistent(states, data.drop(columns=target)) * chances
        for state, column in pf.predict_proba(bn, data, target).items():
            assert column.to_numpy() == pytest.approx(
                others @ (states[target] == state) / others.sum(axis=1), abs=1e-12
            )

    weights = rng.integers(0, 3, 60)
    counted = pf.fit(bn, data, weights=weights, fixed=list(data))
    expected = pd.Series(weights @ (weighted / weighted.sum(axis=1, keepdims=True)))
    for name, parents in parents_of(bn).items():
        by_cell = expected.groupby(
            [pd.Categorical(states[n], states_of(bn)[n]) for n in [*parents, name]], observed=False
        )
        assert counted.counts(name).to_numpy().ravel() == pytest.approx(by_cell.sum().to_numpy(), abs=1e-10)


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
    monkeypatch.setattr(em, "_leap", lambda problem, before, after, reach: (after.improved, 1.0))
    plain = pf.fit(bn, data, prior=None, max_iter=20_000)
    assert plain.n_iter > max(50, 2 * fast.n_iter)
    assert fast.trace[-1] == pytest.approx(plain.trace[-1], abs=1e-3)


def test_the_crosstab_learner_needs_complete_rows():
    with pytest.raises(pf.PgmfitError, match=r"complete rows.*line 2.*engine='numpy'"):
        pf.fit(CHAIN, DATA / "chain-with-gaps.csv", engine="pandas")


def test_a_thousand_nodes_do_not_underflow():
    names = [f"n{i}" for i in range(1200)]
    bn = network({"hub": "ab"} | dict.fromkeys(names, "wxyz"), {name: ["hub"] for name in names})
    data = pd.DataFrame(dict.fromkeys(names, ("x", "y")))
    assert pf.log_likelihood(bn, data, hidden="hub").tolist() == pytest.approx([-1200 * np.log(4)] * 2)
    assert pf.predict_proba(bn, data, "hub").to_numpy() == pytest.approx(0.5)


def test_cost_follows_the_gaps_and_is_refused_past_the_limit():
    pairs = {f"c{i}_{j}": [f"r{i}", f"r{j}"] for i in range(30) for j in range(i)}
    bn = pf.randomize(network(dict.fromkeys([*(f"r{i}" for i in range(30)), *pairs], "ab"), pairs), seed=1)
    data = pf.sample(bn, 100, seed=1, missing=0.05)
    assert pf.fit(bn, data).converged
    data.iloc[40, :30] = None
    with pytest.raises(pf.PgmfitError, match=r"row 40 of the data.*limit"):
        pf.fit(bn, data)


def test_link_fits_with_gaps():
    link = pf.load_bn(corpus("networks/link.bif.gz"))
    fitted = pf.fit(link, pf.sample(link, 500, seed=1, missing=0.02))
    assert fitted.converged
    assert pf.kl(link, fitted) < 5


def test_impossible_rows_are_reported_not_filled():
    asia = pf.datasets.asia()
    data = pd.DataFrame({"lung": "yes", "either": ["yes", "no"]}, ["fine", "odd"], columns=list(states_of(asia)))
    assert np.isneginf(pf.log_likelihood(asia, data)).tolist() == [False, True]
    with pytest.warns(pf.ImpossibleRowWarning, match="1 row impossible, first row 'odd'"):
        assert pf.predict_proba(asia, data, "smoke").isna().all(axis=1).tolist() == [False, True]
    with pytest.warns(pf.ImpossibleRowWarning):
        assert pf.impute(asia, data).isna().sum(axis=1).tolist() == [0, 6]
    with pytest.raises(pf.PgmfitError, match="fixed tables give probability 0 to row 'odd'"):
        pf.fit(asia, data, fixed="either")


def test_impute_keeps_the_users_own_terms():
    states = {
        "number": "01",
        "flag": ["False", "True"],
        "word": ["no", "yes"],
        "kind": "ab",
        "whole": "12",
        "empty": "ab",
    }
    bn = network(states, tables={name: [0.1, 0.9] for name in states})
    data = pd.DataFrame(
        {
            "id": ["007", None],
            "number": [0, np.nan],
            "flag": pd.array([False, None], "boolean"),
            "WORD": ["YES", "?"],
            "kind": pd.Categorical(["a", None]),
            "whole": pd.array([1, None], "Int64"),
            "empty": np.nan,
            "age": [1.5, 2],
        }
    )
    before, filled = data.copy(), pf.impute(bn, data)
    assert filled.iloc[1, 1:].tolist() == [1, True, "YES", "b", 2, "b", 2]
    assert filled.dtypes.drop(["kind", "empty"]).equals(data.dtypes.drop(["kind", "empty"]))
    assert filled["id"].equals(data["id"])
    assert data.equals(before)
    data.to_csv("t.csv", index=False)
    data.to_parquet("t.parquet")
    data.to_excel("t.xlsx", index=False)
    for name in ("t.csv", "t.parquet", "t.xlsx"):
        from_file = pf.impute(bn, name)
        assert from_file.iloc[1, 1:].tolist() == ["1", "True", "yes", "b", "2", "b", 2]
        assert from_file["id"][0] == "007"
    assert pf.impute(bn, data.drop(columns="empty"), hidden="empty")["empty"].tolist() == ["b", "b"]


def test_an_interrupt_stops_em_and_its_bar(monkeypatch, capsys):
    monkeypatch.setattr("pgmfit.core.progress.PATIENCE", 0)
    monkeypatch.setattr(em, "_leap", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        pf.fit(CHAIN, DATA / "chain-with-gaps.csv")
    assert "EM" in capsys.readouterr().err
    monkeypatch.undo()
    assert pf.fit(CHAIN, DATA / "chain-with-gaps.csv").converged
    assert capsys.readouterr() == ("", "")


def test_impute_gives_each_column_one_faithful_type(monkeypatch):
    monkeypatch.setattr("pgmfit.readers.frames.CHUNK_ROWS", 2)
    bn = network({"A": ["1", "300"]}, tables={"A": [0.1, 0.9]})
    ordered = pf.impute(bn, pd.DataFrame({"A": pd.Categorical([1, 1, None], ordered=True)}))["A"]
    assert ordered.dtype == pd.CategoricalDtype([1, 300], ordered=True)
    assert pf.impute(bn, pd.DataFrame({"A": pd.array([1, None], "Int8")}))["A"].tolist() == [1, 300]
    assert pf.impute(bn, pa.table({"A": [1, None], "id": [2**53 + 1, None]}))["id"][0] == 2**53 + 1
    Path("a.csv").write_text("A,zip,version,age\n1,12345,1.1,30\n,,,\n?,12345,1.10,1.5\n")
    Path("b.csv").write_text("A,zip,version,age\n1,01234,2,\n")
    filled = pf.impute(bn, ["a.csv", "b.csv"]).fillna({"age": 0})
    assert filled.index.tolist() == [0, 2, 3]
    assert filled.to_numpy().tolist() == [
        ["1", "12345", "1.1", 30],
        ["300", "12345", "1.10", 1.5],
        ["1", "01234", "2", 0],
    ]

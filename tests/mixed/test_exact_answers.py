"""Scores, predictions, queries and KL of mixed networks, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from mixed_oracles import Enumerated, banded_mixed, graph_of, mixed_network

import pgmfit as pf


@pytest.fixture(scope="module", params=[(0, 9, 3), (1, 8, 2), (2, 7, 0), (3, 11, 3), (4, 2, 2)], ids=str)
def job(request):
    truth = banded_mixed(*request.param)
    rows = pd.concat([pf.sample(truth, 10, seed=1, missing=share) for share in (0, 0.2, 0.5, 0.9)], ignore_index=True)
    return truth, Enumerated(truth), rows


def facts(row):
    return row.dropna().to_dict()


def test_likelihoods(job):
    truth, oracle, rows = job
    np.testing.assert_allclose(pf.log_likelihood(truth, rows), oracle.log_likelihoods(rows), atol=1e-10)


def test_predictions_and_queries(job):
    truth, oracle, rows = job
    for target in rows.columns[[0, 1, -1]]:
        expected = np.array([oracle.answer(target, facts(row)) for _, row in rows[::3].iterrows()])
        np.testing.assert_allclose(pf.predict_proba(truth, rows[::3], target), expected, atol=1e-10)
        for (_, row), right in zip(rows[::3].iterrows(), expected):
            found = pf.query(truth, target, row.drop(target))
            np.testing.assert_allclose(found.filter(["estimate", "sd"]).to_numpy().ravel(), right, atol=1e-10)


def test_the_likeliest_states_are_filled_in_and_then_the_means(job):
    truth, oracle, rows = job
    filled = pf.impute(truth, rows)
    assert filled.dtypes.equals(rows.dtypes)
    for (_, row), (_, found) in zip(rows.iterrows(), filled.iterrows()):
        chances, means, _ = oracle.posterior(facts(row))
        assert found[list(oracle.states)].tolist() == oracle.joint.iloc[chances.argmax()].tolist()
        np.testing.assert_allclose(found[oracle.names].to_numpy(float), means[chances.argmax()], atol=1e-10)
    assert filled.where(rows.notna()).equals(rows)


def test_interventions_soft_evidence_and_joint_targets():
    truth = banded_mixed(0, 9)
    for do in ({"n3": "n3b"}, {"n2": 1.5}, {"n0": "n0a", "n4": -1.0}):
        for target in ("n6", "n8"):
            found = pf.query(truth, target, {"n7": 0.3}, do=do).filter(["estimate", "sd"]).to_numpy().ravel()
            np.testing.assert_allclose(found, Enumerated(truth, do=do).answer(target, {"n7": 0.3}), atol=1e-10)
    oracle = Enumerated(truth)
    likelihoods = dict(zip(oracle.states["n0"], [0.2, 0.7, 0.4]))
    chances = oracle.posterior({"n7": 0.3})[0] * oracle.joint["n0"].map(likelihoods)
    expected = (chances / chances.sum()).groupby([oracle.joint["n6"], oracle.joint["n3"]]).sum()
    found = pf.query(truth, ["n6", "n3"], {"n7": 0.3, "n0": likelihoods})
    assert found["estimate"].to_dict() == pytest.approx(expected.to_dict(), abs=1e-10)


@pytest.mark.parametrize(("seed", "every"), [(0, 3), (1, 2), (2, 0)])
def test_kl_with_the_same_or_other_arcs_and_orders(seed, every):
    rng, first = np.random.default_rng(seed), banded_mixed(seed, 8, every)
    parents, states = graph_of(first)
    backwards = {
        name: [other for other in parents if name in parents[other] and (other in states) == (name in states)]
        + [other for other in list(states)[:1] if name not in states]
        for name in reversed(parents)
    }
    for arcs in (parents, backwards):
        second = mixed_network({name: labels[::-1] for name, labels in states.items()}, arcs, rng)
        for p, q in ((first, second), (second, first)):
            assert pf.kl(p, q, base=np.e) == pytest.approx(Enumerated(p).kl(Enumerated(q)), rel=1e-10)
    assert pf.kl(first, first) == 0


def test_a_large_network_agrees_with_its_own_samples():
    first = banded_mixed(5, 200)
    second = mixed_network(*graph_of(first)[::-1], np.random.default_rng(1))
    rows = pf.sample(first, 20_000, seed=1)
    ratios = pf.log_likelihood(first, rows) - pf.log_likelihood(second, rows)
    assert pf.kl(first, second, base=np.e) == pytest.approx(ratios.mean(), abs=4 * ratios.sem())


def test_samples_have_the_right_moments_on_any_number_of_cores(monkeypatch):
    truth = banded_mixed(0, 9)
    oracle, rows = Enumerated(truth), pf.sample(truth, 100_000, seed=1)
    assert list(rows) == [f"n{i}" for i in range(9)]
    for name in oracle.names:
        assert [rows[name].mean(), rows[name].std()] == pytest.approx(oracle.answer(name, {}), abs=0.02)
    monkeypatch.setattr("pgmfit.core.threads.workers", lambda: 1)
    assert truth.sample(100_000, seed=1).equals(rows)


@pytest.mark.parametrize("gaps", [14, 15, 40])
def test_both_ways_of_inverting(gaps):
    truth = banded_mixed(0, 45, 0)
    rows = pf.sample(truth, 5, seed=0)
    rows.iloc[:, 2 : 2 + gaps] = np.nan
    np.testing.assert_allclose(pf.log_likelihood(truth, rows), Enumerated(truth).log_likelihoods(rows), atol=1e-10)


def test_rows_in_many_batches(monkeypatch):
    truth = banded_mixed(0, 9)
    rows = pf.sample(truth, 300, seed=1, missing=0.3)
    calls = [
        pf.log_likelihood,
        pf.impute,
        *(lambda *job, t=target: pf.predict_proba(*job, t) for target in ("n0", "n4")),
    ]
    expected = [pd.DataFrame(call(truth, rows)) for call in calls]
    monkeypatch.setattr("pgmfit.inference.plan.BATCH_CELLS", 5000)
    monkeypatch.setattr("pgmfit.mixed.rows._SPAN_CELLS", 1000)
    for call, right in zip(calls, expected):
        pd.testing.assert_frame_equal(pd.DataFrame(call(truth, rows)), right)


def test_too_many_discrete_gaps_in_one_piece_are_refused_with_the_row():
    states = {f"d{i}": ["a", "b"] for i in range(40)}
    parents = {**{name: [] for name in states}, "hub": [], **{f"x{i}": ["hub", f"d{i}"] for i in range(40)}}
    truth = mixed_network(states, parents, np.random.default_rng(0))
    rows = pf.sample(truth, 3, seed=0)
    rows.loc[1, list(states)] = None
    assert np.isfinite(pf.log_likelihood(truth, rows)).all()  # the hub is known, and keeps the switches apart
    rows.loc[1, "hub"] = None
    with pytest.raises(pf.PgmfitError, match="row 1 of the data, with 40 unknown discrete"):
        pf.log_likelihood(truth, rows)
    with pytest.raises(pf.PgmfitError, match="this query passes the limit"):
        pf.query(truth, "hub", rows.iloc[1])
    with pytest.raises(pf.PgmfitError, match="row 1 of the data, with 40 unknown discrete"):
        pf.fit_clg([(p, c) for c in parents for p in parents[c]], rows)


def test_impossible_rows_and_evidence():
    rows = pd.DataFrame({"a": list("xxxxyyyy"), "b": list("ppppqqqq"), "v": [1, 2, 4, 3, 7, 9, 8, 5]})
    fitted, odd = pf.fit_clg("a -> b -> v", rows, prior=None), pd.DataFrame({"a": ["x"], "b": ["q"], "v": [np.nan]})
    assert pf.log_likelihood(fitted, odd).item() == -np.inf
    for call in (pf.impute, lambda *job: pf.predict_proba(*job, "v")):
        with pytest.warns(pf.ImpossibleRowWarning):
            assert call(fitted, odd).iloc[0, -1:].isna().all()
    with pytest.raises(pf.PgmfitError, match="probability 0"):
        pf.query(fitted, "v", {"a": "x", "b": "q"})
    assert pf.query(fitted, "v", {"a": "x"}, do={"b": "q"})["estimate"].item() == pytest.approx(7.25)

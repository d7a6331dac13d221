import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from oracles import DATA, difference, network, random_network, states_of
from scipy.stats import beta

import pgmfit as pf


def truth_in_order(bn):
    return np.concatenate([pf.cpt(bn, name).to_numpy().ravel() for name in states_of(bn)])


def test_the_summary_has_a_line_per_cell_with_jeffreys_intervals():
    bn = network({"A": "ab", "B": "yx"}, {"B": ["A"]})
    fitted = pf.fit(bn, pd.DataFrame({"A": list("aaaaaab"), "B": list("xxxxyyx")}), prior=None)
    summary = fitted.summary(0.9)
    assert list(summary) == ["node", "parents", "state", "estimate", "count", "support", "lower", "upper", "weak"]
    assert summary["estimate"].tolist() == truth_in_order(fitted.bn).tolist()
    assert summary.iloc[2].tolist() == pytest.approx(
        ["B", "A=a", "y", 1 / 3, 2, 6, *beta.ppf([0.05, 0.95], 2.5, 4.5), False]
    )
    assert summary.iloc[4].tolist() == pytest.approx(["B", "A=b", "y", 0, 0, 1, 0, beta.ppf(0.95, 0.5, 1.5), True])
    fixed = pf.fit(bn, pd.DataFrame({"A": ["a"], "B": ["x"]}), fixed="A").summary()
    assert fixed["lower"].isna().tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize("prior", ["auto", None])
@pytest.mark.parametrize(("rows", "missing"), [(100, 0), (2000, 0), (300, 0.3), (2000, 0.3)])
def test_intervals_cover_at_their_level(rows, missing, prior):
    rng, covered = np.random.default_rng(rows), []
    for _ in range(40):
        truth = random_network(rng, 6, most_parents=2)
        summary = pf.fit(
            truth, pf.sample(truth, rows, seed=rng, missing=missing, engine="numpy"), prior=prior, engine="numpy"
        ).summary()
        covered += list((summary["lower"] <= truth_in_order(truth)) & (truth_in_order(truth) <= summary["upper"]))
    assert 0.92 <= np.mean(covered) <= 0.98


def test_intervals_cover_when_gaps_depend_on_observed_cells():
    truth = network({"A": "ab", "B": "xy"}, {"B": ["A"]}, {"B": [0.6, 0.4, 0.4, 0.6]})
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        data = pf.sample(truth, 1000, seed=rng, engine="numpy")
        data.loc[(data["B"] == "y") & (rng.random(1000) < 0.9), "A"] = None
        line = pf.fit(truth, data).summary().iloc[0]
        covered.append(line["lower"] <= 0.5 <= line["upper"])
    assert 0.91 <= np.mean(covered) <= 0.99


def test_past_the_budget_intervals_are_absent_and_say_why(monkeypatch):
    monkeypatch.setattr("pgmfit.learning.information._MOST_CELLS", 0)
    bn = network({"A": "ab", "B": "xy", "C": "uv"}, {"B": ["A"]})
    data = pf.sample(bn, 100, seed=1)
    data.loc[:20, "A"] = None
    summary = pf.fit(bn, data).summary()
    assert summary["lower"].isna().tolist() == [True] * 6 + [False] * 2
    assert "not measured" in summary.attrs["notes"][0]


@pytest.mark.parametrize("prior", ["auto", None, pf.Smoothing(2), pf.BDeu(3), pf.Expert(pf.datasets.asia(), 5)])
def test_an_update_equals_one_batch(prior):
    asia = pf.datasets.asia()
    data = pf.sample(pf.randomize(asia, seed=1), 300, seed=1).assign(w=np.arange(300) % 3)
    options = {"prior": prior, "weights": "w", "fixed": "smoke"}
    first = pf.fit(asia, data[:100], **options)
    updated, batch = first.update(data[100:120]).update(data[:0]).update(data[120:]), pf.fit(asia, data, **options)
    pd.testing.assert_frame_equal(updated.summary(), batch.summary(), rtol=0, atol=1e-12)
    assert (first.n_rows, updated.n_rows) == (100, 300)


def test_an_update_leaves_untouched_rows_alone():
    bn = network({"A": "01", "Z": "01", "C": "01"}, {"C": ["Z", "A"]})
    first = pf.fit(bn, pf.sample(pf.randomize(bn, seed=1), 200, seed=1), prior=pf.Smoothing(1))
    updated = first.update(pd.DataFrame({"Z": 0, "A": [0, 1], "C": 1}))
    assert (pf.cpt(updated, "C") - pf.cpt(first, "C")).abs().gt(1e-15).any(axis=1).tolist() == [
        True,
        True,
        False,
        False,
    ]


def test_an_update_with_gaps_is_close_to_one_batch():
    truth = pf.randomize(pf.datasets.asia(), seed=1)
    data = pf.sample(truth, 4000, seed=1, missing=0.2)
    updated, batch = pf.fit(truth, data[:2000]).update(data[2000:]), pf.fit(truth, data)
    assert pf.kl(batch, updated) < 0.1 * pf.kl(truth, batch)


def saved_and_loaded(fitted):
    fitted.save("fit.json")
    return pf.load_fit("fit.json")


@pytest.mark.parametrize("copier", [saved_and_loaded, copy.deepcopy, lambda fitted: pickle.loads(pickle.dumps(fitted))])
@pytest.mark.parametrize("seed", range(5))
def test_a_fit_is_kept_exactly(copier, seed):
    rng = np.random.default_rng(seed)
    bn = random_network(rng, states={"A": ["1", "0"], "<b>": ["é", 'a"b', "?"], "C": ["2", "10", "1"]})
    data = pf.sample(bn, 100, seed=rng, missing=0.1 * (seed % 2))
    prior = ["auto", None, pf.Smoothing(0.1), pf.BDeu(3), pf.Expert(bn, {"A": 1, "<b>": 2, "C": 3})][seed]
    fitted = pf.fit(bn, data, prior=prior, hidden=["C"] * (seed == 2), fixed=["A"] * (seed == 3))
    back = copier(fitted)
    assert (states_of(back.bn), difference(back, fitted)) == (states_of(bn), 0)
    assert (repr(back), back.prior, back.trace.tolist()) == (repr(fitted), prior, fitted.trace.tolist())
    pd.testing.assert_frame_equal(back.summary(), fitted.summary(), check_exact=True)
    assert difference(back.update(data), fitted.update(data)) == 0


def test_kinds_of_variable_are_kept():
    bn = gum.fastBN("A[1,2.5,4]->B{1|5|7}->C[3]->D{1.5|2.5}->E+[0.1,0.2,0.3]")
    back = saved_and_loaded(pf.fit(bn, pf.sample(bn, 20, seed=1)))
    assert [back.bn.variable(name).toFast() for name in "ABCDE"] == [bn.variable(name).toFast() for name in "ABCDE"]


def test_integer_states_score_the_same_after_saving():
    data = pd.DataFrame({"A": [1, 2, 3, 3]})
    fitted = pf.fit(pf.make_bn("A", data), data, prior=None)
    pf.save_bn(fitted, "n.bif")
    for model in (pf.load_bn("n.bif"), saved_and_loaded(fitted)):
        assert pf.log_likelihood(model, data).tolist() == np.log([0.25, 0.25, 0.5, 0.5]).tolist()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 99'), "version 99.*Upgrade"),
        (lambda text: text[:-50], "damaged"),
        (lambda text: text.replace('"n_rows": 500', '"n_rows": 501'), "checksum"),
        (lambda text: "[]", "not a saved fit"),
        (lambda text: '{"format": "pgmfit-fit"}', "lacks 'version'"),
    ],
)
def test_bad_fit_files(damage, message):
    Path("fit.json").write_text(damage((DATA / "0.1.0/chain.json").read_text()))
    with pytest.raises(pf.PgmfitError, match=message):
        pf.load_fit("fit.json")


@pytest.mark.parametrize("absent", ["A", "B"])
def test_an_update_does_not_count_guesses_for_a_column_that_was_absent(absent):
    truth = network({"A": "ab", "B": "xy"}, {"B": ["A"]}, {"A": [0.3, 0.7], "B": [0.95, 0.05, 0.2, 0.8]})
    early, late = pf.sample(truth, 5000, seed=1).assign(**{absent: None}), pf.sample(truth, 5000, seed=2)
    for first in (pf.fit(truth, early), pf.fit(truth, late[:20]).update(early)):
        updated = first.update(late)
        assert difference(updated, truth) < 0.025
        assert updated.counts("B").to_numpy().sum() == pytest.approx(updated.n_rows)


def test_an_update_keeps_what_was_learned_about_a_hidden_variable():
    truth = pf.randomize(network(dict.fromkeys("HABCD", "xy"), {name: ["H"] for name in "ABCD"}), seed=3)
    data = pf.sample(truth, 3000, seed=1).drop(columns="H")
    first = pf.fit(truth, data[:2990], hidden="H")
    assert difference(first.update(data[2990:]), first) < 0.02
    assert len(pf.cross_validate(first, data[:200], priors=["auto"], folds=2)) == 2


def test_weights_given_as_the_column_itself_carry_over():
    data = pd.DataFrame({"A": list("xyxy"), "n": [3, 1, 0, 6]})
    updated = pf.fit(network({"A": "xy"}), data[:2], weights=data["n"][:2]).update(data[2:])
    assert updated.counts("A").to_numpy().tolist() == [[3, 7]]
    with pytest.raises(pf.PgmfitError, match="save_bn"):
        updated.save("n.bif")

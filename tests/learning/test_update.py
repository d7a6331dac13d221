import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import difference, network

import pgmfit as pf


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
    assert difference(first.update(data[2990:]), pf.fit(truth, data, hidden="H")) < 1e-3
    assert difference(pickle.loads(pickle.dumps(first)).update(data[2990:]), first) < 0.02
    assert len(pf.cross_validate(first, data[:200], priors=["auto"], folds=2)) == 2


def test_weights_given_as_the_column_itself_carry_over():
    data = pd.DataFrame({"A": list("xyxy"), "n": [3, 1, 0, 6]})
    updated = pf.fit(network({"A": "xy"}), data[:2], weights=data["n"][:2]).update(data[2:])
    assert updated.counts("A").to_numpy().tolist() == [[3, 7]]
    with pytest.raises(pf.PgmfitError, match="save_bn"):
        updated.save("n.bif")

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from oracles import DATA, difference, random_network, states_of

import pgmfit as pf


def saved_and_loaded(fitted):
    fitted.save("fit.json")
    return pf.load_fit("fit.json")


def saved_with_rows(fitted):
    fitted.save("fit.json", rows=True)
    return pf.load_fit("fit.json")


@pytest.mark.parametrize(
    "copier", [saved_and_loaded, saved_with_rows, copy.deepcopy, lambda fitted: pickle.loads(pickle.dumps(fitted))]
)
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
    assert (back.log_likelihood, back.bic) == (fitted.log_likelihood, fitted.bic)
    exact = copier in (saved_with_rows, copy.deepcopy) or not fitted.n_iter
    assert difference(back.update(data), fitted.update(data)) <= (1e-9 if exact else 0.01)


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

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles import network
from shapes import counts_of, logistic_table, maximised, star, table_of

import pgmfit as pf

LOGISTIC = {"y": pf.Logistic()}


def test_admissions_as_in_r():
    rows = pf.datasets.admissions()
    bn = pf.make_bn("gender->admitted<-department", rows, states={"gender": ["Male", "Female"]})
    fitted = pf.fit(bn, rows, weights="n", models={"admitted": pf.Logistic()}, prior=None)
    female = fitted.parameters("admitted").set_index("parents").loc["gender=Female"]
    assert (female["estimate"], female["standard_error"]) == pytest.approx((0.099870, 0.080846), abs=1e-6)
    assert pf.cpt(fitted, "admitted").loc[("Female", "A"), "yes"] == pytest.approx(0.664167, abs=1e-6)
    assert fitted.n_parameters == 1 + 5 + 7


@pytest.mark.parametrize(("cards", "card"), [([2] * 10, 2), ([2, 3, 4], 2), ([2, 3, 2], 3), ([3, 4], 4)])
def test_the_maximum_is_that_of_statsmodels_and_scipy(cards, card):
    weights = np.random.default_rng(card).normal(0, 0.6, (1 + sum(cards) - len(cards), card - 1))
    truth = star(logistic_table(cards, weights))
    rows = pf.sample(truth, 1500, seed=1)
    fitted = pf.fit(truth, rows, models=LOGISTIC, prior=None)
    design = sm.add_constant(pd.get_dummies(rows.drop(columns="y"), drop_first=True, dtype=float))
    theirs, ours = sm.MNLogit(rows["y"].cat.codes, design).fit(disp=0, tol=1e-12), fitted.parameters("y")
    assert ours["estimate"].to_numpy() == pytest.approx(theirs.params.to_numpy().ravel(), abs=1e-9)
    assert ours["standard_error"].to_numpy() == pytest.approx(theirs.bse.to_numpy().ravel(), abs=1e-7)
    assert ours["upper"].to_numpy() == pytest.approx(
        (theirs.params + 1.959964 * theirs.bse).to_numpy().ravel(), abs=1e-6
    )
    if len(cards) < 5:
        table = maximised(
            counts_of(truth, rows), lambda x: logistic_table(cards, x.reshape(weights.shape)), weights.ravel()
        )
        assert table_of(fitted) == pytest.approx(table, abs=1e-5)


def test_separation():
    rows = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1] * 3, "b": [0, 1] * 9, "y": [0, 0, 0, 1, 1, 1] * 3})
    bn = pf.make_bn("a->y<-b", rows)
    finite = pf.fit(bn, rows, models=LOGISTIC).parameters("y").set_index("term")
    assert 0 < finite.loc["a", "lower"] < finite.loc["a", "estimate"] < 7 > finite["standard_error"].max()
    plain = pf.fit(bn, rows, models=LOGISTIC, prior=None)
    assert table_of(plain)[:, 1] == pytest.approx([0, 0, 1, 1], abs=1e-9)
    assert plain.parameters("y")["lower"].isna().all()
    assert "no single, finite maximum" in repr(plain)


def test_a_state_that_was_never_seen_does_not_depend_on_the_order():
    rows = pd.DataFrame({"a": list("pppqqqq"), "y": [0, 1, 1, 0, 0, 0, 1]})
    fits = [
        pf.fit(pf.make_bn("a->y", rows, states={"a": list(order)}), rows, models=LOGISTIC, prior=None)
        for order in ("pqr", "rqp")
    ]
    pd.testing.assert_frame_equal(*(pf.cpt(fitted, "y").sort_index() for fitted in fits))
    assert fits[0].parameters("y")["lower"].isna().tolist() == [False, False, True]


def test_the_limit():
    def fit(parents):
        bn = network({"y": "01"} | dict.fromkeys(parents, tuple(map(str, range(330)))), {"y": parents})
        return pf.fit(bn, pf.sample(bn, 9, seed=1), models=LOGISTIC)

    assert fit(["a"]).n_parameters == 329 + 330
    with pytest.raises(pf.PgmfitError, match="logistic node 'y' has 217,800 cells and 659 parameters"):
        fit(["a", "b"])

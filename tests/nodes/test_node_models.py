import pytest
from oracles import difference, network
from toy import Deaf

import pgmfit as pf


@pytest.mark.parametrize("missing", [0, 0.3])
def test_the_toy_model_is_the_network_without_its_arcs(missing):
    states = dict.fromkeys("ABC", "xyz")
    bn, cut = network(states, {"B": ["A"], "C": ["B"]}), network(states, {"B": ["A"]})
    rows = pf.sample(pf.randomize(bn, seed=1), 500, seed=1, missing=missing)
    fitted = pf.fit(bn, rows, prior=None, models={"C": Deaf()}, tol=1e-15)
    assert pf.kl(fitted, pf.fit(cut, rows, prior=None, tol=1e-15)) < 1e-11
    assert "10 parameters" in repr(fitted)
    assert difference(pf.fit(fitted, rows, prior=None, tol=1e-15), fitted) == 0
    with pytest.raises(pf.PgmfitError, match="node models"):
        pf.fit(bn, rows, models={"C": "deaf"})


def test_a_start_outside_the_node_model_is_not_taken_for_the_optimum():
    bn = network({"A": "xy", "B": "xy"}, {"B": "A"}, {"B": [0.9, 0.1, 0.2, 0.8]})
    rows = pf.sample(bn, 500, seed=1)
    rows.loc[(rows["B"] == "y") & (rows.index % 10 > 0), "A"] = None
    fitted = pf.fit(bn, rows, models={"B": Deaf()}, start=bn, prior=None)
    assert pf.cpt(fitted, "A")["x"].item() == pytest.approx((rows["A"].dropna() == "x").mean(), abs=1e-5)


def test_a_saved_fit_names_the_class_that_it_needs(monkeypatch):
    bn = network({"A": "xy"})
    pf.fit(bn, pf.sample(bn, 9), models={"A": Deaf()}).save("fit.json")
    monkeypatch.delitem(Deaf.kinds, "Deaf")
    with pytest.raises(pf.PgmfitError, match=r"'Deaf'\. Import its class"):
        pf.load_fit("fit.json")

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

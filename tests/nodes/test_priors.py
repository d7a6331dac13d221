import numpy as np
import pandas as pd
import pytest
from oracles import network

import pgmfit as pf

ENGINES = ["pyagrum", "pandas", "numpy"]


every_engine = pytest.mark.parametrize("engine", [*ENGINES, "auto"])


def table(fitted, name):
    return pf.cpt(fitted.bn, name).to_numpy()


@every_engine
def test_an_expert_is_matched_by_name(engine):
    bn = network({"A": "ab", "B": "xy"}, {"B": ["A"]})
    expert = network({"B": "yx", "A": "ba"}, {"B": ["A"]}, {"B": [[0.1, 0.9]] * 2})
    data = pd.DataFrame({"A": "a", "B": list("xxxy")})
    for weight in (10, {"A": 1, "B": 10}):
        fitted = pf.fit(bn, data, prior=pf.Expert(expert, weight), engine=engine)
        assert table(fitted, "B") == pytest.approx(np.array([[12 / 14, 2 / 14], [0.9, 0.1]]))
    assert table(fitted, "A")[0] == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize(
    "make", [lambda: pf.Smoothing(-1), lambda: pf.BDeu(np.inf), lambda: pf.Expert(pf.datasets.asia(), {"Asia?": 1})]
)
def test_bad_priors(make):
    with pytest.raises(pf.PgmfitError):
        make()


def test_changing_an_expert_later_does_not_change_the_fit():
    asia = pf.datasets.asia()
    expert = pf.Expert(asia, 5)
    fitted = pf.fit(asia, pf.sample(asia, 9), prior=expert)
    expert.weight = 500
    assert fitted.prior == pf.Expert(asia, 5)

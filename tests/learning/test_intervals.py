import numpy as np
import pandas as pd
import pytest
from oracles import network, random_network, states_of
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

import numpy as np
import pandas as pd
import pytest
from oracles import network

import pgmfit as pf

TRUTH = network(
    dict.fromkeys("ABCD", "xy"),
    {"B": ["A"], "C": ["B"]},
    {"A": [0.2, 0.8], "B": [0.7, 0.3, 0.1, 0.9], "C": [0.8, 0.2, 0.15, 0.85]},
)
QUESTION = "A", {"C": "x"}


def test_shares_are_those_of_refits_in_which_one_table_row_varies():
    rows, rng = pf.sample(TRUTH, 3000, seed=1), np.random.default_rng(0)
    fitted = pf.fit(TRUTH, rows, prior=None)
    found, variances = pf.sensitivity(fitted, *QUESTION), {}
    for node, parents in zip(found["node"], found["parents"]):
        chosen, answers = rows.eval(parents.replace("=", "=='") + "'") if parents else np.ones(3000, bool), []
        for _ in range(120):
            again = rows.copy()
            again.loc[chosen, node] = rng.choice(rows.loc[chosen, node].to_numpy(), chosen.sum())
            refit = pf.fit(fitted, again, prior=None, fixed=[name for name in "ABCD" if name != node], engine="numpy")
            answers.append(pf.query(refit.bn, *QUESTION).iloc[0, 0])
        variances[node, parents] = np.var(answers)
    assert found["share"].tolist() == pytest.approx(np.array([*variances.values()]) / sum(variances.values()), abs=0.07)
    assert found["share"].is_monotonic_decreasing
    assert found.iloc[-1].tolist() == ["D", "", 0, 3000]


def test_shares_of_a_product_have_a_closed_form():
    rows = pd.DataFrame({"A": list("xxyy"), "B": list("xyxy"), "n": [1000, 3000, 3000, 3000]})
    fitted = pf.fit(pf.make_bn("A -> B", rows), rows, weights="n", prior=None)
    parts = np.array([2 * 0.4**2 * 0.25 * 0.75 / 4000, 2 * 0.6**2 * 0.25 / 6000, 2 * 0.25**2 * 0.24 / 10_000])
    found = pf.sensitivity(fitted, "B").set_index("parents")["share"]
    assert found[["A=x", "A=y", ""]].tolist() == pytest.approx(parts / parts.sum(), rel=2e-3)


def test_collecting_for_the_first_row_narrows_the_interval_most():
    rows, more = pf.sample(TRUTH, 500, seed=1), pf.sample(TRUTH, 5000, seed=2)
    rows.loc[(rows["A"] == "x") & (np.arange(500) % 4 > 0), ["B", "C"]] = None
    fitted, widths = pf.fit(TRUTH, rows), {}
    assert pf.sensitivity(fitted, "B", {"A": ["x", "y"]}).iloc[0, :2].tolist() == ["B", "A=x"]
    for state in "xy":
        again = pf.fit(fitted, [rows, more[more["A"] == state][:100]], fixed="A")
        widths[state] = pf.query(again, "B").eval("upper - lower").iloc[0]
    assert widths["x"] < 0.85 * widths["y"]


def test_fixed_and_forced_tables_have_no_share():
    fitted = pf.fit(TRUTH, pf.sample(TRUTH, 200, seed=1), fixed="D")
    shares = pf.sensitivity(fitted, "C", do={"B": "x"})
    assert "D" not in set(shares["node"])
    assert shares.iloc[0, :3].tolist() == ["C", "B=x", pytest.approx(1)]
    with pytest.raises(pf.PgmfitError, match="Expected"):
        pf.sensitivity(TRUTH, "C")

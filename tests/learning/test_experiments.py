import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracles import banded_network, consistent, difference, joint, network, parents_of, random_network, states_of
from shapes import table_of

import pgmfit as pf

AB = network({"A": "01", "B": "01"}, {"B": "A"})
ROWS = pd.DataFrame({"A": [0, 0, 0, 1, 0, 0, 0, 0], "B": [0, 0, 1, 1, 1, 1, 1, 1], "set": [None] * 4 + ["B"] * 4})


def experiment(bn, n, seed, missing=0.0):
    """Any rows will do, since only the arithmetic is checked."""
    rows, rng = pf.sample(bn, n, seed=seed, missing=missing), np.random.default_rng(seed)
    flags = rows.notna() & (rng.random(rows.shape) < 0.2)
    return rows.assign(set=[", ".join(flags.columns[line]) for line in flags.to_numpy()]), flags


def under_experiment(bn, rows, flags):
    """Per row, the probability of each joint state that agrees with it."""
    states, _ = joint(bn)
    chances = consistent(states, rows).astype(float)
    for name, parents in parents_of(bn).items():
        own = np.array([bn.cpt(name)[dict(state)] for _, state in states[[name, *parents]].iterrows()])
        chances *= np.where(flags[[name]], 1, own)
    return states, chances


@pytest.mark.parametrize("engine", ["pyagrum", "pandas", "numpy"])
def test_a_forced_cell_is_only_a_parent(engine):
    marked = ROWS.assign(b=ROWS["set"].notna(), typed=["", "no", "0", None, "yes", "TRUE", "1", "y"])
    for forced in ("set", {"B": "b"}, {"B": "typed"}):
        fitted = pf.fit(AB, marked, forced=forced, prior=None, engine=engine)
        assert (table_of(fitted, "B")[0, 1], table_of(fitted, "A")[0, 0]) == pytest.approx((1 / 3, 7 / 8))
        assert fitted.counts("B").to_numpy().tolist() == [[2, 1], [0, 1]]
    assert fitted.log_likelihood == pytest.approx(pf.log_likelihood(fitted, marked).sum())
    pd.testing.assert_frame_equal(fitted.summary(nodes="B"), pf.fit(AB, ROWS[:4], prior=None).summary(nodes="B"))


@pytest.mark.parametrize("seed", range(4))
def test_with_gaps_against_enumeration(seed):
    bn = random_network(np.random.default_rng(seed), 4)
    rows, flags = experiment(bn, 150, seed, missing=0.25)
    fitted = pf.fit(bn, rows, forced="set", prior=pf.Smoothing(1), tol=1e-14)
    states, chances = under_experiment(fitted.bn, rows, flags)
    assert pf.log_likelihood(fitted, rows).to_numpy() == pytest.approx(np.log(chances.sum(axis=1)))
    assert pf.log_likelihood(fitted.bn, rows, forced="set").equals(pf.log_likelihood(fitted, rows))
    shares = chances / chances.sum(axis=1, keepdims=True)
    for name in states_of(bn):  # EM's fixed point
        table = pf.cpt(fitted, name)
        keys = [states[parent] for parent in table.index.names if parent] or [np.full(len(states), "")]
        counts = (
            pd.crosstab(keys, states[name], ~flags[name].to_numpy() @ shares, aggfunc="sum").reindex_like(table) + 1
        )
        assert table.to_numpy() == pytest.approx(counts.div(counts.sum(axis=1), axis=0).to_numpy(), abs=1e-6)
    best = states.iloc[chances.argmax(axis=1)].reset_index(drop=True)
    assert pf.impute(fitted, rows)[list(best)].astype(str).equals(best.astype(str))
    _, chances = under_experiment(fitted.bn, rows.drop(columns="n1"), flags)
    found = pf.predict_proba(fitted, rows, "n1")
    right = chances @ (states["n1"] == found.columns[0]) / chances.sum(axis=1)
    assert found.iloc[:, 0].to_numpy() == pytest.approx(np.where(flags["n1"], np.nan, right), nan_ok=True)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_every_way_in_agrees(missing):
    bn = banded_network(1, 40, most=3)
    rows, flags = experiment(bn, 2500, 1, missing)
    fitted, first = pf.fit(bn, rows, forced="set"), pf.fit(bn, rows[:900], forced="set")
    rows.to_csv("rows.csv", index=False)
    first.save("first.json", rows=True)
    others = [
        pf.fit(bn, "rows.csv", forced="set"),
        pf.fit(bn, dd.from_pandas(rows, 2), forced="set"),
        pf.fit(bn, rows.join(flags.add_prefix("do ")), forced={name: f"do {name}" for name in flags}),
        pf.load_fit("first.json").update(rows[900:]),
        first.merge(pf.fit(network(dict(reversed(states_of(bn).items())), parents_of(bn)), rows[900:], forced="set")),
    ]
    assert max(difference(fitted, other) for other in others) < (2e-4 if missing else 1e-12)
    assert fitted.counts("n7").to_numpy().sum() == pytest.approx((~flags["n7"]).sum())
    held_out, kept = np.array_split(np.random.default_rng(0).permutation(len(rows)), 2)
    score = pf.log_likelihood(pf.fit(bn, rows.iloc[kept], forced="set"), rows.iloc[held_out]).mean()
    assert pf.cross_validate(bn, rows, priors=["auto"], folds=2, forced="set").iloc[0, -1] == pytest.approx(score)


def test_later_rows_say_whether_they_are_from_an_experiment():
    fitted, plain = pf.fit(AB, ROWS, forced="set", prior=None), ROWS[:4].drop(columns="set")
    with pytest.raises(pf.PgmfitError, match=r"'set'.*forced=\{\}"):
        fitted.update(plain)
    assert fitted.update(plain, forced={}).counts("B").to_numpy().sum() == 8
    for joined in (pf.fit(AB, plain).update(ROWS, forced="set"), pf.fit(AB, plain).merge(fitted)):
        assert joined.update(ROWS).counts("B").to_numpy().sum() == 12
    assert pf.log_likelihood(fitted, plain).equals(pf.log_likelihood(fitted, ROWS)[:4])


def test_a_node_that_was_always_forced_learns_nothing():
    fitted = pf.fit(AB, ROWS.assign(set="b"), forced="set")
    assert table_of(fitted, "B") == pytest.approx(np.full((2, 2), 0.5))
    assert fitted.summary(nodes="B")[["lower", "upper"]].to_numpy().tolist() == [[0, 1]] * 4


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"set": "C"}, {}, "Column 'set', row 0 of the data: 'C' does not name a variable"),
        ({"B": None}, {}, "'B' was forced in row 4 of the data, but is empty"),
        ({}, {"hidden": "B"}, "empty or hidden"),
        ({}, {"forced": {"B": "set"}}, "row 4 of the data: 'B' is neither true nor false"),
        ({}, {"forced": "B"}, "is a variable"),
        ({}, {"forced": "arm"}, "'arm'"),
        ({}, {"forced": ["set"]}, "a column's name, or a dict"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(AB, ROWS.assign(**change), **{"forced": "set", **options})


def test_rows_in_which_all_was_forced_change_nothing():
    rows = pf.sample(pf.randomize(AB, seed=1), 30, seed=1, missing=0.2).assign(set="")
    more = pd.concat([rows, pf.sample(AB, 2000, seed=1).assign(set="A, B")])
    assert difference(pf.fit(AB, rows), pf.fit(AB, more, forced="set")) < 1e-3

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from oracles import consistent, joint, network
from scipy.optimize import minimize
from shapes import table_of

import pgmfit as pf

ZEROS = {"B": pf.KeepZeros()}
TIED = [["X1", "X2"]]


def with_zeros():
    tables = {"A": [0.5, 0.5, 0], "B": [[0, 0.3, 0.7], [0, 0, 1], [0.5, 0, 0.5]], "C": [0.9, 0.1, 0.5, 0.5, 0.2, 0.8]}
    return network({"A": "pqr", "B": "xyz", "C": "uv"}, {"B": "A", "C": "B"}, tables)


def chain(length, table=(0.8, 0.2, 0.3, 0.7)):
    names = [f"X{i}" for i in range(length)]
    parents = {child: [parent] for parent, child in pairwise(names)}
    return network(dict.fromkeys(names, "ab"), parents, dict.fromkeys(names[1:], table))


@pytest.mark.parametrize("prior", ["auto", None, pf.Smoothing(3), pf.BDeu(5), "expert"])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_zeros_stay_zero(prior, missing):
    bn = with_zeros()
    rows, zeros = pf.sample(bn, 200, seed=1, missing=missing), table_of(bn, "B") == 0
    prior = pf.Expert(pf.randomize(bn, seed=1), 5) if prior == "expert" else prior
    fitted = pf.fit(bn, rows, models=ZEROS, prior=prior)
    fitted.save("fit.json", rows=True)
    for model in (fitted, pf.load_fit("fit.json").update(rows), fitted.merge(fitted), *fitted.draw(2)):
        assert not table_of(model, "B")[zeros].any()
        assert prior is None or table_of(model, "B")[~zeros].all()
    assert fitted.n_parameters == 2 + 2 + 3
    bounds = fitted.summary(nodes="B")[["lower", "upper"]].to_numpy()
    assert not bounds[zeros.ravel()].any()
    assert bounds[5].tolist() == [1, 1]
    assert pf.query(fitted, "B", {"A": "p"}).loc["x"].tolist() == [0, 0, 0]


def test_the_other_cells_are_learned_as_ever():
    rows = pd.DataFrame({"A": "p", "B": list("yzz"), "C": "u"})
    fitted = pf.fit(with_zeros(), rows, models=ZEROS, prior=pf.Smoothing(1))
    assert table_of(fitted, "B") == pytest.approx(np.array([[0, 0.4, 0.6], [0, 0, 1], [0.5, 0, 0.5]]))
    pf.fit(with_zeros(), rows[1:], models=ZEROS, prior=None).save("fit.json")
    assert table_of(pf.load_fit("fit.json").update(rows[:1]), "B")[0] == pytest.approx([0, 1 / 3, 2 / 3])


def test_rows_that_contradict_a_zero_are_named():
    bn, rows = with_zeros(), pd.DataFrame({"A": ["p", "q"], "B": ["y", "y"], "C": "u"}, ["fine", "odd"])
    message = r"'B' is 'y' in row 'odd' of the data, but a kept zero rules that out for B \| A=q"
    fitted = pf.fit(bn, rows[:1], models=ZEROS)
    for call in (lambda: pf.fit(bn, rows, models=ZEROS), lambda: fitted.update(rows)):
        with pytest.raises(pf.PgmfitError, match=message):
            call()
    with pytest.raises(pf.PgmfitError, match="other fit's rows, but a kept zero"):
        fitted.merge(pf.fit(bn, rows))
    with pytest.raises(pf.PgmfitError, match="give probability 0 to row 'odd'"):
        pf.fit(bn, rows.assign(A=["p", None], B=["y", "x"]), models=ZEROS | {"A": pf.KeepZeros()})
    assert pf.fit(bn, rows, models=ZEROS, weights=[1, 0]).n_rows == 2


def test_tied_tables_pool_their_cases():
    rows = pd.DataFrame(map(list, ["aab", "aab", "abb", "bbb"]), columns=["X0", "X1", "X2"])
    fitted = pf.fit(chain(3), rows, tied=TIED, prior=None)
    assert table_of(fitted, "X1")[0, 1] == table_of(fitted, "X2")[0, 1] == pytest.approx(0.6)
    assert fitted.n_parameters == 3
    assert table_of(pf.fit(chain(3), rows, tied=TIED[0], prior=pf.Smoothing(1)), "X2")[0, 1] == pytest.approx(4 / 7)
    pairs = pd.concat([rows[["X0", "X1"]], rows[["X1", "X2"]].set_axis(["X0", "X1"], axis=1)])
    stacked = pf.fit(chain(2), pairs, prior=None)
    pd.testing.assert_frame_equal(fitted.parameters("X2").iloc[:, 1:], stacked.parameters("X1").iloc[:, 1:])
    pd.testing.assert_frame_equal(
        pf.query(fitted, "X1", {"X0": "a"}), pf.query(fitted, "X2", {"X1": "a"}).rename_axis("X1"), check_flags=False
    )


def test_tied_states_are_matched_by_name():
    rows = pf.sample(chain(3), 100, seed=1)
    other = network({"X0": "ba", "X1": "ab", "X2": "ba"}, {"X1": ["X0"], "X2": ["X1"]})
    assert pf.kl(pf.fit(chain(3), rows, tied=TIED), pf.fit(other, rows, tied=TIED)) < 1e-15


def test_tied_tables_with_gaps_against_scipy():
    rows, tied = pf.sample(chain(5), 300, seed=1, missing=0.4), [[f"X{i}" for i in range(1, 5)]]
    agree = consistent(joint(chain(5))[0], rows)

    def loss(x):
        bn = chain(5, [1 - x[1], x[1], 1 - x[2], x[2]])
        bn.cpt("X0").fillWith([1 - x[0], x[0]])
        return -np.log(agree @ joint(bn)[1]).sum()

    best, fitted = (
        minimize(loss, [0.5] * 3, method="Nelder-Mead", tol=1e-8),
        pf.fit(chain(5), rows, tied=tied, prior=None),
    )
    assert table_of(fitted, "X3")[:, 1] == pytest.approx(best.x[1:], abs=1e-4)
    assert fitted.log_likelihood == pytest.approx(-best.fun)
    nudges = 1e-3 * np.eye(3)
    curvature = [
        [sum(s * t * loss(best.x + s * a + t * b) for s in (1, -1) for t in (1, -1)) / 4e-6 for a in nudges]
        for b in nudges
    ]
    errors = np.sqrt(np.linalg.inv(curvature).diagonal())[1:]
    assert fitted.parameters("X4")["standard_error"][[1, 3]].tolist() == pytest.approx(errors, rel=0.02)


def test_an_unrolled_hidden_chain_keeps_one_meaning_for_its_states():
    steps = range(6)
    states = {f"{kind}{i}": "ab" for kind in "XY" for i in steps}
    parents = {f"X{i}": [f"X{i - 1}"] for i in steps[1:]} | {f"Y{i}": [f"X{i}"] for i in steps}
    tables = {name: [0.9, 0.1, 0.2, 0.8] if name[0] == "X" else [0.85, 0.15, 0.05, 0.95] for name in parents}
    truth, tied = network(states, parents, tables), [[name for name in parents if name[0] == kind] for kind in "XY"]
    fitted = pf.fit(truth, pf.sample(truth, 3000, seed=1), hidden=[f"X{i}" for i in steps], tied=tied)
    assert np.sort(table_of(fitted, "Y3")[:, 0]) == pytest.approx([0.05, 0.85], abs=0.03)
    assert all(np.array_equal(table_of(fitted, "Y0"), table_of(fitted, f"Y{i}")) for i in steps)
    assert fitted.n_parameters == 5
    swapped = network(
        states, parents, {name: np.flip(table_of(truth, name), (0, 1) if name[0] == "X" else 0) for name in parents}
    )
    assert pf.kl(truth, fitted) == pytest.approx(pf.kl(swapped, fitted)) == pytest.approx(0, abs=0.01)
    assert fitted.summary()["lower"].notna().all()


def test_a_model_for_one_tied_node_holds_for_all():
    states = dict.fromkeys("abcdyz", "01")
    bn = pf.randomize(network(states, {"y": "ab", "z": "cd"}), seed=1)
    rows = pf.sample(bn, 200, seed=1)
    stacked = pd.concat([rows[[*"aby"]], rows[[*"cdz"]].set_axis([*"aby"], axis=1)])
    for kind in (pf.Logistic(), pf.NoisyOr()):
        right = pf.fit(pf.make_bn("a->y<-b", stacked), stacked, models={"y": kind}).parameters("y").iloc[:, 2:]
        for models in ({"z": kind}, {"y": kind, "z": kind}):
            fitted = pf.fit(bn, rows, tied=[["y", "z"]], models=models)
            pd.testing.assert_frame_equal(fitted.parameters("z").iloc[:, 2:], right)
            pd.testing.assert_frame_equal(fitted.parameters("y").iloc[:, 2:], right)
            assert np.allclose(table_of(fitted), table_of(fitted, "z"))
            assert fitted.n_parameters == 4 + 3
    assert pf.fit(bn, rows, tied=["y", "z"], models={"y": pf.Monotone("a"), "z": pf.Monotone("c")}).n_parameters == 8
    with pytest.raises(pf.PgmfitError, match="their node models or kept zeros differ"):
        pf.fit(bn, rows, tied=["y", "z"], models={"y": pf.Monotone("a"), "z": pf.Monotone("d")})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tied": [["B", "C"]]}, "'B' and 'C' cannot be tied: 'A' has the states 'p', 'q', 'r', and 'B' has"),
        ({"tied": [["A", "B"]]}, "they have 0 and 1 parents"),
        ({"tied": [["A"], ["B"]]}, "a group of only"),
        ({"tied": [["A", "B"], ["B", "C"]]}, "'B' is in two groups"),
        ({"tied": [["A", "D"]]}, "'D'"),
        ({"tied": "A"}, "lists of nodes"),
        ({"tied": [["B", "C"]], "fixed": "B"}, "'B' cannot be tied"),
    ],
)
def test_bad_ties(options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(with_zeros(), pf.sample(with_zeros(), 9), **options)


def test_an_expert_may_speak_of_some_tables_or_rows():
    asia = pf.datasets.asia()
    rows, dysp = pf.sample(asia, 100, seed=1), pf.cpt(asia, "dysp")
    whole, default = pf.fit(asia, rows, prior=pf.Expert(asia, 30)), pf.fit(asia, rows)
    turned = dysp.swaplevel().iloc[::-1, ::-1].rename(columns=str.upper)
    for given, weight in (({"dysp": dysp}, 30), ({"dysp": turned.reset_index()}, {"dysp": 30}), (asia, {"dysp": 30})):
        fitted = pf.fit(asia, rows, prior=pf.Expert(given, weight))
        pd.testing.assert_frame_equal(fitted.summary(nodes="dysp"), whole.summary(nodes="dysp"))
        pd.testing.assert_frame_equal(fitted.summary(nodes="lung"), default.summary(nodes="lung"))
        fitted.save("fit.json")
        assert pf.load_fit("fit.json").prior == fitted.prior != whole.prior
    for part in (dysp[:2], dysp.mul([1, 1, np.nan, np.nan], axis=0)):
        found = table_of(pf.fit(asia, rows, prior=pf.Expert({"dysp": part}, 30)), "dysp")
        assert found == pytest.approx(np.vstack([table_of(whole, "dysp")[:2], table_of(default, "dysp")[2:]]))
    smoke = pf.fit(asia, rows, prior=pf.Expert({"smoke": pd.Series({"no": 0.75, "yes": 0.25})}, 100))
    assert table_of(smoke, "smoke")[0, 0] == pytest.approx(((rows["smoke"] == "yes").sum() + 25) / 200)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table * 100, r"dysp \| bronc=yes, either=yes sum to 100"),
        (lambda table: table.rename_axis([None, None]), "lacks 'bronc', 'either'"),
        (lambda table: table[["yes"]], "one column for each of the states"),
        (lambda table: table.rename({"no": "never"}), "has no state 'never'"),
        (lambda table: pd.concat([table, table]), "two rows for"),
        (lambda table: table.assign(yes="often"), "not all numbers"),
        (lambda table: table.assign(yes=np.nan), "include nan"),
        (lambda table: table.to_numpy(), "must be a DataFrame"),
    ],
)
def test_bad_tables_of_an_expert(change, message):
    asia = pf.datasets.asia()
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(asia, pf.sample(asia, 9), prior=pf.Expert({"dysp": change(pf.cpt(asia, "dysp"))}, 5))


def test_an_edited_network_keeps_what_still_applies():
    asia = pf.datasets.asia()
    rows, models = pf.sample(asia, 300, seed=1).assign(set="smoke"), {"dysp": pf.Logistic(), "either": pf.KeepZeros()}
    fitted = pf.fit(asia, rows, models=models, tied=["lung", "bronc"], forced="set")
    fitted.bn.eraseArc("asia", "tub")
    again = pf.fit(fitted, rows)
    assert (again.n_parameters, again.counts("smoke").to_numpy().sum()) == (fitted.n_parameters - 1, 0)
    again.bn.cpt("either").fillWith(0.5)
    assert pf.fit(again, pf.sample(again, 300, seed=1)).n_parameters == again.n_parameters + 4

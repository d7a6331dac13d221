"""Hidden and nearly hidden variables: restarts, the order of their states, and comparing such fits."""

import numpy as np
import pytest
from oracles import difference, latent_classes, network, rebuilt

import pgmfit as pf


def mixture(seed, classes, items, states, shares=None):
    names = [f"x{i}" for i in range(items)]
    bn = network(
        {"class": list(map(str, range(classes)))} | dict.fromkeys(names, "abc"[:states]), {n: ["class"] for n in names}
    )
    bn = pf.randomize(bn, seed=seed)
    bn.cpt("class").fillWith(shares or [1 / classes] * classes)
    return bn


@pytest.mark.parametrize("prior", ["auto", None, pf.Smoothing(1)])
@pytest.mark.parametrize("labelled", [0, 1, 3, 20])
def test_a_few_labels_do_not_trap_em(labelled, prior):
    truth = mixture(labelled, 6, 12, 3)
    rows = pf.sample(truth, 3000, seed=1)
    rows.loc[labelled:, "class"] = None
    fitted = pf.fit(truth, rows, prior=prior)
    assert fitted.converged
    assert pf.log_likelihood(fitted, rows).sum() > pf.log_likelihood(truth, rows).sum()
    unlabelled = pf.cpt(fitted, "class").iloc[0].drop(rows["class"].dropna().unique())
    assert unlabelled.is_monotonic_decreasing


def test_one_common_label_does_not_hide_two_classes_that_have_none():
    truth = mixture(1, 3, 8, 3)
    rows = pf.sample(truth, 3000, seed=1)
    rows.loc[rows["class"] != "0", "class"] = None
    assert pf.log_likelihood(pf.fit(truth, rows), rows).sum() > pf.log_likelihood(truth, rows).sum()


def test_hidden_states_come_largest_first_from_any_seed():
    truth = mixture(2, 3, 8, 3, [0.2, 0.5, 0.3])
    rows = pf.sample(truth, 5000, seed=1).drop(columns="class")
    fits = [pf.fit(truth, rows, hidden="class", seed=seed) for seed in range(4)]
    assert pf.cpt(fits[0], "class").iloc[0].tolist() == pytest.approx([0.5, 0.3, 0.2], abs=0.03)
    assert fits[0].counts("class").iloc[0].tolist() == pytest.approx(5000 * pf.cpt(fits[0], "class").iloc[0], abs=0.5)
    assert max(difference(fits[0], other) for other in fits[1:]) < 1e-3


@pytest.mark.parametrize("how", ["fixed", "expert", "seen"])
def test_states_that_something_names_are_not_reordered(how):
    truth = mixture(2, 2, 8, 3, [0.2, 0.8])
    rows = pf.sample(truth, 2000, seed=1)
    options = {"fixed": {"fixed": "x0"}, "expert": {"prior": pf.Expert(truth, 50)}, "seen": {}}[how]
    rows.loc[60 * (how == "seen") :, "class"] = None
    if how == "seen":  # the labels stand only in rows where the class's own family has a gap
        truth.add("root", 2)
        truth.addArc("root", "class")
        rows["root"] = np.where(rows["class"].isna(), "0", None)
    assert pf.fit(truth, rows, **options).counts("class").sum().tolist() == pytest.approx([400, 1600], rel=0.2)


def test_distances_pair_the_hidden_states():
    truth = mixture(3, 4, 10, 3)
    rows = pf.sample(truth, 20_000, seed=1)
    fitted = pf.fit(truth, rows, hidden="class")
    assert pf.kl(truth, fitted) < 0.02 < pf.kl(truth, fitted.bn)
    assert pf.kl(fitted, truth) < 0.02
    assert pf.distance(truth, fitted).kl == pytest.approx(pf.kl_by_node(truth, fitted).sum())
    assert pf.kl(fitted, pf.fit(rebuilt(truth, np.random.default_rng(0)), rows, hidden="class", seed=5)) < 1e-5


def test_two_hidden_variables_that_touch_are_paired():
    items = {f"{parent}{i}": [parent] for parent in "GH" for i in range(4)}
    noisy = dict.fromkeys([*items, "H"], 0.85 * np.eye(3) + 0.05)
    truth = network(dict.fromkeys(["G", "H", *items], "abc"), items | {"H": ["G"]}, noisy)
    fitted = pf.fit(truth, pf.sample(truth, 5000, seed=1), hidden=["G", "H"])
    assert pf.kl(truth, fitted) < 0.03 < pf.kl(truth, fitted.bn)


def test_a_fit_remembers_what_is_hidden():
    truth = mixture(2, 2, 5, 2, [0.7, 0.3])
    rows = pf.sample(truth, 500, seed=1)
    fitted = pf.fit(truth, rows, hidden="class")
    for data in (rows, rows.drop(columns="class")):
        assert (pf.fit(fitted, data).hidden, difference(pf.fit(fitted, data), fitted)) == (("class",), 0)
        curve = pf.learning_curve(fitted, [200], data=data)
        assert curve["kl"].item() == pytest.approx(pf.kl(fitted, pf.fit(fitted, data[:200])))
    assert difference(pf.fit(fitted, rows, hidden=[]), pf.fit(truth, rows)) < 1e-12


def assert_enough_rows(fitted, target, draw):
    """Rows like the fit's own reach the target at `rows_needed`, in refits and on the learning curve."""
    n = pf.rows_needed(fitted, target)
    refits = [pf.kl(fitted, pf.fit(fitted, draw(n, seed))) for seed in range(60)]
    assert np.mean(refits) == pytest.approx(target, rel=0.3)
    assert pf.learning_curve(fitted, [n], repeats=60, seed=1)["kl"].mean() == pytest.approx(target, rel=0.3)
    return n / pf.rows_needed(fitted.bn, target)


def test_rows_needed_with_a_hidden_class():
    data = pf.datasets.values()
    fitted = pf.fit(latent_classes(data, 2), data, hidden="class", weights="n")
    assert assert_enough_rows(fitted, 0.01, lambda n, seed: pf.sample(fitted, n, seed=seed, engine="numpy")) > 2


def test_rows_needed_with_gaps():
    truth = pf.randomize(pf.datasets.asia(), seed=1)
    fitted = pf.fit(truth, pf.sample(truth, 1000, seed=1, missing=0.4))
    assert (
        assert_enough_rows(fitted, 0.01, lambda n, seed: pf.sample(fitted, n, seed=seed, missing=0.4, engine="numpy"))
        > 2
    )
    complete = pf.learning_curve(fitted, [500], missing=0, seed=1)
    assert complete.equals(pf.learning_curve(fitted.bn, [500], seed=1))

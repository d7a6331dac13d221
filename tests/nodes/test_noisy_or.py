import numpy as np
import pandas as pd
import pytest
from oracles import network, rebuilt
from scipy.special import softmax
from shapes import counts_of, log_likelihood, maximised, noisy_table, random_effects, star, table_of

import pgmfit as pf

NOISY = {"y": pf.NoisyOr()}


@pytest.mark.parametrize(("cards", "card"), [([2] * 4, 2), ([2, 3, 4], 2), ([2, 3, 2], 3), ([3, 2], 4), ([], 3)])
@pytest.mark.parametrize("n", [25, 2000])
def test_the_maximum_is_scipys(cards, card, n):
    effects = random_effects(np.random.default_rng(n), cards, card)
    truth = star(noisy_table(cards, effects))
    rows = pf.sample(truth, n, seed=1)
    fitted, counts = pf.fit(truth, rows, models=NOISY, prior=None), counts_of(truth, rows)
    theirs = maximised(counts, lambda x: noisy_table(cards, softmax(x.reshape(effects.shape), 1)), 0 * effects.ravel())
    assert -1e-9 < log_likelihood(counts, table_of(fitted)) - log_likelihood(counts, theirs) < 1e-2
    assert n < 100 or table_of(fitted) == pytest.approx(theirs, abs=1e-4)
    assert fitted.n_parameters == sum(cards) - len(cards) + effects.size - len(effects)
    grades = fitted.parameters("y")["estimate"].to_numpy().reshape(len(effects), -1)
    own = noisy_table(cards, np.column_stack([1 - grades.sum(axis=1), grades]))
    assert own.ravel() == pytest.approx(table_of(fitted).ravel(), abs=1e-9)


@pytest.mark.parametrize("neither", [0, 10])
def test_two_causes_that_were_never_seen_together(neither):
    cells = [["yes", "no", "yes", 5], ["yes", "no", "no", 5], ["no", "yes", "yes", 5], ["no", "yes", "no", 5]]
    rows = pd.DataFrame([*cells, ["no", "no", "no", neither]], columns=[*"abyn"])
    fitted = pf.fit(pf.make_bn("a->y<-b", rows), rows, weights="n", models=NOISY, prior=None)
    assert pf.cpt(fitted, "y")["yes"].tolist() == pytest.approx([0, 0.5, 0.5, 0.75], abs=1e-12)


def test_causes_that_never_fail_never_work_or_are_never_seen():
    rows = pd.DataFrame([[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 0, 1]], columns=[*"abcy"])
    bn = pf.make_bn("a->y;b->y;c->y", states={name: [0, 1] for name in rows})
    found = pf.fit(bn, rows, models=NOISY, prior=None).parameters("y")
    assert found["estimate"].tolist() == pytest.approx([1 / 3, 1, 0, 0.5])
    assert found["standard_error"].max() <= 0.5
    assert found["term"].tolist() == ["leak", "a", "b", "c"]
    assert ((found["lower"] >= 0) & (found["upper"] - found["lower"] > 0.5) & (found["upper"] <= 1)).all()
    assert table_of(pf.fit(bn, rows, models=NOISY)).min() > 0


@pytest.mark.parametrize("labels", [["yes", "no"], [False, True], ["Present", "ABSENT"], [1, 0], ["None", "some"]])
def test_the_absent_state_is_found_by_its_meaning(labels):
    truth = star(noisy_table([2, 2], random_effects(np.random.default_rng(0), [2, 2], 2)))
    rows, absent = pf.sample(truth, 300, seed=1), int(labels[0] not in (False, "None"))
    renamed = rows.astype(str).map({"none": labels[absent], "mild": labels[1 - absent]}.get)
    bn = pf.make_bn("x0->y<-x1", states=dict.fromkeys(rows, labels))
    found, right = (pf.fit(*job, models=NOISY).parameters("y").iloc[:, 2:] for job in ((bn, renamed), (truth, rows)))
    pd.testing.assert_frame_equal(found, right)


def test_absent_names_other_labels():
    truth = star(noisy_table([2, 3], random_effects(np.random.default_rng(0), [2, 3], 2)))
    rows, other = pf.sample(truth, 300, seed=1), rebuilt(truth, np.random.default_rng(1), lambda text: f"{text}!")
    right = pf.fit(truth, rows, models=NOISY).log_likelihood
    renamed = (rows.astype(str) + "!").add_suffix("!")
    for absent in ("none!", dict.fromkeys(renamed, "NONE!")):
        assert pf.fit(other, renamed, models={"y!": pf.NoisyOr(absent)}).log_likelihood == pytest.approx(right)
    fewer = pf.fit(truth, rows, models={"y": pf.NoisyOr({"x1": ["none", "mild"]})}).parameters("y")
    assert fewer["parents"].tolist() == ["", "x0=mild", "x1=moderate"]


@pytest.mark.parametrize(
    ("states", "absent", "message"),
    [
        ({"a": "mf", "y": "01"}, None, "one state of 'a' that reads as absent"),
        ({"a": ["no", "none"], "y": "01"}, None, "one state of 'a'"),
        ({"a": "01", "y": "01"}, {"b": 0}, "absent= names 'b'"),
        ({"a": "01", "y": "01"}, {"a": 2}, r"gives \['2'\] for 'a'"),
        ({"a": "01", "y": "01"}, "off", "Neither 'y' nor a parent has the state 'off'"),
        ({"a": "01", "y": ["mild", "none", "severe"]}, None, "absent state first or last"),
        ({"a": "01", "y": ["absent", "high", "low"]}, None, "as in 'absent', 'low', 'high'"),
    ],
)
def test_what_cannot_be_noisy_is_refused(states, absent, message):
    bn = network(states, {"y": ["a"]})
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(bn, pf.sample(bn, 9), models={"y": pf.NoisyOr(absent)})


def test_knowing_the_shape_is_worth_rows():
    ratios = []
    for seed in range(4):
        truth = star(noisy_table([2] * 8, random_effects(np.random.default_rng(seed), [2] * 8, 2)))
        rows = pf.sample(truth, 1000, seed=seed)
        ratios.append([pf.kl_by_node(truth, pf.fit(truth, rows, models=models))["y"] for models in (None, NOISY)])
    assert np.divide(*np.sum(ratios, axis=0)) > 2


@pytest.mark.parametrize(("parents", "n"), [(1, 30), (4, 100), (10, 300), (10, 3000), (10, 20_000)])
def test_a_true_shape_is_not_said_to_be_contradicted(parents, n):
    for seed in range(5):
        truth = star(noisy_table([2] * parents, random_effects(np.random.default_rng(seed), [2] * parents, 2)), 0.7)
        assert not pf.fit(truth, pf.sample(truth, n, seed=seed), models=NOISY).parameters("y").attrs["notes"]

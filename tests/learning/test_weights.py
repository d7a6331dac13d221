import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import DATA, banded_network, network, random_network, states_of

import pgmfit as pf

SCHOOLS = pf.datasets.schools()
TRUTH = network({"A": "xy", "B": "xy"}, {"B": ["A"]}, {"A": [0.25, 0.75], "B": [0.7, 0.3, 0.2, 0.8]})


@pytest.mark.parametrize(
    ("arcs", "right"),
    [
        ("award", [0.638936, 0.036003]),
        ("met_target -> award", [0.771710, 0.035603]),
        ("year_round -> met_target", [0.906447, 0.058010]),
    ],
)
def test_the_answers_of_rs_survey(arcs, right):
    fitted = pf.fit(pf.make_bn(arcs, SCHOOLS), SCHOOLS, weights=pf.Survey("weight"), prior=None)
    found = fitted.parameters(arcs.split()[-1]).iloc[-1]
    assert found[["estimate", "standard_error"]].tolist() == pytest.approx(right, abs=2e-6)


def test_errors_in_a_large_network_are_those_of_a_ratio():
    truth = banded_network(1, 200)
    rows, weights = pf.sample(truth, 3000, seed=1), np.random.default_rng(0).lognormal(size=3000)
    found = pf.fit(truth, rows, weights=pf.Survey(weights), prior=None).parameters("n0").iloc[0]
    residuals = weights * ((rows["n0"] == found["term"]) - found["estimate"]) / weights.sum()
    assert found["standard_error"] == pytest.approx(np.sqrt(3000 * residuals.var()), rel=1e-5)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("scale", [1e-9, 1 / 1500, 2000])
def test_nothing_depends_on_the_scale_of_survey_weights(scale, missing):
    rows, weights = pf.sample(TRUTH, 300, seed=1, missing=missing), np.random.default_rng(0).lognormal(size=300)

    def answers(weights):
        fitted = pf.fit(TRUTH, rows[:200], weights=pf.Survey(weights[:200]))
        fitted = fitted.update(rows[200:], weights=pf.Survey(weights[200:]))
        frames = [
            fitted.summary(),
            pf.query(fitted, "A", {"B": "x"}),
            pf.cross_validate(TRUTH, rows, weights=pf.Survey(weights)),
            pf.holdout_curve(TRUTH, rows, [50], repeats=2, weights=pf.Survey(weights)),
        ]
        numbers = [frame.select_dtypes(float).to_numpy() for frame in frames]
        return np.concatenate([*numbers, fitted.bic, pf.rows_needed(fitted, 0.001)], axis=None)

    assert answers(weights * scale) == pytest.approx(answers(weights), rel=1e-5)


def test_equal_survey_weights_change_no_estimate():
    rows = pf.sample(TRUTH, 500, seed=1)
    plain, weighted = (pf.fit(TRUTH, rows, weights=weights) for weights in (None, pf.Survey(np.full(500, 2000))))
    pd.testing.assert_frame_equal(weighted.summary(), plain.summary(), atol=2e-4)
    assert (weighted.bic, "500, with survey weights, worth 500 cases" in repr(weighted)) == (
        pytest.approx(plain.bic),
        True,
    )


def test_the_prior_weighs_against_kishs_effective_sample_size():
    rows = pd.DataFrame({"A": list("xyy"), "w": [400, 100, 100]})
    fitted = pf.fit(pf.make_bn("A", rows), rows, weights=pf.Survey("w"), prior=pf.Smoothing(1))
    assert "worth 2 cases" in repr(fitted)
    assert pf.cpt(fitted, "A")["x"].item() == pytest.approx((4 / 3 + 1) / (2 + 2))


@pytest.mark.parametrize("missing", [0, 0.1])
def test_an_oversampled_group_counts_for_its_own_respondents(missing):
    """Its weights are 300 times smaller, but the same for all its members, so they change nothing within it."""
    rows = pf.sample(TRUTH, 1000, seed=1)
    rows["B"] = rows["B"].mask(np.arange(1000) < 1000 * missing)
    weighted, plain = pf.fit(TRUTH, rows, weights=pf.Survey(np.where(rows["A"] == "x", 1, 300))), pf.fit(TRUTH, rows)
    for fit in (weighted, pickle.loads(pickle.dumps(weighted))):
        for ask in (
            lambda fit: fit.summary(nodes="B").drop(columns="count"),
            lambda fit: pf.query(fit, "B", {"A": "x"}),
        ):
            pd.testing.assert_frame_equal(ask(fit), ask(plain), atol=2e-3)
        drawn = [bn.cpt("B").toarray()[0, 0] for bn in fit.draw(500)]
        assert np.quantile(drawn, [0.025, 0.975]) == pytest.approx(ask(plain).iloc[0, 1:].tolist(), abs=0.012)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("ratio", [10, 100])
def test_an_oversampled_state_is_not_drawn_up_by_the_prior(ratio, missing):
    """A case-control study: 400 of the ill at weight 1, and 400 of the others, who stand for many more."""
    rows = pd.DataFrame({"ill": np.repeat(["y", "n"], 400), "exposed": np.repeat(list("ynyn"), [200, 200, 40, 360])})
    rows["w"], bn = np.repeat([1, ratio], 400), pf.make_bn("exposed -> ill", rows)
    rows["exposed"] = rows["exposed"].mask(np.arange(800) % 10 < 10 * missing)
    fitted, right = pf.fit(bn, rows, weights=pf.Survey("w")), 200 / (200 + 40 * ratio)
    for fit in (fitted, pickle.loads(pickle.dumps(fitted))):
        answer = pf.query(fit, "ill", {"exposed": "y"}).loc["y"]
        assert answer["estimate"] == pytest.approx(right, rel=0.03)
        assert answer["upper"] / answer["lower"] < 2.3  # about exp(2 * 1.96 * sqrt(1/40 + 1/200))


def test_a_cell_that_lacks_heavy_respondents_by_chance_allows_for_them():
    """Elsewhere in the table the state has heavy respondents too, so it was not oversampled."""
    cells = {("a", "y", 1): 30, ("a", "n", 100): 5, ("b", "y", 100): 50, ("b", "n", 100): 50}
    rows = pd.DataFrame([cell for cell, count in cells.items() for _ in range(count)], columns=["A", "B", "w"])
    fitted = pf.fit(pf.make_bn("A -> B", rows), rows, weights=pf.Survey("w"))
    drawn = np.quantile([pf.cpt(bn, "B").loc["a", "y"] for bn in fitted.draw(1000)], 0.975)
    uppers = pf.query(fitted, "B", {"A": "a"}).loc["y", "upper"], fitted.parameters("B")["upper"].iloc[1], drawn
    assert min(uppers) > 0.3  # five heavy respondents cannot rule that out


def test_thin_rows_cover_under_very_unequal_weights():
    rng, held = np.random.default_rng(0), []
    for _ in range(40):
        truth = random_network(rng, 8)
        fitted = pf.fit(truth, pf.sample(truth, 300, seed=rng), weights=pf.Survey(rng.lognormal(0, 1.5, 300)))
        right = np.concatenate([pf.cpt(truth, name) for name in states_of(truth)], axis=None)
        held += fitted.summary().assign(right=right).eval("lower <= right <= upper").tolist()
    assert 0.92 < np.mean(held) < 0.98


def test_validating_a_fit_takes_its_column_of_weights():
    bn = pf.make_bn("met_target -> award", SCHOOLS)
    fitted = pf.fit(bn, SCHOOLS, weights=pf.Survey("weight"))
    for call in (pf.cross_validate, pf.holdout_curve):
        assert call(fitted, SCHOOLS).equals(call(bn, SCHOOLS, weights=pf.Survey("weight")))


def test_a_respondent_is_never_split_between_folds():
    """Each has a label of their own, so only a split could make a held-out label likelier than the others."""
    rows = pd.DataFrame({"A": [f"s{i}" for i in range(20)], "w": 2000})
    scores = pf.cross_validate(pf.make_bn("A", rows), rows, priors=[pf.Smoothing(1)], folds=2, weights=pf.Survey("w"))
    assert scores["log_likelihood"].tolist() == pytest.approx([-np.log(30)] * 2)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_intervals_cover_when_the_weights_depend_on_the_outcome(missing):
    rng, covered = np.random.default_rng(0), []
    for _ in range(80):
        people = pf.sample(TRUTH, 3000, seed=rng, engine="numpy")
        chances = np.where(people["B"] == "x", 0.6, 0.06) * rng.uniform(0.5, 1.5, 3000)
        rows = people.mask(rng.random(people.shape) < missing).assign(w=1 / chances)[rng.random(3000) < chances]
        fitted = pf.fit(TRUTH, rows, weights=pf.Survey("w"), engine="numpy")
        lines = pd.concat([fitted.summary()[::2], pf.query(fitted, "B")[:1]])
        covered.append((lines["lower"] <= (right := [0.25, 0.7, 0.2, 0.325])) & (right <= lines["upper"]))
    assert 0.92 <= np.mean(covered) <= 0.98


def test_whole_weights_are_counts_and_others_must_be_named():
    rows = pd.DataFrame({"A": list("xy"), "B": list("xy"), "n": [30, 10], "w": [1.5, 2]})
    counted, repeated = pf.fit(TRUTH, rows, weights="n"), pf.fit(TRUTH, rows.loc[rows.index.repeat(rows["n"])])
    assert counted.summary().equals(repeated.summary())
    assert (counted.bic, "2, weighing 40 cases" in repr(counted)) == (repeated.bic, True)
    assert pf.fit(TRUTH, rows, weights=pf.Cases("w")).update(rows).counts("A").to_numpy().tolist() == [[3, 4]]
    for call in (lambda: pf.fit(TRUTH, rows, weights="w"), lambda: counted.update(rows.assign(n=0.5))):
        with pytest.raises(pf.PgmfitError, match=r"row 0.*Survey.*Cases"):
            call()


def test_fractional_weights_of_version_1_are_cases():
    old = pf.load_fit(DATA / "0.1.0/fractional.json")
    rows = pf.sample(old, 3, seed=1).assign(w=0.25)
    name = rows.columns[0]
    assert old.update(rows).counts(name).sum().sum() == pytest.approx(old.counts(name).sum().sum() + 0.75)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (pf.Survey([1, -1]), "at least 0"),
        (pf.Survey([1, np.nan]), "finite"),
        (pf.Survey([0, 0]), "all 0"),
        (pf.Survey([1, 1e170]), "too large"),
        (pf.Survey([1]), "1 weights"),
        (pf.Survey("wt"), "wt"),
        (pf.Cases(None), "weights must be"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(TRUTH, pf.sample(TRUTH, 2, seed=1), weights=weights)


def test_survey_rows_are_not_joined_to_others():
    rows = pf.sample(TRUTH, 5, seed=1)
    weighted, plain = pf.fit(TRUTH, rows, weights=pf.Survey(np.ones(5))), pf.fit(TRUTH, rows)
    for call in (lambda: weighted.update(rows), lambda: plain.merge(weighted)):
        with pytest.raises(pf.PgmfitError, match="Survey"):
            call()

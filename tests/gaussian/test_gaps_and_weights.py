from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmfit as pf
from pgmfit.learning import information

AIR = ["Ozone", "Solar.R", "Wind", "Temp"]
EDGES = [pair for pair in combinations(AIR, 2) if pair != ("Solar.R", "Wind")]


def by_scipy(mean, covariance, rows):
    logs, (patterns, groups) = np.zeros(len(rows)), np.unique(~np.isnan(rows), axis=0, return_inverse=True)
    for group, seen in enumerate(patterns):
        if seen.any():
            logs[groups == group] = stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(
                rows[groups == group][:, seen]
            )
    return logs


def test_airquality_as_in_lavaan():
    complete = pf.fit_ggm([AIR], pf.datasets.path("airquality.csv"))
    assert complete.log_likelihood == pytest.approx(-2326.697383, abs=1e-6)
    assert [*complete.mean[:2], complete.covariance.iloc[0, 1]] == pytest.approx(
        [41.87117, 184.84681, 942.5298], rel=2e-7
    )
    # Wind and Solar.R are independent given both others. In lavaan, both are regressed on Ozone and Temp.
    fitted = pf.fit_ggm(EDGES, pf.datasets.airquality())
    assert (fitted.log_likelihood, fitted.deviance, fitted.dof) == pytest.approx((-2328.877903, 4.361041, 1), abs=1e-6)
    same = pf.fit_clg("Ozone -> Temp -> Wind <- Ozone -> Solar.R <- Temp", pf.datasets.airquality())
    assert (same.deviance, same.p_value) == pytest.approx((fitted.deviance, fitted.p_value), abs=1e-6)
    answers = [pf.query(model, "Ozone", {"Temp": 90, "Solar.R": 100, "Wind": None}) for model in (fitted, same)]
    np.testing.assert_allclose(*answers, rtol=0.003)


@pytest.mark.parametrize("survey", [False, True])
def test_standard_errors_are_those_of_the_numerical_derivatives(survey):
    rows = pf.datasets.airquality()
    weights = np.random.default_rng(0).uniform(0.2, 3, len(rows)) if survey else np.ones(len(rows))
    fitted = pf.fit_ggm(EDGES, rows, weights=pf.Survey(weights) if survey else None)
    at, scales = np.nonzero(np.triu(fitted.adjacency + np.eye(4))), rows.std().to_numpy()

    def logs(theta):
        precision = np.zeros((4, 4))
        precision[at] = precision[at[::-1]] = theta[4:]
        return by_scipy(theta[:4], np.linalg.inv(precision), rows.to_numpy() / scales)

    theta = np.append(fitted.mean / scales, (fitted.precision * np.outer(scales, scales)).to_numpy()[at])
    steps = 1e-3 * np.eye(len(theta))

    def scores(point):
        return np.array([(logs(point + step) - logs(point - step)) / 2e-3 for step in steps]) * weights

    covariance = np.linalg.inv([(scores(theta - step) - scores(theta + step)).sum(axis=1) / 2e-3 for step in steps])
    if survey:
        covariance = covariance @ scores(theta) @ scores(theta).T @ covariance * len(rows) / (len(rows) - 1)
    errors, summary = np.sqrt(covariance.diagonal()), fitted.summary()
    assert [fitted.parameters(name).iloc[0, 3] for name in AIR] == pytest.approx(errors[:4] * scales, rel=1e-3)
    assert summary["standard_error"].to_numpy() == pytest.approx(
        (errors[4:] / scales[at[0]] / scales[at[1]])[at[0] != at[1]], rel=1e-3
    )
    slopes = np.zeros(len(theta))  # of the first edge's partial correlation, from its entry and the two diagonal ones
    slopes[[4, 5, 8]] = summary["partial_correlation"][0] * np.array([-0.5, 1, -0.5]) / theta[[4, 5, 8]]
    assert summary["partial_standard_error"][0] == pytest.approx((slopes @ covariance @ slopes) ** 0.5, rel=1e-3)


def test_a_partial_correlation_comes_first_with_fishers_interval():
    summary = pf.fit_ggm([(0, 1)], covariance=[[1, 0.5], [0.5, 1]], n=100).summary()
    reach = stats.norm.ppf(0.975) / 97**0.5
    expected = [0.5, 0.075, np.tanh(np.arctanh(0.5) - reach), np.tanh(np.arctanh(0.5) + reach)]
    assert summary.iloc[0, 2:6].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.2, 0.9])
def test_scores_predictions_and_filling(share):
    fitted = pf.fit_ggm(EDGES, pf.datasets.airquality())
    rows, mean, covariance = (
        pf.sample(fitted, 30, seed=1, missing=share),
        fitted.mean.to_numpy(),
        fitted.covariance.to_numpy(),
    )
    np.testing.assert_allclose(pf.log_likelihood(fitted, rows), by_scipy(mean, covariance, rows.to_numpy()), atol=1e-10)
    filled, predicted = pf.impute(fitted, rows), pf.predict_proba(fitted, rows, "Temp")
    for i, row in enumerate(rows.to_numpy()):
        seen = ~np.isnan(row)
        gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
        np.testing.assert_allclose(filled.iloc[i], mean + gain @ (row - mean)[seen])
        np.testing.assert_allclose(predicted.iloc[i], pf.query(fitted, "Temp", rows.iloc[i, :3]).iloc[0, [0, 3]])


def test_counts_are_repeated_rows_and_many_rows_of_one_pattern_are_condensed():
    rows, counts = pf.datasets.airquality(), np.arange(153) % 40
    weighted = pf.fit_ggm(np.ones((4, 4)), rows.assign(n=counts), weights="n")
    repeated = pf.fit_ggm(np.ones((4, 4)), rows.loc[rows.index.repeat(counts)])
    assert sum(len(item.weights) for item in repeated._statistics.kept) < 200
    assert weighted.bic == pytest.approx(repeated.bic, abs=1e-6)
    pd.testing.assert_frame_equal(weighted.summary(), repeated.summary(), rtol=1e-4)


def test_units_and_a_huge_mean():
    rows = pf.datasets.airquality()
    fitted, moved = pf.fit_ggm(EDGES, rows), pf.fit_ggm(EDGES, rows * [1e-9, 1e9, 0.3, 1] + [0, 0, 1e9, -1e9])
    np.testing.assert_allclose(*(fit.summary().iloc[:, 2:6] for fit in (fitted, moved)), atol=1e-5)
    assert moved.deviance == pytest.approx(fitted.deviance, abs=1e-4)


def test_probes_stand_in_for_the_whole_matrix(monkeypatch):
    exact = pf.fit_ggm(EDGES, pf.datasets.airquality())
    errors, answer = exact.summary()["standard_error"], pf.query(exact, "Ozone", {"Temp": 90})
    monkeypatch.setattr(information.Information, "is_small", False)
    probed = pf.fit_ggm(EDGES, pf.datasets.airquality())
    np.testing.assert_allclose(probed.summary()["standard_error"], errors, rtol=0.05)
    np.testing.assert_allclose(pf.query(probed, "Ozone", {"Temp": 90}), answer, rtol=1e-4)
    probed.save("fit.json")
    np.testing.assert_allclose(pf.query(pf.load_fit("fit.json"), "Ozone", {"Temp": 90}), answer, rtol=0.01)
    with pytest.raises(pf.PgmfitError, match="lost the rows"):
        pf.load_fit("fit.json").draw(1)


def test_an_update_without_the_rows_approximates_and_says_so():
    rows = pf.datasets.airquality().sample(frac=1, random_state=0)
    pf.fit_ggm(EDGES, rows[:100]).save("fit.json")
    assert '"rows": null' in Path("fit.json").read_text()
    for later in (rows[100:], rows[100:].dropna()):
        updated = pf.load_fit("fit.json").update(later)
        assert pf.kl(pf.fit_ggm(EDGES, pd.concat([rows[:100], later])), updated) < 0.003
        updated.save("again.json")
        for fit in (updated, pf.load_fit("again.json")):
            assert np.isnan([fit.log_likelihood, fit.deviance, *fit.summary()["partial_lower"]]).all()
            assert "were not kept" in repr(fit)


def test_sites_with_other_orders_or_without_a_column():
    rows = pf.datasets.airquality()
    first = pf.fit_ggm(EDGES, rows[:80])
    assert pf.kl(first.merge(pf.fit_ggm(EDGES, rows[80:][AIR[::-1]])), pf.fit_ggm(EDGES, rows)) < 1e-10
    lacking = first.update(rows[80:].drop(columns="Wind"), hidden="Wind")
    assert pf.kl(lacking, pf.fit_ggm(EDGES, rows.assign(Wind=rows["Wind"][:80]))) < 1e-10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(Wind=np.nan), "'Wind' has no values"),
        (lambda rows: rows.assign(Ozone=rows["Ozone"] * 0 + 0.1), "variance of 'Ozone'"),
        (lambda rows: rows.assign(Wind=rows["Wind"].where(rows["Ozone"].isna())), "both of 'Ozone', 'Wind'"),
        (lambda rows: rows.assign(Wind=2 * rows["Temp"]), "No estimate exists"),
        (
            lambda rows: rows.assign(Wind=rows["Temp"] + rows["Ozone"]).mask(np.eye(153, 4, dtype=bool)),
            "No estimate exists",
        ),
        (lambda rows: rows.replace(41, np.inf), "'Ozone', row 0"),
    ],
)
def test_bad_rows(change, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit_ggm(EDGES, change(pf.datasets.airquality()))

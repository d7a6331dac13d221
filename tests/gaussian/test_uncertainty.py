import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

import pgmfit as pf

MARKS = pf.datasets.marks()
CLIQUES = [["mechanics", "vectors", "algebra"], ["algebra", "analysis", "statistics"]]


def test_a_query_on_the_complete_graph_is_a_regression():
    given, n = {"algebra": 70.0, "vectors": 30.0}, len(MARKS)
    design, point = np.c_[np.ones(n), MARKS[list(given)]], np.array([1, *given.values()])
    slopes, (squares,), *_ = np.linalg.lstsq(design, MARKS["statistics"])
    mean, error = point @ slopes, np.sqrt(squares / (n - 3) * point @ np.linalg.solve(design.T @ design, point))
    answer = pf.query(pf.fit_ggm([list(MARKS)], MARKS), ["statistics", "analysis"], given)
    right = [mean, *t.interval(0.95, n - 3, mean, error), np.sqrt(squares / n)]
    assert answer.loc["statistics"].tolist() == pytest.approx(right)


def test_queries_cover_with_ten_rows():
    truth, given = pf.fit_ggm(CLIQUES, MARKS), {"vectors": 70, "analysis": 30, "statistics": 60}
    right, fits = (
        pf.query(truth, "algebra", given).iloc[0, 0],
        (pf.fit_ggm(CLIQUES, truth.sample(10, seed=s)) for s in range(200)),
    )
    answers = pd.concat(pf.query(fit, "algebra", given) for fit in fits)
    assert 0.92 <= ((answers["lower"] <= right) & (right <= answers["upper"])).mean() <= 0.99


def test_parameters_are_the_mean_and_a_line_of_the_precision():
    fitted = pf.fit_ggm(CLIQUES, MARKS)
    found, edges = fitted.parameters("mechanics").set_index("term"), fitted.summary()[:2]
    assert found.loc["mean", "standard_error"] == pytest.approx(MARKS["mechanics"].sem(ddof=0))
    right = t.interval(0.95, 87, MARKS["mechanics"].mean(), MARKS["mechanics"].sem())
    assert found.loc["mean", ["lower", "upper"]].tolist() == pytest.approx(right)
    assert found.loc["precision", "estimate"] == pytest.approx(fitted.precision.iloc[0, 0])
    assert found["lower"][2:].to_dict() == pytest.approx(dict(zip(edges["second"], edges["lower"])))


def test_draws_keep_the_graph_and_spread_as_the_errors_say():
    fitted = pf.fit_ggm(CLIQUES, [MARKS] * 10)
    drawn = np.array(
        [(fit.mean["vectors"], *fit.precision["vectors"][[*CLIQUES[0], "analysis"]]) for fit in fitted.draw(600)]
    )
    errors = fitted.parameters("vectors").set_index("term")["standard_error"]
    assert drawn.std(axis=0) == pytest.approx([*errors[["mean", "mechanics", "precision", "algebra"]], 0], rel=0.1)


def test_merging_and_forgetting():
    first, second = pf.fit_ggm(CLIQUES, MARKS[:40]), pf.fit_ggm(CLIQUES[::-1], MARKS[40:].iloc[:, ::-1])
    pd.testing.assert_frame_equal(first.merge(second).summary(), pf.fit_ggm(CLIQUES, MARKS).summary())
    halved = pf.fit_ggm(CLIQUES, [MARKS[:40]] * 2).update(MARKS[40:], forget=0.5)
    pd.testing.assert_frame_equal(halved.summary(), pf.fit_ggm(CLIQUES, MARKS).summary())
    assert halved.bic == pytest.approx(pf.fit_ggm(CLIQUES, MARKS).bic)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: pf.query(fit, "algebr"), "Did you mean 'algebra'"),
        (lambda fit: pf.query(fit, "algebra", {"algebra": 1}), "'algebra' is"),
        (lambda fit: pf.query(fit, "algebra", {"vectors": "high"}), "'vectors'"),
        (lambda fit: pf.query(fit, "algebra", {"vectors": np.inf}), "'vectors'"),
        (lambda fit: pf.query(fit, "algebra", do={"vectors": 1}), "undirected"),
        (lambda fit: fit.merge(pf.fit_ggm([list(MARKS)], MARKS)), "different edges"),
        (lambda fit: fit.update(MARKS, weights=pf.Survey(np.ones(88))), "weights"),
        (lambda fit: pf.fit_ggm(CLIQUES, covariance=fit.covariance).draw(1), "n="),
        (lambda fit: pf.fit_ggm(CLIQUES, covariance=fit.covariance, mean=0).update(MARKS, forget=0.1), "n="),
        (lambda fit: pf.query(pf.fit_ggm(CLIQUES, covariance=fit.covariance, n=88), "algebra"), "mean="),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(pf.PgmfitError, match=message):
        call(pf.fit_ggm(CLIQUES, MARKS))

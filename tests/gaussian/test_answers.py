import math

import networkx as nx
import numpy as np
import pytest
from oracles import factor_rows, grid_graph
from scipy import sparse, stats

import pgmfit as pf

BOOK = np.array([[10, 1, 5, 4], [1, 10, 2, 6], [5, 2, 10, 3], [4, 6, 3, 10]])


CYCLE = [(0, 1), (1, 2), (2, 3), (3, 0)]


CYCLE_MATRIX = nx.to_numpy_array(nx.cycle_graph(4), dtype=int)


FRETS = [("l1", "b1"), ("b1", "b2"), ("b2", "l2"), ("l2", "l1")]


MARKS = [["mechanics", "vectors", "algebra"], ["algebra", "analysis", "statistics"]]


@pytest.mark.parametrize(
    "graph",
    [
        CYCLE,
        CYCLE_MATRIX,
        CYCLE_MATRIX.tolist(),
        (2.5 * CYCLE_MATRIX).tolist(),
        CYCLE_MATRIX + np.eye(4),
        sparse.csr_array(CYCLE_MATRIX),
        nx.cycle_graph([2, 1, 0, 3]),
    ],
)
def test_the_textbook_example(graph):
    before = BOOK.copy()
    fitted = pf.fit_ggm(graph, covariance=BOOK)
    covariance, precision = fitted.covariance.to_numpy(), fitted.precision.to_numpy()
    expected = BOOK.astype(float)
    expected[[0, 2, 1, 3], [2, 0, 3, 1]] = [1.31420614, 1.31420614, 0.87047157, 0.87047157]
    assert covariance == pytest.approx(expected, abs=1e-7)
    assert precision.diagonal() == pytest.approx([0.11965745, 0.10477014, 0.11369672, 0.12858403], abs=1e-8)
    assert [precision[edge] for edge in CYCLE] == pytest.approx(
        [-0.00785896, -0.0199212, -0.03237493, -0.04717888], abs=1e-8
    )
    assert precision[0, 2] == precision[1, 3] == 0
    assert (before == BOOK).all()
    assert np.isnan([fitted.log_likelihood, fitted.deviance, fitted.p_value, fitted.aic, fitted.bic]).all()
    assert fitted.summary()["standard_error"].isna().all()
    assert "pass n=" in fitted.missing["deviance"]
    assert "pass n=" in repr(fitted)


def test_marks_and_frets_agree_with_r():
    marks = pf.fit_ggm(MARKS, pf.datasets.marks())
    assert (marks.deviance, marks.dof, marks.n_iter) == (pytest.approx(0.8957120, abs=1e-7), 4, 0)
    assert marks.chi_square_p_value == pytest.approx(stats.chi2.sf(0.8957120, 4))
    assert marks.summary()["partial_correlation"].tolist() == pytest.approx(
        [0.3316, 0.2352, 0.3266, 0.4514, 0.3639, 0.2563], abs=5e-5
    )
    assert marks.partial_correlations.loc["mechanics", "vectors"] == pytest.approx(0.3316, abs=5e-5)
    frets = pf.fit_ggm(FRETS, pf.datasets.path("frets.csv"))
    assert (frets.deviance, frets.dof) == (pytest.approx(0.7498429, abs=1e-7), 2)
    assert (frets.precision.loc["l1", "b1"], frets.precision.loc["b2", "b2"]) == pytest.approx(
        (-0.01825101, 0.09057541), abs=1e-8
    )


def test_a_chain_by_hand():
    fitted = pf.fit_ggm([(0, 1), (1, 2)], covariance=[[1, 0.5, 0.4], [0.5, 1, 0.5], [0.4, 0.5, 1]])
    assert fitted.precision.to_numpy() * 3 == pytest.approx(np.array([[4, -2, 0], [-2, 5, -2], [0, -2, 4]]))
    assert (fitted.precision.iloc[0, 2], fitted.covariance.iloc[0, 2]) == (0, pytest.approx(0.25))


def test_likelihoods_and_kl_agree_with_scipy():
    data = pf.datasets.frets()
    fitted, other = pf.fit_ggm(FRETS, data), pf.fit_ggm([list(data)], data[:12].iloc[:, ::-1])
    densities = stats.multivariate_normal(fitted.mean, fitted.covariance).logpdf(data)
    assert pf.log_likelihood(fitted, data.iloc[:, ::-1]).to_numpy() == pytest.approx(densities)
    assert (fitted.log_likelihood, fitted.aic, fitted.bic) == pytest.approx(
        (densities.sum(), 24 - 2 * densities.sum(), 12 * np.log(25) - 2 * densities.sum())
    )
    assert pf.fit_ggm(FRETS, covariance=data.cov(ddof=0), n=25).aic == pytest.approx(fitted.aic)
    precision, shift = other.precision.loc[list(data), list(data)], (fitted.mean - other.mean)[list(data)]
    product = (precision @ fitted.covariance).to_numpy()
    expected = (np.trace(product) - 4 - np.linalg.slogdet(product)[1] + shift @ precision @ shift) / 2
    assert (pf.kl(fitted, other, base=math.e), pf.kl(fitted, fitted)) == (pytest.approx(expected), 0)
    with pytest.raises(pf.PgmfitError, match="same kind"):
        pf.kl(fitted, pf.datasets.asia())


def test_standard_errors_of_a_complete_graph_have_a_closed_form():
    data = pf.datasets.marks()
    fitted = pf.fit_ggm([["mechanics", "algebra", "statistics"], ["vectors", "analysis"]], data)
    for edge in fitted.summary().itertuples():
        block = fitted.precision.loc[[edge.first, edge.second], [edge.first, edge.second]].to_numpy()
        assert edge.standard_error == pytest.approx(np.sqrt((block[0, 0] * block[1, 1] + block[0, 1] ** 2) / 88))


def test_intervals_cover_at_their_level():
    rng, adjacency = np.random.default_rng(0), grid_graph(3, 3)
    truth = pf.fit_ggm(adjacency, factor_rows(rng, 50, 9))
    values, covered = truth.summary()["estimate"], []
    for _ in range(300):
        summary = pf.fit_ggm(adjacency, truth.sample(500, seed=rng)).summary()
        covered.append((summary["lower"] <= values) & (values <= summary["upper"]))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_the_learning_curve_follows_the_theory():
    truth = pf.fit_ggm(MARKS, pf.datasets.marks())
    curve = pf.learning_curve(truth, [3, 2000], repeats=200, seed=1)
    assert curve.groupby("size")["kl"].mean().tolist() == pytest.approx([np.inf, 16 / (4000 * np.log(2))], rel=0.08)
    rows = truth.sample(60, seed=1)
    assert pf.learning_curve(truth, [20, 50], data=rows)["kl"][1] == pytest.approx(
        pf.kl(truth, pf.fit_ggm(MARKS, rows[:50]))
    )


def test_changing_a_result_does_not_change_the_fit():
    fitted = pf.fit_ggm(FRETS, pf.datasets.frets())
    precision, mean = fitted.precision, fitted.mean
    precision *= 2
    mean.iloc[0] = 0
    assert pf.kl(fitted, pf.fit_ggm(FRETS, pf.datasets.frets())) == 0


def test_a_gaussian_curve_takes_named_priors_if_they_are_none():
    truth = pf.fit_ggm(MARKS, pf.datasets.marks())
    named = pf.learning_curve(truth, [50], priors={"ML": None}, seed=1)
    assert named.equals(pf.learning_curve(truth, [50], seed=1).assign(prior="ML"))
    for priors in ({"auto": pf.BDeu(3)}, [pf.BDeu(3)]):
        with pytest.raises(pf.PgmfitError, match=r"not with BDeu\(3\)"):
            pf.learning_curve(truth, [50], priors=priors)

import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import corpus, factor_rows, grid_graph, random_graph, textbook_precision
from scipy import sparse, stats

import pgmfit as pf

BOOK = np.array([[10, 1, 5, 4], [1, 10, 2, 6], [5, 2, 10, 3], [4, 6, 3, 10]])
CYCLE = [(0, 1), (1, 2), (2, 3), (3, 0)]
CYCLE_MATRIX = nx.to_numpy_array(nx.cycle_graph(4), dtype=int)
FRETS = [("l1", "b1"), ("b1", "b2"), ("b2", "l2"), ("l2", "l1")]
MARKS = [["mechanics", "vectors", "algebra"], ["algebra", "analysis", "statistics"]]


def assert_both_constraints(fitted, rows, adjacency):
    precision, sample = fitted.precision.to_numpy(), np.cov(rows.T, bias=True)
    on_graph, scale = adjacency | np.eye(len(adjacency), dtype=bool), np.outer(rows.std(axis=0), rows.std(axis=0))
    assert fitted.converged
    assert not precision[~on_graph].any()
    assert (precision == precision.T).all()
    assert np.linalg.eigvalsh(precision * scale).min() > 0
    assert np.abs(np.linalg.inv(precision * scale) - sample / scale)[on_graph].max() <= 1.01e-8
    assert 0 <= fitted.gap < 1e-4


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


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_in_any_units_and_order(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 30))
    adjacency, rows = random_graph(rng, size, rng.random() ** 2), factor_rows(rng, size + 5, size)
    fitted = pf.fit_ggm(adjacency, rows)
    assert_both_constraints(fitted, rows, adjacency)
    assert fitted.precision.to_numpy() == pytest.approx(
        textbook_precision(np.cov(rows.T, bias=True), adjacency), rel=1e-5, abs=1e-5
    )
    units, order = 10 ** rng.uniform(-8, 8, size), rng.permutation(size)
    names = np.array([f"v{i}" for i in range(size)])
    moved = pf.fit_ggm(
        pd.DataFrame(adjacency, names, names).iloc[::-1], pd.DataFrame(rows * units, columns=names).iloc[:, order]
    )
    assert list(moved.precision) == list(names[order])
    assert moved.partial_correlations.loc[names, names].to_numpy() == pytest.approx(
        fitted.partial_correlations.to_numpy(), abs=1e-6
    )


@pytest.mark.parametrize(
    ("adjacency", "n"),
    [
        (grid_graph(1, 10), 5),
        (grid_graph(8, 8), 4),
        (nx.to_numpy_array(nx.wheel_graph(30), dtype=bool), 5),
        (nx.to_numpy_array(nx.complete_bipartite_graph(3, 25), dtype=bool), 5),
    ],
)
def test_fewer_rows_than_variables(adjacency, n):
    rows = np.random.default_rng(1).normal(size=(n, len(adjacency)))
    fitted = pf.fit_ggm(adjacency, rows)
    assert_both_constraints(fitted, rows, adjacency)
    assert math.isnan(fitted.deviance)
    assert "singular" in fitted.missing["deviance"]


@pytest.mark.parametrize("noise", [0.1, 0.003])
def test_nearly_collinear_variables_on_a_long_cycle(noise):
    rng, adjacency = np.random.default_rng(1), nx.to_numpy_array(nx.cycle_graph(60), dtype=bool)
    rows = rng.normal(size=(200, 1)) + noise * rng.normal(size=(200, 60))
    assert_both_constraints(pf.fit_ggm(adjacency, rows), rows, adjacency)


def test_gene_expression():
    rows, adjacency = pd.read_csv(corpus("data/genes.csv.gz")).to_numpy()[:, :500], grid_graph(20, 25)
    assert_both_constraints(pf.fit_ggm(adjacency, rows), rows, adjacency)


def cycle_correlations(*edges):
    matrix = np.eye(4)
    matrix[[0, 1, 2, 3], [1, 2, 3, 0]] = matrix[[1, 2, 3, 0], [0, 1, 2, 3]] = edges
    return matrix


def test_no_estimate_is_an_error_that_names_the_variables():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(5, 10)), columns=list("abcdefghij"))
    with pytest.raises(pf.PgmfitError, match=r"No estimate exists.*clique 'a', 'b'"):
        pf.fit_ggm([list(rows)], rows)
    with pytest.raises(pf.PgmfitError, match="clique 'a', 'c' is"):
        pf.fit_ggm([("a", "b"), ("a", "c")], rows.assign(c=2 * rows["a"]))
    with pytest.raises(pf.PgmfitError, match=r"no positive definite matrix.*0, 1, 2, 3"):
        pf.fit_ggm(CYCLE, covariance=cycle_correlations(0.9, 0.9, 0.9, -0.9))
    with pytest.raises(pf.PgmfitError, match="No estimate exists"):
        pf.fit_ggm(random_graph(rng, 60, 0.7), rng.normal(size=(15, 60)))


@pytest.mark.parametrize(("slack", "exists"), [(0.1, True), (1e-4, True), (0, False), (-1e-4, False)])
def test_the_boundary_of_existence_on_a_cycle(slack, exists):
    """A completion exists exactly if no angle reaches the sum of the other three."""
    matrix = cycle_correlations(*np.cos([0.5, 0.6, 0.7, 1.8 - slack]))
    if exists:
        assert pf.fit_ggm(CYCLE, covariance=matrix).converged
    else:
        with pytest.raises(pf.PgmfitError, match="No estimate exists"):
            pf.fit_ggm(CYCLE, covariance=matrix)


@pytest.mark.parametrize("n", [8, 100])
def test_an_unfinished_fit_warns_and_is_still_valid(n):
    rows, adjacency = factor_rows(np.random.default_rng(0), n, 25), grid_graph(5, 5)
    with pytest.warns(pf.ConvergenceWarning, match=r"error on the graph is \d"):
        early = pf.fit_ggm(adjacency, rows, max_iter=3)
    assert (early.converged, early.n_iter) == (False, 3)
    assert np.linalg.eigvalsh(early.precision).min() > 0
    assert 0 < pf.fit_ggm(adjacency, rows).log_likelihood - early.log_likelihood <= n * early.gap / 2
    with pytest.warns(pf.ConvergenceWarning, match="Rounding"):
        assert pf.fit_ggm(adjacency, rows, tol=1e-30).error < 1e-12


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


@pytest.mark.parametrize("first", [0, 1])
def test_labels_from_a_range_are_labels(first):
    labels = range(first, first + 4)
    graph, data = pd.DataFrame(grid_graph(1, 4), labels, labels), pf.datasets.frets().set_axis(labels, axis=1)
    for fitted in (pf.fit_ggm(graph, data.iloc[:, [3, 1, 0, 2]]), pf.fit_ggm(graph.iloc[::-1, ::-1], data)):
        assert (fitted.adjacency.loc[labels, labels] == graph).all().all()


def test_changing_a_result_does_not_change_the_fit():
    fitted = pf.fit_ggm(FRETS, pf.datasets.frets())
    precision, mean = fitted.precision, fitted.mean
    precision *= 2
    mean.iloc[0] = 0
    assert pf.kl(fitted, pf.fit_ggm(FRETS, pf.datasets.frets())) == 0


def test_which_columns_are_variables():
    data = pf.datasets.frets()
    assert list(pf.fit_ggm([("b2", "l1"), ("l2",)], data.assign(name="x")).mean.index) == ["l1", "l2", "b2"]
    assert pf.fit_ggm([(0, 1)], data.to_numpy()).precision.shape == pf.fit_ggm([], data).precision.shape == (4, 4)
    data.to_csv("bare.csv", header=False, index=False)
    assert pf.fit_ggm(CYCLE_MATRIX, "bare.csv").n_rows == 25


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (CYCLE, {"covariance": BOOK[:3]}, "square"),
        (CYCLE, {"covariance": np.triu(BOOK)}, r"not symmetric at \(0, 1\)"),
        (CYCLE, {"covariance": np.where(BOOK == 5, np.nan, BOOK)}, "0, 2 is not finite"),
        (CYCLE, {"covariance": -BOOK}, "variance"),
        (np.triu(CYCLE_MATRIX), {"covariance": BOOK}, "0 to 1 one way"),
        (nx.DiGraph(CYCLE), {"covariance": BOOK}, "one way"),
        (CYCLE_MATRIX[:3], {"covariance": BOOK}, "square"),
        (np.eye(3), {"covariance": BOOK}, "3 variables but the data have 4"),
        (sparse.eye_array(50_000), {"covariance": BOOK}, "limit"),
        ([("l1", "nose")], {"data": pf.datasets.frets()}, "no column for 'nose'"),
        (FRETS, {"data": pf.datasets.frets().assign(b1=0.1)}, "'b1'.*constant"),
        (FRETS, {"data": pf.datasets.frets().assign(b1="wide")}, "'b1', row 0.*'wide'"),
        (FRETS, {"data": pf.datasets.frets().assign(b1=pd.Timestamp("2020"))}, "'b1', row 0"),
        (FRETS, {"data": pf.datasets.frets().replace(195, np.nan)}, "'l1', row 1.*empty"),
        (FRETS, {"data": pf.datasets.frets()[:1]}, "two rows"),
        (FRETS, {"data": pf.datasets.frets(), "n": 5}, "n= goes with"),
        (FRETS, {"data": pf.datasets.frets().corr()}, "Pass that as covariance="),
        (CYCLE, {"data": np.ma.masked_equal(pf.datasets.frets().to_numpy(), 195)}, "empty"),
        (FRETS, {}, "either"),
        ("a-b", {"covariance": BOOK}, "list of edges"),
    ],
)
def test_bad_input(graph, options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit_ggm(graph, **options)


def test_a_covariance_matrix_needs_its_means_to_score_rows():
    data = pf.datasets.marks()
    options, whole = {"covariance": data.cov(ddof=0), "n": 88}, pf.fit_ggm(MARKS, data)
    for mean in (data.mean()[::-1], data.mean().to_dict(), data.mean().tolist()):
        fitted = pf.fit_ggm(MARKS, mean=mean, **options)
        assert pf.log_likelihood(fitted, data).sum() == pytest.approx(-1695.51, abs=0.005)
    bare = pf.fit_ggm(MARKS, **options)
    for call in (
        lambda: pf.log_likelihood(bare, data),
        lambda: pf.kl(whole, bare),
        lambda: pf.learning_curve(bare, [50], data=data),
    ):
        with pytest.raises(pf.PgmfitError, match="mean="):
            call()
    assert pf.learning_curve(bare, [50], seed=1)["kl"].item() == pytest.approx(
        pf.learning_curve(whole, [50], seed=1)["kl"].item()
    )
    assert pf.log_likelihood(pf.fit_ggm(MARKS, mean=0, **options), data - data.mean()).sum() == pytest.approx(
        whole.log_likelihood
    )
    for mean, message in [([1, 2], "each of 5"), ({"algebra": 1}, "every variable"), (np.nan, "not finite")]:
        with pytest.raises(pf.PgmfitError, match=message):
            pf.fit_ggm(MARKS, mean=mean, **options)


def test_a_gaussian_curve_takes_named_priors_if_they_are_none():
    truth = pf.fit_ggm(MARKS, pf.datasets.marks())
    named = pf.learning_curve(truth, [50], priors={"ML": None}, seed=1)
    assert named.equals(pf.learning_curve(truth, [50], seed=1).assign(prior="ML"))
    for priors in ({"auto": pf.BDeu(3)}, [pf.BDeu(3)]):
        with pytest.raises(pf.PgmfitError, match=r"not with BDeu\(3\)"):
            pf.learning_curve(truth, [50], priors=priors)

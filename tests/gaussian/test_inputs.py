import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import grid_graph
from scipy import sparse

import pgmfit as pf

BOOK = np.array([[10, 1, 5, 4], [1, 10, 2, 6], [5, 2, 10, 3], [4, 6, 3, 10]])


CYCLE = [(0, 1), (1, 2), (2, 3), (3, 0)]


CYCLE_MATRIX = nx.to_numpy_array(nx.cycle_graph(4), dtype=int)


FRETS = [("l1", "b1"), ("b1", "b2"), ("b2", "l2"), ("l2", "l1")]


MARKS = [["mechanics", "vectors", "algebra"], ["algebra", "analysis", "statistics"]]


@pytest.mark.parametrize("first", [0, 1])
def test_labels_from_a_range_are_labels(first):
    labels = range(first, first + 4)
    graph, data = pd.DataFrame(grid_graph(1, 4), labels, labels), pf.datasets.frets().set_axis(labels, axis=1)
    for fitted in (pf.fit_ggm(graph, data.iloc[:, [3, 1, 0, 2]]), pf.fit_ggm(graph.iloc[::-1, ::-1], data)):
        assert (fitted.adjacency.loc[labels, labels] == graph).all().all()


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
        (FRETS, {"covariance": pf.datasets.frets().cov(), "weights": "n"}, "weights= goes with rows"),
        (FRETS, {"data": pf.datasets.frets()[:1]}, "two rows"),
        (FRETS, {"data": pf.datasets.frets(), "n": 5}, "n= goes with"),
        (FRETS, {"data": pf.datasets.frets().corr()}, "Pass that as covariance="),
        (FRETS, {}, "either"),
        ("a-b", {"covariance": BOOK}, "list of edges"),
    ],
)
def test_bad_input(graph, options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit_ggm(graph, **options)


def test_a_masked_cell_is_a_gap():
    rows = pf.datasets.frets().to_numpy(float)
    masked, empty = (
        pf.fit_ggm(CYCLE, np.ma.masked_equal(rows, 195)),
        pf.fit_ggm(CYCLE, np.where(rows == 195, np.nan, rows)),
    )
    assert masked.mean.equals(empty.mean)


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

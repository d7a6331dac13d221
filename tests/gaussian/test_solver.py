import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import corpus, factor_rows, grid_graph, random_graph, textbook_precision

import pgmfit as pf

CYCLE = [(0, 1), (1, 2), (2, 3), (3, 0)]


def assert_both_constraints(fitted, rows, adjacency):
    precision, sample = fitted.precision.to_numpy(), np.cov(rows.T, bias=True)
    on_graph, scale = adjacency | np.eye(len(adjacency), dtype=bool), np.outer(rows.std(axis=0), rows.std(axis=0))
    assert fitted.converged
    assert not precision[~on_graph].any()
    assert (precision == precision.T).all()
    assert np.linalg.eigvalsh(precision * scale).min() > 0
    assert np.abs(np.linalg.inv(precision * scale) - sample / scale)[on_graph].max() <= 1.01e-8
    assert 0 <= fitted.gap < 1e-4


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

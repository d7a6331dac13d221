import networkx as nx
import numpy as np
import pytest
from oracles import factor_rows, grid_graph, random_graph
from scipy import stats

import pgmfit as pf


@pytest.mark.parametrize(
    ("adjacency", "n", "repeats"),
    [
        (nx.to_numpy_array(nx.cycle_graph(8), dtype=bool), 15, 600),
        (grid_graph(1, 8), 10, 600),
        (random_graph(np.random.default_rng(0), 30, 0.5), 40, 400),
        (grid_graph(10, 10), 500, 300),
    ],
)
def test_true_graphs_are_rejected_at_the_stated_level(adjacency, n, repeats):
    rng = np.random.default_rng(1)
    truth = pf.fit_ggm(adjacency, factor_rows(rng, 300, len(adjacency)))
    fits = [pf.fit_ggm(adjacency, truth.sample(n, seed=rng)) for _ in range(repeats)]
    assert 0.03 <= np.mean([fitted.p_value < 0.05 for fitted in fits]) <= 0.08
    assert np.mean([fitted.chi_square_p_value < 0.05 for fitted in fits]) > 0.4


def test_one_missing_edge_gives_the_t_test_of_a_correlation():
    rows = np.random.default_rng(3).normal(size=(12, 2)) @ [[1, 0.6], [0, 1]]
    assert pf.fit_ggm(np.zeros((2, 2)), rows).p_value == pytest.approx(stats.pearsonr(*rows.T).pvalue, rel=0.02)

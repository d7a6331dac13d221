"""The three learners against each other and against counting by hand, under every prior."""

import numpy as np
import pytest
from cases import SIZES
from oracles import corpus_networks, counts_by_hand, difference, fit_by_hand, random_network, tables_of

import pgmfit as pf

ENGINES = ["pyagrum", "pandas", "numpy"]


def assert_engines_agree(bn, rows, weights=None):
    counts, given = counts_by_hand(bn, rows, weights), tables_of(bn)
    by_hand = [
        (None, lambda key, table: 0),
        (pf.Smoothing(1), lambda key, table: 1),
        (pf.BDeu(3), lambda key, table: 3 / table.size),
        (pf.Expert(bn, 2), lambda key, table: 2 * given[key]),
    ]
    expected = [(prior, fit_by_hand(counts, added)) for prior, added in by_hand]
    expected.append(("auto", tables_of(pf.fit(bn, rows, weights=weights, engine="numpy"))))
    for prior, tables in expected:
        # The crosstab learner only counts, and is slow, so on a large network one prior shows all that it does.
        for engine in ENGINES if bn.size() <= 12 or prior is None else ["pyagrum", "numpy"]:
            fitted = pf.fit(bn, rows, prior=prior, weights=weights, engine=engine)
            assert (fitted.engine, difference(fitted, tables)) == (engine, pytest.approx(0, abs=1e-12))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [*SIZES, 8, 9])
def test_generated_networks(size, weighted):
    rng = np.random.default_rng(size)
    bn = random_network(rng, size, zeros=0.1, most=4)
    assert_engines_agree(bn, pf.sample(bn, 300, seed=rng), rng.integers(4, size=300) if weighted else None)


@pytest.mark.parametrize("size", [8, 9, 40])
def test_maximum_likelihood_where_every_row_has_data(size):
    """Only then do the tables come from `BNLearner` itself."""
    rng = np.random.default_rng(size)
    bn = random_network(rng, size, most=2)
    rows = pf.sample(
        pf.make_bn([], states={name: bn.variable(name).labels() for name in sorted(bn.names())}), 400, seed=1
    )
    fitted = pf.fit(bn, rows, prior=None, engine="pyagrum")
    assert fitted.summary()["support"].min() > 0
    assert difference(fitted, fit_by_hand(counts_by_hand(bn, rows), lambda *_: 0)) < 1e-12


@pytest.mark.parametrize("size", SIZES)
def test_the_engines_agree_with_gaps(size):
    rng = np.random.default_rng(size)
    bn = random_network(rng, size)
    rows = pf.sample(bn, 200, seed=rng, missing=1 / size)
    assert difference(*(pf.fit(bn, rows, prior=pf.Smoothing(1), engine=e) for e in ("numpy", "pyagrum"))) < 1e-10


@pytest.mark.parametrize("path", corpus_networks())
def test_published_networks(path):
    bn = pf.load_bn(path)
    assert_engines_agree(bn, pf.sample(bn, 200, seed=1))

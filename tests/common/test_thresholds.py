"""Both sides of every threshold at which the code changes its way give the same answer."""

import numpy as np
import pytest
from oracles import (
    banded_network,
    counts_by_hand,
    difference,
    fit_by_hand,
    five_distances,
    network,
    random_network,
    rebuilt,
)

import pgmfit as pf

BN = banded_network(1, 40, most=3)


def assert_counted_right(bn, rows, source=None, **options):
    fitted = pf.fit(bn, rows if source is None else source, prior=pf.Smoothing(1), **options)
    assert difference(fitted, fit_by_hand(counts_by_hand(bn, rows), lambda *_: 1)) < 1e-12
    return fitted


def test_the_choice_of_engine():
    cells = sum(BN.cpt(node).domainSize() for node in BN.nodes())
    last = (200_000 - 2 * cells) // 40 - 500
    rows = pf.sample(BN, last + 1, seed=1)
    assert [assert_counted_right(BN, rows[:n]).engine for n in (last, last + 1)] == ["pyagrum", "numpy"]
    for n, engine in [(last, "pyagrum"), (last + 1, "numpy")]:
        assert pf.sample(BN, n, seed=1).equals(pf.sample(BN, n, seed=1, engine=engine))


@pytest.mark.parametrize("n", [2000, 2001, 2**16 - 1, 2**16])
@pytest.mark.parametrize("states", [3, 6])
def test_counting_by_bits(n, states):
    bn = random_network(np.random.default_rng(n), 12, most=states, least=states - 1)
    assert_counted_right(bn, pf.sample(bn, n, seed=1, engine="numpy"), engine="numpy")


@pytest.mark.parametrize("n", [2**18, 2**18 + 1])
def test_the_size_of_a_chunk(n):
    bn = banded_network(2, 9)
    rows = pf.sample(bn, n, seed=1)
    rows.to_parquet("rows.parquet")
    assert difference(assert_counted_right(bn, rows), pf.fit(bn, "rows.parquet", prior=pf.Smoothing(1))) == 0


@pytest.mark.parametrize("states", [126, 127, 128, 180, 182])
@pytest.mark.parametrize("engine", ["numpy", "pyagrum"])
def test_the_widths_of_integers(states, engine):
    """Codes take a byte below 127 states, and cells two bytes below 32,768."""
    bn = pf.randomize(network(dict.fromkeys("AB", tuple(f"s{i}" for i in range(states))), {"B": ["A"]}), seed=1)
    assert_counted_right(bn, pf.sample(bn, 3000, seed=1, engine=engine), engine=engine)


@pytest.mark.parametrize(
    ("constant", "value"),
    [
        ("pgmfit.readers.scan.MEMORY_BUDGET", 0),
        ("pgmfit.readers.chunk.CHUNK_ROWS", 77),
        ("pgmfit.inference.plan.BATCH_CELLS", 5000),
        ("pgmfit.inference.plan._BATCH_GAPS", 500),
        ("pgmfit.inference.circuit._SMALL_STEP", 0),
        ("pgmfit.inference.circuit._SMALL_STEP", 60),
        ("pgmfit.inference.families.BLOCK_CELLS", 1),
        ("pgmfit.learning.engines.arrays.BLOCK_CELLS", 1),
        ("pgmfit.inference.marginals._CHEAP_CELLS", 50),
        ("pgmfit.nodes.learned_prior._BATCH_CELLS", 1),
        ("pgmfit.core.threads._WORTH_A_THREAD", 0),
    ],
)
def test_budgets(constant, value, monkeypatch):
    def answers(seed):
        rows = pf.sample(BN, 400, seed=1, missing=0.1)
        fitted = pf.fit(BN, rows)
        curve = pf.learning_curve(BN, [10, 50, 300], seed=1)["kl"]
        # A fresh order of nodes each time keeps an earlier answer from being served from a cache.
        distance = pf.kl(rebuilt(BN, np.random.default_rng(seed)), fitted)
        return [distance, *curve, *pf.log_likelihood(fitted, rows), *pf.predict_proba(fitted, rows, "n7")["s0"]]

    plain = answers(0)
    monkeypatch.setattr(constant, value)
    assert answers(1) == pytest.approx(plain, rel=1e-8)


@pytest.mark.parametrize("size", [15, 16])
def test_the_choice_of_distance(size):
    p, q = (random_network(np.random.default_rng(seed), size, most=2) for seed in (1, 2))
    found = pf.distance(p, q)
    assert {name: getattr(found, name) for name in five_distances(p, q)} == pytest.approx(five_distances(p, q))


@pytest.mark.parametrize("size", [500, 501])
def test_the_choice_of_reader(size):
    bn = banded_network(size, size, most=2)
    pf.save_bn(bn, "n.bif")
    assert difference(bn, pf.load_bn("n.bif")) == 0

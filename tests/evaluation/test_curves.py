import tracemalloc

import numpy as np
import pytest
from oracles import five_distances, random_network

import pgmfit as pf

PRIORS = {"none": None, "smooth": pf.Smoothing(1), "bdeu": pf.BDeu(2), "learned": "auto"}


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("batch_cells", [1, 2**18])
def test_the_curve_equals_a_loop_of_fits(missing, batch_cells, monkeypatch):
    monkeypatch.setattr("pgmfit.learning.network.BATCH_CELLS", batch_cells)
    truth = random_network(np.random.default_rng(3), zeros=0.1)
    data = pf.sample(truth, 900, seed=1, missing=missing)
    curve = pf.learning_curve(truth, [800, 15, 200], data=data, priors=PRIORS)
    assert list(curve) == ["prior", "repeat", "size", "kl"]
    assert len(curve) == 12
    for row in curve.itertuples():
        fitted = pf.fit(truth, data[: row.size], prior=PRIORS[row.prior], engine="numpy" if missing else "pyagrum")
        if row.prior != "none" or not missing:  # EM only approaches a zero, and the oracle's products underflow
            assert row.kl == pytest.approx(five_distances(truth, fitted.bn)["kl"], abs=1e-9)


def test_the_mean_follows_the_theory_and_gaps_cost_rows():
    truth = pf.randomize(pf.datasets.asia(), seed=1)
    curve = pf.learning_curve(truth, [10_000], repeats=300, priors=[None], seed=1)
    assert curve["kl"].mean() == pytest.approx(0.0012984, rel=0.06)
    assert curve.equals(pf.learning_curve(truth, [10_000], repeats=300, priors=[None], seed=1))
    assert 1.2 < pf.learning_curve(truth, [10_000], repeats=20, missing=0.2, seed=1)["kl"].mean() / 0.0012984 < 2.2


def test_repeats_shuffle_given_rows():
    asia = pf.datasets.asia()
    curve = pf.learning_curve(asia, [50, 400], data=pf.sample(asia, 400, seed=1), repeats=3, seed=1)
    assert curve.groupby("size")["kl"].nunique().tolist() == [3, 1]


def test_memory_does_not_grow_with_repeats():
    def peak(repeats):
        tracemalloc.start()
        pf.learning_curve(pf.datasets.asia(), [100, 30_000], repeats=repeats, seed=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2) * 1.2 > peak(40)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [10, 101], "data": pf.sample(pf.datasets.asia(), 100, seed=1)}, "up to 101.*only 100"),
        ({"sizes": []}, "0 sizes"),
        ({"sizes": [0]}, "at least 1"),
        ({"sizes": range(1, 10**12)}, "points"),
        ({"sizes": [10**13]}, "limit"),
        ({"sizes": [5], "repeats": 0}, "repeats"),
        ({"sizes": [5], "priors": ["auto", "auto"]}, "distinct"),
    ],
)
def test_bad_curves(options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.learning_curve(pf.datasets.asia(), **options)


@pytest.mark.parametrize(
    ("seed", "target", "prior"),
    [(None, 0.01, "auto"), (1, 0.05, pf.BDeu(1)), (2, 0.002, None), (3, 0.02, pf.Smoothing(20))],
)
def test_a_fresh_simulation_confirms_rows_needed(seed, target, prior):
    truth = pf.datasets.asia() if seed is None else pf.randomize(pf.datasets.asia(), seed=seed)
    n = pf.rows_needed(truth, target, prior=prior)
    assert pf.learning_curve(truth, [n], repeats=300, priors=[prior], seed=9)["kl"].mean() == pytest.approx(
        target, rel=0.15
    )


def test_rows_needed_at_the_ends_of_its_reach():
    asia = pf.datasets.asia()
    assert pf.rows_needed(asia, 50) == 0
    with pytest.raises(pf.PgmfitError, match="out of reach"):
        pf.rows_needed(asia, 1e-12)
    with pytest.raises(pf.PgmfitError, match=r"out of reach.*infinite"):
        pf.rows_needed(asia, 0.05, prior=None)

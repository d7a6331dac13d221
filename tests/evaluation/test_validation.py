import numpy as np
import pandas as pd
import pytest
from oracles import network, random_network

import pgmfit as pf

PRIORS = {"none": None, "smooth": pf.Smoothing(1), "bdeu": pf.BDeu(2), "learned": "auto"}


@pytest.mark.parametrize("missing", [0, 0.2])
def test_leaving_one_out_equals_a_loop_of_fits(missing):
    bn = random_network(np.random.default_rng(1), 3)
    data = pf.sample(bn, 20, seed=1, missing=missing)
    scores = pf.cross_validate(bn, data, priors={"learned": "auto", "bdeu": pf.BDeu(2)}, folds=20)
    for name, found in scores.groupby("prior")["log_likelihood"]:
        loop = [
            pf.log_likelihood(pf.fit(bn, data.drop(i), prior=PRIORS[name]), data.loc[[i]]).item() for i in data.index
        ]
        assert sorted(found) == pytest.approx(sorted(loop), abs=1e-9)
    with pytest.raises(pf.PgmfitError, match="21 folds"):
        pf.cross_validate(bn, data, folds=21)


def test_held_out_rows_are_never_fitted():
    labels = [f"s{i}" for i in range(50)]
    bn, data = network({"A": labels}), pd.DataFrame({"A": labels})
    curve = pf.holdout_curve(bn, data, [10, 40], priors=[pf.Smoothing(1), None], repeats=2)
    assert curve["log_likelihood"].tolist() == pytest.approx([-np.log(60), -np.log(90)] * 2 + [-np.inf] * 4)
    assert pf.holdout_curve(bn, data)["size"].max() == 40
    with pytest.raises(pf.PgmfitError, match="held out"):
        pf.holdout_curve(bn, data, [50])


def test_a_table_of_counts_is_dealt_out_by_case():
    bn, counts = network({"A": "xy"}), pd.DataFrame({"A": ["x", "y"], "n": [30, 10]})
    rows = counts.loc[counts.index.repeat(counts["n"])]
    assert pf.cross_validate(bn, counts, weights="n").equals(pf.cross_validate(bn, rows))
    assert pf.holdout_curve(bn, counts, weights="n").equals(pf.holdout_curve(bn, rows))
    assert pf.cross_validate(bn, counts, weights=pf.Cases("n")).equals(pf.cross_validate(bn, rows))
    with pytest.raises(pf.PgmfitError, match=r"Survey.*Cases"):
        pf.cross_validate(bn, counts, weights=[0.5, 30])


@pytest.mark.parametrize("folds", [20, 21])
def test_refits_take_the_options_of_fit(folds):
    asia = pf.datasets.asia()
    rows, everything = pf.sample(asia, 20 * 21, seed=1), list(asia.names())
    known = pf.log_likelihood(asia, rows).mean()
    assert pf.cross_validate(asia, rows, folds=folds, fixed=everything)["log_likelihood"].mean() == pytest.approx(known)
    assert pf.holdout_curve(asia, rows, [5, 50], fixed=everything).groupby("repeat")["log_likelihood"].std().max() == 0
    assert pf.learning_curve(asia, [5], fixed=everything, seed=1)["kl"].item() == 0
    assert pf.rows_needed(asia, 0.01, fixed=everything) == 0
    with pytest.raises(pf.PgmfitError, match=r"'fixed'.*not 'fxed'"):
        pf.cross_validate(asia, rows, fxed="either")

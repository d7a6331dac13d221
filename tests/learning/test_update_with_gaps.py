import dask
import dask.dataframe as dd
import numpy as np
import pytest
from oracles import banded_network, network

import pgmfit as pf

COPY = [0.9, 0.1, 0.1, 0.9]


def reloaded(fitted):
    fitted.save("fit.json")
    return pf.load_fit("fit.json")


@pytest.mark.parametrize("kept", [lambda fitted: fitted, reloaded])
@pytest.mark.parametrize("where", ["alone", "beside a large table", "on Dask"])
def test_a_row_that_only_em_learned_survives_an_update(where, kept):
    states, parents = dict.fromkeys("ABC", ("yes", "no")), {"B": ["A"], "C": ["B"]}
    if where == "beside a large table":
        states, parents = states | dict.fromkeys("XY", tuple(map(str, range(60)))), parents | {"Y": ["X"]}
    truth = network(states, parents, {"B": COPY, "C": COPY})
    rows = pf.sample(truth, 50_000, seed=1)
    rows.loc[rows["A"] == "yes", "B"] = None
    with dask.config.set(scheduler="synchronous"):
        fitted = kept(pf.fit(truth, dd.from_pandas(rows, 3) if where == "on Dask" else rows))
        before = pf.cpt(fitted, "B").loc["yes", "yes"]
        assert before == pytest.approx(0.9, abs=0.01)
        for row in (rows[rows["A"] == "yes"][:1], rows[rows["A"] == "no"][:1], rows[:1].assign(A="yes", B="no")):
            after = pf.cpt(fitted.update(row), "B").loc["yes", "yes"]
            if kept is reloaded:  # the table row is worth about 1,500 cases
                assert after == pytest.approx(before, abs=1e-3)
            else:
                assert after == pytest.approx(pf.cpt(pf.fit(truth, [rows, row]), "B").loc["yes", "yes"], abs=1e-5)


@pytest.mark.parametrize("kept", [lambda fitted: fitted, reloaded])
@pytest.mark.parametrize("prior", ["auto", None, pf.BDeu(1)])
@pytest.mark.parametrize("size", [12, 200])
def test_one_row_moves_no_probability_by_more_than_its_worth(size, prior, kept):
    truth = banded_network(size, size)
    fitted = kept(pf.fit(truth, pf.sample(truth, 1000, seed=1, missing=0.1), prior=prior, tol=1e-7))
    before, after = fitted.summary(), fitted.update(pf.sample(truth, 1, seed=2, missing=0.1)).summary()
    moved = np.abs(after["estimate"] - before["estimate"])
    assert 0 < (moved * before["support"]).max() <= 1.2

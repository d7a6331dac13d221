"""What a saved fit holds of its rows, and what it can still do without them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import banded_network, difference

import pgmfit as pf

TRUTH = pf.randomize(pf.datasets.asia(), seed=1)


@pytest.mark.parametrize("survey", [False, True])
def test_rows_are_written_only_when_asked(survey):
    sizes = []
    for n in (3000, 30_000):
        rows = pf.sample(TRUTH, n, seed=1, missing=0.2).assign(w=np.linspace(1, 2, n))
        fitted = pf.fit(TRUTH, rows, weights=pf.Survey("w") if survey else None)
        fitted.save("plain.json")
        fitted.save("with rows.json", rows=True)
        sizes.append([len(pickle.dumps(fitted)), *(Path(f).stat().st_size for f in ("plain.json", "with rows.json"))])
    assert (np.divide(*sizes[::-1]) < 1.35).tolist() == [True, True, False]
    with pytest.raises(pf.PgmfitError, match="bool"):
        fitted.save("plain.json", rows="no")
    assert json.loads(Path("plain.json").read_text())["fit"]["rows"] is None
    saved = json.loads(Path("with rows.json").read_text())["fit"]["rows"]["codes"]
    kept = rows.drop(columns="w")[rows.isna().any(axis=1) | survey].dropna(how="all")
    assert len(saved) == len(kept.drop_duplicates())


def test_a_fit_without_its_rows_answers_as_before():
    fitted = pf.fit(TRUTH, pf.sample(TRUTH, 500, seed=1, missing=0.2))
    back = pickle.loads(pickle.dumps(fitted))
    for ask in (pf.query, pf.sensitivity):
        answers = (ask(fit, "lung", {"xray": "yes"})[:4] for fit in (back, fitted))
        pd.testing.assert_frame_equal(*answers, atol=1e-3)
    assert difference(back.draw(1)[0], fitted.draw(1)[0]) == 0
    with pytest.raises(pf.PgmfitError, match="Leave out rows=True"):
        back.save("fit.json", rows=True)


def test_a_large_fit_without_its_rows_keeps_the_intervals_of_its_cells_alone():
    truth = banded_network(1, 150, most=3)
    fitted = pf.fit(truth, pf.sample(truth, 300, seed=1, missing=0.1))
    back = pickle.loads(pickle.dumps(fitted))
    assert back.summary().equals(fitted.summary())
    answer = pf.query(back, "n9")
    assert answer["estimate"].equals(pf.query(fitted, "n9")["estimate"])
    assert (answer["lower"].isna().all(), "rows=True" in answer.attrs["notes"][0]) == (True, True)
    with pytest.raises(pf.PgmfitError, match="rows=True"):
        back.draw(1)


def test_an_update_without_the_rows_keeps_the_intervals_of_tables_that_have_no_gaps():
    rows = pf.sample(TRUTH, 2000, seed=1)
    rows.loc[::3, "lung"] = None
    back, whole = pickle.loads(pickle.dumps(pf.fit(TRUTH, rows[:1000]))), pf.fit(TRUTH, rows)
    assert difference(back.update(rows[:0]), back) < 1e-12
    summary = back.update(rows[1000:]).summary()
    assert set(summary["node"][summary["lower"].isna()]) == {"lung", "either"}
    assert "approximates" in summary.attrs["notes"][0]
    assert summary["lower"].dropna().equals(whole.summary()["lower"][summary["lower"].notna()])

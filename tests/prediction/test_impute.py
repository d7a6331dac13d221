from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from oracles import network, states_of

import pgmfit as pf


def test_impossible_rows_are_reported_not_filled():
    asia = pf.datasets.asia()
    data = pd.DataFrame({"lung": "yes", "either": ["yes", "no"]}, ["fine", "odd"], columns=list(states_of(asia)))
    assert np.isneginf(pf.log_likelihood(asia, data)).tolist() == [False, True]
    with pytest.warns(pf.ImpossibleRowWarning, match="1 row impossible, first row 'odd'"):
        assert pf.predict_proba(asia, data, "smoke").isna().all(axis=1).tolist() == [False, True]
    with pytest.warns(pf.ImpossibleRowWarning):
        assert pf.impute(asia, data).isna().sum(axis=1).tolist() == [0, 6]
    with pytest.raises(pf.PgmfitError, match=r"fixed tables.* give probability 0 to row 'odd'"):
        pf.fit(asia, data, fixed="either")


def test_impute_keeps_the_users_own_terms():
    states = {
        "number": "01",
        "flag": ["False", "True"],
        "word": ["no", "yes"],
        "kind": "ab",
        "whole": "12",
        "empty": "ab",
    }
    bn = network(states, tables={name: [0.1, 0.9] for name in states})
    data = pd.DataFrame(
        {
            "id": ["007", None],
            "number": [0, np.nan],
            "flag": pd.array([False, None], "boolean"),
            "WORD": ["YES", "?"],
            "kind": pd.Categorical(["a", None]),
            "whole": pd.array([1, None], "Int64"),
            "empty": np.nan,
            "age": [1.5, 2],
        }
    )
    before, filled = data.copy(), pf.impute(bn, data)
    assert filled.iloc[1, 1:].tolist() == [1, True, "YES", "b", 2, "b", 2]
    assert filled.dtypes.drop(["kind", "empty"]).equals(data.dtypes.drop(["kind", "empty"]))
    assert filled["id"].equals(data["id"])
    assert data.equals(before)
    data.to_csv("t.csv", index=False)
    data.to_parquet("t.parquet")
    data.to_excel("t.xlsx", index=False)
    for name in ("t.csv", "t.parquet", "t.xlsx"):
        from_file = pf.impute(bn, name)
        assert from_file.iloc[1, 1:].tolist() == ["1", "True", "yes", "b", "2", "b", 2]
        assert from_file["id"][0] == "007"
    assert pf.impute(bn, data.drop(columns="empty"), hidden="empty")["empty"].tolist() == ["b", "b"]


@pytest.mark.parametrize("dtype", ["category", "str", object])
def test_each_gap_gets_its_own_rows_state(dtype):
    bn = network(dict.fromkeys("AB", "xyz"), {"B": ["A"]}, {"B": (0.7 * np.eye(3) + 0.1).ravel()})
    data = pd.DataFrame({"A": list("xxyzz"), "B": ["y", None, None, "x", None]}, dtype=dtype)
    assert pf.impute(bn, data)["B"].tolist() == list("yxyxz")


def test_impute_gives_each_column_one_faithful_type(monkeypatch):
    monkeypatch.setattr("pgmfit.readers.chunk.CHUNK_ROWS", 2)
    bn = network({"A": ["1", "300"]}, tables={"A": [0.1, 0.9]})
    ordered = pf.impute(bn, pd.DataFrame({"A": pd.Categorical([1, 1, None], ordered=True)}))["A"]
    assert ordered.dtype == pd.CategoricalDtype([1, 300], ordered=True)
    assert pf.impute(bn, pd.DataFrame({"A": pd.array([1, None], "Int8")}))["A"].tolist() == [1, 300]
    assert pf.impute(bn, pa.table({"A": [1, None], "id": [2**53 + 1, None]}))["id"][0] == 2**53 + 1
    Path("a.csv").write_text("A,zip,version,age\n1,12345,1.1,30\n,,,\n?,12345,1.10,1.5\n")
    Path("b.csv").write_text("A,zip,version,age\n1,01234,2,\n")
    filled = pf.impute(bn, ["a.csv", "b.csv"]).fillna({"age": 0})
    assert filled.index.tolist() == [0, 2, 3]
    assert filled.to_numpy().tolist() == [
        ["1", "12345", "1.1", 30],
        ["300", "12345", "1.10", 1.5],
        ["1", "01234", "2", 0],
    ]

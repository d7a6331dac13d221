from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from oracles import difference, network, random_network

import pgmfit as pf


def written(text, encoding="utf-8", name="t.csv"):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize("seed", range(5))
def test_awkward_labels_survive_every_kind_of_file(seed):
    bn = random_network(np.random.default_rng(seed), awkward=True)
    data = pf.sample(bn, 200, seed=seed)
    data.to_csv("t.csv", index=False)
    data.to_parquet("t.parquet")
    data.to_excel("t.xlsx", index=False)
    for name in ("t.csv", "t.parquet", "t.xlsx"):
        assert difference(pf.fit(bn, name), pf.fit(bn, data)) == 0


def test_intervals_dates_and_durations_match_in_every_form():
    data = pd.DataFrame(
        {
            "cut": pd.cut([1, 5], [0, 3, 6]),
            "day": pd.to_datetime(["2007-01-01", "2007-01-02"]),
            "wait": pd.to_timedelta([1, 2], "h"),
        }
    )
    bn = pf.make_bn("cut->day->wait", data)
    data.to_csv("t.csv")
    for source in (pa.table(data), "t.csv"):
        assert difference(pf.fit(bn, source), pf.fit(bn, data)) == 0
    assert pf.fit(network({"cut": ["_0_3]", "_3_6]"]}), data).counts("cut").to_numpy().tolist() == [[1, 1]]


def test_gaps_and_declared_states():
    words = ["x", "", "NA", "N/A", "?", "*", "NaN", " na ", "None"]
    path = written("A,other\n" + "".join(f"{word},1\n" for word in words))
    assert pf.log_likelihood(network({"A": ["x", "None"]}), path).ne(0).tolist() == [True] + [False] * 7 + [True]
    declared = pf.log_likelihood(network({"A": ["x", "None", "NA", "?"]}), path)
    assert declared.ne(0).tolist() == [True, False, True, False, True, False, False, True, True]


@pytest.mark.parametrize(
    ("states", "cell"),
    [
        (["yes", "no"], 0),
        (["True", "False"], 1),
        (["1", "2"], 0),
        (["aa", "Aa"], "AA"),
        (["1", "01"], 1.5),
        (["1", "2"], "1,000"),
    ],
)
def test_a_cell_is_never_guessed(states, cell):
    with pytest.raises(pf.PgmfitError, match="does not name one of the states"):
        pf.fit(network({"A": states}), pd.DataFrame({"A": [cell]}))


@pytest.mark.parametrize("header", ["blood.pressure", "Blood_Pressure", "blood-pressure", "BloodPressure"])
def test_what_separates_the_words_of_a_name_does_not_count(header):
    bn = pf.make_bn([], states={"blood pressure": ["low", "high"]})
    assert pf.fit(bn, pd.DataFrame({header: ["high"]})).counts("blood pressure").to_numpy().tolist() == [[0, 1]]

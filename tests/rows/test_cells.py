"""What a cell means: gaps, states that look alike, and their order."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracles import network, states_of

import pgmfit as pf


def column_file(cells, **options):
    Path("t.csv").write_text("".join(f"{cell},x\n" for cell in ["A", *cells]))
    return pf.File("t.csv", **options)


def shares(data):
    return pf.cpt(pf.fit(pf.make_bn("A", data), data, prior=None), "A").iloc[0].to_dict()


@pytest.mark.parametrize("gap", [".", "NULL", "null", r"\N"])
def test_other_tools_gaps(gap):
    assert shares(column_file([1, 1, 2, gap])) == pytest.approx({"1": 2 / 3, "2": 1 / 3})
    assert shares(column_file(["yes", "yes", "no", gap])) == pytest.approx({"yes": 2 / 3, "no": 1 / 3})


@pytest.mark.parametrize("gaps", [[-999], -999.0, "-999", {"a": [-999, "refused"]}])
def test_declared_gaps_in_every_kind_of_file(gaps):
    frame = pd.DataFrame({"A": [1, 1, 2, -999]})
    frame.to_csv("t.csv")
    frame.astype("category").to_parquet("t.parquet")
    frame.to_excel("t.xlsx")
    frame.to_stata("t.dta")
    for name in ("t.csv", "t.parquet", "t.xlsx", "t.dta"):
        assert shares(pf.File(name, gaps=gaps)) == pytest.approx({"1": 2 / 3, "2": 1 / 3})
        assert pf.fit_ggm([["A"]], pf.File(name, gaps=gaps)).mean["A"] == pytest.approx(4 / 3)
    with pytest.raises(pf.PgmfitError, match=r"'-999'.*gaps="):
        pf.fit(network({"A": "12"}), "t.csv")


@pytest.mark.parametrize(
    "cells", [["NA", "EU", "AS"], ["na", "eu", "as"], ["NA", "EMEA", "APAC"], ["null", "present", "weak"]]
)
def test_a_gap_word_that_may_be_a_state_is_asked_about(cells):
    column = np.repeat(cells, [60, 30, 10])
    for data in (pd.DataFrame({"A": column}), column_file(column)):
        with pytest.raises(pf.PgmfitError, match=r"states=.*gaps="):
            pf.make_bn("A", data)
        assert pf.cpt(pf.fit(pf.make_bn([], states={"A": cells}), data, prior=None), "A").iloc[0, 1] == 0.3
    assert shares(column_file(column, gaps=cells[0]))[cells[1]] == 0.75


@pytest.mark.parametrize("cells", [["M", "F"], ["NO", "YES"], ["MILD", "SEVERE"], ["no", "maybe"], ["10", "20"]])
def test_na_among_unlike_states_is_a_gap(cells):
    assert shares(column_file([*cells, "NA"])) == dict.fromkeys(cells, 0.5)


@pytest.mark.parametrize("cells", [["1 11", "11 1"], ["A B", "AB"], ["AB C", "A BC"]])
def test_spaces_that_tell_states_apart(cells):
    data = pd.DataFrame({"A": [cells[0], cells[1], cells[1]]})
    with pytest.raises(pf.PgmfitError, match=r"spaces.*states="):
        pf.make_bn("A", data)
    assert pf.fit(network({"A": cells}), data).counts("A").to_numpy().tolist() == [[1, 2]]
    with pytest.raises(pf.PgmfitError, match="does not name"):
        pf.fit(network({"A": [cells[0], "z"]}), data)


def test_spaces_that_do_not():
    data = pd.DataFrame({"A": ["5mg", "<5", "(0,5]", "very  low", "verylow"]})
    fitted = pf.fit(network({"A": ["5 mg", "< 5", "(0, 5]", "very low"]}), data)
    assert fitted.counts("A").to_numpy().tolist() == [[1, 1, 1, 2]]


@pytest.mark.parametrize(
    "states",
    [
        ["<20", "20-34", "35-49", ">65"],
        ["<1", "1", "2", "3+", "unknown"],
        ["Under $10,000", "$10,000-$19,999", "$20,000-$99,999", "$100,000 or more"],
        ["<=5", "5.5 to 10", "over 10"],
    ],
)
def test_ranges_are_ordered_by_size(states):
    assert states_of(pf.make_bn("A", pd.DataFrame({"A": states[::-1]})))["A"] == states


@pytest.mark.parametrize("name", ["Freq", "NumCases", "n"])
def test_an_unused_column_of_counts_is_named(name):
    frame, bn = pd.DataFrame({"A": ["x", "y"], name: [30, 10]}), network({"A": "xy"})
    frame.to_csv("t.csv")
    frame.to_parquet("t.parquet")
    for data in (frame, "t.csv", "t.parquet", dd.from_pandas(frame, 2)):
        assert f"weights={name!r}" in repr(pf.fit(bn, data))
        assert "not used" not in repr(pf.fit(bn, data, weights=name))
    assert "not used" not in repr(pf.fit(bn, frame.rename(columns={name: "country"})))


def test_spellings_of_a_number_and_a_spreadsheets_errors():
    assert shares(column_file(["1e+00", "1e+00", "１", "007"])) == {"1": 0.75, "007": 0.25}
    with pytest.raises(pf.PgmfitError, match="#DIV/0!"):
        pf.make_bn("A", column_file([1, "#DIV/0!"]))

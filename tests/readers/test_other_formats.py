"""Workbooks, Parquet folders, ARFF, Stata and SPSS."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from oracles import corpus, network, states_of

import pgmfit as pf

AB = network({"a": "xy", "b": "uv"}, {"b": ["a"]})


def book(sheets, hidden=()):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize(("cell", "fault"), [("#REF!", "the error #REF!"), ('=IF(A3="x","u","v")', "never calculated")])
def test_a_cell_that_holds_no_value_is_named(cell, fault):
    with pytest.raises(pf.PgmfitError, match=f"Cell C4 of sheet 'S'.*{fault}"):
        pf.fit(AB, book({"S": [[], [None, "a", "b"], [None, "x", "u"], [None, "y", cell]]}))
    fitted = pf.fit(AB, book({"S": [["a", "b", "other"], ["x", "u", cell], ["y", "#N/A", 1]]}))
    assert "1 cell (25.0%)" in repr(fitted)


def test_the_shared_workbooks():
    for name, message in [("error_cells", "Cell B3.*#REF!"), ("formula_uncached", "Cell B2.*never calculated")]:
        with pytest.raises(pf.PgmfitError, match=message):
            pf.fit(AB, corpus(f"file-cases/{name}.xlsx"))
    assert pf.fit(AB, corpus("file-cases/hidden_sheet.xlsx")).n_rows == 2


def test_choosing_a_sheet():
    sheets = {"old": [["a", "b"], ["x", "u"]], "new": [["a", "b"], ["x", "u"], ["y", "v"]]}
    assert pf.fit(AB, book(sheets, hidden=["old"])).n_rows == 2
    assert [pf.fit(AB, pf.File("t.xlsx", sheet=sheet)).n_rows for sheet in ("old", 0, 1)] == [1, 1, 2]
    with pytest.raises(pf.PgmfitError, match=r"'old', 'new'.*sheet="):
        pf.fit(AB, book(sheets))
    with pytest.raises(pf.PgmfitError, match=r"no sheet 'New'.*'old', 'new'"):
        pf.fit(AB, pf.File("t.xlsx", sheet="New"))


@pytest.mark.parametrize(
    ("marker", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/a", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
@pytest.mark.parametrize("folder", ["table", "table/a=x"])
def test_a_table_format_with_deleted_rows_is_refused(marker, name, folder):
    pd.DataFrame({"a": ["x"], "b": ["u"]}).to_parquet("table", partition_cols=["a"])
    Path("table", marker).parent.mkdir()
    Path("table", marker).touch()
    with pytest.raises(pf.PgmfitError, match=name):
        pf.fit(AB, folder)


def test_what_pyarrows_dataset_would_lose():
    import pyarrow.dataset as ds

    pd.DataFrame({"code": ["01", "1"], "b": "u"}).to_parquet("parts", partition_cols=["code"])
    assert ds.dataset("parts", partitioning="hive").to_table()["code"].to_pylist() == [1, 1]
    assert pf.fit(network({"code": ["01", "1"]}), "parts").counts("code").to_numpy().tolist() == [[1, 1]]
    Path("folder").mkdir()
    pd.DataFrame({"a": ["x"], "b": ["u"]}).to_parquet("folder/0.parquet")
    pd.DataFrame({"a": ["x"]}).to_parquet("folder/1.parquet")
    assert ds.dataset("folder").to_table()["b"].to_pylist() == ["u", None]
    with pytest.raises(pf.PgmfitError, match="no column for 'b'"):
        pf.fit(AB, "folder")
    Path("folder/1.parquet").write_bytes(Path("folder/0.parquet").read_bytes()[:-9])
    assert ds.dataset("folder", exclude_invalid_files=True).count_rows() == 1
    with pytest.raises(pf.PgmfitError, match=r"1\.parquet"):
        pf.fit(AB, "folder")


def test_arrow_kinds():
    levels = pa.DictionaryArray.from_arrays([2, 0, None], ["low", "unused", "high"], ordered=True)
    table = pa.table({"a": levels, "b": pa.array([b"x", "é".encode(), b"x"], pa.large_binary())})
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        bn = pf.make_bn("a->b", data)
        assert states_of(bn) == {"a": ["low", "unused", "high"], "b": ["x", "é"]}
        assert pf.impute(pf.fit(bn, data, prior=None), data)["a"].tolist() == ["high", "low", "high"]


def test_text_in_parquet_declares_no_order():
    pd.DataFrame({"a": ["y", "X", "NA", "y"]}).to_parquet("t.parquet")
    assert states_of(pf.make_bn("a", "t.parquet")) == {"a": ["X", "y"]}


def test_arff():
    Path("t.arff").write_text(
        "% a comment\n@RELATION r\n@attribute id string\n@attribute 'the size' {small, 'très grand', unused}\n"
        "@attribute x NUMERIC\n@attribute y real\n@data\n'a, b',small,1,2\n% more\nc,'très grand',2,1\nd,?,4,4\n"
    )
    bn = pf.make_bn("the size", "t.arff")
    assert states_of(bn) == {"the size": ["small", "très grand", "unused"]}
    assert pf.cpt(pf.fit(bn, "t.arff", prior=None), "the size").to_numpy().tolist() == [[0.5, 0.5, 0]]
    assert pf.fit_ggm([("x", "y")], "t.arff").mean.tolist() == pytest.approx([7 / 3, 7 / 3])
    Path("t.arff").write_text(Path("t.arff").read_text() + "e,huge,1,1\n")
    with pytest.raises(pf.PgmfitError, match=r"huge.*line 12"):
        pf.fit(bn, "t.arff")


SURVEY = pd.DataFrame({"q": [3.0, 1, 2, 9, np.nan, 3], "age": [20.0, 30, 40, 50, 60, 99], "town": list("abab a")})
LABELS = {"q": {1: "poor", 3: "good", 4: "best", 9: "refused"}, "age": {99: "not given"}}


def test_spss():
    pyreadstat.write_sav(SURVEY, "t.sav", variable_value_labels=LABELS, missing_ranges={"q": [9], "age": [99]})
    bn = pf.make_bn("q->town; age", "t.sav")
    assert states_of(bn) == {
        "q": ["poor", "2", "good", "best"],
        "town": ["a", "b"],
        "age": ["20", "30", "40", "50", "60"],
    }
    assert pf.cpt(pf.fit(pf.make_bn("q", "t.sav"), "t.sav", prior=None), "q").to_numpy().tolist() == [
        [0.25, 0.25, 0.5, 0]
    ]
    by_code = pf.fit(network({"q": "321"}), "t.sav", prior=None)
    assert pf.cpt(by_code, "q").to_numpy().tolist() == [[0.5, 0.25, 0.25]]


def test_stata():
    frame = SURVEY.assign(q=pd.Series([3, 1, 2, 9, "a", 3], dtype=object))
    labels = LABELS | {"q": LABELS["q"] | {"a": "not asked"}}
    pyreadstat.write_dta(frame, "t.dta", variable_value_labels=labels, missing_user_values={"q": ["a"]})
    assert states_of(pf.make_bn("q", "t.dta")) == {"q": ["poor", "2", "good", "best", "refused"]}
    for code in (9, "Refused"):
        assert states_of(pf.make_bn("q", pf.File("t.dta", gaps={"q": code}))) == {"q": ["poor", "2", "good", "best"]}
    numbers = pd.DataFrame({"x": [1, 2, 4], "y": pd.Categorical(["lo", "hi", "hi"], ["lo", "hi"])})
    numbers.to_stata("old.dta", write_index=False, version=114)
    assert pf.fit_ggm([("x", "y")], "old.dta").mean.tolist() == pytest.approx([7 / 3, 2 / 3])

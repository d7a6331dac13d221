"""Text files: headers, separators, encodings, and what `File` settles."""

import gzip
import pickle
from pathlib import Path

import pandas as pd
import pytest
from oracles import corpus, network

import pgmfit as pf

BN = network({"size": ["small", "very big"], "n": ["1", "10"]}, {"n": ["size"]})
FRAME = pd.DataFrame({"size": ["small", "very big", "small"], "n": [1, 10, 10]})


def written(text, name="t.txt", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def rows_of(bn, data):
    return pf.impute(bn, data)[list(pf.sample(bn, 0))].astype(str).to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        '"size" "n"\n"1" "small" 1\n"2" "very big" 10\n"3" "small" 10\n',
        '"size","n"\n"7","small",1\n"2","very big",10\n"3","small",10\n',
        '"size" "n" "note"\n"1" "small" 1 \n"2" "very big" 10 "x"\n"3" "small" 10 \n',
        '"note"\t"size"\t"n"\n"1"\t"a\\""\t"small"\t1\n"2"\t""\t"very big"\t10\n"3"\tNA\t"small"\t10\n',
        "size\tn\na\tsmall\t1\nb\tvery big\t10\nc\tsmall\t10\n",
        '"note" "size" "n"\n"1" "a \\"b\\" c" "small" 1\n"2" "" "very big" 10\n"3" NA "small" 10\n',
        'size n\nsmall 1\n"very big" 10\nsmall 10\n',
        'On size and n\n\nsize n\nsmall 1\n"very big" 10\nsmall 10\n',
        '  size      n \n small      1\n\n"very big"\t10\nsmall 10\n',
        FRAME.to_string(),
        FRAME.to_string(index=False),
        "size      note  n\nsmall           1\nvery big  x     10\nsmall           10\n",
    ],
)
def test_spaces_alignment_and_row_names(text):
    assert rows_of(BN, written(text)) == FRAME.astype(str).to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size n\nsmall 1\nvery big 10\n", "3 cells on line 3"),
        ("size,n\n1,5,1\n2,5,10\n", "3 cells on line 2"),
        ("size;n\na;1;\nb;10;\n", "3 cells on line 2"),
        ("small,1\nsmall,10\n", r"no column for.*File\(path, columns="),
    ],
)
def test_layouts_that_could_shift_cells_are_refused(text, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(BN, written(text))


@pytest.mark.parametrize("first", ["0,0\n0,0\n1,1\n1,0", "0,1\n0,0\n1,1\n1,0"])
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_row_of_data_is_never_taken_for_the_header(first, kind):
    path = written(first + "\n1,0\n1,0\n0,0\n", "t.csv")
    if kind == "xlsx":
        pd.read_csv("t.csv", header=None).to_excel(path := "t.xlsx", header=False, index=False)
    with pytest.raises(pf.PgmfitError, match=r"File\(path, columns="):
        pf.make_bn([(0, 1)], path)
    named = pf.File(path, columns=[0, 1])
    fitted = pf.fit(bn := pf.make_bn([(0, 1)], named), named)
    assert (fitted.n_rows, fitted.counts(0).to_numpy().tolist()) == (7, [[3, 4]])
    if first.startswith("0,1"):
        assert pf.fit(bn, pf.File(path, header=True)).n_rows == 6


def test_numbered_columns_that_cannot_be_data_are_a_header():
    pd.DataFrame([[0, 1, 1], [1, 0, 0]]).to_csv("t.csv", index=False)
    assert pf.fit(pf.make_bn([(0, 2)], "t.csv"), "t.csv").n_rows == 2


@pytest.mark.parametrize("separator", [",", ";", " ", "\t", ":"])
@pytest.mark.parametrize("header", [False, True])
def test_columns_and_separator(separator, header):
    FRAME.to_csv("t.txt", sep=separator, header=header, index=False)
    file = pf.File("t.txt", columns=["size", "n"], separator=":" if separator == ":" else None)
    assert rows_of(BN, pickle.loads(pickle.dumps(file))) == FRAME.astype(str).to_numpy().tolist()


def test_encodings():
    assert list(pf.sample(pf.make_bn("é->b", written("é,b\rx,u\ry,v\r", encoding="cp1252")), 0)) == ["é", "b"]
    for encoding in ("cp1252", "utf-8", "utf-16-le", "utf-16-be", "utf-32"):
        assert pf.make_bn("a", written("a\nthé\ncafé", encoding=encoding)).variable("a").labels() == ("café", "thé")
    assert pf.make_bn("a", written("a\ncafé", encoding="cp1252")).variable("a").labels() == ("café",)
    russian = pf.File(written("ответ\nда\nнет\n", encoding="cp1251"), encoding="cp1251")
    assert pf.make_bn("ответ", russian).variable("ответ").labels() == ("да", "нет")
    with pytest.raises(pf.PgmfitError, match="encoding="):
        pf.make_bn("ответ", russian.path)
    Path("mixed.csv").write_bytes(("a\n" + "é\n" * 400_000).encode() + "é\n".encode("cp1252"))
    with pytest.raises(pf.PgmfitError, match=r"not all utf-8 text.*encoding="):
        pf.make_bn("a", "mixed.csv")


def test_the_shared_windows_file():
    assert pf.make_bn("é->b", corpus("file-cases/cp1252_cr_header.csv")).variable("é").labels() == ("x", "y")


@pytest.mark.parametrize("row", [0, 5000])
def test_a_long_cell_in_an_unused_column(row):
    frame = pd.DataFrame({"size": ["small"] * 6000, "n": 1, "note": "x"})
    frame.loc[[row, 5999], "note"] = 'a,"b"\n' * 40_000
    frame.to_csv("t.csv", index=False)
    assert pf.fit(BN, "t.csv").n_rows == 6000
    frame.assign(n=[1] * 5999 + [2]).to_csv("t.csv", index=False)
    with pytest.raises(pf.PgmfitError, match=r"line 46001 .*'2' does not name"):
        pf.fit(BN, "t.csv")


@pytest.mark.parametrize("cut", range(1, 6))
@pytest.mark.parametrize(
    ("rows", "n"), [(["x,", ",", "x,y", ",y", ",", "x,x"], 6), (["x,", ",", "x,y", "y,y", ",", "x,x"], 4)]
)
def test_empty_rows_are_judged_once_for_all_files(rows, n, cut):
    bn = network({"A": "xy", "B": "xy"})
    paths = [
        written("\n".join(["A,B", *part, ""]), f"{i}.csv") for i, part in enumerate([rows, rows[:cut], rows[cut:]])
    ]
    assert [pf.fit(bn, source).n_rows for source in (paths[0], paths[1:], iter(paths[1:]))] == [n] * 3


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (gzip.compress(b"X\n\0\0\0\3"), "t.rds", "an R data file"),
        (gzip.compress(b"RDX3\nX\n"), "t.gz", "an R data file"),
        (pickle.dumps(FRAME), "t.pkl", "pickle"),
        (b"SQLite format 3\0", "t.db", "SQLite"),
        (b'[{"size": "small"}]', "t.csv", "JSON"),
        (b"<html><table>", "t.xls", "HTML"),
        (b"%PDF-1.4", "t.pdf", "a document"),
        (b"ARROW1\0\0", "t.feather", "Feather"),
        (gzip.compress(b"a,b\n"), "t.csv", "compressed"),
        (bytes(range(256)) * 9, "t.bin", "binary file"),
    ],
)
def test_other_files_are_named_for_what_they_are(content, name, message):
    Path(name).write_bytes(content)
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(BN, name)


def test_a_misnamed_table_is_read_for_what_it_is():
    FRAME.to_excel("t.xlsx", index=False)
    Path("t.xlsx").rename("book.csv")
    FRAME.to_parquet("columns.csv")
    FRAME.to_csv("text.xls", sep="\t")
    assert [pf.fit(BN, name).n_rows for name in ("book.csv", "columns.csv", "text.xls")] == [3] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "not an encoding"),
        ({"separator": "::"}, "one ASCII character"),
        ({"decimal": ";"}, "decimal must be"),
        ({"sheet": 0}, "'sheet' does not apply"),
        ({"columns": ["size", "n"], "header": True}, "no header"),
        ({"columns": ["size", "n", "more"]}, "2 cells on line 1"),
        ({"gaps": {"sise": 9}}, "gaps= names 'sise'"),
    ],
)
def test_bad_options(options, message):
    FRAME.to_csv("t.csv", index=False)
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(BN, pf.File("t.csv", **options))


def test_a_file_shows_what_was_said():
    assert repr(pf.File("t.xlsx", gaps=-9, sheet=0)) == "File('t.xlsx', sheet=0, gaps=['-9'])"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block", [16, 61, 2**20])
def test_blocks_may_end_anywhere(block, end, monkeypatch):
    monkeypatch.setattr("pgmfit.core.unpacking.BLOCK_BYTES", block)
    monkeypatch.setattr("pgmfit.readers.layout.BLOCK_BYTES", block)
    notes = ['"two\n \n,lines"', '5" disk', '"é ""q"", \n"', "", '"small,1,x\nsmall,1,x"'] * 9
    text = "size,n,note\n" + "".join(f"very big,10,{note}\n{' ,' * (i % 2)}\n" for i, note in enumerate(notes))
    filled = pf.impute(BN, pf.File(written(text.replace("\n", end)), encoding="utf-8"))
    expected = ["two\n \n,lines", '5" disk', 'é "q", \n', "", "small,1,x\nsmall,1,x"] * 9
    assert filled["note"].fillna("").tolist() == [note.replace("\n", end) for note in expected]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ([["-", "kg"]], [], "2 of .*look like units"),
        ([], [["Total", 21], [None, None]], "8 of .*look like totals"),
        ([["a", "none"]], [["Total", "x"]], None),
        ([["Total", 1]], [["Total", 2]], None),
    ],
)
def test_units_and_totals_are_not_taken_for_cases(first, last, message, kind):
    frame = pd.DataFrame([*first, *zip("ababab", range(1, 7)), *last], columns=["A", "B"])
    (frame.to_csv if kind == "csv" else frame.to_excel)(f"t.{kind}", index=False)
    if message:
        with pytest.raises(pf.PgmfitError, match=message):
            pf.make_bn("A->B", f"t.{kind}")
    else:
        assert pf.fit(pf.make_bn("A->B", f"t.{kind}"), f"t.{kind}").n_rows == 8

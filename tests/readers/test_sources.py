import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from oracles import network, python

import pgmfit as pf

BN = network({"Saison": ["été", "hiver"], "B": ["no", "yes"], "C": ["1", "0", "2.5"]}, {"B": ["Saison"], "C": ["B"]})


ROWS = [["été", "no", "1"], ["hiver", "yes", "0"], ["hiver", "no", "2.5"], ["été", "no", "0"], ["hiver", "yes", "0"]]


FRAME = pd.DataFrame(ROWS, columns=["Saison", "B", "C"])


TEXT = FRAME.to_csv(index=False)


def written(text, encoding="utf-8", name="t.csv"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def assert_reads_as_clean(data):
    fitted = pf.fit(BN, data, prior=None, engine="numpy")
    assert fitted.n_rows == 5
    assert fitted.counts("B").to_numpy().tolist() == [[2, 0], [1, 2]]
    assert fitted.counts("C").to_numpy().tolist() == [[1, 1, 1], [0, 2, 0]]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT.replace(",", ";").replace("2.5", "2,5"),
        TEXT.replace(",", "\t"),
        TEXT.replace(",", "|"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.upper(),
        TEXT.replace("Saison", "sai_son").replace("hiver", "Hiver.", 1),
        TEXT.replace(",", " , "),
        TEXT.replace(",no", ', "no"'),
        TEXT.replace("\n", "\n\n  \n,,\n"),
        TEXT + ",\n",
        TEXT.replace("\n", ",\n"),
        TEXT.replace(",1\n", ",1.0\n").replace(",0\n", ",00\n"),
        TEXT.replace("yes", "TRUE").replace("no", "false"),
        'Survey of B, 2026\n"by ""us""; final"\n\n' + TEXT,
        "sep=;\n" + TEXT.replace(",", ";"),
        FRAME[["C", "Saison", "B"]].assign(note='two\nlines, "quoted"').to_csv(),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_as_people_save_it(text, encoding):
    assert_reads_as_clean(written(text, encoding))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "GZ"])
def test_compressed_text(suffix):
    FRAME.to_csv(f"t.tsv.{suffix}", sep="\t", index=False)
    assert_reads_as_clean(Path(f"t.tsv.{suffix}"))


def test_an_accent_that_comes_late_in_a_windows_file():
    text = "Saison,B,C\n" + "hiver,no,1\n" * 500_000 + "été,no,1\n"
    assert pf.fit(BN, written(text, "cp1252")).counts("Saison").to_numpy().tolist() == [[1, 500_000]]


def test_workbooks():
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"Read me": ["B is a flag"]}).to_excel(book, sheet_name="Notes")
        messy = pd.concat([FRAME[:2], pd.DataFrame([[None] * 3], columns=FRAME.columns), FRAME[2:]])
        messy.astype({"C": float}).to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "A title"
        book.sheets["Data"].merge_cells("A1:D1")
        book.sheets["Data"].merge_cells("C7:C8")
    assert_reads_as_clean("t.xlsx")
    with pytest.raises(pf.PgmfitError, match=r"row 5 of sheet 'Data' of t\.xlsx: 'hiver'"):
        pf.fit(network({"Saison": ["été", "autumn"]}), "t.xlsx")
    with pd.ExcelWriter("two.xlsx") as book:
        FRAME.to_excel(book, sheet_name="2025")
        FRAME.to_excel(book, sheet_name="2026")
    with pytest.raises(pf.PgmfitError, match="'2025', '2026'"):
        pf.fit(BN, "two.xlsx")


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype(object),
        lambda frame: frame.astype("category"),
        lambda frame: frame.astype({"C": float}),
        lambda frame: frame.astype({"C": "Float32"}).assign(B=frame["B"] == "yes"),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.rename(columns=str.lower).set_axis([7] * 5),
        pa.table,
        lambda frame: pa.table(frame.astype("category")).to_reader(2),
        lambda frame: pa.concat_tables([pa.table(part.astype("category")) for part in (frame[:2], frame[2:])]),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"B": pl.Enum(["yes", "no"]), "Saison": pl.Categorical, "C": float}),
        lambda frame: iter([frame[:2], frame[:0], pl.from_pandas(frame[2:])]),
        lambda frame: frame.to_parquet("t.parquet") or "t.parquet",
        lambda frame: frame.to_parquet("folder", partition_cols=["Saison"]) or "folder",
    ],
)
def test_frames_of_every_kind(convert):
    assert_reads_as_clean(convert(FRAME))


def test_a_large_frame_of_objects():
    cells = np.array(["x", 1, None, 1.0, np.nan, "X"], object)[np.arange(6000) % 6]
    scores = pf.log_likelihood(network({"A": "x1"}, tables={"A": [0.2, 0.8]}), pd.DataFrame({"A": cells}))
    assert np.exp(scores).to_numpy() == pytest.approx([0.2, 0.8, 1, 0.8, 1, 0.2] * 1000)


def test_parquet_parts_without_an_extension():
    Path("folder").mkdir()
    FRAME[:2].to_parquet("folder/a.parquet")
    FRAME[2:].to_parquet("folder/000001_0")
    Path("folder/README").write_text("notes")
    assert_reads_as_clean("folder")


def test_a_row_of_nothing_is_a_case_only_where_every_column_has_gaps():
    bn = network({"A": "xy", "B": "xy"})
    assert pf.fit(bn, written("A,B\nx,\n,y\n,\nx,x\n")).n_rows == 4
    spaced = pf.fit(bn, written("A,B\nx,\n,\nx,x\n,\n"))
    assert spaced.n_rows == 2
    assert "2 empty rows passed over" in repr(spaced)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + TEXT + "\nété,maybe,1\n", r"Column 'B', line 10 of t\.csv \(data row 6\): 'maybe'.*'no', 'yes'"),
        (TEXT + "été,no\n", r"2 cells on line 7 .* header has 3"),
        (TEXT + "été,no,1,1\n" + TEXT[11:], "4 cells on line 7"),
        (TEXT.replace("C", "B"), "two columns named 'B'"),
        (TEXT.replace("C", "D"), "no column for 'C'.*'D'"),
        ('Saison,B,C,note\nété,no,1,"open\nété,no,1,x\n', "quote on line 2"),
        ("Saison,B,C\n", "no rows"),
        ("\n\n", "empty"),
    ],
)
def test_bad_text_names_its_place(text, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(BN, written(text))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.set_axis(list("pqrst")).replace("2.5", "3"), "Column 'C', row 'r' of the data: '3'"),
        (FRAME.set_axis(["Saison", "B", "B"], axis=1), "two columns"),
        (FRAME.assign(B=[[1]] * 5), "one plain value"),
        (FRAME.set_index("B"), "reset_index"),
        ("~$book.xlsx", "no file"),
        (FRAME.to_numpy(), "ndarray"),
        (ROWS, "list"),
        (io.StringIO(TEXT), "StringIO"),
        (None, "NoneType"),
        (iter([]), "used up"),
        ("absent.csv", "no file"),
        (".", "no Parquet files"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(BN, data)


@pytest.mark.parametrize(
    "name", ["t.csv", "t.csv.gz", "t.csv.xz", "t.csv.zip", "t.parquet", "t.xlsx", "t.dta", "t.sav", "t.arff"]
)
def test_damaged_tables_give_a_fit_or_our_error(name):
    declared = "".join(f"@attribute {column} {{{','.join(set(cells))}}}\n" for column, cells in FRAME.items())
    {
        "parquet": FRAME.to_parquet,
        "xlsx": FRAME.to_excel,
        "dta": lambda name: FRAME.astype("category").to_stata(name, version=118),
        "sav": lambda name: pyreadstat.write_sav(FRAME, name),
        "arff": lambda name: written(f"@relation r\n{declared}@data\n{TEXT[11:]}", name=name),
    }.get(name.split(".")[1], FRAME.to_csv)(name)
    pf.save_bn(BN, "n.xml")
    script = """
import pathlib, random, sys
import pgmfit as pf
path, bn, refused = pathlib.Path(sys.argv[1]), pf.load_bn("n.xml"), 0
good = path.read_bytes()
for seed in range(200):
    rng, raw = random.Random(seed), bytearray(good)
    at = rng.randrange(len(raw))
    raw[at : at + rng.choice([0, 1, 1, 1, 9999])] = rng.choice([b"", b'"', b"\\n", bytes([rng.randrange(256)])])
    path.write_bytes(raw)
    try:
        pf.fit(bn, path, prior=None, engine="numpy")
    except pf.PgmfitError:
        refused += 1
print(refused)
"""
    result = python("-c", script, name)
    assert (result.returncode, result.stderr) == (0, "")
    assert int(result.stdout) > 50

"""Decimal marks, and covariance matrices in files."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pgmfit as pf


def outcome(data):
    try:
        return pf.fit_ggm([["a"]], data).mean.item()
    except pf.PgmfitError as error:
        return "ambiguous" if "ambiguous" in str(error) and "decimal=" in str(error) else error


def files(separator, *parts, **options):
    for i, cells in enumerate(parts):
        Path(f"{i}.txt").write_text("".join(f'"{cell}"{separator}x\n' for cell in ["a", *cells]))
    return [pf.File(f"{i}.txt", **options) for i in range(len(parts))]


@pytest.mark.parametrize(
    ("separator", "first", "second", "numbers"),
    [
        ("\t", "1.200", "1.200,5", None),
        ("\t", "1.200", "2,5", None),
        ("\t", "1,200", "2,5", [1.2, 2.5]),
        ("\t", "1,200", "2.5", [1200, 2.5]),
        ("\t", "1,200", "3", None),
        ("\t", "1.200", "3", [1.2, 3]),
        ("\t", "1.5", "2,5", [1.5, 2.5]),
        (";", "1.200", "3", None),
        (";", "1.200", "2.5", [1.2, 2.5]),
        (";", "1,200", "3", [1.2, 3]),
        (";", "1,200", "2.5", [1200, 2.5]),
        (",", "1,200", "1,000,000", [1200, 1e6]),
    ],
)
def test_the_decimal_mark_is_settled_once_for_the_whole_source(separator, first, second, numbers):
    expected = pytest.approx(np.mean(numbers)) if numbers else "ambiguous"
    for parts in ([[first, second]], [[first], [second]], [[second], [first]]):
        assert outcome(files(separator, *parts)) == expected


def test_a_late_comma_in_a_long_file():
    Path("t.tsv").write_text("a\tb\n" + "1.200\t1\n" * 600_000 + "1.200,5\t1\n" * 10)
    assert outcome("t.tsv") == "ambiguous"
    assert outcome(pf.File("t.tsv", decimal=",")) == pytest.approx(1200 + 5 / 600_010, abs=1e-9)


def test_a_stated_mark_is_kept_to():
    assert outcome(files(";", ["1.200", "3"], decimal=".")) == 2.1
    assert outcome(files(",", ["1,200", "3"], decimal=".")) == 601.5
    assert "'1.5' is not a finite number" in str(outcome(files(";", ["1.5", "3"], decimal=",")))


def test_where_the_rest_cannot_be_seen_commas_are_refused():
    frame = pd.DataFrame({"a": ["1.200", "2,5"]})
    for data in (dd.from_pandas(frame, 2), iter([frame[:1], frame[1:]])):
        assert "Convert the column" in str(outcome(data))


def test_a_sheets_own_numbers_are_never_in_doubt():
    pd.DataFrame({"a": [1.234, "2,5"]}).to_excel("t.xlsx")
    assert outcome("t.xlsx") == pytest.approx(1.867)


MATRIX = pd.DataFrame([[2, 0.5, -0.25], [0.5, 1, 0.125], [-0.25, 0.125, 3]], list("xyz"), list("xyz"))
TRIANGLE = "2\n.5 1\n-.25 .125 3\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (MATRIX.to_csv(), {}),
        (MATRIX.to_csv(index=False), {}),
        (MATRIX.iloc[::-1].to_csv(), {}),
        ("Covariances\n\n" + MATRIX.to_csv(sep=";", decimal=","), {}),
        (MATRIX.where(np.tri(3) > 0).to_csv(sep="\t"), {}),
        (MATRIX.where(np.tri(3).T > 0).to_csv(), {}),
        (MATRIX.to_string(), {}),
        ("x y z\n" + TRIANGLE, {}),
        ("x 2\ny .5 1\nz -.25 .125 3\n", {}),
        (TRIANGLE, {"columns": list("xyz")}),
        (None, {}),
    ],
)
def test_a_covariance_matrix_in_a_file(text, options):
    if text is None:
        MATRIX.to_excel(name := "c.xlsx")
    else:
        Path(name := "c.txt").write_text(text)
    fitted = pf.fit_ggm([list("zyx")], covariance=pf.File(name, **options))
    assert fitted.covariance.loc[list("xyz"), list("xyz")].to_numpy() == pytest.approx(MATRIX.to_numpy())


def test_the_number_of_rows_above_the_names_and_broken_matrices():
    Path("c.txt").write_text("120\nx y z\n" + TRIANGLE)
    assert pf.fit_ggm([("x", "y")], covariance="c.txt").n_rows == 120
    for text, message in [
        ("2\n.5\n-.25 .125 3\n", "does not end in"),
        ("x y z\nx 2\ny .5 1\nw -.25 .125 3\n", "do not fit"),
    ]:
        Path("c.txt").write_text(text)
        with pytest.raises(pf.PgmfitError, match=message):
            pf.fit_ggm([("x", "y")], covariance="c.txt")

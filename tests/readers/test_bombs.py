"""No small file may take much memory before it is read or refused. The benchmark has the times."""

import gzip
import sys
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracles import python


def packed(start, filler, megabytes):
    return gzip.compress(start) + gzip.compress(filler * (2**20 // len(filler))) * megabytes


def stray_cell(name, sheet):
    book = openpyxl.Workbook()
    book.active.append(["a"])
    book.active.append(["x"])
    book.create_sheet("notes")["A1"] = "title"
    book.worksheets[sheet]["CL1048576"] = "oops"
    book.save(name)


def implied(parents):
    names = [f"v{i}" for i in range(parents)]
    text = "".join(
        f"variable {n} {{ type discrete [2] {{a, b}}; }} probability ({n}) {{ table .5 .5; }}" for n in names
    )
    return (
        f"{text} variable c {{ type discrete [2] {{a, b}}; }} probability (c | {', '.join(names)}) {{ default .5 .5; }}"
    )


def endless_parquet(name):
    table = pa.table({"a": pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), 2**24), ["x"])})
    with pq.ParquetWriter(name, table.schema, max_rows_per_page=2**24) as writer:
        for _ in range(70):
            writer.write_table(table, 2**24)


BOMBS = {
    "line.csv.gz": (lambda: packed(b"", b"a", 3000), "line of more than"),
    "late-line.csv.gz": (lambda: packed(b"a\n" + b"x\n" * 1000, b"a", 3000), "line of more than"),
    "quote.csv.gz": (lambda: packed(b'a\nx\n"', b"x\n", 3000), "quote on line 3"),
    "blank.csv.gz": (lambda: packed(b"a\nx\n", b"\n", 3000), "unpacks to more"),
    "columns.csv": (lambda: b"a" + b"," * 3_000_000 + b"\nx\n", "columns"),
    "sparse.arff": (
        lambda: (
            b"@relation r\n"
            + b"".join(b"@attribute a%d real\n" % i for i in range(9999))
            + b"@data\n"
            + b"{}\n" * 10**6
        ),
        "cells",
    ),
    "unused.xlsx": (lambda: stray_cell("unused.xlsx", 1), "read"),
    "used.xlsx": (lambda: stray_cell("used.xlsx", 0), "column CL and row 1,048,576"),
    "spaces.bif.gz": (lambda: packed(b"", b" ", 250), "unpacks to more"),
    "tags.xml.gz": (lambda: packed(b"<BIF>", b"<a/>", 250), "unpacks to more"),
    "fewer-tags.xml.gz": (lambda: packed(b"<BIF>", b"<a/>", 31), "elements"),
    "deep.xml": (lambda: b"<a>" * 10**6, "deep"),
    "deep.dsl": (lambda: b"net n {" + b"A = {" * 10**4 + b"};" * 10**4 + b"};", "deep"),
    "default.bif": (lambda: implied(23).encode(), "implies"),
    "smaller-default.bif": (lambda: implied(21).encode(), "read"),
    "list.net": (lambda: b'net { } node A { states = ("a" "b"); position = (' + b"1 " * 65_000 + b"); }", "read"),
}
SLOW_BOMBS = {
    "rows.csv.gz": (lambda: packed(b"a\n", b"x\n", 3000), "unpacks to more"),
    "rows.parquet": (lambda: endless_parquet("rows.parquet"), "unpacks to about"),
    "separators.csv.gz": (lambda: packed(b"a,b\nx,y\n", b",\n", 3000), "unpacks to more"),
    "aligned.txt.gz": (lambda: packed(b"a  b\n", b"x  y\n", 3000), "aligned"),
    "narrow.txt.gz": (lambda: packed(b"a  b\n", b"x y\n", 9), "read"),
    "ragged.csv.gz": (lambda: packed(b"a,b\nx,y\n", b" \n", 3000), "empty|unpacks"),
    "wide-blanks.csv.gz": (lambda: packed(b"a,b\nx,y\n", b",,\n", 3000), "empty|unpacks"),
    "semicolons.bif.gz": (lambda: packed(b"", b";", 31), "no variables"),
    "numbers.bif.gz": (
        lambda: (
            packed(b"variable a { type discrete [2] {a, b}; } probability (a) { table ", b".5 ", 31)
            + gzip.compress(b"}")
        ),
        "numbers",
    ),
    "comments.bif.gz": (lambda: packed(b"", b"/**/", 31), "no variables|comments"),
    "quotes.bif.gz": (lambda: packed(b"", b'""', 31), "Cannot read"),
    "nodes.bif": (lambda: b"".join(b"variable v%d{type discrete{a,b}}" % i for i in range(99_000)), "read"),
}
SCRIPT = """
import re, sys, time, pgmfit as pf
name, start = sys.argv[1], time.perf_counter()
try:
    is_network = re.search(r"[.](bif|xml|dsl|net)", name)
    pf.load_bn(name) if is_network else pf.fit(pf.make_bn([], states={"a": ["x"]}), name)
    print("read")
except pf.PgmfitError as error:
    print(error)
print(time.perf_counter() - start, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def tried(name, make):
    """The message, the seconds and the peak megabytes."""
    if (content := make()) is not None:
        Path(name).write_bytes(content)
    assert Path(name).stat().st_size < 5e6
    result = python("-c", SCRIPT, name)
    assert result.returncode == 0, result.stderr
    *message, figures = result.stdout.splitlines()
    return " ".join(message), *map(float, figures.split())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_is_read_or_refused_within_a_gigabyte(name):
    message, _, megabytes = tried(name, BOMBS[name][0])
    assert (BOMBS[name][1] in message, megabytes < 1000) == (True, True), message

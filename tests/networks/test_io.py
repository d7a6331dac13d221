import gzip
import os
import re
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from oracles import NETWORKS, corpus, corpus_text, difference, network, parents_of, python, random_network, states_of

import pgmfit as pf

FORMATS = ["bif", "bifxml", "xmlbif", "net", "dsl", "xdsl"]


HEAD = "variable A { type discrete [2] { lo, hi }; }\nvariable B { type discrete [2] { no, yes }; }\n"


ROOT = "probability ( A ) { table 0.2, 0.8; }\n"


CHILD = "probability ( B | A ) {\n(lo) 0.1, 0.9;\n(hi) 0.3, 0.7;\n}\n"


GOOD = HEAD + ROOT + CHILD


def load(text, name="n.bif", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return pf.load_bn(name)


def assert_is_the_example(bn):
    root, child = states_of(bn)
    assert pf.cpt(bn, root).to_numpy().tolist() == [[0.2, 0.8]]
    assert pf.cpt(bn, child).to_numpy().tolist() == [[0.1, 0.9], [0.3, 0.7]]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (GOOD.replace("\n", "\r\n"), ["lo", "hi"]),
        (
            GOOD.replace(" ", "").replace("variable", "variable ").replace("type", "type ").replace("e0", "e 0"),
            ["lo", "hi"],
        ),
        (f"/* a {{ comment */ // another\n{GOOD}// end", ["lo", "hi"]),
        (GOOD.replace("variable", "VARIABLE").replace("table", "Table"), ["lo", "hi"]),
        (HEAD + ROOT + "probability(B|A){default .3 7e-1; (lo) .1 .9;}", ["lo", "hi"]),
        (HEAD + ROOT + "probability(B|A){(hi) .3 .7; property x = 1; (lo) .1 .9}", ["lo", "hi"]),
        (HEAD + ROOT + 'probability ( "B" "A" ) { table 0.1 0.3 0.9 0.7 ; }', ["lo", "hi"]),
        (GOOD.replace("{ table", '{\n property see http://x.org/*;\n property "a; C:\\";\n table'), ["lo", "hi"]),
        (ROOT + CHILD + HEAD, ["lo", "hi"]),
        (GOOD.replace("lo", "very low"), ["very low", "hi"]),
        (GOOD.replace("lo", "(0_5]").replace("hi", ">=5"), ["(0_5]", ">=5"]),
        (GOOD.replace("lo", '"a; // }"').replace("hi", "table"), ["a; // }", "table"]),
        (GOOD.replace("lo", "1").replace("hi", "0"), ["1", "0"]),
        (GOOD.replace("lo", "x1").replace("hi", "été"), ["x1", "été"]),
    ],
)
def test_other_spellings_of_bif(text, labels):
    bn = load(text)
    assert_is_the_example(bn)
    assert states_of(bn)["A"] == labels


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert states_of(load(GOOD.replace("lo", "été"), encoding=encoding))["A"] == ["été", "hi"]


def test_files_as_other_tools_write_them():
    hugin = """class demo { inputs = (); outputs = (); HR_Grid = "10";
        discrete node A { label = "first; node"; position = (1 2); states = ("very low" "<5"); } % remark
        node B { states = ("no" "yes"); }
        potential (A |) { data = ( 0.2 0.8 ); experience = 10; }
        potential (B | A) { data = (( 0.1 0.9 ) % A=lo
        ( 0.3 0.7 )); } }"""
    assert_is_the_example(load(hugin, "n.net"))
    genie = """<smile id="demo"><nodes>
        <cpt id="A"><state id="a"/><state id="b"/><probabilities>0.2 0.8</probabilities></cpt>
        <cpt id="B"><state id="x"/><state id="y"/><state id="z"/><probabilities>1 0 0</probabilities></cpt>
        <deterministic id="C"><state id="n"/><state id="y"/><parents>A B</parents>
        <resultingstates>n y n n n n</resultingstates></deterministic></nodes></smile>"""
    table = pf.cpt(load(genie, "n.xdsl"), "C")
    assert table["y"].idxmax() == ("a", "y")
    assert table["y"].sum() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "probability(A|B){default .2 .8;}" + CHILD, "A -> B -> A"),
        (GOOD.replace("(hi)", "(lo)"), r"Line 6.*\(lo\) of 'B' is given twice"),
        (GOOD.replace("0.9", "0.9, 0.4"), "Line 5.*3 numbers"),
        (GOOD.replace("(hi) 0.3, 0.7;", ""), r"'B' has no row for \(hi\)"),
        (GOOD.replace("0.2, 0.8", "-0.2, 1.2"), "A include -0.2"),
        (GOOD.replace("0.3,", "nan,"), r"B \| A=hi include nan"),
        (GOOD.replace("0.3,", "O.3,"), r"B \| A=hi include 'O.3'"),
        (GOOD.replace("0.2, 0.8", "20, 80"), "sum to 100"),
        (GOOD.replace("0.2, 0.8", "0.2, 0.79"), "sum to 0.99"),
        (HEAD + ROOT, "'B' has no table"),
        (GOOD[:-12], "Line 4.*never closed"),
        (GOOD + "probability ( C", "Line 8.*Cannot read"),
        (GOOD + ROOT, "'A' has two tables"),
        (GOOD.replace("(hi)", "(high)"), "'high'.*'lo', 'hi'"),
        (GOOD.replace("[2]", "[3]"), "declares 3 states"),
        (GOOD.replace("B | A", "B | Z"), "parent 'Z'"),
        (GOOD.replace("no, yes", "no, no"), "'no' twice"),
        (HEAD + GOOD, "declared twice"),
        ("", "no variables"),
    ],
)
def test_broken_files_are_refused_by_name(text, message):
    with pytest.raises(pf.PgmfitError, match=message):
        load(text)


def test_rounded_rows_tiny_values_templates_and_long_tables():
    third = load("variable A { type discrete [3] { a, b, c }; } probability (A) { table .3333, .3333, .3333; }")
    assert pf.cpt(third, "A").to_numpy()[0] == pytest.approx([1 / 3] * 3, abs=1e-15)
    assert pf.cpt(load(GOOD.replace("0.2, 0.8", "1e-50, 1")), "A").iloc[0, 0] == 1e-50
    template = load(HEAD + "probability ( B | A ) { }")
    assert parents_of(template)["B"] == ["A"]
    assert (pf.cpt(template, "B") == 0.5).all().all()
    wide = "".join(f"variable V{i} {{ type discrete [2] {{ a, b }}; }}" for i in range(17))
    wide += "".join(f"probability (V{i}) {{ table .5 .5; }}" for i in range(16))
    wide += f"probability (V16 {' '.join(f'V{i}' for i in range(16))}) {{ table {'.25 ' * 2**16} {'.75 ' * 2**16}; }}"
    assert (pf.cpt(load(wide), "V16")["b"] == 0.75).all()


def test_paths(tmp_path, monkeypatch):
    path = tmp_path / "réseau 網.BIF.GZ"
    path.write_bytes(gzip.compress(GOOD.encode()))
    assert_is_the_example(pf.load_bn(path))
    Path("folder.bif").mkdir()
    Path("plain.bif.gz").write_text(GOOD)
    for name, message in [
        ("folder.bif", "directory"),
        ("no.bif", "No such"),
        ("a.pkl", "must end"),
        ("plain.bif.gz", "inflate"),
    ]:
        with pytest.raises(pf.PgmfitError, match=message):
            pf.load_bn(name)
    monkeypatch.setattr("pgmfit.networks.io.MAX_NETWORK_FILE_BYTES", 50)
    with pytest.raises(pf.PgmfitError, match="limit"):
        pf.load_bn(path)


@pytest.mark.parametrize("name", NETWORKS)
def test_published_networks_keep_their_names_and_digits(name):
    bn, text = pf.load_bn(corpus(f"networks/{name}.bif.gz")), corpus_text(name)
    declared = re.findall(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{ (.*) \};", text)
    assert list(states_of(bn).items()) == [(name, labels.split(", ")) for name, labels in declared]
    for child, parents, labels, row in re.findall(r"\( (\S+) \| ([^)]*) \) \{[^}]*\(([^)]*)\) ([^;]*);\s*\}", text)[
        :60
    ]:
        table, expected = pf.cpt(bn, child), np.array(row.split(", "), float)
        assert list(table.index.names) == parents.split(", ")
        key = tuple(labels.split(", "))
        assert table.loc[key if len(key) > 1 else key[0]].to_numpy() == pytest.approx(
            expected / expected.sum(), abs=1e-14
        )


def test_the_shared_spellings():
    accepted, refused = (sorted(corpus(f"bif-cases/{kind}").iterdir()) for kind in ("accept", "refuse"))
    assert (len(accepted), len(refused)) == (12, 10)
    for path in accepted:
        assert_is_the_example(pf.load_bn(path))
    for path in refused:
        with pytest.raises(pf.PgmfitError, match=r"\b[AB]\b"):
            pf.load_bn(path)


@pytest.mark.filterwarnings("ignore::pgmfit.PortabilityWarning")
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("extension", FORMATS)
def test_saving_round_trips_exactly_or_refuses(extension, seed):
    bn = random_network(np.random.default_rng(seed), awkward=seed % 3 > 0, zeros=0.2, least=1 if seed > 8 else 2)
    path = Path(f"n.{extension}{'.gz' * (seed % 2)}")
    path.write_text("old")
    if seed % 3 and extension in ("net", "dsl", "xdsl"):
        with pytest.raises(pf.PgmfitError, match=r"cannot hold the (name|state) .*\.bif"):
            pf.save_bn(bn, path)
        assert path.read_text() == "old"
    else:
        pf.save_bn(bn, path)
        back = pf.load_bn(path)
        assert (states_of(back), parents_of(back), difference(bn, back)) == (states_of(bn), parents_of(bn), 0)
    assert list(Path().iterdir()) == [path]


@pytest.mark.filterwarnings("ignore::pgmfit.PortabilityWarning")
@pytest.mark.parametrize("seed", range(30))
def test_bif_holds_any_text(seed):
    rng = np.random.default_rng(seed)
    letters = list(" \t\n\r\"'\\,;|(){}[]/*%<>=&#é網a1._-\x1c\u2028")
    words = list({"".join(rng.choice(letters, rng.integers(0, 4))): 0 for _ in range(60)})
    words[-2:] = map(str, pd.cut([1], [0, 1.5, 3]).categories)
    bn = random_network(rng, states={words[i]: words[-3 * i - 3 :][: 1 + i % 3] for i in range(5)})
    pf.save_bn(bn, "n.bif")
    back = pf.load_bn("n.bif")
    assert (list(states_of(back).items()), difference(bn, back)) == (list(states_of(bn).items()), 0)


@pytest.mark.parametrize("extension", ["bif", "bifxml", "net", "dsl", "xdsl"])
def test_exchange_with_pyagrum(extension):
    bn = random_network(np.random.default_rng(4), 7)
    gum.saveBN(bn, f"theirs.{extension}")
    assert difference(bn, pf.load_bn(f"theirs.{extension}")) < 1e-5
    if extension != "xdsl":  # pyAgrum reads GeNIe's tables with the parents reversed
        pf.save_bn(bn, f"ours.{extension}")
        assert difference(bn, gum.loadBN(f"ours.{extension}")) < 1e-7


def test_a_failed_write_keeps_the_old_file_and_its_mode(monkeypatch):
    path, bn = Path("n.bif"), network({"A": "xy"})
    path.write_text("old")
    path.chmod(0o600)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device")))
        with pytest.raises(pf.PgmfitError, match="No space"):
            pf.save_bn(bn, path)
    assert ([*Path().iterdir()], path.read_text()) == ([path], "old")
    pf.save_bn(bn, path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["n.bif", "n.bif.gz", "n.bifxml", "n.net", "n.dsl", "n.xdsl", "n.jgum", "n.bgum"])
def test_damaged_files_give_a_network_or_our_error(name):
    (gum.saveBN if "gum" in name else pf.save_bn)(random_network(np.random.default_rng(1), 4), name)
    script = """
        import pathlib, random, sys
        import pgmfit as pf
        path = pathlib.Path(sys.argv[1])
        good, refused = path.read_bytes(), 0
        for seed in range(500):
            rng, raw = random.Random(seed), bytearray(good)
            for _ in range(rng.randint(1, 3)):
                at, other = rng.randrange(len(raw) + 1), rng.randrange(len(good))
                new = [b"", bytes([rng.randrange(256)]), rng.choice(b'{}();,|"<>').to_bytes(), good[other : other + 40]]
                raw[at : at + rng.choice([0, 1, 1, 8, 60, 9999])] = rng.choice(new)
            path.write_bytes(raw)
            try:
                pf.sample(pf.load_bn(path), 1, engine="numpy")
            except pf.PgmfitError:
                refused += 1
        print(refused)
    """
    result = python("-c", textwrap.dedent(script), name)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 250

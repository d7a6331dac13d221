"""Network files as other tools write them, and as other tools must read ours."""

import gzip
import itertools
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pyagrum as gum
import pytest
from oracles import AWKWARD, corpus, difference, network, parents_of, python, random_network, states_of

import pgmfit as pf

A = [[0.3, 0.7]]
B = [[0.9, 0.1], [0.2, 0.8]]
DSL_A = "node A { TYPE = CPT; PARENTS = (); DEFINITION = { NAMESTATES = (y, n); PROBABILITIES = (0.3, 0.7); }; };"
DSL_B = (
    "node B { TYPE = CPT; PARENTS = (A); DEFINITION = { NAMESTATES = (y, n); PROBABILITIES = (.9, .1, .2, .8); }; };"
)
NET_NODES = 'net { } node A { states = ("y" "n"); } node B { states = ("y" "n"); }\n'
BIF = "variable A { type discrete [2] {y, n}; }\nprobability (A) { table 0.3, 0.7; }\n"
XDSL_A = '<cpt id="A"><state id="y"/><state id="n"/><probabilities>0.3 0.7</probabilities></cpt>'
XML_A = "<VARIABLE><NAME>A</NAME><OUTCOME>y</OUTCOME><OUTCOME>n</OUTCOME></VARIABLE>"


def load(name, text):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return pf.load_bn(name)


def assert_tables(bn, expected):
    assert list(states_of(bn)) == list(expected)
    for name, table in expected.items():
        assert pf.cpt(bn, name).to_numpy() == pytest.approx(np.array(table), abs=1e-15)


@pytest.mark.parametrize(
    ("name", "tables", "states"),
    [
        ("dsl_comment_drops_node.dsl", {"A": A, "B": B}, "yn"),
        ("cr_comment.bif", {"A": A, "B": B}, "yn"),
        ("latin2.xdsl", {"A": A}, ["mało", "dużo"]),
        ("hugin_ones.net", {"A": [[0.5, 0.5]], "B": [[0.75, 0.25], [0.5, 0.5]]}, "yn"),
        ("hugin_no_data.net", {"A": A, "B": [[0.5, 0.5]] * 2}, "yn"),
        ("hugin_empty_model.net", {"A": [[0.5, 0.5]]}, "yn"),
        ("hugin_numbered.net", {"N": [[0.2, 0.3, 0.5]]}, "012"),
        ("hugin_interval.net", {"T": [[0.4, 0.6]]}, ["[0;10[", "[10;20]"]),
        ("nested_network.bif", {"A": A}, "yn"),
        ("xmlbif_in.bif", {"A": A}, "yn"),
        ("xmlbif02.xml", {"A": A, "B": B}, "yn"),
        ("dsl_truthtable.dsl", {"A": A, "B": [[0, 1], [1, 0]]}, "yn"),
        ("noisymax.xdsl", {"A": A, "B": [[0.82, 0.18], [0.1, 0.9]]}, "yn"),
    ],
)
def test_the_shared_cases(name, tables, states):
    bn = pf.load_bn(corpus(f"file-cases/{name}"))
    assert_tables(bn, tables)
    assert next(iter(states_of(bn).values())) == list(states)


@pytest.mark.parametrize(
    ("name", "text", "tables"),
    [
        ("n.dsl", f"net n {{ {DSL_A} /# a #/ /* b */ // c\r submodel S {{ {DSL_B} }}; }};", {"A": A, "B": B}),
        ("n.dsl", f"net n {{ {DSL_A} OBSERVATION_COST = {{ node A {{ COSTS = (0); }}; }}; NUM = 1; }};", {"A": A}),
        ("n.net", NET_NODES + "potential (A) { data = (3 7); } potential (B | A) { }", {"A": A, "B": [[0.5] * 2] * 2}),
        ("n.bif", f"network n {{ property a = b;\n{BIF} }}".replace("\n", "\r"), {"A": A}),
        ("n.bif", f"<BIF><NETWORK>{XML_A}</NETWORK></BIF>".encode("utf-8-sig"), {"A": [[0.5, 0.5]]}),
        ("n.xdsl", f"<smile><nodes>{XDSL_A}</nodes></smile>".encode("utf-16"), {"A": A}),
    ],
)
def test_dialects(name, text, tables):
    assert_tables(load(name, text), tables)


def test_hugins_intervals_may_be_open():
    text = 'node T { states = ("" "" ""); subtype = interval; state_values = (-infinity 0 1.5 infinity); }'
    assert states_of(load("n.net", text)) == {"T": ["[-inf;0[", "[0;1.5[", "[1.5;inf["]}
    assert load("n.net", text.replace("infinity", "9")).variable("T").varType() == gum.VarType_DISCRETIZED


def test_noisy_max_against_enumeration():
    rng = np.random.default_rng(0)
    strengths, effects = [[2, 0, 1], [1, 0]], rng.dirichlet(np.ones(3), 6)
    nodes = "".join(
        f'<cpt id="{n}">{"".join(f"<state id={s!r}/>" for s in states)}<probabilities>{p}</probabilities></cpt>'
        for n, states, p in [("P", "abc", "1 0 0"), ("Q", "ab", "1 0")]
    )
    nodes += '<noisymax id="Y"><state id="bad"/><state id="mild"/><state id="none"/><parents>P Q</parents>'
    nodes += (
        f"<strengths>2 0 1 1 0</strengths><parameters>{' '.join(map(str, effects.ravel()))}</parameters></noisymax>"
    )
    expected = np.zeros((3, 2, 3))
    for p, q, i, j, leak in itertools.product(range(3), range(2), *[range(3)] * 3):
        chance = effects[strengths[0].index(p), i] * effects[3 + strengths[1].index(q), j] * effects[5, leak]
        expected[p, q, min(i, j, leak)] += chance
    bn = load("n.xdsl", f"<smile><nodes>{nodes}</nodes></smile>")
    assert pf.cpt(bn, "Y").to_numpy() == pytest.approx(expected.reshape(6, 3))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("n.dsl", f"net n {{\n{DSL_A}\nstray {DSL_B} }};", "Line 3.*stray node B"),
        ("n.dsl", f"net n {{ {DSL_A.replace('PARENTS = ();', 'PARENTS = ()')} }};", "Line 1.*PARENTS"),
        ("n.dsl", f"net n {{ SCREEN = {{ {DSL_A} }}; }};", "node A"),
        ("n.dsl", f"net n {{ {DSL_A} }};\n/* {DSL_B}", "Line 2.*never closed"),
        ("n.dsl", f"/* a\r\n */ net n {{ {DSL_A} }};\r/* b\r\n\n{DSL_B}\n", "Line 3.*never closed"),
        ("n.dsl", f"net n {{ {DSL_A.replace('CPT', 'LIST')} }};", "TYPE = LIST"),
        ("n.net", NET_NODES + "potential (A) { date = (0.3 0.7); }", "Line 2.*'date'"),
        ("n.net", NET_NODES + "potential (A) { experience = 1 data = (0.3 0.7); }", "Line 2.*Cannot read"),
        ("n.net", NET_NODES + "potential (A) { data = (0 0); }", "sum to 0"),
        ("n.net", NET_NODES + "potential (A) { model_data = (Binomial(1, 0.5)); }", "formula"),
        ("n.net", NET_NODES + "decision D { }", "Line 2.*decision"),
        ("n.net", "oops;\n" + NET_NODES, "Line 1.*oops"),
        ("n.bif", BIF.replace("; }", "; oops; }", 1), "Line 1.*oops"),
        ("n.bif", "network n {\r oops }\n" + BIF, "Line 2.*oops"),
        ("n.bif", BIF.replace("{ table", "{ property x\n table"), "Line 2.*property"),
        ("n.bif", BIF.replace("y, n", "y/* */es, n"), "one name"),
        ("n.xml", f"<BIF><NETWORK>\n{XML_A}\n<DEFINTION/></NETWORK></BIF>", "Line 3.*<defintion>"),
        ("n.xml", f"<BIF><NETWORK>{XML_A} oops</NETWORK></BIF>", "oops"),
        ("n.xml", '<!DOCTYPE a [<!ENTITY b "c">]><BIF/>', "entity"),
        ("n.xdsl", f"<smile><nodes>{XDSL_A.replace('<prob', '<parent>A</parent><prob')}</nodes></smile>", "<parent>"),
        ("n.xdsl", '<smile><nodes><decision id="D"/></nodes></smile>', "decision"),
        ("n.jgum", '{"type": "ID", "nodes": []}', "not a Bayesian network"),
        ("n.jgum", '{"type": "BN", "nodes": ["a[0:1:999999999]"]}', "Cannot read the variable"),
        ("n.dne", "", "Netica.*xdsl"),
        ("n.net", "// ~->[DNET-1]->~\nbnet n { };", "Netica"),
        ("n.rda", "", r"R file.*write\.bif"),
    ],
)
def test_text_that_is_not_understood_is_never_passed_over(name, text, message):
    with pytest.raises(pf.PgmfitError, match=message):
        load(name, text)


@pytest.mark.parametrize("largest", [0, 2**17])
@pytest.mark.parametrize("suffix", ["bifxml", "jgum", "bgum", "jgum.gz"])
def test_pyagrums_own_files_keep_their_variables_and_tables(suffix, largest, monkeypatch):
    monkeypatch.setattr("pgmfit.networks.io._PYAGRUM_BYTES", largest)
    bn = gum.fastBN("age[0,18,65,100]->b{x|y}<-c[3];d{u|v|w}->b")
    bn.add(gum.LabelizedVariable("e", "", ["1", "0"]))
    bn.addArc("e", "b")
    bn = pf.randomize(bn, seed=1)
    gum.saveBN(bn, name := f"n.{suffix.removesuffix('.gz')}")
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    loaded = pf.load_bn(f"n.{suffix}")
    assert (states_of(loaded), parents_of(loaded)) == (states_of(bn), parents_of(bn))
    assert [loaded.variable(name).toFast() for name in ("age", "c")] == ["age[0,18,65,100]", "c[3]"]
    assert difference(loaded, bn) < (1e-5 if suffix == "bifxml" else 1e-15)


def test_pyagrum_reads_the_users_own_file(monkeypatch):
    opened, real = [], gum.loadBN
    monkeypatch.setattr(gum, "loadBN", lambda name: opened.append(name) or real(name))
    bn = load("mine.net", 'net { author = "us"; } node A { states = ("y" "n"); } potential (A) { data = (1e-50 1); }')
    assert (opened, bn.property("author"), pf.cpt(bn, "A").iloc[0, 0]) == (["mine.net"], "us", 1e-50)


@pytest.mark.parametrize("suffix", ["bif", "net", "bifxml"])
@pytest.mark.parametrize("word", [*AWKWARD, "type", "node", "data", "<20", "a.b", "1a"])
def test_pyagrum_reads_what_we_save_unless_we_said_otherwise(word, suffix):
    for bn in (network({word: "ab"}, tables={word: A}), network({"A": [word, "z"]}, tables={"A": A})):
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            try:
                pf.save_bn(bn, f"n.{suffix}")
            except pf.PgmfitError:
                assert suffix == "net"
                continue
        assert difference(bn, pf.load_bn(f"n.{suffix}")) == 0
        if said:
            assert said[0].category is pf.PortabilityWarning
            assert "pyAgrum and pgmpy read it from .bifxml" in str(said[0].message)
        else:
            assert difference(bn, gum.loadBN(f"n.{suffix}")) < 1e-7


@pytest.mark.parametrize("states", [["0", "1"], ["_a", "b"]])
def test_xdsl_gets_only_ids_that_genie_allows(states):
    with pytest.raises(pf.PgmfitError, match="cannot hold the state"):
        pf.save_bn(network({"A": states}), "n.xdsl")


FUZZ = r"""
import pathlib, random, re, sys
import pgmfit as pf
from oracles import difference, parents_of, states_of
path, comments = pathlib.Path(sys.argv[1]), sys.argv[3:]
good, bn, read = path.read_text(), pf.load_bn(path), 0
def check(text):
    global read
    path.write_bytes(text.encode())
    try:
        other = pf.load_bn(path)
    except pf.PgmfitError:
        return
    assert (states_of(other), parents_of(other), difference(bn, other)) == (states_of(bn), parents_of(bn), 0), text
    read += 1
rng = random.Random(0)
for at in range(len(good) + 1):
    if good.count('"', 0, at) % 2 == 0:  # inside quotes it would be no comment
        for comment in comments:
            check((good[:at] + comment + good[at:]).replace("\n", rng.choice(["\n", "\r", "\r\n"])))
print(read)
read = 0
for _ in range(30):
    blocks = re.findall(sys.argv[2], good, re.S | re.M)
    rng.shuffle(blocks)
    check(re.sub(sys.argv[2], lambda _: blocks.pop(), good, flags=re.S | re.M))
print(read)
"""


@pytest.mark.parametrize(
    ("name", "block", "comments"),
    [
        ("n.bif", r"^\w.*?^\}", ["// variable Z { ; }\n", '/* } "\n; */']),
        ("n.net", r"^\w.*?^\}", ['% node Z { ; "\n']),
        ("n.dsl", r"^ node.*?^ \};", ["// node Z { ; \n", "/* }; */", "/# { #/"]),
        ("n.bifxml", r"<(?:VARIABLE|DEFINITION).*?</(?:VARIABLE|DEFINITION)>", ["<!-- <GIVEN>n0</GIVEN>\n-->"]),
        ("n.xdsl", r"<cpt.*?</cpt>", ["<!-- </cpt> -->"]),
    ],
)
def test_comments_line_ends_and_order_change_nothing_or_are_refused(name, block, comments, monkeypatch):
    parents = {"n0": [], "n1": [], "n2": ["n0", "n1"]}
    bn = random_network(np.random.default_rng(1), states=dict.fromkeys(parents, ("yes", "no")), parents=parents)
    pf.save_bn(bn, name)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    result = python("-c", textwrap.dedent(FUZZ), name, block, *comments)
    assert (result.returncode, result.stderr) == (0, "")
    with_comments, reordered = map(int, result.stdout.split())
    assert (with_comments > 100, reordered) == (True, 30)

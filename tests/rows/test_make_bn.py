import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import parents_of

import pgmfit as pf


@pytest.mark.parametrize(
    "arcs",
    [
        [("A", "B"), ("C", "B"), ("C", "D")],
        "A->B<-C;C->D",
        " A -> B <- C \n C -> D ;",
        "[A][C][B|A:C][D|C]",
        nx.DiGraph([("A", "B"), ("C", "B"), ("C", "D")]),
        pd.DataFrame({"Child": ["B", "B", "D"], "Parent": ["A", "C", "C"]}),
        pd.DataFrame({"from": ["A", "C", "C"], "to": ["B", "B", "D"]}),
    ],
)
def test_make_bn_reads_every_form_of_arcs(arcs):
    bn = pf.make_bn(arcs, states=dict.fromkeys("ABCD", (1, 0)))
    assert parents_of(bn) == {"A": [], "B": ["A", "C"], "C": [], "D": ["C"]}
    assert bn.variable("A").labels() == ("1", "0")
    assert (pf.cpt(bn, "B") == 0.5).all().all()


@pytest.mark.parametrize(
    ("column", "states"),
    [
        (pd.Categorical(["high", "low"], ["low", "unused", "high"], ordered=True), ["low", "unused", "high"]),
        ([10, 9, 2, -1], ["-1", "2", "9", "10"]),
        (["10", "9", "2", "2.0"], ["2", "9", "10"]),
        ([0, 1, None, 1], ["0", "1"]),
        ([True, False], ["False", "True"]),
        (np.array([0.1, 0.2], np.float32), ["0.1", "0.2"]),
        (["None", "Mild", "NA", "?", "Severe"], ["Mild", "None", "Severe"]),
        (["yes", "Yes ", "yes.", "ｙｅｓ", "yes", "NO", "no", "no"], ["no", "yes"]),
        (["grade 10", "grade 2"], ["grade 2", "grade 10"]),
        (pd.cut([1, 7], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (["(100,200]", "[50,70]", "(-Inf,50)"], ["(-Inf,50)", "[50,70]", "(100,200]"]),
        (["Na", "K", "#N/A"], ["K", "Na"]),
        (["*", "**"], ["*", "**"]),
        (pd.to_datetime(["2007-01-01", "2007-01-02 06:00"], format="ISO8601"), ["2007-01-01", "2007-01-02 06:00:00"]),
        (["only", "only"], ["only"]),
    ],
)
@pytest.mark.parametrize("engine", ["pyagrum", "numpy"])
def test_states_come_from_the_data(column, states, engine):
    data = pd.DataFrame({"a b->c": column, 7: "x"})
    bn = pf.make_bn([(7, "a b->c")], data)
    assert list(bn.variable("a b->c").labels()) == states
    assert pf.fit(bn, data, engine=engine).counts("a b->c").to_numpy().sum() == pytest.approx(len(data))


@pytest.mark.parametrize(
    ("arcs", "data", "message"),
    [
        ("A->B->C->A", dict.fromkeys("ABC", (0, 1)), "A -> B -> C -> A"),
        ("A->A", {"A": [0, 1]}, "A -> A"),
        ("A", {"A": np.linspace(0, 1, 50)}, "bins=.*fit_clg"),
        ("A", {"A": [f"id{i}" for i in range(5000)]}, "identifier"),
        ("A", {"A": ["AA", "Aa", "aa"]}, "letter case"),
        ("A", {"A": ["1.1", "1.10"]}, "same number"),
        ("A", {"A": np.arange(200) % 60}, "bins=.*fit_clg"),
        ("A", {"A": pd.Series(["a\udc80"], dtype=object)}, "undecoded byte"),
        ("A", {"A": [None, None]}, "no values"),
        ("A->B", {"A": [0, 1]}, "no column for 'B'"),
        ("A->", {"A": [0, 1]}, "name is missing"),
        (nx.Graph([("A", "B")]), {"A": [0]}, "undirected"),
        (
            [(f"P{i}", "C") for i in range(40)],
            {n: [0, 1] for n in ["C", *map("P{}".format, range(40))]},
            "'C'.*2,199,023,255,552",
        ),
    ],
)
def test_make_bn_refuses(arcs, data, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.make_bn(arcs, pd.DataFrame(data))

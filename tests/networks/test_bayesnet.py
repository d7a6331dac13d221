"""The networks that pgmfit hands out."""

import copy
import io
import pickle
import textwrap

import numpy as np
import pyagrum as gum
import pytest
from matplotlib import pyplot
from oracles import banded_network, difference, parents_of, python, random_network, states_of

import pgmfit as pf

MAKERS = """
import copy, pickle, numpy as np, pgmfit as pf, pyagrum as gum
asia = pf.datasets.asia()
rows = pf.sample(asia, 100, seed=1)
pf.fit(asia, rows).save("fit.json")
makers = [
    lambda: pf.load_bn(pf.datasets.path("asia.bif")),
    lambda: pf.make_bn("smoke->lung->xray", rows),
    lambda: pf.randomize(asia, seed=1),
    lambda: pf.fit(asia, rows).bn,
    lambda: pf.load_fit("fit.json").bn,
    lambda: pf.Expert(asia, 1).bn,
    lambda: copy.deepcopy(asia),
    lambda: pickle.loads(pickle.dumps(asia)),
]
"""
USES = [
    ("make().cpt('lung')", "x.tolist()"),
    ("make().cpt('lung')[:]", "x.tolist()"),
    ("make().variable('lung')", "x.labels()"),
    ("make().variableFromName('lung')", "x.labels()"),
    ("make()['lung']", "x.labels()"),
    ("make().cpt('lung').variable(1)", "x.labels()"),
    ("make().cpt('lung').variablesSequence()", "x[1].labels()"),
    ("make().cpt('lung').sumOut('smoke') / 2", "str(x)"),
    ("-make().cpt('lung').extract({'smoke': 0})", "str(x)"),
    ("1 / (2 - make().cpt('lung') * 0.5 + make().cpt('xray').sumIn('xray'))", "str(x)"),
    ("abs(make().cpt('lung')).normalize().log2()", "str(x)"),
    ("gum.Tensor(make().cpt('lung'))", "str(x)"),
    ("gum.Tensor().add(make().variable('lung')).fillWith(1)", "str(x)"),
    ("gum.Tensor.uniformTensor(make().variable('lung'))", "str(x)"),
    ("gum.Instantiation(make().cpt('lung'))", "str(x)"),
    ("make().completeInstantiation()", "str(x)"),
    ("gum.LazyPropagation(make()).posterior('lung')", "str(x)"),
    ("gum.getPosterior(make(), target='lung')", "str(x)"),
    ("gum.ExactBNdistance(make(), make())", "round(x.compute()['hellinger'], 6)"),
    ("gum.BNDatabaseGenerator(make())", "(x.drawSamples(5), sorted(x.to_pandas()))[1]"),
    ("gum.MarkovBlanket(make(), 'lung')", "x.toDot()"),
    ("gum.BayesNetFragment(make())", "(x.installNode('lung'), x.variable('lung').labels())"),
]


def test_nothing_that_points_into_a_network_outlives_it():
    script = f"""
    import weakref
    for make_one in makers:
        for expression, use in {USES!r}:
            kept = []
            x = eval(expression, {{"gum": gum, "make": lambda: kept.append(make_one()) or kept[-1]}})
            expected = eval(use)
            alive = []
            def make():
                bn = make_one()
                alive.append(weakref.ref(bn))
                return bn
            x = eval(expression)
            litter = [gum.fastBN("p{{u|v|w}}->q->r") for _ in range(5)]
            assert all(ref() is not None for ref in alive), expression
            assert eval(use) == expected, expression
            del x
            assert all(ref() is None for ref in alive), expression
    print("done")
    """
    result = python("-c", MAKERS + textwrap.dedent(script))
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy, lambda bn: pickle.loads(pickle.dumps(bn))])
def test_copies_are_exact_and_independent(copier):
    states = {"A": ["1", "0"], "B": ["10", "2", "01"], "C": ["x", "y"], "gone": ["a", "b"]}
    source = random_network(
        np.random.default_rng(0), states=states, parents={"A": [], "B": [], "C": ["B", "A"], "gone": []}
    )
    source.add("age[0,18,65]")
    source.erase("gone")
    source.setProperty("author", "us")
    bn = pf.randomize(source, seed=1)
    bn.cpt("age").fillWith([3, 4])  # a table that is still being edited
    other = copier(bn)
    assert isinstance(other, gum.BayesNet)
    assert type(other) is type(bn)
    assert (list(other), states_of(other), parents_of(other)) == (list(bn), states_of(bn), parents_of(bn))
    assert (difference(bn, other), other.property("author")) == (0, "us")
    assert other.variable("age").varType() == gum.VarType_DISCRETIZED
    other.cpt("A").fillWith([1, 0])
    assert difference(bn, other) > 0
    assert copier(type(bn)()).size() == 0


def test_it_shows_itself_the_same_every_time():
    asia = pf.datasets.asia()
    assert repr(asia) == "BayesNet of 8 nodes, 8 arcs, 18 parameters"
    assert asia._repr_png_() == pf.datasets.asia()._repr_png_()
    assert pyplot.imread(io.BytesIO(asia._repr_png_())).std() > 0.05
    assert not pyplot.get_fignums()
    assert pf.randomize(banded_network(0, 151), seed=1)._repr_png_() is None


def test_a_forked_worker_can_fit_after_its_parent():
    script = """
    import multiprocessing, pgmfit as pf, pyagrum as gum
    def work(n):
        asia = pf.datasets.asia()
        fitted = pf.fit(asia, pf.sample(asia, n, seed=1), prior=pf.Smoothing(1))
        return fitted.engine, round(pf.distance(asia, fitted).kl, 9), round(pf.kl(asia, fitted), 9)
    threads, expected = gum.getNumberOfThreads(), work(5000)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(work, (5000,)).get(30) == expected, expected[0], gum.getNumberOfThreads() == threads)
    """
    assert python("-c", textwrap.dedent(script)).stdout == "True pyagrum True\n"


@pytest.mark.parametrize(
    "call",
    [
        "pf.sample(bn, 5000, engine='pyagrum')",
        "pf.fit(bn, pf.sample(bn, 5000, engine='numpy'), engine='pyagrum')",
        "pf.fit(bn, pf.sample(bn, 5000, missing=0.3, engine='numpy'))",
    ],
)
def test_a_full_temporary_disk_is_named(call, tmp_path, monkeypatch):
    (folder := tmp_path / "small disk").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    script = f"""
    import resource, pgmfit as pf, pgmfit.readers.scan as spool
    bn, spool.MEMORY_BUDGET = pf.datasets.asia(), 0
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
    {call}
    """
    last = python("-B", "-c", textwrap.dedent(script)).stderr.splitlines()[-1]
    assert last.startswith(f"pgmfit.core.errors.PgmfitError: Cannot write a temporary file in {folder}")
    assert not list(folder.iterdir())

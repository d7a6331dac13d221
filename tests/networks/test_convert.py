import gc

import numpy as np
import pyagrum as gum
import pytest
from oracles import difference, joint, network, parents_of, random_network, states_of

import pgmfit as pf


def test_asia_is_the_published_network():
    asia = pf.datasets.asia()
    states, chances = joint(asia)
    assert asia.dim() == 18
    assert chances[states["dysp"] == "yes"].sum() == pytest.approx(0.4359706, abs=1e-9)
    assert pf.cpt(asia, "dysp")["yes"].to_dict() == {
        ("yes", "yes"): 0.9,
        ("yes", "no"): 0.8,
        ("no", "yes"): 0.7,
        ("no", "no"): 0.1,
    }


@pytest.mark.parametrize("seed", range(5))
def test_cpt_is_labelled_by_name_and_outlives_its_network(seed):
    bn = random_network(np.random.default_rng(seed), awkward=True)
    for name, parents in parents_of(bn).items():
        table = pf.cpt(gum.BayesNet(bn), name)
        gc.collect()
        assert list(table.columns) == states_of(bn)[name]
        assert list(table.index.names) == (parents or [None])
        for key, row in table.iterrows():
            labels = key if len(parents) > 1 else [key]
            given = {parent: states_of(bn)[parent].index(label) for parent, label in zip(parents, labels)}
            assert row.tolist() == list(bn.cpt(name)[given] if parents else bn.cpt(name).tolist())


def test_randomize_is_seeded_uniform_and_leaves_its_argument():
    bn = network({"A": [str(i) for i in range(2000)], "B": "xyz"}, {"B": ["A"]})
    first = pf.randomize(bn, seed=0)
    assert difference(first, pf.randomize(bn, seed=0)) == 0 < difference(first, pf.randomize(bn, seed=1))
    assert pf.cpt(first, "B").var().tolist() == pytest.approx([1 / 18] * 3, rel=0.1)
    assert (pf.cpt(bn, "B") == 1 / 3).all().all()


def test_gates_that_store_no_table():
    bn = network({"a": "01", "b": "01"})
    bn.addOR(gum.LabelizedVariable("or", "", 2))
    bn.addNoisyOR(gum.LabelizedVariable("noisy", "", 2), 0.1)
    bn.addArc("a", "or")
    bn.addArc("b", "or")
    bn.addWeightedArc(0, 3, 0.7)
    assert pf.cpt(bn, "or")["1"].tolist() == [0, 1, 1, 1]
    assert pf.cpt(bn, "noisy")["1"].tolist() == pytest.approx([0.1, 0.7])
    assert pf.kl(bn, pf.fit(bn, pf.sample(bn, 5000, seed=1))) < 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bn: pf.sample(bn, 2.5), "whole number"),
        (lambda bn: pf.sample(bn, 10**12), "limit"),
        (lambda bn: pf.sample(bn, 5, missing=20), "below 1, not 20"),
        (lambda bn: pf.sample(bn, 5, engine="pandas"), "'numpy'"),
        (lambda bn: pf.sample(bn, 5, seed="x"), "seed"),
        (lambda bn: pf.sample("asia.bif", 5), "load_bn"),
        (lambda bn: pf.sample(gum.BayesNet(), 5), "no variables"),
        (lambda bn: pf.sample(network({"A": "xy"}, tables={"A": [0, 0]}), 5), "A sum to 0"),
        (lambda bn: pf.sample(gum.fastBN("A[40000]"), 5), "40,000 states"),
        (lambda bn: pf.make_bn("a->b", states={"A": [1, 2]}), "Spell them the same"),
        (lambda bn: pf.cpt(bn, "Lung"), "no variable 'Lung'.*'lung'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(pf.PgmfitError, match=message):
        call(pf.datasets.asia())

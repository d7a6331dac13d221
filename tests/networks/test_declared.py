"""What a template declares is kept."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pyagrum as gum
import pytest
from shapes import table_of

import pgmfit as pf


def declaring(method, *arguments, card=2, weights=(), parents=(2, 2, 2)):
    bn = gum.BayesNet()
    getattr(bn, method)(gum.RangeVariable("y", "", 0, card - 1), *arguments)
    for i, own in enumerate(parents):
        bn.add(gum.RangeVariable(f"x{i}", "", 0, own - 1))
        bn.cpt(f"x{i}").fillWith(1 / own)
        bn.addWeightedArc(f"x{i}", "y", weights[i]) if weights else bn.addArc(f"x{i}", "y")
    return bn


def kind_of(bn):
    described = json.loads(bn.saveGUMstring())["cpt"]["y"]
    return described["name"] if isinstance(described, dict) else "table"


def by_pyagrum(bn):
    table = np.array(bn.cpt("y").tolist())
    return table.transpose(*range(table.ndim - 2, -1, -1), -1).reshape(-1, table.shape[-1])


def copies(fitted):
    fitted.save("fit.json")
    gum.saveBN(fitted.bn, "net.jgum")
    bn = fitted.bn
    return [bn, copy.copy(bn), pickle.loads(pickle.dumps(bn)), pf.load_fit("fit.json").bn, pf.load_bn("net.jgum")]


@pytest.mark.parametrize(
    ("method", "arguments", "card"),
    [
        *((f"add{name}", (), 2) for name in ("OR", "AND")),
        *((f"add{name}", (), 4) for name in ("MAX", "MIN", "SUM", "MEDIAN", "AMPLITUDE")),
        *(("addCOUNT", (0,), 4), ("addEXISTS", (0,), 2), ("addFORALL", (1,), 2)),
    ],
)
def test_an_aggregator_stays(method, arguments, card):
    bn = declaring(method, *arguments, card=card)
    fitted = pf.fit(bn, pf.sample(bn, 60, seed=1, missing=0.2))
    for other in (*copies(fitted), *fitted.draw(1), pf.randomize(bn), pf.fit(fitted, pf.sample(bn, 9)).bn):
        assert kind_of(other) == kind_of(bn)
        assert np.array_equal(by_pyagrum(other), by_pyagrum(bn))
    assert fitted.n_parameters == 3
    assert "aggregators" in repr(fitted)


def test_rows_may_not_contradict_an_aggregator():
    bn = declaring("addOR")
    rows = pf.sample(bn, 20, seed=1).astype(int)
    rows.loc[7] = {"y": 0, "x0": 0, "x1": 1, "x2": 0}
    with pytest.raises(pf.PgmfitError, match=r"'y' is '0' in row 7 of the data, but its aggregator.*x1=1"):
        pf.fit(bn, rows)
    with pytest.raises(pf.PgmfitError, match="probability 0 to row 7"):
        pf.fit(bn, rows.assign(x0=None))
    free = pf.fit(bn, rows, models={"y": None})
    assert (kind_of(free.bn), free.n_parameters) == ("table", 11)
    assert pf.fit(bn, rows.assign(set=np.where(rows.index == 7, "y", "")), forced="set").n_rows == 20


@pytest.mark.parametrize(
    ("method", "external", "weights", "kind"),
    [
        ("addNoisyORNet", 0.1, (0.5, 0.3, 0.8), "MultiDimNoisyORNet"),
        ("addNoisyOR", 0.1, (0.5, 0.3, 0.8), "MultiDimNoisyORNet"),
        ("addLogit", -1, (0.5, -1, 2), "MultiDimLogit"),
    ],
)
@pytest.mark.parametrize("parents", [(2, 2, 2), (2, 3, 2)])
def test_a_noisy_or_logit_node_is_fitted_as_such(method, external, weights, kind, parents):
    bn = declaring(method, external, weights=weights, parents=parents)
    assert table_of(bn) == pytest.approx(by_pyagrum(bn), abs=1e-15)
    fitted = pf.fit(bn, rows := pf.sample(bn, 20_000, seed=1))
    assert fitted.n_parameters == sum(parents) - 3 + 4
    assert table_of(fitted) == pytest.approx(table_of(bn), abs=0.03)
    assert method == "addNoisyOR" or fitted.parameters("y")["estimate"].tolist() == pytest.approx(
        [external, *weights], abs=0.08
    )
    for other in copies(fitted):
        assert kind_of(other) == kind
        assert by_pyagrum(other) == pytest.approx(table_of(fitted), abs=1e-14)
        assert np.array_equal(other.cpt("y").toarray(), other.cpt("y").tolist())
    assert {kind_of(other) for other in (*fitted.draw(1), pf.randomize(bn), pf.fit(bn, rows, fixed="y").bn)} == {kind}


def test_a_noisy_and_stays():
    bn = declaring("addNoisyAND", 0.1, weights=(0.5, 0.3, 0.8))
    fitted = pf.fit(bn, pf.sample(bn, 50, seed=1))
    assert (kind_of(fitted.bn), by_pyagrum(fitted.bn).tolist()) == (kind_of(bn), by_pyagrum(bn).tolist())


@pytest.mark.parametrize("parents", [2, 30])
def test_a_noisy_max_from_genie(parents):
    states, rng = '<state id="high"/><state id="low"/><state id="fine"/>', np.random.default_rng(0)
    effects = rng.dirichlet([1, 1, parents], 2 * parents + 1)
    rows = [*(row for i in range(parents) for row in (effects[2 * i + 1], effects[2 * i + 2], [0, 0, 1])), effects[0]]
    nodes = "".join(f'<cpt id="x{i}">{states}<probabilities>.8 .1 .1</probabilities></cpt>' for i in range(parents))
    nodes += f'<noisymax id="y">{states}<parents>{" ".join(f"x{i}" for i in range(parents))}</parents>'
    nodes += f"<strengths>{'1 2 0 ' * parents}</strengths><parameters>{' '.join(map(str, np.ravel(rows)))}</parameters>"
    Path("n.xdsl").write_text(f"<smile><nodes>{nodes}</noisymax></nodes></smile>")
    bn = pf.load_bn("n.xdsl")
    fitted = pf.fit(bn, pf.sample(bn, 30_000, seed=1))
    found = fitted.parameters("y")
    assert found["term"][:4].tolist() == ["leak (y=low)", "leak (y=high)", "x0 (y=low)", "x0 (y=high)"]
    assert found["estimate"].to_numpy() == pytest.approx(effects[:, 1::-1].ravel(), abs=0.04)
    assert {pf.fit(other, pf.sample(bn, 9)).n_parameters for other in copies(fitted)} == {6 * parents + 2}


def test_a_table_that_was_edited_is_no_longer_declared():
    asia = pf.datasets.asia()
    rows = pf.sample(asia, 100, seed=1)
    bn = pf.fit(asia, rows, models={"dysp": pf.NoisyOr()}).bn
    assert pf.fit(bn, rows).n_parameters == 17
    bn.cpt("dysp")[:] = asia.cpt("dysp")[:]
    assert (pf.fit(bn, rows).n_parameters, table_of(bn, "dysp").tolist()) == (18, table_of(asia, "dysp").tolist())


def test_a_chain_that_was_edited_is_read_as_it_stands():
    names = [f"x{i}" for i in range(15)]
    states = {name: ["yes", "no"] for name in [*names, "y", "y (part 1)"]}
    bn = pf.make_bn([(name, "y") for name in names], states=states, models={"y": pf.NoisyOr()})
    assert set(pf.sample(bn, 1)) == set(states) == bn.names() - {"y (part 2)"}
    bn.cpt("y").fillWith(0.5)
    assert set(pf.sample(bn, 1)) == bn.names()


def test_make_bn_takes_only_noisy_nodes():
    for models, message in (({"y": pf.Logistic()}, "Give other models to fit"), ({"z": pf.NoisyOr()}, "'z'")):
        with pytest.raises(pf.PgmfitError, match=message):
            pf.make_bn("x->y", states=dict.fromkeys("xy", (0, 1)), models=models)

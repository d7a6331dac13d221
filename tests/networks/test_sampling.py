import tempfile

import numpy as np
import pyagrum as gum
import pytest
from oracles import consistent, difference, joint, network, random_network, states_of
from scipy.stats import chisquare

import pgmfit as pf

SAMPLERS = ["pyagrum", "numpy"]


@pytest.mark.parametrize("engine", SAMPLERS)
@pytest.mark.parametrize("seed", range(4))
def test_samples_follow_the_joint(engine, seed):
    bn = random_network(np.random.default_rng(seed), 4, awkward=True, zeros=0.2, most=5, least=1)
    data = pf.sample(bn, 40_000, seed=seed, engine=engine)
    assert {name: list(column.cat.categories) for name, column in data.items()} == states_of(bn)
    assert list(data) == list(states_of(bn))
    states, chances = joint(bn)
    distinct = data.value_counts().reset_index(name="n")
    counts = distinct["n"].to_numpy() @ consistent(states, distinct)
    assert not counts[chances == 0].any()
    assert chisquare(counts[chances > 0], 40_000 * chances[chances > 0]).pvalue > 1e-4


def test_many_states_and_large_tables_are_sampled_right():
    labels = [f"s{i}" for i in range(300)]
    bn = network({"A": labels, "B": labels}, {"B": ["A"]}, {"B": np.roll(np.eye(300), 1, axis=1)})
    data = pf.sample(bn, 20_000, seed=0, engine="numpy")
    assert ((data["A"].cat.codes + 1) % 300 == data["B"].cat.codes).all()
    assert data["A"].nunique() == 300


@pytest.mark.parametrize("size", [32, 64, 128, 256, 2**13, 2**14])
def test_tables_at_the_edges_of_integer_types_are_sampled_right(size):
    labels = [f"s{i}" for i in range(size)]
    bn = network({"A": labels, "B": "xy"}, {"B": ["A"]}, {"B": np.eye(2)[np.arange(size) % 2]})
    data = pf.sample(bn, 50_000, seed=0, engine="numpy")
    assert (data["A"].cat.codes % 2 == data["B"].cat.codes).all()
    assert pf.fit(bn, data, engine="numpy").counts("B").to_numpy()[1::2, 0].sum() == 0


@pytest.mark.parametrize("engine", SAMPLERS)
def test_seed_zero_repeats_and_other_seeds_differ(engine):
    first, again, other = (pf.sample(pf.datasets.asia(), 500, seed=seed, engine=engine) for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)
    assert pf.sample(pf.datasets.asia(), 0, engine=engine).shape == (0, 8)


def test_results_do_not_depend_on_the_number_of_cores(monkeypatch):
    results = []
    for cores in (1, 3):
        monkeypatch.setattr("pgmfit.core.threads.workers", lambda cores=cores: cores)
        data = pf.sample(pf.datasets.asia(), 200_000, seed=5)
        results.append((data, pf.fit(pf.datasets.asia(), data, weights=pf.Cases(np.linspace(0, 1, len(data))))))
    assert results[0][0].equals(results[1][0])
    assert difference(results[0][1], results[1][1]) == 0


def test_missing_empties_that_share_of_cells():
    assert pf.sample(pf.datasets.asia(), 20_000, seed=1, missing=0.2).isna().mean().tolist() == pytest.approx(
        [0.2] * 8, abs=0.01
    )


@pytest.mark.parametrize("engine", SAMPLERS)
def test_other_kinds_of_variable_and_holes_in_the_ids(engine):
    bn = gum.fastBN("gone->A[1,2.5,4]->B{1|5|7}->C[3]")
    bn.erase("gone")
    bn = pf.randomize(bn, seed=1)
    data = pf.sample(bn, 300, seed=1, engine=engine)
    assert set(data["A"]) == set(bn.variable("A").labels())
    fitted = pf.fit(bn, data, engine=engine)
    assert fitted.bn.variable("A").varType() == gum.VarType_DISCRETIZED
    assert fitted.counts("C").to_numpy().sum() == 300


def test_the_users_own_pyagrum_seed_still_decides_their_draws():
    draws = []
    for users, ours in [(1, 1), (1, 2), (2, 1)]:
        gum.initRandom(users)
        pf.sample(pf.datasets.asia(), 5, seed=ours, engine="pyagrum")
        draws.append(gum.randomProba())
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize("folder", ["plain", "Jürgen"])
def test_no_call_leaves_a_temp_file(folder, tmp_path, monkeypatch):
    (folder := tmp_path / folder).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    asia = pf.datasets.asia()
    data = pf.sample(asia, 100, seed=1, engine="pyagrum")
    pf.fit(asia, data, engine="pyagrum")
    with pytest.raises(pf.PgmfitError):
        pf.fit(asia, data.assign(tub="maybe"), engine="pyagrum")
    assert not list(folder.iterdir())

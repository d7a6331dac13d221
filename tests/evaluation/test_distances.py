import math

import numpy as np
import pytest
from oracles import NETWORKS, corpus, five_distances, network, parents_of, random_network, states_of

import pgmfit as pf


def coin(*chances):
    return network({"A": "xy"}, tables={"A": chances})


def random_pair(seed, n=5, zeros=0.0, **options):
    rng = np.random.default_rng(seed)
    p = random_network(rng, n, zeros=zeros, **options)
    return p, random_network(rng, states=states_of(p), parents=parents_of(p) if seed % 2 else None, zeros=zeros / 2)


@pytest.mark.parametrize("engine", ["pyagrum", "numpy"])
def test_known_values(engine):
    assert pf.distance(coin(0.5, 0.5), coin(0.25, 0.75), engine=engine).kl == pytest.approx(0.2075187, abs=1e-7)
    lopsided = pf.distance(coin(0.5, 0.5), coin(1, 0), engine=engine)
    assert (lopsided.kl, lopsided.kl_reverse) == (math.inf, pytest.approx(1))
    apart = pf.distance(coin(0, 1), coin(1, 0), engine=engine)
    assert (apart.hellinger, apart.bhattacharyya, apart.jensen_shannon) == pytest.approx((2**0.5, math.inf, 1))
    assert pf.kl(coin(0.5, 0.5), coin(0.25, 0.75), base=math.e) == pytest.approx(0.2075187 * math.log(2))


@pytest.mark.parametrize("seed", range(40))
def test_all_five_measures_agree_with_enumeration(seed):
    p, q = random_pair(seed, zeros=0.1 * (seed % 3), awkward=seed % 5 == 0, least=1 if seed % 7 == 0 else 2)
    expected = five_distances(p, q)
    for engine in ("pyagrum", "numpy"):
        found = pf.distance(p, q, engine=engine)
        assert {name: getattr(found, name) for name in expected} == pytest.approx(expected, abs=1e-12)
        assert found.standard_errors == {}
        assert vars(pf.distance(p, p, engine=engine)) == dict.fromkeys(expected, 0) | {"standard_errors": {}}
    assert pf.kl(p, q) == pytest.approx(expected["kl"], abs=1e-12)
    assert pf.kl_by_node(p, q).sum() == pytest.approx(expected["kl"], abs=1e-12)


def test_nearly_equal_networks_keep_their_digits():
    assert pf.kl(coin(0.5, 0.5), coin(0.5 + 2**-35, 0.5 - 2**-35), base=math.e) == pytest.approx(
        2**-69, rel=1e-9, abs=0
    )
    forward = network({"A": "xy", "B": "xy"}, {"B": ["A"]}, {"A": [0.2, 0.8], "B": [0.5, 0.5, 0.125, 0.875]})
    backward = network({"A": "xy", "B": "xy"}, {"A": ["B"]}, {"B": [0.2, 0.8], "A": [0.5, 0.5, 0.125, 0.875]})
    assert 0 <= pf.kl(forward, backward) < 1e-15


@pytest.mark.parametrize("extra_parent", [False, True])
def test_infinity_is_decided_exactly(extra_parent):
    states, parents = dict.fromkeys("ABCD", "xy"), {"B": ["A"], "C": ["B"], "D": ["C"]}
    rare = {"A": [1e-200, 1], "B": [1e-200, 1, 0, 1], "C": [1e-200, 1, 0, 1]}
    zero = {"D": [1, 0] * (1 + extra_parent) + [0.5, 0.5] * (1 + extra_parent)}
    q = network(states, parents | {"D": ["C", "A"][: 1 + extra_parent]}, rare | zero)
    assert np.isinf(pf.kl_by_node(network(states, parents, rare), q)).to_dict() == {
        "A": False,
        "B": False,
        "C": False,
        "D": True,
    }
    assert pf.distance(network(states, parents, rare), q).kl == math.inf
    assert pf.kl(network(states, parents, rare | {"A": [0, 1]}), q) == pytest.approx(0, abs=1e-15)


def test_estimates_fall_within_their_errors_at_the_expected_rate(monkeypatch):
    monkeypatch.setattr("pgmfit.evaluation.distances._ENUMERATED", 0)
    monkeypatch.setattr("pgmfit.evaluation.monte_carlo.SAMPLES", 3000)
    monkeypatch.setattr("pgmfit.inference.plan.MAX_INFERENCE_CELLS", 0)
    monkeypatch.setattr("pgmfit.inference.marginals.MAX_INFERENCE_CELLS", 0)
    deviations = []
    for seed in range(150):
        p, q = random_pair(1000 + seed, 7)
        found, expected = pf.distance(p, q, engine="numpy", seed=seed), five_distances(p, q)
        deviations.append([(getattr(found, name) - expected[name]) / found.standard_errors[name] for name in expected])
    within = (np.abs(deviations) < 1.96).mean(axis=0)
    assert ((within > 0.89) & (within < 0.995)).all(), within
    assert repr(found).count("(estimate)") == 5
    assert found == pf.distance(p, q, engine="numpy", seed=seed)
    with pytest.raises(pf.PgmfitError, match="use distance"):
        pf.kl(p, q)


@pytest.mark.parametrize("name", NETWORKS)
def test_kl_on_published_networks_agrees_with_sampling(name):
    truth = pf.load_bn(corpus(f"networks/{name}.bif.gz"))
    fitted = pf.fit(truth, pf.sample(truth, 300, seed=1), prior=pf.Smoothing(1))
    rows = pf.sample(truth, 20_000, seed=2)
    ratios = (pf.log_likelihood(truth, rows) - pf.log_likelihood(fitted, rows)) / math.log(2)
    assert pf.kl(truth, fitted) == pytest.approx(ratios.mean(), abs=4 * ratios.sem())


@pytest.mark.parametrize(("name", "estimated"), [("andes", set()), ("munin1", {"hellinger", "bhattacharyya"})])
def test_distance_estimates_only_what_it_must(name, estimated):
    truth = pf.load_bn(corpus(f"networks/{name}.bif.gz"))
    found = pf.distance(truth, pf.fit(truth, pf.sample(truth, 2000, seed=1)))
    assert set(found.standard_errors) == {"jensen_shannon", *estimated}
    assert 0 < 2 * found.bhattacharyya < found.kl * math.log(2)
    with pytest.raises(pf.PgmfitError, match="engine='numpy'"):
        pf.distance(truth, truth, engine="pyagrum")


def test_networks_must_match():
    with pytest.raises(pf.PgmfitError, match="only one of them has 'A', 'B'"):
        pf.kl(coin(0.5, 0.5), network({"B": "xy"}))
    with pytest.raises(pf.PgmfitError, match="'A' has the states 'x', 'y' in one network and 'x', 'z'"):
        pf.distance(coin(0.5, 0.5), network({"A": "xz"}))

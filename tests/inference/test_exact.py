import numpy as np
import pandas as pd
import pytest
from oracles import consistent, joint, network, parents_of, random_network, states_of

import pgmfit as pf


@pytest.mark.parametrize("seed", range(25))
def test_inference_agrees_with_the_enumerated_joint(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed % 5 == 0:
        monkeypatch.setattr("pgmfit.inference.plan.BATCH_CELLS", 300)
    bn = random_network(rng, 6, zeros=0.15 * (seed % 2), awkward=seed % 3 == 0, least=1 if seed % 7 == 0 else 2)
    data = pf.sample(bn, 60, seed=rng, missing=rng.uniform(0.1, 0.8)).set_axis(rng.permutation(60))
    states, chances = joint(bn)
    weighted = consistent(states, data) * chances
    scores = pf.log_likelihood(bn, data)
    assert scores.index.equals(data.index)
    assert scores.to_numpy() == pytest.approx(np.log(weighted.sum(axis=1)), abs=1e-12)

    filled = pf.impute(bn, data)
    assert consistent(states, filled) @ chances == pytest.approx(weighted.max(axis=1), rel=1e-12)
    assert filled.mask(data.isna()).equals(data)

    for target in data:
        others = consistent(states, data.drop(columns=target)) * chances
        for state, column in pf.predict_proba(bn, data, target).items():
            assert column.to_numpy() == pytest.approx(
                others @ (states[target] == state) / others.sum(axis=1), abs=1e-12
            )

    weights = rng.integers(0, 3, 60)
    counted = pf.fit(bn, data, weights=weights, fixed=list(data))
    expected = pd.Series(weights @ (weighted / weighted.sum(axis=1, keepdims=True)))
    for name, parents in parents_of(bn).items():
        by_cell = expected.groupby(
            [pd.Categorical(states[n], states_of(bn)[n]) for n in [*parents, name]], observed=False
        )
        assert counted.counts(name).to_numpy().ravel() == pytest.approx(by_cell.sum().to_numpy(), abs=1e-10)


def test_a_thousand_nodes_do_not_underflow():
    names = [f"n{i}" for i in range(1200)]
    bn = network({"hub": "ab"} | dict.fromkeys(names, "wxyz"), {name: ["hub"] for name in names})
    data = pd.DataFrame(dict.fromkeys(names, ("x", "y")))
    assert pf.log_likelihood(bn, data, hidden="hub").tolist() == pytest.approx([-1200 * np.log(4)] * 2)
    assert pf.predict_proba(bn, data, "hub").to_numpy() == pytest.approx(0.5)


def test_cost_follows_the_gaps_and_is_refused_past_the_limit():
    pairs = {f"c{i}_{j}": [f"r{i}", f"r{j}"] for i in range(30) for j in range(i)}
    bn = pf.randomize(network(dict.fromkeys([*(f"r{i}" for i in range(30)), *pairs], "ab"), pairs), seed=1)
    data = pf.sample(bn, 100, seed=1, missing=0.05)
    assert pf.fit(bn, data).converged
    data.iloc[40, :30] = None
    with pytest.raises(pf.PgmfitError, match=r"row 40 of the data.*limit"):
        pf.fit(bn, data)

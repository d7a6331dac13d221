import numpy as np
import pandas as pd
import pytest
from oracles import difference, network, parents_of, random_network, shuffled

import pgmfit as pf

ENGINES = ["pyagrum", "pandas", "numpy"]


every_engine = pytest.mark.parametrize("engine", [*ENGINES, "auto"])


def table(fitted, name):
    return pf.cpt(fitted.bn, name).to_numpy()


@pytest.mark.parametrize("seed", range(15))
def test_the_three_learners_agree_with_counting_by_hand(seed):
    rng = np.random.default_rng(seed)
    bn = random_network(rng, awkward=True, zeros=0.2, most=4, least=1 if seed % 4 == 0 else 2)
    data = pf.sample(bn, int(rng.integers(1, 300)), seed=rng)
    data = data[shuffled(rng, data)].astype(object if seed % 2 else "category")
    weights = rng.integers(0, 4, len(data)) * 0.7 if seed % 3 == 0 else None
    cases = None if weights is None else pf.Cases(weights)
    for prior in [None, pf.Smoothing(0.3), pf.BDeu(5), "auto", pf.Expert(bn, 3)]:
        fits = [pf.fit(bn, data, prior=prior, weights=cases, engine=engine) for engine in ENGINES]
        assert [fitted.engine for fitted in fits] == ENGINES
        assert max(difference(fits[0], other) for other in fits[1:]) < 1e-12
    for name, parents in parents_of(bn).items():
        expected = fits[0].counts(name) * 0
        for (_, row), weight in zip(data.iterrows(), np.ones(len(data)) if weights is None else weights):
            key = tuple(row[parents]) if len(parents) > 1 else row[parents[0]] if parents else ""
            expected.loc[key, row[name]] += weight
        for fitted in fits:
            pd.testing.assert_frame_equal(fitted.counts(name), expected, atol=1e-10)


@pytest.mark.parametrize("rows", [2001, 65_535, 65_536, 140_001])
def test_counting_by_bits_agrees_with_bincount(rows):
    bn = random_network(np.random.default_rng(rows), 8, zeros=0.3, least=1)
    data = pf.sample(bn, rows, seed=1, missing=0.01 * (rows % 2))
    by_bits, by_bincount = (pf.fit(bn, data, engine="numpy", weights=weights) for weights in (None, np.ones(rows)))
    assert by_bits.summary()["support"].equals(by_bincount.summary()["support"])
    assert difference(by_bits, by_bincount) == 0


@every_engine
def test_the_counts_of_the_published_study(engine):
    bn = network({"E": "01", "B": "01", "D": "01"}, {"D": ["E", "B"]})
    cells = pd.DataFrame(list(np.ndindex(2, 2, 2)), columns=list("EBD"))
    data = cells.loc[cells.index.repeat([1517, 1289, 763, 3072, 936, 519, 906, 998])]
    learned = table(pf.fit(bn, data, prior=None, engine=engine), "D")
    assert learned[:, 0] == pytest.approx([0.540627, 0.198957, 0.643299, 0.475840], abs=5e-7)


@every_engine
def test_small_cases(engine):
    def learn(states, cells, **options):
        return table(pf.fit(network({"A": states}), pd.DataFrame(cells), engine=engine, **options), "A")[0]

    assert learn("xyz", {"A": list("xxy")}, prior=None) == pytest.approx([2 / 3, 1 / 3, 0])
    assert learn("zyx", {"A": list("xxy")}, prior=pf.Smoothing(1)) == pytest.approx([1 / 6, 1 / 3, 1 / 2])
    assert learn("xyz", {"A": list("xxy")}, prior=pf.BDeu(3)) == pytest.approx([1 / 2, 1 / 3, 1 / 6])
    weighted = {"A": pd.Categorical(["x", "y"]), "n": [3, 1]}
    for weights in ("n", [3, 1], pd.Series([1, 3], [1, 0])):
        assert learn("xy", weighted, prior=None, weights=weights) == pytest.approx([0.75, 0.25])


@every_engine
def test_an_unseen_row_is_uniform_and_flagged(engine):
    bn = network({"A": "01", "B": "01", "C": "01"}, {"C": ["A", "B"]})
    data = pd.DataFrame({"A": [0, 0, 1], "B": [0, 1, 0], "C": [1, 1, 0]}).loc[[0, 1, 2] * 5]
    fitted = pf.fit(bn, data, prior=None, engine=engine)
    assert table(fitted, "C").tolist() == [[0, 1], [0, 1], [1, 0], [0.5, 0.5]]
    assert set(fitted.summary().query("weak")["parents"]) == {"A=1, B=1"}
    assert "1 unseen, so uniform" in repr(fitted)


@every_engine
def test_only_fixed_tables_are_read_from_the_template(engine):
    asia = pf.datasets.asia()
    other = pf.randomize(asia, seed=1)
    data = pf.sample(other, 50, seed=2)
    before = data.copy()
    assert difference(pf.fit(asia, data, engine=engine), pf.fit(other, data, engine=engine)) == 0
    kept = pf.fit(asia, data, fixed=["either"], prior=None, engine=engine)
    assert pf.cpt(kept.bn, "either").equals(pf.cpt(asia, "either"))
    assert table(kept, "smoke")[0, 0] == pytest.approx((data["smoke"] == "yes").mean())
    assert data.equals(before)
    assert difference(asia, pf.datasets.asia()) == 0


def test_auto_goes_by_size():
    asia = pf.datasets.asia()
    data = pf.sample(asia, 100_000, seed=1)
    sources = [data[:10_000], data, [data[:10], data[:10]], pf.sample(asia, 100, seed=1, missing=0.1)]
    assert [pf.fit(asia, source).engine for source in sources] == ["pyagrum", "numpy", "numpy", "numpy"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1]}, "row 1 of the data is -1"),
        ({"weights": [1, np.nan]}, "row 1 of the data is nan"),
        ({"weights": [1]}, "one weight per row"),
        ({"weights": [1, 1, 1]}, "3 weights but 2 rows"),
        ({"weights": "w"}, "no column for 'w'"),
        ({"weights": "A"}, "'x' is not a finite number"),
        ({"weights": pd.Series([1, 1], [5, 6])}, "index"),
        ({"prior": 1}, "Smoothing"),
        ({"prior": pf.Expert(network({"A": "xy", "B": "xy"}), 1)}, "'B' has the parents"),
        ({"prior": pf.Expert(network({"A": "xy"}), 1)}, "same variables"),
        ({"engine": "R"}, "'numpy'"),
        ({"fixed": "Z"}, "no variable 'Z'"),
        ({"hidden": ["A", "B"]}, "Every variable"),
        ({"max_iter": 0}, "max_iter"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(network({"A": "xy", "B": "xy"}, {"B": ["A"]}), pd.DataFrame({"A": ["x", "y"], "B": "x"}), **options)

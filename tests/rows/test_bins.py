import math
import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from oracles import difference

import pgmfit as pf
from pgmfit.rows import quantiles

AGES = pd.DataFrame({"age": [5, 30, 40, 70]})


def counts(bn, column):
    return pf.fit(bn, pd.DataFrame({"age": column})).counts("age").iloc[0].tolist()


def edges_of(bn, name="age"):
    return bn.variable(name).asDiscretizedVar().ticks()


@pytest.mark.parametrize("engine", ["pyagrum", "pandas", "numpy"])
def test_raw_numbers_on_our_network_and_on_pyagrums(engine):
    ours = pf.make_bn([], bins={"age": [0, 18, 65, 100]})
    assert edges_of(ours) == (0, 18, 65, 100)
    for bn in (ours, gum.fastBN("age[0,18,65,100]")):
        assert pf.cpt(pf.fit(bn, AGES, prior=None, engine=engine), "age").iloc[0].tolist() == [0.25, 0.5, 0.25]


@pytest.mark.parametrize("seed", range(5))
def test_each_number_gets_the_bin_that_pyagrum_gives_it(seed):
    rng = np.random.default_rng(seed)
    edges = np.sort(rng.normal(size=6)) * 10.0 ** rng.integers(-12, 12) + seed % 2 * 1e-3
    bn, numbers = pf.make_bn([], bins={"age": edges}), np.append(edges, rng.uniform(edges[0], edges[-1], 200))
    assert edges_of(bn) == tuple(edges)
    assert counts(bn, numbers) == np.histogram(numbers, edges)[0].tolist()
    assert counts(bn, numbers) == np.bincount([bn.variable("age").index(repr(x)) for x in numbers.tolist()]).tolist()


@pytest.mark.parametrize(
    "column",
    [
        ["5", " 30.0", "4e1", "70", "NA"],
        ["[0;18[", "[18;65[", "[18; 65[", "[65;100]", None],
        ["(0, 18]", "[18, 65)", 40, "(65.0, 100.0]", "?"],
        ["5,5", "30", "40,25", "70", ""],
        pd.cut(AGES["age"], [0, 18, 65, 100]),
        pd.cut(AGES["age"], [0, 18, 65, 100], include_lowest=True).astype(str),
        pd.cut(AGES["age"], [0, 18, 65, 100], right=False).astype(object),
        pd.array([5, 30, 40, 70, None], "Int64"),
        pd.Categorical([5, 30, 40, 70]),
    ],
)
def test_spellings(column):
    bn = pf.make_bn([], bins={"age": [0, 18, 65, 100]})
    assert pf.cpt(pf.fit(bn, pd.DataFrame({"age": column}), prior=None), "age").iloc[0].tolist() == [0.25, 0.5, 0.25]


def test_edges_that_pandas_has_rounded_and_numbers_in_32_bits():
    assert counts(
        pf.make_bn([], bins={"age": [0, 1 / 3, 2 / 3, 1]}), pd.cut([0.1, 0.5, 0.6], [0, 1 / 3, 2 / 3, 1])
    ) == [1, 2, 0]
    assert counts(pf.make_bn([], bins={"age": [0, 0.7, 1]}), np.array([0.7, 0.69], np.float32)) == [1, 1]


def test_the_ends():
    given, equal = pf.make_bn([], bins={"age": [0, 18, 100]}), pf.make_bn("age", AGES, bins={"age": 2})
    assert counts(equal, [-1e9, 1e9, 200]) == [1, 2]
    assert counts(pf.make_bn([], bins={"age": [-math.inf, 18, math.inf]}), [-1e9, "(18.0, inf]", 18]) == [1, 2]
    for bn, cell, message in [
        (given, 100.5, "'age', row 1 .*100.5 is outside the bins, which go from 0 to 100"),
        (given, "(0, 20]", "neither a number nor one of the bins"),
        (given, "old", "'age', row 1 .*'old'"),
        (equal, math.inf, "not a finite number"),
    ]:
        with pytest.raises(pf.PgmfitError, match=message):
            counts(bn, [3, cell])
    with pytest.raises(pf.PgmfitError, match="For 'age', -1 is outside"):
        pf.query(gum.fastBN("age[0,18,100]->b"), "b", {"age": -1})


@pytest.mark.parametrize(
    ("column", "bins", "expected"),
    [
        (np.arange(100), 4, [25] * 4),
        (np.arange(99) / 7 + 1e9, 3, [33] * 3),
        ([0] * 70 + [*range(1, 31)], 4, [70, 10, 10, 10]),
        ([*range(30)] + [99] * 70, 4, [10, 10, 10, 70]),
        ([*range(10)] + [50] * 80 + [*range(60, 70)], 3, [10, 80, 10]),
        (np.float32([0.7] * 5 + [0.71] * 4), 2, [5, 4]),
        ([1, 1, 2, 2, 2, 3], 10, [2, 3, 1]),
        ([-0.0, 0.0, 1, math.nextafter(1, 2)], 5, [2, 1, 1]),
    ],
)
def test_equal_counts_with_ties(column, bins, expected):
    assert counts(pf.make_bn("age", pd.DataFrame({"age": column}), bins={"age": bins}), column) == expected


@pytest.mark.parametrize("cells", [2**17, 2001, 2000, 500])
def test_equal_counts_do_not_depend_on_the_chunks(cells, monkeypatch):
    monkeypatch.setattr(quantiles, "MOST_CELLS", cells)
    rows = pd.DataFrame({"age": np.random.default_rng(0).normal(3, 2, 2001)})
    rows.to_csv("rows.csv", index=False)
    parts = (rows.sort_values("age")[start : start + 300] for start in range(0, 2001, 300))
    found = [
        pf.make_bn("age", data, bins={"age": 5}) for data in (rows, parts, "rows.csv", dd.from_pandas(rows[::-1], 3))
    ]
    assert len(set(map(edges_of, found))) == 1
    assert counts(found[0], rows["age"]) == pytest.approx([400] * 5, abs=1 if cells > 2000 else 40)


def test_a_tight_cluster_that_one_pass_cannot_cut_is_refused(monkeypatch):
    monkeypatch.setattr(quantiles, "MOST_CELLS", 500)
    rows = pd.DataFrame({"age": np.random.default_rng(0).normal(size=10_000) + np.repeat([0, 1e9], [2000, 8000])})
    with pytest.raises(pf.PgmfitError, match=r"close to 1e\+09"):
        pf.make_bn("age", rows, bins={"age": 5})


@pytest.fixture
def penguins():
    rows = pf.datasets.penguins()
    bn = pf.make_bn(
        "species -> body_mass <- sex; species -> bill_len", rows, bins={"body_mass": 4, "bill_len": [30, 45, 60]}
    )
    return rows, pf.fit(bn, pf.datasets.path("penguins.csv"))


def test_every_function_takes_numbers_as_it_takes_labels(penguins):
    rows, fitted = penguins
    labels = rows.assign(
        body_mass=pd.cut(rows["body_mass"], [0, *edges_of(fitted.bn, "body_mass")[1:-1], 9999], right=False)
    )
    for call in (
        lambda data: pf.log_likelihood(fitted, data),
        lambda data: pf.predict_proba(fitted, data, "species"),
        lambda data: pf.query(fitted, "species", {"body_mass": data["body_mass"][0]}),
        lambda data: pf.query(fitted, "bill_len", do={"body_mass": data["body_mass"][0]}),
        lambda data: pf.cross_validate(fitted, data, folds=2, priors=["auto"]),
        lambda data: fitted.update(data).summary(),
    ):
        assert call(rows).equals(call(labels))
    assert pf.fit(fitted, pf.sample(fitted, 50, seed=0)).n_rows == 50


def test_impute_keeps_the_numbers_and_names_the_bin(penguins):
    rows, fitted = penguins
    for data in (rows, pf.datasets.path("penguins.csv")):
        filled = pf.impute(fitted, data)["body_mass"]
        assert filled[rows["body_mass"].notna()].tolist() == rows["body_mass"].dropna().tolist()
        assert filled[3] in fitted.bn.variable("body_mass").labels()


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "json", "pickle"])
def test_bins_survive_saving(penguins, suffix):
    _, fitted = penguins
    if suffix == "json":
        fitted.save("fit.json")
        bn = pf.load_fit("fit.json").bn
    elif suffix == "pickle":
        bn = pickle.loads(pickle.dumps(fitted.bn))
    else:
        warnings.simplefilter("ignore", pf.PortabilityWarning)
        pf.save_bn(fitted, f"n.{suffix}")
        bn = pf.load_bn(f"n.{suffix}")
    assert difference(bn, fitted.bn) == 0
    for name, is_open in {"body_mass": True, "bill_len": False}.items():
        assert (edges_of(bn, name), bn.variable(name).isEmpirical()) == (edges_of(fitted.bn, name), is_open)


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        ({"age": 1}, "at least 2"),
        ({"age": [18, 65]}, "with both ends"),
        ({"age": [0, 65, 18]}, "rising"),
        ({"age": [0, math.nan, 18]}, "rising"),
        ({"Age": 2}, "Spell them the same"),
        ({"same": 2}, "fewer than two distinct"),
        ({"text": 2}, "'text', row 0 .*not a finite number"),
        (4, "must be a dict"),
    ],
)
def test_bad_bins(bins, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.make_bn("age", AGES.assign(same=1, text="x"), bins=bins)

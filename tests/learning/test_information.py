"""Standard errors under gaps and survey weights, against the derivatives of the enumerated likelihood."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracles import banded_network, consistent, joint, network, random_network, states_of
from scipy.stats import beta, kstest

import pgmfit as pf
from pgmfit.learning import information

STATES, PARENTS = dict.fromkeys("ABCD", "xy"), {"B": ["A"], "C": ["A", "B"], "D": ["C"]}
ROWS_OF = {"A": [0], "B": [1, 2], "C": [3, 4, 5, 6], "D": [7, 8]}


def built(firsts):
    return network(STATES, PARENTS, {name: np.c_[firsts[rows], 1 - firsts[rows]] for name, rows in ROWS_OF.items()})


def slopes(function, at, step=1e-4):
    return np.array([(function(at + nudge) - function(at - nudge)) / (2 * step) for nudge in step * np.eye(len(at))])


@pytest.mark.parametrize("survey", [False, True])
@pytest.mark.parametrize("missing", [0, 0.35])
def test_errors_are_those_of_the_information_or_of_the_sandwich(missing, survey):
    rng = np.random.default_rng(0)
    truth = built(rng.uniform(0.25, 0.75, 9))
    rows = pf.sample(truth, 20_000, seed=1, missing=missing)
    weights = rng.lognormal(0, 0.5, len(rows)) * np.where(rows["D"] == "x", 3, 1) if survey else np.ones(len(rows))
    fitted = pf.fit(truth, rows, prior=None, weights=pf.Survey(weights) if survey else None)
    found = pd.concat(map(fitted.parameters, STATES)).query("term == 'x'")
    kinds = rows.assign(w=weights, square=weights**2).groupby(list(STATES), dropna=False, as_index=False).sum()
    agree, at = consistent(joint(truth)[0], kinds), found["estimate"].to_numpy()

    def scores(firsts):
        return slopes(lambda point: np.log(agree @ joint(built(point))[1]), firsts)

    covariance = np.linalg.inv(-slopes(lambda point: scores(point) @ kinds["w"], at))
    if survey:
        covariance = covariance @ (scores(at) * kinds["square"].to_numpy()) @ scores(at).T @ covariance
    assert found["standard_error"].tolist() == pytest.approx(np.sqrt(covariance.diagonal()), rel=3e-3)

    slope = slopes(lambda point: pf.query(built(point), "B", {"D": "x"}).iloc[0, 0], at)
    width = pf.query(fitted, "B", {"D": "x"}).eval("upper - lower").iloc[0]
    assert width == pytest.approx(2 * 1.96 * np.sqrt(slope @ covariance @ slope), rel=5e-3)

    drawn = [np.concatenate([pf.cpt(bn, name)["x"] for name in STATES]) for bn in fitted.draw(500)]
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (drawn - at).T)
    assert whitened @ whitened.T / 500 == pytest.approx(np.eye(9), abs=0.22)


@pytest.mark.parametrize("survey", [False, True])
def test_probes_agree_with_the_whole_matrix(survey, monkeypatch):
    truth = banded_network(1, 12, most=3)
    rows = pf.sample(truth, 1000, seed=1, missing=0.25)
    weights = pf.Survey(np.random.default_rng(0).lognormal(0, 0.7, 1000)) if survey else None

    def widths():
        fitted = pf.fit(truth, rows, weights=weights)
        spread = np.std([bn.cpt("n0").toarray()[0] for bn in fitted.draw(200)])
        return fitted.summary().eval("upper - lower"), pf.query(fitted, "n3", {"n9": "s1"}), spread

    whole = widths()
    monkeypatch.setattr(information.Information, "is_small", False)
    probed = widths()
    assert np.abs(probed[0] / whole[0] - 1).mean() < 0.04
    assert np.abs(probed[0] / whole[0] - 1).max() < 0.25
    assert (probed[1].equals(whole[1]), probed[2]) == (True, pytest.approx(whole[2], rel=0.02))


@pytest.mark.parametrize("where", ["Dask", "disk", "large table", "hidden node", "updates", "pickle"])
def test_intervals_do_not_depend_on_where_the_rows_are_or_what_stands_beside_them(where, monkeypatch):
    states, parents, tables = {"A": "yn", "B": "yn"}, {"A": ["B"]}, {"B": [0.4, 0.6], "A": [0.1, 0.9, 0.3, 0.7]}
    plain = network(states, parents, tables)
    extra = {"large table": dict.fromkeys("XY", tuple(map(str, range(60)))), "hidden node": dict.fromkeys("XY", "ab")}
    truth = network(states | extra.get(where, {}), parents | {"Y": ["X"]}, tables)
    rows = pf.sample(truth, 5000, seed=1)
    rows.loc[(rows["A"] == "y") & (np.arange(5000) % 20 > 0), "B"] = None
    right = pf.fit(plain, rows, prior=None)
    monkeypatch.setattr("pgmfit.readers.scan.MEMORY_BUDGET", 0 if where == "disk" else 2**25)
    with dask.config.set(scheduler="synchronous"):
        source = {"Dask": dd.from_pandas(rows, 3), "updates": rows[:100]}.get(where, rows)
        fitted = pf.fit(truth, source, prior=None, hidden=["X"] * (where == "hidden node"))
        for start in range(100, 5000, 100) if where == "updates" else ():
            fitted = fitted.update(rows[start : start + 100])
        fitted = pickle.loads(pickle.dumps(fitted)) if where == "pickle" else fitted
        slack = 2e-3 if where == "large table" else 1e-3  # the light priors lean on the rest of the network
        for ask in (lambda fit: fit.summary(nodes=["A", "B"]), lambda fit: pf.query(fit, "B", {"A": "y"})):
            pd.testing.assert_frame_equal(ask(fitted)[["lower", "upper"]], ask(right)[["lower", "upper"]], atol=slack)


@pytest.mark.parametrize("prior", [None, "auto", pf.Smoothing(10)])
@pytest.mark.parametrize("gaps", [100, 1000])
def test_gaps_that_tell_nothing_change_no_interval(gaps, prior):
    """EM fills them from the prior, which must not come back as data."""
    bn, seen = network({"X": "ab", "Y": "ny"}, {"Y": "X"}), pd.DataFrame({"X": list("ab" * 20), "Y": list("nnny" * 10)})
    plain, padded = (pf.fit(bn, [seen, seen.iloc[[0] * n].assign(Y=None)], prior=prior) for n in (0, gaps))
    ends = ["lower", "upper"]
    assert padded.parameters("Y")[ends].to_numpy() == pytest.approx(plain.parameters("Y")[ends].to_numpy(), abs=1e-3)
    answers = [pf.query(fit, "Y", {"X": "a"}).loc["y", ends].tolist() for fit in (padded, plain)]
    assert answers[0] == pytest.approx(answers[1], abs=0.02)
    drawn = [bn.cpt("Y").toarray()[0, 1] for bn in padded.draw(600)]
    assert np.quantile(drawn, [0.025, 0.975]) == pytest.approx([0, 0.117], abs=0.03)


def test_rows_of_weight_zero_change_nothing():
    bn = network(dict.fromkeys("HXY", "ab"), {"X": "H", "Y": "H"})
    rows = pf.sample(pf.randomize(bn, seed=1), 50, seed=1).assign(w=1)
    for kept, idle in [(rows, rows[:1].assign(H=None, w=0)), (rows.assign(H=None), rows[:1].assign(w=0))]:
        fits = [pf.fit(bn, source, weights="w") for source in (kept, [kept, idle], pd.concat([kept, idle]))]
        for other in fits[1:]:
            pd.testing.assert_frame_equal(other.parameters("X"), fits[0].parameters("X"))


def test_only_the_nodes_asked_about_are_measured(monkeypatch):
    bn = network(dict.fromkeys("ABC", "xy"), {"B": ["A"]})
    rows = pf.sample(bn, 100, seed=1)
    rows.loc[:20, "A"] = None
    monkeypatch.setattr(information.Information, "__init__", None)
    fitted = pf.fit(bn, rows)
    assert "21 cells" in repr(fitted)
    assert fitted.summary(nodes="C")["lower"].notna().all()
    assert pf.query(fitted, "C")["lower"].notna().all()


def test_draws_from_complete_rows_are_dirichlet():
    rows = pd.DataFrame({"A": list("xxxxyyyyyyyyzzzzzzzzzzzzzzzz")})
    fitted = pf.fit(pf.make_bn("A", rows), rows)
    firsts = [bn.cpt("A").toarray()[0] for bn in fitted.draw(1000)]
    assert kstest(firsts, beta(4.5, 25).cdf).pvalue > 0.05
    assert [bn.cpt("A").toarray()[0] for bn in fitted.draw(2, seed=0)] == firsts[:2]
    assert (fitted.draw(0), fitted.draw(1, seed=1)[0].cpt("A").toarray()[0] == firsts[0]) == ([], False)
    with pytest.raises(pf.PgmfitError, match="limit"):
        fitted.draw(10**8)


@pytest.mark.parametrize("seed", range(12))
def test_few_rows_zeros_and_single_states_give_proper_intervals(seed):
    rng = np.random.default_rng(seed)
    truth = random_network(rng, 5, awkward=True, zeros=0.3, least=1)
    rows, names = pf.sample(truth, 5 + seed, seed=rng, missing=0.15), list(states_of(truth))
    weights = pf.Survey(rng.random(len(rows))) if seed % 2 else None
    fitted = pf.fit(truth, rows, weights=weights, prior=[None, "auto", pf.Expert(truth, 3)][seed % 3], fixed=names[:1])
    for frame in (fitted.summary(nodes=names[1:]), pf.query(fitted, names[:2])):
        assert frame.eval("0 <= lower <= estimate <= upper <= 1").all()
    drawn = fitted.draw(2)[1]
    assert pf.cpt(drawn, names[0]).equals(pf.cpt(fitted, names[0]))
    assert joint(drawn)[1].sum() == pytest.approx(1)


def test_the_summary_is_filtered_by_parent():
    asia = pf.datasets.asia()
    fitted = pf.fit(asia, pf.sample(asia, 100, seed=1))
    whole, part = fitted.summary(), fitted.summary(given={"either": "yes", "bronc": ["yes", "no"]})
    assert part.equals(whole[whole["parents"].str.contains(", either=yes")].reset_index(drop=True))
    assert set(fitted.summary(given={"smoke": "no"})["node"]) == {"lung", "bronc"}
    for given, message in [({"dysp": "yes"}, "None of these"), ({"smoke": "x"}, "no state"), ("smoke", "Expected")]:
        with pytest.raises(pf.PgmfitError, match=message):
            fitted.summary(given=given)

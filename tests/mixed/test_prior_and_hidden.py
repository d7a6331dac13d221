"""Thin configurations, mixtures and factors."""

import numpy as np
import pandas as pd
import pytest
from mixed_oracles import Enumerated, arcs_of, banded_mixed, estimates_of, graph_of, mixed_network, with_estimates
from scipy import optimize

import pgmfit as pf
from pgmfit.learning import information

RNG = np.random.default_rng


def lines(sizes, seed=0):
    rng, groups = RNG(seed), np.repeat(list(sizes), list(sizes.values()))
    x = rng.normal(size=len(groups))
    return pd.DataFrame({"g": pd.Categorical(groups, list(sizes)), "x": x, "y": 1 + 2 * x + rng.normal(size=len(x))})


def regression(fitted, parents, name="y"):
    found = fitted.parameters(name)
    return found[found["parents"] == parents].set_index("term")


def test_thin_and_empty_configurations_lean_on_the_pooled_regression():
    rows = lines({"many": 200, "two": 2, "one": 1, "none": 0})
    fitted, pooled = pf.fit_clg("g -> y <- x", rows), pf.fit_clg("x -> y", rows).parameters("y")["estimate"].to_numpy()
    assert regression(fitted, "g=none")["estimate"].to_numpy() == pytest.approx(pooled, rel=0.02)
    for group in ("one", "two"):
        found = regression(fitted, f"g={group}")
        assert found["estimate"].to_numpy() == pytest.approx(pooled, abs=1.2)
        assert found["lower"].isna().all()
    assert "No intervals for 'y | g=two', 'y | g=one', 'y | g=none'" in repr(fitted)
    assert "'y | g=two'" in fitted.missing["bic"]
    assert np.isnan(pf.query(fitted, "y", {"g": "none"})["lower"]).all()
    assert np.isfinite(pf.query(fitted, "y")).all(axis=None)
    assert all(np.isfinite(pf.kl(fitted, drawn)) for drawn in fitted.draw(5))
    with pytest.raises(pf.PgmfitError, match=r"no maximum.*'y \| g=two'.*default prior"):
        pf.fit_clg("g -> y <- x", rows, prior=None)
    plain = pf.fit_clg("g -> y <- x", rows[:200], prior=None)
    assert regression(plain, "g=none")["estimate"][:2].tolist() == pytest.approx(
        regression(plain, "g=many")["estimate"][:2].tolist()
    )


def test_no_variance_collapses():
    rows = lines({"a": 50, "b": 50})
    assert (
        regression(pf.fit_clg("g -> y", rows.assign(y=rows["y"].where(rows["g"] == "a", 3))), "g=b").loc[
            "variance", "estimate"
        ]
        > 0.1
    )
    for exact in (
        rows.assign(y=2 * rows["x"]),
        rows[:2],
        rows.assign(y=2 * rows["x"]).mask(RNG(0).random((100, 3)) < 0.1),
    ):
        assert regression(pf.fit_clg("x -> y", exact), "").loc["variance", "estimate"] > 1e-6 * exact["y"].var()
        with pytest.raises(pf.PgmfitError, match="no maximum"):
            pf.fit_clg("x -> y", exact, prior=None)
    spike = pf.fit_clg("c -> y", rows.assign(y=rows["y"].clip(0)), states={"c": [0, 1]}, hidden="c")
    assert spike.parameters("y").query("term == 'variance'")["estimate"].min() > 1e-6
    assert np.isnan(spike.bic)


@pytest.mark.parametrize("hidden", [None, "g"])
@pytest.mark.parametrize(("apart", "ratio"), [(1e4, 1), (100, 10), (0, 1e4)])
def test_the_prior_does_not_swamp_groups_that_are_unlike(apart, ratio, hidden):
    noise = RNG(0).normal(size=500)
    rows = pd.DataFrame({"g": ["a"] * 300 + ["b"] * 200, "y": np.append(noise[:300], apart + ratio * noise[300:])})
    found = regression(pf.fit_clg("g -> y", rows, states={"g": list("ab")}, hidden=hidden), "g=a")["estimate"]
    assert found.tolist() == pytest.approx([noise[:300].mean(), noise[:300].var()], abs=0.02)


@pytest.mark.parametrize(
    ("rare", "shift", "spread"), [(20, (0, 100), 1), (2000, (100, 100), 1), (20, (1e3, 1e3), 1), (50, (0, 0), 1e-3)]
)
def test_nor_a_group_that_is_rare_or_lies_apart_with_its_own_slope(rare, shift, spread):
    rows = lines({"common": 2000, "rare": rare})
    x, noise = rows["x"][2000:], (rows["y"] - 2 * rows["x"])[2000:]
    rows.loc[2000:, ["x", "y"]] = np.column_stack([shift[0] + spread * x, shift[1] - 3 * x + noise])
    default, plain = (pf.fit_clg("g -> y <- x", rows, prior=prior).parameters("y") for prior in ("auto", None))
    assert (np.abs(default["estimate"] - plain["estimate"]) < 0.6 * plain["standard_error"]).all()


def test_an_oversampled_group_counts_for_its_respondents():
    rows = lines({"heavy": 100, "light": 100})
    rows["y"] += 5 * (rows["g"] == "light")
    plain, weighted = (pf.fit_clg("g -> y <- x", rows, weights=w) for w in (None, pf.Survey(np.repeat([1000, 1], 100))))
    np.testing.assert_allclose(
        *(regression(fit, "g=light").iloc[:2, [1, 3, 4]] for fit in (plain, weighted)), atol=0.03
    )


def test_the_default_beats_maximum_likelihood_and_both_follow_the_theory():
    truth = banded_mixed(21, 12)
    curve = pf.learning_curve(truth, [150, 5000], repeats=15, priors=["auto", None], seed=0)
    found = curve.groupby(["size", "prior"])["kl"].median()
    assert found[150, "auto"] < 0.8 * found[150, "None"]
    assert found[5000].to_numpy() == pytest.approx(truth.n_parameters / (2 * 5000 * np.log(2)), rel=0.15)


def clusters(count):
    rng, parents = RNG(count), {"c": [], "x": ["c"], "y": ["c", "x"], "z": ["c"]}
    network = mixed_network({"c": list("abcde"[:count])}, parents, rng)
    return with_estimates(network, lambda key: estimates_of(network)[key] * (5 if key[2] == "intercept" else 1))


@pytest.mark.parametrize("count", [3, 5])
def test_a_mixture_is_found_whatever_its_labels(count):
    truth = clusters(count)
    (parents, states), rows = graph_of(truth), pf.sample(truth, 1000, seed=1, missing=0.05)
    fitted = pf.fit_clg(arcs_of(parents), rows, states=states, hidden="c")
    assert fitted.log_likelihood > pf.log_likelihood(truth, rows, hidden="c").sum()
    assert pf.kl(truth, fitted) < 4 * truth.n_parameters / 1000
    assert pf.cpt(fitted, "c").iloc[0].is_monotonic_decreasing
    assert fitted.summary()["lower"].notna().all()
    assert np.isfinite(pf.cross_validate(fitted, rows, folds=2, priors=["auto"])["log_likelihood"]).all()


def test_a_class_that_only_a_few_rows_show_keeps_its_labels():
    truth = clusters(3)
    (parents, states), rows = graph_of(truth), pf.sample(truth, 1000, seed=1)
    fitted = pf.fit_clg(arcs_of(parents), rows.assign(c=rows["c"][:15]), states=states)
    assert (pf.impute(fitted, rows.assign(c=None))["c"] == rows["c"]).mean() > 0.95


def factor_rows(n=600, seed=0):
    rng = RNG(seed)
    rows = pd.DataFrame({"year": rng.normal(2000, 1, n), "g": rng.choice(["a", "b"], n)})
    factor = 0.5 * (rows["year"] - 2000) + np.where(rows["g"] == "a", 1, 1.5) * rng.normal(size=n) + (rows["g"] == "b")
    return rows.assign(
        **{f"x{i}": 3 + slope * factor + rng.normal(size=n) for i, slope in enumerate([1, -0.7, 0.8, 0.6])}
    )


@pytest.mark.parametrize("parents", ["year", "g", "year g"])
def test_a_factor_with_parents_is_at_scipys_maximum_with_its_errors(parents):
    rows = factor_rows().assign(year=lambda rows: rows["year"] - 1998)
    arcs = [(name, "f") for name in parents.split()] + [("f", f"x{i}") for i in range(4)]
    fitted = pf.fit_clg(arcs, rows, hidden="f", prior=None)
    summary, first = fitted.summary(), fitted.parameters("f").groupby("term")["estimate"].first()
    assert (first["intercept"], first["variance"]) == (0, 1)
    free = np.flatnonzero(summary["standard_error"].notna() & (summary["node"] != "g"))
    assert len(free) == fitted.n_parameters - ("g" in parents)

    def loss(change):
        estimates = summary["estimate"].to_numpy().copy()
        estimates[free] += change * summary["standard_error"].to_numpy()[free]
        return -Enumerated(fitted, estimates).log_likelihoods(rows).sum()

    assert -loss(0) == pytest.approx(fitted.log_likelihood)
    assert np.abs(optimize.approx_fprime(np.zeros(len(free)), loss, 1e-6)).max() < 0.02
    steps = 0.01 * np.eye(len(free))
    if parents == "year":
        hessian = [[loss(a + b) - loss(a - b) - loss(b - a) + loss(-a - b) for a in steps] for b in steps]
        assert np.linalg.inv(np.array(hessian) / 4e-4).diagonal() == pytest.approx(1, abs=0.03)


def test_a_factor_beside_a_huge_mean():
    rows, arcs = factor_rows(), [("year", "f"), *(("f", f"x{i}") for i in range(4))]
    near, far = (pf.fit_clg(arcs, rows.assign(year=rows["year"] + shift), hidden="f") for shift in (-2000, 1e9))
    pd.testing.assert_frame_equal(*(fit.summary().query("term != 'intercept'") for fit in (near, far)), rtol=1e-4)
    np.testing.assert_allclose(pf.query(far, "x0", {"year": 2001 + 1e9}), pf.query(near, "x0", {"year": 1}), atol=1e-4)


@pytest.mark.parametrize(
    ("arcs", "options", "determined", "sure"),
    [
        ("x0 <- f -> x2", {"hidden": "f"}, "5 of 6", "intercept"),
        ([(f, f"x{i}") for f in "fh" for i in range(4)], {"hidden": ["f", "h"]}, "14 of 16", "intercept"),
        ("c -> g -> x0", {"hidden": "c", "states": {"c": [0, 1]}}, "5 of 7", "variance"),
    ],
)
def test_what_is_not_identified_has_no_interval(arcs, options, determined, sure):
    fitted = pf.fit_clg(arcs, factor_rows(), **options)
    assert f"determine only {determined} parameters" in repr(fitted)
    found = fitted.parameters("x0").set_index("term")["lower"]
    assert found.filter(["f", "h"]).isna().all() if "f" in found else np.isfinite(found).all()
    assert np.isfinite(found[sure]).all()
    with pytest.raises(pf.PgmfitError, match="do not identify"):
        fitted.draw(1)


def test_an_answer_that_does_not_depend_on_the_ridge_has_its_interval():
    fitted, plain = pf.fit_clg("x0 <- f -> x2", factor_rows(), hidden="f"), pf.fit_clg("x0 -> x2", factor_rows())
    np.testing.assert_allclose(*(pf.query(fit, "x2", {"x0": 6}) for fit in (fitted, plain)), atol=0.005)
    answer = pf.query(fitted, "x2", do={"f": 1})
    assert answer["lower"].isna().all()
    assert "Not identified" in answer.attrs["notes"][0]


def test_probes_stand_in_for_the_whole_matrix(monkeypatch):
    truth = banded_mixed(3, 9)
    arcs, rows = arcs_of(graph_of(truth)[0]), pf.sample(truth, 400, seed=1, missing=0.1)
    exact = pf.fit_clg(arcs, rows)
    errors, answers = exact.summary()["standard_error"], [pf.query(exact, name, {"n8": 1}) for name in ("n0", "n1")]
    monkeypatch.setattr(information.Information, "is_small", False)
    probed = pf.fit_clg(arcs, rows)
    np.testing.assert_allclose(probed.summary()["standard_error"], errors, rtol=0.15)
    for answer in answers:
        np.testing.assert_allclose(pf.query(probed, answer.index.name or "n1", {"n8": 1}), answer, atol=1e-3)


@pytest.mark.parametrize("prior", ["auto", None])
@pytest.mark.parametrize("shown", [0, 2])
def test_a_parent_that_one_group_hardly_shows_gets_no_invented_interval(shown, prior):
    rows = lines({"a": 300, "b": 300})
    rows.loc[300:, "y"] = 3 * RNG(1).normal(size=300)
    rows.loc[300 + shown :, "x"] = np.nan
    fitted = pf.fit_clg("g -> y <- x", rows, prior=prior)
    assert regression(fitted, "g=b")["lower"].isna().all()
    assert regression(fitted, "g=a")["lower"].notna().all()
    assert "weak            1 of 3 regressions; y | g=b" in repr(fitted)
    for given in ({"g": "b", "x": 2}, {"x": 2}):
        assert pf.query(fitted, "y", given)["lower"].isna().all()
    with pytest.raises(pf.PgmfitError, match="do not identify"):
        fitted.draw(1)


def test_a_pair_that_is_never_seen_together_is_found_among_many_other_gaps():
    rows = factor_rows().mask(RNG(1).random((600, 6)) < 0.15).assign(z=RNG(2).normal(size=600))
    rows = rows.assign(z=rows["z"][:300], y=pd.Series(RNG(3).normal(size=600))[300:])
    fitted = pf.fit_clg([("z", "y"), ("year", "f"), *(("f", f"x{i}") for i in range(4))], rows, hidden="f")
    assert "determine only 19 of 20" in repr(fitted)
    assert fitted.parameters("x0")["lower"].notna().all()


def test_variables_that_are_never_seen_together():
    rows = lines({"a": 200})
    fitted = pf.fit_clg("x -> y", rows.assign(x=rows["x"][:100], y=rows["y"][100:]))
    assert fitted.parameters("y")["lower"][1:].isna().all()
    assert "Add rows that show them with their parents" in repr(fitted)


@pytest.mark.parametrize("prior", ["auto", None])
@pytest.mark.parametrize("constant", [0, 7])
def test_a_parent_that_is_constant_in_one_group_costs_only_its_slope(constant, prior):
    rows = lines({"treated": 100, "control": 100}).assign(
        dose=np.append(RNG(1).integers(9, size=100), [constant] * 100)
    )
    fitted, alone = pf.fit_clg("g -> y <- x; dose -> y", rows, prior=prior), pf.fit_clg("x -> y", rows[100:])
    found = regression(fitted, "g=control")["lower"]
    assert found.isna().tolist() == [constant != 0, False, True, False]
    assert found["x"] == pytest.approx(alone.parameters("y")["lower"][1], abs=0.003)
    answer = pf.query(fitted, "y", {"g": "control", "dose": constant, "x": 1})
    np.testing.assert_allclose(answer, pf.query(alone, "y", {"x": 1}), atol=0.03)
    assert pf.query(fitted, "y", {"g": "control", "dose": 3, "x": 1})["lower"].isna().all()
    assert fitted.log_likelihood == pytest.approx(
        pf.log_likelihood(pf.fit_clg("g -> y <- x; dose -> y", rows, prior=None), rows).sum()
    )
    assert "In 'y | g=control', a parent is constant" in repr(fitted)


@pytest.mark.parametrize("prior", ["auto", None])
def test_a_heywood_case_is_named_and_has_its_deviance(prior):
    rows = pd.DataFrame(
        RNG(0).multivariate_normal([0] * 3, [[1, 0.8, 0.7], [0.8, 1, 0.4], [0.7, 0.4, 1]], 300), columns=list("abc")
    )
    fitted = pf.fit_clg("b <- f -> a; f -> c", rows, hidden="f", prior=prior)
    assert (fitted.deviance, fitted.dof) == pytest.approx((pf.fit_clg("b <- a -> c", rows).deviance, 0), abs=0.01)
    assert fitted.parameters("a")["lower"].iloc[-1] == 0
    assert "variance of 'a' cannot be told from 0" in repr(fitted)


@pytest.mark.parametrize("states", ["ba", "0ab", "ab0"])
def test_a_factor_is_the_same_whatever_the_order_of_its_groups(states):
    rows, arcs = factor_rows(), [("g", "f"), *(("f", f"x{i}") for i in range(4))]
    plain, other = (pf.fit_clg(arcs, rows, hidden="f", states={"g": list(own)}, prior=None) for own in ("ab", states))
    assert other.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-5)
    if "0" in states:
        pd.testing.assert_frame_equal(other.parameters("x0"), plain.parameters("x0"), atol=2e-3)
    else:
        assert pf.kl(plain, other) < 1e-7

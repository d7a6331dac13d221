"""What released versions saved opens whole. The files in tests/data never change."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import DATA, difference

import pgmfit as pf

OLD = DATA / "0.1.0"
SECOND = DATA / "version-2"
THIRD = DATA / "version-3"
FOURTH = DATA / "version-4"
FITS = ["gaps", "hidden", "expert", "fractional", "scrambled", "updated"]


def unpickled(name, folder=OLD):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", [*FITS, "gaps.pickle"])
def test_a_fit_of_version_1(name):
    """The CSV files hold 0.1.0's summaries; for the scrambled fit, that of its NumPy engine."""
    fitted = unpickled("gaps") if name == "gaps.pickle" else pf.load_fit(OLD / f"{name}.json")
    name = name.removesuffix(".pickle")
    saved = json.loads((OLD / f"{name}.json").read_text())["fit"]
    expected = pd.read_csv(OLD / f"{name}.csv", dtype={"state": str}).fillna({"parents": ""})
    if name == "updated":  # after an update with gaps, 0.1.0's intervals covered far too rarely
        expected[["lower", "upper"]] = np.nan
    fitted.save("again.json")
    for opened in (fitted, pf.load_fit("again.json")):
        pd.testing.assert_frame_equal(opened.summary()[list(expected)], expected, rtol=0, atol=1e-9)
        assert (opened.n_rows, opened.engine, opened.converged, opened.n_iter, list(opened.hidden)) == tuple(
            saved[key] for key in ("n_rows", "engine", "converged", "n_iter", "hidden")
        )
        assert opened.trace.tolist() == saved["trace"]
    rows = pf.sample(fitted, 1, seed=1).assign(w=1)
    assert np.abs(fitted.update(rows).summary()["estimate"] - expected["estimate"]).mean() < 0.02


@pytest.mark.parametrize("name", ["gaps", "survey", "classes", "gaussian"])
def test_a_fit_of_version_2(name):
    expected = pd.read_csv(SECOND / f"{name}.csv", dtype={"state": str}, keep_default_na=False)
    likelihood = {"gaps": -291.27944, "survey": -242.77702, "classes": -293.70498, "gaussian": -315.27441}[name]
    for opened in (pf.load_fit(SECOND / f"{name}.json"), unpickled(name, SECOND)):
        pd.testing.assert_frame_equal(opened.summary()[list(expected)], expected, rtol=0, atol=1e-9)
        assert opened.log_likelihood == pytest.approx(likelihood, abs=1e-5)


def test_the_rows_and_networks_of_version_2():
    asia, rows = unpickled("network", SECOND), SECOND / "rows.csv"
    assert difference(asia, pf.datasets.asia()) == 0
    updated = pf.load_fit(SECOND / "gaps-with-rows.json").update(rows)
    assert difference(updated.bn, pf.fit(asia, [rows, rows]).bn) < 1e-3


@pytest.mark.parametrize(
    ("name", "likelihood"),
    [
        ("mixed", -4087.29765),
        ("factor", -1631.33672),
        ("gaussian", -1280.21521),
        ("bins", -590.60185),
    ],
)
def test_a_fit_of_version_3(name, likelihood):
    expected = pd.read_csv(THIRD / f"{name}.csv", dtype={"parents": "str"}).fillna({"parents": ""})
    for opened in (pf.load_fit(THIRD / f"{name}.json"), unpickled(name, THIRD)):
        pd.testing.assert_frame_equal(opened.summary()[list(expected)], expected, rtol=1e-9)
        assert opened.log_likelihood == pytest.approx(likelihood, abs=1e-5)


def test_the_rows_of_version_3():
    for name, rows in {"mixed": pf.datasets.penguins(), "gaussian": pf.datasets.airquality()}.items():
        opened = pf.load_fit(THIRD / f"{name}-with-rows.json")
        assert opened.update(rows).log_likelihood == pytest.approx(2 * opened.log_likelihood)


def test_a_factor_of_version_3_that_names_no_configuration():
    opened = pf.load_fit(THIRD / "bare-factor.json")
    expected = pd.read_csv(THIRD / "bare-factor.csv")
    assert opened.summary()["estimate"].tolist() == pytest.approx(expected["estimate"].tolist(), rel=1e-12)


def test_a_fit_of_version_4():
    expected = pd.read_csv(FOURTH / "knowledge.csv", dtype={"parents": "str"}).fillna({"parents": ""})
    for opened in (pf.load_fit(FOURTH / "knowledge.json"), unpickled("knowledge", FOURTH)):
        pd.testing.assert_frame_equal(opened.summary()[list(expected)], expected, rtol=1e-9)
        assert opened.log_likelihood == pytest.approx(-1629.51297, abs=1e-5)
    opened = pf.load_fit(FOURTH / "knowledge-with-rows.json")
    both = opened.merge(opened)
    assert both.log_likelihood == pytest.approx(2 * -1629.51297)
    assert both.n_parameters == 38
    assert all(word in repr(both) for word in ("NoisyOr", "Logistic", "Monotone", "KeepZeros", "aggregators", "tied"))
    assert both.counts("c").to_numpy().sum() == pytest.approx(2 * (200 - 29))


def test_priors_and_options_survive():
    expert = pf.load_fit(OLD / "expert.json")
    asia = pf.datasets.asia()
    assert expert.prior == pf.Expert(asia, {name: i + 1 for i, name in enumerate(pf.sample(asia, 0))})
    assert pf.cpt(expert.update(pf.sample(asia, 500, seed=1)), "smoke").equals(pf.cpt(expert, "smoke"))
    chain = pf.load_fit(OLD / "chain.json")
    assert (chain.prior, pf.cpt(chain, "B")["x"].tolist()) == (None, pytest.approx([0.888649, 0.180010], abs=1e-5))


def test_a_fit_that_cannot_be_mended_opens_and_says_so():
    with pytest.warns(pf.ConvergenceWarning, match="fit them again"):
        fitted = pf.load_fit(OLD / "scrambled-em.json")
    saved = json.loads((OLD / "scrambled-em.json").read_text())["fit"]
    assert fitted.summary()["estimate"].tolist() == [p for node in saved["network"]["nodes"] for p in node["table"]]
    assert not fitted.converged
    assert fitted.summary()["lower"].isna().all()


MARKS = [["mechanics", "vectors", "algebra"], ["algebra", "analysis", "statistics"]]


@pytest.mark.parametrize(
    ("name", "refit"),
    [
        ("frets", lambda: pf.fit_ggm([("l1", "b1"), ("b1", "b2"), ("b2", "l2"), ("l2", "l1")], pf.datasets.frets())),
        ("marks-after-use", lambda: pf.fit_ggm(MARKS, pf.datasets.marks())),
        ("marks-covariance", lambda: pf.fit_ggm(MARKS, covariance=pf.datasets.marks().cov(ddof=0))),
    ],
)
def test_a_pickled_gaussian_fit(name, refit):
    old, new = unpickled(name), refit()
    assert repr(old) == repr(new)
    for part in ("precision", "covariance", "partial_correlations", "adjacency"):
        pd.testing.assert_frame_equal(getattr(old, part), getattr(new, part))
    pd.testing.assert_series_equal(old.mean, new.mean)
    pd.testing.assert_frame_equal(old.summary(), new.summary())
    assert (old.missing, old.n_rows, old.dof) == (new.missing, new.n_rows, new.dof)
    assert pf.kl(old, new) == pytest.approx(0, abs=1e-12)

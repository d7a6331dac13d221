"""`fit_clg` against R's lm, lavaan and survey, against SciPy's optimiser, and against closed forms."""

import numpy as np
import pandas as pd
import pytest
from mixed_oracles import Enumerated, arcs_of, banded_mixed, graph_of
from scipy import stats

import pgmfit as pf

AIR = "Wind -> Temp -> Solar.R -> Ozone; Wind -> Ozone <- Temp"
PENGUINS = "species -> flipper_len <- sex; species -> body_mass <- sex; flipper_len -> body_mass"
FACTORS = [(f, f"x{3 * i + j}") for i, f in enumerate("vts") for j in (1, 2, 3)] + [("v", "t"), ("v", "s"), ("t", "s")]


def by_term(fitted, name, column="estimate"):
    return fitted.parameters(name).set_index("term")[column].to_dict()


@pytest.mark.parametrize("prior", [None, "auto"])
def test_a_line(prior):
    rows = pd.DataFrame({"X": [0, 1, 2, 3], "Y": [1, 2, 5, 8]})
    fitted = pf.fit_clg("X -> Y", rows, prior=prior)
    assert by_term(fitted, "Y") == pytest.approx({"intercept": 0.4, "X": 2.4, "variance": 0.3})
    assert pf.query(fitted, "Y", {"X": 4})["estimate"].item() == pytest.approx(10)
    with_a_gap = pf.fit_clg("X -> Y", pd.concat([rows, pd.DataFrame({"X": [4]})]), prior=prior)
    assert pf.query(with_a_gap, ["X", "Y"])["estimate"].tolist() == pytest.approx([2, 5.2])
    assert by_term(pf.fit_clg("X -> Y", rows, weights=[2, 1, 1, 1], prior=prior), "X")["intercept"] == pytest.approx(
        1.2
    )


@pytest.mark.parametrize("prior", [None, "auto"])
def test_airquality_as_in_lavaan(prior):
    fitted = pf.fit_clg(AIR, pf.datasets.path("airquality.csv"), prior=prior)
    assert (fitted.log_likelihood, fitted.deviance) == pytest.approx((-2327.241663, 1.088560), abs=1e-6)
    assert (fitted.n_parameters, fitted.dof) == (13, 1)
    assert fitted.chi_square_p_value == pytest.approx(stats.chi2.sf(1.088560, 1), abs=1e-6)
    estimates = {"intercept": -67.83931, "Solar.R": 0.060340, "Wind": -3.107085, "Temp": 1.662592, "variance": 437.9158}
    errors = {"intercept": 22.62307, "Solar.R": 0.022963, "Wind": 0.636179, "Temp": 0.248883, "variance": 57.68744}
    assert by_term(fitted, "Ozone") == pytest.approx(estimates, rel=1e-5)
    assert by_term(fitted, "Ozone", "standard_error") == pytest.approx(errors, rel=3e-5)
    assert fitted.parameters("Solar.R").iloc[1, 2:4].tolist() == pytest.approx([2.668940, 0.776260], rel=1e-5)


def test_penguins_as_in_lm():
    rows = pf.datasets.penguins().dropna()
    fitted = pf.fit_clg(PENGUINS, rows, prior=None)
    assert fitted.log_likelihood == pytest.approx(-3964.82965, abs=1e-5)
    assert pf.fit_clg(PENGUINS, rows).log_likelihood == pytest.approx(fitted.log_likelihood, abs=1e-9)
    found = fitted.parameters("body_mass").query("parents == 'species=Adelie, sex=female'")
    assert found["estimate"].tolist() == pytest.approx([991.529058, 12.659084, 66623.7026], rel=1e-7)
    group = rows.query("species == 'Adelie' and sex == 'female'")
    line, n = stats.linregress(group["flipper_len"], group["body_mass"]), len(group)
    reach, squares = stats.t.ppf(0.975, n - 2), n * found["estimate"].iloc[2]
    expected = [
        line.intercept + reach * line.intercept_stderr * np.array([-1, 1]),
        line.slope + reach * line.stderr * np.array([-1, 1]),
        squares / stats.chi2.ppf([0.975, 0.025], n - 2),
    ]
    np.testing.assert_allclose(found[["lower", "upper"]], expected, rtol=1e-8)
    x = group["flipper_len"]
    half = reach * (squares / (n - 2) * (1 / n + (200 - x.mean()) ** 2 / (n * x.var(ddof=0)))) ** 0.5
    answer = pf.query(fitted, "body_mass", {"species": "Adelie", "sex": "female", "flipper_len": 200}).iloc[0]
    mean = line.intercept + 200 * line.slope
    assert answer.tolist() == pytest.approx([mean, mean - half, mean + half, (squares / n) ** 0.5], rel=1e-7)


def test_survey_weights_as_in_svyglm():
    rows = pf.datasets.airquality().dropna()
    weights = 1 + (np.arange(1, len(rows) + 1) % 5) ** 2
    for scale in (1, 1e6):
        fitted = pf.fit_clg("Temp -> Ozone <- Wind", rows, weights=pf.Survey(scale * weights))
        expected = [[-56.70370454, 23.229899527], [1.79025429, 0.232233064], [-3.92339365, 0.930600143]]
        np.testing.assert_allclose(fitted.parameters("Ozone").iloc[:3, 2:4], expected, rtol=3e-5)
    assert "survey" in fitted.missing["p_value"]


def test_a_mixture():
    """scikit-learn gives this likelihood for the waits as floats. For integers, its score is too high."""
    rows, options = pf.datasets.geyser(), {"states": {"kind": ["first", "second"]}, "hidden": "kind"}
    fitted = pf.fit_clg("kind -> waiting", rows, prior=None, **options)
    assert fitted.log_likelihood == pytest.approx(-1157.542016, abs=1e-6)
    assert pf.cpt(fitted, "kind").iloc[0].tolist() == pytest.approx([0.692406, 0.307594], abs=2e-6)
    assert fitted.parameters("waiting")["estimate"].tolist() == pytest.approx(
        [80.36031, 56.3646, 54.20265, 24.5223], abs=2e-4
    )
    default = pf.fit_clg("kind -> waiting", rows, **options)
    assert default.bic == pytest.approx(fitted.bic)
    assert pf.kl(fitted, default) < 0.002
    assert list(pf.impute(default, rows)) == [*rows, "kind"]


def test_a_mixtures_errors_are_those_of_its_numerical_hessian():
    waits = pf.datasets.geyser()["waiting"]
    summary = pf.fit_clg(
        "kind -> waiting", waits.to_frame(), states={"kind": [0, 1]}, hidden="kind", prior=None
    ).summary()[1:]

    def loss(change):
        share, *normals = summary["estimate"] + change * summary["standard_error"]
        first, second = (stats.norm.pdf(waits, mean, variance**0.5) for mean, variance in np.reshape(normals, (2, 2)))
        return -np.log((1 - share) * first + share * second).sum()

    steps = 0.01 * np.eye(5)
    hessian = [[loss(a + b) - loss(a - b) - loss(b - a) + loss(-a - b) for a in steps] for b in steps]
    assert np.linalg.inv(np.array(hessian) / 4e-4).diagonal() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("prior", [None, "auto"])
def test_three_factors_as_in_lavaan(prior):
    fitted = pf.fit_clg(FACTORS, pf.datasets.abilities(), hidden=list("vts"), prior=prior)
    assert (fitted.log_likelihood, fitted.deviance) == pytest.approx((-3737.7449, 85.3055), abs=1e-4)
    assert (fitted.n_parameters, fitted.dof, fitted.hidden) == (30, 24, ("v", "t", "s"))
    assert by_term(fitted, "s") == pytest.approx(
        {"intercept": 0, "v": 0.490823, "t": 0.086065, "variance": 1}, abs=5e-4
    )
    assert fitted.parameters("x1").iloc[1:, 2].tolist() == pytest.approx([0.899620, 0.549055], abs=5e-4)
    assert fitted.parameters("x1").iloc[1:, 3].tolist() == pytest.approx([0.083233, 0.119049], rel=0.02)
    assert fitted.parameters("s")["lower"].isna().tolist() == [True, False, False, True]


@pytest.mark.parametrize("weighted", [False, True])
def test_em_ends_at_the_maximum_with_the_observed_information(weighted):
    """The likelihood is the enumerated one, and its derivatives are finite differences."""
    truth = banded_mixed(1, 5)
    parents, states = graph_of(truth)
    rows = pf.sample(truth, 3000, seed=1, missing=0.2).dropna(how="all")
    weights = np.random.default_rng(0).uniform(0.2, 3, len(rows)) if weighted else np.ones(len(rows))
    fitted = pf.fit_clg(
        arcs_of(parents), rows, states=states, prior=None, weights=pf.Survey(weights) if weighted else None
    )
    summary = fitted.summary()
    assert (np.diff(fitted.trace) >= 0).all()
    first = summary.groupby(["node", "parents"], sort=False).cumcount().eq(0) & summary["node"].isin(list(states))
    free, steps = np.flatnonzero(~first), 0.02 * summary["standard_error"].to_numpy()

    def slopes(change):
        """Each row's, in each free parameter."""
        lines = []
        for i in free:
            step = steps[i] * (np.arange(len(summary)) == i)
            if summary["node"][i] in states:
                step[np.flatnonzero(first[:i])[-1]] = -steps[i]
            up, down = (
                Enumerated(fitted, summary["estimate"] + change + way).log_likelihoods(rows) for way in (step, -step)
            )
            lines.append((up - down) / (2 * steps[i]))
        return np.array(lines)

    weights = weights * weights.sum() / (weights @ weights)
    assert fitted.log_likelihood == pytest.approx(Enumerated(fitted).log_likelihoods(rows) @ weights, abs=1e-6)
    scores = slopes(0) * weights
    assert np.abs(scores.sum(axis=1) * summary["standard_error"][free]).max() < 1e-3
    # The truth is in the model, so the scatter of the scores estimates the information.
    inverse = np.linalg.inv((scores / weights) @ scores.T)
    errors = np.sqrt((inverse @ scores @ scores.T @ inverse).diagonal())
    ratios = summary["standard_error"][free] / errors
    assert ratios.mean() == pytest.approx(1, abs=0.03)
    assert ratios.to_numpy() == pytest.approx(1, abs=0.3)


def test_discrete_nodes_are_those_of_fit():
    rows = pf.datasets.penguins()
    for prior in ("auto", None, pf.BDeu(3)):
        mixed = pf.fit_clg("island -> species -> sex; species -> body_mass", rows, prior=prior)
        plain = pf.fit(pf.make_bn("island -> species -> sex", rows), rows, prior=prior, tol=1e-13)
        for name in ("island", "species", "sex"):
            pd.testing.assert_frame_equal(mixed.parameters(name), plain.parameters(name), atol=3e-4, check_dtype=False)
        pd.testing.assert_frame_equal(*(pf.query(f, "island", {"sex": "male"}) for f in (mixed, plain)), atol=1e-4)


def test_pyagrum_gets_the_same_network():
    from pyagrum import clg

    fitted = pf.fit_clg(AIR, pf.datasets.airquality())
    engine = clg.CLGVariableElimination(fitted.to_clg())
    engine.updateEvidence({"Ozone": 80.0})
    theirs, ours = engine.posterior("Temp"), pf.query(fitted, "Temp", {"Ozone": 80}).iloc[0]
    assert (theirs.mu(), theirs.sigma()) == pytest.approx((ours["estimate"], ours["sd"]))
    mixed = pf.fit_clg(PENGUINS, pf.datasets.penguins())
    given = {"species": "Gentoo", "sex": "female"}
    assert mixed.to_clg(given).variable("flipper_len").mu() == pytest.approx(
        pf.query(mixed, "flipper_len", given).iloc[0, 0]
    )
    with pytest.raises(pf.PgmfitError, match="a label for 'sex'"):
        mixed.to_clg({"species": "Gentoo"})

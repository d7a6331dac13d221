"""The known answers are poLCA's."""

import numpy as np
import pandas as pd
import pytest
from oracles import corpus, difference, latent_classes, network, rebuilt

import pgmfit as pf

VALUES = pf.datasets.values()


def of_values(classes, rows=VALUES, **options):
    return pf.fit(latent_classes(rows, classes), rows, weights="n", hidden="class", **options)


def test_two_classes_of_values():
    fitted = of_values(2, prior=None)
    assert (fitted.log_likelihood, fitted.n_parameters, fitted.bic) == pytest.approx(
        (-504.46767, 9, 1057.3128), abs=1e-4
    )
    found = pd.concat([fitted.parameters("class")[1:], fitted.parameters("B")[2:3], fitted.parameters("D")[2:3]])
    assert found["estimate"].tolist() == pytest.approx([0.279247, 0.060237, 0.230869], abs=5e-5)
    assert found["standard_error"].tolist() == pytest.approx([0.056, 0.065, 0.093], rel=0.15)
    assert fitted.summary().attrs["notes"] == []


def test_bic_picks_three_classes_for_carcinoma_at_default_settings():
    rows = pf.datasets.carcinoma()
    fits = [pf.fit(latent_classes(rows, classes), rows, hidden="class", weights="n") for classes in (2, 3, 4)]
    assert [fit.log_likelihood for fit in fits] == pytest.approx([-317.25684, -293.70498, -289.28585], abs=1e-4)
    assert [fit.bic for fit in fits] == pytest.approx([706.0739, 697.1357, 726.4629], abs=2e-4)


def test_the_better_optimum_of_the_election():
    rows = pd.read_csv(corpus("data/election.csv"))
    assert pf.fit(latent_classes(rows, 3), rows, hidden="class").log_likelihood == pytest.approx(-21311.536, abs=1e-3)


@pytest.mark.parametrize(("items", "classes", "words"), [("AB", 2, "only 3 of 5"), ("ABCD", 3, "only 13 of 14")])
def test_a_model_that_is_not_identified_says_so(items, classes, words):
    """The second has fewer parameters than degrees of freedom, and still fails (Goodman 1974)."""
    fitted = of_values(classes, VALUES[[*items, "n"]])
    assert words in repr(fitted)
    assert "'A | class=0'" in fitted.summary().attrs["notes"][0]
    assert fitted.summary()["lower"].isna().all()
    inside = pf.query(fitted, "class", {"A": 1})
    assert inside["lower"].isna().all()
    assert "Not identified" in inside.attrs["notes"][0]
    for refused in (lambda: fitted.draw(1), lambda: pf.sensitivity(fitted, "class"), lambda: pf.rows_needed(fitted, 1)):
        with pytest.raises(pf.PgmfitError, match="identif"):
            refused()


@pytest.mark.parametrize("classes", [2, 3])
def test_what_is_identified_keeps_its_interval(classes):
    fitted, plain = (
        of_values(classes, VALUES[["A", "B", "n"]]),
        pf.fit(pf.make_bn("B -> A", VALUES), VALUES, weights="n"),
    )
    answers = [pf.query(fit, "A", {"B": 1}).to_numpy() for fit in (fitted, plain)]
    assert answers[0] == pytest.approx(answers[1], abs=0.02)
    beside = network({"H": "ab"} | dict.fromkeys("ABC", "12"), {"A": "H", "B": "H"})
    summary = pf.fit(beside, VALUES, weights="n", hidden="H").summary()
    assert summary["lower"].notna().tolist() == [False] * 10 + [True] * 2


def test_fixed_tables_can_identify_a_model():
    """A test of known sensitivity and specificity gives the prevalence (Rogan and Gladen 1978)."""
    bn = network({"ill": "yn", "test": "+-"}, {"test": ["ill"]}, {"test": [0.9, 0.1, 0.2, 0.8]})
    rows = pd.DataFrame({"test": ["+", "-"], "n": [4100, 5900]})
    found = pf.fit(bn, rows, weights="n", hidden="ill", fixed="test", prior=None).parameters("ill").iloc[0]
    assert found[["estimate", "standard_error"]].tolist() == pytest.approx([0.3, (0.41 * 0.59) ** 0.5 / 70], rel=1e-3)


def test_both_sides_of_the_limit_on_checking(monkeypatch):
    for limit, words in [(10, "only 3 of 5"), (9, "too many to check")]:
        monkeypatch.setattr("pgmfit.learning.identification.MAX_IDENTIFICATION_CELLS", limit)
        fitted = of_values(2, VALUES[["A", "B", "n"]])
        assert words in repr(fitted)
        assert np.isnan([*fitted.summary()["lower"], *pf.query(fitted, "class")["lower"]]).all()


def test_intervals_cover():
    tables = {"class": [0.65, 0.35]} | {
        item: [0.8, 0.2, 0.15 + i / 20, 0.85 - i / 20] for i, item in enumerate("ABCDE")
    }
    truth = network(dict.fromkeys(["class", *"ABCDE"], "xy"), dict.fromkeys("ABCDE", ("class",)), tables)
    right, covered = np.concatenate([*tables.values()]), []
    for seed in range(40):
        summary = pf.fit(truth, pf.sample(truth, 500, seed=seed, engine="numpy"), hidden="class", starts=2).summary()
        covered.append((summary["lower"] <= right) & (right <= summary["upper"]))
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_start_names_the_classes():
    first = of_values(2)
    swapped = network(
        {"class": "01"} | dict.fromkeys("ABCD", "12"),
        dict.fromkeys("ABCD", ("class",)),
        dict.fromkeys("ABCD", (0.0, 1.0, 0.7, 0.3)),
    )
    fitted = of_values(2, start=rebuilt(swapped, np.random.default_rng(0)))
    assert pf.cpt(fitted, "class").to_numpy() == pytest.approx(pf.cpt(first, "class").to_numpy()[:, ::-1], abs=1e-4)
    assert pf.cpt(fitted.update(VALUES), "class").iloc[0, 0] < 0.5
    again = of_values(2, start=first)
    assert (again.n_iter < 5, difference(again, first) < 1e-4) == (True, True)


def test_a_start_that_does_not_tell_the_classes_apart_is_not_the_end():
    fitted = of_values(2, start=latent_classes(VALUES, 2), prior=None)
    assert pf.log_likelihood(fitted, VALUES) @ VALUES["n"] == pytest.approx(-504.46767)


def test_the_number_of_starts(monkeypatch):
    from pgmfit.learning import em

    climbs, climb = [], em.climb
    monkeypatch.setattr(em, "climb", lambda *arguments: climbs.append(arguments[2]) or climb(*arguments))
    for options, random in [({}, 10), ({"starts": 3}, 3), ({"start": of_values(2)}, 0)]:
        climbs.clear()
        of_values(2, **options)
        assert sum(tol > em.TOL for tol in climbs) == random
    for options, message in [({"starts": 0}, "starts"), ({"start": pf.datasets.asia()}, "variables")]:
        with pytest.raises(pf.PgmfitError, match=message):
            of_values(2, **options)

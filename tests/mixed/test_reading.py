"""Which columns are continuous, from what sources, at what sizes of number, and what is refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mixed_oracles import arcs_of, banded_mixed, estimates_of, graph_of
from oracles import difference

import pgmfit as pf
from pgmfit.core import limits
from pgmfit.mixed import grams, sums

ARCS = "species -> flipper_len <- sex; species -> body_mass <- sex; flipper_len -> body_mass <- bill_len"
ROWS = pf.datasets.penguins()


def as_file(**options):
    ROWS.to_csv("rows.csv", index=False, **options)
    return "rows.csv"


SOURCES = {
    "semicolons": lambda: as_file(sep=";", decimal=","),
    "NA": lambda: as_file(na_rep="NA"),
    "a code": lambda: pf.File(as_file(na_rep="-999"), gaps=[-999]),
    "text": lambda: ROWS.astype("str"),
    "objects": lambda: ROWS.astype(object),
    "nullable": lambda: ROWS.convert_dtypes(),
    "polars": lambda: pl.from_pandas(ROWS),
    "iterator": lambda: (ROWS[start : start + 50] for start in range(0, 344, 50)),
    "an empty row first": lambda: iter([ROWS[:0], ROWS[3:4], ROWS[:3], ROWS[4:]]),
    "batches": lambda: pa.Table.from_pandas(ROWS).to_reader(60),
    "dask": lambda: dd.from_pandas(ROWS, 3),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_fit(source):
    found, expected = pf.fit_clg(ARCS, SOURCES[source]()), pf.fit_clg(ARCS, ROWS)
    assert found.continuous == ("flipper_len", "body_mass", "bill_len")
    assert estimates_of(found) == pytest.approx(estimates_of(expected), rel=1e-5)


def test_numbers_that_are_codes_or_bins():
    rows = ROWS.dropna().assign(big=lambda rows: rows["bill_len"] > 45, code=lambda rows: (rows["bill_len"] > 45) * 1)
    assert pf.fit_clg("code -> body_mass", rows).continuous == ("code", "body_mass")
    fits = [
        pf.fit_clg("big -> body_mass", rows),
        pf.fit_clg("code -> body_mass", rows, discrete="code"),
        pf.fit_clg("code -> body_mass", rows, states={"code": [0, 1]}),
        pf.fit_clg("code -> body_mass", rows.astype({"code": "category"})),
        pf.fit_clg("bill_len -> body_mass", rows, bins={"bill_len": [0, 45.05, 99]}),
    ]
    assert [fit.log_likelihood for fit in fits] == pytest.approx([fits[0].log_likelihood] * 5)
    binned = pf.fit_clg("bill_len -> species -> body_mass", rows, bins={"bill_len": 3})
    assert pf.query(binned, "body_mass", {"bill_len": 35}).iloc[0, 0] < 3800


@pytest.mark.parametrize("options", [{}, {"prior": None}, {"weights": pf.Survey(1 + np.arange(344) % 3)}], ids=str)
def test_units_and_a_huge_mean_change_nothing(options):
    scales = pd.Series({"flipper_len": 1 / 14, "body_mass": 1e-12, "bill_len": 1e12})
    shifts = pd.Series({"flipper_len": 1e9, "body_mass": 0, "bill_len": -1e15})
    rows = ROWS.mask(np.random.default_rng(0).random(ROWS.shape) < 0.1)
    fitted, moved = (
        pf.fit_clg(ARCS, data, **options) for data in (rows, rows.assign(**rows[scales.index] * scales + shifts))
    )
    given = pd.Series({"body_mass": 4000.0, "bill_len": 45.0})
    other = (given * scales + shifts).dropna()
    np.testing.assert_allclose(pf.query(moved, "sex", other), pf.query(fitted, "sex", given), atol=1e-5)
    answer = (pf.query(moved, "flipper_len", other) - [1e9, 1e9, 1e9, 0]) * 14
    np.testing.assert_allclose(answer, pf.query(fitted, "flipper_len", given), atol=1e-4)
    first, second = (fit.parameters("body_mass").query("term == 'flipper_len'").iloc[:, 2:] for fit in (fitted, moved))
    np.testing.assert_allclose(second / 14e-12, first, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("prior", ["auto", None])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_groups_that_lie_far_apart(missing, prior):
    rng = np.random.default_rng(0)
    near = pd.DataFrame({"g": ["a", "b"] * 100, "x": rng.normal(size=200), "z": rng.normal(size=200)})
    near["y"] = 2 * near["x"] - near["z"] + rng.normal(size=200)
    near[["x", "y"]] = near[["x", "y"]].mask(rng.random((200, 2)) < missing)
    far = near.assign(**{name: near[name] + 1e9 * (near["g"] == "b") for name in "xyz"})
    first, second = (
        pf.fit_clg("g -> x -> y <- g -> z -> y", rows, prior=prior).summary().query("term != 'intercept'")
        for rows in (near, far)
    )
    pd.testing.assert_frame_equal(first, second, rtol=0.02 if prior else 1e-5)


@pytest.mark.parametrize("every", [0, 3])
def test_blocks_and_panels_change_nothing(every, monkeypatch):
    truth = banded_mixed(1, 40, every)
    arcs, rows = arcs_of(graph_of(truth)[0]), pf.sample(truth, 900, seed=1).assign(n=np.arange(900) % 4)
    expected = estimates_of(pf.fit_clg(arcs, rows, weights="n"))
    for module, constants in {
        grams: {"_BLOCK_CELLS": 1, "_LEAST_BLOCK_ROWS": 100, "_ROWS_PER_GROUP": 1},
        sums: {"_PANEL_MEMBERS": 5, "_PANEL_CONFIGS": 2, "MAX_SATURATED_VARIABLES": 39},
    }.items():
        for name, value in constants.items():
            monkeypatch.setattr(module, name, value)
    assert (
        difference(
            *(
                {k: np.array(v) for k, v in found.items()}
                for found in (estimates_of(pf.fit_clg(arcs, rows, weights="n")), expected)
            )
        )
        < 1e-11
    )


@pytest.mark.parametrize("extra", [0, 1])
def test_the_deviance_up_to_its_limit(extra):
    truth = banded_mixed(2, limits.MAX_SATURATED_VARIABLES + extra, 0)
    fitted = pf.fit_clg(arcs_of(graph_of(truth)[0]), pf.sample(truth, 400, seed=1))
    assert (
        "at most 250" in fitted.missing["deviance"]
        if extra
        else fitted.chi_square_p_value < 1e-9 < 0.01 < fitted.p_value
    )


def test_many_rows_of_one_kind_are_condensed_exactly(monkeypatch):
    rows = ROWS.loc[ROWS.index.repeat(10)]
    rows = rows.assign(flipper_len=rows["flipper_len"].mask(np.arange(len(rows)) % 7 < 4))
    fitted = pf.fit_clg(ARCS, rows)
    assert sum(len(item.weights) for item in fitted._statistics.kept) < 700
    monkeypatch.setattr("pgmfit.gaussian.kept._FEWEST_CONDENSED", 10**6)
    pd.testing.assert_frame_equal(fitted.summary(), pf.fit_clg(ARCS, rows).summary(), rtol=1e-4)


@pytest.mark.parametrize(
    ("arcs", "change", "options", "message"),
    [
        ("body_mass -> sex", {}, {}, "arc 'body_mass' -> 'sex'.*Bin the parent"),
        ("species -> sex", {}, {}, "None of the variables is continuous"),
        ("bill_len -> body_mass -> bill_len", {}, {}, "cycle"),
        (
            "bill_len -> body_mass <- twice",
            {"twice": 2 * ROWS["bill_len"] + 1},
            {},
            "'body_mass' are collinear: 'twice' follows from 'bill_len'",
        ),
        ("sex -> same", {"same": 0.1}, {}, "'same' is not above 0: a constant"),
        ("same -> body_mass", {"same": 0.1}, {}, "'same' is not above 0: a constant"),
        (
            "sex -> body_mass",
            {"body_mass": ROWS["body_mass"].replace(3250, "heavy")},
            {},
            "'body_mass', row 2 .*'heavy' is not a number",
        ),
        (
            "sex -> body_mass",
            {"body_mass": ROWS["body_mass"].replace(3250, np.inf)},
            {},
            "'body_mass', row 2 .*inf is not a finite",
        ),
        ("sex -> body_mass", {"body_mass": np.nan}, {}, "'body_mass' has no values"),
        ("sex -> body_mass", {"sex": None}, {}, "'sex' has no values"),
        ("sex -> body_mass", {"body_mass": ROWS["body_mass"] * 1e200}, {}, "'body_mass' is not finite"),
        ("sex -> mass", {}, {}, "no column for 'mass'.*hidden="),
        ("sex -> body_mass", {}, {"discrete": "Sex"}, "Did you mean 'sex'"),
        ("kind -> body_mass", {}, {"discrete": "kind", "hidden": "kind"}, "states="),
        ("sex -> body_mass", {}, {"hidden": ["sex", "body_mass"]}, "Every variable is hidden"),
        ("sex -> body_mass", {}, {"prior": "flat"}, "A prior must be"),
        ("sex -> body_mass", {}, {"weights": np.zeros(344)}, "weights are all 0"),
        (
            [(f"d{i}", "body_mass") for i in range(40)],
            {},
            {"states": {f"d{i}": [0, 1] for i in range(40)}},
            "1,099,511,627,776 regressions",
        ),
    ],
)
def test_bad_input(arcs, change, options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit_clg(arcs, ROWS.assign(**change), **options)


def test_text_far_down_a_column_and_no_rows():
    rows = pd.DataFrame({"x": [*map(str, range(3000)), "n.d."]})
    with pytest.raises(pf.PgmfitError, match=r"'x', row 3000 .*'n.d.'"):
        pf.fit_clg("x", rows)
    with pytest.raises(pf.PgmfitError, match="no rows"):
        pf.fit_clg("bill_len -> body_mass", ROWS[:0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: pf.query(fit, ["sex", "body_mass"]), "all discrete or all continuous"),
        (lambda fit: pf.query(fit, "sex", {"body_mass": "heavy"}), "finite number"),
        (lambda fit: pf.query(fit, "sex", {"sex": "male", "body_mass": 1}), "Name it once"),
        (lambda fit: pf.kl(fit, pf.datasets.asia()), "same kind"),
        (lambda fit: pf.cpt(fit, "body_mass"), "'body_mass' is continuous"),
        (lambda fit: pf.save_bn(fit, "n.bif"), "not a CLGFit"),
        (lambda fit: pf.sample(fit, 5, engine="pyagrum"), "'numpy'"),
        (lambda fit: fit.draw(1)[0].update(ROWS), "a draw"),
        (lambda fit: fit.merge(pf.fit_clg(ARCS + "; species -> bill_len", ROWS)), "'bill_len' has the parents"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(pf.PgmfitError, match=message):
        call(pf.fit_clg(ARCS, ROWS))


def test_an_iterator_that_fills_one_frame_again():
    def frames():
        frame = pd.DataFrame({"g": ["a", "b"] * 2, "x": 0.0})
        for i in range(5):
            frame["x"] = np.arange(4.0) + i
            yield frame

    assert pf.query(pf.fit_clg("g -> x", frames()), "x")["estimate"].item() == pytest.approx(3.5)


def test_a_huge_cell_changes_no_other_row():
    fitted, rows = pf.fit_clg(ARCS, ROWS), ROWS[:3].assign(bill_len=[39.1, 39.5, 9.97e36])
    for target in ("body_mass", "sex"):
        np.testing.assert_allclose(
            pf.predict_proba(fitted, rows, target)[:2], pf.predict_proba(fitted, ROWS[:2], target)
        )


def test_sums_follow_rows_that_drift():
    rows = ROWS.dropna()
    fitted = plain = pf.fit_clg("bill_len -> body_mass", rows)
    for _ in range(20):
        fitted = fitted.update(rows.assign(bill_len=rows["bill_len"] + 1e9), forget=0.99)
    assert fitted.parameters("body_mass")["estimate"][1:].tolist() == pytest.approx(
        plain.parameters("body_mass")["estimate"][1:].tolist()
    )


@pytest.mark.parametrize(
    "fit",
    [
        lambda rows: pf.fit_clg("Wind -> Temp -> Ozone", rows),
        lambda rows: pf.fit_ggm([("Wind", "Temp"), ("Temp", "Ozone")], rows),
    ],
)
def test_rows_that_are_all_gaps_change_nothing(fit):
    first, second = (fit(pf.datasets.airquality().reindex(range(n))) for n in (153, 1500))
    assert (second.bic, second.p_value, second.n_rows) == pytest.approx((first.bic, first.p_value, 1500), rel=1e-6)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"{i / 4}%" for i in range(344)], "text that seldom repeats, such as '0.0%'"),
        (pd.date_range("2020", periods=344), "text that seldom repeats, such as '2020-01-01'"),
        (ROWS["bill_len"].astype(object).mask(ROWS["bill_len"] < 48, "<48"), "row 0 .*'<48' is not a number"),
    ],
)
def test_numbers_in_disguise_do_not_become_states(column, message):
    with pytest.raises(pf.PgmfitError, match=f"'x'.*{message}"):
        pf.fit_clg("x -> body_mass", ROWS.assign(x=column))

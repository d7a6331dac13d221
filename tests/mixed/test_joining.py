"""Updates and merges: of sites that differ, of hidden variables, and of fits that have lost their rows."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgmfit as pf

ARCS = "species -> flipper_len <- sex; species -> body_mass <- sex; flipper_len -> body_mass <- bill_len"
REVERSED = "bill_len -> body_mass <- flipper_len; body_mass <- sex -> flipper_len; body_mass <- species -> flipper_len"
FACTOR = [("f", f"x{i}") for i in (4, 5, 6, 1)]


def reopened(fitted, **options):
    fitted.save("fit.json", **options)
    return pf.load_fit("fit.json")


@pytest.mark.parametrize("weights", [None, pf.Survey("w")])
def test_sites_with_other_states_and_orders(weights):
    rows = pf.datasets.penguins().assign(w=1 + np.arange(344) % 4)
    first, second = rows[100:250], rows.drop(range(100, 250))
    assert "Chinstrap" not in {*first["species"]}
    merged, whole = (
        pf.fit_clg(ARCS, first, weights=weights).merge(pf.fit_clg(REVERSED, second, weights=weights)),
        pf.fit_clg(ARCS, rows, weights=weights),
    )
    assert pf.kl(whole, merged) < 1e-9
    assert merged.bic == pytest.approx(whole.bic)
    np.testing.assert_allclose(*(pf.query(fit, "body_mass", {"bill_len": 45}) for fit in (whole, merged)), rtol=1e-5)


def test_a_site_that_lacks_a_column():
    rows, arcs = pf.datasets.airquality(), "Wind -> Temp -> Ozone <- Wind"
    first, lacking = pf.fit_clg(arcs, rows[:90]), rows[90:].drop(columns="Temp")
    whole = pf.fit_clg(arcs, pd.concat([rows[:90], lacking]))
    for joined in (first.update(lacking, hidden="Temp"), pf.fit_clg(arcs, lacking, hidden="Temp").merge(first)):
        assert (pf.kl(whole, joined), joined.hidden) == (pytest.approx(0, abs=1e-9), ())
        assert joined.deviance == pytest.approx(whole.deviance, abs=1e-6)


def test_forgetting_is_a_weight():
    rows = pf.datasets.penguins().sample(frac=1, random_state=0)
    weighted = pf.fit_clg(ARCS, rows, weights=pf.Cases(np.repeat([0.7, 1], [200, 144])))
    assert pf.kl(weighted, pf.fit_clg(ARCS, rows[:200]).update(rows[200:], forget=0.3)) < 1e-9


@pytest.mark.parametrize(
    ("arcs", "rows", "options"),
    [
        (ARCS, pf.datasets.penguins(), {}),
        (ARCS, pf.datasets.penguins().assign(w=1 + np.arange(344) % 4), {"weights": pf.Survey("w")}),
        (FACTOR, pf.datasets.abilities(), {"hidden": "f"}),
        ("c -> waiting", pf.datasets.geyser(), {"hidden": "c", "states": {"c": [0, 1]}}),
    ],
)
def test_with_and_without_the_rows(arcs, rows, options):
    rows = rows.sample(frac=1, random_state=0)
    first, whole = pf.fit_clg(arcs, rows[:200], **options), pf.fit_clg(arcs, rows, **options)
    assert pf.kl(whole, reopened(first, rows=True).update(rows[200:])) < 1e-6
    rowless, target = reopened(first), first.continuous[-1]
    assert '"rows": null' in Path("fit.json").read_text()
    assert repr(rowless) == repr(first)
    pd.testing.assert_frame_equal(pf.query(rowless, target), pf.query(first, target))
    assert pf.kl(first.draw(1)[0], rowless.draw(1)[0]) < 1e-9
    for rough in (rowless.update(rows[200:]), reopened(rowless.merge(pf.fit_clg(arcs, rows[200:], **options)))):
        assert pf.kl(whole, rough) < 0.8 * pf.kl(whole, first)
        assert np.isnan([rough.bic, *rough.parameters(target)["lower"], *pf.query(rough, target)["lower"]]).all()
        assert "approximates" in repr(rough)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("arcs", ["x -> y -> z", "g -> y <- x; y -> z"])
def test_no_cell_is_in_a_file_that_was_saved_without_rows(arcs, missing):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("xyz")).mask(rng.random((200, 3)) < missing)
    pf.fit_clg(arcs, [rows[:1].assign(g="a"), rows[1:].assign(g=rng.choice(["a", "b"], 199))]).save("fit.json")
    text = Path("fit.json").read_text()
    assert not [cell for cell in rows.stack().dropna().tolist() if repr(abs(cell))[:12] in text]


def test_hidden_variables_of_lost_rows_cannot_be_matched():
    rows = pf.datasets.abilities()
    first = reopened(pf.fit_clg(FACTOR, rows[:150], hidden="f"))
    for call in (lambda: first.merge(first), lambda: first.update(rows.assign(f=rows["x2"]), hidden=[])):
        with pytest.raises(pf.PgmfitError, match="'f' a meaning of its own"):
            call()


def test_a_draw_is_a_whole_model():
    drawn = pf.fit_clg(ARCS, pf.datasets.penguins()).draw(1)[0]
    for other in (reopened(drawn), pickle.loads(pickle.dumps(drawn))):
        assert other.summary().equals(drawn.summary())
        assert "a draw" in repr(other)
        assert "a draw" in other.missing["bic"]


def test_rows_drawn_for_a_curve_have_the_fits_own_gaps():
    truth = pf.fit_clg("Wind -> Temp -> Ozone", pf.datasets.airquality())
    gappy = pf.fit_clg("Wind -> Temp -> Ozone", pf.sample(truth, 300, seed=0, missing=0.5))
    own, complete = (
        pf.learning_curve(reopened(gappy), [300], repeats=20, missing=m, seed=0)["kl"].mean() for m in (None, 0)
    )
    assert own > 2 * complete

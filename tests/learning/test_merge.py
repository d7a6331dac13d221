import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import difference, latent_classes, network, rebuilt, states_of

import pgmfit as pf

TRUTH = pf.randomize(pf.datasets.asia(), seed=1)


def sent(fitted, rows=True):
    fitted.save("site.json", rows=rows)
    return pf.load_fit("site.json")


def assert_same(merged, whole, ends=1e-4):
    assert difference(merged, whole) < 1e-4
    assert (merged.n_rows, merged.bic) == (whole.n_rows, pytest.approx(whole.bic, abs=1e-2))
    for name in states_of(whole.bn):
        answers = [pf.query(fit, name).sort_index() for fit in (merged, whole)]
        pd.testing.assert_frame_equal(*answers, atol=ends)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_sites_with_other_orders_and_priors(missing):
    rows, rng = pf.sample(TRUTH, 900, seed=1, missing=missing), np.random.default_rng(0)
    second, third = (pf.fit(rebuilt(TRUTH, rng), part, prior=None) for part in (rows[300:600], rows[600:]))
    assert_same(pf.fit(TRUTH, rows[:300]).merge(sent(second)).merge(third), pf.fit(TRUTH, rows))


@pytest.mark.parametrize("column", ["smoke", "either", "dysp"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_site_that_lacks_a_column(column, order):
    rows = pf.sample(TRUTH, 1000, seed=1)
    sites = [pf.fit(TRUTH, rows[:500]), sent(pf.fit(TRUTH, rows[500:].drop(columns=column), hidden=column))][::order]
    rows.loc[500:, column] = None
    assert_same(merged := sites[0].merge(sites[1]), pf.fit(TRUTH, rows))
    assert merged.hidden == ()


@pytest.mark.parametrize("order", [1, -1])
def test_sites_that_made_their_own_networks(order):
    """One has no C, and never saw the state z. Its rows then add no guesses to C, so intervals agree to first order."""
    truth = pf.randomize(network({"A": "xyz", "B": "xy", "C": "xy"}, {"B": "A", "C": "AB"}), seed=1)
    rows = pf.sample(truth, 600, seed=1, missing=0.1).astype(object)
    large, small = rows[:300], rows[300:].query("A != 'z'").drop(columns="C")
    sites = [pf.fit(pf.make_bn("A->B->C<-A", large), large), pf.fit(pf.make_bn("A->B", small), small)][::order]
    assert_same(sites[0].merge(sites[1]), pf.fit(truth, pd.concat([large, small])), ends=3e-3)


def test_sites_that_number_hidden_classes_differently():
    rows = pf.datasets.carcinoma()
    bn, options = latent_classes(rows, 2), {"hidden": "class", "weights": "n"}
    first, second = pf.fit(bn, rows[:8], **options), pf.fit(bn, rows[8:], **options)
    assert_same(first.merge(sent(second)), pf.fit(bn, rows, **options))
    with pytest.raises(pf.PgmfitError, match=r"numbered the states of 'class'.*rows=True"):
        sent(first, rows=False).merge(sent(second, rows=False))


def test_a_site_that_sent_no_rows_gives_an_approximation_that_says_so():
    rows = pf.sample(TRUTH, 4000, seed=1, missing=0.2)
    merged, whole = pf.fit(TRUTH, rows[:2000]).merge(sent(pf.fit(TRUTH, rows[2000:]), rows=False)), pf.fit(TRUTH, rows)
    assert pf.kl(whole, merged) < 0.1 * pf.kl(TRUTH, whole)
    for fit in (merged, pickle.loads(pickle.dumps(merged))):
        assert "approximates" in repr(fit)
        assert np.isnan([*fit.summary()["lower"], *pf.query(fit, "lung")["upper"], fit.bic]).all()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (network({"A": "xy", "B": "xy"}), "'B' has the parents"),
        (network({"A": "01", "B": "xy"}, {"B": "A"}), "'A' has the states"),
        (None, "Expected"),
    ],
)
def test_fits_that_do_not_belong_together(other, message):
    bn = network({"A": "xy", "B": "xy"}, {"B": "A"})
    with pytest.raises(pf.PgmfitError, match=message):
        pf.fit(bn, pf.sample(bn, 9)).merge(bn if other is None else pf.fit(other, pf.sample(other, 9)))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_forgetting_equals_discounted_cases(missing):
    rows = pf.sample(TRUTH, 900, seed=1, missing=missing)
    fitted = pf.fit(TRUTH, rows[:300]).update(rows[300:600], forget=0.2).update(rows[600:], forget=0.5)
    assert_same(sent(fitted), pf.fit(TRUTH, rows, weights=pf.Cases(np.repeat([0.4, 0.5, 1], 300))))
    for share in (-0.1, 1, "all"):
        with pytest.raises(pf.PgmfitError, match="forget"):
            fitted.update(rows, forget=share)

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


LATENT = network(
    dict.fromkeys("HWXYZ", "ab"),
    dict.fromkeys("WXYZ", "H"),
    {"H": [0.3, 0.7]} | dict.fromkeys("WXYZ", (0.9, 0.1, 0.2, 0.8)),
)


@pytest.mark.parametrize("naming", [{"fixed": "X"}, {"start": LATENT}, {"prior": pf.Expert(LATENT, 5)}])
def test_named_hidden_states_keep_their_meaning_without_the_rows(naming):
    rows = pf.sample(LATENT, 4000, seed=1)
    unlabelled = rows.assign(H=None)
    named, numbered = pf.fit(LATENT, unlabelled[:2000], **naming), sent(pf.fit(LATENT, unlabelled[2000:]), rows=False)
    for refused in (lambda: named.merge(numbered), lambda: numbered.update(rows[:1])):
        with pytest.raises(pf.PgmfitError, match="numbered the states of 'H'"):
            refused()
    assert difference(sent(named, rows=False).update(rows[:1]), named) < 0.005
    assert difference(numbered.merge(named), numbered) < 0.03


def test_the_first_fits_prior_counts_also_without_the_rows():
    rows, expert = pf.sample(TRUTH, 2000, seed=1, missing=0.05), pf.Expert(pf.datasets.asia(), 1000)
    for own, other in [(pf.Smoothing(1), expert), (expert, "auto")]:
        first, second = pf.fit(TRUTH, rows[:1000], prior=own), pf.fit(TRUTH, rows[1000:], prior=other)
        rough, right, wrong = first.merge(sent(second, rows=False)), first.merge(second), second.merge(first)
        assert difference(rough, right) < 0.15 * difference(wrong, right)


def test_sites_that_never_saw_two_variables_together():
    bn = network({"A": "xy", "B": "xy"}, {"B": "A"}, {"B": [0.95, 0.05, 0.05, 0.95]})
    merged = pf.fit(bn, pf.sample(bn, 500, seed=1), hidden="A").merge(
        pf.fit(bn, pf.sample(bn, 500, seed=2), hidden="B")
    )
    assert "only 2 of 3 parameters" in repr(merged)
    assert merged.summary()["lower"].isna().tolist() == [False] * 2 + [True] * 4
    assert pf.query(merged, "B").iloc[0].tolist() == pytest.approx([0.5, 0.456, 0.544], abs=0.04)


def test_rows_that_fixed_tables_rule_out():
    bn = network(dict.fromkeys("ABC", "xy"), {"B": "A", "C": "B"}, dict.fromkeys("BC", (1, 0, 0, 1)))
    other = pf.fit(bn, pd.DataFrame({"A": ["x"], "B": None, "C": "y"}))
    with pytest.raises(pf.PgmfitError, match="probability 0"):
        pf.fit(bn, pf.sample(bn, 9), fixed=["B", "C"]).merge(other)


def test_an_update_may_lack_a_column_or_bring_one():
    rows = pf.sample(TRUTH, 600, seed=1)
    lacking, whole = rows[:300].drop(columns="lung"), pf.fit(TRUTH, rows.assign(lung=rows["lung"][300:]))
    assert_same(pf.fit(TRUTH, rows[300:]).update(lacking, hidden="lung"), whole)
    assert_same(brought := pf.fit(TRUTH, lacking, hidden="lung").update(rows[300:], hidden=[]), whole)
    assert brought.hidden == ()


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
        (network({"A": "Xy", "B": "xy"}, {"B": "A"}), "other spellings"),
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

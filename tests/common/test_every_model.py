"""What every model, engine and option must do, at the sizes that users have."""

import copy
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from cases import CASES, SIZES, Numbers, original, respelled
from oracles import difference, shuffled

import pgmfit as pf

ROWS = 600


@pytest.fixture(scope="module", params=[(name, size) for name in CASES for size in SIZES], ids=str)
def job(request):
    case = CASES[request.param[0]]
    truth = case.truth(request.param[1])
    rows = case.rows(truth, ROWS)
    return case, truth, rows, case.fit(truth, rows)


def assert_same(case, first, second, restore=lambda text: text):
    assert difference(case.numbers(first), case.numbers(second, restore)) <= case.tolerance


def test_names_and_orders_change_nothing(job):
    case, truth, rows, fitted = job
    rng = np.random.default_rng(0)
    other, rows = case.changed(truth, rows, rng, respelled)
    again = case.fit(other, rows.sample(frac=1, random_state=0)[shuffled(rng, rows)], respelled)
    assert_same(case, fitted, again, original)
    assert pf.kl(other, again) == pytest.approx(pf.kl(truth, fitted), rel=100 * case.tolerance)


def test_splitting_into_files_changes_nothing(job):
    case, truth, rows, fitted = job
    rows[:1].to_csv("a.csv", index=False)
    rows[1:250].to_parquet("b.parquet")
    again = case.fit(truth, ["a.csv", "b.parquet", rows[250:]])
    assert again.n_rows == ROWS
    assert_same(case, fitted, again)


def test_dask_changes_nothing(job):
    case, truth, rows, fitted = job
    with dask.config.set(scheduler="synchronous"):
        assert_same(case, fitted, case.fit(truth, dd.from_pandas(rows, 2)))


def test_keeping_a_fit_changes_nothing(job):
    case, _, _, fitted = job
    fitted.save("fit.json")
    copies = [pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted), pf.load_fit("fit.json")]
    for other in copies:
        assert difference(case.numbers(fitted), case.numbers(other)) == 0
        assert other.summary().equals(fitted.summary())
        assert repr(other) == repr(fitted)


def test_an_update_or_a_merge_equals_one_fit(job):
    case, truth, rows, fitted = job
    case.fit(truth, rows[:400]).save("first.json", rows=True)
    first = pf.load_fit("first.json")
    for joined in (first.update(rows[400:]), first.merge(case.fit(truth, rows[400:]))):
        assert_same(case, fitted, joined)
        assert joined.n_rows == ROWS
    assert joined.bic == pytest.approx(fitted.bic, rel=1e-4 if case.missing else 1e-9)
    intervals = [fit.parameters("n1").iloc[:, 2:].to_numpy() for fit in (fitted, joined)]
    np.testing.assert_allclose(*intervals, atol=30 * case.tolerance)


def test_the_likelihood_is_the_greatest_and_the_parameters_are_counted(job):
    case, truth, rows, fitted = job
    assert fitted.n_parameters == case.n_parameters(truth)
    assert fitted.aic == pytest.approx(2 * fitted.n_parameters - 2 * fitted.log_likelihood)
    weights = rows["cases"] if case.weighted else np.ones(ROWS)
    weights = weights * (weights.sum() / (weights**2).sum() if getattr(case, "kind", None) is pf.Survey else 1)
    for model in (truth, fitted):
        assert -1e-6 < fitted.log_likelihood - pf.log_likelihood(model, rows) @ weights < 3 * fitted.n_parameters


def test_draws_agree_with_the_interval_of_a_query(job):
    case, truth, rows, fitted = job
    if len(fitted.summary()) < 2000 and not (isinstance(case, Numbers) and rows.shape[1] > 13):
        question = case.question(truth)
        _, lower, upper = pf.query(fitted, *question, level=0.8).iloc[0, :3]
        drawn = [pf.query(model, *question).iloc[0, 0] for model in fitted.draw(150)]
        assert np.quantile(drawn, [0.1, 0.9]) == pytest.approx([lower, upper], abs=0.25 * (upper - lower))


def test_refits_are_the_same_as_fits(job):
    case, truth, rows, fitted = job
    options = {key: value for key, value in case.options.items() if key != "engine"} if hasattr(case, "options") else {}
    priors = [options.pop("prior", "auto")]
    if not case.weighted:
        curve = pf.learning_curve(fitted, [300], data=rows, priors=priors)
        assert curve["kl"].item() == pytest.approx(pf.kl(fitted, case.fit(truth, rows[:300])), rel=1e3 * case.tolerance)
        held_out, kept = np.array_split(np.random.default_rng(0).permutation(ROWS), 2)
        score = pf.log_likelihood(case.fit(truth, rows.iloc[kept]), rows.iloc[held_out]).mean()
        assert pf.cross_validate(fitted, rows, priors=priors, folds=2)["log_likelihood"][0] == pytest.approx(score)


def test_many_rows_recover_the_truth(job):
    """The KL of a right fit is a chi-square over 2 N ln 2. Gaps cost a share of the rows, and weights two fifths."""
    case, truth, _, _ = job
    n, parameters = 10_000, case.n_parameters(truth)
    effective = n * (1 - case.missing) ** 4 * (0.6 if case.weighted else 1)
    chi_square = pf.kl(truth, case.fit(truth, case.rows(truth, n, seed=1))) * 2 * np.log(2)
    assert chi_square * effective < parameters + 4 * (2 * parameters) ** 0.5
    assert chi_square * n > 0.8 * parameters - 4 * (2 * parameters) ** 0.5


def test_intervals_cover_the_truth(job):
    """A weight of 2 says that two cases were seen, so here it is the rows that are drawn twice as often."""
    case, truth, rows, fitted = job
    names, covered = [name for name in rows if name != "cases"][:40], []
    repeats_rows = case.weighted and case.kind is not pf.Survey
    for seed in range(1, 2 + 60 // len(names)):
        rows = case.rows(truth, 1500, seed)
        fitted = case.fit(truth, rows.assign(cases=1) if repeats_rows else rows)
        for name in names:
            found, right = fitted.parameters(name), case.true_parameters(truth, name)
            covered += list((found["lower"] <= right) & (right <= found["upper"]))
    assert 0.9 < np.mean(covered) < 0.995

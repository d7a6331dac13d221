import numpy as np
import pandas as pd
import pytest
from oracles import network
from scipy.optimize import isotonic_regression, nnls
from shapes import counts_of, log_likelihood, logistic_table, maximised, star, table_of

import pgmfit as pf


def steps(table, signs):
    """All are 0 or more in a monotone table."""
    up_to = table.cumsum(axis=-1)[..., :-1]
    return np.concatenate([-sign * np.diff(up_to, axis=axis) for axis, sign in enumerate(signs) if sign], axis=None)


def monotone(signs):
    return {"y": pf.Monotone(*([f"x{i}" for i, sign in enumerate(signs) if sign == side] for side in (1, -1)))}


def chain_fit(successes, cases, **options):
    rows = pd.DataFrame({"x0": np.repeat(range(len(cases)), 2), "y": [1, 0] * len(cases)})
    rows["n"] = np.column_stack([successes, np.subtract(cases, successes)]).ravel()
    bn = pf.make_bn("x0->y", states={"x0": range(len(cases)), "y": [0, 1]})
    return table_of(pf.fit(bn, rows, weights="n", models=monotone([1]), **options))[:, 1]


def test_one_parent_is_isotonic_regression():
    assert chain_fit([5, 3, 8], [10] * 3, prior=None) == pytest.approx([0.4, 0.4, 0.8], abs=1e-10)
    for seed in range(30):
        rng = np.random.default_rng(seed)
        cases = rng.integers(1, 10 ** rng.integers(1, 6), 12)
        successes = rng.binomial(cases, rng.random(12))
        right = isotonic_regression(successes / cases, weights=cases).x
        assert chain_fit(successes, cases, prior=None) == pytest.approx(right, abs=1e-5)


@pytest.mark.parametrize(
    ("cards", "card", "signs"),
    [([3, 3], 2, [1, -1]), ([2, 3], 3, [1, 1]), ([3, 2], 4, [-1, 0]), ([2, 2, 2], 3, [0, 1, -1])],
)
@pytest.mark.parametrize("n", [15, 300])
def test_the_maximum_is_scipys(cards, card, signs, n):
    truth = star(np.random.default_rng(n).dirichlet(np.ones(card), cards), absent=0.4)
    rows, shape = pf.sample(truth, n, seed=1), (*cards, card)
    counts, ours = counts_of(truth, rows), table_of(pf.fit(truth, rows, models=monotone(signs), prior=None))
    constraints = [
        {"type": "ineq", "fun": lambda x: steps(x.reshape(shape), signs)},
        {"type": "eq", "fun": lambda x: x.reshape(-1, card).sum(axis=1) - 1},
    ]
    start = np.full(counts.size, 1 / card)
    theirs = maximised(
        counts, lambda x: x, start, method="SLSQP", bounds=[(1e-9, 1)] * len(start), constraints=constraints
    )
    assert -1e-6 < log_likelihood(counts, ours) - log_likelihood(counts, theirs) < 1e-3
    assert steps(ours.reshape(shape), signs).min() > -1e-14
    assert ours.min() >= 0


@pytest.mark.parametrize("prior", ["auto", None, pf.BDeu(1)])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_rows_with_no_data_and_draws_are_monotone_too(prior, missing):
    cards, signs = [3, 2, 3, 2, 2], [1, -1, 1, 0, 1]
    truth = star(np.random.default_rng(0).dirichlet(np.ones(3), cards))
    fitted = pf.fit(truth, pf.sample(truth, 40, seed=1, missing=missing), models=monotone(signs), prior=prior, tol=1e-7)
    for model in (fitted, *fitted.draw(3)):
        assert steps(table_of(model).reshape(*cards, 3), signs).min() > -1e-14
    assert prior is None or table_of(fitted).min() > 0


def test_it_beats_the_free_table_on_a_monotone_truth():
    weights = np.array([[-2], [0.5], [1], [0.2], [0.4], [1], [2]])
    truth = star(logistic_table([3, 3, 3], weights), absent=0.34)
    curves = [pf.learning_curve(truth, [150], repeats=10, seed=1, models=own) for own in (None, monotone([1, 1, 1]))]
    assert curves[1]["kl"].mean() < 0.9 * curves[0]["kl"].mean()


def test_bad_input():
    bn = network({"x0": ["high", "low", "medium"], "x1": "ab", "y": "01"}, {"y": ["x0"]})
    for signs, message in (
        ([1], "as in 'low', 'medium', 'high'"),
        ([0, 1], r"names 'x1', but the parents of 'y' are \['x0'\]"),
    ):
        with pytest.raises(pf.PgmfitError, match=message):
            pf.fit(bn, pf.sample(bn, 9), models=monotone(signs))
    with pytest.raises(pf.PgmfitError, match="both increasing and decreasing"):
        pf.Monotone("a", ["a", "b"])
    with pytest.raises(pf.PgmfitError, match="needs some parents"):
        pf.Monotone()


def test_the_limit():
    bn = star(np.full([2] * 13, 0.5))
    rows = pf.sample(bn, 50, seed=1)
    assert steps(table_of(pf.fit(bn, rows, models=monotone([1] * 7))).reshape([2] * 13), [1] * 7).min() > -1e-14
    with pytest.raises(pf.PgmfitError, match="12 monotone parents, passes the limit"):
        pf.fit(bn, rows, models=monotone([1] * 12))


def test_a_merge_keeps_the_order_of_the_states():
    rows = pd.DataFrame({"x0": [1, 1, 2, 2, 3, 3], "y": [1, 0] * 3, "n": [1, 9, 5, 5, 9, 1]})
    ends, low, whole = (
        pf.fit(pf.make_bn("x0->y", part), part, weights="n", models=monotone([1]), prior=None)
        for part in (rows[rows["x0"] != 2], rows[:4], rows)
    )
    assert table_of(ends.merge(whole))[:, 1] == pytest.approx([0.1, 0.5, 0.9])
    with pytest.raises(pf.PgmfitError, match="depends on their order"):
        ends.merge(low)
    with pytest.raises(pf.PgmfitError, match="as in '1', '2', '3'"):
        pf.fit(pf.make_bn("x0->y", rows, states={"x0": [1, 3, 2]}), rows, models=monotone([1]))


def test_the_wrong_direction_does_not_pass_in_silence():
    rows = pd.DataFrame(
        {"x0": ["small", "medium", "large"] * 2, "y": [0, 0, 0, 1, 1, 1], "n": [90, 50, 20, 10, 50, 80]}
    )
    with pytest.raises(pf.PgmfitError, match="as in 'small', 'medium', 'large'"):
        pf.fit(pf.make_bn("x0->y", rows), rows, weights="n", models=monotone([1]))
    bn = pf.make_bn("x0->y", rows, states={"x0": rows["x0"][:3]})
    right, wrong = (repr(pf.fit(bn, rows, weights="n", models=monotone([sign]))) for sign in (1, -1))
    assert "contradict the node model or tie of 'y'" in wrong
    assert "contradict" not in right


def test_a_large_table_is_the_isotonic_regression():
    """For a binary node the maximum is the weighted projection onto the constraints, a problem of least squares."""
    cards = [3] * 5
    truth = star(np.random.default_rng(0).dirichlet([1, 1], cards), absent=0.34)
    rows = pf.sample(truth, 3000, seed=1)
    counts = counts_of(truth, rows) + 1
    cases, cells = counts.sum(axis=1), np.eye(len(counts)).reshape(*cards, -1)
    rises = np.vstack([np.diff(cells, axis=axis).reshape(-1, len(counts)) for axis in range(5)])
    forces = nnls(rises.T / np.sqrt(cases)[:, None], -counts[:, 1] / np.sqrt(cases), maxiter=10**5)[0]
    fitted = pf.fit(truth, rows, models=monotone([1] * 5), prior=pf.Smoothing(1))
    assert table_of(fitted)[:, 1] == pytest.approx((counts[:, 1] + forces @ rises) / cases, abs=1e-6)

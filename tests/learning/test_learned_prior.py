import itertools
import math

import numpy as np
import pandas as pd
import pytest
from oracles import corpus, counts_by_hand, difference, latent_classes, network, random_network

import pgmfit as pf

FIXED = [pf.Smoothing(1), pf.BDeu(1), pf.BDeu(10), pf.Smoothing(0.5), pf.Smoothing(0.1), pf.Smoothing(0.01)]


def plain_centres(table, row):
    """Uniform; the other rows' mean; and that mean times the effect of each parent. States are the last axis."""
    states, others = table.shape[-1], [other for other in np.ndindex(table.shape[:-1]) if other != row]

    def votes(rows):
        return sum(
            (table[r] * math.log1p(table[r].sum()) / table[r].sum() for r in rows if table[r].any()), np.zeros(states)
        )

    mean = votes(others) + 1 / states
    mean /= mean.sum()
    effects = mean.copy()
    for axis in range(len(row)) if len(row) > 1 else ():
        effects *= 1 + votes(other for other in others if other[axis] == row[axis]) / mean
    return [np.full(states, 1 / states), mean, effects / effects.sum()]


def plain_estimates(tables):
    """The method of docs/methods.md, one row and one kind at a time."""
    start = np.outer([4, 1.5, 1.5], [0.3, 0.7, 2, 4, 3, 1, 1]).ravel()
    start, alphas, likelihoods = start / start.sum(), {}, {}
    for key, table in tables.items():
        k = table.shape[-1]
        for row in np.ndindex(table.shape[:-1]):
            sizes = [0.003, 0.05, 0.3, 0.5 * k**0.5, k, 4 * k, 30 * k]
            alphas[key, row] = [size * centre for centre, size in itertools.product(plain_centres(table, row), sizes)]
            logs = np.array([log_evidence(table[row], alpha) for alpha in alphas[key, row]])
            if table[row].any():
                likelihoods[key, row] = np.exp(logs - logs.max())
    beliefs = {row: unit(likelihood * start) for row, likelihood in likelihoods.items()}
    for _ in range(12):
        own = {key: sum((b for row, b in beliefs.items() if row[0] == key), 0 * start) for key in tables}
        by_table = {
            key: own[key] + 6 * unit(15 * start + sum(own[other] for other in own if other != key)) for key in own
        }
        expected = {row: unit(by_table[row[0]] - belief) for row, belief in beliefs.items()}
        beliefs = {row: unit(likelihoods[row] * expected[row]) for row in beliefs}
    odds = math.exp(sum(math.log(likelihoods[row][4] / (likelihoods[row] @ expected[row])) for row in beliefs))
    found = {key: np.zeros(table.shape) for key, table in tables.items()}
    for (key, row), kinds in alphas.items():
        counts, weights = tables[key][row], beliefs.get((key, row), unit(by_table[key])) / (1 + odds)
        weights[4] += odds / (1 + odds)
        mean = sum(weight * unit(counts + alpha) for weight, alpha in zip(weights, kinds))
        scale = 1 / sum(weight / (counts + alpha).sum() for weight, alpha in zip(weights, kinds))
        added, unseen = mean * scale - counts, counts == 0
        least = 0.02 / 0.98 * max(1, (counts.sum() + added[~unseen].sum()) / (counts.sum() + 1))
        if unseen.any():
            added[unseen] *= max(1, least / added[unseen].sum())
        found[key][row] = unit(counts + added)
    return found


def unit(values):
    return values / values.sum()


def log_evidence(counts, alphas):
    cells = sum(math.lgamma(n + alpha) - math.lgamma(alpha) for n, alpha in zip(counts, alphas))
    return cells + math.lgamma(alphas.sum()) - math.lgamma(alphas.sum() + counts.sum())


@pytest.mark.parametrize(
    ("size", "rows", "zeros"), [(1, 5, 0), (4, 30, 0), (12, 1, 0), (12, 200, 0.6), (30, 2000, 0.9)]
)
def test_against_a_plain_implementation(size, rows, zeros):
    rng = np.random.default_rng(size)
    bn = random_network(rng, size, zeros=zeros, most=4)
    data = pf.sample(bn, rows, seed=rng)
    own_axis = {key: [axis for axis, _ in key[1]].index(key[0]) for key in counts_by_hand(bn, data)}
    expected = plain_estimates({key: np.moveaxis(t, own_axis[key], -1) for key, t in counts_by_hand(bn, data).items()})
    assert difference(pf.fit(bn, data), {key: np.moveaxis(t, -1, own_axis[key]) for key, t in expected.items()}) < 1e-9


def test_the_spelling_of_one_variables_states_changes_nothing():
    asia = pf.datasets.asia()
    rows = pf.sample(asia, 100, seed=1)
    other = pf.randomize(asia, seed=1)
    other.changeVariableLabel("tub", "yes", "present")
    renamed = pf.fit(other, rows.assign(tub=rows["tub"].cat.rename_categories({"yes": "present"})))
    assert renamed.summary()["estimate"].to_numpy() == pytest.approx(
        pf.fit(asia, rows).summary()["estimate"], abs=1e-14
    )


@pytest.mark.parametrize("gaps", [0, 400])
@pytest.mark.parametrize(("nodes", "cases"), [(1, 1000), (301, 1000), (301, 1), (50, 100_000)])
def test_what_was_never_seen_keeps_some_probability(nodes, cases, gaps):
    names = [f"part{i}" for i in range(nodes)]
    bn = network({"use": "ab"} | dict.fromkeys(names, ("ok", "worn", "failed")), {name: ["use"] for name in names})
    rows = pd.DataFrame({"use": ["a", None], "n": [cases, gaps], **dict.fromkeys(names, "ok")})
    fitted = pf.fit(bn, rows, weights="n")
    assert 0.02 <= (1 - pf.cpt(fitted, "part0").loc["a", "ok"]) * (fitted.counts("part0").loc["a"].sum() + 1) < 1.5


def test_with_gaps_the_prior_adds_up_to_two_cases_at_its_own_estimate():
    bn = network({"A": "ab", "B": "xy"}, {"B": ["A"]})
    rows = pd.DataFrame({"A": list("aaaaaabbbb") + [None] * 10, "B": list("xxxxxxxyyy") + list("xy") * 5})
    complete, fitted = pf.fit(bn, rows[:10]), pf.fit(bn, rows, tol=1e-15)
    before, after, counts = pf.cpt(complete, "B").iloc[0], pf.cpt(fitted, "B").iloc[0], fitted.counts("B").iloc[0]
    learned = plain_pseudo_total(complete)
    trust = 0.5 / (0.5 + 0.02 * 0.5)
    pseudo = trust * (before * (6 + learned + 1) - [6, 0]) + (1 - trust) * 0.15
    assert after.to_numpy() == pytest.approx(unit(counts + pseudo), abs=1e-6)


def plain_pseudo_total(fitted):
    from pgmfit.networks.convert import structure_of
    from pgmfit.nodes.learned_prior import learned_pseudo_counts

    return learned_pseudo_counts(structure_of(fitted), fitted.summary()["count"].to_numpy())[2:4].sum()


def test_hidden_classes_come_close_to_the_maximum():
    data = pf.datasets.carcinoma()
    fits = [pf.fit(latent_classes(data, classes), data, hidden="class", weights="n") for classes in (2, 3, 4)]
    found = [pf.log_likelihood(fitted, data) @ data["n"] for fitted in fits]
    assert found == sorted(found)
    assert np.subtract([-317.25684, -293.70498, -289.28585], found) == pytest.approx(1.5, abs=1.5)


def gains(paths, repeats):
    """Each fixed prior's KL as a multiple of the learned prior's, by network and size."""
    tables = {}
    for path in paths:
        curve = pf.learning_curve(pf.load_bn(path), [200, 2000], repeats=repeats(path), priors=["auto", *FIXED], seed=0)
        means = curve.pivot_table("kl", "size", "prior")
        tables[path.name] = means.assign(best=means.drop(columns="auto").min(axis=1)).div(means["auto"], axis=0)
    return pd.concat(tables)


def test_the_gain_on_networks_that_it_was_not_tuned_to():
    means = np.exp(np.log(gains(sorted(corpus("bnrep").glob("*.gz")), lambda path: 10)).mean())
    assert means["Smoothing(1)"] >= 1.6
    assert means["best"] >= 1.05


def test_the_gain_on_the_repository_networks():
    table = gains(sorted(corpus("networks").iterdir()), lambda path: 20 if path.stat().st_size < 3000 else 2)
    means = np.exp(np.log(table).mean())
    assert means["Smoothing(1)"] >= 2.6
    assert means["BDeu(1)"] >= 1.8
    # The 441 tables of pigs are copies of two. Only their names could show that, and names must not matter.
    assert set(table.index[table["best"] < 1 / 1.1].get_level_values(0)) == {"pigs.bif.gz"}


def test_it_is_near_add_one_on_uniformly_random_tables():
    rng, priors = np.random.default_rng(0), ["auto", pf.Smoothing(1)]
    curves = [
        pf.learning_curve(random_network(rng, 8), [200, 2000], repeats=2, priors=priors, seed=s) for s in range(30)
    ]
    kls = pd.concat(curves).pivot_table("kl", "size", "prior")
    assert (kls["auto"] <= 1.1 * kls["Smoothing(1)"]).all()


def test_it_beats_add_half_on_a_real_table():
    votes = pf.datasets.votes()
    names = list(votes)
    arcs = [(parent, name) for i, name in enumerate(names) if i for parent in {"party", *names[max(i - 2, 0) : i]}]
    scores = pf.cross_validate(pf.make_bn(arcs, votes), votes, priors=["auto", pf.Smoothing(0.5)], folds=5)
    means = scores.groupby("prior")["log_likelihood"].mean()
    assert means["auto"] >= means["Smoothing(0.5)"]

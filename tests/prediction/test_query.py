import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from oracles import NETWORKS, corpus, joint, network, parents_of, random_network, shuffled, states_of
from scipy.stats import beta

import pgmfit as pf

ASIA = pf.datasets.asia()


def test_known_answers():
    copier = network({"A": "ab", "B": "ab"}, {"B": ["A"]}, {"B": [0.9, 0.1, 0.1, 0.9]})
    assert pf.query(copier, "A", {"B": {"a": 0.8, "b": 0.2}})["estimate"].tolist() == pytest.approx([0.74, 0.26])
    assert pf.query(ASIA, "dysp").loc["yes"].to_dict() == {"estimate": pytest.approx(0.4359706)}
    assert pf.query(ASIA, "smoke", do={"bronc": "yes"}).loc["yes", "estimate"] == pytest.approx(0.5)
    assert pf.query(ASIA, "smoke", {"bronc": "yes"}).loc["yes", "estimate"] == pytest.approx(2 / 3)


def cut(bn, do):
    """The network in which these variables have no parents and a sure state."""
    states, parents = states_of(bn), parents_of(bn) | dict.fromkeys(do, ())
    tables = {
        name: np.transpose(bn.cpt(name)[:], [*range(len(parents[name]))[::-1], -1]) for name in states.keys() - do
    }
    return network(states, parents, tables | {name: np.equal(states[name], label) for name, label in do.items()})


@pytest.mark.parametrize("past_the_core", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_every_kind_of_question_against_enumeration(seed, past_the_core, monkeypatch):
    if past_the_core:
        monkeypatch.setattr("pgmfit.inference.plan.MAX_INFERENCE_CELLS", 0)
    rng = np.random.default_rng(seed)
    bn = random_network(rng, 7, awkward=True, zeros=0.15, least=1 if seed % 5 == 0 else 2)
    states, names = states_of(bn), shuffled(rng, states_of(bn))
    targets, do, given = names[: 1 + seed % 3], {name: states[name][0] for name in names[3 : 3 + seed % 2]}, {}
    frame, chances = joint(cut(bn, do))
    for name, kind in zip(names[4:], rng.integers(4, size=3)):
        labels = shuffled(rng, states[name])
        likelihoods = [{labels[0]: 1}, dict.fromkeys(labels[:2], 1), dict(zip(labels, 7 * rng.random(3))), None][kind]
        if likelihoods:
            given[name] = [labels[0], labels[:2], likelihoods][kind]
            chances = chances * [likelihoods.get(label, 0) for label in frame[name]]
    if not chances.any():
        with pytest.raises(pf.PgmfitError, match="probability 0"):
            pf.query(bn, targets, given, do=do)
        return
    right = pd.Series(chances / chances.sum()).groupby([frame[name] for name in targets]).sum()
    answer = pf.query(bn, targets, given, do=do)
    assert answer.index.names == targets
    assert answer["estimate"].to_dict() == pytest.approx(right.to_dict(), abs=1e-12)


@pytest.mark.parametrize("name", NETWORKS)
def test_published_networks_against_pyagrum(name):
    bn, rng = pf.load_bn(corpus(f"networks/{name}.bif.gz")), np.random.default_rng(0)
    target, *known = shuffled(rng, states_of(bn))[:5]
    given = pf.sample(bn, 1, seed=1).iloc[0][known].to_dict()
    engine = gum.LazyPropagation(bn)
    engine.addTarget(target)
    engine.setEvidence(given)
    assert pf.query(bn, target, given)["estimate"].tolist() == pytest.approx(
        engine.posterior(target).tolist(), abs=1e-9
    )


def test_evidence_too_unlikely_for_a_float():
    names = [f"x{i}" for i in range(1200)]
    tables = {name: [0.1, 0.9, 0.2, 0.8] if i % 2 else [0.2, 0.8, 0.1, 0.9] for i, name in enumerate(names)}
    bn = network(dict.fromkeys(["C", *names], "ab"), dict.fromkeys(names, "C"), tables)
    assert pf.query(bn, "C", dict.fromkeys(names[1:], "a"))["estimate"].tolist() == pytest.approx([1 / 3, 2 / 3])


def test_the_interval_of_one_proportion_is_close_to_jeffreys():
    rows = pd.DataFrame({"A": ["x"] * 30 + ["y"] * 70})
    answer = pf.query(pf.fit(pf.make_bn("A", rows), rows, prior=None), "A", level=0.9)
    assert answer.loc["x"].tolist() == pytest.approx([0.3, *beta.ppf([0.05, 0.95], 30.5, 70.5)], abs=2e-3)


@pytest.mark.parametrize("missing", [0, 0.25])
@pytest.mark.parametrize("rows", [200, 2000])
def test_intervals_cover(rows, missing):
    rng, covered = np.random.default_rng(rows), []
    for _ in range(50):
        truth = random_network(rng, 7)
        fitted = pf.fit(truth, pf.sample(truth, rows, seed=rng, missing=missing, engine="numpy"), engine="numpy")
        for _ in range(4):
            target, seen, forced, *_ = shuffled(rng, states_of(truth))
            question = {"given": {seen: states_of(truth)[seen][0]}, "do": {forced: states_of(truth)[forced][0]}}
            answer, right = (pf.query(model, target, **question).iloc[0] for model in (fitted, truth))
            covered.append(answer["lower"] <= right["estimate"] <= answer["upper"])
    assert 0.92 <= np.mean(covered) <= 0.99


def test_an_answer_from_fixed_tables_alone_has_no_width():
    fitted = pf.fit(ASIA, pf.sample(ASIA, 50, seed=1), fixed=["smoke", "lung"])
    assert pf.query(fitted, "lung").loc["yes"].tolist() == pytest.approx([0.055] * 3)


def test_the_same_call_gives_the_same_numbers():
    rows = pf.sample(ASIA, 300, seed=1, missing=0.2)
    first, second = pf.fit(ASIA, rows), pf.fit(ASIA, rows)
    second.summary(), second.draw(3), pf.query(second, "tub")
    assert pf.query(first, "lung", {"xray": "yes"}).equals(pf.query(second, "lung", {"xray": "yes"}))


def test_labels_are_read_as_in_data():
    rows = pd.DataFrame({"A": [1, 2, 2, 2], "B": [True, True, False, True]})
    fitted = pf.fit(pf.make_bn("A -> B", rows), rows, prior=None)
    for given in (
        {"A": 2},
        {"A": 2.0},
        {"A": "2"},
        {"A": (2,)},
        {"A": np.array([2])},
        rows.iloc[1][["A"]],
        {"A": 2, "B": np.nan},
    ):
        assert pf.query(fitted, "B", given).loc["True", "estimate"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("lugn", {}, "Did you mean 'lung'"),
        ("lung", {"given": {"smoking": "yes"}}, "Did you mean 'smoke'"),
        ("lung", {"given": {"smoke": "often"}}, "'smoke' has no state 'often'.*'yes', 'no'"),
        ("lung", {"do": {"smoke": None}}, "'smoke'"),
        ("lung", {"given": {"lung": "yes"}}, "'lung' is"),
        ("lung", {"do": {"lung": "yes"}}, "'lung' is"),
        ("lung", {"given": {"smoke": "yes"}, "do": {"smoke": "no"}}, "'smoke' is"),
        (["lung", "lung"], {}, "'lung' is"),
        ([], {}, "target"),
        ("smoke", {"given": {"lung": "yes", "either": "no"}}, "probability 0"),
        ("smoke", {"given": {"lung": "yes", "tub": "no", "either": "no"}}, "probability 0"),
        ("lung", {"given": {"smoke": []}}, "allows none"),
        ("lung", {"given": {"smoke": {"yes": 0, "no": 0}}}, "allows none"),
        ("lung", {"given": {"smoke": {"yes": 1}}}, "lack 'no'"),
        ("lung", {"given": {"smoke": {"yes": -1, "no": 1}}}, "likelihood"),
        ("lung", {"do": {"smoke": ["yes", "no"]}}, "'smoke'"),
        ("lung", {"given": "smoke"}, "must be a dict"),
        ("lung", {"level": 95}, "level"),
    ],
)
def test_bad_questions(target, options, message):
    with pytest.raises(pf.PgmfitError, match=message):
        pf.query(ASIA, target, **options)


def test_the_limit_on_joint_states():
    bn = network({name: list("0123456789") for name in "ABCDE"} | {"F": "xy"})
    assert pf.query(bn, list("ABCDE"))["estimate"].to_numpy() == pytest.approx(np.full(10**5, 1e-5))
    with pytest.raises(pf.PgmfitError, match="200,000 joint states"):
        pf.query(bn, list("ABCDEF"))


def test_past_the_core_an_answer_has_no_interval_and_says_why(monkeypatch):
    fitted = pf.fit(ASIA, pf.sample(ASIA, 100, seed=1))
    right = pf.query(fitted, "lung", {"xray": "yes"})
    monkeypatch.setattr("pgmfit.inference.plan.MAX_INFERENCE_CELLS", 0)
    answer = pf.query(fitted, "lung", {"xray": "yes"})
    pd.testing.assert_frame_equal(answer, right.assign(lower=np.nan, upper=np.nan))
    assert "draws" in answer.attrs["notes"][0]
    with pytest.raises(pf.PgmfitError, match="no interval"):
        pf.sensitivity(fitted, "lung")
    for given in ({"lung": "yes", "either": "no"}, {"lung": "yes", "tub": "no", "either": "no"}):
        with pytest.raises(pf.PgmfitError, match="probability 0"):
            pf.query(ASIA, "asia", given)


def test_a_query_past_the_limit_of_inference_is_refused():
    pairs = {f"{a}-{b}": [str(a), str(b)] for a in range(30) for b in range(a)}
    bn = network(dict.fromkeys([*map(str, range(30)), *pairs], "xy"), pairs)
    assert pf.query(bn, "0", {"1-0": "x"})["estimate"].tolist() == [0.5, 0.5]
    with pytest.raises(pf.PgmfitError, match="this query needs about 10\\^9"):
        pf.query(bn, "0", dict.fromkeys(pairs, "x"))


def test_predictions_from_a_dict_or_a_few_columns():
    rows = pf.sample(ASIA, 20, seed=1)[["smoke", "xray"]]
    found = pf.predict_proba(ASIA, rows, "lung")
    for (_, row), line in zip(rows.iterrows(), found.to_numpy()):
        assert line == pytest.approx(pf.query(ASIA, "lung", row)["estimate"].to_numpy())
        assert line == pytest.approx(pf.predict_proba(ASIA, row.to_dict(), "lung").to_numpy()[0])
    assert pf.predict_proba(ASIA, {}, "lung")["yes"].tolist() == pytest.approx([0.055])
    for slip in (rows.rename(columns={"smoke": "smokes"}), {"smokes": "yes"}, pd.DataFrame({"colour": ["red"]})):
        with pytest.raises(pf.PgmfitError, match=r"smokes|no column"):
            pf.predict_proba(ASIA, slip, "lung")


def test_short_or_numbered_names_are_not_taken_for_slips():
    bn = network(dict.fromkeys(["D", "q10", "q11", "T"], "xy"))
    assert pf.predict_proba(bn, pd.DataFrame({"q11": ["x"], "q12": "x", "id": 1}), "T")["x"].tolist() == [0.5]


def test_one_row_may_give_a_hidden_variable():
    fitted = pf.fit(ASIA, pf.sample(ASIA, 200, seed=1), hidden="smoke", fixed=["smoke", "lung"])
    for row in ({"smoke": "yes"}, pd.Series({"smoke": "yes"})):
        assert pf.predict_proba(fitted, row, "lung")["yes"].tolist() == pytest.approx([0.1])


def test_an_interval_reaches_the_end_that_no_case_speaks_against():
    """C's priors in the 12 rows under A = a add up to several cases, which would keep the interval from 1."""
    cases = [(a, b, c) for a, cs in [("a", "yy"), ("b", "yn"), ("c", "yyn")] for b in range(12) for c in cs]
    rows = pd.DataFrame(cases, columns=["A", "B", "C"])
    fitted = pf.fit(pf.make_bn("A -> C <- B", rows), rows)
    answer = pf.query(fitted, "C", {"A": "a"})
    assert (answer.loc["n", "lower"], answer.loc["y", "upper"]) == (0, 1)
    assert answer.loc["y", "lower"] > 0.5
    assert pf.query(fitted, "C", {"A": "b"})["lower"].min() > 0.2


def test_an_interval_holds_what_was_seen_where_most_table_rows_are_empty():
    """C says whether A equals B. The prior's guess for the empty rows is far from what the seen ones say."""
    labels = list(map(str, range(30)))
    bn = network({"A": labels, "B": labels, "C": ["same", "other"]}, {"C": ["A", "B"]})
    first = np.random.default_rng(0).integers(30, size=300)
    second = np.where(np.arange(300) < 150, first, np.random.default_rng(1).integers(30, size=300))
    rows = pd.DataFrame({"A": first, "B": second, "C": np.where(first == second, "same", "other")})
    fitted = pf.fit(bn, rows, prior=pf.Smoothing(1))
    a, b = (pf.cpt(fitted, name).iloc[0].to_numpy() for name in "AB")
    cells = np.outer(a, b).reshape(-1, 1) * pf.cpt(fitted, "C").to_numpy() * (fitted.counts("C").to_numpy() > 0)
    answer = pf.query(fitted, "C")
    assert (answer["lower"] <= cells.sum(axis=0) / cells.sum() + 1e-12).all()
    assert (answer["upper"] >= cells.sum(axis=0) / cells.sum() - 1e-12).all()

"""Noisy nodes that are too wide for a table. Most tests lower that bar, so that a table can be their oracle."""

import pickle
from contextlib import contextmanager

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from oracles import network
from scipy.sparse import csr_array
from shapes import GRADES, log_likelihood, many_causes, noisy_table, random_effects, star, table_of

import pgmfit as pf
from pgmfit.networks import causes
from pgmfit.networks.convert import structure_of
from pgmfit.nodes.hazards import likeliest_effects

NOISY = dict.fromkeys(["y", "z"], pf.NoisyOr())


@contextmanager
def as_gates():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(causes, "MOST_CELLS", 4)
        yield


def layers(seed, descending):
    """Two graded gates that share parents. One is the other's parent, and has a plain child."""
    rng, order = np.random.default_rng(seed), slice(None, None, -1 if descending else 1)
    cards = {"a": 2, "b": 3, "c": 2, "y": 2 + seed % 2, "z": 2, "w": 2}
    parents = {"b": "a", "y": "abc", "z": "ycb", "w": "y"}
    tables = {
        name: rng.dirichlet([3] * card, [cards[p] for p in parents.get(name, "")]) for name, card in cards.items()
    }
    for name in "yz":
        own = [cards[parent] for parent in parents[name]]
        tables[name] = noisy_table(own, random_effects(rng, own, cards[name]))
    tables = {name: table[(order,) * table.ndim] for name, table in tables.items()}
    return network({name: GRADES[:card][order] for name, card in cards.items()}, parents, tables)


@pytest.fixture(params=[(0, False), (1, False), (2, True), (3, True)], ids=str)
def truth(request):
    return layers(*request.param)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("survey", [False, True])
def test_a_fit_equals_that_with_tables(truth, missing, survey):
    rows = pf.sample(truth, 40_000, seed=1, missing=missing)
    rows["set"] = np.where((rows.index % 9 == 0) & rows["y"].notna(), "y", None)
    options = {"models": NOISY, "prior": None, "forced": "set", "tol": 1e-13}
    options["weights"] = pf.Survey(1 + rows.index % 3) if survey else None
    right = pf.fit(truth, rows, **options)
    tables, errors = table_of(right, "z"), right.parameters("y")
    answer, likelihood = pf.query(right, "a", {"z": "mild", "w": "none"}), right.log_likelihood
    with as_gates():
        fitted = pf.fit(truth, rows, **options)
        assert len(structure_of(fitted).gates) == 2
        assert table_of(fitted, "z") == pytest.approx(tables, abs=1e-4)
        assert (fitted.n_parameters, fitted.log_likelihood) == pytest.approx((right.n_parameters, likelihood))
        pd.testing.assert_frame_equal(fitted.parameters("y").iloc[:, :4], errors.iloc[:, :4], rtol=0.06)
        pd.testing.assert_frame_equal(pf.query(fitted, "a", {"z": "mild", "w": "none"}), answer, atol=0.005)
        assert missing or fitted.n_iter <= 2


@pytest.mark.parametrize("few_gaps", [0, 8])
def test_inference_equals_that_with_tables(truth, few_gaps, monkeypatch):
    monkeypatch.setattr("pgmfit.inference.gated_rows._FEW_GAPS", few_gaps)
    monkeypatch.setattr("pgmfit.inference.gated_rows._BATCH_CODES", 2000)
    rows = pf.sample(truth, 400, seed=1, missing=0.4)
    with as_gates():
        gated = pf.fit(truth, pf.sample(truth, 500, seed=1), models=NOISY).bn
        pf.save_bn(gated, "tables.bif")
        plain = pf.load_bn("tables.bif")
        assert pf.kl(gated, plain) < 1e-14 > pf.distance(plain, gated).kl
        for call in (
            lambda bn: pf.log_likelihood(bn, rows).to_frame(),
            lambda bn: pf.impute(bn, rows),
            lambda bn: pf.predict_proba(bn, rows, "y"),
            lambda bn: pf.predict_proba(bn, rows, "b"),
            lambda bn: pf.query(bn, ["a", "y"], {"z": "none"}),
            lambda bn: pf.query(bn, "c", {"z": {"none": 1, "mild": 3}, "y": "none"}),
            lambda bn: pf.query(bn, "z", {"a": "mild"}, do={"y": "mild"}),
        ):
            pd.testing.assert_frame_equal(call(gated), call(plain), rtol=1e-9)
        assert pf.kl(plain, pf.fit(plain, pf.sample(gated, 200_000, seed=1))) < 5e-4


def test_a_gate_works_with_everything_else(truth):
    rows = pf.sample(truth, 600, seed=1, missing=0.05)
    with as_gates():
        fitted, first = (pf.fit(truth, part, models=NOISY) for part in (rows, rows[:300]))
        first.save("first.json", rows=True)
        for other in (
            pf.fit(truth, dd.from_pandas(rows, 2), models=NOISY),
            pf.fit(fitted.bn, rows, engine="pyagrum", start=first),
            pf.load_fit("first.json").update(rows[300:]),
            first.merge(pf.fit(truth, rows[300:], models=NOISY)),
            pf.fit(fitted, rows, fixed="y"),
        ):
            assert pf.kl(fitted, other) < 1e-7
        rowless = pickle.loads(pickle.dumps(first))
        assert rowless.summary().equals(first.summary())
        assert pf.kl(fitted, rowless.update(rows[300:])) < 0.01
        assert pf.kl(truth, pf.fit(truth, rows, models=NOISY, prior=pf.Expert(truth, 1e6))) < 1e-6
        _, lower, upper = pf.query(fitted, "z", {"a": "mild"}, level=0.8).iloc[0]
        drawn = [pf.query(bn, "z", {"a": "mild"}).iloc[0, 0] for bn in fitted.draw(150)]
        assert np.quantile(drawn, [0.1, 0.9]) == pytest.approx([lower, upper], abs=0.25 * (upper - lower))
        assert pf.sensitivity(fitted, "z", {"a": "mild"})["share"].sum() == pytest.approx(1)
        curve = pf.learning_curve(fitted, [300], data=rows)
        assert curve["kl"].item() == pytest.approx(pf.kl(fitted, first), rel=1e-3)
        assert pf.cross_validate(fitted, rows, folds=2, priors=["auto"])["log_likelihood"].between(-5, -3).all()
        assert pf.fit(fitted, rows, models=dict.fromkeys(NOISY)).n_parameters == truth.dim()


def test_tied_gates_and_a_hidden_cause():
    names, table = [*"pqrs"], noisy_table([2, 2], np.array([[0.95, 0.05], [0.2, 0.8], [0.6, 0.4]]))
    states = dict.fromkeys(["h", *names, *(f"x{name}" for name in names)], GRADES[:2])
    truth = network(states, {name: ["h", f"x{name}"] for name in names}, dict.fromkeys(names, table))
    rows, options = pf.sample(truth, 2000, seed=1), {"models": dict.fromkeys(names, pf.NoisyOr()), "prior": None}
    for hidden in (None, "h"):
        right = pf.fit(truth, rows, tied=names, hidden=hidden, **options).parameters("r").iloc[:, :4]
        with as_gates():
            found = pf.fit(truth, rows, tied=names, hidden=hidden, **options).parameters("r").iloc[:, :4]
        pd.testing.assert_frame_equal(found, right, rtol=0.02)


@pytest.mark.parametrize("parents", [11, 12])
def test_both_sides_of_the_bar(parents):
    truth = star(noisy_table([2] * parents, random_effects(np.random.default_rng(0), [2] * parents, 2)), absent=0.85)
    fitted = pf.fit(truth, pf.sample(truth, 5000, seed=1), models={"y": pf.NoisyOr()})
    assert len(fitted.summary(nodes="y")) == (4096 if parents == 11 else 26)
    assert pf.kl_by_node(truth, fitted)["y"] < 0.005
    assert np.array(fitted.bn.cpt("y").tolist()).T.reshape(2, -1)[1] == pytest.approx(table_of(fitted)[:, 1])


@pytest.mark.parametrize("parents", [62, 63, 100])
@pytest.mark.parametrize("order", [["no", "yes"], ["yes", "no"]])
def test_many_parents(parents, order):
    rows, arcs, truth = many_causes(np.random.default_rng(0), 6000, parents, present=0.04)
    with pytest.raises(pf.PgmfitError, match=r"make_bn\(\.\.\., models=\)"):
        pf.make_bn(arcs, rows)
    fitted = pf.fit(pf.make_bn(arcs, states=dict.fromkeys(rows, order), models={"y0": pf.NoisyOr()}), rows)
    found, causes_shown = fitted.parameters("y0"), (rows.drop(columns="y0") == "yes").to_numpy()
    assert ((found["lower"] < truth["y0"]) & (truth["y0"] < found["upper"])).mean() > 0.88
    assert (fitted.n_parameters, fitted.bn.size() == parents + 1) == (
        2 * parents + 1,
        (parents, order[0]) == (62, "no"),
    )
    assert fitted.summary(nodes="y0", given={"x7": "yes"})["parents"].tolist() == ["x7=yes"] * 2
    leak, *strengths = found["estimate"]
    spared = (1 - leak) * np.where(causes_shown, 1 - np.array(strengths), 1).prod(axis=1)
    assert pf.predict_proba(fitted, rows, "y0")["no"].to_numpy() == pytest.approx(spared)
    chances = np.array([pf.cpt(fitted, name)["yes"].item() for name in rows.columns[:-1]])
    never = (1 - leak) * (1 - chances * strengths).prod()
    assert pf.query(fitted, "y0").loc["no", "estimate"] == pytest.approx(never)
    assert np.exp(pf.log_likelihood(fitted, {**dict.fromkeys(rows), "y0": "no"})[0]) == pytest.approx(never)
    assert (pf.sample(fitted, 40_000, seed=1)["y0"] == "no").mean() == pytest.approx(never, abs=0.01)
    if parents > 62:
        assert gum.getPosterior(fitted.bn, target="y0")[{"y0": "no"}] == pytest.approx(never)
    for call in (lambda: pf.cpt(fitted, "y0"), lambda: pf.kl(fitted, fitted), lambda: pf.rows_needed(fitted, 0.1)):
        with pytest.raises(pf.PgmfitError, match="needs the whole table"):
            call()


def test_many_parents_with_gaps():
    rows, arcs, _ = many_causes(np.random.default_rng(0), 1500, 40, findings=2, causes=50)
    bn = pf.make_bn(arcs, rows, models=dict.fromkeys(["y0", "y1"], pf.NoisyOr()))
    holed = rows.mask(np.random.default_rng(1).random(rows.shape) < 0.01)
    whole, fitted = pf.fit(bn, rows), pf.fit(bn, holed)
    assert fitted.converged
    assert pf.log_likelihood(fitted, rows).mean() == pytest.approx(pf.log_likelihood(whole, rows).mean(), abs=0.005)
    assert pf.impute(fitted, holed)[list(structure_of(bn).names)].notna().all(axis=None)


@pytest.mark.parametrize("missing", [0, 0.03])
def test_causes_that_never_fail(missing):
    for seed in range(6):
        rows, arcs, _ = many_causes(np.random.default_rng(seed), 1000, 13, present=0.2)
        rows["y0"] = np.where((rows[["x0", "x1", "x2"]] == "yes").any(axis=1), "yes", "no")
        rows = rows.mask(np.random.default_rng(seed).random(rows.shape) < missing)
        fitted = pf.fit(pf.make_bn(arcs, rows), rows, models={"y0": pf.NoisyOr()}, prior=None)
        assert fitted.parameters("y0")["estimate"].tolist() == pytest.approx([0, 1, 1, 1, *[0] * 10], abs=1e-3)
        assert fitted.log_likelihood == pytest.approx(pf.log_likelihood(fitted, rows).sum(), abs=0.01)


def test_an_experts_gate_is_matched_by_name():
    rows, arcs, _ = many_causes(np.random.default_rng(0), 300, 30)
    noisy, turned = {"y0": pf.NoisyOr()}, dict.fromkeys(rows, ("yes", "no"))
    expert = pf.randomize(pf.make_bn(arcs[::-1], states=turned, models=noisy), seed=1)
    fitted = pf.fit(pf.make_bn(arcs, rows, models=noisy), rows, prior=pf.Expert(expert, 1e9))
    assert pf.log_likelihood(fitted, rows).tolist() == pytest.approx(pf.log_likelihood(expert, rows).tolist(), rel=1e-3)


def test_one_model_serves_wide_tied_nodes_and_refits():
    rows, arcs, _ = many_causes(np.random.default_rng(0), 200, 13, findings=2)
    bn, options = pf.make_bn(arcs, rows), {"models": {"y1": pf.NoisyOr({"x0": "no"})}, "tied": ["y0", "y1"]}
    fitted = pf.fit(bn, rows, **options)
    assert fitted.n_parameters == 13 + 14
    pd.testing.assert_frame_equal(fitted.parameters("y0"), fitted.parameters("y1"))
    scores = [
        pf.cross_validate(model, rows, priors=["auto"], folds=2, **own) for model, own in ((bn, options), (fitted, {}))
    ]
    pd.testing.assert_frame_equal(*scores)


def test_an_update_without_the_rows_stays_near_one_fit():
    rows, arcs, _ = many_causes(np.random.default_rng(0), 2000, 70)
    bn = pf.make_bn(arcs, rows, models={"y0": pf.NoisyOr()})
    updated = pickle.loads(pickle.dumps(pf.fit(bn, rows[:500]))).update(rows[500:])
    differences = updated.parameters("y0")["estimate"] - pf.fit(bn, rows).parameters("y0")["estimate"]
    assert differences.abs().mean() < 0.03
    assert np.isnan(updated.log_likelihood)


def test_the_sparse_solver_reaches_the_dense_ones_maximum():
    """Also with more causes than cases, twins, and weights of all sizes."""
    for seed in range(60):
        rng = np.random.default_rng(seed)
        present = (rng.random((rng.integers(2, 60), rng.integers(3, 300))) < rng.uniform(0.03, 0.7)).astype(float)
        present[0], present[-1] = 1, present[1] if seed % 2 else present[-1]
        counts = rng.multinomial(1, rng.dirichlet([1] * 3), present.shape[1]).T * 10 ** rng.uniform(
            0, seed % 7, present.shape[1]
        )
        likelihoods = []
        for effects in (likeliest_effects(form, counts) for form in (present, csr_array(present))):
            up_to = np.where(present[..., None], effects.cumsum(axis=1)[:, None], 1).prod(axis=0)
            likelihoods.append(log_likelihood(counts.T, np.diff(up_to, prepend=0)) / counts.sum())
        assert likelihoods[0] == pytest.approx(likelihoods[1], abs=1e-8)


@pytest.mark.parametrize("holed", [[], ["z"], ["w"], ["a"]])
def test_the_closed_form_of_a_gates_errors_is_what_probes_find(truth, holed, monkeypatch):
    rows = pf.sample(truth, 400, seed=1)
    rows.loc[::5, holed] = None
    with as_gates():
        closed = pf.fit(truth, rows, models=NOISY, weights=rows.index % 3).summary()
        monkeypatch.setattr("pgmfit.learning.table_information.TableInformation._gates_apart", lambda _: [])
        probed = pf.fit(truth, rows, models=NOISY, weights=rows.index % 3).summary()
    pd.testing.assert_frame_equal(closed, probed, atol=1e-4)


def test_other_engines_and_the_routes_for_large_jobs(truth, monkeypatch):
    rows, options = pf.sample(truth, 3000, seed=1), {"models": NOISY, "prior": None, "tol": 1e-14}
    plain, question = pf.fit(truth, rows, **options), (["a", "y"], {"z": "mild"})
    right = pf.query(plain.bn, *question, do={"c": "mild"})
    with as_gates():
        fitted = pf.fit(truth, rows, engine="pandas", **options)
        assert pf.log_likelihood(fitted, rows).sum() == pytest.approx(plain.log_likelihood, abs=1e-6)
        assert pf.kl(fitted, pf.fit(truth, pf.sample(fitted, 50_000, seed=1, engine="pyagrum"), **options)) < 1e-3
        monkeypatch.setattr("pgmfit.learning.gate_start._MOST_CODES", 6 * 2000)
        from_some = pf.fit(truth, rows, **options)
        assert from_some.n_iter > fitted.n_iter
        assert pf.kl(fitted, from_some) < 1e-7
        monkeypatch.setattr("pgmfit.inference.plan.MAX_INFERENCE_CELLS", 1)
        pd.testing.assert_frame_equal(pf.query(fitted.bn, *question, do={"c": "mild"}), right, atol=1e-5)

"""Every public function gives the same answer whatever the names, orders and files, and after saving."""

import inspect

import numpy as np
import pandas as pd
import pytest
from cases import SIZES, original, respelled
from oracles import banded_network, corpus_networks, difference, parents_of, rebuilt, shuffled, states_of, tables_of

import pgmfit as pf


class Job:
    """A truth, rows with and without gaps, and a fit; `name` and `restore` translate to and from its spelling."""

    def __init__(self, truth, rows, gaps, target, name=str, restore=str):
        self.truth, self.rows, self.gaps, self.restore = truth, rows, gaps, restore
        self.target, self.fitted = name(target), pf.fit(truth, rows, engine="numpy")

    def tables(self, model):
        tables = tables_of(rebuilt(getattr(model, "bn", model), np.random.default_rng(0), self.restore))
        return np.concatenate([tables[key].ravel() for key in sorted(tables)])

    def by_label(self, labelled):
        return labelled.T.rename(self.restore).sort_index().T


def reloaded(job):
    pf.save_bn(job.fitted, "n.bifxml")
    return job.tables(pf.load_bn("n.bifxml"))


def template(job):
    arcs = [(parent, child) for child, parents in parents_of(job.truth).items() for parent in parents]
    made = pf.make_bn(arcs, job.rows, states=states_of(job.truth))
    return job.tables(pf.fit(made, job.rows, engine="numpy"))


def intervals(job):
    return np.sort(job.fitted.summary()[["estimate", "count", "support", "lower", "upper"]].to_numpy(), axis=0)


def two_way(job):
    return [pf.distance(job.fitted, pf.fit(job.truth, job.gaps, prior=pf.BDeu(1), tol=1e-13)).kl_reverse]


def asked(job, call):
    """About the target, given a label of one other variable."""
    other = min(set(states_of(job.truth)) - {job.target}, key=job.restore)
    return call(job.fitted, job.target, {other: min(states_of(job.truth)[other], key=job.restore)})


CALLS = {
    "query": lambda job: job.by_label(asked(job, pf.query).T),
    "sensitivity": lambda job: asked(job, pf.sensitivity)["share"],
    "Fit.parameters": lambda job: np.sort(job.fitted.parameters(job.target).iloc[:, 2:], axis=0),
    "Fit.merge": lambda job: job.tables(job.fitted.merge(job.fitted)),
    "fit": lambda job: job.tables(pf.fit(job.truth, job.rows)),
    "Fit.update": lambda job: job.tables(job.fitted.update(job.rows)),
    "Fit.summary": intervals,
    "Fit.counts": lambda job: np.sort(job.by_label(job.fitted.counts(job.target)), axis=0),
    "cpt": lambda job: np.sort(job.by_label(pf.cpt(job.fitted, job.target)), axis=0),
    "make_bn": template,
    "save_bn load_bn": reloaded,
    "kl": lambda job: [pf.kl(job.truth, job.fitted)],
    "kl_by_node": lambda job: job.by_label(pf.kl_by_node(job.truth, job.fitted)),
    "distance": two_way,
    "log_likelihood": lambda job: pf.log_likelihood(job.fitted, job.gaps),
    "predict_proba": lambda job: job.by_label(pf.predict_proba(job.fitted, job.gaps, job.target)),
    "impute": lambda job: pf.log_likelihood(job.fitted, pf.impute(job.fitted, job.gaps)),
    "learning_curve": lambda job: pf.learning_curve(job.truth, [20, 100], data=job.rows, repeats=2, seed=1)["kl"],
    "cross_validate": lambda job: pf.cross_validate(job.fitted, job.rows, folds=2)["log_likelihood"],
    "holdout_curve": lambda job: pf.holdout_curve(job.fitted, job.rows, [50], repeats=2)["log_likelihood"],
}
RANDOM_CALLS = {
    "Fit.draw": (lambda job: np.mean([pf.kl(job.fitted, bn) for bn in job.fitted.draw(600 // job.truth.size())]), 0.2),
    "sample": (lambda job: pf.log_likelihood(job.truth, pf.sample(job.truth, 20_000, seed=1)).mean(), 0.02),
    "rows_needed": (lambda job: pf.rows_needed(job.truth, 1e-5 * job.truth.dim()), 0.1),
    "randomize": (lambda job: job.tables(pf.randomize(job.truth, seed=1)).sum(), 1e-12),
}
IN_EVERY_MODEL = {
    "fit_ggm",
    "load_fit",
    "Fit.save",
    "fit_clg",
    "CLGFit.to_clg",
    *(
        f"{kind}.{name}"
        for kind in ("GaussianFit", "CLGFit")
        for name in ("summary", "sample", "save", "update", "merge", "parameters", "draw")
    ),
}


def test_no_public_function_is_left_out():
    public = {name: getattr(pf, name) for name in pf.__all__}
    names = {name for name, thing in public.items() if inspect.isfunction(thing)}
    for kind in (pf.Fit, pf.GaussianFit, pf.CLGFit):
        names |= {
            f"{kind.__name__}.{name}" for name, _ in inspect.getmembers(kind, inspect.isfunction) if name[0] != "_"
        }
    assert names == {*" ".join(CALLS).split(), *RANDOM_CALLS, *IN_EVERY_MODEL}


def both_jobs(truth, folder, missing=0.05):
    """The plain job, and one that is renamed, reordered, split into files, and saved and loaded."""
    rng, target = np.random.default_rng(1), max(states_of(truth), key=lambda name: len(truth.parents(name)))
    tables = [
        pf.sample(truth, 120, seed=1, engine="numpy"),
        pf.sample(truth, 30, seed=2, missing=missing, engine="numpy"),
    ]
    files = []
    for i, table in enumerate(tables):
        table = pd.DataFrame(
            {respelled(name): table[name].cat.rename_categories(respelled) for name in shuffled(rng, table)}
        )
        files.append([folder / f"{i}a.parquet", folder / f"{i}b.parquet"])
        table[:7].to_parquet(files[-1][0])
        table[7:].to_parquet(files[-1][1])
    other = Job(rebuilt(truth, rng, respelled), *files, target, respelled, original)
    other.fitted.save(folder / "fit.json")
    other.fitted = pf.load_fit(folder / "fit.json")
    return Job(truth, *tables, target), other


@pytest.fixture(scope="module", params=SIZES)
def jobs(request, tmp_path_factory):
    return both_jobs(banded_network(request.param, request.param, most=3), tmp_path_factory.mktemp("rows"))


def assert_same_answer(name, jobs):
    first, second = (np.asarray(CALLS[name](job), float) for job in jobs)
    assert np.isfinite(first).all()
    np.testing.assert_allclose(first, second, rtol=1e-4 if name == "distance" else 1e-9, atol=1e-12)


@pytest.mark.parametrize("name", CALLS)
def test_generated_networks(name, jobs):
    assert_same_answer(name, jobs)


@pytest.mark.parametrize("name", RANDOM_CALLS)
def test_random_answers_agree_within_their_noise(name, jobs):
    call, noise = RANDOM_CALLS[name]
    assert call(jobs[0]) == pytest.approx(call(jobs[1]), rel=noise)


@pytest.mark.parametrize("path", corpus_networks())
def test_published_networks(path, tmp_path):
    jobs = both_jobs(pf.load_bn(path), tmp_path, missing=0.02)
    assert difference(jobs[0].fitted, rebuilt(jobs[1].fitted.bn, np.random.default_rng(0), original)) < 1e-12
    for name in ("log_likelihood", "predict_proba"):
        assert_same_answer(name, jobs)

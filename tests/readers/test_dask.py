import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from oracles import difference, factor_rows, grid_graph

import pgmfit as pf

TRUTH = pf.randomize(pf.datasets.asia(), seed=1)


def pieces(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


def partitioned(data, load=lambda part: part):
    """With empty partitions, and categories that differ between the others."""
    parts = [data[:0], data[:3], *pieces(data[3:], 400), data[:0]]
    parts = [part.astype(object).astype(dict.fromkeys(data.select_dtypes("category"), "category")) for part in parts]
    return dd.from_map(load, parts, meta=parts[0], enforce_metadata=False)


@pytest.fixture(scope="module")
def client():
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_dask_gives_the_same(missing):
    data = pf.sample(TRUTH, 2000, seed=1, missing=missing).assign(w=np.arange(2000) % 3)
    whole, spread = pf.fit(TRUTH, data, weights="w"), pf.fit(TRUTH, partitioned(data), weights="w")
    assert (spread.n_rows, difference(spread, whole)) == (2000, pytest.approx(0, abs=1e-10))
    assert difference(whole.update(partitioned(data)), whole.update(data)) < 1e-10
    rows = pd.DataFrame(factor_rows(np.random.default_rng(0), 2000, 6), columns=list("abcdef"))
    fits = [pf.fit_ggm(grid_graph(2, 3), source).precision.to_numpy() for source in (rows, dd.from_pandas(rows, 20))]
    assert fits[0] == pytest.approx(fits[1], abs=1e-10)
    with pytest.raises(pf.PgmfitError, match="row 0 of partition 1"):
        pf.fit(TRUTH, partitioned(data.assign(tub="perhaps")[:3]))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_dask_on_threads(missing):
    with dask.config.set(scheduler="threads"):
        assert_dask_gives_the_same(missing)
        data = pf.sample(TRUTH, 900, seed=1, missing=missing)
        assert pf.make_bn("tub->lung", partitioned(data)).size() == 2
        assert pf.log_likelihood(TRUTH, partitioned(data)).to_numpy() == pytest.approx(
            pf.log_likelihood(TRUTH, data).to_numpy()
        )
        with pytest.raises(pf.PgmfitError, match="name of one of its columns"):
            pf.fit(TRUTH, partitioned(data), weights=np.ones(900))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_dask_on_a_cluster(client, missing, monkeypatch):
    assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
    assert_dask_gives_the_same(missing)
    monkeypatch.setattr("pgmfit.rows.variables.encode", None)  # in this process no row can be read now
    assert pf.fit(TRUTH, partitioned(pf.sample(TRUTH, 500, seed=1, missing=missing))).n_rows == 500


def test_a_worker_dies_while_reading(client, tmp_path):
    data, marker = pf.sample(TRUTH, 2000, seed=1), tmp_path / "killed"

    def load(part):
        if 1000 in part.index and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    assert difference(pf.fit(TRUTH, partitioned(data, load)), pf.fit(TRUTH, data)) < 1e-12
    assert marker.exists()


def test_a_worker_dies_during_em(client, monkeypatch):
    from pgmfit.learning.gaps import NetworkProblem

    client.wait_for_workers(2)
    data = pf.sample(TRUTH, 2000, seed=1, missing=0.3)
    whole, leap, victims = pf.fit(TRUTH, data), NetworkProblem.leap, list(client.run(os.getpid).values())[:1]

    def kill_then_leap(*arguments):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return leap(*arguments)

    monkeypatch.setattr(NetworkProblem, "leap", kill_then_leap)
    assert difference(pf.fit(TRUTH, partitioned(data)), whole) < 1e-10
    assert not victims


def test_intervals_are_measured_on_the_workers(client):
    client.wait_for_workers(2)
    data = pf.sample(TRUTH, 900, seed=1, missing=0.2).assign(w=np.linspace(1, 3, 900))
    fits = [pf.fit(TRUTH, source, weights=pf.Survey("w")) for source in (data, partitioned(data))]
    pd.testing.assert_frame_equal(fits[0].summary(), fits[1].summary())
    fits[1].save("fit.json", rows=True)
    assert difference(pf.load_fit("fit.json").update(data), fits[0].update(data)) < 1e-8


def test_a_fit_outlives_its_cluster():
    data = pf.sample(TRUTH, 900, seed=1, missing=0.2)
    with Client(
        processes=False, n_workers=1, dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
    ):
        early, late = (pf.fit(TRUTH, partitioned(data)) for _ in range(2))
        summary = early.summary()
    assert early.summary().equals(summary)
    assert late.summary()["estimate"].equals(summary["estimate"])
    assert late.summary()["lower"].isna().all()
    assert "rows were not kept" in repr(late)
    late.save("fit.json")
    assert difference(pf.load_fit("fit.json").update(data[:1]), late) < 0.05


@pytest.mark.parametrize("weights", [None, pf.Survey("w")])
@pytest.mark.parametrize(
    ("call", "graph"),
    [
        (pf.fit_clg, "species -> body_mass <- bill_len <- sex"),
        (pf.fit_clg, "flipper_len -> body_mass -> bill_len"),
        (pf.fit_ggm, [("flipper_len", "body_mass"), ("body_mass", "bill_len")]),
    ],
)
def test_numbers_with_gaps_on_a_cluster(client, call, graph, weights, monkeypatch):
    rows = pf.datasets.penguins().mask(np.random.default_rng(0).random((344, 6)) < 0.1).assign(w=1 + np.arange(344) % 3)
    near, far, late = (call(graph, data, weights=weights) for data in (rows, *[dd.from_pandas(rows, 3)] * 2))
    pd.testing.assert_frame_equal(far.summary(), near.summary(), rtol=1e-4)
    assert (far.bic, far.deviance) == pytest.approx((near.bic, near.deviance), nan_ok=True)
    monkeypatch.setattr("pgmfit.readers.cluster.OnWorkers.is_available", False)  # as when the client has closed
    assert np.isnan([late.deviance, *late.parameters("body_mass")["lower"]]).all()
    assert "were not kept" in repr(late)

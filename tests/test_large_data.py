import os
import signal
import tracemalloc
from pathlib import Path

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


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("pgmfit.readers.blocks.BLOCK_BYTES", 2**14)
    monkeypatch.setattr("pgmfit.core.unpacking.BLOCK_BYTES", 2**12)
    monkeypatch.setattr("pgmfit.readers.parquet.CHUNK_ROWS", 700)
    monkeypatch.setattr("pgmfit.readers.frames.CHUNK_ROWS", 700)


def sources(data):
    Path("folder").mkdir(exist_ok=True)
    data.to_csv("t.csv", index=False)
    for number, piece in enumerate([data[:0], *pieces(data, 1100)]):
        piece.to_parquet(f"folder/part-{number}.parquet")
    Path("t.csv").write_text(Path("t.csv").read_text() + "  \n")
    Path("folder/_SUCCESS").touch()
    return ["t.csv", "folder", pieces(data, 900), sorted(Path("folder").glob("*.parquet")), data]


@pytest.mark.parametrize("missing", [0, 0.2])
def test_streams_give_the_fit_of_the_whole(missing, request, monkeypatch):
    data = pf.sample(TRUTH, 3000, seed=1, missing=missing).assign(w=np.arange(3000) % 4)
    whole = pf.fit(TRUTH, data, weights="w")
    request.getfixturevalue("small_chunks")
    monkeypatch.setattr("pgmfit.readers.scan.MEMORY_BUDGET", 20_000)
    for source in sources(data):
        streamed = pf.fit(TRUTH, source, weights="w")
        assert (streamed.n_rows, difference(streamed, whole)) == (3000, pytest.approx(0, abs=1e-10))
    assert difference(pf.fit(TRUTH, pieces(data, 900), weights=data["w"].to_numpy()), whole) < 1e-10
    assert pf.log_likelihood(whole, "t.csv").to_numpy() == pytest.approx(pf.log_likelihood(whole, data).to_numpy())


def test_a_used_iterator_is_an_error():
    stream = pieces(pf.sample(TRUTH, 100, seed=1), 30)
    fitted = pf.fit(TRUTH, stream)
    with pytest.raises(pf.PgmfitError, match="used up"):
        fitted.update(stream)


def test_a_late_error_names_the_file_and_the_true_row(small_chunks):
    data = pf.sample(TRUTH, 3000, seed=1).astype(str)
    data.loc[2990, "tub"] = "perhaps"
    places = [
        r"line 2992 of t\.csv",
        r"row 791 of folder.part-3\.parquet",
        "row 2990 of frame 4",
        "row 791",
        "row 2990",
    ]
    for source, place in zip(sources(data), places):
        with pytest.raises(pf.PgmfitError, match=f"Column 'tub', {place}"):
            pf.fit(TRUTH, source)


def test_memory_does_not_grow_with_the_stream():
    piece = pf.sample(TRUTH, 50_000, seed=1)

    def peak(count):
        tracemalloc.start()
        try:
            assert pf.fit(TRUTH, (piece.copy() for _ in range(count)), prior=None).n_rows == 50_000 * count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(4) * 1.3 > peak(40)


def test_gaussian_streams_with_a_huge_mean(small_chunks):
    data = pd.DataFrame(factor_rows(np.random.default_rng(0), 3000, 6) + 1e9, columns=list("abcdef"))
    exact = pf.fit_ggm(grid_graph(2, 3), covariance=(data - 1e9).cov(ddof=0))
    for source in sources(data):
        streamed = pf.fit_ggm(grid_graph(2, 3), source)
        assert streamed.precision.to_numpy() == pytest.approx(exact.precision.to_numpy(), abs=1e-12)
        assert streamed.mean.to_numpy() == pytest.approx((data - 1e9).mean().to_numpy() + 1e9, abs=1e-6)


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
    monkeypatch.setattr("pgmfit.learning.tally.encode", None)  # in this process no row can be read now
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
    from pgmfit.learning import em

    client.wait_for_workers(2)
    data = pf.sample(TRUTH, 2000, seed=1, missing=0.3)
    whole, leap, victims = pf.fit(TRUTH, data), em._leap, list(client.run(os.getpid).values())[:1]

    def kill_then_leap(*arguments):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return leap(*arguments)

    monkeypatch.setattr(em, "_leap", kill_then_leap)
    assert difference(pf.fit(TRUTH, partitioned(data)), whole) < 1e-10
    assert not victims

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import difference, factor_rows, grid_graph

import pgmfit as pf

TRUTH = pf.randomize(pf.datasets.asia(), seed=1)


def pieces(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("pgmfit.readers.layout.BLOCK_BYTES", 2**14)
    monkeypatch.setattr("pgmfit.core.unpacking.BLOCK_BYTES", 2**12)
    monkeypatch.setattr("pgmfit.readers.parquet.CHUNK_ROWS", 700)
    monkeypatch.setattr("pgmfit.readers.chunk.CHUNK_ROWS", 700)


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

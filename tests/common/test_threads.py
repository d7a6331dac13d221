"""Work that is left half done, as after an error, must not block, and must let go of the user's file."""

import gc
import threading
import time
from functools import partial

import pandas as pd
import psutil
import pytest
import threadpoolctl

import pgmfit as pf
from pgmfit.core import threads


def ahead(work):
    return threads.one_ahead(map(work, range(9)))


def side_by_side(work):
    return threads.threaded(work, range(9), cells=1e9)


@pytest.fixture(params=[ahead, side_by_side])
def in_threads(request, monkeypatch):
    monkeypatch.setattr(threads, "workers", lambda: 2)
    return request.param


def test_dropped_work_is_not_waited_for(in_threads):
    """The collector may drop it in any thread, and under a lock that the workers need in order to end."""
    started, dropped, ended, saw_the_drop = threading.Event(), threading.Event(), threading.Event(), []

    def work(item):
        if item == 1:
            started.set()
            saw_the_drop.append(dropped.wait(10))
            ended.set()
        return item

    results = in_threads(work)
    assert next(results) == 0
    assert started.wait(10)
    results.close()
    dropped.set()
    assert ended.wait(10)
    assert saw_the_drop == [True]


def test_finished_work_leaves_no_thread(in_threads):
    used = set()

    def work(item):
        used.add(threading.current_thread())
        return item

    assert list(in_threads(work)) == list(range(9))
    assert not any(thread.is_alive() for thread in used)


@pytest.mark.parametrize(
    "call",
    [
        pf.fit,
        pf.log_likelihood,
        pf.cross_validate,
        partial(pf.fit, weights="w"),
        partial(pf.holdout_curve, weights="w"),
    ],
)
@pytest.mark.parametrize(
    ("name", "first_row"), [("t.csv", "0 2 x"), ("t.csv", "cm kg t"), ("t.parquet", "0 2 x")], ids=str
)
def test_a_refused_file_is_closed_while_its_error_is_kept(call, name, first_row, tmp_path, monkeypatch):
    """Jupyter keeps the last error, and Windows will not save a file that is open."""
    for module in ["core.unpacking", "readers.layout"]:
        monkeypatch.setattr(f"pgmfit.{module}.BLOCK_BYTES", 2**12)
    bn = pf.make_bn("A->B", pd.DataFrame({"A": [0, 1], "B": [0, 1]}))
    frame, path = pd.DataFrame("1", range(20_000), ["A", "B", "w"]), tmp_path / name
    frame.iloc[0] = first_row.split()
    frame.to_csv(path, index=False) if name == "t.csv" else frame.to_parquet(path, row_group_size=1000)
    monkeypatch.setattr("pgmfit.readers.parquet.CHUNK_ROWS", 1000)

    def is_open():
        return str(path) in [file.path for file in psutil.Process().open_files()]

    gc.disable()
    try:
        with pytest.raises(pf.PgmfitError) as kept:
            call(bn, path)
        deadline = time.monotonic() + 10  # the thread that reads ahead finishes its block
        while is_open() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not is_open(), kept.value
    finally:
        gc.enable()


def test_matrix_products_get_their_threads_back_when_the_last_user_leaves():
    def counts():
        return [found["num_threads"] for found in threadpoolctl.threadpool_info() if "numpy" in found["filepath"]]

    with threadpoolctl.threadpool_limits(2):
        with threads.one_blas_thread:
            with threads.one_blas_thread:
                pass
            assert counts() == [1]
        assert counts() == [2]

"""What the examples in docstrings and docs need: the usual names, and a folder of their own to write in."""

import os
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import pgmfit

matplotlib.use("agg")


def pytest_configure():
    # The workers inherit this. With threads of their own, their small matrix products would wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_runtest_setup(item):
    # A bar appears or not by the clock, so it must stay out of the outputs that nbval compares.
    if item.path.suffix == ".ipynb":
        os.environ["TQDM_DISABLE"] = "1"
    else:
        os.environ.pop("TQDM_DISABLE", None)


@pytest.fixture(autouse=True)
def _scratch_folder(doctest_namespace, tmp_path, monkeypatch):
    doctest_namespace.update(pf=pgmfit, pd=pd, np=np)
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        yield
    pyplot.close("all")

import re
from pathlib import Path

import pandas as pd
import pytest
from oracles import banded_network, corpus, python

import pgmfit as pf
from pgmfit.cli import main


def printed_kls(capsys):
    return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]


def test_the_study(capsys):
    assert main(["study"]) == 0
    before, learner, smoothed, crosstab, default, theory = printed_kls(capsys)
    assert before > 1
    assert learner == crosstab < 0.004 < smoothed
    assert theory == pytest.approx(0.0012984, abs=1e-7)
    curve = pd.read_csv("pgmfit-study/learning-curve.csv").query("prior == 'auto'")
    assert curve["size"].tolist() == list(range(200, 10_001, 50))
    assert curve["kl"].iloc[-1] == pytest.approx(default, rel=1e-5)
    assert Path("pgmfit-study/learning-curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("size", [12, 40])
def test_the_study_on_a_users_network(size, capsys):
    pf.save_bn(banded_network(size, size, most=2), "n.bif")
    main(["study", "n.bif", "--repeats", "2", "--seed", "0", "--out", "a/b"])
    _, learner, smoothed, crosstab, default, theory = printed_kls(capsys)
    assert learner == crosstab
    assert default == pytest.approx(theory, rel=0.55)  # three standard deviations at 63 parameters
    assert default < smoothed < 30 * theory
    assert set(pd.read_csv("a/b/learning-curve.csv")["repeat"]) == {0, 1}


def test_the_studys_learners_agree_on_child(capsys):
    main(["study", str(corpus("networks/child.bif.gz"))])
    _, learner, _, crosstab, _, theory = printed_kls(capsys)
    assert learner == crosstab == pytest.approx(theory, rel=0.3)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["study", "no.bif"],
        ["study", "--rows", "0"],
        ["study", "--rows", "x"],
        ["study", "--seed", "-1"],
        ["study", "--out", "file/below"],
    ],
)
def test_bad_input_is_one_line(arguments, capsys):
    Path("file").touch()
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    out, err = capsys.readouterr()
    assert (stop.value.code, out) == (2, "")
    assert re.fullmatch("pgmfit: error: .+\n", err)


def test_the_module_runs_as_a_command():
    assert python("-m", "pgmfit", "--version").stdout == f"pgmfit {pf.__version__}\n"

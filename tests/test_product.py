import inspect
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from oracles import banded_network, corpus, python

import pgmfit as pf
from pgmfit.cli import main
from pgmfit.core import limits

ROOT = Path(__file__).parents[1]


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


def test_importing_is_light_and_survives_warnings_as_errors():
    result = python("-W", "error", "-c", "import sys, pgmfit; print(*sys.modules)")
    assert result.returncode == 0
    assert not {"matplotlib", "scipy", "dask", "tqdm", "pygraphviz", "chardet", "pyreadstat"} & set(
        result.stdout.split()
    )


def listed_names(module, qualified):
    """The names in the reference's table: in the row of their class or module, or else in the first column."""
    table = (ROOT / "docs/reference.md").read_text().split("## Names")[1].split("\n## ")[0]
    rows = [line.split(" | ") for line in table.splitlines() if line.startswith("| `")]
    owner = qualified.split(".")[0] if "." in qualified else module.split(".")[1]
    if "." in qualified:
        cells = [row[1] for row in rows if f"`{owner}`" in row[0]]
    else:
        prefix = f"| `{owner}." if owner in ("plot", "datasets") else "| `"
        cells = [row[0] for row in rows if row[0].startswith(prefix) and (prefix != "| `" or "`." not in row[0])]
    return set(re.findall(r"`(?:\w*\.)?(\w+)[`(]", " ".join(cells)))


def public_things():
    for module in (pf, pf.plot, pf.datasets):
        for thing in (getattr(module, name) for name in module.__all__):
            if not inspect.ismodule(thing):
                yield thing
            if inspect.isclass(thing):
                yield from (m for name, m in vars(thing).items() if inspect.isfunction(m) and name[0] != "_")


@pytest.mark.parametrize("thing", list(public_things()), ids=lambda thing: thing.__qualname__)
def test_every_public_name_is_documented(thing):
    assert ">>>" in thing.__doc__
    assert thing.__name__ in listed_names(getattr(thing, "__module__", ""), thing.__qualname__)
    if inspect.isfunction(thing):
        documented = {name for line in re.findall(r"^ *([\w, ]+) : ", thing.__doc__, re.M) for name in line.split(", ")}
        assert documented == set(inspect.signature(thing).parameters) - {"self"}


def test_every_limit_is_in_the_reference():
    reference = (ROOT / "docs/reference.md").read_text()
    for name, value in vars(limits).items():
        assert not name.isupper() or f"| `{name}` | {value:,} |" in reference


def test_a_changed_formula_fails_the_notebook(tmp_path, monkeypatch):
    source = Path(shutil.copytree(Path(pf.__file__).parent, tmp_path / "changed/pgmfit")) / "evaluation/divergence.py"
    source.write_text(
        source.read_text()
        .replace("LN2 = math.log(2)", "LN2 = math.log(2.1)")
        .replace("p * log_ratio", "1.01 * p * log_ratio")
    )
    shutil.copy(ROOT / "notebooks/1-learning-cpts.ipynb", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "changed"))
    result = python("-m", "pytest", "-x", "--nbval", "--nbval-current-env", "1-learning-cpts.ipynb")
    assert result.returncode == 1
    assert "Cell outputs differ" in result.stdout

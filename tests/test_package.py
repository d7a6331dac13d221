import inspect
import re
import shutil
from pathlib import Path

import pytest
from oracles import python

import pgmfit as pf
from pgmfit.core import limits
from pgmfit.nodes.model import NodeKind

ROOT = Path(__file__).parents[1]


def test_importing_is_light_and_survives_warnings_as_errors():
    result = python("-W", "error", "-c", "import sys, pgmfit; print(*sys.modules)")
    assert result.returncode == 0
    assert not {"matplotlib", "scipy", "dask", "tqdm", "pygraphviz", "chardet", "pyreadstat"} & set(
        result.stdout.split()
    )


def listed_names(module, qualified):
    """The names in the reference's table: in the row of their class or module, or else in the first column."""
    table = (ROOT / "docs/reference.md").read_text().split("## Names")[1].split("\n## ")[0]
    rows = [line.split(" | ") for line in table.splitlines() if line.startswith(("| `", "| Any fit"))]
    owner = qualified.split(".")[0] if "." in qualified else module.split(".")[1]
    if "." in qualified:
        cells = [row[1] for row in rows if f"`{owner}`" in row[0].replace("Any fit", "`BaseFit`")]
    else:
        prefix = f"| `{owner}." if owner in ("plot", "datasets") else "| `"
        cells = [row[0] for row in rows if row[0].startswith(prefix) and (prefix != "| `" or "`." not in row[0])]
    return set(re.findall(r"`(?:\w*\.)?(\w+)[`(]", " ".join(cells)))


def public_things():
    for module in (pf, pf.plot, pf.datasets):
        for thing in (getattr(module, name) for name in module.__all__):
            if not inspect.ismodule(thing):
                yield thing
            if inspect.isclass(thing) and not issubclass(thing, NodeKind):  # `fit` calls their methods, not users
                yield from (m for name, m in inspect.getmembers(thing, inspect.isfunction) if name[0] != "_")


@pytest.mark.parametrize("thing", list(public_things()), ids=lambda thing: thing.__qualname__)
def test_every_public_name_is_documented(thing):
    assert ">>>" in thing.__doc__
    assert thing.__name__ in listed_names(getattr(thing, "__module__", ""), thing.__qualname__)
    if inspect.isfunction(thing):
        section = re.split(r"\n\n|$", inspect.getdoc(thing).partition("Parameters\n----------\n")[2])[0]
        documented = {
            name.strip("*")
            for line in re.findall(r"^([\w*][\w*, ]*?)(?: :|$)", section, re.M)
            for name in line.split(", ")
        }
        assert documented == set(inspect.signature(thing).parameters) - {"self"}


def test_every_limit_is_in_the_reference():
    reference = (ROOT / "docs/reference.md").read_text()
    for name, value in vars(limits).items():
        assert not name.isupper() or f"| `{name}` | {value:,} |" in reference


def test_a_changed_formula_fails_the_notebook(tmp_path, monkeypatch):
    source = Path(shutil.copytree(Path(pf.__file__).parent, tmp_path / "changed/pgmfit")) / "inference/divergence.py"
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

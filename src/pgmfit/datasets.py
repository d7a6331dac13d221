"""The bundled network and tables. data/README.md credits their sources."""

from importlib.resources import files
from pathlib import Path

import pandas as pd
import pyagrum as gum

from pgmfit.core.checks import choice
from pgmfit.networks.io import load_bn

__all__ = [
    "abilities",
    "admissions",
    "airquality",
    "asia",
    "carcinoma",
    "frets",
    "geyser",
    "marks",
    "path",
    "penguins",
    "schools",
    "values",
    "votes",
]

_FILES = ["asia.bif", *(f"{name}.csv" for name in __all__ if name not in ("asia", "path"))]


def path(name: str) -> Path:
    """Where a bundled file is.

    Parameters
    ----------
    name : str
        "asia.bif", or the name of one of the tables with ".csv".

    Examples
    --------
    >>> pf.datasets.path("asia.bif").name
    'asia.bif'
    """
    return Path(str(files("pgmfit_data") / choice(name, "name", _FILES)))


def asia() -> gum.BayesNet:
    """The chest clinic network of Lauritzen and Spiegelhalter (1988).

    Eight variables with the states yes and no, and 18 free parameters.

    Examples
    --------
    >>> pf.datasets.asia().dim()
    18
    """
    return load_bn(path("asia.bif"))


def frets() -> pd.DataFrame:
    """Head sizes of 25 pairs of brothers, from Frets (1921).

    The length (`l1`, `l2`) and breadth (`b1`, `b2`) of each brother's head, in millimetres.

    Examples
    --------
    >>> pf.datasets.frets().shape
    (25, 4)
    """
    return pd.read_csv(path("frets.csv"))


def marks() -> pd.DataFrame:
    """Exam marks of 88 students, from Mardia, Kent and Bibby (1979).

    Five subjects, each marked out of 100.

    Examples
    --------
    >>> pf.datasets.marks().shape
    (88, 5)
    """
    return pd.read_csv(path("marks.csv"))


def votes() -> pd.DataFrame:
    """Sixteen votes of the 435 members of the 1984 US House, from the Congressional Quarterly Almanac.

    Categoricals: `party`, and `y` or `n` for each vote. 392 cells are empty.

    Examples
    --------
    >>> pf.datasets.votes().shape
    (435, 17)
    """
    return pd.read_csv(path("votes.csv"), dtype="category")


def carcinoma() -> pd.DataFrame:
    """Seven pathologists' ratings of 118 slides, from Holmquist, McMahon and Williams (1967).

    `A` to `G` are 1 for no carcinoma and 2 for carcinoma, and `n` counts the slides.

    Examples
    --------
    >>> int(pf.datasets.carcinoma()["n"].sum())
    118
    """
    return pd.read_csv(path("carcinoma.csv"))


def values() -> pd.DataFrame:
    """The answers of 216 people to four dilemmas, from Stouffer and Toby (1951).

    `A` to `D` are 1 or 2, and `n` counts the people.

    Examples
    --------
    >>> int(pf.datasets.values()["n"].sum())
    216
    """
    return pd.read_csv(path("values.csv"))


def schools() -> pd.DataFrame:
    """A sample of 200 Californian schools in 2000, from the California Department of Education.

    `weight` holds each school's sampling weight.

    Examples
    --------
    >>> pf.datasets.schools().shape
    (200, 5)
    """
    return pd.read_csv(path("schools.csv"))


def admissions() -> pd.DataFrame:
    """4,526 applications to Berkeley in 1973, as counts in `n`, from Bickel, Hammel and O'Connell (1975).

    Examples
    --------
    >>> pf.datasets.admissions().shape
    (24, 4)
    """
    return pd.read_csv(path("admissions.csv"))


def penguins() -> pd.DataFrame:
    """344 penguins of three species, from Gorman, Williams and Fraser (2014).

    `species`, `island` and `sex`; `flipper_len` and `bill_len` in millimetres, and `body_mass` in grams. Eleven
    rows have gaps.

    Examples
    --------
    >>> pf.datasets.penguins().shape
    (344, 6)
    """
    return pd.read_csv(path("penguins.csv"))


def airquality() -> pd.DataFrame:
    """153 days in New York in 1973, from Chambers, Cleveland, Kleiner and Tukey (1983).

    `Ozone` in parts per billion, `Solar.R` in langleys, `Wind` in miles per hour, and `Temp` in degrees Fahrenheit.
    42 rows have gaps.

    Examples
    --------
    >>> pf.datasets.airquality().shape
    (153, 4)
    """
    return pd.read_csv(path("airquality.csv"))


def abilities() -> pd.DataFrame:
    """Nine test scores of 301 pupils, from Holzinger and Swineford (1939).

    `x1` to `x3` are visual tests, `x4` to `x6` verbal ones, and `x7` to `x9` tests of speed.

    Examples
    --------
    >>> pf.datasets.abilities().shape
    (301, 9)
    """
    return pd.read_csv(path("abilities.csv"))


def geyser() -> pd.DataFrame:
    """299 eruptions of Old Faithful, from Azzalini and Bowman (1990).

    `length` is long from three minutes, and `waiting` is the minutes since the eruption before.

    Examples
    --------
    >>> pf.datasets.geyser().shape
    (299, 3)
    """
    return pd.read_csv(path("geyser.csv"))

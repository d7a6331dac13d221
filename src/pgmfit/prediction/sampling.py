"""`sample`: rows from any model."""

from typing import Any

import pandas as pd

from pgmfit.core import checks
from pgmfit.core.types import Seed
from pgmfit.learning.fitting import model_of
from pgmfit.rows.variables import make_gaps


def sample(bn: Any, n: int, *, seed: Seed = None, missing: float = 0.0, engine: str = "auto") -> pd.DataFrame:
    """Draw rows from a model.

    Parameters
    ----------
    bn : BayesNet or any fit
    n : int
        The number of rows.
    seed : int, Generator or None
        A seed draws different rows in different engines.
    missing : float
        The chance that each cell is left empty, whatever its value.
    engine : {"auto", "pyagrum", "numpy"}
        "auto" takes pyAgrum for small, discrete jobs and NumPy for the rest.

    Returns
    -------
    DataFrame
        A column per variable, hidden ones too, in the model's order. A discrete one is categorical.

    Examples
    --------
    >>> pf.sample(pf.datasets.asia(), 1000, seed=1).shape
    (1000, 8)
    """
    model, n, share = model_of(bn), checks.whole(n, "n", 0), checks.fraction(missing, "missing", or_zero=True)
    engine = checks.choice(engine, "engine of sample", ["auto", *model.samplers])
    rows = model.sample(n, rng := checks.generator(seed), engine)
    make_gaps(rows, share, rng)
    return model.frame(rows)

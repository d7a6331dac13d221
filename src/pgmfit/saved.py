"""Opening a saved fit of any kind."""

from typing import Any

from pgmfit.core.files import as_path, explained
from pgmfit.core.types import FilePath
from pgmfit.learning import storage
from pgmfit.learning.result import Fit


def load_fit(path: FilePath) -> Any:
    """Read a fit that `save` wrote.

    Parameters
    ----------
    path : str or path

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.fit(asia, pf.sample(asia, 100, seed=1)).save("asia-fit.json")
    >>> pf.load_fit("asia-fit.json").n_rows
    100
    """
    from pgmfit.gaussian.result import GaussianFit
    from pgmfit.mixed.result import CLGFit

    path, kinds = as_path(path), {kind._kind: kind._from_record for kind in (Fit, GaussianFit, CLGFit)}
    with explained("read", path):
        return storage.loads(path.read_bytes(), str(path), lambda record: kinds[record["kind"]](record))

"""`fit_ggm`: the way in to the Gaussian fitter."""

from typing import Any

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError
from pgmfit.core.text import text_of
from pgmfit.core.types import Data
from pgmfit.gaussian.graphs import read_graph
from pgmfit.gaussian.model import MAX_ITER, TOL, GaussianModel
from pgmfit.gaussian.moments import moments_of_covariance, moments_of_data
from pgmfit.gaussian.result import GaussianFit
from pgmfit.learning.model import Statistics
from pgmfit.readers.sources import is_file
from pgmfit.rows.matrices import symmetric_matrix


def fit_ggm(
    graph: Any,
    data: Data = None,
    *,
    covariance: Any = None,
    n: int | None = None,
    mean: Any = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> GaussianFit:
    """Fit a Gaussian graphical model with a known graph, by maximum likelihood.

    The precision matrix is zero off the graph, and its inverse equals the sample covariance on the edges and
    the diagonal. Fewer rows than variables are fine wherever that estimate exists.

    Parameters
    ----------
    graph : matrix, list or networkx.Graph
        An adjacency matrix (array, labelled frame or sparse), or a list of edges or cliques by name. Columns
        of a table that the graph does not name are ignored; a clique of one adds a variable with no edge.
    data : array or table, optional
        Rows without gaps, in any form that `fit` reads. Their covariance has the divisor n.
    covariance : array, DataFrame, path or File, optional
        In place of `data`. A text file or sheet holds it in full or as a triangle.
    n : int, optional
        The rows behind `covariance`. Likelihoods, tests and standard errors need it.
    mean : Series, dict, array or float, optional
        The means behind `covariance`, by name or in its order. Scoring rows needs them.
    tol : float
        How closely the inverse of the precision must match the sample on the graph, in correlations.
    max_iter : int
        The most sweeps and Newton steps. An unfinished fit gives a `ConvergenceWarning`.

    Examples
    --------
    >>> cliques = [["mechanics", "vectors", "algebra"], ["algebra", "analysis", "statistics"]]
    >>> fitted = pf.fit_ggm(cliques, pf.datasets.marks())
    >>> print(fitted.partial_correlations.loc["algebra", "analysis"].round(4))
    0.4514
    """
    if (data is None) == (covariance is None):
        raise PgmfitError("Give either data or covariance=, and not both.")
    for name, value in {"n": n, "mean": mean}.items():
        if data is not None and value is not None:
            raise PgmfitError(f"{name}= goes with covariance=. With data, leave it out: the rows give it.")
    known = read_graph(graph)
    if is_file(covariance):
        covariance, stated = symmetric_matrix(covariance)
        n = stated if n is None else n
    if data is None:
        moments = moments_of_covariance(covariance, None if n is None else checks.whole(n, "n"), mean, known)
    else:
        moments = moments_of_data(data, known)
    adjacency = known.over(list(map(text_of, moments.labels.tolist())))
    model = GaussianModel(moments.labels, adjacency).configured(tol=tol, max_iter=max_iter)
    statistics = Statistics(moments, moments.n, moments.n)
    return GaussianFit(model.maximise(statistics), statistics)

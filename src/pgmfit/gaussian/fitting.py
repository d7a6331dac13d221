"""`fit_ggm`: the way in to the Gaussian fitter."""

from typing import Any

from pgmfit.core import checks
from pgmfit.core.errors import PgmfitError
from pgmfit.core.text import text_of
from pgmfit.core.types import Data
from pgmfit.gaussian.graphs import read_graph
from pgmfit.gaussian.model import MAX_ITER, TOL, GaussianModel
from pgmfit.gaussian.moments import labels_in, moments_of_covariance, table_and_columns
from pgmfit.gaussian.result import GaussianFit
from pgmfit.learning.model import Statistics, learn, statistics_of
from pgmfit.readers.sources import is_file
from pgmfit.rows.matrices import symmetric_matrix


def fit_ggm(
    graph: Any,
    data: Data = None,
    *,
    covariance: Any = None,
    n: int | None = None,
    mean: Any = None,
    weights: Any = None,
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
        Rows, in any form that `fit` reads. Their covariance has the divisor n. With gaps, EM finds the
        full-information estimate, which assumes that cells are missing at random.
    covariance : array, DataFrame, path or File, optional
        In place of `data`. A text file or sheet holds it in full or as a triangle.
    n : int, optional
        The rows behind `covariance`. Likelihoods, tests and standard errors need it.
    mean : Series, dict, array or float, optional
        The means behind `covariance`, by name or in its order. Scoring rows needs them.
    weights : str, array, Survey or Cases, optional
        As in `fit`.
    tol : float
        How closely the inverse of the precision must match the sample on the graph, in correlations.
    max_iter : int
        The most sweeps and Newton steps, and the most steps of EM. An unfinished fit gives a `ConvergenceWarning`.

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
    if data is None and weights is not None:
        raise PgmfitError("weights= goes with rows. With covariance=, leave it out, and give n=.")
    known = read_graph(graph)
    if is_file(covariance):
        covariance, stated = symmetric_matrix(covariance)
        n = stated if n is None else n
    if data is None:
        moments = moments_of_covariance(covariance, None if n is None else checks.whole(n, "n"), mean, known)
        statistics = Statistics(moments, moments.n, moments.n)
    else:
        table, wanted = table_and_columns(data, known)
        statistics = statistics_of(table, wanted, weights, lambda chunk: GaussianModel(labels_in(chunk, wanted), None))
    labels = statistics.sums.labels
    model = GaussianModel(labels, known.over(list(map(text_of, labels.tolist())))).configured(
        tol=tol, max_iter=max_iter
    )
    estimate = model.maximise(statistics) if data is None else learn(model, statistics, checks.generator(0))
    return GaussianFit(estimate, statistics)

"""`fit_ggm`: the way in to the Gaussian fitter."""

import warnings
from typing import Any

from pgmfit.core import checks
from pgmfit.core.errors import ConvergenceWarning, PgmfitError, listing
from pgmfit.core.text import text_of
from pgmfit.core.types import Bools, Data
from pgmfit.gaussian.graphs import read_graph
from pgmfit.gaussian.linalg import NoEstimateError
from pgmfit.gaussian.moments import Sample, sample_from_covariance, sample_from_data
from pgmfit.gaussian.result import GaussianFit
from pgmfit.gaussian.solver import solve
from pgmfit.readers.sources import is_file
from pgmfit.rows.matrices import symmetric_matrix

TOL = 1e-8
MAX_ITER = 10_000

_FAULTS = {
    "clique": "No estimate exists: the covariance of the clique {} is not positive definite",
    "proof": "No estimate exists: no positive definite matrix has the sample's entries on the graph among {}",
    "search": (
        "No estimate exists that can be told from a singular matrix: the search found no positive definite "
        "one with the sample's entries on the graph among {}"
    ),
}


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

    Returns
    -------
    GaussianFit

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
    tol, max_iter = checks.positive(tol, "tol"), checks.whole(max_iter, "max_iter")
    known = read_graph(graph)
    if data is None:
        if is_file(covariance):
            covariance, stated = symmetric_matrix(covariance)
            n = stated if n is None else n
        sample = sample_from_covariance(covariance, None if n is None else checks.whole(n, "n"), mean, known)
    else:
        sample = sample_from_data(data, known)
    return fit_sample(sample, known.over(list(map(text_of, sample.labels.tolist()))), tol, max_iter)


def fit_sample(sample: Sample, adjacency: Bools, tol: float = TOL, max_iter: int = MAX_ITER) -> GaussianFit:
    try:
        solution = solve(sample.correlations, adjacency, tol, max_iter)
    except NoEstimateError as error:
        fault = _FAULTS[error.evidence].format(listing(sample.labels[error.variables]))
        rows = "" if sample.n is None else f", with {sample.n:,} rows"
        raise PgmfitError(f"{fault}{rows}. Add rows, remove edges, or drop a variable that others determine.") from None
    if not solution.meets(tol):
        remedy = "Raise max_iter or tol." if solution.n_iter >= max_iter else "Rounding allows no less; raise tol."
        warnings.warn(
            f"fit_ggm has not converged after {solution.n_iter} steps: the error on the graph is "
            f"{solution.fit.error:.2e}, and tol is {tol:g}. {remedy}",
            ConvergenceWarning,
            stacklevel=3,
        )
    return GaussianFit(sample, adjacency, solution, tol)

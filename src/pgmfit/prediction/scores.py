"""Using a network on rows: their likelihood, predictions for one variable, and their gaps filled in."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pandas as pd
import pyagrum as gum

from pgmfit.core.display import counted, progress
from pgmfit.core.errors import ImpossibleRowWarning, PgmfitError, nearest, quote
from pgmfit.core.text import text_of
from pgmfit.core.types import Bools, Data
from pgmfit.inference.rows import completions, posteriors
from pgmfit.learning.fitting import model_of, network_model_of
from pgmfit.networks.structure import Structure
from pgmfit.prediction.filling import filled_frame, joined
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, find_columns
from pgmfit.readers.sources import chunks
from pgmfit.rows.codes import encode, wanted_for

Table = TypeVar("Table", bound=pd.Series | pd.DataFrame)


def log_likelihood(bn: Any, data: Data, *, hidden: Any = None) -> pd.Series:
    """The log-probability of each row's observed cells. Gaps are summed out exactly.

    Parameters
    ----------
    bn : BayesNet, Fit or GaussianFit
        A Gaussian model gives log-densities, and needs rows without gaps.
    data : table
    hidden : str or list of str, optional
        Variables that have no column. A `Fit` knows its own.

    Returns
    -------
    Series
        In nats, on the data's index. An impossible row scores `-inf`.

    Examples
    --------
    >>> coin = pf.make_bn([], states={"toss": ["heads", "tails"]})
    >>> pf.log_likelihood(coin, pd.DataFrame({"toss": ["heads", None]})).round(4).tolist()
    [-0.6931, 0.0]
    """
    model = model_of(bn, hidden=hidden)

    def score(chunk: Chunk) -> tuple[pd.Series, None]:
        return pd.Series(model.log_likelihoods(model.read(chunk), chunk.place), name="log_likelihood"), None

    return _by_row(*model.request(data), score)


def predict_proba(bn: gum.BayesNet, data: Data, target: str, *, hidden: Any = None) -> pd.DataFrame:
    """Each row's distribution of one variable, given the row's other observed cells.

    Parameters
    ----------
    bn : BayesNet or Fit
    data : table or dict
        A dict or Series is one row, and may give a hidden variable too. It, or a frame, may lack variables, which
        are then unknown; unless another column's name looks like a slip for theirs.
    target : str
        Its own column is ignored, and may be absent.
    hidden : str or list of str, optional
        Other variables that have no column. A `Fit` knows its own.

    Returns
    -------
    DataFrame
        Probabilities on the data's index, a column per state. An impossible row is NaN, and is reported by
        an `ImpossibleRowWarning`.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.predict_proba(asia, {"smoke": "yes", "xray": "yes"}, "lung").round(3)
    lung    yes     no
    0     0.646  0.354
    """
    model = network_model_of(bn, hidden=hidden)
    network, structure = model.network, model.structure
    node = structure.node(target)
    unread = (*model.hidden, node)
    if isinstance(data, Mapping | pd.Series):
        row = {structure.names[structure.node(name)]: label for name, label in data.items()}
        unread = tuple(i for i in unread if i == node or hidden is not None or structure.names[i] not in row)
        data = pd.DataFrame([row], dtype=object)
    wanted = wanted_for(structure, unread)
    if (header := getattr(data, "column_names", getattr(data, "columns", None))) is not None:
        unread += _lacking(list(header), wanted, structure)
        wanted = wanted_for(structure, unread)
    states = pd.Index(structure.states[node], name=structure.names[node])

    def predict(chunk: Chunk) -> tuple[pd.DataFrame, Bools]:
        values, impossible = posteriors(network, encode(chunk, structure, unread), node, chunk.place)
        return pd.DataFrame(values, columns=states, copy=False), impossible

    return _by_row(data, wanted, predict)


def _lacking(header: list[Any], wanted: Wanted, structure: Structure) -> tuple[int, ...]:
    """The variables that a frame has no column for, unless that looks like a slip."""
    found = find_columns(header, Wanted((), structure.names), "the data")
    spare = [text_of(cell) for i, cell in enumerate(header) if i not in found.values()]
    lacking = [name for name in wanted.names if name not in found]
    for name in lacking:
        # Neither 'id' for 'D', nor 'q12' for 'q10'.
        alike = [text for text in spare if len(name) > 2 and re.findall(r"\d+", text) == re.findall(r"\d+", name)]
        if (hint := nearest(name, alike)) or (spare and not found):
            raise PgmfitError(
                f"The data have no column for {quote(name)}.{hint} Rename it, or name {quote(name)} in hidden=."
            )
    return structure.nodes(lacking)


def impute(bn: gum.BayesNet, data: Data, *, hidden: Any = None) -> pd.DataFrame:
    """The data with each row's gaps filled by its jointly most probable completion.

    Parameters
    ----------
    bn : BayesNet or Fit
    data : table
    hidden : str or list of str, optional
        Variables that have no column; they get one. A `Fit` knows its own.

    Returns
    -------
    DataFrame
        A copy, on the data's index. Observed cells and other columns are untouched. An impossible row keeps
        its gaps, and is reported by an `ImpossibleRowWarning`.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> rows = pf.sample(asia, 100, seed=1, missing=0.3)
    >>> int(pf.impute(asia, rows).isna().sum().sum())
    0
    """
    model = network_model_of(bn, hidden=hidden)
    network, structure = model.network, model.structure
    unread = model.hidden
    # Where a hidden variable has a column after all, its cells are the user's and must not be overwritten.
    wanted = wanted_for(structure, unread, others=True)._replace(optional=tuple(structure.names[i] for i in unread))

    def complete(chunk: Chunk) -> tuple[pd.DataFrame, Bools]:
        codes = encode(chunk, structure, tuple(i for i in unread if structure.names[i] not in chunk.positions))
        filled, impossible = completions(network, codes, chunk.place)
        return filled_frame(chunk, structure, codes, filled), impossible

    return _by_row(data, wanted, complete)


def _by_row(data: Data, wanted: Wanted, work: Callable[[Chunk], tuple[Table, Bools | None]]) -> Table:
    """The results of all chunks on the data's index, with one warning for all the impossible rows."""
    parts, done, n_impossible, first = [], 0, 0, ""
    with progress("Scoring", "rows") as advance:
        for chunk in chunks(data, wanted):
            part, impossible = work(chunk)
            if chunk.frame is not None:
                part.index = chunk.frame.index
            else:  # an empty row that was passed over leaves a hole, so that the others keep their numbers
                part.index = pd.RangeIndex(done, done + chunk.n_rows) if chunk.kept is None else done + chunk.kept
            parts.append(part)
            done += chunk.n_rows + chunk.empty_rows
            if impossible is not None and impossible.any():
                n_impossible += int(impossible.sum())
                first = first or chunk.place(int(impossible.argmax()))
            advance(chunk.n_rows)
    if n_impossible:
        warnings.warn(
            f"The network makes {counted(n_impossible, 'row')} impossible, first {first}, so nothing is "
            "inferred there. Check the data, or fit with a prior, which leaves no zeros.",
            ImpossibleRowWarning,
            stacklevel=3,
        )
    if wanted.others:
        return joined(parts, from_text=bool(chunk.separator))
    return pd.concat(parts)

"""Using a model on rows: their likelihood, predictions for one variable, and their gaps filled in."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pandas as pd

from pgmfit.core.display import counted, progress
from pgmfit.core.errors import ImpossibleRowWarning, PgmfitError, nearest, quote
from pgmfit.core.text import text_of
from pgmfit.core.types import Bools, Data
from pgmfit.learning.fitting import model_of
from pgmfit.learning.model import Model
from pgmfit.prediction.filling import filled_frame, joined
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted, find_columns
from pgmfit.readers.sources import chunks
from pgmfit.rows.variables import Variables

Table = TypeVar("Table", bound=pd.Series | pd.DataFrame)


def log_likelihood(bn: Any, data: Data, *, hidden: Any = None, forced: Any = None) -> pd.Series:
    """The log-probability of each row's observed cells. Gaps are summed out exactly.

    Parameters
    ----------
    bn : BayesNet or any fit
        Continuous variables give log-densities.
    data : table or dict
        A dict or Series is one row.
    hidden : str or list of str, optional
        Variables that have no column. A `Fit` knows its own.
    forced : str or dict, optional
        As in `fit`; forced cells are not scored. A `Fit` reads its own such columns where the data have them.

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
    model = model_of(bn, hidden=hidden, **({} if forced is None else {"forced": forced}))

    def score(chunk: Chunk) -> tuple[pd.Series, None]:
        return pd.Series(model.log_likelihoods(model.read(chunk), chunk.place), name="log_likelihood"), None

    return _by_row(*model.request(_as_table(model, data)), score)


def predict_proba(bn: Any, data: Data, target: str, *, hidden: Any = None) -> pd.DataFrame:
    """Each row's distribution of one variable, given the row's other observed cells.

    Parameters
    ----------
    bn : BayesNet or any fit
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
        Probabilities on the data's index, a column per state. For a continuous target, its mean as `estimate`, and
        the `sd` of cases around that. An impossible row is NaN, and is reported by an `ImpossibleRowWarning`.
        A row in which the target was forced is NaN too.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.predict_proba(asia, {"smoke": "yes", "xray": "yes"}, "lung").round(3)
    lung    yes     no
    0     0.646  0.354
    """
    model = model_of(bn, hidden=hidden)
    variables, node = model.variables, model.variables.node(target)
    unread, is_one_row = (*model.hidden, node), isinstance(data, Mapping | pd.Series)
    data = model.table(_as_table(model, data))
    if is_one_row and hidden is None:
        unread = tuple(i for i in unread if i == node or variables.names[i] not in data)
    if (header := getattr(data, "column_names", getattr(data, "columns", None))) is not None:
        unread += _lacking(list(header), variables.wanted(unread), variables)
    labels = variables.discrete.states[node] if node < variables.n_discrete else ["estimate", "sd"]
    columns = pd.Index(labels, name=variables.names[node])

    def predict(chunk: Chunk) -> tuple[pd.DataFrame, Bools]:
        values, impossible = model.predictions(variables.read(chunk, unread, node), node, chunk.place)
        return pd.DataFrame(values, columns=columns, copy=False), impossible

    return _by_row(data, variables.wanted(unread), predict)


def _as_table(model: Model, data: Data) -> Data:
    if not isinstance(data, Mapping | pd.Series):
        return data
    names = model.variables.names
    return pd.DataFrame([{names[model.variables.node(name)]: cell for name, cell in data.items()}], dtype=object)


def _lacking(header: list[Any], wanted: Wanted, variables: Variables) -> tuple[int, ...]:
    """The variables that a frame has no column for, unless that looks like a slip."""
    found = find_columns(header, Wanted((), variables.names), "the data")
    spare = [text_of(cell) for i, cell in enumerate(header) if i not in found.values()]
    lacking = [name for name in wanted.names if name not in found]
    for name in lacking:
        # Neither 'id' for 'D', nor 'q12' for 'q10'.
        alike = [text for text in spare if len(name) > 2 and re.findall(r"\d+", text) == re.findall(r"\d+", name)]
        if (hint := nearest(name, alike)) or (spare and not found):
            raise PgmfitError(
                f"The data have no column for {quote(name)}.{hint} Rename it, or name {quote(name)} in hidden=."
            )
    return variables.nodes(lacking)


def impute(bn: Any, data: Data, *, hidden: Any = None) -> pd.DataFrame:
    """The data with each row's gaps filled by its jointly most probable completion.

    Where some variables are continuous, the states are filled first. Each missing number is then its mean, given
    those and the rest of its row. A binned column gets the label of its bin.

    Parameters
    ----------
    bn : BayesNet or any fit
    data : table or dict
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
    model = model_of(bn, hidden=hidden)
    (data, wanted), variables = model.request(_as_table(model, data)), model.variables
    # Where a hidden variable has a column after all, its cells are the user's and must not be overwritten.
    wanted = wanted._replace(optional=(*wanted.optional, *(variables.names[i] for i in model.hidden)), others=True)

    def complete(chunk: Chunk) -> tuple[pd.DataFrame, Bools]:
        rows = variables.read(chunk, tuple(i for i in model.hidden if variables.names[i] not in chunk.positions))
        filled, impossible = model.completions(rows, chunk.place)
        return filled_frame(chunk, variables, rows, filled), impossible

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

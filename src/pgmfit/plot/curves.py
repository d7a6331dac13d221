"""Curves against the number of rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from pgmfit.core.errors import PgmfitError, listing
from pgmfit.core.types import Floats
from pgmfit.inference.divergence import LN2
from pgmfit.plot.canvas import axes, legend

_BAND = (0.1, 0.9)


def learning_curve(
    curve: pd.DataFrame,
    *,
    log: bool = False,
    theory: bool = True,
    parameters: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a learning curve: per prior, the median KL in bits, and a band over the repeats.

    Sizes at which a repeat is infinite are marked along the top edge.

    Parameters
    ----------
    curve : DataFrame
        From `pgmfit.learning_curve`.
    log : bool
        Log-log axes, on which the theory is a straight line.
    theory : bool
        Whether to draw ``parameters / (2 N ln 2)``.
    parameters : int, optional
        For that line, if the curve has been through a file and no longer knows.
    ax : Axes, optional

    Examples
    --------
    >>> curve = pf.learning_curve(pf.datasets.asia(), [100, 1000], repeats=5, seed=1)
    >>> pf.plot.learning_curve(curve, log=True).get_ylabel()
    'KL from truth to fit (bits)'
    """
    _check(curve, "kl", "learning_curve")
    ax = axes(ax, 7, 4.4)
    if log:
        ax.set(xscale="log", yscale="log" if curve["kl"].between(0, np.inf, "neither").any() else "linear")
        if curve["size"].nunique() == 1:
            ax.set_xlim(curve["size"].min() / 2, curve["size"].min() * 2)
    extra = {}
    if theory and (parameters := parameters or curve.attrs.get("parameters")):
        sizes = np.geomspace(curve["size"].min(), curve["size"].max(), 200)
        line = ax.plot(sizes, parameters / (2 * LN2 * sizes), "k--", linewidth=1, zorder=3, label="theory")[0]
        extra[f"theory: {parameters:,} / (2 N ln 2)"] = line
    _draw(ax, curve, "kl", extra, "lower left" if log else "upper right")
    ax.set_ylabel("KL from truth to fit (bits)")
    if not log:
        ax.set_ylim(bottom=0)
    return ax


def holdout_curve(curve: pd.DataFrame, *, log: bool = True, ax: Axes | None = None) -> Axes:
    """Draw a held-out curve: per prior, the median log-likelihood in nats, and a band over the repeats.

    Parameters
    ----------
    curve : DataFrame
        From `pgmfit.holdout_curve`.
    log : bool
        A logarithmic axis for the rows.
    ax : Axes, optional

    Examples
    --------
    >>> votes = pf.datasets.votes()
    >>> curve = pf.holdout_curve(pf.make_bn("party->crime", votes), votes, repeats=2)
    >>> pf.plot.holdout_curve(curve).get_ylabel()
    'held-out log-likelihood (nats per row)'
    """
    _check(curve, "log_likelihood", "holdout_curve")
    ax = axes(ax, 7, 4.4)
    ax.set(xscale="log" if log else "linear", ylabel="held-out log-likelihood (nats per row)")
    _draw(ax, curve, "log_likelihood", {}, "lower right")
    return ax


def _check(curve: pd.DataFrame, column: str, source: str) -> None:
    needed = ["prior", "size", column]
    if not isinstance(curve, pd.DataFrame) or not set(needed) <= set(curve.columns) or curve.empty:
        raise PgmfitError(f"Expected a frame with rows and the columns {listing(needed)}, as {source}() returns.")


def _draw(ax: Axes, curve: pd.DataFrame, column: str, extra: dict[str, Line2D], corner: str) -> None:
    entries: list[tuple[str, Artist]] = []
    repeated, n_marked = curve.duplicated(["prior", "size"]).any(), 0
    for prior, rows in curve.groupby("prior", sort=False, dropna=False, observed=True):
        groups = {size: values.to_numpy() for size, values in rows.groupby("size")[column]}
        sizes, name = np.array(list(groups)), "no prior" if pd.isna(prior) or prior == "None" else str(prior)
        median = _finite([np.median(values) for values in groups.values()])
        (line,) = ax.plot(sizes, median, "o-" if len(sizes) <= 30 else "-", markersize=3)
        entries.append((name, line))
        if repeated:
            low, high = _finite([np.quantile(values, _BAND, method="nearest") for values in groups.values()]).T
            ax.fill_between(sizes, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
        if len(marked := sizes[[np.isinf(values).any() for values in groups.values()]]):
            n_marked += 1
            marker, height = ("^", 1 - 0.025 * n_marked) if column == "kl" else ("v", 0.025 * n_marked)
            style: dict[str, Any] = {"color": line.get_color(), "markersize": 4, "transform": ax.get_xaxis_transform()}
            (marks,) = ax.plot(marked, [height] * len(marked), marker, **style)
            entries.append((f"{name}: infinite{' in some repeat' if repeated else ''}", marks))
    entries += extra.items()
    if repeated:
        entries.append(("middle 80% of repeats", Patch(color="grey", alpha=0.25, linewidth=0)))
    labels, handles = zip(*entries)
    legend(ax, handles, labels, loc=corner, borderaxespad=0.5 + 0.8 * n_marked, fontsize="small")
    ax.margins(y=0.05 + 0.04 * n_marked)
    ax.set_xlabel("rows used for fitting, N")
    ax.grid(alpha=0.25)


def _finite(values: ArrayLike) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)

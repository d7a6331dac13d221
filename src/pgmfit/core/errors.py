"""What pgmfit raises and warns, and how its messages quote things."""

from collections.abc import Iterable
from difflib import get_close_matches


class PgmfitError(ValueError):
    """Bad input. The message says what is wrong, where, and how to mend it.

    Examples
    --------
    >>> pf.sample(pf.datasets.asia(), -1)
    Traceback (most recent call last):
    pgmfit.core.errors.PgmfitError: n must be a whole number of at least 0, not -1.
    """


class ConvergenceWarning(UserWarning):
    """An iterative fit stopped before it met its tolerance.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", pf.ConvergenceWarning)  # never accept an unfinished fit
    """


class ImpossibleRowWarning(UserWarning):
    """Some rows have probability zero, so nothing was predicted or filled in for them.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", pf.ImpossibleRowWarning)  # stop at such a row
    """


class PortabilityWarning(UserWarning):
    """A network was saved whole, but other tools will not read some name or label in that format.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("ignore", pf.PortabilityWarning)  # only pgmfit will read the files
    """


class NoEstimateError(PgmfitError):
    """The likelihood of these rows has no maximum. Curves catch this."""


class UnknownModelError(PgmfitError):
    """A saved fit names a node model whose class has not been imported."""


class RowsLostError(PgmfitError):
    """A fit no longer has the rows that something needs."""


class TooCostlyError(PgmfitError):
    """Exact inference would pass its limit. Callers that can estimate instead catch this."""


def quote(value: object) -> str:
    """A user's value on one short line."""
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= 80 else f"{text[:60]}...{text[-15:]}"


def nearest(name: object, known: Iterable[str]) -> str:
    """A question that suggests the closest of the known names, if one is close."""
    by_fold = {text.casefold(): text for text in known}
    return "".join(
        f" Did you mean {quote(by_fold[found])}?" for found in get_close_matches(str(name).casefold(), by_fold, 1)
    )


def listing(values: Iterable[object], most: int = 12) -> str:
    """A user's values, separated by commas and cut after `most`."""
    items = list(values)
    shown = ", ".join(map(quote, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"

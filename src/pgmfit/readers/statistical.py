"""Files that declare their levels, labels and missing codes: ARFF, Stata and SPSS."""

import io
from collections import Counter
from collections.abc import Mapping
from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd

from pgmfit.core.errors import PgmfitError
from pgmfit.core.files import explained
from pgmfit.core.limits import MAX_WHOLE_CELLS
from pgmfit.core.text import sense_of, text_of
from pgmfit.core.unpacking import TextFile
from pgmfit.readers.chunk import Chunk, batch_chunks, declared_gaps
from pgmfit.readers.file import File, check_allowance, refuse_options
from pgmfit.readers.formats import STATA
from pgmfit.readers.headers import Wanted, columns_to_read

_MOST_UNLABELLED = 20
"""A column with more distinct values that have no label is a quantity with a few special codes."""


def arff_chunks(file: File, wanted: Wanted) -> list[Chunk]:
    import arff

    refuse_options(file, "ARFF", "separator", "columns", "sheet")
    text = TextFile(file.path, max(MAX_WHOLE_CELLS, file.path.stat().st_size), file.encoding).text()
    lines = io.StringIO(text, None).readlines()
    left = iter(lines)
    try:
        document = arff.load(left, return_type=arff.DENSE_GEN)
        kinds = dict(document["attributes"])
        if (size := len(kinds) * length_hint(left)) > MAX_WHOLE_CELLS:
            raise PgmfitError(
                f"{file.path} has about {size:,} cells, and the limit for ARFF is {MAX_WHOLE_CELLS:,}. Save it as CSV."
            )
        cells = np.array(list(document["data"]), object).reshape(-1, len(kinds))
    except PgmfitError:
        raise
    except (arff.ArffException, ValueError, IndexError, OverflowError) as error:
        error.line = len(lines) - length_hint(left)  # type: ignore[union-attr]
        raise PgmfitError(f"Cannot read {file.path} as ARFF. {error} Correct it.") from None
    columns = [
        pd.Categorical(column, list(dict.fromkeys(filter(None, kind)))) if isinstance(kind, list) else column
        for column, kind in zip(cells.T, kinds.values())
    ]
    return list(batch_chunks(list(kinds), [columns], wanted, str(file.path), file=file))


def labelled_chunks(file: File, wanted: Wanted, kind: str) -> list[Chunk]:
    """A Stata or SPSS file. Only the wanted columns are read."""
    import pyreadstat

    refuse_options(file, kind, "separator", "columns", "sheet")
    read, origin = pyreadstat.read_dta if kind == STATA else pyreadstat.read_sav, str(file.path)
    with explained("read", file.path, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError):
        facts = read(origin, metadataonly=True, encoding=file.encoding)[1]
        names, unread = columns_to_read(facts.column_names, wanted, origin)
        check_allowance(file, 8 * (facts.number_rows or 0) * len(names))
        frame, facts = read(origin, usecols=names, user_missing=kind != STATA, encoding=file.encoding)
    columns, stored = [], {}
    for position, name in enumerate(names):

        def is_missing(value: Any, name: str = name) -> bool:
            ranges = facts.missing_ranges.get(name, ())
            return any(r["lo"] <= value <= r["hi"] for r in ranges) or sense_of(text_of(value)) in declared_gaps(
                file, name
            )

        values = frame[name]
        labels = facts.variable_value_labels.get(name, {})
        if labels or name in facts.missing_ranges:
            values = values.mask(values.isin([value for value in values.dropna().unique() if is_missing(value)]))
        # Stata's own missing codes .a to .z come as letters among numbers.
        labels = {
            v: text for v, text in labels.items() if isinstance(v, str) == (values.dtype == "str") and not is_missing(v)
        }
        if (categorical := _labelled(values, labels)) is not None:
            stored[position] = values.array
        columns.append(values.array if categorical is None else categorical)
    return list(batch_chunks(names, [columns], wanted, origin, file=file, unread=unread, codes_of_labels=stored))


def _labelled(values: pd.Series, labels: Mapping[Any, str]) -> pd.Categorical | None:
    """The column with its labels as levels, in the order of their codes. A value without a label stands for itself."""
    bare = set(values.dropna().unique()) - labels.keys() - {""}
    if not labels or len(bare) > _MOST_UNLABELLED:
        return None
    texts = {code: labels.get(code) or text_of(code) for code in sorted(bare | labels.keys())}
    uses = Counter(texts.values())
    levels = [text if uses[text] == 1 else f"{text} ({text_of(code)})" for code, text in texts.items()]
    return pd.Categorical.from_codes(pd.Index(list(texts)).get_indexer(values), levels)

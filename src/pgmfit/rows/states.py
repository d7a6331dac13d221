"""A variable's states, taken from its column."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import numpy as np

from pgmfit.core.errors import PgmfitError, listing, quote
from pgmfit.core.limits import MAX_INFERRED_FRACTIONS, MAX_INFERRED_INTEGERS, MAX_INFERRED_STATES
from pgmfit.core.text import GAP_WORDS, loose, number_of, sense_of, text_of
from pgmfit.core.types import Data
from pgmfit.networks.bins import labels_of
from pgmfit.readers.chunk import Chunk
from pgmfit.readers.headers import Wanted
from pgmfit.readers.scan import total
from pgmfit.rows.codes import TRUTHS
from pgmfit.rows.numbers import numbers_in, stored_kind
from pgmfit.rows.quantiles import Tally

_REGIONS = ("EMEA", "APAC", "APJ", "LATAM", "AMER", "EUR", "ROW")
_SHEET_ERROR = re.compile(r"#(DIV/0!|REF!|VALUE!|NUM!|NULL!|NAME\?)")
_INTERVAL = re.compile(r"[(\[](-inf|-?\d+\.?\d*(e[+-]?\d+)?) *[,;]", re.IGNORECASE)
_QUANTITY = re.compile(
    r"(?:(?P<below>[<≤]=?|under|below|less than|up to)|(?P<above>[>≥]=?|over|above|more than))? *[$€£]? *"
    r"(?P<size>-?[0-9]+(?:,[0-9]{3})*(?:[.,][0-9]+)?)",
    re.IGNORECASE,
)


@dataclass
class _Seen:
    """Per column: the levels that a categorical declares, and how often each other spelling occurs."""

    levels: dict[str, dict[str, None]]
    spellings: dict[str, Counter[str]]
    tallies: dict[str, Tally]
    """Of the columns that are to be binned."""

    def __add__(self, other: "_Seen") -> "_Seen":
        return _Seen(
            {name: levels | other.levels[name] for name, levels in self.levels.items()},
            {name: _few(name, counts + other.spellings[name]) for name, counts in self.spellings.items()},
            {name: tally + other.tallies[name] for name, tally in self.tallies.items()},
        )


def states_in(data: Data, names: Sequence[str], n_bins: Mapping[str, int]) -> dict[str, list[str]]:
    """Of the columns in `names`, and of those that get so many bins of equal counts."""
    wanted = Wanted((*names, *n_bins), remedy="Add the column, or give its states in states=.")
    seen = total(data, wanted, partial(_see, names, list(n_bins)))
    states = {}
    for name, tally in seen.tallies.items():
        if len(tally.counts) < 2:
            raise PgmfitError(f"Column {quote(name)} has fewer than two distinct numbers to bin. Give bins= its edges.")
        states[name] = labels_of(tally.edges(n_bins[name], name), is_open=True)
    for name in names:
        states[name] = list(seen.levels[name] | dict.fromkeys(_inferred(name, seen.spellings[name])))
        if not states[name]:
            raise PgmfitError(f"Column {quote(name)} has no values. Give its states in states=.")
    return states


def _see(names: Sequence[str], binned: Sequence[str], chunk: Chunk) -> _Seen:
    lines = numbers_in(chunk, [chunk.positions[name] for name in binned], gaps=True).T
    tallies = {name: Tally.of(line, stored_kind(chunk, chunk.positions[name])) for name, line in zip(binned, lines)}
    seen = _Seen({name: {} for name in names}, {name: Counter() for name in names}, tallies)
    for name in names:
        positions, values = chunk.distinct(chunk.positions[name])
        if chunk.declared(name):
            seen.levels[name] = dict.fromkeys(map(text_of, values))
            continue
        counts = np.bincount(positions[positions >= 0], minlength=len(values)).tolist()
        for value, count in zip(values, counts):
            if count:
                seen.spellings[name][text_of(value).strip()] += count
                _few(name, seen.spellings[name])
    return seen


def _few(name: str, spellings: Counter[str]) -> Counter[str]:
    if len(spellings) > MAX_INFERRED_STATES:
        raise _too_many(name, f"more than {MAX_INFERRED_STATES:,}")
    return spellings


def _too_many(name: str, count: str) -> PgmfitError:
    return PgmfitError(
        f"Column {quote(name)} has {count} distinct values, so it looks continuous or like an identifier. "
        f"Bin it with bins={{{quote(name)}: 4}}, keep it continuous with fit_clg, or give its states in states=."
    )


def _inferred(name: str, spellings: Counter[str]) -> list[str]:
    """One state per value, in its commonest spelling: by size, and words alphabetically."""
    # 'Na' is sodium, and one star beside two is a rating.
    meant = {"Na", "Nan", *(["*"] if "**" in spellings else [])}
    gaps = [text for text in spellings if text not in meant and loose(text) in GAP_WORDS]
    spellings = Counter({text: n for text, n in spellings.items() if text not in gaps})
    if errors := list(filter(_SHEET_ERROR.fullmatch, spellings)):
        raise PgmfitError(f"Column {quote(name)} holds a spreadsheet's {listing(errors)}. Mend or empty those cells.")
    for text in gaps:
        if _is_like_the_states(text, list(spellings)):
            raise PgmfitError(
                f"Column {quote(name)} has {quote(text)} beside {listing(spellings, 5)}, so it may be a state or a "
                f"gap. Give the states in states=, with or without it, or give File(path, gaps=[{text!r}])."
            )
    groups: dict[object, list[str]] = defaultdict(list)
    for text, _ in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        groups[sense if isinstance(sense := sense_of(text), Decimal) else sense.replace(" ", "")].append(text)
    numbers = sorted(key for key in groups if isinstance(key, Decimal))
    whole = all(number == int(number) for number in numbers)
    most, few, least_rows_each = (MAX_INFERRED_INTEGERS, 30, 10) if whole else (MAX_INFERRED_FRACTIONS, 5, 1.25)
    if len(numbers) > most or (len(numbers) > few and spellings.total() < least_rows_each * len(numbers)):
        raise _too_many(name, f"{len(numbers):,}")
    for number in numbers:
        if number != int(number) and len({text.replace(",", ".") for text in groups[number]}) > 1:
            raise _unclear(name, groups[number], "are the same number")  # as version 1.1 and version 1.10 are
    states = [_one_number(number, groups.pop(number)[0]) for number in numbers]
    return sorted(states + [_one_word(name, texts) for texts in groups.values()], key=_naturally)


def _one_number(number: Decimal, text: str) -> str:
    """A whole number is written plainly, but a code such as 007 keeps its zeros."""
    is_plain = number != int(number) or (text.isascii() and text.lstrip("+-").isdigit()) or abs(number) > 1e20
    return text if is_plain else str(int(number))


def _is_like_the_states(gap: str, states: list[str]) -> bool:
    """NA among EU and AS may be North America, and null beside present is a genotype."""
    words = [text for text in states if text.isalpha() and text.isupper() == gap.isupper()]
    if not states or all(loose(text) in TRUTHS for text in states):
        return False
    if loose(gap) == "na":
        return 2 * sum(len(text) == 2 or text in _REGIONS for text in words) > len(states)
    return loose(gap) == "null" and any(len(text) > 1 for text in words)


def _one_word(name: str, texts: list[str]) -> str:
    """'Yes', 'yes' and 'YES' are one state, but 'Aa' and 'aa' may well be two."""
    if len(set(map(loose, texts))) > 1:
        raise _unclear(name, texts, "differ only in their spaces")
    cases = {"".join(unicodedata.normalize("NFKC", text).split()).rstrip(".") for text in texts}
    is_word = sum(map(str.isalpha, texts[0])) > 2 or loose(texts[0]) in TRUTHS
    usual = all(t in (t.lower(), t.upper(), t.title(), t.capitalize()) for t in texts[1:])
    if len(cases) > 1 and not (is_word and usual):
        raise _unclear(name, texts, "differ only in letter case")
    return texts[0]


def _unclear(name: str, texts: list[str], likeness: str) -> PgmfitError:
    return PgmfitError(
        f"Column {quote(name)} has {listing(texts)}, which {likeness} and may be one state or several. "
        "Give its states in states=."
    )


def _naturally(text: str) -> list[tuple[float, float, str]]:
    """A key that puts quantities, ranges and intervals first, by size, and 'grade 2' before 'grade 10'."""
    if (number := number_of(text)) is not None:
        return [(-1, float(number), "2")]
    parts = re.split(r"([0-9]+)", text.casefold())
    natural = [(1.0, float(part), "") if i % 2 else (0.0, 0.0, part) for i, part in enumerate(parts)]
    if found := _INTERVAL.match(text):
        return [(-1, float(found[1]), "3"), *natural]
    if found := _QUANTITY.match(text):
        size = float(re.sub(r",(?=\d{3}(?!\d))", "", found["size"]).replace(",", "."))
        return [(-1, size, "1" if found["below"] else "4" if found["above"] else "3"), *natural]
    return natural

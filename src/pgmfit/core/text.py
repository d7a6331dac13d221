"""A user's name or cell as the text that it is matched by."""

import math
import re
import unicodedata
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np

GAP_WORDS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "?", "*", ".", "null", "\\n"])

# A comma before exactly three digits could separate thousands, so "1,000" is not read as a number.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|\d+,(?!\d{3}$)\d+|0,\d+)(e[+-]?\d{1,3})?", re.ASCII)
_LETTER = r"[^\W\d_]"
_IDLE_SPACE = re.compile(
    rf"(?<=[\W_]) | (?=[\W_])|(?<=\d) (?!\d)|(?<!\d) (?=\d)|(?<={_LETTER}{{2}}) (?={_LETTER}{{2}})"
)


def text_of(value: Any) -> str:
    """1.0 is '1', because pandas turns whole numbers to floats beside a gap; a midnight is its date."""
    if isinstance(value, float | np.floating) and math.isfinite(value) and value == int(value):
        return str(int(value))
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def loose(text: str) -> str:
    """Text without letter case, a word's full stop, quotes that spaces hid from the CSV reader, or idle spaces.

    A space counts where it tells '1 11' from '11 1', or 'A B' from 'AB'.
    """
    text = _IDLE_SPACE.sub("", " ".join(unicodedata.normalize("NFKC", text).casefold().split()))
    if text[-1:] == "." and text[-2:-1].isalpha():
        return text[:-1]
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def number_of(text: str) -> Decimal | None:
    text = unicodedata.normalize("NFKC", text).strip().lower() if text.strip().isdecimal() else text.strip().lower()
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def sense_of(text: str) -> Decimal | str:
    """What two spellings of one value share."""
    return loose(text) if (number := number_of(text)) is None else number

"""The lexical layer that BIF, NET and DSL share: comments, quoted strings, statements and line numbers."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from pgmfit.core.errors import PgmfitError, quote

LINE_COMMENT = r"[^\r\n]*"
BLOCK_COMMENT = r"/\*.*?(?:\*/|\Z)"

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_MARK = "\0"
_COMMENT_MARK = "\x1f"
"""Python counts it as a space."""
_LINE_END = re.compile(r"\r\n?|\n")
_DEEPEST = 50
_MASKS_KEPT = 4096
_ASSIGNMENT = re.compile(r"(\w+)\s*=\s*(.*)", re.DOTALL)
_VALUE = re.compile(r"[^\s=(),]*|\([^=]*\)", re.DOTALL)


class Statement(NamedTuple):
    """`text;` or `text { body }`."""

    text: str
    position: int
    body: slice | None


class Source:
    """A file's text without comments, and with a plain word standing in for each quoted string."""

    def __init__(self, text: str, comment: str) -> None:
        if _MARK in text:
            raise PgmfitError("The file holds NUL bytes, so it is damaged or is not text.")
        self._strings: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}
        # Labels recur in every row of a table, and their masks would otherwise take most of the memory.
        mask = lru_cache(maxsize=_MASKS_KEPT)(partial(self._mask, text))
        self.text = re.sub(f"{_STRING}|{comment}", lambda match: mask(match[0]), text.rstrip("\x1a"), flags=re.DOTALL)
        if (position := self.text.find('"')) >= 0:
            raise self.error(position, "A quote is never closed.")

    def _mask(self, text: str, found: str) -> str:
        breaks = "\n" * len(_LINE_END.findall(found))
        if found[:2] in ("/*", "/#") and (len(found) < 4 or found[-2:] != found[1::-1]):
            line = len(_LINE_END.findall(text)) - len(breaks) + 1  # it runs to the end
            raise PgmfitError(f"Line {line}: A comment is never closed. Is the file cut short?")
        if found[0] != '"':
            return f"{_COMMENT_MARK}{breaks}"
        if found not in self._stand_ins:
            self._stand_ins[found] = f"{_MARK}{len(self._strings)}{_MARK}"
            self._strings[self._stand_ins[found]] = re.sub(r'\\(["\\])', r"\1", found[1:-1])
        return f" {self._stand_ins[found]} {breaks}"

    def word(self, text: str) -> str:
        """One name or label as its author meant it."""
        text = text.strip()
        if not text.isprintable():
            if re.search(f"[\r\n{_COMMENT_MARK}]", text):
                raise self.error(
                    self.text.find(text), f"Cannot read {self.show(text)} as one name. Is a comma missing?"
                )
            return self._unmasked(text)
        return text

    def words(self, text: str) -> list[str]:
        """Names or labels, separated by commas if there are any, else by spaces."""
        parts = text.replace(",", " ").split()
        if "," in text and len(parts) != len([part for part in text.split(",") if part.strip()]):
            return [self.word(part) for part in text.split(",") if part.strip()]
        return [self._unmasked(part) for part in parts] if _MARK in text else parts

    def statements(self, span: slice | None = None) -> Iterator[Statement]:
        """All that stands in the file, or in a block's body, as statements."""
        text, (position, stop, _) = self.text, (span or slice(None)).indices(len(self.text))
        while position < stop:
            opening = text.find("{", position, stop)
            *plain, head = text[position : stop if opening < 0 else opening].split(";")
            for part in [*plain, head] if opening < 0 else plain:
                if content := part.strip():
                    if "}" in content:
                        raise self.error(position + part.index("}"), "This '}' closes nothing.")
                    yield Statement(content, position + part.index(content[0]), None)
                position += len(part) + 1
            if opening >= 0:
                closing = self._closing(opening, stop, head)
                yield Statement(head.strip(), opening - len(head.lstrip()), slice(opening + 1, closing))
                position = closing + 1

    def _closing(self, opening: int, stop: int, head: str) -> int:
        text, closing = self.text, self.text.find("}", opening, stop)
        inner = text.find("{", opening + 1, closing)
        while closing >= 0 and inner >= 0:
            closing = text.find("}", closing + 1, stop)
            inner = text.find("{", inner + 1, closing)
        if closing < 0:
            raise self.error(opening, f"{self.show(head)} is never closed. Is the file cut short?")
        return closing

    def assign(self, fields: dict[str, str], statement: Statement, *, any_value: tuple[str, ...] = ()) -> None:
        """Add a `key = value` to the fields. The value is a word or a list in brackets."""
        match = None if statement.body else _ASSIGNMENT.fullmatch(statement.text)
        if not match or not (match[1] in any_value or _VALUE.fullmatch(match[2])):
            raise self.unexpected(statement, "'name = value;'")
        if fields.setdefault(match[1], match[2]) != match[2]:
            raise self.error(statement.position, f"{quote(match[1])} is given twice. Remove one.")

    def listed(self, fields: dict[str, str], key: str) -> list[str]:
        return self.words(fields.get(key, "").removeprefix("(").removesuffix(")"))

    def deeper(self, statement: Statement, depth: int) -> int:
        if depth >= _DEEPEST:
            raise self.error(statement.position, f"Blocks are nested more than {_DEEPEST} deep.")
        return depth + 1

    def show(self, text: str) -> str:
        return quote(" ".join(self._unmasked(text[:1000]).split()))

    def unexpected(self, statement: Statement, expected: str) -> PgmfitError:
        return self.error(statement.position, f"Cannot read {self.show(statement.text)}. Expected {expected}.")

    def error(self, position: int, message: str) -> PgmfitError:
        return PgmfitError(f"Line {len(_LINE_END.findall(self.text, 0, position)) + 1}: {message}")

    def _unmasked(self, text: str) -> str:
        return re.sub(f" ?({_MARK}\\d+{_MARK}) ?", lambda match: self._strings[match[1]], text)


def quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'

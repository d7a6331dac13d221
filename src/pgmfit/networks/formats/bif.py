"""BIF, in the dialects of the bnlearn repository, JavaBayes, pgmpy and pyAgrum."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, product
from operator import contains, getitem

import numpy as np

from pgmfit.core.errors import listing, quote
from pgmfit.core.types import Floats
from pgmfit.networks.formats.draft import Draft, floats, written_rows
from pgmfit.networks.formats.source import BLOCK_COMMENT, LINE_COMMENT, Source, Statement, quoted
from pgmfit.networks.structure import Network, Structure

KEYWORDS = ("network", "variable", "probability", "property", "type", "discrete", "default", "table")

_COMMENT = f"//{LINE_COMMENT}|{BLOCK_COMMENT}"
_PROPERTY = r'(?<=[{;])\s*+property[ \t](?:"[^"\r\n]*+"|[^;{}"\r\n])*+;'
"""Free text, in which a URL must not start a comment."""
_OTHER_PROPERTY = re.compile(r"property\b(?!.*[\r\n]\s*(\(|table|default|type))", re.IGNORECASE | re.DOTALL)
"""One that has lost its semicolon must not swallow the next statement."""
_HEAD = re.compile(r"(network|variable|probability)\b(.*)", re.IGNORECASE | re.DOTALL)
_TYPE = re.compile(r"type\s+discrete\s*(?:\[\s*(\d{1,9})\s*\])?", re.IGNORECASE)
_WHOLE = re.compile(r"(table|default)\b(.*)", re.IGNORECASE | re.DOTALL)
_BARE = re.compile(r"(?:[\w.+<>=-]|/(?!/))+")


def scan(text: str) -> Draft:
    source, draft = Source(text, f"{_PROPERTY}|{_COMMENT}" if "property" in text else _COMMENT), Draft(len(text))
    for head, statement in list(_scan_blocks(source, draft, None)):
        name, *parents = _family(source, draft, head, statement)
        draft.define(name, parents, partial(_table, source, statement))
    return draft


def _scan_blocks(source: Source, draft: Draft, network: slice | None) -> Iterator[tuple[str, Statement]]:
    """Declare the variables, and give the tables for later. Both may stand inside the network's block or after it."""
    for statement in source.statements(network):
        if network and _is_property(statement):
            continue
        match = _HEAD.match(statement.text)
        kind = match[1].lower() if match and statement.body else ""
        if not match or not kind or (network and kind == "network"):
            raise source.unexpected(statement, "'network', 'variable' or 'probability', with a block")
        if kind == "network":
            draft.title = source.word(match[2])
            yield from _scan_blocks(source, draft, statement.body)
        elif kind == "variable":
            name = source.word(match[2])
            draft.declare(name, _states(source, name, statement))
        else:
            yield match[2].strip(), statement


def _is_property(statement: Statement) -> bool:
    return not statement.body and bool(_OTHER_PROPERTY.match(statement.text))


def _states(source: Source, name: str, variable: Statement) -> list[str]:
    lines = [statement for statement in source.statements(variable.body) if not _is_property(statement)]
    for line in lines[1:] or lines:
        if len(lines) > 1 or not line.body or not _TYPE.fullmatch(line.text) or "{" in source.text[line.body]:
            raise source.unexpected(line, f"one line like 'type discrete [ 2 ] {{ a, b }};' for {quote(name)}")
    if not lines or not (match := _TYPE.fullmatch(lines[0].text)) or not lines[0].body:
        raise source.error(variable.position, f"{quote(name)} needs a line like 'type discrete [ 2 ] {{ a, b }};'.")
    states = source.words(listed := source.text[lines[0].body])
    if match[1] and int(match[1]) != len(states):
        if int(match[1]) == 1 and states and "," not in listed:
            return [source.word(listed)]
        raise source.error(
            lines[0].position, f"{quote(name)} declares {match[1]} states but lists {len(states)}: {listing(states)}."
        )
    return states


def _family(source: Source, draft: Draft, head: str, statement: Statement) -> list[str]:
    """The node and its parents, from `( C | A, B )` or `( C A B )`."""

    def names(text: str) -> list[str]:
        return [text.strip()] if text.strip() in draft.states else source.words(text)

    child, bar, parents = head[1:-1].partition("|")
    family = ([source.word(child)] if bar else names(child)) + names(parents) * bool(parents.strip())
    if head[:1] + head[-1:] != "()" or not child.strip() or not family:
        raise source.unexpected(statement, "'probability ( node | parents )'")
    return family


def _table(source: Source, block: Statement, structure: Structure, node: int) -> Floats | None:
    """One table, from rows in any order, a default row or a flat list."""
    name, card, shape = quote(structure.names[node]), structure.cards[node], structure.shapes[node]
    steps = [
        {label: i * math.prod(shape[axis + 1 : -1]) for i, label in enumerate(structure.states[parent])}
        for axis, parent in enumerate(structure.parents[node])
    ]
    rows: dict[int, list[str]] = {}
    whole: dict[str, Floats] = {}
    for statement in source.statements(block.body):
        if statement.text[:1] == "(" and not statement.body:
            labels, _, rest = statement.text[1:].rpartition(")")
            key = [source.word(labels)] if len(steps) == 1 else source.words(labels)
            numbers = rest.replace(",", " ").split(None, 2 * card)
            row = sum(map(getitem, steps, key)) if len(key) == len(steps) and all(map(contains, steps, key)) else -1
            if row < 0 or row in rows or len(numbers) != card:
                fault = _row_fault(structure, node, key, row in rows, len(numbers))
                raise source.error(statement.position, f"The row ({', '.join(key)}) of {name} {fault}.")
            rows[row] = numbers
        elif not statement.body and (match := _WHOLE.match(statement.text)):
            if (keyword := match[1].lower()) in whole:
                raise source.error(statement.position, f"{name} has two '{keyword}' lines. Remove one.")
            whole[keyword] = floats(structure, node, match[2], in_order=False)
            if len(whole[keyword]) != (needed := card if keyword == "default" else structure.sizes[node]):
                raise source.error(
                    statement.position,
                    f"The '{keyword}' line of {name} has {len(whole[keyword]):,} numbers, not {needed:,}.",
                )
        elif not _is_property(statement):
            raise source.unexpected(statement, f"a row of the table of {name}")
    if "table" in whole:
        if rows or len(whole) > 1:
            raise source.error(block.position, f"{name} has both a 'table' line and rows. Keep one kind.")
        return whole["table"].reshape(card, -1).T  # in a flat table the node's own state changes slowest
    n_rows = structure.sizes[node] // card
    if not whole and 0 < len(rows) < n_rows:
        absent = np.unravel_index(next(row for row in range(n_rows) if row not in rows), shape[:-1])
        labels = ", ".join(structure.states[parent][i] for parent, i in zip(structure.parents[node], absent))
        raise source.error(block.position, f"The table of {name} has no row for ({labels}). Add it.")
    order = sorted(rows)
    listed = floats(structure, node, chain.from_iterable(map(rows.__getitem__, order)), in_order=not whole)
    if not whole:
        return listed if rows else None
    table = np.tile(whole["default"], (n_rows, 1))
    table[order] = listed.reshape(-1, card)
    return table


def _row_fault(structure: Structure, node: int, key: list[str], earlier: bool, count: int) -> str:
    parents = structure.parents[node]
    if len(key) != len(parents):
        return f"should name a state for each of {len(parents)} parents"
    for parent, label in zip(parents, key):
        if label not in structure.states[parent]:
            return (
                f"names {quote(label)}, but the states of {quote(structure.names[parent])} are "
                f"{listing(structure.states[parent])}"
            )
    return "is given twice" if earlier else f"has {count} numbers, not {structure.cards[node]}"


def write(network: Network, title: str) -> str:
    """The repository's dialect, which other tools read. Quotes appear only where a label needs them."""
    structure = network.structure
    names = list(map(_word, structure.names))
    states = [list(map(_word, labels)) for labels in structure.states]
    lines = [f"network {_word(title)} {{", "}"]
    for name, labels in zip(names, states):
        lines += [f"variable {name} {{", f"  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};", "}"]
    for node, parents in enumerate(structure.parents):
        rows = list(written_rows(network, node, ", "))
        if parents:
            lines.append(f"probability ( {names[node]} | {', '.join(names[p] for p in parents)} ) {{")
            # bnlearn takes rows by position, with the first parent changing fastest.
            keyed = dict(zip(product(*(states[parent] for parent in parents)), rows))
            for key in product(*(states[parent] for parent in reversed(parents))):
                lines.append(f"  ({', '.join(key[::-1])}) {keyed[key[::-1]]};")
        else:
            lines += [f"probability ( {names[node]} ) {{", f"  table {rows[0]};"]
        lines.append("}")
    return "\n".join(lines) + "\n"


def _word(text: str) -> str:
    return text if _BARE.fullmatch(text) else quoted(text)

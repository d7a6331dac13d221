"""Hugin's NET format."""

import math
import re
from itertools import pairwise
from operator import lt

from pgmfit.core.errors import quote
from pgmfit.networks.bins import labels_of
from pgmfit.networks.formats.draft import Draft, parent_names, written_rows
from pgmfit.networks.formats.source import LINE_COMMENT, Source, Statement, quoted
from pgmfit.networks.structure import Network

_NODE = re.compile(r"(?:discrete\s+)?(?:chance\s+)?node\s+(\S+)")
_POTENTIAL = re.compile(r"potential\s*\(([^|]*)\|?(.*)\)", re.DOTALL)
_KNOWN_FIELD = re.compile(r"data|model_nodes|model_data|samples_per_interval|experience|fading|HR_\w+")
_OTHER_NODE = re.compile(r"(decision|utility|continuous|function|instance)\b")


def scan(text: str) -> Draft:
    source, draft = Source(text, f"%{LINE_COMMENT}"), Draft(len(text), rows_are_weights=True)
    statements = list(source.statements())
    if len(statements) == 1 and statements[0].body and re.fullmatch(r"class\s+\S+", statements[0].text):
        statements = list(source.statements(statements[0].body))
        attributes: dict[str, str] = {}
        for statement in statements:
            if not statement.body:
                source.assign(attributes, statement)
        statements = [statement for statement in statements if statement.body]
    for statement in statements:
        if kind := _OTHER_NODE.match(statement.text):
            raise source.error(statement.position, f"This is a {kind[1]} node. Keep only the discrete chance nodes.")
        node, potential = _NODE.fullmatch(statement.text), _POTENTIAL.fullmatch(statement.text)
        if not statement.body or not (node or potential or statement.text == "net"):
            raise source.unexpected(statement, "'net', 'node' or 'potential', with a block")
        fields: dict[str, str] = {}
        for inner in source.statements(statement.body):
            source.assign(fields, inner, any_value=("model_data",))
        if node:
            _declare(source, draft, source.word(node[1]), fields, statement)
        elif potential:
            name = source.word(potential[1])
            numbers = fields.get("data", "").replace("(", " ").replace(")", " ").strip()
            if not numbers and source.listed(fields, "model_data"):
                raise source.error(statement.position, f"{quote(name)} has a formula. Save it with its table.")
            # Any other field is an attribute to Hugin, so a misspelt 'data' would leave the table uniform.
            if unknown := [key for key in fields if not numbers and not _KNOWN_FIELD.fullmatch(key)]:
                raise source.error(statement.position, f"{quote(name)} has {quote(unknown[0])} but no 'data'.")
            draft.define(name, source.words(potential[2]), numbers)
        else:
            draft.title = source.word(fields.get("name", ""))
    return draft


def _declare(source: Source, draft: Draft, name: str, fields: dict[str, str], statement: Statement) -> None:
    """A numbered or interval node takes its states from its values, unless it has labels of its own."""
    states, values = source.listed(fields, "states"), source.listed(fields, "state_values")
    if not values or (all(states) and 0 < len(states) == len(set(states))):
        draft.declare(name, states)
        return
    is_interval = fields.get("subtype") == "interval"
    try:
        numbers = list(map(float, values))
        if (states and len(numbers) != len(states) + is_interval) or not all(map(lt, numbers, numbers[1:])):
            raise ValueError
    except ValueError:
        raise source.error(statement.position, f"The state_values of {quote(name)} do not fit its states.") from None
    if not is_interval:
        draft.declare(name, values)
        return
    # pyAgrum's intervals cannot end at infinity, and it needs at least two.
    if len(numbers) > 2 and all(map(math.isfinite, numbers)):
        draft.declare(name, labels_of(numbers, is_open=False))
    else:
        draft.declare(name, [f"[{low:.15g};{high:.15g}[" for low, high in pairwise(numbers)])


def write(network: Network, title: str) -> str:
    structure = network.structure
    lines = ["net", "{", f"  name = {quoted(title)};", "}"]
    for name, states in zip(structure.names, structure.states):
        lines += [f"node {name}", "{", f"  states = ( {' '.join(map(quoted, states))} );", "}"]
    for node, name in enumerate(structure.names):
        groups = [f"({row})" for row in written_rows(network, node, " ")]
        for card in reversed(structure.shapes[node][:-1]):
            groups = ["(" + "\n    ".join(groups[i : i + card]) + ")" for i in range(0, len(groups), card)]
        given = "".join(f" {parent}" for parent in parent_names(structure, node))
        lines += [f"potential ( {name}{given and ' |' + given} )", "{", f"  data = {groups[0]};", "}"]
    return "\n".join(lines) + "\n"

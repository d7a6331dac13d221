"""GeNIe's older DSL format."""

import re

from pgmfit.core.errors import quote
from pgmfit.networks.formats.draft import Draft, parent_names, truth_table, written_rows
from pgmfit.networks.formats.source import BLOCK_COMMENT, LINE_COMMENT, Source, Statement
from pgmfit.networks.structure import Network

_COMMENT = rf"//{LINE_COMMENT}|{BLOCK_COMMENT}|/#.*?(?:#/|\Z)"
_NAMED_BLOCK = re.compile(r"(net|submodel|node)\s+(\S+)")
_SECTION = re.compile(r"(\w+)\s*=")


def scan(text: str) -> Draft:
    source, draft = Source(text, _COMMENT), Draft(len(text))
    for number, statement in enumerate(source.statements()):
        match = _NAMED_BLOCK.fullmatch(statement.text)
        if number or not statement.body or not match or match[1] != "net":
            raise source.unexpected(statement, "one block 'net name { ... };'")
        draft.title = source.word(match[2])
        _scan_block(source, draft, statement, 0)
    return draft


def _scan_block(source: Source, draft: Draft | None, block: Statement, depth: int) -> dict[str, str]:
    """A block's fields, with those of its DEFINITION. Nodes may stand only where there is a `draft` for them."""
    fields: dict[str, str] = {}
    for statement in source.statements(block.body):
        named, section = _NAMED_BLOCK.fullmatch(statement.text), _SECTION.fullmatch(statement.text)
        if not statement.body:
            source.assign(fields, statement)
        elif section:
            # The costs of observing are listed under the names of nodes, and declare none.
            costs = section[1] == "OBSERVATION_COST"
            inner = {} if costs else _scan_block(source, None, statement, source.deeper(statement, depth))
            fields |= inner if section[1] == "DEFINITION" else {}
        elif draft and named and named[1] == "submodel":
            _scan_block(source, draft, statement, source.deeper(statement, depth))
        elif draft and named and named[1] == "node":
            _add_node(source, draft, source.word(named[2]), statement, _scan_block(source, None, statement, depth))
        else:
            raise source.unexpected(statement, "a 'node', a 'submodel' or 'NAME = { ... };'")
    return fields


def _add_node(source: Source, draft: Draft, name: str, node: Statement, fields: dict[str, str]) -> None:
    if fields.get("TYPE") not in ("CPT", "TRUTHTABLE"):
        raise source.error(
            node.position,
            f"{quote(name)} is of TYPE = {fields.get('TYPE', '?')}, not CPT or TRUTHTABLE. Keep only chance nodes, "
            "and save noisy ones from GeNIe as .xdsl.",
        )
    key = "PROBABILITIES" if fields["TYPE"] == "CPT" else "RESULTINGSTATES"
    if absent := [field for field in ("NAMESTATES", key) if field not in fields]:
        raise source.error(node.position, f"{quote(name)} has no {absent[0]} in its DEFINITION.")
    draft.declare(name, source.listed(fields, "NAMESTATES"))
    numbers = fields[key].strip("()") if key == "PROBABILITIES" else truth_table(source.listed(fields, key))
    draft.define(name, source.listed(fields, "PARENTS"), numbers)


def write(network: Network, title: str) -> str:
    structure = network.structure
    lines = [f"net {title}", "{"]
    for node in structure.order:
        name = structure.names[node]
        lines += [
            f" node {name}",
            " {",
            "  TYPE = CPT;",
            f'  HEADER = {{ ID = {name}; NAME = "{name}"; }};',
            f"  PARENTS = ({', '.join(parent_names(structure, node))});",
            "  DEFINITION =",
            "  {",
            f"   NAMESTATES = ({', '.join(structure.states[node])});",
            "   PROBABILITIES = (" + ",\n    ".join(written_rows(network, node, ", ")) + ");",
            "  };",
            " };",
        ]
    return "\n".join([*lines, "};", ""])

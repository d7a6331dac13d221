"""XMLBIF 0.3, which pyAgrum calls BIFXML, and its forerunner 0.2."""

from xml.etree.ElementTree import Element

from pgmfit.core.errors import quote
from pgmfit.networks.formats.draft import Draft, fast_variable, own_state_slowest, parent_names, written_rows
from pgmfit.networks.formats.markup import add, children, fault, parse, serialise, text, texts
from pgmfit.networks.structure import Network


def scan(raw: bytes) -> Draft:
    root = parse(raw)
    if root.tag not in ("bif", "network") or (root.tag == "bif" and len(children(root, ["network"])) != 1):
        raise fault(root, f"Expected <BIF> around one <NETWORK>, not this <{root.tag}>. GeNIe's files end in .xdsl.")
    network = root[0] if root.tag == "bif" else root
    draft = Draft(len(raw), text(network, "name"))
    is_older = root.get("version", "0.3") < "0.3" or network.find("variable/value") is not None
    for element in children(network, ["name", "property", "variable", "definition", "probability"]):
        if element.tag == "variable":
            _declare(draft, element)
        elif element.tag in ("definition", "probability"):
            children(element, ["for", "given", "table", "property"])
            numbers = " ".join(texts(element, "table"))
            draft.define(
                text(element, "for"), texts(element, "given"), own_state_slowest(numbers) if is_older else numbers
            )
    return draft


def _declare(draft: Draft, element: Element) -> None:
    children(element, ["name", "type", "outcome", "value", "property"])
    name = text(element, "name")
    if (kind := element.get("type", "nature").lower()) not in ("nature", "chance", "discrete"):
        raise fault(element, f"{quote(name)} is a {kind} node. Keep only the chance nodes.")
    properties = {
        key.strip(): value.strip() for key, _, value in (p.partition("=") for p in texts(element, "property"))
    }
    variable = None
    if "fast" in properties and not properties["fast"].endswith("}"):  # a list in braces says no more than the outcomes
        variable = fast_variable(properties["fast"])
    draft.declare(name, texts(element, "outcome", "value"), variable)


def write(network: Network, title: str) -> str:
    structure = network.structure
    root = Element("BIF", VERSION="0.3")
    body = add(root, "NETWORK")
    add(body, "NAME", title)
    for name, states in zip(structure.names, structure.states):
        variable = add(body, "VARIABLE", TYPE="nature")
        add(variable, "NAME", name)
        for state in states:
            add(variable, "OUTCOME", state)
    for node, name in enumerate(structure.names):
        table = add(body, "DEFINITION")
        add(table, "FOR", name)
        for parent in parent_names(structure, node):
            add(table, "GIVEN", parent)
        add(table, "TABLE", " ".join(written_rows(network, node, " ")))
    return serialise(root)

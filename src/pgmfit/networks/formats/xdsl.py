"""GeNIe's XDSL format."""

from xml.etree.ElementTree import Element

import numpy as np

from pgmfit.core.errors import quote
from pgmfit.networks.causes import Causes
from pgmfit.networks.formats.draft import Draft, Numbers, floats, parent_names, truth_table, written_rows
from pgmfit.networks.formats.markup import add, children, fault, parse, serialise, text
from pgmfit.networks.structure import ROW_SUM_TOLERANCE, Network, Structure

_NUMBERS = {"cpt": ["probabilities"], "deterministic": ["resultingstates"], "noisymax": ["strengths", "parameters"]}


def scan(raw: bytes) -> Draft:
    root = parse(raw)
    draft = Draft(len(raw), root.get("id", ""))
    if (dynamic := root.find("dynamic")) is not None:
        raise fault(dynamic, "The network is dynamic. Unroll it in GeNIe first.")
    children(root, ["nodes", "extensions", "properties", "property", "observationcost", "cases", "diagnosis"])
    # GeNIe's numbers run with the last parent changing fastest, and pyAgrum's with the first.
    step = -1 if any(app.get("app", "").startswith("aGrUM") for app in root.iter("genie")) else 1
    for node in root.findall("nodes/*"):
        name = node.get("id", "")
        if node.tag not in _NUMBERS:
            raise fault(node, f"{quote(name)} is a {node.tag} node. Make it a general chance node in GeNIe.")
        children(node, ["state", "parents", "property", *_NUMBERS[node.tag]])
        draft.declare(name, [state.get("id", "") for state in node.findall("state") if not children(state, [])])
        numbers: Numbers = text(node, "probabilities")
        if node.tag == "deterministic":
            numbers = truth_table(text(node, "resultingstates").split())
        draft.define(name, text(node, "parents").split()[::step], numbers)
    for nodes in root.findall("nodes"):
        children(nodes, _NUMBERS)
    for node in root.findall("nodes/noisymax"):
        _declare_noisy_max(draft, node)
    return draft


def _declare_noisy_max(draft: Draft, element: Element) -> None:
    """Each parent's state, and the leak, has an effect of its own, and the node takes the earliest of their states.

    `strengths` lists each parent's states in the order of its rows in `parameters`, after which comes the leak.
    A parent's last row is that of its absent state. If one of those has an effect after all, the node is a plain table.
    """
    *cards, card = map(len, draft.family(name := element.get("id", "")).values())
    strengths, words = text(element, "strengths").split(), text(element, "parameters").split()
    effects = floats(Structure((name,), ((),), ((),)), 0, words, in_order=False)
    starts = np.cumsum([0, *cards]).tolist()
    orders = [strengths[start : start + size] for start, size in zip(starts, cards)]
    if (
        (len(strengths), len(words)) != (sum(cards), (sum(cards) + 1) * card)
        or not all((*cards, card))
        or any(set(order) != set(map(str, range(len(order)))) for order in orders)
        or not ((effects >= 0) & (effects <= 1)).all()
        or np.abs(effects.reshape(-1, card).sum(axis=1) - 1).max() > ROW_SUM_TOLERANCE
    ):
        raise fault(element, f"The strengths and parameters of {quote(name)} do not fit its parents.")
    effects = effects.reshape(-1, card) / effects.reshape(-1, card).sum(axis=1, keepdims=True)
    rows = [starts[i] + order.index(str(state)) for i, order in enumerate(orders) for state in range(len(order))]
    if not effects[np.array(starts[1:], int) - 1, :-1].any():
        causes = Causes(tuple(cards), tuple((int(order[-1]),) for order in orders), card, card > 1)
        draft.make_noisy(name, causes, effects[[-1, *(rows[starts[i] + state] for i, state in causes.pairs)]])
    else:
        draft.numbers[name] = lambda *_: Causes(tuple(cards), ((),) * len(cards), card, True).table(
            effects[[-1, *rows]]
        )


def write(network: Network, title: str) -> str:
    structure = network.structure
    root = Element("smile", version="1.0", id=title)
    nodes = add(root, "nodes")
    layout = add(add(root, "extensions"), "genie", version="1.0", app="pgmfit", name=title)
    depths: dict[int, int] = {}
    widths: dict[int, int] = {}
    for node in structure.order:
        name = structure.names[node]
        table = add(nodes, "cpt", id=name)
        for state in structure.states[node]:
            add(table, "state", id=state)
        if structure.parents[node]:
            add(table, "parents", " ".join(parent_names(structure, node)))
        add(table, "probabilities", " ".join(written_rows(network, node, " ")))
        depth = depths[node] = 1 + max((depths[parent] for parent in structure.parents[node]), default=0)
        widths[depth] = widths.get(depth, 0) + 1
        left, top = 120 * widths[depth], 90 * depth
        icon = add(layout, "node", id=name)
        add(icon, "name", name)
        add(icon, "interior", color="e5f6f7")
        add(icon, "outline", color="000080")
        add(icon, "font", color="000000", name="Arial", size="8")
        add(icon, "position", f"{left} {top} {left + 90} {top + 40}")
    return serialise(root)

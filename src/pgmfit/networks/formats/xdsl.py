"""GeNIe's XDSL format."""

from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from pgmfit.core.errors import quote
from pgmfit.core.types import Floats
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
        numbers: Numbers = partial(_noisy_max, node) if node.tag == "noisymax" else text(node, "probabilities")
        if node.tag == "deterministic":
            numbers = truth_table(text(node, "resultingstates").split())
        draft.define(name, text(node, "parents").split()[::step], numbers)
    for nodes in root.findall("nodes"):
        children(nodes, _NUMBERS)
    return draft


def _noisy_max(element: Element, structure: Structure, node: int) -> Floats:
    """Each parent's state, and the leak, has an effect of its own, and the node takes the earliest of their states.

    `strengths` lists each parent's states in the order of its rows in `parameters`, after which comes the leak.
    """
    *cards, card = structure.shapes[node]
    strengths, words = text(element, "strengths").split(), text(element, "parameters").split()
    effects = floats(structure, node, words, in_order=False)
    starts = np.cumsum([0, *cards]).tolist()
    orders = [strengths[start : start + size] for start, size in zip(starts, cards)]
    if (
        (len(strengths), len(words)) != (sum(cards), (sum(cards) + 1) * card)
        or any(set(order) != set(map(str, range(len(order)))) for order in orders)
        or not ((effects >= 0) & (effects <= 1)).all()
        or np.abs(effects.reshape(-1, card).sum(axis=1) - 1).max() > ROW_SUM_TOLERANCE
    ):
        raise fault(element, f"The strengths and parameters of {quote(structure.names[node])} do not fit its parents.")
    no_earlier = effects.reshape(-1, card)[:, ::-1].cumsum(axis=1)[:, ::-1]
    no_earlier = no_earlier / no_earlier[:, :1]
    together = no_earlier[-1]
    for start, order in zip(starts, orders):
        together = together[..., None, :] * no_earlier[start + np.argsort(list(map(int, order)))]
    return np.maximum(-np.diff(together, append=0), 0)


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

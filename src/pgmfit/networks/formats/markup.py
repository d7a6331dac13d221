"""What the two XML formats share."""

from collections.abc import Container
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from pgmfit.core.errors import PgmfitError, quote
from pgmfit.core.limits import MAX_XML_ELEMENTS

_LINE = " line"
"""An attribute that no file can have."""
_DEEPEST = 50


def parse(raw: bytes) -> Element:
    """The document, with tags and attributes in lower case and without prefixes. Each element knows its line."""
    parser, builder, count, depth = expat.ParserCreate(), ElementTree.TreeBuilder(), 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count, depth
        if (count := count + 1) > MAX_XML_ELEMENTS or (depth := depth + 1) > _DEEPEST:
            raise PgmfitError(f"The XML has over {MAX_XML_ELEMENTS:,} elements, or nests them over {_DEEPEST} deep.")
        lowered = {key.lower(): value for key, value in attributes.items()}
        builder.start(tag.rpartition(":")[2].lower(), lowered | {_LINE: str(parser.CurrentLineNumber)})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2].lower())

    def refuse_entity(name: str, *_: object) -> None:
        raise PgmfitError(f"Line {parser.CurrentLineNumber}: The XML has its own entity {quote(name)}. Write it out.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(raw.lstrip(), True)
    except PgmfitError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise PgmfitError(f"The XML is damaged, or is not in the encoding that it declares: {error}.") from None
    return builder.close()


def fault(element: Element, message: str) -> PgmfitError:
    return PgmfitError(f"Line {element.get(_LINE)}: {message}")


def children(parent: Element, known: Container[str]) -> list[Element]:
    """The elements inside one that holds no text. Any that is not known is an error."""
    for element in [parent, *parent]:
        if stray := ((element.text if element is parent else element.tail) or "").strip():
            raise fault(element, f"Cannot read {quote(stray)} in <{parent.tag}>.")
        if element is not parent and element.tag not in known:
            raise fault(element, f"Cannot read <{element.tag}> in <{parent.tag}>.")
    return list(parent)


def texts(parent: Element, *tags: str) -> list[str]:
    found = [element for element in parent if element.tag in tags]
    for element in found:
        if len(element):
            raise fault(element[0], f"Cannot read <{element[0].tag}> in <{element.tag}>.")
    return [(element.text or "").strip() for element in found]


def text(parent: Element, tag: str) -> str:
    """The text of an element that may be absent, but not repeated."""
    if len(found := texts(parent, tag)) > 1:
        raise fault(parent, f"<{parent.tag}> has more than one <{tag}>. Keep one.")
    return found[0] if found else ""


def add(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    element = ElementTree.SubElement(parent, tag, attributes)
    element.text = text
    return element


def serialise(root: Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'

"""Parses XML without expanding entities, and remembers the line of each element."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from ...errors import InputError
from .paths import MIB, read_bytes, short_name

LARGEST_XML = 16 * MIB
DEEPEST_XML = 32


class _Builder(TreeBuilder):
    """Builds a tree of lower-case tags without namespaces."""

    expat: Any

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[Element, int] = {}
        self._depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._depth += 1
        if self._depth > DEEPEST_XML:
            raise ParseError(f"it is nested deeper than the limit of {DEEPEST_XML} levels")
        element = super().start(tag.rpartition("}")[2].lower(), attributes)
        self.lines[element] = self.expat.CurrentLineNumber
        return element

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def read_xml(file: Path, limit: int = LARGEST_XML) -> tuple[Element, dict[Element, int]]:
    """The root, and the line on which each element starts."""
    from defusedxml import DefusedXmlException, ElementTree

    content, builder = read_bytes(file, limit), _Builder()
    parser: Any = ElementTree.DefusedXMLParser(target=builder)
    builder.expat = parser.parser
    try:
        parser.feed(content)
        return parser.close(), builder.lines
    except DefusedXmlException:
        raise InputError(
            f"{short_name(file)} declares entities, which are never expanded. Write them out."
        ) from None
    except (ParseError, ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"{short_name(file)} cannot be read as XML: {error}. Check its syntax, and that it is "
            "saved as UTF-8."
        ) from None

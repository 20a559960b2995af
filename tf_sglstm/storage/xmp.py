"""Reads and writes the description, the title and the keywords in XMP."""

from typing import Any

from lxml import etree

from tf_sglstm.errors import InputError, first_line

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
}
DESCRIPTION, TITLE, KEYWORDS, CREATOR = "dc:description", "dc:title", "dc:subject", "dc:creator"
ALT_TEXT = "Iptc4xmpCore:AltTextAccessibility"
LANGUAGE, DEFAULT = "{http://www.w3.org/XML/1998/namespace}lang", "x-default"
EMPTY = (
    f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/></x:xmpmeta>'
).encode()


def _tag(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


class Xmp:
    def __init__(self, content: bytes = EMPTY, place: object = "") -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True)
        try:
            self._root = etree.fromstring(
                content.rstrip(b"\0") if content.startswith(b"<") else content, parser
            )
        except etree.XMLSyntaxError as error:
            raise InputError(f"{place}: not valid XMP ({first_line(error)}).") from error
        self._rdf: Any = next(self._root.iter(_tag("rdf:RDF")), None)
        if self._rdf is None:
            raise InputError(f"{place}: not XMP, as it has no rdf:RDF.")

    def _descriptions(self) -> list[Any]:
        return self._rdf.findall(_tag("rdf:Description"))

    def values(self, name: str) -> list[str]:
        """The items of a list. Of a text in several languages, the default comes first."""
        found = []
        for description in self._descriptions():
            found.append(description.get(_tag(name)))
            for element in description.findall(_tag(name)):
                items = list(element.iter(_tag("rdf:li"))) or [element]
                items.sort(key=lambda item: item.get(LANGUAGE, DEFAULT) != DEFAULT)
                found += [item.text for item in items]
        return [text.strip() for text in found if text and text.strip()]

    def set_text(self, name: str, text: str) -> None:
        """Sets the default language's text, and keeps any translations."""
        for description in self._descriptions():
            description.attrib.pop(_tag(name), None)
        element = self._rdf.find(f"rdf:Description/{name}", NAMESPACES)
        if element is None:
            prefix = name.partition(":")[0]
            about = {
                _tag("rdf:about"): next(
                    (d.get(_tag("rdf:about"), "") for d in self._descriptions()), ""
                )
            }
            holder = etree.SubElement(
                self._rdf, _tag("rdf:Description"), about, {prefix: NAMESPACES[prefix]}
            )
            element = etree.SubElement(holder, _tag(name))
        translations = [
            i for i in element.iter(_tag("rdf:li")) if i.get(LANGUAGE, DEFAULT) != DEFAULT
        ]
        element.clear(keep_tail=True)
        alternatives = etree.SubElement(element, _tag("rdf:Alt"))
        item = etree.SubElement(alternatives, _tag("rdf:li"), {LANGUAGE: DEFAULT})
        item.text = "".join(
            c for c in text if c.isprintable() or c.isspace() and c >= " "
        )  # XML has no others.
        alternatives.extend(translations)

    def to_bytes(self) -> bytes:
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

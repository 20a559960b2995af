"""Reads and changes single properties of an XMP packet, and leaves all the others as they are."""

import copy
import re
from collections.abc import Sequence
from typing import Any

from lxml import etree

from tf_sglstm.errors import InputError, first_line

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "sglstm": "urn:tf-sglstm:xmp/1/",
}
DESCRIPTION, TITLE, KEYWORDS, CREATOR = "dc:description", "dc:title", "dc:subject", "dc:creator"
IMAGE_DESCRIPTION = "tiff:ImageDescription"
ALT_TEXT = "Iptc4xmpCore:AltTextAccessibility"
LANGUAGE, DEFAULT = "{http://www.w3.org/XML/1998/namespace}lang", "x-default"
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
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

    def values(self, name: str) -> list[str]:
        """The items of a list. Of a text in several languages, the default comes first."""
        found = []
        for holder in self._holders():
            found.append(holder.get(_tag(name)))
            for element in holder.findall(_tag(name)):
                items = list(element.iter(_tag("rdf:li"))) or [element]
                items.sort(key=lambda item: item.get(LANGUAGE, DEFAULT) != DEFAULT)
                found += [item.text for item in items]
        return [text.strip() for text in found if text and text.strip()]

    def text(self, name: str) -> str:
        """In the default language."""
        marked = self._rdf.xpath(f"rdf:Description/{name}//rdf:li/@xml:lang", namespaces=NAMESPACES)
        has_default = not marked or DEFAULT in marked
        return "".join(self.values(name)[:1]) if has_default else ""

    def select(self, xpath: str) -> list[str]:
        """The texts that an XPath finds, for properties that lie inside structures."""
        found = self._rdf.xpath(xpath, namespaces=NAMESPACES)
        return [text.strip() for text in found if text.strip()]

    def set_text(self, name: str, text: str) -> None:
        """Sets the default language's text or, with none, removes it. Translations stay."""
        items = self._rdf.findall(f"rdf:Description/{name}//rdf:li", NAMESPACES)
        translations = [item for item in items if item.get(LANGUAGE, DEFAULT) != DEFAULT]
        self._remove(name)
        if text or translations:
            alternatives = etree.SubElement(self._add(name), _tag("rdf:Alt"))
            if text:
                item = etree.SubElement(alternatives, _tag("rdf:li"), {LANGUAGE: DEFAULT})
                item.text = NOT_XML.sub("", text)
            alternatives.extend(translations)

    def set_list(self, name: str, texts: Sequence[str], container: str = "rdf:Bag") -> None:
        if list(texts) != self.values(name):
            self._remove(name)
            if texts:
                items = etree.SubElement(self._add(name), _tag(container))
                for text in texts:
                    etree.SubElement(items, _tag("rdf:li")).text = NOT_XML.sub("", text)

    def property_names(self) -> set[str]:
        """As "{namespace}name"."""
        names = {name for h in self._holders() for name in (*h.attrib, *(e.tag for e in h))}
        return {name for name in names if isinstance(name, str)} - {_tag("rdf:about")}

    def add_missing(self, other: "Xmp") -> None:
        """Takes over the properties of `other` that it lacks."""
        present = self.property_names()
        for holder in map(copy.deepcopy, other._holders()):
            for name in present & set(holder.attrib):
                del holder.attrib[name]
            for element in [element for element in holder if element.tag in present]:
                holder.remove(element)
            holder.set(_tag("rdf:about"), self._about())
            if len(holder) or len(holder.attrib) > 1:
                self._rdf.append(holder)

    def to_bytes(self) -> bytes:
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

    def _holders(self) -> list[Any]:
        return self._rdf.findall(_tag("rdf:Description"))

    def _about(self) -> str:
        """Every rdf:Description of a packet must be about the same thing."""
        return next((holder.get(_tag("rdf:about"), "") for holder in self._holders()), "")

    def _add(self, name: str) -> Any:
        prefix, about = name.partition(":")[0], {_tag("rdf:about"): self._about()}
        namespace = {prefix: NAMESPACES[prefix]}
        holder = etree.SubElement(self._rdf, _tag("rdf:Description"), about, namespace)
        return etree.SubElement(holder, _tag(name))

    def _remove(self, name: str) -> None:
        for holder in self._holders():
            holder.attrib.pop(_tag(name), None)
            for element in holder.findall(_tag(name)):
                holder.remove(element)
            if not len(holder) and set(holder.attrib) <= {_tag("rdf:about")}:
                self._rdf.remove(holder)

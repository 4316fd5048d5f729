"""Elements as JSON values, under ADF's names."""

import re
from collections.abc import Iterable
from typing import Any

from lxml import etree
from msgspec import Raw

from headrace.rows.json_rows import ENCODER
from headrace.rows.trees import TEXT_KEY

from ..base import FormatError
from . import XmlReadSettings

type Element = etree._Element

INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_NIL = f"{INSTANCE}nil"
_XML = "http://www.w3.org/XML/1998/namespace"
# With a leading zero or plus it is a code, and a number would lose that.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]{1,3})?|-?[1-9][0-9]*|0")
_TRUTHS = {spell(str(v)): v for v in (True, False) for spell in (str, str.lower, str.upper)}
_SPACE = " \t\r\n"


def no_entities(path: str, name: str) -> FormatError:
    return FormatError(
        f"{path} has the entity &{name};, and entities aren't expanded. "
        "Write the text itself, or a character reference such as &#160;."
    )


class Converter:
    def __init__(self, path: str, settings: XmlReadSettings, null_value: str) -> None:
        self._path, self._null_value = path, null_value
        self._detects, self._namespaces = settings.detect_data_type, settings.namespaces
        self._prefixes = settings.namespace_prefixes if settings.namespaces else {}
        self._doubtful = {
            "",
            null_value[:1],
            *_SPACE,
            *("-0123456789tTfF" if self._detects else ""),
        }
        """How the texts start that may not stay as they are."""
        self._begun: dict[Element, tuple[dict[str, Any], str]] = {}
        self._names: dict[object, str] = {}
        self._attribute_names: dict[str, str] = {}

    def name(self, element: Element) -> str:
        if (name := self._names.get(element.tag)) is None:
            if isinstance(element, etree._Entity):
                raise no_entities(self._path, element.name)
            name = self._names[element.tag] = self._prefixed(
                element, etree.QName(element).localname
            )
        return name

    def value(self, element: Element) -> Any:
        """Repeated children make an array."""
        begun = element in self._begun
        members, text = self._begun.pop(element) if begun else self._start(element)
        text += self._add_children(members, element)
        if not members:
            return None if element.get(_NIL) in ("true", "1") else self._scalar(text)
        if text.strip(_SPACE):
            members[self._prefixed(element, TEXT_KEY)] = self._scalar(text)
        return members

    def condense(self, element: Element) -> None:
        """Keeps the children that have ended as JSON, which takes a tenth of the memory."""
        while len(element):
            members, text = self._begun.get(element) or self._start(element)
            ended: dict[str, Any] = {}
            self._begun[element] = members, text + self._add_children(ended, element[:-1])
            del element[:-1]
            for name, found in ended.items():
                for value in found if type(found) is list else [found]:
                    add(members, name, Raw(ENCODER.encode(value)))
            element = element[0]

    def _start(self, element: Element) -> tuple[dict[str, Any], str]:
        return self.attributes(element), element.text or ""

    def _add_children(self, members: dict[str, Any], children: Iterable[Element]) -> str:
        """Gives the text between them."""
        names, scalar, doubtful = self._names, self._scalar, self._doubtful
        declaring, text = not self._namespaces, ""
        for child in children:
            name = names.get(child.tag) or self.name(child)
            if declaring or len(child) or child.keys():
                value = self.value(child)
            elif (value := child.text or "")[:1] in doubtful:
                value = scalar(value)
            if name in members:
                add(members, name, value)
            else:
                members[name] = value
            if tail := child.tail:
                text += tail
        return text

    def attributes(self, element: Element) -> dict[str, Any]:
        members = {} if self._namespaces else _declarations(element)
        for key, text in element.items():
            if key != _NIL:
                name = self._attribute_names.get(key) or self._attribute_name(element, key)
                members[name] = self._scalar(text)
        return members

    def _scalar(self, text: str) -> Any:
        if (bare := text.strip(_SPACE)) == self._null_value:
            return None
        if not self._detects:
            return text
        if bare.isdigit() and bare.isascii() and bare[0] != "0":  # Most, and sooner than a pattern.
            return Raw(bare)
        return Raw(bare) if _NUMBER.fullmatch(bare) else _TRUTHS.get(bare, text)

    def _prefixed(self, element: Element, name: str) -> str:
        prefix = element.prefix
        if self._prefixes:
            prefix = self._prefixes.get(etree.QName(element).namespace or "", prefix)
        return f"{prefix}:{name}" if prefix else name

    def _attribute_name(self, element: Element, key: str) -> str:
        parts = etree.QName(key)
        name = f"@{parts.localname}"
        if defined := self._prefixes.get(parts.namespace or ""):
            name = f"{defined}:{name}"
        elif parts.namespace:
            prefixes = {uri: prefix for prefix, uri in element.nsmap.items() if prefix}
            name = f"@{(prefixes | {_XML: 'xml'})[parts.namespace]}:{parts.localname}"
        self._attribute_names[key] = name
        return name


def add(members: dict[str, Any], name: str, value: Any) -> None:
    if name not in members:
        members[name] = value
    elif type(members[name]) is list:
        members[name].append(value)
    else:
        members[name] = [members[name], value]


def _declarations(element: Element) -> dict[str, Any]:
    above = {} if (parent := element.getparent()) is None else parent.nsmap
    return {
        f"@xmlns:{prefix}" if prefix else "@xmlns": uri
        for prefix, uri in element.nsmap.items()
        if above.get(prefix) != uri
    }

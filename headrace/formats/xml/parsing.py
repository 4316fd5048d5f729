"""Parses a piece at a time. It expands no entity, and loads only from the file's own store."""

import posixpath
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import quote, unquote

from lxml import etree

from headrace.errors import HeadraceError

from .. import encodings
from ..base import FormatError, Reading
from .elements import INSTANCE, Element, no_entities

_STORE = "store:///store/"
"""No loader but ours knows this scheme. A path that climbs out of the store loses the folder."""
_SCHEMA = "{http://www.w3.org/2001/XMLSchema}"
_MAX_SCHEMA = 16 * 1024 * 1024
_PROLOG_STEP, _MAX_PROLOG = 1024, 1024 * 1024
_SAFE: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}
# lxml swaps a loader that the whole process shares in and out around each call.
_LOADER = threading.RLock()


class Parser:
    def __init__(self, file: Reading, encoding_name: str | None) -> None:
        self._file, self._mode = file, file.settings.validation_mode
        self._store = _Store(file)
        self._url = _STORE + quote(file.path)
        self._options: dict[str, Any] = _SAFE | {"encoding": "UTF-8" if encoding_name else None}
        self._pieces: Iterator[bytes] = iter(partial(file.stream.read, encodings.CHUNK), b"")
        if encoding_name:
            self._pieces = map(str.encode, encodings.decoded(file, encoding_name))

    def growing(self) -> Iterator[tuple[Element, int]]:
        """The root and the bytes just added to it, after each piece; then 0, once whole."""
        if (opening := self._opening()) is None:
            return
        parser = self._parser(opening)
        root = None
        for piece in filter(None, self._pieces):
            with self._explained(parser):
                parser.feed(piece)
            for _, element in parser.read_events():
                root = element if root is None else root
            if root is not None:
                yield root, len(piece)
        with self._explained(parser):
            root = parser.close()
        yield root, 0

    def _opening(self) -> Element | None:
        """The root's start tag, which says what to validate against. None for an empty file."""
        read = b""
        while len(read) < _MAX_PROLOG and (piece := next(self._pieces, None)) is not None:
            read += piece
        self._pieces = chain([read], self._pieces)
        if not read.strip():
            return None
        parser = etree.XMLPullParser(("start",), **self._options)
        parser.resolvers.add(self._store)
        for start in range(0, len(read), _PROLOG_STEP):
            with self._explained(parser):
                parser.feed(read[start : start + _PROLOG_STEP])
            for _, root in parser.read_events():
                declared = root.getroottree().docinfo.internalDTD
                for entity in declared.iterentities() if declared else ():
                    raise no_entities(self._file.path, str(entity.name))
                return root
        with self._explained(parser):
            return parser.close()

    def _parser(self, opening: Element) -> etree.XMLPullParser[Element]:
        checks: dict[str, Any] = {}
        if self._mode == "xsd":
            checks = {"schema": self._schema(opening)}
        elif self._mode == "dtd":
            checks = {"dtd_validation": True}
        parser = etree.XMLPullParser(
            ("start",), tag=str(opening.tag), base_url=self._url, **self._options, **checks
        )
        parser.resolvers.add(self._store)
        return parser

    def _schema(self, root: Element) -> etree.XMLSchema:
        parser = etree.XMLParser(**_SAFE)
        parser.resolvers.add(self._store)
        with _LOADER:
            whole = etree.fromstring(
                f'<schema xmlns="{_SCHEMA[1:-1]}"/>', parser, base_url=self._url
            )
        pairs = root.get(f"{INSTANCE}schemaLocation", "").split()
        for namespace, place in zip(pairs[::2], pairs[1::2], strict=False):
            etree.SubElement(whole, f"{_SCHEMA}import", namespace=namespace, schemaLocation=place)
        if place := root.get(f"{INSTANCE}noNamespaceSchemaLocation", ""):
            etree.SubElement(whole, f"{_SCHEMA}include", schemaLocation=quote(unquote(place), ":/"))
        if not len(whole):
            raise FormatError(
                f"{self._file.path} names no XSD. Give its root element an xsi:schemaLocation or "
                "xsi:noNamespaceSchemaLocation, or set the source's validationMode to none."
            )
        try:
            with _LOADER:
                return etree.XMLSchema(whole)
        except etree.XMLSchemaParseError as error:
            raise FormatError(f"The XSD of {self._file.path} can't be read: {error}") from None
        finally:
            self._store.raise_failure()

    @contextmanager
    def _explained(self, parser: etree.XMLPullParser[Element]) -> Iterator[None]:
        failure = None
        try:
            with _LOADER:
                yield
        except etree.XMLSyntaxError as error:
            failure = error
        self._store.raise_failure()
        # Some faults, such as an undeclared entity, are only logged, and their text is dropped.
        for entry in parser.feed_error_log:
            if entry.type_name.endswith("UNDECLARED_ENTITY"):
                raise no_entities(self._file.path, re.sub(".*'(.*)'.*", r"\1", entry.message))
            if entry.level >= etree.ErrorLevels.ERROR and entry.type_name != "WAR_NS_URI":
                raise self._fault(entry.line, entry.message, entry.domain_name, entry.type_name)
        if failure:
            raise self._fault(failure.lineno or 0, failure.msg, "", "")

    def _fault(self, line: int, message: str, domain: str, kind: str) -> FormatError:
        place = f"{self._file.path}, line {line}" if line > 0 else self._file.path
        message = message.strip().rstrip(".")
        if domain in ("VALID", "SCHEMASV"):
            return FormatError(f"{place} doesn't match its {self._mode.upper()}: {message}.")
        advice = ""
        if "ENCODING" in kind or "INVALID_CHAR" in kind:
            advice = " Set the dataset's encodingName, such as WINDOWS-1252, or its compression."
        return FormatError(f"{place}: this isn't valid XML ({message}).{advice}")


class _Store(etree.Resolver):
    """It answers every request, since lxml would otherwise turn to the local disk."""

    def __init__(self, file: Reading) -> None:
        super().__init__()
        self._file = file
        self._failure: Exception | None = None

    def resolve(self, url: str | None, public_id: str | None, context: Any) -> Any:
        try:
            return self.resolve_string(self._load(url or ""), context, base_url=url)
        except Exception as error:  # lxml would turn it into a warning.
            self._failure = self._failure or error
            return self.resolve_string(b" ", context)

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _load(self, url: str) -> bytes:
        path = posixpath.normpath(unquote(url.removeprefix(_STORE)))
        if not (url.startswith(_STORE) and self._file.beside) or path.startswith(("..", "/")):
            raise HeadraceError(
                f"{self._file.path} refers to {url.removeprefix('store://')}, which isn't fetched. "
                "Keep each XSD or DTD in the same store, and refer to it by a relative path."
            )
        with self._file.beside(path) as stream:
            if len(content := stream.read(_MAX_SCHEMA + 1)) > _MAX_SCHEMA:
                raise FormatError(
                    f"{path} is past the limit of {_MAX_SCHEMA:,} bytes for a schema."
                )
        return content or b" "

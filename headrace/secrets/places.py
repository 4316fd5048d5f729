"""Finds the secrets that are written in definitions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import getitem

from headrace.definitions.documents import Contents, Document
from headrace.definitions.factory import Factory
from headrace.expressions import is_dynamic
from headrace.values import SECURE_TYPES, Json, JsonObject, member

from .patterns import Span, is_secret_name, may_hold_secret, merged, random_spans, secret_spans

type Path = tuple[str | int, ...]

_DECLARATIONS = ("parameters", "variables", "globalparameters")
_NAME_KEYS = ("name", "Name", "key", "Key", "variableName")
_DESCRIPTIVE = ("type", "description", "metadata", "variablename", "libraryname")
_ABOUT_COLUMNS = ("translator", "schema", "structure", "paginationrules")
# ADF types these as secrets, though elsewhere they are ordinary names.
_SECRET_PROPERTIES = ("clientkey", "consumerkey", "licensekey", "credential", "authheaders")
_INPUTS = (
    *("url", "body", "requestbody", "text", "query", "sqlreaderquery", "precopyscript"),
    *("value", "parameters", "baseparameters", "storedprocedureparameters"),
)
_PUBLIC_HEADER = re.compile(r"accept.*|content-.*|user-agent|prefer|.*version|x-ms-blob-type")
_URL_PATH = re.compile(r"\s*https?://[^/?]+[/?](.+)", re.DOTALL)
_PUBLIC_PATHS = re.compile(r"\s*https://([\w-]+\.vault|management|login|graph)\.(azure|microsoft)")
_NO_SECRET = re.compile(r"(?i)\s*(\**|true|false|bearer|basic|token|\{\{secrets/.*\}\})\s*")
_CALL = re.compile(r"@\s*\w+\(|\[\w+\(.*\]$", re.DOTALL)  # ADF's expressions, and ARM's.
_INTERPOLATED = re.compile(r"@\{(?:[^'}]|'[^']*+')*+\}?")
_LITERAL = re.compile(r"(activity\(|variables\(|parameters\(|(?<!^)\[)?'((?:[^']|'')*+)'")
_READ = re.compile(
    r"(?i)(?:(globalParameters|libraryVariables)|parameters|variables|linkedService\(\)|dataset\(\))"
    r"(?:\??\.(\w+)|\??[(\[]'([^']+)')"
)
_CODE = "\x01"
_DEEPEST_CALL = 5
# What a value is inside, as bits. An enum's Flag would triple the time of a search.
_NOTHING, _SECRET, _SECURE_TYPE, _SECURE_ACTIVITY, _INPUT = 0, 1, 2, 4, 8


@dataclass(frozen=True, slots=True)
class Secret:
    """A text or number in a definition that is a secret, or holds some."""

    path: Path
    text: str
    spans: list[Span]
    """The parts that are credentials."""
    private: bool = False
    """The rest isn't logged either: it is a connection string, or a secure activity's input."""

    @property
    def parts(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]


@dataclass(slots=True)
class Found:
    """The secrets in one definition."""

    secrets: list[Secret] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """Its parameters and variables that are secure or end up in a secret, in lower case."""
    settings: set[str] = field(default_factory=set)
    """The global parameters that end up in one."""


class Finder:
    """Finds secrets in a factory, where one definition may pass them to another."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._named: dict[str, list[Document]] = defaultdict(list)
        self._found: dict[int, Found] = {}
        for document in contents.documents:
            self._named[document.name.casefold()].append(document)

    def in_document(self, document: Document, depth: int = 0) -> Found:
        if not any(document is own for own in self._named.get(document.name.casefold(), ())):
            return self.in_json(document.properties, depth)
        if id(document) not in self._found:
            self._found[id(document)] = self.in_json(document.properties, depth)
        return self._found[id(document)]

    def in_json(self, value: Json, depth: int = 0, *, secure_input: bool = False) -> Found:
        names, settings = set[str](), set[str]()
        while True:  # A parameter may be declared before the use that shows it to be a secret.
            search = _Search(self, depth, Found(names=set(names), settings=set(settings)))
            search.walk(value, (), _SECURE_ACTIVITY if secure_input else _NOTHING)
            found = search.found
            if (found.names, found.settings) == (names, settings):
                return found
            names, settings = found.names, found.settings

    def in_settings(self, settings: JsonObject) -> list[Secret]:
        """In global parameters. Each path starts with the parameter's name."""
        documents = self._contents.documents if settings else ()
        read = {name for document in documents for name in self.in_document(document).settings}
        search = _Search(self, 0, Found())
        for name, value in settings.items():
            is_secret = name.casefold() in read or is_secret_name(name)
            search.walk(value, (name,), _SECRET if is_secret else _NOTHING)
        return search.found.secrets

    def secret_parameters(self, name: Json, depth: int) -> set[str]:
        called = self._named.get(str(name).casefold(), ()) if depth < _DEEPEST_CALL else ()
        return {each for document in called for each in self.in_document(document, depth + 1).names}


@lru_cache(maxsize=16)
def finder_for(factory: Factory) -> Finder:
    return Finder(factory.contents)


def at(value: Json, path: Path) -> Json:
    return reduce(getitem, path, value)


def replaced(value: Json, changes: Mapping[Path, Json], path: Path = ()) -> Json:
    """A copy of `value`, with other values at these paths."""
    if path in changes:
        return changes[path]
    if isinstance(value, list):
        return [replaced(item, changes, (*path, n)) for n, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: replaced(item, changes, (*path, key)) for key, item in value.items()}
    return value


@lru_cache(maxsize=64)
def reads_secret_member(definition: str) -> bool:
    """Whether any expression in this JSON text reads a member such as `item().password`."""
    return any(map(is_secret_name, set(re.findall(r"(?:\.|\[')([\w-]+)", definition))))


def is_named_as_secret(pair: JsonObject) -> bool:
    """Whether this is `{"name": "password", "value": …}`, or the like."""
    return any(is_secret_name(str(pair[key])) for key in _NAME_KEYS if key in pair)


@dataclass(slots=True)
class _Search:
    finder: Finder
    depth: int
    found: Found

    def walk(self, value: Json, path: Path, inside: int) -> None:
        if isinstance(value, str):
            if inside & ~_INPUT or may_hold_secret(value) or path[-1:] == ("connectionString",):
                self._text(value, path, inside)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                is_argument = index and _is_secret_option(value[index - 1], item)
                self.walk(item, (*path, index), inside | _SECRET if is_argument else inside)
        elif isinstance(value, dict):
            self._object(value, path, inside)
        elif inside and type(value) is int and _is_secret_number(path, inside):
            self.found.secrets.append(Secret(path, str(value), [(0, len(str(value)))]))

    def _object(self, holder: JsonObject, path: Path, inside: int) -> None:
        fields = {key.lower(): item for key, item in holder.items()}
        kind, owner = str(fields.get("type")).lower(), str(path[-1]).lower() if path else ""
        if kind == "azurekeyvaultsecret" or "referencename" in fields:
            inside &= _SECURE_ACTIVITY
        elif kind in SECURE_TYPES:
            inside |= _SECRET | _SECURE_TYPE
        for key, item in holder.items():
            name, within = key.strip().lower(), inside
            if name == "globalparameters" and isinstance(item, dict):
                self.found.names.update(self.found.settings)  # A template holds both.
            if name in _DECLARATIONS and isinstance(item, dict):
                self._parameters(fields, item, (*path, key), inside | _INPUT)
                continue
            if name in _ABOUT_COLUMNS and isinstance(item, dict | list) and not inside:
                continue
            if name in _DESCRIPTIVE and (kind != "none" or name == "type"):
                within = _NOTHING
            elif name == "typeproperties":
                is_secure = str(member(fields.get("policy"), "secureInput")).lower() == "true"
                within = _SECURE_ACTIVITY if is_secure else _NOTHING
                if kind == "azuresearch" and isinstance(item, dict):
                    self.walk(item.get("key"), (*path, key, "key"), _SECRET)
                    item = {other: item[other] for other in item if other != "key"}
            elif self._is_secret(holder, key, owner, inside):
                within |= _SECRET
            elif name in _INPUTS:
                within |= _INPUT
            self.walk(item, (*path, key), within)

    def _is_secret(self, holder: JsonObject, key: str, owner: str, inside: int) -> bool:
        name = key.strip().lower()
        if name == "value":
            variable = str(holder.get("variableName")).casefold()
            return is_named_as_secret(holder) or variable in self.found.names
        is_header = owner in ("headers", "additionalheaders") and not _PUBLIC_HEADER.fullmatch(name)
        if is_header and inside & _SECURE_ACTIVITY and not is_dynamic(holder[key]):
            return True
        return is_secret_name(key) or (owner == "typeproperties" and name in _SECRET_PROPERTIES)

    def _parameters(self, holder: JsonObject, given: JsonObject, path: Path, inside: int) -> None:
        """Those that a definition declares, or that it passes to another."""
        reference = holder.get("pipeline") or holder.get("pipelinereference") or holder
        called = member(reference, "referenceName")
        names = self.found.names
        if called and given:
            names = self.finder.secret_parameters(called, self.depth)
        for name, value in given.items():
            if not called and str(member(value, "type")).lower() in SECURE_TYPES:
                names.add(name.casefold())
            is_secret = name.casefold() in names or is_secret_name(name)
            self.walk(value, (*path, name), inside | _SECRET if is_secret else inside)

    def _text(self, text: str, path: Path, inside: int) -> None:
        literal = _without_code(text)
        # ADF Studio types a connection string or URL as secure, whatever its parameters are for.
        is_composed = literal != text and re.search(f"[=/]{_CODE}|://", literal)
        is_whole = inside & _SECRET and not is_composed
        spans = [(0, len(text))] if is_whole else secret_spans(literal)
        key = str(path[-1]).lower() if path else ""
        private = key == "connectionstring"
        if inside & _SECURE_ACTIVITY and key != "referencename":
            spans += random_spans(literal)
            if literal == text:
                private |= bool(inside & _INPUT)
                if key == "url" and (url := _URL_PATH.match(text)):
                    private = not _PUBLIC_PATHS.match(text)
                    spans += [url.span(1)] if private else []
        if literal != text:
            spans = list(self._apart_from_code(merged(spans), text, literal))
        spans = [span for span in merged(spans) if not _NO_SECRET.fullmatch(text, *span)]
        if spans or (private and text):
            self.found.secrets.append(Secret(path, text, spans, private))

    def _apart_from_code(self, spans: list[Span], text: str, literal: str) -> Iterator[Span]:
        """An expression is no secret, but what it alone reads to make one is."""
        for start, end in spans:
            if len(reads := _READ.findall(text, start, end)) == 1:
                is_setting, dotted, quoted = reads[0]
                names = self.found.settings if is_setting else self.found.names
                names.add((dotted or quoted).casefold())
            pieces = re.compile(f"[^{_CODE}]{{4,}}").finditer(literal, start, end)
            yield from (piece.span() for piece in pieces)


def _is_secret_option(option: Json, argument: Json) -> bool:
    """As in a program's arguments, `["--password", "…"]`."""
    is_option = isinstance(option, str) and option.startswith("--") and is_secret_name(option)
    return is_option and not str(argument).startswith("--")


def _is_secret_number(path: Path, inside: int) -> bool:
    """Under most names, such as AccountKey, a number is a row's id."""
    return bool(inside & (_SECRET if "password" in str(path).lower() else _SECURE_TYPE))


def _without_code(text: str) -> str:
    """`text` at the same length, with only the literal text of its expressions left."""

    def literals(code: str) -> str:
        kept = list(_CODE * len(code))
        for found in _LITERAL.finditer(code):
            if not found[1]:
                kept[found.start(2) : found.end(2)] = found[2]
        return "".join(kept)

    if _CALL.match(text):
        return literals(text)
    return _INTERPOLATED.sub(lambda found: literals(found[0]), text) if "@{" in text else text

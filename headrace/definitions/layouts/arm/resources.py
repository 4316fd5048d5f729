"""Turns a template's resources into documents, and decides what each missing value means."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from headrace.errors import Problem, Where
from headrace.expressions import to_text
from headrace.values import Json, JsonObject, member

from ...documents import UNKNOWN, Contents, Document, Kind
from ...references import objects_in
from ...shapes import near_misses
from ..git import kind_of
from ..settings import Settings
from ..stand_ins import StandIns
from .expressions import Template, Unknown, is_expression

_PROVIDERS = ("microsoft.datafactory/factories", "microsoft.synapse/workspaces")
_NAMING_KEYS = ("referencename", "connection", "artifactid")
_STRUCTURE_KEYS = ("type", "name", "parameters", "typeproperties")
_SCALAR_TYPES = ("string", "securestring", "int", "bool")
_DROP = object()


@dataclass
class Deployment:
    name: str | None = None
    documents: list[Document] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)
    open_names: set[str] = field(default_factory=set)
    """Names that parameters supply, of linked services that the factory is taken to have."""

    def read(self, body: Json, given: JsonObject, where: Where) -> None:
        values, names = Template(body, given), Template(body, given, names_unknowns=True)
        with suppress(Unknown):
            self.name = self.name or to_text(values.value("[parameters('factoryName')]"))
        _Reading(self, values, names).resources(body, where)

    def contents(self, fallback_name: str) -> Contents:
        stand_ins = StandIns(self.documents)
        for document in self.documents if self.open_names else ():
            stand_ins.adopt(document, self.open_names.__contains__)
        documents = self.documents + stand_ins.documents()
        return self.settings.contents(self.name or fallback_name, documents)


@dataclass
class _Reading:
    deployment: Deployment
    values: Template
    names: Template

    def resources(self, holder: Json, where: Where, parent: str = "") -> None:
        for resource, place in _listed(holder, where):
            spelled = str(member(resource, "type")).lower()
            owner, _, own = (spelled if "." in spelled else f"{parent}/{spelled}").rpartition("/")
            if self._known(member(resource, "condition")) is False:
                continue
            if spelled in _PROVIDERS:
                self._factory(resource, place)
                self.resources(resource, place, spelled)
            elif spelled == "microsoft.resources/deployments":
                self._nested(member(resource, "properties"), place / "properties")
            elif owner in (*_PROVIDERS, "") and own == "globalparameters":
                self._global_parameters(member(resource, "properties"), place / "properties")
            elif owner in (*_PROVIDERS, "") and (kind := kind_of(own)):
                self.deployment.documents.append(self._document(kind, resource, place))

    def _known(self, written: Json) -> Json:
        try:
            return self.values.value(written)
        except Unknown:
            return None

    def _factory(self, resource: JsonObject, where: Where) -> None:
        if name := self._known(member(resource, "name")):
            self.deployment.name = to_text(name)
        declared = member(member(resource, "properties"), "globalParameters")
        self._global_parameters(declared, where / "properties" / "globalParameters")

    def _global_parameters(self, declared: Json, where: Where) -> None:
        settings = self.deployment.settings
        if is_expression(declared):
            settings.declare(self._known(declared), where)
            return
        for name, spec in declared.items() if isinstance(declared, dict) else ():
            try:
                settings.declare({name: self.values.value(spec)}, where)
            except Unknown as unknown:
                settings.unsettled[name] = (
                    f"The global parameter '{name}' isn't known. {unknown} Add a parameters file"
                )

    def _nested(self, properties: Json, where: Where) -> None:
        """Bicep compiles each module to one of these."""
        body, where = member(properties, "template"), where / "template"
        scope = member(member(properties, "expressionEvaluationOptions"), "scope")
        if str(scope).lower() != "inner":
            self.resources(body, where)
            return
        passed = member(properties, "parameters")
        specs = passed.items() if isinstance(passed, dict) else ()
        given = {name: member(self._known(spec), "value") for name, spec in specs}
        self.deployment.read(body, given, where)

    def _document(self, kind: Kind, resource: JsonObject, where: Where) -> Document:
        try:
            name = to_text(self.names.value(member(resource, "name"))).rpartition("/")[2]
        except Unknown as unknown:
            return Document(kind, where.path, where.file, path=where.path, fault=str(unknown))
        filling, inside = _Filling(self, kind), where / "properties"
        properties = filling.value(member(resource, "properties"), inside, "type")
        fault = None
        if member(resource, "copy"):
            fault = "A template's `copy` loop isn't supported."
        elif not isinstance(properties, dict):
            slips = "".join(f" {s.message}" for s in near_misses(resource, ("properties",), where))
            fault = filling.first_cause or f"It needs a 'properties' object.{slips}"
        elif kind == "trigger":  # No validation stands before its use.
            fault = filling.first_cause
        if fault:
            return Document(kind, name, where.file, path=where.path, fault=fault)
        lacks = f"the template gives no {', '.join(filling.left_out)}" if filling.left_out else None
        return Document(
            kind,
            name,
            where.file,
            properties,
            inside.path,
            gaps=filling.gaps,
            blanks=filling.blanks,
            lacks=lacks,
        )


@dataclass
class _Filling:
    """Evaluates one resource's properties."""

    reading: _Reading
    kind: Kind
    gaps: list[Problem] = field(default_factory=list)
    blanks: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    first_cause: str | None = None

    def value(self, written: Json, where: Where, key: str) -> Json:
        if isinstance(written, list):
            return [self._part(item, where, index, "") for index, item in enumerate(written)]
        if isinstance(written, dict):
            filled = {k: self._part(item, where, k, k.lower()) for k, item in written.items()}
            if filled.get("value") is _DROP:  # Of a SecureString.
                return _DROP
            return {_unescaped(k): item for k, item in filled.items() if item is not _DROP}
        try:
            if key not in _NAMING_KEYS:
                return self.reading.values.value(written)
            name = self.reading.names.value(written)
        except Unknown as unknown:
            return self._missing(unknown, written, where, key)
        if is_expression(written) and isinstance(name, str):
            self.reading.deployment.open_names.add(name)
        return name

    def _part(self, written: Json, where: Where, step: str | int, key: str) -> Json:
        plain = not isinstance(written, dict | list) and not is_expression(written)
        return written if plain else self.value(written, where / step, key)

    def _missing(self, unknown: Unknown, written: str, where: Where, key: str) -> Json:
        name = unknown.parameter
        is_setting = self.kind == "linkedService" and key not in ("", *_STRUCTURE_KEYS)
        if is_setting:
            self.left_out.append(where.path.removesuffix(".value").rpartition(".")[2])
            return _DROP
        if name and key == "defaultvalue":
            return _DROP
        declared = str(member(self.reading.values.declaration(name or ""), "type")).lower()
        is_whole = written.lower() == f"[parameters('{name}')]".lower()
        is_value = declared in _SCALAR_TYPES and key not in _STRUCTURE_KEYS
        if name and is_whole and is_value and self.kind in ("pipeline", "dataset"):
            # A missing value, like any other: it can still be given before a run.
            self.reading.deployment.settings.unsettled[name] = f"{unknown} Add a parameters file"
            return f"@pipeline().globalParameters['{name}']"
        fix = " Give it one in a parameters file beside the template." if name else ""
        self.first_cause = self.first_cause or f"{unknown}{fix}"
        if name:
            self.blanks[where.path] = name
        else:
            self.gaps.append(Problem(where, str(unknown)))
        # An empty object lets the rest of the definition be read and checked.
        return {} if key in ("parameters", "typeproperties") else UNKNOWN


def _unescaped(key: str) -> str:
    return key[1:] if is_expression(key) and key[1] == "[" else key


def _listed(holder: Json, where: Where) -> Iterator[tuple[JsonObject, Where]]:
    yield from objects_in(holder, "resources", where)
    if isinstance(by_symbol := member(holder, "resources"), dict):
        for symbol, resource in by_symbol.items():
            if isinstance(resource, dict) and not member(resource, "existing"):
                yield resource, where / "resources" / symbol

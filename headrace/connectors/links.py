"""Opens linked services: for real where that is permitted, else as the sandbox's stand-ins."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import msgspec

from headrace.config import FILE_NAME, Config, is_from_environment, setting_value
from headrace.definitions.factory import Factory
from headrace.definitions.model import Reference
from headrace.definitions.resources import ResourceScope
from headrace.definitions.shapes import is_secret_reference, read
from headrace.errors import DefinitionError, HeadraceError, Where
from headrace.sandbox import Sandbox
from headrace.secrets.redaction import Redactor
from headrace.values import Json, JsonObject, find_name, member

from . import connector_for
from .base import Access, Connector, DatabaseConnector, Identity, StoreConnector
from .bindings import bind_service
from .databases import Database
from .identity import PlaceholderIdentity
from .key_vault import KeyVault, MissingSecret, SecretReference
from .reach import Reach, is_loopback
from .stores import FileStore


class Links:
    """Holds a process's open stores, databases and vaults."""

    def __init__(
        self, config: Config, reach: Reach, sandbox: Sandbox | None, identity: Identity
    ) -> None:
        self.config = config
        self.reach = reach
        self.sandbox = sandbox
        self.redactor = Redactor()
        self._identity = identity
        self._open: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def identity(self, service: str | None, hosts: list[str] | None) -> Identity:
        return self._identity if self.reach.permits(service, hosts) else PlaceholderIdentity()

    def kept[T](self, key: Hashable, open_it: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._open:
                self._open[key] = open_it()
            return cast(T, self._open[key])

    def sandbox_secret(self, name: str) -> str:
        if (key := find_name(name, self.config.secrets)) is None:
            raise MissingSecret(
                f"The sandbox has no secret '{name}'. Add it under [secrets] in {FILE_NAME}."
            )
        return str(setting_value(self.config.secrets[key]))

    def close(self) -> None:
        with self._lock:
            for opened in self._open.values():
                getattr(opened, "close", lambda: None)()
            self._open.clear()


@dataclass(frozen=True, slots=True)
class Linker:
    """Resolves references for one run, against the definitions that it pinned."""

    links: Links
    factory: Factory
    scope: ResourceScope
    run_id: str = ""

    def link(self, reference: Reference) -> ServiceLink:
        return ServiceLink(self, reference)

    def named(self, service: str, parameters: JsonObject) -> ServiceLink:
        return self.link(Reference(reference_name=service, parameters=parameters))

    def secret(self, value: Json, where: Where) -> Json:
        """`value`, or the secret that it refers to."""
        if is_secret_reference(value):
            secret = self._from_vault(read(SecretReference, value, where))
        elif member(value, "type") == "SecureString":
            secret = member(value, "value")
        else:
            return value
        self.links.redactor.learn(str(secret))
        return secret

    def _from_vault(self, reference: SecretReference) -> str:
        vault = self.link(reference.store)
        if not vault.is_real:
            return self.links.sandbox_secret(reference.secret_name)
        opened = vault.opened(KeyVault, lambda settings, access: settings.open(access))
        return opened.secret(reference.secret_name, reference.secret_version, self.run_id)


class ServiceLink:
    def __init__(self, linker: Linker, reference: Reference) -> None:
        self._linker = linker
        self._links = linker.links
        defined = linker.factory.linked_service(reference.reference_name)
        if defined.named_by and (name := member(reference.parameters, defined.named_by)):
            defined = replace(defined, name=str(name))
        self._bound = bind_service(defined, linker.links.config)
        self._service = linker.scope.linked_service(self._bound.service, reference.parameters)
        self.name = defined.name
        self.connector = connector_for(self._service.type)

    @cached_property
    def is_real(self) -> bool:
        """False where the sandbox stands in."""
        if self._links.reach.permits(self.name):
            return True
        try:
            hosts = self.shown(self.connector).hosts()
        except DefinitionError:
            hosts = None
        if hosts is None and self._bound.rebound:
            hosts = self._hosts_behind_secrets()
        on_loopback = bool(hosts) and all(map(is_loopback, hosts or ()))
        return (self._bound.rebound and on_loopback) or self._links.reach.permits(None, hosts)

    def shown[C: Connector](self, expected: type[C]) -> C:
        """The properties that need no secret to be read."""
        return self._read(expected, _without_secrets(self._service.properties))

    def resolved[C: Connector](self, expected: type[C]) -> C:
        self._require_binding()
        return self._read_with_secrets(expected)

    def readable[C: Connector](self, expected: type[C]) -> C:
        """With the secrets, if the service is real. Unlike `resolved`, it needs no binding."""
        return self._read_with_secrets(expected) if self.is_real else self.shown(expected)

    def store(self) -> FileStore:
        if self.is_real:
            return self.opened(StoreConnector, lambda settings, access: settings.open(access))
        folder = self._stand_in(StoreConnector)
        key = (folder, self._service.type, msgspec.json.encode(self._service.properties))
        return self._links.kept(key, lambda: self.shown(StoreConnector).stand_in(folder))

    def database(self) -> Database:
        if self.is_real:
            return self.opened(DatabaseConnector, lambda settings, access: settings.open(access))
        from headrace.sandbox.database import SandboxDatabase

        file = self._stand_in(DatabaseConnector)
        storage = self._links.sandbox.storage if self._links.sandbox else None
        return self._links.kept(file, lambda: SandboxDatabase(file, self.name, storage))

    def landing(self) -> str:
        """Where this linked service's data goes, for people to read."""
        if self.is_real:
            self._require_binding()
            return "the real service"
        if self.connector.kind == "endpoint":
            return (
                f"[secrets] in {FILE_NAME}"
                if self.connector is KeyVault
                else "mocks, or the outbox"
            )
        return str(self._stand_in(self.connector))

    def opened[C: Connector, T](self, expected: type[C], open_it: Callable[[C, Access], T]) -> T:
        settings = self.resolved(expected)
        access = Access(self.name, self._links.identity(self.name, settings.hosts()))
        key = (self.name, self._service.type, msgspec.json.encode(self._with_secrets))
        return self._links.kept(key, lambda: open_it(settings, access))

    @cached_property
    def _with_secrets(self) -> JsonObject:
        def resolve(value: Json, where: Where) -> Json:
            if self._bound.rebound and is_from_environment(value):
                self._links.redactor.learn(value := setting_value(value))
            value = self._linker.secret(value, where)
            if isinstance(value, list):
                return [resolve(item, where / index) for index, item in enumerate(value)]
            if not isinstance(value, dict):
                return value
            return {key: resolve(item, where / key) for key, item in value.items()}

        properties: JsonObject = resolve(self._service.properties, self._service.where)
        self._links.redactor.learn_from(properties)
        return properties

    def _require_binding(self) -> None:
        if self._service.lacks and not self._bound.rebound:
            raise HeadraceError(
                f"The linked service '{self.name}' can't connect, as {self._service.lacks}. "
                f'Give its properties under [linkedServices."{self.name}"] in {FILE_NAME}.'
            )

    def _hosts_behind_secrets(self) -> list[str] | None:
        try:
            return self.resolved(self.connector).hosts()
        except MissingSecret:
            return None

    def _stand_in(self, expected: type[Connector]) -> Path:
        sandbox = self._links.sandbox
        assert sandbox is not None, "only a sandboxed process has stand-ins"
        name = self._bound.sandbox_name or self.shown(expected).sandbox_name() or self.name
        return sandbox.storage(name) if expected.kind == "store" else sandbox.database(name)

    def _read_with_secrets[C: Connector](self, expected: type[C]) -> C:
        properties = self._with_secrets
        try:
            return self._read(expected, properties)
        except DefinitionError:
            # It quotes a value, cut or escaped, which would get past the redactor. So fail anew.
            self._read(expected, self._links.redactor.redact(properties))
            raise

    def _read[C: Connector](self, expected: type[C], properties: JsonObject) -> C:
        if not issubclass(self.connector, expected):
            wanted = {"store": "a file store", "database": "a database"}.get(expected.kind)
            raise HeadraceError(
                f"The linked service '{self.name}' has the type {self._service.type}, "
                f"but {wanted or expected.__name__} is needed here."
            )
        return read(self.connector, properties, self._service.where)


def _without_secrets(properties: JsonObject) -> JsonObject:
    return {
        key: _without_secrets(value) if isinstance(value, dict) else value
        for key, value in properties.items()
        if not (is_secret_reference(value) or is_from_environment(value))
    }

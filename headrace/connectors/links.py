"""Opens linked services: for real where that is permitted, else as the sandbox's stand-ins."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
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
from headrace.sandbox.stand_ins import StandInNames, StandInRequest
from headrace.secrets.redaction import Redactor
from headrace.values import Json, JsonObject, find_name, member

from . import connector_for
from .addresses import SERVER_PROPERTIES
from .base import Access, Connector, DatabaseConnector, Identity, StoreConnector
from .bindings import UnusableBinding, bind_service
from .databases import Database
from .identity import PlaceholderIdentity
from .key_vault import KeyVault, MissingSecret, SecretReference
from .reach import NoteTouch, Reach, are_loopback, outside_a_run
from .service_address import address_of, is_hidden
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
        self.seed: Callable[[ServiceLink, Path], None] = lambda link, stand_in: None
        """Fills a stand-in before it is used."""
        self._identity = identity
        self._open: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    @cached_property
    def stand_ins(self) -> StandInNames:
        assert self.sandbox is not None, "only a sandboxed process has stand-ins"
        return StandInNames(self.sandbox)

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
    note_touch: NoteTouch = outside_a_run
    seeds: bool = True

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
            vault.refuse_unusable_binding()
            self.note_touch("stand_ins", vault.name)
            return self.links.sandbox_secret(reference.secret_name)
        opened = vault.opened(KeyVault, lambda settings, access: settings.open(access))
        return opened.secret(reference.secret_name, reference.secret_version, self.run_id)


class ServiceLink:
    def __init__(self, linker: Linker, reference: Reference) -> None:
        self._linker = linker
        self._links = linker.links
        self._reference = reference
        self.definition = defined = linker.factory.linked_service(reference.reference_name)
        if defined.named_by and (name := member(reference.parameters, defined.named_by)):
            defined = replace(defined, name=str(name))
        self.binding = bind_service(defined, linker.links.config)
        self._service = linker.scope.linked_service(self.binding.service, reference.parameters)
        self.name = defined.name
        self.connector = connector_for(self._service.type)

    @cached_property
    def is_real(self) -> bool:
        """False where the sandbox stands in."""
        if self._links.reach.permits(self.name):
            return True
        hosts = self._hosts
        return (self.binding.rebound and are_loopback(hosts)) or self._links.reach.permits(
            None, hosts
        )

    def unused_binding(self) -> UnusableBinding | None:
        """Why the sandbox stands in, although headrace.toml gives this service an address."""
        if not self.binding.servers or self.is_real:
            return None
        if hosts := self._hosts:
            elsewhere = f"it leads to {', '.join(hosts)}, which isn't loopback."
            cause = elsewhere if all(hosts) else "it isn't a URL such as http://localhost:8000."
        elif fault := self._address_fault:
            cause = f"it can't be read. {fault}"
        else:
            cause = "it doesn't show that it stays on this machine."
        return UnusableBinding(
            f"The address that {FILE_NAME} gives '{self.name}' isn't used, as "
            f"{self._links.redactor.redact(cause)} Correct it, or use it with --allow {self.name}."
        )

    def refuse_unusable_binding(self) -> None:
        """Only an address that may be meant for `--live` is passed over in silence."""
        if unused := self.unused_binding():
            is_mocked = self.connector.kind == "endpoint" and self.connector is not KeyVault
            is_for_sandbox = self.binding.sandbox_only and not is_mocked
            is_mistyped = self._address_fault and not isinstance(self._address_fault, MissingSecret)
            if is_for_sandbox or is_mistyped or self.binding.resembles_loopback(self._hosts or ()):
                raise unused

    def shown[C: Connector](self, expected: type[C]) -> C:
        """The properties that need no secret to be read."""
        settings = self._shown(expected)
        self.refuse_unusable_binding()
        return settings

    def resolved[C: Connector](self, expected: type[C]) -> C:
        self._require_binding()
        return self._read_with_secrets(expected)

    def readable[C: Connector](self, expected: type[C]) -> C:
        """With the secrets, if the service is real. Unlike `resolved`, it needs no binding."""
        return self._read_with_secrets(expected) if self.is_real else self.shown(expected)

    def store(self) -> FileStore:
        if self.is_real:
            return self.opened(StoreConnector, lambda settings, access: settings.open(access))
        folder = self._seeded(StoreConnector)
        key = (folder, self._service.type, msgspec.json.encode(self._service.properties))
        return self._links.kept(key, lambda: self._shown(StoreConnector).stand_in(folder))

    def database(self) -> Database:
        if self.is_real:
            return self.opened(DatabaseConnector, lambda settings, access: settings.open(access))
        from headrace.sandbox.database import SandboxDatabase

        file, storage = self._seeded(DatabaseConnector), self._links.stand_ins.storage_account
        return self._links.kept(file, lambda: SandboxDatabase(file, self.name, storage))

    def stand_in(self, *, claim: bool = True) -> Path:
        """Its folder or file in the sandbox. Unless claimed, another address may take the name."""
        self.refuse_unusable_binding()
        request, names = self.stand_in_request(), self._links.stand_ins
        if self.binding.sandbox_name:
            return self._place(self.binding.sandbox_name)
        return names.claim(request) if claim else names.find(request)

    def stand_in_request(self) -> StandInRequest:
        settings = self._shown(self.connector)
        usual = self._place((name := settings.sandbox_name()) or self.name)
        address = address_of(self._linker, self._service, settings)
        return StandInRequest(self.definition.name, Sandbox.place_of(usual), address, bool(name))

    def without_seed(self) -> ServiceLink:
        return ServiceLink(replace(self._linker, seeds=False), self._reference)

    def landing(self) -> str:
        """Where this linked service's data goes, for people to read."""
        if self.is_real:
            self._require_binding()
            return "the real service"
        if self.connector.kind == "endpoint":
            self.refuse_unusable_binding()
            return (
                f"[secrets] in {FILE_NAME}"
                if self.connector is KeyVault
                else "mocks, or the outbox"
            )
        return str(self.stand_in(claim=False))

    def opened[C: Connector, T](self, expected: type[C], open_it: Callable[[C, Access], T]) -> T:
        settings = self.resolved(expected)
        self._linker.note_touch("real", self.name)
        access = Access(self.name, self._links.identity(self.name, settings.hosts()))
        key = (self.name, self._service.type, msgspec.json.encode(self._with_secrets))
        return self._links.kept(key, lambda: open_it(settings, access))

    @cached_property
    def _with_secrets(self) -> JsonObject:
        def resolve(value: Json, where: Where) -> Json:
            if self.binding.rebound and is_from_environment(value):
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
        if self._service.lacks and not self.binding.rebound:
            raise HeadraceError(
                f"The linked service '{self.name}' can't connect, as {self._service.lacks}. "
                f'Give its properties under [linkedServices."{self.name}"] in {FILE_NAME}.'
            )

    @cached_property
    def _hosts(self) -> list[str] | None:
        """For a binding, these may come from the environment or from [secrets]."""
        with suppress(DefinitionError):
            hosts = self._shown(self.connector).hosts()
            in_secret = any(
                is_hidden(member(self._service.properties, k)) for k in SERVER_PROPERTIES
            )
            if not self.binding.rebound or (hosts is not None and not in_secret):
                return hosts
        with suppress(MissingSecret):
            return self.resolved(self.connector).hosts() if self.binding.rebound else None
        return None

    @cached_property
    def _address_fault(self) -> HeadraceError | None:
        try:
            if self._hosts is None:
                self.resolved(self.connector).check_address()
        except HeadraceError as error:
            return error
        return None

    def _shown[C: Connector](self, expected: type[C]) -> C:
        return self._read(expected, _without_secrets(self._service.properties))

    def _seeded(self, expected: type[Connector]) -> Path:
        self._require_kind(expected)
        stand_in = self.stand_in()
        self._linker.note_touch("stand_ins", self.name)
        if self._linker.seeds:
            self._links.seed(self, stand_in)
        return stand_in

    def _place(self, name: str) -> Path:
        sandbox = self._links.sandbox
        assert sandbox is not None, "only a sandboxed process has stand-ins"
        return sandbox.storage(name) if self.connector.kind == "store" else sandbox.database(name)

    def _read_with_secrets[C: Connector](self, expected: type[C]) -> C:
        properties = self._with_secrets
        try:
            return self._read(expected, properties)
        except DefinitionError:
            # It quotes a value, cut or escaped, which would get past the redactor. So fail anew.
            self._read(expected, self._links.redactor.redact(properties))
            raise

    def _read[C: Connector](self, expected: type[C], properties: JsonObject) -> C:
        self._require_kind(expected)
        return cast(C, read(self.connector, properties, self._service.where))

    def _require_kind(self, expected: type[Connector]) -> None:
        if not issubclass(self.connector, expected):
            wanted = {"store": "a file store", "database": "a database"}.get(expected.kind)
            raise HeadraceError(
                f"The linked service '{self.name}' has the type {self._service.type}, "
                f"but {wanted or expected.__name__} is needed here."
            )


def _without_secrets(properties: JsonObject) -> JsonObject:
    return {
        key: _without_secrets(value) if isinstance(value, dict) else value
        for key, value in properties.items()
        if not is_hidden(value)
    }

"""What every function of a host shares. Only the parts passed in differ between hosts."""

import threading
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import Protocol

from headrace.config import Config
from headrace.connectors.links import Linker, Links
from headrace.connectors.reach import TouchKind
from headrace.connectors.web import Web
from headrace.definitions.documents import Contents, Kind
from headrace.definitions.factory import Factory
from headrace.definitions.resources import ResourceScope
from headrace.errors import Problem
from headrace.secrets.sealing import seal, unseal_documents
from headrace.validation import Verdict
from headrace.values import JsonObject

from .attempts import Supervisor
from .claims import Claims
from .linking import validator_for
from .log import RunLog
from .messages import Ambient, Payload
from .records import ActivityRun, changed
from .storage.shelf import digest
from .system import global_parameters
from .touched import note_touch


class Engine(Protocol):
    """The host's Durable Task client and clock."""

    def now(self) -> datetime: ...

    def start(self, orchestrator: str, instance_id: str, payload: Payload) -> None: ...

    def signal(self, instance_id: str, event: str) -> None:
        """Raise an event, unless the instance is gone."""

    def is_running(self, instance_id: str) -> bool: ...

    def forget(self, instance_id: str) -> None:
        """See that the instance's history is purged once it has ended."""

    def purge(self, instance_id: str) -> bool:
        """Purge it now. False if it hasn't ended yet."""

    def purge_ended(self, created_before: datetime) -> None:
        """Purge whatever `forget` has left, such as its own instances."""

    def callback_url(self) -> str:
        """The address at which others reach this host's HTTP API."""


def realm_of(links: Links, factory: Factory) -> str:
    """A sandbox folder may serve several factories, live or not. Each has its own triggers,
    queues, alerts and idempotency keys."""
    mode = "live" if links.reach.live else "sandbox"
    return f"{mode}-{digest(factory.name.casefold())[:12]}" if links.sandbox else mode


class Runtime:
    def __init__(
        self,
        factory: Factory,
        links: Links,
        log: RunLog,
        claims: Claims,
        engine: Engine,
        host_id: str | None = None,
    ) -> None:
        self.factory = factory
        """The current definitions. A run in progress uses those that it pinned."""
        self.edition = 0
        """How often they have been replaced."""
        self.links = links
        self.config = links.config
        self.log = log
        self.claims = claims
        self.engine = engine
        self.host_id = host_id
        self.realm = realm_of(links, factory)
        self.arms_triggers = False
        """Whether a trigger that is defined as Started fires without being asked to."""
        self.public_url: str | None = None
        """Where people reach this host, if it serves them."""
        self.retention_days = 0
        """How long an ended run is kept. 0 is for ever."""
        self.web = Web(links)
        self.supervisor = Supervisor(log, claims, engine.now)
        self._pinned = lru_cache(maxsize=16)(self._read_pinned)
        self._validator = lru_cache(maxsize=16)(partial(validator_for, links))
        self._pin = lru_cache(maxsize=256)(self._write_pinned)
        self._note_touch = lru_cache(maxsize=4096)(self._write_touch)
        self._validating = threading.Lock()

    def verdict(self, factory: Factory, pipeline: str) -> Verdict:
        with self._validating:
            return self._validator(factory, self.config.mocked_activities()).verdict(pipeline)

    def reached(self, factory: Factory, pipeline: str) -> set[tuple[Kind, str]]:
        """Every definition that a run could use, by its kind and its name in lower case."""
        with self._validating:
            return self._validator(factory, self.config.mocked_activities()).reached(pipeline)

    def problems(self, kind: Kind, name: str) -> list[Problem]:
        """In one of the current definitions, and in all that it reaches."""
        with self._validating:
            validator = self._validator(self.factory, self.config.mocked_activities())
            return validator.problems_behind(kind, name)

    def pin(self, factory: Factory, pipeline: str) -> str:
        """Store the definitions that a run reaches. Once a day is enough to keep them stored."""
        today = self.engine.now().replace(hour=0, minute=0, second=0, microsecond=0)
        return self._pin(factory, self.config.mocked_activities(), pipeline, today)

    def with_settings(self) -> Contents:
        """The current definitions, where a pointer to a secret finds it."""
        contents = self.factory.contents
        return changed(contents, global_parameters=global_parameters(contents, self.config))

    def replace_definitions(self, factory: Factory, config: Config) -> None:
        """Runs in progress keep the definitions that they pinned."""
        for name in config.__struct_fields__:  # Every part holds this one object.
            setattr(self.config, name, getattr(config, name))
        self.factory = factory
        self.edition += 1

    def pinned(self, definitions: str) -> tuple[Factory, Factory]:
        """A run's definitions as stored, and with their secrets back in."""
        return self._pinned(definitions, self.factory)

    def linker(self, definitions: str, run_id: str, ambient: Ambient | None) -> Linker:
        values: JsonObject = {"pipeline": ambient.system, "item": ambient.item} if ambient else {}
        scope = ResourceScope(values, self.engine.now)
        note = partial(self._note_touch, run_id)
        return Linker(self.links, self.pinned(definitions)[1], scope, run_id, note)

    def record(self, records: Iterable[ActivityRun], secrets: Collection[str] = ()) -> None:
        self.log.record(self.redacted(record, secrets) for record in records)

    def redacted(self, record: ActivityRun, secrets: Collection[str]) -> ActivityRun:
        message = record.error.message if record.error else None
        parts = [record.input, record.output, message, record.delivered]
        shown = self.links.redactor.redact(parts, secrets)
        if shown == parts:
            return record
        return changed(
            record,
            input=shown[0],
            output=shown[1],
            error=record.error and changed(record.error, message=shown[2]),
            delivered=shown[3],
            masked=record.masked or shown[1] != record.output,
        )

    def _write_touch(self, run_id: str, kind: TouchKind, name: str) -> None:
        note_touch(self.log, run_id, kind, self.links.redactor.redact(name))

    def _write_pinned(
        self, factory: Factory, mocked: frozenset[str], pipeline: str, day: datetime
    ) -> str:
        """Functions may use any linked service, so all of those are pinned too."""
        with self._validating:
            reached = self._validator(factory, mocked).reached(pipeline)
        documents = [
            document
            for document in factory.contents.documents
            if document.kind == "linkedService"
            or (document.kind, document.name.casefold()) in reached
        ]
        sealed = seal(changed(factory.contents, documents=documents))
        return self.log.pin(sealed, day + timedelta(days=1))

    def _read_pinned(self, definitions: str, current: Factory) -> tuple[Factory, Factory]:
        sealed = self.log.pinned(definitions)
        unsealed = unseal_documents(sealed, current.contents)
        return Factory(sealed, current.folder), Factory(unsealed, current.folder)

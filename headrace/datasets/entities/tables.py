"""Where entities are kept: Table Storage itself, or a file of JSON lines in the sandbox."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, cast

import msgspec

from headrace.connectors.table_storage import TableAccount
from headrace.definitions.shapes import read
from headrace.errors import HeadraceError
from headrace.values import JsonObject

from ..base import Use
from .filters import parse_filter
from .settings import TableSettings

if TYPE_CHECKING:
    from azure.data.tables import TableClient, TableEntity

    from headrace.connectors.links import ServiceLink

TYPE = "@odata.type"
"""Follows a property's name, in the key that gives its type."""
_GROUP_ENTITIES, _GROUP_BYTES = 100, 2**20
_REWRITING = threading.Lock()


class NoTable(HeadraceError):
    code = "TableNotFound"

    def __init__(self, place: str) -> None:
        super().__init__(f"There is no table at {place}.")


def open_table(use: Use) -> _Real | _Sandboxed:
    name = read(TableSettings, use.dataset.properties, use.dataset.where).table_name
    if not re.fullmatch("[A-Za-z][A-Za-z0-9]{2,62}", name):
        raise HeadraceError(
            f"'{name}' can't name an Azure table. Use 3 to 63 letters and digits, a letter first."
        )
    if not (link := cast("ServiceLink", use.link)).is_real:
        return _Sandboxed(use, f"{name.lower()}.jsonl")
    return _Real(use, link.opened(TableAccount, TableAccount.client).get_table_client(name))


@dataclass
class _Sandboxed:
    use: Use
    path: str

    def entities(self, query: str) -> Iterator[JsonObject]:
        store, test = self.use.link.store(), parse_filter(query)
        if (file := store.stat(self.path)) is None:
            raise NoTable(store.locate(self.path))
        with store.open(file) as lines:
            try:
                found = (msgspec.json.decode(line, type=dict) for line in lines if line.strip())
                yield from filter(test, found)
            except ValueError as error:
                place = store.locate(self.path)
                raise HeadraceError(f"Each line of {place} must be an object: {error}.") from None

    def upsert(self, entities: Iterable[JsonObject], mode: str) -> None:
        store, now = self.use.link.store(), datetime.now(UTC)
        with _REWRITING:
            kept = {_key(each): each for each in self.entities("")} if store.stat(self.path) else {}
            for entity in entities:
                old = kept.get(_key(entity), {}) if mode == "merge" else {}
                new = {name: value for name, value in entity.items() if not name.endswith(TYPE)}
                kept[_key(entity)] = old | new | {"Timestamp": now}
            with store.create(self.path, self.use.attempt) as file:
                file.write(msgspec.json.Encoder().encode_lines(kept[key] for key in sorted(kept)))
        self.use.attempt.delivered(store.locate(self.path))


@dataclass
class _Real:
    use: Use
    client: TableClient
    written: int = 0

    def entities(self, query: str) -> Iterator[JsonObject]:
        with self._explained():
            found = self.client.query_entities(query) if query else self.client.list_entities()
            yield from map(_plain, found)

    def upsert(self, entities: Iterable[JsonObject], mode: str) -> None:
        from azure.core.exceptions import ResourceExistsError

        with self._explained():
            with suppress(ResourceExistsError):
                self.client.create_table()
            for group in _transactions(entities):
                self.use.attempt.point_of_no_return()
                steps: list[Any] = [("upsert", _on_the_wire(e), {"mode": mode}) for e in group]
                self.client.submit_transaction(steps)
                self.written += len(group)
        self.use.attempt.delivered(self._place)

    @property
    def _place(self) -> str:
        return f"{self.client.url.partition('?')[0]}/{self.client.table_name}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from azure.core.exceptions import AzureError, ResourceNotFoundError

        stays = " The first {:,} rows had been written, and stay written."
        try:
            yield
        except ResourceNotFoundError:
            raise NoTable(self._place) from None
        except AzureError as error:
            cause = str(error.message).partition("\n")[0].rstrip(".")
            note = stays.format(self.written) if self.written else ""
            raise HeadraceError(f"Can't use {self._place}: {cause}.{note}") from None


def _key(entity: JsonObject) -> tuple[str, str]:
    return str(entity.get("PartitionKey", "")), str(entity.get("RowKey", ""))


def _plain(entity: TableEntity) -> JsonObject:
    """The SDK wraps 64-bit integers, and has a class of its own for times."""
    given = {**entity, "Timestamp": entity.metadata["timestamp"]}
    return {
        name: getattr(value, "tables_service_value", None) or getattr(value, "value", value)
        for name, value in given.items()
    }


def _on_the_wire(entity: JsonObject) -> JsonObject:
    return {k: str(v) if entity.get(k + TYPE) == "Edm.Int64" else v for k, v in entity.items()}


def _transactions(entities: Iterable[JsonObject]) -> Iterator[list[JsonObject]]:
    """Each stays in one partition, and holds no key twice."""
    group: dict[tuple[str, str], JsonObject] = {}
    size = 0
    for entity in entities:
        key, is_full = _key(entity), len(group) == _GROUP_ENTITIES or size > _GROUP_BYTES
        if group and (is_full or key in group or key[0] != next(iter(group))[0]):
            yield list(group.values())
            group, size = {}, 0
        group[key], size = entity, size + len(msgspec.json.encode(entity))
    if group:
        yield list(group.values())

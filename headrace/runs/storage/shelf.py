"""Typed values under one prefix of a `Storage`, and the pieces that keys are made of."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec

from headrace.errors import HeadraceError

from . import Storage


@dataclass(frozen=True, slots=True)
class Shelf:
    storage: Storage
    prefix: str

    def get[T](self, key: str, kind: type[T]) -> T | None:
        stored = self.storage.get(self.prefix + key)
        return msgspec.json.decode(stored.value, type=kind) if stored else None

    def add(self, key: str, value: object) -> bool:
        """False if the key is taken."""
        return self.storage.swap(self.prefix + key, msgspec.json.encode(value), None) is not None

    def put(self, values: Mapping[str, object]) -> None:
        self.storage.put({self.prefix + k: msgspec.json.encode(v) for k, v in values.items()})

    def scan[T](self, prefix: str, kind: type[T], start: str = "") -> Iterator[T]:
        for stored in self.storage.scan(self.prefix + prefix, start):
            yield msgspec.json.decode(stored.value, type=kind)

    def edit[T](self, key: str, kind: type[T], empty: T, change: Callable[[T], T]) -> T:
        """`change` is called afresh if another writer gets there first."""
        while True:
            stored = self.storage.get(self.prefix + key)
            before = msgspec.json.decode(stored.value, type=kind) if stored else empty
            after = change(before)
            if after == before or self.storage.swap(
                self.prefix + key, msgspec.json.encode(after), stored.version if stored else None
            ):
                return after

    def delete(self, prefix: str) -> None:
        self.storage.delete(self.prefix + prefix)

    def check_format(self, known: int, subject: str) -> None:
        if (found := self.get("format", int)) is None:
            self.add("format", known)
        elif found > known:
            raise HeadraceError(
                f"{subject} has format {found}, but this Headrace reads only up to {known}. "
                "Upgrade Headrace."
            )


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]


def newest_first(moment: datetime | None) -> str:
    """Sorts later times first, and no time before any."""
    end_of_time = datetime.max.replace(tzinfo=UTC)
    return f"{(end_of_time - moment) // timedelta.resolution:018}" if moment else ""

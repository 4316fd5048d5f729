"""One blob trigger's memory of one store, and the events that a new listing of it amounts to."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from headrace.connectors.stores import BadName, Entry, FileStore
from headrace.runs.records import Record
from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import digest

from . import history
from .filters import CREATED, DELETED, Event, EventFilter, blob_event
from .firing import receipt_of
from .listing import Lister, covered_files
from .open_files import being_written
from .plans import Plan
from .shelf import shelf_of

QUIET = timedelta(seconds=2)
_CLOCKS_DIFFER_BY = timedelta(seconds=2)


class _Known(Record, frozen=True):
    path: str
    etag: str
    since: datetime


def occasion_of(plan: Plan[EventFilter], armed_at: datetime) -> str:
    """When this changes, the files that are there are noted afresh."""
    return digest(armed_at, plan.rule.begins, plan.rule.ends)


@dataclass
class WatchedFiles:
    """The files that one blob trigger has seen in one store."""

    runtime: Runtime
    plan: Plan[EventFilter]
    store: FileStore
    armed_at: datetime
    known: dict[str, _Known] = field(default_factory=dict)
    settling: dict[str, _Known] = field(default_factory=dict)

    def begin(self, lister: Lister, first_tried: datetime) -> None:
        """Recall what was there, or note it if this is the first look since arming."""
        shelf = shelf_of(self.runtime)
        if not self._has_begun():
            files = self._there_already(lister, first_tried)
            shelf.delete(f"{self._key()}/")
            shelf.put({self._file_key(file.path): file for file in files})
            shelf.put({f"{self._key()}/occasion": occasion_of(self.plan, self.armed_at)})
        self.known = {file.path: file for file in self._stored()}

    def changes(self, present: dict[str, Entry], now: datetime) -> Iterator[Event]:
        """Each is noted as done once the caller asks for the next."""
        shelf = shelf_of(self.runtime)
        for path in sorted(self.known.keys() - present.keys()):
            gone = self.known[path]
            yield blob_event(DELETED, None, path, digest(gone), None, now)
            # The same file, put back, has the same etag, but is a new arrival.
            arrival = blob_event(CREATED, None, path, gone.etag, None, now)
            for plan in (self.plan, *self.plan.states_that_count()):
                history.drop_receipt(shelf, receipt_of(plan, arrival.identity))
            shelf.delete(self._file_key(path))
            del self.known[path]
        for file in self._finished(present, now):
            yield blob_event(CREATED, None, file.path, _version(file), file.size, now)
            known = _Known(file.path, _version(file), now)
            shelf.put({self._file_key(file.path): known})
            self.known[file.path] = known

    def _there_already(self, lister: Lister, first_tried: datetime) -> list[_Known]:
        """The files that aren't to fire."""
        for state, counts in sorted(self.plan.other_states.items(), key=lambda each: not each[1]):
            if (other := replace(self, plan=replace(self.plan, state=state)))._has_begun():
                return [file for file in other._stored() if counts or file.since == self.armed_at]
        files = list(covered_files(lister, self.store, self.plan.rule).values())
        if datetime.now(UTC) - first_tried > _CLOCKS_DIFFER_BY:  # The store was slow, or down.
            files = [file for file in files if not (file.modified and file.modified > first_tried)]
        return [_Known(file.path, _version(file), self.armed_at) for file in files]

    def _has_begun(self) -> bool:
        noted = shelf_of(self.runtime).get(f"{self._key()}/occasion", str)
        return noted == occasion_of(self.plan, self.armed_at)

    def _stored(self) -> Iterator[_Known]:
        return shelf_of(self.runtime).scan(f"{self._key()}/files/", _Known)

    def _finished(self, present: dict[str, Entry], now: datetime) -> list[Entry]:
        """A blob appears whole, but a local file grows."""
        new = [
            file for file in present.values() if not _is_unchanged(self.known.get(file.path), file)
        ]
        if self.store.remote:
            return new
        self.settling = {
            file.path: self.settling[file.path]
            if _is_unchanged(self.settling.get(file.path), file)
            else _Known(file.path, _version(file), now)
            for file in new
        }
        quiet = {
            Path(self.store.locate(file.path)): file
            for file in new
            if abs(now - self.settling[file.path].since) >= QUIET
        }
        busy = being_written(quiet)
        return [f for local, f in quiet.items() if local not in busy and self._is_as_listed(f)]

    def _is_as_listed(self, file: Entry) -> bool:
        """Its writer may have finished, and closed it, since the listing."""
        with suppress(BadName):  # It fires, and its pipeline says what is wrong with the name.
            return self.store.stat(file.path) == file
        return True

    def _key(self) -> str:
        account = Path(self.store.locate("")).name  # The same wherever the sandbox is moved.
        return f"watched/{digest(self.plan.state_key, account, self.store.remote)}"

    def _file_key(self, path: str) -> str:
        return f"{self._key()}/files/{digest(path)}"


def _version(file: Entry) -> str:
    return file.etag or f"{file.modified} {file.size}"


def _is_unchanged(known: _Known | None, file: Entry) -> bool:
    return known is not None and known.etag == _version(file)

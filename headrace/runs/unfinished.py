"""What a Copy or a data flow has done so far, kept in the run log until it succeeds.

A retry or a rerun from failure reads it, and so does any later run on the same source files.
"""

from collections import Counter
from collections.abc import Iterable

import msgspec

from headrace.connectors.attempt import Attempt, Stopped
from headrace.datasets.files.removal import Removals
from headrace.values import JsonObject

from .kept_files import KeptFile, KeptFiles
from .log import RunLog
from .messages import Dispatch
from .records import UNFINISHED, ActivityRun, changed
from .storage.shelf import Shelf, digest

_RECORDS, _OUTPUTS, _SOURCES = "work/records/", "work/outputs/", "work/sources/"
_WAIT_SECONDS, _MOST_WAITS = 0.05, 10


class SourceInUse(Exception):
    """Another run is slow to finish with a source, so this attempt should look again later.

    To go on waiting in a worker could leave none for the shares of that other run.
    """


class Delivered(msgspec.Struct, frozen=True):
    """All that an activity has left to do once its sinks are written, and what it will report."""

    removals: list[Removals]
    output: JsonObject
    places: list[str]
    is_among_sources: bool
    """Another run would take what this one delivered for its input."""
    kept: dict[str, list[KeptFile]]
    """By their source's key, the files that it would have deleted if nothing had been lost."""


class WrittenSink(msgspec.Struct, frozen=True):
    """A data flow's sink that has committed, and mustn't be written again."""

    target: str
    """A digest of its table."""
    figures: JsonObject


class WorkRecord(msgspec.Struct, frozen=True):
    """What the attempts of one activity have done."""

    work_id: str
    attempt: ActivityRun
    """The latest."""
    properties: str
    """A digest of the activity's evaluated properties."""
    name_id: str
    """The id in the names that it makes up for files. A later attempt replaces those files."""
    sinks: dict[str, WrittenSink] = {}
    inputs: dict[str, str | None] = {}
    """By place, the ETags of the files that it will remove, or that those sinks came from."""
    targets: list[str] = []
    """Digests of the targets in which another run would replace what this one delivers."""
    delivered: Delivered | None = None


class UnfinishedWork:
    """One attempt's hold on its `WorkRecord`. Nothing is stored until the record is asked for."""

    def __init__(self, log: RunLog, dispatch: Dispatch, attempt: Attempt) -> None:
        self._log, self._dispatch, self._attempt = log, dispatch, attempt
        self._id = dispatch.work_id or dispatch.record.activity_run_id
        self.kept_files = KeptFiles(log.storage)
        self._record: WorkRecord | None = None
        self._version: str | None = None
        self._source_versions: dict[str, str | None] = {}

    @property
    def record(self) -> WorkRecord:
        if self._record is None:
            found, self._version = self._read(self._id)
            attempt = changed(self._dispatch.record, input=None)
            properties = digest(self._dispatch.properties)
            fresh = WorkRecord(self._id, attempt, properties, attempt.activity_run_id)
            self._record = found or fresh
            self.update(attempt=attempt, properties=properties)
        return self._record

    def update(self, **changes: object) -> None:
        self._record = changed(self.record, **changes)
        encoded = msgspec.json.encode(self._record)
        if not (version := self._log.storage.swap(_RECORDS + self._id, encoded, self._version)):
            raise Stopped("Another attempt has taken over the activity's work.")
        self._version = version

    def note_outputs(self, places: Iterable[str]) -> None:
        """Say which files are about to be written where the activity's own source would look."""
        self._outputs(self._id).put({digest(place): place for place in places})

    def outputs(self) -> set[str]:
        return set(self._outputs(self._id).scan("", str))

    def left_on(self, source: str) -> WorkRecord | None:
        """The work that another activity run left unfinished on a source, once that has ended."""
        waits: Counter[str] = Counter()
        while True:
            holder = self._log.storage.get(_SOURCES + source)
            self._source_versions[source] = holder.version if holder else None
            if not holder or (work_id := holder.value.decode()) == self._id:
                return None
            found, _ = self._read(work_id)
            if not found or found.attempt.status not in UNFINISHED:
                return found and self._read(work_id)[0]  # As its attempt left it.
            if waits[work_id] == _MOST_WAITS:
                raise SourceInUse
            waits[work_id] += 1
            self._attempt.pause(_WAIT_SECONDS)

    def hold(self, source: str) -> bool:
        """Make others wait for a source. False if one has taken it since `left_on` was asked."""
        holder, version = self.record.work_id.encode(), self._source_versions[source]
        self._source_versions[source] = self._log.storage.swap(_SOURCES + source, holder, version)
        return self._source_versions[source] is not None

    def take_over(self, other: WorkRecord, *, reads_once: bool) -> None:
        """Go on from work that delivered only some of its output. Its files will be replaced.

        Its tables are kept if it had the same parameters, or if a job `reads_once` each file.
        """
        self.note_outputs(self._outputs(other.work_id).scan("", str))
        self.update(name_id=other.name_id)
        is_whole = not any("rowsRejected" in sink.figures for sink in other.sinks.values())
        if reads_once or (is_whole and other.properties == self.record.properties):
            self.update(sinks=other.sinks, inputs=other.inputs)
        _forget(self._log, other.work_id)

    def forget(self) -> None:
        """Call once the activity's success is in the log."""
        if self._record:
            _forget(self._log, self._id)

    def _outputs(self, work_id: str) -> Shelf:
        return Shelf(self._log.storage, f"{_OUTPUTS}{work_id}/")

    def _read(self, work_id: str) -> tuple[WorkRecord | None, str | None]:
        if (stored := self._log.storage.get(_RECORDS + work_id)) is None:
            return None, None
        found = msgspec.json.decode(stored.value, type=WorkRecord)
        found = changed(found, attempt=self._log.current(found.attempt))
        if found.attempt.status == "Succeeded":  # Its process ended just too soon.
            _forget(self._log, work_id)
            return None, None
        return found, stored.version


def remove_abandoned(log: RunLog) -> None:
    """Remove the records whose runs have left the log, unless a source still waits on them."""
    holders = {stored.key: stored.value.decode() for stored in log.storage.scan(_SOURCES)}
    records = {each.work_id: each for each in Shelf(log.storage, _RECORDS).scan("", WorkRecord)}
    for key, work_id in holders.items():
        if (
            work_id not in records
            and (now := log.storage.get(key))
            and now.value.decode() == work_id
        ):
            log.storage.delete(key)
    for work_id in records.keys() - holders.values():
        if not log.has_run(records[work_id].attempt.pipeline_run_id):
            _forget(log, work_id)


def _forget(log: RunLog, work_id: str) -> None:
    log.storage.delete(f"{_OUTPUTS}{work_id}/")
    log.storage.delete(_RECORDS + work_id)

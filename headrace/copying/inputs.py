"""Keeps an activity's source files until all of its output is delivered, and then removes them.

This is what lets a move, `purgeFiles` or a rewrite in place be stopped anywhere and run again.
"""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from headrace.connectors.attempt import Attempt, OutcomeUnknown, Stopped
from headrace.connectors.stores import Entry, FileStore, Missing, StoreError, join, place_of
from headrace.datasets.base import Link
from headrace.datasets.files.removal import Removal, Removals, remove
from headrace.datasets.files.selection import Selected
from headrace.errors import HeadraceError
from headrace.runs.messages import how_to_repeat
from headrace.runs.records import changed
from headrace.runs.storage.shelf import digest
from headrace.runs.unfinished import Delivered, UnfinishedWork, WorkRecord
from headrace.values import JsonObject


class AlreadyDelivered(Exception):
    """An earlier attempt delivered everything, and its deletes are now done."""

    def __init__(self, output: JsonObject) -> None:
        self.output = output


@dataclass(frozen=True, slots=True)
class FileInput:
    """A source of files, before they are listed."""

    store: FileStore
    identity: object
    """What tells it from the store's other sources."""
    is_removed: bool
    """Its files are deleted or moved afterwards."""
    may_select: Callable[[str], bool]
    """Whether a file that appeared at this path could be taken for one of its own."""
    takes_turns: bool
    """Other runs on it wait from the start, and not only once it is written among."""

    @property
    def key(self) -> str:
        return digest(self.store.locate(""), self.identity)


class Inputs:
    """The files that one attempt reads, and the outputs that are waiting to replace some."""

    def __init__(
        self,
        work: UnfinishedWork,
        attempt: Attempt,
        links: Callable[[], Iterable[Link]],
        name_id: str = "",
    ) -> None:
        """`links` lead to every store that the activity uses. A share is given its `name_id`."""
        self._work, self._attempt, self._links, self._name_id = work, attempt, links, name_id
        self._lock = threading.Lock()
        self._sources: list[FileInput] = []
        self._listings: list[tuple[str, Callable[[], list[Selected]]]] = []
        self._held: set[str] = set()
        self._has_taken_over = False
        self.etags: dict[str, str | None] = {}
        """Of each file that is read, by its place."""
        self.waiting: dict[str, tuple[FileStore, str, str]] = {}
        """By an input's place: its store, its path, and the hidden file that will replace it."""

    @property
    def name_id(self) -> str:
        with self._lock:
            return self._name_id or self._work.record.name_id

    def resume(self) -> None:
        """Raise `AlreadyDelivered` if an earlier attempt of this activity got that far."""
        if self._work.record.delivered:
            self._finish(self._work.record)
            raise self._done(self._work.record)

    def select(self, source: FileInput, list_files: Callable[[], list[Selected]]) -> list[Selected]:
        """A source's files, less whatever an unfinished run has delivered or written."""
        finished = None
        while True:
            if (other := self._work.left_on(source.key)) and other.delivered:
                self._finish(finished := other)
                is_same = other.properties == self._work.record.properties
                if other.delivered.replaces if source.is_removed else is_same:
                    raise self._done(other, source)
            elif other:
                self._require_known(other, source, list_files)
                self._work.take_over(other)
                self._has_taken_over = True
            # What has been finished or taken over mustn't be found again.
            if not (source.takes_turns or other) or self._hold(source):
                break
        root, outputs = place_of(source.store, ""), self._work.outputs()
        files = _unless_missing(list_files) if finished else list_files()
        files = [file for file in files if root + file.entry.path not in outputs]
        if self._work.record.sinks:  # They lack the files that have come since.
            files = [file for file in files if root + file.entry.path in self._work.record.inputs]
        if finished and all(file.missing for file in files):
            raise self._done(finished, source)
        self.add(source, files)
        self._listings.append((root, list_files))
        if source.is_removed and not self._work.record.sinks:
            self._work.update(inputs=self.etags)
        return files

    def add(self, source: FileInput, files: Iterable[Selected]) -> None:
        self._sources.append(source)
        root = place_of(source.store, "")
        self.etags |= {root + file.entry.path: file.entry.etag for file in files}

    def arrivals(self) -> set[str]:
        """The places of the sources' files that have come since they were listed."""
        found = {root + file.entry.path for root, listing in self._listings for file in listing()}
        return found - self.etags.keys() - self._work.outputs()

    def sinks_written(self) -> dict[str, JsonObject]:
        """The figures of each sink that an earlier attempt wrote from these very files."""
        record = self._work.record
        if record.sinks and record.inputs != self.etags:
            if not self._has_taken_over:
                raise HeadraceError(
                    f"An earlier attempt wrote the sink '{next(iter(record.sinks))}', and the "
                    "source's files have changed since. Writing it again could double its rows. "
                    "Take those rows out, and start a new run.",
                    code="SourceChanged",
                )
            self._work.update(sinks={}, inputs={})
        return self._work.record.sinks

    def sink_written(self, name: str, figures: JsonObject) -> None:
        """Record that a sink has committed, so that no later attempt writes it again."""
        self._record(sinks=self._work.record.sinks | {name: dict(figures)}, inputs=self.etags)

    def hold_sources(self, sources: Iterable[FileInput] | None = None) -> None:
        """Make the next run on these sources, or on any, wait for this one or finish it."""
        for source in self._sources if sources is None else sources:
            if not (source.takes_turns or source.key in self._held or self._hold(source)):
                raise HeadraceError("Another run is rewriting the same files. Run this one again.")

    def path_for(self, store: FileStore, path: str) -> str:
        """Where to write an output: at `path`, or beside it if that file is one of the inputs."""
        if not self._sources:
            return path
        place, root = place_of(store, path), store.locate("")
        seeing = [s for s in self._sources if s.store.locate("") == root and s.may_select(path)]
        self.hold_sources(seeing)
        if place in self.etags:
            name = uuid.uuid5(uuid.NAMESPACE_URL, f"{self.name_id}/{place}").hex
            hidden = join(path.rpartition("/")[0], f".{name}.partial")
            self.waiting[place] = store, path, hidden
            return hidden
        if seeing:
            self._work.note_outputs([place])
        return path

    def is_replaced(self, store: FileStore, path: str) -> bool:
        return bool(self.waiting) and place_of(store, path) in self.waiting

    def take_back(self) -> None:
        """Remove the outputs that were waiting to replace inputs."""
        for store, _, hidden in self.waiting.values():
            with suppress(StoreError):
                store.delete(Entry(hidden, is_folder=False))

    def replacements(self) -> list[Removals]:
        """The moves that put the waiting outputs in place."""
        moves: dict[str, list[Removal]] = {}
        for store, path, hidden in self.waiting.values():
            if (entry := store.stat(hidden)) is None:
                raise StoreError(f"{store.locate(hidden)}, the new {path}, has disappeared.")
            moves.setdefault(store.locate(""), []).append(Removal(hidden, entry.etag, path))
        return [Removals(root, files) for root, files in moves.items()]

    def deliver(self, delivered: Delivered) -> None:
        """Record that the sinks are written. Whatever comes next only finishes the removals."""
        if self.waiting or self._work.outputs():  # Another run would take them for its input.
            delivered = changed(delivered, replaces=True)
        self.waiting = {}
        self._record(delivered=delivered)

    def remove(self, removals: Sequence[Removals], attempt: Attempt) -> None:
        with _after_delivery():
            for each in removals:
                # There is none if the activity has been pointed at another store since.
                if store := next((s for s in self._stores() if s.locate("") == each.store), None):
                    remove(store, each, attempt)

    def _require_known(
        self, other: WorkRecord, source: FileInput, list_files: Callable[[], list[Selected]]
    ) -> None:
        """Refuse files that a lost commit may have delivered."""
        if (lost := other.attempt).outcome_is_unknown and source.is_removed:
            root, files = place_of(source.store, ""), _unless_missing(list_files)
            if any(other.inputs.get(root + f.entry.path, "") == f.entry.etag for f in files):
                raise HeadraceError(
                    f"In the run {lost.pipeline_run_id}, '{lost.activity_name}' may have loaded "
                    "these files. If it did, remove them from the source. If not, "
                    f"{how_to_repeat(lost.activity_name)} of that run.",
                    code="EarlierOutcomeUnknown",
                )

    def _record(self, **changes: object) -> None:
        try:
            self._work.update(**changes)
        except Exception as error:
            raise OutcomeUnknown(error) from error
        self._attempt.effects_recorded()

    def _hold(self, source: FileInput) -> bool:
        if is_held := self._work.hold(source.key):
            self._held.add(source.key)
        return is_held

    def _finish(self, record: WorkRecord) -> None:
        assert record.delivered
        self.remove(record.delivered.removals, self._attempt)

    def _done(self, record: WorkRecord, source: FileInput | None = None) -> AlreadyDelivered:
        """Take an earlier attempt's result as this one's."""
        assert record.delivered
        output = record.delivered.output
        if source:
            note = (
                f"Run {record.attempt.pipeline_run_id} had delivered the source's files, and "
                "stopped while it removed them. This run only finished that."
            )
            output = output | {"warnings": [*output.get("warnings", ()), note]}
            self.deliver(changed(record.delivered, removals=[], output=output))
            self._hold(source)
        for place in record.delivered.places:
            self._attempt.delivered(place)
        return AlreadyDelivered(output)

    def _stores(self) -> Iterator[FileStore]:
        for link in self._links():
            with suppress(HeadraceError):  # It leads to a database or a URL.
                store = link.store()
                yield from (
                    store.set_up(absolute=at_root, renames=True) for at_root in (False, True)
                )


def _unless_missing(list_files: Callable[[], list[Selected]]) -> list[Selected]:
    with suppress(Missing):
        return list_files()
    return []


@contextmanager
def _after_delivery() -> Iterator[None]:
    try:
        yield
    except Stopped:
        raise
    except HeadraceError as error:
        raise HeadraceError(
            f"{error} Everything was delivered, but some files are still to be removed. A retry "
            "or the next run removes them, and copies none of them again.",
            code=error.code,
        ) from error

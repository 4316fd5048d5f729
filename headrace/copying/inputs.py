"""Keeps an activity's source files until all of its output is delivered, and then removes them.

This is what lets a move, `purgeFiles` or a rewrite in place be stopped anywhere and run again.
"""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from headrace.connectors.attempt import Attempt, OutcomeUnknown, Stopped
from headrace.connectors.stores import Entry, FileStore, Missing, StoreError, join, place_of
from headrace.datasets.base import Link
from headrace.datasets.files.removal import Removal, Removals, remove
from headrace.datasets.files.selection import Selected
from headrace.errors import HeadraceError
from headrace.runs.kept_files import KeptFile, why_passed_over
from headrace.runs.messages import how_to_repeat
from headrace.runs.records import changed
from headrace.runs.storage.shelf import digest
from headrace.runs.unfinished import Delivered, UnfinishedWork, WorkRecord, WrittenSink
from headrace.values import JsonObject

_NEW_FILES_WAIT = "Any file that has come since then is left for the next run."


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
    since: str
    """The start of its time window, if it has one."""
    is_removed: bool
    """Its files are deleted or moved afterwards."""
    may_select: Callable[[str], bool]
    """Whether a file that appeared at this path could be taken for one of its own."""
    takes_turns: bool
    """Other runs on it wait from the start, and not only once it is written among."""
    job: str = ""
    """A digest of what the activity replaces. By default, that of its properties stands in."""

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
        self._finished: list[tuple[WorkRecord, FileInput]] = []
        self.warnings: list[str] = []
        self.passed_over: set[str] = set()
        """The keys of the sources in which it passed over files that an earlier run kept."""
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
                if other.delivered.is_among_sources if source.is_removed else is_same:
                    raise self._done(other, source)
            elif other:
                self._take_over(other, source, list_files)
            # What has been finished or taken over mustn't be found again.
            if not (source.takes_turns or other) or self._hold(source):
                break
        root, outputs = place_of(source.store, ""), self._work.outputs()
        files = _unless_missing(list_files) if finished else list_files()
        files = [file for file in files if root + file.entry.path not in outputs]
        if source.is_removed:
            files = self._without_kept(source, files)
        if self._work.record.sinks:
            files = self._without_arrivals(source, files)
        if finished and all(file.missing for file in files):
            raise self._done(finished, source)
        if finished:
            self._finished.append((finished, source))
        self.add(source, files)
        self._listings.append((root, list_files))
        if source.is_removed and not self._work.record.sinks:
            self._work.update(inputs=self.etags)
        return files

    def will_replace(self, targets: Iterable[str]) -> None:
        """Raise `AlreadyDelivered` if the run that this one finished had just filled a target.

        The new files then wait for the next run. In another time window they would wait for ever,
        so there the target counts as another.
        """
        since = [source.since for source in self._sources if source.is_removed]
        keys = [digest(target, since) for target in targets] if since else []
        for other, source in self._finished:
            if {*other.targets} & {*keys}:
                raise self._done(other, source)
        if keys or self._work.record.targets:
            self._work.update(targets=keys)

    def add(self, source: FileInput, files: Iterable[Selected]) -> None:
        self._sources.append(source)
        root = place_of(source.store, "")
        self.etags |= {root + file.entry.path: file.entry.etag for file in files}

    def arrivals(self) -> set[str]:
        """The places of the sources' files that have come since they were listed."""
        found = {root + file.entry.path for root, listing in self._listings for file in listing()}
        return found - self.etags.keys() - self._work.outputs()

    def sinks_written(
        self, would_double: Callable[[str, WrittenSink], bool]
    ) -> dict[str, WrittenSink]:
        """The sinks that an earlier attempt wrote from these very files.

        If the files have changed since, it refuses to go on where a sink `would_double` its rows.
        """
        record = self._work.record
        if record.sinks and record.inputs != self.etags:
            is_new_load = self._has_taken_over and not any(s.is_removed for s in self._sources)
            doubled = (name for name, sink in record.sinks.items() if would_double(name, sink))
            if not is_new_load and (name := next(doubled, None)):
                raise HeadraceError(
                    f"An earlier attempt wrote the sink '{name}', and the source's files have "
                    "changed since. Writing it again could double its rows. Take those rows out, "
                    f"and {how_to_repeat(record.attempt.activity_name)}.",
                    code="SourceChanged",
                )
            self._work.update(sinks={}, inputs=self.etags)
        return self._work.record.sinks

    def sink_written(self, name: str, sink: WrittenSink) -> None:
        """Record that a sink has committed, so that no later attempt writes it again."""
        self._record(sinks=self._work.record.sinks | {name: sink}, inputs=self.etags)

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

    def job_of(self, source: FileInput) -> str:
        return source.job or self._work.record.properties

    def deliver(
        self,
        removals: list[Removals],
        kept: dict[str, list[KeptFile]],
        output: JsonObject,
        places: list[str],
    ) -> None:
        """Record that the sinks are written. Whatever comes next only finishes the removals."""
        is_among_sources, self.waiting = bool(self.waiting or self._work.outputs()), {}
        self._record(delivered=Delivered(removals, output, places, is_among_sources, kept))
        self._keep(kept)

    def remove(self, removals: Sequence[Removals], attempt: Attempt) -> None:
        with _after_delivery():
            for each in removals:
                # There is none if the activity has been pointed at another store since.
                if store := next((s for s in self._stores() if s.locate("") == each.store), None):
                    remove(store, each, attempt)

    def _take_over(
        self, other: WorkRecord, source: FileInput, list_files: Callable[[], list[Selected]]
    ) -> None:
        """Go on from a run that failed on the same files, unless a lost commit may hold them."""
        last = other.attempt
        if source.is_removed and other.inputs:
            root = place_of(source.store, "")
            found = {root + f.entry.path: f.entry.etag for f in _unless_missing(list_files)}
            if not found.keys() & other.inputs.keys():  # Its own rerun needs its record.
                return
            if last.outcome_is_unknown and found.items() & other.inputs.items():
                raise HeadraceError(
                    f"In the run {last.pipeline_run_id}, '{last.activity_name}' may have loaded "
                    "these files. If it did, remove them from the source. If not, "
                    f"{how_to_repeat(last.activity_name)} of that run.",
                    code="EarlierOutcomeUnknown",
                )
        self._work.take_over(other, reads_once=source.is_removed)
        self._has_taken_over = True

    def _without_kept(self, source: FileInput, files: list[Selected]) -> list[Selected]:
        kept = self._work.kept_files.among(source.key, source.store, files, self.job_of(source))
        if kept:
            self.passed_over.add(source.key)
            self.warnings.append(why_passed_over(kept))
        return [file for file in files if file.entry.path not in kept]

    def _keep(self, kept: Mapping[str, list[KeptFile]]) -> None:
        for source, files in kept.items():
            self._work.kept_files.add(source, files)

    def _without_arrivals(self, source: FileInput, files: list[Selected]) -> list[Selected]:
        """The files that the kept sinks came from. All of them, if those have changed."""
        root, inputs = place_of(source.store, ""), self._work.record.inputs
        same = [file for file in files if inputs.get(root + file.entry.path, "") == file.entry.etag]
        gone = inputs.keys() - {root + file.entry.path for file in same}
        if not same or any(p.startswith(root) and source.may_select(p[len(root) :]) for p in gone):
            return files
        if len(same) < len(files):
            self.warnings.append(f"A sink was kept from an earlier attempt. {_NEW_FILES_WAIT}")
        return same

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
        self._keep(record.delivered.kept)
        self.remove(record.delivered.removals, self._attempt)

    def _done(self, record: WorkRecord, source: FileInput | None = None) -> AlreadyDelivered:
        """Take an earlier attempt's result as this one's."""
        assert record.delivered
        output = record.delivered.output
        if source:
            note = (
                f"Run {record.attempt.pipeline_run_id} had delivered the source's files, and "
                "stopped while it removed them. This run only finished that. " + _NEW_FILES_WAIT
            )
            output = output | {"warnings": [*output.get("warnings", ()), note]}
            delivered = changed(record.delivered, removals=[], output=output)
            self._record(delivered=delivered, targets=record.targets)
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

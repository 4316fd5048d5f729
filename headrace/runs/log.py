"""The run log. Callers redact what they write to it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from headrace.definitions.documents import Contents
from headrace.errors import HeadraceError
from headrace.values import JsonObject

from .records import UNFINISHED, ActivityRun, Run, RunSummary, Touched, changed
from .storage import Storage
from .storage.shelf import Shelf, newest_first

FORMAT_VERSION = 1
_MOST_TOUCHED = 100
_encode = msgspec.json.encode


class UnknownRun(HeadraceError):
    code = "NotFound"


class RunLog:
    def __init__(self, storage: Storage, is_alive: Callable[[str], bool] = lambda _: True) -> None:
        self.storage = storage
        self.watchers: list[Callable[[Run | ActivityRun], None]] = []
        """Each is told of every record that this process writes."""
        self._is_alive = is_alive
        self._longest_noted = 0
        self._touched = Shelf(storage, "touched/")
        Shelf(storage, "").check_format(FORMAT_VERSION, "This run log")

    def create(self, run: Run) -> bool:
        """False if a run with this id exists already."""
        if self.storage.swap(f"runs/{run.run_id}", _encode(run), None) is None:
            return False
        # Another caller may have begun the run, and even ended it, by now.
        for key, summary in _listings(run).items():
            self.storage.swap(key, summary, None)
        self._announce([run])
        return True

    def save(self, run: Run) -> None:
        values = {f"runs/{run.run_id}": _encode(run), **_listings(run)}
        if (magnitude := (run.duration_in_ms or 0).bit_length()) > self._longest_noted:
            values[f"longest/{magnitude:02}"] = b"true"
        self.storage.put(values)
        self._longest_noted = max(magnitude, self._longest_noted)
        if run.status not in UNFINISHED:
            self.storage.delete(f"unfinished/{run.run_id}")
            run = self._store_touched(run)
        self._announce([run])

    def add_touched(self, run: Run, kind: str, name: str) -> None:
        """It is kept under a key of its own until the run ends, as activities add to it at once."""

        def added(touched: Touched) -> Touched:
            names = sorted({*getattr(touched, kind), name})
            return (
                changed(touched, **{kind: tuple(names)}) if len(names) <= _MOST_TOUCHED else touched
            )

        if run.touched is not None and added(run.touched) != run.touched:
            self._touched.edit(run.run_id, Touched, Touched(), added)
            # A child that it didn't wait for may outlast it.
            stored = Shelf(self.storage, "runs/").get(run.run_id, Run)
            if stored and stored.status not in UNFINISHED:
                self._store_touched(stored)

    def remove(self, run: RunSummary) -> None:
        """Its listing goes last, so that a removal that was cut short is found again."""
        for kind in ("activities", "stopped", "unfinished", "reruns", "touched", "runs"):
            self.storage.delete(f"{kind}/{run.run_id}")
        self.storage.delete(_listing_key(run))

    def run(self, run_id: str) -> Run:
        if (stored := self.storage.get(f"runs/{run_id}")) is None:
            raise UnknownRun(f"There is no run '{run_id}'.")
        run = msgspec.json.decode(stored.value, type=Run)
        return self._as_it_stands(run)

    def has_run(self, run_id: str) -> bool:
        return self.storage.get(f"runs/{run_id}") is not None

    def note_rerun(self, earlier_id: str, run_id: str) -> str | None:
        """Note a run's rerun unless it has one, and give the one that it has."""
        self.storage.swap(f"reruns/{earlier_id}", _encode(run_id), None)
        return self.rerun_of(earlier_id)

    def rerun_of(self, run_id: str) -> str | None:
        return Shelf(self.storage, "reruns/").get(run_id, str)

    def whole(self, runs: Iterable[RunSummary]) -> list[Run]:
        found = self.storage.get_all([f"runs/{run.run_id}" for run in runs])
        return [self._as_it_stands(msgspec.json.decode(s.value, type=Run)) for s in found]

    def complete_id(self, prefix: str) -> str:
        """The id of the only run that starts with `prefix`."""
        matches = self.storage.scan(f"runs/{prefix.lower()}")
        first, second = next(matches, None), next(matches, None)
        if first is None or second is not None:
            count = "no run" if first is None else "more than one run"
            raise UnknownRun(f"There is {count} whose id starts with '{prefix}'.")
        return first.key.removeprefix("runs/")

    def runs(self, started_by: datetime | None = None) -> Iterator[RunSummary]:
        """Newest first."""
        return self._summaries("newest/", newest_first(started_by))

    def unfinished(self) -> Iterator[RunSummary]:
        """Those whose end hasn't been written. One whose process died shows as Interrupted."""
        return self._summaries("unfinished/")

    def longest(self) -> timedelta:
        """No run has taken longer, which bounds a search by the time that runs ended."""
        noted = (int(stored.key[-2:]) for stored in self.storage.scan("longest/"))
        return timedelta(milliseconds=2 ** max(noted, default=0))

    def record(self, activity_runs: Iterable[ActivityRun]) -> None:
        """Writes may arrive in any order, so one in progress never replaces another."""
        finished = []
        for activity_run in activity_runs:
            if activity_run.status in UNFINISHED:
                self.record_over(activity_run, None)
            else:
                finished.append(activity_run)
        if finished:
            self.storage.put({_key(record): _encode(record) for record in finished})
            self._announce(finished)

    def record_unless_ended(self, activity_run: ActivityRun) -> str | None:
        """Write it, and give its version. The first ending stands, whatever comes after it."""
        while True:
            stored = self.storage.get(_key(activity_run))
            if (
                stored
                and msgspec.json.decode(stored.value, type=ActivityRun).status not in UNFINISHED
            ):
                return None
            if version := self.record_over(activity_run, stored.version if stored else None):
                return version

    def current(self, activity_run: ActivityRun) -> ActivityRun:
        """An activity run as it stands now. It is Interrupted if nothing will end it."""
        if stored := self.storage.get(_key(activity_run)):
            activity_run = msgspec.json.decode(stored.value, type=ActivityRun)
            if activity_run.status not in UNFINISHED:
                return activity_run
            with suppress(UnknownRun):
                if self.run(activity_run.pipeline_run_id).status in UNFINISHED:
                    return activity_run
        return changed(activity_run, status="Interrupted")

    def add_progress(self, activity_run: ActivityRun, amounts: dict[str, int]) -> None:
        """For an attempt whose shares each report their own."""
        while stored := self.storage.get(_key(activity_run)):
            found = msgspec.json.decode(stored.value, type=ActivityRun)
            sums = {key: found.progress.get(key, 0) + amount for key, amount in amounts.items()}
            summed = changed(found, progress=found.progress | sums)
            if found.status not in UNFINISHED or self.record_over(summed, stored.version):
                return

    def record_over(self, activity_run: ActivityRun, version: str | None) -> str | None:
        """Write over `version` only, and give the version to pass next time."""
        written = self.storage.swap(_key(activity_run), _encode(activity_run), version)
        if written:
            self._announce([activity_run])
        return written

    def activity_run(self, record: ActivityRun) -> ActivityRun:
        """All of a record, as it is stored."""
        return Shelf(self.storage, "").get(_key(record), ActivityRun) or record

    def activity_runs(self, run: RunSummary, scope: str = "") -> list[ActivityRun]:
        """A run's activity runs, or those of one scope, in the order that they started."""
        records = self.scan_activity_runs(run, scope)
        return sorted(records, key=lambda r: (r.activity_run_start, r.sequence, r.iteration))

    def scan_activity_runs(
        self, run: RunSummary, prefix: str, start: str = ""
    ) -> Iterator[ActivityRun]:
        """By scope, as far as the caller reads."""
        for stored in self.storage.scan(f"activities/{run.run_id}/{prefix}", start):
            record = msgspec.json.decode(stored.value, type=ActivityRun)
            is_cut_off = record.status in UNFINISHED and run.status not in UNFINISHED
            yield changed(record, status="Interrupted") if is_cut_off else record

    def report(self, run: Run) -> JsonObject:
        return run.to_json() | {"activityRuns": msgspec.to_builtins(self.activity_runs(run))}

    def mark_stopped(self, run_id: str) -> None:
        """From now on, no activity of the run may start or commit."""
        self.storage.put({f"stopped/{run_id}": b"true"})

    def is_stopped(self, run_id: str) -> bool:
        return self.storage.get(f"stopped/{run_id}") is not None

    def pin(self, sealed: Contents, until: datetime) -> str:
        """For runs that start no later than `until`."""
        encoded = _encode(sealed)
        digest = hashlib.sha256(encoded).hexdigest()[:32]
        self.storage.put({f"pinned/{digest}": _encode(until)})
        self.storage.swap(f"definitions/{digest}", encoded, None)
        return digest

    def pinned(self, digest: str) -> Contents:
        if (stored := self.storage.get(f"definitions/{digest}")) is None:
            raise HeadraceError("The definitions that this run started with are no longer stored.")
        return msgspec.json.decode(stored.value, type=Contents)

    def unpin(self, before: datetime) -> None:
        """A child shares its parent's definitions, and may start long after they were pinned."""
        in_use = {f"pinned/{run.definitions}" for run in self.whole(self.runs(before))}
        for stored in self.storage.scan("pinned/"):
            is_old = msgspec.json.decode(stored.value, type=datetime) < before
            if is_old and stored.key not in in_use:
                self.storage.delete(stored.key.replace("pinned/", "definitions/"))
                self.storage.delete(stored.key)

    def _summaries(self, prefix: str, start: str = "") -> Iterator[RunSummary]:
        for stored in self.storage.scan(prefix, start):
            yield self._as_it_stands(msgspec.json.decode(stored.value, type=RunSummary))

    def _as_it_stands[S: RunSummary](self, run: S) -> S:
        if run.status not in UNFINISHED:
            return run
        run = self._with_touched(run)
        return interrupted(run) if run.host and not self._is_alive(run.host) else run

    def _with_touched[S: RunSummary](self, run: S) -> S:
        touched = self._touched.get(run.run_id, Touched)
        return changed(run, touched=touched) if touched else run

    def _store_touched(self, ended: Run) -> Run:
        """Read again after each write, which may have replaced a fuller one."""
        while (fuller := self._with_touched(ended)) != ended:
            ended = fuller
            self.storage.put({f"runs/{ended.run_id}": _encode(ended), **_listings(ended)})
        return ended

    def _announce(self, records: Iterable[Run | ActivityRun]) -> None:
        for record in records:
            for watcher in tuple(self.watchers):
                watcher(record)


def interrupted[S: RunSummary](run: S) -> S:
    message = "The process that ran this ended before the run did."
    return changed(run, status="Interrupted", message=message)


def _listing_key(run: RunSummary) -> str:
    return f"newest/{newest_first(run.run_start)}/{run.run_id}"


def _listings(run: Run) -> dict[str, bytes]:
    keys = [_listing_key(run), *([f"unfinished/{run.run_id}"] if run.status in UNFINISHED else [])]
    return dict.fromkeys(keys, _encode(msgspec.convert(run, RunSummary, from_attributes=True)))


def _key(record: ActivityRun) -> str:
    return f"activities/{record.pipeline_run_id}/{record.scope}/{record.activity_run_id}"

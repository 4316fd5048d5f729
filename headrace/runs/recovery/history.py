"""Reads a run and the runs that it recovers into one set of results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from headrace.definitions.breakpoints import way_to
from headrace.definitions.control import CALLS, LOOPS
from headrace.definitions.dependencies import downstream_of, reached_from
from headrace.definitions.model import Activity, Pipeline
from headrace.errors import HeadraceError
from headrace.runs.log import UnknownRun
from headrace.runs.records import (
    ActivityRun,
    Run,
    activity_run_id,
    changed,
    child_run_id,
    loop_key,
)
from headrace.runs.runtime import Runtime
from headrace.values import member

from .tracks import Edits, Items, Result, Track, follow

DUE = "Queued"
"""The status of a result that was set aside, so that its activity runs again."""
_PASSED_OVER = ("Skipped", "Inactive")


class CannotRecover(HeadraceError):
    """A rerun from failure is refused, as it might repeat work."""

    code = "CannotRecover"


class History:
    """What the runs before `run` did, in terms of the pipeline that `run` has."""

    def __init__(self, runtime: Runtime, run: Run) -> None:
        self.edits = self.previous = Edits([], [], [])
        self.at: dict[str, Track] = {}
        """By their activities' JSON paths."""
        self.restart_loops: list[Track] = []
        self.restarted: Items = ()
        """The one iteration that `run` goes back to, if it was given one."""
        for each in _runs_up_to(runtime, run):
            pipeline = runtime.pinned(each.definitions)[0].pipeline(each.pipeline_name)
            self.previous, self.edits = self.edits, follow(self.edits, pipeline)
            self.at = {track.activity.where.path: track for track in self.edits.tracks}
            self.restarted = self._restart(each, pipeline) if each.restart_at else ()
            if each is not run:
                self._take_in(runtime.log.scan_activity_runs(each, ""))

    def track(self, activity: Activity) -> Track:
        return self.at[activity.where.path]

    def within(self, activities: Iterable[Activity]) -> list[Track]:
        return [self.track(inner) for activity in activities for inner in activity.walk()]

    def set_aside(self, activities: Iterable[Activity], items: Items) -> None:
        """Have them, and all inside them, run again in the iterations that start with `items`."""
        for track in self.within(activities):
            for each in [items] if len(track.loops) == len(items) else track.results:
                if each[: len(items)] == items:
                    _set_aside(track, each)

    def _take_in(self, scanned: Iterable[ActivityRun]) -> None:
        named: dict[str, list[Track]] = {}
        for track in self.edits.tracks:
            named.setdefault(track.name, []).append(track)
            track.iterations = {}
        records = sorted(map(_slim, scanned), key=lambda r: (r.iteration, r.retry_attempt))
        for record in _with_item_keys(records):
            if owner := _owner(record, named.get(record.activity_name, [])):
                owner.iterations[record.iteration] = record.item_keys
                _add(owner, record)

    def _restart(self, run: Run, pipeline: Pipeline) -> Items:
        """Set aside the results of an activity and of all after it."""
        way = [self.track(activity) for activity in way_to(pipeline, str(run.restart_at))]
        items = way[-1].iterations.get(run.restart_iteration) if run.restart_iteration else ()
        self.restart_loops = way[-1].loops
        if items is None:
            index = ",".join(map(str, run.restart_iteration))
            raise CannotRecover(f"'{way[-1].name}' has no iteration {index} in the earlier run.")
        for track in way:
            depth = len(track.loops)
            later = reached_from(track.activity, downstream_of(track.siblings))
            if track is not way[-1]:
                later.remove(track.name.casefold())
                if track.activity.type in LOOPS:
                    self._reopen(track, items[:depth], items[depth:])
            self.set_aside((a for a in track.siblings if a.name.casefold() in later), items[:depth])
        return items

    def _reopen(self, loop: Track, outer: Items, inner: Items) -> None:
        """A loop that is gone back into hasn't ended, and an Until's later rounds come after."""
        depth = len(loop.loops)
        for track in self.within([loop.activity]) if loop.activity.type == "Until" else [loop]:
            for items in track.results:
                is_later = track is loop or int(items[depth]) > int(inner[0] if inner else 0)
                if is_later and items[: len(outer)] == outer:
                    _set_aside(track, items)


def _runs_up_to(runtime: Runtime, run: Run) -> list[Run]:
    runs = [run]
    while earlier := runs[-1].recovers:
        try:
            runs.append(runtime.log.run(earlier))
        except UnknownRun:
            raise no_longer_logged(earlier) from None
    return runs[::-1]


def no_longer_logged(run_id: str) -> CannotRecover:
    return CannotRecover(
        f"The run {run_id} did part of this work and is no longer in the run log, so what "
        "succeeded isn't known. Rerun the pipeline whole."
    )


def _slim(record: ActivityRun) -> ActivityRun:
    if record.masked or record.activity_type in CALLS:
        return record
    return changed(record, input=None, output=None)


def _owner(record: ActivityRun, named: Sequence[Track]) -> Track | None:
    """Activities in different containers may share a name, but not the ids of their runs."""
    for track in named:
        place = (record.pipeline_run_id, record.scope, track.activity.where.path)
        if (
            len(named) == 1
            or activity_run_id(*place, record.retry_attempt) == record.activity_run_id
        ):
            return track
    return None


def _add(track: Track, record: ActivityRun) -> None:
    before = track.results.get(record.item_keys)
    if before and (record.reused or record.status in _PASSED_OVER):
        return
    children, had_child = (before.children, before.had_child) if before else ((), False)
    if track.activity.type in CALLS and record.status not in _PASSED_OVER:
        children = (child_run_id(record.activity_run_id), *children)
        had_child |= bool(record.activity_run_end and member(record.output, "pipelineRunId"))
    track.results[record.item_keys] = Result(record, track.definition, children, had_child)


def _set_aside(track: Track, items: Items) -> None:
    if result := track.results.get(items):
        # Work that didn't finish is still the same work.
        work_id = "" if result.record.status == "Succeeded" else result.record.work_id
        record = changed(result.record, error=None, delivered=[], committing=False)
        record = changed(record, status=DUE, work_id=work_id)
        track.results[items] = Result(record, result.definition)


def _with_item_keys(records: Iterable[ActivityRun]) -> Iterator[ActivityRun]:
    """Format 1 began with only an `item_digest`. The records must be in the order of iterations."""
    loops: dict[str, ActivityRun] = {}
    scopes: dict[str, Items] = {}
    seen: Counter[tuple[str, int]] = Counter()
    for found in records:
        record = found
        if record.iteration and not record.item_keys:
            if (loop := loops.get(key := record.scope.partition("/")[0])) is None:
                continue
            if record.scope not in scopes:
                item = f"{record.item_digest}.{seen[key, record.item_digest]}"
                own = item if loop.activity_type == "ForEach" else str(record.iteration[-1])
                scopes[record.scope] = (*loop.item_keys, own)
                seen[key, record.item_digest] += 1
            record = changed(record, item_keys=scopes[record.scope])
        if record.activity_type in LOOPS:
            loops[loop_key(record.scope, record.activity_name)] = record
        yield record

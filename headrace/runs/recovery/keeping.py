"""Decides, for each activity in each iteration, whether a rerun keeps its result."""

import threading
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from headrace.definitions.control import (
    CALLS,
    CONTROL_ACTIVITIES,
    LOOPS,
    RETURN_VALUE,
    WRITES_VARIABLE,
)
from headrace.definitions.dependencies import (
    deciding_failure,
    fatal_handlers,
    with_skips,
)
from headrace.expressions import Mention, mentions
from headrace.runs.messages import EarlierItem, EarlierResults
from headrace.runs.records import Run, changed
from headrace.runs.runtime import Runtime
from headrace.values import member

from .effects import BRANCHES, EVALUATED, has_effects, varies
from .history import DUE, History, no_longer_logged
from .masks import is_masked_at
from .tracks import Items, Track

FAILED = ("Failed", "TimedOut")
_MOST_REMEMBERED = 256
_remembered: dict[str, Recovery] = {}
_remembering = threading.Lock()


def recovery_of(runtime: Runtime, run_id: str) -> Recovery:
    """Each iteration asks, so the earlier runs are read once in each process."""
    recovery = _remembered.get(run_id)
    if recovery is None or recovery.runtime is not runtime:
        recovery = Recovery(runtime, runtime.log.run(run_id))
    with _remembering:
        _remembered.pop(run_id, None)
        _remembered[run_id] = recovery
        if len(_remembered) > _MOST_REMEMBERED:  # A run may end in another process.
            del _remembered[next(iter(_remembered))]
    return recovery


def forget_recovery(run_id: str) -> None:
    with _remembering:
        _remembered.pop(run_id, None)


class Recovery:
    """The answers to what the orchestrator asks during a rerun from failure."""

    def __init__(self, runtime: Runtime, run: Run) -> None:
        self.runtime = runtime
        self.run = run
        self.history = History(runtime, run)
        self.tracks = self.history.edits.tracks
        # A child that has succeeded on its own has nothing left for its parent to try.
        self._is_done = (
            run.invoked_by.pipeline_run_id is not None
            and not run.restart_at
            and runtime.log.run(str(run.recovers)).status == "Succeeded"
        )
        self._set_aside_handlers()

    def results(self, loop: str, items: Items) -> EarlierResults:
        """For one iteration of the loop at that JSON path, or with no path for the top level."""
        holder = self.history.at.get(loop)
        answer = EarlierResults(kept={}, work_ids={}, children={})
        for track in self._directly_in[holder]:
            if (result := track.results.get(items)) is None:
                continue
            path = track.activity.where.path
            if self.keeps(track, items):
                answer.kept[path] = self.runtime.log.activity_run(result.record)
                continue
            if result.record.status != "Succeeded" and result.record.work_id:
                answer.work_ids[path] = result.record.work_id
            if child := self.child(track, items):
                answer.children[path] = child
        if holder and holder.activity.type == "Until":
            return changed(answer, is_last_round=self._is_last_round(holder, items))
        return answer

    def items(self, loop: str, outer: Items) -> list[EarlierItem]:
        """The items for which any of a ForEach's activities has run."""
        return self._items[self.history.at[loop]].get(outer, [])

    def keeps(self, track: Track, items: Items) -> bool:
        activity, result = track.activity, track.results[items]
        if activity.type in LOOPS:
            return False
        if activity.type in EVALUATED and not self._must_not_change(track, items):
            return False
        if activity.type in BRANCHES:  # Its choice stands, however the branch ended.
            return result.record.status != DUE
        if activity.type in EVALUATED and result.record.status != "Succeeded":
            return False
        if not self.stands(track, items) or self._is_to_read_again(track, items):
            return False
        return not (self.may_repeat(track, items) and self.reader_of_secret(track, items))

    def stands(self, track: Track, items: Items) -> bool:
        status = track.status(items)
        return status == "Succeeded" or (status in FAILED and self._is_settled(track, items))

    def may_repeat(self, track: Track, items: Items) -> bool:
        """To get a secret again. A child that is called again is itself recovered."""
        activity, shown = track.activity, track.results[items].record.input
        is_harmless = activity.type not in EVALUATED and not has_effects(activity, shown)
        return is_harmless or activity.type in CALLS or self.is_to_repeat(track)

    def is_to_repeat(self, track: Track) -> bool:
        return track.name.casefold() in self.run.repeats

    def child(self, track: Track, items: Items) -> str | None:
        result = track.results[items]
        child = next(filter(self.runtime.log.has_run, result.children), None)
        if child is None and result.had_child:
            raise no_longer_logged(result.children[0])
        return child

    def reader_of_secret(self, track: Track, items: Items) -> Track | None:
        """An activity that has yet to run, and reads a part of this result that the log masked."""
        record = track.results[items].record
        if not record.masked:
            return None
        readers = [
            reader
            for reader, mention in self._mentions
            if mention.accessor == "activity"
            and mention.may_name(track.name)
            and is_masked_at(record.output, mention.path)
        ]
        if track.activity.type in WRITES_VARIABLE:
            readers.append(track)
        for reader in readers:
            if reader.activity.type not in WRITES_VARIABLE:
                continue
            if (name := str(member(reader.activity.properties, "variableName"))) == RETURN_VALUE:
                return reader
            readers += (
                other
                for other, mention in self._mentions
                if mention.accessor == "variables"
                and mention.may_name(name)
                and other not in readers
            )
        due = (r for r in readers if r.activity.type not in WRITES_VARIABLE)
        return next((reader for reader in due if not self._is_past(reader, track, items)), None)

    def _is_past(self, reader: Track, source: Track, items: Items) -> bool:
        """Whether `reader` is done with what `source` gave in that iteration."""
        loops, around = reader.loops, source.loops
        shared = sum(mine is theirs for mine, theirs in zip(loops, around, strict=False))
        if reader.is_new or reader.activity.type in ("ForEach", "Filter", "Switch"):
            return False
        if shared < len(loops):  # The loop may have new items, so what is harmless is repeated.
            has_ended = loops[shared].status(items[:shared]) == "Succeeded"
            return has_ended and not self.may_repeat(source, items)
        for depth, loop in enumerate(loops):  # A later round may read it from a variable.
            if loop.activity.type == "Until" and loop.status(items[:depth]) != "Succeeded":
                return False
        status = reader.status(items := items[:shared])
        if status in (None, "Skipped") and reader.holder and reader.holder not in loops:
            return reader.holder.status(items) == "Succeeded"
        is_passed_over = status == "Skipped" and self._is_settled(reader, items)
        return self.stands(reader, items) or is_passed_over

    def _is_to_read_again(self, track: Track, items: Items) -> bool:
        """What was read is kept, as a watermark must be, unless the user wants a new list."""
        result, activity = track.results[items], track.activity
        if result.definition == track.definition and not self.is_to_repeat(track):
            return False
        if activity.type in CONTROL_ACTIVITIES or has_effects(activity, result.record.input):
            return False
        return self.is_to_repeat(track) or any(
            mention.accessor == "activity" and mention.may_name(track.name)
            for reader, mention in self._mentions
            if reader.activity.type in ("ForEach", "Filter")
        )

    def _must_not_change(self, track: Track, items: Items) -> bool:
        """Expressions are evaluated again, to follow edits, but a time or a guid is kept."""
        if track.results[items].definition != track.definition or not varies(track.activity):
            return False
        read = [m for reader, m in self._mentions if reader is track and m.accessor == "activity"]
        return not any(
            mention.may_name(other.name) and other.status(items[: len(other.loops)]) in FAILED
            for mention in read
            for other in self.tracks
        )

    def _is_settled(self, track: Track, items: Items) -> bool:
        """Whether its failure was dealt with, in an iteration or a branch that went on to end."""
        only = self.history.restarted
        if items and only and items[: len(only)] != only[: len(items)]:
            around = self.history.restart_loops
            if track.loops[:1] == around[:1]:
                return True
        while holder := track.holder:
            if self._succeeds_without(track, items):
                return True
            if holder.activity.type == "Until" and self._has_next_round(holder, items):
                return True
            track, items = holder, items[: len(holder.loops)]
        return self._is_done

    def _succeeds_without(self, track: Track, items: Items) -> bool:
        """Whether the list that it is in has succeeded, though it didn't."""
        endings = {}
        for other in map(self.history.track, track.siblings):
            is_done = other is not track and other.status(items) == "Succeeded"
            ending = other.activity.inactive_as or ("Succeeded" if is_done else "Failed")
            endings[other.name.casefold()] = ending
        return deciding_failure(track.siblings, with_skips(track.siblings, endings)) is None

    def _has_next_round(self, loop: Track, items: Items) -> bool:
        following = (*items[:-1], str(int(items[-1]) + 1))
        return any(t.status(following) not in (None, DUE) for t in self._directly_in[loop])

    def _is_last_round(self, loop: Track, items: Items) -> bool | None:
        if self._has_next_round(loop, items):
            return False
        result = loop.results.get(items[:-1])
        has_ended = result and result.record.status == "Succeeded"
        return True if result and has_ended and result.definition == loop.definition else None

    def _set_aside_handlers(self) -> None:
        """If an activity fails the run again, what handles that failure has a new one to handle."""
        for track in self.tracks:
            failed = [
                items
                for items, result in track.results.items()
                if result.record.status in (*FAILED, "Cancelled", "Interrupted")
                and not self.stands(track, items)
            ]
            handlers = fatal_handlers(track.activity, track.siblings) if failed else []
            for items in failed:
                done = (h for h in handlers if self.history.track(h).status(items) == "Succeeded")
                self.history.set_aside(done, items)

    @cached_property
    def _mentions(self) -> list[tuple[Track, Mention]]:
        active = (track for track in self.tracks if track.is_active)
        return [(t, mention) for t in active for mention in mentions(t.activity.properties)]

    @cached_property
    def _directly_in(self) -> dict[Track | None, list[Track]]:
        """For each loop, and for None, the activities whose nearest loop it is."""
        found: dict[Track | None, list[Track]] = {track: [] for track in (None, *self.tracks)}
        for track in self.tracks:
            found[track.loops[-1] if track.loops else None].append(track)
        return found

    @cached_property
    def _items(self) -> dict[Track, dict[Items, list[EarlierItem]]]:
        found: dict[Track, dict[Items, list[EarlierItem]]] = {}
        for loop in (track for track in self.tracks if track.activity.type == "ForEach"):
            done: Counter[Items] = Counter()
            for items, count in self._work_in(loop):
                done[items] += count
            found[loop] = {}
            for items, count in done.items():
                found[loop].setdefault(items[:-1], []).append(EarlierItem(items[-1], count))
        return found

    def _work_in(self, loop: Track) -> Iterator[tuple[Items, int]]:
        depth = len(loop.loops) + 1
        for track in self.history.within([loop.activity])[1:]:
            counts = has_effects(track.activity)
            for items in track.results:
                yield items[:depth], int(counts and track.did_work(items))

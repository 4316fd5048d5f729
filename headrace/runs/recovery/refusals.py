"""Refuses a rerun from failure, before it starts, where it can't know what was done."""

from collections.abc import Iterator
from itertools import product

from headrace.definitions.control import CALLS
from headrace.runs import reruns
from headrace.runs.messages import how_to_repeat
from headrace.runs.records import Run, changed
from headrace.runs.runtime import Runtime
from headrace.values import find_name, member

from .effects import has_effects
from .history import CannotRecover, History
from .keeping import Recovery
from .tracks import Edits, Items, Track, follow


def check(runtime: Runtime, run: Run) -> None:
    """Raise `CannotRecover` if `run` or a child might repeat work. It needn't be logged yet."""
    recovery = Recovery(runtime, run)
    if doubt := next(_doubts(recovery), None):
        raise CannotRecover(f"The pipeline '{run.pipeline_name}' can't be recovered: {doubt}")
    for track, items in _results(recovery):
        if track.activity.type in CALLS and not recovery.keeps(track, items):
            _check_child(recovery, track, items)


def _check_child(recovery: Recovery, track: Track, items: Items) -> None:
    runtime, run = recovery.runtime, recovery.run
    name = member(member(track.activity.properties, "pipeline"), "referenceName")
    if not (name := find_name(str(name), runtime.pinned(run.definitions)[0].names("pipeline"))):
        return  # An expression names it, so it is checked when it begins.
    child = recovery.child(track, items)
    if earlier := reruns.child_to_recover(runtime, child, name):
        same = {"definitions": run.definitions, "repeats": run.repeats, "restart_at": None}
        check(runtime, changed(earlier, pipeline_name=name, recovers=earlier.run_id, **same))
    elif child and not recovery.is_to_repeat(track):
        last = reruns.latest(runtime, runtime.log.run(child))
        edits = History(runtime, changed(last, recovers=last.run_id, restart_at=None)).edits
        if any(map(_took_effect, edits.tracks)):
            raise CannotRecover(
                f"The pipeline '{run.pipeline_name}' can't be recovered: '{track.name}' called "
                f"'{last.pipeline_name}', which took effect, and now calls '{name}', which may do "
                f"the same work. If it does, mend '{last.pipeline_name}' and call that. If not, "
                f"{how_to_repeat(track.name)}."
            )


def _doubts(recovery: Recovery) -> Iterator[str]:
    yield from _doubtful_edits(recovery)
    for track, items in _results(recovery):
        if recovery.may_repeat(track, items):
            continue
        record, repeat = track.results[items].record, how_to_repeat(track.name)
        if recovery.stands(track, items):
            if recovery.keeps(track, items) and (reader := recovery.reader_of_secret(track, items)):
                yield (
                    f"'{reader.name}' needs a secret that '{track.name}' gave, and the run log "
                    f"keeps no secrets. If '{track.name}' is safe to run twice, {repeat}. If not, "
                    f"give '{reader.name}' the value another way, such as a parameter."
                )
        elif record.outcome_is_unknown:
            yield (
                f"'{track.name}' had begun to commit or send, and gave no result. Check its "
                f"target. If it took no effect, {repeat}. If it did, make it inactive."
            )


def _doubtful_edits(recovery: Recovery) -> Iterator[str]:
    history = recovery.history
    for old in filter(_took_effect, history.edits.moved):
        if not recovery.is_to_repeat(old):
            yield (
                f"'{old.name}' has taken effect, and was then moved into or out of a loop, so "
                f"what is left of its work isn't known. Move it back or, to run it in its new "
                f"place all the same, {how_to_repeat(old.name)}."
            )
    gone = [old for old in history.edits.removed if old in history.previous.tracks]
    removed, added = list(filter(_took_effect, gone)), list(recovery.tracks)
    others = list(_edits_elsewhere(recovery))
    yield from _replacements(recovery, removed, added + [t for o in others for t in o.tracks])
    if any(track.activity.type in CALLS and _took_effect(track) for track in (*added, *gone)):
        for edits in others:  # A child that is kept whole isn't looked into.
            around = [track for other in others if other is not edits for track in other.tracks]
            yield from _replacements(recovery, edits.removed, added + around)


def _replacements(recovery: Recovery, removed: list[Track], tracks: list[Track]) -> Iterator[str]:
    """An activity may have been both renamed and edited, or have moved to another pipeline."""
    for old, new in product(removed, (t for t in tracks if t.is_new and t.is_active)):
        types = {old.activity.type, new.activity.type}
        is_alike = len(types) == 1 or old.name == new.name or types.intersection(CALLS)
        matters = has_effects(old.activity) and has_effects(new.activity)
        if is_alike and matters and not recovery.is_to_repeat(new):
            yield (
                f"'{old.name}' is gone after it took effect, and the new '{new.name}' may do the "
                f"same work. If it does, give it back its old name, type and place. If not, "
                f"{how_to_repeat(new.name)}."
            )


def _edits_elsewhere(recovery: Recovery) -> Iterator[Edits]:
    """Those that the run's other pipelines have had since the run that it recovers."""
    runtime, run = recovery.runtime, recovery.run
    earlier = runtime.log.run(str(run.recovers))
    if earlier.definitions == run.definitions:
        return
    before, now = runtime.pinned(earlier.definitions)[0], runtime.pinned(run.definitions)[0]
    for name in now.names("pipeline"):
        if name != run.pipeline_name and name in before.names("pipeline"):
            yield follow(follow(Edits([], [], []), before.pipeline(name)), now.pipeline(name))


def _results(recovery: Recovery) -> Iterator[tuple[Track, Items]]:
    for track in recovery.tracks:
        if track.is_active:
            yield from ((track, items) for items in track.results)


def _took_effect(track: Track) -> bool:
    return has_effects(track.activity) and any(map(track.did_work, track.results))

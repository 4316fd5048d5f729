"""Follows each activity through the edits that its pipeline had between runs."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from headrace.definitions.control import CALLS, LOOPS
from headrace.definitions.model import Activity, Pipeline
from headrace.runs.records import ActivityRun

type Items = tuple[str, ...]
"""An iteration, by its `item_keys`."""

# Renaming an activity changes these in the activities around it, and in its own.
_NAMES = re.compile(r"""(?i)activity\(\s*'(?:[^']|'')*'\s*\)|"\$sealed":\[(?:[^\]"]|"[^"]*")*\]""")


@dataclass(frozen=True, slots=True)
class Result:
    """An activity's last attempt in one iteration."""

    record: ActivityRun
    """Its input and output are left out, unless the output is masked."""
    definition: str
    """The activity's, at the time."""
    children: tuple[str, ...] = ()
    """The runs that it started or meant to start, newest first."""
    had_child: bool = False


@dataclass(eq=False, slots=True)
class Track:
    """One activity, in the last definition that had it, with its results in all runs so far."""

    activity: Activity
    definition: str
    siblings: Sequence[Activity]
    holder: Track | None
    results: dict[Items, Result] = field(default_factory=dict)
    iterations: dict[tuple[int, ...], Items] = field(default_factory=dict)
    """Those that it had in the last run, by their indexes."""
    is_new: bool = True

    @property
    def name(self) -> str:
        return self.activity.name

    @property
    def loops(self) -> list[Track]:
        """Those around it, outermost first."""
        if self.holder is None:
            return []
        return self.holder.loops + [self.holder] * (self.holder.activity.type in LOOPS)

    @property
    def is_active(self) -> bool:
        return not self.activity.inactive_as and (self.holder is None or self.holder.is_active)

    def status(self, items: Items) -> str | None:
        return result.record.status if (result := self.results.get(items)) else None

    def did_work(self, items: Items) -> bool:
        """It succeeded there, wholly or in part, or may have."""
        result = self.results[items]
        record = result.record
        in_part = record.delivered or (self.activity.type in CALLS and result.had_child)
        return record.status == "Succeeded" or record.outcome_is_unknown or bool(in_part)


@dataclass(frozen=True, slots=True)
class Edits:
    """A pipeline's activities, matched with those that it had in earlier runs."""

    tracks: list[Track]
    """Of the pipeline as it is now."""
    removed: list[Track]
    moved: list[Track]
    """Into or out of a loop, as they were before. Their results belong to other iterations."""


def definition_of(activity: Activity) -> str:
    """What it does, whatever it is called and wherever it stands."""
    written = msgspec.json.encode([activity.type, activity.properties], order="sorted")
    return _NAMES.sub("", written.decode())


def follow(before: Edits, pipeline: Pipeline) -> Edits:
    """Give each activity the results of the one that it was. One that was removed may be back."""
    tracks = list(_tracks(pipeline.activities, None))
    left, moved = [list(before.tracks), list(before.removed)], []
    for earlier in left:
        for key in _LIKENESSES:
            for old, new in _pairs(earlier, [track for track in tracks if track.is_new], key):
                earlier.remove(old)
                new.is_new = False
                if _loop_types(old) == _loop_types(new):
                    new.results, new.iterations = old.results, old.iterations
                else:
                    moved.append(old)
    return Edits(tracks, left[0] + left[1], moved)


def _name(track: Track | None) -> Hashable:
    return track and (track.name.casefold(), track.activity.type)


_LIKENESSES: Sequence[Callable[[Track], Hashable]] = (
    lambda track: (_name(track), track.definition, track.activity.where.path),
    lambda track: (_name(track), track.definition, _name(track.holder)),
    lambda track: (_name(track), track.definition),
    lambda track: track.definition,
    lambda track: (_name(track), _name(track.holder)),
    _name,
)


def _pairs(
    old: Sequence[Track], new: Sequence[Track], key: Callable[[Track], Hashable]
) -> Iterator[tuple[Track, Track]]:
    """Several that are alike pair off in order, if there are as many as before."""
    alike: dict[Hashable, tuple[list[Track], list[Track]]] = defaultdict(lambda: ([], []))
    for side, tracks in enumerate((old, new)):
        for track in tracks:
            alike[key(track)][side].append(track)
    for olds, news in alike.values():
        if len(olds) == len(news):
            yield from zip(olds, news, strict=True)


def _tracks(activities: Sequence[Activity], holder: Track | None) -> Iterator[Track]:
    for activity in activities:
        yield (track := Track(activity, definition_of(activity), activities, holder))
        for body in activity.bodies.values():
            yield from _tracks(body, track)


def _loop_types(track: Track) -> list[str]:
    return [loop.activity.type for loop in track.loops]

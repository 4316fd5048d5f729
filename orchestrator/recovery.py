"""Asks what a rerun from failure keeps, and matches a ForEach's items with the earlier ones."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import msgspec

from headrace.definitions.model import Activity
from headrace.errors import HeadraceError
from headrace.runs import messages
from headrace.runs.messages import EarlierItem, EarlierResults, EarlierScope, how_to_repeat
from headrace.runs.recovery.effects import varies
from headrace.values import Json

from .flows import Flow
from .frame import Frame
from .step import Step


def with_earlier(frame: Frame, loop: Activity | None = None) -> Flow[Frame]:
    """The frame of a run or of an iteration, with the results that it takes over."""
    if not frame.execution.plan.recovering:
        return frame
    earlier = yield from frame.execution.ask(
        messages.READ_EARLIER_RESULTS, _scope(frame, loop), EarlierResults
    )
    return replace(frame, earlier=earlier)


def item_keys(step: Step, items: Sequence[Json]) -> Flow[list[str]]:
    """For each item, its value's digest and a number that tells it from its duplicates."""
    earlier: dict[str, list[EarlierItem]] = {}
    if step.execution.plan.recovering:
        scope = _scope(step.frame, step.activity)
        found = yield from step.execution.ask(messages.READ_EARLIER_ITEMS, scope, list[EarlierItem])
        for each in found:
            earlier.setdefault(each.key.partition(".")[0], []).append(each)
    digests = [_digest(item, earlier) for item in items]
    if earlier and step.activity.name.casefold() not in step.execution.plan.repeats:
        _refuse_changed_items(step, dict(zip(digests, items, strict=True)), earlier)
    repeated = {
        digest: _keys(digest, times, earlier.get(digest, []))
        for digest, times in Counter(digests).items()
        if times > 1 or digest in earlier
    }
    return [next(repeated[d]) if d in repeated else f"{d}.0" for d in digests]


def _scope(frame: Frame, loop: Activity | None) -> EarlierScope:
    path = loop.where.path if loop else ""
    run_id = frame.execution.plan.run_id
    return EarlierScope(run_id=run_id, loop=path, item_keys=frame.position.item_keys)


def _digest(item: Json, earlier: dict[str, list[EarlierItem]]) -> str:
    if earlier and (crc := str(zlib.crc32(msgspec.json.encode(item)))) in earlier:
        return crc  # The run log began with these, which two items of a long list may share.
    return hashlib.sha256(msgspec.json.encode(item, order="sorted")).hexdigest()[:16]


def _keys(digest: str, times: int, earlier: list[EarlierItem]) -> Iterator[str]:
    """Where there are fewer duplicates than before, those that got furthest are left."""
    in_order = sorted(earlier, key=lambda each: int(each.key.partition(".")[2]))
    left = set(sorted(in_order, key=lambda each: -each.effects)[:times])
    yield from (each.key for each in in_order if each in left)
    taken = {each.key for each in earlier}
    yield from (key for number in count() if (key := f"{digest}.{number}") not in taken)


def _refuse_changed_items(
    step: Step, items: dict[str, Json], earlier: dict[str, list[EarlierItem]]
) -> None:
    """A new item may be an old one with a field edited, or the whole list may be spelled anew."""
    gone = sum(
        digest not in items and any(each.effects for each in alike)
        for digest, alike in earlier.items()
    )
    new = [item for digest, item in items.items() if digest not in earlier]
    # A shorter list may be just the items that failed, mended.
    is_whole = len(new) > gone or len(new) == len(earlier)
    all_differ = len(new) == len(items) and (is_whole or step.secure or varies(step.activity))
    if gone and new and (all_differ or any(isinstance(item, dict | list) for item in new)):
        raise HeadraceError(
            f"The list has lost {gone} of the items that had taken effect and gained {len(new)}, "
            "which may be the same items with other values. No item was run. Put the old items "
            "back as they were, and they will be kept. Or, to run the new ones all the same, "
            f"{how_to_repeat(step.activity.name)}.",
            code="CannotRecover",
        )

"""ForEach. Short loops run in place; long ones go in portions to sub-orchestrations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import msgspec

from headrace.definitions import control
from headrace.definitions.model import Activity
from headrace.errors import HeadraceError
from headrace.runs import messages
from headrace.runs.messages import Outcome
from headrace.values import Json

from .control import container_outcome
from .flows import Branches, Flow
from .frame import Frame, Item
from .graph import run_graph
from .mentions import shares_variables
from .portions import Portion, Progress, iterations_per_history, mentions_in, portion_of, take_in
from .recovery import item_keys, with_earlier
from .step import Step

MAX_LANES = 50
_MOST_PORTIONS = 200
_BYTES_PER_GROWTH = 50_000
_MOST_GROWTH = 20


def for_each(step: Step) -> Flow[Outcome]:
    settings = step.settings(control.ForEach)
    step.show_input({"ItemsCount": len(settings.items)})
    if len(settings.items) > control.MAX_ITEMS:
        raise HeadraceError(
            f"A ForEach takes at most {control.MAX_ITEMS:,} items, not {len(settings.items):,}."
        )
    step.show_progress()
    lanes = 0 if settings.is_sequential else max(1, min(settings.batch_count, MAX_LANES))
    loop = Items(step.activity, step.frame, step.secure)
    in_place = settings.is_sequential and shares_variables(step.activity, step.execution.pipeline)
    items = list(zip((yield from item_keys(step, settings.items)), settings.items, strict=True))
    progress = yield from loop.run(items, 0, lanes, in_place=in_place)
    return container_outcome(step, progress.failure, {})


@dataclass
class Items:
    loop: Activity
    frame: Frame
    secure: bool

    def run(
        self, items: list[tuple[str, Json]], first: int, lanes: int, *, in_place: bool
    ) -> Flow[Progress]:
        """Every item runs, even after one fails. Variables change in item order."""
        parts: Iterator[Flow[Progress]]
        if in_place or len(items) <= iterations_per_history(self.loop):
            width = max(1, lanes)
            parts = (
                self._iteration(item, n, key, isolated=lanes > 0)
                for n, (key, item) in enumerate(items, first)
            )
        else:
            width, parts = self._portions(items, first, lanes)
        running: Branches[int, Progress] = Branches()
        finished: dict[int, Progress] = {}

        def collect() -> Flow[None]:
            index, finished[index] = yield from running.next_finished()
            if not lanes:
                take_in(finished[index], self.frame)

        for index, part in enumerate(parts):
            if self.frame.execution.cancelled:
                break
            running.start(index, part)
            if len(running) >= width:
                yield from collect()
        while running:
            yield from collect()
        in_order = [finished[index] for index in sorted(finished)]
        for progress in in_order if lanes else ():
            take_in(progress, self.frame)
        return Progress(failure=next((p.failure for p in in_order if p.failure), None))

    def _portions(
        self, items: list[tuple[str, Json]], first: int, lanes: int
    ) -> tuple[int, Iterator[Flow[Progress]]]:
        """The portions to run, and how many of them may run at once."""
        read, width = mentions_in(self.loop), max(1, lanes)

        def portion(start: int, size: int, **how: object) -> Portion:
            work = {"first": first + start, "items": items[start : start + size]} | how
            return portion_of(self.loop, self.frame, read, items_are_secure=self.secure, **work)

        # Each portion carries what the body reads, so where that is much, there are fewer.
        growth = min(
            max(1, len(msgspec.json.encode(portion(0, 0))) // _BYTES_PER_GROWTH), _MOST_GROWTH
        )
        size = min(iterations_per_history(self.loop) * growth, ceil(len(items) / width))
        if in_place := len(items) <= size * _MOST_PORTIONS:
            lanes = min(lanes, 1)
        else:
            # Too many portions for one history: hand out portions of portions, one at a time.
            width, size = 1, max(size * _MOST_PORTIONS, ceil(len(items) / _MOST_PORTIONS))
        portions = (
            portion(n, size, lanes=lanes, in_place=in_place) for n in range(0, len(items), size)
        )
        delegate = self.frame.execution.delegate
        return width, (delegate(messages.RUN_ITEMS, each, Progress) for each in portions)

    def _iteration(self, item: Json, index: int, key: str, *, isolated: bool) -> Flow[Progress]:
        frame = replace(
            self.frame,
            variables=self.frame.variables.fork() if isolated else self.frame.variables,
            results=self.frame.results.new_child(),
            position=self.frame.position.inside(self.loop, index, key),
            item=Item(value=item, secure=self.secure),
            container=self.loop.name,
        )
        frame = yield from with_earlier(frame, self.loop)
        failure = yield from run_graph(self.loop.bodies.get("activities", ()), frame)
        return Progress(failure=failure, changes=frame.variables.changes() if isolated else {})

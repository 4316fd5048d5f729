"""Part of a long loop, handed to a sub-orchestration so that no history grows long.

A portion takes along only the values that the loop's body reads.
"""

from collections.abc import Sequence
from datetime import datetime

from headrace.definitions.control import LOOPS
from headrace.definitions.model import Activity
from headrace.expressions import Mention, mentions
from headrace.runs.messages import Message, RunPlan
from headrace.runs.records import Failure, changed
from headrace.secrets.redaction import strings_in
from headrace.values import Json, JsonObject, member

from .frame import Frame, Item, Position, Result
from .variables import Change

_ACTIVITIES_PER_HISTORY = 100
FAN_OUT = 50
"""The most portions that one orchestration hands out in a row."""


class Portion(Message, kw_only=True, frozen=True):
    plan: RunPlan
    loop: str
    """The loop's JSON path."""
    position: Position
    variables: JsonObject
    secure_variables: set[str]
    results: dict[str, Result]
    item: Item | None
    saw_secret: bool
    first: int
    items: list[tuple[str, Json]] = []
    """Each after its key."""
    items_are_secure: bool = False
    lanes: int = 0
    """How many items run at once, each with its own variables. 0 is a sequential loop."""
    in_place: bool = False
    """It isn't to be divided further."""
    rounds: int = 0
    deadline: datetime | None = None


class Progress(Message, kw_only=True, frozen=True):
    """What some iterations came to."""

    failure: Failure | None = None
    changes: dict[str, Change] = {}
    stopped: bool = False
    results: dict[str, Result] = {}
    rounds: int = 0
    done: bool = False
    fault: Failure | None = None
    """An Until's condition couldn't be evaluated."""


def iterations_per_history(loop: Activity) -> int:
    inside = list(loop.walk())[1:]
    if any(activity.type in LOOPS for activity in inside):
        return 1
    return max(1, min(FAN_OUT, _ACTIVITIES_PER_HISTORY // max(1, len(inside))))


def mentions_in(loop: Activity) -> list[Mention]:
    inside = list(loop.walk())[1:]
    condition = member(loop.properties, "expression")
    return list(mentions([condition, *([a.properties, a.policy] for a in inside)]))


def portion_of(loop: Activity, frame: Frame, read: Sequence[Mention], **work: Json) -> Portion:
    def paths(accessor: str, name: str | None = None) -> list[tuple[str, ...]]:
        return [
            tuple(step.casefold() for step in mention.path)
            for mention in read
            if mention.accessor == accessor and (name is None or mention.may_name(name))
        ]

    plan = frame.execution.plan
    if not plan.ambient:
        parameters = _inside("parameters", paths("pipeline"))
        kept = _pruned(plan.system["parameters"], parameters)
        plan = changed(plan, system=plan.system | {"parameters": kept})
    return Portion(
        plan=plan,
        loop=loop.where.path,
        position=frame.position,
        variables={
            n: frame.variables.get(n) for n in frame.variables.values if paths("variables", n)
        },
        secure_variables=frame.variables.secure,
        results={
            name: _with_output(result, _pruned(result.record.output, _inside("output", used)))
            for name, result in frame.results.items()
            if (used := paths("activity", name))
        },
        item=frame.item if loop.type == "Until" else None,
        saw_secret=frame.execution.saw_secret,
        **work,
    )


def take_in(progress: Progress, frame: Frame) -> None:
    execution = frame.execution
    execution.saw_stop |= progress.stopped
    execution.saw_secret |= any(change.secure for change in progress.changes.values())
    execution.saw_secret |= any(r.secure or r.secrets for r in progress.results.values())
    frame.variables.merge(progress.changes)
    frame.results.update(progress.results)


def _with_output(result: Result, output: Json) -> Result:
    if result.masked:  # Only the whole of it shows what it lacks.
        return result
    secrets = result.secrets.intersection(strings_in(output)) if result.secrets else frozenset()
    return changed(result, record=changed(result.record, output=output), secrets=secrets)


def _inside(key: str, paths: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return [path[1:] for path in paths if not path or path[0] == key.casefold()]


def _pruned(value: Json, paths: Sequence[tuple[str, ...]]) -> Json:
    if not isinstance(value, dict) or () in paths:
        return value
    return {k: _pruned(v, inner) for k, v in value.items() if (inner := _inside(k, paths))}

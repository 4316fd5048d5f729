"""Runs a list of activities by their dependencies, and decides how the list ended."""

from collections.abc import Mapping, Sequence

from headrace.definitions.dependencies import (
    conditions_met,
    deciding_failure,
    downstream_of,
    upstream_of,
)
from headrace.definitions.model import Activity
from headrace.runs.records import Failure

from .flows import Branches, Flow
from .frame import Frame, Result
from .step import Step


def run_graph(activities: Sequence[Activity], frame: Frame) -> Flow[Failure | None]:
    """Gives the error of the activity that failed the list, if one did."""
    named = {activity.name.casefold(): activity for activity in activities}
    downstream = downstream_of(activities)
    awaited = {name: set(parents) for name, parents in upstream_of(activities).items()}
    ready = [name for name, parents in awaited.items() if not parents]
    results: dict[str, Result] = {}
    running: Branches[str, Result] = Branches()
    while ready or running:
        for name in () if frame.execution.cancelled else ready:
            running.start(name, _run(named[name], frame, results))
        if not running:
            break
        name, result = yield from running.next_finished()
        results[name] = frame.results[name] = result
        ready = []
        for follower in downstream[name]:
            awaited[follower].discard(name)
            if not awaited[follower]:
                ready.append(follower)
    failed = deciding_failure(activities, {name: r.counts_as for name, r in results.items()})
    return results[failed].record.error if failed else None


def _run(activity: Activity, frame: Frame, results: Mapping[str, Result]) -> Flow[Result]:
    upstream = {name: results[name].counts_as for name in map(str.casefold, activity.depends_on)}
    if not conditions_met(activity, upstream):
        return Step(activity, frame).passed_over("Skipped", "Skipped")
    if activity.inactive_as:
        return Step(activity, frame).passed_over("Inactive", activity.inactive_as)
    return (yield from frame.perform(activity, frame))

"""Reruns a firing of a schedule or an event trigger that couldn't start its pipelines."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from headrace.errors import HeadraceError
from headrace.runs.records import changed
from headrace.runs.runtime import Runtime
from headrace.runs.system import timestamp
from headrace.secrets.redaction import MASK, strings_in
from headrace.values import JsonObject

from . import firing, history
from .filters import CREATED, Event, EventFilter, blob_event
from .history import Listed, TriggerRun
from .plans import Call, Plan
from .shelf import shelf_of


def rerun_firing(runtime: Runtime, plan: Plan[Any], trigger_run_id: str) -> None:
    """Start the pipelines that the firing didn't. However often it is asked, each starts once."""
    listed = history.find(shelf_of(runtime), plan.name, trigger_run_id)
    if listed.state != plan.state:
        raise history.OtherTargets
    if listed.run.status == "Failed":
        _start_the_rest(runtime, plan, listed.run, _values(plan, listed))
    elif "RerunTime" not in listed.run.properties:
        raise HeadraceError("That firing started its pipelines. Rerun their runs instead.")


def rerun_if_withheld(runtime: Runtime, plan: Plan[Any], event: Event) -> TriggerRun | None:
    """Rerun this event's failed firing, if the run log lacks the whole event to do so itself."""
    listed = firing.earlier_firing(runtime, plan, event.identity)
    if listed and listed.run.status == "Failed" and _body(plan, listed) is None:
        with suppress(HeadraceError):  # Its trigger run says why.
            return _start_the_rest(runtime, plan, listed.run, {"outputs": {"body": event.body}})
    return None


def _start_the_rest(
    runtime: Runtime, plan: Plan[Any], run: TriggerRun, values: JsonObject
) -> TriggerRun:
    """Gives the trigger run, which has now succeeded, or raises why a pipeline can't start."""
    if not plan.calls:
        raise HeadraceError(f"The trigger '{plan.name}' no longer names a pipeline.")
    invoker = firing.invoker_of(plan, run.trigger_run_id, run.trigger_run_timestamp, values)
    started, failures = list[tuple[str, str]](), list[HeadraceError]()
    for call, run_id in _not_started(runtime, plan, run):
        if failure := firing.start(runtime, call, invoker, run_id, is_rerun=True):
            failures.append(failure)
        else:
            started.append((call.pipeline, run_id))
    message = "\n".join(dict.fromkeys(map(str, failures)))

    def updated(stored: TriggerRun) -> TriggerRun:
        if stored.status == "Succeeded":  # Another request got there first.
            return stored
        runs = dict(stored.triggered_pipelines)
        for pipeline, run_id in started:
            if run_id not in runs.values():
                runs[f"{pipeline} ({len(runs) + 1})" if pipeline in runs else pipeline] = run_id
        return changed(
            stored,
            status="Failed" if failures else "Succeeded",
            message=message,
            triggered_pipelines=runs,
            properties=stored.properties | {"RerunTime": timestamp(runtime.engine.now())},
        )

    run = history.amend(shelf_of(runtime), run, updated)
    if run.status == "Failed":
        raise HeadraceError(message, code=failures[0].code)
    return run


def _not_started(runtime: Runtime, plan: Plan[Any], run: TriggerRun) -> Iterator[tuple[Call, str]]:
    """The calls that the firing itself didn't start, each with the id of its rerun. The list of
    calls may have been edited since, so they are counted by pipeline, not by place."""
    first_ids = [firing.run_id_of(run.trigger_run_id, n) for n in range(len(plan.calls))]
    ids = {*first_ids, *run.triggered_pipelines.values()}
    found = filter(None, (firing.find_run(runtime, run_id) for run_id in ids))
    started = {each.run_id: each.pipeline_name.casefold() for each in found}
    left = Counter(call.pipeline.casefold() for call in plan.calls) - Counter(started.values())
    place = Counter[str]()
    for call, first_id in zip(plan.calls, first_ids, strict=True):
        place[name := call.pipeline.casefold()] += 1
        run_id = firing.run_id_of(f"{run.trigger_run_id} {name}", place[name])
        if left[name] and name not in (started.get(first_id), started.get(run_id)):
            left[name] -= 1
            yield call, run_id


def _values(plan: Plan[Any], listed: Listed) -> JsonObject:
    """What `trigger()` gave."""
    properties = listed.run.properties
    if scheduled := properties.get("ScheduleTime"):
        if listed.receipt != firing.receipt_of(plan, scheduled):
            raise HeadraceError(
                "That trigger run only counts occurrences that were missed, so it can't be rerun. "
                "Start its pipelines yourself for the times that you need."
            )
        return {"scheduledTime": scheduled}
    if (body := _body(plan, listed)) is None:
        raise HeadraceError(
            "The run log doesn't have all of that event, as it keeps no secret. To rerun the "
            "firing, send the same event again."
        )
    return {"outputs": {"body": body}}


def _body(plan: Plan[Any], listed: Listed) -> JsonObject | None:
    """What `triggerBody()` gave, if all of it is known. A blob's follows from its subject."""
    body = listed.body
    if isinstance(plan.rule, EventFilter) and plan.rule.of_blobs:
        path = listed.run.properties["Subject"][1:].replace("/blobs/", "/", 1)
        body = blob_event(CREATED, None, path, "", None, None).body
    return None if any(MASK in text for text in strings_in(body)) else body

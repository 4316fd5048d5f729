"""Triggers and their runs."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from operator import attrgetter

from headrace.runs.runtime import Runtime
from headrace.triggering import control, history
from headrace.triggering.history import TriggerRun
from headrace.values import JsonObject

from .definitions import Resource
from .endpoints import Endpoint
from .queries import Listing, Page, Query


class Trigger(Resource, kw_only=True, frozen=True):
    file: str
    problems: list[str]
    awaits_start: bool
    next_firings: list[datetime]


def list_triggers(runtime: Runtime) -> Page[Trigger]:
    """Every trigger, with its runtimeState as it stands."""
    return Page([_resource(runtime, view) for view in control.list_triggers(runtime)])


def get_trigger(runtime: Runtime, name: str) -> Trigger:
    """One trigger."""
    return _resource(runtime, control.get_trigger(runtime, name))


def start_trigger(runtime: Runtime, name: str) -> JsonObject:
    """Arm a trigger. It stays armed across restarts, but for those of `serve --live`."""
    control.start_trigger(runtime, name)
    return {}


def stop_trigger(runtime: Runtime, name: str) -> JsonObject:
    """Disarm a trigger. The runs that it has started go on."""
    control.stop_trigger(runtime, name)
    return {}


def query_trigger_runs(runtime: Runtime, body: Query | None = None) -> Page[TriggerRun]:
    """Trigger runs, newest first."""
    query = body or Query()

    def candidates(started_by: datetime) -> Iterator[TriggerRun]:
        found = history.trigger_runs(runtime, started_by)
        return takewhile(lambda run: run.trigger_run_timestamp >= query.after, found)

    return _TRIGGER_RUNS.page(query, candidates, runtime.engine.now())


def rerun_trigger_run(runtime: Runtime, name: str, trigger_run: str) -> JsonObject:
    """Run a tumbling window again, or start the pipelines that a failed firing couldn't."""
    return {"triggerRunId": control.rerun(runtime, name, trigger_run)}


def cancel_window(runtime: Runtime, name: str, trigger_run: str) -> JsonObject:
    """Cancel a tumbling window that is waiting or running."""
    control.cancel_window(runtime, name, trigger_run)
    return {}


def _resource(runtime: Runtime, view: control.TriggerView) -> Trigger:
    return Trigger(
        name=view.name,
        type="Microsoft.DataFactory/factories/triggers",
        properties=view.properties,
        file=runtime.factory.file("trigger", view.name),
        problems=view.problems,
        awaits_start=view.awaits_start,
        next_firings=view.next_firings,
    )


_TRIGGER_RUNS: Listing[TriggerRun] = Listing(
    operands={
        "TriggerName": attrgetter("trigger_name"),
        "Status": attrgetter("status"),
        "TriggerRunTimestamp": attrgetter("trigger_run_timestamp"),
    },
    started="TriggerRunTimestamp",
    updated=attrgetter("trigger_run_timestamp"),
    newest_first=True,
    page_size=100,
)
ENDPOINTS = [
    Endpoint("GET", "/triggers", list_triggers),
    Endpoint("GET", "/triggers/{name}", get_trigger),
    Endpoint("POST", "/triggers/{name}/start", start_trigger),
    Endpoint("POST", "/triggers/{name}/stop", stop_trigger),
    Endpoint("POST", "/triggers/{name}/triggerRuns/{trigger_run}/rerun", rerun_trigger_run),
    Endpoint("POST", "/triggers/{name}/triggerRuns/{trigger_run}/cancel", cancel_window),
    Endpoint("POST", "/queryTriggerRuns", query_trigger_runs),
]

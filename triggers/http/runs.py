"""Pipeline runs and their activity runs."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from operator import attrgetter
from typing import Annotated

import msgspec

from headrace import alerts
from headrace.errors import HeadraceError
from headrace.runs import cancelling, launch, records
from headrace.runs.records import Failure, Invoker, Record, Run, RunSummary, Status
from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import digest
from headrace.values import JsonObject

from .endpoints import Endpoint
from .queries import Count, Listing, Page, Query

Indexes = Annotated[str, msgspec.Meta(pattern=r"^([0-9]{1,6}(,[0-9]{1,6})*)?$")]


class CreatedRun(Record, kw_only=True, frozen=True):
    run_id: str


class PipelineRun(Record, kw_only=True, frozen=True):
    run_id: str
    run_group_id: str
    is_latest: bool
    pipeline_name: str
    parameters: dict[str, str]
    invoked_by: Invoker
    last_updated: datetime
    run_start: datetime
    run_end: datetime | None
    duration_in_ms: int | None
    status: Status
    message: str
    variables: JsonObject
    pipeline_return_value: JsonObject
    until: str | None
    withheld_parameters: list[str]
    sandboxed: bool
    touched: records.Touched | None
    interrupted: bool


class ActivityRun(records.ActivityRun, kw_only=True, frozen=True):
    """One attempt of one activity, in one iteration."""

    pipeline_name: str


def create_run(
    runtime: Runtime,
    pipeline: str,
    body: JsonObject | None = None,
    reference_pipeline_run_id: uuid.UUID | None = None,
    is_recovery: bool = False,
    start_activity_name: str = "",
    start_iteration: Indexes = "",
    start_from_failure: bool = False,
    allow_repeat: str = "",
    until: str = "",
    idempotency_key: str = "",
    client_request_id: str = "",
) -> CreatedRun:
    """Start a run, with the body as its parameters. A call repeated with its key starts none."""
    name, earlier = runtime.factory.spelling("pipeline", pipeline), reference_pipeline_run_id
    run_id = request = None
    asked = [body or {}, earlier, is_recovery, start_activity_name, start_from_failure, until]
    if start_iteration or allow_repeat:  # Without them, stored keys keep their digests.
        asked += (start_iteration, allow_repeat)
    # A client may give one request id to all of its calls, so only the same call is a repeat.
    if key := idempotency_key or (client_request_id and digest(client_request_id, asked)):
        run_id = str(uuid.UUID(digest(runtime.realm, name.casefold(), key), version=4))
        request = digest(key, asked)
    if earlier:
        referenced = runtime.log.run(str(earlier))
        if referenced.pipeline_name.casefold() != name.casefold():
            raise HeadraceError(
                f"The run {earlier} is of '{referenced.pipeline_name}', not '{name}'."
            )
        body = launch.inherited(runtime, referenced, body or {})
    if earlier and is_recovery:
        run_id = launch.rerun(
            runtime,
            str(earlier),
            body,
            from_failed=start_from_failure,
            from_activity=start_activity_name or None,
            iteration=[int(index) for index in start_iteration.split(",") if index],
            allow_repeat=allow_repeat.split(",") if allow_repeat else [],
            run_id=run_id,
            request=request,
        )
    elif is_recovery or start_activity_name or start_from_failure or start_iteration:
        raise HeadraceError("A recovery needs both isRecovery=true and referencePipelineRunId.")
    else:
        run_id = launch.start_run(
            runtime, name, body, run_id=run_id, until=until or None, request=request
        )
    return CreatedRun(run_id=run_id)


def get_run(runtime: Runtime, run: str) -> PipelineRun:
    """One run."""
    return in_adf_s_shape(runtime.log.run(run))


def query_runs(runtime: Runtime, body: Query | None = None, top: Count = 100) -> Page[PipelineRun]:
    """Runs, newest first, `top` to a page."""
    query, log = body or Query(), runtime.log

    def candidates(started_by: datetime) -> Iterator[RunSummary]:
        longest = log.longest()
        return takewhile(lambda run: run.run_start + longest >= query.after, log.runs(started_by))

    page = replace(_RUNS, page_size=top).page(query, candidates, runtime.engine.now())
    return Page(list(map(in_adf_s_shape, log.whole(page.value))), page.continuation_token)


def query_activity_runs(runtime: Runtime, run: str, body: Query | None = None) -> Page[ActivityRun]:
    """A run's activity runs, in the order that they started."""
    owner = runtime.log.run(run)
    found = runtime.log.activity_runs(owner)
    page = _ACTIVITY_RUNS.page(body or Query(), lambda _: found, runtime.engine.now())
    return Page([_activity_run(record, owner) for record in page.value], page.continuation_token)


def cancel_run(runtime: Runtime, run: str, is_recursive: bool = False) -> JsonObject:
    """Cancel a run and the children that it waits for; with isRecursive, the others too."""
    cancelling.cancel_run(runtime, runtime.log.run(run), with_detached=is_recursive)
    return {}


def list_alerts(runtime: Runtime, run: str) -> Page[alerts.Delivery]:
    """The alerts that a run raised, and whether each was delivered."""
    return Page(alerts.deliveries(runtime.log.storage, runtime.log.run(run).run_id))


def _status(run: RunSummary | records.ActivityRun) -> Status:
    """ADF's clients know no Interrupted, and would wait for such a run for ever."""
    return "Failed" if run.status == "Interrupted" else run.status


def in_adf_s_shape(run: Run) -> PipelineRun:
    differing: JsonObject = {
        "status": _status(run),
        "interrupted": run.status == "Interrupted",
        "parameters": {
            name: value if isinstance(value, str) else msgspec.json.encode(value).decode()
            for name, value in run.parameters.items()
        },
    }
    same = {n: getattr(run, n) for n in PipelineRun.__struct_fields__ if n not in differing}
    return PipelineRun(**same, **differing)


def _activity_run(record: records.ActivityRun, run: Run) -> ActivityRun:
    fields: JsonObject = msgspec.structs.asdict(record) | {"status": _status(record)}
    if record.status == "Interrupted":
        fields["error"] = Failure(
            error_code="Interrupted",
            message="The run ended before this activity gave a result.",
            failure_type="SystemError",
            target=record.activity_name,
        )
    return ActivityRun(**fields, pipeline_name=run.pipeline_name)


_RUNS: Listing[RunSummary] = Listing(
    operands={
        "PipelineName": attrgetter("pipeline_name"),
        "Status": _status,
        "RunStart": attrgetter("run_start"),
        "RunEnd": attrgetter("run_end"),
        "RunGroupId": attrgetter("run_group_id"),
        "LatestOnly": attrgetter("is_latest"),
        "TriggerName": attrgetter("invoked_by.name"),
        "TriggeredByName": attrgetter("invoked_by.name"),
        "TriggeredByType": attrgetter("invoked_by.invoked_by_type"),
    },
    started="RunStart",
    updated=attrgetter("last_updated"),
    newest_first=True,
    page_size=100,
)
_ACTIVITY_RUNS: Listing[records.ActivityRun] = Listing(
    operands={
        "ActivityName": attrgetter("activity_name"),
        "ActivityType": attrgetter("activity_type"),
        "Status": _status,
        "ActivityRunStart": attrgetter("activity_run_start"),
        "ActivityRunEnd": attrgetter("activity_run_end"),
    },
    started="ActivityRunStart",
    updated=lambda record: record.activity_run_end or record.activity_run_start,
    newest_first=False,
    page_size=2000,
)
ENDPOINTS = [
    Endpoint("POST", "/pipelines/{pipeline}/createRun", create_run),
    Endpoint("GET", "/pipelineruns/{run:uuid}", get_run),
    Endpoint("POST", "/pipelineruns/{run:uuid}/cancel", cancel_run),
    Endpoint("POST", "/pipelineruns/{run:uuid}/queryActivityruns", query_activity_runs),
    Endpoint("GET", "/pipelineruns/{run:uuid}/alerts", list_alerts),
    Endpoint("POST", "/queryPipelineRuns", query_runs),
]

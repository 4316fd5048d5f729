"""The orchestrator's own errands. Each is idempotent, as it may be delivered more than once."""

from collections.abc import Callable
from typing import Any

from headrace import alerts
from headrace.errors import HeadraceError
from headrace.runs import cancelling, launch, messages, queues
from headrace.runs.messages import (
    Admission,
    ChildRequest,
    ChildStart,
    EarlierItem,
    EarlierResults,
    EarlierScope,
    Outcome,
    RunEnd,
    Settlement,
)
from headrace.runs.records import UNFINISHED, ActivityRun, Failure, changed, milliseconds
from headrace.runs.runner import log_outcome
from headrace.runs.runtime import Runtime


def record_activity_runs(runtime: Runtime, records: list[ActivityRun]) -> bool:
    runtime.record(records)
    return True


def admit_run(runtime: Runtime, admission: Admission) -> bool:
    return queues.admit(runtime, admission.run_id, admission.limit)


def begin_child_run(runtime: Runtime, request: ChildRequest) -> ChildStart:
    try:
        return ChildStart(plan=launch.begin_child(runtime, request))
    except HeadraceError as error:
        return ChildStart(error=Failure(error_code=error.code, message=str(error)))


def read_earlier_results(runtime: Runtime, asked: EarlierScope) -> EarlierResults:
    from headrace.runs.recovery.keeping import recovery_of

    return recovery_of(runtime, asked.run_id).results(asked.loop, asked.item_keys)


def read_earlier_items(runtime: Runtime, asked: EarlierScope) -> list[EarlierItem]:
    from headrace.runs.recovery.keeping import recovery_of

    return recovery_of(runtime, asked.run_id).items(asked.loop, asked.item_keys)


def settle_attempt(runtime: Runtime, settlement: Settlement) -> Outcome:
    dispatch = settlement.dispatch
    return log_outcome(runtime, dispatch, runtime.claims.settle(dispatch, settlement.outcome))


def stop_run(runtime: Runtime, instance_id: str) -> bool:
    cancelling.cancel(runtime, instance_id)
    return True


def finish_run(runtime: Runtime, end: RunEnd) -> bool:
    runtime.record(end.carried)
    runtime.log.mark_stopped(end.run_id)
    run = runtime.log.run(end.run_id)
    if run.status in UNFINISHED:
        now, redact = runtime.engine.now(), runtime.links.redactor.redact
        run = changed(
            run,
            status=end.status,
            message=redact(end.message),
            run_end=now,
            duration_in_ms=milliseconds(run.run_start, now),
            variables=redact(end.variables),
            pipeline_return_value=redact(end.return_value),
        )
        runtime.log.save(run)
    if end.queued:
        queues.leave(runtime, run)
    alerts.run_ended(runtime, run)
    if run.invoked_by.invoked_by_type == "TumblingWindowTrigger":
        from headrace.triggering.windows import advance_after

        advance_after(runtime, run)
    if run.recovers:
        from headrace.runs.recovery.keeping import forget_recovery

        forget_recovery(run.run_id)
    runtime.claims.forget(end.run_id)
    runtime.engine.forget(end.run_id)
    return True


def purge_history(runtime: Runtime, run_id: str) -> bool:
    return runtime.engine.purge(run_id)


ERRANDS: dict[str, tuple[Callable[[Runtime, Any], object], Any]] = {
    messages.RECORD_ACTIVITY_RUNS: (record_activity_runs, list[ActivityRun]),
    messages.ADMIT_RUN: (admit_run, Admission),
    messages.BEGIN_CHILD_RUN: (begin_child_run, ChildRequest),
    messages.READ_EARLIER_RESULTS: (read_earlier_results, EarlierScope),
    messages.READ_EARLIER_ITEMS: (read_earlier_items, EarlierScope),
    messages.SETTLE_ATTEMPT: (settle_attempt, Settlement),
    messages.STOP_RUN: (stop_run, str),
    messages.FINISH_RUN: (finish_run, RunEnd),
    messages.PURGE_HISTORY: (purge_history, str),
}

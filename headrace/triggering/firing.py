"""Starts a trigger's pipelines. Ids follow from the occurrence, so any step may be repeated."""

import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from headrace import alerts
from headrace.definitions.parameters import bind
from headrace.definitions.resources import ResourceScope
from headrace.errors import HeadraceError
from headrace.expressions import evaluate
from headrace.runs import launch
from headrace.runs.linking import factory_values
from headrace.runs.log import UnknownRun
from headrace.runs.records import Invoker, Run, changed
from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import digest
from headrace.runs.system import timestamp
from headrace.secrets.redaction import strings_in
from headrace.values import JsonObject, find_name

from . import history
from .filters import Event
from .history import Listed, TriggerRun
from .plans import Call, Plan
from .shelf import shelf_of
from .trouble import warn


@dataclass(frozen=True, slots=True)
class Occurrence:
    identity: str
    values: JsonObject
    """What `trigger()` gives, but for `name` and `startTime`."""
    properties: dict[str, str]
    event: Event | None = None
    refusal: str = ""
    """Why it starts nothing."""


@dataclass
class _TriggerScope(ResourceScope):
    """Gives a retry the very parameters that the first attempt had."""

    seed: str = ""

    def new_guid(self) -> uuid.UUID:
        self.seed = digest(self.seed)
        return uuid.UUID(self.seed, version=4)


def fire(
    runtime: Runtime, plan: Plan[Any], occurrence: Occurrence, now: datetime
) -> TriggerRun | None:
    """None if it has fired before."""
    shelf, event = shelf_of(runtime), occurrence.event
    receipt = receipt_of(plan, occurrence.identity)
    earlier = (receipt_of(other, occurrence.identity) for other in plan.states_that_count())
    if any(history.seen_at(shelf, each) for each in earlier):
        return None
    if (seen := history.first_seen(shelf, receipt, now)) is None:
        return None
    trigger_run_id = digest(shelf.prefix, receipt, seen)
    if history.get(shelf, trigger_run_id, seen):
        return None
    refusal, failures, started = occurrence.refusal, dict[str, None](), dict[str, str]()
    if event and history.may_be_forgotten(shelf, event.time):
        refusal = "This event is older than the run log, and may have fired already."
    invoker = invoker_of(plan, trigger_run_id, seen, occurrence.values)
    for number, call in enumerate(plan.calls):
        run_id = run_id_of(trigger_run_id, number)
        if failure := refusal or start(runtime, call, invoker, run_id):
            _learn_secrets(runtime, call, invoker)
            failures[str(failure)] = None
            alerts.firing_failed(runtime, plan.name, trigger_run_id, call.pipeline, str(failure))
        else:
            again = f" ({number + 1})" if call.pipeline in started else ""
            started[call.pipeline + again] = run_id
    run = TriggerRun(
        trigger_run_id=trigger_run_id,
        trigger_name=plan.name,
        trigger_type=plan.type,
        trigger_run_timestamp=seen,
        status="Succeeded",
        properties={"TriggerTime": timestamp(seen)} | occurrence.properties,
        triggered_pipelines=started,
    )
    if failures:
        run = changed(run, status="Failed", message="\n".join(failures))
        warn(runtime, f"The trigger '{plan.name}' failed. {run.message}")
    event_time = event.time if event else None
    listed = Listed(
        run=run, receipt=receipt, event_time=event_time, is_event=bool(event), state=plan.state
    )
    if failures and event and not event.is_blob:
        listed = changed(listed, body=event.body)
    return history.record(runtime, listed)


def earlier_firing(runtime: Runtime, plan: Plan[Any], identity: str) -> Listed | None:
    shelf, receipt = shelf_of(runtime), receipt_of(plan, identity)
    seen = history.seen_at(shelf, receipt)
    return history.get(shelf, digest(shelf.prefix, receipt, seen), seen) if seen else None


def receipt_of(plan: Plan[Any], identity: str) -> str:
    return digest(plan.state_key, identity)


def run_id_of(trigger_run_id: str, number: int) -> str:
    return str(uuid.UUID(digest(trigger_run_id, number), version=4))


def invoker_of(plan: Plan[Any], trigger_run_id: str, time: datetime, values: JsonObject) -> Invoker:
    outputs = {"name": plan.name, "startTime": timestamp(time), "outputs": {}} | values
    return Invoker(
        name=plan.name, id=trigger_run_id, invoked_by_type=plan.type, time=time, outputs=outputs
    )


def start(
    runtime: Runtime, call: Call, invoker: Invoker, run_id: str, *, is_rerun: bool = False
) -> HeadraceError | None:
    """Why the run can't start, if it can't. A rerun joins even a full queue, which is often why
    it is needed."""
    try:
        _learn_secrets(runtime, call, invoker)
        parameters = _parameters(runtime, call, invoker)
        launch.start_run(
            runtime,
            call.pipeline,
            parameters,
            invoker=invoker,
            run_id=run_id,
            past_queue_limit=is_rerun,
        )
    except HeadraceError as error:
        if find_run(runtime, run_id) is None:  # Else it began under earlier definitions.
            cause = f"The pipeline '{call.pipeline}' couldn't start. {error}"
            return HeadraceError(runtime.links.redactor.redact(cause), code=error.code)
    return None


def find_run(runtime: Runtime, run_id: str) -> Run | None:
    with suppress(UnknownRun):
        return runtime.log.run(run_id)
    return None


def _parameters(runtime: Runtime, call: Call, invoker: Invoker) -> JsonObject:
    """Like ADF, it drops those that the pipeline no longer declares."""
    values = {
        "pipeline": factory_values(runtime.links, runtime.factory),
        "trigger": invoker.outputs,
    }
    if body := invoker.outputs["outputs"].get("body"):
        values["triggerBody"] = body
    declared = runtime.factory.pipeline(call.pipeline).parameters
    kept = {name: value for name, value in call.parameters.items() if find_name(name, declared)}
    scope = _TriggerScope(values, lambda: invoker.time, seed=invoker.id)
    given: JsonObject = evaluate(kept, scope, call.where / "parameters")
    return given


def _learn_secrets(runtime: Runtime, call: Call, invoker: Invoker) -> None:
    """The event is logged, with the run or with a failed firing, so what it gives to a secure
    parameter must be masked there."""
    for name, value in call.parameters.items() if invoker.outputs["outputs"].get("body") else ():
        with suppress(HeadraceError):
            declared = runtime.factory.pipeline(call.pipeline).parameters
            if (known := find_name(name, declared)) and declared[known].is_secure:
                given = _parameters(runtime, replace(call, parameters={name: value}), invoker)
                for text in strings_in(bind(declared, given)[known]):
                    runtime.links.redactor.learn(text)

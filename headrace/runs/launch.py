"""Starts and reruns runs."""

import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

from headrace.definitions.breakpoints import cut_after, way_to
from headrace.definitions.factory import Factory
from headrace.definitions.model import Pipeline
from headrace.definitions.parameters import bind, check_given
from headrace.errors import DefinitionError, HeadraceError
from headrace.secrets.redaction import MASK
from headrace.validation import Verdict
from headrace.values import JsonObject, find_name

from . import messages, plans, queues
from .log import UnknownRun
from .messages import ChildRequest, RunPlan, pack
from .records import UNFINISHED, Invoker, Run, changed
from .runtime import Runtime

MAX_DEPTH = 30
_STARTING = [threading.Lock() for _ in range(64)]


@dataclass(frozen=True, slots=True)
class _Start:
    verdict: Verdict
    given: JsonObject
    invoker: Invoker
    definitions: str
    run_id: str
    group_id: str | None = None
    recovers: str | None = None
    secure: list[str] = field(default_factory=list)
    depth: int = 0
    restart_at: str | None = None
    until: str | None = None
    request: str | None = None


def start_run(
    runtime: Runtime,
    pipeline: str,
    parameters: JsonObject | None = None,
    *,
    invoker: Invoker | None = None,
    run_id: str | None = None,
    rerun_of: Run | None = None,
    from_failed: bool = False,
    from_activity: str | None = None,
    until: str | None = None,
    request: str | None = None,
) -> str:
    """Refuses what can be known to fail. Starting a given `run_id` again starts nothing new, and
    is refused if `request` differs."""
    given = parameters or {}
    factory = cut_after(runtime.factory, pipeline, until) if until else runtime.factory
    verdict = _runnable(runtime, factory, pipeline)
    declared = factory.pipeline(pipeline)
    check_given(f"The pipeline '{declared.name}'", declared.parameters, given)
    _require_values(runtime, declared, verdict, given)
    if from_activity:
        way_to(declared, from_activity)  # Refuses a name that isn't there.
    start = _Start(
        verdict=verdict,
        given=given,
        invoker=invoker or Invoker(id=uuid.uuid4().hex, time=runtime.engine.now()),
        definitions=runtime.pin(factory, verdict.name),
        run_id=run_id or str(uuid.uuid4()),
        group_id=rerun_of.run_group_id if rerun_of else None,
        recovers=rerun_of.run_id if rerun_of and (from_failed or from_activity) else None,
        restart_at=from_activity and from_activity.casefold(),
        until=until,
        request=request,
    )
    _launch(runtime, start, rerun_of)
    return start.run_id


def rerun(
    runtime: Runtime,
    earlier_id: str,
    parameters: JsonObject | None = None,
    *,
    from_failed: bool,
    from_activity: str | None = None,
    run_id: str | None = None,
    request: str | None = None,
) -> str:
    """Run again on the current definitions, with the earlier run's parameters and trigger."""
    earlier = runtime.log.run(earlier_id)
    if earlier.status in UNFINISHED:
        raise HeadraceError(f"The run {earlier_id} hasn't ended, so it can't be rerun yet.")
    if earlier.sandboxed == runtime.links.reach.live:
        was, fix = ("in the sandbox", "without") if earlier.sandboxed else ("live", "with")
        raise HeadraceError(f"The run {earlier_id} ran {was}. Rerun it {fix} --live.")
    return start_run(
        runtime,
        earlier.pipeline_name,
        inherited(runtime, earlier, parameters or {}),
        invoker=earlier.invoked_by,
        run_id=run_id,
        rerun_of=earlier,
        from_failed=from_failed,
        from_activity=from_activity,
        until=earlier.until,
        request=request,
    )


def inherited(runtime: Runtime, earlier: Run, given: JsonObject) -> JsonObject:
    """`given`, and whichever other parameters the earlier run was given."""
    if missing := [name for name in earlier.withheld_parameters if not find_name(name, given)]:
        raise HeadraceError(
            f"The run log doesn't keep the secret in the parameter '{missing[0]}'. "
            f"Give it again: -p {missing[0]}=VALUE."
        )
    declared = runtime.factory.pipeline(earlier.pipeline_name).parameters
    kept = {
        name: value
        for name, value in earlier.parameters.items()
        if name in earlier.given_parameters
        and find_name(name, declared)
        and not find_name(name, given)
    }
    return kept | given


def begin_child(runtime: Runtime, request: ChildRequest) -> RunPlan | None:
    """The plan for the parent to run and wait for; None if the child was started on its own."""
    if request.depth > MAX_DEPTH:
        raise HeadraceError(f"Pipelines call each other more than {MAX_DEPTH} deep.")
    start = _Start(
        verdict=_runnable(runtime, runtime.pinned(request.definitions)[1], request.pipeline),
        given=request.parameters,
        invoker=request.invoker,
        definitions=request.definitions,
        run_id=request.run_id,
        recovers=request.recovers,
        secure=request.secure_parameters,
        depth=request.depth,
    )
    if not request.detached:
        return _begin(runtime, start)
    _launch(runtime, start)
    return None


def _runnable(runtime: Runtime, factory: Factory, pipeline: str) -> Verdict:
    verdict = runtime.verdict(factory, pipeline)
    if verdict.problems:
        raise DefinitionError(*verdict.problems)
    return verdict


def _launch(runtime: Runtime, start: _Start, rerun_of: Run | None = None) -> None:
    with _STARTING[hash(start.run_id) % len(_STARTING)]:
        # Asked before the log is read, so that a run which ends meanwhile isn't begun again.
        running = runtime.engine.is_running(start.run_id)
        if (plan := _begin(runtime, start)) and not running:
            if rerun_of:  # So that an interrupted run won't resume beside its rerun.
                runtime.log.mark_stopped(rerun_of.run_id)
                runtime.log.save(changed(rerun_of, is_latest=False))
            runtime.engine.start(messages.RUN_PIPELINE, plan.run_id, pack(plan))


def _begin(runtime: Runtime, start: _Start) -> RunPlan | None:
    """Log the run and plan it. None if it had begun, and has ended, already."""
    factory = runtime.pinned(start.definitions)[1]
    pipeline = factory.pipeline(start.verdict.name)
    parameters = bind(pipeline.parameters, start.given)
    secure = plans.secure_parameters(factory, pipeline, parameters, start.secure)
    run = _new_run(runtime, start, pipeline, parameters, secure)
    if pipeline.concurrency:
        queues.refuse_if_full(runtime, pipeline.name, pipeline.concurrency, run.run_id)
    if not runtime.log.create(run):
        run = runtime.log.run(run.run_id)
    if run.request != start.request:
        raise HeadraceError(
            f"This idempotency key started the run {run.run_id}, from a different request. "
            "Use a new key.",
            code="Conflict",
        )
    if run.status not in UNFINISHED:
        return None
    if pipeline.concurrency:
        queues.join(runtime, run)
    document, system = plans.pipeline_and_system(runtime, run, start.verdict)
    return RunPlan(
        run_id=run.run_id,
        definitions=start.definitions,
        pipeline=document,
        system=system | {"parameters": parameters},
        trigger=start.invoker.outputs or {"startTime": system["TriggerTime"]},
        secure_parameters=secure,
        secure_variables=plans.secure_variables(factory, pipeline),
        secure_settings=plans.secure_settings(factory, system),
        mocked=sorted(runtime.config.mocked_activities()),
        ambient=sorted(start.verdict.ambient),
        recovers=start.recovers,
        first_run_id=_first_run_id(runtime, run),
        restart_at=start.restart_at,
        depth=start.depth,
    )


def _first_run_id(runtime: Runtime, run: Run) -> str:
    with suppress(UnknownRun):  # A child may never have started.
        while run.recovers:
            run = runtime.log.run(run.recovers)
    return run.recovers or run.run_id


def _new_run(
    runtime: Runtime, start: _Start, pipeline: Pipeline, parameters: JsonObject, secure: list[str]
) -> Run:
    now, redact = runtime.engine.now(), runtime.links.redactor.redact
    shown = redact(parameters) | dict.fromkeys(secure, MASK)
    given = [name for name in parameters if find_name(name, start.given)]
    invoker = start.invoker
    return Run(
        run_id=start.run_id,
        run_group_id=start.group_id or start.run_id,
        pipeline_name=pipeline.name,
        status="Queued" if pipeline.concurrency else "InProgress",
        run_start=now,
        invoked_by=changed(invoker, outputs=redact(invoker.outputs)),
        sandboxed=not runtime.links.reach.live,
        host=runtime.host_id,
        definitions=start.definitions,
        parameters=shown,
        given_parameters=given,
        withheld_parameters=[name for name in given if shown[name] != parameters[name]],
        recovers=start.recovers,
        until=start.until,
        request=start.request,
    )


def _require_values(
    runtime: Runtime, pipeline: Pipeline, verdict: Verdict, given: JsonObject
) -> None:
    for name in sorted(verdict.parameters_read):
        if pipeline.parameters[name].required and not find_name(name, given):
            raise HeadraceError(
                f"The parameter '{name}' of '{pipeline.name}' has no default. "
                f"Give it a value, as in -p {name}=VALUE."
            )
    if missing := verdict.needs(runtime.factory.contents, runtime.config):
        raise HeadraceError("\n".join(missing))

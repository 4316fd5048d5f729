"""Starts and reruns runs."""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from headrace.definitions.breakpoints import cut_after
from headrace.definitions.factory import Factory
from headrace.definitions.model import Pipeline
from headrace.definitions.parameters import bind, check_given
from headrace.errors import DefinitionError, HeadraceError
from headrace.secrets.redaction import MASK
from headrace.validation import Verdict
from headrace.values import JsonObject, find_name

from . import messages, plans, queues, reruns
from .messages import ChildRequest, RunPlan, pack
from .records import UNFINISHED, Invoker, Run, Touched, changed
from .runtime import Runtime
from .touched import require_same_services

MAX_DEPTH = 30
_STARTING = [threading.Lock() for _ in range(64)]


@dataclass(frozen=True, slots=True)
class Rerun:
    """What a run repeats or recovers, and how. The last three are as in `Run`."""

    of: Run
    recovers: bool
    restart_at: str | None = None
    restart_iteration: tuple[int, ...] = ()
    repeats: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class _Start:
    verdict: Verdict
    given: JsonObject
    invoker: Invoker
    definitions: str
    run_id: str
    rerun: Rerun | None = None
    secure: list[str] = field(default_factory=list)
    depth: int = 0
    until: str | None = None
    past_queue_limit: bool = False
    request: str | None = None


def start_run(
    runtime: Runtime,
    pipeline: str,
    parameters: JsonObject | None = None,
    *,
    invoker: Invoker | None = None,
    run_id: str | None = None,
    rerun: Rerun | None = None,
    until: str | None = None,
    past_queue_limit: bool = False,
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
    start = _Start(
        verdict=verdict,
        given=given,
        invoker=invoker or Invoker(id=uuid.uuid4().hex, time=runtime.engine.now()),
        definitions=runtime.pin(factory, verdict.name),
        run_id=run_id or str(uuid.uuid4()),
        rerun=rerun,
        until=until,
        past_queue_limit=past_queue_limit,
        request=request,
    )
    _launch(runtime, start)
    return start.run_id


def rerun(
    runtime: Runtime,
    earlier_id: str,
    parameters: JsonObject | None = None,
    *,
    from_failed: bool,
    from_activity: str | None = None,
    iteration: Sequence[int] = (),
    allow_repeat: Sequence[str] = (),
    run_id: str | None = None,
    request: str | None = None,
) -> str:
    """Run again on the current definitions, with the earlier run's parameters and trigger."""
    earlier = runtime.log.run(earlier_id)
    if iteration and not from_activity:
        raise HeadraceError("To rerun one iteration, name the activity to start from too.")
    if allow_repeat and not (from_failed or from_activity):
        raise HeadraceError("Only a rerun from failure can be allowed to repeat an activity.")
    if earlier.sandboxed == runtime.links.reach.live:
        was, fix = ("in the sandbox", "without") if earlier.sandboxed else ("live", "with")
        raise HeadraceError(f"The run {earlier_id} ran {was}. Rerun it {fix} --live.")
    if from_failed or from_activity:
        require_same_services(runtime.log, runtime.links, runtime.factory, earlier)
    reruns.note_recovery_by_parent(runtime, earlier)
    return start_run(
        runtime,
        earlier.pipeline_name,
        inherited(runtime, earlier, parameters or {}),
        invoker=earlier.invoked_by,
        run_id=run_id,
        rerun=Rerun(
            of=earlier,
            recovers=from_failed or bool(from_activity),
            restart_at=from_activity,
            restart_iteration=tuple(iteration),
            repeats=[name.strip().casefold() for name in allow_repeat],
        ),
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
    verdict = _runnable(runtime, runtime.pinned(request.definitions)[1], request.pipeline)
    earlier = None
    if request.recovers and not runtime.log.has_run(request.run_id):
        begun = next(filter(runtime.log.has_run, request.recovers), None)
        earlier = reruns.child_to_recover(runtime, begun, verdict.name)
    start = _Start(
        verdict=verdict,
        given=request.parameters,
        invoker=request.invoker,
        definitions=request.definitions,
        run_id=request.run_id,
        rerun=Rerun(of=earlier, recovers=True, repeats=request.repeats) if earlier else None,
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


def _launch(runtime: Runtime, start: _Start) -> None:
    group_id = start.rerun.of.run_group_id if start.rerun else start.run_id
    with _STARTING[hash(group_id) % len(_STARTING)]:
        # Asked before the log is read, so that a run which ends meanwhile isn't begun again.
        running = runtime.engine.is_running(start.run_id)
        if (plan := _begin(runtime, start)) and not running:
            runtime.engine.start(messages.RUN_PIPELINE, plan.run_id, pack(plan))


def _begin(runtime: Runtime, start: _Start) -> RunPlan | None:
    """Log the run and plan it. None if it had begun, and has ended, already."""
    factory = runtime.pinned(start.definitions)[1]
    pipeline = factory.pipeline(start.verdict.name)
    parameters = bind(pipeline.parameters, start.given)
    secure = plans.secure_parameters(factory, pipeline, parameters, start.secure)
    run = _new_run(runtime, start, pipeline, parameters, secure)
    if pipeline.concurrency and not start.past_queue_limit:
        queues.refuse_if_full(runtime, pipeline.name, pipeline.concurrency, run.run_id)
    run = _logged(runtime, run, start.rerun)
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
        passed_secrets=plans.passed_secrets(factory, pipeline),
        secure_settings=plans.secure_settings(factory, system),
        mocked=sorted(runtime.config.mocked_activities()),
        ambient=sorted(start.verdict.ambient),
        recovering=run.recovers is not None,
        repeats=run.repeats,
        depth=start.depth,
    )


def _logged(runtime: Runtime, run: Run, rerun: Rerun | None) -> Run:
    """The run as the log has it, once it is there."""
    if rerun is None or runtime.log.has_run(run.run_id):
        return run if runtime.log.create(run) else runtime.log.run(run.run_id)
    last = reruns.latest(runtime, rerun.of)
    run = changed(run, run_group_id=rerun.of.run_group_id)
    if rerun.recovers:
        from .recovery import refusals

        reruns.require_same(rerun.of, last)
        run = changed(
            run,
            recovers=last.run_id,
            restart_at=rerun.restart_at,
            restart_iteration=rerun.restart_iteration,
            repeats=list(rerun.repeats),
        )
        refusals.check(runtime, run)
    runtime.log.create(run)
    reruns.make_latest(runtime, last, run)
    return runtime.log.run(run.run_id)


def _new_run(
    runtime: Runtime, start: _Start, pipeline: Pipeline, parameters: JsonObject, secure: list[str]
) -> Run:
    now, redact = runtime.engine.now(), runtime.links.redactor.redact
    shown = redact(parameters) | dict.fromkeys(secure, MASK)
    given = [name for name in parameters if find_name(name, start.given)]
    invoker = start.invoker
    return Run(
        run_id=start.run_id,
        run_group_id=start.run_id,
        pipeline_name=pipeline.name,
        status="Queued" if pipeline.concurrency else "InProgress",
        run_start=now,
        invoked_by=changed(invoker, outputs=redact(invoker.outputs)),
        sandboxed=not runtime.links.reach.live,
        touched=Touched(),
        host=runtime.host_id,
        definitions=start.definitions,
        parameters=shown,
        given_parameters=given,
        withheld_parameters=[name for name in given if shown[name] != parameters[name]],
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

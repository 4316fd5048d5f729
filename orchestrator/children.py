"""ExecutePipeline, and Fabric's InvokePipeline."""

from headrace.definitions import control
from headrace.runs import messages
from headrace.runs.messages import ChildRequest, ChildStart, Outcome, RunEnd
from headrace.runs.records import Invoker, activity_run_id, changed, child_run_id
from headrace.values import JsonObject, member

from .flows import Flow
from .secrecy import secure_sources
from .step import Step


def execute_pipeline(step: Step) -> Flow[Outcome]:
    return _run_child(step, step.settings(control.ExecutePipeline))


def invoke_pipeline(step: Step) -> Flow[Outcome]:
    return _run_child(step, step.settings(control.InvokePipeline))


def _run_child(
    step: Step, settings: control.ExecutePipeline | control.InvokePipeline
) -> Flow[Outcome]:
    execution = step.execution
    run_id = child_run_id(step.record.activity_run_id)
    name = settings.pipeline.reference_name
    output: JsonObject = {"pipelineName": name, "pipelineRunId": run_id}
    step.show_progress(output)
    request = _request(step, run_id, settings)
    start = yield from execution.ask(messages.BEGIN_CHILD_RUN, request, ChildStart)
    if start.error:
        return step.failed(start.error.error_code, start.error.message)
    if start.plan is None:
        return Outcome(status="Succeeded", output=output)
    # ADF's own ExecutePipeline has no timeout; Fabric's policy may give one.
    has_timeout = member(step.activity.policy, "timeout") is not None
    deadline = execution.now() + step.policy.timeout if has_timeout else None
    end = yield from execution.delegate(messages.RUN_PIPELINE, start.plan, RunEnd, run_id, deadline)
    if end.return_value:
        output = output | {"pipelineReturnValue": end.return_value}
    if end.status == "Succeeded" or execution.cancelled:
        outcome = Outcome(status=end.status)
    elif end.status == "Failed":
        outcome = step.failed(end.error_code, end.message)
    elif deadline and execution.now() >= deadline:
        outcome = step.failed("ActionTimedOut", f"The pipeline '{name}' timed out.", "TimedOut")
    else:
        outcome = step.failed("PipelineCancelled", f"The run of '{name}' was cancelled.")
    return changed(outcome, output=output, secure=end.return_is_secure)


def _earlier_children(step: Step) -> list[str]:
    """Those of its earlier attempts, and then that of the run which is being recovered."""
    record, path = step.record, step.activity.where.path
    tried = [
        child_run_id(activity_run_id(record.pipeline_run_id, record.scope, path, attempt))
        for attempt in reversed(range(record.retry_attempt))
    ]
    return [*tried, *filter(None, [step.frame.earlier.children.get(path)])]


def _request(
    step: Step, run_id: str, settings: control.ExecutePipeline | control.InvokePipeline
) -> ChildRequest:
    plan = step.execution.plan
    written = member(step.activity.properties, "parameters")
    return ChildRequest(
        run_id=run_id,
        pipeline=settings.pipeline.reference_name,
        parameters=settings.parameters,
        secure_parameters=[
            name
            for name in settings.parameters
            if step.policy.secure_input
            or secure_sources(member(written, name, written), step.frame)
        ],
        invoker=Invoker(
            name=step.activity.name,
            id=step.record.activity_run_id,
            invoked_by_type="PipelineActivity",
            time=step.execution.now(),
            pipeline_name=step.execution.pipeline.name,
            pipeline_run_id=plan.run_id,
        ),
        definitions=plan.definitions,
        depth=plan.depth + 1,
        recovers=_earlier_children(step),
        repeats=plan.repeats,
        detached=not settings.wait_on_completion,
    )

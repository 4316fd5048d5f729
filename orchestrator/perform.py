"""Performs one activity: keeps an earlier result, or makes attempts as its policy allows."""

from collections.abc import Callable, Generator
from itertools import count

from headrace.definitions.dependencies import counts_as
from headrace.definitions.model import Activity
from headrace.errors import HeadraceError
from headrace.runs.messages import Outcome
from headrace.runs.records import ActivityRun, changed

from . import children, control, for_each, until
from .dispatch import dispatch
from .flows import Flow
from .frame import Frame, Result
from .step import Step

Handler = Callable[[Step], Outcome | Flow[Outcome]]
HANDLERS: dict[str, Handler] = {
    "SetVariable": control.set_variable,
    "AppendVariable": control.append_variable,
    "Filter": control.filter_items,
    "IfCondition": control.if_condition,
    "Switch": control.switch,
    "Wait": control.wait,
    "Fail": control.fail,
    "ForEach": for_each.for_each,
    "Until": until.until,
    "ExecutePipeline": children.execute_pipeline,
    "InvokePipeline": children.invoke_pipeline,
}


def perform(activity: Activity, frame: Frame) -> Flow[Result]:
    kept = frame.earlier.kept.get(activity.where.path)
    if kept and not activity.bodies:
        step = Step(activity, frame)
        outcome = _keep(step, kept)
    else:
        step, outcome = yield from _attempts(activity, frame)
    return step.result(outcome, counts_as(outcome.status))


def _keep(step: Step, record: ActivityRun) -> Outcome:
    outcome = Outcome(status=record.status, output=record.output, error=record.error)
    if record.status == "Succeeded":
        control.repeat_write(step, record)
    step.show_input(record.input)
    step.record = changed(step.record, masked=record.masked, work_id=record.work_id)
    step.finish(outcome, reused=True)
    return outcome


def _attempts(activity: Activity, frame: Frame) -> Flow[tuple[Step, Outcome]]:
    execution = frame.execution
    mocked = activity.name.casefold() in execution.plan.mocked
    handler = dispatch if mocked else HANDLERS.get(activity.type, dispatch)
    for attempt in count():
        step = Step(activity, frame, attempt)
        try:
            step.read_policy()
            answer = handler(step)
            outcome = (yield from answer) if isinstance(answer, Generator) else answer
        except HeadraceError as error:
            outcome = step.refused(error)
        if not step.logs_itself:
            step.finish(outcome)
        retries = outcome.status in ("Failed", "TimedOut") and outcome.may_retry
        if not retries or attempt >= step.policy.retry:
            break
        yield from execution.sleep(step.policy.retry_interval_in_seconds)
        if execution.cancelled:
            break
    return step, outcome

"""Hands an attempt to its activity function, and sees it through its steps, timeout and cancel."""

from collections import deque
from datetime import timedelta

from durabletask.task import Task

from headrace.definitions.control import Policy
from headrace.definitions.shapes import read
from headrace.runs import messages
from headrace.runs.messages import (
    Ambient,
    Dispatch,
    Message,
    Outcome,
    Payload,
    RunPlan,
    Settlement,
    Shares,
    pack,
    unpack,
)
from headrace.runs.records import Failure, changed
from headrace.secrets.sealing import sealed_places
from headrace.values import JsonObject, member

from .execution import Execution
from .flows import Branches, Flow
from .step import Step

# An attempt stops itself when its time is up or its run is cancelled. This is for one that can't.
_GRACE = timedelta(seconds=5)
_POLLS_IN_PLACE = 10
_POLLS_PER_PORTION = 100


class Polls(Message, kw_only=True, frozen=True):
    """Some steps of a polling attempt, for a sub-orchestration, so that no history grows long."""

    plan: RunPlan
    function: str
    dispatch: Dispatch
    outcome: Outcome


def dispatch(step: Step) -> Flow[Outcome]:
    execution, activity, plan = step.execution, step.activity, step.execution.plan
    name = activity.name.casefold()
    function = messages.MOCKED_ACTIVITY if name in plan.mocked else activity.type
    properties = step.properties(later=("condition", "expression") if name in plan.mocked else ())
    item = step.frame.item.value if step.frame.item else None
    message = Dispatch(
        record=step.record,
        definitions=plan.definitions,
        properties=properties,
        sealed=list(sealed_places(activity.properties)),
        file=activity.where.file,
        path=activity.properties_where.path,
        deadline=execution.now() + _time_allowed(step, properties),
        instance_id=execution.context.instance_id,
        work_id=step.record.work_id,
        may_repeat=name in plan.repeats,
        ambient=Ambient(system=plan.system, item=item) if name in plan.ambient else None,
        secure_output=step.policy.secure_output,
        secrets=step.secrets,
    )
    step.logs_itself = True
    outcome = yield from _call(execution, function, message)
    if outcome.status == "InProgress":
        polls = Polls(plan=plan, function=function, dispatch=message, outcome=outcome)
        polls = yield from poll(execution, polls, _POLLS_IN_PLACE)
        while polls.outcome.status == "InProgress":
            polls = yield from execution.delegate(messages.RUN_POLLS, polls, Polls)
        outcome = polls.outcome
    execution.saw_stop |= outcome.status == "Cancelled"
    return outcome


def poll(execution: Execution, polls: Polls, most: int = _POLLS_PER_PORTION) -> Flow[Polls]:
    message, outcome = polls.dispatch, polls.outcome
    while outcome.status == "InProgress" and message.step < polls.dispatch.step + most:
        message = changed(message, step=message.step + 1, shares=outcome.shares)
        if not outcome.shares:
            woken = execution.context.wait_for_external_event(message.record.activity_run_id)
            time_left = (message.deadline - execution.now()).total_seconds()
            yield from execution.sleep(min(outcome.resume_after, time_left), woken)
            woken.cancel()
        elif ending := (yield from _do_shares(execution, polls.function, message, outcome.shares)):
            outcome = yield from _settle(execution, message, ending)
            continue
        outcome = yield from _call(execution, polls.function, message)
    return changed(polls, dispatch=message, outcome=outcome)


def _do_shares(
    execution: Execution, function: str, message: Dispatch, shares: Shares
) -> Flow[Outcome | None]:
    """How the attempt ends, if a share fails. None starts after that, and those begun go on."""
    waiting, ending = deque(range(shares.count)), None
    running: Branches[int, Outcome] = Branches()
    while running or (waiting and not ending):
        while waiting and not ending and len(running) < shares.at_once:
            share = waiting.popleft()
            running.start(share, _call(execution, function, changed(message, share=share)))
        _, outcome = yield from running.next_finished()
        if outcome.status != "Succeeded" and not (ending and outcome.may_retry):
            ending = outcome
    return ending


def _time_allowed(step: Step, properties: JsonObject) -> timedelta:
    """Validation and WebHook keep a timeout of their own, which the default mustn't cut short."""
    own = member(properties, "timeout")
    if not own or member(step.activity.policy, "timeout"):
        return step.policy.timeout
    own_timeout = read(Policy, {"timeout": own}, step.activity.properties_where).timeout
    return step.policy.timeout + own_timeout


def _call(execution: Execution, function: str, message: Dispatch) -> Flow[Outcome]:
    payload = pack(changed(message, carried=execution.take_records()))
    task: Task[Payload] = execution.context.call_activity(function, input=payload)
    yield from execution.wait(task, message.deadline, cancellable=True)
    yield from execution.wait(task, execution.now() + _GRACE, cancellable=False)
    if task.is_complete and not task.is_failed:
        return unpack(task.get_result(), Outcome)
    if task.is_complete:
        failure = Failure(
            error_code="FunctionFailed",
            message=f"The activity's function ended early: {task.get_exception().details.message}",
            failure_type="SystemError",
            target=message.record.activity_name,
        )
        ending = Outcome(status="Failed", error=failure)
    elif execution.cancelled:
        ending = Outcome(status="Cancelled")
    else:
        ending = messages.timed_out(message)
    return (yield from _settle(execution, message, ending))


def _settle(execution: Execution, message: Dispatch, ending: Outcome) -> Flow[Outcome]:
    settlement = Settlement(dispatch=message, outcome=ending)
    return (yield from execution.ask(messages.SETTLE_ATTEMPT, settlement, Outcome))

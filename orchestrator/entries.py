"""The orchestrator functions."""

from collections import ChainMap
from collections.abc import Generator
from datetime import timedelta
from typing import Any

from durabletask.task import OrchestrationContext, Task, TaskFailedError

from headrace.definitions.control import RETURN_VALUE
from headrace.definitions.model import Activity
from headrace.runs import messages
from headrace.runs.messages import Admission, Payload, RunEnd, RunPlan, unpack
from headrace.runs.records import Failure, changed
from headrace.secrets.redaction import MASK

from .dispatch import Polls, poll
from .execution import Execution
from .flows import Flow
from .for_each import Items
from .frame import Frame, Position
from .graph import run_graph
from .perform import perform
from .portions import Portion, Progress
from .recovery import with_earlier
from .until import Rounds
from .variables import Variables

type Orchestration = Generator[Task[Any], Any, Payload]
_LONGEST_QUEUE_POLL = 300


def run_pipeline(context: OrchestrationContext, payload: Payload) -> Orchestration:
    execution = Execution(context, unpack(payload, RunPlan))
    return (yield from execution.drive(_pipeline(execution)))


def run_items(context: OrchestrationContext, payload: Payload) -> Orchestration:
    portion, loop, frame = _resume(context, payload)
    items = Items(loop, frame, portion.items_are_secure)
    work = items.run(portion.items, portion.first, portion.lanes, in_place=portion.in_place)
    return (yield from frame.execution.drive(_report(work, frame)))


def run_rounds(context: OrchestrationContext, payload: Payload) -> Orchestration:
    portion, loop, frame = _resume(context, payload)
    assert portion.deadline is not None
    rounds = Rounds(loop, frame, portion.deadline)
    work = rounds.run(portion.first, portion.rounds)
    return (yield from frame.execution.drive(_report(work, frame)))


def run_polls(context: OrchestrationContext, payload: Payload) -> Orchestration:
    polls = unpack(payload, Polls)
    execution = Execution(context, polls.plan)
    return (yield from execution.drive(poll(execution, polls)))


def forget_run(context: OrchestrationContext, payload: Payload) -> Orchestration:
    """Purges a run's history, which the run can't do itself while it is still ending."""
    for seconds in (10, 60, 600):
        yield context.create_timer(timedelta(seconds=seconds))
        if unpack((yield context.call_activity(messages.PURGE_HISTORY, input=payload)), bool):
            break
    return payload


def _pipeline(execution: Execution) -> Flow[RunEnd]:
    variables = Variables.declared(execution.pipeline.variables)
    variables.secure.update(execution.plan.secure_variables)
    frame = Frame(execution, perform, variables, ChainMap(), Position())
    try:
        failure = yield from _activities(frame)
        yield from execution.earlier_records_saved()
    except Exception as error:  # Whatever went wrong, the run log must show that the run ended.
        cause = error.details.message if isinstance(error, TaskFailedError) else repr(error)
        failure = Failure(error_code="SystemError", message=cause, failure_type="SystemError")
    end = _ending(frame, failure)
    yield from execution.ask(messages.FINISH_RUN, _for_the_log(end, frame), bool)
    return end


def _activities(frame: Frame) -> Flow[Failure | None]:
    execution = frame.execution
    if execution.pipeline.concurrency:
        yield from _await_turn(execution, execution.pipeline.concurrency)
    frame = yield from with_earlier(frame)
    return (yield from run_graph(execution.pipeline.activities, frame))


def _await_turn(execution: Execution, limit: int) -> Flow[None]:
    admission, pause = Admission(run_id=execution.plan.run_id, limit=limit), 5
    while not execution.cancelled:
        turn = execution.context.wait_for_external_event(messages.TURN_EVENT)
        if (yield from execution.ask(messages.ADMIT_RUN, admission, bool)):
            return
        # The event comes when a run ahead ends; the poll covers one that died.
        yield from execution.sleep(pause, turn)
        turn.cancel()
        pause = min(pause * 2, _LONGEST_QUEUE_POLL)


def _ending(frame: Frame, failure: Failure | None) -> RunEnd:
    execution, variables = frame.execution, frame.variables
    end = RunEnd(
        run_id=execution.plan.run_id,
        status="Cancelled" if execution.cancelled else "Succeeded",
        return_value=variables.values.get(RETURN_VALUE, {}),
        return_is_secure=RETURN_VALUE in variables.secure,
    )
    if failure is None or execution.cancelled:
        return end
    blame = f"Operation on target {failure.target} failed: " if failure.target else ""
    return changed(
        end, status="Failed", message=blame + failure.message, error_code=failure.error_code
    )


def _for_the_log(end: RunEnd, frame: Frame) -> RunEnd:
    execution, variables = frame.execution, frame.variables
    return changed(
        end,
        variables={
            name: MASK if name in variables.secure else variables.values[name]
            for name in execution.pipeline.variables
        },
        return_value=dict.fromkeys(end.return_value, MASK)
        if end.return_is_secure
        else end.return_value,
        queued=bool(execution.pipeline.concurrency),
        carried=execution.take_records(),
    )


def _resume(context: OrchestrationContext, payload: Payload) -> tuple[Portion, Activity, Frame]:
    portion = unpack(payload, Portion)
    execution = Execution(context, portion.plan)
    execution.saw_secret = portion.saw_secret
    variables = Variables(portion.variables, portion.secure_variables)
    results = ChainMap({}, portion.results)
    frame = Frame(execution, perform, variables, results, portion.position, portion.item)
    loop = next(a for a in execution.pipeline.walk() if a.where.path == portion.loop)
    return portion, loop, frame


def _report(work: Flow[Progress], frame: Frame) -> Flow[Progress]:
    progress = yield from work
    frame.execution.save_records()
    yield from frame.execution.earlier_records_saved()
    return changed(
        progress,
        changes=frame.variables.changes(),
        results=dict(frame.results.maps[0]),
        stopped=frame.execution.cancelled,
    )

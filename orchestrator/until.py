"""Until. Its first rounds run in place, and later ones in ever larger portions."""

from dataclasses import dataclass, replace
from datetime import datetime

from headrace.definitions import control
from headrace.definitions.model import Activity
from headrace.errors import HeadraceError
from headrace.expressions import evaluate
from headrace.runs import messages
from headrace.runs.messages import Outcome
from headrace.runs.records import changed
from headrace.values import member

from .control import container_outcome, truth
from .flows import Flow
from .frame import Frame
from .graph import run_graph
from .mentions import shares_variables
from .portions import FAN_OUT, Progress, iterations_per_history, mentions_in, portion_of, take_in
from .recovery import with_earlier
from .secrecy import require_secrets
from .step import Step


def until(step: Step) -> Flow[Outcome]:
    timeout = step.settings(control.Until, later=("expression",)).timeout
    step.show_progress()
    loop = Rounds(step.activity, step.frame, step.execution.now() + timeout)
    progress = yield from loop.run(0, control.MAX_ITEMS)
    if progress.fault:
        return Outcome(status="Failed", error=progress.fault)
    if progress.done or step.execution.cancelled:
        return container_outcome(step, progress.failure, {})
    if progress.rounds >= control.MAX_ITEMS:
        raise HeadraceError(f"The condition still didn't hold after {control.MAX_ITEMS:,} rounds.")
    reason = f"The condition still didn't hold when the timeout of {timeout} ran out."
    return step.failed("ActionTimedOut", reason, "TimedOut")


@dataclass
class Rounds:
    loop: Activity
    frame: Frame
    deadline: datetime

    def run(self, first: int, limit: int) -> Flow[Progress]:
        """Up to `limit` rounds. A failed round doesn't end the loop; the last one decides."""
        execution, most = self.frame.execution, iterations_per_history(self.loop)
        in_place = limit if shares_variables(self.loop, execution.pipeline) else most
        count = 0
        while True:
            if count < in_place:
                last = yield from self._round(first + count)
            else:
                size = min(limit - count, most if count < most * FAN_OUT else most * FAN_OUT)
                last = yield from self._portion(first + count, size)
            count += last.rounds
            out_of_time = execution.now() >= self.deadline
            if last.done or last.fault or execution.cancelled or out_of_time or count >= limit:
                return changed(last, rounds=count)

    def _round(self, index: int) -> Flow[Progress]:
        position = self.frame.position.inside(self.loop, index, str(index))
        frame = replace(self.frame, position=position, container=self.loop.name)
        frame = yield from with_earlier(frame, self.loop)
        failure = yield from run_graph(self.loop.bodies.get("activities", ()), frame)
        progress = Progress(failure=failure, rounds=1)
        if frame.execution.cancelled:
            return progress
        if frame.earlier.is_last_round is not None:
            return changed(progress, done=frame.earlier.is_last_round)
        condition = member(self.loop.properties, "expression")
        step = Step(self.loop, frame)
        step.find_secrets(condition)
        try:
            require_secrets(condition, frame)
            holds = evaluate(condition, frame, self.loop.properties_where / "expression")
            return changed(progress, done=truth(holds, step))
        except HeadraceError as error:
            return changed(progress, fault=step.refused(error).error)

    def _portion(self, first: int, rounds: int) -> Flow[Progress]:
        portion = portion_of(
            self.loop,
            self.frame,
            mentions_in(self.loop),
            first=first,
            rounds=rounds,
            deadline=self.deadline,
        )
        progress = yield from self.frame.execution.delegate(messages.RUN_ROUNDS, portion, Progress)
        take_in(progress, self.frame)
        return progress

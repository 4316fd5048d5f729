"""One orchestration's link to Durable Task: its clock, calls, cancellation and pending records."""

from collections.abc import Generator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec
from durabletask.task import OrchestrationContext, RetryPolicy, Task, when_any

from headrace.definitions import parse
from headrace.definitions.documents import Document
from headrace.definitions.model import Pipeline
from headrace.runs import messages
from headrace.runs.messages import Payload, RunPlan, pack, unpack
from headrace.runs.records import ActivityRun
from headrace.secrets.places import reads_secret_member

from .flows import Flow, result_of

# Bookkeeping is idempotent, so it may be retried whatever went wrong.
_BOOKKEEPING_RETRIES = RetryPolicy(
    first_retry_interval=timedelta(seconds=1), max_number_of_attempts=4, backoff_coefficient=2
)


@lru_cache(maxsize=64)
def _parsed(document: str) -> Pipeline:
    return parse.pipeline(msgspec.json.decode(document, type=Document))


class Execution:
    def __init__(self, context: OrchestrationContext, plan: RunPlan) -> None:
        self.context = context
        self.plan = plan
        self.pipeline = _parsed(plan.pipeline)
        self.cancellation: Task[Any] = context.wait_for_external_event(messages.CANCEL_EVENT)
        self.saw_stop = False
        """An activity found the run stopped; the event may be late, or meant for a parent."""
        secure = [*plan.secure_parameters, *plan.secure_variables, *plan.secure_settings]
        self.saw_secret = bool(secure) or reads_secret_member(plan.pipeline)
        self._sequence = 0
        self._unsaved: dict[str, ActivityRun] = {}
        self._saving: list[Task[Payload]] = []
        self._alarm: tuple[datetime, Task[None]] | None = None

    @property
    def cancelled(self) -> bool:
        return self.saw_stop or self.cancellation.is_complete

    def now(self) -> datetime:
        return self.context.current_utc_datetime.replace(tzinfo=UTC)

    def next_sequence(self) -> int:
        self._sequence += 1
        return self._sequence

    def drive[T](self, flow: Flow[T]) -> Generator[Task[Any], Any, Payload]:
        """Run `flow` as the orchestration, saving records whenever it has to wait."""
        while True:
            try:
                tasks = next(flow)
            except StopIteration as finish:
                return pack(finish.value)
            self.save_records()
            if not any(task.is_complete for task in tasks):
                yield when_any(list(tasks))

    def note(self, record: ActivityRun) -> None:
        self._unsaved[record.activity_run_id] = record

    def take_records(self) -> list[ActivityRun]:
        records, self._unsaved = list(self._unsaved.values()), {}
        return records

    def save_records(self) -> None:
        if self._unsaved:
            records = self.take_records()
            self._saving.append(self._bookkeeping(messages.RECORD_ACTIVITY_RUNS, records))

    def earlier_records_saved(self) -> Flow[None]:
        while self._saving:
            yield from result_of(self._saving.pop())

    def ask[T](self, function: str, message: object, answer: type[T]) -> Flow[T]:
        return unpack((yield from result_of(self._bookkeeping(function, message))), answer)

    def sleep(self, seconds: float, *or_until: Task[Any]) -> Flow[None]:
        if seconds > 0 and not self.cancelled:
            timer = self.context.create_timer(timedelta(seconds=seconds))
            yield (timer, self.cancellation, *or_until)

    def wait(self, task: Task[Any], deadline: datetime, *, cancellable: bool) -> Flow[None]:
        also = (self.cancellation,) if cancellable else ()
        while not any(t.is_complete for t in (task, *also)) and self.now() < deadline:
            yield (task, self._alarm_by(deadline), *also)

    def delegate[T](
        self,
        orchestrator: str,
        message: object,
        answer: type[T],
        instance_id: str | None = None,
        deadline: datetime | None = None,
    ) -> Flow[T]:
        """Run a sub-orchestration, and cancel it with this one or at the deadline."""
        instance_id = instance_id or f"{self.plan.run_id}_{self.context.new_uuid()}"
        task: Task[Payload] = self.context.call_sub_orchestrator(
            orchestrator, input=pack(message), instance_id=instance_id
        )
        if deadline:
            yield from self.wait(task, deadline, cancellable=True)
        elif not self.cancelled:
            yield (task, self.cancellation)
        if not task.is_complete:
            yield from self.ask(messages.STOP_RUN, instance_id, bool)
        return unpack((yield from result_of(task)), answer)

    def _alarm_by(self, deadline: datetime) -> Task[None]:
        """Timeouts seldom expire, so they share a timer and add next to nothing to history."""
        if self._alarm is None or self._alarm[1].is_complete or self._alarm[0] > deadline:
            self._alarm = (deadline, self.context.create_timer(deadline))
        return self._alarm[1]

    def _bookkeeping(self, function: str, message: object) -> Task[Payload]:
        return self.context.call_activity(
            function, input=pack(message), retry_policy=_BOOKKEEPING_RETRIES
        )

"""Watches the attempts running in this process: their deadlines, claims, progress and cancels."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from uuid import UUID, uuid7

from headrace.connectors.attempt import Attempt, Stopped

from .calls import Pending
from .claims import HEARTBEAT_SECONDS, Claims, Held, PendingCommit
from .log import RunLog
from .messages import Dispatch, Outcome, timed_out
from .records import ActivityRun, changed

_TICK_SECONDS = 0.2
_CANCEL_POLL_SECONDS = 2.0
_CANCELLED = Outcome(status="Cancelled")
_logger = logging.getLogger(__name__)


class SupervisedAttempt(Attempt):
    def __init__(
        self, supervisor: Supervisor, dispatch: Dispatch, held: Held, record: ActivityRun
    ) -> None:
        self.id = record.activity_run_id
        self.dispatch = dispatch
        self.stopped_as: Outcome | None = None
        self.places: dict[str, None] = {}
        self._supervisor = supervisor
        self._held = held
        self._record = record
        self._record_version = supervisor.log.record_over(record, None)
        self._counters: dict[str, int] = {}
        self._interrupts: list[Callable[[], object]] = []
        self._lock = threading.RLock()
        self._polled = time.monotonic()
        self._has_effects = False
        self._next_commit: PendingCommit | None = None
        self._output: Callable[[], object] | None = None

    @property
    def committing(self) -> bool:
        return self._record.committing

    def checkpoint(self) -> None:
        if self.stopped_as:
            raise Stopped("The activity was stopped.")

    def point_of_no_return(self, *, repeatable: bool = False) -> None:
        with self._lock:
            claim, commit, self._next_commit = self._held.claim, self._next_commit, None
            is_marked = self._has_effects if repeatable else claim.committed and not claim.commit
            if commit or not is_marked:
                self.look_for_stop()
                self.checkpoint()
                self._mark(committing=bool(commit) or not repeatable, commit=commit)
                self._has_effects = True
        self.checkpoint()

    def will_return(self, output: Callable[[], object]) -> None:
        self._output = output

    def before_commit(self, database: Path) -> UUID:
        commit = PendingCommit(str(database), uuid7(), is_first=not self._held.claim.committed)
        if self._output and isinstance(output := self._output(), Pending):
            going_on = Outcome(status="InProgress", resume_after=output.seconds)
            commit = changed(commit, outcome=going_on, state=output.state)
        elif self._output:
            commit = changed(commit, outcome=Outcome(status="Succeeded", output=output))
        self._next_commit = commit
        self.point_of_no_return()
        return commit.receipt

    def effects_recorded(self) -> None:
        with self._lock:
            if self._held.claim.committed:
                self._mark(committing=False)

    @contextmanager
    def interruptible(self, interrupt: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self.checkpoint()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)

    def progress(self, **counters: int) -> None:
        self._counters = self._counters | counters

    def delivered(self, place: str) -> None:
        self.places[place] = None

    def look_for_stop(self) -> None:
        if self._supervisor.log.is_stopped(self._record.pipeline_run_id):
            self.stop(_CANCELLED)
        elif self._supervisor.now() >= self.dispatch.deadline:
            self.stop(timed_out(self.dispatch))

    def stop(self, outcome: Outcome) -> None:
        with self._lock:
            self.stopped_as = self.stopped_as or outcome
            for interrupt in tuple(self._interrupts):
                with suppress(Exception):  # The work may have ended a moment ago.
                    interrupt()

    def conclude(self, outcome: Outcome, state: object) -> bool:
        """False if another delivery or the orchestrator has decided the attempt already."""
        with self._lock:
            if outcome.shares:
                self._report()
            self._record_version = None
            decided = self._supervisor.claims.update(self._held, outcome=outcome, state=state)
            self._report()
            return decided

    def tend(self) -> None:
        with self._lock:
            if self._held.claim.outcome:
                return
            poll_is_due = time.monotonic() - self._polled > _CANCEL_POLL_SECONDS
            if poll_is_due or self._supervisor.now() >= self.dispatch.deadline:
                self._polled = time.monotonic()
                self.look_for_stop()
            if time.time() - self._held.claim.beat > HEARTBEAT_SECONDS:
                self._renew()
            if poll_is_due or self._supervisor.log.watchers:
                self._report()

    def _report(self) -> None:
        log, before, now = self._supervisor.log, self._record.progress, self._counters
        if now == before:
            return
        self._record = changed(self._record, progress=now)
        if self.dispatch.share is not None:
            log.add_progress(self._record, {key: n - before.get(key, 0) for key, n in now.items()})
        elif self._record_version:
            self._record_version = log.record_over(self._record, self._record_version)

    def _mark(self, *, committing: bool, commit: PendingCommit | None = None) -> None:
        """The claim tells another delivery, and the log tells a rerun."""
        self._renew(committed=committing, commit=commit)
        if committing != self._record.committing and not self.stopped_as:
            self._record = changed(self._record, committing=committing)
            self._record_version = self._supervisor.log.record_unless_ended(self._record)

    def _renew(self, **changes: object) -> None:
        if not self._supervisor.claims.update(self._held, **changes):
            self.stop(_CANCELLED)


class Supervisor:
    def __init__(self, log: RunLog, claims: Claims, now: Callable[[], datetime]) -> None:
        self.log = log
        self.claims = claims
        self.now = now
        self._attempts: set[SupervisedAttempt] = set()
        self._lock = threading.Lock()
        self._watching = False

    @contextmanager
    def supervise(
        self, dispatch: Dispatch, held: Held, record: ActivityRun
    ) -> Iterator[SupervisedAttempt]:
        attempt = SupervisedAttempt(self, dispatch, held, record)
        with self._lock:
            self._attempts.add(attempt)
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="supervisor", daemon=True).start()
        try:
            attempt.look_for_stop()
            yield attempt
        finally:
            with self._lock:
                self._attempts.discard(attempt)

    def stop_run(self, run_id: str) -> None:
        """Attempts in other processes find out from the run log."""
        for attempt in tuple(self._attempts):
            if attempt.dispatch.record.pipeline_run_id == run_id:
                attempt.stop(_CANCELLED)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if not (attempts := tuple(self._attempts)):
                    self._watching = False
                    return
            for attempt in attempts:
                try:
                    attempt.tend()
                except Exception as error:  # Storage may be back by the next tick.
                    _logger.info("An activity's heartbeat failed: %s", type(error).__name__)

"""ADF's timeouts on a single statement, laid over an attempt's own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from uuid import UUID

from headrace.connectors.attempt import Attempt
from headrace.errors import HeadraceError

DEFAULT_LIMIT = timedelta(hours=2)


class TimeLimit(Attempt):
    """An attempt that also stops when one stretch of `counting` passes the limit. Zero is none."""

    def __init__(self, attempt: Attempt, limit: timedelta, setting: str) -> None:
        self.id = attempt.id
        self._attempt, self._limit, self._setting = attempt, limit, setting
        self._interrupts: list[Callable[[], object]] = []
        self._expired = False

    @contextmanager
    def counting(self) -> Iterator[None]:
        timer = threading.Timer(self._limit.total_seconds(), self.expire)
        timer.daemon = True
        if self._limit:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def checkpoint(self) -> None:
        self._attempt.checkpoint()
        if self._expired:
            raise HeadraceError(
                f"The statement was cancelled because it ran past its {self._setting} of "
                f"{self._limit}. Raise that limit, or look for a lock that blocks the statement.",
                code="SqlTimeout",
            )

    def before_commit(self, database: Path) -> UUID | None:
        self.checkpoint()
        return self._attempt.before_commit(database)

    def point_of_no_return(self, *, repeatable: bool = False) -> None:
        self.checkpoint()
        self._attempt.point_of_no_return(repeatable=repeatable)

    @contextmanager
    def interruptible(self, interrupt: Callable[[], object]) -> Iterator[None]:
        self._interrupts.append(interrupt)
        try:
            self.checkpoint()
            with self._attempt.interruptible(interrupt):
                yield
        finally:
            self._interrupts.remove(interrupt)

    def expire(self) -> None:
        self._expired = True
        for interrupt in tuple(self._interrupts):
            interrupt()

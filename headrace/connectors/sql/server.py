"""A real database: its pool of connections, and the sessions that borrow them."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from headrace.connectors.attempt import Attempt, OutcomeUnknown
from headrace.connectors.databases import require_committed
from headrace.errors import HeadraceError

from .session import SqlSession
from .wire import SqlError, Wire

RETRY_PAUSES = (1.0, 2.0, 5.0, 10.0, 20.0, 30.0)
"""Seconds between logins that fail for a passing reason. They outlast a serverless database's
wake-up. Only the login is retried: a statement that failed may still have taken effect."""
_MOST_IDLE = 20
_IDLE_SECONDS = 30.0
"""An idle connection keeps a serverless database awake, and billing."""


class Server:
    def __init__(self, place: str, connect: Callable[[], Wire]) -> None:
        self._place, self._connect = place, connect
        self._idle: list[tuple[Wire, float]] = []
        self._lock = threading.Lock()
        self._sweeper: threading.Timer | None = None

    def locate(self) -> str:
        return self._place

    @contextmanager
    def session(self, attempt: Attempt) -> Iterator[SqlSession]:
        with self._borrow(attempt) as wire:
            session = SqlSession(wire, attempt)
            try:
                yield session
            finally:
                session.abandon()

    @contextmanager
    def script_session(self, attempt: Attempt, sql: str) -> Iterator[SqlSession]:
        with self._borrow(attempt) as wire:
            is_one = wire.dialect.is_one_transaction(sql)
            aside = partial(self.session, attempt) if is_one else None
            session = SqlSession(wire, attempt, aside)
            if is_one:
                wire.begin()
            else:
                attempt.point_of_no_return()
            try:
                yield session
                session.finish()
            finally:
                session.abandon()
            if is_one:
                attempt.point_of_no_return()
                self._commit(wire)
            else:
                require_committed(session)

    @contextmanager
    def transaction(self, attempt: Attempt) -> Iterator[SqlSession]:
        session = None
        try:
            with self._borrow(attempt) as wire:
                session = SqlSession(wire, attempt, aside=lambda: self.session(attempt))
                wire.begin()
                yield session
                session.finish()
                attempt.point_of_no_return()
                self._commit(wire)
        except BaseException:
            if session:
                with suppress(HeadraceError):
                    self._drop_created(session)
            raise
        finally:
            for statement in session.afterwards if session else ():
                # A table left behind must not get a committed copy run again.
                with suppress(HeadraceError), self.session(Attempt()) as other:
                    other.execute(statement).finish()

    def _commit(self, wire: Wire) -> None:
        try:
            wire.commit()
        except SqlError as error:
            if _answers(wire):
                raise
            raise OutcomeUnknown(f"The connection to {self._place} was lost: {error}") from None

    def _drop_created(self, failed: SqlSession) -> None:
        """Undo the CREATE TABLEs that the server couldn't roll back."""
        for table in failed.created_aside:
            with self.session(Attempt()) as session:
                session.drop_if_empty(table)

    def close(self) -> None:
        self._sweep(idle_for=0)

    @contextmanager
    def _borrow(self, attempt: Attempt) -> Iterator[Wire]:
        """Only a connection that ended well, and was reset, serves another session."""
        wire, reusable = self._reuse() or self._open(attempt), False
        try:
            yield wire
            with suppress(SqlError):
                reusable = len(self._idle) < _MOST_IDLE and wire.reset()
        finally:
            if reusable:
                with self._lock:
                    self._idle.append((wire, time.monotonic()))
                    self._schedule_sweep()
            else:
                wire.close()

    def _reuse(self) -> Wire | None:
        while True:
            with self._lock:
                if not self._idle:
                    return None
                wire, _ = self._idle.pop()
            if _answers(wire):
                return wire
            wire.close()

    def _open(self, attempt: Attempt) -> Wire:
        pauses = iter(RETRY_PAUSES)
        while True:
            attempt.checkpoint()
            try:
                return self._connect()
            except SqlError as error:
                if not error.transient or (pause := next(pauses, None)) is None:
                    message = f"Couldn't connect to {self._place}: {error}"
                    raise HeadraceError(message, code="SqlFailedToConnect") from None
            attempt.pause(pause)

    def _schedule_sweep(self) -> None:
        if self._idle and self._sweeper is None:
            self._sweeper = threading.Timer(_IDLE_SECONDS, self._sweep, [_IDLE_SECONDS])
            self._sweeper.daemon = True
            self._sweeper.start()

    def _sweep(self, idle_for: float) -> None:
        with self._lock:
            cutoff = time.monotonic() - idle_for
            stale = [wire for wire, since in self._idle if since <= cutoff]
            del self._idle[: len(stale)]
            if self._sweeper:
                self._sweeper.cancel()
            self._sweeper = None
            self._schedule_sweep()
        for wire in stale:
            wire.close()


def _answers(wire: Wire) -> bool:
    try:
        wire.fetch(wire.dialect.ping)
    except SqlError:
        return False
    return True

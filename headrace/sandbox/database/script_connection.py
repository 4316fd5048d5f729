"""A connection that makes a script's commits one, so that a kill leaves all of it or none."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from headrace.connectors.attempt import Attempt
from headrace.errors import HeadraceError

from .connection import Connection

HELD_SECONDS = 2.0


class ScriptConnection(Connection):
    """A connection that holds back DuckDB's commit until the user's script ends.

    To the script, each commit is final: a rollback goes back only to its last one. Other sessions
    mustn't wait long to see the rows, so a script that pauses or goes on for `HELD_SECONDS`
    commits what it has.
    """

    _committed = 0
    """How many of the journal's changes the script has committed."""
    _begun = False
    _due = math.inf

    @property
    def in_transaction(self) -> bool:
        return self._begun

    def begin(self, *, lock: bool = True) -> None:
        self._commit_if_due()
        if self._journal is None:
            super().begin(lock=lock)
        self._begun = True

    def commit(self) -> None:
        self._begun = False
        if self._locked and self.mark():
            self._committed = self.mark()
            self._due = min(self._due, time.monotonic() + HELD_SECONDS)
        else:
            super().commit()

    def rollback(self) -> None:
        if self._journal is not None and self.rewind(self._committed):
            self.commit()

    def rewind(self, mark: int) -> bool:
        if self._committed:  # Or each further error would replay the whole script so far.
            self._due = 0
        return super().rewind(mark)

    def before_waiting(self) -> None:
        if self._committed:
            self._due = 0
            self._commit_if_due()

    def finish(self) -> None:
        """Commit for good. If the attempt has been stopped, nothing that was held back stays."""
        if self._committed and not self._begun:
            self._committed = 0
            self.commit_with_receipt()

    def abandon(self) -> None:
        """End a script that has failed or been stopped. What it committed stays."""
        if self._journal is None:
            return
        committed, self._committed = self._committed, 0
        self._drop_stream()
        del self._journal[committed:]
        attempt, self.attempt = self.attempt, Attempt()
        try:
            self._replayable = bool(committed)
            if self.rewind(committed):
                with suppress(HeadraceError):
                    attempt.point_of_no_return()
                super().commit()
        finally:
            self.attempt = attempt
            self.release()

    def release(self) -> None:
        self._committed, self._begun, self._due = 0, False, math.inf
        super().release()

    def _run[T](self, sql: str, fetch: Callable[[str], T]) -> T:
        self._commit_if_due()
        return super()._run(sql, fetch)

    def _commit_if_due(self) -> None:
        # A replay, during which nothing is replayable, has yet to restore the changes.
        is_due = self._committed and time.monotonic() > self._due
        if is_due and self._replayable and not self._begun:
            self.attempt.point_of_no_return()
            super().commit()

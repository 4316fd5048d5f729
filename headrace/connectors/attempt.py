"""What a connector may ask of, and must tell, the activity attempt that it works for."""

import threading
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from uuid import UUID

from headrace.errors import HeadraceError


class Stopped(HeadraceError):
    """The attempt was cancelled or timed out. Roll back and let it pass."""


class OutcomeUnknown(HeadraceError):
    """A commit got no answer. Trying again could write the rows twice."""

    code = "OutcomeUnknown"

    def __init__(self, cause: object) -> None:
        super().__init__(
            f"{cause} The outcome is unknown: the activity had begun to commit or send, and then "
            "gave no result. It isn't retried; check its target, then rerun.".lstrip()
        )


class Attempt:
    """Work that nothing supervises, such as `headrace sql`. A run uses a subclass."""

    id = "00000000-0000-0000-0000-000000000000"
    """The activity run's id."""
    places: Collection[str] = ()
    """Where it has `delivered` results so far."""

    def checkpoint(self) -> None:
        """Raise `Stopped` if the attempt should end. Cheap: call it for every batch."""

    def point_of_no_return(self, *, repeatable: bool = False) -> None:
        """Call before each effect that can't be undone: a commit, a request, a delete.

        Raises `Stopped` unless this attempt still holds its claim. If the attempt is lost from
        here on, its outcome is unknown, unless the effect is `repeatable`: one that gives the
        same result when it is done twice, as replacing or deleting a file does.
        """

    def will_return(self, output: Callable[[], object]) -> None:
        """Say what the activity returns if its next commit lands: an output, or a `Pending`."""

    def before_commit(self, database: Path) -> UUID | None:
        """`point_of_no_return` for a commit to a sandbox database, which can say if it landed.

        Gives the receipt to store in the same transaction, if anyone may ask.
        """
        self.point_of_no_return()
        return None

    def effects_recorded(self) -> None:
        """Say that the effects so far are on record, so that a later attempt won't repeat them."""

    def interruptible(self, interrupt: Callable[[], object]) -> AbstractContextManager[None]:
        """While inside, another thread calls `interrupt` if the attempt is stopped."""
        return nullcontext()

    def pause(self, seconds: float) -> None:
        """Sleep, unless the attempt is stopped meanwhile."""
        stopped = threading.Event()
        with self.interruptible(stopped.set):
            stopped.wait(seconds)
        self.checkpoint()

    def progress(self, **counters: int) -> None:
        """Report totals so far: rowsCopied, filesWritten, dataRead, and dataToRead if known."""

    def delivered(self, place: str) -> None:
        """Say where results went: a path, a URL without its query, or a table."""

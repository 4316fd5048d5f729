"""The log files that Copy and Delete write to a store."""

import csv
import io
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from tempfile import SpooledTemporaryFile
from typing import Literal, TextIO

from headrace.connectors.attempt import Attempt
from headrace.connectors.stores import FileStore, join
from headrace.definitions.model import Reference
from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError
from headrace.runs.calls import Call

_DEFAULT_CONTAINER = "headrace-logs"


class LogLocation(Shape):
    harmless = ("enableReliableLogging",)

    linked_service_name: Reference
    path: str = ""
    log_level: Literal["Info", "Warning"] = "Warning"


class Log:
    """A CSV file that is kept back until it is saved. Without a location, it is dropped."""

    def __init__(
        self,
        header: Sequence[str],
        text: TextIO,
        store: FileStore | None,
        folder: str | None,
        redacted: Callable[[str], str] = str,
    ) -> None:
        self._redacted = redacted
        self.folder = folder
        self._text, self._store, self._name = text, store, f"{uuid.uuid4()}.csv"
        self._is_saved = True
        self._lock = threading.Lock()
        self._writer = csv.writer(text)
        self._writer.writerow(header)

    def add(self, *cells: str) -> None:
        """The last cell is a message. The others are the user's data, and stay as they are."""
        if self._store:
            message = self._redacted(cells[-1])
            with self._lock:
                self._writer.writerow(map(_inert, (*cells[:-1], message)))
                self._is_saved = False

    def save(self) -> None:
        """Call before a commit, so that a log which can't be written fails no committed work."""
        if self._store and not self._is_saved:
            self._text.seek(0)
            # Not the activity's own attempt: a log is written even after a cancel.
            with self._store.create(f"{self.folder}/{self._name}", Attempt()) as stream:
                shutil.copyfileobj(self._text.buffer, stream)
            self._is_saved = True


@contextmanager
def logging_to(
    location: LogLocation | None, subfolder: str, header: Sequence[str], call: Call
) -> Iterator[Log]:
    """The log is written even if the activity fails, as it says what was done before that."""
    if location is None:
        yield Log(header, io.StringIO(), None, None)
        return
    folder = join(location.path or _DEFAULT_CONTAINER, subfolder, call.attempt.id)
    store = call.link(location.linked_service_name).store()
    with io.TextIOWrapper(SpooledTemporaryFile(1024 * 1024), "utf-8", newline="") as text:
        log = Log(header, text, store, folder, call.redacted)
        try:
            yield log
        except BaseException:
            with suppress(HeadraceError):
                log.save()
            raise
        log.save()


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f0")


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

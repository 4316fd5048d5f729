"""The DuckDB file, which one process at a time may open. It is held only while in use.

A process that waits for it holds a second lock. That tells the one that has it to give way.
"""

import atexit
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from headrace.connectors.attempt import Attempt
from headrace.errors import HeadraceError
from headrace.sandbox.privacy import make_private

FORMAT_VERSION = 1
WAIT_SECONDS = 60.0
POLL_SECONDS = 0.02
RECEIPT_SECONDS = 30 * 86_400
_LINGER_SECONDS = 0.25
_TURN_SECONDS = 1.0
_GIVING_WAY_SECONDS = 20.0
"""After this long, new work stops waiting for work that may itself be waiting for it."""
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "integer_division": True,
    "ieee_floating_point_ops": False,
    "default_null_order": "NULLS_FIRST_ON_ASC_LAST_ON_DESC",
    # At the default size, every small table takes 256 kB.
    "default_block_size": 16384,
    # For text. Trying each of the other methods doubles the time of a load.
    "force_compression": "zstd",
    "lock_configuration": True,
}
_LAYOUT = f"""
    BEGIN;
    CREATE TABLE format AS SELECT {FORMAT_VERSION} AS version;
    CREATE TABLE objects (key VARCHAR, parents INTEGER[], definition VARCHAR);
    CREATE TABLE identities (id INTEGER, last DECIMAL(38,0));
    CREATE SEQUENCE object_ids START 1000;
    COMMIT;
"""
# Earlier releases neither made this table nor mind it, so it leaves the format's number as it is.
_RECEIPTS = f"""
    CREATE TABLE IF NOT EXISTS receipts (id UUID);
    DELETE FROM receipts
    WHERE epoch(uuid_extract_timestamp(id)) < epoch(now()) - {2 * RECEIPT_SECONDS};
"""


class DatabaseFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.write_lock = threading.Lock()
        self.writer_thread: int | None = None
        self._across_processes = FileLock(f"{path}.lock", thread_local=False)
        self._next_in_line = FileLock(f"{path}.next.lock", thread_local=False)
        self._guard = threading.Lock()
        self._engine: duckdb.DuckDBPyConnection | None = None
        self._users = Counter[str]()
        """The open cursors, by their attempt's id."""
        self._waiting = 0
        self._turn_ends = 0.0
        self._linger: threading.Timer | None = None
        atexit.register(self.close_if_idle)

    @contextmanager
    def cursor(self, attempt: Attempt) -> Iterator[duckdb.DuckDBPyConnection]:
        cursor = self._await_cursor(attempt)
        try:
            yield cursor
        finally:
            cursor.close()
            self._leave(attempt)

    def close_if_idle(self) -> None:
        with self._guard:
            self._close_if_idle()

    def _close_if_idle(self) -> None:
        if self._engine is not None and not self._users:
            self._engine.close()
            self._engine = None
            self._across_processes.release()

    def _await_cursor(self, attempt: Attempt) -> duckdb.DuckDBPyConnection:
        began = time.monotonic()
        with self._guard:
            self._waiting += 1
        try:
            while (cursor := self._try_cursor(attempt, time.monotonic() - began)) is None:
                attempt.checkpoint()
                if time.monotonic() > began + WAIT_SECONDS:
                    raise HeadraceError(
                        f"Another process has been using the sandbox database {self.path} for "
                        f"{WAIT_SECONDS:g} seconds. Try again when its run has finished."
                    )
                time.sleep(POLL_SECONDS)
            return cursor
        finally:
            with self._guard:
                self._waiting -= 1
                if not self._waiting:
                    self._next_in_line.release()

    def _try_cursor(self, attempt: Attempt, waited: float) -> duckdb.DuckDBPyConnection | None:
        with self._guard:
            may_wait = attempt.id not in self._users and waited < _GIVING_WAY_SECONDS
            if self._engine is not None and may_wait and self._must_give_way():
                self._close_if_idle()
                return None
            if self._engine is None:
                try:
                    self._engine = self._open()
                except Timeout:
                    return None
                except (OSError, duckdb.Error) as error:
                    raise HeadraceError(
                        f"The sandbox database {self.path} can't be opened: {error}"
                    ) from error
            self._users[attempt.id] += 1
            if self._linger:
                self._linger.cancel()
            return self._engine.cursor()

    def _must_give_way(self) -> bool:
        if time.monotonic() < self._turn_ends:
            return False
        try:
            with self._next_in_line.acquire(blocking=False):
                self._turn_ends = time.monotonic() + _TURN_SECONDS
        except Timeout:
            return True
        return False

    def _leave(self, attempt: Attempt) -> None:
        with self._guard:
            self._users -= Counter([attempt.id])
            if not self._users:
                self._linger = threading.Timer(_LINGER_SECONDS, self.close_if_idle)
                self._linger.daemon = True
                self._linger.start()

    def _open(self) -> duckdb.DuckDBPyConnection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self._next_in_line.is_locked:
            self._next_in_line.acquire(blocking=False)
        self._across_processes.acquire(blocking=False)
        self._next_in_line.release()
        engine = None
        try:
            engine = duckdb.connect(self.path, config=_SETTINGS)
            make_private(self.path)
            self._check_format(engine)
            engine.execute(_RECEIPTS)
        except BaseException:
            if engine is not None:
                engine.close()
            self._across_processes.release()
            raise
        self._turn_ends = time.monotonic() + _TURN_SECONDS
        return engine

    def _check_format(self, engine: duckdb.DuckDBPyConnection) -> None:
        try:
            ((version,),) = engine.execute("SELECT version FROM format").fetchall()
        except duckdb.CatalogException:
            engine.execute(_LAYOUT)
            return
        if version > FORMAT_VERSION:
            raise HeadraceError(
                f"The sandbox database {self.path} has format {version}, and this release reads "
                f"up to {FORMAT_VERSION}. Upgrade Headrace."
            )


_file_at = cache(DatabaseFile)
_files_guard = threading.Lock()


def shared_file(path: Path) -> DatabaseFile:
    """One object for each file, so that all its users in this process share its locks."""
    with _files_guard:
        return _file_at(path.resolve())

"""One DuckDB connection, with SQL Server's transactions.

DuckDB has no savepoints, and any error ends its transaction. So each change is recorded with the
rows that it was given, and going back to an earlier point is a rollback and a replay.
"""

import re
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakSet

import duckdb
import pyarrow as pa

from headrace.connectors.attempt import Attempt
from headrace.errors import HeadraceError

from .errors import Located, from_engine
from .file import POLL_SECONDS, DatabaseFile
from .fragments import with_time

_BATCH_ROWS = 65_536
_NO_ROWS = pa.Table.from_batches([], pa.schema([]))
_TABLE = re.compile(r"\bt(?:emp)?\d+\b")


@dataclass(frozen=True, slots=True)
class _Change:
    sql: str
    rows: pa.Table | None
    lasting: bool
    """Rollbacks don't undo it: true of table variables and of identity values used up."""


class _Scannable:
    """Rows that can be swapped: a transaction keeps all that was ever registered in it.

    It also hides a table's class, for which DuckDB would import `pyarrow.dataset`.
    """

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.rows.__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self.rows.schema.__arrow_c_schema__()


def _nothing() -> None:
    pass


class Connection:
    def __init__(
        self,
        file: DatabaseFile,
        cursor: duckdb.DuckDBPyConnection,
        attempt: Attempt,
        storage: Callable[[str], Path] | None = None,
    ) -> None:
        self.storage = storage
        self.name = file.path.stem
        self.attempt = attempt
        self._file, self._cursor = file, cursor
        self._journal: list[_Change] | None = None
        self._replayable = True
        self._locked = False
        self._known: dict[str, Any] = {}
        self._changes = Counter[str]()
        self._shown: dict[str, pa.Table] = {}
        self._unread: dict[str, Callable[[], pa.Table]] = {}
        self._registered: dict[str, _Scannable] = {}
        self._finish_stream: Callable[[], None] = _nothing
        self._readers = WeakSet[pa.RecordBatchReader]()

    @property
    def in_transaction(self) -> bool:
        return self._journal is not None

    @property
    def lost_transaction(self) -> bool:
        """An error ended the transaction, as it couldn't be replayed."""
        return self._journal is None and not self._replayable

    @property
    def known(self) -> dict[str, Any]:
        """A cache that lasts while no one else can write and nothing is rolled back."""
        return self._known if self._locked else {}

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._run(sql, lambda text: self._cursor.execute(text).fetchall())

    def table(self, sql: str) -> pa.Table:
        return self._run(sql, lambda text: self._cursor.sql(text).to_arrow_table(_BATCH_ROWS))

    def reader(self, sql: str, schema: pa.Schema) -> pa.RecordBatchReader:
        """Rows as they are computed. If the connection is needed first, the rest is held."""
        reader = self._run(sql, lambda text: self._cursor.sql(text).to_arrow_reader(_BATCH_ROWS))
        self._readers.add(reader)
        held: deque[pa.RecordBatch | Located] = deque()

        def computed() -> Iterator[pa.RecordBatch | Located]:
            try:
                while True:
                    with self._engine_errors():
                        batch = next(reader, None)
                    if batch is None:
                        return
                    yield pa.RecordBatch.from_arrays(batch.columns, schema=schema)
            except Located as error:
                yield error

        def batches() -> Iterator[pa.RecordBatch]:
            while (item := held.popleft() if held else next(source, None)) is not None:
                if isinstance(item, Located):
                    raise item
                yield item

        source = computed()
        self._finish_stream = lambda: held.extend(source)
        return pa.RecordBatchReader.from_batches(schema, batches())

    def show(self, name: str, rows: pa.Table) -> None:
        """Let queries read `rows` under this name."""
        self._shown[name] = rows

    def show_later(self, name: str, read: Callable[[], pa.Table]) -> None:
        """Like `show`, but the rows are read when a query first names them."""
        self._unread[name] = read

    def hide(self, name: str) -> None:
        self._shown.pop(name, None)

    def bytes_shown(self, prefix: str) -> int:
        return sum(rows.nbytes for name, rows in self._shown.items() if name.startswith(prefix))

    def change(self, sql: str, rows: pa.Table | None = None, *, lasting: bool = False) -> None:
        """Run a statement that gives the same result if repeated. It reads `rows` as `changes`."""
        assert self._journal is not None
        change = _Change(sql, rows, lasting)
        self._apply(change)
        self._changes.update(_TABLE.findall(sql[:80]))
        self._journal.append(change if self._replayable else _Change("", None, False))

    def changes_to(self, sql: str) -> int:
        """A number that grows when this connection changes a table that `sql` may read."""
        return sum(self._changes[table] for table in set(_TABLE.findall(sql)))

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """For loads too large to keep. From here on, a failure ends the whole transaction."""
        self._replayable = False
        try:
            yield
        except BaseException:
            self.abandon()
            raise

    def begin(self, *, lock: bool = True) -> None:
        if lock:
            self._take_write_lock()
        self._journal, self._replayable = [], True
        self._control("BEGIN")

    def commit(self) -> None:
        try:
            self._control("COMMIT")
        finally:
            self.release()

    def commit_with_receipt(self) -> None:
        """Make the attempt's commit, in a way that `receipts.has_landed` can look up."""
        if receipt := self.attempt.before_commit(self._file.path):
            self._control(f"INSERT INTO receipts VALUES ('{receipt}')")
        Connection.commit(self)

    def before_waiting(self) -> None:
        """Called before a WAITFOR."""

    def rollback(self) -> None:
        try:
            if self._journal is not None and self.rewind(0):
                self._control("COMMIT")
        finally:
            self.release()

    def mark(self) -> int:
        return len(self._journal or ())

    def rewind(self, mark: int) -> bool:
        """Undo what followed `mark`. False if that took the whole transaction with it."""
        assert self._journal is not None
        self._control("ROLLBACK")
        self._registered.clear()
        self._known.clear()
        if not self._replayable:
            self.release()
            return False
        self._control("BEGIN")
        self._journal[mark:] = [change for change in self._journal[mark:] if change.lasting]
        with self.unrecorded():
            for change in self._journal:
                self._apply(change)
        self._replayable = True
        return True

    def release(self) -> None:
        self._journal = None
        self._known.clear()
        if self._locked:
            self._locked, self._file.writer_thread = False, None
            self._file.write_lock.release()

    def abandon(self) -> None:
        """End any open transaction, keeping nothing."""
        if self.in_transaction:
            self._drop_stream()
            self._replayable = False
            self.rollback()

    def close(self) -> None:
        # A result that was left unfinished would keep the file locked against other processes.
        for reader in self._readers:
            reader.close()
        self._drop_stream()
        self.abandon()

    @contextmanager
    def atomic(self, *, lock: bool = True) -> Iterator[None]:
        """One statement: all of its changes are made, or none."""
        outermost, mark = not self.in_transaction, self.mark()
        if outermost:
            self.begin(lock=lock)
        try:
            yield
        except Located:
            if outermost:
                self.rollback()
            elif self.mark() > mark:
                self.rewind(mark)
            raise
        except BaseException:
            self.abandon()
            raise
        if outermost:
            self.commit()

    def _take_write_lock(self) -> None:
        if self._file.writer_thread == threading.get_ident():
            raise HeadraceError(
                f"The sandbox database {self.name} takes one writer at a time, and this activity "
                "is already writing to it. Move one of its two writes to another activity."
            )
        while not self._file.write_lock.acquire(timeout=POLL_SECONDS * 5):
            self.attempt.checkpoint()
        self._locked, self._file.writer_thread = True, threading.get_ident()

    def _apply(self, change: _Change) -> None:
        if change.rows is not None:
            self.show("changes", change.rows)
        self.rows(change.sql)

    def _control(self, sql: str) -> None:
        self._make_room()
        try:
            self._cursor.execute(sql)
        except duckdb.Error as error:
            raise HeadraceError(f"The sandbox database {self.name} failed: {error}") from error

    def _drop_stream(self) -> None:
        self._finish_stream = _nothing

    def _make_room(self) -> None:
        finish, self._finish_stream = self._finish_stream, _nothing
        finish()

    def _run[T](self, sql: str, fetch: Callable[[str], T]) -> T:
        self._make_room()
        for name in [name for name in self._unread if name in sql]:
            self.show(name, self._unread[name]())
            del self._unread[name]
        with self._engine_errors():
            for name, rows in self._shown.items():
                if name in sql:
                    self._register(name, rows)
            return fetch(with_time(sql))

    def _register(self, name: str, rows: pa.Table) -> None:
        if known := self._registered.get(name):
            if known.rows.schema == rows.schema:
                known.rows = rows
                return
            known.rows = _NO_ROWS
        self._cursor.register(name, scannable := _Scannable(rows))
        self._registered[name] = scannable

    @contextmanager
    def _engine_errors(self) -> Iterator[None]:
        self.attempt.checkpoint()
        try:
            with self.attempt.interruptible(self._cursor.interrupt):
                yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            self._drop_stream()
            self.attempt.checkpoint()
            if self._journal is not None:
                shown = dict(self._shown)
                self.rewind(self.mark())
                self._shown = shown
            raise from_engine(error) from None
        except RuntimeError as error:
            raise error.__cause__ or error from None  # DuckDB wraps Ctrl-C.

"""One flow's DuckDB. It reaches nothing outside, and spills into a folder of its own."""

import errno
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Self, cast

import duckdb
import pyarrow as pa
from filelock import FileLock

from headrace.config import FILE_NAME, DataFlows
from headrace.connectors.attempt import Attempt
from headrace.errors import HeadraceError

from ..sql.checks import bad_value

_PREFIX = "headrace-flow-"
_BATCH_ROWS = 32_768
_MB_FOR_A_THREAD = 220
"""With less, a thread's own buffers crowd out what could have gone to disk."""
_DISK_FULL = re.compile(
    "No space left|not enough space|quota exceeded|File too large|max_temp_directory_size"
)
_SEALED_OFF: dict[str, Any] = dict.fromkeys(
    (
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "allow_community_extensions",
        "python_enable_replacements",
    ),
    False,
)


class Engine:
    def __init__(
        self, limits: DataFlows, attempt: Attempt, locate: Callable[[str, int], str] | None = None
    ) -> None:
        """`locate` words the place of a source's row."""
        self._limits, self._attempt, self._locate = limits, attempt, locate
        self._fault: BaseException | None = None
        self._cleanup = ExitStack()
        self._result: pa.RecordBatchReader | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack, self.explained():
            self.folder = stack.enter_context(_private_folder(self._limits.temp_folder))
            settings = {"memory_limit": f"{self._limits.memory_mb}MB"}
            threads = min(os.cpu_count() or 1, self._limits.memory_mb // _MB_FOR_A_THREAD)
            settings["threads"] = str(max(threads, 1))
            settings["temp_directory"] = str(self.folder / "spill")
            if self._limits.disk_mb:
                settings["max_temp_directory_size"] = f"{self._limits.disk_mb}MB"
            self._afterwards = stack.enter_context(ExitStack())
            self._main = stack.enter_context(_connect(settings))
            stack.callback(self._abandon_result)  # It would keep DuckDB's memory and threads.
            stack.enter_context(self._attempt.interruptible(self._main.interrupt))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def afterwards(self, close: Callable[[], object]) -> None:
        """Calls it once no query can be running."""
        self._afterwards.callback(close)

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        with self.explained():
            self._abandon_result()
            return list(self._main.execute(sql).fetchall())

    def rows(self, sql: str) -> pa.RecordBatchReader:
        with self.explained():
            self._abandon_result()
            result = self._result = self._main.sql(sql).to_arrow_reader(_BATCH_ROWS)

        def batches() -> Iterator[pa.RecordBatch]:
            while True:
                with self.explained():
                    batch = next(result, None)
                if batch is None:
                    return
                yield batch

        return pa.RecordBatchReader.from_batches(result.schema, batches())

    def _abandon_result(self) -> None:
        """A sink that failed left its rows unread, and DuckDB runs no other query beside those."""
        if self._result is not None:
            self._result.close()
            self._result = None

    def register(
        self, name: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch], likely_rows: int
    ) -> None:
        """DuckDB's threads pull `batches`. What they raise comes out of the query unchanged."""

        def pull() -> pa.RecordBatch | None:
            try:
                return next(batches, None)
            except Exception as fault:
                self._fault = self._fault or fault
                raise

        def pulled() -> Iterator[pa.RecordBatch]:
            while (batch := pull()) is not None:
                yield batch

        rows = pa.RecordBatchReader.from_batches(schema, pulled())
        # A join holds its smaller side in memory, and DuckDB takes any stream for a single row.
        # It has no public way to be told better, so a later version may go without.
        try:
            sized = import_module("duckdb._sources").adapt(rows)
            sized.rows = lambda: likely_rows
            cast(Any, self._main)._register_arrow_source(name, sized)
        except ImportError, AttributeError:
            self._main.register(name, rows)

    def over(self, batch: pa.RecordBatch, select: str) -> pa.RecordBatch:
        """`select` on one batch, from any thread, while a query may be running."""
        with self._aside.cursor() as cursor:
            cursor.register("batch", batch)
            result = cursor.sql(f"SELECT {select} FROM batch").to_arrow_table()
        return pa.record_batch([c.combine_chunks() for c in result.columns], result.schema)

    @cached_property
    def _aside(self) -> duckdb.DuckDBPyConnection:
        settings = {
            "threads": "1",
            "temp_directory": "",
            "memory_limit": f"{self._limits.memory_mb}MB",
        }
        return self._afterwards.enter_context(_connect(settings))

    @contextmanager
    def explained(self) -> Iterator[None]:
        self._attempt.checkpoint()
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            self._attempt.checkpoint()
            cause = self._fault or error
            raise (cause if isinstance(cause, HeadraceError) else self._reason(cause)) from None

    def _reason(self, error: BaseException) -> HeadraceError:
        text, limits = str(error), self._limits
        if known := bad_value(text, self._locate):
            return known
        if getattr(error, "errno", None) == errno.ENOSPC or _DISK_FULL.search(text):
            place = limits.temp_folder or tempfile.gettempdir()
            capped = f", where it may use {limits.disk_mb} MB" if limits.disk_mb else ""
            return HeadraceError(
                f"The data flow ran out of disk space for its working files in {place}{capped}. "
                f"Free some, or change memoryMb or tempFolder under [dataFlows] in {FILE_NAME}.",
                code="DiskFull",
            )
        if "Out of Memory" in text:
            return HeadraceError(
                f"The data flow needs more than its {limits.memory_mb} MB of memory, for work that "
                f"can't go to disk. Raise memoryMb under [dataFlows] in {FILE_NAME}.",
                code="OutOfMemory",
            )
        first_line = text.partition("\n")[0][:500]
        reason = re.sub(r"^([\w ]+ Error: )+", "", first_line)
        return HeadraceError(
            f"The rows that lead to this step can't be worked out: {reason}", code="DataFlowFailure"
        )


def _connect(settings: dict[str, str]) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SEALED_OFF | settings)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false")
    return connection


@contextmanager
def _private_folder(parent: str | None) -> Iterator[Path]:
    """Only its owner can read it. That of a killed process is removed by the next flow."""
    if parent:
        Path(parent).mkdir(parents=True, exist_ok=True)
    for other in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > 60:  # A newer one may not be locked yet.
                with FileLock(other / "lock", blocking=False):
                    pass
                shutil.rmtree(other)
    with (
        tempfile.TemporaryDirectory(None, _PREFIX, parent, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, "lock")),
    ):
        yield Path(name)

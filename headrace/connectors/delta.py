"""A Delta table in a file store, through deltalake. Rows stream, and a write is one commit."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from headrace.errors import HeadraceError, suggest
from headrace.extras import require
from headrace.rows.names import find_column

from .attempt import Attempt, OutcomeUnknown
from .delta_address import Address, address, make_container
from .delta_columns import as_read, as_stored, fitted
from .delta_files import file_paths, naming_bad_text
from .delta_keys import last_of_each_key
from .stores import FileStore

if TYPE_CHECKING:
    from deltalake import DeltaTable

_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")
"""Spark reads a column with one of these in its name only if the table maps its columns."""
_LEADS_OUTSIDE = re.compile(r"^\s*([/\\]|[\w+.-]+:)|(^|[/\\])\.\.([/\\]|$)")
_TURNS: dict[str, threading.Lock] = {}


class DeltaFailure(HeadraceError):
    code = "DeltaTableError"


class Delta:
    def __init__(
        self, store: FileStore, path: str, attempt: Attempt, *, zoned: bool = True
    ) -> None:
        """Without `zoned`, new time columns are `timestamp_ntz`."""
        require("delta", "deltalake")
        self._store, self._path, self._attempt, self._zoned = store, path, attempt, zoned
        self.place = store.locate(path)

    def columns(self) -> pa.Schema | None:
        """None if there is no table."""
        table = self._open()
        return as_read(_stored(table)) if table else None

    def missing(self) -> DeltaFailure:
        return DeltaFailure(f"There is no Delta table at {self.place}.", code="TableNotFound")

    def read(
        self, *, version: int | None = None, as_of: datetime | None = None
    ) -> pa.RecordBatchReader:
        """Give `version` or `as_of`, which has a time zone, for an earlier state."""
        if (table := self._open()) is None:
            raise self.missing()
        with self._explained():
            if version is not None or as_of:
                self._go_back(table, version, as_of)
            self._check_inside(table)
            columns = as_read(_stored(table))
            scan = pa.RecordBatchReader.from_stream(table.scan(session_config=_in_order()))

        def batches() -> Iterator[pa.RecordBatch]:
            naming = naming_bad_text(table, self._store, self._path, self._attempt)
            with scan, naming, self._explained():
                for batch in scan:
                    self._attempt.checkpoint()
                    yield batch.cast(columns)

        return pa.RecordBatchReader.from_batches(columns, batches())

    def write(
        self,
        rows: pa.RecordBatchReader,
        mode: Literal["append", "overwrite"],
        *,
        partition_by: Sequence[str] = (),
        add_columns: bool = False,
    ) -> None:
        """Creates a missing table. Overwriting replaces the columns and partitioning too."""
        if mode == "append" and (table := self._open()):
            self._append(table, rows, add_columns)
            return
        with self._turn():
            if (table := self._open()) is None or mode == "overwrite":
                self._start_over(table, rows, partition_by)
                return
        self._append(table, rows, add_columns)

    def merge(
        self,
        rows: pa.RecordBatchReader,
        keys: Sequence[str],
        *,
        action: str | None = None,
        partition_by: Sequence[str] = (),
        add_columns: bool = False,
    ) -> None:
        """Updates the rows whose keys match, and inserts the others. Creates a missing table.

        `action` names a text column, which isn't stored, that says for each row `insert`, `update`,
        `upsert` or `delete`. A row to insert is inserted even if its key is there. Of other rows
        with the same keys and action, the last counts.
        """
        given = pa.schema(column for column in rows.schema if column.name != action)
        if not _named(keys, given, "key"):
            raise DeltaFailure(f"Merging into {self.place} needs key columns. List them.")
        with self._turn():
            if table := self._open():
                self._fit(given, table, add_columns)
            stored = as_stored(rows.schema, table and _stored(table), zoned=self._zoned)
            keys = _named(keys, stored, "key")
            # Keys are compared as the table holds them, where `01` may be `1`.
            batches = (fitted(batch, stored) for batch in rows)
            with closing(last_of_each_key(batches, stored, keys, action)) as last:
                if table:
                    reader = pa.RecordBatchReader.from_batches(stored, last)
                    self._merge(table, reader, keys, action, add_columns)
                else:
                    fresh = (_to_insert(batch, action) for batch in last)
                    columns = pa.schema(column for column in stored if column.name != action)
                    reader = pa.RecordBatchReader.from_batches(columns, fresh)
                    self._start_over(None, reader, partition_by)

    def _append(self, table: DeltaTable, rows: pa.RecordBatchReader, add_columns: bool) -> None:
        from deltalake import write_deltalake

        given, existing = self._fit(rows.schema, table, add_columns), _stored(table)
        # Changing the schema would make other appends fail, so absent columns are given as null.
        absent = [column.remove_metadata() for column in existing if column.name not in given.names]
        if required := [column.name for column in absent if not column.nullable]:
            raise DeltaFailure(f"Nothing fills '{required[0]}', which {self.place} needs.")
        filled = pa.RecordBatchReader.from_batches(
            pa.schema([*rows.schema, *absent]), (_with_nulls(batch, absent) for batch in rows)
        )
        grows: Any = "merge" if {*given.names} - {*existing.names} else None
        with self._feeding(filled, pa.schema([*given, *absent])) as feed:
            write_deltalake(table, feed, mode="append", schema_mode=grows, **_writing())

    def _start_over(
        self, table: DeltaTable | None, rows: pa.RecordBatchReader, partition_by: Sequence[str]
    ) -> None:
        from deltalake import write_deltalake

        stored, options = as_stored(rows.schema, None, zoned=self._zoned), _writing()
        options["partition_by"] = _named(partition_by, stored, "partition column")
        if table:
            options |= {"mode": "overwrite", "schema_mode": "overwrite"}
        elif any(map(_NEEDS_COLUMN_MAPPING.search, stored.names)):
            options["configuration"] = {"delta.columnMapping.mode": "name"}
        if not table:
            make_container(self._store, self._path)
        uri, signing = self._address.uri, self._address.options
        with self._feeding(rows, stored) as feed:
            write_deltalake(table or uri, feed, storage_options=signing, **options)

    def _merge(
        self,
        table: DeltaTable,
        rows: pa.RecordBatchReader,
        keys: Sequence[str],
        action: str | None,
        add_columns: bool,
    ) -> None:
        stored = rows.schema
        match = [f"t.{key} = s.{key}" for key in map(_quoted, keys)]
        values = {_quoted(name): f"s.{_quoted(name)}" for name in stored.names if name != action}

        def marked(*actions: str) -> str | None:
            return action and f"s.{_quoted(action)} IN ({', '.join(map(repr, actions))})"

        match += filter(None, [marked("update", "upsert", "delete")])
        with self._feeding(rows, stored) as feed:
            merger = table.merge(feed, " AND ".join(match), "s", "t", add_columns, **_writing())
            if action:
                merger.when_matched_delete(marked("delete"))
            merger.when_matched_update(values)
            merger.when_not_matched_insert(values, marked("insert", "upsert")).execute()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Only appends can overlap, so a process's other writes to one table wait their turn."""
        lock = _TURNS.setdefault(self.place, threading.Lock())
        while not lock.acquire(timeout=0.2):
            self._attempt.checkpoint()
        try:
            yield
        finally:
            lock.release()

    @cached_property
    def _address(self) -> Address:
        return address(self._store, self._path)

    def _open(self) -> DeltaTable | None:
        from deltalake import DeltaTable

        # The store's own errors say more than deltalake's.
        if self._store.stat(f"{self._path}/_delta_log") is None:
            return None
        uri, signing = self._address.uri, self._address.options
        with self._explained():
            is_table = DeltaTable.is_deltatable(uri, signing)
            return DeltaTable(uri, storage_options=signing) if is_table else None

    def _check_inside(self, table: DeltaTable) -> None:
        """A log can name files anywhere, which would lead out of a sandbox or a shared folder."""
        if self._store.remote:
            return
        if outside := next(filter(_LEADS_OUTSIDE.search, file_paths(table)), None):
            raise DeltaFailure(
                f"The Delta table at {self.place} is refused, as its log names a file outside its "
                f"folder: {outside}. Make a deep copy of the table."
            )

    def _go_back(self, table: DeltaTable, version: int | None, as_of: datetime | None) -> None:
        if version is not None and not 0 <= version <= table.version():
            raise DeltaFailure(
                f"{self.place} has no version {version}. Its newest is {table.version()}."
            )
        table.load_as_version(as_of or version or 0)
        # deltalake gives the oldest version for any time before it.
        commit = self._store.stat(f"{self._path}/_delta_log/{table.version():020}.json")
        if as_of and commit and commit.modified and commit.modified > as_of:
            raise DeltaFailure(f"{self.place} has no version as old as {as_of.isoformat()}.")

    def _fit(self, given: pa.Schema, table: DeltaTable, add_columns: bool) -> pa.Schema:
        existing = _stored(table)
        stored = as_stored(given, existing, zoned=self._zoned)
        for name in stored.names:
            if not add_columns and name not in existing.names:
                hint = suggest(name, existing.names)
                raise DeltaFailure(f"The table {self.place} has no column '{name}'.{hint}")
        return stored

    @contextmanager
    def _feeding(
        self, rows: pa.RecordBatchReader, stored: pa.Schema
    ) -> Iterator[pa.RecordBatchReader]:
        """deltalake pulls rows from its own threads, and turns any error into text."""
        failures: list[BaseException] = []
        pulling, ended = threading.Lock(), False

        def pull() -> pa.RecordBatch | None:
            with pulling:
                try:
                    if ended:
                        raise DeltaFailure("The write has ended.")
                    self._attempt.checkpoint()
                    if (batch := next(rows, None)) is None:
                        self._attempt.point_of_no_return()
                    return None if batch is None else fitted(batch, stored)
                except BaseException as error:
                    failures.append(error)
                    raise

        def batches() -> Iterator[pa.RecordBatch]:
            while (batch := pull()) is not None:
                yield batch

        try:
            with self._explained():
                yield pa.RecordBatchReader.from_batches(stored, batches())
        except DeltaFailure as error:
            if not failures and self._store.remote and "_delta_log" in str(error):
                raise OutcomeUnknown(f"{error}.") from None
            raise (failures[0] if failures else error) from None
        finally:
            with pulling:
                ended = True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except HeadraceError:
            raise
        except Exception as error:  # deltalake raises some as a bare Exception.
            raise DeltaFailure(f"The Delta table {self.place} failed: {_cause(error)}") from None


def _stored(table: DeltaTable) -> pa.Schema:
    return pa.schema(table.schema().to_arrow())


def _in_order() -> Any:
    from deltalake import SessionConfig

    return SessionConfig().with_target_partitions(1)


def _writing() -> dict[str, Any]:
    from deltalake import CommitProperties, WriterProperties

    return {
        "session_config": _in_order(),
        # Each partition holds a row group in memory, and each of its columns a dictionary.
        "writer_properties": WriterProperties(
            compression="SNAPPY",
            max_row_group_size=131_072,
            max_row_group_bytes=8 * 2**20,
            dictionary_page_size_limit=32 * 1024,
            data_page_size_limit=64 * 1024,
        ),
        # An append tries again for each one that commits before it.
        "commit_properties": CommitProperties(max_commit_retries=100),
    }


def _with_nulls(batch: pa.RecordBatch, absent: list[pa.Field]) -> pa.RecordBatch:
    for column in absent:
        batch = batch.append_column(column, pa.nulls(len(batch), column.type))
    return batch


def _named(names: Sequence[str], columns: pa.Schema, role: str) -> list[str]:
    found = []
    for name in names:
        if (known := find_column(name, columns.names, "the rows")) is None:
            hint = suggest(name, columns.names)
            raise DeltaFailure(f"The {role} '{name}' isn't one of the columns written.{hint}")
        found.append(known)
    return found


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _to_insert(batch: pa.RecordBatch, action: str | None) -> pa.RecordBatch:
    if action is None:
        return batch
    import pyarrow.compute as pc

    return batch.filter(pc.is_in(batch[action], pa.array(["insert", "upsert"]))).drop_columns(
        action
    )


def _cause(error: Exception) -> str:
    text = " ".join(re.sub(r"\x1b\[[\d;]*m|\?\S*sig=\S+", "", str(error)).split())
    if "multiple source rows" in text:
        return "rows with the same key are marked for different changes. Keep one row for each."
    if "Failed to commit" in text:
        return "another writer changed it meanwhile, so nothing was written. Run it again."
    return re.sub(r"^((Generic|External|Arrow)[\w ]* error: )+", "", text)[:500]

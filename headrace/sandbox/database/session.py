"""The `Database` and `Session` interfaces. Only T-SQL text and views import the T-SQL runner."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import (
    Change,
    Definition,
    Results,
    Skip,
    SqlParameter,
    TableName,
    require_committed,
)
from headrace.errors import HeadraceError

from .catalog import OWN_NAME_SPACES, Catalog, Column, Module, Table, is_system
from .connection import Connection
from .errors import Located, Refused, name_taken
from .file import shared_file
from .loading import load
from .script_connection import ScriptConnection
from .transactions import Transactions
from .types import type_for

if TYPE_CHECKING:
    from headrace.sandbox.tsql.runner import Runner


class SandboxSession:
    transactional_ddl = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._catalog = Catalog(connection)
        self.transactions = Transactions(self._catalog)

    @cached_property
    def _runner(self) -> Runner:
        from headrace.sandbox.tsql.runner import Runner

        return Runner(self._catalog, self.transactions)

    def execute(self, sql: str, parameters: Sequence[SqlParameter] = ()) -> Results:
        return self._runner.execute(sql, parameters)

    def call(self, procedure: TableName, parameters: Sequence[SqlParameter] = ()) -> Results:
        return self._runner.call(procedure, parameters)

    def in_transaction(self) -> bool:
        return bool(self.transactions.depth)

    def read(self, table: TableName) -> pa.RecordBatchReader:
        found = self._catalog.find(table)
        if not isinstance(found, Table):
            view = self._runner.view(table)
            return self._connection.reader(view.visible(), view.schema())
        schema = pa.schema(column.field() for column in found.columns)
        names = ", ".join(column.stored for column in found.columns)
        return self._connection.reader(f"SELECT {names} FROM {found.stored}", schema)

    def columns(self, table: TableName) -> pa.Schema | None:
        found = self._catalog.find(table)
        is_view = isinstance(found, Module) and found.kind in ("VIEW", "EXTERNAL TABLE")
        if is_view or is_system(table):
            return self._runner.view(table).schema()
        if not isinstance(found, Table):
            return None
        return pa.schema(column.field(ranged=True) for column in found.columns)

    def primary_key(self, table: TableName) -> list[str]:
        found = self._catalog.find(table)
        return [column.name for column in found.primary_key] if isinstance(found, Table) else []

    def definitions(self, names: Collection[str]) -> list[Definition]:
        def sql(entry: Table | Module) -> str:
            if isinstance(entry, Table):
                return ""
            return self.quoted(entry.target) if entry.target else entry.text

        return [
            Definition(TableName(entry.schema, entry.name), entry.schema == "dbo", sql(entry))
            for entry in self._catalog.entries()
            if entry.name.lower() in names and getattr(entry, "kind", "") not in OWN_NAME_SPACES
        ]

    def cascades(self, names: Collection[str]) -> list[Definition]:
        return [
            Definition(TableName(table.schema, table.name), table.schema == "dbo", self.quoted(to))
            for table in self._catalog.entries()
            if isinstance(table, Table) and table.name.lower() in names
            for child, key in self._catalog.references_to(table)
            if key.on_delete == "CASCADE" and (to := TableName(child.schema, child.name))
        ]

    def take_turn(self, table: TableName, task: str) -> None:
        """A transaction here is the only one."""

    def create(self, table: TableName, columns: pa.Schema) -> None:
        if not len(columns):
            raise HeadraceError(f"Table '{table}' can't be created with no columns.")
        defined = tuple(
            Column(id, field.name, type_for(field)) for id, field in enumerate(columns, 1)
        )
        catalog = self._catalog
        with self._connection.atomic():
            if catalog.named(table):
                raise name_taken(table)
            schema = catalog.schema(table.schema) or catalog.add_schema(table.schema or "")
            id = catalog.new_id(temporary=table.name.startswith("#"))
            catalog.create(Table(id, schema, table.name, defined))

    def insert(
        self, table: TableName, batches: Iterable[pa.RecordBatch], skip: Skip | None = None
    ) -> None:
        self._load(table, batches, (), skip, "upsert")

    def upsert(
        self,
        table: TableName,
        batches: Iterable[pa.RecordBatch],
        keys: Sequence[str],
        change: Change = "upsert",
    ) -> None:
        self._load(table, batches, keys, None, change)

    def quoted(self, table: TableName) -> str:
        from headrace.connectors.sql.dialects.tsql import Tsql

        return Tsql().qualify(table)

    def _load(
        self,
        table: TableName,
        batches: Iterable[pa.RecordBatch],
        keys: Sequence[str],
        skip: Skip | None,
        change: Change,
    ) -> None:
        self.transactions.check_held()
        kind = getattr(self._catalog.find(table), "kind", None)
        if kind == "VIEW" or is_system(table):
            raise Refused(f"a copy into a view, such as {table}")
        if kind == "EXTERNAL TABLE":
            raise HeadraceError(f"The external table {table} can't be written to.")
        is_temporary = table.name.startswith("#")
        recording = nullcontext() if is_temporary else self._connection.unrecorded()
        with self._connection.atomic(), recording:
            load(self._catalog, self._catalog.table(table), batches, keys, skip, change)


class SandboxDatabase:
    def __init__(
        self, path: Path, service: str | None = None, storage: Callable[[str], Path] | None = None
    ) -> None:
        """`service` is the linked service that refusals tell the user to bind, and `storage`
        gives the folder of an account whose files a query reads."""
        self._path, self._service, self._storage = path, service, storage
        self._file = shared_file(path)

    def locate(self) -> str:
        return str(self._path)

    @contextmanager
    def session(self, attempt: Attempt) -> Iterator[SandboxSession]:
        with self._connect(Connection, attempt) as connection:
            yield SandboxSession(connection)

    @contextmanager
    def script_session(self, attempt: Attempt, sql: str) -> Iterator[SandboxSession]:
        with self._connect(ScriptConnection, attempt) as connection:
            yield (session := SandboxSession(connection))
            require_committed(session)
            connection.finish()

    @contextmanager
    def _connect[C: Connection](self, kind: type[C], attempt: Attempt) -> Iterator[C]:
        with self._file.cursor(attempt) as cursor:
            connection = kind(self._file, cursor, attempt, self._storage)
            try:
                yield connection
            except Located as error:
                error.service = error.service or self._service
                error.database = self._service and self.locate()
                raise
            finally:
                connection.close()

    @contextmanager
    def transaction(self, attempt: Attempt) -> Iterator[SandboxSession]:
        with self.session(attempt) as session:
            session.transactions.hold()
            yield session
            session.transactions.check_held()
            session.transactions.commit_held()

    def close(self) -> None:
        self._file.close_if_idle()

"""The `Session` of every real server."""

import re
import threading
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from hashlib import sha256
from itertools import batched, groupby
from typing import Any

import pyarrow as pa

from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import Change, Definition, Results, Skip, SqlParameter, TableName
from headrace.errors import HeadraceError

from . import upsert
from .dialects.base import Statement, Table
from .duplicates import load_around_duplicates
from .types import Column
from .upsert import Plan
from .wire import Outcome, Rows, SqlError, Wire

_BLURRED = ("boolean", "int16", "int32", "float32", "guid", "text")


class SqlSession:
    def __init__(
        self,
        wire: Wire,
        attempt: Attempt,
        aside: Callable[[], AbstractContextManager[SqlSession]] | None = None,
    ) -> None:
        """A transaction has `aside`: a second session, for what would commit the first."""
        self._wire, self.dialect, self._attempt, self._aside = wire, wire.dialect, attempt, aside
        self.transactional_ddl = self.dialect.transactional_ddl
        self._running: Generator[Outcome] | None = None
        self.created_aside: list[TableName] = []
        self.afterwards: list[str] = []
        """Statements that clear up once the transaction has ended, either way."""

    def execute(self, sql: str, parameters: Sequence[SqlParameter] = ()) -> Results:
        # Drivers stop reading at a NUL, and half of a DELETE is still a DELETE.
        if re.search("[\0\ud800-\udfff]", sql):
            raise HeadraceError("The SQL holds a NUL or half of a Unicode character. Remove it.")
        if self._aside:
            if (undoable := self.dialect.inside_transaction(sql)) is None:
                self._attempt.point_of_no_return()
                with self._aside() as other:
                    return other.execute(sql, parameters).finish()
            sql = undoable
        return self._results(self.dialect.script(sql, parameters))

    def call(self, procedure: TableName, parameters: Sequence[SqlParameter] = ()) -> Results:
        return self._results(self.dialect.call(self._fetch, procedure, parameters))

    def in_transaction(self) -> bool:
        self.finish()
        with suppress(SqlError):  # MySQL lacks MariaDB's variable.
            if query := self.dialect.open_transactions:
                return bool(int(self._fetch(query)[0][0]))
        return False

    def read(self, table: TableName, clause: str = "") -> pa.RecordBatchReader:
        found = self._existing(table)
        name = self.dialect.qualify(found.name)
        rows = next(self._results([Statement(f"SELECT * FROM {name} {clause}")]).sets)
        # The catalog knows types that a driver's description of a result blurs.
        sharper = {
            column.name: Column(column.name, column.type, column.size).field()
            for column in found.columns
            if column.type in _BLURRED and (column.type != "text" or column.size)
        }
        schema = pa.schema(sharper.get(column.name, column) for column in rows.schema)
        return pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in rows))

    def partitions(self, table: TableName) -> dict[str, str]:
        """By name, the clause that reads each of the table's physical partitions."""
        return self.dialect.partitions(self._fetch, self._existing(table).name)

    def share_snapshot(self, others: Sequence[SqlSession]) -> None:
        """From now on they all see the same rows, where the server can arrange that."""
        self.dialect.share_snapshot(self._fetch, [other._fetch for other in others])

    def columns(self, table: TableName) -> pa.Schema | None:
        found = self._find(table)
        return pa.schema(column.field() for column in found.columns) if found else None

    def primary_key(self, table: TableName) -> list[str]:
        columns = sorted(self._existing(table).columns, key=lambda column: column.key_position)
        return [column.name for column in columns if column.key_position]

    def definitions(self, names: Collection[str]) -> list[Definition] | None:
        return self._defined(self.dialect.definitions, names)

    def cascades(self, names: Collection[str]) -> list[Definition]:
        return self._defined(self.dialect.cascades, names) or []

    def _defined(self, query: str, names: Collection[str]) -> list[Definition] | None:
        if not query:
            return None
        try:
            return [
                Definition(TableName(schema, name), bool(int(is_default)), sql)
                for some in batched(names, 500, strict=False)
                for schema, name, is_default, sql in self._fetch(
                    query.format(names=", ".join("?" * len(some))), *some
                )
            ]
        except SqlError:  # Not every relative of a server has its catalog.
            return None

    def take_turn(self, table: TableName, task: str) -> None:
        if self._aside and self.dialect.turn:
            name = self.dialect.turn_name(table, task).casefold().encode(errors="replace")
            self._fetch(self.dialect.turn, f"headrace {sha256(name).hexdigest()}")

    def create(self, table: TableName, columns: pa.Schema) -> None:
        if self._aside and not self.dialect.transactional_ddl:
            with self._aside() as other:
                other.create(table, columns)
            self.created_aside.append(table)
        else:
            self.dialect.create(self._fetch, table, ", ".join(map(self.dialect.declare, columns)))

    def drop_if_empty(self, table: TableName) -> None:
        name = self.dialect.qualify(table)
        if not int(self._fetch(f"SELECT COUNT(*) FROM {name}")[0][0]):
            self._fetch(f"DROP TABLE {name}")

    def insert(
        self, table: TableName, batches: Iterable[pa.RecordBatch], skip: Skip | None = None
    ) -> None:
        # SQL Server's catalog doesn't list temporary tables.
        target = (self._find if table.name.startswith("#") else self._existing)(table)
        target = target or Table(table, [])
        name = self.dialect.qualify(target.name)
        for schema, run in _runs(batches):
            with self._keeping_identity(target, schema):
                if skip and self.dialect.savepoint:
                    load_around_duplicates(run, partial(self._try_to_load, name), skip)
                else:
                    self._load(name, schema, run)

    def upsert(
        self,
        table: TableName,
        batches: Iterable[pa.RecordBatch],
        keys: Sequence[str],
        change: Change = "upsert",
    ) -> None:
        target = self._existing(table)
        for schema, run in _runs(batches):
            plan = upsert.plan(self.dialect, target, schema.names, keys, change)
            with self._staging(plan):
                self._load(plan.stage, schema.append(upsert.ORDINAL), upsert.numbered(run))
                self.take_turn(target.name, "upsert")
                if plan.matched:
                    self._fetch(plan.matched)
                if plan.insert:
                    given = pa.schema(c for c in schema if change == "upsert" or c.name not in keys)
                    with self._keeping_identity(target, given):
                        self._fetch(plan.insert)

    def quoted(self, table: TableName) -> str:
        return self.dialect.qualify(self._existing(table).name)

    def finish(self) -> None:
        """Read past the last statement's remaining results, so that its errors surface."""
        running, self._running = self._running, None
        if running:
            deque(self._watched(running), maxlen=0)

    def abandon(self) -> None:
        if self._running:
            self._running.close()

    def _results(self, statements: Iterable[Statement]) -> Results:
        results = Results(iter(()))
        results.sets = self._sets(statements, results)
        return results

    def _sets(
        self, statements: Iterable[Statement], results: Results
    ) -> Iterator[pa.RecordBatchReader]:
        for statement in statements:
            self.finish()
            self._running = self._wire.run(statement.sql, statement.values)
            for outcome in self._watched(self._running):
                if isinstance(outcome, str):
                    results.messages.append(outcome)
                elif isinstance(outcome, int):
                    results.records_affected += outcome
                elif {name.lower() for name in outcome.schema.names} <= statement.outputs.keys():
                    results.output_parameters |= self._outputs(outcome, statement)
                else:
                    batches = self._watched(outcome.batches)
                    yield pa.RecordBatchReader.from_batches(outcome.schema, batches)

    def _outputs(self, rows: Rows, statement: Statement) -> dict[str, Any]:
        from headrace.rows.json_rows import to_objects

        return {
            statement.outputs[column.lower()]: value
            for batch in self._watched(rows.batches)
            for row in to_objects(batch)
            for column, value in row.items()
        }

    def _find(self, table: TableName) -> Table | None:
        self.finish()
        with self._waiting():
            return self._wire.catalog(table)

    def _existing(self, table: TableName) -> Table:
        if (found := self._find(table)) is None:
            raise HeadraceError(f"The table '{table}' doesn't exist, or this login can't see it.")
        return found

    @contextmanager
    def _staging(self, plan: Plan) -> Iterator[None]:
        if self._aside and self.dialect.stage_commits:
            with self._aside() as other:
                other._fetch(plan.create)
            self.afterwards.append(plan.drop)
            yield
        else:
            self._fetch(plan.create)
            yield
            self._fetch(plan.drop)

    @contextmanager
    def _keeping_identity(self, target: Table, schema: pa.Schema) -> Iterator[None]:
        name = self.dialect.qualify(target.name)
        given = any(column.identity and column.name in schema.names for column in target.columns)
        if given and (switch := self.dialect.keep_identity(name, on=True)):
            self._fetch(switch)
        yield
        if given and (switch := self.dialect.keep_identity(name, on=False)):
            self._fetch(switch)

    def _load(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        def checked() -> Iterator[pa.RecordBatch]:
            for batch in batches:
                self._attempt.checkpoint()
                yield batch

        self.finish()
        with self._waiting():
            self._wire.load(table, schema, checked())

    def _try_to_load(self, table: str, batch: pa.RecordBatch) -> str | None:
        """Loads all of the rows, or none and says which key they repeat."""
        assert self.dialect.savepoint
        save, undo, release = self.dialect.savepoint
        self._fetch(save)
        try:
            self._load(table, batch.schema, [batch])
        except SqlError as error:
            if not error.duplicate:
                raise
            self._fetch(undo)
            return str(error)
        if release:
            self._fetch(release)
        return None

    def _fetch(self, sql: str, *values: object) -> list[Sequence[Any]]:
        self.finish()
        with self._waiting():
            return self._wire.fetch(sql, *values)

    def _watched[T](self, steps: Iterator[T]) -> Iterator[T]:
        while True:
            with self._waiting():
                step = next(steps, None)
            if step is None:
                return
            yield step

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Stopping the attempt cancels the statement, and is then reported as the cause."""
        waiting = True

        def cancel() -> None:
            # A server ignores a cancel that arrives just before its statement.
            if waiting:
                self._wire.cancel()
                again = threading.Timer(1, cancel)
                again.daemon = True
                again.start()

        self._attempt.checkpoint()
        try:
            with self._attempt.interruptible(cancel):
                yield
        except SqlError:
            self._attempt.checkpoint()
            raise
        finally:
            waiting = False
        self._attempt.checkpoint()


def _runs(
    batches: Iterable[pa.RecordBatch],
) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    """Consecutive batches with the same columns: each file of a copy may bring other ones."""
    return groupby(filter(len, batches), lambda batch: batch.schema)

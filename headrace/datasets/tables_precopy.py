"""Keeps a pre-copy script from deleting the rows that its own copy was to read.

The source is read after the script. Where the catalog shows that the script may change what the
source reads, the source is also read before it, and the two results are compared.
"""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Literal, Protocol

import pyarrow as pa

from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import Database, Session, TableName
from headrace.connectors.sql.dependencies import bracketed, dependencies
from headrace.errors import HeadraceError
from headrace.rows.columns import traits
from headrace.rows.convert import is_time

Loss = Literal["any row", "fewer rows", "every row"]
"""What the script must take from the source's result for the copy to be refused."""
_WRITES = "insert|update|delete|truncate|drop"
_WAY_OUT = "Copy by way of a second table."


@dataclass(frozen=True, slots=True)
class Spool:
    """A source's rows, in a temporary file."""

    file: IO[bytes]
    count: int

    def rows(self) -> pa.RecordBatchReader:
        self.file.seek(0)
        return pa.ipc.open_stream(self.file)


class SqlSource(Protocol):
    """A Copy's database source, as its sink sees it when checking a pre-copy script."""

    database: Database
    sql: str
    """Its query, or the name of its table or procedure."""
    read: Callable[[], pa.RecordBatchReader]
    """Gives the copy its rows."""

    def spool(self, session: Session) -> Spool: ...

    def read_ahead(self) -> None:
        """Read all the rows now, and keep them for the copy."""


OPEN_SOURCES: dict[Attempt, SqlSource] = {}


@dataclass(frozen=True, slots=True)
class Baseline:
    """The source's rows before the script, and what counts as losing them."""

    before: Spool
    loss: Loss
    can_roll_back: bool

    def checked(self, after: Spool) -> Spool:
        """The rows to copy."""
        before = self.before
        lost = after.count < before.count
        if self.loss == "every row":
            lost = lost and not after.count
        elif self.loss == "any row":
            lost = lost or _lacks_rows(after, before)
        if lost and self.can_roll_back:
            raise HeadraceError(
                "The pre-copy script deletes rows that the source reads: the source has "
                f"{before.count:,} before the script, and {after.count:,} after it"
                f"{', not the same ones' if after.count >= before.count else ''}. "
                f"So the copy was rolled back. {_WAY_OUT}"
            )
        return before if lost else after


class _RollBack(Exception):
    pass


def take_baseline(
    source: SqlSource, database: Database, target: TableName, script: str, attempt: Attempt
) -> Baseline | None:
    """Call before the sink's transaction begins. None if the script can't harm the source."""
    with database.session(attempt) as session:
        ddl_commits, is_local = not session.transactional_ddl, shares_session(source, database)
        if not (is_local or ddl_commits):
            return None
        changed = dependencies(session, script, cascades=True)
        commits = ddl_commits and changed.may_commit()
        if not is_local:
            if commits:  # Another login or address may lead to this same database.
                source.read_ahead()
            return None
        if changed.complete and not changed.has_word("delete|truncate|drop|merge|rename|alter"):
            return None
        read, written = dependencies(session, source.sql), dependencies(session, bracketed(target))
    reads_target = read.objects & written.objects
    source_commits = ddl_commits and read.may_commit() and read.has_word(_WRITES)
    loss: Loss
    if reads_target and (written.objects & changed.objects or not changed.complete):
        if commits or source_commits:
            raise irreversible("The pre-copy script", target)
        loss = "any row"
    elif reads_target or not read.complete:
        loss = "fewer rows"
    elif read.objects & changed.objects:
        loss = "every row"
    else:
        return None
    if source_commits:
        return None
    before = None
    # A source may well fail before the script that makes its tables. What it changes is undone.
    with suppress(_RollBack, HeadraceError), database.transaction(attempt) as session:
        before = source.spool(session)
        raise _RollBack
    attempt.checkpoint()
    return Baseline(before, loss, can_roll_back=not commits) if before else None


def shares_session(source: SqlSource, database: Database) -> bool:
    return source.database.locate() == database.locate()


def irreversible(what: str, table: TableName) -> HeadraceError:
    return HeadraceError(
        f"{what} may clear '{table}', which the source reads, in a way that this server can't "
        f"roll back. So nothing was run. {_WAY_OUT}"
    )


def _lacks_rows(after: Spool, before: Spool) -> bool:
    import duckdb

    old, new = before.rows(), after.rows()
    if not before.count or len(old.schema) != len(new.schema):
        return False
    steady = [n for n, column in enumerate(old.schema) if not _may_vary(column)]
    if not steady:
        return False
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(config={"temp_directory": folder, "memory_limit": "500MB"}) as engine,
    ):
        first, second = (engine.from_arrow(_only(rows, steady)) for rows in (old, new))
        return bool(first.except_(second).limit(1).fetchall())


def _may_vary(column: pa.Field) -> bool:
    """As GETDATE() and NEWID() do, from one reading to the next."""
    return pa.types.is_timestamp(column.type) or is_time(column) or bool(traits(column).kind)


def _only(rows: pa.RecordBatchReader, columns: list[int]) -> pa.RecordBatchReader:
    """Under names that differ, and in types that DuckDB has."""
    kinds = (rows.schema.field(n).type for n in columns)
    held = (pa.string() if pa.types.is_decimal256(kind) else kind for kind in kinds)
    schema = pa.schema(zip(map(str, columns), held, strict=True))
    batches = (batch.select(columns).rename_columns(schema.names).cast(schema) for batch in rows)
    return pa.RecordBatchReader.from_batches(schema, batches)

"""What a dialect supplies. Its defaults are standard SQL, and serve any ODBC source."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pyarrow as pa

from headrace.connectors.databases import SqlParameter, TableName
from headrace.errors import HeadraceError, Unsupported
from headrace.rows.columns import traits

from .. import text
from ..types import Column, type_of

Fetch = Callable[..., list[Sequence[Any]]]
"""`Wire.fetch`. In every dialect, its statements mark each value with `?`."""

OUTPUT = "headrace_output_"
_COMMITS = re.compile(
    r"(?<![\w.@#$])(CREATE|ALTER|DROP|RENAME)\s|(\A|;)\s*(COMMIT|BEGIN|START\s+TRANSACTION)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Statement:
    sql: str
    values: Sequence[object] = ()
    outputs: Mapping[str, str] = field(default_factory=dict)
    """Output parameters' names, by the lower-case result column that returns each."""


@dataclass(frozen=True, slots=True)
class Table:
    name: TableName
    """As the server spells it."""
    columns: list[Column]


class Dialect:
    name = "this ODBC source"
    lexer = text.STANDARD
    quotes = '""'
    column_types: ClassVar[Mapping[str, str]] = {
        "boolean": "SMALLINT",
        "uint8": "SMALLINT",
        "int16": "SMALLINT",
        "int32": "INTEGER",
        "int64": "BIGINT",
        "float32": "REAL",
        "float64": "DOUBLE PRECISION",
        "decimal": "DECIMAL({precision},{scale})",
        "text": "VARCHAR(4000)",
        "binary": "BLOB",
        "date": "DATE",
        "clock": "TIME",
        "time": "VARCHAR(16)",
        "timestamp": "TIMESTAMP",
        "instant": "TIMESTAMP",
        "datetime": "VARCHAR(27)",
        "datetimeoffset": "VARCHAR(33)",
        "guid": "CHAR(36)",
    }
    """What `autoCreate` declares for each of the types in `types.py`."""
    sized_types: ClassVar[Mapping[str, tuple[str, int]]] = {"text": ("VARCHAR", 4000)}
    """What it declares instead for a known length, and the longest that this takes."""
    markers: ClassVar[Mapping[str, str]] = {}
    """How an INSERT takes each type that needs more than `?`."""
    setup: tuple[str, ...] = ()
    reset: tuple[str, ...] | None = None
    """What makes a used connection as good as new, if anything does."""
    ping = "SELECT 1"
    open_transactions = ""
    """Selects a number above zero inside a transaction."""
    has_catalog = False
    definitions = ""
    """Selects a `Definition`'s values for each object whose lower-case name is in `{names}`."""
    cascades = ""
    """The same for each foreign key to such a table, with the name of the table that it clears."""
    transactional_ddl = False
    values_per_insert = 0
    """How many values one INSERT may carry, where many rows at once are the fast way in."""
    stage = (
        "CREATE TABLE {stage} AS "
        "SELECT {columns}, CAST(0 AS DECIMAL(19)) AS {ordinal} FROM {table} WHERE 1 = 0"
    )
    """Creates the table that holds an upsert's rows, with the target's own types."""
    stage_prefix = ""
    stage_commits = True
    """Creating that table would end the copy's transaction, so another session does it."""
    drop_stage = "DROP TABLE {stage}"
    update = (
        "MERGE INTO {table} t USING {rows} s ON ({match}) "
        "WHEN MATCHED THEN UPDATE SET {assignments}"
    )
    delete = "DELETE FROM {table} t WHERE EXISTS (SELECT 1 FROM {rows} s WHERE {match})"
    assignment = "{column} = s.{column}"
    overriding = ""
    """What lets an INSERT give an identity column its values, where that takes a clause."""
    turn = ""
    """Takes a named lock until the transaction ends."""
    savepoint: tuple[str, str, str] | None = (
        "SAVEPOINT headrace",
        "ROLLBACK TO SAVEPOINT headrace",
        "",
    )
    """What sets one, what undoes the work since, and what keeps that work."""
    date_literal = "DATE '{}'"

    def quote(self, name: str) -> str:
        opener, closer = self.quotes[0], self.quotes[-1]
        return opener + name.replace(closer, closer * 2) + closer

    def qualify(self, table: TableName) -> str:
        return ".".join(self.quote(part) for part in (table.schema, table.name) if part)

    def names(self, columns: Sequence[str]) -> str:
        return ", ".join(map(self.quote, columns))

    def declare(self, column: pa.Field) -> str:
        kind, length = type_of(column), traits(column).max_length
        sized, longest = self.sized_types.get(kind, ("", 0))
        if length and length <= longest:
            return f"{self.quote(column.name)} {sized}({length})"
        digits = {
            "precision": getattr(column.type, "precision", 20),
            "scale": getattr(column.type, "scale", 0),
        }
        return f"{self.quote(column.name)} {self.column_types[kind].format(**digits)}"

    def find(self, fetch: Fetch, table: TableName) -> Table | None:
        """The table from the server's catalog, where the dialect `has_catalog`."""
        raise NotImplementedError

    def partitions(self, fetch: Fetch, table: TableName) -> dict[str, str]:
        """By name, what follows `FROM table` to read each physical partition."""
        return {}

    def share_snapshot(self, first: Fetch, others: Sequence[Fetch]) -> None:
        """Has several connections read the database as it stood at one moment, if they can."""

    def create(self, fetch: Fetch, table: TableName, columns: str) -> None:
        fetch(f"CREATE TABLE {self.qualify(table)} ({columns})")

    def turn_name(self, table: TableName, task: str) -> str:
        return f"{table} {task}"

    def keep_identity(self, table: str, *, on: bool) -> str | None:
        """What lets an INSERT give an identity column its values, where that takes a switch."""
        return None

    def script(self, sql: str, parameters: Sequence[SqlParameter]) -> Iterator[Statement]:
        if any(parameter.direction != "Input" for parameter in parameters):
            raise Unsupported(f"Output parameters aren't supported on {self.name}.")
        for batch in text.batches(sql, self.lexer):
            yield Statement(batch, [parameter.value for parameter in parameters])

    def call(
        self, fetch: Fetch, procedure: TableName, parameters: Sequence[SqlParameter]
    ) -> Iterator[Statement]:
        raise Unsupported(
            f"Stored procedures can't be called by name on {self.name}. Use a Script activity."
        )

    def is_one_transaction(self, sql: str) -> bool:
        """Whether a user's script means the same inside a transaction that Headrace commits.

        Even one INSERT may not: MyISAM's tables can't roll back, and SQL Server's
        memory-optimized tables refuse such a transaction.
        """
        return False

    def inside_transaction(self, sql: str) -> str | None:
        """A user's script in a form that can roll back, or None if it has no such form."""
        if self.transactional_ddl:
            return sql
        truncate = r"(?i)(?<![\w.])TRUNCATE\s+(TABLE\b|(?![\s(]))"
        for found in reversed(list(re.finditer(truncate, text.mask(sql, self.lexer)))):
            sql = f"{sql[: found.start()]} DELETE FROM {sql[found.end() :]}"
        return None if _COMMITS.search(text.mask(sql, self.lexer)) else sql


def variable(parameter: SqlParameter) -> str:
    """A parameter's name as it stands in SQL, where it can't be quoted."""
    if not re.fullmatch(r"[\w@#$]+", parameter.name):
        raise HeadraceError(
            f"'{parameter.name}' can't be a SQL parameter's name. Use letters, digits and '_'."
        )
    return f"@{parameter.name}"


def outputs_of(parameters: Sequence[SqlParameter]) -> dict[int, SqlParameter]:
    return {i: given for i, given in enumerate(parameters) if given.direction != "Input"}


def no_procedure(procedure: TableName) -> HeadraceError:
    return HeadraceError(
        f"The stored procedure '{procedure}' doesn't exist, or this login can't see it."
    )

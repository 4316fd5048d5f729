"""MySQL and MariaDB."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from headrace.connectors.databases import SqlParameter, TableName
from headrace.errors import HeadraceError, suggest
from headrace.values import find_name

from .. import text
from ..types import Column
from .base import OUTPUT, Dialect, Fetch, Statement, Table, no_procedure, outputs_of, variable

_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "year"), "int16"),
    **dict.fromkeys(("mediumint", "int"), "int32"),
    "bigint": "int64",
    "float": "float32",
    "double": "float64",
    "decimal": "decimal",
    **dict.fromkeys(("binary", "varbinary", "bit"), "binary"),
    **dict.fromkeys(("tinyblob", "blob", "mediumblob", "longblob"), "binary"),
    "date": "date",
    "time": "clock",
    **dict.fromkeys(("datetime", "timestamp"), "timestamp"),
    "uuid": "guid",
}
_COMPOUND = (
    r"(create|alter)\b[^;]*\s(procedure|function|trigger|event|package)|atomic|declare"
    r"|end\s+(if|case|loop|while|repeat|for)"
)
_UNSIGNED = {"int16": "int32", "int32": "int64", "int64": "decimal"}
_COLUMNS = """
SELECT c.column_name, c.data_type, c.column_type, c.character_maximum_length, c.numeric_precision,
    c.numeric_scale, c.is_nullable, c.extra, c.column_default, k.ordinal_position
FROM information_schema.columns AS c LEFT JOIN information_schema.key_column_usage AS k
    ON k.table_schema = COALESCE(?, DATABASE()) AND k.table_name = ?
    AND k.column_name = c.column_name AND k.constraint_name = 'PRIMARY'
WHERE c.table_schema = COALESCE(?, DATABASE()) AND c.table_name = ? ORDER BY c.ordinal_position
"""
_TABLES = """
SELECT table_name FROM information_schema.tables
WHERE table_schema = COALESCE(?, DATABASE()) AND LOWER(table_name) = LOWER(?)
"""
_PARAMETERS = """
SELECT p.parameter_name FROM information_schema.routines AS r
LEFT JOIN information_schema.parameters AS p ON p.specific_schema = r.routine_schema
    AND p.specific_name = r.specific_name AND p.routine_type = r.routine_type
WHERE r.routine_schema = COALESCE(?, DATABASE()) AND r.routine_name = ?
    AND r.routine_type = 'PROCEDURE' ORDER BY p.ordinal_position
"""
# A table that can't roll back, such as MyISAM's, counts as unknown.
_DEFINITIONS = """
SELECT s, n, s <=> DATABASE(), d FROM (
    SELECT table_schema AS s, table_name AS n, IF(engine = 'InnoDB', '', NULL) AS d
    FROM information_schema.tables WHERE table_type <> 'VIEW'
    UNION ALL SELECT table_schema, table_name, NULLIF(view_definition, '')
    FROM information_schema.views
    UNION ALL SELECT routine_schema, routine_name, routine_definition
    FROM information_schema.routines
) AS objects WHERE LOWER(n) IN ({names})
"""
_CASCADES = """
SELECT unique_constraint_schema, referenced_table_name, unique_constraint_schema <=> DATABASE(),
    CONCAT('`', constraint_schema, '`.`', table_name, '`')
FROM information_schema.referential_constraints
WHERE delete_rule = 'CASCADE' AND LOWER(referenced_table_name) IN ({names})
"""


class MySql(Dialect):
    name = "MySQL"
    lexer = text.MYSQL
    quotes = "``"
    has_catalog = True
    definitions = _DEFINITIONS
    cascades = _CASCADES
    column_types: ClassVar[Mapping[str, str]] = {
        **Dialect.column_types,
        "boolean": "BOOLEAN",
        "float32": "FLOAT",
        "text": "LONGTEXT CHARACTER SET utf8mb4",
        "binary": "LONGBLOB",
        **dict.fromkeys(("clock", "time"), "TIME(6)"),
        **dict.fromkeys(("timestamp", "instant", "datetime"), "DATETIME(6)"),
    }
    # Sized columns count against a row's 64 KB, and take the database's character set.
    sized_types: ClassVar[Mapping[str, tuple[str, int]]] = {}
    # Without strict mode, the server cuts a value that doesn't fit and only warns.
    setup = ("SET SESSION sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')",)
    open_transactions = "SELECT @@in_transaction"
    # This lock lasts as long as the connection, which is closed after its transaction.
    turn = "SELECT GET_LOCK(MD5(CONCAT_WS(' ', DATABASE(), ?)), 31536000)"
    values_per_insert = 10_000
    stage = (
        "CREATE TEMPORARY TABLE {stage} AS "
        "SELECT {columns}, CAST(4294967296 AS SIGNED) AS {ordinal} FROM {table} WHERE false"
    )
    stage_commits = False
    drop_stage = "DROP TEMPORARY TABLE {stage}"
    update = "UPDATE {table} AS t JOIN {rows} AS s ON {match} SET {assignments}"
    delete = "DELETE t FROM {table} AS t JOIN {rows} AS s ON {match}"
    assignment = "t.{column} = s.{column}"

    def qualify(self, table: TableName) -> str:
        return super().qualify(TableName(_database(table), table.name))

    def turn_name(self, table: TableName, task: str) -> str:
        """One for each table: InnoDB locks gaps, so even changes to other rows deadlock."""
        return self.qualify(table)

    def find(self, fetch: Fetch, table: TableName) -> Table | None:
        database = _database(table)
        spellings = dict.fromkeys(row[0] for row in fetch(_TABLES, database, table.name))
        if (name := find_name(table.name, spellings)) is None:
            return None
        rows = fetch(_COLUMNS, database, name, database, name)
        return Table(TableName(database, name), [_column(row) for row in rows])

    def create(self, fetch: Fetch, table: TableName, columns: str) -> None:
        query = "SELECT 1 FROM information_schema.schemata WHERE schema_name = ?"
        if (database := _database(table)) and not fetch(query, database):
            fetch(f"CREATE DATABASE IF NOT EXISTS {self.quote(database)}")
        fetch(f"CREATE TABLE IF NOT EXISTS {self.qualify(table)} ({columns})")

    def script(self, sql: str, parameters: Sequence[SqlParameter]) -> Iterator[Statement]:
        """Parameters are the session's user variables."""
        for given in parameters:
            yield Statement(f"SET {variable(given)} = ?", [_value(given)])
        yield from map(Statement, self._statements(sql))
        if outputs := outputs_of(parameters):
            columns = (f"{variable(given)} AS {OUTPUT}{i}" for i, given in outputs.items())
            names = {f"{OUTPUT}{i}": given.name for i, given in outputs.items()}
            yield Statement(f"SELECT {', '.join(columns)}", outputs=names)

    def _statements(self, sql: str) -> Iterator[str]:
        """Given several at once, MariaDB's driver can leave out a COMMIT that follows a SELECT."""
        for batch in text.batches(sql, self.lexer):
            masked = text.mask(batch, self.lexer)
            if text.has_word(masked, _COMPOUND) or "/*!" in batch:
                yield batch
            else:
                parts = re.finditer(r"[^;]+", masked)
                yield from (batch[part.start() : part.end()] for part in parts if part[0].strip())

    def call(
        self, fetch: Fetch, procedure: TableName, parameters: Sequence[SqlParameter]
    ) -> Iterator[Statement]:
        if not (rows := fetch(_PARAMETERS, _database(procedure), procedure.name)):
            raise no_procedure(procedure)
        declared = [row[0] for row in rows if row[0]]
        by_name = {given.name: given for given in parameters}
        if unknown := [name for name in by_name if not find_name(name, declared)]:
            raise HeadraceError(
                f"The procedure '{procedure}' has no parameter '{unknown[0]}'."
                + suggest(unknown[0], declared)
            )
        if missing := [name for name in declared if not find_name(name, by_name)]:
            raise HeadraceError(f"The procedure '{procedure}' needs the parameter '{missing[0]}'.")
        arguments = (variable(by_name[str(find_name(name, by_name))]) for name in declared)
        return self.script(f"CALL {self.qualify(procedure)}({', '.join(arguments)})", parameters)


def _database(table: TableName) -> str | None:
    """A schema is a database here. A factory written for SQL Server says dbo for the default."""
    return None if (table.schema or "").lower() == "dbo" else table.schema


def _value(parameter: SqlParameter) -> object:
    if parameter.type == "Datetime" and isinstance(parameter.value, str):
        return parameter.value.removesuffix("Z")
    return parameter.value


def _column(row: Sequence[Any]) -> Column:
    name, declared, in_full, length, precision, scale, nullable, extra, default, key = row
    kind = "boolean" if in_full in ("tinyint(1)", "bit(1)") else _TYPES.get(declared, "text")
    if "unsigned" in in_full:
        kind = _UNSIGNED.get(kind, kind)
    sized = declared in ("char", "varchar", "binary", "varbinary")
    return Column(
        name,
        kind,
        size=precision if kind == "decimal" else length if sized else None,
        scale=scale or 0,
        nullable=nullable == "YES",
        generated=" GENERATED" in extra.upper(),
        has_default=default not in (None, "NULL") or "auto_increment" in extra,
        key_position=key or 0,
    )

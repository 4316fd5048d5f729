"""SQL Server and its relatives."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, ClassVar

from headrace.connectors.databases import SqlParameter, TableName

from .. import text
from ..tsql_ranges import RANGES
from ..types import Column
from .base import OUTPUT, Dialect, Fetch, Statement, Table, outputs_of, variable

_TYPES = {
    "bit": "boolean",
    "tinyint": "uint8",
    "smallint": "int16",
    "int": "int32",
    "bigint": "int64",
    "real": "float32",
    "float": "float64",
    **dict.fromkeys(("decimal", "numeric", "money", "smallmoney"), "decimal"),
    **dict.fromkeys(("binary", "varbinary", "image", "timestamp", "rowversion"), "binary"),
    "date": "date",
    "time": "clock",
    **dict.fromkeys(("datetime", "datetime2", "smalldatetime"), "timestamp"),
    "datetimeoffset": "datetimeoffset",
    "uniqueidentifier": "guid",
}
_BYTES_PER_UNIT = {"char": 1, "varchar": 1, "binary": 1, "varbinary": 1, "nchar": 2, "nvarchar": 2}
_PARAMETER_TYPES = {
    "Boolean": "bit",
    "Byte": "tinyint",
    "Int16": "smallint",
    "Int32": "int",
    "Int64": "bigint",
    "Single": "real",
    "Double": "float",
    "Decimal": "decimal(38,18)",
    "Date": "date",
    "Datetime": "datetime2(7)",
    "DateTimeOffset": "datetimeoffset(7)",
    "Timespan": "time(7)",
    "Guid": "uniqueidentifier",
    "Byte[]": "varbinary(max)",
}
_COLUMNS = """
SELECT c.name, COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)), c.max_length,
    c.precision, c.scale, c.is_nullable, c.is_identity, c.is_computed, c.default_object_id,
    (SELECT k.key_ordinal FROM sys.indexes AS i JOIN sys.index_columns AS k
        ON k.object_id = i.object_id AND k.index_id = i.index_id
        WHERE i.object_id = c.object_id AND i.is_primary_key = 1 AND k.column_id = c.column_id),
    c.generated_always_type
FROM sys.columns AS c WHERE c.object_id = OBJECT_ID(?) ORDER BY c.column_id
"""
_PARTITIONS = """
SELECT f.name, COL_NAME(k.object_id, k.column_id), f.fanout
FROM sys.indexes AS i JOIN sys.index_columns AS k
    ON k.object_id = i.object_id AND k.index_id = i.index_id AND k.partition_ordinal = 1
JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
JOIN sys.partition_functions AS f ON f.function_id = s.function_id
WHERE i.object_id = OBJECT_ID(?) AND i.index_id < 2
"""
_DEFINITIONS = """
SELECT s.name, o.name, CASE WHEN s.name IN ('dbo', SCHEMA_NAME()) THEN 1 ELSE 0 END,
    CASE WHEN o.type = 'U' THEN '' ELSE COALESCE(m.definition, y.base_object_name) END
FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
LEFT JOIN sys.sql_modules AS m ON m.object_id = o.object_id
LEFT JOIN sys.synonyms AS y ON y.object_id = o.object_id
WHERE o.type IN ('U', 'V', 'P', 'FN', 'IF', 'TF', 'SN') AND LOWER(o.name) IN ({names})
"""
_CASCADES = """
SELECT s.name, t.name, CASE WHEN s.name IN ('dbo', SCHEMA_NAME()) THEN 1 ELSE 0 END,
    QUOTENAME(SCHEMA_NAME(k.schema_id)) + '.' + QUOTENAME(OBJECT_NAME(k.parent_object_id))
FROM sys.foreign_keys AS k JOIN sys.objects AS t ON t.object_id = k.referenced_object_id
JOIN sys.schemas AS s ON s.schema_id = t.schema_id
WHERE k.delete_referential_action = 1 AND LOWER(t.name) IN ({names})
"""
_CREATE_SCHEMA = """
DECLARE @name sysname = ?, @create nvarchar(400) = ?;
IF SCHEMA_ID(@name) IS NULL
BEGIN
    {lock}
    IF SCHEMA_ID(@name) IS NULL EXEC (@create);
END
"""
# The lock needs a transaction, which the driver begins only once a table is read.
_TURN = """
DECLARE @name nvarchar(255) = ?, @any int;
SELECT TOP 1 @any = 1 FROM sys.schemas;
IF @@TRANCOUNT > 0 EXEC sp_getapplock @name, 'Exclusive';
"""


def finest(kind: str, scale: int) -> str:
    """A seventh fractional digit is more than Arrow holds, so such a column travels as text."""
    return {"timestamp": "datetime", "clock": "time"}.get(kind, kind) if scale > 6 else kind


class Tsql(Dialect):
    name = "SQL Server"
    lexer = text.TSQL
    quotes = "[]"
    has_catalog = True
    definitions = _DEFINITIONS
    cascades = _CASCADES
    column_types: ClassVar[Mapping[str, str]] = {
        **Dialect.column_types,
        "boolean": "bit",
        "uint8": "tinyint",
        "float64": "float",
        "text": "nvarchar(max)",
        "binary": "varbinary(max)",
        "clock": "time(6)",
        "time": "time(7)",
        "timestamp": "datetime2(6)",
        "instant": "datetime2(6)",
        "datetime": "datetime2(7)",
        "datetimeoffset": "datetimeoffset(7)",
        "guid": "uniqueidentifier",
    }
    sized_types: ClassVar[Mapping[str, tuple[str, int]]] = {
        "text": ("nvarchar", 4000),
        "binary": ("varbinary", 8000),
    }
    # The older `datetime` takes a datetime2, but not text with more than three fractional digits.
    markers: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("timestamp", "instant", "datetime"), "CAST(? AS datetime2(7))"),
        "datetimeoffset": "CAST(? AS datetimeoffset(7))",
    }
    open_transactions = "SELECT @@TRANCOUNT"
    transactional_ddl = True
    # The UNION keeps IDENTITY from carrying over.
    stage = (
        "SELECT {columns}, CAST(0 AS bigint) AS {ordinal} INTO {stage} FROM {table} WHERE 1 = 0 "
        "UNION ALL SELECT {columns}, 0 FROM {table} WHERE 1 = 0"
    )
    stage_prefix = "#"
    stage_commits = False
    update = "UPDATE t SET {assignments} FROM {table} AS t JOIN {rows} AS s ON {match}"
    savepoint: tuple[str, str, str] | None = (
        "SAVE TRANSACTION headrace",
        "ROLLBACK TRANSACTION headrace",
        "",
    )
    date_literal = "CAST('{}' AS date)"
    delete = "DELETE t FROM {table} AS t JOIN {rows} AS s ON {match}"
    turn = _TURN
    lock = "EXEC sp_getapplock 'headrace: create schema', 'Exclusive';"
    """Parallel copies may each find the schema missing. This makes the later ones wait."""

    def find(self, fetch: Fetch, table: TableName) -> Table | None:
        is_system = (table.schema or "").lower() in ("sys", "information_schema")
        query = _COLUMNS.replace("sys.columns", "sys.all_columns") if is_system else _COLUMNS
        rows = fetch(query, self.qualify(table))
        return Table(table, [_column(row) for row in rows]) if rows else None

    def partitions(self, fetch: Fetch, table: TableName) -> dict[str, str]:
        found = {}
        for function, column, count in fetch(_PARTITIONS, self.qualify(table)):
            number = f"$PARTITION.{self.quote(function)}({self.quote(column)})"
            found = {str(n): f"WHERE {number} = {n}" for n in range(1, count + 1)}
        return found

    def create(self, fetch: Fetch, table: TableName, columns: str) -> None:
        if table.schema:
            create = f"CREATE SCHEMA {self.quote(table.schema)}"
            fetch(_CREATE_SCHEMA.format(lock=self.lock), table.schema, create)
        super().create(fetch, table, columns)

    def keep_identity(self, table: str, *, on: bool) -> str | None:
        return f"SET IDENTITY_INSERT {table} {'ON' if on else 'OFF'}"

    def script(self, sql: str, parameters: Sequence[SqlParameter]) -> Iterator[Statement]:
        signature = ", ".join(f"{variable(p)} {_type(p)}{_output(p)}" for p in parameters)
        for batch in text.batches(sql, self.lexer):
            if parameters:
                yield _exec("sp_executesql ?, ?,", [batch, signature], parameters)
            else:
                yield Statement(batch)

    def call(
        self, fetch: Fetch, procedure: TableName, parameters: Sequence[SqlParameter]
    ) -> Iterator[Statement]:
        yield _exec(self.qualify(procedure), [], parameters)


class Synapse(Tsql):
    name = "Synapse"
    # Its default columnstore index refuses (max) columns.
    column_types: ClassVar[Mapping[str, str]] = {
        **Tsql.column_types,
        "text": "nvarchar(4000)",
        "binary": "varbinary(8000)",
    }
    transactional_ddl = False
    stage_prefix = ""
    stage_commits = True
    lock = turn = cascades = ""
    savepoint = None  # It has none, and enforces no key.

    def partitions(self, fetch: Fetch, table: TableName) -> dict[str, str]:
        """It has no $PARTITION."""
        return {}


class Warehouse(Tsql):
    name = "a Fabric warehouse"
    column_types: ClassVar[Mapping[str, str]] = {
        **Tsql.column_types,
        "uint8": "smallint",
        "text": "varchar(max)",
        "time": "varchar(16)",
        "datetime": "varchar(27)",
        "datetimeoffset": "varchar(33)",
    }
    sized_types: ClassVar[Mapping[str, tuple[str, int]]] = {}
    values_per_insert = 2000
    # Its ordinary temporary tables can't be joined to its other tables.
    stage_prefix = ""
    lock = turn = cascades = ""
    savepoint = None

    def partitions(self, fetch: Fetch, table: TableName) -> dict[str, str]:
        return {}


def _column(row: Sequence[Any]) -> Column:
    name, declared, length, precision, scale, nullable, identity, computed, default, key, period = (
        row
    )
    kind = finest(_TYPES.get(declared, "text"), scale or 0)
    units = length // _BYTES_PER_UNIT[declared] if declared in _BYTES_PER_UNIT else 0
    return Column(
        name,
        kind,
        size=precision if kind == "decimal" else units if units > 0 else None,
        scale=scale or 0,
        nullable=bool(nullable),
        generated=bool(identity or computed or period or declared in ("timestamp", "rowversion")),
        has_default=bool(default),
        identity=bool(identity),
        key_position=key or 0,
        range=None if kind == "datetime" else RANGES.get(declared),
    )


def _exec(target: str, leading: list[object], parameters: Sequence[SqlParameter]) -> Statement:
    """Values pass through typed variables: pyodbc has no output parameters or seventh digit."""
    given = {i: parameter.value for i, parameter in enumerate(parameters)}
    lines = [
        f"DECLARE @headrace_{i} {_type(parameter)}{'' if given[i] is None else ' = ?'};"
        for i, parameter in enumerate(parameters)
    ]
    arguments = (f"{variable(p)} = @headrace_{i}{_output(p)}" for i, p in enumerate(parameters))
    lines.append(f"EXEC {target} {', '.join(arguments)};")
    if outputs := outputs_of(parameters):
        lines.append("SELECT " + ", ".join(f"@headrace_{i} AS {OUTPUT}{i}" for i in outputs))
    values = [value for value in given.values() if value is not None]
    names = {f"{OUTPUT}{i}": parameter.name for i, parameter in outputs.items()}
    return Statement("\n".join(lines), [*values, *leading], names)


def _type(parameter: SqlParameter) -> str:
    value, is_input = parameter.value, parameter.direction == "Input"
    if is_input and isinstance(value, Decimal):
        return f"decimal(38,{max(0, -int(value.as_tuple().exponent))})"
    short = is_input and len(str(value)) <= 2000
    return _PARAMETER_TYPES.get(parameter.type, "nvarchar(4000)" if short else "nvarchar(max)")


def _output(parameter: SqlParameter) -> str:
    return "" if parameter.direction == "Input" else " OUTPUT"

"""PostgreSQL. Names match in any letter case, as they do on the servers that most factories use."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, ClassVar

import pyarrow as pa

from headrace.connectors.databases import SqlParameter, TableName
from headrace.errors import HeadraceError, suggest
from headrace.values import find_name

from .. import text
from ..types import Column
from .base import Dialect, Fetch, Statement, Table, no_procedure, outputs_of

_TYPES = {
    "bool": "boolean",
    "int2": "int16",
    "int4": "int32",
    "int8": "int64",
    "float4": "float32",
    "float8": "float64",
    "numeric": "decimal",
    "bytea": "binary",
    "date": "date",
    "time": "clock",
    "timestamp": "timestamp",
    "timestamptz": "instant",
    "uuid": "guid",
}
# A factory written for SQL Server says dbo for the default schema.
_IN_SCHEMA = """
CROSS JOIN (SELECT ?::text AS schema, ?::text AS name) AS wanted
WHERE lower({name}) = lower(wanted.name::name) AND (lower(n.nspname) = lower(wanted.schema)
    OR lower(wanted.schema) IN ('', 'dbo') AND n.nspname = ANY (current_schemas(true)))
ORDER BY n.nspname = wanted.schema DESC, lower(n.nspname) = lower(wanted.schema) DESC,
    {name} = wanted.name DESC, array_position(current_schemas(true), n.nspname), n.nspname, {name}
"""
_COLUMNS = f"""
SELECT n.nspname, c.relname, a.attname, COALESCE(b.typname, t.typname),
    GREATEST(a.atttypmod, t.typtypmod), a.attnotnull::int, (a.attidentity = 'a')::int,
    (a.attgenerated <> '')::int, (a.atthasdef OR a.attidentity <> '' OR t.typdefault > '')::int,
    (SELECT array_position(k.conkey, a.attnum) FROM pg_constraint AS k
        WHERE k.conrelid = c.oid AND k.contype = 'p')
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type AS t ON t.oid = a.atttypid LEFT JOIN pg_type AS b ON b.oid = t.typbasetype
{_IN_SCHEMA.format(name="c.relname")}, a.attnum
"""
_ROUTINES = f"""
SELECT n.nspname, p.proname, p.prokind::text, array_to_string(p.proargnames, chr(31)),
    (p.prorettype = 'void'::regtype)::int
FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = p.pronamespace
{_IN_SCHEMA.format(name="p.proname")}
"""
_PARTITIONS = """
SELECT relid::text, COALESCE(pg_get_partition_constraintdef(relid), 'true')
FROM pg_partition_tree(?::text::regclass) WHERE isleaf
"""
# A table shares its rows with its partitions, and with the table that it is a partition of.
_DEFINITIONS = """
SELECT n.nspname, o.name, (n.nspname = ANY (current_schemas(false)))::int, CASE o.kind
    WHEN 'routine' THEN pg_get_functiondef(o.oid) WHEN 'v' THEN pg_get_viewdef(o.oid)
    ELSE (SELECT COALESCE(string_agg(concat(inhrelid::regclass, ' ', inhparent::regclass), ' '), '')
        FROM pg_inherits WHERE o.oid IN (inhrelid, inhparent)) END
FROM (SELECT oid, relnamespace AS schema, relname AS name, relkind::text AS kind FROM pg_class
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
    UNION ALL SELECT oid, pronamespace, proname, 'routine' FROM pg_proc WHERE prokind IN ('f', 'p')
) AS o JOIN pg_namespace AS n ON n.oid = o.schema
WHERE n.nspname NOT IN ('pg_catalog', 'information_schema') AND lower(o.name) IN ({names})
"""
# TRUNCATE … CASCADE follows every foreign key, whatever its rule.
_CASCADES = """
SELECT n.nspname, t.relname, (n.nspname = ANY (current_schemas(false)))::int,
    k.conrelid::regclass::text
FROM pg_constraint AS k JOIN pg_class AS t ON t.oid = k.confrelid
JOIN pg_namespace AS n ON n.oid = t.relnamespace WHERE lower(t.relname) IN ({names})
"""
# A driver would pick the smallest type that holds the value, and arithmetic would overflow.
_CASTS = {"Int32": "::integer", "Int64": "::bigint"}
_LONGEST_NAME = 63
_LOCK = "SELECT 1 FROM pg_advisory_xact_lock(hashtext(?))"
_MARKER = re.compile(r"(?<![\w$@<])(?:\$(\d+)|@(\w+))|\?")
_NESTING = re.compile(r"(?i)[();]|\b(?:BEGIN\s+ATOMIC|CASE|END)\b|\Z")
_ROWS_STATEMENT = re.compile(r"(?i)(SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|TRUNCATE)\b")
_TRANSACTION_MARK = re.compile(r"(?i)\s*(BEGIN|START|COMMIT|END)(\s+(WORK|TRANSACTION))?\s*")


def column(name: str, declared: str, modifier: int) -> Column:
    if declared == "money":
        return Column(name, "decimal", 19, 2)
    if declared == "numeric" and modifier >= 4:
        return Column(name, "decimal", (modifier - 4) >> 16, (modifier - 4) & 0xFFFF)
    length = modifier - 4 if declared in ("varchar", "bpchar") and modifier >= 4 else None
    return Column(name, _TYPES.get(declared, "text"), length)


class PostgreSql(Dialect):
    name = "PostgreSQL"
    lexer = text.POSTGRESQL
    has_catalog = True
    definitions = _DEFINITIONS
    cascades = _CASCADES
    column_types: ClassVar[Mapping[str, str]] = {
        **Dialect.column_types,
        "boolean": "boolean",
        "text": "text",
        "binary": "bytea",
        "time": "time",
        "instant": "timestamptz",
        "datetime": "timestamp",
        "datetimeoffset": "timestamptz",
        "guid": "uuid",
    }
    setup = (
        "SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex; "
        "SET lc_monetary = 'C'; SET standard_conforming_strings = on",
    )
    reset = ("DISCARD ALL", *setup)
    open_transactions = "SELECT (txid_current_if_assigned() IS NOT NULL)::int"
    transactional_ddl = True
    values_per_insert = 2000
    stage = (
        "CREATE TEMPORARY TABLE {stage} AS "
        "SELECT {columns}, 0::bigint AS {ordinal} FROM {table} WHERE false"
    )
    stage_commits = False
    update = "UPDATE {table} AS t SET {assignments} FROM {rows} AS s WHERE {match}"
    overriding = "OVERRIDING SYSTEM VALUE"
    turn = _LOCK
    savepoint = (
        "SAVEPOINT headrace",
        "ROLLBACK TO SAVEPOINT headrace; RELEASE SAVEPOINT headrace",
        "RELEASE SAVEPOINT headrace",
    )

    def __init__(self, marker: str = "?") -> None:
        """`marker` is how the client library marks a statement's nth value."""
        self._marker = marker.format

    def declare(self, column: pa.Field) -> str:
        _require_short(column.name, "Give the column a shorter one in a mapping.")
        return super().declare(column)

    def find(self, fetch: Fetch, table: TableName) -> Table | None:
        rows = fetch(_COLUMNS, table.schema or "", table.name)
        for name, columns in groupby(rows, lambda row: TableName(row[0], row[1])):
            return Table(name, [_column(row[2:]) for row in columns])
        return None

    def partitions(self, fetch: Fetch, table: TableName) -> dict[str, str]:
        """Read through the table itself, as its grants and row policies aren't its partitions'."""
        return {name: f"WHERE {rule}" for name, rule in fetch(_PARTITIONS, self.qualify(table))}

    def share_snapshot(self, first: Fetch, others: Sequence[Fetch]) -> None:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ"
        # In one call, or the ODBC driver puts a savepoint between, where no snapshot is given.
        first(f"{begin}; SELECT set_config('headrace.snapshot', pg_export_snapshot(), true)")
        ((snapshot,),) = first("SHOW headrace.snapshot")
        for other in others:
            other(f"{begin}; SET TRANSACTION SNAPSHOT '{snapshot}'")

    def create(self, fetch: Fetch, table: TableName, columns: str) -> None:
        """Parallel copies may each find a schema or table missing. Locks make later ones wait."""
        for name in (table.schema or "", table.name):
            _require_short(name, "Give the dataset a shorter one.")
        if table.schema:
            table = replace(table, schema=self._schema(fetch, table.schema))
        fetch(_LOCK, self.qualify(table))
        fetch(f"CREATE TABLE IF NOT EXISTS {self.qualify(table)} ({columns})")

    def _schema(self, fetch: Fetch, name: str) -> str:
        query = (
            "SELECT nspname FROM pg_namespace WHERE lower(nspname) = lower(?) ORDER BY nspname = ?"
        )
        if found := fetch(query, name, name):
            return str(found[-1][0])
        fetch(_LOCK, self.quote(name))
        if not fetch(query, name, name):
            fetch(f"CREATE SCHEMA {self.quote(name)}")
        return name

    def script(self, sql: str, parameters: Sequence[SqlParameter]) -> Iterator[Statement]:
        outputs = {given.name.lower(): given.name for given in outputs_of(parameters).values()}
        # Where parameters have names or numbers, a question mark is one of jsonb's operators.
        marks = {found[0][0] for found in _MARKER.finditer(text.mask(sql, self.lexer))}
        positional = iter(parameters if marks == {"?"} else ())
        for statement in self._statements(sql):
            yield replace(self._bind(statement, parameters, positional), outputs=outputs)

    def _statements(self, sql: str) -> Iterator[str]:
        for batch in text.batches(sql, self.lexer):
            masked, start, depth = text.mask(batch, self.lexer), 0, 0
            for mark in _NESTING.finditer(masked):
                if not mark[0] or (mark[0] == ";" and not depth):
                    if masked[start : mark.start()].strip():
                        yield batch[start : mark.start()]
                    start = mark.end()
                elif mark[0] != ";":
                    depth = max(0, depth + (-1 if mark[0].upper() in (")", "END") else 1))

    def _bind(
        self, sql: str, parameters: Sequence[SqlParameter], positional: Iterator[SqlParameter]
    ) -> Statement:
        """Parameters may be written `$1`, `@name` or `?`."""
        by_name = {given.name.casefold(): given for given in parameters}
        by_number = {str(number): given for number, given in enumerate(parameters, 1)}
        pieces, values, start = [], [], 0
        for marker in _MARKER.finditer(text.mask(sql, self.lexer)):
            if marker[0] == "?":
                given = next(positional, None)
            else:
                given = by_name.get(marker[2].casefold()) if marker[2] else by_number.get(marker[1])
            if given:
                values.append(given.value)
                cast = _CASTS.get(given.type, "")
                pieces += [sql[start : marker.start()], self._marker(n=len(values)), cast]
                start = marker.end()
        return Statement("".join([*pieces, sql[start:]]), values)

    def call(
        self, fetch: Fetch, procedure: TableName, parameters: Sequence[SqlParameter]
    ) -> Iterator[Statement]:
        """A function stands in for a procedure that returns rows."""
        if not (found := fetch(_ROUTINES, procedure.schema or "", procedure.name)):
            raise no_procedure(procedure)
        schema, name, kind, _, returns_nothing = found[0]
        declared = [each for row in found for each in (row[3] or "").split("\x1f") if each]
        arguments = []
        for number, given in enumerate(parameters, 1):
            if (known := find_name(given.name, declared)) is None:
                raise HeadraceError(
                    f"The procedure '{procedure}' has no parameter '{given.name}'."
                    + suggest(given.name, declared)
                )
            arguments.append(f"{self.quote(known)} => {self._marker(n=number)}")
        verb = "CALL" if kind == "p" else "SELECT FROM" if int(returns_nothing) else "SELECT * FROM"
        yield Statement(
            f"{verb} {self.qualify(TableName(schema, name))}({', '.join(arguments)})",
            [given.value for given in parameters],
            {given.name.lower(): given.name for given in outputs_of(parameters).values()},
        )

    def is_one_transaction(self, sql: str) -> bool:
        statements = [text.mask(each, self.lexer).strip() for each in self._statements(sql)]
        ends = [_TRANSACTION_MARK.fullmatch(each) for each in statements[:1] + statements[-1:]]
        verbs = " ".join(end[1].upper() for end in ends if end)
        if re.fullmatch("(BEGIN|START) (COMMIT|END)", verbs):
            return all(map(_ROWS_STATEMENT.match, statements[1:-1]))
        return len(statements) == 1 and bool(_ROWS_STATEMENT.match(statements[0]))

    def inside_transaction(self, sql: str) -> str | None:
        """PostgreSQL doesn't nest transactions: a script's own COMMIT would end the copy's."""
        return "\n;".join(
            statement
            for statement in self._statements(sql)
            if not _TRANSACTION_MARK.fullmatch(text.mask(statement, self.lexer))
        )


def _require_short(name: str, fix: str) -> None:
    """The server would cut the name with only a notice, and the next copy wouldn't find it."""
    if (size := len(name.encode())) > _LONGEST_NAME:
        raise HeadraceError(
            f"The name '{name}' has {size} bytes, and PostgreSQL keeps only {_LONGEST_NAME}. {fix}"
        )


def _column(row: Sequence[Any]) -> Column:
    name, declared, *numbers = row
    modifier, required, identity, computed, default, key = (int(each or 0) for each in numbers)
    return replace(
        column(name, declared, modifier),
        nullable=not required,
        generated=bool(identity or computed),
        has_default=bool(default),
        identity=bool(identity),
        key_position=key,
    )

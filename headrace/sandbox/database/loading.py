"""Arrow batches into a table: a sink's inserts, and its changes by key."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from headrace.connectors.databases import Change, Skip
from headrace.errors import HeadraceError

from .catalog import Catalog, Column, Table
from .constraints import same_key
from .conversions import in_range
from .duplicates import without_duplicates
from .fragments import Value, cast, match_key
from .types import DATETIME2, NVARCHAR, SqlType, type_for
from .writer import Writer

_APPLIED_AT_ONCE = 100_000


def load(
    catalog: Catalog,
    table: Table,
    batches: Iterable[pa.RecordBatch],
    keys: Sequence[str],
    skip: Skip | None,
    change: Change,
) -> None:
    """With `keys`, a row that matches on them is updated; of several that do, the last wins."""
    updated = [column.id for column in table.columns if keys and not column.generated]
    if change == "delete":
        writer = Writer(catalog, table, ["DELETE"])
    else:
        actions = ["INSERT"] * (change != "update") + ["UPDATE"] * bool(updated)
        writer = Writer(catalog, table, actions, updated)
    key_columns = [table.column(key) for key in keys]
    arrivals = _arrivals(writer, batches, key_columns)
    if keys:
        _change_by_key(writer, arrivals, key_columns, change)
    else:
        for arrival in arrivals:
            _insert(writer, arrival, skip)
    writer.finish()


class _Arrival(NamedTuple):
    batch: pa.RecordBatch
    given: list[Column]
    query: str
    """The batch's values as the columns take them, numbered by `n`. It reads `changes`."""

    def rows(self) -> pa.Table:
        return pa.Table.from_batches([self.batch]).rename_columns([c.stored for c in self.given])


def _arrivals(
    writer: Writer, batches: Iterable[pa.RecordBatch], keys: list[Column]
) -> Iterator[_Arrival]:
    done = 0
    for batch in batches:
        given = [writer.table.column(name) for name in batch.schema.names]
        if missing := [column.name for column in keys if column not in given]:
            raise HeadraceError(f"The upsert key '{missing[0]}' isn't among the columns copied.")
        values = ", ".join(
            f"{_stored(writer, column, field)} AS {column.stored}"
            for column, field in zip(given, batch.schema, strict=True)
        )
        numbered = f"SELECT {done} + row_number() OVER () AS n, * FROM changes"
        yield _Arrival(batch, given, f"SELECT n, {values} FROM ({numbered})")
        done += batch.num_rows


def _stored(writer: Writer, column: Column, field: pa.Field) -> Value:
    place = f"table '{writer.table}', column '{column.name}'"
    return writer.fit(column, in_range(incoming(column.stored, field), place, "n"), "n")


def _insert(writer: Writer, arrival: _Arrival, skip: Skip | None) -> None:
    batch, given, query = arrival
    writer.catalog.connection.show("changes", arrival.rows())
    others = [f"{writer.default(c)} AS {c.stored}" for c in writer.table.columns if c not in given]
    listed = ", ".join(["'INSERT' AS action", "*", *others])
    query = f"SELECT {listed} FROM ({query})"
    writer.apply(without_duplicates(writer, query, given, batch, skip) if skip else query, row="n")


def _change_by_key(
    writer: Writer, arrivals: Iterator[_Arrival], keys: list[Column], change: Change
) -> None:
    """Rows are staged, as matching each batch in turn would read the whole table each time."""
    connection, count = writer.catalog.connection, 0
    if not (first := next(arrivals, None)):
        return
    connection.change(f"CREATE TEMP TABLE staged AS {first.query} LIMIT 0", first.rows())
    for arrival in chain([first], arrivals):
        connection.change(f"INSERT INTO staged BY NAME {arrival.query}", arrival.rows())
        count += arrival.batch.num_rows
    matched = _upserts(writer, "FROM staged", first.given, keys, change)
    connection.change(f"CREATE TEMP TABLE matched AS {matched}")
    connection.change("DROP TABLE staged")
    for start in range(0, count, _APPLIED_AT_ONCE):
        writer.apply(f"FROM matched WHERE n > {start} AND n <= {start + _APPLIED_AT_ONCE}", row="n")
    connection.change("DROP TABLE matched")


def incoming(name: str, field: pa.Field) -> Value:
    """The column `name` of shown rows, in the SQL type that holds it."""
    kind = type_for(field)
    if pa.types.is_timestamp(field.type):
        return Value(f"make_timestamp(epoch_us({name}))", DATETIME2)
    if kind.stored == "VARCHAR" or pa.types.is_string(field.type):
        return cast(name, NVARCHAR)
    return cast(name, SqlType(kind.name) if kind.family == "binary" else kind)


def _upserts(
    writer: Writer, query: str, given: list[Column], keys: list[Column], change: Change
) -> str:
    def new_value(column: Column) -> str:
        if column in given and not (change == "upsertWithoutKeys" and column in keys):
            return column.of("s").sql
        return f"CASE WHEN t.rowid IS NULL THEN {writer.default(column)} ELSE {column.of('t')} END"

    table = writer.table
    values = ", ".join(f"{new_value(column)} AS {column.stored}" for column in table.columns)
    partition = ", ".join(match_key(key.of("s")) for key in keys)
    keyless = " OR ".join(f"{key.of('s')} IS NULL" for key in keys)
    latest = f"FROM ({query}) s QUALIFY n = max(n) OVER (PARTITION BY {partition}) OR {keyless}"
    matched = "DELETE" if change == "delete" else "UPDATE"
    join = "LEFT JOIN" if "INSERT" in writer.actions else "JOIN"
    return (
        f"SELECT if(t.rowid IS NULL, 'INSERT', '{matched}') AS action, t.rowid AS row, n, {values} "
        f"FROM ({latest}) s {join} {table.stored} t ON {same_key(keys, 's', keys, 't')} "
        "ORDER BY n"
    )

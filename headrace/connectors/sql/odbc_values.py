"""Between Arrow and the Python values that pyodbc returns and binds."""

import sys
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
import pyodbc

from . import tsql_times
from .dialects.base import Dialect
from .dialects.mysql import MySql
from .dialects.postgresql import PostgreSql
from .dialects.tsql import Tsql, finest
from .types import Column, as_type, result_field, type_of, unreadable
from .wire import Rows

_CHUNK_BYTES = 4 * 1024 * 1024
_BY_PYTHON_TYPE = {
    bool: "boolean",
    float: "float64",
    Decimal: "decimal",
    bytearray: "binary",
    bytes: "binary",
    date: "date",
    time: "clock",
    datetime: "timestamp",
    UUID: "guid",
}
_INTEGERS = {3: "int16", 5: "int16", 10: "int32"}
_LONGEST_SHORT_VALUE = 4000
"""Past this, SQL Server's driver must be told to stream a value."""
_FIXED_BINDINGS = {
    "boolean": pyodbc.SQL_BIT,
    **dict.fromkeys(("uint8", "int16", "int32", "int64"), pyodbc.SQL_BIGINT),
    **dict.fromkeys(("float32", "float64"), pyodbc.SQL_DOUBLE),
}


def configure(connection: pyodbc.Connection, dialect: Dialect) -> None:
    if isinstance(dialect, PostgreSql | MySql):
        # These drivers deal in UTF-8, and mangle characters past U+FFFF on the way to UTF-16.
        connection.setencoding("utf-8")
        connection.setdecoding(pyodbc.SQL_CHAR, "utf-8")
        connection.setdecoding(pyodbc.SQL_WCHAR, "utf-8")


def rows(cursor: pyodbc.Cursor, chunks: Iterator[list[Sequence[Any]]], dialect: Dialect) -> Rows:
    """The cursor's current result, from chunks of its columns."""
    columns = [_described(each, dialect) for each in cursor.description]
    if isinstance(dialect, Tsql):
        tsql_times.read_whole(cursor.connection, columns)
    elif isinstance(dialect, MySql):
        # As bytes these come as text. Otherwise fractions are dropped, and unsigned numbers wrap.
        for sql_type in (pyodbc.SQL_TYPE_TIME, pyodbc.SQL_INTEGER):
            cursor.connection.add_output_converter(sql_type, lambda raw: raw and raw.decode())
    first = next(chunks, None)
    schema = pa.schema(
        result_field(_settled(column, sample, dialect), partial(_decimal_texts, sample))
        for column, sample in zip(columns, first or [()] * len(columns), strict=True)
    )
    batches = (
        pa.record_batch(list(map(_typed, chunk, schema, strict=True)), schema=schema)
        for chunk in chain([first] if first else [], chunks)
    )
    return Rows(schema, batches)


def rows_per_chunk(sample: Sequence[Sequence[Any]]) -> int:
    some = sample[:: len(sample) // 20 + 1]
    row_bytes = sum(sys.getsizeof(value) for row in some for value in row) // len(some)
    return max(1, _CHUNK_BYTES // row_bytes)


def _described(description: Sequence[Any], dialect: Dialect) -> Column:
    name, python_type, _, size, _, scale, _ = description
    kind = _BY_PYTHON_TYPE.get(python_type, "text")
    if python_type is int:
        # Elsewhere a column may be unsigned, or hold more than its declared size.
        kind = _INTEGERS.get(size, "int64") if isinstance(dialect, Tsql | PostgreSql) else "int64"
    if isinstance(dialect, Tsql):
        kind = "float32" if kind == "float64" and size <= 24 else finest(kind, scale)
    exact_size = kind == "decimal" or (isinstance(dialect, Tsql) and size <= 8000)
    return Column(name, kind, size if exact_size and size else None, scale)


def _settled(column: Column, sample: Sequence[Any], dialect: Dialect) -> Column:
    """What only the first values show."""
    if isinstance(dialect, Tsql):
        return tsql_times.settle(column, sample)
    if column.type == "int64" and any(int(value or 0) >= 2**63 for value in sample):
        return Column(column.name, "decimal", 20)
    return column


def _decimal_texts(values: Sequence[Any]) -> pa.Array:
    return pa.array(
        [None if value is None else f"{Decimal(value):f}" for value in values], pa.string()
    )


def _typed(values: Sequence[Any], column: pa.Field) -> pa.Array:
    first = next((value for value in values if value is not None), None)
    try:
        if isinstance(first, Decimal):
            return as_type(_decimal_texts(values), column.type)
        if isinstance(first, UUID):
            return pa.array([value and str(value) for value in values], column.type)
        if isinstance(first, str):
            texts = pa.array(values, pa.string())
            if pa.types.is_temporal(column.type):
                # Beside a column with seven fractional digits, the others come padded to seven.
                texts = pc.replace_substring_regex(texts, r"(\.\d{6})0$", r"\1")
            return as_type(texts, column.type)
        return pa.array(values, column.type)
    except (ValueError, TypeError, OverflowError) as error:
        raise unreadable(column, error) from None


def slices(batch: pa.RecordBatch, most_rows: int) -> Iterator[pa.RecordBatch]:
    """Parts that are small enough for one statement."""
    step = max(1, min(most_rows, len(batch) * _CHUNK_BYTES // max(1, batch.nbytes)))
    return (batch.slice(start, step) for start in range(0, len(batch), step))


def bound_rows(batch: pa.RecordBatch, dialect: Dialect) -> list[tuple[Any, ...]]:
    columns = (_bound(batch[i], type_of(column), dialect) for i, column in enumerate(batch.schema))
    return list(zip(*columns, strict=True))


def _bound(values: pa.Array, kind: str, dialect: Dialect) -> list[Any]:
    """Decimals and times go as text where the server reads it: drivers round and cut them."""
    if kind == "instant" and not isinstance(dialect, PostgreSql):
        values = values.cast(pa.timestamp(values.type.unit))
    if isinstance(dialect, Tsql | PostgreSql | MySql):
        if kind == "decimal":
            values = _decimal_texts(values.to_pylist())
        if pa.types.is_temporal(values.type):
            values = values.cast(pa.string())
    return list(values.to_pylist())


def input_sizes(batch: pa.RecordBatch, dialect: Dialect) -> list[tuple[int, int, int]]:
    """Sized to the values, not the table, so that the driver cuts nothing and the server judges."""
    if not isinstance(dialect, Tsql):
        return []
    return [_input_size(batch[i], type_of(column)) for i, column in enumerate(batch.schema)]


def _input_size(values: pa.Array, kind: str) -> tuple[int, int, int]:
    if kind in _FIXED_BINDINGS:
        return _FIXED_BINDINGS[kind], 0, 0
    longest = pc.max(pc.binary_length(values)).as_py() if kind in ("text", "binary") else 80
    # Few distinct sizes make few distinct plans.
    size = next((size for size in (80, 400, _LONGEST_SHORT_VALUE) if size >= (longest or 0)), 0)
    return pyodbc.SQL_VARBINARY if kind == "binary" else pyodbc.SQL_WVARCHAR, size, 0

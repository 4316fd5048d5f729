"""Between Headrace's column types and the fewer that a Delta table has."""

import pyarrow as pa

from headrace.rows.columns import traits
from headrace.rows.convert import is_binary, is_moment
from headrace.rows.names import Names

from .fitting import fitted_values

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
}


def as_read(stored: pa.Schema) -> pa.Schema:
    """Times are in UTC with no zone, as ADF's DateTime is."""
    return pa.schema(
        pa.field(
            c.name, pa.timestamp("us") if pa.types.is_timestamp(c.type) else c.type, c.nullable
        )
        for c in stored
    )


def as_stored(given: pa.Schema, existing: pa.Schema | None, *, zoned: bool) -> pa.Schema:
    """The table's own column for each of `given` that it has, and otherwise the nearest type."""
    columns, names = [], Names(existing.names if existing else ())
    for column in given:
        if existing and (known := names.find(column.name, "the table")) is not None:
            columns.append(existing.field(known).remove_metadata())
        else:
            columns.append(pa.field(column.name, _nearest(column, zoned)))
    return pa.schema(columns)


def nearest_column(column: pa.Field) -> pa.Field:
    """The column as it would be read from a new table."""
    return as_read(as_stored(pa.schema([column]), None, zoned=False)).field(0)


def fitted(batch: pa.RecordBatch, stored: pa.Schema) -> pa.RecordBatch:
    columns = list(map(fitted_values, batch.columns, batch.schema, as_read(stored), strict=True))
    return pa.RecordBatch.from_arrays(columns, stored.names).cast(stored)


def _nearest(column: pa.Field, zoned: bool) -> pa.DataType:
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return _nearest(column.with_type(kind.value_type), zoned)
    if types.is_date(kind):
        return pa.date32()
    if is_moment(column):
        return pa.timestamp("us", "UTC" if zoned else None)
    if types.is_decimal(kind) and kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    if is_binary(kind):
        return pa.binary()
    kept = (types.is_integer, types.is_floating, types.is_boolean, types.is_nested)
    if traits(column).kind is None and any(test(kind) for test in kept):
        return _WIDER.get(kind, kind)
    return pa.string()

"""Arrow has more types than Avro and ORC. Each other one is stored as the nearest that is exact."""

from collections.abc import Callable

import pyarrow as pa

from headrace.rows.texts import to_text

Has = Callable[[pa.DataType], bool]

_WIDER = {
    pa.null(): pa.string(),
    pa.int8(): pa.int32(),
    pa.int16(): pa.int32(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.date64(): pa.date32(),
    pa.time32("s"): pa.time32("ms"),
}


def storable_schema(schema: pa.Schema, has: Has) -> pa.Schema:
    """`has` says which plain types the format has. A column with no near type becomes text."""
    return pa.schema(c.with_type(_nearest(c.type, has) or pa.string()) for c in schema)


def stored(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = []
    for values, source, target in zip(batch.columns, batch.schema, schema, strict=True):
        if values.type != target.type:
            as_text = target.type == pa.string()
            values = to_text(values, source) if as_text else values.cast(target.type)
        columns.append(values)
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _nearest(kind: pa.DataType, has: Has) -> pa.DataType | None:
    types = pa.types
    if types.is_nested(kind):
        return _nested(kind, has)
    if has(kind):
        return kind
    if types.is_dictionary(kind):
        return _nearest(kind.value_type, has)
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    if types.is_fixed_size_binary(kind):
        return pa.binary()
    if types.is_timestamp(kind):
        return pa.timestamp("ms", kind.tz)
    wider = next((wide for narrow, wide in _WIDER.items() if narrow == kind), None)
    return wider and _nearest(wider, has)


def _nested(kind: pa.DataType, has: Has) -> pa.DataType | None:
    if pa.types.is_map(kind):
        key, item = _nearest(kind.key_type, has), _nearest(kind.item_type, has)
        return pa.map_(key, item) if key and item and has(pa.map_(key, item)) else None
    inside = [_nearest(kind.field(index).type, has) for index in range(kind.num_fields)]
    # Arrow's cast of a list view gives a broken list.
    lacking = (pa.types.is_union, pa.types.is_list_view, pa.types.is_large_list_view)
    if None in inside or not inside or any(test(kind) for test in lacking):
        return None
    if pa.types.is_struct(kind):
        return pa.struct(zip(kind.names, inside, strict=True))
    return pa.list_(inside[0])

"""The columns of several files that go to one typed file, or to one new table."""

from collections.abc import Iterable

import pyarrow as pa

from headrace.rows.columns import traits
from headrace.rows.convert import is_binary
from headrace.rows.names import Names


def widened(first: pa.Schema, others: Iterable[pa.Schema], owner: str) -> pa.Schema:
    """The first file's columns, each in a type that takes every file's values."""
    columns, names = list(first), Names(first.names)
    for other in others:
        for column in () if other.equals(first, check_metadata=True) else other:
            if (index := names.find(column.name, owner)) is not None:
                columns[index] = _common(columns[index], column.with_name(columns[index].name))
    return pa.schema(columns)


def _common(one: pa.Field, other: pa.Field) -> pa.Field:
    """Text, if Arrow has no type for both."""
    one, other = (
        c.with_type(c.type.value_type) if pa.types.is_dictionary(c.type) else c
        for c in (one, other)
    )
    if pa.types.is_null(one.type) or pa.types.is_null(other.type):
        return other if pa.types.is_null(one.type) else one
    if pa.types.is_timestamp(one.type) and pa.types.is_timestamp(other.type):
        other = other.with_type(pa.timestamp(other.type.unit, one.type.tz))
    elif pa.types.is_date(one.type) and pa.types.is_timestamp(other.type):
        return other
    elif pa.types.is_timestamp(one.type) and pa.types.is_date(other.type):
        return one
    text = pa.field(one.name, pa.string())
    if traits(one).kind != traits(other).kind or is_binary(one.type) != is_binary(other.type):
        return text
    try:
        schemas = [pa.schema([one]), pa.schema([other])]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        return text
    kinds = (one.type, other.type)
    if pa.types.is_decimal(common.type) and not any(map(pa.types.is_decimal256, kinds)):
        # Databases and Spark hold 38 digits. Arrow leaves an integer one digit short.
        digits = common.type.precision + any(map(pa.types.is_integer, kinds))
        return common.with_type(pa.decimal128(min(digits, 38), common.type.scale))
    return common

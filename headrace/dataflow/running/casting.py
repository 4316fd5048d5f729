"""A source's values in the types of its projection. One that doesn't fit becomes null."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from headrace.connectors.fitting import fitted_values
from headrace.rows.columns import traits
from headrace.rows.convert import is_number
from headrace.rows.misfits import tidy, try_cast
from headrace.rows.numbers import by_arrow

from ..expressions import Reference, call, convert
from ..sql.arrow import from_arrow, to_arrow
from ..sql.expressions import to_sql
from ..types import STRING, TIMESTAMP, Type
from .engine import Engine


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: Type
    formats: tuple[str, ...] = ()
    """How its text is spelled. The first that fits is used."""
    locale: str | None = None


def type_of(field: pa.Field) -> Type:
    is_time = traits(field).kind in ("datetime", "datetimeoffset")
    return TIMESTAMP if is_time else from_arrow(field.type)


def in_own_type(values: pa.Array, field: pa.Field) -> pa.Array:
    """In the data flow type that is nearest to their own."""
    target = pa.field(field.name, to_arrow(type_of(field)))
    if values.type == target.type:
        return values
    if pa.types.is_integer(values.type):
        return values.cast(target.type)
    if pa.types.is_nested(values.type):  # Nanoseconds may go, as they do outside a structure.
        return pc.cast(values, options=pc.CastOptions(target.type, allow_time_truncate=True))
    return fitted_values(values, field, target)


def cast(engine: Engine, arrays: Sequence[pa.Array], columns: Sequence[Column]) -> list[pa.Array]:
    results = list(map(_quickly, arrays, columns, strict=True))
    if left := [index for index, result in enumerate(results) if result is None]:
        batch = pa.record_batch({f"c{n}": arrays[n] for n in left})
        select = ", ".join(_sql(f"c{n}", from_arrow(arrays[n].type), columns[n]) for n in left)
        for index, values in zip(left, engine.over(batch, select).columns, strict=True):
            results[index] = values.cast(to_arrow(columns[index].type))
    return results


def misfits(before: pa.Array, after: pa.Array) -> int:
    """How many values became null. Blank text was no value to begin with."""
    if after.null_count == before.null_count:
        return 0
    given = tidy(before) if before.type == pa.string() else before
    return max(int(after.null_count - given.null_count), 0)


def _quickly(values: pa.Array, column: Column) -> pa.Array | None:
    """Clean values need no SQL. None leaves them to it."""
    kind = to_arrow(column.type)
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if column.type.is_integral and is_number(values.type):
        return try_cast(values, kind)
    if column.formats or values.type != to_arrow(STRING):
        return None
    if column.type.is_number:
        return by_arrow(values, kind)
    if column.type == TIMESTAMP:
        times = try_cast(values, pa.timestamp("ms"))
        return None if times is None else times.cast(kind)
    return try_cast(values, kind) if column.type.name in ("date", "boolean") else None


@lru_cache(maxsize=1024)
def _sql(name: str, given: Type, column: Column) -> str:
    value = Reference(given, name)
    formats = column.formats if given == STRING else ()
    attempts = [convert(value, column.type, format, column.locale) for format in formats or (None,)]
    return to_sql(call("coalesce", *attempts) if len(attempts) > 1 else attempts[0])

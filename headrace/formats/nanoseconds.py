"""ORC's timestamps and Parquet's INT96, which hold both nanoseconds and any year.

Arrow's hold one or the other, so a first look at a file's timestamps chooses each column's type.
"""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from headrace.rows.columns import Traits, with_traits
from headrace.rows.nested import leaves, rows_where
from headrace.rows.texts import concat

from .base import Rows
from .validity import bad_value

type Read = Callable[[str, list[str]], Iterator[pa.RecordBatch]]
"""Gives the named columns, in batches of the same lengths for either unit, "us" or "ns".

Nanoseconds wrap round outside the years 1677 to 2262.
"""

_THOUSAND = pa.scalar(1000, pa.int64())
_NEAR = 2**63 // 1000 - 1
"""In microseconds from 1970, as far as nanoseconds reach."""
_BOTH = (
    "a nested column can't hold both nanoseconds and a year outside 1678 to 2261. "
    "Have it written in microseconds"
)


def exact_rows(rows: Rows, nanoseconds: pa.Schema, read: Read, path: str) -> Rows:
    """`rows` are in microseconds, and `nanoseconds` has the columns that may hold more digits."""
    timed = nanoseconds.names
    pieces = (values for batch in read("ns", timed) for values in batch.columns)
    if not any(rows_where(values, _has_nanoseconds) for values in pieces):
        return rows
    fine, far, done = set(), set(), 0
    for micros, nanos in zip(read("us", timed), read("ns", timed), strict=True):
        for name in timed:
            if _differ(micros[name], nanos[name]):
                fine.add(name)
            if far_rows := rows_where(micros[name], _is_far):
                far.add(name)
            if name in fine & far and pa.types.is_nested(micros[name].type):
                raise bad_value(path, done + (far_rows or [0])[0], name, _BOTH)
        done += micros.num_rows
    if not fine:
        return rows
    names = [name for name in timed if name in fine]
    schema = pa.schema(
        _exact_column(nanoseconds.field(c.name), c.name in far) if c.name in fine else c
        for c in rows.schema
    )

    def batches() -> Iterator[pa.RecordBatch]:
        for micros, nanos in zip(rows.batches, read("ns", names), strict=True):
            exact = {n: _as_text(micros[n], nanos[n]) if n in far else nanos[n] for n in names}
            columns = map(exact.get, schema.names, micros.columns, strict=True)
            yield pa.RecordBatch.from_arrays(list(columns), schema=schema)

    return Rows(schema, batches())


def _exact_column(column: pa.Field, far: bool) -> pa.Field:
    if not far:
        return with_traits(column, Traits(int96=True))
    kind = Traits(kind="datetimeoffset" if column.type.tz else "datetime")
    return with_traits(column.with_type(pa.string()), kind)


def _has_nanoseconds(values: pa.Array) -> pa.Array | None:
    """Also true of most values that have wrapped round."""
    if not pa.types.is_timestamp(values.type) or values.type.unit != "ns":
        return None
    ticks = values.view(pa.int64())
    return pc.not_equal(pc.multiply(pc.divide(ticks, _THOUSAND), _THOUSAND), ticks)


def _is_far(values: pa.Array) -> pa.Array | None:
    if not pa.types.is_timestamp(values.type):
        return None
    return pc.greater(pc.abs(values.view(pa.int64())), _NEAR)


def _differ(micros: pa.Array, nanos: pa.Array) -> bool:
    pairs = zip(leaves(micros), leaves(nanos), strict=True)
    rests = (_rest(a, b) for (a, _), (b, _) in pairs if a.type != b.type)
    return any(rest.cast(pa.bool_()).true_count for rest in rests)


def _rest(micros: pa.Array, nanos: pa.Array) -> pa.Array:
    """The nanoseconds after each microsecond. The product wraps round just as `nanos` did."""
    return pc.subtract(nanos.view(pa.int64()), pc.multiply(micros.view(pa.int64()), _THOUSAND))


def _as_text(micros: pa.Array, nanos: pa.Array) -> pa.Array:
    text = pc.replace_substring(micros.view(pa.timestamp("us")).cast(pa.string()), " ", "T")
    rest = pc.ascii_lpad(_rest(micros, nanos).cast(pa.string()), 3, "0")
    rest = pc.replace_substring_regex(rest, "^(.)00$", r"\1")
    return concat(text, rest, "+00:00" if micros.type.tz else "")

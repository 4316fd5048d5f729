"""Refuses the values in a typed file that their own type forbids, which libraries pass on."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from headrace.rows.nested import rows_where
from headrace.rows.texts import TICKS_PER_SECOND, is_text, joined

from .base import FormatError

NOT_UTF8 = "the text isn't valid UTF-8. Have it written again in UTF-8, or as binary"
_FARTHEST_DAY = 11_000_000
"""From 1970. Arrow can't spell a year past 32767."""


def checked(batches: Iterable[pa.RecordBatch], path: str) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in batches:
        for name, values in zip(batch.schema.names, batch.columns, strict=True):
            if rows_where(values, _invalid):
                for test, reason in _REASONS.items():
                    if rows := rows_where(values, test):
                        raise bad_value(path, done + rows[0], name, reason)
        done += batch.num_rows
        yield batch


def bad_value(path: str, index: int, column: str, reason: str) -> FormatError:
    return FormatError(f"{path}, row {index + 1}, column '{column}': {reason}.")


def _invalid(values: pa.Array) -> pa.Array | None:
    return _bad_text(values) if is_text(values.type) else _out_of_range(values)


def _bad_text(values: pa.Array) -> pa.Array | None:
    is_ascii = values.type == pa.string() and joined(values).isascii()
    return _failing(values) if is_text(values.type) and not is_ascii else None


def _out_of_range(values: pa.Array) -> pa.Array | None:
    kind = values.type
    if pa.types.is_decimal(kind) or pa.types.is_time(kind):
        return _failing(values)
    if kind == pa.date32():
        ticks, limit = values.view(pa.int32()), _FARTHEST_DAY
    elif pa.types.is_timestamp(kind) and kind.unit != "ns":
        ticks, limit = values.view(pa.int64()), _FARTHEST_DAY * 86_400 * TICKS_PER_SECOND[kind.unit]
    else:
        return None
    if all(abs(end or 0) <= limit for end in pc.min_max(ticks).as_py().values()):
        return None
    return pc.or_(pc.greater(ticks, limit), pc.less(ticks, -limit))


def _failing(values: pa.Array) -> pa.Array | None:
    if _is_valid(values):
        return None
    return pa.array([not _is_valid(values.slice(row, 1)) for row in range(len(values))])


def _is_valid(values: pa.Array) -> bool:
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


_REASONS = {_bad_text: NOT_UTF8, _out_of_range: "the value is outside the range of its type"}

"""An ORC file as batches. A damaged one can crash the library, so this runs `apart`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from functools import cached_property
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import orc

from headrace.errors import Unsupported
from headrace.extras import require
from headrace.rows.names import check_column_count

from ..base import SPARK_VERSION, FormatError, Rows
from ..nanoseconds import exact_rows
from ..validity import checked

_BATCH_BYTES = 4 * 1024 * 1024
_FIRST_ROWS, _FIRST_VALUES = 64, 100_000
_HELD_BYTES = 1024 * 1024
_SPARK_TYPE = b"spark.sql.catalyst.type"
# In days from 1970: 15 October 1582, and 1 March of the Julian year 0.
_GREGORIAN_START, _JULIAN_START = -141_427, -719_470
_DAY = 86_400 * 10**6


def schema_and_batches(stream: BinaryIO, path: str) -> Iterator[pa.Schema | pa.RecordBatch]:
    with _explained(path):
        file = _File(stream)
        check_column_count(len(schema := file.schema("us")), path)
        rows = Rows(schema, checked(file.batches("us", schema.names), path))
        timed = [a for a, b in zip(file.schema("ns"), schema, strict=True) if a.type != b.type]
        if timed and SPARK_VERSION not in file.source.metadata:
            rows = exact_rows(rows, pa.schema(timed), file.batches, path)
        yield rows.schema
        julian = _julian_columns(file.source)
        for batch in rows.batches:
            for index in julian:
                batch = batch.set_column(index, schema.field(index), _from_julian(batch[index]))
            yield batch


class _File:
    def __init__(self, stream: BinaryIO) -> None:
        if stream.seek(0, io.SEEK_END) <= _HELD_BYTES:  # Each read is a call to another process.
            stream.seek(0)
            stream = io.BytesIO(stream.read())
        self._stream, self.source = stream, orc.ORCFile(stream)

    def schema(self, unit: str) -> pa.Schema:
        return pa.schema(_as_read(column, unit) for column in self.source.schema)

    @cached_property
    def _batch_rows(self) -> int:
        if self.source.nrows > _FIRST_ROWS:
            with _unless_far():
                sample = next(self.source.iter_batches(_FIRST_ROWS))
                return min(max(_BATCH_BYTES * len(sample) // max(sample.nbytes, 1), 16), 32_768)
        return max(_FIRST_ROWS, _FIRST_VALUES // max(len(self.source.schema), 1))

    def batches(self, unit: str, names: list[str]) -> Iterator[pa.RecordBatch]:
        whole, wanted, done = self.schema(unit), set(names), 0
        indexes = [index for index, name in enumerate(whole.names) if name in wanted]
        schema = pa.schema(map(whole.field, indexes))
        with _unless_far():
            for batch in self.source.iter_batches(self._batch_rows, columns=indexes):
                done += batch.num_rows
                yield batch if batch.schema == schema else _in_microseconds(batch, schema)
            return
        for batch in self._with_far_dates(unit, indexes, schema):
            if done < batch.num_rows:
                yield batch.slice(done)
            done = max(done - batch.num_rows, 0)

    def _with_far_dates(
        self, unit: str, indexes: list[int], schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        """Arrow reads ORC's timestamps only as nanoseconds, which span the years 1677 to 2262."""
        require("orc", "pyorc")
        import pyorc

        step = 1000 if unit == "us" else 1

        class Ticks(pyorc.converters.TimestampConverter):  # type: ignore[misc]
            @staticmethod
            def from_orc(seconds: int, nanoseconds: int, zone: tzinfo) -> int:
                return ((seconds * 10**9 + nanoseconds) // step + 2**63) % 2**64 - 2**63

        micros, nanos, whole = self.schema("us").types, self.schema("ns").types, self.schema(unit)
        timed = [index for index in indexes if micros[index] != nanos[index]]
        others = [index for index in indexes if index not in timed]
        kinds = (pyorc.TypeKind.TIMESTAMP, pyorc.TypeKind.TIMESTAMP_INSTANT)
        converters, row = dict.fromkeys(kinds, Ticks), pa.struct(map(whole.field, timed))
        try:
            reader = pyorc.Reader(self._stream, column_indices=timed, converters=converters)
            for batch in self.source.iter_batches(self._batch_rows, columns=others):
                moments = pa.array(list(islice(reader, batch.num_rows)), row).flatten()
                columns = dict(zip(others + timed, batch.columns + moments, strict=True))
                yield pa.RecordBatch.from_arrays([columns[n] for n in indexes], schema=schema)
        except pyorc.ParseError as error:
            raise ValueError(error) from None


@contextmanager
def _unless_far() -> Iterator[None]:
    """Ends quietly at a timestamp that Arrow can't read."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if "out of range for nanosecond" not in str(error):
            raise


def _in_microseconds(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Rounded down, where Arrow's cast would round a time before 1970 up."""
    for index, kind in enumerate(batch.schema.types):
        narrows = pa.types.is_timestamp(kind) and kind != schema.field(index).type
        if narrows and (pc.min(batch[index].view(pa.int64())).as_py() or 0) < 0:
            floored = pc.floor_temporal(batch[index], unit="microsecond")
            batch = batch.set_column(index, batch.schema.field(index), floored)
    return batch.cast(schema, safe=False)


def _as_read(column: pa.Field, unit: str) -> pa.Field:
    kind = column.type
    if pa.types.is_timestamp(kind):
        kind = pa.timestamp(unit, kind.tz)
    elif (column.metadata or {}).get(_SPARK_TYPE) == b"timestamp_ntz":
        kind = pa.timestamp("us")  # Stored as a plain integer.
    elif pa.types.is_map(kind):
        kind = pa.map_(_as_read(kind.key_field, unit), _as_read(kind.item_field, unit))
    elif pa.types.is_list(kind):
        kind = pa.list_(_as_read(kind.value_field, unit))
    elif pa.types.is_struct(kind):
        kind = pa.struct(_as_read(member, unit) for member in kind)
    elif pa.types.is_union(kind):
        raise Unsupported(f"The ORC column '{column.name}' is a union, which isn't supported.")
    return column.with_type(kind).remove_metadata()


def _julian_columns(source: Any) -> list[int]:
    """Spark counts early days in the Julian calendar, so its 0001-01-01 would read 0000-12-30."""
    kinds = source.schema.types if SPARK_VERSION in source.metadata else []
    return [index for index, kind in enumerate(kinds) if pa.types.is_temporal(kind)]


def _from_julian(values: pa.Array) -> pa.Array:
    is_date = pa.types.is_date(values.type)
    ticks, day = (values.view(pa.int32()), 1) if is_date else (values.view(pa.int64()), _DAY)
    if not (early := pc.less(ticks, _GREGORIAN_START * day)).true_count:
        return values
    centuries = pc.divide(pc.subtract(ticks, _JULIAN_START * day), 36_525 * day)
    lag = pc.subtract(pc.subtract(centuries, pc.divide(centuries, 4)), 2)
    moved = pc.if_else(early, pc.subtract(ticks, pc.multiply(lag, day)), ticks)
    return moved.cast(ticks.type).view(values.type)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, RuntimeError) as error:
        raise FormatError(f"{path} can't be read as ORC: {error}") from None

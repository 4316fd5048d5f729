"""Batches as an ORC file."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import orc

from headrace.errors import Unsupported
from headrace.rows.misfits import Misfits
from headrace.rows.nested import rows_where
from headrace.rows.texts import TICKS_PER_SECOND

from ..storable import storable_schema, stored

MAX_COLUMNS = 2_000
"""The library takes half a megabyte for each."""
_STRIPE_BYTES = 32 * 1024 * 1024
_EARLY = (
    "has a time before 1970 with a fraction of a second, which can't be written to ORC so that "
    "Spark and Hive read it. Map the column to String, or write Parquet"
)


def write(
    stream: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch], codec: str
) -> None:
    if codec == "lzo":
        raise Unsupported("ORC can't be written with lzo. Choose snappy or zlib, as in ADF.")
    if len(schema) > MAX_COLUMNS:
        raise Unsupported(
            f"ORC can't be written with more columns than the limit of {MAX_COLUMNS:,}, and these "
            f"rows have {len(schema):,}. Write Parquet, or map fewer."
        )
    schema = storable_schema(schema, _has)
    codec = "uncompressed" if codec == "none" else codec
    with orc.ORCWriter(stream, compression=codec, stripe_size=_STRIPE_BYTES) as writer:
        writer.write(schema.empty_table())
        for batch in batches:
            batch = stored(batch, schema)
            for name, values in zip(schema.names, batch.columns, strict=True):
                if rows_where(values, _has_early_fraction):
                    raise Unsupported(f"The column '{name}' {_EARLY}.")
            writer.write(pa.Table.from_batches([batch]))


def _has(kind: pa.DataType) -> bool:
    types = pa.types
    families = (types.is_signed_integer, types.is_timestamp, types.is_map)
    plain = (pa.bool_(), pa.float32(), pa.float64(), pa.string(), pa.binary(), pa.date32())
    decimal = types.is_decimal128(kind) and 0 <= kind.scale <= kind.precision
    return decimal or kind in plain or any(test(kind) for test in families)


def refuse_early_fractions(values: pa.Array) -> None:
    """Arrow writes them with negative nanoseconds, and ORC's Java reader then fails the file."""
    if rows := rows_where(values, _has_early_fraction):
        raise Misfits(dict.fromkeys(rows, _EARLY))


def _has_early_fraction(values: pa.Array) -> pa.Array | None:
    if not pa.types.is_timestamp(values.type):
        return None
    ticks, second = values.view(pa.int64()), TICKS_PER_SECOND[values.type.unit]
    if (pc.min(ticks).as_py() or 0) >= 0:
        return None
    return pc.less(ticks, pc.multiply(pc.divide(ticks, second), second))

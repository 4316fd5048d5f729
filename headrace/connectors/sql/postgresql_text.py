"""Between Arrow and the text in which PostgreSQL sends and takes values."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from headrace.rows.texts import joined

from .dialects import postgresql
from .types import as_type, result_field, type_of, unreadable
from .wire import Rows

LEAD = b"-\n"
"""Starts every chunk of CSV, or a first value that begins with U+FEFF would lose it."""
# COPY takes a quote as it is, but Arrow won't write one unquoted.
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r", '"': r"\042"}


def rows(description: psycopg.pq.abc.PGresult, chunks: Iterator[list[pa.Array]]) -> Rows:
    """Typed rows from chunks of text columns."""
    first = next(chunks, None)
    fields, readers = [], []
    for index in range(description.nfields):
        known = psycopg.postgres.types.get(oid := description.ftype(index))
        declared = known.name if known and known.oid == oid else "text"
        name = (description.fname(index) or b"").decode()
        read = _READERS.get(declared, _as_it_is)
        column = postgresql.column(name, declared, description.fmod(index))
        sample = first[index] if first else pa.array([], pa.string())
        fields.append(result_field(column, partial(read, sample)))
        readers.append(read)
    schema = pa.schema(fields)
    batches = (
        pa.record_batch(list(map(_typed, chunk, readers, schema, strict=True)), schema=schema)
        for chunk in chain([first] if first else [], chunks)
    )
    return Rows(schema, batches)


def split(chunk: bytearray, width: int) -> list[pa.Array]:
    """The text columns of COPY's CSV, read as one block so that no value straddles two."""
    names = [str(index) for index in range(width)]
    table = csv.read_csv(
        pa.py_buffer(chunk),
        csv.ReadOptions(
            use_threads=False, block_size=len(chunk) + 1, skip_rows=1, column_names=names
        ),
        csv.ParseOptions(ignore_empty_lines=False),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return [column.chunk(0) for column in table.combine_chunks().columns]


def encode(batch: pa.RecordBatch) -> memoryview:
    """Rows in COPY's text format, which the server reads much faster than CSV."""
    columns = [_escaped(batch[i], type_of(column)) for i, column in enumerate(batch.schema)]
    options = csv.WriteOptions(
        include_header=False, delimiter="\t", quoting_style="none", null_string="\\N"
    )
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.record_batch(columns, batch.schema.names), sink, options)
    return memoryview(sink.getvalue()).cast("B")


def _escaped(values: pa.Array, kind: str) -> pa.Array:
    if kind == "binary":
        return _each(lambda value: "\\\\x" + value.hex(), values, pa.string())
    if kind == "text":
        values = values.cast(pa.string())
        whole = joined(values)
        for special, escape in _ESCAPES.items():
            if special.encode() in whole:
                values = pc.replace_substring(values, special, escape)
    return values


def _typed(values: pa.Array, read: Callable[[pa.Array], pa.Array], column: pa.Field) -> pa.Array:
    try:
        return as_type(read(values), column.type)
    except ValueError as error:
        raise unreadable(column, error) from None


def _each(convert: Callable[[Any], object], values: pa.Array, result: pa.DataType) -> pa.Array:
    return pa.array([None if v is None else convert(v) for v in values.to_pylist()], result)


def _as_it_is(values: pa.Array) -> pa.Array:
    return values


def _instants(values: pa.Array) -> pa.Array:
    instant = pa.timestamp("us", "UTC")
    try:
        return values.cast(instant)
    except pa.ArrowInvalid:
        # Before standard time, a zone's offset has seconds, which Arrow doesn't read.
        return _each(datetime.fromisoformat, values, instant)


_READERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "bool": lambda values: pc.starts_with(values, "t"),
    "bytea": lambda values: _each(lambda text: bytes.fromhex(text[2:]), values, pa.binary()),
    "money": lambda values: pc.replace_substring_regex(values, "[$,]", ""),
    "timestamptz": _instants,
}

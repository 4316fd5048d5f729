"""Avro records as batches."""

import io
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import pyarrow as pa
from fastavro import parse_schema, schemaless_reader
from fastavro.schema import SchemaParseException

from headrace.rows.columns import Traits, with_traits
from headrace.rows.json_rows import ENCODER
from headrace.rows.names import check_column_count

from ..base import FormatError, Reading, Rows
from ..validity import NOT_UTF8, bad_value, checked
from .container import Block, read_container, start_container
from .types import MOMENTS, PRIMITIVES, branches, counted, is_flat, with_counts

_BATCH_BYTES = 2 * 1024 * 1024
_BATCH_ROWS = 32_768
_DAMAGE = (
    *(ValueError, LookupError, TypeError, ArithmeticError, MemoryError, RecursionError, OSError),
    *(SchemaParseException, zlib.error, lzma.LZMAError, pa.ArrowException),
)
_WIDENED = {("int", "long"): pa.int64(), ("double", "float"): pa.float64()}


def read(file: Reading) -> Rows:
    stream = io.BufferedReader(cast(Any, file.stream), 256 * 1024)
    file.cleanup.callback(stream.detach)
    with _explained(file.path):
        record, blocks = read_container(stream)
        if not isinstance(record, dict) or record["type"] != "record":
            # A record of one field is stored just as that field is.
            record = {"type": "record", "name": "_", "fields": [{"name": "value", "type": record}]}
        types = _Types(record)
        schema, plain = types.schema, with_counts(record)
        flat, parsed = is_flat(plain), parse_schema(plain)

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        with _explained(file.path):
            for block in _joined(blocks):
                try:
                    if flat:
                        yield _by_polars(block, plain, schema)
                    else:
                        yield _by_fastavro(block, parsed, types.row)
                except ValueError:
                    if found := _first_bad_text(block, parsed):
                        raise bad_value(file.path, done + found[0], found[1], NOT_UTF8) from None
                    raise
                done += block.rows

    check_column_count(len(schema), file.path)
    return Rows(schema, checked((batch.cast(schema) for batch in batches()), file.path))


def _first_bad_text(block: Block, record: Any) -> tuple[int, str] | None:
    """The row and column of the first text that isn't UTF-8."""
    data = io.BytesIO(block.data)
    for row in range(block.rows):
        found: Any = schemaless_reader(data, record, handle_unicode_errors="surrogateescape")
        for name, value in found.items():
            if re.search("[\udc80-\udcff]", json.dumps(value, ensure_ascii=False, default=repr)):
                return row, name
    return None


def _joined(blocks: Iterator[Block]) -> Iterator[Block]:
    rows, data = 0, bytearray()
    for block in blocks:
        rows += block.rows
        data += block.data
        if len(data) >= _BATCH_BYTES or rows >= _BATCH_ROWS:
            yield Block(rows, bytes(data))
            rows, data = 0, bytearray()
    if rows:
        yield Block(rows, bytes(data))


def _by_polars(block: Block, record: Any, schema: pa.Schema) -> pa.RecordBatch:
    import polars as pl

    container = io.BytesIO()
    start_container(container, record)(block)
    container.seek(0)
    try:
        table = pl.read_avro(container).to_arrow()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(error) from None
    pairs = zip(table.columns, schema.types, strict=True)
    arrays = [values.combine_chunks().cast(counted(kind)).view(kind) for values, kind in pairs]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _by_fastavro(block: Block, record: Any, row: _Type) -> pa.RecordBatch:
    data = io.BytesIO(block.data)
    records = [schemaless_reader(data, record) for _ in range(block.rows)]
    if data.read(1):
        raise ValueError("a block holds more than its rows")
    adapted = list(map(row.adapt, records)) if row.adapt else records
    return pa.RecordBatch.from_struct_array(pa.array(adapted, row.arrow))


@dataclass(frozen=True, slots=True)
class _Type:
    arrow: pa.DataType
    adapt: Callable[[Any], Any] | None = None
    """Makes a value, or null, into one that Arrow takes."""


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    text = ENCODER.encode(value).decode()
    return text[1:-1] if text.startswith('"') else text


_TEXT = _Type(pa.string(), _as_text)
"""For what Arrow has no column for: a choice of types, or a record that holds itself."""


class _Types:
    def __init__(self, record: Any) -> None:
        self._defined: dict[str, Any] = {}
        self._known: dict[str, _Type] = {}
        parsed = cast(dict[str, Any], parse_schema(record, self._defined))
        self.row = self._of(parsed)
        self.schema = pa.schema(
            with_traits(column, Traits(kind="guid")) if _is_guid(field["type"]) else column
            for column, field in zip(self.row.arrow, parsed["fields"], strict=True)
        )

    def _of(self, schema: Any) -> _Type:
        if isinstance(schema, list):
            if len(options := branches(schema)) == 1:
                return self._of(options[0])
            widened = _WIDENED.get(cast(Any, tuple(sorted(map(str, options)))))
            return _Type(widened) if widened else _TEXT
        if schema == "null":
            return _TEXT
        if isinstance(schema, str):
            if schema in PRIMITIVES:
                return _Type(PRIMITIVES[schema])
            return self._known.get(schema) or self._of(self._defined[schema])
        return self._complex(schema)

    def _complex(self, schema: dict[str, Any]) -> _Type:
        kind, logical = schema["type"], schema.get("logicalType", "")
        if kind in ("record", "error"):
            self._known[schema["name"]] = _TEXT
            self._known[schema["name"]] = record = self._record(schema["fields"])
            return record
        if kind == "array":
            item = self._of(schema["items"])
            return _Type(pa.list_(item.arrow), item.adapt and partial(_each_item, item.adapt))
        if kind == "map":
            item = self._of(schema["values"])
            adapt = item.adapt and partial(_each_value, item.adapt)
            return _Type(pa.map_(pa.string(), item.arrow), adapt)
        if logical == "decimal" and kind in ("bytes", "fixed"):
            precision, scale = schema["precision"], schema.get("scale", 0)
            decimal = pa.decimal128 if precision <= 38 else pa.decimal256
            return _Type(decimal(precision, scale)) if precision <= 76 else _TEXT
        if (kind, logical) in MOMENTS:
            return _Type(MOMENTS[kind, logical])
        return self._of({"enum": "string", "fixed": "bytes"}.get(kind, kind))

    def _record(self, fields: list[Any]) -> _Type:
        members = {field["name"]: self._of(field["type"]) for field in fields}
        adapters = {name: member.adapt for name, member in members.items() if member.adapt}

        def adapt(record: Any) -> Any:
            return record and record | {name: each(record[name]) for name, each in adapters.items()}

        arrow = pa.struct((name, member.arrow) for name, member in members.items())
        return _Type(arrow, adapt if adapters else None)


def _each_item(adapt: Callable[[Any], Any], items: Any) -> Any:
    return items and list(map(adapt, items))


def _each_value(adapt: Callable[[Any], Any], pairs: Any) -> Any:
    return pairs and {key: adapt(value) for key, value in pairs.items()}


def _is_guid(schema: Any) -> bool:
    return branches(schema) == [{"type": "string", "logicalType": "uuid"}]


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise FormatError(f"{path} can't be read as Avro: it ends too soon.") from None
    except _DAMAGE as error:
        raise FormatError(f"{path} can't be read as Avro: {error}.") from None

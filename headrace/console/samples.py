"""The first rows of anything, as text, because a browser would round big numbers."""

from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING

from headrace.runs.records import Record

if TYPE_CHECKING:
    import pyarrow as pa

ROWS_SHOWN = 100
_LONGEST_CELL = 2000


class Column(Record, frozen=True):
    name: str
    type: str
    path: list[str] = []
    """The keys that lead to it in a JSON document."""


class Sample(Record, kw_only=True, frozen=True):
    columns: list[Column] = []
    rows: list[list[str | None]] = []
    more: bool = False
    warnings: list[str] = []
    """What a run would say of these rows."""


def sample(schema: pa.Schema, batches: Iterable[pa.RecordBatch], most: int = ROWS_SHOWN) -> Sample:
    from headrace.rows.json_rows import to_values

    rows: list[list[str | None]] = []
    for batch in batches:
        wanted = batch.slice(0, most + 1 - len(rows))
        values = (to_values(column, Decimal) for column in wanted.columns)
        rows += (list(map(cell, row)) for row in zip(*values, strict=True))
        if len(rows) > most:
            break
    return Sample(columns=columns_of(schema), rows=rows[:most], more=len(rows) > most)


def columns_of(schema: pa.Schema) -> list[Column]:
    from headrace.rows.adf_types import type_name

    return [Column(field.name, type_name(field)) for field in schema]


def cell(value: object) -> str | None:
    from headrace.rows.json_rows import ENCODER, digits

    if value is None:
        return None
    if isinstance(value, Decimal):
        value = digits(value)
    text = value if isinstance(value, str) else ENCODER.encode(value).decode()
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"

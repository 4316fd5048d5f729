"""What a column is beyond its Arrow type, kept in the Arrow field's metadata."""

from typing import Literal, cast

import msgspec
import pyarrow as pa

TextKind = Literal["datetime", "datetimeoffset", "time", "guid"]
_KEY = b"headrace"


class Traits(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: TextKind | None = None
    """Marks a string column that stands for a type which Arrow can't hold whole. Its values read
    `9999-12-31T23:59:59.1234567`, the same with `+02:00`, `23:59:59.1234567`, or a GUID."""
    max_length: int | None = None
    """The most characters, or bytes of binary, that a table's column takes."""
    range: tuple[str, str] | None = None
    """The least and greatest value that a table's column takes, where its Arrow type holds more."""
    generated: bool = False
    """The database always fills it: an identity, computed or row version column."""
    has_default: bool = False
    numbers: bool = False
    """Text whose numbers are spelled one way in every culture, as a spreadsheet's cells are."""
    int96: bool = False
    """Nanoseconds that Parquet is to store as INT96, as ADF does. Spark reads no other kind."""


def traits(column: pa.Field) -> Traits:
    stored = (column.metadata or {}).get(_KEY)
    return msgspec.json.decode(stored, type=Traits) if stored else Traits()


def with_traits(column: pa.Field, marks: Traits) -> pa.Field:
    return cast(pa.Field, column.with_metadata({_KEY: msgspec.json.encode(marks)}))

"""The types that Headrace tells apart in SQL, and the Arrow column that holds each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast, get_args

import pyarrow as pa
import pyarrow.compute as pc

from headrace.errors import HeadraceError
from headrace.rows.columns import TextKind, Traits, traits, with_traits
from headrace.rows.misfits import Misfits, Style
from headrace.rows.numbers import to_number

_ARROW = {
    "boolean": pa.bool_(),
    "uint8": pa.uint8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float32": pa.float32(),
    "float64": pa.float64(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "clock": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
}
_BY_ARROW = {arrow: name for name, arrow in _ARROW.items()} | {
    pa.int8(): "int16",
    pa.uint16(): "int32",
    pa.uint32(): "int64",
    pa.uint64(): "decimal",
    pa.float16(): "float32",
    pa.large_binary(): "binary",
    pa.binary_view(): "binary",
}
WIDER_NUMBERS = (pa.decimal128(38, 18), pa.decimal128(38, 28), pa.decimal256(76, 38), pa.string())


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    """A key of `_ARROW`, a `TextKind`, "decimal" or "text"."""
    size: int | None = None
    """A decimal's precision, or the most characters or bytes."""
    scale: int = 0
    nullable: bool = True
    generated: bool = False
    has_default: bool = False
    identity: bool = False
    key_position: int = 0
    range: tuple[str, str] | None = None

    def field(self) -> pa.Field:
        marks = Traits(
            kind=cast(TextKind, self.type) if self.type in get_args(TextKind) else None,
            max_length=self.size if self.type in ("text", "binary") else None,
            range=self.range,
            generated=self.generated,
            has_default=self.has_default,
        )
        plain = pa.field(self.name, self._arrow_type(), self.nullable)
        return plain if marks == Traits() else with_traits(plain, marks)

    def _arrow_type(self) -> pa.DataType:
        """A decimal of no fixed precision is text, which the server reads exactly."""
        if self.type == "decimal" and self.size and 0 <= self.scale <= self.size <= 76:
            return (pa.decimal128 if self.size <= 38 else pa.decimal256)(self.size, self.scale)
        return _ARROW.get(self.type, pa.string())


def type_of(column: pa.Field) -> str:
    arrow = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind := traits(column).kind:
        return kind
    if pa.types.is_timestamp(arrow):
        return "instant" if arrow.tz else "timestamp"
    families = {
        "decimal": pa.types.is_decimal,
        "date": pa.types.is_date,
        "clock": pa.types.is_time,
        "binary": pa.types.is_fixed_size_binary,
    }
    family = next((name for name, matches in families.items() if matches(arrow)), "text")
    return _BY_ARROW.get(arrow, family)


def result_field(column: Column, first_rows: Callable[[], pa.Array]) -> pa.Field:
    """A result's column. Servers compute numbers with more digits than they declare, or declare
    none, so a decimal gets the first type that holds its first rows, given as text, exactly."""
    declared = column.field()
    if column.type != "decimal":
        return declared
    sample = first_rows()
    preferred = [declared.type] if pa.types.is_decimal(declared.type) else []
    return declared.with_type(next(t for t in (*preferred, *WIDER_NUMBERS) if fits(sample, t)))


def fits(values: pa.Array, arrow: pa.DataType) -> bool:
    try:
        as_type(values, arrow)
    except ValueError:
        return False
    return True


def as_type(values: pa.Array, arrow: pa.DataType) -> pa.Array:
    """Exact, or a ValueError. Arrow's cast reads no time of day, and lets large decimals wrap."""
    if values.type == arrow:
        return values
    if pa.types.is_decimal(arrow):
        try:
            return to_number(values.cast(pa.string()), arrow, Style())
        except Misfits as misfits:
            raise ValueError(f"{values[min(misfits.reasons)]} doesn't fit") from None
    if pa.types.is_time(arrow):
        values = pc.utf8_replace_slice(values, 0, 0, "1970-01-01 ").cast(pa.timestamp("us"))
    return values.cast(arrow)


def unreadable(column: pa.Field, cause: Exception) -> HeadraceError:
    return HeadraceError(
        f"The column '{column.name}' holds a value that can't be read as {column.type} ({cause}). "
        "Cast the column to another type in a query."
    )

"""Typed values as text, spelled as ADF spells them."""

from decimal import Decimal
from functools import lru_cache
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from .columns import traits
from .json_rows import ENCODER, to_values

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TEXT_TYPES = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view())}


@lru_cache(maxsize=256)
def literal(text: str | None) -> pa.Scalar:
    """Left to guess a scalar's type, Arrow takes 50 µs each time."""
    return pa.scalar(text, pa.string())


def is_text(kind: pa.DataType) -> bool:
    return kind.id in _TEXT_TYPES


def iso_text(values: pa.Array) -> pa.Array:
    """`2024-01-31T09:30:00.25`, with `Z` where the type has a zone. Also dates, times and spans."""
    kind = values.type
    if pa.types.is_duration(kind):
        ticks = values.cast(pa.int64()).to_pylist()
        return _strings(
            [None if n is None else span_text(n, TICKS_PER_SECOND[kind.unit]) for n in ticks]
        )
    if pa.types.is_interval(kind):
        return _strings([span and _interval(*span) for span in values.to_pylist()])
    if not pa.types.is_timestamp(kind):
        return _without_trailing_zeros(values.cast(pa.string()))
    text = _without_trailing_zeros(values.cast(pa.timestamp(kind.unit)).cast(pa.string()))
    text = pc.replace_substring(text, " ", "T")
    return concat(text, "Z") if kind.tz else text


def to_text(values: pa.Array, column: pa.Field) -> pa.Array:
    """As in a delimited file: `True`, `2024-01-31 09:30:00.2500000`, base64, and JSON if nested."""
    kind, types = values.type, pa.types
    if is_text(kind):
        return _spaced(values.cast(pa.string()), traits(column).kind)
    if types.is_dictionary(kind):
        return to_text(values.dictionary_decode(), column)
    if types.is_integer(kind) or types.is_null(kind):
        return values.cast(pa.string())
    if types.is_boolean(kind):
        return pc.if_else(values, literal("True"), literal("False"))
    if types.is_floating(kind) or types.is_decimal(kind):
        return _number_text(values)
    if types.is_timestamp(kind):
        text = values.cast(pa.timestamp(kind.unit)).cast(pa.string())
        if kind.unit == "ns":
            return pc.replace_substring_regex(text, "00$", "")
        return concat(text, {"s": ".0000000", "ms": "0000", "us": "0"}[kind.unit])
    if types.is_temporal(kind):
        return iso_text(values)
    return _strings([json_text(value) for value in to_values(values, Decimal)])


def json_text(value: object) -> str | None:
    """Text as it is, and any other JSON value as JSON."""
    if value is None or isinstance(value, str):
        return value
    return ENCODER.encode(value).decode()


def concat(*pieces: pa.Array | str) -> pa.Array:
    """Null wherever a piece is."""
    if len(pieces) == 1:
        return pieces[0]
    arguments: list[pa.Array | pa.Scalar] = []
    for is_literal, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        alike = list(run)
        arguments += [literal("".join(alike))] if is_literal else alike
    return pc.binary_join_element_wise(*arguments, literal(""))


def holds(text: pa.Array, piece: str) -> bool:
    """Whether any value holds the piece."""
    return piece.encode() in joined(text) and bool(pc.match_substring(text, piece).true_count)


def joined(text: pa.Array) -> bytes:
    """All of a string array's values, end to end, in UTF-8."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return b""
    bounds = memoryview(offsets).cast("B")[: 4 * (text.offset + len(text) + 1)].cast("i")
    return bytes(data[bounds[text.offset] : bounds[-1]].to_pybytes())


def _strings(values: list[str | None]) -> pa.Array:
    return pa.array(values, pa.string())


def _spaced(text: pa.Array, kind: str | None) -> pa.Array:
    if kind not in ("datetime", "datetimeoffset"):
        return text
    text = pc.replace_substring(text, "T", " ")
    return text if kind == "datetime" else pc.replace_substring_regex(text, "([+-].{5})$", r" \1")


def _without_trailing_zeros(text: pa.Array) -> pa.Array:
    if not holds(text, "."):
        return text
    return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")


def _number_text(values: pa.Array) -> pa.Array:
    text = values.cast(pa.string())
    is_decimal = pa.types.is_decimal(values.type)
    if not any(holds(text, letter) for letter in "Een"):
        return text
    odd = pc.match_substring_regex(text, "[Een]")
    respelled = [_plain(Decimal(item), is_decimal) for item in text.filter(odd).to_pylist()]
    return pc.replace_with_mask(text, odd, _strings([*respelled]))


def _plain(number: Decimal, always: bool) -> str:
    """Arrow turns to exponents sooner than .NET does."""
    return format(number, "f" if always or -5 < number.adjusted() < 15 else "E")


def span_text(ticks: int, per_second: int) -> str:
    seconds, fraction = divmod(abs(ticks), per_second)
    days, seconds = divmod(seconds, 86400)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    digits = f".{fraction * 10**9 // per_second:09}".rstrip("0").rstrip(".")
    return f"{'-' if ticks < 0 else ''}{f'{days}.' if days else ''}{clock}{digits}"


def _interval(months: int, days: int, nanoseconds: int) -> str:
    span = span_text(days * 86400 * 10**9 + nanoseconds, 10**9)
    return f"{months} months {span}" if months else span

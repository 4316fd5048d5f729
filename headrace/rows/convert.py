"""One column's values as another column's type. Whatever doesn't fit raises `Misfits`."""

import base64
import uuid
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from headrace.errors import Unsupported

from .columns import traits
from .misfits import Style, longest, one_by_one, refuse, tidy, try_cast
from .moments import formatted, to_duration, to_moment
from .numbers import to_number
from .texts import is_text, iso_text, to_text
from .times import format_times, parse_times

_GUID = "^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$"
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)


def is_plain_text(column: pa.Field) -> bool:
    return is_text(column.type) and traits(column).kind is None


def is_moment(column: pa.Field) -> bool:
    """A date, with or without a time."""
    dated = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    return dated or traits(column).kind in ("datetime", "datetimeoffset")


def is_time(column: pa.Field) -> bool:
    """A time of day, or a span."""
    kind = column.type
    return pa.types.is_time(kind) or pa.types.is_duration(kind) or traits(column).kind == "time"


def is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def convert(values: pa.Array, source: pa.Field, target: pa.Field, style: Style) -> pa.Array:
    marks = traits(target)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
        source = source.with_type(values.type)
    if values.null_count == len(values):
        values = pa.nulls(len(values), target.type)
    elif values.type != target.type or traits(source).kind != marks.kind:
        values = _retyped(values, source, target, style)
    if not target.nullable and values.null_count:
        refuse(values.is_null(), "is empty, and the column takes no nulls")
    if marks.max_length and longest(values) > marks.max_length:
        measure, unit = pc.binary_length, "bytes"
        if is_text(values.type):
            measure, unit = pc.utf8_length, "characters"
        too_long = pc.greater(measure(values), pa.scalar(marks.max_length, pa.int64()))
        refuse(too_long, f"is longer than the column's {marks.max_length} {unit}")
    if marks.range:
        least, greatest = pa.array(marks.range).cast(values.type)
        inside = pc.and_(pc.greater_equal(values, least), pc.less_equal(values, greatest))
        refuse(pc.invert(inside), "is outside the column's range, {} to {}".format(*marks.range))
    return values


def _retyped(values: pa.Array, source: pa.Field, target: pa.Field, style: Style) -> pa.Array:
    if is_plain_text(target):
        return _as_text(values, source, style).cast(target.type)
    if is_plain_text(source):
        text = values if values.type == pa.string() else values.cast(pa.string())
        return _from_text(text, target, style)
    if pa.types.is_nested(values.type) and pa.types.is_nested(target.type):
        return _nested(values, target.type)
    if _cast_is_exact(values.type, target.type):
        if (cast := try_cast(values, target.type)) is not None:
            return cast
    elif pa.types.is_boolean(values.type):
        values = values.cast(pa.int8())
    elif style.truncate and is_number(values.type) and pa.types.is_integer(target.type):
        values = pc.trunc(values) if not pa.types.is_integer(values.type) else values
    # Text is the one spelling that every type can be read from, with the same checks.
    text = values.cast(pa.string()) if traits(source).kind else to_text(values, source)
    if pa.types.is_time(target.type) and is_moment(source):
        refuse(text.is_valid(), "is a date, and the column takes only a time of day")
    return _from_text(text, target, replace(style, culture=None, format=None, doubts_points=False))


def _nested(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Arrow's cast drops the members that the type lacks, and rounds floats."""

    def exactly(piece: pa.Array) -> pa.Array | None:
        if (cast := try_cast(piece, kind)) is None:
            return None
        # Nothing is cast to the null type, and nothing was there to lose.
        back = try_cast(cast, _without_null_type(piece.type))
        same = back is not None and (back.equals(piece) or _json(back).equals(_json(piece)))
        return cast if same else None

    if (whole := exactly(values)) is not None:
        return whole
    rows = [exactly(values.take([row])) for row in range(len(values))]
    refuse(pa.array([row is None for row in rows]), f"doesn't fit the column's type, {kind}")
    return pa.concat_arrays(rows)


def _without_null_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct((member.name, _without_null_type(member.type)) for member in kind)
    if pa.types.is_list(kind):
        return pa.list_(_without_null_type(kind.value_type))
    return pa.string() if pa.types.is_null(kind) else kind


def _json(values: pa.Array) -> pa.Array:
    return to_text(values, pa.field("", values.type))


def _cast_is_exact(source: pa.DataType, target: pa.DataType) -> bool:
    """Whether Arrow's own cast either keeps the value or fails."""
    if pa.types.is_decimal(source) and pa.types.is_decimal(target):
        return bool(source.precision - source.scale <= target.precision - target.scale)
    if pa.types.is_timestamp(source) and pa.types.is_timestamp(target):
        return True
    alike = (pa.types.is_integer, is_binary)
    return any(test(source) and test(target) for test in alike)


def _as_text(values: pa.Array, source: pa.Field, style: Style) -> pa.Array:
    if style.boolean_as_number and pa.types.is_boolean(values.type):
        values = values.cast(pa.int8())
    text = to_text(values, source)
    if style.format and is_moment(source):
        return formatted(text, style)
    if style.iso:
        return iso_text(values)
    if style.format and is_time(source):
        return format_times(text, style)
    if style.culture and is_number(values.type):
        from headrace.expressions.cultures import find_culture

        return pc.replace_substring(text, ".", find_culture(style.culture).decimal_point)
    return text


def _from_text(text: pa.Array, target: pa.Field, style: Style) -> pa.Array:
    kind, marked = target.type, traits(target).kind
    if is_number(kind):
        return to_number(text, kind, style)
    if pa.types.is_boolean(kind):
        cast = try_cast(text, kind)
        return one_by_one(tidy(text), _boolean, kind) if cast is None else cast
    if marked == "guid":
        clean = not pc.match_substring_regex(text, _GUID).false_count
        return text if clean else one_by_one(tidy(text), _guid, kind)
    if style.format and is_time(target):
        text = parse_times(tidy(text), style)
    if pa.types.is_duration(kind):
        return to_duration(text, kind, style)
    if marked or (pa.types.is_temporal(kind) and not pa.types.is_interval(kind)):
        return to_moment(text, target, style)
    if is_binary(kind):
        return one_by_one(text, _bytes, kind)
    raise Unsupported(f"Converting values to {kind}, for column '{target.name}', isn't supported.")


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)


def _reader(read: Callable[[str], object], reason: str) -> Callable[[str], object]:
    def convert(text: str) -> object:
        try:
            return read(text)
        except KeyError, ValueError:
            raise ValueError(reason) from None

    return convert


_boolean = _reader(lambda text: _BOOLEANS[text.lower()], "isn't true or false")
_guid = _reader(lambda text: str(uuid.UUID(text)), "isn't a GUID")
_bytes = _reader(lambda text: base64.b64decode(text, validate=True), "isn't binary data in base64")

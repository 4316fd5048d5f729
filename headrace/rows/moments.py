"""Text to dates and times, and those to text in a .NET format."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from headrace.expressions import ExpressionError
from headrace.expressions.cultures import find_culture
from headrace.expressions.dates import Timestamp, format_timestamp, parse_timestamp
from headrace.expressions.dates.patterns import read_pattern
from headrace.expressions.dates.timestamp import DAY, SECOND

from .columns import traits
from .misfits import (
    SETTINGS,
    Ambiguous,
    Misfits,
    Style,
    one_by_one,
    piece_by_piece,
    refuse,
    tidy,
    try_cast,
)
from .texts import TICKS_PER_SECOND, concat, holds, literal, to_text
from .times import nanoseconds_of

_CUT = f"has more than the column holds. To drop the rest, set {SETTINGS}.allowDataTruncation"
_SET_ORDER = f"Set {SETTINGS}.culture, such as en-US or en-GB, or its dateTimeFormat"
_EPOCH = 719_162 * DAY
_UNITS = {10**3: "microsecond", 10**6: "millisecond", 10**9: "second", DAY * 100: "day"}
_ZERO, _FOUR, _TWELVE, _LAST_DAY = (pa.scalar(number, pa.int32()) for number in (0, 4, 12, 31))
_NUMERIC = (
    r"^(?P<a>\d{1,4})[-/.](?P<b>\d\d?)[-/.](?P<c>\d{1,4})(?:(?:T|,? +)(?P<hour>\d\d?):"
    r"(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?)?$"
)
_NUMERIC_FORMAT = (
    r"(yyyy([-/.])MM?\2dd?|(dd?)([-/.])MM?\4yyyy|MM?([-/.])dd?\5yyyy)"
    r"([ T](HH?:mm(:ss(\.[fF]+)?)?|hh?:mm(:ss)? tt))?"
)
_YEAR_LAST = r"^(?:\D*|.*\s)(?P<a>\d\d?)[-/. ]+(?P<b>\d\d?)[-/. ]+(?P<c>\d\d|\d{4})(?:[T\s,]|$)"
_MAYBE_YEAR_FIRST = r"^(\D*|.*\s)\d\d[-/. ]+(0?[1-9]|1[0-2])[-/. ]+(0?[1-9]|[12]\d|3[01])([T\s,]|$)"


def to_moment(text: pa.Array, target: pa.Field, style: Style) -> pa.Array:
    """A time with an offset is moved to UTC, unless the target keeps offsets."""
    try:
        return _to_moment(text, target, style)
    except Misfits:
        _refuse_both_orders(tidy(text), style)
        raise


def _to_moment(text: pa.Array, target: pa.Field, style: Style) -> pa.Array:
    kind = traits(target).kind
    if kind == "time" or pa.types.is_time(target.type):
        return _to_time(text, target, style)
    if not style.format and holds(text, "U"):  # As BigQuery writes a timestamp.
        text = pc.replace_substring_regex(text, r"(:\d\d(?:\.\d+)?) ?UTC\s*$", r"\1Z")
    if kind == "datetimeoffset":
        _learn_day_order(text := tidy(text), style)
        return _slowly(text, target, style)
    if not style.format and not kind and (done := try_cast(text, target.type)) is not None:
        return done
    text = tidy(text)
    if style.format or _from_iso(text) is None:
        _learn_day_order(text, style)

    def quickly(piece: pa.Array) -> pa.Array | None:
        stamps = None if style.format else _from_iso(piece)
        if stamps is None and (iso := _numeric_as_iso(piece, style)) is not None:
            stamps = _from_iso(iso)
        if stamps is None:
            return None
        if not kind:
            return _narrowed(stamps, target.type, style)
        return pc.binary_replace_slice(to_text(stamps, target), 10, 11, "T")

    return piece_by_piece(text, quickly, lambda piece: _slowly(piece, target, style))


def formatted(text: pa.Array, style: Style) -> pa.Array:
    """ISO text in the style's format."""

    def convert(value: str) -> str:
        moment = _parse(value, None, "en-US")
        return format_timestamp(moment, style.format or "o", style.culture or "en-US")

    return one_by_one(text, convert, pa.string())


def to_duration(text: pa.Array, kind: pa.DataType, style: Style) -> pa.Array:
    def convert(value: str) -> int:
        nanoseconds = nanoseconds_of(value)
        steps, rest = divmod(abs(nanoseconds), _step(kind))
        if rest and not _may_cut(kind, style):
            raise ValueError(_CUT)
        if steps >= 2**63:
            raise ValueError("is a longer span than the column holds")
        return steps if nanoseconds > 0 else -steps

    return one_by_one(tidy(text), convert, kind)


def _to_time(text: pa.Array, target: pa.Field, style: Style) -> pa.Array:
    text = tidy(text)
    refuse(pc.invert(pc.match_substring_regex(text, r"^\d\d?[: apAP]")), "isn't a time of day")
    dated, plain = concat("1970-01-01 ", text), Style(truncate=style.truncate)
    if traits(target).kind:
        stamps = to_moment(dated, pa.field("", pa.timestamp("ns")), plain)
        return pc.utf8_slice_codeunits(to_text(stamps, target), 11)
    return to_moment(dated, pa.field("", pa.timestamp(target.type.unit)), plain).cast(target.type)


def _from_iso(text: pa.Array) -> pa.Array | None:
    for unit in ("ns", "us"):
        for zone in (None, "UTC"):
            if (stamps := try_cast(text, pa.timestamp(unit, zone))) is not None:
                return stamps.cast(pa.timestamp(unit))
    return None


def _narrowed(stamps: pa.Array, kind: pa.DataType, style: Style) -> pa.Array | None:
    """None where something would be lost, which the slow way then explains."""
    if pa.types.is_timestamp(kind) and (exact := try_cast(stamps, kind)) is not None:
        return exact
    if (unit := _UNITS.get(_step(kind))) is None:
        return None
    floored = pc.floor_temporal(stamps, unit=unit)
    return try_cast(floored, kind) if _may_cut(kind, style) or floored.equals(stamps) else None


def _step(kind: pa.DataType) -> int:
    """In nanoseconds."""
    return DAY * 100 if pa.types.is_date(kind) else 10**9 // TICKS_PER_SECOND[kind.unit]


def _may_cut(kind: pa.DataType, style: Style) -> bool:
    return not pa.types.is_date(kind) if style.truncate is None else style.truncate


def _numeric_as_iso(text: pa.Array, style: Style) -> pa.Array | None:
    """The usual all-digit spellings, a column at a time. None if any value has another."""
    if style.format and not re.fullmatch(_NUMERIC_FORMAT, style.format):
        return None
    found = pc.extract_regex(text, _NUMERIC)
    if found.null_count > text.null_count:
        return None
    a, b, c, hour, minute, second, half = found.flatten()
    if not pc.not_equal(pc.binary_length(a), _FOUR).true_count:
        year, month, day = a, b, c
    elif (style.format or "").startswith("y") or pc.not_equal(
        pc.binary_length(c), _FOUR
    ).true_count:
        return None
    else:
        year, month, day = (c, b, a) if style.day_first else (c, a, b)
    hour = pc.ascii_lpad(hour, 2, "0")
    if (twelve := pc.not_equal(half, literal(""))).true_count:
        hours = hour.cast(pa.int32())
        if pc.and_(twelve, pc.greater(hours, _TWELVE)).true_count:
            return None
        hours = pc.if_else(pc.and_(twelve, pc.equal(hours, _TWELVE)), _ZERO, hours)
        afternoon = pc.equal(pc.ascii_lower(half), literal("pm"))
        hour = pc.if_else(afternoon, pc.add(hours, _TWELVE), hours).cast(pa.string())
    month, day, hour, minute, second = (
        pc.ascii_lpad(part, 2, "0") for part in (month, day, hour, minute, second)
    )
    return concat(year, "-", month, "-", day, "T", hour, ":", minute, ":", second)


def _learn_day_order(text: pa.Array, style: Style) -> None:
    """Never a guess: the definition says, or some date in the column can be read only one way."""
    if style.format or style.culture:
        pattern = style.format or find_culture(style.culture or "").patterns["d"]
        style.day_first = pattern.startswith("d")
    elif style.day_first is None:
        first, second, year = _fields(text)
        year_first = pc.match_substring_regex(text, _MAYBE_YEAR_FIRST)
        low, high = pc.min_element_wise(first, second), pc.max_element_wise(first, second)
        year_last = pc.and_(pc.and_(pc.greater(low, _ZERO), _is_month(low)), _is_day(high))
        if year_first.true_count and not pc.and_not(year_last, year_first).true_count:
            same = pc.and_(pc.equal(first, second), pc.equal(first, year))
            if (differ := pc.invert(same)).true_count:
                raise Ambiguous(differ, f"could start or end with the year. {_SET_ORDER}")
        days_first, days_second = _only_day(first, second), _only_day(second, first)
        if days_first.true_count or days_second.true_count:
            style.day_first = days_first.true_count >= days_second.true_count
        elif (differ := pc.not_equal(first, second)).true_count:
            raise Ambiguous(differ, f"could start with the day or the month. {_SET_ORDER}")


def _refuse_both_orders(text: pa.Array, style: Style) -> None:
    if style.format or style.culture or style.day_first is None:
        return
    first, second, _ = _fields(text)
    others = _only_day(second, first) if style.day_first else _only_day(first, second)
    if others.true_count:
        own, usual = ("month", "day") if style.day_first else ("day", "month")
        raise Ambiguous(
            others,
            f"has the {own} first, and other dates in the column have the {usual} first. "
            "With both orders in one column, no date in it is certain. Correct the source",
        )


def _fields(text: pa.Array) -> list[pa.Array]:
    """The three numbers of each date that may end with its year."""
    return [field.cast(pa.int32()) for field in pc.extract_regex(text, _YEAR_LAST).flatten()]


def _only_day(day: pa.Array, month: pa.Array) -> pa.Array:
    return pc.and_(pc.and_not(_is_day(day), _is_month(day)), _is_month(month))


def _is_day(numbers: pa.Array) -> pa.Array:
    return pc.less_equal(numbers, _LAST_DAY)


def _is_month(numbers: pa.Array) -> pa.Array:
    return pc.less_equal(numbers, _TWELVE)


def _slowly(text: pa.Array, target: pa.Field, style: Style) -> pa.Array:
    culture = style.culture or ("en-GB" if style.day_first and not style.format else "en-US")
    if style.format:
        read_pattern(style.format, culture)
    kind = traits(target).kind
    if style.truncate is False:  # .NET's dates, which read the rest, keep seven digits.
        refuse(pc.match_substring_regex(text, r":\d\d\.\d{7}0*[1-9]"), _CUT)
    write = partial(_as_text, kind) if kind else partial(_as_number, target.type, style)
    stored = pa.date32() if pa.types.is_date(target.type) else target.type
    moments = one_by_one(text, lambda value: write(_parse(value, style.format, culture)), stored)
    return moments.cast(target.type)


def _parse(text: str, format: str | None, culture: str) -> Timestamp:
    advice = f"isn't a date that can be read. If it is a date, set {SETTINGS}.dateTimeFormat"
    # .NET would make a month of 2024.5, and take 24-01-15 for a day in 2015.
    if not format and re.fullmatch(r"\d+[.,]\d+|\d\d-\d\d-\d\d(\s.*)?", text):
        raise ValueError(advice)
    compact = "yyyyMMdd" if len(text) == 8 and text.isdigit() else None
    try:
        moment = parse_timestamp(text, format or compact, culture)
        moment.to_utc()
    except ExpressionError:
        raise ValueError(f"isn't a date in the format '{format}'" if format else advice) from None
    return moment


def _as_text(kind: str, moment: Timestamp) -> str:
    if kind == "datetime":
        return format_timestamp(Timestamp(moment.to_utc().ticks))
    return format_timestamp(moment if len(moment.zone) > 1 else moment._replace(zone="+00:00"))


def _as_number(kind: pa.DataType, style: Style, moment: Timestamp) -> int:
    ticks = moment.to_utc().ticks - _EPOCH
    steps, rest = divmod(ticks * (10**9 // SECOND), _step(kind))
    if rest and not _may_cut(kind, style):
        raise ValueError(_CUT)
    if abs(steps) >= 2**63:
        raise ValueError("is outside the years 1678 to 2261, which the column holds")
    return steps

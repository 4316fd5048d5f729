"""Conversions between simple types. What doesn't fit is null, which `sql.conversions` checks."""

from ... import types
from ...types import BINARY, BOOLEAN, DATE, DOUBLE, FLOAT, LONG, NULL, STRING, TIMESTAMP, Type
from ..fragments import Value, cast, fill, glued, let, sql_type
from .date_patterns import write_date
from .date_reading import plain_date, plain_timestamp, read_date
from .number_formats import read_number, spell, write_number
from .rounding import double_to_decimal

_SPACE = r"[\x00- ]*"
_WHOLE = rf"'^{_SPACE}([+-]?)(?:(\d+)\.?|\.\d)\d*{_SPACE}$'"
_TRUTH = (
    "CASE WHEN @0 IN ('t', 'true', 'y', 'yes', '1') THEN TRUE "
    "WHEN @0 IN ('f', 'false', 'n', 'no', '0') THEN FALSE END"
)


_WHOLE_UP_TO = {FLOAT: 2**24, DOUBLE: 2**53}
"""Past these, a floating-point type lacks some whole numbers."""


def always_fits(source: Type, result: Type, *, exact: bool) -> bool:
    if source in (result, NULL) or result in (NULL, STRING, BINARY):
        return True
    if source == DATE or result == DATE:
        return result == TIMESTAMP or (source == TIMESTAMP and not exact)
    if not (source.is_number and result.is_number):
        return False
    if result.is_floating and source.is_floating:
        return result == DOUBLE
    if result.is_floating:
        return not exact or 2 ** types.BITS.get(source.name, 64) <= _WHOLE_UP_TO[result]
    if result.is_integral:
        return source.is_integral and types.BITS[source.name] < types.BITS[result.name]
    held = types.as_decimal(source)
    has_room = held.precision - held.scale <= result.precision - result.scale
    return not source.is_floating and has_room and held.scale <= result.scale


def convert(
    result: Type,
    value: Value,
    format: str | None = None,
    locale: str | None = None,
    zone: Value | None = None,
    *,
    exact: bool = False,
) -> str:
    """When `exact`, a value that would be cut doesn't fit. A decimal rounds to its scale."""
    source = value.type
    if source == result:
        return value.sql
    if NULL in (source, result):
        return f"TRY_CAST(CAST({value} AS VARCHAR) AS {sql_type(result)})"
    if result == STRING:
        return _to_text(value, format, locale)
    if result == BINARY:
        return _to_binary(value)
    if result == DATE and exact and not source.is_number:
        return let(lambda name: _whole_day(Value(name, source), format, locale), value)
    if source == STRING:
        return _from_text(result, value, format, locale, zone, exact)
    if result.is_datetime:
        return _to_moment(result, value, format, locale)
    if exact and source.is_number and (result.is_integral or result.is_floating):
        return let(lambda name: _same_number(result, Value(name, source)), value)
    return _to_number(result, value)


def _to_text(value: Value, format: str | None, locale: str | None) -> str:
    source = value.type
    if source.is_number:
        return write_number(value, format, locale) if format else spell(value)
    if source.is_datetime and format:
        return write_date(value, format, locale)
    if source == BINARY:
        return f"decode({value}, 'replace')"
    return cast(f"to_json({value})" if source.is_complex else value, STRING)


def _to_binary(value: Value) -> str:
    if value.type.name == "array":
        digits = f"list_transform({value}, lambda byte: printf('%02x', CAST(byte AS BIGINT) & 255))"
        return f"unhex({glued(digits)})"
    if value.type.is_integral:
        width = types.BITS[value.type.name] // 4
        return f"unhex(right(lpad(hex({cast(value, LONG)}), 16, '0'), {width}))"
    return f"encode({convert(STRING, value)})"


def _from_text(
    result: Type,
    text: Value,
    format: str | None,
    locale: str | None,
    zone: Value | None,
    exact: bool,
) -> str:
    if result == BOOLEAN:
        return fill(_TRUTH, f"lower(trim({text}))")
    if result == TIMESTAMP and exact:  # It holds microseconds.
        is_finer = r"length(@0) > 20 AND regexp_matches(@0, '\.\d{6}0*[1-9]')"
        text = Value(fill(f"CASE WHEN NOT ({is_finer}) THEN @0 END", text), STRING)
    if result.is_datetime and format:
        return cast(read_date(text, format, locale, zone, exact=exact), result)
    if result == DATE:
        return plain_date(text)
    if result == TIMESTAMP:
        return plain_timestamp(text, zone)
    digits = read_number(text, format, locale, exact=exact) if format else text
    return let(lambda name: _read_digits(result, name, bool(format), exact), digits)


def _read_digits(result: Type, text: str, is_formatted: bool, exact: bool) -> str:
    # DuckDB's own casts also take 1_000 and 0x10, round 1.7 to 2, and make 1e999 infinite.
    name = sql_type(result)
    read = f"CASE WHEN NOT contains({text}, '_') THEN TRY_CAST({text} AS {name}) END"
    if result.is_floating:
        lost = f"(isinf(@0) OR @0 = 0) AND regexp_matches({text}, '^[^eE]*[1-9]')"
        if exact:
            wide = "TRY_CAST({} AS DECIMAL(38,6))".format
            same = f"{wide(text)} IN ({wide('CAST(@0 AS VARCHAR)')}, {wide('@0')})"
            is_plain = f"NOT regexp_matches({text}, '[eE]')"
            lost += f" OR abs(@0) >= {_WHOLE_UP_TO[result]} AND {is_plain} AND NOT {same}"
        return let(lambda x: f"CASE WHEN {lost} THEN NULL ELSE @0 END".replace("@0", x), read)
    if result.is_integral and is_formatted:
        number = Value(f"TRY_CAST({text} AS DECIMAL(38,18))", types.decimal(38, 18))
        return convert(result, number, exact=exact)
    if result.is_integral:
        whole = rf"TRY_CAST(regexp_replace({text}, {_WHOLE}, '\10\2') AS {name})"
        fits = f"regexp_matches({text}, {_WHOLE})"
        if exact:  # 1.000 may be a thousand.
            fits += rf" AND NOT regexp_matches({text}, '\.0*[1-9]|^\D*[1-9]\d?\d?\.000\D*$')"
        is_plain = f"CAST(v_read AS VARCHAR) = {text}"
        either = f"CASE WHEN {is_plain} THEN v_read WHEN {fits} THEN {whole} END"
        return f"invoke(lambda v_read: {either}, TRY_CAST({text} AS {name}))"
    return read


def _whole_day(value: Value, format: str | None, locale: str | None) -> str:
    """The date, or null if a time of day would be lost."""
    moment = convert(TIMESTAMP, value, format, locale, exact=True)
    day = fill("CASE WHEN CAST(@0 AS DATE) = @0 THEN CAST(@0 AS DATE) END", moment)
    if value.type != STRING or format:
        return day
    return f"CASE WHEN {value} LIKE '____-__-__' THEN TRY_CAST({value} AS DATE) ELSE {day} END"


def _to_moment(result: Type, value: Value, format: str | None, locale: str | None) -> str:
    if value.type.is_datetime:
        return cast(value, result)
    if result == TIMESTAMP and value.type.is_number and not format:
        return fill("TRY(epoch_ms(@0))", _to_number(LONG, value))
    return convert(result, Value(convert(STRING, value), STRING), format, locale)


def _to_number(result: Type, value: Value) -> str:
    source = value.type
    if source == DATE:
        return f"CAST(CASE WHEN {value} IS NULL THEN NULL END AS {sql_type(result)})"
    if source == TIMESTAMP:
        seconds = f"floor(epoch({value}))" if result.is_integral else f"epoch({value})"
        return convert(result, Value(seconds, types.DOUBLE))
    name = sql_type(result)
    if result.is_integral and source.is_number and not source.is_integral:
        return f"TRY_CAST(trunc({value}) AS {name})"
    if source.is_floating and result.name == "decimal":
        return double_to_decimal(cast(value, DOUBLE), result)
    if always_fits(source, result, exact=False):
        return cast(value, result)
    return f"TRY_CAST({value} AS {name})"


def _same_number(result: Type, number: Value) -> str:
    """The number in that type, or null if it would be another number there."""
    source, converted = number.type, _to_number(result, number)
    if result.is_floating:
        back = f"TRY_CAST({{}} AS {sql_type(source)})".format
        same = f"{number} IN ({back('@0')}, {back('CAST(@0 AS VARCHAR)')})"
    else:
        same = "TRUE" if source.is_integral else f"round({number}) = {number}"
    return let(lambda x: f"CASE WHEN {same.replace('@0', x)} THEN {x} END", converted)

"""Dates and times: rounding to each type, and reading and writing CONVERT's styles."""

import re

from headrace.connectors.sql.tsql_ranges import RANGES

from .errors import Refused
from .fragments import Value, let, local_time, offset_minutes, quote
from .types import SqlType

_OFFSET = r"'[+-]((0\d|1[0-3]):[0-5]\d|14:00)'"
_PARTS = (
    r"'^(.*?)(?:(?:^|[T ]) *(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d{0,9})|:(\d{1,3}))?)? *([AP]M)?"
    r"| *([AP]M)))? *(Z|[+-]\d\d:\d\d)?$', ['d', 'h', 'm', 's', 'f', 'ms', 'half', 'half2', 'z']"
)
_NAMED_MONTHS = [
    layout.replace("M", month)
    for month in ("%b", "%B")
    for layout in ("M-%d-%y", "%d-M-%y", "M-%d-%Y", "%d-M-%Y", "%Y-M-%d", "M-%Y", "%dM%y", "%dM%Y")
]
_DATE_STYLES = {
    1: "%m/%d/%Y",
    2: "%Y.%m.%d",
    3: "%d/%m/%Y",
    4: "%d.%m.%Y",
    5: "%d-%m-%Y",
    6: "%d %b %Y",
    7: "%b %d, %Y",
    10: "%m-%d-%Y",
    11: "%Y/%m/%d",
    12: "%Y%m%d",
}
# A style's date, the separator, and its time. `~` pads with a space; `#` is the fraction.
_STYLES = {
    **{style: (date.replace("%Y", "%y"), "", "") for style, date in _DATE_STYLES.items()},
    **{style + 100: (date, "", "") for style, date in _DATE_STYLES.items()},
    **dict.fromkeys((0, 100), ("%b ~%d %Y", " ", "~%I:%M%p")),
    **dict.fromkeys((8, 24, 108), ("", "", "%H:%M:%S")),
    **dict.fromkeys((9, 109), ("%b ~%d %Y", " ", "~%I:%M:%S#%p")),
    **dict.fromkeys((13, 113), ("%d %b %Y", " ", "%H:%M:%S#")),
    **dict.fromkeys((14, 114), ("", "", "%H:%M:%S#")),
    **dict.fromkeys((20, 120), ("%Y-%m-%d", " ", "%H:%M:%S")),
    **dict.fromkeys((21, 25, 121), ("%Y-%m-%d", " ", "%H:%M:%S#")),
    22: ("%m/%d/%y", " ", "~%I:%M:%S %p"),
    23: ("%Y-%m-%d", "", ""),
    **dict.fromkeys((126, 127), ("%Y-%m-%d", "T", "%H:%M:%S#")),
}


def from_timestamp(timestamp: object, to: SqlType, offset: str = "'+00:00'") -> str:
    """Round a TIMESTAMP as `to` does. NULL where it is outside that type's range."""
    first, last = RANGES[to.name if to.is_old_datetime else "datetime2"]
    rounded = _round(str(timestamp), to)
    sql = let(lambda t: f"CASE WHEN {t} BETWEEN '{first}' AND '{last}' THEN {t} END", rounded)
    if to.name != "datetimeoffset":
        return f"CAST({sql} AS {to.stored})"

    def with_offset(t: str, o: str) -> str:  # The time in UTC must be in the range too.
        utc = f"{t} - to_minutes({offset_minutes(o)})"
        fits = f"regexp_full_match({o}, {_OFFSET}) AND {utc} BETWEEN '{first}' AND '{last}'"
        return f"CASE WHEN {fits} THEN strftime({t}, '%Y-%m-%dT%H:%M:%S.%f0') || {o} END"

    return let(with_offset, sql, offset)


def _round(timestamp: str, to: SqlType) -> str:
    if to.name == "date" or to.scale >= 6:
        return timestamp
    if to.name == "datetime":  # Steps of 1/300 s, shown as .000, .003 and .007.
        return let(
            lambda t: (
                f"date_trunc('second', {t}) + "
                f"to_milliseconds(((microsecond({t}) % 1000000 * 3 + 5000) // 10000 * 10 + 1) // 3)"
            ),
            timestamp,
        )
    step = 60_000_000 if to.name == "smalldatetime" else 10 ** (6 - to.scale)
    half = step // 2 + (1000 if to.name == "smalldatetime" else 0)

    def build(t: str) -> str:  # The last moment of the year 9999 rounds down.
        up = f"({t} + to_microseconds(if({t} >= '9999-12-31 23:59:59', 0, {half})))"
        return f"{up} - to_microseconds(microsecond({up}) % {step})"

    return let(build, timestamp)


def exact_time(value: Value) -> str:
    """Like `local_time`, but a datetime's .003 is the .003333 that it stands for."""
    if value.type.name != "datetime":
        return local_time(value)
    return let(
        lambda t: (
            f"date_trunc('second', {t}) + "
            f"to_microseconds(((millisecond({t}) % 1000 * 3 + 5) // 10 * 10000 + 1) // 3)"
        ),
        value,
    )


def parse(text: str, to: SqlType, style: int | None) -> str:
    """Text as a date or time, read as us_english reads it. NULL where it isn't one."""
    if style is not None and style not in _STYLES:
        raise Refused(f"CONVERT style {style} for dates")

    def build(p: str) -> str:
        offset = f"CASE WHEN {p}['z'] IN ('', 'Z') THEN '+00:00' ELSE {p}['z'] END"
        clock = _clock(p, to)
        if to.is_old_datetime:
            fits = f"length({p}['f']) <= 3 AND {p}['z'] IN ('', 'Z')"
            clock = f"CASE WHEN {fits} THEN {clock} END"
        day = let(lambda d: _day(d, style, to), f"regexp_replace({p}['d'], '[-/., ]+', '-', 'g')")
        return from_timestamp(f"({day} + {clock})", to, offset)

    general = let(build, f"regexp_extract(upper(trim({text})), {_PARTS})")
    if (style or 0) % 100 in _DATE_STYLES:
        return general
    # The usual spelling, which DuckDB reads ten times as fast.
    digits = 3 if to.is_old_datetime else 6
    iso = rf"\d{{4}}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{{1,{digits}}})?Z?)?"
    quick = from_timestamp(f"TRY_CAST({text} AS TIMESTAMP)", to)
    if re.fullmatch(rf"'{iso}'|CAST\('{iso}' AS VARCHAR\)", text):
        return quick
    return f"CASE WHEN regexp_full_match({text}, '{iso}') THEN {quick} ELSE {general} END"


def _clock(p: str, to: SqlType) -> str:
    hour, minute, second, milli = (
        f"CAST('0' || {p}['{part}'] AS BIGINT)" for part in ("h", "m", "s", "ms")
    )
    hours = (
        f"CASE {p}['half'] || {p}['half2'] WHEN '' THEN {hour} WHEN 'PM' THEN {hour} % 12 + 12 "
        f"ELSE CASE WHEN {hour} <= 12 THEN {hour} % 12 END END"
    )
    micro = f"(CAST(rpad({p}['f'], 7, '0') AS BIGINT) + {5 if to.scale == 6 else 0}) // 10"
    micro = f"if({p}['d'] LIKE '9999%', least({micro}, 999999), {micro})"
    return (
        f"CASE WHEN {hour} < 24 AND {minute} < 60 AND {second} < 60 THEN to_microseconds("
        f"(({hours} * 60 + {minute}) * 60 + {second}) * 1000000 + {milli} * 1000 + "
        f"{micro}) END"
    )


def _day(d: str, style: int | None, to: SqlType) -> str:
    layout = _DATE_STYLES.get((style or 0) % 100, "%m")
    numeric = ["%m-%d-%Y", "%Y-%m-%d"]
    if layout.startswith("%d"):  # The old types then put the day first even after a year.
        numeric = ["%d-%m-%Y", "%Y-%d-%m" if to.is_old_datetime else "%Y-%m-%d"]
    short = "%y-%m-%d" if layout.startswith("%Y") else numeric[0].replace("%Y", "%y")
    # A style says whether the year has its century.
    if style and style % 100 in _DATE_STYLES:
        numeric = numeric if style > 100 else []
        short = "%y%b" if style > 100 else short
    two_digit = [short, *(layout for layout in _NAMED_MONTHS if "%y" in layout)]
    four_digit = [*numeric, *(layout for layout in _NAMED_MONTHS if "%Y" in layout)]
    digits = f"CASE length({d}) WHEN 8 THEN {d} WHEN 4 THEN {d} || '0101' WHEN 6 THEN " + (
        f"if({d} < '50', '20', '19') || {d} END"
    )
    before_2050 = let(
        lambda t: f"{t} - to_years(if(year({t}) >= 2050, 100, 0))",
        f"try_strptime({d}, {two_digit})",
    )
    return (
        f"CASE WHEN {d} = '' THEN TIMESTAMP '1900-01-01' "
        rf"WHEN regexp_full_match({d}, '\d+') THEN try_strptime({digits}, '%Y%m%d') "
        rf"WHEN regexp_matches({d}, '\d{{4}}') THEN try_strptime({d}, {four_digit}) "
        f"ELSE {before_2050} END"
    )


def show(value: Value, style: int | None) -> str:
    """A date or time as CONVERT writes it."""
    kind = value.type
    style = (0 if kind.is_old_datetime else 121) if style is None else style
    if style not in _STYLES:
        raise Refused(f"CONVERT style {style} for dates")
    date, separator, time = _STYLES[style]
    if kind.name == "date":
        separator = time = ""
    elif kind.name == "time":
        date, separator, time = "", "", time.removeprefix("~").replace("%I", "%-I")
    if not date + time:
        raise Refused(f"CONVERT style {style} for {kind.name} values")
    before, has_fraction, after = (date + separator + time).partition("#")

    def build(v: str) -> str:
        moment, zone = local_time(Value(v, kind)), ""
        if kind.name == "datetimeoffset" and time:
            zone = f" || '{'' if style == 126 else ' '}' || right({v}, 6)"
            if style == 127:
                moment, zone = f"({moment} - to_minutes({offset_minutes(v)}))", " || 'Z'"
        sql = f"strftime({moment}, {quote(before)})"
        if has_fraction:
            sql += f" || {_fraction(moment, kind, style)}"
        if after:
            sql += f" || strftime({moment}, {quote(after)})"
        return f"replace(replace({sql}, '~0', ' '), '~', ''){zone}"

    return let(build, value)


def _fraction(moment: str, kind: SqlType, style: int) -> str:
    digits = 3 if kind.is_old_datetime else kind.scale
    if not digits:
        return "''"
    mark = ":" if kind.is_old_datetime and style % 100 in (9, 13, 14) else "."
    sql = f"left(strftime({moment}, '{mark}%f0'), {digits + 1})"
    return rf"regexp_replace({sql}, '^\.0+$', '')" if style in (126, 127) else sql

"""Date and time functions. The clock is UTC and weeks start on Sunday, as on Azure SQL."""

from headrace.errors import HeadraceError
from headrace.expressions.zones import find_zone
from headrace.sandbox.database.conversions import convert, in_range
from headrace.sandbox.database.errors import BadSyntax, Refused, SqlError
from headrace.sandbox.database.fragments import (
    NOW,
    Value,
    cast,
    fail,
    instant,
    let,
    local_time,
    offset_minutes,
    quote,
)
from headrace.sandbox.database.moments import from_timestamp
from headrace.sandbox.database.types import (
    BIGINT,
    DATE,
    DATETIME,
    DATETIME2,
    DATETIMEOFFSET,
    INT,
    SYSNAME,
    SqlType,
)

from ..grammar import Node
from ..scope import Scope
from .calls import Call, function

_SPELLINGS = (
    "year yy yyyy, quarter qq q, month mm m, dayofyear dy y, day dd d, week wk ww, weekday dw w, "
    "hour hh, minute mi n, second ss s, millisecond ms, microsecond mcs, nanosecond ns, "
    "tzoffset tz, iso_week isowk isoww"
)
_PARTS = {word: group.split()[0] for group in _SPELLINGS.split(",") for word in group.split()}
_MICROSECONDS = {
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1000,
    "microsecond": 1,
}
_DAYS = {"week": 7, "day": 1, "dayofyear": 1, "weekday": 1}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_EXTRACTS = {
    "week": "(dayofyear({0}) + 6 + dayofweek(date_trunc('year', {0}))) // 7",
    "iso_week": "week({0})",
    "weekday": "dayofweek({0}) + 1",
    "millisecond": "millisecond({0}) % 1000",
    "microsecond": "microsecond({0}) % 1000000",
    "nanosecond": "microsecond({0}) % 1000000 * 1000",
}


def _part(call: Call, *refused: str) -> str:
    written = call.nodes[0].name.strip('"').lower()
    if written not in _PARTS:
        raise BadSyntax(f"'{written}' is not a recognized {call.name} option")
    if _PARTS[written] in refused:
        raise Refused(f"{call.name} with {_PARTS[written]}")
    return _PARTS[written]


def _moment(call: Call, index: int, text_as: SqlType = DATETIMEOFFSET, part: str = "") -> Value:
    value = call.value(index)
    if value.type.family != "moment":
        return convert(value, text_as if value.type.family == "text" else DATETIME)
    if part and value.type.name == ("date" if part in _MICROSECONDS else "time"):
        raise SqlError(
            9810,
            f"The datepart {part} is not supported by date function {call.name.lower()} for data "
            f"type {value.type.name}.",
        )
    return value


def _retimed(value: Value, timestamp: str, error: str) -> Value:
    """A new TIMESTAMP in the type, and at the offset, of `value`."""
    rounded = from_timestamp(timestamp, value.type, f"right({value}, 6)")
    failure = f"CASE WHEN {timestamp} IS NOT NULL THEN {error} END"
    return Value(f"coalesce({rounded}, {failure})", value.type)


@function("GETDATE GETUTCDATE CURRENT_TIMESTAMP SYSDATETIME SYSUTCDATETIME SYSDATETIMEOFFSET", 0)
def _now(call: Call) -> Value:
    to = DATETIME2 if call.name.startswith("SYS") else DATETIME
    to = DATETIMEOFFSET if call.name.endswith("OFFSET") else to
    return Value(from_timestamp(NOW, to), to)


@function("DATEADD", 3)
def _date_add(call: Call) -> Value:
    part = _part(call, "nanosecond", "tzoffset", "iso_week")
    value, number = _moment(call, 2, DATETIME, part), convert(call.value(1, INT), BIGINT)
    unit, sizes = next(
        (unit, sizes)
        for unit, sizes in (("months", _MONTHS), ("days", _DAYS), ("microseconds", _MICROSECONDS))
        if part in sizes
    )
    error = fail(517, f"Adding a value to a '{value.type.name}' column caused an overflow.")

    def build(v: str, n: str) -> str:
        start = Value(v, value.type)
        return _retimed(start, f"({local_time(start)} + to_{unit}({n} * {sizes[part]}))", error).sql

    return Value(let(build, value, number), value.type)


@function("DATEDIFF DATEDIFF_BIG", 3)
def _date_diff(call: Call) -> Value:
    part = _part(call, "nanosecond", "tzoffset", "iso_week")

    def boundaries(t: str) -> str:
        if part in _MONTHS:
            return f"(year({t}) * 12 + month({t}) - 1) // {_MONTHS[part]}"
        if part in _DAYS:  # The year 1 began on a Monday.
            return f"(CAST({t} AS DATE) - DATE '0001-01-01' + 1) // {_DAYS[part]}"
        return f"(epoch_us({t}) - epoch_us(TIMESTAMP '0001-01-01')) // {_MICROSECONDS[part]}"

    start, end = (let(boundaries, instant(_moment(call, index))) for index in (1, 2))
    if call.name == "DATEDIFF_BIG":
        return cast(f"{end} - {start}", BIGINT)
    error = fail(535, "The datediff function resulted in an overflow.")
    checked = let(lambda n: f"if(abs({n}) > 2147483647, {error}, {n})", f"({end} - {start})")
    return cast(checked, INT)


def _extract(value: Value, part: str) -> Value:
    if part == "tzoffset":
        return cast(offset_minutes(convert(value, DATETIMEOFFSET)), INT)
    return cast(let(_EXTRACTS.get(part, part + "({0})").format, local_time(value)), INT)


@function("DATEPART", 2)
def _date_part(call: Call) -> Value:
    return _extract(_moment(call, 1, part=_part(call)), _part(call))


@function("YEAR MONTH DAY", 1)
def _calendar_part(call: Call) -> Value:
    return _extract(_moment(call, 0), call.name.lower())


@function("DATENAME", 2)
def _date_name(call: Call) -> Value:
    part, to = _part(call, "tzoffset"), SqlType("nvarchar", 30)
    value = _moment(call, 1, part=part)
    if name := {"month": "monthname", "weekday": "dayname"}.get(part):
        return Value(f"{name}({local_time(value)})", to)
    return convert(_extract(value, part), to)


@function("DATETRUNC", 2)
def _date_trunc(call: Call) -> Value:
    part = _part(call, "nanosecond", "tzoffset", "weekday")
    value = _moment(call, 1, DATETIME2, part)
    unit = {"iso_week": "week", "dayofyear": "day"}.get(part, part)
    shift = "INTERVAL 1 DAY" if part == "week" else "INTERVAL 0 DAY"
    error = fail(9837, "An invalid date value was encountered in DATETRUNC.")

    def build(v: str) -> str:
        start = Value(v, value.type)
        cut = f"(date_trunc('{unit}', {local_time(start)} + {shift}) - {shift})"
        return _retimed(start, cut, error).sql

    return Value(let(build, value), value.type)


@function("EOMONTH", 1, 2)
def _end_of_month(call: Call) -> Value:
    months = call.value(1, INT) if call.has(1) else 0
    return in_range(Value(f"last_day({call.value(0, DATE)} + to_months({months}))", DATE))


@function("DATEFROMPARTS", 3)
@function("DATETIMEFROMPARTS", 7)
@function("DATETIME2FROMPARTS", 8)
def _from_parts(call: Call) -> Value:
    to = DATE if call.name == "DATEFROMPARTS" else DATETIME
    if call.has(7):
        to = SqlType("datetime2", scale=min(max(call.constant_integer(7) or 0, 0), 7))
    error = fail(289, f"Cannot construct data type {to.name}, some arguments are not valid.")
    limits = (24, 60, 60, 10**to.scale)

    def build(year: str, month: str, day: str, *clock: str) -> str:
        timestamp = f"CAST(TRY(make_date({year}, {month}, {day})) AS TIMESTAMP)"
        if clock:
            hour, minute, second, fraction = clock
            fits = " AND ".join(
                f"{part} BETWEEN 0 AND {most - 1}" for part, most in zip(clock, limits, strict=True)
            )
            since = f"(({hour} * 60 + {minute}) * 60 + {second}) * 1000000"
            since += f" + {fraction} * 1000000 // {10**to.scale}"
            timestamp = f"CASE WHEN {fits} THEN {timestamp} + to_microseconds({since}) END"
        given = " + ".join((year, month, day, *clock))
        return f"coalesce({from_timestamp(timestamp, to)}, if({given} IS NULL, NULL, {error}))"

    return Value(let(build, *map(call.integer, range(min(len(call.nodes), 7)))), to)


@function("ISDATE", 1)
def _is_date(call: Call) -> Value:
    value = call.value(0)
    if value.type.family == "moment" and not value.type.is_old_datetime:
        raise call.invalid(0)
    text = Value(f"nullif(trim({call.text(0)}), '')", SqlType("nvarchar"))
    return cast(f"{convert(text, DATETIME, safe=True)} IS NOT NULL", INT)


def _at_offset(local: str, minutes: str, scale: int) -> str:
    offset = (
        f"printf('%s%02d:%02d', if({minutes} < 0, '-', '+'), abs({minutes}) // 60, "
        f"abs({minutes}) % 60)"
    )
    moved = from_timestamp(local, SqlType("datetimeoffset", scale=scale), offset)
    error = fail(9813, "The time zone offset is invalid, or takes the time out of its range.")
    return f"coalesce({moved}, if({local} IS NULL OR {minutes} IS NULL, NULL, {error}))"


@function("SWITCHOFFSET TODATETIMEOFFSET", 2)
def _with_offset(call: Call) -> Value:
    value, zone = _moment(call, 0), call.value(1)
    minutes = offset_minutes(zone) if zone.type.family == "text" else convert(zone, INT)

    def build(v: str, m: str) -> str:
        moment = Value(v, value.type)
        switched = f"({instant(moment)} + to_minutes({m}))"
        local = switched if call.name == "SWITCHOFFSET" else local_time(moment)
        return _at_offset(local, m, value.type.scale)

    return Value(let(build, value, minutes), SqlType("datetimeoffset", scale=value.type.scale))


def at_time_zone(scope: Scope, node: Node) -> Value:
    value, zone = scope.value(node.this), node.args["zone"]
    if isinstance(zone, type(node)):  # sqlglot nests a chain of them to the right.
        first = type(node)(this=node.this.copy(), zone=zone.this.copy())
        return at_time_zone(scope, type(node)(this=first, zone=zone.args["zone"].copy()))
    if value.type.family != "moment" or value.type.name in ("date", "time"):
        raise SqlError(8116, f"Argument data type {value.type.name} is invalid for AT TIME ZONE.")
    try:
        name = quote(find_zone(scope.constant(zone, SYSNAME, "a time zone") or "").key)
    except Refused:
        raise
    except HeadraceError as error:
        raise SqlError(9820, str(error)) from None

    def shown(utc: str) -> str:
        local = f"timezone({name}, timezone('UTC', {utc}))"
        return _at_offset(local, f"date_diff('minute', {utc}, {local})", value.type.scale)

    utc = instant(value)
    if value.type.name != "datetimeoffset":
        # Of a time that the clocks show twice, SQL Server means the first and DuckDB the second.
        def first_instant(t: str) -> str:
            later = f"timezone({name}, {t})"
            earlier = f"(timezone({name}, {t} - INTERVAL 3 HOUR) + INTERVAL 3 HOUR)"
            return f"timezone('UTC', if(timezone({name}, {earlier}) = {t}, {earlier}, {later}))"

        utc = let(first_instant, utc)
    return Value(let(shown, utc), SqlType("datetimeoffset", scale=value.type.scale))

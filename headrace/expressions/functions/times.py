"""Functions on timestamps, which are text. `format` is a .NET date format; "o" is ISO 8601."""

from datetime import tzinfo
from typing import Annotated

from headrace.errors import suggest
from headrace.values import Json, find_name

from ..dates import Timestamp, format_timestamp, parse_timestamp
from ..dates.timestamp import DAY, HOUR, MINUTE, SECOND
from ..scope import ExpressionError, Scope
from ..text import shorten
from ..zones import find_zone
from .kinds import Kind
from .table import Group

function = Group("Dates and times")

_TICKS = {"Second": SECOND, "Minute": MINUTE, "Hour": HOUR, "Day": DAY, "Week": 7 * DAY}
_MONTHS = {"Month": 1, "Year": 12}
_UNITS = _TICKS | _MONTHS


def _timestamp(value: Json, scope: Scope) -> Timestamp | None:
    if not isinstance(value, str):
        return None
    timestamp = parse_timestamp(value, today=scope.now)
    # .NET moves a time with an offset to its machine's zone, which in Azure is UTC.
    return timestamp.to_utc()._replace(zone="+00:00") if len(timestamp.zone) > 1 else timestamp


def _zone(value: Json, scope: Scope) -> tzinfo | None:
    return find_zone(value) if isinstance(value, str) else None


Time = Annotated[Timestamp, Kind("a timestamp as text", convert=_timestamp)]
Zone = Annotated[tzinfo, Kind("a time zone's name", convert=_zone)]


@function
def utc_now(scope: Scope, format: str = "o") -> str:
    """The current time in UTC."""
    return format_timestamp(Timestamp.of(scope.now()), format)


@function
def format_date_time(timestamp: Time, format: str = "o", locale: str = "en-US") -> str:
    """The timestamp in a .NET format, with the names and patterns of `locale`."""
    return format_timestamp(timestamp, format, locale)


@function
def add_seconds(timestamp: Time, seconds: int, format: str = "o") -> str:
    """The timestamp that many seconds later, or earlier if negative."""
    return format_timestamp(timestamp.plus(seconds * SECOND), format)


@function
def add_minutes(timestamp: Time, minutes: int, format: str = "o") -> str:
    """The timestamp that many minutes later, or earlier if negative."""
    return format_timestamp(timestamp.plus(minutes * MINUTE), format)


@function
def add_hours(timestamp: Time, hours: int, format: str = "o") -> str:
    """The timestamp that many hours later, or earlier if negative."""
    return format_timestamp(timestamp.plus(hours * HOUR), format)


@function
def add_days(timestamp: Time, days: int, format: str = "o") -> str:
    """The timestamp that many days later, or earlier if negative."""
    return format_timestamp(timestamp.plus(days * DAY), format)


@function
def add_to_time(timestamp: Time, count: int, unit: str, format: str = "o") -> str:
    """The timestamp `count` units later: Second, Minute, Hour, Day, Week, Month or Year."""
    if (known := find_name(unit, _UNITS)) is None:
        hint = suggest(shorten(unit), _UNITS)
        raise ExpressionError(f"There is no time unit named {shorten(unit)!r}.{hint}")
    move = timestamp.plus if known in _TICKS else timestamp.plus_months
    return format_timestamp(move(count * _UNITS[known]), format)


@function
def subtract_from_time(timestamp: Time, count: int, unit: str, format: str = "o") -> str:
    """The timestamp `count` units earlier, with the units of `addToTime`."""
    return add_to_time(timestamp, -count, unit, format)


@function
def get_future_time(scope: Scope, count: int, unit: str, format: str = "o") -> str:
    """The time `count` units from now, with the units of `addToTime`."""
    return add_to_time(Timestamp.of(scope.now()), count, unit, format)


@function
def get_past_time(scope: Scope, count: int, unit: str, format: str = "o") -> str:
    """The time `count` units ago, with the units of `addToTime`."""
    return get_future_time(scope, -count, unit, format)


@function
def start_of_hour(timestamp: Time, format: str = "o") -> str:
    """The first instant of the timestamp's hour."""
    return format_timestamp(timestamp.floor(HOUR), format)


@function
def start_of_day(timestamp: Time, format: str = "o") -> str:
    """The first instant of the timestamp's day."""
    return format_timestamp(timestamp.floor(DAY), format)


@function
def start_of_month(timestamp: Time, format: str = "o") -> str:
    """The first instant of the timestamp's month."""
    return add_days(timestamp.floor(DAY), 1 - timestamp.clock.day, format)


@function
def day_of_week(timestamp: Time) -> int:
    """The day of the week, from 0 for Sunday to 6 for Saturday."""
    return timestamp.clock.isoweekday() % 7


@function
def day_of_month(timestamp: Time) -> int:
    """The day of the month, from 1."""
    return timestamp.clock.day


@function
def day_of_year(timestamp: Time) -> int:
    """The day of the year, from 1."""
    return timestamp.clock.timetuple().tm_yday


@function
def ticks(timestamp: Time) -> int:
    """The number of 100-nanosecond steps since the year 1 began."""
    return timestamp.ticks


@function
def convert_from_utc(timestamp: Time, zone: Zone, format: str = "o") -> str:
    """A UTC timestamp on the clock of a zone, named as in Windows or by IANA."""
    is_utc = str(zone) in ("UTC", "Etc/UTC")
    return format_timestamp(timestamp.to_utc() if is_utc else timestamp.to_zone(zone), format)


@function
def convert_to_utc(timestamp: Time, zone: Zone, format: str = "o") -> str:
    """A timestamp on the clock of a zone, in UTC."""
    return format_timestamp(_to_utc(timestamp, zone), format)


@function
def convert_time_zone(timestamp: Time, source: Zone, target: Zone, format: str = "o") -> str:
    """A timestamp on the clock of one zone, on the clock of another."""
    return convert_from_utc(_to_utc(timestamp, source), target, format)


def _to_utc(timestamp: Timestamp, source: tzinfo) -> Timestamp:
    utc = timestamp.to_utc(source)
    if timestamp.zone == "Z" and utc.to_zone(source).ticks != utc.ticks:
        conflict = f"{format_timestamp(timestamp)} is marked as UTC, not as a time in {source}."
        raise ExpressionError(f"{conflict} Give 'UTC' as its zone, or remove the Z.")
    return utc

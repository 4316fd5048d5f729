"""When a schedule trigger fires."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from itertools import product, takewhile
from typing import Any, Literal, get_args

from headrace.definitions.shapes import Shape, read
from headrace.errors import Where
from headrace.expressions.zones import find_zone
from headrace.values import JsonObject, member

from .reading import errors_at, instant, require

Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
Frequency = Literal["Minute", "Hour", "Day", "Week", "Month", "Year"]
_WEEKDAYS = get_args(Weekday)
_LONGEST_INTERVAL = 1_000_000
_LAST_YEAR = 9998
_PERIODS = {
    "Minute": timedelta(minutes=1),
    "Hour": timedelta(hours=1),
    "Day": timedelta(days=1),
    "Week": timedelta(weeks=1),
}


class _Occurrence(Shape):
    day: Weekday
    occurrence: int | None = None


class _Schedule(Shape):
    minutes: list[int] = field(default_factory=list)
    hours: list[int] = field(default_factory=list)
    week_days: list[Weekday] = field(default_factory=list)
    month_days: list[int] = field(default_factory=list)
    monthly_occurrences: list[_Occurrence] = field(default_factory=list)


class _Recurrence(Shape):
    frequency: Frequency
    interval: int = 1
    start_time: str
    end_time: str | None = None
    time_zone: str | None = None
    schedule: dict[str, Any] = field(default_factory=dict)


class _Settings(Shape):
    recurrence: _Recurrence


@dataclass(frozen=True, slots=True)
class Recurrence:
    frequency: Frequency
    interval: int
    start: datetime
    end: datetime
    zone: tzinfo
    schedule: _Schedule

    def occurrences(self, earliest: datetime) -> Iterator[datetime]:
        """In UTC and in order, from `earliest` on, however long ago the schedule started."""
        earliest = max(earliest, self.start)
        if earliest > self.end:
            return
        by_clock = self.frequency not in ("Minute", "Hour")
        moments = self._by_the_clock(earliest) if by_clock else self._evenly(earliest)
        for moment in takewhile(lambda moment: moment <= self.end, moments):
            if moment >= earliest:
                yield moment
                earliest = moment + timedelta.resolution

    def _evenly(self, near: datetime) -> Iterator[datetime]:
        """Minutes and hours take no notice of daylight saving."""
        from dateutil import rrule

        step = _PERIODS[self.frequency] * self.interval
        zone = timezone(self.start.astimezone(self.zone).utcoffset() or timedelta())
        first = self.start + step * ((near - self.start) // step - 1)
        rule = rrule.rrule(
            rrule.MINUTELY if self.frequency == "Minute" else rrule.HOURLY,
            first.astimezone(zone),
            self.interval,
            byhour=self.schedule.hours or None,
            byminute=self.schedule.minutes or None,
            bysecond=0 if self.schedule.minutes and self.frequency == "Hour" else None,
        )
        yield from (moment.astimezone(UTC) for moment in rule)

    def _by_the_clock(self, near: datetime) -> Iterator[datetime]:
        """A time that clocks skip moves on with them. One that they repeat counts once."""
        start, schedule = self.start.astimezone(self.zone), self.schedule
        hours = schedule.hours or (range(24) if schedule.minutes else [start.hour])
        second = 0 if schedule.minutes else start.second
        minutes = schedule.minutes or [start.minute]
        times = [time(h, m, second) for h, m in product({*hours}, {*minutes})]
        day_before = _midnight(near.astimezone(self.zone)) - timedelta(days=1)
        for day in self._days(_midnight(start), day_before):
            if day.year > _LAST_YEAR:
                return
            if day >= day_before:
                yield from sorted(
                    datetime.combine(day, t, self.zone).astimezone(UTC) for t in times
                )

    def _days(self, start: datetime, near: datetime) -> Iterator[datetime]:
        """A rule counts from its start, so that is moved up to the period before `near`."""
        from dateutil import rrule
        from dateutil.relativedelta import relativedelta

        schedule = self.schedule
        if self.frequency in ("Day", "Week"):
            step = _PERIODS[self.frequency] * self.interval
            first = start + step * max(0, (near - start) // step - 1)
            weekdays = [_WEEKDAYS.index(day) for day in schedule.week_days] or None
            unit: Any = rrule.DAILY if self.frequency == "Day" else rrule.WEEKLY
            return iter(rrule.rrule(unit, first, self.interval, rrule.SU, byweekday=weekdays))
        months = self.interval * (12 if self.frequency == "Year" else 1)
        passed = max(0, (near.year - start.year) * 12 + near.month - start.month)
        nth_weekdays = [
            rrule.weekday(_WEEKDAYS.index(entry.day), nth)
            for entry in schedule.monthly_occurrences
            for nth in ([entry.occurrence] if entry.occurrence else range(1, 6))
        ]
        rule = rrule.rrule(
            rrule.MONTHLY,
            start + relativedelta(months=passed - passed % months, day=1),
            months,
            bymonthday=schedule.month_days or (None if nth_weekdays else start.day),
            byweekday=nth_weekdays or None,
        )
        return iter(rule)


def read_recurrence(properties: JsonObject, where: Where) -> Recurrence:
    given = read(_Settings, properties, where).recurrence
    where /= "recurrence"
    with errors_at(where / "timeZone"):
        name = given.time_zone or "UTC"
        zone = UTC if name == "UTC" else find_zone(name)
    within = 1 <= given.interval <= _LONGEST_INTERVAL
    require(within, where / "interval", f"The interval must be from 1 to {_LONGEST_INTERVAL:,}.")
    end = given.end_time or f"{_LAST_YEAR}-01-01T00:00:00Z"
    recurrence = Recurrence(
        frequency=given.frequency,
        interval=given.interval,
        start=instant(given.start_time, where / "startTime", zone).replace(microsecond=0),
        end=instant(end, where / "endTime", zone),
        zone=zone,
        schedule=_read_schedule(given, where / "schedule"),
    )
    try:
        fires = next(recurrence.occurrences(recurrence.start), None) is not None
    except ValueError, OverflowError:  # The rule's steps never meet its hours and minutes.
        fires = False
    require(fires, where, "No time from startTime to endTime fits this recurrence.")
    return recurrence


def _read_schedule(given: _Recurrence, where: Where) -> _Schedule:
    lists = {k: v if isinstance(v, list | None) else [v] for k, v in given.schedule.items()}
    schedule = read(_Schedule, lists, where)
    nth = [e.occurrence for e in schedule.monthly_occurrences if e.occurrence is not None]
    for name, values, least, most in (
        ("minutes", schedule.minutes, 0, 59),
        ("hours", schedule.hours, 0, 23),
        ("monthDays", schedule.month_days, -31, 31),
        ("monthlyOccurrences", nth, -5, 5),
    ):
        fits = all(least <= value <= most and (value or not least) for value in values)
        but = ", but not 0" if least else ""
        require(fits, where / name, f"Expected numbers from {least} to {most}{but}.")
    for name, needed in (
        ("weekDays", "Week"),
        ("monthDays", "Month"),
        ("monthlyOccurrences", "Month"),
    ):
        fits = given.frequency == needed or not member(lists, name)
        require(fits, where / name, f"'{name}' needs the frequency {needed}.")
    return schedule


def _midnight(moment: datetime) -> datetime:
    return datetime.combine(moment.date(), time())

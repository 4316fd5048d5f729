"""A point on a clock, finer than `datetime`, and the arithmetic on it."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple

from ..scope import ExpressionError

SECOND = 10_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_MICROSECOND = timedelta(microseconds=1)
_END = date.max.toordinal() * DAY
_OUT_OF_RANGE = "The result falls outside the years 0001 to 9999."


def _to_ticks(span: timedelta | None) -> int:
    return span // _MICROSECOND * 10 if span else 0


class Timestamp(NamedTuple):
    ticks: int
    """What the clock shows, in steps of 100 ns since the year 1 began."""
    zone: str = ""
    """As the `K` format writes it: "Z", an offset such as "+05:30", or "" when not stated."""

    @staticmethod
    def of(moment: datetime) -> Timestamp:
        """An aware `datetime` becomes UTC; a naive one states no zone."""
        ticks = _to_ticks(moment.replace(tzinfo=None) - datetime.min)
        if moment.tzinfo is None:
            return Timestamp(ticks)
        return Timestamp(ticks, "Z").plus(-_to_ticks(moment.utcoffset()))

    @property
    def clock(self) -> datetime:
        """The clock's reading, naive and without the seventh fractional digit."""
        return datetime.min + _MICROSECOND * (self.ticks // 10)

    @property
    def offset(self) -> int:
        """Ticks ahead of UTC; none if no zone is stated."""
        if len(self.zone) <= 1:
            return 0
        return int(self.zone[:3]) * HOUR + int(self.zone[0] + self.zone[4:]) * MINUTE

    def plus(self, ticks: int) -> Timestamp:
        if not 0 <= self.ticks + ticks < _END:
            raise ExpressionError(_OUT_OF_RANGE)
        return Timestamp(self.ticks + ticks, self.zone)

    def plus_months(self, months: int) -> Timestamp:
        """A day that the new month lacks becomes its last day."""
        from calendar import monthrange

        old = self.clock
        year, month = divmod(old.year * 12 + old.month - 1 + months, 12)
        if not 1 <= year <= 9999:
            raise ExpressionError(_OUT_OF_RANGE)
        new = old.replace(year, month + 1, min(old.day, monthrange(year, month + 1)[1]))
        return self.plus(_to_ticks(new - old))

    def floor(self, unit: int) -> Timestamp:
        return self.plus(-(self.ticks % unit))

    def to_utc(self, source: tzinfo = UTC) -> Timestamp:
        """`source` is the zone of a timestamp that states none."""
        offset = self.offset if self.zone else self._offset_in(source)
        return Timestamp(self.ticks, "Z").plus(-offset)

    def to_zone(self, target: tzinfo) -> Timestamp:
        """The same instant on another zone's clock. A timestamp that states no zone is UTC."""
        utc = self.to_utc()
        # `astimezone` overflows on the calendar's first and last days; no offset changes then.
        moment = Timestamp(min(max(utc.ticks, DAY), _END - DAY - 1)).clock.replace(tzinfo=UTC)
        return Timestamp(utc.ticks).plus(_whole_minutes(moment.astimezone(target).utcoffset()))

    def _offset_in(self, zone: tzinfo) -> int:
        before, after = (
            _whole_minutes(self.clock.replace(tzinfo=zone, fold=fold).utcoffset())
            for fold in (0, 1)
        )
        if before < after:
            moment = self.clock.isoformat(timespec="seconds")
            raise ExpressionError(f"The time {moment} doesn't exist in {zone}: clocks skipped it.")
        # Of an hour that occurs twice, .NET takes the second, in standard time.
        return after


def _whole_minutes(offset: timedelta | None) -> int:
    """Windows zones, unlike IANA's before about 1900, never have odd seconds."""
    return round(_to_ticks(offset) / MINUTE) * MINUTE

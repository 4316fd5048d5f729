"""Writes timestamps in .NET's formats."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

from ..cultures import Culture
from .patterns import Field, read_pattern
from .timestamp import SECOND, Timestamp

type Writer = Callable[[datetime, Timestamp], str]

_NUMBERS: dict[str, Callable[[datetime], int]] = {
    "M": lambda clock: clock.month,
    "d": lambda clock: clock.day,
    "H": lambda clock: clock.hour,
    "h": lambda clock: clock.hour % 12 or 12,
    "m": lambda clock: clock.minute,
    "s": lambda clock: clock.second,
}


def format_timestamp(timestamp: Timestamp, format: str = "o", locale: str = "en-US") -> str:
    clock, text = timestamp.clock, ""
    if format == "o" and locale == "en-US":
        return f"{clock.isoformat('T', 'microseconds')}{timestamp.ticks % 10}{timestamp.zone}"
    for piece, write in _writers(format, locale):
        written = write(clock, timestamp)
        # An `F` fraction of zero takes its decimal point with it.
        text = text.removesuffix(".") if not written and piece[:1] == ("F",) else text + written
    return text


@lru_cache(maxsize=512)
def _writers(format: str, locale: str) -> list[tuple[Field | str, Writer]]:
    pieces, culture = read_pattern(format, locale)
    if Field("d", 1) in pieces or Field("d", 2) in pieces:
        culture = culture._replace(months=culture.months_in_dates)
    return [(piece, _writer(piece, culture)) for piece in pieces]


def _writer(piece: Field | str, culture: Culture) -> Writer:
    if isinstance(piece, str):
        return lambda clock, timestamp: piece
    letter, width = piece
    if letter in "tg" or (letter in "dM" and width > 2):
        return _name_writer(letter, width, culture)
    if letter == "y":
        modulus = 100 if width <= 2 else 10_000
        return lambda clock, timestamp: str(clock.year % modulus).zfill(width)
    if letter in "fF":
        trailing = "0" if letter == "F" else ""
        return lambda clock, timestamp: f"{timestamp.ticks % SECOND:07}"[:width].rstrip(trailing)
    if letter == "K":
        return lambda clock, timestamp: timestamp.zone
    if letter == "z":
        return lambda clock, timestamp: _offset(timestamp.zone, width)
    number, digits = _NUMBERS[letter], min(width, 2)
    return lambda clock, timestamp: str(number(clock)).zfill(digits)


def _name_writer(letter: str, width: int, culture: Culture) -> Writer:
    if letter == "d":
        days = culture.short_days if width == 3 else culture.days
        return lambda clock, timestamp: days[clock.isoweekday() % 7]
    if letter == "M":
        months = culture.short_months if width == 3 else culture.months
        return lambda clock, timestamp: months[clock.month - 1]
    if letter == "t":
        return lambda clock, timestamp: culture.halves[clock.hour >= 12][
            : 1 if width == 1 else None
        ]
    return lambda clock, timestamp: culture.era


def _offset(zone: str, width: int) -> str:
    full = zone if len(zone) > 1 else "+00:00"
    if width == 1:
        return f"{full[0]}{int(full[1:3])}"
    return full[:3] if width == 2 else full

"""What a locale such as fr-FR calls months and days, and how it writes dates and numbers."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from .scope import ExpressionError
from .text import shorten


class Culture(NamedTuple):
    """Days start with Sunday. Patterns are .NET custom formats, by standard format letter."""

    days: tuple[str, ...]
    short_days: tuple[str, ...]
    months: tuple[str, ...]
    short_months: tuple[str, ...]
    months_in_dates: tuple[str, ...]
    """Some languages inflect a month's name beside a day's number."""
    halves: tuple[str, str]
    era: str
    patterns: Mapping[str, str]
    date_separator: str = "/"
    time_separator: str = ":"
    decimal_point: str = "."
    thousands: str = ","


_DAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

EN_US = Culture(
    days=_DAYS,
    short_days=tuple(day[:3] for day in _DAYS),
    months=_MONTHS,
    short_months=tuple(month[:3] for month in _MONTHS),
    months_in_dates=_MONTHS,
    halves=("AM", "PM"),
    era="A.D.",
    patterns={
        "d": "M/d/yyyy",
        "D": "dddd, MMMM d, yyyy",
        "t": "h:mm tt",
        "T": "h:mm:ss tt",
        "M": "MMMM d",
        "Y": "MMMM yyyy",
    },
)

_CLDR_FIELDS = {"y": "yyyy", "E": "dddd", "c": "dddd", "a": "tt", "B": "tt", "G": "g"}


@lru_cache(maxsize=64)
def find_culture(name: str) -> Culture:
    """Other locales than en-US come from Unicode's CLDR, as they do in today's .NET."""
    if name.lower() in ("", "en-us"):
        return EN_US
    from babel import Locale, UnknownLocaleError

    try:
        return _from_cldr(Locale.parse(name, sep="-"))
    except ValueError, UnknownLocaleError:
        message = f"There is no locale named {shorten(name)!r}. Use a name such as 'fr-FR'."
        raise ExpressionError(message) from None


def _from_cldr(locale: Any) -> Culture:
    sources = {
        "d": locale.date_formats["short"],
        "D": locale.date_formats["full"],
        "t": locale.time_formats["short"],
        "T": locale.time_formats["medium"],
        "M": locale.datetime_skeletons["MMMMd"],
        "Y": locale.datetime_skeletons["yMMMM"],
    }
    patterns = {letter: _translate(source.pattern) for letter, source in sources.items()}
    halves, symbols = locale.day_periods["format"]["abbreviated"], locale.number_symbols["latn"]

    def days(width: str) -> tuple[str, ...]:
        return tuple(locale.days["format"][width][(day - 1) % 7] for day in range(7))

    def months(context: str, width: str) -> tuple[str, ...]:
        return tuple(locale.months[context][width][month] for month in range(1, 13))

    return Culture(
        days=days("wide"),
        short_days=days("abbreviated"),
        months=months("stand-alone", "wide"),
        short_months=months("stand-alone", "abbreviated"),
        months_in_dates=months("format", "wide"),
        halves=(halves["am"], halves["pm"]),
        era=locale.eras["abbreviated"][1],
        patterns=patterns,
        date_separator=_separator(r"[dMy]([./-])", patterns["d"], "/"),
        time_separator=_separator(r"[hH]([.:])", patterns["T"], ":"),
        decimal_point=symbols["decimal"],
        thousands=symbols["group"],
    )


def _translate(cldr_pattern: str) -> str:
    def field(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        return _CLDR_FIELDS.get(found[1]) or found[0].replace("L", "M").replace("K", "h")

    return re.sub(r"'[^']*'|([A-Za-z])\1*", field, cldr_pattern.replace("\u202f", " "))


def _separator(spelling: str, pattern: str, default: str) -> str:
    return found[1] if (found := re.search(spelling, pattern)) else default

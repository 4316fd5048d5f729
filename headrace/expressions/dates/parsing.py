"""Reads timestamps: in one given .NET format, or in any spelling that .NET accepts unaided."""

import re
from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache

from ..cultures import Culture, find_culture
from ..scope import ExpressionError
from ..text import describe
from .patterns import Field, read_pattern
from .timestamp import Timestamp

type Parts = dict[str, str]
"""The text found for each part of a timestamp, under the group names used below."""

_OFFSET = r"[+-][0-9]{1,2}(?::?[0-9]{2})?"
_ISO = (
    r"(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})"
    r"(?:[T ](?P<hour>[0-9]{2}):(?P<minute>[0-9]{2}):(?P<second>[0-9]{2})"
    rf"(?:\.(?P<fraction>[0-9]+))?(?P<zone>Z|{_OFFSET})?)?"
)
_TIME = (
    r"(?:(?<=[0-9])t|(?<![0-9]))(?P<hour>[0-9]{1,2})(?=:|\s*[ap]m\b)"
    r"(?::(?P<minute>[0-9]{1,2})(?::(?P<second>[0-9]{1,2})(?:[.,](?P<fraction>[0-9]+))?)?)?"
    rf"(?:\s*(?P<half>[ap]m)\b)?(?:\s*(?P<zone>z|gmt(?![+-])|(?:gmt)?{_OFFSET}))?"
)
_NUMBERED = {"M": "month", "d": "day", "H": "hour", "h": "hour", "m": "minute", "s": "second"}
_LONGEST_UNAIDED = 100
_LAST_SHORT_YEAR = 2049


def parse_timestamp(
    text: str,
    format: str | None = None,
    locale: str = "en-US",
    today: Callable[[], date] | None = None,
) -> Timestamp:
    """An offset in the text is kept. Text without a year is refused unless `today` is given."""
    culture, stripped = find_culture(locale), text.strip()
    try:
        if format is not None:
            spelling, culture = _exact_spelling(format, locale)
            parts = _parts(spelling.fullmatch(stripped))
        elif iso := re.fullmatch(_ISO, stripped):
            parts = _parts(iso)
        else:
            parts = _unaided(stripped.lower(), culture)
        return _assemble(parts, culture, today)
    except ValueError, OverflowError:
        example = f"such as 2026-03-15T13:30:00Z or {culture.patterns['d']}"
        expected = example if format is None else f"in the format {format!r}"
        message = f"Expected a timestamp {expected}, but found {describe(text)}."
        raise ExpressionError(message) from None


def _parts(found: re.Match[str] | None) -> Parts:
    if found is None:
        raise ValueError
    return {name: text for name, text in found.groupdict().items() if text}


@lru_cache(maxsize=512)
def _exact_spelling(format: str, locale: str) -> tuple[re.Pattern[str], Culture]:
    pieces, culture = read_pattern(format, locale)
    spelling, seen = "", set()
    for piece in pieces:
        if isinstance(piece, str):
            name, part = ("zone" if piece in ("Z", "GMT") else ""), re.escape(piece)
        else:
            name, part = _field_spelling(piece, culture)
            if piece.letter == "F" and spelling.endswith(r"\."):
                spelling += "?+"
        if name:
            part = f"(?P={name})" if name in seen else f"(?P<{name}>{part})"
            seen.add(name)
        spelling += part
    return re.compile(spelling, re.IGNORECASE), culture


def _field_spelling(field: Field, culture: Culture) -> tuple[str, str]:
    """Like .NET, a field takes all that it can and gives nothing back."""
    letter, width = field
    if letter in "dM" and width > 2:
        if letter == "d":
            return "weekday", _any_of(culture.short_days if width == 3 else culture.days)
        long = culture.months + culture.months_in_dates
        return "month_name", _any_of(culture.short_months if width == 3 else long)
    digits = "[0-9]{1,2}+" if width == 1 else f"[0-9]{{{width if letter == 'y' else 2}}}"
    halves = tuple(half[: 1 if width == 1 else None] for half in culture.halves)
    return {
        "y": ("year", digits),
        "f": ("fraction", f"[0-9]{{{width}}}"),
        "F": ("fraction", f"[0-9]{{0,{width}}}+"),
        "t": ("half", _any_of(halves)),
        "g": ("era", _any_of((culture.era, culture.era.replace(".", "")))),
        "z": ("zone", _OFFSET),
        "K": ("zone", f"Z|{_OFFSET}|"),
    }.get(letter) or (_NUMBERED[letter], digits)


def _any_of(names: tuple[str, ...]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


def _unaided(text: str, culture: Culture) -> Parts:
    if len(text) > _LONGEST_UNAIDED:
        raise ValueError
    parts, numbers = {}, []
    if time := re.search(_TIME, text):
        parts, text = _parts(time), f"{text[: time.start()]} {text[time.end() :]}"
    for word in re.findall(r"[0-9]+|[^\s0-9,./-]+", text):
        if word.isascii() and word.isdigit():
            numbers.append(word)
        elif (name := _word_part(word, culture)) in parts:
            raise ValueError
        else:
            parts[name] = word
    if numbers or not time or "month_name" in parts:
        order = _date_order(numbers, "month_name" in parts, culture)
        parts.update(zip(order, numbers, strict=True))
    return parts


def _word_part(word: str, culture: Culture) -> str:
    if word == "z":
        return "zone"
    return "month_name" if word in _plain(_month_names(culture)) else "weekday"


def _date_order(numbers: list[str], month_is_named: bool, culture: Culture) -> list[str]:
    """What each number means: a long one is the year, and the locale orders the rest."""
    long = [len(number) > 2 for number in numbers]
    order = sorted(("Month", "day", "year"), key=lambda part: culture.patterns["d"].find(part[0]))
    if long[:1] == [True]:
        order = ["year", "Month", "day"]
    elif long[-1:] == [True]:
        order = [*(part for part in order if part != "year"), "year"]
    unsaid = {"Month"} if month_is_named else set()
    if len(numbers) + month_is_named == 2:
        unsaid.add("day" if any(long) else "year")
    return [part.lower() for part in order if part not in unsaid]


def _month_names(culture: Culture) -> tuple[str, ...]:
    return culture.months + culture.short_months + culture.months_in_dates


@lru_cache(maxsize=64)
def _plain(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.lower().rstrip(".") for name in names)


def _position(name: str, names: tuple[str, ...]) -> int:
    return _plain(names).index(name.lower().rstrip("."))


def _assemble(parts: Parts, culture: Culture, today: Callable[[], date] | None) -> Timestamp:
    minute, second = int(parts.get("minute", 0)), int(parts.get("second", 0))
    clock = datetime(*_date(parts, culture, today), _hour(parts, culture), minute, second)
    if weekday := parts.get("weekday"):
        named = _position(weekday, culture.days + culture.short_days)
        if (named - clock.isoweekday()) % 7:
            raise ValueError
    ticks = (int(parts.get("fraction", "")[:8].ljust(8, "0")) + 5) // 10
    return Timestamp(Timestamp.of(clock).ticks, _zone(parts.get("zone", ""))).plus(ticks)


def _date(parts: Parts, culture: Culture, today: Callable[[], date] | None) -> tuple[int, int, int]:
    month, day = int(parts.get("month", 1)), int(parts.get("day", 1))
    if "month_name" in parts:
        month = _position(parts["month_name"], _month_names(culture)) % 12 + 1
    if "year" in parts:
        year = int(parts["year"])
        if len(parts["year"]) <= 2:
            year = _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - year) % 100
        return year, month, day
    if today is None:
        raise ValueError
    now = today()
    only_time = parts.keys().isdisjoint(("month", "month_name", "day"))
    return (now.year, now.month, now.day) if only_time else (now.year, month, day)


def _hour(parts: Parts, culture: Culture) -> int:
    hour = int(parts.get("hour", 0))
    if not (half := parts.get("half", "").lower()):
        return hour
    morning = half == "am" or culture.halves[0].lower().startswith(half)
    if hour > 12:
        if morning:
            raise ValueError
        return hour
    return hour % 12 + (0 if morning else 12)


def _zone(text: str) -> str:
    if not (offset := text.upper().lstrip("GMTZ")):
        return "Z" if text else ""
    digits = offset[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    if minutes > 59 or hours * 60 + minutes > 14 * 60:
        raise ValueError
    return f"{offset[0]}{hours:02}:{minutes:02}"

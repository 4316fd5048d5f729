"""Between times and spans in a .NET format, and the usual spelling: `1.12:30:00.25`."""

import re
from functools import lru_cache

import pyarrow as pa

from headrace.errors import HeadraceError
from headrace.expressions import ExpressionError
from headrace.expressions.cultures import find_culture
from headrace.expressions.dates import format_timestamp, parse_timestamp
from headrace.expressions.dates.patterns import read_pattern
from headrace.expressions.dates.timestamp import DAY, SECOND

from .misfits import Style, one_by_one
from .texts import span_text

_USUAL = re.compile(r"(-?)(?:(\d{1,5})\.)?(\d{1,5}):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?")
_PIECE = re.compile(r"""(?s)%?(d{1,8}|hh?|mm?|ss?|f{1,7}|F{1,7})|'([^']*)'|"([^"]*)"|\\(.)|(.)""")
_UNITS = {"d": (DAY, 10**8), "h": (3600 * SECOND, 24), "m": (60 * SECOND, 60), "s": (SECOND, 60)}
"""Each field's ticks, and the number that it stays below."""
# By letter: the format with days, the one without, and the fraction where there is one.
_STANDARD = {
    "c": (r"d\.hh\:mm\:ss", r"hh\:mm\:ss", r"\.fffffff"),
    "g": (r"d\:h\:mm\:ss", r"h\:mm\:ss", r"\.FFFFFFF"),
    "G": (r"d\:hh\:mm\:ss\.fffffff", r"d\:hh\:mm\:ss\.fffffff", ""),
}


def nanoseconds_of(span: str) -> int:
    if not (parts := _USUAL.fullmatch(span)):
        raise ValueError("isn't a time span such as 1.12:30:00")
    days, hours, minutes, seconds = (int(part or 0) for part in parts.groups()[1:5])
    seconds += ((days * 24 + hours) * 60 + minutes) * 60
    return (-1 if parts[1] else 1) * (seconds * 10**9 + int((parts[6] or "")[:9].ljust(9, "0")))


def format_times(text: pa.Array, style: Style) -> pa.Array:
    format, culture = style.format or "", style.culture or "en-US"

    def convert(value: str) -> str:
        if style.span:
            return _write_span(nanoseconds_of(value) // 100, format)
        return format_timestamp(parse_timestamp(f"1970-01-01T{value}"), format, culture)

    return one_by_one(text, convert, pa.string())


def parse_times(text: pa.Array, style: Style) -> pa.Array:
    format, culture = style.format or "", style.culture or "en-US"
    dated = f"yyyy-MM-dd {find_culture(culture).patterns.get(format, format)}"
    if not style.span:
        read_pattern(dated, culture)

    def convert(value: str) -> str:
        if style.span:
            return span_text(_read_span(value, format), SECOND)
        try:
            moment = parse_timestamp(f"1970-01-01 {value}", dated, culture)
        except ExpressionError:
            raise ValueError(f"isn't a time in the format '{format}'") from None
        return span_text(moment.ticks % DAY, SECOND)

    return one_by_one(text, convert, pa.string())


def _write_span(ticks: int, format: str) -> str:
    sign, ticks = "-" if ticks < 0 else "", abs(ticks)
    if standard := _STANDARD.get(format):
        format = standard[ticks < DAY] + (standard[2] if ticks % SECOND else "")
    elif sign:
        raise ValueError(f"is negative, and the format '{format}' has no sign")
    pieces = _pieces(format)
    if ticks >= DAY and not any(field.startswith("d") for field, _ in pieces):
        raise ValueError(f"is a day or more, and the format '{format}' has no days")
    return sign + "".join(_write_field(ticks, field) if field else text for field, text in pieces)


def _write_field(ticks: int, field: str) -> str:
    if field[0] in _UNITS:
        unit, limit = _UNITS[field[0]]
        return str(ticks // unit % limit).zfill(len(field))
    return f"{ticks % SECOND:07}"[: len(field)].rstrip("0" if field[0] == "F" else "")


def _read_span(text: str, format: str) -> int:
    formats, sign = [format], 1
    if standard := _STANDARD.get(format):
        formats = [whole + fraction for whole in standard[:2] for fraction in ("", r"\.FFFFFFF")]
        sign, text = -1 if text.startswith("-") else 1, text.removeprefix("-")
    for each in formats:
        if found := _pattern(each).fullmatch(text):
            fields = [field[0] for field, _ in _pieces(each) if field]
            return sign * sum(map(_read_field, fields, found.groups(), strict=False))
    raise ValueError(f"isn't a time span in the format '{format}'")


def _read_field(letter: str, digits: str) -> int:
    if letter not in _UNITS:
        return int(digits.ljust(7, "0"))
    unit, limit = _UNITS[letter]
    if int(digits) >= limit:
        raise ValueError(f"has {digits} where a number below {limit} must stand")
    return int(digits) * unit


@lru_cache(maxsize=64)
def _pattern(format: str) -> re.Pattern[str]:
    def digits(field: str) -> str:
        widths = {"d": "1,8", "h": "1,2", "m": "1,2", "s": "1,2"}.get(field, len(field))
        return f"([0-9]{{{f'0,{widths}' if field[0] == 'F' else widths}}})"

    return re.compile("".join(digits(f) if f else re.escape(text) for f, text in _pieces(format)))


@lru_cache(maxsize=64)
def _pieces(format: str) -> list[tuple[str, str]]:
    """Each is a field, or else literal text. .NET wants separators escaped, and we don't."""
    pieces = []
    for field, *texts, bare in _PIECE.findall(format):
        if bare.isalpha():
            raise HeadraceError(
                f"The time span format '{format}' can't hold '{bare}'. "
                "Its fields are d, h, m, s, f and F."
            )
        pieces.append((field, "".join(texts) + bare))
    return pieces

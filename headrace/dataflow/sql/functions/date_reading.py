"""Reading dates from text: by a pattern, as a strict SimpleDateFormat does, or as Spark casts."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise

from headrace.duckdb_text import quote

from ...syntax import FlowUnsupported
from ..fragments import Value, fill, let, texts
from .date_patterns import STRFTIME, Piece, culture_of, pieces_of
from .zones import offset_minutes, to_utc

_ZONES = {"utc": 0, "gmt": 0, "z": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7}
_ZONES |= {"mdt": -6, "pst": -8, "pdt": -7, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ISO_ZONES = {1: r"Z|[+-]\d\d", 2: r"Z|[+-]\d{4}", 3: r"Z|[+-]\d\d:\d\d"}
_NAMED_ZONE = rf"GMT[+-]\d\d?:\d\d|[+-]\d{{4}}|(?i:{'|'.join(z for z in _ZONES if z != 'z')})"
_RANGES = {"H": (0, 23), "k": (1, 24), "K": (0, 11), "h": (1, 12), "m": (0, 59), "s": (0, 59)}
_RANGES |= {"y": (1, 9999), "D": (1, 366), "S": (0, 999)}
_STRPTIME = STRFTIME | {"M": "%m", "d": "%d", "H": "%H", "yy": "%y", "MMM": "%b", "SSS": "%g"}
_STRPTIME |= {"h": "%I", "hh": "%I", "a": "%p"}
_SAME_FIELD = {"L": "M", "Z": "z", "X": "z"}
_NOTHING_MORE = r"(?:[ T0:.]*| 12[0:.]* ?(?i:am))(?:Z|UTC|\+00:?(?:00)?)?\s*$"
"""What may follow a pattern and change no value: midnight, zeros, or the zone UTC."""

_ISO_TIME = r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?"
_DAY = r"^\s*(\d{4})(?:-(\d\d?)(?:-(\d\d?)"
_ANY_DATE = _DAY + r"(?:[ T].*)?)?)?\s*$"
_ANY_TIME = (
    _DAY + r"(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?"
    r"\s*(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?)?)?)?)?)?\s*$"
)


def plain_date(text: object) -> str:
    """`yyyy`, `yyyy-M` or `yyyy-M-d`, which a time may follow."""

    def read(name: str) -> str:
        has_time = f"{name} LIKE '____-__-__ %' OR {name} LIKE '____-__-__T%'"
        return (
            f"CASE WHEN {name} LIKE '____-__-__' THEN TRY_CAST({name} AS DATE) "
            f"WHEN {has_time} THEN TRY_CAST(left({name}, 10) AS DATE) "
            f"ELSE CAST({_matched(name, _ANY_DATE, 'yMd', None)} AS DATE) END"
        )

    return let(read, text)


def plain_timestamp(text: object, zone: Value | None) -> str:
    def read(name: str, zone_name: str = "") -> str:
        place = zone and Value(zone_name, zone.type, zone.source)
        is_usual = f"{name} LIKE '____-__-__ __:__:__' AND NOT suffix({name}, '24:00:00')"
        quick = to_utc(f"TRY_CAST({name} AS TIMESTAMP)", place)
        is_iso = f"regexp_full_match({name}, '{_ISO_TIME}{'' if zone else 'Z?'})?')"
        slow = _matched(name, _ANY_TIME, "yMdHmsfz", place)
        return f"CASE WHEN {is_usual} OR {is_iso} THEN {quick} ELSE {slow} END"

    return let(read, text, *filter(None, [zone]))


def read_date(
    text: object, pattern: str, locale: str | None, zone: Value | None, *, exact: bool
) -> str:
    """A TIMESTAMP. As in Java, whatever follows the pattern is ignored, unless it is `exact`."""
    pieces = pieces_of(pattern)
    if odd := [piece.letter for piece in pieces if piece.letter in ("Y", "w", "W", "F")]:
        hint = " For the year, write yyyy." if odd[0] == "Y" else ""
        raise FlowUnsupported(f"Dates can't be read by week ({odd[0]} in {pattern!r}).{hint}")
    names = _names(pieces, locale)
    following = [*pieces[1:], Piece("", "")]
    regex = "^" + "".join(_regex(*pair, names) for pair in zip(pieces, following, strict=True))
    regex += _NOTHING_MORE if exact else ""
    fields = [_field(piece) for piece in pieces if piece.letter]

    def read(name: str, zone_name: str = "") -> str:
        place = zone and Value(zone_name, zone.type, zone.source)
        slow = _matched(name, regex, fields, place, names)
        quick = _quickly(name, pieces, locale, exact)
        return f"coalesce({to_utc(quick, place)}, {slow})" if quick else slow

    return let(read, text, *filter(None, [zone]))


def _quickly(text: str, pieces: Sequence[Piece], locale: str | None, exact: bool) -> str | None:
    """DuckDB's own reader, ten times faster, for the text on which it agrees with Java's."""
    codes = _STRPTIME if locale is None else STRFTIME
    letters = [piece.letter for piece in pieces if piece.letter]
    if (
        any(piece.letter and piece.text not in codes for piece in pieces)
        or any(a.is_number and b.is_number and len(a.text) < 2 for a, b in pairwise(pieces))
        or len(set(letters)) < len(letters)
        or "y" not in letters
        or ("h" in letters) != ("a" in letters)
        or {"h", "H"} <= set(letters)
    ):
        return None
    format = quote(
        "".join(codes[p.text] if p.letter else p.text.replace("%", "%%") for p in pieces)
    )
    width = sum(max(len(piece.text), 2 * bool(piece.letter)) for piece in pieces)
    spelled = {piece.text for piece in pieces if piece.letter}
    # It reads words such as 'epoch', and `.5` as half a second, so those go the slow way.
    is_full = f"length({text}) = {width}" if spelled & {"SSS", "yy"} else "TRUE"
    ends_early = f"length({text}) > {width} AND {text}[{width + 1}] NOT BETWEEN '0' AND '9'"
    ends_early = "FALSE" if exact else ends_early
    found = (
        f"CASE WHEN {text} BETWEEN '0' AND ':' THEN coalesce("
        f"CASE WHEN {is_full} THEN try_strptime({text}, {format}) END, "
        f"CASE WHEN {ends_early} THEN try_strptime(left({text}, {width}), {format}) END) END"
    )
    year = datetime.now(UTC).year
    first, last = (year - 79, year + 19) if "yy" in spelled else (1000, 9999)
    return fill(f"CASE WHEN year(@0) BETWEEN {first} AND {last} THEN @0 END", found)


def _field(piece: Piece) -> str:
    """Its letter, or for another way to write that field, a name of its own."""
    width = len(piece.text)
    if piece.letter in "ML" and width > 2:
        return "month"
    if piece.letter == "y" and width < 3:
        return "yy"
    return "f" if piece.letter == "S" and width > 3 else _SAME_FIELD.get(piece.letter, piece.letter)


def _names(pieces: Sequence[Piece], locale: str | None) -> dict[str, tuple[str, ...]]:
    if all(piece.is_number or piece.letter in "zZX" for piece in pieces):
        return {}
    culture = culture_of(locale)
    return {
        "month": (*culture.months, *culture.months_in_dates, *culture.short_months),
        "E": (*culture.days, *culture.short_days),
        "a": culture.halves,
        "G": ("AD",),
    }


def _regex(piece: Piece, following: Piece, names: Mapping[str, Sequence[str]]) -> str:
    if not piece.letter:
        return re.escape(piece.text)
    if piece.text == "yyyy" and not following.is_number:  # Java would read 24 as the year 0024.
        digits = r"\d{4,}"
    elif piece.is_number:
        digits = rf"\d{{{len(piece.text)}}}" if following.is_number else r"\d+"
    elif _field(piece) in names:
        longest_first = sorted(names[_field(piece)], key=len, reverse=True)
        digits = f"(?i:{'|'.join(map(re.escape, longest_first))})"
    else:
        digits = _ISO_ZONES[min(len(piece.text), 3)] if piece.letter == "X" else _NAMED_ZONE
    return rf"[ \t]*({digits})" if piece.is_number else f"({digits})"


def _matched(
    text: str,
    regex: str,
    fields: Sequence[str],
    zone: Value | None,
    names: Mapping[str, Sequence[str]] | None = None,
) -> str:
    labels = [f"g{index}" for index in range(len(fields) + 1)]
    found = f"regexp_extract({text}, {quote(f'({regex})')}, {texts(labels)})"

    def built(groups: str) -> str:
        given = {field: f"{groups}['g{index}']" for index, field in enumerate(fields, 1)}
        local, checks = _Fields(given, names or {}).moment()
        moment = to_utc(f"TRY({local})", zone)
        if "z" in given:
            offset = f"TRY({local}) - to_minutes({_offset(given['z'])})"
            moment = f"CASE WHEN {given['z']} = '' THEN {moment} ELSE {offset} END"
        valid = " AND ".join([f"{groups}['g0'] <> ''", *checks])
        return f"CASE WHEN TRY({valid}) THEN {moment} END"

    return let(built, found)


def _offset(zone: str) -> str:
    hours = f"{list(_ZONES.values())}[list_position({texts(_ZONES)}, lower({zone}))]"
    return f"coalesce({hours} * 60, {offset_minutes(zone)})"


class _Fields:
    """The SQL of the texts that a pattern matched, by field."""

    def __init__(self, given: Mapping[str, str], names: Mapping[str, Sequence[str]]) -> None:
        self._given, self._names = given, names

    def moment(self) -> tuple[str, list[str]]:
        """The local time, and what must hold for it to be valid."""
        day = self._day()
        checks = [
            f"{self._number(field, low)} BETWEEN {low} AND {high}"
            for field, (low, high) in _RANGES.items()
            if field in self._given
        ]
        checks += self._agreements(day)
        seconds = f"({self._hour()} * 60 + {self._number('m')}) * 60 + {self._number('s')}"
        fraction = f"{self._number('S')} * 1000"
        if "f" in self._given:
            fraction = f"CAST(rpad({self._given['f']}, 6, '0') AS BIGINT)"
        return f"{day} + to_microseconds(CAST({seconds} AS BIGINT) * 1000000 + {fraction})", checks

    def _number(self, field: str, default: int = 0) -> str:
        if field not in self._given:
            return str(default)
        return f"coalesce(CAST(nullif({self._given[field]}, '') AS INTEGER), {default})"

    def _place(self, field: str, count: int) -> str:
        """From 0."""
        known = texts(name.lower() for name in self._names[field])
        return f"(list_position({known}, lower({self._given[field]})) - 1) % {count}"

    def _month(self) -> str:
        return (
            f"({self._place('month', 12)} + 1)" if "month" in self._given else self._number("M", 1)
        )

    def _year(self) -> str:
        if "yy" not in self._given:
            return self._number("y", 1970)
        # Two digits name a day in the hundred years that began 80 years ago.
        now = datetime.now(UTC)
        century, year = divmod(now.year - 80, 100)
        short = self._number("yy")
        day = f"{short} * 10000 + {self._month()} * 100 + {self._number('d', 1)}"
        later = f"CAST({day} <= {year * 10000 + now.month * 100 + now.day} AS INTEGER)"
        added = f"CASE WHEN length({self._given['yy']}) = 2 THEN {century} + {later} ELSE 0 END"
        return f"({short} + 100 * {added})"

    def _day(self) -> str:
        if "D" in self._given:
            return f"(make_date({self._year()}, 1, 1) + {self._number('D')} - 1)"
        return f"make_date({self._year()}, {self._month()}, {self._number('d', 1)})"

    def _hour(self) -> str:
        for field in ("H", "k"):
            if field in self._given:
                return f"({self._number(field)} % 24)"
        half = self._place("a", 2) if "a" in self._given else "0"
        return f"({self._number('h' if 'h' in self._given else 'K')} % 12 + 12 * ({half}))"

    def _agreements(self, day: str) -> list[str]:
        """A field that others imply has to match them."""
        given, checks = self._given.keys(), []
        if "yy" in given:
            checks.append(f"{self._year()} BETWEEN 1 AND 9999")
        if "z" in given:
            checks.append(f"coalesce(abs({_offset(self._given['z'])}), 0) < 24 * 60")
        if "D" in given:
            checks.append(f"year({day}) = {self._year()}")
        if "D" in given and given & {"M", "month"}:
            checks.append(f"month({day}) = {self._month()}")
        if "E" in given and given & {"d", "D"}:
            checks.append(f"dayofweek({day}) = {self._place('E', 7)}")
        if "u" in given and given & {"d", "D"}:
            checks.append(f"isodow({day}) = {self._number('u')}")
        if "a" in given:
            checks.append(f"{self._hour()} // 12 = {self._place('a', 2)}")
        return checks

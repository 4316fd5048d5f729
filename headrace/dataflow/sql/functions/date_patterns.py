"""The patterns of Java's SimpleDateFormat, and writing dates by them."""

import re
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from headrace.duckdb_text import quote
from headrace.errors import HeadraceError

from ...syntax import FlowError, FlowUnsupported
from ..fragments import let, texts

if TYPE_CHECKING:
    from headrace.expressions.cultures import Culture

_LETTERS = "GyYMLwWDdFEuaHkKhmsSzZX"
_PIECE = re.compile(r"([A-Za-z])\1*|''|'((?:[^']|'')*)'|[^A-Za-z']")

STRFTIME = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
_ONLY_WRITTEN = {"yy": "%y", "M": "%-m", "d": "%-d", "H": "%-H", "hh": "%I", "SSS": "%g"}
# Weeks are those of the United States: each belongs to the year of its Saturday.
_SATURDAY = "(CAST({0} AS DATE) + CAST(6 - dayofweek({0}) AS INTEGER))"
_NUMBERS = {
    "y": "year({0})",
    "M": "month({0})",
    "L": "month({0})",
    "d": "day({0})",
    "D": "dayofyear({0})",
    "u": "isodow({0})",
    "F": "(day({0}) + 6) // 7",
    "Y": f"year({_SATURDAY})",
    "w": f"(dayofyear({_SATURDAY}) + 6) // 7",
    "W": "(day({0}) + 12 - dayofweek({0})) // 7",
    "H": "hour({0})",
    "k": "(hour({0}) + 23) % 24 + 1",
    "K": "hour({0}) % 12",
    "h": "(hour({0}) + 11) % 12 + 1",
    "m": "minute({0})",
    "s": "second({0})",
    "S": "millisecond({0}) % 1000",
}
_FIXED = {"G": "AD", "Z": "+0000", "X": "Z", "z": "UTC"}


class Piece(NamedTuple):
    letter: str
    """Empty for literal text."""
    text: str

    @property
    def is_number(self) -> bool:
        return self.letter in _NUMBERS and not (self.letter in "ML" and len(self.text) > 2)


def pieces_of(pattern: str) -> list[Piece]:
    found = list(_PIECE.finditer(pattern))
    if sum(len(each[0]) for each in found) < len(pattern):
        raise FlowError(f"The date format {pattern!r} has a quote that is never closed.")
    if odd := [each[1] for each in found if each[1] and each[1] not in _LETTERS]:
        raise FlowError(
            f"The date format {pattern!r} has the letter {odd[0]}, which means nothing. "
            rf"Put plain letters in quotes, as in \'{odd[0]}\'."
        )
    return [Piece(each[1] or "", (each[2] or each[0]).replace("''", "'")) for each in found]


def culture_of(locale: str | None) -> Culture:
    from headrace.expressions.cultures import find_culture

    try:
        return find_culture((locale or "").replace("_", "-"))
    except HeadraceError as error:
        raise FlowError(str(error)) from None


def write_date(moment: object, pattern: str, locale: str | None) -> str:
    pieces = pieces_of(pattern)
    if locale not in (None, "en", "en-US") and any(p.letter in ("Y", "w", "W") for p in pieces):
        raise FlowUnsupported(f"Weeks (Y, w, W) are only numbered as in en-US, not {locale}.")
    alone = sum(bool(piece.letter) for piece in pieces) == 1

    def written(name: str) -> str:
        parts = []
        for is_plain, run in groupby(pieces, key=lambda piece: _strftime(piece) is not None):
            if is_plain:
                parts.append(f"strftime({name}, {quote(''.join(map(str, map(_strftime, run))))})")
            else:
                parts += [_field(name, piece, locale, alone=alone) for piece in run]
        return " || ".join(parts)

    return let(written, f"CAST({moment} AS TIMESTAMP)")


def _strftime(piece: Piece) -> str | None:
    if piece.text.startswith("zzzz") and piece.letter:
        return "Coordinated Universal Time"
    if not piece.letter:
        return piece.text.replace("%", "%%")
    return _FIXED.get(piece.letter) or (STRFTIME | _ONLY_WRITTEN).get(piece.text)


def _field(moment: str, piece: Piece, locale: str | None, *, alone: bool) -> str:
    width = len(piece.text)
    if piece.letter == "S" and width > 3:
        return f"rpad(strftime({moment}, '%f'), {width}, '0')"
    if piece.is_number:
        number = _NUMBERS[piece.letter].format(moment) + " % 100" * (piece.text == "YY")
        return f"printf('%0{width}d', {number})"
    culture = culture_of(locale)
    if piece.letter == "a":
        return f"{texts(culture.halves)}[hour({moment}) // 12 + 1]"
    if piece.letter == "E":
        return (
            f"{texts(culture.days if width > 3 else culture.short_days)}[dayofweek({moment}) + 1]"
        )
    wide = culture.months if alone or piece.letter == "L" else culture.months_in_dates
    return f"{texts(wide if width > 3 else culture.short_months)}[month({moment})]"

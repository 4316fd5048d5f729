"""Text to integers, decimals and floats: exactly, or not at all."""

import math
import re
import struct
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from headrace.expressions.cultures import find_culture

from .misfits import (
    SETTINGS,
    Ambiguous,
    Misfits,
    Style,
    longest,
    one_by_one,
    piece_by_piece,
    tidy,
    try_cast,
)
from .texts import holds, joined

_EXACT = Context(prec=200, rounding=ROUND_HALF_UP)
_SET_CULTURE = f"Set {SETTINGS}.culture, such as en-US or de-DE"
_ALLOW = f"{SETTINGS}.allowDataTruncation"
_NOT_FINITE = ("nan", "inf", "infinity")
_THOUSANDS = r"^\s*[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?\s*$"
_FLOATS = {16: (3, 2**11), 32: (6, 2**24), 64: (15, 2**53)}
"""By width: the digits that a float always keeps, and where it starts to skip whole numbers."""


def to_number(text: pa.Array, kind: pa.DataType, style: Style) -> pa.Array:
    point = find_culture(style.culture or "").decimal_point
    numbers = by_arrow(text, kind) if point == "." else None
    if style.doubts_points and (numbers is None or not pa.types.is_integer(kind)):
        _settle_points(text, kind, style)
    if numbers is None:
        numbers = _in_any_spelling(tidy(text), kind, style, point)
    if pa.types.is_floating(kind) and not style.truncate:
        _refuse_lost_digits(text, numbers, style)
    return numbers


def _settle_points(text: pa.Array, kind: pa.DataType, style: Style) -> None:
    """1.250 is a fraction, unless there is a sign of thousands and no number such as 1.25."""
    if not holds(text, "."):
        return
    for piece in (text[:64], text):
        grouped = pc.match_substring_regex(piece, _THOUSANDS)
        if pc.and_not(pc.match_substring_regex(piece, r"\.\d"), grouped).true_count:
            style.doubts_points = False
            return

    def has(pattern: str) -> bool:
        return bool(pc.match_substring_regex(text, pattern).true_count)

    # A program that writes 1.250 for a fraction would write 500 as 500.000.
    mixed = has(r"^\s*-?[1-9]\d{0,2}\s*$") and has(r"\.\d\d0\s*$")
    likely = pa.types.is_integer(kind) or style.semicolons or mixed or has(r"\d,\d")
    if likely and grouped.true_count:
        raise Ambiguous(grouped, f"could have a decimal point or a thousands point. {_SET_CULTURE}")


def _refuse_lost_digits(text: pa.Array, floats: pa.Array, style: Style) -> None:
    """Unless truncation is forbidden, a float may round a fraction, but not a whole number."""
    width = floats.type.bit_width
    digits, whole = _FLOATS[width]
    if longest(text) <= digits and not _has_letter(text, "eE"):
        return
    sizes = pc.abs(floats.cast(pa.float64()))
    least, most = (size or 0 for size in pc.min_max(sizes).as_py().values())
    if style.truncate is None and least > 0 and most < whole:
        return
    doubtful = pc.greater(pc.binary_length(pc.ascii_trim(text, "-0. ")), digits)
    if style.truncate is None:
        doubtful = pc.and_(doubtful, pc.greater_equal(sizes, float(whole)))
    vanished = pc.and_(pc.equal(sizes, 0.0), pc.match_substring_regex(text, "^[^eE]*[1-9]"))
    rows = pc.indices_nonzero(pc.and_(pc.or_(doubtful, vanished), pc.is_finite(sizes)))
    given, kept = tidy(text.take(rows)), floats.take(rows)
    shortest = kept.cast(pa.string())
    changed = pa.table([rows, given, shortest, kept], list("abcd")).filter(
        pc.not_equal(given, shortest)
    )
    lost = [
        row
        for row, spelled, short, exact in zip(*changed.to_pydict().values(), strict=True)
        if not _stands_for(_read(spelled, style.culture), short, exact)
    ]
    if lost:
        reason = f"has more digits than a {width}-bit float. To round it, set {_ALLOW}"
        raise Misfits(dict.fromkeys(lost, reason))


def _stands_for(number: Decimal, shortest: str, exact: float) -> bool:
    """Programs print a float with as few digits as they can, or with a set number of them."""
    to_as_many_digits = Context(prec=len(number.as_tuple().digits))
    return number in (Decimal(shortest), to_as_many_digits.create_decimal_from_float(exact))


def _in_any_spelling(text: pa.Array, kind: pa.DataType, style: Style, point: str) -> pa.Array:
    # 1,234 may be a thousand or a fraction, unless something in the column tells which.
    settled = bool(style.culture) or pa.types.is_integer(kind) or holds(text, ".")

    def quickly(piece: pa.Array) -> pa.Array | None:
        if point != "." and holds(piece, "."):
            return None
        return by_arrow(pc.replace_substring(piece, point, "."), kind)

    return piece_by_piece(text, quickly, lambda piece: _by_python(piece, kind, style, settled))


def by_arrow(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """None where Arrow fails, or might be wrong: it reads hex, and lets large values wrap."""
    if pa.types.is_integer(kind):
        return None if _has_letter(text, "xX") else try_cast(text, kind)
    if pa.types.is_floating(kind):
        floats = try_cast(text, kind)
        return None if floats is None or pc.is_inf(floats).true_count else floats
    if (digits := longest(text)) + kind.scale <= 38 and not _has_letter(text, "eE"):
        return try_cast(text, kind)
    if digits > 38 or (rough := try_cast(text, pa.float64())) is None:
        return None
    fits = (pc.max(pc.abs(rough)).as_py() or 0) < 10.0 ** (kind.precision - kind.scale)
    return try_cast(text, kind) if fits else None


def _has_letter(text: pa.Array, letters: str) -> bool:
    whole = joined(text)
    return any(letter in whole for letter in letters.encode())


def _by_python(text: pa.Array, kind: pa.DataType, style: Style, settled: bool) -> pa.Array:
    is_decimal = pa.types.is_decimal(kind)
    fit = _decimal if is_decimal else _integer if pa.types.is_integer(kind) else _float

    def convert(value: str) -> object:
        if pa.types.is_floating(kind) and value.lower().lstrip("+-") in _NOT_FINITE:
            return float(value)
        if not settled and re.fullmatch(r"[+-]?\d{1,3},\d{3}", value):
            raise ValueError(f"could have a decimal comma or a thousands comma. {_SET_CULTURE}")
        return fit(_read(value, style.culture), kind, style)

    return one_by_one(text, convert, kind)


@lru_cache(maxsize=32)
def _spelling(culture: str) -> re.Pattern[str]:
    known = find_culture(culture)
    mark = r"\s" if known.thousands.isspace() else re.escape(known.thousands)
    mark = "[’']" if mark == "’" else mark
    point = re.escape(known.decimal_point)
    whole = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}|[0-9]*"
    return re.compile(
        rf"([-+−]?)(?=(?:{point})?[0-9])({whole})(?:{point}([0-9]*))?(?:[eE]([-+]?[0-9]{{1,4}}))?"
    )


def _read(text: str, culture: str | None) -> Decimal:
    if not (parts := _spelling(culture or "").fullmatch(text)):
        if culture:
            raise ValueError(f"isn't a number as {culture} writes them")
        foreign = re.fullmatch(r"[-+]?\d[\d.,'’\s]*\d", text)
        raise ValueError(
            f"isn't a number in en-US. {_SET_CULTURE}" if foreign else "isn't a number"
        )
    sign = "-" if parts[1] in ("-", "−") else ""
    return Decimal(f"{sign}0{re.sub('[^0-9]', '', parts[2])}.{parts[3] or ''}e{parts[4] or 0}")


def _integer(number: Decimal, kind: pa.DataType, style: Style) -> int:
    if number != number.to_integral_value():
        raise ValueError("isn't a whole number")
    low = -(2 ** (kind.bit_width - 1)) if pa.types.is_signed_integer(kind) else 0
    high = low + 2**kind.bit_width - 1
    if not low <= number <= high:
        raise ValueError(f"is outside the column's range, {low} to {high}")
    return int(number)


def _decimal(number: Decimal, kind: pa.DataType, style: Style) -> Decimal:
    name, limit = f"decimal({kind.precision}, {kind.scale})", 10 ** (kind.precision - kind.scale)
    rounded = number
    if number.copy_abs() < limit:
        rounded = number.quantize(Decimal(1).scaleb(-kind.scale), context=_EXACT)
    if rounded.copy_abs() >= limit:
        raise ValueError(f"is too large for {name}")
    if rounded != number and not style.truncate:
        raise ValueError(f"has more decimal places than {name}. To round it, set {_ALLOW}")
    return rounded


def _float(number: Decimal, kind: pa.DataType, style: Style) -> float:
    rounded = float(number)
    try:
        struct.pack({16: "<e", 32: "<f", 64: "<d"}[kind.bit_width], rounded)
    except OverflowError:
        rounded = math.inf
    if math.isinf(rounded):
        raise ValueError(f"is too large for a {kind.bit_width}-bit float")
    return rounded

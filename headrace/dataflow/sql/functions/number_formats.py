"""Numbers as text: Java's default spelling, and the patterns of its DecimalFormat."""

import re
from dataclasses import dataclass

from headrace.duckdb_text import quote

from ... import types
from ...syntax import FlowError, FlowUnsupported
from ...types import Type
from ..fragments import Value, cast, fill, let
from .date_patterns import culture_of
from .rounding import HALF_EVEN, round_decimal

_AFFIX = r"(?:'[^']*'|[^#0,.;'])*"
_PATTERN = re.compile(
    rf"(?P<prefix>{_AFFIX})(?P<whole>[#,]*[0,]*)(?P<point>\.(?P<fraction>0*#*))?"
    rf"(?:E(?P<exponent>0+))?(?P<suffix>{_AFFIX})"
    rf"(?:;(?P<minus_prefix>{_AFFIX})[#0,.]*(?:E0+)?(?P<minus_suffix>{_AFFIX}))?"
)
_SHIFTS = {"%": 2, "‰": 3}
_DIGITS = "replace(split_part(@0, 'e', 1), '.', '')"
_SIGNIFICANT = f"trim({_DIGITS}, '0')"
_POWER = (
    "(length(split_part(split_part(@0, 'e', 1), '.', 1)) - 1 "
    f"- length({_DIGITS}) + length(ltrim({_DIGITS}, '0')) "
    "+ coalesce(TRY_CAST(split_part(@0, 'e', 2) AS INTEGER), 0))"
)
"""Of the first significant digit, in an unsigned number that DuckDB has spelled."""


def spell(number: Value) -> str:
    if number.type.is_integral:
        return f"CAST({number} AS VARCHAR)"
    if number.type.name == "decimal":  # DuckDB drops the 0 of 0.5 where a type has no room for it.
        spelled = f"CAST({number} AS VARCHAR)"
        is_fraction = number.type.precision == number.type.scale
        return f"replace({spelled}, '.', '0.')" if is_fraction else spelled
    scientific = fill(
        f"{_SIGNIFICANT}[1] || '.' || coalesce(nullif({_SIGNIFICANT}[2:], ''), '0') "
        f"|| 'E' || {_POWER}",
        "spelled",
    )
    return fill(
        "CASE WHEN abs(@0) >= 1e-3 AND abs(@0) < 1e7 OR @0 = 0 THEN CAST(@0 AS VARCHAR) "
        "WHEN isnan(@0) THEN 'NaN' ELSE CASE WHEN @0 < 0 THEN '-' ELSE '' END || "
        f"CASE WHEN isinf(@0) THEN 'Infinity' ELSE "
        f"invoke(lambda spelled: {scientific}, CAST(abs(@0) AS VARCHAR)) END END",
        number,
    )


@dataclass(frozen=True)
class _Format:
    positive: tuple[str, str]
    negative: tuple[str, str]
    """Each a prefix and a suffix."""
    whole: tuple[int, int]
    fraction: tuple[int, int]
    """Each the fewest digits and the most."""
    always_point: bool
    grouping: int
    exponent: int
    shift: int
    """Places that the point moves, for a percentage."""
    point: str
    thousands: str


def _format(pattern: str, locale: str | None) -> _Format:
    found = _PATTERN.fullmatch(pattern)
    if not found or found["whole"].endswith(",") or len(pattern) > 300:
        raise FlowError(f"{pattern[:60]!r} isn't a number format. An example is '#,##0.00'.")
    if "¤" in pattern and locale not in (None, "en-US"):
        raise FlowUnsupported("The currency sign ¤ is only known for en-US. Write the symbol.")
    prefix, suffix = _affix(found["prefix"]), _affix(found["suffix"])
    negative = (_affix(found["minus_prefix"] or ""), _affix(found["minus_suffix"] or ""))
    if found["minus_prefix"] is None or negative == (prefix, suffix):
        negative = (f"-{prefix}", suffix)
    whole, fraction = found["whole"].replace(",", ""), found["fraction"] or ""
    fewest, fewest_places = whole.count("0"), fraction.count("0")
    if found["point"] and not fewest and not fewest_places:  # Java reads #.## as 0.##, .# as .0
        fewest, fewest_places = (1, 0) if whole else (0, min(len(fraction), 1))
    unquoted = re.sub("'[^']*'", "", pattern)
    culture = culture_of(locale) if locale else None
    return _Format(
        (prefix, suffix),
        negative,
        (fewest, len(whole)),
        (fewest_places, len(fraction)),
        always_point=bool(found["point"]) and not (fraction and whole),
        grouping=len(found["whole"].rpartition(",")[2]) if "," in found["whole"] else 0,
        exponent=len(found["exponent"] or ""),
        shift=next((places for mark, places in _SHIFTS.items() if mark in unquoted), 0),
        point=culture.decimal_point if culture else ".",
        thousands=culture.thousands if culture else ",",
    )


def _affix(pattern: str) -> str:
    def plain(found: re.Match[str]) -> str:
        return marks.get(found[0]) or found[0][1:-1].replace("''", "'")

    marks = {"''": "'", "¤": "$", "¤¤": "USD"}
    return re.sub("''|'(?:[^']|'')*'|¤¤?", plain, pattern)


def read_number(text: object, pattern: str, locale: str | None, *, exact: bool) -> str:
    """Text that DuckDB's casts take.

    Java ignores whatever follows the number, and so reads `12,50` as 12. Here that may hold no
    digits, and when `exact` nothing may follow.
    """
    format = _format(pattern, locale)
    point, thousands = re.escape(format.point), re.escape(format.thousands)
    size, rest = format.grouping, r"\s*$" if exact else r"\D*$"
    groups = rf"\d+(?:{thousands}\d{{{min(size, 2)},{size}}})*{thousands}\d{{{size}}}|"
    whole = rf"(?:{groups if size else ''}\d*)"
    digits = rf"({whole}(?:{point}\d*)?(?:E-?\d+)?)"

    def read(name: str) -> str:
        signed = []
        for sign, (prefix, suffix) in (("", format.positive), ("-", format.negative)):
            regex = quote(f"^{re.escape(prefix)}{digits}{re.escape(suffix)}{rest}")
            signed.append((len(prefix + suffix), sign, f"regexp_extract({name}, {regex}, 1)"))
        attempts = (
            fill(f"CASE WHEN regexp_matches(@0, '^\\D*\\d') THEN '{sign}' || @0 END", found)
            for _, sign, found in sorted(signed, key=lambda entry: -entry[0])
        )
        bare = f"replace(coalesce({', '.join(attempts)}), {quote(format.thousands)}, '')"
        found = f"replace({bare}, {quote(format.point)}, '.')"
        if (format.positive, format.negative, format.point) != (("", ""), ("-", ""), "."):
            return found
        return rf"CASE WHEN regexp_full_match({name}, '-?\d+\.?\d*') THEN {name} ELSE {found} END"

    plain = let(read, text)
    return f"({plain} || 'e-{format.shift}')" if format.shift else plain


def write_number(number: Value, pattern: str, locale: str | None) -> str:
    format = _format(pattern, locale)

    def written(name: str) -> str:
        size = _shifted(name, number.type, format.shift)
        body = (_scientific if format.exponent else _fixed)(size, format)
        body = _quickly(size, format, body)
        is_negative = f"{name} < 0"
        if number.type.is_floating:
            body = f"CASE WHEN isinf({name}) THEN '∞' ELSE {body} END"
            is_negative = f"signbit({name})"
        prefix, suffix = (
            f"CASE WHEN {is_negative} THEN {quote(minus)} ELSE {quote(plus)} END"
            for plus, minus in zip(format.positive, format.negative, strict=True)
        )
        whole = f"{prefix} || {body} || {suffix}"
        is_nan = f"isnan({name})" if number.type.is_floating else "FALSE"
        return f"CASE WHEN {is_nan} THEN 'NaN' ELSE {whole} END"

    return let(written, number)


def _shifted(number: str, type: Type, shift: int) -> Value:
    """Its size, times 100 for a percentage, as a double or a decimal."""
    if type.is_floating:
        return Value(f"abs(CAST({number} AS DOUBLE) * 1e{shift})", types.DOUBLE)
    exact = types.as_decimal(type)
    held = types.decimal(min(exact.precision + shift + 1, types.MAX_PRECISION), exact.scale)
    return Value(cast(f"abs({cast(number, held)}) * {10**shift}", held), held)


def _quickly(size: Value, format: _Format, otherwise: str) -> str:
    """DuckDB's own formatting is several times faster, and does for the usual patterns."""
    fewest, most = format.fraction
    is_usual = format.whole[0] <= 1 and format.grouping in (0, 3) and fewest in (0, most)
    is_usual &= (format.point, format.thousands) == (".", ",") and most < 15
    if not is_usual or format.exponent or format.always_point or (fewest and not format.whole[0]):
        return otherwise
    number = size.sql if size.type.is_floating else _half_even(size, most)
    written = f"format('{{:{',' * bool(format.grouping)}.{most}f}}', CAST({number} AS DOUBLE))"
    if fewest < most:
        written = f"rtrim(rtrim({written}, '0'), '.')"
    return f"CASE WHEN {size} < 1e{14 - most} THEN {written} ELSE {otherwise} END"


def _half_even(size: Value, places: int) -> str:
    held = types.decimal(types.MAX_PRECISION, min(places, size.type.scale))
    return round_decimal(size, places, HALF_EVEN, held)


def _fixed(size: Value, format: _Format) -> str:
    most = format.fraction[1]
    if size.type.is_floating:
        # Java writes no more digits than tell one double from the next, then zeros.
        digits = (
            f"repeat('0', -{_POWER}) || {_SIGNIFICANT} || repeat('0', {_POWER} + 1)",
            f"greatest({_POWER} + 1, 1)",
        )
        shortest = fill(
            f"({digits[0]})[:{digits[1]}] || '.' || ({digits[0]})[{digits[1]} + 1:]", "t"
        )
        plain = let(
            lambda x: (
                f"coalesce(CASE WHEN {x} >= 1e{15 - most} THEN invoke(lambda t: "
                f"CASE WHEN {fill(f'length({_SIGNIFICANT}) - {_POWER} - 1', 't')} <= {most} "
                f"THEN {shortest} END, CAST({x} AS VARCHAR)) END, printf('%.{most}f', {x}))"
            ),
            size,
        )
    else:
        plain = f"CAST({_half_even(size, most)} AS VARCHAR)"
    return let(lambda text: _laid_out(text, format), plain)


def _laid_out(plain: str, format: _Format) -> str:
    """Rounded digits with a full stop, in the format's widths and marks."""
    width, places = format.whole[0], format.fraction[0]
    whole = f"ltrim(split_part({plain}, '.', 1), '0')"
    fraction = f"rtrim(split_part({plain}, '.', 2), '0')"
    is_empty = f"{whole} || {fraction} = ''" if not places else "FALSE"
    whole = (
        f"repeat('0', greatest({width}, CAST({is_empty} AS INTEGER)) - length({whole})) || {whole}"
    )
    if format.grouping and not format.exponent:
        groups = rf"regexp_replace(reverse({whole}), '(\d{{{format.grouping}}})', '\1,', 'g')"
        whole = f"replace(reverse(rtrim({groups}, ',')), ',', {quote(format.thousands)})"
    has_point = "TRUE" if places or format.always_point else f"{fraction} <> ''"
    point = f"CASE WHEN {has_point} THEN {quote(format.point)} ELSE '' END"
    return f"{whole} || {point} || {fraction} || repeat('0', {places} - length({fraction}))"


def _scientific(size: Value, format: _Format) -> str:
    (fewest, most), (fewest_places, most_places) = format.whole, format.fraction
    in_steps = most > 1 and most > fewest  # As in ##0.#E0, where the power is a multiple of 3.
    rounded = f"printf('%.{max(most + most_places - 1, 0)}e', CAST({size} AS DOUBLE))"

    def written(text: str) -> str:
        power = f"TRY_CAST(split_part({text}, 'e', 2) AS INTEGER)"
        width = f"(({power} % {most} + {most}) % {most} + 1)" if in_steps else str(fewest)
        digits = f"rtrim({fill(_DIGITS, text)}, '0')"
        length = f"greatest(length({digits}), {width}, {fewest + fewest_places})"
        padded = f"rpad({digits}, CAST({length} AS INTEGER), '0')"
        has_point = "TRUE" if format.always_point else f"{length} > {width}"
        point = f"CASE WHEN {has_point} THEN {quote(format.point)} ELSE '' END"
        shown = f"CASE WHEN {digits} = '' THEN 0 ELSE {power} - {width} + 1 END"
        exponent = f"CASE WHEN {shown} < 0 THEN 'E-' ELSE 'E' END"
        return (
            f"left({padded}, {width}) || {point} || substring({padded}, {width} + 1) || "
            f"{exponent} || printf('%0{format.exponent}d', abs({shown}))"
        )

    return let(written, rounded)

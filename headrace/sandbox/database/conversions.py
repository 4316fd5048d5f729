"""CAST, CONVERT and implicit conversions, with SQL Server's results and failures."""

from collections.abc import Callable

from headrace.connectors.sql.tsql_ranges import RANGES

from . import moments
from .errors import REFUSED, Refused, SqlError
from .fragments import Value, cast, fail, from_units, in_units, let, literal, local_time, quote
from .types import NUMBERS, SqlType

_CP1252 = bytes(range(128, 160)).decode("cp1252", "ignore")
_BEYOND_CP1252 = quote(rf"[^\x00-\xFF{_CP1252}]")
_GUID = r"'^\{?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})'"
_MONEY = ("money", "smallmoney")
_DAY = 86_400_000_000


def convert(value: Value, to: SqlType, style: int | None = None, *, safe: bool = False) -> Value:
    """CAST or CONVERT, which cut long text. With `safe`, a value that fails is NULL."""
    source = value.type
    if source == to:
        return value
    if source.family == "null":
        return literal(None, to)
    if _always_fits(source, to):
        return cast(value, to)
    if source.family == to.family and to.family in ("text", "binary"):
        return Value(_fit(_same_text(value, to), source, to), to)
    attempt = _CONVERTERS.get((_group(source), _group(to)))
    if attempt is None:
        raise _not_allowed(source, to)

    def build(v: str) -> str:
        sql = attempt(Value(v, source), to, style)
        failure = f"CASE WHEN {v} IS NOT NULL THEN {_failure(v, source, to)} END"
        return sql if safe else f"coalesce({sql}, {failure})"

    return cast(let(build, value), to)


def assign(value: Value, to: SqlType, place: str, row: str | None = None) -> Value:
    """Convert for storing in a column, where text that is too long is an error."""
    if to.size is None or value.type.family != to.family or to.family not in ("text", "binary"):
        return convert(value, to)

    def build(v: str) -> str:
        long, shown = f"octet_length({v}) > {to.size}", "''"
        if to.family == "text":
            trimmed = in_units(f"rtrim({v}, ' ')")
            long = f"CASE WHEN strlen({v}) > {to.size} THEN length({trimmed}) > {to.size} END"
            shown = f"left({v}, {min(to.size or 0, 100)})"
        at = f" || ', row ' || {row}" if row else ""
        error = fail(
            2628,
            "String or binary data would be truncated in {}. Truncated value: '{}'.",
            quote(place) + at,
            shown,
        )
        return f"CASE WHEN {long} THEN {error} ELSE {v} END"

    return convert(Value(let(build, value), SqlType(value.type.name)), to)


def in_range(value: Value, place: str = "", row: str | None = None) -> Value:
    """An error for what DuckDB's type holds and SQL Server's doesn't: NaN, or the year 10000."""
    kind = value.type
    if kind.name not in RANGES:
        return value
    at = quote(f", in {place}" if place else "") + (f" || ', row ' || {row}" if row else "")
    text = f"Arithmetic overflow error: {{}} is outside the range of {kind.name}{{}}."

    def build(v: str) -> str:
        error = fail(242 if kind.family == "moment" else 8115, text, v, at)
        return f"CASE WHEN NOT {_is_in_range(v, kind)} THEN {error} ELSE {v} END"

    return Value(let(build, value), kind)


def _is_in_range(v: str, kind: SqlType) -> str:
    if kind.family == "float":
        return f"isfinite({v})"
    return "({} BETWEEN '{}' AND '{}')".format(v, *RANGES[kind.name])


def _group(type: SqlType) -> str:
    return "number" if type.family in NUMBERS else type.family


def _always_fits(source: SqlType, to: SqlType) -> bool:
    if source.family in ("bit", "integer") and to.family == "integer":
        return source.rank <= to.rank
    if source.family in ("bit", "integer", "exact") and to.is_decimal:
        return source.scale <= to.scale and source.precision - source.scale <= (
            to.precision - to.scale
        )
    return source.family in NUMBERS and to.name == "float"


def _not_allowed(source: SqlType, to: SqlType) -> Exception:
    if "binary" in (source.family, to.family):
        return Refused(f"converting {source.name} to {to.name}")
    return SqlError(529, f"Conversion from data type {source.name} to {to.name} is not allowed.")


def _failure(v: str, source: SqlType, to: SqlType) -> str:
    if source.family != "text":
        if to.family == "moment":
            return fail(242, f"The conversion to a {to.name} resulted in an out-of-range value.")
        return fail(8115, f"Arithmetic overflow error converting {source.name} to {to.name}.")
    if to.family == "moment":
        text = "Conversion failed when converting date and/or time from character string '{}'."
        return fail(241, text, v)
    if to.family == "guid":
        text = "Conversion failed when converting from a character string to uniqueidentifier."
        return fail(8169, text)
    if to.family in ("bit", "integer"):
        text = f"Conversion failed when converting the {source.name} value '{{}}' to data type"
        return fail(245, f"{text} {to.name}.", v)
    return fail(8114, f"Error converting data type {source.name} to {to.name}: '{{}}'.", v)


def _same_text(value: Value, to: SqlType) -> str:
    """SQL Server would turn into `?` what a varchar's code page lacks."""
    if to.is_unicode or not value.type.is_unicode:
        return value.sql
    lost = "the text '{}' as varchar, where SQL Server loses characters; use nvarchar"
    return let(
        lambda v: (
            f"CASE WHEN regexp_matches({v}, {_BEYOND_CP1252}) "
            f"THEN {fail(REFUSED, lost, f'left({v}, 40)')} ELSE {v} END"
        ),
        value,
    )


def _fit(sql: str, source: SqlType, to: SqlType) -> str:
    """Cut or pad to the declared length."""
    if to.size is None or (not to.is_padded and (source.size or to.size + 1) <= to.size):
        return sql
    if to.family == "binary":
        cut = f"rpad(hex({sql}), {2 * to.size}, '0')" if to.is_padded else None
        return f"unhex({cut or f'left(hex({sql}), {2 * to.size})'})"
    units = in_units if to.is_unicode else str
    back = from_units if to.is_unicode else str
    if to.is_padded:
        return back(f"rpad({units(sql)}, {to.size}, ' ')")
    return let(
        lambda v: (
            f"CASE WHEN strlen({v}) > {to.size} THEN {back(f'left({units(v)}, {to.size})')} "
            f"ELSE {v} END"
        ),
        sql,
    )


def _cut(sql: str, to: SqlType) -> str:
    return _fit(sql, SqlType(to.name), to)


def _number_to_number(value: Value, to: SqlType, style: int | None) -> str:
    sql = value.sql
    if to.family == "bit":
        return f"({sql} <> 0)"
    if to.family == "integer" and (value.type.is_decimal or value.type.family == "float"):
        sql = f"trunc({sql})"
    if to.family == "exact" and value.type.family == "float":
        sql = f"printf('%.40f', {sql})"  # DuckDB would scale it as a float, and so round twice.
    sql = f"TRY_CAST({sql} AS {to.stored})"
    if to.name in RANGES:
        return let(lambda v: f"CASE WHEN {_is_in_range(v, to)} THEN {v} END", sql)
    return sql


def _text_to_number(value: Value, to: SqlType, style: int | None) -> str:
    text = f"trim({value}, ' ')"
    if to.family == "bit":
        return (
            f"CASE WHEN lower({text}) IN ('true', 'false') THEN lower({text}) = 'true' "
            rf"WHEN regexp_full_match({text}, '[+-]?\d*') THEN regexp_matches({text}, '[1-9]') END"
        )
    pattern = r"[+-]?(\d+\.?\d*|\.\d+)"
    if to.family == "integer":
        pattern = r"[+-]?\d*"
    elif to.family == "float":
        pattern = rf"({pattern}([eE][+-]?\d+)?)?"
    elif not to.is_decimal:
        pattern, text = rf"({pattern}|[+-])?", f"regexp_replace({text}, '[$£€¥,]', '', 'g')"
    digits = Value(f"if({text} IN ('', '+', '-'), '0', {text})", value.type)
    number = _number_to_number(digits, to, style)
    return f"CASE WHEN regexp_full_match({text}, '{pattern}') THEN {number} END"


def _number_to_text(value: Value, to: SqlType, style: int | None) -> str:
    kind = value.type
    if kind.family == "float":
        layouts = {0: "%.6g", 1: "%.7e", 2: "%.15e"}
        if (layout := layouts.get(style or 0)) is None:
            raise Refused(f"CONVERT style {style} for float")
        text = rf"regexp_replace(printf('{layout}', {value}), 'e([+-])(\d\d)$', 'e\10\2')"
    elif kind.name in _MONEY:
        text = f"CAST(CAST({value} AS DECIMAL(38,{4 if style in (2, 126) else 2})) AS VARCHAR)"
        text = with_commas(text) if style not in (None, 0, 2, 126) else text
    else:
        text = f"CAST(CAST({value} AS DECIMAL(38,{kind.scale})) AS VARCHAR)"
    if to.size is None:
        return text
    starred = kind.family == "integer" and kind.name != "bigint" and not to.is_unicode
    overflow = "'*'" if starred else "NULL"
    return _cut(let(lambda t: f"if(length({t}) > {to.size}, {overflow}, {t})", text), to)


def with_commas(number: str) -> str:
    """A number's text, with its thousands separated."""
    return let(
        lambda n: (
            rf"regexp_extract({n}, '^-?') || ltrim(reverse(regexp_replace(reverse("
            rf"regexp_extract({n}, '\d+')), '(\d{{3}})', '\1,', 'g')), ',') || "
            rf"regexp_extract({n}, '\..*')"
        ),
        number,
    )


def _moment_to_moment(value: Value, to: SqlType, style: int | None) -> str:
    if {value.type.name, to.name} == {"date", "time"}:
        raise _not_allowed(value.type, to)
    if value.type.name == to.name == "datetimeoffset":
        return moments.from_timestamp(local_time(value), to, f"right({value}, 6)")
    return moments.from_timestamp(moments.exact_time(value), to)


def _number_to_moment(value: Value, to: SqlType, style: int | None) -> str:
    if not to.is_old_datetime:
        raise _not_allowed(value.type, to)
    since = f"to_microseconds(CAST(CAST({value} AS DOUBLE) * {_DAY} AS BIGINT))"
    return moments.from_timestamp(f"TRY(TIMESTAMP '1900-01-01' + {since})", to)


def _moment_to_number(value: Value, to: SqlType, style: int | None) -> str:
    if not value.type.is_old_datetime:
        raise _not_allowed(value.type, to)
    since = f"date_diff('microsecond', TIMESTAMP '1900-01-01', {moments.exact_time(value)})"
    days = f"(CAST({since} AS DOUBLE) / {_DAY})"
    return f"TRY_CAST({f'floor({days} + 0.5)' if to.family == 'integer' else days} AS {to.stored})"


def _binary_to_text(value: Value, to: SqlType, style: int | None) -> str:
    if style not in (1, 2):
        raise Refused("converting binary to text without CONVERT style 1 or 2")
    digits = f"hex({value})" if style == 2 else f"('0x' || hex({value}))"
    return _cut(f"left({digits}, {to.size // 2 * 2})" if to.size else digits, to)


def _text_to_binary(value: Value, to: SqlType, style: int | None) -> str:
    if style in (1, 2):
        pattern = ("0[xX]" if style == 1 else "") + "((?:[0-9a-fA-F]{2})*)"
        digits = f"regexp_extract({value}, '{pattern}', 1)"
        return _cut(f"if(regexp_full_match({value}, '{pattern}'), unhex({digits}), NULL)", to)
    if value.type.is_unicode:
        pair = "printf('%02x%02x', {0} % 256, {0} // 256)".format
        high, low = "(55232 + unicode(c) // 1024)", "(56320 + unicode(c) % 1024)"
        code = f"if(unicode(c) < 65536, {pair('unicode(c)')}, {pair(high)} || {pair(low)})"
    else:
        bytes_ = list(_CP1252.encode("cp1252"))
        code = f"printf('%02x', coalesce({bytes_}[instr('{_CP1252}', c)], unicode(c)))"
    each = f"list_transform(regexp_extract_all({value}, '(?s).'), lambda c: {code})"
    return _cut(f"unhex(array_to_string({each}, ''))", to)


def _guid_to_binary(value: Value, to: SqlType, style: int | None) -> str:
    swapped = r"'(..)(..)(..)(..)-(..)(..)-(..)(..)', '\4\3\2\1\6\5\8\7'"
    return _cut(f"unhex(replace(regexp_replace({value}, {swapped}), '-', ''))", to)


def _binary_to_number(value: Value, to: SqlType, style: int | None) -> str:
    if to.family != "integer":
        raise _not_allowed(value.type, to)
    bits = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}[to.name]
    digits = f"right('0' || hex({value}), {bits // 4})"
    unsigned = f"CAST(CAST('0x' || {digits} AS UBIGINT) AS HUGEINT)"
    if to.name == "tinyint":
        return unsigned
    return f"(({unsigned} + {2 ** (bits - 1)}) % {2**bits} - {2 ** (bits - 1)})"


def _guid_to_text(value: Value, to: SqlType, style: int | None) -> str:
    return _cut(f"upper({value})", to) if (to.size or 36) >= 36 else "NULL"


_CONVERTERS: dict[tuple[str, str], Callable[[Value, SqlType, int | None], str]] = {
    ("number", "number"): _number_to_number,
    ("number", "text"): _number_to_text,
    ("number", "moment"): _number_to_moment,
    ("text", "number"): _text_to_number,
    ("text", "moment"): lambda value, to, style: moments.parse(value.sql, to, style),
    ("text", "guid"): lambda v, to, style: f"nullif(regexp_extract(lower({v}), {_GUID}, 1), '')",
    ("text", "binary"): _text_to_binary,
    ("moment", "moment"): _moment_to_moment,
    ("moment", "number"): _moment_to_number,
    ("moment", "text"): lambda value, to, style: _cut(moments.show(value, style), to),
    ("guid", "text"): _guid_to_text,
    ("guid", "binary"): _guid_to_binary,
    ("binary", "number"): _binary_to_number,
    ("binary", "text"): _binary_to_text,
}

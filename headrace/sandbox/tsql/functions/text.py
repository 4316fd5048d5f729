"""String functions. Searches ignore case, and positions count UTF-16 units."""

from collections.abc import Sequence

from headrace.sandbox.database.conversions import convert
from headrace.sandbox.database.errors import REFUSED, BadSyntax, Refused, SqlError
from headrace.sandbox.database.fragments import (
    Value,
    cast,
    fail,
    from_units,
    in_units,
    let,
    quote,
)
from headrace.sandbox.database.types import BIGINT, FLOAT, INT, SYSNAME, SqlType

from ..grammar import Node
from ..operators import as_text, like_regex, text_of
from ..scope import Field, Relation, Scope, relation_of
from ..system_views import size_in_bytes
from .calls import Call, function

_LONGEST_REPLICATED = 100_000_000
_CP1252 = quote(
    "".join(bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(256))
)


def _units(text: Value) -> str:
    return in_units(text) if text.type.is_unicode else text.sql


def _piece(sql: str, text: Value) -> Value:
    """Some of `text`, given in units."""
    is_unicode = text.type.is_unicode
    to = SqlType("nvarchar" if is_unicode else "varchar", text.type.size)
    return Value(from_units(sql) if is_unicode else sql, to)


def _position(sql: str, text: Value) -> Value:
    return cast(sql, INT if text.type.size else BIGINT)


def _length(call: Call, index: int) -> str:
    error = fail(537, f"Invalid length parameter passed to the {call.name} function.")
    return let(lambda n: f"CASE WHEN {n} < 0 THEN {error} ELSE {n} END", call.integer(index))


@function("LEN", 1)
def _len(call: Call) -> Value:
    text = call.text(0)
    return _position(f"length(rtrim({_units(text)}, ' '))", text)


@function("DATALENGTH", 1)
def _data_length(call: Call) -> Value:
    value = call.value(0)
    if value.type.family == "text":
        return _position(f"length({_units(value)}) * {1 + value.type.is_unicode}", value)
    if value.type.family == "binary":
        return _position(f"octet_length({value})", value)
    if value.type.is_decimal:
        raise Refused("DATALENGTH of a decimal")
    if value.type.family == "null":
        return cast("NULL", INT)
    return cast(f"if({value} IS NULL, NULL, {size_in_bytes(value.type)})", INT)


@function("LEFT RIGHT", 2)
def _end(call: Call) -> Value:
    text = call.text(0)
    return _piece(f"{call.name}({_units(text)}, {_length(call, 1)})", text)


@function("SUBSTRING", 3)
def _substring(call: Call) -> Value:
    text = call.value(0)
    if text.type.family == "binary":
        raise Refused("SUBSTRING of binary data")
    if text.type.family != "text":
        raise call.invalid(0)

    def build(t: str, start: str, n: str) -> str:
        count = f"if({start} + {n} < 1, 0, if({start} < 1, {start} + {n} - 1, {n}))"
        return f"substring({t}, if({start} < 1, 1, {start}), {count})"

    return _piece(let(build, _units(text), call.integer(1), _length(call, 2)), text)


@function("UPPER LOWER REVERSE", 1)
def _same_length(call: Call) -> Value:
    text = call.text(0)
    sql = f"{call.name}({text})"
    if call.name == "UPPER":  # DuckDB would give a capital sharp s.
        sql = f"replace({sql}, 'ẞ', 'ß')"
    elif call.name == "REVERSE":  # DuckDB would keep CR LF, and accents, in their order.
        sql = let(lambda t: f"if({t} = '', '', list_aggr({_reversed(t)}, 'string_agg', ''))", text)
    return text_of(sql, [text], text.type.size)


def _reversed(text: str) -> str:
    return f"list_reverse(regexp_extract_all({text}, '(?s).'))"


@function("LTRIM RTRIM TRIM", 1, 2)
def _trim(call: Call) -> Value:
    texts = [as_text(value) for value in call.values()]
    text, *characters = reversed(texts) if call.name == "TRIM" else texts
    removed = let(lambda c: f"lower({c}) || upper({c})", *characters) if characters else "' '"
    return text_of(f"{call.name}({text}, {removed})", [text], text.type.size)


@function("REPLACE", 3)
def _replace(call: Call) -> Value:
    parts = [as_text(value) for value in call.values()]

    def build(text: str, old: str, new: str) -> str:
        replaced = rf"regexp_replace({text}, regexp_escape({old}), replace({new}, '\', '\\'), 'gi')"
        return f"if({old} = '' AND {new} IS NOT NULL, {text}, {replaced})"

    return _as_long_as_first(let(build, *parts), parts)


def _as_long_as_first(sql: str, parts: Sequence[Value]) -> Value:
    sized = [Value(part.sql, SqlType(part.type.name, parts[0].type.size)) for part in parts]
    return text_of(sql, sized, None)


@function("TRANSLATE", 3)
def _translate(call: Call) -> Value:
    parts = [as_text(value) for value in call.values()]
    error = fail(9828, "The second and third arguments of TRANSLATE must be of equal length.")

    def build(text: str, old: str, new: str) -> str:
        swapped = f"translate({text}, lower({old}) || upper({old}), {new} || {new})"
        return f"if(length({old}) <> length({new}), {error}, {swapped})"

    return _as_long_as_first(let(build, *parts), parts)


@function("CHARINDEX", 2, 3)
def _char_index(call: Call) -> Value:
    def build(needle: str, text: str, start: str) -> str:
        skipped = f"if({start} < 1, 0, {start} - 1)"
        found = f"instr(lower(substring({text}, {skipped} + 1)), lower({needle}))"
        return f"if({found} = 0 OR ({needle} = '' AND {found} = 1), 0, {found} + {skipped})"

    text = call.text(1)
    start = call.integer(2) if call.has(2) else "1"
    return _position(let(build, _units(call.text(0)), _units(text), start), text)


@function("PATINDEX", 2)
def _pattern_index(call: Call) -> Value:
    def build(regex: str, text: str) -> str:
        lazy = (
            rf"'(?s)^' || if(starts_with({regex}, '.*'), '(.*?)' || {regex}[3:], '()' || {regex})"
        )
        found = f"length(regexp_extract({text}, {lazy} || ' *$', 1)) + 1"
        return f"CAST(regexp_matches({text}, {lazy} || ' *$') AS INTEGER) * ({found})"

    text = call.text(1)
    return _position(let(build, like_regex(call.text(0)), f"lower({_units(text)})"), text)


@function("STUFF", 4)
def _stuff(call: Call) -> Value:
    def build(text: str, start: str, n: str, new: str) -> str:
        return (
            f"CASE WHEN {start} BETWEEN 1 AND length({text}) AND {n} >= 0 THEN "
            f"concat(left({text}, {start} - 1), {new}, substring({text}, {start} + {n})) END"
        )

    text, new = call.text(0), call.text(3)
    sql = _piece(let(build, _units(text), call.integer(1), call.integer(2), new), text).sql
    return text_of(sql, [text, new], (text.type.size or 0) + (new.type.size or 0))


@function("CONCAT", 2, 254)
@function("CONCAT_WS", 3, 254)
def _concat(call: Call) -> Value:
    parts = [as_text(value) for value in call.values()]
    size = sum(part.type.size or 0 for part in parts)
    first = parts[0].sql
    if call.name == "CONCAT_WS":
        first, size = f"coalesce({first}, '')", size + (parts[0].type.size or 0) * (len(parts) - 3)
    return text_of(f"{call.name}({', '.join([first, *map(str, parts[1:])])})", parts, size)


@function("REPLICATE", 2)
@function("SPACE", 1)
def _replicate(call: Call) -> Value:
    text = call.text(0) if call.has(1) else Value("' '", SqlType("varchar", 1))

    def build(t: str, n: str) -> str:
        if text.type.size:
            return f"CASE WHEN {n} >= 0 THEN repeat({t}, least({n}, 8000)) END"
        refusal = fail(REFUSED, f"a REPLICATE of more than {_LONGEST_REPLICATED:,} characters")
        times = f"CASE WHEN length({t}) * {n} > {_LONGEST_REPLICATED} THEN {refusal} ELSE {n} END"
        return f"CASE WHEN {n} >= 0 THEN repeat({t}, {times}) END"

    return text_of(let(build, text, call.integer(len(call.nodes) - 1)), [text], None)


@function("ASCII UNICODE", 1)
def _code(call: Call) -> Value:
    text = call.text(0)
    if call.name == "ASCII":
        first = convert(text, SqlType("varchar", 1))
        return cast(f"instr({_CP1252}, nullif({first}, '')) - 1", INT)
    code = f"nullif(unicode({text}), -1)"
    return cast(let(lambda c: f"if({c} < 65536, {c}, 55232 + {c} // 1024)", code), INT)


@function("CHAR NCHAR", 1)
def _character(call: Call) -> Value:
    def build(n: str) -> str:
        if call.name == "CHAR":
            return f"CASE WHEN {n} BETWEEN 0 AND 255 THEN substring({_CP1252}, {n} + 1, 1) END"
        return f"CASE WHEN {n} BETWEEN 0 AND 65535 THEN chr({n}) END"

    return Value(let(build, call.value(0, INT)), SqlType(call.name.lower(), 1))


@function("QUOTENAME", 1, 2)
def _quote_name(call: Call) -> Value:
    mark = call.constant_text(1) if call.has(1) else "["
    pairs = [pair for pair in ("[]", "''", '""', "()", "<>", "{}", "``") if mark and mark in pair]
    to = SqlType("nvarchar", 258)
    if not pairs:
        return cast("NULL", to)
    left, right = map(quote, pairs[0])

    def build(t: str) -> str:
        escaped = f"replace({t}, {right}, {right} || {right})"
        return f"CASE WHEN length({t}) <= 128 THEN {left} || {escaped} || {right} END"

    return Value(let(build, call.text(0)), to)


def name_part(name: object, number: object) -> str:
    """Of a dotted name that may be quoted, counting from its end."""
    part = r"""'(\[(?:[^\]]|\]\])*\]|"[^"]*"|[^.]*)\.'"""
    bare = (
        """CASE p[1] WHEN '[' THEN replace(p[2:-2], ']]', ']') ELSE nullif(trim(p, '"'), '') END"""
    )
    parts = f"list_transform(regexp_extract_all({name} || '.', {part}, 1), lambda p: {bare})"
    return let(
        lambda ps, n: f"CASE WHEN len({ps}) <= 4 AND {n} > 0 THEN {ps}[- {n}] END", parts, number
    )


@function("PARSENAME", 2)
def _parse_name(call: Call) -> Value:
    return Value(name_part(call.text(0), call.integer(1)), SYSNAME)


@function("STR", 1, 3)
def _str(call: Call) -> Value:
    width = call.constant_integer(1) if call.has(1) else 10
    digits = call.constant_integer(2) if call.has(2) else 0
    if width is None or digits is None or not (0 < width <= 8000 and 0 <= digits <= 16):
        raise Refused("STR with this length")

    def build(v: str) -> str:
        exact = f"TRY_CAST(printf('%.20f', {v}) AS DECIMAL(38,20))"
        # SQL Server writes a float's first 17 digits, and then zeros.
        whole, length = f"printf('%.0f', {v})", f"if({v} < 0, 18, 17)"
        first = f"left(replace(printf('%.16e', {v}), '.', ''), {length})"
        large = f"rpad({first}, CAST(length({whole}) AS INTEGER), '0')"
        shown = [
            f"if(abs({v}) < 1e17, CAST(round({exact}, {n}) AS VARCHAR), "
            f"{large} || '{'.' * bool(n)}{'0' * n}')"
            for n in range(digits, -1, -1)
        ]
        fits = " ".join(f"WHEN length({t}) <= {width} THEN lpad({t}, {width}, ' ')" for t in shown)
        return f"CASE {fits} WHEN {v} IS NOT NULL THEN repeat('*', {width}) END"

    return Value(let(build, call.value(0, FLOAT)), SqlType("varchar", width))


def string_split(scope: Scope, nodes: Sequence[Node]) -> Relation:
    call = Call("STRING_SPLIT", scope, nodes)
    if not 2 <= len(nodes) <= 3:
        raise BadSyntax("The STRING_SPLIT function requires 2 to 3 arguments")
    text, separator = call.text(0), call.constant_text(1)
    if len(separator or "") != 1:
        raise SqlError(214, "Procedure expects parameter 'separator' of type 'nchar(1)'.")
    fields = [Field("value", text_of("", [text], text.type.size))]
    if call.has(2) and call.constant_integer(2):
        fields.append(Field("ordinal", Value("", BIGINT)))
    parts = f"regexp_split_to_array({text}, '(?i)' || regexp_escape({quote(separator)}))"
    query = f"SELECT unnest(p) AS c0, generate_subscripts(p, 1) AS c1 FROM (SELECT {parts} AS p)"
    return relation_of(query, fields)

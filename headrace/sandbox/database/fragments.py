"""Typed pieces of DuckDB SQL. Every value that enters a statement is quoted here."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from zlib import crc32

from headrace.duckdb_text import quote as quote

from .errors import Refused
from .types import SqlType

NOW = "\0now\0"
"""Stands for the statement's time until it runs. `quote` lets no NUL through."""
_LONGEST_REPEATED = 120
_LONGEST_SQL = 50_000_000
_ASTRAL = r"'([\x{10000}-\x{10FFFF}])'"
# Punctuation sorts before digits, in this order. Unicode text skips ' and - at first.
_PUNCTUATION = {
    False: " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
    True: ' !"#$%&()*,./:;?@[\\]^_`{|}~+<=>',
}


@dataclass(frozen=True, slots=True)
class Value:
    sql: str
    type: SqlType

    def __post_init__(self) -> None:
        if len(self.sql) > _LONGEST_SQL:
            raise Refused("an expression this large")

    def __str__(self) -> str:
        return self.sql

    def of(self, relation: str) -> Value:
        """A column's name, qualified."""
        return Value(f"{relation}.{self.sql}", self.type)


def literal(value: object, type: SqlType) -> Value:
    """A Python value that already fits `type`."""
    if value is None:
        sql = "NULL"
    elif isinstance(value, bytes):
        sql = f"unhex('{value.hex()}')"
    elif isinstance(value, Decimal):
        sql = f"'{value:f}'"
    else:
        sql = quote(str(value))
    return cast(sql, type)


def cast(sql: object, type: SqlType) -> Value:
    """DuckDB's own cast, for where it is known to agree with SQL Server's."""
    return Value(f"CAST({sql} AS {type.stored})", type)


def with_time(sql: str) -> str:
    now = dt.datetime.now(dt.UTC).replace(tzinfo=None)
    return sql.replace(NOW, f"TIMESTAMP '{now}'")


def let(body: Callable[..., str], *arguments: object) -> str:
    """`body(*arguments)`, where the body may repeat them without the SQL growing or rerunning."""
    texts = [str(argument) for argument in arguments]
    if not any(len(text) > _LONGEST_REPEATED or _is_unrepeatable(text) for text in texts):
        return f"({body(*texts)})"
    # Named after its arguments, so that nested uses don't capture each other's variable.
    name = f"v{crc32(''.join(texts).encode()):x}"
    packed = ", ".join(f"a{index}: {text}" for index, text in enumerate(texts))
    inner = body(*(f"{name}['a{index}']" for index in range(len(texts))))
    return f"list_transform([{{{packed}}}], lambda {name}: {inner})[1]"


def _is_unrepeatable(sql: str) -> bool:
    return "uuid()" in sql or "SELECT " in sql or " OVER " in sql


def fail(number: int, text: str, *details: object) -> str:
    """SQL that raises an error. Each `{}` in `text` takes one of `details`, which are SQL."""
    pieces = f"<{number}>{text}".split("{}", len(details))
    parts = [quote(pieces[0])]
    for detail, piece in zip(details, pieces[1:], strict=True):
        parts += [str(detail), quote(piece)]
    return f"error(concat({', '.join(parts)}))"


def in_units(text: object) -> str:
    """Text with a filler after each character that UTF-16, and so SQL Server, counts twice."""
    return rf"regexp_replace({text}, {_ASTRAL}, '\1' || chr(65535), 'g')"


def from_units(text: object) -> str:
    return f"replace({text}, chr(65535), '')"


def local_time(value: Value) -> str:
    """Any date or time as a TIMESTAMP, on its own clock."""
    if value.type.name == "time":
        return f"(DATE '1900-01-01' + {value})"
    sql = f"left({value}, 26)" if value.type.name == "datetimeoffset" else value
    return f"CAST({sql} AS TIMESTAMP)"


def offset_minutes(text: object) -> str:
    """Of text that ends like `+02:00`."""
    return let(
        lambda t: f"CAST({t}[-6:-4] AS INTEGER) * 60 + CAST({t}[-6] || right({t}, 2) AS INTEGER)",
        text,
    )


def instant(value: Value) -> str:
    """Any date or time as a TIMESTAMP in UTC."""
    if value.type.name != "datetimeoffset":
        return local_time(value)
    return let(
        lambda v: f"{local_time(Value(v, value.type))} - to_minutes({offset_minutes(v)})", value
    )


def match_key(value: Value) -> str:
    """Equal exactly when SQL Server's default collation calls the values equal."""
    if value.type.family == "text":
        return f"lower(rtrim({value}, ' '))"
    if value.type.family == "binary":
        return f"regexp_replace(hex({value}), '(00)+$', '')"
    return instant(value) if value.type.name == "datetimeoffset" else value.sql


def sort_key(value: Value) -> str:
    """Ordered as SQL Server's default collation orders the values."""
    if value.type.family == "guid":
        groups = r"'(..)(..)(..)(..)-(..)(..)-(..)(..)-(....)-.*', '\9\8\7\6\5\4\3\2\1'"
        return let(lambda v: f"right({v}, 12) || regexp_replace({v}, {groups})", value)
    if value.type.family != "text":
        return match_key(value)
    marks = _PUNCTUATION[value.type.is_unicode]
    low = "".join(chr(ord("0") - len(marks) + index) for index in range(len(marks)))
    skipped = "'-" if value.type.is_unicode else ""
    return let(
        lambda v: (
            f"translate(strip_accents({v}), {quote(marks + skipped)}, {quote(low)}) || chr(1) || "
            f"translate({v}, '''-', chr(1114110) || chr(1114111))"
        ),
        match_key(value),
    )

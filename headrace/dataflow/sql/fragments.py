"""Typed pieces of DuckDB SQL. Every value and name that enters an expression is quoted here."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from zlib import crc32

from headrace.duckdb_text import quote

from ..expressions.tree import Constant, Expr
from ..syntax import FlowError
from ..types import INTEGER, STRING, Type

type Writer = str | Callable[..., str]
"""A template for `fill`, or a function of the result's type and the arguments."""

_NAMES = {"string": "VARCHAR", "null": "VARCHAR", "binary": "BLOB"}
_NAMES |= {"byte": "TINYINT", "short": "SMALLINT", "long": "BIGINT"}
_TEXT, _NAME = r"'(?:[^']++|'')*+'", r'"(?:[^"]++|"")*+"'
_FREE_TO_REPEAT = re.compile(
    rf"{_NAME}(?:\.{_NAME})?|{_TEXT}|@?\w+|CAST\((?:{_TEXT}|NULL) AS [\w(,)]+\)"
)


@dataclass(frozen=True, slots=True)
class Value:
    sql: str
    type: Type
    source: Expr | None = None

    def __str__(self) -> str:
        return self.sql

    @property
    def known(self) -> Any:
        """Its value if it is a constant, and else None."""
        return self.source.value if isinstance(self.source, Constant) else None


def identifier(name: str) -> str:
    if "\0" in name:
        raise FlowError(f"The name {name!r} holds a NUL character. Rename it.")
    return '"' + field_label(name).replace('"', '""') + '"'


def field_label(name: str) -> str:
    """DuckDB has no empty names, which ADF gives the field of an empty structure."""
    return name or " "


def sql_type(type: Type) -> str:
    match type.name:
        case "array":
            return f"{sql_type(type.item)}[]"
        case "map":
            return f"MAP({sql_type(type.key)}, {sql_type(type.item)})"
        case "struct":
            return f"STRUCT({listed(f'{identifier(n)} {sql_type(t)}' for n, t in type.fields)})"
    return _NAMES.get(type.name) or str(type).upper()


def cast(sql: object, type: Type) -> str:
    return f"CAST({sql} AS {sql_type(type)})"


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def texts(items: Iterable[str]) -> str:
    return f"[{listed(map(quote, items))}]"


def pack(type: Type, fields: Iterable[object]) -> str:
    pairs = zip(type.names, fields, strict=True)
    return f"struct_pack({listed(f'{identifier(name)} := {sql}' for name, sql in pairs)})"


def field(parent: object, name: str) -> str:
    return f"struct_extract({parent}, {quote(field_label(name))})"


def literal(value: Any, type: Type) -> str:
    """A Python value that already fits `type`."""
    return cast(operand(value, type), type) if _is_bare(value, type) else operand(value, type)


def operand(value: Any, type: Type) -> str:
    """As `literal`, but shorter, and so not for ORDER BY or GROUP BY."""
    if _is_bare(value, type):
        return quote(value) if type == STRING else str(value)
    if value is None:
        return cast("NULL", type)
    match type.name:
        case "array":
            return cast(f"[{listed(operand(item, type.item) for item in value)}]", type)
        case "map":
            keys = listed(operand(key, type.key) for key in value)
            items = listed(operand(item, type.item) for item in value.values())
            return cast(f"map([{keys}], [{items}])", type)
        case "struct":
            return pack(type, map(operand, value.values(), type.parts, strict=False))
        case "binary":
            return f"unhex('{value.hex()}')"
    return cast(quote(f"{value:f}" if isinstance(value, Decimal) else str(value)), type)


def _is_bare(value: Any, type: Type) -> bool:
    return value is not None and (type == STRING or (type == INTEGER and value >= 0))


def let(body: Callable[..., str], *arguments: object) -> str:
    """`body(*arguments)`, where the body may repeat them, or hold them in TRY.

    DuckDB binds a lambda's body twice, so a user's expression never goes inside one of these.
    """
    names = [str(argument) for argument in arguments]
    shared = {}
    for index, sql in enumerate(names):
        if not _FREE_TO_REPEAT.fullmatch(sql):
            # Named after its value, so that nested uses don't capture each other's variable.
            names[index] = f"v{crc32(sql.encode()):x}_{index}"
            shared[names[index]] = sql
    if not shared:
        return f"({body(*names)})"
    return f"invoke(lambda {listed(shared)}: {body(*names)}, {listed(shared.values())})"


def fill(template: str, *arguments: object) -> str:
    """Puts the arguments in place of `@0`, `@1` and so on, working each out only once."""

    def filled(*names: object) -> str:
        return re.sub(r"@(\d)", lambda found: str(names[int(found[1])]), template)

    places = re.findall(r"@\d", template)
    if len(set(places)) < len(places) or "TRY(" in template or "lambda" in template:
        return let(filled, *arguments)
    return f"({filled(*arguments)})"


def glued(pieces: str) -> str:
    """A list of texts as one text."""
    return fill(
        "CASE WHEN len(@0) = 0 THEN '' ELSE list_aggregate(@0, 'string_agg', '') END", pieces
    )


def each_match(text: object, pattern: str, replacement: str) -> str:
    """Text with `replacement`, which is SQL of `piece`, for each match and each other character."""
    pieces = f"regexp_extract_all({text}, {quote(f'(?s){pattern}.')})"
    return glued(f"list_transform({pieces}, lambda piece: {replacement})")

"""SQL that takes JSON text apart by a type. Simple values stay text, with all their digits."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from headrace.duckdb_text import quote
from headrace.values import Json, find_name, member

from ..types import Type
from .fragments import fill, glued, identifier

_TEXT_KEY = "_value_"
_TOKENS = quote(r'(?s)"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*|[^"\d-]+|.')


def prepared(json: str, type: Type | None = None) -> str:
    """Valid JSON with no space before it, and with quotes around each long number.

    DuckDB would read that as a double, and lose digits. A double itself is written with up to 17,
    so those are quoted only for a wide decimal in `type`.
    """
    length = 17 if type and _has_wide_decimal(type) else 19
    # A fraction's final zeros don't count: a decimal(38,18) is written with all its places.
    fraction = rf"(0\.0*[1-9]\d{{{length - 3}}}|[1-9][\d.]{{{length - 2}}})0*[1-9]"
    long = rf"-?({fraction}|[1-9]\d{{{length - 1}}}|[1-9]\d{{15,}}\.)"
    is_kept = "NOT contains(token, '.') AND TRY_CAST(token AS BIGINT) IS NOT NULL"
    is_long = f"regexp_matches(token, '^{long}') AND NOT ({is_kept})"
    each = f"CASE WHEN {is_long} THEN '\"' || token || '\"' ELSE token END"
    bare = r"ltrim(@0, E' \t\r\n')"
    quoted = glued(f"list_transform(regexp_extract_all({bare}, {_TOKENS}), lambda token: {each})")
    needs_work = rf"@0 < '!' OR regexp_matches(@0, '[:,\[]\s*{long}')"
    return fill(f"CASE WHEN {needs_work} THEN {quoted} ELSE @0 END", json)


def _has_wide_decimal(type: Type) -> bool:
    return type.precision > 15 or any(map(_has_wide_decimal, type.parts))


@dataclass(frozen=True, slots=True)
class JsonReader:
    """Writes the SQL that reads JSON text in the shape of a type."""

    checked: Callable[[str, str, Type, str], str]
    """SQL for a structure or map, given its value, any text in its place, its type and path."""

    def value(
        self, json: str, type: Type, seen: Json = None, path: str = "", level: int = 0
    ) -> str:
        """`json` is `prepared`. `seen` has the keys' own spellings. Each level is parsed once."""
        item, inner = f"item{level}", seen[0] if isinstance(seen, list) else seen
        if not type.is_complex:
            return f"({json} ->> '$')"
        if type.name == "array":
            many = f"json_transform({json}, '[\"JSON\"]')"
            items = f"if(json_type({json}) = 'ARRAY', {many}, [{json}])"
            each = self.value(item, type.item, inner, path, level + 1)
            listed = f"list_transform({items}, lambda {item}: {each})"
            return f"CASE WHEN {json} IS NOT NULL THEN {listed} END"
        if _TEXT_KEY in type.names:  # An XML element that has no attributes is only its text.
            wrapped = f"json_object('{_TEXT_KEY}', {json})"
            json = f"CASE WHEN NOT regexp_matches({json}, '^[{{[]') THEN {wrapped} ELSE {json} END"
        if type.name == "map":
            entries = f"map_entries(json_transform({json}, '\"MAP(VARCHAR, JSON)\"'))"
            each = self.value(f"{item}['value']", type.item, None, path, level + 1)
            pair = f"{{key: {item}['key'], value: {each}}}"
            found = f"map_from_entries(list_transform({entries}, lambda {item}: {pair}))"
        else:
            found = self._structure(json, type, inner, path, level)
        is_object = f"starts_with({json}, '{{')"
        other = f"CASE WHEN NOT {is_object} THEN {json} ->> '$' END"
        return self.checked(f"CASE WHEN {is_object} THEN {found} END", other, type, path)

    def _structure(self, json: str, type: Type, seen: Json, path: str, level: int) -> str:
        item, layout, fields = f"item{level}", {}, []
        for name, part in type.fields:
            key = find_name(name, seen if isinstance(seen, dict) else ()) or name
            layout[key] = "JSON" if part.is_complex else "VARCHAR"
            value = f"{item}[{quote(key)}]"
            if part.is_complex:
                value = self.value(value, part, member(seen, key), f"{path}.{name}", level + 1)
            fields.append(f"{identifier(name)} := {value}")
        parsed = f"json_transform({json}, {quote(msgspec.json.encode(layout).decode())})"
        return f"list_transform([{parsed}], lambda {item}: struct_pack({', '.join(fields)}))[1]"

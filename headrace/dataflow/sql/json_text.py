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


def with_long_numbers_quoted(json: object, type: Type | None = None) -> str:
    """JSON in which a number is text if DuckDB, by reading it as a double, would lose digits.

    A double is written with up to 17 digits, so only a wide decimal in `type` needs those quoted.
    """
    length = 17 if type and _has_wide_decimal(type) else 19
    is_long = (
        rf"regexp_matches(token, '^-?(0\.0*[1-9]\d{{{length - 2}}}|[1-9][\d.]{{{length - 1}}})') "
        "AND (contains(token, '.') OR TRY_CAST(token AS BIGINT) IS NULL)"
    )
    each = f"CASE WHEN {is_long} THEN '\"' || token || '\"' ELSE token END"
    quoted = glued(f"list_transform(regexp_extract_all(@0, {_TOKENS}), lambda token: {each})")
    seems_long = rf"'[:,\[]\s*-?(0\.0*[1-9]\d{{{length - 2}}}|[1-9][\d.]{{{length - 1}}})'"
    return fill(f"CASE WHEN regexp_matches(@0, {seems_long}) THEN {quoted} ELSE @0 END", json)


def _has_wide_decimal(type: Type) -> bool:
    return type.precision > 15 or any(map(_has_wide_decimal, type.parts))


@dataclass(frozen=True, slots=True)
class JsonReader:
    checked: Callable[[str, str, Type, str], str]
    """SQL for a structure or map, given its value, any text in its place, its type and path."""

    def value(
        self, json: str, type: Type, seen: Json = None, path: str = "", level: int = 0
    ) -> str:
        """`json` must be valid. `seen` has the keys' own spellings. Each level is parsed once."""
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

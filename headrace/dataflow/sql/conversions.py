"""SQL for a conversion, at any depth, that loses no value unseen."""

from dataclasses import dataclass

from headrace.duckdb_text import quote
from headrace.values import find_name

from ..expressions.tree import Conversion
from ..types import STRING, Type, as_text
from .checks import INFINITE, Checks, advice_on_reading, no_value
from .fragments import Value, cast, field, let, pack
from .functions.casts import always_fits, convert
from .json_text import JsonReader, prepared


def conversion_sql(node: Conversion, arguments: list[Value], checks: Checks) -> str:
    value, format, locale, *zone = arguments
    converter = _Converter(node, checks, format.known, locale.known, next(iter(zone), None))
    if node.function == "unreadable":
        return cast(
            let(lambda name: converter.misfit(node.type, Value(name, STRING)), value), node.type
        )
    return converter.value(node.type, value)


@dataclass(frozen=True, slots=True)
class _Converter:
    node: Conversion
    checks: Checks
    format: str | None
    locale: str | None
    zone: Value | None

    def value(self, result: Type, value: Value, path: str = "") -> str:
        source = value.type
        if result.is_complex and source == STRING:
            return self._from_json(result, value, path)
        if result.is_complex and source.is_complex and source != result:
            return self._part_by_part(result, value, path)
        format, locale = (None, None) if self.node.type.is_complex else (self.format, self.locale)
        if always_fits(source, result, exact=self.node.exact):
            return convert(result, value, format, locale)

        def checked(name: str, *zone: str) -> str:
            given = Value(name, source)
            place = self.zone and Value(zone[0], self.zone.type, self.zone.source)
            read = convert(result, given, format, locale, place, exact=self.node.exact)
            return f"coalesce({read}, {self.misfit(result, given, path)})"

        return let(checked, value, *filter(None, [self.zone]))

    def misfit(self, result: Type, value: Value, path: str = "") -> str:
        """SQL for a value that gave null."""
        if self.node.on_misfit == "null":
            return "NULL"
        text = cast(value, STRING)
        shown = f"concat(chr(39), left({text}, 80), chr(39))"
        is_blank = rf"coalesce(regexp_full_match({text}, '[\s\pZ]*'), TRUE)"
        fails = f"NOT regexp_matches({text}, {quote(no_value(result))})"
        fails += f" OR regexp_matches({text}, {quote(INFINITE)})"
        if self.node.on_misfit == "count" or path.casefold() in self.node.tested_fields:
            fails = "FALSE"
        error = self.checks.failure(shown, quote(self._reason(result, value.type)), path=path)
        counted = self.checks.counted(path)
        return f"CASE WHEN {is_blank} THEN NULL WHEN {fails} THEN {error} ELSE {counted} END"

    def _reason(self, result: Type, source: Type) -> str:
        if result.is_complex:
            return f" isn't a well-formed {result.name}. Mend the value, or the type."
        format = f" in the format '{self.format}'" if self.format else ""
        advice = advice_on_reading(result) if source == STRING else "Choose a type that holds it"
        function = result.name.title()
        other = f"To round or cut it, use to{function}()"
        if not self.node.exact:
            other = f"To go on without it, test it with is{function}() or iifNull()"
        return f" doesn't fit the type {result}{format}. {advice}. {other}."

    def _from_json(self, result: Type, text: Value, path: str) -> str:
        def checked(found: str, other: str, type: Type, inner: str) -> str:
            return f"coalesce({found}, {self.misfit(type, Value(other, STRING), inner)})"

        def valid(name: str) -> str:
            json = prepared(name, result)
            misfit = self.misfit(result, Value(name, STRING), path)
            is_valid = f"WHEN {name} = 'null' THEN NULL WHEN json_valid({name})"
            return f"CASE {is_valid} THEN {json} ELSE {misfit} END"

        reader = JsonReader(checked)
        read = let(lambda json: reader.value(json, result, path=path), let(valid, text))
        return self.value(result, Value(read, as_text(result)), path)

    def _part_by_part(self, result: Type, value: Value, path: str) -> str:
        source = value.type
        if result.name == "array":
            item = self.value(result.item, Value("item", source.item), path)
            return f"list_transform({value}, lambda item: {item})"
        if result.name == "map":
            key = self.value(result.key, Value("entry['key']", source.key), path)
            item = self.value(result.item, Value("entry['value']", source.item), path)
            entries = f"list_transform(map_entries({value}), lambda entry: ({key}, {item}))"
            return f"map_from_entries({entries})"
        known = dict(source.fields)

        def by_name(parent: str) -> str:
            fields = (
                self.value(type, Value(field(parent, found), known[found]), f"{path}.{name}")
                if (found := find_name(name, known)) is not None
                else cast("NULL", type)
                for name, type in result.fields
            )
            return f"CASE WHEN {parent} IS NOT NULL THEN {pack(result, fields)} END"

        return let(by_name, value)

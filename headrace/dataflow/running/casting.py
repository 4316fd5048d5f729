"""A source's values in the types of its projection, at any depth: read rightly, or not at all."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from headrace.rows.columns import Traits, traits, with_traits
from headrace.rows.convert import convert as convert_values
from headrace.rows.convert import is_number
from headrace.rows.json_rows import to_values
from headrace.rows.misfits import Ambiguous, Misfits, Style, tidy, try_cast
from headrace.rows.numbers import by_arrow
from headrace.rows.texts import iso_text, literal
from headrace.values import find_name

from ..expressions import Reference, call, convert
from ..expressions.conversions import is_convertible, nullable
from ..sql.arrow import from_arrow, to_arrow
from ..sql.checks import INFINITE, advice_on_reading, no_value
from ..sql.expressions import to_sql
from ..types import BINARY, BOOLEAN, NULL, STRING, TIMESTAMP, Type
from .documents import OBJECT_OR_TEXT, unfolded
from .engine import Engine

_GLIMPSE = 1024
_MAYBE_THOUSANDS = r"^-?[1-9]\d?\d?\.\d{3}$"
_WORDS = {
    "boolean": r"(?i)^(t|true|y|yes|f|false|n|no)$",
    **dict.fromkeys(("float", "double"), r"(?i)^[+-]?nan$"),
}
"""The values that are spelled without a digit."""


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: Type
    formats: tuple[str, ...] = ()
    """How its text is spelled. The first that fits is used."""
    locale: str | None = None


class UnfitValue(Exception):
    """A value that its column's type can't hold as it is."""

    def __init__(self, column: Column, values: pa.Array, row: int, reason: str = "") -> None:
        self.row = row
        (value,) = to_values(values.slice(row, 1))
        format = f" in the format '{column.formats[0]}'" if column.formats else ""
        reason = reason or f"doesn't fit the type {column.type}{format}"
        self.text = f"column '{column.name}': {str(value)[:80]!r} {reason}"
        self.advice = "Give it a type that holds it"
        if values.type == pa.string():
            self.advice = advice_on_reading(column.type)


class _NeedsItsFile(Exception):
    """Text that can't be read together with that of other files."""


def type_of(field: pa.Field) -> Type:
    if pa.types.is_null(field.type):
        return NULL
    is_time = traits(field).kind in ("datetime", "datetimeoffset")
    return TIMESTAMP if is_time else from_arrow(field.type)


class Caster:
    """Casts one source's values. Text that spells no value, such as `N/A`, becomes null."""

    def __init__(self, engine: Engine, *, semicolons: bool = False, database: bool = False) -> None:
        """`semicolons` stand between the source's columns, or the source is a `database`."""
        self._engine, self._semicolons, self._database = engine, semicolons, database
        self._file: int | None = 0
        self._styles: dict[tuple[int | None, str], Style] = {}
        self.nulled: Counter[str] = Counter()
        """By column, how many values became null."""

    def go_to_file(self, number: int) -> None:
        """What one file's dates show about day and month says nothing of the next file's."""
        self._file = number

    def across_files(self, values: pa.Array, field: pa.Field, column: Column) -> pa.Array | None:
        """As `cast`, but None for values that are read by what else their own file holds."""
        self._file, nulled = None, self.nulled.copy()
        try:
            return self.cast(values, field, column)
        except _NeedsItsFile:
            self.nulled = nulled
            return None

    def cast(self, values: pa.Array, field: pa.Field, column: Column) -> pa.Array:
        """Raises `UnfitValue`."""
        kind, given = values.type, type_of(field)
        if not traits(field).kind and (done := quickly(values, column)) is not None:
            return done
        if pa.types.is_dictionary(kind):
            return self.cast(values.dictionary_decode(), field.with_type(kind.value_type), column)
        if pa.types.is_struct(kind) and kind.names == OBJECT_OR_TEXT:
            values, text = values.flatten()
            self._check(text, pa.nulls(len(text)), column)
            return self._inner(values, column)
        if given.is_complex and given.name == column.type.name:
            return self._part_by_part(values, column)
        if given == TIMESTAMP and column.type == STRING:
            return _spelled(values, field)
        if given != column.type and (kind != to_arrow(given) or traits(field).kind):
            return self._inner(self.cast(values, field, Column(column.name, given)), column)
        if given == STRING and column.type.is_complex:
            return self._from_json(values, column)
        if given == STRING and column.type not in (STRING, BINARY) and not column.formats:
            return self._from_text(values, field, column)
        if given == column.type:
            return self._by_copy(values, field, column)
        if not is_convertible(given, column.type):
            raise UnfitValue(column, values, _first(values.is_valid()))
        return self._check(values, by_sql(self._engine, values, column), column)

    def _inner(self, values: pa.Array, column: Column) -> pa.Array:
        return self.cast(values, pa.field(column.name, values.type), column)

    def _part_by_part(self, values: pa.Array, column: Column) -> pa.Array:
        type, kind, nulls = column.type, to_arrow(column.type), values.is_null()
        if type.name == "struct":
            found = dict(zip(values.type.names, values.flatten(), strict=True))
            absent = pa.nulls(len(values))
            fields = [
                self._inner(
                    found.get(find_name(name, found), absent), Column(f"{column.name}.{name}", part)
                )
                for name, part in type.fields
            ]
            return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
        if type.name == "map":
            entry = pa.struct([values.type.key_field, values.type.item_field])
            values = values.cast(pa.list_(entry))
        ends = pc.cumulative_sum(pc.list_value_length(values).cast(pa.int32()).fill_null(0))
        offsets, items = pa.concat_arrays([pa.array([0], pa.int32()), ends]), values.flatten()
        with _in_lists(ends):
            if type.name == "array":
                items = self._inner(items, Column(column.name, type.item))
                return pa.ListArray.from_arrays(offsets, items, kind, mask=nulls)
            keys, items = items.flatten()
            typed_keys = self._inner(keys, key := Column(column.name, type.key))
            if typed_keys.null_count:
                raise UnfitValue(key, keys, _first(typed_keys.is_null()))
            items = self._inner(items, Column(column.name, type.item))
        return pa.MapArray.from_arrays(offsets, typed_keys, items, kind, mask=nulls)

    def _from_json(self, text: pa.Array, column: Column) -> pa.Array:
        valid = self._engine.over(pa.record_batch({"c": text}), "if(json_valid(c), c, NULL)")[0]
        self._check(text, valid, column)
        return self._inner(unfolded(self._engine, valid, column.type), column)

    def _from_text(self, text: pa.Array, field: pa.Field, column: Column) -> pa.Array:
        if self._file is None and column.type != BOOLEAN:
            if (numbers := plain_numbers(text, column.type)) is None:
                raise _NeedsItsFile
            return numbers
        if column.type.is_number and by_arrow(text[:_GLIMPSE], to_arrow(column.type)) is not None:
            with suppress(UnfitValue):  # Most columns are clean, and need no search.
                return self._by_copy(text, field, column)
        text = tidy(text)
        is_no_value = _spells_no_value(text, column.type)
        if words := _WORDS.get(column.type.name):
            is_no_value = pc.and_not(is_no_value, pc.match_substring_regex(text, words))
        if is_no_value.true_count:
            self.nulled[column.name] += is_no_value.true_count
            text = pc.if_else(is_no_value, literal(None), text)
        return self._by_copy(text, field, column)

    def _by_copy(self, values: pa.Array, field: pa.Field, column: Column) -> pa.Array:
        # Floats and decimals are there to round fractions, and a database's clock fills a seventh
        # digit of a second. Nothing else may change a value.
        is_clock = self._database and type_of(field) == TIMESTAMP
        is_decimal = column.type.name == "decimal"
        usual = Style(
            truncate=None if column.type.is_floating or is_clock else is_decimal,
            doubts_points=not traits(field).numbers,
            semicolons=self._semicolons,
        )
        style = self._styles.setdefault((self._file, column.name), usual)
        try:
            return convert_values(values, field, pa.field("", to_arrow(column.type)), style)
        except Ambiguous as doubt:
            row, reason = doubt.row, doubt.reason
        except Misfits as misfits:
            row, reason = min(misfits.reasons.items())
        # Its advice is about Copy's settings.
        raise UnfitValue(column, values, row, reason.partition(". ")[0])

    def _check(self, before: pa.Array, after: pa.Array, column: Column) -> pa.Array:
        """`after`, if what became null in it was no value."""
        if after.null_count == before.null_count:
            return after
        if before.type == pa.string():
            before = tidy(before)
            is_value = pc.invert(_spells_no_value(before, column.type))
        elif pa.types.is_floating(before.type):
            is_value = pc.invert(pc.is_nan(before))
        else:
            is_value = before.is_valid()
        if (lost := pc.and_(is_value, after.is_null())).true_count:
            raise UnfitValue(column, before, _first(lost))
        if count := pc.and_(before.is_valid(), after.is_null()).true_count:
            self.nulled[column.name] += count
        return after


def by_sql(engine: Engine, values: pa.Array, column: Column) -> pa.Array:
    """Null where a value doesn't fit exactly."""
    select = _sql(from_arrow(values.type), replace(column, name=""))
    return engine.over(pa.record_batch({"c": values}), select)[0].cast(to_arrow(column.type))


@lru_cache(maxsize=1024)
def _sql(given: Type, column: Column) -> str:
    value = Reference(given, "c")
    is_spelled = given == STRING or (given.is_integral and column.type.is_datetime)  # 20240131
    formats = (column.formats if is_spelled else ()) or (None,)
    attempts = [convert(value, column.type, each, column.locale, exact=True) for each in formats]
    return to_sql(nullable(call("coalesce", *attempts) if len(attempts) > 1 else attempts[0]))


def quickly(values: pa.Array, column: Column) -> pa.Array | None:
    """Clean values need only Arrow's own cast. None for any others."""
    type, kind = column.type, to_arrow(column.type)
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if type.is_integral and is_number(values.type):
        return try_cast(values, kind)
    if column.formats or values.type != pa.string():
        return None
    if type.is_integral:
        return by_arrow(values, kind)
    return try_cast(values, kind) if type.is_datetime or type == BOOLEAN else None


def plain_numbers(text: pa.Array, type: Type) -> pa.Array | None:
    """None unless each is a number that can be read only one way, and that the type holds."""
    numbers = by_arrow(text, to_arrow(type)) if type.is_number else None
    if numbers is None or pc.match_substring_regex(text, _MAYBE_THOUSANDS).true_count:
        return None
    return None if type.is_floating and may_lose_digits(numbers) else numbers


def may_lose_digits(floats: pa.Array) -> bool:
    largest = pc.max(pc.abs(floats)).as_py() or 0
    return bool(largest >= 2 ** (24 if floats.type == pa.float32() else 53))


def _spells_no_value(text: pa.Array, type: Type) -> pa.Array:
    found = pc.match_substring_regex(text, no_value(type))
    return (
        pc.and_not(found, pc.match_substring_regex(text, INFINITE)) if found.true_count else found
    )


def _spelled(moments: pa.Array, field: pa.Field) -> pa.Array:
    """As `toString` spells a timestamp, with any digits past the microseconds."""
    if traits(field).kind:
        in_utc = with_traits(pa.field("", pa.string()), Traits(kind="datetime"))
        text = convert_values(moments, field, in_utc, Style())
    else:
        text = iso_text(moments)
    text = pc.replace_substring(pc.ascii_rtrim(text, "Z"), "T", " ")
    return pc.replace_substring_regex(text, r"(\.\d*[1-9])0+$|\.0+$", r"\1")


def _first(found: pa.Array) -> int:
    return int(pc.indices_nonzero(found)[0].as_py())


@contextmanager
def _in_lists(ends: pa.Array) -> Iterator[None]:
    """Turns the place of an item that doesn't fit into that of its list."""
    try:
        yield
    except UnfitValue as unfit:
        unfit.row = bisect_right(ends.to_pylist(), unfit.row)
        raise

"""Works out, for one part, which source column feeds each sink column and by what conversions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from headrace.errors import HeadraceError, suggest
from headrace.rows.adf_types import field_of, type_name
from headrace.rows.columns import Traits, traits, with_traits
from headrace.rows.convert import is_moment, is_number, is_plain_text, is_time
from headrace.rows.documents import Path, dotted, parse_path
from headrace.rows.misfits import Style
from headrace.rows.names import Names, require_distinct

from .translator import NESTED_TYPES, Column, Conversion, Mapping

type Step = tuple[pa.Field, Style]

_TEXT = pa.field("", pa.string())
_DATETIME = with_traits(_TEXT, Traits(kind="datetime"))


@dataclass(frozen=True, slots=True)
class Target:
    """What the sink can take."""

    holds: str
    """As a file format says it, or "table"."""
    columns: pa.Schema | None = None
    """Those of an existing table, or of the first of several parts that go to one place."""
    owner: str = "the sink's table"
    all_required: bool = False
    """`columns` are those of parts that go to one place."""
    structure: Sequence[Column] = ()
    """The types that a legacy sink dataset gives its columns."""
    stored_as: Callable[[pa.Field], pa.Field] | None = None
    """For a table that is kept in files, the nearest type that it has. None for a database."""
    refuse: Callable[[pa.Array], None] | None = None
    """Raises `Misfits` for the values that it can't hold, whatever their type."""

    @property
    def is_typed(self) -> bool:
        """Whether each of its columns has one type."""
        return self.holds in ("types", "table")


@dataclass(frozen=True, slots=True)
class Route:
    source: int
    steps: list[Step]
    """Each type that the values take in turn."""
    column: pa.Field
    path: Path
    """More than a name only where a JSON sink nests the value."""


class Planner:
    def __init__(
        self,
        source: pa.Schema,
        structure: Sequence[Column],
        owner: str,
        target: Target,
        settings: Conversion,
        *,
        semicolons: bool = False,
    ) -> None:
        self._structure, self._semicolons = structure, semicolons
        self._source, self._owner, self._target, self._settings = source, owner, target, settings
        self._source_names = Names(source.names)
        self._target_names = Names(target.columns.names if target.columns else ())

    def routes(self, mappings: Sequence[Mapping], likely: Sequence[pa.DataType]) -> list[Route]:
        """`likely` is the type of each text column that came from JSON."""
        if not mappings:
            require_distinct(self._source.names, self._owner)
            mappings = [Mapping(source=Column(ordinal=n + 1)) for n in range(len(self._source))]
        routes = [self._route(mapping, likely) for mapping in mappings]
        require_distinct((route.column.name for route in routes), "the mapping to the sink")
        if self._target.columns is not None:
            self._require_the_rest({route.column.name for route in routes})
        if self._target.all_required:
            routes.sort(key=lambda route: self._target_names.names.index(route.column.name))
        elif all(mapping.sink.ordinal for mapping in mappings):
            ordinals = (mapping.sink.ordinal or 0 for mapping in mappings)
            routes = [r for _, r in sorted(zip(ordinals, routes, strict=True), key=lambda p: p[0])]
        return routes

    def _route(self, mapping: Mapping, likely: Sequence[pa.DataType]) -> Route:
        index = self._find_source(mapping.source)
        current = original = self._source.field(index)
        path = parse_path(mapping.sink.path)[1] if mapping.sink.path else ()
        path = path or (mapping.sink.name or original.name,)
        mapping = Mapping(
            source=_typed(mapping.source, original.name, self._structure),
            sink=_typed(mapping.sink, dotted(path), self._target.structure),
        )
        found = self._find_target(dotted(path), mapping.sink)
        demanded = None if self._target.all_required else found
        steps = []
        for stage in self._stages(mapping, original, demanded, likely[index] if likely else None):
            if not stage.with_name(current.name).equals(current, check_metadata=True):
                steps.append((stage, self._style(current, stage, mapping)))
            current = stage
        if current is _DATETIME and self._target.holds == "json":
            steps.append((current := _TEXT, Style(iso=True)))
        if steps and is_plain_text(original) and is_number(steps[0][0].type):
            style = steps[0][1]
            if traits(original).numbers or (likely and is_number(likely[index])):
                style.culture = None  # JSON and Excel spell numbers one way in every culture.
            else:
                style.doubts_points, style.semicolons = not style.culture, self._semicolons
        name = found.name if found else dotted(path)
        column = demanded or current.with_name(name).with_nullable(True)
        if found and self._target.is_typed and not found.equals(column, check_metadata=True):
            # Another part has a wider type. No setting lets a value change on the way there.
            steps.append((column := found, Style(truncate=False)))
        return Route(index, steps, column, path if self._target.holds == "json" else (column.name,))

    def _stages(
        self,
        mapping: Mapping,
        column: pa.Field,
        demanded: pa.Field | None,
        likely: pa.DataType | None,
    ) -> list[pa.Field]:
        holds, stages = self._target.holds, []
        if column.type == pa.json_() and holds == "json":
            return []
        final = demanded or _declared(mapping.sink, column)
        untyped = not (final or mapping.source.type)
        if is_plain_text(column) and untyped and likely and holds != "text":
            stages.append(pa.field("", likely))
        elif is_plain_text(column) and (final is None or is_plain_text(final)):
            # Text that is only passing through a decimal of no stated size keeps its own digits.
            sizeless = mapping.source.type == "Decimal" and not mapping.source.precision
            if not (sizeless and (final or holds == "text")):
                stages += filter(None, [_declared(mapping.source, column)])
        elif likely and final and self._cuts_fraction(likely, final):
            stages.append(field_of("Decimal"))
        sizeless = mapping.sink.type == "Decimal" and not mapping.sink.precision
        if final and not (sizeless and holds == "text" and not demanded):
            stages.append(final)
        if is_plain_text(column) and not self._target.is_typed:  # It has room for a seventh digit.
            stages = [
                _DATETIME if stage.equals(field_of("DateTime")) else stage for stage in stages
            ]
        last = stages[-1] if stages else column
        if demanded is None and (stored := self._stored(last, mapping)):
            stages.append(stored)
        return stages

    def _cuts_fraction(self, likely: pa.DataType, final: pa.Field) -> bool:
        """A JSON number is a typed value, though it travels as text."""
        narrows = pa.types.is_floating(likely) and pa.types.is_integer(final.type)
        return bool(narrows and self._settings.allow_data_truncation)

    def _stored(self, column: pa.Field, mapping: Mapping) -> pa.Field | None:
        """Another type, if the sink can't hold or spell this one as it is."""
        holds, kind, settings = self._target.holds, traits(column).kind, self._settings
        if holds == "types" and kind in ("datetime", "time"):
            return field_of(type_name(column))
        if holds == "table" and (pa.types.is_nested(column.type) or column.type == pa.json_()):
            return _TEXT
        if holds == "table":
            return self._target.stored_as(column) if self._target.stored_as else None
        if holds == "types":
            return _TEXT if pa.types.is_interval(column.type) else None
        style = self._style(column, _TEXT, mapping)
        if (is_moment(column) or is_time(column)) and style.format:
            return _TEXT
        if pa.types.is_boolean(column.type) and settings.treat_boolean_as_number:
            return pa.field("", pa.int32())
        return _TEXT if holds == "text" and is_number(column.type) and style.culture else None

    def _style(self, source: pa.Field, target: pa.Field, mapping: Mapping) -> Style:
        settings, writing = self._settings, not is_plain_text(source)
        end, typed = (mapping.sink, source) if writing else (mapping.source, target)
        format, span = settings.date_time_format, False
        if traits(typed).kind == "datetimeoffset":
            format = settings.date_time_offset_format
        elif pa.types.is_date(typed.type):
            format = settings.date_format or format
        elif is_time(typed):
            # Arrow has one type for ADF's Time and TimeSpan, so the mapping or the settings tell.
            named = {mapping.source.type, mapping.sink.type} & {"Time", "TimeSpan"}
            span = "TimeSpan" in named if named else not settings.time_format
            span = span or pa.types.is_duration(typed.type)
            format = settings.time_span_format if span else settings.time_format
        return Style(
            culture=end.culture or settings.culture or None,
            format=end.format or format or None,
            span=span,
            truncate=settings.allow_data_truncation,
            boolean_as_number=settings.treat_boolean_as_number,
        )

    def _find_source(self, wanted: Column) -> int:
        names = self._source.names if wanted.ordinal is None else ()
        if wanted.ordinal is not None and not (wanted.name and wanted.name in self._source.names):
            if not 1 <= wanted.ordinal <= len(self._source):
                raise HeadraceError(
                    f"The mapping reads column {wanted.ordinal}, "
                    f"but {self._owner} has {len(self._source)}."
                )
            return wanted.ordinal - 1
        name = wanted.name or dotted(parse_path(wanted.path)[1])
        if (index := self._source_names.find(name, self._owner)) is None:
            hint = _headerless(self._source) or suggest(name, names)
            raise HeadraceError(f"The mapping reads '{name}', which {self._owner} lacks.{hint}")
        return index

    def _find_target(self, name: str, wanted: Column) -> pa.Field | None:
        columns, owner = self._target.columns, self._target.owner
        if columns is None:
            return None
        by_place = wanted.ordinal and not (wanted.name or self._target.all_required)
        if by_place and wanted.ordinal and 1 <= wanted.ordinal <= len(columns):
            return columns.field(wanted.ordinal - 1)
        if (index := self._target_names.find(name, owner)) is None:
            hint = _headerless(self._source) or suggest(name, columns.names)
            raise HeadraceError(
                f"There is no column '{name}' in {owner}, so {self._owner} doesn't fit."
                + (hint or " Add the column, or list those to copy in a mapping.")
            )
        return columns.field(index)

    def _require_the_rest(self, filled: set[str]) -> None:
        for column in self._target.columns or ():
            marks = traits(column)
            optional = column.nullable or marks.has_default or marks.generated
            if column.name not in filled and (self._target.all_required or not optional):
                raise HeadraceError(
                    f"Nothing in {self._owner} fills the column '{column.name}', which "
                    f"{self._target.owner} needs. Add it to the source, or to the mapping."
                )


def _typed(end: Column, name: str, structure: Sequence[Column]) -> Column:
    """A mapping's own type comes first."""
    if end.type or not structure:
        return end
    index = Names(column.name for column in structure).find(name, "the dataset's structure")
    if index is None:
        return end
    return replace(structure[index], name=end.name, ordinal=end.ordinal, path=end.path)


def _declared(end: Column, current: pa.Field) -> pa.Field | None:
    """The type that a mapping states, unless it only describes the one the column has."""
    if end.type is None or end.type in NESTED_TYPES:
        return None
    physical = end.physical_type.lower()
    if end.type == "Decimal" and end.precision:
        if not 0 <= (end.scale or 0) <= end.precision <= 38:
            raise HeadraceError(f"decimal({end.precision}, {end.scale}) isn't a valid type.")
        return pa.field("", pa.decimal128(end.precision, end.scale or 0))
    if end.type == "DateTime" and physical == "date":
        return field_of("Date")
    if end.type == type_name(current) and end.type != "String":
        return current
    return field_of(end.type)


def _headerless(source: pa.Schema) -> str:
    unnamed = sum(name == f"Prop_{index}" for index, name in enumerate(source.names))
    if unnamed == len(source):
        return " Set the source dataset's firstRowAsHeader, or map its columns by ordinal."
    if 2 * unnamed >= len(source):
        return " If other lines stand above the header, set the source's skipLineCount."
    return ""

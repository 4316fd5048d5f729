"""Copy's `translator`: which column goes where, and how values are converted."""

from dataclasses import field
from typing import Literal

from headrace.definitions.model import Dataset
from headrace.definitions.shapes import Shape, check, read
from headrace.errors import HeadraceError, Problem, Where
from headrace.formats import LEGACY_DATASETS
from headrace.values import Json, find_name, member

TypeName = Literal[
    "String",
    "Boolean",
    "Byte",
    "SByte",
    "Int16",
    "Int32",
    "Int64",
    "UInt16",
    "UInt32",
    "UInt64",
    "Single",
    "Double",
    "Decimal",
    "Byte[]",
    "ByteArray",
    "Guid",
    "Date",
    "DateTime",
    "DateTimeOffset",
    "Time",
    "TimeSpan",
    "Object",
    "Array",
    "Map",
]
NESTED_TYPES = ("Object", "Array", "Map")
"""They only describe a value, which stays whole."""


class Column(Shape):
    """One end of a mapping, or a column of a legacy dataset's `structure`."""

    harmless = ("length", "description")

    name: str = ""
    ordinal: int | None = None
    path: str = ""
    type: TypeName | None = None
    physical_type: str = ""
    precision: int | None = None
    scale: int | None = None
    culture: str = ""
    format: str = ""


class Mapping(Shape):
    source: Column
    sink: Column = field(default_factory=Column)


class Conversion(Shape):
    allow_data_truncation: bool | None = None
    treat_boolean_as_number: bool = False
    date_time_format: str = ""
    date_time_offset_format: str = ""
    date_format: str = ""
    time_format: str = ""
    time_span_format: str = ""
    culture: str = ""


class Flattening(Shape):
    # Arrays always stay whole, as JSON text.
    harmless = ("treatArrayAsString",)

    treat_struct_as_string: bool = False
    flatten_column_delimiter: str = "."


class Translator(Shape):
    # Types are always converted, and arrays and objects always become JSON text.
    harmless = ("typeConversion", "mapComplexValuesToString")

    mappings: list[Mapping] = field(default_factory=list)
    column_mappings: Json = None
    schema_mapping: dict[str, str] = field(default_factory=dict)
    collection_reference: str = ""
    type_conversion_settings: Conversion = field(default_factory=Conversion)
    column_flatten_settings: Flattening = field(default_factory=Flattening)

    def all_mappings(self) -> list[Mapping]:
        """With the two older spellings."""
        older = [
            Mapping(source=Column(name=source), sink=Column(name=sink))
            for source, sink in _pairs(self.column_mappings)
        ]
        older += [
            Mapping(source=_path_or_name(source), sink=_path_or_name(sink))
            for source, sink in self.schema_mapping.items()
        ]
        return self.mappings or older


class AddedColumn(Shape):
    name: str
    value: Json


class _Additions(Shape):
    harmless = ("*",)

    additional_columns: list[AddedColumn] = field(default_factory=list)


def added_columns(source: Json, where: Where) -> list[AddedColumn]:
    return read(_Additions, source, where).additional_columns


def check_additions(source: Json, where: Where) -> list[Problem]:
    return check(_Additions, source, where) if isinstance(source, dict) else []


class _Structured(Shape):
    structure: list[Column] = field(default_factory=list)


def typed_structure(dataset: Dataset) -> list[Column]:
    """ADF applies the types of a legacy dataset's columns, and not those of a newer `schema`."""
    columns = read(_Structured, _structure(dataset), dataset.where).structure
    return [column for column in columns if column.name and column.type]


def check_structure(dataset: Dataset | None) -> list[Problem]:
    return check(_Structured, _structure(dataset), dataset.where) if dataset else []


def _structure(dataset: Dataset) -> Json:
    applies = find_name(dataset.type, LEGACY_DATASETS) and isinstance(dataset.schema, list)
    return {"structure": dataset.schema} if applies else {}


def has_semicolons(dataset: Dataset) -> bool:
    """Whether it is text with semicolons between its columns."""
    own = member(dataset.properties, "format", dataset.properties)
    return bool(member(own, "columnDelimiter") == ";")


def read_translator(value: Json, where: Where) -> Translator:
    if isinstance(value, str) and value.strip():
        from headrace.expressions.lenient_json import read_json

        value = read_json(value)
    return read(Translator, value or None, where)


def _pairs(mappings: Json) -> list[tuple[str, str]]:
    if isinstance(mappings, dict):
        return [(source, str(sink)) for source, sink in mappings.items()]
    pairs = [pair.partition(":") for pair in str(mappings or "").split(",") if pair.strip()]
    if not all(colon for _, colon, _ in pairs):
        raise HeadraceError('Write columnMappings as an object, or as "from: to, from: to".')
    return [(source.strip(), sink.strip()) for source, _, sink in pairs]


def _path_or_name(text: str) -> Column:
    return Column(path=text) if text.startswith(("$", "[")) or "." in text else Column(name=text)

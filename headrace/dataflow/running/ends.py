"""A source's or sink's options, as the dataset and the settings that Copy would be given."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any, Literal, cast

from headrace.datasets import DATASET_TYPES, kind_of
from headrace.definitions import documents, shapes
from headrace.definitions.data_flow import Step
from headrace.definitions.model import Dataset, Reference
from headrace.errors import DefinitionError, HeadraceError, Problem, Where
from headrace.formats import LEGACY_DATASETS
from headrace.values import Json, JsonObject, find_name, member

from ..plan import UNKNOWN, Endpoint
from ..plan.delimiters import unescaped
from . import options as shaped

Role = Literal["source", "sink"]
_HERE = Where("options")

_PARTITIONINGS = ("roundRobin", "hash", "dynamicRange", "key", str(UNKNOWN))
_FORMATS = ("dateFormat", "timestampFormat")
"""Arrays, but text in early exports."""
_DELIMITERS = ("columnDelimiter", "rowDelimiter")
_BY_KEY = {"deletable": "delete", "updateable": "update", "upsertable": "upsert"}
_INLINE_TYPES = {
    "delimited": "DelimitedText",
    "parquet": "Parquet",
    "json": "Json",
    "avro": "Avro",
    "orc": "Orc",
    "excel": "Excel",
    "xml": "Xml",
    "delta": "Parquet",  # Only its location is used.
    "rest": "RestResource",
    **dict.fromkeys(("table", "query", "procedure"), "AzureSqlTable"),
}
_SHAPES: dict[str, tuple[type[shaped.Options] | None, type[shaped.Options] | None]] = {
    "files": (shaped.FileSourceOptions, shaped.FileSinkOptions),
    "tables": (shaped.TableSourceOptions, shaped.TableSinkOptions),
    "delta": (shaped.DeltaSourceOptions, shaped.DeltaSinkOptions),
    "lakehouse_tables": (shaped.DeltaSourceOptions, shaped.DeltaSinkOptions),
    "rest": (shaped.RestSourceOptions, None),
    "cache": (None, shaped.CacheOptions),
}
# Where an option goes: into the dataset's properties, or into Copy's source or sink settings.
_LOCATION = {
    "container": "dataset.location.container",
    "fileSystem": "dataset.location.fileSystem",
    "bucket": "dataset.location.bucketName",
    "folderPath": "dataset.location.folderPath",
}
_FILES = _LOCATION | {
    "fileName": "dataset.location.fileName",
    "partitionRootPath": "settings.storeSettings.partitionRootPath",
    "modifiedAfter": "settings.storeSettings.modifiedDatetimeStart",
    "modifiedBefore": "settings.storeSettings.modifiedDatetimeEnd",
    "encodingName": "dataset.encodingName",
}
_PACKED = {
    "compressionType": "dataset.compression.type",
    "compressionLevel": "dataset.compression.level",
}


def _same(holder: str, *names: str) -> dict[str, str]:
    return {name: f"{holder}.{name}" for name in names}


def _codec(name: str) -> dict[str, str]:
    spellings = ("compressionType", "compressionCodec", name)
    return dict.fromkeys(spellings, f"dataset.{name}")


_BY_FORMAT = {
    "DelimitedText": _codec("compressionCodec")
    | _same("dataset", "columnDelimiter", "rowDelimiter", "quoteChar", "escapeChar", "nullValue")
    | {
        "columnNamesAsHeader": "dataset.firstRowAsHeader",
        "compressionLevel": "dataset.compressionLevel",
        **dict.fromkeys(("skipLines", "skipLineCount"), "settings.formatSettings.skipLineCount"),
    },
    "Parquet": _codec("compressionCodec") | {"compressionLevel": "nowhere.level"},
    "Avro": _codec("avroCompressionCodec") | {"compressionLevel": "nowhere.level"},
    "Orc": _codec("orcCompressionCodec") | {"compressionLevel": "nowhere.level"},
    "Json": _PACKED,
    "Excel": _PACKED
    | _same("dataset", "sheetName", "sheetIndex", "range", "firstRowAsHeader", "nullValue"),
    "Xml": _PACKED
    | _same("dataset", "nullValue")
    | _same("settings.formatSettings", "validationMode", "namespaces", "namespacePrefixes"),
}
_REJECTS = {
    f"{written}_{part}": f"own.{own}{field}"
    for written, own in (("rejectedData", "rejected"), ("assertFailure", "failed"))
    for part, field in (
        ("container", "Container"),
        ("fileSystem", "Container"),
        ("folderPath", "FolderPath"),
    )
}
_ROUTES = {
    "files": _FILES,
    "delta": _LOCATION,
    "rest": {
        "httpMethod": "settings.requestMethod",
        "headers": "settings.additionalHeaders",
        "body": "settings.requestBody",
        "paginationRules": "settings.paginationRules",
    },
    "tables": {
        "schemaName": "dataset.schema",
        "tableName": "dataset.table",
        "query": "settings.query",
    },
}


@dataclass(frozen=True, slots=True)
class End:
    endpoint: Endpoint
    role: Role
    kind: str
    """A kind of dataset, or delta or cache."""
    dataset: Dataset
    settings: JsonObject
    own: JsonObject
    """The options that are left."""

    def options(self) -> Any:
        """An instance of this kind's class in `options.py`."""
        for fault in self.faults():
            raise fault
        return shapes.read(self._shape(), self.own, _HERE)

    def faults(self) -> Iterator[HeadraceError]:
        problems = shapes.check(self._shape(), self.own, _HERE)
        if self.kind != "cache":
            role = None if self.kind == "delta" else self.role
            problems += kind_of(self.dataset.type).check(self.dataset, role, self.settings, _HERE)
        yield from map(self._placed, problems)
        by, given = self.endpoint.partitioning, self.own
        if self.role == "sink" and self.kind == "files" and by and by.kind not in _PARTITIONINGS:
            message = f"Partitioning files by '{by.kind}' isn't supported."
            yield self.endpoint.error(message, unsupported=True)
        for option, verb in _BY_KEY.items():
            if member(given, option) is True and not member(given, "keys"):
                yield self.endpoint.error(f"The sink needs `keys` to {verb} rows by.", option)

    def _shape(self) -> type[shaped.Options]:
        if (shape := _SHAPES.get(self.kind, (None, None))[self.role == "sink"]) is None:
            message = f"{self.dataset.type} isn't supported as a data flow's {self.role}."
            raise self.endpoint.error(message, unsupported=True)
        return shape

    def _placed(self, problem: Problem) -> HeadraceError:
        if problem.where.file != _HERE.file:
            return DefinitionError(problem)
        option = problem.where.path.rpartition(".")[2].partition("[")[0]
        message = problem.message.replace("The property", "The option")
        if f"'{option}'" not in message and option != "$":
            message = f"{option}: {message}"
        return self.endpoint.error(message, option, unsupported="supported" in message)


def end_of(
    endpoint: Endpoint,
    role: Role,
    step: Step | None,
    dataset_of: Callable[[Reference], Dataset],
) -> End:
    given = {name: _json(value) for name, value in endpoint.options.items() if value is not None}
    given |= {name: [given[name]] for name in _FORMATS if isinstance(given.get(name), str)}
    given |= {n: unescaped(given[n]) for n in _DELIMITERS if isinstance(given.get(n), str)}
    format = str(member(given, "format", "")).lower()
    if member(given, "store") == "cache":
        own = _routed(given, _REJECTS, {})["own"]
        return End(endpoint, role, "cache", Dataset(endpoint.name, "A cache", {}), {}, own)
    if step and step.dataset:
        dataset = dataset_of(step.dataset)
        kind_of(dataset.type)
        if find_name(dataset.type, (*LEGACY_DATASETS, "Binary")):
            raise endpoint.error(
                f"As in ADF, a data flow can't use '{dataset.name}', a dataset of type "
                f"{dataset.type}. Give it a format such as DelimitedText."
            )
    else:
        dataset = _inline(endpoint, role, step, format)
    kind = "delta" if format == "delta" else member(DATASET_TYPES, dataset.type)
    routes = _ROUTES.get(kind, {}) | _REJECTS
    if kind == "files":
        routes = routes | member(_BY_FORMAT, dataset.type, {})
    parts = _routed(given, routes, deepcopy(dataset.properties))
    dataset = replace(dataset, properties=parts["dataset"])
    return End(endpoint, role, kind, dataset, parts["settings"], parts["own"])


def _inline(endpoint: Endpoint, role: Role, step: Step | None, format: str) -> Dataset:
    if format and (format not in _INLINE_TYPES or _INLINE_TYPES[format] not in DATASET_TYPES):
        message = f"The format '{member(endpoint.options, 'format')}' isn't supported."
        raise endpoint.error(message, "format", unsupported=True)
    if not (step and step.linked_service and format):
        raise endpoint.error(f"The {role} needs a dataset, or a linked service and a format.")
    service = step.linked_service
    reference = {"referenceName": service.reference_name, "parameters": service.parameters}
    return Dataset(endpoint.name, _INLINE_TYPES[format], {}, reference, where=_HERE)


def _routed(given: JsonObject, routes: Mapping[str, str], properties: JsonObject) -> JsonObject:
    parts: JsonObject = {"dataset": properties, "settings": {}, "own": {}}
    for name, value in given.items():
        route = member(routes, name)
        *holders, last = route.split(".") if route else ("own", name)
        holder = parts
        for key in holders:
            key = find_name(key, holder) or key
            holder[key] = holder.get(key) or {}
            holder = holder[key]
        holder[find_name(last, holder) or last] = value
    return parts


def _json(value: object) -> Json:
    if value is UNKNOWN:
        return documents.UNKNOWN
    if isinstance(value, list | tuple):
        return [_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _json(item) for key, item in cast(JsonObject, value).items()}
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal | bytes) else value

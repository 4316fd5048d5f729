"""A file dataset, current or legacy, as one typed value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Literal, cast, get_args

from headrace.connectors.stores import FileStore, join
from headrace.definitions import shapes
from headrace.definitions.model import Dataset
from headrace.errors import DefinitionError, Problem, Where
from headrace.expressions import is_dynamic, to_text
from headrace.formats import FORMATS
from headrace.formats.base import Compression, Format
from headrace.values import Json, find_name, member

from ..base import Use
from .settings import (
    HttpAsking,
    LegacyLocation,
    Location,
    SinkSettings,
    SourceSettings,
    WithContainers,
)


@dataclass(frozen=True, slots=True)
class Files:
    container: str
    folder: str
    """With the container."""
    file_name: str
    format: Format
    compression: Compression
    as_bytes: bool
    """It has no format of its own, so it is copied byte for byte to another such dataset."""
    modified: tuple[str, str] = ("", "")
    """An older dataset's modifiedDatetimeStart and modifiedDatetimeEnd."""
    wild_folder: bool = False
    """An older dataset's folder holds a wildcard."""
    blank_name: bool = False
    """Its file or folder name is only spaces, and so counts as none."""
    prefix: str = ""
    has_containers: bool = True


def read_files(dataset: Dataset) -> Files:
    format = shapes.read(_format_class(dataset), *_format_properties(dataset))
    if _is_legacy(dataset):
        return _legacy_files(dataset, format)
    location = _location(dataset)
    container = join(location.container or location.file_system or location.bucket_name)
    return Files(
        container=container,
        folder=join(container, _named(location.folder_path)),
        file_name=_named(location.file_name),
        format=format,
        compression=format.packing(),
        as_bytes=format.holds == "bytes",
        blank_name=location.file_name.isspace() or location.folder_path.isspace(),
        has_containers=location.type in get_args(WithContainers),
    )


def store_of(use: Use) -> FileStore:
    """The linked service's store, as this dataset and this source or sink set it up."""
    if _is_http(use.dataset):
        return _http_store(use)
    store, settings = use.link.store(), member(use.options, "storeSettings")
    written = member(use.dataset.properties, "location", use.dataset.properties)
    folder = member(settings, "wildcardFolderPath") or member(written, "folderPath") or ""
    renames = to_text(member(settings, "useTempFileRename")).lower() != "false"
    return store.set_up(absolute=str(folder).startswith("/"), renames=renames)


def check(
    dataset: Dataset, role: Literal["source", "sink"] | None, options: Json, where: Where
) -> Iterator[Problem]:
    if _is_legacy(dataset):
        yield from shapes.check(LegacyLocation, dataset.properties, dataset.where)
    else:
        location = member(dataset.properties, "location")
        yield from shapes.check(Location, location, dataset.where / "location")
    if role != "source" and _is_http(dataset):
        yield Problem(where, "An HTTP dataset can only be the source of a Copy or a Lookup.")
    yield from shapes.check(SinkSettings if role == "sink" else SourceSettings, options, where)
    if is_dynamic(member(dataset.properties, "format")):
        return
    try:
        kind = _format_class(dataset)
    except DefinitionError as error:
        yield from error.problems
        return
    if role == "sink" and not kind.writable:
        yield Problem(where, f"{kind.name} can be a source, but not a sink.")
    yield from shapes.check(kind, *_format_properties(dataset))
    settings = kind.write_settings if role == "sink" else kind.read_settings
    yield from shapes.check(settings, member(options, "formatSettings"), where / "formatSettings")


def _legacy_files(dataset: Dataset, format: Format) -> Files:
    old = shapes.read(LegacyLocation, dataset.properties, dataset.where)
    key_folder, _, key_name = old.key.rpartition("/")
    folder = join(old.bucket_name, old.folder_path or key_folder)
    has_containers = find_name(dataset.type, ("FileShare", "HttpFile")) is None
    return Files(
        container=folder.partition("/")[0] if has_containers else "",
        folder=folder,
        file_name=_named(old.file_name or old.file_filter or key_name),
        format=format,
        compression=old.compression or Compression(),
        as_bytes=not old.format,
        modified=(old.modified_datetime_start, old.modified_datetime_end),
        wild_folder="*" in folder or "?" in folder,
        blank_name=old.file_name.isspace(),
        prefix="" if old.key else old.prefix,
        has_containers=has_containers,
    )


def _location(dataset: Dataset) -> Location:
    return shapes.read(Location, member(dataset.properties, "location"), dataset.where / "location")


def _is_http(dataset: Dataset) -> bool:
    kind = member(member(dataset.properties, "location"), "type", dataset.type)
    return find_name(str(kind), ("HttpServerLocation", "HttpFile")) is not None


def _http_store(use: Use) -> FileStore:
    from headrace.connectors.http_store import HttpStore

    from ..urls import endpoint_of, with_content

    dataset, source = use.dataset, shapes.read(SourceSettings, use.options, use.where)
    asking: HttpAsking
    if _is_legacy(dataset):
        asking = old = shapes.read(LegacyLocation, dataset.properties, dataset.where)
        url = old.relative_url
    else:
        asking, url = source.store_settings, _location(dataset).relative_url
    timeout = source.store_settings.request_timeout or source.http_request_timeout
    endpoint = endpoint_of(use)
    request = endpoint.request(asking.request_method or "GET", url, timeout.total_seconds())
    request = with_content(request, asking.additional_headers, asking.request_body)
    return HttpStore(endpoint, replace(request, needs_answer=True), url, dataset.name)


def _named(name: str) -> str:
    """ADF Studio demands a value for each dataset parameter, so people pass a space for none."""
    return "" if name.isspace() else join(name)


def _is_legacy(dataset: Dataset) -> bool:
    return find_name(dataset.type, FORMATS) is None


def _format_class(dataset: Dataset) -> type[Format]:
    if known := find_name(dataset.type, FORMATS):
        return cast(type[Format], resolve_name(f"headrace.formats.{FORMATS[known]}"))
    from headrace.formats.legacy import LEGACY_FORMATS

    named = str(member(member(dataset.properties, "format"), "type", "TextFormat"))
    if (known := find_name(named, LEGACY_FORMATS)) is None:
        message = f"The format '{named}' isn't supported."
        raise DefinitionError(Problem(dataset.where / "format", message))
    return LEGACY_FORMATS[known]


def _format_properties(dataset: Dataset) -> tuple[Json, Where]:
    if _is_legacy(dataset):
        return member(dataset.properties, "format"), dataset.where / "format"
    items = dataset.properties.items()
    return {key: value for key, value in items if key.lower() != "location"}, dataset.where

"""The Delete activity."""

import time
from collections.abc import Iterator
from contextlib import suppress

from headrace.connectors.stores import Entry, FileStore, Missing
from headrace.copying.logs import LogLocation, logging_to
from headrace.datasets import files, kind_of
from headrace.datasets.files import bounds
from headrace.datasets.files.selection import Selection
from headrace.definitions.model import Reference
from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError, Problem, Unsupported
from headrace.rows.threads import in_order, workers_for
from headrace.runs.calls import Call, Review
from headrace.values import Json, JsonObject, member

_ONLY_FILES = "Delete takes a dataset of files. To delete rows, use a Script activity."


class Settings(Shape):
    dataset: Reference
    store_settings: Json = None
    recursive: bool = False
    max_concurrent_connections: int = 0
    enable_logging: bool = False
    log_storage_settings: LogLocation | None = None


def check(review: Review) -> Iterator[Problem]:
    properties, where = review.activity.properties, review.activity.properties_where
    reference = member(properties, "dataset")
    options = {"storeSettings": member(properties, "storeSettings")}
    yield from review.check_use(reference, None, options, where)
    with suppress(Unsupported):
        if (dataset := review.dataset(reference)) and kind_of(dataset.type) is not files:
            yield Problem(where / "dataset", _ONLY_FILES)


def run(settings: Settings, call: Call) -> JsonObject:
    began = time.monotonic()
    use = call.use(settings.dataset, {"storeSettings": settings.store_settings}, call.where)
    bounds.check_expressions(use, call.written, allow_blank=False)
    selection = Selection(use, recursive_by_default=settings.recursive)
    bounds.check_selection(selection)
    narrowed = selection.filtered and not selection.files.has_containers
    if not (selection.path or selection.settings.wildcard_folder_path or narrowed):
        raise HeadraceError(
            f"The dataset '{use.dataset.name}' names no container or folder, so Delete would "
            "cover the whole store. Name one."
        )
    if selection.files.blank_name and not (selection.filtered or selection.files.file_name):
        raise HeadraceError(
            f"A name in the dataset '{use.dataset.name}' is only spaces, so Delete would cover "
            f"all of {selection.path}. If that is meant, set wildcardFileName to *."
        )
    store = selection.store
    connections = selection.settings.max_concurrent_connections
    workers = workers_for(store.remote, connections, settings.max_concurrent_connections)
    location = settings.log_storage_settings if settings.enable_logging else None
    doomed = _files(selection)
    bounds.check_links(store, selection.root, (file.path for file in doomed))
    with logging_to(location, "", ("Name", "Category", "Status", "Error"), call) as log:

        def delete(entry: Entry) -> None:
            call.attempt.point_of_no_return(repeatable=True)
            store.delete(entry)
            log.add(entry.path, "Folder" if entry.is_folder else "File", "Deleted", "")

        deleted = sum(1 for _ in in_order(delete, doomed, workers))
        if selection.recursive and not selection.filtered:
            for folder in _folders(store, store.stat(selection.path)):
                if "/" in folder.path or not selection.files.has_containers:  # A container stays.
                    delete(folder)
    return {
        "datasetName": use.dataset.name,
        "type": use.dataset.type,
        "recursive": selection.recursive,
        "isWildcardUsed": selection.by_wildcard,
        "maxConcurrentConnections": workers,
        "filesDeleted": deleted,
        "logPath": log.folder,
        "executionDuration": round(time.monotonic() - began),
    }


def _files(selection: Selection) -> list[Entry]:
    """What is gone already needs no deleting, so a second run succeeds."""
    try:
        return [file.entry for file in selection.select() if not file.missing]
    except Missing:
        if selection.settings.file_list_path:
            raise
        return []


def _folders(store: FileStore, folder: Entry | None) -> Iterator[Entry]:
    """The deepest first."""
    if folder is not None and folder.is_folder and not store.is_link(folder.path):
        for child in list(store.list(folder.path)):
            yield from _folders(store, child)
        yield folder

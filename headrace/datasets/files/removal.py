"""Deletes or moves files, in a way that can be stopped and done again."""

import shutil
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from headrace.connectors.attempt import Attempt
from headrace.connectors.stores import Entry, FileStore, StoreError
from headrace.rows.threads import in_order, workers_for

_BLOCK = 4 * 1024 * 1024


class Removal(msgspec.Struct, frozen=True, array_like=True):
    """One version of a file, to delete or to move. A newer version stays."""

    path: str
    etag: str | None
    to: str = ""


class Removals(msgspec.Struct, frozen=True):
    """Removals in one store, which may be done in any order."""

    store: str
    """The place of the store's root."""
    files: list[Removal]
    connections: int = 0
    folder: str | None = None
    """The folders below this one go too, if they are left empty."""


def remove(store: FileStore, removals: Removals, attempt: Attempt) -> None:
    def remove_one(file: Removal) -> None:
        entry = store.stat(file.path)
        if entry is None or entry.etag != file.etag:
            return
        attempt.point_of_no_return(repeatable=True)
        if file.to and not store.fetch(store, entry, file.to, attempt):
            with store.open(entry) as old, store.create(file.to, attempt) as new:
                shutil.copyfileobj(old, new, _BLOCK)
        store.delete(entry)

    for _ in in_order(remove_one, removals.files, workers_for(store.remote, removals.connections)):
        pass
    if removals.folder is not None:
        remove_empty_folders(store, removals.folder, (file.path for file in removals.files))


def remove_empty_folders(store: FileStore, root: str, files: Iterable[str]) -> None:
    """Remove the folders below `root` that held these files, if they are empty now."""
    for folder in sorted(folders_below(root, files), reverse=True):
        with suppress(StoreError):
            if next(store.list(folder), None) is None:
                store.delete(Entry(folder, is_folder=True))


def folders_below(root: str, files: Iterable[str]) -> set[str]:
    """The folders on the way from `root` to these files."""
    folders = set()
    for path in files:
        while len(path := path.rpartition("/")[0]) > len(root):
            folders.add(path)
    return folders

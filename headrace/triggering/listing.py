"""Lists the files that a blob trigger covers, and as few others as it can."""

import re
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import cast

from headrace.connectors.stores import Entry, FileStore

from .filters import EventFilter, blob_subject

Lister = Callable[[FileStore, str, bool], list[Entry]]
"""`list_folder`, or a `shared_lister`."""
_NOT_TEXT = re.compile(r"[\ud800-\udfff]")


def covered_files(lister: Lister, store: FileStore, rule: EventFilter) -> dict[str, Entry]:
    container, *inside = rule.begins[1:].split("/")
    steps = [container, *(inside[1:] or [""])] if inside else [container]  # Without `blobs`.
    files = _files_along(lister, store, "", steps)
    return {file.path: file for file in files if rule.covers(blob_subject(file.path))}


def list_folder(store: FileStore, folder: str, recursive: bool) -> list[Entry]:
    """A local file's name may be bytes that aren't text, which no blob's is."""
    listed = store.list(folder, recursive=recursive)
    return [entry for entry in listed if not _NOT_TEXT.search(entry.path)]


def shared_lister() -> Lister:
    """Lists each folder once, however many triggers' threads ask."""
    listed, locks = cast(Lister, cache(list_folder)), dict[object, threading.Lock]()

    def lister(store: FileStore, folder: str, recursive: bool) -> list[Entry]:
        with locks.setdefault((store, folder, recursive), threading.Lock()):
            return listed(store, folder, recursive)

    return lister


def _files_along(
    lister: Lister, store: FileStore, folder: str, steps: list[str]
) -> Iterator[Entry]:
    """`steps` are folders' names in lower case, and then how the names inside begin."""
    step, *deeper = steps
    if not step and not deeper:
        yield from lister(store, folder, True)
        return
    if deeper and not folder:  # A container's name is in lower case, and a SAS may not list them.
        yield from _files_along(lister, store, step, deeper)
        return
    for entry in lister(store, folder, False):
        name = entry.name.casefold()
        if entry.is_folder and (name == step if deeper else name.startswith(step)):
            yield from _files_along(lister, store, entry.path, deeper or [""])
        elif not (entry.is_folder or deeper):
            yield entry

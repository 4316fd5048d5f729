"""Source files that were loaded and not deleted, as they hold the only copy of some value.

Later runs pass over them, just as if they had been deleted, until they are saved again.
"""

from collections.abc import Iterable

import msgspec

from headrace.connectors.stores import FileStore
from headrace.datasets.files.selection import Selected

from .storage import Storage
from .storage.shelf import Shelf

_MOST_NAMED = 3


class KeptFile(msgspec.Struct, frozen=True, array_like=True):
    """One version of a source file that was loaded and not deleted."""

    path: str
    etag: str | None
    reread_by: str
    """A digest of the job that may load it again, because that replaces all it loaded before."""


class KeptFiles:
    """The run log's record of kept files, by their source's key."""

    def __init__(self, storage: Storage) -> None:
        self._shelf = Shelf(storage, "work/kept/")

    def add(self, source: str, files: Iterable[KeptFile]) -> None:
        self._shelf.edit(source, set[KeptFile], set(), lambda kept: kept.union(files))

    def among(self, source: str, store: FileStore, files: list[Selected], job: str) -> set[str]:
        """The paths that `job` must pass over. Only the source's holder may ask."""
        if not (kept := self._shelf.get(source, set[KeptFile])):
            return set()
        listed = {file.entry.path: file.entry for file in files if not file.missing}
        still = {
            file
            for file in kept
            if (entry := listed.get(file.path) or store.stat(file.path)) and entry.etag == file.etag
        }
        if not still:
            self._shelf.delete(source)
        elif still != kept:
            self._shelf.put({source: still})
        return {file.path for file in still if file.path in listed and file.reread_by != job}


def why_kept(what: str) -> str:
    return (
        f"The source's files weren't {what}, as they hold the only copy of what wasn't delivered. "
        "No later run will add their rows again, unless they are saved again."
    )


def why_passed_over(paths: set[str]) -> str:
    named, more = ", ".join(sorted(paths)[:_MOST_NAMED]), len(paths) - _MOST_NAMED
    return (
        f"Passed over {named}{f' and {more:,} more' if more > 0 else ''}, which an earlier run "
        "loaded and kept for what it couldn't deliver. To load a file again, save it again."
    )

"""One folder of a store, as a store of its own. It has no containers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from .attempt import Attempt
from .stores import Entry, FileStore, join, steps_of


class Rooted(FileStore):
    def __init__(self, whole: FileStore, root: str) -> None:
        self.whole, self.root = whole, root
        self.remote, self.trusts_named_links = whole.remote, whole.trusts_named_links

    def outside(self, path: str) -> str:
        """`path` as the whole store spells it."""
        return "/".join([self.root, *steps_of(path)])

    def locate(self, path: str) -> str:
        return self.whole.locate(f"{self.root}/{path}".removesuffix("/"))

    def stat(self, path: str) -> Entry | None:
        if not path:
            return Entry("", is_folder=True)
        found = self.whole.stat(self.outside(path))
        return found and self._inward(found)

    def list(self, folder: str, *, recursive: bool = False) -> Iterator[Entry]:
        return map(self._inward, self.whole.list(self.outside(folder), recursive=recursive))

    def open(self, file: Entry) -> BinaryIO:
        return self.whole.open(self._outward(file))

    def create(
        self, path: str, attempt: Attempt, *, replace: bool = True
    ) -> AbstractContextManager[BinaryIO]:
        return self.whole.create(self.outside(path), attempt, replace=replace)

    def delete(self, entry: Entry) -> None:
        if entry.path:
            self.whole.delete(self._outward(entry))

    def is_link(self, path: str) -> bool:
        return self.whole.is_link(self.outside(path))

    def with_metadata(self, metadata: dict[str, str]) -> FileStore | None:
        whole = self.whole.with_metadata(metadata)
        return whole and Rooted(whole, self.root)

    def close(self) -> None:
        self.whole.close()

    def _inward(self, entry: Entry) -> Entry:
        return replace(entry, path=entry.path[len(self.root) + 1 :])

    def _outward(self, entry: Entry) -> Entry:
        return replace(entry, path=self.outside(entry.path))


def without_containers(folder: Path, *below: str, is_share: bool = False) -> FileStore:
    """The sandbox's stand-in for a store that may hold files in its root."""
    from headrace.sandbox.folder_store import FolderStore

    return Rooted(FolderStore(folder.parent, is_share=is_share), join(folder.name, *below))

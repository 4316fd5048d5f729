"""A storage account as plain files: `<root>/<container>/<path>`."""

import dataclasses
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from headrace.connectors.attempt import Attempt
from headrace.connectors.disk_store import DiskStore
from headrace.connectors.stores import BadName, Entry, require_container, steps_of

from .names import BlobNames, is_portable
from .privacy import private_opener

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")
_ABANDONED_AFTER_SECONDS = 24 * 3600


class FolderStore(DiskStore):
    """Unfinished files lie in `root` itself, outside every container, so none is ever listed."""

    trusts_named_links = False  # One could lead out of the sandbox.

    def __init__(self, root: Path, *, is_share: bool = False) -> None:
        """A share is a Windows file system, so its stand-in refuses the names that it would."""
        super().__init__(root)
        self._is_share = is_share
        self._names = BlobNames(root / ".names")
        self._swept = False

    def locate(self, path: str) -> str:
        with suppress(BadName):
            plain = self._root / path
            if (local := self._local(path)) != plain and os.path.lexists(local):
                return str(local)
        return super().locate(path)

    def reserve(self, path: str) -> Path:
        """Where to write `path` on disk, so that it is listed under its own name."""
        local = self._local(path)
        for name, on_disk in zip(reversed(steps_of(path)), reversed(local.parts), strict=False):
            if name != on_disk:
                self._names.remember(name, on_disk)
        return local

    def stat(self, path: str) -> Entry | None:
        if not path:
            return Entry("", is_folder=True)
        found = super().stat(path)
        return found if found and (found.is_folder or "/" in path) else None

    def list(self, folder: str, *, recursive: bool = False) -> Iterator[Entry]:
        for entry in sorted(self._children(folder), key=lambda entry: entry.order):
            if recursive and entry.is_folder:
                yield from self.list(entry.path, recursive=True)
            elif folder or entry.is_folder:
                yield entry

    @contextmanager
    def create(self, path: str, attempt: Attempt, *, replace: bool = True) -> Iterator[BinaryIO]:
        require_container(path)
        self._local(path)  # Refuses a bad name before anything is written.
        partial = self._root / f".{uuid.uuid4().hex}.partial"
        try:
            # A process that is cancelled may end before this thread gets to tidy up.
            with self._explained(path), attempt.interruptible(partial.unlink):
                self._prepare_root()
                with open(partial, "wb", opener=private_opener) as writer:
                    yield writer
                attempt.point_of_no_return(repeatable=replace)
                self.reserve(path).parent.mkdir(parents=True, exist_ok=True)
                self._publish(partial, path, replace)
        finally:
            with suppress(OSError):
                partial.unlink()

    def _local(self, path: str) -> Path:
        steps = steps_of(path)
        if _CONTROL_CHARACTER.search(path):
            raise BadName(f"The name {path!r} holds a control character, which stores refuse.")
        if "~" not in path and all(map(is_portable, steps)):
            return self._root.joinpath(*steps)
        local = self._root
        for step in steps:
            if self._is_share and not is_portable(step):
                raise BadName(
                    f"A share can't hold the name {step!r}, as Windows forbids it. Leave out "
                    '< > : " | ? *, a final dot or space, and device names such as NUL.'
                )
            local /= self._names.on_disk(local, step)
        return local

    def _children(self, folder: str) -> Iterator[Entry]:
        for entry in super()._children(folder):
            if (name := self._names.of_blob(entry.name)) != entry.name:
                yield dataclasses.replace(entry, path=f"{folder}/{name}".lstrip("/"))
            elif entry.path != self._names.folder.name:
                yield entry

    def _prepare_root(self) -> None:
        self._root.mkdir(parents=True, exist_ok=True)
        if self._swept:
            return
        self._swept = True
        for left_by_a_kill in self._root.glob(f".{'[0-9a-f]' * 32}.partial"):
            with suppress(OSError):
                if time.time() - left_by_a_kill.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    left_by_a_kill.unlink()

"""The interface of every file store, real or sandboxed.

A path is `container/folder/file`, with forward slashes and none at either end.
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO, Protocol

from headrace.errors import HeadraceError

from .attempt import Attempt

PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")
"""The name of a file that Headrace has written, and has yet to put in its place."""


class StoreError(HeadraceError):
    code = "StorageError"


class Missing(StoreError):
    code = "PathNotFound"

    def __init__(self, place: str) -> None:
        super().__init__(f"There is no file or folder at {place}.")


class Exists(StoreError):
    code = "FileExists"

    def __init__(self, place: str) -> None:
        super().__init__(f"There is a file at {place} already.")


class Forbidden(StoreError):
    code = "AccessDenied"


class BadName(StoreError):
    code = "InvalidFileName"


class Changed(StoreError):
    code = "DataInconsistency"

    def __init__(self, place: str) -> None:
        super().__init__(f"{place} changed while it was being copied. Run the activity again.")


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    is_folder: bool
    size: int = 0
    modified: datetime | None = None
    etag: str | None = None
    """Without quotes."""
    created: datetime | None = None
    md5: bytes | None = None
    """Only where the store has it on record."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def order(self) -> str:
        return f"{self.path}/" if self.is_folder else self.path


class FileStore(Protocol):
    """Every failure is a `StoreError`. The empty path is the account, whose folders are its
    containers."""

    remote: bool = True
    """Whether each call waits on a network, so that many are best made at once."""
    trusts_named_links: bool = True
    """Whether files may be deleted through a link to a folder, if a definition names that link."""

    def locate(self, path: str) -> str:
        """Where `path` is, for people to read: a local path, or a URL with no secret."""

    def stat(self, path: str) -> Entry | None: ...

    def list(self, folder: str, *, recursive: bool = False) -> Iterator[Entry]:
        """A folder's entries in name order; when recursive, only its files.

        A missing folder has none.
        """

    def open(self, file: Entry) -> BinaryIO:
        """A seekable reader."""

    def create(
        self, path: str, attempt: Attempt, *, replace: bool = True
    ) -> AbstractContextManager[BinaryIO]:
        """A writer whose file appears whole on a clean exit, and otherwise not at all.

        Without `replace`, that exit raises `Exists` if another file got there first.
        """

    def delete(self, entry: Entry) -> None:
        """Remove a file or an empty folder, if it is still there."""

    def is_link(self, path: str) -> bool:
        """Whether `path` is a symbolic link, or a Windows junction."""
        return False

    def fetch(self, source: FileStore, file: Entry, path: str, attempt: Attempt) -> bool:
        """Have the service itself copy `file` to `path`, whole. False if it can't."""
        return False

    def set_up(self, *, absolute: bool, renames: bool) -> FileStore:
        """The store for one dataset: whether its folder is written from the server's root, and
        whether its files may be renamed into place. Only SFTP has these choices."""
        return self

    def with_metadata(self, metadata: dict[str, str]) -> FileStore | None:
        """The store whose `create` gives a file this metadata. None if it keeps none."""
        return None

    def close(self) -> None:
        """Let go of any connection."""
        return


def place_of(store: FileStore, path: str) -> str:
    """A key for a file, which is the same through any linked service that leads to it."""
    return f"{store.locate('').rstrip('/')}/{path}"


def join(*pieces: str | None) -> str:
    """A store path from pieces as people write them, with stray or backward slashes."""
    steps = (step for piece in pieces if piece for step in piece.replace("\\", "/").split("/"))
    return "/".join(step for step in steps if step not in ("", "."))


def steps_of(path: str) -> list[str]:
    """The names along `path`, which is refused if it could lead outside its folder."""
    steps = path.split("/") if path else []
    if "\\" in path or any(step in ("", ".", "..") for step in steps):
        raise BadName(
            f"The path '{path}' is refused, as it could lead outside its folder. "
            "Remove each '..', '.', backslash and doubled slash."
        )
    return steps


def split_container(path: str) -> tuple[str, str]:
    """The container or bucket, and the name inside it."""
    container, *rest = steps_of(path) or [""]
    return container, "/".join(rest)


def require_container(path: str) -> None:
    if len(steps_of(path)) < 2:
        raise BadName(f"The file '{path}' is in no container. Name one in the dataset's location.")

"""What a real folder and the sandbox's storage share."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from .stores import BadName, Entry, Exists, FileStore, Forbidden, Missing, StoreError

_ERRORS: dict[int | None, type[StoreError]] = {errno.EACCES: Forbidden, errno.ENAMETOOLONG: BadName}


class DiskStore(FileStore):
    remote = False

    def __init__(self, root: Path) -> None:
        self._root = root

    def locate(self, path: str) -> str:
        return str(self._root / path)

    def stat(self, path: str) -> Entry | None:
        with self._explained(path), suppress(FileNotFoundError, NotADirectoryError):
            return _entry(path, self._local(path).stat())
        return None

    def open(self, file: Entry) -> BinaryIO:
        with self._explained(file.path):
            return self._local(file.path).open("rb")

    def delete(self, entry: Entry) -> None:
        local = self._local(entry.path)
        with self._explained(entry.path), suppress(FileNotFoundError):
            if not entry.is_folder:
                local.unlink()
            elif not any(local.iterdir()):
                local.rmdir()

    def is_link(self, path: str) -> bool:
        local = self._local(path)
        return local.is_symlink() or local.is_junction()

    def _local(self, path: str) -> Path:
        """Where `path` is on disk, unless the store refuses that name."""
        raise NotImplementedError

    def _children(self, folder: str) -> Iterator[Entry]:
        """Only files and folders: reading a pipe or a device may never end."""
        absent = suppress(FileNotFoundError, NotADirectoryError)
        with self._explained(folder), absent, os.scandir(self._local(folder)) as children:
            for child in children:
                if child.is_dir() or child.is_file():
                    with suppress(FileNotFoundError):
                        yield _entry(f"{folder}/{child.name}".lstrip("/"), Path(child).stat())

    def _publish(self, partial: Path, path: str, replace: bool) -> None:
        """Gives a finished file its name."""
        if replace:
            partial.replace(self._local(path))
            return
        try:
            self._local(path).hardlink_to(partial)  # Unlike a rename, this never replaces.
        except FileExistsError:
            raise Exists(self.locate(path)) from None
        partial.unlink()

    @contextmanager
    def _explained(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise Missing(self.locate(path)) from error
        except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
            raise BadName(
                f"A file and a folder can't share a name, as {self.locate(path)} would need."
            ) from error
        except OSError as error:
            kind = _ERRORS.get(error.errno, StoreError)
            raise kind(f"Can't use {self.locate(path)}: {error.strerror or error}.") from error


def _entry(path: str, status: os.stat_result) -> Entry:
    modified = datetime.fromtimestamp(status.st_mtime, UTC)
    if stat.S_ISDIR(status.st_mode):
        return Entry(path, is_folder=True, modified=modified)
    # The inode tells apart two versions of one size that were written in one clock tick.
    etag = f"0x{hash((status.st_mtime_ns, status.st_size, status.st_ino)) % 16**15:015X}"
    return Entry(path, is_folder=False, size=status.st_size, modified=modified, etag=etag)

"""Files on an SFTP server."""

import io
import shutil
import stat
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import BinaryIO, cast

import asyncssh
from asyncssh import SFTPAttrs, SFTPClient, SFTPClientFile

from .attempt import Attempt
from .blob_streams import BLOCK, RangeReader, in_blocks
from .sftp_session import Session
from .stores import Changed, Entry, Exists, Forbidden, Missing, StoreError, steps_of
from .tree_store import TreeStore


@dataclass(frozen=True)
class SftpStore(TreeStore):
    session: Session
    absolute: bool = False
    """Paths start at the server's root, rather than at the user's home."""
    renames: bool = True

    def locate(self, path: str) -> str:
        return f"{self.session.url}/{'' if self.absolute else '~/'}{path}"

    def stat(self, path: str) -> Entry | None:
        with suppress(Missing):
            return _entry(path, self._ask(path, lambda sftp, name: sftp.stat(name)))
        return None

    def open(self, file: Entry) -> BinaryIO:
        async def read_whole(sftp: SFTPClient, name: str) -> bytes:
            async with sftp.open(name, "rb") as handle:
                return cast(bytes, await handle.read())

        if file.size <= BLOCK:
            return io.BytesIO(self._ask(file.path, read_whole))
        return io.BufferedReader(_Download(self, file.path))

    @contextmanager
    def create(self, path: str, attempt: Attempt, *, replace: bool = True) -> Iterator[BinaryIO]:
        renamed = super().create(path, attempt, replace=replace)
        with renamed if self.renames or not replace else self._in_place(path, attempt) as writer:
            yield writer

    def delete(self, entry: Entry) -> None:
        with suppress(Missing):
            if not entry.is_folder:
                self._ask(entry.path, lambda sftp, name: sftp.remove(name))
            elif entry.path and not self._scan(entry.path, recursive=False):
                self._ask(entry.path, lambda sftp, name: sftp.rmdir(name))

    def is_link(self, path: str) -> bool:
        return self._ask(path, lambda sftp, name: sftp.islink(name))

    def set_up(self, *, absolute: bool, renames: bool) -> SftpStore:
        return SftpStore(self.session, absolute, renames)

    def close(self) -> None:
        self.session.close()

    @contextmanager
    def _in_place(self, path: str, attempt: Attempt) -> Iterator[BinaryIO]:
        """For a server that forbids renaming, nothing is sent until the file is whole."""
        with tempfile.TemporaryFile() as whole:
            yield whole
            whole.seek(0)
            attempt.point_of_no_return(repeatable=True)
            for folder in self._folders_of(path)[1]:
                self._make_folder(folder)
            with self._writer(path) as writer:
                shutil.copyfileobj(whole, writer)

    def _scan(self, folder: str, recursive: bool) -> list[Entry]:
        entries = []
        with suppress(Missing):
            for child in self._ask(folder, lambda sftp, name: sftp.readdir(name)):
                if child.filename in (".", ".."):
                    continue
                path = f"{folder}/{child.filename!s}".lstrip("/")
                is_link = stat.S_ISLNK(child.attrs.permissions or 0)
                if entry := self.stat(path) if is_link else _entry(path, child.attrs):
                    if is_link and recursive and entry.is_folder:
                        raise self._linked_folder(path)
                    entries.append(entry)
        return entries

    @contextmanager
    def _writer(self, path: str) -> Iterator[BinaryIO]:
        handle = self._ask(path, lambda sftp, name: sftp.open(name, "wb"))
        try:
            with in_blocks(lambda block: self._ask(path, lambda *_: handle.write(block))) as writer:
                yield writer
        except BaseException:
            with suppress(StoreError):
                self._ask(path, lambda *_: handle.close())
                self.delete(Entry(path, is_folder=False))
            raise
        self._ask(path, lambda *_: handle.close())

    def _make_folder(self, path: str) -> None:
        try:
            self._ask(path, lambda sftp, name: sftp.mkdir(name))
        except StoreError:
            if self.stat(path) is None:
                raise

    def _rename(self, partial: str, path: str, replace: bool) -> None:
        source = self._remote(partial)

        async def supplant(sftp: SFTPClient, name: str) -> None:
            new = await sftp.stat(source)
            if old and new.mtime and _entry(path, new).etag == old.etag:
                # Times are in whole seconds, and the two versions must be told apart.
                with suppress(asyncssh.SFTPError):
                    await sftp.utime(source, (new.mtime + 1, new.mtime + 1))
            try:
                await sftp.posix_rename(source, name)
            except asyncssh.SFTPOpUnsupported:
                await sftp.rename(name, aside := f"{source}.old")
                try:
                    await sftp.rename(source, name)
                except asyncssh.SFTPError:
                    await sftp.rename(aside, name)
                    raise
                await sftp.remove(aside)

        if (old := self.stat(path)) and (old.is_folder or not replace):
            raise Exists(self.locate(path))
        try:
            self._ask(path, supplant if old else lambda sftp, name: sftp.rename(source, name))
        except Missing:
            raise
        except StoreError as error:
            hint = "If the server forbids renaming, set the sink's useTempFileRename to false."
            raise type(error)(f"{error} {hint}") from None

    def _remote(self, path: str) -> str:
        steps_of(path)
        return f"/{path}" if self.absolute else path or "."

    def _ask[T](self, path: str, work: Callable[[SFTPClient, str], Awaitable[T]]) -> T:
        name, place = self._remote(path), self.locate(path)
        try:
            return self.session.run(lambda sftp: work(sftp, name))
        except asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath:
            raise Missing(place) from None
        except asyncssh.SFTPPermissionDenied:
            raise Forbidden(f"Access to {place} was refused. Check the user's rights.") from None
        except (asyncssh.Error, OSError) as error:
            raise StoreError(f"Can't use {place}: {error}.") from None


class _Download(RangeReader):
    def __init__(self, store: SftpStore, path: str) -> None:
        self._store, self._path = store, path
        self._handle: SFTPClientFile | None = None
        self._reading = ThreadPoolExecutor(2, thread_name_prefix="download")
        super().__init__(0, self._range, self._reading)
        self._handle = handle = store._ask(path, lambda sftp, name: sftp.open(name, "rb"))
        self._size = store._ask(path, lambda *_: handle.stat()).size or 0

    def close(self) -> None:
        super().close()
        self._reading.shutdown()
        if handle := self._handle:
            self._handle = None
            with suppress(StoreError):
                self._store._ask(self._path, lambda *_: handle.close())

    def _range(self, start: int, length: int) -> bytes:
        handle = cast(SFTPClientFile, self._handle)
        data = cast(bytes, self._store._ask(self._path, lambda *_: handle.read(length, start)))
        if len(data) < length:
            raise Changed(self._store.locate(self._path))
        return data


def _entry(path: str, attrs: SFTPAttrs) -> Entry:
    modified = None if attrs.mtime is None else datetime.fromtimestamp(attrs.mtime, UTC)
    if attrs.type == asyncssh.FILEXFER_TYPE_DIRECTORY:
        return Entry(path, is_folder=True, modified=modified)
    size = attrs.size or 0
    return Entry(path, is_folder=False, size=size, modified=modified, etag=f"{attrs.mtime}-{size}")

"""What one HTTP request answers, as a store of one file."""

import io
import re
import shutil
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast
from urllib.parse import unquote, urlsplit

from headrace.values import member

from .attempt import Attempt
from .endpoint import Endpoint
from .stores import Entry, FileStore, StoreError, join
from .web_messages import Reply, Request

_KEPT = 8 * 1024 * 1024
"""How much of a streamed reply is kept, so that its reader can still go back."""
_READ_ONLY = "An HTTP dataset can only be read. To send rows, use a REST dataset."


class HttpStore(FileStore):
    """Every path means that file. It is asked for once, as many servers don't answer HEAD."""

    def __init__(
        self, endpoint: Endpoint, request: Request, relative_url: str, fallback_name: str
    ) -> None:
        self._endpoint, self._request = endpoint, request
        folders = map(_as_name, urlsplit(relative_url).path.split("/")[:-1])
        name = _as_name(urlsplit(request.place).path.rpartition("/")[2])
        self._path = join(*folders, name or _as_name(fallback_name))
        self._entry: Entry | None = None
        self._unread: Download | None = None

    def locate(self, path: str) -> str:
        return self._request.place

    def stat(self, path: str) -> Entry:
        if self._entry is None:
            self._unread = Download(self._endpoint.open(self._request))
            self._entry = Entry(self._path, is_folder=False, size=self._unread.size)
        return self._entry

    def list(self, folder: str, *, recursive: bool = False) -> Iterator[Entry]:
        raise StoreError("An HTTP source is one file, so it takes no wildcard or prefix.")

    def open(self, file: Entry) -> BinaryIO:
        download, self._unread = self._unread, None
        return io.BufferedReader(download or Download(self._endpoint.open(self._request)))

    def create(
        self, path: str, attempt: Attempt, *, replace: bool = True
    ) -> AbstractContextManager[BinaryIO]:
        raise StoreError(_READ_ONLY)

    def delete(self, entry: Entry) -> None:
        raise StoreError(_READ_ONLY)


def _as_name(step: str) -> str:
    """A step of a URL's path, as a name that any store can hold."""
    return re.sub(r'[\\/<>:"|?*\x00-\x1f]', "_", unquote(step).strip(". "))


class Download(io.RawIOBase):
    """A reply as a file. It streams, unless its reader seeks: then the whole waits on disk."""

    def __init__(self, opening: AbstractContextManager[Reply]) -> None:
        stack = ExitStack()
        self._release = weakref.finalize(self, stack.close)
        self._kept: Any = stack.enter_context(SpooledTemporaryFile(2 * _KEPT))  # noqa: SIM115
        reply = stack.enter_context(opening)
        self._stream: BinaryIO = reply.stream()
        self._position = 0
        length = str(member(reply.headers, "Content-Length", ""))
        stated = length.isdecimal() and not member(reply.headers, "Content-Encoding")
        self.size = int(length) if stated and reply.source == "server" else self._spool()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        if self._stream is not self._kept and self._position <= _KEPT:
            self._kept.write(data)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        wanted = max(0, offset + (0, self._position, self.size)[whence])
        if wanted != self._position:
            self._spool()
            self._position = self._stream.seek(wanted)
        return wanted

    def close(self) -> None:
        self._release()
        super().close()

    def _spool(self) -> int:
        if self._stream is not self._kept:
            if self._kept.tell() != self._position:
                raise StoreError("This file can't be read straight from HTTP. Copy it first.")
            shutil.copyfileobj(self._stream, self._kept)
            self._stream = self._kept
        size = cast(int, self._kept.seek(0, io.SEEK_END))
        self._kept.seek(self._position)
        return size

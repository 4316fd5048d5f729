"""Reads a file in a second process, for a library that a damaged file can crash.

One process serves every such read, each in a thread. It gets the file's bytes from this one.
"""

import atexit
import io
import os
import pickle
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import Any, BinaryIO, cast

from .base import FormatError

Reader = Callable[[BinaryIO, str], Iterator[Any]]
"""A module's function, given a file and its path."""
_KEY_BYTES = 32


def read_apart(reader: Reader, stream: BinaryIO, path: str) -> Generator[Any]:
    """What `reader` yields or raises."""
    if not stream.seekable():
        raise FormatError(f"{path} can't be read while it is packed. Unpack it with a binary copy.")
    size = stream.seek(0, io.SEEK_END)
    with _surviving(path):
        process, connection = _HELPER.connect()
    with connection:
        answer: object = (reader, size, path)
        while True:
            with _surviving(path, process):
                if answer is not None:
                    connection.send(answer)
                kind, value = connection.recv()
            answer = None
            if kind == "read":
                stream.seek(value[0])
                answer = stream.read(value[1])
            elif kind == "yield":
                yield value
            elif kind == "raise":
                raise value
            else:
                return


@contextmanager
def _surviving(path: str, process: subprocess.Popen[bytes] | None = None) -> Iterator[None]:
    try:
        yield
    except EOFError, OSError:
        _HELPER.stop(process)
        raise FormatError(
            f"The process that was reading {path} crashed. That file is probably damaged, "
            "or another that was being read at the same time."
        ) from None


class _Helper:
    def __init__(self) -> None:
        self._lock, self._key = threading.RLock(), secrets.token_bytes(_KEY_BYTES)
        self._process: subprocess.Popen[bytes] | None = None
        self._address = ""
        atexit.register(lambda: self.stop(self._process))

    def connect(self) -> tuple[subprocess.Popen[bytes], Connection]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop(self._process)
                self._process = self._start()
            return self._process, Client(self._address, authkey=self._key)

    def stop(self, process: subprocess.Popen[bytes] | None) -> None:
        with self._lock:
            if process is None or process is not self._process:
                return
            self._process = None
            with process:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=5)  # It tidies up when its input closes.
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Azure adds the app's packages to the path after Python has started.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        cast(BinaryIO, process.stdin).write(self._key)
        self._address = pickle.load(cast(BinaryIO, process.stdout))
        return process


_HELPER = _Helper()


class _Far(io.RawIOBase):
    """The first process's file."""

    def __init__(self, connection: Connection, size: int) -> None:
        self._connection, self._size, self._position = connection, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        if (size := min(self._size if size < 0 else size, self._size - self._position)) <= 0:
            return b""
        self._connection.send(("read", (self._position, size)))
        self._position += len(data := self._connection.recv())
        return cast(bytes, data)


def _answer(connection: Connection) -> None:
    with connection, suppress(EOFError, OSError):
        reader, size, path = connection.recv()
        try:
            for item in reader(_Far(connection, size), path):
                connection.send(("yield", item))
        except Exception as error:
            connection.send(("raise", error))
        else:
            connection.send(("return", None))


def _serve() -> None:
    """Until the first process closes our input, as it does by ending."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows, loading a library would wait for a read of standard input itself to end.
    lifeline = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    listener = Listener(authkey=lifeline.read(_KEY_BYTES))

    def accept() -> None:
        while True:
            with suppress(EOFError, ConnectionError, AuthenticationError):
                threading.Thread(target=_answer, args=(listener.accept(),), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    pickle.dump(listener.address, sys.stdout.buffer)
    sys.stdout.flush()
    lifeline.read()


if __name__ == "__main__":
    _serve()

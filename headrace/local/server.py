"""Serves an ASGI app on loopback, in a thread."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from headrace.errors import HeadraceError


@contextmanager
def listening(port: int) -> Iterator[tuple[socket.socket, str]]:
    """A socket and its URL. Port 0 picks a free one."""
    with bound(port) as (listener, url):
        listen(listener)
        yield listener, url


@contextmanager
def bound(port: int) -> Iterator[tuple[socket.socket, str]]:
    """A socket that refuses connections until `listen`, and its URL."""
    with socket.socket() as listener:
        if os.name == "posix":  # On Windows this would share a port that is in use.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with _explained(port):
            listener.bind(("127.0.0.1", port))
        # Connections inherit this. Without it each reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


def listen(listener: socket.socket) -> None:
    """Two programs may bind one port, and then the second to listen fails."""
    with _explained(listener.getsockname()[1]):
        listener.listen(1024)


@contextmanager
def _explained(port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HeadraceError(f"Port {port} can't be used: {error.strerror}.") from None


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        # Clients reuse a connection for 5 seconds, the default here, and could meet its close.
        timeout_keep_alive=240,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()

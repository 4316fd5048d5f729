"""Renews deltalake's Entra tokens. It takes no callback, but it can ask an authority of ours."""

import json
import secrets
import threading
import time
import weakref
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs
from urllib.request import getproxies

from .identity import access_token

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

_STORAGE = "https://storage.azure.com"
_LONGEST_REQUEST = 4096


class TokenRelay:
    """Listens on loopback while anything refers to it, and answers only to its own secret."""

    def __init__(self, credential: TokenCredential) -> None:
        server = _Authority(credential)
        threading.Thread(target=server.serve_until_closed, name="tokens", daemon=True).start()
        weakref.finalize(self, server.closed.set)
        self.options = {
            "azure_storage_authority_host": f"http://127.0.0.1:{server.server_address[1]}",
            "azure_storage_tenant_id": "headrace",
            "azure_storage_client_id": "headrace",
            "azure_storage_client_secret": server.secret,
            "allow_http": "true",
        }
        self.options |= _past_any_proxy()


def _past_any_proxy() -> dict[str, str]:
    """Storage keeps the proxy that it would have had, and loopback gets none."""
    proxies = getproxies()
    secure = proxies.get("https") or proxies.get("all")
    if not (proxy := secure or proxies.get("http")):
        return {}
    others = proxies.get("no", "") if secure else "*"
    return {"proxy_url": proxy, "proxy_excludes": f"127.0.0.1,{others}"}


class _Authority(ThreadingTCPServer):
    daemon_threads, timeout = True, 0.5

    def __init__(self, credential: TokenCredential) -> None:
        super().__init__(("127.0.0.1", 0), _Grant)
        self.credential, self.secret = credential, secrets.token_hex()
        self.closed = threading.Event()

    def serve_until_closed(self) -> None:
        with self:
            while not self.closed.is_set():
                self.handle_request()

    def handle_error(self, *_: Any) -> None:
        """deltalake reports a request that got no answer."""


class _Grant(BaseHTTPRequestHandler):
    server: _Authority
    timeout = 30

    def do_POST(self) -> None:
        size = min(abs(int(self.headers["Content-Length"])), _LONGEST_REQUEST)
        form = parse_qs(self.rfile.read(size))
        if not secrets.compare_digest(form[b"client_secret"][0], self.server.secret.encode()):
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return
        token = access_token(self.server.credential, _STORAGE)
        left = max(int(token.expires_on - time.time()), 0)
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token.token, "expires_in": left}).encode())

    def log_message(self, *_: Any) -> None:
        pass

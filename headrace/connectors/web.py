"""Sends the HTTP requests that definitions ask for, by the sandbox's rules."""

import gzip
import logging
import re
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from headrace.config import FILE_NAME, Mock
from headrace.errors import HeadraceError
from headrace.secrets.redaction import MASK
from headrace.values import JsonObject, find_name

from .attempt import Attempt
from .links import Links
from .reach import NoteTouch, TouchKind, is_loopback, outside_a_run
from .tls import Tls
from .web_messages import PUBLIC_HEADERS, Reply, Request, same_site

if TYPE_CHECKING:
    import httpx

__all__ = ["Reply", "Request", "Web"]


class Web:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._mocking = threading.Lock()
        self.watchers: list[Callable[[Request], None]] = []

    @contextmanager
    def open(
        self,
        request: Request,
        attempt: Attempt,
        secrets: Collection[str] = (),
        *,
        secure_input: bool = False,
        secure_output: bool = False,
        note_touch: NoteTouch = outside_a_run,
    ) -> Iterator[Reply]:
        def note(kind: TouchKind, url: str) -> None:
            # Only the host and port, as a path or a query may be a secret.
            server = urlsplit(url).netloc.rpartition("@")[2].lower()
            note_touch(kind, self._links.redactor.redact(server, secrets))

        host = request.host
        for watcher in self.watchers:
            watcher(request)
        with self._mocking:
            if (mock := self._mock_for(request)) and mock.times:
                mock.times -= 1
        if mock:
            note("mocks", request.url)
            body = (
                mock.body.encode() if isinstance(mock.body, str) else msgspec.json.encode(mock.body)
            )
            yield Reply(mock.status, mock.headers, iter([body]), "mock", secure_output)
        elif self._may_call(request, host):
            with self._send(request, attempt, note) as reply:
                yield replace(reply, secure=secure_output)
        else:
            reply = self._stand_in(request, attempt, secrets, secure_input)
            note("stand_ins", request.url)
            yield reply

    def goes_out(self, request: Request) -> bool:
        return self._mock_for(request) is None and self._may_call(request, request.host)

    def _may_call(self, request: Request, host: str) -> bool:
        return is_loopback(host) or self._links.reach.permits(request.service, [host])

    def _mock_for(self, request: Request) -> Mock | None:
        for mock in self._links.config.mocks:
            if (
                mock.url
                and mock.times != 0
                and (mock.method or request.method).upper() == request.method
            ):
                url = request.url if "?" in mock.url else request.url.partition("?")[0]
                if re.fullmatch(".*".join(map(re.escape, mock.url.split("*"))), url, re.IGNORECASE):
                    return mock
        return None

    def _stand_in(
        self, request: Request, attempt: Attempt, secrets: Collection[str], secure: bool
    ) -> Reply:
        if request.method == "GET" or request.needs_answer:
            if name := vault_secret_name(request.url):
                secret = {"value": self._links.sandbox_secret(name), "id": request.place}
                return Reply(200, {}, iter([msgspec.json.encode(secret)]), "mock")
            raise HeadraceError(
                f"The sandbox doesn't call {request.host}. Add a mock to {FILE_NAME} ([[mocks]] "
                f'url = "{request.place}", body = ...), or run with --allow {request.host}.',
                code="NoMock",
            )
        sandbox = self._links.sandbox
        assert sandbox is not None, "a live process may call any host"
        site = request.url.partition(":")[0] + f"://{request.host}/{MASK}"
        kept: JsonObject = {
            "time": datetime.now(UTC),
            "activityRunId": attempt.id,
            "method": request.method,
            "url": site if secure else request.url,
            "headers": MASK if secure else request.headers,
            "body": MASK if secure or request.text in secrets else request.json,
        }
        attempt.point_of_no_return()
        sandbox.keep_request(self._links.redactor.redact(kept, secrets))
        attempt.delivered(f"{sandbox.outbox} (sandboxed {request.method} to {request.host})")
        return Reply(200, {}, iter([b"{}"]), "outbox")

    @contextmanager
    def _send(self, request: Request, attempt: Attempt, note: NoteTouch) -> Iterator[Reply]:
        import httpx

        request = self._as_sent(request)
        with _explained(request):
            outgoing = httpx.Request(
                request.method,
                request.url,
                headers=[(key.encode(), value.encode()) for key, value in request.headers.items()],
                content=request.body or None,
                extensions={"timeout": httpx.Timeout(request.timeout).as_dict()},
            )
            note("real", request.url)  # If the log can't be written, nothing is in doubt yet.
            if request.method != "GET" and not request.repeatable:
                attempt.point_of_no_return()
            response = self._follow(request, outgoing, note)
        with closing(response):
            names = (name.decode("latin-1") for name, _ in response.headers.raw)
            spelled = {name: response.headers[name] for name in names}
            yield Reply(response.status_code, spelled, _checked(request, response, attempt))

    def _as_sent(self, request: Request) -> Request:
        if not find_name("User-Agent", request.headers):  # Some services insist on one.
            request = request.with_headers({"User-Agent": "Headrace"})
        if request.gzip:
            packed = replace(request, body=gzip.compress(request.body, 6))
            request = packed.with_headers({"Content-Encoding": "gzip"})
        if request.signer:
            credentials = request.signer(self._links.identity(request.service, [request.host]))
            self._links.redactor.learn_from(credentials)
            request = request.with_headers(credentials)
        return request

    def _follow(self, request: Request, outgoing: httpx.Request, note: NoteTouch) -> httpx.Response:
        """Redirects are followed here, so that each hop meets the sandbox's rule."""
        import httpx

        hop = request
        for redirects in range(10):
            host = outgoing.url.host
            if not self._may_call(request, host):
                raise HeadraceError(
                    f"The sandbox doesn't follow {request.place} on to {host}. "
                    f"Run with --allow {host} to permit it."
                )
            auth = httpx.DigestAuth(*hop.digest()) if hop.digest else None
            client = self._client(hop.tls(), loopback=is_loopback(host))
            if redirects:
                note("real", str(outgoing.url))
            response = client.send(outgoing, stream=True, auth=auth)
            if response.next_request is None or not request.follows:
                return response
            response.close()
            left, outgoing = outgoing.url, response.next_request
            if not same_site(str(left), str(outgoing.url)):
                hop = hop.moved_to(str(outgoing.url))
                for name in {*outgoing.headers}.difference(PUBLIC_HEADERS):
                    del outgoing.headers[name]
        raise HeadraceError(f"{request.place} redirects more than ten times.", code="RequestFailed")

    def _client(self, tls: Tls, *, loopback: bool) -> httpx.Client:
        from http.cookiejar import CookieJar, DefaultCookiePolicy

        import httpx

        def connect() -> httpx.Client:
            logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs each URL, whole.
            verify = tls.context()
            # With fewer kept alive, the pool closes connections that it has just handed out.
            limits = httpx.Limits(max_connections=100, max_keepalive_connections=100)
            return httpx.Client(
                verify=verify,
                limits=limits,
                # A proxy would carry a loopback request off this machine.
                transport=httpx.HTTPTransport(verify, limits=limits) if loopback else None,
                # Runs share the client, and must not share cookies.
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
            )

        return self._links.kept(("http", loopback, tls), connect)


def vault_secret_name(url: str) -> str | None:
    """Pipelines often read a secret with a Web activity."""
    found = re.match(
        r"https://[\w-]+\.vault\.[\w.]+(?::443)?/+secrets/([\w-]+)", url, re.IGNORECASE
    )
    return found[1] if found else None


@contextmanager
def _explained(request: Request) -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.TimeoutException:
        message = f"{request.place} didn't answer within {request.timeout:g} seconds."
        raise HeadraceError(message, code="RequestTimedOut") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        message = f"The request to {request.place} failed: {error}."
        raise HeadraceError(message, code="RequestFailed") from None


def _checked(request: Request, response: httpx.Response, attempt: Attempt) -> Iterator[bytes]:
    with _explained(request):
        for chunk in response.iter_bytes():
            attempt.checkpoint()
            yield chunk

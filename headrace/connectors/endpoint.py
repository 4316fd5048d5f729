"""One activity's requests to a REST or HTTP linked service: signed, and repeated if refused."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from urllib.parse import urlencode

from headrace.errors import HeadraceError
from headrace.values import json_or_text, member

from .attempt import Attempt
from .base import Access, Identity
from .links import ServiceLink
from .web_messages import Reply, Request, refusal, same_site
from .web_services import RestService, WebService

Send = Callable[[Request], AbstractContextManager[Reply]]

_THROTTLED_TRIES, _FAULT_TRIES = 10, 3
_LONGEST_WAIT = 600
_TOKEN_LIMIT = 2**20


class Endpoint:
    """Secrets are resolved only when a request really goes out, so a mock needs none."""

    def __init__(self, link: ServiceLink, send: Send, attempt: Attempt) -> None:
        self._link, self._send, self._attempt = link, send, attempt
        self._shown = link.shown(WebService)
        self._token, self._renew_at = "", 0.0

    def request(self, method: str, relative_url: str, timeout: float) -> Request:
        shown, name = self._shown, self._link.name
        if not (base := shown.url or self._resolved().url):
            raise Access.lacking(name, "url")
        request = Request(method, base.strip(), timeout=timeout, signer=self._sign, service=name)
        request = replace(request, tls=lambda: self._resolved().tls(name))
        if shown.authentication_type == "Digest":
            request = replace(request, digest=lambda: self._resolved().login(name))
        relative = relative_url.strip()
        if relative.lower().startswith(("http://", "https://")):
            return request.moved_to(relative)
        if relative and not ("?" in request.url or relative.startswith("?")):
            return replace(request, url=f"{request.url.rstrip('/')}/{relative.lstrip('/')}")
        return replace(request, url=request.url + relative)

    @contextmanager
    def open(self, request: Request) -> Iterator[Reply]:
        """A reply that is a success."""
        for tries in count(1):
            with ExitStack() as stack:
                try:
                    reply = stack.enter_context(self._send(request))
                except HeadraceError as error:
                    passing = error.code == "RequestFailed" and request.method == "GET"
                    if not passing or tries >= _FAULT_TRIES:
                        raise
                    self._attempt.pause(_backoff(tries))
                    continue
                if reply.status < 300:
                    yield reply
                    return
                seconds = _wait_before_repeating(request, reply, tries)
            if reply.source == "server":
                self._attempt.pause(seconds)

    def _resolved(self) -> WebService:
        return self._link.resolved(WebService)

    def _sign(self, identity: Identity) -> dict[str, str]:
        service = self._resolved()
        headers = service.headers(Access(self._link.name, identity))
        if service.authentication_type == "OAuth2ClientCredential":
            assert isinstance(service, RestService)
            if time.monotonic() >= self._renew_at:
                self._fetch_token(service)
            headers["Authorization"] = f"Bearer {self._token}"
        return headers

    def _fetch_token(self, service: RestService) -> None:
        if not (service.token_endpoint and service.client_id and service.client_secret):
            raise Access.lacking(self._link.name, "tokenEndpoint, clientId and clientSecret")
        form = {"grant_type": "client_credentials", "scope": service.scope}
        form |= {"client_id": service.client_id, "client_secret": service.client_secret}
        form |= {"resource": service.resource}
        request = Request(
            "POST",
            service.token_endpoint.strip(),
            {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"},
            urlencode({key: value for key, value in form.items() if value}).encode(),
            service=self._link.name,
            needs_answer=True,
            repeatable=True,
            follows=False,
        )
        if same_site(service.url or "", request.url):
            request = replace(request, tls=lambda: service.tls(self._link.name))
        with self.open(request) as reply:
            answer = json_or_text(reply.text(_TOKEN_LIMIT))
        if not (token := member(answer, "access_token")):
            raise HeadraceError(f"{request.place} answered with no access_token.")
        lifetime = str(member(answer, "expires_in", ""))
        self._token = str(token)
        self._renew_at = time.monotonic() + 0.8 * (int(lifetime) if lifetime.isdecimal() else 300)


def _wait_before_repeating(request: Request, reply: Reply, tries: int) -> float:
    """Raises unless the request is known not to have taken effect, or can have none."""
    asked = reply.retry_after
    throttled = reply.status == 429 or (reply.status == 503 and asked is not None)
    passing = request.method == "GET" and reply.status in (408, 500, 502, 503, 504)
    allowed = _THROTTLED_TRIES if throttled else _FAULT_TRIES if passing else 1
    if tries < allowed and (asked or 0) <= _LONGEST_WAIT:
        return _backoff(tries) if asked is None else asked
    text = next(reply.chunks, b"").decode(errors="replace")
    message = refusal(request, reply.status, text, secure=reply.secure)
    if tries < allowed:
        message += f" It asks for a wait of {asked:.0f} seconds, and the limit is {_LONGEST_WAIT}."
    elif reply.status in (401, 403) and not (request.signer or request.repeatable):
        message += " Credentials go only to the scheme, host and port in the linked service's url."
    raise HeadraceError(message, code="RequestRefused")


def _backoff(tries: int) -> float:
    return min(0.25 * 2.0**tries, 60)

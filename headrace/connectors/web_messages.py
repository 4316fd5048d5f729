"""An HTTP request and its reply."""

import io
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from headrace.errors import HeadraceError
from headrace.values import Json, find_name, json_or_text, member

from .base import Identity
from .tls import Tls

Signer = Callable[[Identity], dict[str, str]]
"""Gives a request's credentials as headers. It is called only if the request really goes out."""
PUBLIC_HEADERS = (
    *("accept", "accept-encoding", "content-encoding", "content-length", "content-type"),
    *("host", "user-agent"),
)
"""Any other may hold a credential, and so stays behind when a request moves to another site."""


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    timeout: float = 60
    signer: Signer | None = None
    service: str | None = None
    """The linked service that it is made for, which `--allow` may name."""
    follows: bool = True
    """Whether a redirect is followed, or is the reply."""
    needs_answer: bool = False
    """It fetches data whatever its method, so the outbox can't stand in."""
    repeatable: bool = False
    """It changes nothing whatever its method."""
    gzip: bool = False
    """Its body is compressed on the way out."""
    tls: Callable[[], Tls] = Tls
    digest: Callable[[], tuple[str, str]] | None = None
    """Gives the user name and password with which to meet a Digest challenge."""

    @property
    def host(self) -> str:
        try:
            parts = urlsplit(self.url)
            if parts.scheme in ("http", "https") and parts.hostname:
                return parts.hostname
        except ValueError:
            pass
        raise HeadraceError(f"'{self.url}' isn't an http or https URL.", code="InvalidUrl")

    def with_headers(self, headers: dict[str, str]) -> Request:
        kept = {key: value for key, value in self.headers.items() if not find_name(key, headers)}
        return replace(self, headers=kept | headers)

    def moved_to(self, url: str) -> Request:
        """The same request at a URL that a server gave. Credentials stay with their own site."""
        moved = replace(self, url=url)
        if same_site(self.url, url):
            return moved
        public = {k: v for k, v in self.headers.items() if k.lower() in PUBLIC_HEADERS}
        return replace(moved, headers=public, signer=None, service=None, tls=Tls, digest=None)

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def json(self) -> Json:
        """The body as JSON, or else as text."""
        return json_or_text(self.text)

    @property
    def place(self) -> str:
        """The URL without the parts that may hold a secret."""
        return re.sub(r"//[^/]*@", "//", self.url.partition("?")[0], count=1)


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: dict[str, str]
    chunks: Iterator[bytes]
    source: str = "server"
    """Or `mock`, or `outbox`."""
    secure: bool = False
    """Its activity has `secureOutput`, so no error may quote it."""

    def read(self, limit: int) -> bytes:
        body = bytearray()
        for chunk in self.chunks:
            body += chunk
            if len(body) > limit:
                raise HeadraceError(
                    f"The response is larger than the limit of {limit // 2**20} MB.",
                    code="ResponseTooLarge",
                )
        return bytes(body)

    def stream(self) -> BinaryIO:
        return io.BufferedReader(_Chunks(self.chunks))

    def text(self, limit: int) -> str:
        try:
            return (
                self.read(limit).decode(self.charset or "utf-8", "replace").removeprefix("\ufeff")
            )
        except LookupError:
            raise HeadraceError(
                f"The response is in the unknown charset '{self.charset}'."
            ) from None

    @property
    def charset(self) -> str | None:
        from email.message import Message

        described = Message()
        described["Content-Type"] = member(self.headers, "Content-Type", "")
        return described.get_content_charset()

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks to be left alone, given as a number or as a date."""
        from email.utils import mktime_tz, parsedate_tz

        asked = str(member(self.headers, "Retry-After", "")).strip()
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", asked):
            return float(asked)
        if moment := parsedate_tz(asked):
            with suppress(ValueError, OverflowError):
                return max(mktime_tz(moment) - time.time(), 0)
        return None


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        piece, self._rest = rest[: len(buffer)], rest[len(buffer) :]
        buffer[: len(piece)] = piece
        return len(piece)


def refusal(request: Request, status: int, text: str, *, secure: bool) -> str:
    """The message for a reply that isn't a success. It quotes only a secure one's error code."""
    detail = f": {text.strip()[:1000]}" if text.strip() else "."
    if secure and text.strip():
        error = member(json_or_text(text), "error")
        code = str(member(error, "code", error or ""))
        detail = f" ({code})" if re.fullmatch(r"[A-Za-z_.]{1,40}", code) else ""
        detail += ". The reply is withheld, as the activity has secureOutput."
    return f"{request.method} {request.place} answered {status}{detail}"


def same_site(before: str, after: str) -> bool:
    """The same scheme, host and port, or that host's own step up to https."""

    def site(url: str) -> tuple[str, str | None, int | None]:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or {"https": 443}.get(parts.scheme, 80)

    try:
        (scheme, host, port), new = site(before), site(after)
    except ValueError:
        return False
    return new == (scheme, host, port) or (
        (scheme, port) == ("http", 80) and new == ("https", host, 443)
    )

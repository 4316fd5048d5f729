"""The JSON API of a service that runs jobs, reached by the sandbox's rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec

from headrace.connectors.attempt import Attempt
from headrace.connectors.base import Identity
from headrace.connectors.web_messages import Request, refusal
from headrace.errors import HeadraceError
from headrace.runs.calls import OUTPUT_LIMIT, Call
from headrace.values import JsonObject, json_or_text, member

_REFUSED = "3200"


class Unavailable(HeadraceError):
    """The service may answer later."""

    code = _REFUSED

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.seconds = retry_after or 0


@dataclass(frozen=True)
class Answer[T]:
    body: T
    headers: dict[str, str]


@dataclass(frozen=True)
class Api:
    call: Call
    service: str
    url: str
    sign: Callable[[Identity], dict[str, str]]

    def request(self, method: str, path: str, body: JsonObject | None = None) -> Request:
        request = Request(method, f"{self.url}/{path}", signer=self._sign, service=self.service)
        if body is None:
            return request
        headers = {"Content-Type": "application/json"}
        return replace(request, headers=headers, body=msgspec.json.encode(body))

    def goes_out(self, request: Request) -> bool:
        return self.call.runtime.web.goes_out(request)

    def get[T](self, path: str, shape: type[T]) -> T:
        answer = self.send(self.request("GET", path), shape)
        assert answer is not None, "the outbox keeps no GET"
        return answer.body

    def send_once[T](self, request: Request, shape: type[T]) -> Answer[T] | None:
        """For a request that would start a second job if it were repeated."""
        self.call.attempt.point_of_no_return()
        try:
            return self.send(request, shape)
        except Unavailable as error:
            raise HeadraceError(str(error), code=_REFUSED) from None

    def send[T](self, request: Request, shape: type[T]) -> Answer[T] | None:
        """None if the sandbox kept the request."""
        # A stop mustn't lose the id of a job just begun, or keep it from being cancelled.
        call = replace(self.call, attempt=Attempt()) if self.goes_out(request) else self.call
        try:
            with call.request(request) as reply:
                text = reply.text(OUTPUT_LIMIT)
        except HeadraceError as error:
            passes = error.code in ("RequestFailed", "RequestTimedOut")
            raise Unavailable(str(error)) if passes else error from None
        if reply.source == "outbox":
            return None
        if reply.status < 300:
            try:
                body = msgspec.json.decode(text or "{}", type=shape, strict=False)
            except ValueError as error:
                raise Unavailable(f"{request.place} gave an unexpected answer: {error}.") from None
            return Answer(body, reply.headers)
        body = json_or_text(text)
        detail = member(member(body, "error", body), "message", text)
        message = f"{request.place} answered {reply.status}: {str(detail).strip()[:1000]}"
        if reply.secure:
            message = refusal(request, reply.status, text, secure=True)
        if reply.status >= 500 or reply.status in (408, 429):
            raise Unavailable(message, reply.retry_after)
        raise HeadraceError(message, code=_REFUSED)

    def _sign(self, identity: Identity) -> dict[str, str]:
        try:
            return self.sign(identity)
        except HeadraceError as error:
            # Signing in worked when the job began, so Entra or Key Vault may be back soon.
            raise Unavailable(str(error)) if member(self.call.state, "run_id") else error from None

"""What the Web, WebHook and AzureFunction activities share."""

import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urljoin

import msgspec

from headrace.connectors.attempt import Stopped
from headrace.connectors.base import Identity
from headrace.connectors.identity import basic, bearer
from headrace.connectors.web_messages import Request, Signer, refusal
from headrace.definitions.shapes import Shape
from headrace.expressions import to_text
from headrace.runs.calls import Call, Pending
from headrace.runs.runner import ActivityFailure
from headrace.values import Json, JsonObject, find_name, json_or_text, member

RESPONSE_LIMIT = 4 * 2**20
_LONGEST_POLL = 30
Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]


class Authentication(Shape):
    harmless = ("credential",)
    type: Literal[
        "None", "Anonymous", "Basic", "MSI", "UserAssignedManagedIdentity", "ServicePrincipal"
    ] = "None"
    username: str = ""
    password: Json = None
    resource: str = ""
    user_tenant: str = ""

    def signer(self, call: Call) -> Signer:
        def sign(identity: Identity) -> dict[str, str]:
            if self.type in ("None", "Anonymous"):
                return {}
            password = to_text(call.secret(self.password))
            if self.type == "Basic":
                return basic(self.username, password)
            if self.type == "ServicePrincipal":
                return bearer(
                    identity.principal(self.user_tenant, self.username, password), self.resource
                )
            return bearer(identity.managed(), self.resource)

        return sign


class HttpSettings(Shape):
    harmless = ("connectVia",)
    method: Method
    headers: dict[str, str] = field(default_factory=dict)
    body: Json = None

    def request(self, url: str, signer: Signer, timeout: float) -> Request:
        headers, body = dict(self.headers), b""
        if self.method != "GET" and self.body is not None:
            body = (
                self.body.encode() if isinstance(self.body, str) else msgspec.json.encode(self.body)
            )
            if not find_name("Content-Type", headers):
                headers["Content-Type"] = "application/json"
        return Request(self.method, url.strip(), headers, body, timeout, signer)


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    headers: dict[str, str]
    body: Json
    text: str
    source: str
    retry_after: float | None

    def as_output(self) -> JsonObject:
        fields = self.body if isinstance(self.body, dict) else {"Response": self.text}
        sandboxed = {"sandboxed": True} if self.source == "outbox" else {}
        return fields | sandboxed | {"ADFWebActivityResponseHeaders": self.headers}


def exchange(call: Call, request: Request, error_code: str) -> Answer:
    """Send the request; or, at a later step, ask how the accepted request is getting on."""
    if polled := member(call.state, "location"):
        request = replace(request.moved_to(polled), method="GET", body=b"")
    answer = _unless_stopped(call, request)
    if answer.status >= 400:
        message = refusal(request, answer.status, answer.text, secure=call.dispatch.secure_output)
        raise ActivityFailure(message, code=error_code, output=answer.as_output())
    return answer


def _unless_stopped(call: Call, request: Request) -> Answer:
    """A blocked request can't be interrupted, so it waits in a thread that can be left behind."""
    answer: Future[Answer] = Future()

    def ask() -> None:
        with suppress(InvalidStateError):
            try:
                answer.set_result(_ask(call, request))
            except Exception as error:
                answer.set_exception(error)

    with call.attempt.interruptible(lambda: answer.set_exception(Stopped("It was stopped."))):
        threading.Thread(target=ask, name="request", daemon=True).start()
        return answer.result()


def _ask(call: Call, request: Request) -> Answer:
    with call.request(request) as reply:
        text = reply.text(RESPONSE_LIMIT)
    body = json_or_text(text)
    return Answer(reply.status, reply.headers, body, text, reply.source, reply.retry_after)


def poll_pause(call: Call) -> float:
    """Seconds, which double with each step."""
    return float(min(2 ** min(call.dispatch.step, 8), _LONGEST_POLL))


def still_working(call: Call, request: Request, answer: Answer) -> Pending | None:
    """A 202 with a `Location` is polled until it gives something else."""
    earlier = member(call.state, "location")
    location = member(answer.headers, "Location", earlier)
    if answer.status != 202 or not location:
        return None
    if (seconds := answer.retry_after) is None:
        seconds = poll_pause(call)
    return Pending({"location": urljoin(earlier or request.url, location)}, max(seconds, 0.1))

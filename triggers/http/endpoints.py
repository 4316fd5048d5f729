"""Turns annotated functions into routes. One signature both reads a request and documents it.

A parameter is the `runtime`, the JSON `body`, a part of the path, a header, or else in the query.
"""

import inspect
import logging
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, Literal, cast

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from headrace.errors import HeadraceError
from headrace.runs.runtime import Runtime

from .access import Guard

FACTORY_PATH = (
    "/subscriptions/{subscription}/resourceGroups/{group}"
    "/providers/Microsoft.DataFactory/factories/{factory}"
)
BODY_LIMIT = 4 * 2**20
FILE_LIMIT = 1024 * 2**20
_HEADERS = {
    "idempotency_key": "Idempotency-Key",
    "client_request_id": "x-ms-client-request-id",
    "origin": "WebHook-Request-Origin",
}
_STATUS_BY_CODE = {
    "Unauthorized": 401,
    "Forbidden": 403,
    "NotFound": 404,
    "MethodNotAllowed": 405,
    "Conflict": 409,
    "FileExists": 409,
    "BodyTooLarge": 413,
    "TooManyQueuedRuns": 429,
    "InternalError": 500,
    "Unavailable": 503,
}
REPLY_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_logger = logging.getLogger(__name__)


class Fault(msgspec.Struct):
    code: str
    message: str


class Refusal(msgspec.Struct):
    error: Fault


@dataclass(frozen=True, slots=True)
class Input:
    parameter: str
    name: str
    place: Literal["path", "header", "query", "body"]
    type: Any
    required: bool


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Callable[..., object]
    """It returns a value to send as JSON, or a `Response`."""
    then: Callable[[], None] = lambda: None
    """Called once the handler has succeeded."""

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.handler)

    @cached_property
    def inputs(self) -> list[Input]:
        return [self._input(p) for p in self.signature.parameters.values() if p.name != "runtime"]

    @cached_property
    def takes_file(self) -> bool:
        return any(wanted.type is BinaryIO for wanted in self.inputs)

    def call(self, runtime: Callable[[], Runtime], request: Request, body: BinaryIO) -> Response:
        content = body if self.takes_file else body.read().strip() or None
        sources: dict[str, Mapping[str, object]] = {
            "path": {name: str(value) for name, value in request.path_params.items()},
            "header": request.headers,
            "query": request.query_params,
            "body": {"body": content},
        }
        arguments = {"runtime": runtime()} if "runtime" in self.signature.parameters else {}
        for wanted in self.inputs:
            if (given := sources[wanted.place].get(wanted.name)) is not None:
                arguments[wanted.parameter] = _read(wanted, given)
            elif wanted.required:
                raise HeadraceError(f"The request needs its {wanted.name}.", code="BadRequest")
        answer = self.handler(**arguments)
        self.then()
        return answer if isinstance(answer, Response) else _json(answer, 200)

    def _input(self, parameter: inspect.Parameter) -> Input:
        name, rest = parameter.name, (parameter.annotation, parameter.default is parameter.empty)
        if name == "body":
            return Input(name, name, "body", *rest)
        if re.search(rf"\{{{name}[:}}]", self.path):
            return Input(name, name, "path", *rest)
        if name in _HEADERS:
            return Input(name, _HEADERS[name], "header", *rest)
        return Input(name, re.sub("_(.)", lambda found: found[1].upper(), name), "query", *rest)


def application(
    runtime: Callable[[], Runtime],
    endpoints: Mapping[str, Sequence[Endpoint]],
    guards: Sequence[Guard],
) -> Starlette:
    """`endpoints` are by the prefix of their paths."""

    def responder(endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            with SpooledTemporaryFile(BODY_LIMIT) as spool:
                body = cast(BinaryIO, spool)
                try:
                    for guard in guards:
                        guard(request)
                    await _receive(request, body, FILE_LIMIT if endpoint.takes_file else BODY_LIMIT)
                except HeadraceError as error:
                    return _refusal(error.code, str(error))
                return await run_in_threadpool(_answer, endpoint, runtime, request, body)

        return respond

    routes = [
        Route(prefix + endpoint.path, responder(endpoint), methods=[endpoint.method])
        for prefix, listed in endpoints.items()
        for endpoint in listed
    ]
    for route in routes:  # Azure ignores case and a last slash, and its clients rely on that.
        route.path_regex = re.compile(route.path_regex.pattern[:-1] + "/?$", re.IGNORECASE)
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_route})


def _answer(
    endpoint: Endpoint, runtime: Callable[[], Runtime], request: Request, body: BinaryIO
) -> Response:
    try:
        redactor = runtime().links.redactor
    except HeadraceError as error:
        return _refusal("InternalError", str(error))
    try:
        return endpoint.call(runtime, request, body)
    except HeadraceError as error:
        return _refusal(error.code, redactor.redact(str(error)))
    except Exception as error:
        cause = redactor.redact(f"{type(error).__name__}: {error}")
        _logger.error("%s %s failed. %s", endpoint.method, endpoint.path, cause)
        return _refusal("InternalError", cause)


def _read(wanted: Input, given: Any) -> Any:
    try:
        if wanted.type is BinaryIO:
            return given
        if wanted.place == "body":
            return msgspec.json.decode(given.decode("utf-8-sig"), type=wanted.type)
        return msgspec.convert(given, wanted.type, strict=False)
    except (ValueError, RecursionError) as error:
        message = f"The request's {wanted.name} can't be read: {error}."
        raise HeadraceError(message, code="BadRequest") from None


async def _receive(request: Request, body: BinaryIO, limit: int) -> None:
    try:
        async for chunk in request.stream():
            body.write(chunk)
            if body.tell() > limit:
                raise HeadraceError(f"The body is over {limit // 2**20:,} MB.", code="BodyTooLarge")
    except ClientDisconnect:
        raise HeadraceError("The body was cut short.", code="BadRequest") from None
    body.seek(0)


async def _no_route(request: Request, error: Exception) -> Response:
    code = "MethodNotAllowed" if getattr(error, "status_code", 0) == 405 else "NotFound"
    return _refusal(code, f"This API has no such {request.method} route. See /api/openapi.json.")


def _refusal(code: str, message: str) -> Response:
    return _json(Refusal(Fault(code, message)), _STATUS_BY_CODE.get(code, 400))


def _json(value: object, status: int) -> Response:
    return Response(msgspec.json.encode(value), status, REPLY_HEADERS, "application/json")

"""Rows out of a REST resource, and into one."""

import io
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO

import pyarrow as pa

from headrace.connectors.attempt import Stopped
from headrace.connectors.web_messages import Request
from headrace.definitions.shapes import read
from headrace.errors import HeadraceError
from headrace.formats.base import FormatError, Reading, ReadSettings
from headrace.formats.json import JsonFormat, JsonWriteSettings

from .base import Part, Use
from .groups import in_groups
from .rest import Resource, SinkSettings, SourceSettings
from .rest_pages import Page
from .rest_paging import Pager, Rules
from .urls import endpoint_of, with_content

PAGE_LIMIT = 256 * 2**20
_JSON = {"Accept": "application/json"}


def documents(use: Use) -> Generator[pa.RecordBatch]:
    old = read(Resource, use.dataset.properties, use.dataset.where)
    given, rules = read(SourceSettings, use.options, use.where), Rules()
    for key, value in (given.pagination_rules or old.pagination_rules).items():
        rules.add(key, value)
    endpoint, method = endpoint_of(use), given.request_method or old.request_method or "GET"
    first = with_content(
        endpoint.request(method, old.relative_url, given.http_request_timeout.total_seconds()),
        given.additional_headers or old.additional_headers,
        given.request_body or old.request_body,
    )
    pager = Pager(rules, replace(first.with_headers(_JSON), needs_answer=True))
    while request := pager.request:
        with endpoint.open(request) as reply:
            if reply.status == 204:
                return
            body = reply.read(PAGE_LIMIT) if rules.read_bodies else b""
            stream = io.BytesIO(body) if rules.read_bodies else reply.stream()
            yield from _documents_in(stream, reply.charset, request, use)
        text = replace(reply, chunks=iter([body])).text(PAGE_LIMIT)
        pager.turn(Page(reply.headers, text.encode()))
        if pager.request and reply.source == "server":
            use.attempt.pause(given.request_interval.total_seconds())


def _documents_in(
    stream: BinaryIO, charset: str | None, request: Request, use: Use
) -> Iterator[pa.RecordBatch]:
    with ExitStack() as cleanup:
        page = Reading(stream, request.place, ReadSettings(), 0, None, use.count, cleanup)
        try:
            yield from JsonFormat(encoding_name=charset).read(page).batches
        except FormatError as error:
            raise FormatError(
                f"{error} A REST dataset reads a JSON object or an array of objects. "
                "For anything else, use an HTTP dataset."
            ) from None


class RestSink:
    columns: pa.Schema | None = None
    holds = "json"

    def __init__(self, use: Use) -> None:
        self._use, self._endpoint = use, endpoint_of(use)
        self._given = given = read(SinkSettings, use.options, use.where)
        url = read(Resource, use.dataset.properties, use.dataset.where).relative_url
        timeout = given.http_request_timeout.total_seconds()
        request = self._endpoint.request(given.request_method, url, timeout)
        self._request = replace(request, gzip=given.http_compression_type == "gzip")
        self._sent = 0

    def write(self, parts: Iterable[Part]) -> None:
        batches = (batch for part in parts for batch in part.rows)
        try:
            for group in in_groups(batches, self._given.write_batch_size or 10_000):
                self._send(list(group))
        except HeadraceError as error:
            if isinstance(error, Stopped) or not self._sent:
                raise
            message = f"{error} The first {self._sent:,} rows had been sent, and stay sent."
            raise HeadraceError(message, code=error.code) from None

    def _send(self, batches: list[pa.RecordBatch]) -> None:
        body, layout = io.BytesIO(), JsonWriteSettings(file_pattern="arrayOfObjects")
        JsonFormat().write(body, batches[0].schema, batches, layout)
        request = with_content(self._request, self._given.additional_headers, body.getvalue())
        if self._sent:
            self._use.attempt.pause(self._given.request_interval / 1000)
        with self._endpoint.open(request) as reply:
            reply.read(PAGE_LIMIT)
        if not self._sent and reply.source == "server":
            self._use.attempt.delivered(request.place)
        self._sent += sum(map(len, batches))
        self._use.count(dataWritten=len(request.body))

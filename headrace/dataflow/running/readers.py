"""A source's parts, as its kind of dataset gives them."""

from collections.abc import Callable, Container, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

import pyarrow as pa

from headrace.copying.translator import has_semicolons
from headrace.datasets import kind_of
from headrace.datasets.base import Part, Use
from headrace.datasets.files.removal import Removals
from headrace.expressions import to_text
from headrace.rows.json_rows import ENCODER
from headrace.rows.texts import concat
from headrace.runs.kept_files import KeptFile
from headrace.values import JsonObject, member

from .ends import End
from .options import (
    DeltaSourceOptions,
    RestSourceOptions,
    SourceOptions,
    TableSourceOptions,
)
from .site import delta_at

if TYPE_CHECKING:
    from headrace.connectors.web import Reply, Request

Parts = Generator[Part]
ColumnTest = Callable[[str], bool]


class Reader:
    options: SourceOptions
    has_many_parts = False
    skips_columns = False
    """Told which columns are used, it reads less."""
    database: str | None = None
    """Where its table, query or Delta table is."""
    can_repeat = True
    likely_rows = 1_000_000

    def __init__(self, end: End, use: Use) -> None:
        self.options, self._end, self._use = end.options(), end, use
        self.notes: JsonObject = {}
        self.has_semicolons = has_semicolons(end.dataset)

    def parts(self, uses_column: ColumnTest | None = None) -> Parts:
        with kind_of(self._use.dataset.type).source(self._use) as parts:
            yield from parts

    def constants(self, part: Part) -> dict[str, str | None]:
        """The columns that a part's place gives to all of its rows."""
        return {}

    def files_to_move(self) -> list[str]:
        """The places of the files that `moveFiles` will move."""
        return []

    def moves(self) -> list[Removals]:
        """What `moveFiles` asks for, in order."""
        return []

    def files_kept(self, *, may_reread: bool) -> dict[str, list[KeptFile]]:
        """By their source's key, the files that it would purge if nothing had been lost."""
        return {}

    def purges(self, spared: Container[str]) -> list[Removals]:
        """What `purgeFiles` asks for. `spared` are the places of files that must stay."""
        return []


class TableReader(Reader):
    options: TableSourceOptions

    def __init__(self, end: End, use: Use) -> None:
        super().__init__(end, use)
        given, settings = self.options, dict(end.settings)
        if given.format == "table":
            settings.pop("query", None)
        # ADF's default allows dirty reads. It doesn't demand them.
        if given.isolation_level in ("REPEATABLE_READ", "SERIALIZABLE"):
            settings["isolationLevel"] = given.isolation_level.replace("_", "")
        if given.procedure_name:
            schema = member(end.dataset.properties, "schema")
            name = ".".join(filter(None, [schema, given.procedure_name]))
            settings["sqlReaderStoredProcedureName"] = name
            settings["storedProcedureParameters"] = {
                key.removeprefix("@"): {"value": value} for key, value in given.inputs.items()
            }
        self._use = replace(use, options=settings)
        self.database = use.link.database().locate()
        self.can_repeat = not given.procedure_name

    def sql(self) -> str:
        from headrace.datasets.tables_source import source_sql

        return source_sql(self._use)


class DeltaReader(Reader):
    options: DeltaSourceOptions

    def __init__(self, end: End, use: Use) -> None:
        super().__init__(end, use)
        self._table = delta_at(end, use)
        self.database = self._table.place

    def parts(self, uses_column: ColumnTest | None = None) -> Parts:
        from headrace.expressions.dates import parse_timestamp

        table, given = self._table, self.options
        if given.ignore_no_files_found and table.columns() is None:
            return
        as_of = None
        if given.timestamp_as_of:
            as_of = parse_timestamp(given.timestamp_as_of).to_utc().clock.replace(tzinfo=UTC)
        with table.read(version=given.version_as_of, as_of=as_of) as rows:
            yield Part(table.place, rows)


class RestReader(Reader):
    options: RestSourceOptions

    def __init__(self, end: End, use: Use) -> None:
        super().__init__(end, use)
        given = self.options
        url = given.entity or to_text(member(end.dataset.properties, "relativeUrl") or "")
        if given.query_parameters:
            url += "?&"["?" in url] + urlencode(given.query_parameters, quote_via=quote)
        timing: JsonObject = {
            "httpRequestTimeout": f"0:0:{given.timeout}",
            "requestInterval": f"0:0:{given.request_interval / 1000}",
        }
        dataset = replace(end.dataset, properties=end.dataset.properties | {"relativeUrl": url})
        options = end.settings | timing
        self._use = replace(use, dataset=dataset, options=options, request=self._request)
        self._send, self._headers = use.request, "{}"

    def parts(self, uses_column: ColumnTest | None = None) -> Parts:
        """Each row has the `body` of one document, and the `headers` that it came with."""
        with closing(super().parts()) as parts:
            for part in parts:
                rows = map(self._with_headers, part.rows)
                yield replace(part, rows=pa.RecordBatchReader.from_batches(part.rows.schema, rows))

    @contextmanager
    def _request(self, request: Request) -> Iterator[Reply]:
        assert self._send is not None
        with self._send(request) as reply:
            self._headers = ENCODER.encode(dict(reply.headers)).decode()
            yield reply

    def _with_headers(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        text = concat('{"body":', batch[0].storage, f',"headers":{self._headers}}}')
        return pa.record_batch([text.cast(batch[0].type)], batch.schema)

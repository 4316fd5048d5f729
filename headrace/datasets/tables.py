"""Every SQL dataset type. Written against `Database` alone, so it serves the sandbox too."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

from headrace.values import JsonObject

from .base import Part, Sink, Use, table_metadata
from .settings import check_shapes
from .tables_settings import SinkSettings, SourceSettings, TableSettings, missing, table_of

if TYPE_CHECKING:
    import pyarrow as pa


check = partial(check_shapes, TableSettings, SourceSettings, SinkSettings)


def source(use: Use) -> AbstractContextManager[Iterator[Part]]:
    from .tables_source import open_source

    return open_source(use)


def sink(use: Use) -> AbstractContextManager[Sink]:
    from .tables_sink import open_sink

    return open_sink(use)


def metadata(use: Use, fields: Sequence[str]) -> JsonObject:
    table, database = table_of(use), use.link.database()

    def columns() -> pa.Schema | None:
        with database.session(use.attempt) as session:
            return session.columns(table)

    return table_metadata(columns, fields, lambda: missing(table, database))

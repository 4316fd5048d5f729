"""A lakehouse's Delta tables."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, Literal

from headrace.connectors.lakehouse import tables_beside
from headrace.connectors.stores import FileStore, join
from headrace.definitions import shapes
from headrace.errors import HeadraceError
from headrace.values import JsonObject

from .base import Part, Sink, Use, table_metadata
from .groups import merged
from .settings import SinkShape, SourceShape, check_shapes, moment_of

if TYPE_CHECKING:
    import pyarrow as pa

    from headrace.connectors.delta import Delta


class TableSettings(shapes.Shape):
    schema: str = ""
    table: str = ""


class SourceSettings(SourceShape):
    version_as_of: int | None = None
    timestamp_as_of: str = ""


class Upsert(shapes.Shape):
    keys: list[str] = field(default_factory=list)


class SinkSettings(SinkShape):
    harmless = (*SinkShape.harmless, "applyVOrder")

    table_action_option: Literal["None", "Append", "Overwrite", "OverwriteSchema", "Upsert"] = (
        "Append"
    )
    partition_option: Literal["None", "PartitionByKey"] = "None"
    partition_name_list: list[str] = field(default_factory=list)
    key_columns: list[str] = field(default_factory=list)
    upsert_settings: Upsert = field(default_factory=Upsert)
    enable_timestamp_ntz: bool = False


check = partial(check_shapes, TableSettings, SourceSettings, SinkSettings)


def delta_of(use: Use, *, zoned: bool = True) -> Delta:
    from headrace.connectors.delta import Delta

    tables = tables_beside(use.link.store())
    return Delta(tables, _folder(tables, _table(use)), use.attempt, zoned=zoned)


@contextmanager
def source(use: Use) -> Iterator[Iterator[Part]]:
    given, table = shapes.read(SourceSettings, use.options, use.where), _table(use)
    if given.version_as_of is not None and given.timestamp_as_of:
        raise HeadraceError("The source has both versionAsOf and timestampAsOf. Keep one.")
    as_of = moment_of(given.timestamp_as_of, "timestampAsOf")
    with delta_of(use).read(version=given.version_as_of, as_of=as_of) as rows:
        yield iter([Part(f"{table.schema}.{table.table}".lstrip("."), rows)])


@contextmanager
def sink(use: Use) -> Iterator[Sink]:
    table = _DeltaSink(use)
    yield table
    table.finish()


def metadata(use: Use, fields: Sequence[str]) -> JsonObject:
    table = delta_of(use)
    return table_metadata(table.columns, fields, table.missing)


class _DeltaSink:
    def __init__(self, use: Use) -> None:
        self._attempt = use.attempt
        self._given = given = shapes.read(SinkSettings, use.options, use.where)
        self._table = delta_of(use, zoned=not given.enable_timestamp_ntz)
        self._overwrites = given.table_action_option.startswith("Overwrite")
        self.columns = None if self._overwrites else self._table.columns()

    def stored_as(self, column: pa.Field) -> pa.Field:
        from headrace.connectors.delta_columns import nearest_column

        return nearest_column(column)

    def write(self, parts: Iterable[Part]) -> None:
        import pyarrow as pa

        if (found := merged(parts)) is None:
            return
        (first, batches), given = found, self._given
        rows = pa.RecordBatchReader.from_batches(first.rows.schema, batches)
        by = given.partition_name_list if given.partition_option == "PartitionByKey" else []
        if given.table_action_option == "Upsert":
            keys = given.key_columns or given.upsert_settings.keys
            self._table.merge(rows, keys, partition_by=by)
        else:
            self._table.write(rows, "overwrite" if self._overwrites else "append", partition_by=by)

    def finish(self) -> None:
        self._attempt.delivered(self._table.place)


def _table(use: Use) -> TableSettings:
    given = shapes.read(TableSettings, use.dataset.properties, use.dataset.where)
    table = TableSettings(schema=given.schema.strip(), table=given.table.strip())
    if not table.table.strip(".") or {"/", "\\"} & {*table.schema, *table.table}:
        raise HeadraceError(
            f"The dataset '{use.dataset.name}' needs a table's name, with no slash in it or in "
            "its schema."
        )
    return table


def _folder(tables: FileStore, table: TableSettings) -> str:
    """Names match in any case. In a lakehouse with schemas, the default one is dbo."""

    def existing(folder: str, name: str) -> str | None:
        if tables.stat(path := join(folder, name)):
            return path
        others = (entry for entry in tables.list(folder) if entry.is_folder)
        return next((e.path for e in others if e.name.casefold() == name.casefold()), None)

    schema = existing("", table.schema or "dbo") or table.schema
    found = existing(schema, table.table)
    if not found and schema.casefold() == "dbo":  # It may be a lakehouse without schemas.
        flat = existing("", table.table)
        found = flat if flat and tables.stat(f"{flat}/_delta_log") else None
    return found or join(schema, table.table)

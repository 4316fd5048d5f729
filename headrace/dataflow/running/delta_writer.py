"""A Delta sink: one commit that appends, overwrites or merges."""

from collections.abc import Iterator

import pyarrow as pa

from headrace.errors import HeadraceError
from headrace.values import find_name

from ..plan import Sink
from ..sql.arrow import from_arrow, to_arrow
from ..sql.checks import BadValue
from ..types import Type
from .casting import Caster, Column, UnfitValue
from .ends import End
from .feed import Feed
from .options import DeltaSinkOptions
from .site import Site, delta_at
from .writers import KeyedWriter


class DeltaWriter(KeyedWriter):
    options: DeltaSinkOptions
    _existing: pa.Schema | None

    def __init__(self, sink: Sink, end: End, site: Site) -> None:
        super().__init__(sink, end)
        self._use = site.use(end)
        self._table = delta_at(end, self._use)
        self.database = self._table.place
        self.clears = self.options.overwrite or self.options.truncate
        by = sink.endpoint.partitioning
        keyed = by.columns if by and by.kind == "key" else ()
        self._partitions = [self.column(name, "partitionBy") for name in keyed]

    def write(self, feed: Feed) -> None:
        if not self.names:
            return
        given, table = self.options, self._table
        adds, by, replaces = given.merge_schema, self._partitions, self.clears
        tags = self.tags_found(feed, clears=replaces)
        self._existing = None if replaces else table.columns()
        if replaces:
            kept = [tag for tag in tags if tag in ("insert", "upsert")]
            table.write(self._rows(feed.tagged(kept)), "overwrite", partition_by=by)
        elif set(tags) <= {"insert"}:
            table.write(self._rows(feed.tagged(tags)), "append", partition_by=by, add_columns=adds)
        else:
            rows = self._rows(feed.tagged(tags), also="tag")
            action = rows.schema.names[-1]
            table.merge(rows, self.keys, action=action, partition_by=by, add_columns=adds)
        self._use.attempt.delivered(table.place)

    def was_emptied(self) -> bool:
        return self._table.columns() is None

    def _rows(self, feed: Feed, also: str | None = None) -> pa.RecordBatchReader:
        """In the types of the table's own columns, where it has them."""
        rows, caster = feed.values(also), Caster(feed.engine)
        columns = [Column(field.name, self._stored_type(field)) for field in rows.schema]
        schema = pa.schema((column.name, to_arrow(column.type)) for column in columns)

        def batches() -> Iterator[pa.RecordBatch]:
            before = 0
            for batch in self.counted(rows, self._use):
                try:
                    typed = list(
                        map(caster.cast, batch.columns, batch.schema, columns, strict=True)
                    )
                except UnfitValue as unfit:
                    raise BadValue(
                        f"The sink's input, row {before + unfit.row + 1}, {unfit.text}. Convert it "
                        "in a derived column, or change the table's column."
                    ) from None
                before += len(batch)
                self.figures |= {"valuesNulled": dict(caster.nulled)} if caster.nulled else {}
                yield pa.record_batch(typed, schema=schema)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def _stored_type(self, field: pa.Field) -> Type:
        given = from_arrow(field.type)
        if not (self._existing and (name := find_name(field.name, self._existing.names))):
            return given
        stored = from_arrow(self._existing.field(name).type)
        if lacking := next(_fields_lacking(given, stored, name), None):
            raise HeadraceError(
                f"The table {self._table.place} has no field '{lacking}'. Leave it out, or "
                "overwrite the table."
            )
        return stored


def _fields_lacking(given: Type, stored: Type, path: str) -> Iterator[str]:
    if given.name == stored.name == "struct":
        fields = dict(stored.fields)
        for name, type in given.fields:
            if (known := find_name(name, fields)) is None:
                yield f"{path}.{name}"
            else:
                yield from _fields_lacking(type, fields[known], f"{path}.{name}")
    elif given.is_complex and given.name == stored.name:
        yield from _fields_lacking(given.item, stored.item, path)

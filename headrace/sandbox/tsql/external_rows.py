"""The rows of files, as a relation with SQL Server's types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256

import pyarrow as pa

from headrace.connectors.stores import StoreError
from headrace.formats.base import FormatError
from headrace.sandbox.database.catalog import fold
from headrace.sandbox.database.connection import Connection
from headrace.sandbox.database.conversions import assign, in_range
from headrace.sandbox.database.errors import Refused, SqlError
from headrace.sandbox.database.fragments import Value, cast, literal
from headrace.sandbox.database.lake import Place
from headrace.sandbox.database.loading import incoming
from headrace.sandbox.database.types import SqlType

from .external_layouts import Layout
from .scope import Field, Relation, relation_of, select_list

MOST_BYTES = 1024**3
_PREFIX = "file_rows_"
_PART = SqlType("nvarchar", 1024)


@dataclass(frozen=True, slots=True)
class FileColumn:
    name: str
    type: SqlType
    ordinal: int | None = None


def relation(
    connection: Connection, places: Sequence[Place], layout: Layout, columns: Sequence[FileColumn]
) -> Relation:
    """With `columns`, no file is needed until a query runs."""
    files = _Files(connection, places, layout)
    columns = columns or files.own_columns()
    key = repr((list(map(str, places)), layout, columns)).encode(errors="replace")
    name = f"{_PREFIX}{sha256(key).hexdigest()[:16]}"
    connection.show_later(name, lambda: files.read(name, columns))
    fields = [Field(c.name, cast(f"c{index}", c.type)) for index, c in enumerate(columns)]
    parts = [Value(f"p{index}", _PART) for index in range(files.parts)]
    listed = [*select_list([field.value for field in fields]), *map(str, parts)]
    return relation_of(f"SELECT {', '.join(listed)} FROM {name}", fields, path_parts=parts)


@contextmanager
def as_sql_errors() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise SqlError(13807, str(error)) from None
    except FormatError as error:
        raise SqlError(15813, str(error)) from None


class _Files:
    def __init__(self, connection: Connection, places: Sequence[Place], layout: Layout) -> None:
        self._connection, self._places, self._layout = connection, places, layout
        self.parts = 1 + min(place.wildcards for place in places) if layout.format else 0

    def own_columns(self) -> list[FileColumn]:
        if self._layout.is_text:
            raise Refused("OPENROWSET over CSV without WITH, where a server guesses the types")
        path, _, first = next(self._batches())
        if not first.num_columns:
            raise SqlError(15813, f"{path} has no columns.")
        return [FileColumn(field.name, incoming("", field).type) for field in first.schema]

    def read(self, name: str, columns: Sequence[FileColumn]) -> pa.Table:
        self._connection.hide(name)
        room, tables = MOST_BYTES - self._connection.bytes_shown(_PREFIX), list[pa.Table]()
        for path, parts, batch in self._batches():
            if tables and not batch.num_rows:
                continue
            table = self._typed(path, batch, columns)
            first = pa.repeat(pa.scalar(0, pa.int8()), len(table))
            for index, part in enumerate(parts[: self.parts]):
                same = pa.DictionaryArray.from_arrays(first, [part])
                table = table.append_column(f"p{index}", same)
            tables.append(table)
            if (room := room - table.nbytes) < 0:
                raise Refused(f"over {MOST_BYTES:,} bytes of rows from files in one session")
        return pa.concat_tables(tables)

    def _batches(self) -> Iterator[tuple[str, Sequence[str], pa.RecordBatch]]:
        """Each comes with its file's path, and the parts of that which a query can ask for."""
        layout = self._layout
        with as_sql_errors():
            for place in self._places:
                if layout.format is None:
                    yield from ((place.path, (), batch) for batch in self._delta(place))
                    continue
                for file, matched in place.files(recursive=layout.recursive):
                    for batch in place.batches(file, layout.format, layout.skipped_lines):
                        yield file.path, (file.name, *matched), batch

    def _delta(self, place: Place) -> Iterator[pa.RecordBatch]:
        from headrace.connectors.delta import Delta, DeltaFailure

        try:
            with Delta(place.store, place.path, self._connection.attempt).read() as rows:
                yield pa.RecordBatch.from_pylist([], rows.schema)
                yield from rows
        except DeltaFailure as error:
            raise SqlError(13807, str(error)) from None

    def _typed(self, path: str, batch: pa.RecordBatch, columns: Sequence[FileColumn]) -> pa.Table:
        values, used = [], {}
        for position, column in enumerate(columns):
            index = self._index(path, batch, columns, position) if batch.num_rows else None
            if index is None:
                values.append(literal(None, column.type))
                continue
            used[f"f{index}"] = batch.column(index)
            place = f"file '{path}', column '{column.name}'"
            value = in_range(incoming(f"f{index}", batch.field(index)), place)
            values.append(assign(value, column.type, place))
        self._connection.show("file_batch", pa.table(used or {"none": pa.nulls(len(batch))}))
        try:
            listed = select_list([cast(value, value.type) for value in values])
            return self._connection.table(f"SELECT {', '.join(listed)} FROM file_batch")
        except SqlError as error:
            if path in error.text:
                raise
            raise SqlError(error.number, f"{path}: {error.text}") from None

    def _index(
        self, path: str, batch: pa.RecordBatch, columns: Sequence[FileColumn], position: int
    ) -> int | None:
        column, names = columns[position], batch.schema.names
        if self._layout.by_name and not self._layout.is_text:
            return names.index(column.name) if column.name in names else None
        if self._layout.by_name:
            folded = [fold(name.strip()) for name in names]
            if folded.count(fold(column.name)) != 1:
                raise SqlError(15813, f"The header of {path} must name '{column.name}' once.")
            return folded.index(fold(column.name))
        ordinal = position + 1 if column.ordinal is None else column.ordinal
        is_partial = len(names) > len(columns) and all(c.ordinal is None for c in columns)
        if is_partial or not 1 <= ordinal <= len(names):
            raise SqlError(
                15813,
                f"{path} has {len(names)} column(s), which doesn't fit those declared. Check the "
                "field terminator, and declare them all or give each an ordinal.",
            )
        return ordinal - 1

"""Plain ways for people's own code to use a store or a database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from headrace.errors import HeadraceError, suggest
from headrace.values import JsonObject, find_name

from .attempt import Attempt
from .databases import Database, SqlParameter, require_committed
from .sql.text import parse_name
from .stores import FileStore

if TYPE_CHECKING:
    import pyarrow as pa

_SQL_TYPES = {bool: "Boolean", int: "Int64", float: "Double", bytes: "Byte[]"}


@dataclass(frozen=True, slots=True)
class Files:
    """A store's files, by paths that begin with the container."""

    store: FileStore
    attempt: Attempt

    def list(self, folder: str) -> list[str]:
        """Every file below `folder`."""
        return [entry.path for entry in self.store.list(folder.strip("/"), recursive=True)]

    def exists(self, path: str) -> bool:
        return self.store.stat(path.strip("/")) is not None

    def read_bytes(self, path: str) -> bytes:
        entry = self.store.stat(path.strip("/"))
        if entry is None or entry.is_folder:
            raise HeadraceError(f"There is no file {self.store.locate(path)}.", code="FileNotFound")
        with self.store.open(entry) as file:
            return file.read()

    def read_text(self, path: str, encoding: str = "utf-8") -> str:
        return self.read_bytes(path).decode(encoding)

    def delta_rows(self, table: str) -> Sequence[JsonObject]:
        """The rows of the Delta table in this folder; in a lakehouse, below `Tables`."""
        from .delta import Delta
        from .lakehouse import tables_beside

        return _objects(Delta(tables_beside(self.store), table.strip("/"), self.attempt).read())

    def write(self, path: str, content: str | bytes, *, replace: bool = True) -> None:
        with self.store.create(path.strip("/"), self.attempt, replace=replace) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        self.attempt.delivered(self.store.locate(path.strip("/")))


@dataclass(frozen=True, slots=True)
class Tables:
    """A database's tables. Rows are dictionaries of JSON values."""

    database: Database
    attempt: Attempt

    def sql(self, sql: str, /, **values: object) -> list[JsonObject]:
        """The rows of the last result. Each of `values` is bound to `@name`."""
        parameters = [
            SqlParameter(name, value, _SQL_TYPES.get(type(value), "String"))
            for name, value in values.items()
        ]
        rows: list[JsonObject] = []
        with self.database.session(self.attempt) as session:
            for result in session.execute(sql, parameters).sets:
                rows = _objects(result)
            require_committed(session)
        return rows

    def rows(self, table: str) -> list[JsonObject]:
        with self.database.session(self.attempt) as session:
            return _objects(session.read(parse_name(table)))

    def insert(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        """A missing table is created, with types that suit the values."""
        import pyarrow as pa

        name = parse_name(table)
        names = dict.fromkeys(column for row in rows for column in row)
        columns = [pa.array([row.get(column) for row in rows]) for column in names]
        typed = [c.cast(pa.string()) if pa.types.is_null(c.type) else c for c in columns]
        batch = pa.record_batch(typed, names=list(names))
        with self.database.transaction(self.attempt) as session:
            if (existing := session.columns(name)) is None:
                session.create(name, batch.schema)
            session.insert(name, [_fitted(batch, existing or session.columns(name), table)])


def _objects(result: pa.RecordBatchReader) -> list[JsonObject]:
    from headrace.rows.json_rows import to_objects

    names = _distinct(result.schema.names)
    return [row for batch in result for row in to_objects(batch.rename_columns(names))]


def _distinct(names: list[str]) -> list[str]:
    """A name that is repeated, or that several columns lack, goes on as `name_2`, `name_3`."""
    given, found = set(names), dict[str, None]()
    for name in names:
        numbered = (f"{name}_{number}" for number in count(2))
        unused = (each for each in numbered if each not in given and each not in found)
        found[next(unused) if name in found else name] = None
    return list(found)


def _fitted(batch: pa.RecordBatch, columns: pa.Schema, table: str) -> pa.RecordBatch:
    import pyarrow as pa

    from headrace.rows.convert import convert
    from headrace.rows.misfits import Misfits, Style

    fitted = {}
    for given, values in zip(batch.schema, batch.columns, strict=True):
        if (name := find_name(given.name, columns.names)) is None:
            hint = suggest(given.name, columns.names)
            raise HeadraceError(f"The table '{table}' has no column '{given.name}'.{hint}")
        try:
            fitted[columns.field(name)] = convert(values, given, columns.field(name), Style())
        except Misfits as misfits:
            row, reason = min(misfits.reasons.items())
            raise HeadraceError(
                f"Row {row + 1}, column '{name}': '{values[row]}' {reason}."
            ) from None
    return pa.record_batch(list(fitted.values()), schema=pa.schema(list(fitted)))

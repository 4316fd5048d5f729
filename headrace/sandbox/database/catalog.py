"""What SQL Server knows of each object and DuckDB doesn't, stored beside the rows.

These structures are the file's format: add fields with defaults, and rename none.
"""

from functools import lru_cache
from itertools import count
from typing import Literal, cast

import msgspec
import pyarrow as pa

from headrace.connectors.databases import TableName
from headrace.connectors.sql.tsql_ranges import RANGES
from headrace.errors import suggest
from headrace.rows.columns import Traits

from .connection import Connection
from .errors import SqlError
from .fragments import Value, quote
from .types import SqlType

ModuleKind = Literal[
    "VIEW",
    "PROCEDURE",
    "FUNCTION",
    "TYPE",
    "SCHEMA",
    "SYNONYM",
    "EXTERNAL TABLE",
    "EXTERNAL DATA SOURCE",
    "EXTERNAL FILE FORMAT",
]
OWN_NAME_SPACES = ("TYPE", "SCHEMA", "EXTERNAL DATA SOURCE", "EXTERNAL FILE FORMAT")
BUILT_IN_SCHEMAS = {"dbo": 1, "guest": 2, "INFORMATION_SCHEMA": 3, "sys": 4}
OLD_VIEWS = ("sysobjects", "syscolumns", "sysindexes", "systypes", "sysusers", "sysdatabases")


class _Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Formula(_Stored, frozen=True):
    """A default, check or computed column: its T-SQL, and DuckDB SQL over the stored columns."""

    text: str
    sql: str
    name: str = ""
    reads: tuple[int, ...] = ()


class Column(_Stored, frozen=True):
    id: int
    name: str
    type: SqlType
    nullable: bool = True
    identity: tuple[int, int] | None = None
    """Its seed and step."""
    default: Formula | None = None
    computed: Formula | None = None

    @property
    def stored(self) -> str:
        return f"c{self.id}"

    @property
    def generated(self) -> bool:
        return bool(self.identity or self.computed)

    def of(self, relation: str) -> Value:
        return Value(f"{relation}.{self.stored}", self.type)

    def field(self, *, ranged: bool = False) -> pa.Field:
        length = self.type.size if self.type.family in ("text", "binary") else None
        marks = Traits(
            max_length=length,
            range=RANGES.get(self.type.name) if ranged else None,
            generated=self.generated,
            has_default=bool(self.default),
        )
        return self.type.field(self.name, self.nullable, marks)


class Key(_Stored, frozen=True):
    name: str
    kind: Literal["PRIMARY KEY", "UNIQUE KEY", "UNIQUE INDEX", "INDEX"]
    columns: tuple[int, ...]
    where: Formula | None = None


class ForeignKey(_Stored, frozen=True):
    name: str
    columns: tuple[int, ...]
    parent: int
    parent_columns: tuple[int, ...]
    on_delete: str = "NO ACTION"
    on_update: str = "NO ACTION"


class _Named(_Stored, frozen=True, tag_field="object"):
    id: int
    schema: str
    name: str

    def __str__(self) -> str:
        return self.name if self.id < 0 else f"{self.schema}.{self.name}"


class Table(_Named, frozen=True):
    """Temporary tables and table variables have negative ids."""

    columns: tuple[Column, ...] = ()
    keys: tuple[Key, ...] = ()
    checks: tuple[Formula, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()

    @property
    def stored(self) -> str:
        return f"t{self.id}" if self.id > 0 else f"temp{-self.id}"

    @property
    def is_variable(self) -> bool:
        return self.id < 0 and self.name.startswith("@")

    @property
    def identity(self) -> Column | None:
        return next((column for column in self.columns if column.identity), None)

    @property
    def primary_key(self) -> list[Column]:
        keys = [key for key in self.keys if key.kind == "PRIMARY KEY"]
        return self.columns_by_id(keys[0].columns) if keys else []

    def check_names(self) -> None:
        names = [fold(column.name) for column in self.columns]
        for index, column in enumerate(self.columns):
            if not names[index]:
                raise SqlError(1038, f"Column {index + 1} of table '{self}' has no name.")
            if names.index(names[index]) != index:
                raise SqlError(
                    2705,
                    "Column names in each table must be unique. Column name "
                    f"'{column.name}' in table '{self}' is specified more than once.",
                )

    def columns_by_id(self, ids: tuple[int, ...]) -> list[Column]:
        return [column for id in ids for column in self.columns if column.id == id]

    def column(self, name: str) -> Column:
        for column in self.columns:
            if fold(column.name) == fold(name):
                return column
        hint = suggest(name, (column.name for column in self.columns))
        raise SqlError(207, f"Invalid column name '{name}'.{hint}")


class Module(_Named, frozen=True):
    """An object that is kept as the statement that created it."""

    kind: ModuleKind
    text: str = ""
    code: str = ""
    """Its `type` in sys.objects, where `kind` doesn't begin with that."""
    target: TableName | None = None
    """What a synonym stands for."""
    columns: tuple[Column, ...] = ()
    """A view's or an external table's, as they were when it was created."""


type Entry = Table | Module


def fold(name: str) -> str:
    return name.rstrip(" ").lower()


def is_system(name: TableName) -> bool:
    in_system_schema = (name.schema or "").lower() in ("sys", "information_schema")
    return in_system_schema or name.name.lower() in OLD_VIEWS


@lru_cache(maxsize=512)
def _decode(definition: str) -> Entry:
    entry: Entry = msgspec.json.decode(definition, type=Entry)
    return entry


def _key(name: TableName, kind: str = "") -> str:
    space = kind if kind in OWN_NAME_SPACES else ""
    return quote(f"{space}\n{fold(name.schema or 'dbo')}\n{fold(name.name)}")


def _key_of(entry: Entry) -> str:
    return _key(TableName(entry.schema, entry.name), getattr(entry, "kind", ""))


class Catalog:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.temporary: dict[int, Table] = {}
        """This session's temporary tables and table variables, oldest first."""
        self.identities: dict[int, int] = {}
        """The last identity value of each of those."""
        self._temporary_ids = count(-1, -1)

    def find(self, name: TableName) -> Entry | None:
        found = self.named(name)
        return self.named(found.target) if isinstance(found, Module) and found.target else found

    def named(self, name: TableName, kind: str = "") -> Entry | None:
        """Like `find`, but a synonym is itself."""
        if name.name.startswith("#") and not kind:
            named = (t for t in self.temporary.values() if fold(t.name) == fold(name.name))
            return min(named, key=lambda table: table.id, default=None)
        key, known = _key(name, kind), self.connection.known
        if key not in known:
            known[key] = next(iter(self._select(f"key = {key}")), None)
        return cast(Entry | None, known[key])

    def table(self, name: TableName) -> Table:
        if not isinstance(found := self.find(name), Table):
            raise self.missing(name)
        return found

    def missing(self, name: TableName) -> SqlError:
        if isinstance(other := self.find(name), Module):
            return SqlError(208, f"'{other}' is a {other.kind.lower()}, which can't be used here.")
        known = [str(e) for e in self.entries() if getattr(e, "kind", "VIEW") == "VIEW"]
        hint = suggest(f"{name.schema or 'dbo'}.{name.name}", known)
        return SqlError(208, f"Invalid object name '{name}'.{hint}")

    def entries(self) -> list[Entry]:
        return sorted(self._select("true"), key=lambda entry: entry.id)

    def table_by_id(self, id: int) -> Table:
        (found,) = self._select(f"""starts_with(definition, '{{"object":"Table","id":{id},')""")
        assert isinstance(found, Table)
        return found

    def references_to(self, table: Table) -> list[tuple[Table, ForeignKey]]:
        if table.id < 0 or not table.keys:
            return []
        children = self._select(f"list_contains(parents, {table.id})")
        tables = [child for child in children if isinstance(child, Table)]
        return [(t, key) for t in tables for key in t.foreign_keys if key.parent == table.id]

    def schema(self, name: str | None) -> str | None:
        """The schema's own spelling, if it exists."""
        for built_in in BUILT_IN_SCHEMAS:
            if fold(built_in) == fold(name or "dbo"):
                return built_in
        found = self.named(TableName(None, name or ""), "SCHEMA")
        return found.name if found else None

    def add_schema(self, name: str) -> str:
        self.save(Module(self.new_id(), "dbo", name, "SCHEMA"))
        return name

    def new_id(self, *, temporary: bool = False) -> int:
        if temporary:
            return next(self._temporary_ids)
        self.connection.change("SELECT nextval('object_ids')")
        return int(self.connection.rows("SELECT currval('object_ids')")[0][0])

    def create(self, table: Table) -> None:
        table.check_names()
        columns = ", ".join(f"{column.stored} {column.type.stored}" for column in table.columns)
        self.connection.change(
            f"CREATE {'TEMP ' if table.id < 0 else ''}TABLE {table.stored} ({columns})",
            lasting=table.is_variable,
        )
        self.save(table)

    def save(self, entry: Entry, replacing: Entry | None = None) -> None:
        if isinstance(entry, Table) and entry.id < 0:
            self.temporary[entry.id] = entry
            return
        if replacing:
            self._forget(replacing)
        parents = [key.parent for key in getattr(entry, "foreign_keys", ())]
        definition = quote(msgspec.json.encode(entry).decode())
        self.connection.change(
            f"INSERT INTO objects VALUES ({_key_of(entry)}, {parents}, {definition})"
        )
        self.connection.known[_key_of(entry)] = entry

    def drop(self, entry: Entry) -> None:
        if isinstance(entry, Table):
            self.connection.change(f"DROP TABLE {entry.stored}", lasting=entry.is_variable)
        if self.temporary.pop(entry.id, None) is None:
            self._forget(entry)

    def last_identity(self, table: Table) -> int | None:
        if table.id < 0:
            return self.identities.get(table.id)
        rows = self.connection.rows(f"SELECT last FROM identities WHERE id = {table.id}")
        return int(rows[0][0]) if rows else None

    def reset_identity(self, table: Table, last: int | None = None) -> None:
        if table.id < 0:
            self.identities.pop(table.id, None)
        else:
            self.connection.change(f"DELETE FROM identities WHERE id = {table.id}")
        if last is not None:
            self.use_identity(table, last, lasting=False)

    def use_identity(self, table: Table, last: int, *, lasting: bool = True) -> None:
        if table.id < 0:
            self.identities[table.id] = last
            return
        assert table.identity
        assert table.identity.identity
        furthest = "greatest" if table.identity.identity[1] > 0 else "least"
        self.connection.change(
            f"MERGE INTO identities USING (SELECT {table.id} AS id) USING (id) "
            f"WHEN MATCHED THEN UPDATE SET last = {furthest}(last, {last}) "
            f"WHEN NOT MATCHED THEN INSERT VALUES ({table.id}, {last})",
            lasting=lasting,
        )

    def _forget(self, entry: Entry) -> None:
        self.connection.change(f"DELETE FROM objects WHERE key = {_key_of(entry)}")
        self.connection.known[_key_of(entry)] = None

    def _select(self, condition: str) -> list[Entry]:
        rows = self.connection.rows(f"SELECT definition FROM objects WHERE {condition}")
        return [_decode(definition) for (definition,) in rows]

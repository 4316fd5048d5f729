"""INFORMATION_SCHEMA and the sys catalog views, built from the catalog when a query names one.

Each has only the columns whose values are known.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from headrace.connectors.databases import TableName
from headrace.sandbox.database.catalog import (
    BUILT_IN_SCHEMAS,
    OLD_VIEWS,
    OWN_NAME_SPACES,
    Catalog,
    Column,
    Entry,
    Module,
    Table,
)
from headrace.sandbox.database.errors import Refused
from headrace.sandbox.database.fragments import Value
from headrace.sandbox.database.types import BIT, INT, NVARCHAR, SYSNAME, SqlType

from .scope import Field, Relation

# Each type's id, and its size in bytes where that is fixed.
_TYPES = {
    "uniqueidentifier": (36, 16),
    "date": (40, 3),
    "time": (41, 5),
    "datetime2": (42, 8),
    "datetimeoffset": (43, 10),
    "tinyint": (48, 1),
    "smallint": (52, 2),
    "int": (56, 4),
    "smalldatetime": (58, 4),
    "real": (59, 4),
    "money": (60, 8),
    "datetime": (61, 8),
    "float": (62, 8),
    "bit": (104, 1),
    "decimal": (106, 17),
    "numeric": (108, 17),
    "smallmoney": (122, 4),
    "bigint": (127, 8),
    "varbinary": (165, 0),
    "varchar": (167, 0),
    "binary": (173, 0),
    "char": (175, 0),
    "nvarchar": (231, 0),
    "nchar": (239, 0),
}
_MOMENT_DIGITS = {"date": 10, "smalldatetime": 16, "time": 8, "datetimeoffset": 26}
_DESCRIPTIONS = {
    "U": "USER_TABLE",
    "V": "VIEW",
    "P": "SQL_STORED_PROCEDURE",
    "FN": "SQL_SCALAR_FUNCTION",
    "IF": "SQL_INLINE_TABLE_VALUED_FUNCTION",
    "TF": "SQL_TABLE_VALUED_FUNCTION",
    "SN": "SYNONYM",
    "PK": "PRIMARY_KEY_CONSTRAINT",
    "UQ": "UNIQUE_CONSTRAINT",
    "F": "FOREIGN_KEY_CONSTRAINT",
    "C": "CHECK_CONSTRAINT",
    "D": "DEFAULT_CONSTRAINT",
}
_CONSTRAINT_TYPES = {"PK": "PRIMARY KEY", "UQ": "UNIQUE", "F": "FOREIGN KEY", "C": "CHECK"}
Rows = Iterator[tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class Object:
    id: int
    name: str
    type: str
    entry: Entry
    """Itself, or the table of a constraint."""
    columns: tuple[int, ...] = ()


def objects(entries: list[Entry]) -> Iterator[Object]:
    for entry in entries:
        if isinstance(entry, Table):
            yield Object(entry.id, entry.name, "U", entry)
            yield from _constraints(entry)
        elif entry.kind not in OWN_NAME_SPACES:
            yield Object(entry.id, entry.name, entry.code or entry.kind[0], entry)


def _constraints(table: Table) -> Iterator[Object]:
    codes = {"PRIMARY KEY": "PK", "UNIQUE KEY": "UQ"}
    found = [(key.name, codes[key.kind], key.columns) for key in table.keys if key.kind in codes]
    found += [(key.name, "F", key.columns) for key in table.foreign_keys]
    found += [(check.name, "C", ()) for check in table.checks]
    found += [(c.default.name, "D", (c.id,)) for c in table.columns if c.default]
    for number, (name, code, columns) in enumerate(found):
        yield Object(10**9 + table.id * 1000 + number, name, code, table, columns)


class _Views:
    def __init__(self, catalog: Catalog) -> None:
        self._database = catalog.connection.name
        self._entries = catalog.entries()
        schemas = [e for e in self._entries if isinstance(e, Module) and e.kind == "SCHEMA"]
        self._schemas = BUILT_IN_SCHEMAS | {schema.name: schema.id for schema in schemas}

    def _of(self, *types: str) -> Iterator[Object]:
        return (found for found in objects(self._entries) if found.type in types)

    def _columns(self) -> Iterator[tuple[Entry, int, Column]]:
        for found in self._of("U", "V"):
            for position, column in enumerate(found.entry.columns, 1):
                yield found.entry, position, column

    def objects(self, *types: str) -> Rows:
        for o in self._of(*types or _DESCRIPTIONS):
            parent = 0 if o.id == o.entry.id else o.entry.id
            schema = self._schemas[o.entry.schema]
            yield o.name, o.id, schema, parent, o.type.ljust(2), _DESCRIPTIONS[o.type], False

    def schemas(self) -> Rows:
        yield from self._schemas.items()

    def columns(self) -> Rows:
        for owner, _, c in self._columns():
            flags = c.nullable, bool(c.identity), bool(c.computed)
            type_id = _TYPES[c.type.name][0]
            sizes = size_in_bytes(c.type), _digits(c.type), c.type.scale
            yield owner.id, c.name, c.id, type_id, type_id, *sizes, *flags

    def columns_with(self, feature: str) -> Rows:
        for (_, _, column), row in zip(self._columns(), self.columns(), strict=True):
            if getattr(column, feature):
                yield row

    def defaults(self) -> Rows:
        for found, row in zip(self._of("D"), self.objects("D"), strict=True):
            yield *row, *found.columns

    def old_objects(self) -> Rows:
        for name, id, _, parent, code, *_ in self.objects():
            yield name, id, parent, code, "K " if code in ("PK", "UQ") else code

    def types(self) -> Rows:
        for name, (id, _) in _TYPES.items():
            yield name, id, id, BUILT_IN_SCHEMAS["sys"], False, False
        for entry in self._entries:
            if isinstance(entry, Module) and entry.kind == "TYPE":
                is_table = entry.code == "TT"
                schema = self._schemas[entry.schema]
                yield entry.name, 243 if is_table else None, entry.id, schema, True, is_table

    def indexes(self) -> Rows:
        for table in (entry for entry in self._entries if isinstance(entry, Table)):
            for key in table.keys:
                kinds = key.kind == "PRIMARY KEY", key.kind == "UNIQUE KEY"
                yield table.id, key.name, key.kind != "INDEX", *kinds

    def modules(self) -> Rows:
        for found in self._of("V", "P", "FN", "IF", "TF"):
            yield found.id, getattr(found.entry, "text", None)

    def external(self, kind: str) -> Rows:
        for e in self._entries:
            if isinstance(e, Module) and e.kind == f"EXTERNAL {kind}":
                yield e.name, e.id, self._schemas[e.schema]

    def schemata(self) -> Rows:
        return ((self._database, name) for name in self._schemas)

    def tables(self, *types: str) -> Rows:
        for o in self._of(*types):
            yield self._database, o.entry.schema, o.name, "VIEW" if o.type == "V" else "BASE TABLE"

    def routines(self) -> Rows:
        for o in self._of("P", "FN", "IF", "TF"):
            names = self._database, o.entry.schema, o.name
            yield *names, *names, "PROCEDURE" if o.type == "P" else "FUNCTION"

    def table_columns(self) -> Rows:
        for owner, position, column in self._columns():
            kind = column.type
            is_number = kind.family in ("integer", "exact", "float")
            yield (
                *(self._database, owner.schema, owner.name, column.name, position),
                "YES" if column.nullable else "NO",
                kind.name,
                kind.size or -1 if kind.family in ("text", "binary") else None,
                kind.precision if is_number else None,
                kind.scale if is_number and kind.family != "float" else None,
                kind.scale if kind.family == "moment" else None,
            )

    def constraints(self) -> Rows:
        for o in self._of(*_CONSTRAINT_TYPES):
            yield *self._constraint_names(o), _CONSTRAINT_TYPES[o.type]

    def key_columns(self) -> Rows:
        for o in self._of("PK", "UQ", "F"):
            names = {column.id: column.name for column in o.entry.columns}
            for position, id in enumerate(o.columns, 1):
                yield *self._constraint_names(o), names[id], position

    def _constraint_names(self, o: Object) -> tuple[str, ...]:
        return self._database, o.entry.schema, o.name, self._database, o.entry.schema, o.entry.name


def size_in_bytes(type: SqlType) -> int:
    if type.family in ("text", "binary"):
        return type.size * (1 + type.is_unicode) if type.size else -1
    if type.is_decimal:
        return 5 + 4 * sum(type.precision > digits for digits in (9, 19, 28))
    shortens = type.name in ("time", "datetime2", "datetimeoffset")
    return _TYPES[type.name][1] - shortens * ((type.scale < 5) + (type.scale < 3))


def _digits(type: SqlType) -> int:
    if type.family == "moment":
        return _MOMENT_DIGITS.get(type.name, 19) + type.scale + bool(type.scale)
    return 0 if type.family in ("text", "binary") else type.precision


_OBJECT = "name object_id# schema_id# parent_object_id# type type_desc is_ms_shipped?"
_COLUMN = (
    "object_id# name column_id# system_type_id# user_type_id# max_length# precision# scale# "
    "is_nullable? is_identity? is_computed?"
)
_TABLE = "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME"
_CONSTRAINT = f"CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME {_TABLE}"
_MARKED_TYPES = {"#": INT, "?": BIT, "+": NVARCHAR}
_VIEWS: dict[str, tuple[str, Callable[[_Views], Rows]]] = {
    "sys.objects": (_OBJECT, _Views.objects),
    "sys.tables": (_OBJECT, lambda views: views.objects("U")),
    "sys.views": (_OBJECT, lambda views: views.objects("V")),
    "sys.procedures": (_OBJECT, lambda views: views.objects("P")),
    "sys.foreign_keys": (_OBJECT, lambda views: views.objects("F")),
    "sys.key_constraints": (_OBJECT, lambda views: views.objects("PK", "UQ")),
    "sys.check_constraints": (_OBJECT, lambda views: views.objects("C")),
    "sys.default_constraints": (f"{_OBJECT} parent_column_id#", _Views.defaults),
    "sys.sysobjects": ("name id# parent_obj# xtype type", _Views.old_objects),
    "sys.schemas": ("name schema_id#", _Views.schemas),
    "sys.columns": (_COLUMN, _Views.columns),
    "sys.identity_columns": (_COLUMN, lambda views: views.columns_with("identity")),
    "sys.computed_columns": (_COLUMN, lambda views: views.columns_with("computed")),
    "sys.types": (
        "name system_type_id# user_type_id# schema_id# is_user_defined? is_table_type?",
        _Views.types,
    ),
    "sys.indexes": (
        "object_id# name is_unique? is_primary_key? is_unique_constraint?",
        _Views.indexes,
    ),
    "sys.external_tables": ("name object_id# schema_id#", lambda views: views.external("TABLE")),
    "sys.external_data_sources": ("name", lambda views: views.external("DATA SOURCE")),
    "sys.external_file_formats": ("name", lambda views: views.external("FILE FORMAT")),
    "sys.database_scoped_credentials": ("name", lambda _: iter(())),
    "sys.symmetric_keys": ("name symmetric_key_id#", lambda _: iter(())),
    "sys.sql_modules": ("object_id# definition+", _Views.modules),
    "information_schema.schemata": ("CATALOG_NAME SCHEMA_NAME", _Views.schemata),
    "information_schema.tables": (f"{_TABLE} TABLE_TYPE", lambda views: views.tables("U", "V")),
    "information_schema.views": (_TABLE, lambda views: views.tables("V")),
    "information_schema.routines": (
        "SPECIFIC_CATALOG SPECIFIC_SCHEMA SPECIFIC_NAME ROUTINE_CATALOG ROUTINE_SCHEMA "
        "ROUTINE_NAME ROUTINE_TYPE",
        _Views.routines,
    ),
    "information_schema.columns": (
        f"{_TABLE} COLUMN_NAME ORDINAL_POSITION# IS_NULLABLE DATA_TYPE CHARACTER_MAXIMUM_LENGTH# "
        "NUMERIC_PRECISION# NUMERIC_SCALE# DATETIME_PRECISION#",
        _Views.table_columns,
    ),
    "information_schema.table_constraints": (f"{_CONSTRAINT} CONSTRAINT_TYPE", _Views.constraints),
    "information_schema.key_column_usage": (
        f"{_CONSTRAINT} COLUMN_NAME ORDINAL_POSITION#",
        _Views.key_columns,
    ),
}


def relation(catalog: Catalog, name: TableName) -> Relation:
    key = f"sys.{name.name}".lower() if name.name.lower() in OLD_VIEWS else str(name).lower()
    if key not in _VIEWS:
        raise Refused(f"the system view {name}")
    layout, read = _VIEWS[key]
    fields = [
        Field(word.rstrip("#?+"), Value(f"c{index}", _MARKED_TYPES.get(word[-1], SYSNAME)))
        for index, word in enumerate(layout.split())
    ]
    schema = pa.schema(field.value.type.field(field.value.sql) for field in fields)
    rows = [dict(zip(schema.names, row, strict=False)) for row in read(_Views(catalog))]
    shown = key.replace(".", "_")
    catalog.connection.show(shown, pa.Table.from_pylist(rows, schema))
    return Relation(shown, fields, partial="" if key == "information_schema.tables" else str(name))

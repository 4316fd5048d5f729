"""Functions about the session and the catalog."""

from headrace.connectors.databases import TableName
from headrace.sandbox.database.catalog import Entry, Table, fold, is_system
from headrace.sandbox.database.errors import Refused
from headrace.sandbox.database.fragments import Value, cast, literal, match_key, quote
from headrace.sandbox.database.types import INT, SYSNAME, SqlType

from .. import system_views
from ..cursor import object_name
from ..scope import Scope
from .calls import Call, function
from .text import name_part

_OBJECT_TYPES = {"isusertable": "U", "istable": "U", "isview": "V", "isprocedure": "P"}
_OBJECT_TYPES |= {"isprimarykey": "PK", "isforeignkey": "F"}
_COLUMN_PROPERTIES = {"columnid": "column_id", "allowsnull": "is_nullable"}
_COLUMN_PROPERTIES |= {"isidentity": "is_identity", "iscomputed": "is_computed"}


def parse_name(scope: Scope, text: str | None) -> TableName | None:
    """An object's name, given as a string. Its parts may be keywords, or hold spaces."""
    parts = [scope.evaluate(name_part(quote(text or ""), number)) or "" for number in (4, 3, 2, 1)]
    return object_name(parts, scope.catalog.connection.name) if parts[-1] else None


def _entry(call: Call, kind: str = "") -> Entry | None:
    name = parse_name(call.scope, call.constant_text(0))
    return call.scope.catalog.named(name, kind) if name else None


def _view(call: Call, name: str) -> str:
    """A view of `sys`, with its columns under their own names."""
    view = system_views.relation(call.scope.catalog, TableName("sys", name))
    listed = ", ".join(f'{field.value} AS "{field.name}"' for field in view.fields)
    return f"(SELECT {listed} FROM {view.sql})"


def _objects_in_schemas(call: Call) -> str:
    return f"{_view(call, 'objects')} o JOIN {_view(call, 'schemas')} s USING (schema_id)"


@function(
    "SCOPE_IDENTITY XACT_STATE ERROR_MESSAGE ERROR_NUMBER ERROR_SEVERITY ERROR_STATE ERROR_LINE "
    "ERROR_PROCEDURE ROWCOUNT_BIG",
    0,
)
def _session_state(call: Call) -> Value:
    state = call.scope.host.state(call.name)
    assert state
    return state.quoted()


@function("CURRENT_USER SESSION_USER USER USER_NAME", 0)
def _user(call: Call) -> Value:
    return literal("dbo", SYSNAME)


@function("SYSTEM_USER SUSER_SNAME SUSER_NAME ORIGINAL_LOGIN HOST_NAME APP_NAME", 0)
def _login(call: Call) -> Value:
    return literal("headrace", SYSNAME)


@function("DB_NAME", 0)
def _database(call: Call) -> Value:
    return literal(call.scope.catalog.connection.name, SYSNAME)


@function("OBJECT_ID", 1, 2)
def _object_id(call: Call) -> Value:
    kind = call.constant_text(1) if call.has(1) else None
    catalog = call.scope.catalog
    if not call.scope.is_constant(call.nodes[0]):
        name, schema = (name_part(call.text(0), number) for number in (1, 2))
        wanted = f"AND rtrim(o.type) = {quote(kind.strip().upper())}" if kind else ""
        return cast(
            f"(SELECT o.object_id FROM {_objects_in_schemas(call)} "
            f"WHERE lower(o.name) = lower({name}) "
            f"AND lower(s.name) = lower(coalesce({schema}, 'dbo')) {wanted})",
            INT,
        )
    text = call.constant_text(0) or ""
    if (sought := parse_name(call.scope, text)) is None:
        return literal(None, INT)
    if is_system(sought):
        raise Refused(f"OBJECT_ID of {sought}")
    if sought.name.startswith("#") and "tempdb" not in text.lower():
        return literal(None, INT)
    found = catalog.named(sought)
    schema_name = fold(sought.schema or "dbo")
    entries = [found] if found else [e for e in catalog.entries() if fold(e.schema) == schema_name]
    for candidate in system_views.objects(entries):
        if fold(candidate.name) == fold(sought.name):
            is_wanted = not kind or candidate.type == kind.strip().upper()
            return literal(candidate.id if is_wanted else None, INT)
    return literal(None, INT)


@function("OBJECT_NAME OBJECT_SCHEMA_NAME", 1)
def _object_name(call: Call) -> Value:
    shown = "o.name" if call.name == "OBJECT_NAME" else "s.name"
    found = f"{_objects_in_schemas(call)} WHERE o.object_id = {call.value(0, INT)}"
    return Value(f"(SELECT {shown} FROM {found})", SYSNAME)


@function("OBJECTPROPERTY", 2)
def _object_property(call: Call) -> Value:
    wanted = call.constant_text(1) or ""
    if code := _OBJECT_TYPES.get(wanted.lower()):
        answer = f"rtrim(o.type) = '{code}'"
    elif wanted.lower() == "ismsshipped":
        answer = "o.is_ms_shipped"
    elif wanted.lower() == "tablehasidentity":
        identities = _view(call, "identity_columns")
        has_one = f"o.object_id IN (SELECT object_id FROM {identities})"
        answer = f"CASE WHEN rtrim(o.type) = 'U' THEN {has_one} END"
    else:
        raise Refused(f"the object property {wanted}")
    found = f"{_view(call, 'objects')} o WHERE o.object_id = {call.value(0, INT)}"
    return cast(f"(SELECT {answer} FROM {found})", INT)


@function("COLUMNPROPERTY", 3)
def _column_property(call: Call) -> Value:
    wanted = call.constant_text(2) or ""
    if not (answer := _COLUMN_PROPERTIES.get(wanted.lower())):
        raise Refused(f"the column property {wanted}")
    name = match_key(Value("c.name", SYSNAME))
    match = f"c.object_id = {call.value(0, INT)} AND {name} = {match_key(call.text(1))}"
    return cast(f"(SELECT c.{answer} FROM {_view(call, 'columns')} c WHERE {match})", INT)


@function("SCHEMA_NAME", 0, 1)
def _schema_name(call: Call) -> Value:
    id = call.value(0, INT) if call.nodes else 1
    query = f"(SELECT s.name FROM {_view(call, 'schemas')} s WHERE s.schema_id = {id})"
    return Value(query, SYSNAME)


@function("SCHEMA_ID", 0, 1)
def _schema_id(call: Call) -> Value:
    name = match_key(call.text(0)) if call.nodes else "'dbo'"
    query = f"(SELECT s.schema_id FROM {_view(call, 'schemas')} s WHERE lower(s.name) = {name})"
    return Value(query, INT)


@function("TYPE_NAME", 1)
def _type_name(call: Call) -> Value:
    found = f"{_view(call, 'types')} t WHERE t.user_type_id = {call.value(0, INT)}"
    return Value(f"(SELECT t.name FROM {found})", SYSNAME)


@function("TYPE_ID", 1)
def _type_id(call: Call) -> Value:
    if found := _entry(call, "TYPE"):
        return literal(found.id, INT)
    built_in = f"NOT t.is_user_defined AND t.name = {match_key(call.text(0))}"
    return Value(f"(SELECT t.user_type_id FROM {_view(call, 'types')} t WHERE {built_in})", INT)


@function("COL_LENGTH", 2)
def _column_length(call: Call) -> Value:
    owner, name = _entry(call), fold(call.constant_text(1) or "")
    columns = [column for column in (owner.columns if owner else ()) if fold(column.name) == name]
    size = system_views.size_in_bytes(columns[0].type) if columns else None
    return literal(size, SqlType("smallint"))


@function("IDENT_CURRENT", 1)
def _current_identity(call: Call) -> Value:
    table, value = _entry(call), None
    if isinstance(table, Table) and table.identity and table.identity.identity:
        last = call.scope.catalog.last_identity(table)
        value = table.identity.identity[0] if last is None else last
    return literal(value, SqlType("numeric", 38))

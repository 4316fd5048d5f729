"""NOT NULL, CHECK, keys and foreign keys. DuckDB's own would compare text by its bytes."""

from collections.abc import Collection

from .catalog import Catalog, Column, ForeignKey, Key, Table
from .errors import SqlError
from .fragments import match_key


def check_rows(catalog: Catalog, table: Table, rows: str, verb: str, row: str = "NULL") -> None:
    """NOT NULL and CHECK, for the relation `rows`. `row` is SQL for a row's number, if known."""
    required = [column for column in table.columns if not column.nullable]
    faults = [f"{column.stored} IS NULL" for column in required]
    faults += [f"NOT ({check.sql})" for check in table.checks]
    if not faults:
        return
    cases = " ".join(f"WHEN {fault} THEN {index}" for index, fault in enumerate(faults))
    found = catalog.connection.rows(
        f"FROM (SELECT CASE {cases} END AS fault, {row} FROM {rows}) WHERE fault >= 0 LIMIT 1"
    )
    for index, number in found:
        at = f", row {number}" if number else ""
        if index < len(required):
            raise SqlError(
                515,
                f"Cannot insert the value NULL into column '{required[index].name}', table "
                f"'{table}'{at}; column does not allow nulls. {verb} fails.",
            )
        raise _conflict(verb, "CHECK", table.checks[index - len(required)].name, str(table), at)


def check_keys(
    catalog: Catalog, table: Table, verb: str, changed: Collection[int] | None = None
) -> None:
    """The keys and foreign keys that involve the `changed` columns, or all of them."""
    for key in table.keys:
        involved = (*key.columns, *(key.where.reads if key.where else ()))
        if key.kind != "INDEX" and _touches(involved, changed):
            _check_unique(catalog, table, key)
    for reference in table.foreign_keys:
        if _touches(reference.columns, changed):
            parent = catalog.table_by_id(reference.parent)
            if catalog.connection.rows(f"{orphans(table, reference, parent)} LIMIT 1"):
                raise _conflict(verb, "FOREIGN KEY", reference.name, str(parent))


def orphans(child: Table, reference: ForeignKey, parent: Table) -> str:
    """A query for the child rows whose parent is missing."""
    own = child.columns_by_id(reference.columns)
    present = " AND ".join(f"{column.of('child')} IS NOT NULL" for column in own)
    matched = same_key(own, "child", parent.columns_by_id(reference.parent_columns), "parent")
    return (
        f"SELECT 'DELETE' AS action, child.rowid AS row, child.* FROM {child.stored} child "
        f"WHERE {present} AND NOT EXISTS (FROM {parent.stored} parent WHERE {matched})"
    )


def same_key(left: list[Column], left_name: str, right: list[Column], right_name: str) -> str:
    return " AND ".join(
        f"{match_key(a.of(left_name))} = {match_key(b.of(right_name))}"
        for a, b in zip(left, right, strict=True)
    )


def still_referenced(verb: str, child: Table, reference: ForeignKey) -> SqlError:
    return _conflict(verb, "REFERENCE", reference.name, str(child))


def _touches(columns: tuple[int, ...], changed: Collection[int] | None) -> bool:
    return changed is None or any(column in changed for column in columns)


def _check_unique(catalog: Catalog, table: Table, key: Key) -> None:
    values = [column.of("t") for column in table.columns_by_id(key.columns)]
    found = catalog.connection.rows(
        f"SELECT {', '.join(f'last({value})' for value in values)} FROM {table.stored} t "
        f"WHERE {key.where.sql if key.where else 'true'} "
        f"GROUP BY {', '.join(map(match_key, values))} HAVING count(*) > 1 LIMIT 1"
    )
    if not found:
        return
    shown = ", ".join("<NULL>" if value is None else str(value) for value in found[0])
    if key.kind == "UNIQUE INDEX":
        number = 2601
        text = f"Cannot insert duplicate key row in object '{table}' with unique index '{key.name}'"
    else:
        number = 2627
        text = (
            f"Violation of {key.kind} constraint '{key.name}'. "
            f"Cannot insert duplicate key in object '{table}'"
        )
    raise SqlError(number, f"{text}. The duplicate key value is ({shown}).", severity=14)


def _conflict(verb: str, kind: str, name: str, table: str, at: str = "") -> SqlError:
    return SqlError(
        547,
        f'The {verb} statement conflicted with the {kind} constraint "{name}". '
        f'The conflict occurred in table "{table}"{at}.',
        state=0,
    )

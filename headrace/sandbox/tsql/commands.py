"""Statements that are a few values: PRINT, THROW, RAISERROR, SET options and transactions."""

import time
from collections.abc import Callable
from typing import Any

from headrace.sandbox.database.catalog import Table
from headrace.sandbox.database.errors import Refused, SqlError
from headrace.sandbox.database.types import BIGINT, INT, NVARCHAR, TIME, SqlType

from . import syntax as s
from .functions.formatting import format_message
from .functions.metadata import parse_name
from .grammar import Node
from .machine import Machine
from .row_cursors import use_cursor


class Thrown(SqlError):
    """From THROW: it ends the batch."""


class Raised(SqlError):
    """From RAISERROR: it ends nothing, even with XACT_ABORT."""


def _evaluate(machine: Machine, node: Node, to: SqlType) -> Any:
    scope = machine.scope()
    return scope.evaluate(scope.converted(node, to))


def _print(machine: Machine, command: s.Command) -> None:
    machine.messages.append(_evaluate(machine, command.values[0], NVARCHAR) or "")


def _throw(machine: Machine, command: s.Command) -> None:
    if not command.values:
        if not machine.caught:
            raise Thrown(10704, "To rethrow an error, THROW must be used inside a CATCH block.")
        caught = machine.caught[-1]
        error = Thrown(caught.number, caught.text, caught.severity, caught.state)
        error.locate(caught.line or command.line, caught.procedure)
        raise error
    types = (INT, NVARCHAR, INT)
    number, text, state = map(_evaluate, [machine] * 3, command.values, types, strict=False)
    if number is None or number < 50000:
        raise Thrown(
            35100, f"Error number {number} in THROW is outside the valid range of 50000 up."
        )
    raise Thrown(number, (text or "").replace("%%", "%"), state=state or 0)


def _raiserror(machine: Machine, command: s.Command) -> None:
    scope = machine.scope()
    text, severity, state, *arguments = (scope.evaluate(scope.value(v)) for v in command.values)
    if not isinstance(text, str | None):
        raise Refused("RAISERROR with a message number")

    message = format_message(text or "", arguments)
    if not isinstance(severity, int) or not isinstance(state, int):
        raise SqlError(2748, "The severity and state of RAISERROR must be integers.")
    if 0 <= severity <= 10:
        machine.messages.append(message)
    else:
        raise Raised(50000, message, 16 if severity < 0 else severity, 1 if state < 0 else state)


def _wait(machine: Machine, command: s.Command) -> None:
    delay = _evaluate(machine, command.values[0], TIME)
    seconds = (
        delay and (delay.hour * 60 + delay.minute) * 60 + delay.second + delay.microsecond / 1e6
    )
    machine.connection.before_waiting()
    end = time.monotonic() + (seconds or 0)
    while (left := end - time.monotonic()) > 0:
        machine.connection.attempt.checkpoint()
        time.sleep(min(left, 0.05))


def _set_options(machine: Machine, command: s.Command) -> None:
    for option in command.names:
        setattr(machine.settings, option.lower(), command.verb == "SET ON")


def _transaction(machine: Machine, command: s.Command) -> None:
    name = next(iter(command.names), None)
    if name and name.startswith("@"):
        name = str(machine.variable(name).value)
    transactions = machine.transactions
    if command.verb == "COMMIT":
        transactions.commit()
    else:
        acts = {"BEGIN": transactions.begin, "SAVE": transactions.save}
        acts.get(command.verb, transactions.rollback)(name)


def _reseed(machine: Machine, command: s.Command) -> None:
    catalog, text = machine.catalog, _evaluate(machine, command.values[0], NVARCHAR)
    with machine.writing(""):
        name = parse_name(machine.scope(), text)
        table = name and catalog.find(name)
        if not isinstance(table, Table) or not table.identity or not table.identity.identity:
            raise SqlError(7997, f"'{text}' is not a table with an identity column.")
        value = _evaluate(machine, command.values[1], BIGINT) or 0
        # A table that never had a row starts at the new value, and any other after it.
        is_new = catalog.last_identity(table) is None
        catalog.reset_identity(table, value - table.identity.identity[1] * is_new)


def identity_insert(machine: Machine, statement: s.IdentityInsert) -> None:
    table, current = machine.catalog.table(statement.name), machine.settings.identity_insert
    if not table.identity:
        raise SqlError(8106, f"Table '{table}' does not have the identity property.")
    if statement.is_on and current != table.id:
        tables = (
            [*machine.catalog.temporary.values(), *machine.catalog.entries()] if current else []
        )
        if holder := next((other for other in tables if other.id == current), None):
            raise SqlError(8107, f"IDENTITY_INSERT is already ON for table '{holder}'.")
    if statement.is_on or current == table.id:
        machine.settings.identity_insert = table.id if statement.is_on else None


COMMANDS: dict[str, Callable[[Machine, s.Command], None]] = {
    "PRINT": _print,
    "THROW": _throw,
    "RAISERROR": _raiserror,
    "WAITFOR DELAY": _wait,
    "RESEED": _reseed,
    **dict.fromkeys(("SET ON", "SET OFF"), _set_options),
    **dict.fromkeys(("BEGIN", "SAVE", "COMMIT", "ROLLBACK"), _transaction),
    **dict.fromkeys(("OPEN", "FETCH", "CLOSE", "DEALLOCATE"), use_cursor),
}

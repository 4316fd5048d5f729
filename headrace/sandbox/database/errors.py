"""Errors as SQL Server words them, and refusals of what the sandbox can't run faithfully."""

import re

from headrace.errors import HeadraceError, Unsupported

REFUSED = 0
"""The number under which generated SQL reports a value that the sandbox refuses."""
_MISSING_OBJECT = (208, 2812, 3701, 4701)
_RAISED = re.compile(r"Invalid Input Error: <(\d+)>(.*)", re.DOTALL)


class Located(HeadraceError):
    """An error that learns its line from the first statement that it passes through."""

    def __init__(self, text: str, line: int | None = None) -> None:
        super().__init__(text)
        self.text, self.line = text, line
        self.procedure: str | None = None
        self.service: str | None = None
        self.database: str | None = None

    def locate(self, line: int, procedure: str | None = None) -> None:
        if self.line is None:
            self.line, self.procedure = line, procedure

    def place(self) -> list[str]:
        places = {"Procedure": self.procedure, "Line": self.line}
        return [f"{label} {value}" for label, value in places.items() if value]

    def way_out(self) -> str:
        table = f'[linkedServices."{self.service}"]' if self.service else "[linkedServices]"
        return (
            f"bind the linked service to a real server under {table} in headrace.toml "
            "(see docs/configuration.md)."
        )


class SqlError(Located):
    """What SQL Server would report too. TRY/CATCH catches it."""

    code = "SqlOperationFailed"

    def __init__(self, number: int, text: str, severity: int = 16, state: int = 1) -> None:
        super().__init__(text)
        self.number, self.severity, self.state = number, severity, state

    def __str__(self) -> str:
        said = f"{self.text} ({', '.join([f'Msg {self.number}', *self.place()])})"
        is_missing = self.database and self.number in _MISSING_OBJECT
        return f"{said} The database is {self.database}." if is_missing else said


class Refused(Located, Unsupported):
    """T-SQL that might mean something else here. Nothing in a script catches it."""

    def __str__(self) -> str:
        place = f" ({', '.join(self.place())})" if self.line else ""
        return (
            f"The sandbox database doesn't support {self.text}{place}. To run it, {self.way_out()}"
        )


class BadSyntax(Located):
    """A mistake, or grammar that the sandbox lacks. So nothing in a script catches it."""

    code = SqlError.code

    def __str__(self) -> str:
        return (
            f"{self.text}. ({', '.join(self.place())}) If SQL Server accepts this, the sandbox "
            f"database doesn't support it: {self.way_out()}"
        )


def name_taken(name: object) -> SqlError:
    return SqlError(2714, f"There is already an object named '{name}' in the database.")


def from_engine(error: Exception) -> Located:
    """What a DuckDB error means to someone who wrote T-SQL."""
    message = str(error).split("\n\nLINE ")[0]
    if raised := _RAISED.search(message):
        number = int(raised[1])
        return Refused(raised[2]) if number == REFUSED else SqlError(number, raised[2])
    if re.match("(IO|FATAL|Out of Memory) Error", message):
        return Located(f"The sandbox database failed: {message.splitlines()[0]}")
    if "Division by zero" in message:
        return SqlError(8134, "Divide by zero error encountered.")
    if "More than one row returned by a subquery" in message:
        return SqlError(
            512,
            "Subquery returned more than 1 value. This is not permitted when the subquery follows "
            "=, !=, <, <= , >, >= or when the subquery is used as an expression.",
        )
    if re.search("square root|logarithm|is undefined outside", message):
        return SqlError(3623, "An invalid floating point operation occurred.")
    if re.match("(Out of Range|Conversion) Error", message):
        return SqlError(8115, "Arithmetic overflow error converting expression.")
    return Refused(f"this statement, of which its engine says: {message.splitlines()[0]}")

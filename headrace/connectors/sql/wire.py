"""What a client library must do for a session."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from headrace.connectors.databases import TableName
from headrace.errors import HeadraceError

from .dialects.base import Dialect, Table


class SqlError(HeadraceError):
    """The server or its driver refused."""

    code = "SqlOperationFailed"

    def __init__(self, message: str, *, transient: bool = False, duplicate: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
        self.duplicate = duplicate
        """A row repeats a unique key."""


@dataclass(frozen=True, slots=True)
class Rows:
    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]


Outcome = Rows | int | str
"""A result set, a count of rows changed, or a message."""


class Wire(Protocol):
    """One connection. Every failure of the server or the driver is a `SqlError`."""

    dialect: Dialect

    def run(self, sql: str, values: Sequence[object] = ()) -> Generator[Outcome]:
        """Advancing discards what is unread of a result set."""

    def fetch(self, sql: str, *values: object) -> list[Sequence[Any]]:
        """Run one of Headrace's own statements, whose result is small, plain or absent."""

    def catalog(self, table: TableName) -> Table | None:
        """The table as the dialect finds it, or else as the driver does. None if it is missing."""

    def load(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        """Append rows to a table, whose name is quoted, by the fastest way that can roll back."""

    def begin(self) -> None: ...

    def commit(self) -> None:
        """Commit, and go back to committing each statement by itself."""

    def cancel(self) -> None:
        """Stop the running statement. Called from another thread."""

    def reset(self) -> bool:
        """Make the connection as good as new. False if that can't be done."""

    def close(self) -> None:
        """Roll back and disconnect. Never fails."""

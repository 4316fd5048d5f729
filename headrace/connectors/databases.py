"""The interface of every SQL database, real or sandboxed."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol, Self

from headrace.errors import HeadraceError
from headrace.values import Json

from .attempt import Attempt

if TYPE_CHECKING:
    import pyarrow as pa

Change = Literal["upsert", "upsertWithoutKeys", "update", "delete"]
"""What rows do to those with the same keys. Without keys, the table makes up a new row's own."""

Skip = Callable[["pa.RecordBatch", str], None]
"""Takes rows that were left out, and the reason."""


@dataclass(frozen=True, slots=True)
class TableName:
    """Unquoted. Without a schema, the database's default one is meant."""

    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass(frozen=True, slots=True)
class Definition:
    """A table, view, routine or synonym, as its database's catalog has it."""

    name: TableName
    in_default_schema: bool
    sql: str | None
    """Text that names whatever it reads or changes. None if that can't be seen."""


@dataclass(frozen=True, slots=True)
class SqlParameter:
    name: str
    """Without the `@`."""
    value: object
    """None, bool, int, float, Decimal, bytes or str. Dates and times come as ISO text."""
    type: str = "String"
    """ADF's name: String, Int32, Decimal, Datetime, Guid and so on."""
    direction: Literal["Input", "Output", "InputOutput"] = "Input"


@dataclass(slots=True)
class Results:
    """What a batch or procedure returned. The other fields are final once `sets` is drained."""

    sets: Iterator[pa.RecordBatchReader]
    """Statements run, and their errors are raised, as this advances. Advancing discards
    whatever is unread of the previous set."""
    records_affected: int = 0
    output_parameters: dict[str, Json] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)

    def finish(self) -> Self:
        """Run whatever is left, discarding its rows."""
        deque(self.sets, maxlen=0)
        return self


class Session(Protocol):
    """One connection, used by one thread at a time. Every failure is a `HeadraceError`."""

    transactional_ddl: bool
    """Whether a rollback undoes CREATE, DROP and TRUNCATE."""

    def execute(self, sql: str, parameters: Sequence[SqlParameter] = ()) -> Results:
        """Run the user's own SQL, which may hold many statements and `GO` lines."""

    def call(self, procedure: TableName, parameters: Sequence[SqlParameter] = ()) -> Results: ...

    def in_transaction(self) -> bool:
        """Whether the user's SQL has begun a transaction and not ended it."""

    def read(self, table: TableName) -> pa.RecordBatchReader: ...

    def columns(self, table: TableName) -> pa.Schema | None:
        """The table's columns, marked as `headrace.rows.columns` says; None if it is missing."""

    def primary_key(self, table: TableName) -> list[str]: ...

    def definitions(self, names: Collection[str]) -> list[Definition] | None:
        """The objects, of any schema, that have these lower-case names. None without a catalog."""

    def cascades(self, names: Collection[str]) -> list[Definition]:
        """For tables of these names, those whose rows a foreign key deletes with theirs."""

    def take_turn(self, table: TableName, task: str) -> None:
        """Wait for any other transaction with the same task, such as clearing the table.

        Neither could see the other's rows, so both sets would stay.
        """

    def create(self, table: TableName, columns: pa.Schema) -> None:
        """Create the table, and its schema if that is missing."""

    def insert(
        self, table: TableName, batches: Iterable[pa.RecordBatch], skip: Skip | None = None
    ) -> None:
        """Append rows. Batches hold some of the table's `columns`, with those names and types.

        Inside a transaction, `skip` takes each row that repeats a unique key.
        """

    def upsert(
        self,
        table: TableName,
        batches: Iterable[pa.RecordBatch],
        keys: Sequence[str],
        change: Change = "upsert",
    ) -> None:
        """Like `insert`, but a row whose keys are already there updates that row."""

    def quoted(self, table: TableName) -> str:
        """An existing table's name, as it stands in this database's SQL."""


LEFT_OPEN = (
    "The SQL began a transaction and didn't commit it, so its changes were rolled back. "
    "End it with COMMIT or ROLLBACK."
)


def require_committed(session: Session) -> None:
    """Call after the user's last statement: closing a session rolls back what it left open."""
    if session.in_transaction():
        raise HeadraceError(LEFT_OPEN, code="SqlOperationFailed")


class Database(Protocol):
    def locate(self) -> str:
        """Which database this is, for people to read. Holds no secret."""

    def session(self, attempt: Attempt) -> AbstractContextManager[Session]:
        """A session whose statements each commit by themselves."""

    def script_session(self, attempt: Attempt, sql: str) -> AbstractContextManager[Session]:
        """A session for running `sql`, which passes the point of no return as late as it can.

        It fails if the SQL leaves a transaction open.
        """

    def transaction(self, attempt: Attempt) -> AbstractContextManager[Session]:
        """A session that commits on a clean exit, after `attempt.point_of_no_return()`."""

    def close(self) -> None: ...

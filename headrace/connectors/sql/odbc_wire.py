"""Any server through pyodbc."""

import re
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyodbc

from headrace.connectors.databases import TableName

from . import odbc_catalog, odbc_values
from .dialects.base import Dialect, Table
from .dialects.mysql import MySql
from .dialects.oracle import Oracle
from .dialects.postgresql import PostgreSql
from .dialects.tsql import Tsql
from .types import type_of
from .wire import Outcome, SqlError

# The driver manager's pool would hand out connections with another session's state.
pyodbc.pooling = False
pyodbc.native_uuid = True

_DIALECTS: dict[str, type[Dialect]] = {
    "microsoft sql server": Tsql,
    "postgresql": PostgreSql,
    "mysql": MySql,
    "mariadb": MySql,
    "oracle": Oracle,
}
# Azure SQL's documented transient faults, then PostgreSQL's and MySQL's.
_TRANSIENT = re.compile(
    r"\((4221|10928|10929|40143|40197|40501|40540|40613|42108|42109|49918|49919|49920|1040)\)"
    r"|database system is starting up|too many clients"
)
# Standard SQL's state, then SQL Server's, MySQL's and Oracle's numbers.
_DUPLICATE = re.compile(r"^\[23505\]|\((2601|2627|1062)\) \(SQL|ORA-00001")
# Who passed the message on, and which call it came from.
_RELAYS = re.compile(
    r"\[(Microsoft|unixODBC|Driver Manager|SQL Server|MySQL|Oracle|Ora|(ODBC|ma-|mysqld-)[^\]]*"
    r"|\d[^\]]*MariaDB[^\]]*)\]|^(ERROR|NOTICE): "
)
_CODES = re.compile(
    r"(^|(?<=; ))\[\w{5}\] (ERROR: )?| \(SQL[A-Z]\w+\)|;\sError while \w+ [\w ]+ \(\d+\)"
)
_RESET_CONNECTION = 1246
_ROWS_PER_ROUND = 5_000


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except pyodbc.Error as error:
        told = max(map(str, error.args), key=len)
        message = " ".join(_CODES.sub("", _RELAYS.sub("", told)).split())
        duplicate = isinstance(error, pyodbc.IntegrityError) and bool(_DUPLICATE.search(told))
        transient = bool(_TRANSIENT.search(message))
        raise SqlError(message, transient=transient, duplicate=duplicate) from None


class OdbcWire:
    def __init__(
        self,
        connection_string: str,
        *,
        timeout: int,
        dialect: Dialect | None = None,
        attributes: Mapping[int, bytes] | None = None,
    ) -> None:
        with _translated():
            self._connection = pyodbc.connect(
                connection_string, autocommit=True, timeout=timeout, attrs_before=attributes or {}
            )
            self.dialect = dialect or self._detect()
            odbc_values.configure(self._connection, self.dialect)
            self._cursor = self._connection.cursor()
        self._busy = False
        # A driver crashes if its handles are freed while another thread is still cancelling.
        self._closing = threading.Lock()
        for statement in self.dialect.setup:
            self.fetch(statement)

    def _detect(self) -> Dialect:
        product = self._connection.getinfo(pyodbc.SQL_DBMS_NAME).lower()
        dialect = _DIALECTS.get(product, Dialect)()
        quote = self._connection.getinfo(pyodbc.SQL_IDENTIFIER_QUOTE_CHAR).strip()
        if product not in _DIALECTS and quote:
            dialect.quotes = quote * 2
        return dialect

    def run(self, sql: str, values: Sequence[object] = ()) -> Generator[Outcome]:
        self._busy = True
        with _translated():
            cursor = self._cursor.execute(sql, self._uncut(values))
            while True:
                yield from (_RELAYS.sub("", message) for _, message in cursor.messages or ())
                if cursor.description:
                    yield odbc_values.rows(cursor, self._chunks(), self.dialect)
                    self._connection.clear_output_converters()
                elif cursor.rowcount > 0:
                    yield cursor.rowcount
                # An error that follows a result shows only here.
                if not cursor.nextset():
                    break
        self._busy = False

    def _chunks(self) -> Iterator[list[Sequence[Any]]]:
        """Columns of values. The first chunk tells how many rows fit in a few megabytes."""
        count = 1000
        with _translated():
            while rows := self._cursor.fetchmany(count):
                yield list(zip(*rows, strict=True))
                count = odbc_values.rows_per_chunk(rows)

    def fetch(self, sql: str, *values: object) -> list[Sequence[Any]]:
        with _translated():
            cursor = self._cursor.execute(sql, *values)
            rows: list[Sequence[Any]] = [*cursor.fetchall()] if cursor.description else []
            self._drain()
        return rows

    def _uncut(self, values: Sequence[object]) -> list[object]:
        """PostgreSQL's driver would end a text at its first NUL."""
        texts = (value for value in values if isinstance(value, str))
        if isinstance(self.dialect, PostgreSql) and any("\0" in text for text in texts):
            raise SqlError("A text holds a NUL character (0x00), which PostgreSQL can't store.")
        return list(values)

    def _drain(self) -> None:
        deque(iter(self._cursor.nextset, False), maxlen=0)

    def catalog(self, table: TableName) -> Table | None:
        if self.dialect.has_catalog:
            return self.dialect.find(self.fetch, table)
        with _translated():
            return odbc_catalog.find(self._cursor, table)

    def load(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        dialect = self.dialect
        row = f"({', '.join(dialect.markers.get(type_of(column), '?') for column in schema)})"
        insert = f"INSERT INTO {table} ({dialect.names(schema.names)}) {dialect.overriding} VALUES "
        together = min(1000, dialect.values_per_insert // len(schema))
        with _translated(), ExitStack() as afterwards:
            afterwards.callback(self._cursor.setinputsizes, None)
            for batch in batches:
                for part in odbc_values.slices(batch, together or _ROWS_PER_ROUND):
                    rows = odbc_values.bound_rows(part, dialect)
                    sizes = odbc_values.input_sizes(part, dialect)
                    if together:
                        self._cursor.setinputsizes(sizes * len(rows))
                        values = [value for each in rows for value in each]
                        self._cursor.execute(
                            insert + ", ".join([row] * len(rows)), self._uncut(values)
                        )
                    else:
                        self._cursor.setinputsizes(sizes)
                        self._cursor.fast_executemany = isinstance(dialect, Tsql)
                        self._cursor.executemany(insert + row, rows)
                    self._drain()

    def begin(self) -> None:
        with _translated():
            self._connection.autocommit = False

    def commit(self) -> None:
        with _translated():
            self._connection.commit()
            self._connection.autocommit = True

    def cancel(self) -> None:
        with self._closing, suppress(pyodbc.Error):
            self._cursor.cancel()

    def reset(self) -> bool:
        if self._busy:
            return False
        if isinstance(self.dialect, Tsql):
            return self._reset_sql_server()
        for statement in self.dialect.reset or ():
            self.fetch(statement)
        return self.dialect.reset is not None

    def _reset_sql_server(self) -> bool:
        """Only the driver can ask for a reset, and not all pass it on: a marker shows if it did."""
        self.fetch("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCK_TIMEOUT 86399999")
        with _translated():
            self._connection.set_attr(_RESET_CONNECTION, 1)
        return bool(self.fetch("SELECT @@LOCK_TIMEOUT")[0][0] != 86399999)

    def close(self) -> None:
        if self._busy:
            self.cancel()
        with self._closing, suppress(pyodbc.Error):
            self._connection.close()

"""PostgreSQL through psycopg, whose COPY is several times faster than any ODBC path."""

import re
import selectors
import socket
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
import pyarrow as pa
from psycopg import generators, pq
from psycopg.types.string import TextLoader

from headrace.connectors.databases import TableName

from . import postgresql_text, text
from .dialects.base import Dialect, Table
from .dialects.postgresql import PostgreSql
from .options import Options
from .wire import Outcome, SqlError

CANCEL_SECONDS = 3.0
# A server that has vanished is noticed in two minutes, not in the system's two hours.
_KEEPALIVE = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
_CHUNK_BYTES = 4 * 1024 * 1024
_CHUNK_ROWS = 10_000
_QUERY = re.compile(r"(?i)[\s(]*(SELECT|WITH|TABLE|VALUES)\b")
_TRANSIENT = re.compile(
    "the database system is (starting up|in recovery|not yet accepting)"
    "|too many clients|remaining connection slots|too many connections"
)
_CHANGES = ("INSERT", "UPDATE", "DELETE", "MERGE")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        told = error.diag
        place = told.context if (told.context or "").startswith("COPY") else None
        parts = (told.message_primary or str(error), told.message_detail, told.message_hint, place)
        message = " ".join(" ".join(part.split()).rstrip(".") + "." for part in parts if part)
        transient, duplicate = bool(_TRANSIENT.search(message)), error.sqlstate == "23505"
        raise SqlError(message, transient=transient, duplicate=duplicate) from None


class PsycopgWire:
    dialect: Dialect = PostgreSql(marker="${n}")

    def __init__(self, options: Options) -> None:
        self._notices: deque[str] = deque()
        self._closing = threading.Lock()
        settings: dict[str, Any] = {**_KEEPALIVE, **options, "client_encoding": "UTF8"}
        with _translated():
            self._connection = psycopg.connect(
                autocommit=True,
                prepare_threshold=None,
                cursor_factory=psycopg.RawCursor,
                **settings,
            )
        # Values arrive as the server's own text, as they do from COPY, so one reader serves both.
        for known in psycopg.postgres.types:
            self._connection.adapters.register_loader(known.oid, TextLoader)
            self._connection.adapters.register_loader(known.array_oid, TextLoader)
        notices = self._notices
        self._connection.add_notice_handler(lambda told: notices.append(told.message_primary or ""))
        for statement in self.dialect.setup:
            self.fetch(statement)

    def run(self, sql: str, values: Sequence[object] = ()) -> Generator[Outcome]:
        self._notices.clear()
        masked = text.mask(sql, self.dialect.lexer)
        with _translated():
            if not _QUERY.match(masked) or text.has_word(masked, "into|insert|update|delete|merge"):
                yield from self._execute(self._connection.cursor(), sql, values)
            elif values:
                # COPY takes no parameters; a cursor on the server streams too.
                cursor = psycopg.RawServerCursor(self._connection, "headrace", withhold=True)
                yield from self._execute(cursor, sql, values)
            else:
                yield from self._copy_out(sql)
        yield from list(self._notices)

    def _execute(
        self, cursor: psycopg.Cursor[Any], sql: str, values: Sequence[object]
    ) -> Iterator[Outcome]:
        with cursor:
            cursor.execute(sql.encode(), values or None)
            if (cursor.statusmessage or "").startswith(_CHANGES):
                yield cursor.rowcount
            if cursor.pgresult and cursor.description:
                yield postgresql_text.rows(cursor.pgresult, _fetched(cursor))

    def _copy_out(self, query: str) -> Iterator[Outcome]:
        link = self._connection.pgconn
        link.send_prepare(b"", query.encode())
        self._result()
        link.send_describe_prepared(b"")
        if not (description := self._result()).nfields:
            self._connection.execute(query.encode())
            return
        link.send_query(f"COPY ({query}\n) TO STDOUT (FORMAT csv)".encode())
        self._result()
        chunks = self._copied_chunks()
        width = description.nfields
        yield postgresql_text.rows(description, (postgresql_text.split(c, width) for c in chunks))
        deque(chunks, maxlen=0)

    def _result(self) -> pq.abc.PGresult:
        """libpq's blocking calls may keep every other thread from running, even one to cancel."""
        link = self._connection.pgconn
        results = self._connection.wait(generators.execute(link))
        return [_checked(result) for result in results][-1]

    def _copied_chunks(self) -> Iterator[bytearray]:
        """Whole rows. This calls libpq directly: psycopg's own loop costs more than the server."""
        link, chunk = self._connection.pgconn, bytearray(postgresql_text.LEAD)
        next_row = link.get_copy_data
        with _translated(), selectors.DefaultSelector() as selector:
            selector.register(link.socket, selectors.EVENT_READ)
            while True:
                size, row = next_row(1)
                if size > 0:
                    chunk += row
                elif size < 0:
                    break
                elif len(chunk) >= _CHUNK_BYTES:
                    yield chunk
                    chunk = bytearray(postgresql_text.LEAD)
                else:
                    selector.select()
                    link.consume_input()
            self._result()
        if len(chunk) > len(postgresql_text.LEAD):
            yield chunk

    def fetch(self, sql: str, *values: object) -> list[Sequence[Any]]:
        with _translated():
            cursor = self._connection.execute(_numbered(sql, values), values or None)
            return list(cursor.fetchall()) if cursor.description else []

    def catalog(self, table: TableName) -> Table | None:
        return self.dialect.find(self.fetch, table)

    def load(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        sql = f"COPY {table} ({self.dialect.names(schema.names)}) FROM STDIN"
        with _translated(), self._connection.cursor().copy(sql.encode()) as copy:
            for batch in batches:
                copy.write(postgresql_text.encode(batch))
                self._flush()

    def _flush(self) -> None:
        """Otherwise libpq buffers, without limit, whatever a slower server hasn't taken yet."""
        link = self._connection.pgconn
        with selectors.DefaultSelector() as selector:
            selector.register(link.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            while link.flush():
                selector.select()
                link.consume_input()

    def begin(self) -> None:
        self.fetch("BEGIN")

    def commit(self) -> None:
        if self._connection.pgconn.transaction_status != pq.TransactionStatus.INTRANS:
            self.fetch("ROLLBACK")
            raise SqlError("A statement failed or ended the transaction before it could commit.")
        self.fetch("COMMIT")

    def cancel(self) -> None:
        with self._closing, suppress(psycopg.Error, OSError):
            try:
                self._connection.cancel_safe(timeout=CANCEL_SECONDS)
            except psycopg.OperationalError:
                # The server doesn't answer, so only hanging up ends the wait for it.
                with socket.socket(fileno=socket.dup(self._connection.fileno())) as link:
                    link.shutdown(socket.SHUT_RDWR)

    def reset(self) -> bool:
        if self._connection.pgconn.transaction_status != pq.TransactionStatus.IDLE:
            return False
        for statement in self.dialect.reset or ():
            self.fetch(statement)
        return True

    def close(self) -> None:
        if self._connection.pgconn.transaction_status == pq.TransactionStatus.ACTIVE:
            self.cancel()
        with self._closing:
            self._connection.close()


def _numbered(sql: str, values: Sequence[object]) -> bytes:
    """`sql` with `$1`, `$2` and so on for its `?` markers."""
    marks = [found.start() for found in re.finditer(r"\?", text.mask(sql, text.POSTGRESQL))]
    for number, position in reversed(list(enumerate(marks[: len(values)], 1))):
        sql = f"{sql[:position]}${number}{sql[position + 1 :]}"
    return sql.encode()


def _checked(result: pq.abc.PGresult) -> pq.abc.PGresult:
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise psycopg.errors.error_from_result(result)
    return result


def _fetched(cursor: psycopg.Cursor[Any]) -> Iterator[list[pa.Array]]:
    with _translated():
        while rows := cursor.fetchmany(_CHUNK_ROWS):
            yield [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]

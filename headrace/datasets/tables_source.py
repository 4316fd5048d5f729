"""Rows from a table, a query or a stored procedure."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import cast

import pyarrow as pa

from headrace.connectors.databases import Results, Session, TableName, require_committed
from headrace.connectors.sql import text
from headrace.connectors.sql.dependencies import bracketed
from headrace.connectors.sql.parameters import procedure_parameters
from headrace.connectors.sql.session import SqlSession
from headrace.connectors.sql.time_limit import TimeLimit
from headrace.definitions.shapes import read
from headrace.errors import HeadraceError
from headrace.rows.threads import interleaved, workers_for

from .base import Part, Use
from .tables_joining import joined, up_to_rows
from .tables_precopy import OPEN_SOURCES, Spool
from .tables_settings import SourceSettings, missing, table_of


@contextmanager
def open_source(use: Use) -> Iterator[Iterator[Part]]:
    with ExitStack() as stack:
        source = _Source(use, read(SourceSettings, use.options, use.where), stack)
        OPEN_SOURCES[use.attempt] = source
        stack.callback(OPEN_SOURCES.pop, use.attempt, None)
        yield source.parts()
        source.finish()


def source_sql(use: Use) -> str:
    """A source's query, or the name of its table or procedure."""
    return _Source(use, read(SourceSettings, use.options, use.where), ExitStack()).sql


class _Source:
    def __init__(self, use: Use, settings: SourceSettings, stack: ExitStack) -> None:
        self._use, self._settings, self._stack = use, settings, stack
        self.database = use.link.database()
        self._procedure = (settings.sql_reader_stored_procedure_name or "").strip()
        written = settings.sql_reader_query or settings.oracle_reader_query or settings.query or ""
        self._query = "" if self._procedure else written.strip()
        self._table = None if self._procedure or self._query else table_of(use)
        self._has_effects = not (self._table or text.only_reads(self._query))
        self._limit = TimeLimit(use.attempt, settings.query_timeout, "queryTimeout")
        self._results: Results | None = None
        self._own_session: Session | None = None
        self.sql = bracketed(self._table) if self._table else self._query or self._procedure
        if self._procedure:  # It may be given a table's name.
            given = settings.stored_procedure_parameters.values()
            self.sql = " ".join([self.sql, *(str(argument.value) for argument in given)])
        self.read: Callable[[], pa.RecordBatchReader] = self._streamed

    def parts(self) -> Iterator[Part]:
        """Nothing runs until the sink asks for rows, which is after its pre-copy script."""
        yield Part(str(self._table or self._name()), self.read())

    def spool(self, session: Session) -> Spool:
        """All the rows, read on a session that has other work to do afterwards."""
        batches = self._batches(session, iter(self._slices(session, readers=1)))
        try:
            return self._spooled(joined(list(up_to_rows(batches)), batches))
        finally:
            self._results = None

    def read_ahead(self) -> None:
        with ExitStack() as sessions:
            self.read = self._spooled(self._streamed(sessions)).rows

    def finish(self) -> None:
        """A reader may stop early, but the statements after the first result must still run."""
        if self._results and not text.is_one_query(self._query):
            with self._limit.counting():
                self._finish(self._results)

    def _finish(self, results: Results) -> None:
        self._results = None
        results.finish()
        if self._own_session:
            require_committed(self._own_session)

    def _name(self) -> TableName | str:
        try:
            return table_of(self._use)
        except HeadraceError:
            return self._use.dataset.name

    def _streamed(self, stack: ExitStack | None = None) -> pa.RecordBatchReader:
        stack = stack or self._stack
        sessions = [self._session(stack)]
        with self._limit.counting():
            slices = self._slices(sessions[0], readers := self._readers())
        if self._has_effects:
            self._limit.point_of_no_return()
            self._own_session = sessions[0]
        sessions += [self._session(stack) for _ in range(1, min(readers, len(slices)))]
        if len(sessions) > 1:
            cast(SqlSession, sessions[0]).share_snapshot(cast(list[SqlSession], sessions[1:]))
            self._use.count(usedParallelCopies=len(sessions))
        waiting = iter(slices)
        streams = [self._batches(session, waiting) for session in sessions]
        if len(slices) == 1:
            schema = next(streams[0]).schema
            return pa.RecordBatchReader.from_batches(schema, streams[0])
        heads = list(interleaved(list(map(up_to_rows, streams)), self._limit.expire))
        rest = stack.enter_context(closing(interleaved(streams, self._limit.expire)))
        return joined(heads, rest)

    def _readers(self) -> int:
        """Only one session can give what the stricter isolation levels promise."""
        settings = self._settings
        if self._has_effects or not settings.isolation_level.startswith("Read"):
            return 1
        return workers_for(True, self._use.parallel_copies, settings.max_concurrent_connections)

    def _session(self, stack: ExitStack) -> Session:
        session = stack.enter_context(self.database.session(self._limit))
        if (level := self._settings.isolation_level) != "ReadCommitted":
            spelled = re.sub(r"(?<=.)(?=[A-Z])", " ", level).upper()
            session.execute(f"SET TRANSACTION ISOLATION LEVEL {spelled}").finish()
        return session

    def _slices(self, session: Session, readers: int) -> list[str]:
        """Queries, or for a table the clauses that follow its name."""
        if self._table and session.columns(self._table) is None:
            raise missing(self._table, self.database)
        if self._procedure or (
            self._settings.partition_option == "None" and "?" not in self._query
        ):
            return [self._query]
        from .tables_partitions import Slicer

        slicer = Slicer(self._use, self._settings, session, readers)
        return slicer.clauses(self._table) if self._table else slicer.queries(self._query)

    def _batches(self, session: Session, slices: Iterator[str]) -> Iterator[pa.RecordBatch]:
        """Each slice starts with an empty batch, which tells its columns.

        As in ADO.NET, the timeout is on each wait for rows, not on the whole copy.
        """
        for each in slices:
            with self._limit.counting():
                rows = self._rows(session, each)
            yield pa.RecordBatch.from_arrays(
                [pa.nulls(0, column.type) for column in rows.schema], schema=rows.schema
            )
            while True:
                with self._limit.counting():
                    batch = next(rows, None)
                if batch is None:
                    break
                yield batch

    def _spooled(self, rows: pa.RecordBatchReader) -> Spool:
        file, count = self._stack.enter_context(tempfile.TemporaryFile()), 0  # noqa: SIM115
        with pa.ipc.new_stream(file, rows.schema) as writer:
            for batch in rows:
                writer.write_batch(batch)
                count += len(batch)
        return Spool(file, count)

    def _rows(self, session: Session, piece: str) -> pa.RecordBatchReader:
        if self._table and piece:
            return cast(SqlSession, session).read(self._table, piece)
        if self._table:
            return session.read(self._table)
        if self._procedure:
            parameters = procedure_parameters(self._settings.stored_procedure_parameters)
            results = session.call(text.parse_name(self._procedure), parameters)
        else:
            results = session.execute(piece)
        if (first := next(results.sets, None)) is None:
            what = f"The procedure '{self._procedure}'" if self._procedure else "The query"
            raise HeadraceError(
                f"{what} ran, but returned no result set. End it with a SELECT, "
                "or run it in a Script or stored procedure activity."
            )
        self._results = results

        def batches() -> Iterator[pa.RecordBatch]:
            yield from first
            # An error after the rows must surface before the sink commits them.
            self._finish(results)

        return pa.RecordBatchReader.from_batches(first.schema, batches())

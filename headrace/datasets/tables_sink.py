"""Rows into a table or a writer procedure, in one transaction with the pre-copy script."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from headrace.connectors.databases import Session, SqlParameter, TableName
from headrace.connectors.fitting import fitted_values
from headrace.connectors.sql import text
from headrace.connectors.sql.dialects.base import variable
from headrace.connectors.sql.dialects.tsql import Tsql
from headrace.connectors.sql.parameters import procedure_parameters
from headrace.definitions.shapes import read
from headrace.errors import HeadraceError, suggest
from headrace.rows.convert import is_plain_text
from headrace.rows.json_rows import ENCODER, to_objects
from headrace.rows.names import find_column

from .base import Part, Sink, Use
from .groups import in_groups, merged
from .tables_precopy import OPEN_SOURCES, shares_session, take_baseline
from .tables_settings import SinkSettings, missing, table_of


@contextmanager
def open_sink(use: Use) -> Iterator[Sink]:
    settings, database = read(SinkSettings, use.options, use.where), use.link.database()
    kind = ProcedureSink if settings.sql_writer_stored_procedure_name else TableSink
    target, source = kind.target_of(use, settings), OPEN_SOURCES.get(use.attempt)
    baseline = None
    if source and (script := (settings.pre_copy_script or "").strip()):
        baseline = take_baseline(source, database, target, script, use.attempt)
    with database.transaction(use.attempt) as session:
        if source and shares_session(source, database):
            # A second session would wait for ever on this one's locks.
            checked = baseline.checked if baseline else lambda spool: spool
            source.read = lambda: checked(source.spool(session)).rows()
        sink = kind(use, settings, session)
        sink.prepare()
        yield sink
    use.attempt.delivered(f"{target} in {database.locate()}")


class TableSink:
    columns: pa.Schema | None = None

    def __init__(self, use: Use, settings: SinkSettings, session: Session) -> None:
        self._use, self._settings, self.session = use, settings, session
        self.target = self.target_of(use, settings)

    @staticmethod
    def target_of(use: Use, settings: SinkSettings) -> TableName:
        if settings.write_behavior == "storedProcedure":
            raise HeadraceError("The sink writes by a procedure. Set sqlWriterStoredProcedureName.")
        return table_of(use)

    def prepare(self) -> None:
        if script := (self._settings.pre_copy_script or "").strip():
            self.session.take_turn(self.target, script)
            try:
                self._run(script)
            except HeadraceError as error:
                self._use.attempt.checkpoint()
                message = f"The pre-copy script failed: {error}"
                raise HeadraceError(message, code=error.code) from None
        self.columns = self._demanded()

    def _demanded(self) -> pa.Schema | None:
        columns = self.session.columns(self.target)
        if columns is None and self._settings.table_option != "autoCreate":
            fix = 'Create it, or set the sink\'s tableOption to "autoCreate".'
            raise missing(self.target, self._use.link.database(), fix)
        return columns

    def write(self, parts: Iterable[Part]) -> None:
        # The first part may need this session to read its rows, so it is opened before any write.
        if found := merged(parts):
            first, batches = found
            self._write(first.rows.schema, batches)

    def _write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        if self.columns is None:
            if not schema.names:
                return
            self.session.create(self.target, _creatable(schema))
            created = self.session.columns(self.target)
            batches = (_fitted(batch, created) for batch in batches)
        if self._settings.write_behavior == "upsert" or self._settings.write_method == "Upsert":
            self.session.upsert(self.target, batches, self._keys(schema.names))
        else:
            self.session.insert(self.target, batches, self._skip if self._use.skip_row else None)

    def _skip(self, rows: pa.RecordBatch, reason: str) -> None:
        assert self._use.skip_row
        for row in to_objects(rows):
            self._use.skip_row(ENCODER.encode(row).decode(), reason)

    def _keys(self, columns: Sequence[str]) -> list[str]:
        upsert = self._settings.upsert_settings
        wanted = (upsert and upsert.keys) or self.session.primary_key(self.target)
        if not wanted:
            raise HeadraceError(
                f"An upsert needs keys, and the table '{self.target}' has no primary key. "
                "List them in upsertSettings.keys."
            )
        keys = []
        for key in wanted:
            if (known := find_column(text.unbracket(key), columns, "the rows")) is None:
                raise HeadraceError(
                    f"The upsert key '{key}' isn't a copied column.{suggest(key, columns)}"
                )
            keys.append(known)
        return keys

    def _run(self, sql: str, parameters: Sequence[SqlParameter] = ()) -> None:
        self.session.execute(sql, parameters).finish()


class ProcedureSink(TableSink):
    """Rows reach the table-valued parameter by way of a temporary table, loaded in bulk."""

    _STAGE = TableName(None, "#headrace_rows")

    @staticmethod
    def target_of(use: Use, settings: SinkSettings) -> TableName:
        return text.parse_name(settings.sql_writer_stored_procedure_name or "")

    def _demanded(self) -> pa.Schema | None:
        if not self._settings.sql_writer_table_type:
            raise HeadraceError("A writer procedure needs its sqlWriterTableType.")
        self._declare = "DECLARE @headrace_rows " + Tsql().qualify(
            text.parse_name(self._settings.sql_writer_table_type)
        )
        sets = self.session.execute(f"{self._declare}; SELECT * FROM @headrace_rows").sets
        (columns,) = [rows.schema for rows in sets]
        return columns

    def _write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        settings, stage, tsql = self._settings, self._STAGE.name, Tsql()
        parameters = procedure_parameters(settings.stored_procedure_parameters)
        # ADF's older definitions name the parameter after the dataset's table.
        name = settings.stored_procedure_table_type_parameter_name or table_of(self._use).name
        arguments = [f"{variable(SqlParameter(name.removeprefix('@'), None))} = @headrace_rows"]
        arguments += [f"{variable(given)} = {variable(given)}" for given in parameters]
        listed = tsql.names(schema.names)
        call = (
            f"{self._declare}; INSERT INTO @headrace_rows ({listed}) SELECT {listed} FROM {stage}; "
            f"DELETE FROM {stage}; EXEC {tsql.qualify(self.target)} {', '.join(arguments)}"
        )
        self.session.create(self._STAGE, _creatable(schema))
        for rows in in_groups(batches, settings.write_batch_size):
            self.session.insert(self._STAGE, rows)
            self._run(call, parameters)


def _creatable(schema: pa.Schema) -> pa.Schema:
    seen: set[str] = set()
    for position, name in enumerate(schema.names, 1):
        if not name.strip() or name.casefold() in seen:
            fault = f"repeats the name '{name}'" if name.strip() else "has no name"
            raise HeadraceError(
                f"Column {position} {fault}, so no table can be created. "
                "Name it in the query or in a mapping."
            )
        seen.add(name.casefold())
    return schema


def _fitted(batch: pa.RecordBatch, table: pa.Schema) -> pa.RecordBatch:
    """In the types of a table that was created for it, where the server lacks the batch's own."""
    for index, column in enumerate(batch.schema):
        target = table.field(column.name) if column.name in table.names else column
        if not (is_plain_text(target) and column.type == target.type):
            batch = batch.set_column(index, target, fitted_values(batch[index], column, target))
    return batch

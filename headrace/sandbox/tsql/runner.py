"""A session's `execute` and `call`: parameters in, result sets out."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import chain, islice

import pyarrow as pa

from headrace.connectors.databases import Results, SqlParameter, TableName
from headrace.rows.json_rows import to_values
from headrace.sandbox.database import types
from headrace.sandbox.database.catalog import Catalog
from headrace.sandbox.database.conversions import convert, in_range
from headrace.sandbox.database.errors import Located, Refused, SqlError
from headrace.sandbox.database.fragments import literal
from headrace.sandbox.database.transactions import Transactions
from headrace.sandbox.database.types import SqlType

from . import syntax as s
from .cursor import Cursor
from .interpreter import Aborted, Interpreter
from .lexer import batches
from .machine import Frame, ResultSet
from .parse_queries import column
from .parser import BatchParser
from .scope import Relation, Variable, Variables
from .sources import named_relation

_PARAMETER_TYPES = {
    "boolean": types.BIT,
    "byte": SqlType("tinyint"),
    "int16": SqlType("smallint"),
    "int32": types.INT,
    "int64": types.BIGINT,
    "single": SqlType("real"),
    "double": types.FLOAT,
    "decimal": SqlType("decimal", 38, 10),
    "date": types.DATE,
    "datetime": types.DATETIME2,
    "datetimeoffset": types.DATETIMEOFFSET,
    "timespan": types.TIME,
    "guid": types.GUID,
    "byte[]": types.VARBINARY,
}
_PYTHON_TYPES = {bool: types.BIT, int: types.BIGINT, float: types.FLOAT, bytes: types.VARBINARY}


class Runner:
    def __init__(self, catalog: Catalog, transactions: Transactions) -> None:
        self._machine = Interpreter(catalog, transactions)
        self._connection = catalog.connection
        self._finished = Frame({})

    def execute(self, sql: str, parameters: Sequence[SqlParameter]) -> Results:
        def parsed() -> Iterator[tuple[s.Batch, bool]]:
            found = [tokens for tokens in batches(sql) if tokens]
            for tokens in found:
                cursor = Cursor(tokens, sql, self._connection.name)
                yield BatchParser(cursor).batch(), tokens is found[-1]

        return self._results(parsed(), parameters)

    def call(self, procedure: TableName, parameters: Sequence[SqlParameter]) -> Results:
        arguments = [
            s.Argument(f"@{p.name}", column(f"@{p.name}"), p.direction != "Input")
            for p in parameters
        ]
        batch = s.Batch(s.Block([s.Execute(procedure, arguments)]), ())
        return self._results([(batch, True)], parameters)

    def view(self, name: TableName) -> Relation:
        with _bounded():
            return named_relation(self._machine.scope(), name)

    def _results(
        self, parsed: Iterable[tuple[s.Batch, bool]], parameters: Sequence[SqlParameter]
    ) -> Results:
        def sets() -> Iterator[pa.RecordBatchReader]:
            machine = self._machine
            machine.messages, machine.records_affected = results.messages, 0
            with _bounded():
                variables = {f"@{p.name.lower()}": self._variable(p) for p in parameters}
                positions = {f"@?{n}": held for n, held in enumerate(variables.values(), 1)}
                for batch, is_last in parsed:
                    output = self._run(batch, {**variables, **positions}, is_last)
                    results.records_affected = machine.records_affected
                    for item in output:
                        if isinstance(item, SqlError):
                            raise item
                        yield from self._reader(item, batch.body.statements[-1].line)
            for parameter in parameters:
                if parameter.direction != "Input":
                    held = variables[f"@{parameter.name.lower()}"]
                    value = pa.array([held.value], held.type.field("").type)
                    results.output_parameters[parameter.name] = to_values(value)[0]

        results = Results(sets())
        return results

    def _run(
        self, batch: s.Batch, variables: Variables, is_last: bool
    ) -> list[ResultSet | SqlError]:
        """A batch runs to its end before its rows are read, so no reader holds up a writer."""
        machine = self._machine
        machine.drop_tables(self._finished)
        self._finished, machine.output = Frame(variables), []
        statements = batch.body.statements
        machine.last_statement = statements[-1] if is_last and statements else None
        try:
            with suppress(Aborted):
                machine.run_frame(self._finished, batch)
        except Located:
            if errors := [item for item in machine.output if isinstance(item, SqlError)]:
                raise errors[0] from None
            raise
        if machine.transactions.doomed and machine.transactions.depth:
            machine.transactions.rollback()
            text = "Uncommittable transaction is detected at the end of the batch, and rolled back."
            machine.output.append(SqlError(3998, text))
        return machine.output

    def _reader(self, result: ResultSet, last_line: int) -> Iterator[pa.RecordBatchReader]:
        schema = result.relation.schema()

        def located() -> Iterator[pa.RecordBatch]:
            try:
                yield from self._connection.reader(result.relation.visible(), schema)
            except Located as error:
                error.locate(last_line)
                raise

        if result.rows is not None:
            yield pa.Table.from_arrays(result.rows.columns, schema=schema).to_reader()
            return
        rest = located()
        first = list(islice(rest, 1))
        yield pa.RecordBatchReader.from_batches(schema, chain(first, rest))
        deque(rest, maxlen=0)  # An unread row may still fail.

    def _variable(self, parameter: SqlParameter) -> Variable:
        value, kind = parameter.value, _PARAMETER_TYPES.get(parameter.type.lower(), types.NVARCHAR)
        given = literal(value, _PYTHON_TYPES.get(type(value), types.NVARCHAR))
        if value is None or (isinstance(value, str) and kind == types.NVARCHAR):
            return Variable(kind, value)
        if kind.is_decimal and isinstance(value, Decimal) and parameter.direction == "Input":
            whole, _, fraction = f"{value:f}".lstrip("-0").partition(".")
            scale = min(len(fraction), max(38 - len(whole), 0))
            kind = SqlType("decimal", min(max(len(whole) + scale, 1), 38), scale)
        return Variable(kind, self._machine.scope().evaluate(convert(in_range(given), kind)))


@contextmanager
def _bounded() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Refused("statements or expressions nested this deeply") from None

"""Whole queries for a plan's streams, and the temporary tables that they read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, cast

from ..expressions.tree import Expr, Reference, walk
from ..plan import nodes
from ..plan.fields import fields_in
from ..plan.needs import inputs_of, needs, upstream
from ..plan.stream import Arrival, Stream
from ..syntax import FlowError
from . import constants
from .expressions import identifier
from .relations import Writer, listed

Execute = Callable[[str], list[tuple[Any, ...]]]
Relation = Callable[[str, list[int]], str]
"""Given a source and the positions of the columns needed, names a relation of just those."""
_DEEPEST = 400
"""DuckDB refuses a query that nests 1,000 deep, so a longer chain of nodes goes in parts."""
_SHARES = 4096
_COLLECTED_BYTES = 32_000_000


class Queries:
    """Writes SQL for one session. Whatever a query reads is stored before it is handed out."""

    def __init__(self, execute: Execute, relation: Relation) -> None:
        self._execute, self._relation = execute, relation
        self._writer = Writer(self._fetched, self._counter)
        self._sequences: dict[tuple[str, str], str] = {}
        self._tables: dict[nodes.Node, str] = {}
        self._numbers = count(1)
        self._variables: set[str] = set()
        self._needs: dict[nodes.Node, set[str]] = {}

    def expect(self, streams: Sequence[Stream]) -> None:
        """Promises that only these will be asked for, so that tables hold only what they need."""
        self._needs = needs(streams)

    def select(
        self,
        stream: Stream,
        *,
        ordered: bool = False,
        limit: int | None = None,
        tag: bool = False,
        errors: bool = False,
    ) -> str:
        """The stream's columns, then if asked each row's tag, then the assertions it failed."""
        self._prepare(stream.node)
        shown = [(column.name, column.value) for column in stream.columns]
        shown += [("#tag", stream.marks.action)] if tag else []
        shown += [("#errors", stream.marks.report)] if errors else []
        sorts = stream.arrival is Arrival.TO_SORT or (ordered and stream.arrival is Arrival.LOOSE)
        order = stream.order if sorts else ()
        wanted = fields_in([*(value for _, value in shown), *(key.value for key in order)])
        values = listed(f"{self._writer.value(v)} AS {identifier(n or '_')}" for n, v in shown)
        # Qualified, so that no column's name can be taken for one of these fields.
        keys = tuple(replace(key, value=_in_result(key.value)) for key in order)
        query = f"SELECT {values} FROM ({self._query(stream.node, set(wanted))}) AS result"
        return query + self._writer.order_by(keys) + ("" if limit is None else f" LIMIT {limit}")

    def store(self, stream: Stream) -> None:
        """Computes the stream now, so that selecting it later reads no source."""
        self._prepare(stream.node)
        if stream.node not in self._tables:
            self._tables[stream.node] = self._create(stream.node, set(stream.fields))

    def rows(self, stream: Stream, limit: int) -> list[tuple[Any, ...]]:
        return self._execute(self.select(stream, limit=limit))

    def evaluate(self, values: Sequence[Expr]) -> list[Any]:
        parts = (part for value in values for part in walk(value))
        if not any(isinstance(part, nodes.Fetch) for part in parts):
            return constants.evaluate(values)
        return list(self._execute(f"SELECT {listed(map(self._writer.value, values))}")[0])

    def values_nulled(self) -> dict[str, dict[str, int]]:
        """By step and column, how many values have become null so far."""
        read = "SELECT sequence_name, last_value FROM duckdb_sequences()"
        counts: dict[str, int] = dict(self._execute(read)) if self._sequences else {}
        found: dict[str, dict[str, int]] = {}
        for (step, column), sequence in self._sequences.items():
            if counts[sequence]:
                found.setdefault(step, {})[column] = counts[sequence]
        return found

    def _counter(self, step: str, column: str) -> str:
        """A sequence is the one thing that a query can change as it goes."""
        if (step, column) not in self._sequences:
            self._sequences[step, column] = name = f"nulled{next(self._numbers)}"
            self._execute(f"CREATE TEMP SEQUENCE {name}")
        return f"nextval('{self._sequences[step, column]}')"

    def _prepare(self, last: nodes.Node) -> None:
        """Stores what the node reads, which also runs the assertions that can fail the flow."""
        for node in upstream([last], self._tables):
            if isinstance(node, nodes.Stored) and node not in self._tables:
                self._store(node)

    def _store(self, node: nodes.Stored) -> None:
        ((rows, wanted),) = inputs_of(node, self._needs.get(node, set(node.fields)))
        table = self._create(rows, wanted)
        if guard := node.guard:
            message = self._writer.value(guard.message)
            failing = f"FROM {table} WHERE {message} IS NOT NULL"
            first = f"SELECT {message} {failing}{self._writer.order_by(guard.order)} LIMIT 1"
            ((failed, said),) = self._execute(f"SELECT count(*), ({first}) {failing}")
            if failed:
                rows_failed = "1 row" if failed == 1 else f"{failed:,} rows. The first"
                raise FlowError(
                    f"An assertion failed for {rows_failed}: {said}", guard.at, guard.step
                )
        self._tables[node] = table

    def _create(self, node: nodes.Node, wanted: set[str]) -> str:
        return self._table(self._query(node, wanted))

    def _table(self, query: str) -> str:
        table = f"stored{next(self._numbers)}"
        self._execute(f"CREATE TEMP TABLE {table} AS {query}")
        return table

    def _collected(self, node: nodes.Group, wanted: set[str]) -> str:
        """DuckDB can't spill the arrays that it is building, so it gets some groups at a time."""
        ((before, fields),) = inputs_of(node, wanted)
        shares = f"SELECT *, hash({listed(node.keys)}) % {_SHARES} AS share"
        rows = self._table(f"{shares} FROM ({self._query(before, fields)}) ORDER BY share")
        width = f"SELECT avg(strlen(CAST(row AS VARCHAR))) FROM (FROM {rows} LIMIT 2000) AS row"
        ((size,),) = self._execute(f"SELECT count(*) * ({width}) FROM {rows}")
        step = max(int(_SHARES * _COLLECTED_BYTES / (size or 1)), 1)
        first, *others = (
            self._writer.select(
                node, sorted(wanted), [f"(FROM {rows} WHERE share >= {n} AND share < {n + step})"]
            )
            for n in range(0, _SHARES, step)
        )
        table = self._table(first)
        for query in others:
            self._execute(f"INSERT INTO {table} {query}")
        self._execute(f"DROP TABLE {rows}")
        return table

    def _fetched(self, node: nodes.Stored) -> str:
        self._prepare(node)
        table = self._tables[node]
        if len(node.fields) == 1 and table not in self._variables:
            self._variables.add(table)
            self._execute(f"SET VARIABLE {table} = (FROM {table})")
        return table

    def _query(self, last: nodes.Node, wanted: set[str]) -> str:
        """One named subquery for each node, back to the sources and the stored tables."""
        pending, parts = [(last, wanted, 0)], []
        for place, (node, fields, depth) in enumerate(pending):
            if depth > _DEEPEST and node not in self._tables:
                self._tables[node] = self._create(node, fields)
            if _collects(node, fields) and node not in self._tables:
                self._tables[node] = self._collected(cast(nodes.Group, node), fields)
            if node in self._tables:
                query = f"SELECT {listed(sorted(fields))} FROM {self._tables[node]}"
            elif isinstance(node, nodes.Scan):
                query = self._scan(node, fields)
            else:
                inputs = inputs_of(node, fields)
                names = [f"r{len(pending) + offset}" for offset in range(len(inputs))]
                pending += ((*needed, depth + 1) for needed in inputs)
                query = self._writer.select(node, sorted(fields), names)
            parts.append(f"r{place} AS NOT MATERIALIZED ({query})")
        return "WITH " + ",\n".join(reversed(parts)) + "\nFROM r0"

    def _scan(self, node: nodes.Scan, wanted: set[str]) -> str:
        used = [place for place, field in enumerate(node.fields) if field in wanted]
        used = used or [len(node.fields) - 1]
        names = ", ".join(node.fields[place] for place in used)
        return f"FROM {self._relation(node.source, used)} AS source({names})"


def _collects(node: nodes.Node, wanted: set[str]) -> bool:
    functions = node.values.items() if isinstance(node, nodes.Group) and node.keys else ()
    return any(name in wanted and f.function.startswith("collect") for name, f in functions)


def _in_result(value: Expr) -> Expr:
    return replace(value, relation="result") if isinstance(value, Reference) else value

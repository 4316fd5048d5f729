"""A database sink. Its scripts, its table's clearing and its rows are one transaction."""

import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from difflib import get_close_matches
from typing import cast

import pyarrow as pa

from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import Change, Session
from headrace.connectors.sql.dependencies import bracketed, dependencies
from headrace.connectors.stores import join
from headrace.copying.logs import Log, logging_to
from headrace.copying.planning import Target
from headrace.copying.translating import BadValue, Translation
from headrace.copying.translator import Translator
from headrace.datasets.base import Part
from headrace.datasets.tables_precopy import irreversible
from headrace.datasets.tables_settings import table_of
from headrace.errors import HeadraceError, suggest
from headrace.rows.columns import traits
from headrace.rows.json_rows import ENCODER, to_objects
from headrace.rows.names import Names
from headrace.runs.calls import Call
from headrace.runs.messages import how_to_repeat
from headrace.values import find_name

from ..plan import Sink
from ..sql.arrow import to_arrow
from .ends import End
from .feed import Feed
from .options import TableSinkOptions
from .readers import Reader, TableReader
from .site import Site
from .writers import ERROR_COLUMNS, KeyedWriter

_COPY_ADVICE = re.compile(r"(?<=\. )[^.]*the translator's .*$")


class TableWriter(KeyedWriter):
    options: TableSinkOptions
    _log: Log

    def __init__(self, sink: Sink, end: End, site: Site, call: Call) -> None:
        super().__init__(sink, end)
        self._use, self._call = site.use(end), call
        self._table, self._database = table_of(self._use), self._use.link.database()
        self.database = self._database.locate()
        self.clears = self.options.truncate or self.options.recreate
        self._skips = self.options.error_handling_option == "allErrors"
        unwritten = self.options.keys if self.options.skip_key_writes else ()
        self._unwritten_keys = {find_name(key, self.names) for key in unwritten}
        self._rejects_to = None
        if self._skips and self.options.output_rejected_data:
            path = join(self.options.rejected_container, self.options.rejected_folder_path)
            self._rejects_to = site.log_location(sink.endpoint, "outputRejectedData", path)
        self._first_rejection: str | None = None

    def check_sources(self, readers: Iterable[Reader]) -> None:
        given = self.options
        scripts = [*given.pre_sqls, *[f"DELETE {bracketed(self._table)}"] * given.truncate]
        own = [r for r in readers if isinstance(r, TableReader) and r.database == self.database]
        if not (own and (given.recreate or scripts)):
            return
        with self._database.session(self._use.attempt) as session:
            if session.transactional_ddl:
                return
            table = dependencies(session, bracketed(self._table))
            changed = dependencies(session, "\n;".join(scripts))
            for_good = given.recreate or (changed.may_commit() and changed.objects & table.objects)
            if for_good and any(
                table.objects & dependencies(session, r.sql()).objects for r in own
            ):
                raise irreversible("The sink", self._table)

    def write(self, feed: Feed) -> None:
        given = self.options
        tags = self.tags_found(feed, clears=self.clears)
        with (
            self._database.transaction(self._use.attempt) as session,
            logging_to(self._rejects_to, self.name, ERROR_COLUMNS, self._call) as self._log,
        ):
            if given.pre_sqls or self.clears:
                session.take_turn(self._table, "".join(given.pre_sqls))
            self._run(session, given.pre_sqls, "preSQLs")
            columns = self._prepared(session)
            for tag in tags:
                self._apply(session, tag, feed, columns)
            self._run(session, given.post_sqls, "postSQLs")
        self._use.attempt.delivered(f"{self._table} in {self.database}")

    def replaces_earlier_runs(self) -> bool:
        return self.clears or bool(self.options.pre_sqls)

    def was_emptied(self) -> bool:
        if self.options.post_sqls:  # They may have passed the rows on.
            return False
        with self._database.session(self._use.attempt) as session:
            if session.columns(self._table) is None:
                return True
            counted = session.execute(f"SELECT COUNT(*) AS n FROM {session.quoted(self._table)}")
            return [rows.read_all().to_pylist() for rows in counted.sets] == [[{"n": 0}]]

    def objection(self) -> HeadraceError | None:
        if "rowsRejected" not in self.figures or self.options.report_success_on_error:
            return None
        advice = f"The first: {self._first_rejection}"
        if self.figures.get("keptFromEarlierAttempt"):
            advice = (
                "An earlier attempt wrote the others. To write them all again, take those out, "
                f"and {how_to_repeat(self._call.dispatch.record.activity_name)}."
            )
        return HeadraceError(
            f"The sink '{self.name}' rejected {self.figures['rowsRejected']:,} of its rows, and "
            f"reportSuccessOnError isn't set. {advice}",
            code="RowsRejected",
        )

    def _run(self, session: Session, scripts: Sequence[str], option: str) -> None:
        for script in filter(str.strip, scripts):
            try:
                session.execute(script).finish()
            except HeadraceError as error:
                self._use.attempt.checkpoint()
                raise HeadraceError(f"{option} failed: {error}", code=error.code) from None

    def _prepared(self, session: Session) -> pa.Schema:
        table, columns = self._table, session.columns(self._table)
        if columns is not None and self.options.recreate and self.names:
            session.execute(f"DROP TABLE {session.quoted(table)}").finish()
        elif columns is not None:
            if self.clears:
                session.execute(f"TRUNCATE TABLE {session.quoted(table)}").finish()
            return columns
        types = (to_arrow(column.type) for column in self.sink.rows.columns)
        flat = (pa.string() if pa.types.is_nested(type) else type for type in types)
        if self.names:
            session.create(table, pa.schema(zip(self.names, flat, strict=True)))
        return session.columns(table)

    def _apply(self, session: Session, tag: str, feed: Feed, table: pa.Schema) -> None:
        targets, rows = self._targets(table), feed.tagged([tag])
        keyless = {n: c for n, c in targets.items() if n not in self._unwritten_keys}
        if tag == "insert":
            self._insert(session, rows, keyless, table)
            return
        keys = [targets[key].name for key in self.keys]
        has_keys = " AND ".join(f"{feed.column(key)} IS NOT NULL" for key in self.keys)
        others = [column for column in table if tag == "upsert" and column.name not in keys]
        if tag == "delete":
            targets = {key: targets[key] for key in self.keys}
        elif tag == "update":  # Nothing can change an identity or a computed column.
            targets = {
                n: c for n, c in targets.items() if c.name in keys or not traits(c).generated
            }
        change = "upsertWithoutKeys" if tag == "upsert" and self._unwritten_keys else tag
        with closing(self._fitted(rows.where(has_keys), targets, others)) as batches:
            session.upsert(self._table, batches, keys, cast(Change, change))
        if tag == "upsert":  # A null key matches no row.
            self._insert(session, rows.where(f"NOT ({has_keys})"), keyless, table)

    def _insert(
        self, session: Session, rows: Feed, targets: dict[str, pa.Field], table: pa.Schema
    ) -> None:
        with closing(self._fitted(rows, targets, list(table))) as batches:
            session.insert(self._table, batches, self._reject_rows if self._skips else None)

    def _targets(self, table: pa.Schema) -> dict[str, pa.Field]:
        """As in ADF, a column that the table lacks is left out, unless that looks like a slip."""
        names, owner = Names(table.names), f"the table '{self._table}'"
        places = {name: names.find(name, owner) for name in self.names}
        targets = {name: table.field(place) for name, place in places.items() if place is not None}
        unfilled = {_bare(table.names[n]) for n in range(len(table)) if n not in places.values()}
        for name in (left_out := [name for name in self.names if name not in targets]):
            misspelled = get_close_matches(_bare(name), unfilled, cutoff=0.85)
            if misspelled or not targets or name in self.keys or self.options.validate_schema:
                raise HeadraceError(
                    f"The table '{self._table}' has no column '{name}'."
                    + (suggest(name, table.names) or " Add it, or change the sink's mapping.")
                )
        self.figures |= {"columnsNotWritten": left_out} if left_out else {}
        return targets

    def _fitted(
        self, feed: Feed, targets: dict[str, pa.Field], others: list[pa.Field]
    ) -> Generator[pa.RecordBatch]:
        """`others` are the table's columns that must take a null or a default, if not filled."""
        columns = {column.name: column for column in (*others, *targets.values())}
        quiet = replace(self._use, attempt=Attempt(), counters={})
        use = replace(quiet, skip_row=self._reject if self._skips else None)
        target = Target("table", pa.schema(columns.values()), f"the table '{self._table}'")
        translate = Translation(use, Translator(), target, merging=True)
        values = ", ".join(self._value(feed, name, column) for name, column in targets.items())
        rows = feed.read(f"SELECT {values} FROM {feed.rows}", list(targets))
        try:
            with closing(translate([Part("the sink's input", rows)])) as parts:
                for part in parts:
                    yield from self.counted(part.rows, self._use)
        except BadValue as error:
            raise BadValue(_with_advice(str(error))) from None

    def _value(self, feed: Feed, name: str, target: pa.Field) -> str:
        """A number is rounded to a decimal column's places, as the database itself would do."""
        rounds = pa.types.is_decimal(target.type) and self.type_of(name).is_number
        return f"round({feed.column(name)}, {target.type.scale})" if rounds else feed.column(name)

    def _reject_rows(self, rows: pa.RecordBatch, reason: str) -> None:
        self.figures["rowsWritten"] -= len(rows)
        for row in to_objects(rows):
            self._reject(ENCODER.encode(row).decode(), reason)

    def _reject(self, row: str, reason: str) -> None:
        self.figures["rowsRejected"] = self.figures.get("rowsRejected", 0) + 1
        reason = _COPY_ADVICE.sub("", reason).rstrip()
        self._first_rejection = self._first_rejection or reason
        self._log.add(row, reason)


def _with_advice(fault: str) -> str:
    plain = _COPY_ADVICE.sub("", fault).rstrip()
    return f"{plain} Convert it in a derived column, or change the table's column."


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())

"""A source as DuckDB scans it: one stream of typed rows, read once."""

import tempfile
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from itertools import chain, islice

import pyarrow as pa

from headrace.datasets.base import Part, Use
from headrace.rows.json_rows import has_documents
from headrace.rows.names import Names
from headrace.values import JsonObject

from ..plan import Endpoint
from ..sql.arrow import to_arrow
from ..types import LONG
from .casting import Column
from .engine import Engine
from .faults import in_step
from .file_reader import FileReader
from .projection import Projection
from .readers import ColumnTest, DeltaReader, Parts, Reader, RestReader, TableReader
from .site import Site

_READERS = {
    "tables": TableReader,
    "delta": DeltaReader,
    "lakehouse_tables": DeltaReader,
    "rest": RestReader,
}
_SAMPLED_FILES = 20
_SPOOLING = pa.ipc.IpcWriteOptions(compression="lz4")


@dataclass(frozen=True, slots=True)
class _CountingUse(Use):
    """A source's dataset, which counts for that source as well as for the whole flow."""

    own_counts: Counter[str] = field(default_factory=Counter)
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def count(self, **amounts: int) -> None:
        with self._counting:
            self.own_counts.update(amounts)
        super().count(**amounts)


class Source:
    def __init__(
        self, endpoint: Endpoint, alias: str, site: Site, engine: Engine, most_rows: int | None
    ) -> None:
        self.name, self._alias, self._engine = endpoint.name, alias, engine
        end = site.end(endpoint, "source")
        use = site.use(end)
        self._use = _CountingUse(**{each.name: getattr(use, each.name) for each in fields(use)})
        self.reader: Reader = (
            FileReader(end, self._use, site)
            if end.kind == "files"
            else _READERS[end.kind](end, self._use)
        )
        declared = [
            Column(c.name, c.type, c.formats[:1], *c.formats[1:2]) for c in endpoint.columns
        ]
        self._projection = Projection(declared, self.reader, engine)
        limits = [n for n in (self.reader.options.limit, most_rows) if n is not None and n >= 0]
        self._limit = min(limits, default=None)
        self._opened: Parts | None = None
        self._ready: Iterator[Part] | None = None
        self._scanning: Generator[pa.RecordBatch] | None = None
        self.columns: list[Column] = []
        self._is_kept = False
        self.rows_read = 0
        self.was_cut_short = False

    def open(self, *, sampled: bool) -> None:
        """Find its columns. When `sampled`, only its start is looked at."""
        projection, parts = self._projection, self._open()
        self._ready = parts
        if (first := next(parts, None)) is not None:
            projection.see_part(first)
            if projection.needs_rows(first) and not sampled:
                self._ready = self._surveyed(chain([first], parts))
            else:
                self._ready = chain([self._glimpsed(first)], parts)
                if projection.drifts and self.reader.has_many_parts:
                    for part in islice(parts, _SAMPLED_FILES if sampled else None):
                        projection.see_part(self._glimpsed(part) if sampled else part)
                    self.let_go()
                elif self.reader.skips_columns:
                    self.let_go()
        projection.check_documents()
        self.columns = projection.columns()

    def relation(self, positions: Sequence[int]) -> str:
        """SQL for these columns. The position after the last is that of the rows' numbers."""
        if self._is_kept:
            return f"(SELECT {', '.join(f'c{n}' for n in positions)} FROM kept_{self._alias})"
        types = [*(column.type for column in self.columns), LONG]
        schema = pa.schema((f"c{n}", to_arrow(types[n])) for n in positions)
        likely = self.reader.likely_rows if self._limit is None else self._limit
        self._engine.register(self._alias, schema, self._scan(positions), likely)
        return self._alias

    def keep(self) -> None:
        """Read it now, for a query that comes later."""
        whole = self.relation(range(len(self.columns) + 1))
        self._engine.execute(f"CREATE TEMP TABLE kept_{self._alias} AS FROM {whole}")
        self._is_kept = True

    @property
    def is_unread(self) -> bool:
        return self._scanning is None

    def let_go(self) -> None:
        """Close what is open. A scan then starts afresh."""
        if self._scanning:
            self._scanning.close()
        if self._opened:
            self._opened.close()
        self._ready = None

    def finish(self) -> None:
        """Read what no query needed, so that its count is true and its faults surface."""
        for _ in self._scanning or self._scan([len(self.columns)]):
            pass

    def locate(self, row: int) -> str:
        return self._projection.locate(row)

    def figures(self) -> JsonObject:
        notes = self.reader.notes | {
            "valuesNulled": dict(self._projection.caster.nulled),
            "emptyRowsSkipped": self._use.own_counts["emptyRowsSkipped"],
            "columnsMissing": list(self._projection.missing),
        }
        return {"rowsRead": self.rows_read} | {key: note for key, note in notes.items() if note}

    def _open(self, uses_column: ColumnTest | None = None) -> Parts:
        self._use.own_counts.clear()  # An earlier look at its columns read some rows too.
        self._opened = self._limited(self.reader.parts(uses_column))
        return self._opened

    def _limited(self, parts: Parts) -> Parts:
        left = self._limit

        def batches(part: Part) -> Iterator[pa.RecordBatch]:
            nonlocal left
            assert left is not None
            for batch in part.rows:
                yield batch.slice(0, left)
                if (left := left - len(batch)) < 0:
                    self.was_cut_short = True
                    return

        with closing(parts):
            for part in parts:
                if part.rows.schema or self.reader.skips_columns:
                    yield part if left is None else _with_rows(part, batches(part))
                if self.was_cut_short:
                    return

    def _glimpsed(self, part: Part) -> Part:
        if not (self._projection.needs_rows(part) or has_documents(part.rows.schema)):
            return part
        head = list(islice(filter(len, part.rows), 1))
        for batch in head:
            self._projection.see_rows(batch)
        return _with_rows(part, chain(head, part.rows))

    def _surveyed(self, parts: Iterator[Part]) -> Iterator[Part]:
        """The same parts, from a file that they are kept in while every row is seen."""
        kept = []
        with self._engine.explained():
            spool = tempfile.TemporaryFile(dir=self._engine.folder)  # noqa: SIM115
            self._engine.afterwards(spool.close)
            for part in parts:
                self._projection.see_part(part)
                kept.append((part.name, part.origin))
                with pa.ipc.new_stream(spool, part.rows.schema, options=_SPOOLING) as writer:
                    for batch in part.rows:
                        self._projection.see_rows(batch)
                        writer.write_batch(batch)
            spool.seek(0)
        return (Part(name, pa.ipc.open_stream(spool), origin) for name, origin in kept)

    def _scan(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        assert self._scanning is None, "a plan stores what it reads twice"
        self._scanning = self._batches(positions)
        return self._scanning

    def _batches(self, positions: Sequence[int]) -> Generator[pa.RecordBatch]:
        own = [position for position in positions if position < len(self.columns)]
        columns, names = [self.columns[n] for n in own], [f"c{n}" for n in positions]
        used = Names(column.name for column in columns)
        with in_step(self.name):
            parts = self._ready or self._open(lambda name: used.find(name, self.name) is not None)
            for count, arrays in self._projection.rows(parts, columns):
                by_position = dict(zip(own, arrays, strict=True))
                by_position[len(self.columns)] = pa.arange(self.rows_read, self.rows_read + count)
                self.rows_read += count
                self._use.count(rowsRead=count)
                self._use.attempt.checkpoint()
                yield pa.record_batch([by_position[n] for n in positions], names)


def _with_rows(part: Part, batches: Iterator[pa.RecordBatch]) -> Part:
    return replace(part, rows=pa.RecordBatchReader.from_batches(part.rows.schema, batches))

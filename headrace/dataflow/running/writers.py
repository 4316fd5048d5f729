"""The steps that a run takes every kind of sink through."""

from collections.abc import Container, Iterable, Iterator

import pyarrow as pa

from headrace.datasets.base import Use
from headrace.datasets.files.removal import Removals
from headrace.errors import HeadraceError, suggest
from headrace.rows.json_rows import ENCODER, to_objects
from headrace.runs.calls import OUTPUT_LIMIT
from headrace.values import JsonObject, find_name

from ..plan import Sink, sources_of
from ..types import Type
from .ends import End
from .feed import Feed
from .options import CacheOptions, KeyedOptions, SinkOptions
from .readers import Reader

ERROR_COLUMNS = ("Row", "Error")


class Writer:
    options: SinkOptions
    database: str | None = None
    precedence = 1
    """Among sinks with the same saveOrder."""
    reads_twice: bool
    """Its rows must be stored before it starts."""
    clears = False
    """It replaces all that its target held."""

    def __init__(self, sink: Sink, end: End) -> None:
        self.sink, self.end, self.options = sink, end, end.options()
        self.name, self.sources = sink.endpoint.name, sources_of(sink.rows)
        self.names = [column.name for column in sink.rows.columns]
        heeds = self.options.output_assert_failed_rows or self.options.ignore_assert_failed_rows
        self.reads_twice = self.heeds_asserts = sink.asserted and heeds
        self.figures: JsonObject = {"rowsWritten": 0}

    def check_sources(self, readers: Iterable[Reader]) -> None:
        """Refuse, before anything is written, if a failure could lose what the flow reads."""

    def write(self, feed: Feed) -> None:
        raise NotImplementedError

    def files_written(self) -> Iterable[str]:
        """The places of the files that it has written."""
        return ()

    def inputs_replaced(self) -> set[str]:
        """The places of the flow's source files that it clears or writes over."""
        return set()

    def clearing(self, spared: Container[str]) -> list[Removals]:
        """What `truncate` asks for. `spared` are the places of files that must stay."""
        return []

    def replaces_earlier_runs(self) -> bool:
        """Whether it might write over what an earlier run delivered."""
        return self.clears

    def was_emptied(self) -> bool:
        """Whether the rows that an earlier attempt wrote are certainly gone."""
        return False

    def take_back(self) -> bool:
        """The flow has failed. Whether what it wrote is now undone."""
        return False

    def objection(self) -> HeadraceError | None:
        """Why the activity fails, though the sink has been written."""
        return None

    def counted(self, batches: Iterable[pa.RecordBatch], use: Use) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            self.figures["rowsWritten"] += len(batch)
            use.count(rowsCopied=len(batch))
            yield batch

    def type_of(self, name: str) -> Type:
        return self.sink.rows.columns[self.names.index(name)].type

    def column(self, name: str, option: str) -> str:
        if (known := find_name(name, self.names)) is None:
            message = f"{option} names '{name}', which isn't among the sink's columns."
            raise self.sink.endpoint.error(message + suggest(name, self.names), option)
        return known


class KeyedWriter(Writer):
    """A sink that acts on the rows' tags."""

    options: KeyedOptions

    def __init__(self, sink: Sink, end: End) -> None:
        super().__init__(sink, end)
        self.tags = self.options.allowed()
        self.reads_twice |= sink.tagged
        by_key = [tag for tag in self.tags if tag != "insert"]
        # Changes go before inserts, so that they don't strike another sink's new rows.
        self.precedence = 0 if by_key else 1
        if not sink.tagged and "insert" not in self.tags:
            raise sink.endpoint.error(
                "Every row is an insert, which the sink doesn't allow. Put an alterRow before it.",
                "insertable",
            )
        keys = self.options.keys if by_key and self.names else ()
        self.keys = [self.column(key, "keys") for key in keys]

    def tags_found(self, feed: Feed, *, clears: bool) -> list[str]:
        """Those that it allows. Rows with any other are counted."""
        if not self.sink.tagged:
            return ["insert"] if self.names else []
        counts = dict(feed.engine.execute(f"SELECT tag, count(*) FROM {feed.rows} GROUP BY tag"))
        if ignored := sum(count for tag, count in counts.items() if tag not in self.tags):
            self.figures["rowsIgnored"] = ignored
        found = [tag for tag in self.tags if tag in counts]
        if clears and not found and (wanted := sorted(counts.keys() & {"insert", "upsert"})):
            raise HeadraceError(
                f"The sink would clear its table and write nothing, as it doesn't allow the rows' "
                f"tag, {wanted[0]}. Set {wanted[0]}able, or change the alterRow."
            )
        return found


class CacheWriter(Writer):
    """Lookups read a cached sink inside the plan. This gives its rows to the pipeline."""

    options: CacheOptions

    def __init__(self, sink: Sink, end: End, *, first_row_only: bool) -> None:
        super().__init__(sink, end)
        self._first_row_only, self.reads_twice = first_row_only, True
        self.output: JsonObject | None = None

    def write(self, feed: Feed) -> None:
        self.figures["rowsWritten"] = feed.count()
        if not self.options.output:
            return
        rows, size = list[JsonObject](), 0
        for batch in feed.values(also="tag", limit=1 if self._first_row_only else None):
            rows += (objects := to_objects(batch.remove_column(len(self.names))))
            if (size := size + len(ENCODER.encode(objects))) > OUTPUT_LIMIT:
                raise HeadraceError(
                    f"The cached rows pass the limit of {OUTPUT_LIMIT // 2**20} MB for an "
                    "activity's output. Write them to a file or a table.",
                    code="OutputTooLarge",
                )
        self.output = {"value": rows, "count": len(rows)}

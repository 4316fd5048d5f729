"""A file sink. It clears its folder last of all, so that a failed flow leaves the old files."""

import shutil
import uuid
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from headrace.connectors.attempt import Attempt
from headrace.connectors.stores import Entry, join, place_of
from headrace.datasets.base import Part
from headrace.datasets.files.bounds import check_links
from headrace.datasets.files.definition import read_files, store_of
from headrace.datasets.files.removal import Removal, Removals, remove_empty_folders
from headrace.datasets.files.writing import FileSink
from headrace.errors import HeadraceError
from headrace.formats.compression import EXTENSIONS
from headrace.rows.threads import read_ahead
from headrace.values import find_name, member

from ..expressions import Reference, convert
from ..plan import Sink
from ..sql.expressions import to_sql
from ..types import STRING
from .ends import End
from .feed import Feed
from .file_layout import Layout
from .globs import check_filters
from .options import FileSinkOptions
from .site import Site
from .writers import Writer


class FileWriter(Writer):
    options: FileSinkOptions
    precedence = 2  # A table is likelier to refuse its rows, so files come last.

    def __init__(self, sink: Sink, end: End, site: Site, *, alone: bool) -> None:
        """Unless it is `alone`, another sink may fail after it has been written."""
        super().__init__(sink, end)
        self._use = use = site.use(end)
        self._store, self._files = store_of(use), read_files(use.dataset)
        assert site.inputs
        self._root, self._inputs = place_of(self._store, ""), site.inputs.etags
        self._name_id = site.inputs.name_id
        self._layout = Layout(self.options, self._files, sink.endpoint.partitioning, self._ending())
        self._is_one_file = not self._layout.naming_columns and self._layout.partitions == 1
        self.reads_twice |= not self._is_one_file
        given = self.options
        self._has_own_names = bool(
            given.partition_file_names or given.file_pattern or given.row_url_column
        )
        self.clears = given.truncate
        self._keeps_copies = self.clears and not (self._is_one_file and alone)
        self._old = self._to_clear() if self.clears else {}
        self._written: list[str] = []
        self._copies: dict[str, Path] = {}
        self._is_whole = False

    def write(self, feed: Feed) -> None:
        if not self.names:
            return
        dropped = {self.column(name, "partitionBy") for name in self._layout.key_columns}
        names = [name for name in self.names if name not in {*dropped, *self.sink.unmapped}]
        if not names:
            raise HeadraceError("The sink has no columns to write.")
        select = ", ".join(self._value(feed, name) for name in names)
        if self._is_one_file:
            (path,) = self._layout.paths([[0]])
            rows = feed.read(f"SELECT {select} FROM {feed.rows}", names)
            self._write_file(path, rows.schema, rows, feed)
        else:
            keyed, keys = self._keyed(feed)
            counts = self._counts(feed, keyed, keys)
            paths = self._layout.paths(list(counts))
            rows = feed.read(f"SELECT {select} FROM {keyed} ORDER BY {keys}, n", names)
            for path, run in zip(paths, _runs(rows, list(counts.values())), strict=True):
                self._write_file(path, rows.schema, run, feed)
        self._is_whole = True
        place = self._written[0] if len(self._written) == 1 else self._files.folder
        self._use.attempt.delivered(self._store.locate(place))

    def files_written(self) -> Iterable[str]:
        return (self._root + path for path in self._written)

    def inputs_replaced(self) -> set[str]:
        return {self._root + path for path in (*self._old, *self._written)} & {*self._inputs}

    def clearing(self, spared: Container[str]) -> list[Removals]:
        """Only files that were there when the flow began, and haven't changed since, go."""
        old = (file for file in self._old.values() if self._root + file.path not in spared)
        files = [Removal(file.path, file.etag) for file in old]
        return [Removals(self._store.locate(""), files, folder=self._files.folder)] if files else []

    def replaces_earlier_runs(self) -> bool:
        return self.clears or self._has_own_names

    def take_back(self) -> bool:
        """A folder that it was to clear goes back to how it was. Half-written parts go too."""
        if not self.clears and (self._is_whole or self._has_own_names):
            return bool(self.inputs_replaced())  # Those were never put in place.
        for path in self._written:
            with suppress(HeadraceError):
                if copy := self._copies.get(path):
                    with copy.open("rb") as old, self._store.create(path, Attempt()) as restored:
                        shutil.copyfileobj(old, restored)
                elif path not in self._old:
                    self._store.delete(Entry(path, is_folder=False))
        remove_empty_folders(self._store, self._files.folder, self._written)
        self.figures["rowsWritten"] = 0
        return True

    def _ending(self) -> str:
        """The same for a later attempt, which then replaces the files of an earlier one."""
        extension = ".csv" if self._files.format.holds == "text" else self._files.format.extension
        token = uuid.uuid5(uuid.NAMESPACE_URL, f"{self._name_id}/{self.name}")
        return f"tid-{token}{extension}{EXTENSIONS.get(self._files.compression.type, '')}"

    def _to_clear(self) -> dict[str, Entry]:
        if not self._files.folder:
            raise self.sink.endpoint.error(
                "The sink names no container or folder, so it would clear the whole store. "
                "Give it one.",
                "truncate",
            )
        check_filters(self.end, self._use)
        old = {file.path: file for file in self._store.list(self._files.folder, recursive=True)}
        check_links(self._store, self._files.folder, old)
        return old

    def _value(self, feed: Feed, name: str) -> str:
        """A text file spells values as `toString` does."""
        type = self.type_of(name)
        is_bare = type.is_integral and not self.options.quote_all
        as_is = self._files.format.holds != "text" or is_bare
        return feed.column(name) if as_is else self._text(feed, name)

    def _text(self, feed: Feed, name: str) -> str:
        type, given = self.type_of(name), self.options
        formats = {"date": given.date_format, "timestamp": given.timestamp_format}
        format = next(iter(formats.get(type.name, ())), None)
        return to_sql(convert(Reference(type, feed.column(name)), STRING, format))

    def _keyed(self, feed: Feed) -> tuple[str, str]:
        """A relation with the keys of each row's file, and the list of those keys."""
        layout, by = self._layout, self.sink.endpoint.partitioning
        option = "rowUrlColumn" if self.options.row_url_column else "rowFolderUrlColumn"
        texts = [self._text(feed, self.column(name, option)) for name in layout.naming_columns]
        spread = (
            [feed.column(self.column(name, "partitionBy")) for name in by.columns] if by else []
        )
        keys = [*(f"nullif({text}, '')" for text in texts), layout.partition_sql(spread)]
        listed = ", ".join(f"{key} AS k{index}" for index, key in enumerate(keys))
        numbered = f"SELECT *, row_number() OVER () - 1 AS n FROM {feed.rows}"
        names = ", ".join(f"k{index}" for index in range(len(keys)))
        return f"(SELECT *, {listed} FROM ({numbered}))", names

    def _counts(self, feed: Feed, keyed: str, keys: str) -> dict[tuple[object, ...], int]:
        sql = f"SELECT {keys}, count(*) FROM {keyed} GROUP BY ALL ORDER BY {keys}"
        counts = {row[:-1]: row[-1] for row in feed.engine.execute(sql)}
        if self._layout.naming_columns:
            return counts
        named = range(len(self.options.partition_file_names) or int(not counts))
        return dict(sorted(({(partition,): 0 for partition in named} | counts).items()))

    def _write_file(
        self, name: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch], feed: Feed
    ) -> None:
        path = join(self._files.folder, name)
        if (
            self._keeps_copies
            and self._root + path not in self._inputs
            and (old := self._old.get(path))
        ):
            copy = feed.engine.folder / uuid.uuid4().hex
            with feed.engine.explained(), self._store.open(old) as stream, copy.open("wb") as kept:
                shutil.copyfileobj(stream, kept)
            self._copies[path] = copy
        ahead = read_ahead(self.counted(batches, self._use), pa.RecordBatch.get_total_buffer_size)
        try:
            self._sink_for(name).write(
                [Part(name, pa.RecordBatchReader.from_batches(schema, ahead))]
            )
        finally:
            ahead.close()
        self._written.append(path)

    def _sink_for(self, name: str) -> FileSink:
        """As in ADF, a file name in the dataset isn't used."""
        given = self._use.dataset.properties
        location = {
            k: v for k, v in member(given, "location", {}).items() if k.lower() != "filename"
        }
        properties = given | {
            find_name("location", given) or "location": location | {"fileName": name}
        }
        settings = {}
        if self._files.format.holds == "text":
            properties[find_name("rowDelimiter", given) or "rowDelimiter"] = (
                member(given, "rowDelimiter") or "\n"
            )
            settings = {"formatSettings": {"quoteAllText": self.options.quote_all}}
        dataset = replace(self._use.dataset, properties=properties)
        return FileSink(replace(self._use, dataset=dataset, options=settings))


def _runs(rows: pa.RecordBatchReader, counts: list[int]) -> Iterator[Iterator[pa.RecordBatch]]:
    """Consecutive runs of these lengths."""
    rest = pa.RecordBatch.from_pylist([], rows.schema)

    def run(count: int) -> Iterator[pa.RecordBatch]:
        nonlocal rest
        while count:
            rest = rest if len(rest) else next(rows)
            head, rest = rest.slice(0, count), rest.slice(min(count, len(rest)))
            count -= len(head)
            yield head

    return map(run, counts)

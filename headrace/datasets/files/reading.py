"""A source's files, as bytes or as rows."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO, cast
from urllib.parse import unquote

from headrace.connectors.attempt import Attempt
from headrace.connectors.stores import PARTIAL, BadName, Changed, Entry, Missing, join
from headrace.definitions import shapes
from headrace.errors import HeadraceError
from headrace.formats.base import ARCHIVES, Reading, Unpacking
from headrace.rows.threads import in_order, workers_for
from headrace.values import member

from ..base import Origin, Part, Use
from .selection import Selected, Selection

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, slots=True)
class Content:
    """A file, or one entry of an archive, decompressed."""

    name: str
    path: str
    stream: BinaryIO


class FileSource:
    def __init__(
        self,
        use: Use,
        share: list[Selected] | None = None,
        select: Callable[[FileSource], list[Selected]] = lambda source: source.list_files(),
    ) -> None:
        """A `share` is some of the files that an earlier one selected."""
        self.use = use
        self.selection = Selection(use)
        self.store, self.files = self.selection.store, self.selection.files
        given, format = self.selection.options, self.files.format
        where = use.where / "formatSettings"
        self._settings = shapes.read(format.read_settings, given.format_settings, where)
        self.connections = (
            given.store_settings.max_concurrent_connections or given.max_concurrent_connections
        )
        self.selected = share or select(self)
        size = 0 if share else sum(file.entry.size for file in self.selected)
        use.count(dataRead=0, filesRead=0, dataToRead=size)

    def list_files(self) -> list[Selected]:
        ignored = self.files.format.ignored_prefixes
        return [
            file
            for file in self.selection.select()
            if file.named
            or not (file.entry.name.startswith(ignored) or PARTIAL.fullmatch(file.entry.name))
        ]

    def all_parts(self) -> Generator[Part]:
        small = [file for file in self.selected if file.is_small]
        workers = workers_for(self.store.remote, self.connections)
        with closing(in_order(self._open, small, workers)) as opened:
            for file in self.selected:
                yield from self.parts(file, next(opened) if file.is_small else None)

    def preview(self) -> Callable[[], Generator[Part]] | None:
        """Opens the parts once more, uncounted. None if they can't differ in their types."""
        several = len(self.selected) > 1 or self.files.compression.type in ARCHIVES
        if not (self.selected and several and self.files.format.holds == "types"):
            return None
        quiet = replace(self.use, counters={}, attempt=Attempt())
        return lambda: FileSource(quiet, self.selected).all_parts()

    def parts(self, file: Selected, opened: BinaryIO | None = None) -> Generator[Part]:
        import pyarrow as pa

        format, schema = self.files.format, self.use.dataset.schema
        if format.holds == "bytes":
            raise HeadraceError(
                f"The dataset '{self.use.dataset.name}' is Binary, so it has no rows or columns. "
                "Give it a format such as DelimitedText, or make both ends of a copy Binary."
            )
        declared = len(schema) if isinstance(schema, list) else 0
        partitions = self._partitions(file)
        with closing(self.contents(file, opened)) as contents:
            for content in contents:
                with ExitStack() as cleanup:
                    hooks = self.use.skip_row, self.use.count, cleanup
                    given = content.stream, content.path, self._settings, declared
                    hints = self.use.wanted, self._beside, self.use.uses_column
                    nulls = self.selection.options.treat_empty_as_null
                    rows = format.read(Reading(*given, *hooks, *hints, nulls))
                    columns, batches = self._as_declared(rows.schema), rows.batches
                    if columns is not rows.schema:
                        batches = (batch.rename_columns(columns.names) for batch in batches)
                    reader = pa.RecordBatchReader.from_batches(columns, batches)
                    origin = Origin(content.path, format.name, file.named, rows.line_of, partitions)
                    yield Part(content.name, reader, origin)

    def contents(self, file: Selected, opened: BinaryIO | None = None) -> Generator[Content]:
        entry, codec = file.entry, self.files.compression.type
        with opened or self._open(file) as raw:
            metered = _Metered(raw, entry.size, self.use)
            if codec == "none":
                yield Content(file.name, entry.path, cast(BinaryIO, metered))
            else:
                yield from self._unpacked(file, cast(BinaryIO, metered))
            self.use.count(filesRead=1, dataRead=metered.uncounted)

    def unpacked_name(self, file: Selected) -> str:
        if (codec := self.files.compression.type) == "none":
            return file.name
        from headrace.formats.compression import EXTENSIONS

        return file.name.removesuffix(EXTENSIONS[codec])

    def verify_unchanged(self, file: Entry) -> None:
        if (now := self.store.stat(file.path)) is None:
            raise Missing(self.store.locate(file.path))
        if now.etag != file.etag:
            raise Changed(self.store.locate(file.path))

    def _open(self, file: Selected) -> BinaryIO:
        if file.missing:
            raise Missing(self.store.locate(file.entry.path))
        return self.store.open(file.entry)

    def _beside(self, path: str) -> BinaryIO:
        return self.store.open(self.selection.existing(path))

    def _unpacked(self, file: Selected, stream: BinaryIO) -> Iterator[Content]:
        from headrace.formats.compression import unpack

        entry, codec = file.entry, self.files.compression.type
        keep = self._settings.compression_properties or Unpacking()
        as_folder = keep.preserve_zip_file_name_as_folder
        as_folder = as_folder and keep.preserve_compression_file_name_as_folder
        folder = file.name if as_folder else file.name.rpartition("/")[0]
        for name, inner in unpack(stream, codec, entry.path, entry.size):
            if name is None:
                yield Content(self.unpacked_name(file), entry.path, inner)
            elif ".." in join(name).split("/"):
                raise BadName(f"{entry.path} holds '{name}', which leads outside its folder.")
            elif not name.startswith("__MACOSX/") or self.files.as_bytes:
                yield Content(join(folder, name), join(entry.path, name), inner)

    def _as_declared(self, columns: pa.Schema) -> pa.Schema:
        """In a legacy dataset, the `structure` names the columns of a file that has no header."""
        import pyarrow as pa

        structure = self.use.dataset.schema
        headerless = columns.names == [f"Prop_{index}" for index in range(len(columns))]
        legacy = self.use.dataset.type.lower() != self.files.format.name.lower()
        if not (legacy and headerless and isinstance(structure, list)):
            return columns
        names = [member(column, "name") for column in structure[: len(columns)]]
        names += [None] * (len(columns) - len(names))
        return pa.schema(c.with_name(n or c.name) for c, n in zip(columns, names, strict=True))

    def _partitions(self, selected: Selected) -> dict[str, str | None]:
        given, file = self.selection.settings, selected.entry
        if not given.enable_partition_discovery:
            return {}
        root = join(given.partition_root_path) or join(file.path.removesuffix(selected.name))
        if root and not file.path.startswith(f"{root}/"):
            root = join(self.files.container, root)
        if root and not file.path.startswith(f"{root}/"):
            raise HeadraceError(
                f"{file.path} isn't under the partitionRootPath '{given.partition_root_path}'."
            )
        pairs = (step.partition("=") for step in file.path[len(root) :].split("/")[:-1])
        return {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in pairs
            if equals
        }


class _Metered(io.BufferedIOBase):
    def __init__(self, stream: BinaryIO, size: int, use: Use) -> None:
        self._stream, self._use = stream, use
        self.uncounted = size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int | None = -1) -> bytes:
        self._use.attempt.checkpoint()
        data = self._stream.read(-1 if size is None else size)
        if counted := min(len(data), self.uncounted):
            self.uncounted -= counted
            self._use.count(dataRead=counted)
        return data

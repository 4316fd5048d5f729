"""A sink's files: what each is called, and how bytes or rows get into it."""

import io
import posixpath
import re
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from headrace.connectors.stores import PARTIAL, join, steps_of
from headrace.definitions import shapes
from headrace.errors import HeadraceError

from ..base import Part, Use
from ..groups import in_groups, merged
from .definition import read_files, store_of
from .settings import SinkSettings

if TYPE_CHECKING:
    import pyarrow as pa


class FileSink:
    columns: pa.Schema | None = None

    def __init__(self, use: Use) -> None:
        self.use = use
        self.store, self.files = store_of(use), read_files(use.dataset)
        given, format = shapes.read(SinkSettings, use.options, use.where), self.files.format
        where = use.where / "formatSettings"
        self._settings = shapes.read(format.write_settings, given.format_settings, where)
        self.behavior = given.store_settings.copy_behavior or given.copy_behavior
        self.connections = (
            given.store_settings.max_concurrent_connections or given.max_concurrent_connections
        )
        self.metadata = given.store_settings.metadata
        self.merges = bool(self.files.file_name) or self.behavior == "MergeFiles"
        """Whether everything goes into one file."""
        self._claimed: dict[str, str] = {}
        self._written: list[str] = []
        self._lock = threading.Lock()
        use.count(dataWritten=0, filesWritten=0)

    def write(self, parts: Iterable[Part]) -> None:
        """Thread-safe, unless the sink `merges`."""
        if self.files.format.holds == "bytes":
            raise HeadraceError(
                f"The dataset '{self.use.dataset.name}' is Binary, so it takes no rows. "
                "Give it a format such as DelimitedText, or make both ends of the copy Binary."
            )
        if not self.merges:
            for part in parts:
                self._write_rows(self._name_for(part), part, part.rows)
        elif found := merged(parts):
            name = self.files.file_name or self._generated("") + self._extension()
            self._write_rows(name, *found)

    def name_for_bytes(self, name: str, *, named: bool) -> str:
        """The name of the file that a source file's bytes go to. `named` is as for `Selected`."""
        if not (self.files.as_bytes or self.files.file_name):
            return self._name_like(name, self.files.format.name, named=named)
        if self.behavior == "FlattenHierarchy" and not self.files.file_name:
            return self._generated(name) + posixpath.splitext(name)[1]
        return self.files.file_name or name

    def claim(self, name: str, source: str) -> str:
        """The path to write `name` at. No two sources may share one."""
        steps_of(name)
        path = join(self.files.folder, name)
        if not self.files.file_name:
            path += self._packed_extension()
        with self._lock:
            if path in self._claimed:
                raise HeadraceError(
                    f"Both {self._claimed[path]} and {source} would be written to {path}. Name "
                    "only a folder in the sink, and keep the hierarchy or flatten it."
                )
            self._claimed[path] = source
        return self.use.output_paths.path_for(self.store, path) if self.use.output_paths else path

    @contextmanager
    def create(
        self, path: str, modified: datetime | None = None
    ) -> Iterator[Callable[[str], AbstractContextManager[BinaryIO]]]:
        """Gives a function that opens the content. Only an archive keeps the name it is given."""
        keeping = None
        if self.metadata:
            from .labels import metadata_for

            keeping = self.store.with_metadata(metadata_for(self.metadata, modified))
        with (keeping or self.store).create(path, self.use.attempt) as stream:
            metered = _Metered(stream, self.use)
            if self.files.compression.type == "none":
                yield lambda name: nullcontext(cast(BinaryIO, metered))
            else:
                from headrace.formats.compression import pack

                with pack(cast(BinaryIO, metered), self.files.compression) as member:
                    yield member
        self.written(path, metered.tell())
        if self.metadata and not keeping:
            self.use.count(filesWithoutMetadata=1)

    def written(self, path: str, size: int) -> None:
        self._written.append(path)
        self.use.count(filesWritten=1, dataWritten=size)

    def announce(self) -> None:
        if self.use.counters["filesWritten"]:
            one = len(self._claimed) == 1
            place = next(iter(self._claimed)) if one else self.files.folder
            self.use.attempt.delivered(self.store.locate(place))

    def announce_each(self) -> None:
        """Say which files were written, for a copy that may not deliver them all."""
        for path in sorted(self._written):
            if not PARTIAL.fullmatch(posixpath.basename(path)):
                self.use.attempt.delivered(self.store.locate(path))

    def _write_rows(self, name: str, part: Part, batches: Iterable[pa.RecordBatch]) -> None:
        source = part.full_name
        for each_name, rows in self._split(name, part, batches):
            inner = posixpath.basename(each_name).removesuffix(self._packed_extension())
            with self.create(self.claim(each_name, source)) as member, member(inner) as stream:
                self.files.format.write(stream, part.rows.schema, rows, self._settings)

    def _split(
        self, name: str, part: Part, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[tuple[str, Iterable[pa.RecordBatch]]]:
        limit = self._settings.max_rows_per_file or 0
        if limit <= 0:
            yield name, batches
            return
        stem = posixpath.splitext(name.removesuffix(self._packed_extension()))[0]
        extension = name[len(stem) :]
        if self._settings.file_name_prefix and (self.merges or not part.origin):
            stem = join(self._settings.file_name_prefix)
        index = None
        for index, run in enumerate(in_groups(batches, limit)):
            yield f"{stem}_{index:05}{extension}", run
        if index is None:
            yield f"{stem}_00000{extension}", ()

    def _name_for(self, part: Part) -> str:
        if part.origin is None:
            return re.sub(r'[\\/<>:"|?*]', "_", part.name) + self._extension()
        return self._name_like(part.name, part.origin.format, named=part.origin.named)

    def _name_like(self, name: str, format: str, *, named: bool) -> str:
        stem, extension = posixpath.splitext(name)
        if format != self.files.format.name or (self._settings.file_extension and not named):
            extension = self._extension()
        flatten = self.behavior == "FlattenHierarchy"
        return (self._generated(name) if flatten else stem) + extension

    def _generated(self, name: str) -> str:
        """The same for a later attempt, which then replaces the files of an earlier one."""
        own = f"_{uuid.uuid5(uuid.NAMESPACE_URL, name)}" if name else ""
        paths = self.use.output_paths
        return f"data_{paths.name_id if paths else self.use.attempt.id}{own}"

    def _extension(self) -> str:
        extension = self._settings.file_extension or self.files.format.extension
        return f".{extension.removeprefix('.')}".removesuffix(self._packed_extension())

    def _packed_extension(self) -> str:
        if (codec := self.files.compression.type) == "none":
            return ""
        from headrace.formats.compression import EXTENSIONS

        return EXTENSIONS[codec]


class _Metered(io.BufferedIOBase):
    def __init__(self, stream: BinaryIO, use: Use) -> None:
        self._stream, self._attempt = stream, use.attempt
        self._written = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        self._attempt.checkpoint()
        self._written += (size := self._stream.write(data))
        return size

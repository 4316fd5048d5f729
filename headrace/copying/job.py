"""One execution of a Copy activity: from its two datasets to its counters."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import BinaryIO

from headrace.connectors.stores import BadName, Changed, Forbidden, Missing, StoreError
from headrace.datasets import files, kind_of
from headrace.datasets.base import Part, Sink, Use
from headrace.datasets.files.reading import FileSource
from headrace.datasets.files.selection import Selected
from headrace.datasets.files.writing import FileSink
from headrace.errors import HeadraceError, Where
from headrace.formats.base import ARCHIVES
from headrace.rows.threads import in_order, workers_for

from . import shares
from .logs import Log, timestamp
from .settings import CopySettings
from .shares import Tally
from .translator import read_translator, typed_structure

_BLOCK = 4 * 1024 * 1024
_PARTITIONS = 4


class Job:
    def __init__(
        self, settings: CopySettings, source: Use, sink: Use, log: Log, where: Where
    ) -> None:
        self._settings, self._log = settings, log
        self._translator = read_translator(settings.translator, where / "translator")
        self.counters = source.counters
        self._source = replace(source, parallel_copies=settings.parallel_copies or _PARTITIONS)
        self._sink = replace(sink, counters=self.counters)
        if settings.enable_skip_incompatible_row:
            self._source = replace(self._source, skip_row=self._skip_row)
            self._sink = replace(self._sink, skip_row=self._take_back_row)
        self._copied: list[Selected] = []
        self.tally = Tally(self.counters)
        self.shares: list[list[Selected]] = []
        """The files that `run` has left to be copied in shares."""
        self.shared_folder: str | None = None
        """Where those go."""
        self.types = (source.dataset.type, sink.dataset.type)
        self.most_workers = 0
        """The definition's own limit on files at once, if it has one."""

    def run(self, share: list[Selected] | None = None) -> None:
        source_kind = kind_of(self._source.dataset.type)
        sink_kind = kind_of(self._sink.dataset.type)
        if source_kind is not files:
            with source_kind.source(self._source) as parts, sink_kind.sink(self._sink) as sink:
                self._row_writer(sink)(parts)
            self.tally.workers = self.counters.get("usedParallelCopies", 1)
            return
        # Before the sink opens, so that a missing file runs no pre-copy script.
        source = FileSource(self._wanting(), share)
        with sink_kind.sink(self._sink) as sink:
            if not isinstance(sink, FileSink):
                self._all_rows(source, sink)
            elif share or not self._split(source, sink):
                self._between_stores(source, sink)
        if source.selection.settings.delete_files_after_completion:
            self.tally.doomed = self._copied
        if not share:
            self._remove(source, self.tally.take_doomed())

    def remove(self, share: list[Selected]) -> None:
        self._remove(FileSource(self._source, share), share)

    def _wanting(self) -> Use:
        if not (translator := self._translator).collection_reference:
            return self._source
        from .unfolding import wanted_by

        return replace(self._source, wanted=wanted_by(translator))

    def _split(self, source: FileSource, sink: FileSink) -> bool:
        """Not archives: only their entries would tell whether two get one name."""
        limits = (self._settings.parallel_copies, source.connections, sink.connections)
        self.most_workers = min(filter(None, limits), default=0)
        divisible = not sink.merges and source.files.compression.type not in ARCHIVES
        if divisible and shares.is_many(source.selected):
            self.shares = shares.cut(source.selected, source.unpacked_name)
            self.shared_folder = sink.store.locate(sink.files.folder)
        return bool(self.shares)

    def _between_stores(self, source: FileSource, sink: FileSink) -> None:
        if source.files.as_bytes and sink.files.as_bytes:
            self._bytes(source, sink)
        elif sink.merges:
            self._all_rows(source, sink)
        else:
            write = self._row_writer(sink)

            def copy(file: Selected) -> None:
                with closing(source.parts(file)) as parts:
                    write(parts)
                if self._settings.validate_data_consistency:
                    source.verify_unchanged(file.entry)

            self._each(source, sink, copy)

    def _all_rows(self, source: FileSource, sink: Sink) -> None:
        with closing(source.all_parts()) as parts:
            self._row_writer(sink, source.preview())(parts)
        self._copied = source.selected
        for file in source.selected:
            if self._settings.validate_data_consistency:
                source.verify_unchanged(file.entry)
            self._note(file)

    def _row_writer(
        self, sink: Sink, preview: Callable[[], Generator[Part]] | None = None
    ) -> Callable[[Iterable[Part]], None]:
        from .planning import Target
        from .translating import Translation

        holds, stored_as = getattr(sink, "holds", "table"), getattr(sink, "stored_as", None)
        target, merging = Target(holds, sink.columns, stored_as=stored_as), True
        if isinstance(sink, FileSink):
            format, structure = sink.files.format, typed_structure(self._sink.dataset)
            target = Target(format.holds, structure=structure, refuse=format.refuse_unwritable)
            merging = sink.merges
        given = self._source, self._translator, target
        translate = Translation(*given, merging=merging, preview=preview)
        self._source.count(rowsRead=0, rowsCopied=0)

        def write(parts: Iterable[Part]) -> None:
            with closing(translate(parts)) as translated:
                sink.write(translated)

        return write

    def _bytes(self, source: FileSource, sink: FileSink) -> None:
        if sink.files.compression.type in ARCHIVES and sink.files.file_name:
            self._archive(source, sink)
        elif sink.merges and len(source.selected) > 1:
            raise HeadraceError(
                f"{len(source.selected)} binary files can't be merged into one. "
                "Name only a folder in the sink, and don't set MergeFiles."
            )
        else:
            self._each(source, sink, lambda file: self._file_bytes(source, sink, file), skip=True)

    def _archive(self, source: FileSource, sink: FileSink) -> None:
        if not source.selected:
            return
        with sink.create(sink.claim(sink.files.file_name, "the source")) as member:
            for file in source.selected:
                with closing(source.contents(file)) as contents:
                    for content in contents:
                        with member(content.name) as stream:
                            _pour(content.stream, stream.write)
                if self._settings.validate_data_consistency:
                    source.verify_unchanged(file.entry)
        self._copied = source.selected

    def _file_bytes(self, source: FileSource, sink: FileSink, file: Selected) -> None:
        entry, verify = file.entry, self._settings.validate_data_consistency
        plain = source.files.compression.type == sink.files.compression.type == "none"
        path = sink.claim(sink.name_for_bytes(file.name), entry.path) if plain else None
        direct = path and not (verify or file.missing or sink.metadata)
        if path and direct and sink.store.fetch(source.store, entry, path, self._sink.attempt):
            self._source.count(filesRead=1, dataRead=entry.size)
            sink.written(entry.size)
            return
        with closing(source.contents(file)) as contents:
            for content in contents:
                target = path or sink.claim(sink.name_for_bytes(content.name), content.path)
                digest = hashlib.md5(usedforsecurity=False)
                with (
                    sink.create(target, entry.modified) as member,
                    member(content.name.rpartition("/")[2]) as out,
                ):
                    _pour(content.stream, out.write, *([digest.update] if verify else []))
                    if verify:
                        source.verify_unchanged(entry)
                    if verify and plain and entry.md5 not in (None, digest.digest()):
                        raise Changed(source.store.locate(entry.path))
                if verify and plain:
                    _verify_written(sink, target, entry.size, digest.digest())

    def _each(
        self,
        source: FileSource,
        sink: FileSink,
        copy: Callable[[Selected], None],
        *,
        skip: bool = False,
    ) -> None:
        """Small files go many at a time. A large one overlaps its own reading and writing."""

        def attempt(file: Selected) -> None:
            self._source.attempt.checkpoint()
            try:
                copy(file)
            except StoreError as error:
                if not (skip and not file.named and self._may_skip(error)):
                    raise
                self.tally.skipped_inconsistent |= isinstance(error, Changed)
                self._source.count(filesSkipped=1)
                self._log.add(timestamp(), "Warning", "FileSkip", file.name, str(error))
            else:
                self._copied.append(file)
                self._note(file)

        limits = (self._settings.parallel_copies, source.connections, sink.connections)
        workers = workers_for(source.store.remote or sink.store.remote, *limits)
        small = [file for file in source.selected if file.is_small]
        large = [file for file in source.selected if not file.is_small]
        self.tally.workers = max(1, min(workers, len(small)))
        _drain(in_order(attempt, small, workers))
        _drain(in_order(attempt, large, min(workers, 3 if skip else 1)))

    def _may_skip(self, error: StoreError) -> bool:
        rules = self._settings.skip_error_file
        return {
            Missing: rules.file_missing,
            Forbidden: rules.file_forbidden,
            Changed: rules.data_inconsistency,
            BadName: rules.invalid_file_name,
        }.get(type(error), False)

    def _remove(self, source: FileSource, copied: list[Selected]) -> None:
        """A file that was copied onto itself has a new ETag by now, and so stays."""
        workers = workers_for(source.store.remote, source.connections)
        _drain(in_order(lambda file: source.remove(file.entry), copied, workers))

    def _note(self, file: Selected) -> None:
        if self._settings.logs_every_file():
            self._log.add(timestamp(), "Info", "FileRead", file.name, "The file was copied.")

    def _skip_row(self, row: str, reason: str) -> None:
        self._source.count(rowsRead=1, rowsSkipped=1)
        self._log.add(timestamp(), "Warning", "TabularRowSkip", row, reason)

    def _take_back_row(self, row: str, reason: str) -> None:
        """It was counted as read and copied on its way to the sink."""
        self._source.count(rowsRead=-1, rowsCopied=-1)
        self._skip_row(row, reason)


def _pour(stream: BinaryIO, *takers: Callable[[bytes], object]) -> None:
    while block := stream.read(_BLOCK):
        for take in takers:
            take(block)


def _verify_written(sink: FileSink, path: str, size: int, md5: bytes) -> None:
    written = sink.store.stat(path)
    if written is None or written.size != size or written.md5 not in (None, md5):
        raise Changed(sink.store.locate(path))


def _drain(results: Iterator[None]) -> None:
    for _ in results:
        pass

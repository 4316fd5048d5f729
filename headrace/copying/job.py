"""One execution of a Copy activity: from its two datasets to its counters."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from headrace.connectors.stores import (
    BadName,
    Changed,
    Forbidden,
    Missing,
    StoreError,
    join,
    place_of,
)
from headrace.datasets import files, kind_of
from headrace.datasets.base import Part, Sink, Use
from headrace.datasets.files import bounds
from headrace.datasets.files.definition import read_files, store_of
from headrace.datasets.files.reading import FileSource
from headrace.datasets.files.removal import Removal, Removals
from headrace.datasets.files.selection import Selected, Selection, is_below
from headrace.datasets.files.writing import FileSink
from headrace.errors import HeadraceError, Where
from headrace.expressions import to_text
from headrace.formats.base import ARCHIVES
from headrace.rows.threads import in_order, workers_for
from headrace.runs.storage.shelf import digest
from headrace.values import Json, member

from . import shares
from .file_bytes import can_copy_bytes, copy_file, write_archive
from .inputs import FileInput, Inputs
from .logs import Log, timestamp
from .settings import CopySettings
from .shares import Tally
from .translator import read_translator, typed_structure

_PARTITIONS = 4


class Job:
    def __init__(
        self, settings: CopySettings, source: Use, sink: Use, inputs: Inputs, log: Log, where: Where
    ) -> None:
        self._settings, self._inputs, self._log = settings, inputs, log
        self._translator = read_translator(settings.translator, where / "translator")
        self.counters = source.counters
        self._source = replace(source, parallel_copies=settings.parallel_copies or _PARTITIONS)
        self._sink = replace(sink, counters=self.counters, output_paths=inputs)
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
        self.deletes: Removals | None = None
        """For a move: where its sources are deleted."""
        self.moved: FileInput | None = None

    def run(
        self,
        share: list[Selected] | None = None,
        *,
        written_source: Callable[[], Json] = dict,
        before_commit: Callable[[], object] = lambda: None,
    ) -> None:
        """`written_source` gives the activity's `source` with its expressions."""
        source_kind = kind_of(self._source.dataset.type)
        sink_kind = kind_of(self._sink.dataset.type)
        if source_kind is not files:
            with source_kind.source(self._source) as parts, sink_kind.sink(self._sink) as sink:
                self._row_writer(sink)(parts)
                self.tally.workers = self.counters.get("usedParallelCopies", 1)
                self._log.save()
                before_commit()
            return
        # Before the sink opens, so that a missing file runs no pre-copy script.
        source = FileSource(self._wanting(), share, lambda s: self._select(s, written_source))
        if share and (at_risk := self._input_at_risk(source.selection)):
            self._inputs.add(at_risk, share)
        with sink_kind.sink(self._sink) as sink:
            if not isinstance(sink, FileSink):
                self._all_rows(source, sink)
            elif share:
                self._between_stores(source, sink)
                sink.announce_each()
            elif not self._split(source, sink):
                self._between_stores(source, sink)
            self._note_removals(source)
            self._log.save()
            before_commit()

    def _replaced(self) -> list[str]:
        """The target, if a second copy would replace what this one delivers there."""
        dataset, options = self._sink.dataset, self._sink.options
        if kind_of(dataset.type) is files:
            return [self._target()] if read_files(dataset).file_name else []
        action = to_text(member(options, "tableActionOption"))
        replaces = member(options, "preCopyScript") or "overwrite" in action.lower()
        return [to_text([dataset.linked_service, dataset.properties])] if replaces else []

    def _target(self) -> str:
        """The place of a sink's file or folder."""
        sink = read_files(self._sink.dataset)
        return place_of(store_of(self._sink), join(sink.folder, sink.file_name))

    def _select(self, source: FileSource, written_source: Callable[[], Json]) -> list[Selected]:
        selection = source.selection
        if (at_risk := self._input_at_risk(selection)) is None:
            return source.list_files()
        self._inputs.resume()
        if at_risk.is_removed:
            bounds.check_expressions(self._source, written_source)
            bounds.check_selection(selection)
        selected = self._inputs.select(at_risk, source.list_files)
        if at_risk.is_removed:
            self.moved = at_risk
            self._inputs.will_replace(self._replaced())
            bounds.check_links(source.store, selection.root, (f.entry.path for f in selected))
        return selected

    def _input_at_risk(self, selection: Selection) -> FileInput | None:
        """The source, if the copy deletes its files or may write among them."""
        moves, target = selection.settings.delete_files_after_completion, ""
        if not moves and kind_of(self._sink.dataset.type) is files:
            target = self._target()
        origin = place_of(selection.store, selection.root)
        if not (moves or (target and (is_below(target, origin) or is_below(origin, target)))):
            return None
        return FileInput(
            store=selection.store,
            identity=["Copy", selection.identity, target],
            since=selection.since,
            is_removed=moves,
            may_select=selection.may_select,
            takes_turns=True,
            job=digest(replaced, self._sink.options) if (replaced := self._replaced()) else "",
        )

    def _note_removals(self, source: FileSource) -> None:
        if self._inputs.waiting and self.counters.get("rowsSkipped"):
            raise HeadraceError(
                "The copy skipped rows of files that it would replace, and those rows would be "
                "lost. Nothing was replaced. Write to another place.",
                code="DataWouldBeLost",
            )
        if source.selection.settings.delete_files_after_completion:
            self.deletes = Removals(source.store.locate(""), [], source.connections)
            self.tally.copied = [
                Removal(file.entry.path, file.entry.etag)
                for file in self._copied
                if not self._inputs.is_replaced(source.store, file.entry.path)
            ]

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
        if divisible and shares.is_many(source.selected) and not self._may_replace(sink):
            self.shares = shares.cut(source.selected, source.unpacked_name)
            self.shared_folder = sink.store.locate(sink.files.folder)
        return bool(self.shares)

    def _may_replace(self, sink: FileSink) -> bool:
        """A share couldn't tell that it was writing over a file which another has yet to read."""
        folder = place_of(sink.store, sink.files.folder)
        return any(is_below(place, folder) for place in self._inputs.etags)

    def _between_stores(self, source: FileSource, sink: FileSink) -> None:
        verify = self._settings.validate_data_consistency
        if source.files.as_bytes and sink.files.as_bytes:
            self._bytes(source, sink, verify=verify)
        elif can_copy_bytes(source, sink, self._translator):
            self._each(source, sink, partial(copy_file, source, sink, verify=verify))
        elif sink.merges:
            self._all_rows(source, sink)
        else:
            write = self._row_writer(sink)

            def copy(file: Selected) -> None:
                with closing(source.parts(file)) as parts:
                    write(parts)
                if verify:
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
        translate = Translation(
            self._source, self._translator, target, merging=merging, preview=preview
        )
        self._source.count(rowsRead=0, rowsCopied=0)

        def write(parts: Iterable[Part]) -> None:
            with closing(translate(parts)) as translated:
                sink.write(translated)

        return write

    def _bytes(self, source: FileSource, sink: FileSink, *, verify: bool) -> None:
        if sink.files.compression.type in ARCHIVES and sink.files.file_name:
            write_archive(source, sink, verify=verify)
            self._copied = source.selected
        elif sink.merges and len(source.selected) > 1:
            raise HeadraceError(
                f"{len(source.selected)} binary files can't be merged into one. "
                "Name only a folder in the sink, and don't set MergeFiles."
            )
        else:
            self._each(source, sink, partial(copy_file, source, sink, verify=verify), skip=True)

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


def _drain(results: Iterator[None]) -> None:
    for _ in results:
        pass

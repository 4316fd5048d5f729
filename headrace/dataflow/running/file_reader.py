"""A file source, and the moving or purging of its files."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

from headrace.connectors.stores import Missing, join, place_of, steps_of
from headrace.copying.inputs import AlreadyDelivered, FileInput
from headrace.datasets.base import Part, Use
from headrace.datasets.files import bounds
from headrace.datasets.files.reading import FileSource
from headrace.datasets.files.removal import Removal, Removals
from headrace.datasets.files.selection import Selected, Selection
from headrace.errors import HeadraceError
from headrace.formats.base import ARCHIVES
from headrace.runs.kept_files import KeptFile
from headrace.values import JsonObject

from ..syntax.parser import parse_script
from . import globs
from .ends import End
from .options import (
    FileSourceOptions,
)
from .readers import ColumnTest, Parts, Reader
from .site import Site


class FileReader(Reader):
    options: FileSourceOptions

    def __init__(self, end: End, use: Use, site: Site) -> None:
        super().__init__(end, use)
        store_settings = end.settings.get("storeSettings", {}) | {"enablePartitionDiscovery": True}
        self._use = replace(use, options=end.settings | {"storeSettings": store_settings})
        selection = Selection(self._use)
        self._store, self._files = selection.store, selection.files
        self._source_key = self._job = ""
        self._selected = self._select(selection, site)
        if not (self._selected or self.options.ignore_no_files_found):
            if site.inputs and self._source_key in site.inputs.passed_over:
                raise AlreadyDelivered(_nothing_written(site) | {"warnings": site.inputs.warnings})
            patterns = [join(self._files.container, path) for path in self.options.wildcard_paths]
            places = " or ".join(map(self._store.locate, patterns or [selection.path]))
            raise HeadraceError(
                f"No files were found at {places}. To go on without any, set ignoreNoFilesFound.",
                code=Missing.code,
            )
        self._moves = self._destinations()
        self.has_many_parts = len(self._selected) > 1 or self._files.compression.type in ARCHIVES
        self.skips_columns = self._files.format.holds == "types"
        size = sum(file.entry.size for file in self._selected)
        is_packed = self.skips_columns or self._files.compression.type != "none"
        self.likely_rows = size // (25 if is_packed else 100) + 1
        use.count(dataToRead=size)

    def parts(self, uses_column: ColumnTest | None = None) -> Parts:
        if self._selected:
            use = replace(self._use, uses_column=uses_column)
            yield from FileSource(use, self._selected).all_parts()

    def constants(self, part: Part) -> dict[str, str | None]:
        assert part.origin is not None
        constants = dict(part.origin.partitions)
        if column := self.options.row_url_column:
            constants[column] = "/" + join(part.origin.path.removeprefix(self._files.container))
        return constants

    def files_to_move(self) -> list[str]:
        root = place_of(self._store, "")
        return [root + path for path, to in self._moves.items() if path != to]

    def moves(self) -> list[Removals]:
        files = (file.entry for file in self._selected if self._moves)
        left = [Removal(f.path, f.etag, to) for f in files if (to := self._moves[f.path]) != f.path]
        turns = []
        while left:  # A file goes only once the one that is in its way has gone.
            in_the_way = {file.path for file in left}
            turns.append([file for file in left if file.to not in in_the_way])
            left = [file for file in left if file.to in in_the_way]
        return [Removals(self._store.locate(""), files) for files in turns]

    def files_kept(self, *, may_reread: bool) -> dict[str, list[KeptFile]]:
        job = self._job if may_reread else ""
        files = [KeptFile(f.path, f.etag, job) for each in self.purges(()) for f in each.files]
        return {self._source_key: files} if files else {}

    def purges(self, spared: Container[str]) -> list[Removals]:
        if self._moves or not self.options.purge_files:
            return []
        root, entries = place_of(self._store, ""), (file.entry for file in self._selected)
        files = [Removal(f.path, f.etag) for f in entries if root + f.path not in spared]
        return [Removals(self._store.locate(""), files)] if files else []

    def _select(self, selection: Selection, site: Site) -> list[Selected]:
        given, list_files = self.options, partial(globs.select, selection, self.options)
        if site.inputs is None:
            return list_files()
        if is_removed := bool(given.purge_files or given.move_files):
            globs.check_filters(self._end, self._use)
        # Whatever removes these files goes on from any other that did. A rewrite is one flow's.
        owner = "" if is_removed else site.wiring.name.casefold()
        source = FileInput(
            store=self._store,
            identity=[owner, selection.path, given.wildcard_paths, given.file_list],
            since=selection.since,
            is_removed=is_removed,
            may_select=partial(globs.may_select, selection, given),
            takes_turns=is_removed,
        )
        selected = site.inputs.select(source, list_files)
        self._source_key, self._job = source.key, site.inputs.job_of(source)
        if is_removed:
            root = self._files.container if given.wildcard_paths else selection.path
            bounds.check_links(self._store, root, (file.entry.path for file in selected))
        return selected

    def _destinations(self) -> dict[str, str]:
        if not (move := self.options.move_files):
            return {}
        if len(move) != 2:
            raise self._end.endpoint.error("moveFiles takes ['from', 'to'].", "moveFiles")
        old, new = (join(self._files.container, folder) for folder in move)
        moves = {}
        for path in (file.entry.path for file in self._selected):
            moves[path] = path
            if f"{path}/".startswith(f"{old}/".lstrip("/")):
                moves[path] = join(new, path[len(old) :] or path.rpartition("/")[2])
                steps_of(moves[path])
        if staying := sum(path == to for path, to in moves.items()):
            self.notes["filesNotMoved"] = staying
        return moves


def _nothing_written(site: Site) -> JsonObject:
    """The output of a flow that has no new file to read."""
    sinks = (
        s.name for s in parse_script(site.wiring.flow.script).statements if s.transform == "sink"
    )
    metrics = {sink: {"rowsWritten": 0, "progressState": "Completed"} for sink in sinks}
    return {"runStatus": {"metrics": metrics, "output": {}}, "rowsWritten": 0}

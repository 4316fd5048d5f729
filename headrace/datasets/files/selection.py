"""Which files a source means: by name, wildcard, prefix, list and time."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from headrace.connectors.stores import Entry, FileStore, Missing, join
from headrace.definitions import shapes
from headrace.errors import HeadraceError
from headrace.rows.threads import in_order, workers_for

from ..base import Use
from ..settings import moment_of
from .definition import read_files, store_of
from .settings import SourceSettings

_SMALL_FILE = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Selected:
    entry: Entry
    name: str
    """The path below the folder that was asked for."""
    named: bool = False
    """Asked for by its own name."""
    missing: bool = False
    """A file list names it, but it isn't there."""

    @property
    def is_small(self) -> bool:
        """Small enough for many to be held in memory at once."""
        return self.entry.size <= _SMALL_FILE


class Wildcard:
    """`*` is any run of characters, `?` is one or none, and `^` escapes."""

    def __init__(self, text: str) -> None:
        tokens = re.findall(r"\^[*?^]|\*+|.", text, re.DOTALL)
        self._tokens = ["*" if token[0] == "*" else token for token in tokens]
        self.literal = None if {"*", "?"} & {*self._tokens} else "".join(t[-1] for t in tokens)

    def matches(self, name: str) -> bool:
        # Every place that the pattern so far can reach. A regular expression could take for ever.
        places = {0}
        for token in self._tokens:
            if token == "*":
                places = set(range(min(places), len(name) + 1))
            elif token == "?":
                places |= {place + 1 for place in places if place < len(name)}
            elif not (places := {p + 1 for p in places if name.startswith(token[-1], p)}):
                return False
        return len(name) in places


class Selection:
    def __init__(self, use: Use, *, recursive_by_default: bool = True) -> None:
        self._attempt = use.attempt
        self.files = read_files(use.dataset)
        self.options = shapes.read(SourceSettings, use.options, use.where)
        self.settings = given = self.options.store_settings
        self.store: FileStore = store_of(use)
        self._prefix = given.prefix or self.files.prefix
        choices = (given.recursive, self.options.recursive, recursive_by_default)
        self.recursive = next(choice for choice in choices if choice is not None)
        start, end = self.files.modified
        self._start = moment_of(given.modified_datetime_start or start, "modifiedDatetimeStart")
        self._end = moment_of(given.modified_datetime_end or end, "modifiedDatetimeEnd")

    @property
    def path(self) -> str:
        return join(self.files.folder, self.files.file_name)

    @property
    def name_pattern(self) -> str:
        return join(self.settings.wildcard_file_name) or self.files.file_name or "*"

    @property
    def by_time(self) -> bool:
        return bool(self._start or self._end)

    @property
    def since(self) -> str:
        """The time before which it takes no file, if it has one."""
        return self._start.isoformat() if self._start else ""

    @property
    def by_wildcard(self) -> bool:
        given, name = self.settings, self.files.file_name
        in_dataset = self.files.wild_folder or "*" in name or "?" in name
        return bool(given.wildcard_folder_path or given.wildcard_file_name or in_dataset)

    @property
    def filtered(self) -> bool:
        given = self.settings
        return bool(self.by_time or self.by_wildcard or self._prefix or given.file_list_path)

    @property
    def root(self) -> str:
        """The deepest file or folder that is named outright. Everything selected is below it."""
        if self.settings.file_list_path:
            return self.files.folder
        if self._prefix:
            return join(self.files.container, self._prefix.rpartition("/")[0])
        return self._wild_folders()[0] if self.by_wildcard else self.path

    @property
    def identity(self) -> list[str]:
        """What it selects by, apart from time, whose limits move from one run to the next."""
        given = self.settings
        wildcards = given.wildcard_folder_path, given.wildcard_file_name
        return [self.path, *wildcards, self._prefix, given.file_list_path]

    def may_select(self, path: str) -> bool:
        """False if a file at `path` is certainly not one of those meant."""
        folder, _, name = path.rpartition("/")
        is_flat = not (self.recursive or self._prefix or self._wild_folders()[1])
        if not is_below(path, root := self.root) or (is_flat and root not in (folder, path)):
            return False
        pattern = self.name_pattern.rpartition("/")[2]
        return not self.by_wildcard or Wildcard(pattern).matches(name)

    def select(self) -> list[Selected]:
        """All at once, so that a copy into a subfolder doesn't go on to read its own output."""
        selected = []
        for file in self._candidates():
            self._attempt.checkpoint()
            if file.missing or self.in_time(file.entry):
                selected.append(file)
        return selected

    def in_time(self, file: Entry) -> bool:
        if file.modified is None:
            return not self.by_time
        early = self._start is not None and file.modified < self._start
        return not early and (self._end is None or file.modified < self._end)

    def existing(self, path: str) -> Entry:
        if (entry := self.store.stat(path)) is None:
            raise Missing(self.store.locate(path))
        return entry

    def _candidates(self) -> Iterator[Selected]:
        if self.settings.file_list_path:
            yield from self._listed()
        elif self._prefix:
            yield from self._by_prefix()
        elif self.by_wildcard:
            yield from self._by_wildcard()
        elif (entry := self.existing(self.path)).is_folder:
            yield from _below(entry.path, self._inside(entry.path))
        else:
            # An HTTP source has no path, and its file keeps the folders of its relative URL.
            yield Selected(entry, entry.name if self.path else entry.path, named=True)

    def _inside(self, folder: str) -> Iterator[Entry]:
        entries = self.store.list(folder, recursive=self.recursive)
        return (entry for entry in entries if not entry.is_folder)

    def _listed(self) -> Iterator[Selected]:
        listing = self.existing(join(self.settings.file_list_path))
        try:
            with io.TextIOWrapper(self.store.open(listing), "utf-8-sig") as lines:
                names = dict.fromkeys(join(line.strip()) for line in lines)
        except UnicodeError:
            raise HeadraceError(f"The file list {listing.path} isn't valid UTF-8.") from None
        workers = workers_for(self.store.remote, self.settings.max_concurrent_connections)
        for found in in_order(self._listed_as, [*filter(None, names)], workers):
            yield from found

    def _listed_as(self, name: str) -> list[Selected]:
        entry = self.store.stat(path := join(self.files.folder, name))
        if entry and entry.is_folder:
            return [*_below(self.files.folder, self._inside(path))]
        return [Selected(entry or Entry(path, is_folder=False), name, missing=entry is None)]

    def _by_prefix(self) -> Iterator[Selected]:
        folder, start = self.root, self._prefix.rpartition("/")[2]
        name = Wildcard(join(self.settings.wildcard_file_name) or "*")
        self.existing(self.files.container)
        for child in self.store.list(folder):
            if child.name.startswith(start):
                inside = self.store.list(child.path, recursive=True) if child.is_folder else [child]
                yield from _below(folder, (file for file in inside if name.matches(file.name)))

    def _by_wildcard(self) -> Iterator[Selected]:
        root, steps = self._wild_folders()
        self.existing(root)
        name = Wildcard(self.name_pattern.rpartition("/")[2])
        for folder in self._folders(root, steps):
            yield from _below(root, (f for f in self._inside(folder) if name.matches(f.name)))

    def _wild_folders(self) -> tuple[str, list[Wildcard]]:
        """The folder to search from, and a pattern for each level of folders below it."""
        files, given = self.files, self.settings
        root, pattern = files.folder, ""
        if given.wildcard_folder_path:
            root, pattern = files.container, join(given.wildcard_folder_path)
        elif files.wild_folder:
            root, pattern = "", files.folder
        steps = [Wildcard(step) for step in pattern.split("/") if step]
        while steps and steps[0].literal is not None:
            root = join(root, steps.pop(0).literal)
        return root, [*steps, *map(Wildcard, self.name_pattern.split("/")[:-1])]

    def _folders(self, folder: str, steps: list[Wildcard]) -> Iterator[str]:
        if not steps:
            yield folder
            return
        for child in self.store.list(folder):
            if child.is_folder and steps[0].matches(child.name):
                yield from self._folders(child.path, steps[1:])


def is_below(path: str, folder: str) -> bool:
    """Whether `path` is inside `folder`, or is that very path."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/" if folder else "")


def _below(folder: str, files: Iterator[Entry]) -> Iterator[Selected]:
    return (Selected(file, file.path[len(folder) :].lstrip("/")) for file in files)

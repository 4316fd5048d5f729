"""A copy of very many files, cut into shares that are copied apart and then added up."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Sized
from datetime import datetime
from itertools import batched, groupby

import msgspec

from headrace.datasets.files.removal import Removal, Removals
from headrace.datasets.files.selection import Selected
from headrace.values import JsonObject

FILES_PER_SHARE = 1000
_MOST_SHARES = 100
"""Each one adds a dispatch to the orchestration's history."""


class Tally(msgspec.Struct):
    """What a copy has done, or some of its shares."""

    counters: dict[str, int] = {}
    workers: int = 1
    skipped_inconsistent: bool = False
    copied: list[Removal] = []
    """The sources that a move has copied."""

    def add(self, shares: Iterable[Tally]) -> None:
        totals = Counter(self.counters)
        for share in shares:
            totals.update(share.counters)
            self.workers = max(self.workers, share.workers)
            self.skipped_inconsistent |= share.skipped_inconsistent
            self.copied += share.copied
        self.counters = dict(totals)


class State(msgspec.Struct):
    """What a copy keeps while its shares run."""

    tally: Tally
    start: datetime
    types: tuple[str, str]
    """Of the two datasets."""
    at_once: int
    log_folder: str | None
    places: list[str]
    deletes: Removals | None = None
    """For a move: where its sources are deleted. Its files are those of the tally."""
    source: str = ""
    """For a move: its source's key."""
    reread_by: str = ""
    """For a move: as in `KeptFile`."""
    warnings: list[str] = []
    output: JsonObject | None = None
    """Once everything has been copied."""


class Share(msgspec.Struct):
    """Files to copy, or files to delete."""

    files: list[Selected] = []
    name_id: str = ""
    deletes: Removals | None = None


def is_many(files: Sized) -> bool:
    return len(files) > 2 * FILES_PER_SHARE


def cut(files: list[Selected], name: Callable[[Selected], str]) -> list[list[Selected]]:
    """Names that differ only in their extension stay together, where a clash of theirs is seen."""

    def stem(file: Selected) -> str:
        return posixpath.splitext(name(file))[0]

    shares: list[list[Selected]] = []
    for _, alike in groupby(sorted(files, key=stem), stem):
        if not shares or len(shares[-1]) >= _size(files):
            shares.append([])
        shares[-1] += alike
    return shares


def cut_deletes(deletes: Removals) -> list[Share]:
    parts = batched(deletes.files, _size(deletes.files), strict=False)
    return [Share(deletes=msgspec.structs.replace(deletes, files=list(part))) for part in parts]


def _size(files: Sized) -> int:
    return max(FILES_PER_SHARE, -(-len(files) // _MOST_SHARES))

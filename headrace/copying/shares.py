"""A copy of very many files, cut into shares that are copied apart and then added up."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import groupby

import msgspec

from headrace.datasets.files.selection import Selected

FILES_PER_SHARE = 1000
_MOST_SHARES = 100
"""Each one adds a dispatch to the orchestration's history."""


class Tally(msgspec.Struct):
    """What a copy has done, or some of its shares."""

    counters: dict[str, int] = {}
    workers: int = 1
    skipped_inconsistent: bool = False
    doomed: list[Selected] = []
    """Sources to delete, once everything has been copied."""

    def add(self, shares: Iterable[Tally]) -> None:
        totals = Counter(self.counters)
        for share in shares:
            totals.update(share.counters)
            self.workers = max(self.workers, share.workers)
            self.skipped_inconsistent |= share.skipped_inconsistent
            self.doomed += share.doomed
        self.counters = dict(totals)

    def take_doomed(self) -> list[Selected]:
        """None if a row was skipped, as its file may be the only place that still has it."""
        doomed, self.doomed = self.doomed, []
        return [] if self.counters.get("rowsSkipped") else doomed


class State(msgspec.Struct):
    """What a copy keeps while its shares run."""

    tally: Tally
    start: datetime
    types: tuple[str, str]
    """Of the two datasets."""
    at_once: int
    log_folder: str | None
    place: str | None


class Share(msgspec.Struct):
    files: list[Selected]
    delete: bool = False


def is_many(files: list[Selected]) -> bool:
    return len(files) > 2 * FILES_PER_SHARE


def cut(files: list[Selected], name: Callable[[Selected], str]) -> list[list[Selected]]:
    """Names that differ only in their extension stay together, where a clash of theirs is seen."""

    def stem(file: Selected) -> str:
        return posixpath.splitext(name(file))[0]

    size = max(FILES_PER_SHARE, -(-len(files) // _MOST_SHARES))
    shares: list[list[Selected]] = []
    for _, alike in groupby(sorted(files, key=stem), stem):
        if not shares or len(shares[-1]) >= size:
            shares.append([])
        shares[-1] += alike
    return shares

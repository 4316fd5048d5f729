"""Batches regrouped: in runs of a set number of rows, or many parts' as one."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

    from .base import Part


def in_groups(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[Iterator[pa.RecordBatch]]:
    """Runs of `size` rows; with no positive size, one run of them all."""

    def numbered() -> Iterator[tuple[int, pa.RecordBatch]]:
        done = 0
        for batch in batches:
            while len(batch):
                head = batch.slice(0, size - done % size if size > 0 else len(batch))
                yield done // size if size > 0 else 0, head
                batch, done = batch.slice(len(head)), done + len(head)

    return ((batch for _, batch in run) for _, run in groupby(numbered(), lambda pair: pair[0]))


def merged(parts: Iterable[Part]) -> tuple[Part, Iterator[pa.RecordBatch]] | None:
    """The first part, already opened, and the batches of them all. None if there is no part."""
    if (first := next(parts := iter(parts), None)) is None:
        return None
    return first, (batch for part in chain([first], parts) for batch in part.rows)

"""Every file dataset type. Written against `FileStore` and `Format` alone."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from headrace.values import JsonObject

from ..base import Part, Sink, Use
from .definition import check

__all__ = ["check", "metadata", "sink", "source"]


@contextmanager
def source(use: Use) -> Iterator[Iterator[Part]]:
    from .reading import FileSource

    with closing(FileSource(use).all_parts()) as parts:
        yield parts


@contextmanager
def sink(use: Use) -> Iterator[Sink]:
    from .writing import FileSink

    files = FileSink(use)
    try:
        yield files
    except BaseException:
        files.announce_each()
        raise
    files.announce()


def metadata(use: Use, fields: Sequence[str]) -> JsonObject:
    from .describing import describe

    return describe(use, fields)

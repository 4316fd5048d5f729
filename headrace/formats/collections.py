"""Gives one large document as many: a document for each element of its collection."""

import gzip
from collections.abc import Iterable, Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any

import pyarrow as pa
from msgspec import Raw

from headrace.rows.json_rows import DOCUMENT, ENCODER
from headrace.rows.json_texts import from_lines
from headrace.rows.trees import folded_key

from . import encodings
from .base import Rows, Wanted

_SCHEMA = pa.schema([DOCUMENT])
_HOLE = b"\0"
_BATCH_ROWS = 2000
_HELD_IN_MEMORY = 16 * 1024 * 1024


def document_rows(pieces: Iterable[bytes]) -> Rows:
    """Each piece holds whole documents, one on a line."""
    columns = (from_lines(lines).cast(DOCUMENT.type) for lines in _gathered(pieces))
    return Rows(_SCHEMA, (pa.RecordBatch.from_arrays([c], schema=_SCHEMA) for c in columns))


def _gathered(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Long documents mostly have many columns, and each column costs as much as many values."""
    waiting: list[bytes] = []
    size, piece_size = 0, 3 * encodings.CHUNK // 4
    for piece in pieces:
        if size and len(piece) > 8 * piece_size:  # Alone, it is copied fewer times.
            yield b"".join(waiting)
            waiting, size = [], 0
        waiting.append(piece)
        size += len(piece)
        if size >= max(piece_size, min(_BATCH_ROWS * piece.find(b"\n"), 8 * piece_size)):
            yield b"".join(waiting)
            waiting, size = [], 0
    if size:
        yield b"".join(waiting)


def topped_up(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The first batch decides the columns, so it is made as large as a file's, if rows last."""
    first, size = [], 0
    for batch in batches:
        first.append(batch)
        if (size := size + batch.nbytes) >= encodings.CHUNK // 2:
            break
    yield from [pa.concat_batches(first)] if len(first) > 1 else first
    yield from batches


def can_stream(wanted: Wanted) -> bool:
    """Not if a path into the collection, or an index on the way to it, needs it whole."""
    steps = wanted.collection
    plain = bool(steps) and all(isinstance(step, str) for step in steps)
    return plain and not any(
        all(map(_is_named, steps, path, strict=False)) for path in wanted.outside
    )


def _is_named(step: str | int, key: str | int) -> bool:
    return folded_key(str(step)) == folded_key(str(key))


class Outline:
    """What is wanted of one object on the way to the collection. It fills as the file is read."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self.members: dict[str, Any] = {}

    @property
    def holds_collection(self) -> bool:
        return len(self._wanted.collection) == 1

    def leads_on(self, key: str) -> bool:
        return _is_named(self._wanted.collection[0], key)

    def keeps(self, key: str) -> bool:
        firsts = (str(path[0]) for path in self._wanted.outside if path)
        return any(_is_named(step, key) or _is_named(step.split(".")[0], key) for step in firsts)

    def enter(self, key: str) -> Outline:
        outside = tuple(path[1:] for path in self._wanted.outside if _is_named(path[0], key))
        inner = Outline(Wanted(self._wanted.collection[1:], outside))
        self.members[key] = inner.members
        return inner

    def mark_collection(self, key: str) -> None:
        self.members[key] = [Raw(_HOLE)]

    def mark_empty(self) -> None:
        """There is nothing here at all, so an absent collection isn't a mistyped one."""
        key = str(self._wanted.collection[0])
        if self.holds_collection:
            self.mark_collection(key)
        else:
            self.enter(key).mark_empty()

    def documents(self, elements: Iterable[bytes]) -> Iterator[bytes]:
        """`elements` gives lines of JSON, and fills this outline."""
        found = False
        for lines in _held_back(elements) if self._wanted.outside else elements:
            before, _, after = ENCODER.encode(self.members).partition(_HOLE)
            # In pieces, as what stands around may be far larger than the elements.
            texts = lines.split(b"\n")[:-1]
            count = max(1, encodings.CHUNK // len(before + after))
            for start in range(0, len(texts), count):
                found, some = True, texts[start : start + count]
                yield b"%s%s%s\n" % (before, (after + b"\n" + before).join(some), after)
        if not found:
            yield ENCODER.encode(self.members).replace(_HOLE, b"") + b"\n"


def _held_back(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Until the document ends, since a value that each row needs may follow the collection."""
    with SpooledTemporaryFile(_HELD_IN_MEMORY) as file:
        with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1) as packed:
            for piece in pieces:
                packed.write(piece)
        file.seek(0)
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            for block in iter(partial(packed.read, encodings.CHUNK), b""):
                yield block + packed.readline() if not block.endswith(b"\n") else block

"""Copies files byte for byte, without reading them as rows."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from typing import Any, BinaryIO, cast

from headrace.connectors.stores import Changed
from headrace.datasets.base import Use
from headrace.datasets.files.reading import FileSource
from headrace.datasets.files.selection import Selected
from headrace.datasets.files.writing import FileSink
from headrace.formats import FORMATS
from headrace.formats.base import ARCHIVES
from headrace.values import find_name, member

from .translator import Translator, added_columns

_BLOCK = 4 * 1024 * 1024
_ALWAYS_WRITTEN = ("type", "fileExtension", "quoteAllText", "enableVertiParquet")
"""Format settings that ADF Studio writes whether or not a copy reads rows."""


def can_copy_bytes(source: FileSource, sink: FileSink, translator: Translator) -> bool:
    """Whether the two formats are identical, and the copy asks for no change to the rows."""
    old, new = source.files.format, sink.files.format
    same = (old.name, asdict(cast(Any, old))) == (new.name, asdict(cast(Any, new)))
    same = same and _is_plain(source.use) and _is_plain(sink.use)
    merges = sink.behavior == "MergeFiles" or (sink.merges and len(source.selected) > 1)
    changes_rows = (
        translator.all_mappings()
        or translator.collection_reference
        or added_columns(source.use.options, source.use.where)
        or source.selection.settings.enable_partition_discovery
        or source.use.skip_row
    )
    return same and not (merges or changes_rows or sink.files.compression.type in ARCHIVES)


def _is_plain(use: Use) -> bool:
    """An older dataset is always read as rows if it has a format."""
    settings = member(use.options, "formatSettings") or {}
    asked = (key for key, value in settings.items() if value and value != "0")
    is_current = find_name(use.dataset.type, FORMATS) is not None
    return is_current and all(find_name(key, _ALWAYS_WRITTEN) for key in asked)


def copy_file(source: FileSource, sink: FileSink, file: Selected, *, verify: bool) -> None:
    entry = file.entry

    def claim(name: str, origin: str) -> str:
        return sink.claim(sink.name_for_bytes(name, named=file.named), origin)

    plain = source.files.compression.type == sink.files.compression.type == "none"
    path = claim(file.name, entry.path) if plain else None
    direct = path and not (verify or file.missing or sink.metadata)
    if path and direct and sink.store.fetch(source.store, entry, path, sink.use.attempt):
        source.use.count(filesRead=1, dataRead=entry.size)
        sink.written(path, entry.size)
        return
    with closing(source.contents(file)) as contents:
        for content in contents:
            target = path or claim(content.name, content.path)
            digest = hashlib.md5(usedforsecurity=False)
            with (
                sink.create(target, entry.modified) as entry_named,
                entry_named(content.name.rpartition("/")[2]) as out,
            ):
                _pour(content.stream, out.write, *([digest.update] if verify else []))
                if verify:
                    source.verify_unchanged(entry)
                if verify and plain and entry.md5 not in (None, digest.digest()):
                    raise Changed(source.store.locate(entry.path))
            if verify and plain:
                _verify_written(sink, target, entry.size, digest.digest())


def write_archive(source: FileSource, sink: FileSink, *, verify: bool) -> None:
    if not source.selected:
        return
    with sink.create(sink.claim(sink.files.file_name, "the source")) as entry_named:
        for file in source.selected:
            with closing(source.contents(file)) as contents:
                for content in contents:
                    with entry_named(content.name) as stream:
                        _pour(content.stream, stream.write)
            if verify:
                source.verify_unchanged(file.entry)


def _pour(stream: BinaryIO, *takers: Callable[[bytes], object]) -> None:
    while block := stream.read(_BLOCK):
        for take in takers:
            take(block)


def _verify_written(sink: FileSink, path: str, size: int, md5: bytes) -> None:
    written = sink.store.stat(path)
    if written is None or written.size != size or written.md5 not in (None, md5):
        raise Changed(sink.store.locate(path))

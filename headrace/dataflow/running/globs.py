"""Which files a data flow's source means. Its patterns are Hadoop's, unlike those of Copy."""

import io
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath

from headrace.connectors.stores import Entry, FileStore, join
from headrace.datasets.base import Use
from headrace.datasets.files import bounds
from headrace.datasets.files.selection import Selected, Selection
from headrace.errors import HeadraceError
from headrace.expressions import to_text
from headrace.values import find_name

from .ends import End
from .options import FileSourceOptions

_WILD = re.compile(r"[*?\[]")
_MOST_ALTERNATIVES = 10_000
_LIMITS = (
    *("container", "fileSystem", "bucket", "folderPath", "fileName"),
    *("wildcardPaths", "modifiedAfter", "modifiedBefore"),
)


def select(selection: Selection, options: FileSourceOptions) -> list[Selected]:
    store, container = selection.store, selection.files.container
    if options.file_list:
        found = _listed(selection)
    elif patterns := [path for path in options.wildcard_paths if path.strip()]:
        found = (f for path in patterns for f in _matches(store, container, path.strip()))
    elif entry := store.stat(selection.path):
        found = _files_of(store, entry, named=True)
    else:
        found = _matches(store, container, selection.path.removeprefix(container))
    distinct = {file.entry.path: file for file in found}
    return [file for file in distinct.values() if selection.in_time(file.entry)]


def may_select(selection: Selection, options: FileSourceOptions, path: str) -> bool:
    """Whether `select` would give a new file at `path`."""
    container, file = selection.files.container, PurePosixPath(path)
    if options.file_list or _is_hidden(file.name):
        return False
    patterns = [join(container, each.strip()) for each in options.wildcard_paths if each.strip()]
    spelled = [join(each) for path in patterns or [selection.path] for each in _alternatives(path)]
    folders = [file.parent, *(f.parent for f in takewhile(lambda f: "=" in f.name, file.parents))]
    return any(
        str(place) == pattern or place.full_match(pattern.replace("[^", "[!"))
        for pattern in spelled
        for place in (file, *folders)
    )


def check_filters(end: End, use: Use) -> None:
    """Refuse a name or a filter that is null, where files will be deleted or moved."""
    bounds.check_expressions(use)
    for name, value in end.endpoint.options.items():
        if find_name(name, _LIMITS) and value is None:
            raise bounds.missing_filter_error(name, "null")
        paths = value if name == "wildcardPaths" and isinstance(value, list | tuple) else ()
        if None in paths and not any(join(to_text(path)).strip() for path in paths):
            raise bounds.missing_filter_error(name, "null")


def _listed(selection: Selection) -> Iterator[Selected]:
    store, listing = selection.store, selection.existing(selection.path)
    try:
        with io.TextIOWrapper(store.open(listing), "utf-8-sig") as lines:
            paths = [line.strip() for line in lines if line.strip()]
    except UnicodeError:
        raise HeadraceError(f"The file list {listing.path} isn't valid UTF-8.") from None
    for path in paths:
        roots = (selection.files.container, selection.files.folder)
        found = next(filter(None, (list(_matches(store, root, path)) for root in roots)), None)
        if found is None:
            raise HeadraceError(f"The file list {listing.path} names '{path}', which isn't there.")
        yield from found


def _matches(store: FileStore, root: str, pattern: str) -> Iterator[Selected]:
    for each in _alternatives(pattern):
        for entry in _walk(store, root, join(each).split("/")):
            if not (_WILD.search(each.rpartition("/")[2]) and _is_hidden(entry.name)):
                yield from _files_of(store, entry, named=not _WILD.search(each))


def _alternatives(pattern: str) -> list[str]:
    """`{a,b}/x` as `a/x` and `b/x`."""
    patterns = [pattern]
    for index, each in enumerate(patterns):
        if braces := re.search(r"\{([^{}]*)\}", each):
            before, after = each[: braces.start()], each[braces.end() :]
            patterns += [before + option + after for option in braces[1].split(",")]
            patterns[index] = ""
        if len(patterns) > _MOST_ALTERNATIVES:
            raise HeadraceError(f"The path '{pattern}' has too many alternatives. Use wildcards.")
    return list(filter(None, patterns))


def _walk(store: FileStore, folder: str, steps: list[str]) -> Iterator[Entry]:
    while steps and not _WILD.search(steps[0]):
        folder, steps = join(folder, steps[0]), steps[1:]
    if not steps:
        yield from filter(None, [store.stat(folder)])
        return
    step, rest = steps[0], steps[1:]
    if step == "**":
        yield from _walk(store, folder, rest or ["*"])
    for child in store.list(folder):
        if step == "**":
            if child.is_folder and not _is_hidden(child.name):
                yield from _walk(store, child.path, steps)
        elif fnmatchcase(child.name, step.replace("[^", "[!")):
            if not rest:
                yield child
            elif child.is_folder:
                yield from _walk(store, child.path, rest)


def _files_of(store: FileStore, entry: Entry, *, named: bool) -> Iterator[Selected]:
    """As in Spark, a folder's files include those of partition folders, and of no others."""
    if not entry.is_folder:
        yield Selected(entry, entry.name, named=named)
        return
    folders = [entry.path]
    for folder in folders:
        for child in store.list(folder):
            if child.is_folder:
                folders += [child.path] * ("=" in child.name)
            elif not _is_hidden(child.name):
                yield Selected(child, child.path[len(entry.path) :].lstrip("/"))


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name

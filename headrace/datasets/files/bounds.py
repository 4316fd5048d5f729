"""Checks that a step which deletes files reaches no further than its definition says."""

from collections.abc import Callable, Iterable, Iterator

from headrace.connectors.stores import BadName, FileStore, join
from headrace.errors import HeadraceError
from headrace.expressions import is_dynamic, to_text
from headrace.values import Json, find_name, member

from ..base import Use
from .removal import folders_below
from .selection import Selection, Wildcard

_NAMES = ("container", "fileSystem", "bucketName", "folderPath", "fileName", "fileFilter", "key")
_FILTERS = (
    *("wildcardFolderPath", "wildcardFileName", "prefix", "fileListPath"),
    *("modifiedDatetimeStart", "modifiedDatetimeEnd"),
)
_EXCLUSIVE = (
    *(("fileListPath", other) for other in ("prefix", "wildcardFolderPath", "wildcardFileName")),
    *(("prefix", other) for other in ("wildcardFolderPath", "the dataset's file name")),
)
"""Of each pair, a selection heeds only the first."""


def check_expressions(
    use: Use, written_options: Callable[[], Json] = dict, *, allow_blank: bool = True
) -> None:
    """Refuse a name or a filter whose expression gave null, which would select everything.

    A blank name is the usual way to give none. A blank filter is too, if `allow_blank`.
    """
    sides = (use.dataset.properties, lambda: use.dataset.written), (use.options, written_options)
    for evaluated, written in sides:
        for path, value in _names_and_filters(evaluated):
            is_blank = find_name(path[-1], _FILTERS) and not join(to_text(value)).strip()
            if (value is None or (is_blank and not allow_blank)) and _is_dynamic(written(), path):
                raise missing_filter_error(path[-1], "null" if value is None else "no text")


def missing_filter_error(name: str, result: str) -> HeadraceError:
    return HeadraceError(
        f"The expression in {name} gave {result}. Without that limit more files would be deleted, "
        f"so none were. Mend the expression, or leave {name} out."
    )


def check_selection(selection: Selection) -> None:
    """Refuse a selection that would cover other containers, or ignore part of its definition."""
    files, given = selection.files, selection.settings
    first_folder = join(given.wildcard_folder_path).partition("/")[0]
    named_container = files.container or Wildcard(first_folder).literal is not None
    if files.has_containers and not named_container:
        raise HeadraceError(
            f"The dataset names no container, so wildcardFolderPath '{given.wildcard_folder_path}' "
            "would delete files in every container that it matches. Name one."
        )
    filters = {
        "fileListPath": given.file_list_path,
        "prefix": given.prefix,
        "wildcardFolderPath": given.wildcard_folder_path,
        "wildcardFileName": given.wildcard_file_name.strip("*"),
        "the dataset's file name": files.file_name,
    }
    for one, other in _EXCLUSIVE:
        if filters[one] and filters[other]:
            raise HeadraceError(
                f"Both {one} and {other} say which files to delete. Leave one of them out."
            )


def check_links(store: FileStore, root: str, files: Iterable[str]) -> None:
    """Refuse files that are reached by way of a link to a folder, below the one that is named."""
    for folder in sorted(folders_below(root if store.trusts_named_links else "", files)):
        if store.is_link(folder):
            raise BadName(
                f"{store.locate(folder)} is a link to another folder, whose files would be "
                "deleted too, so none were. Remove the link, or select other files."
            )


def _names_and_filters(properties: Json) -> Iterator[tuple[tuple[str, ...], Json]]:
    for key, value in properties.items() if isinstance(properties, dict) else ():
        if find_name(key, ("location", "storeSettings")):
            yield from (((key, *path), inner) for path, inner in _names_and_filters(value))
        elif find_name(key, _NAMES + _FILTERS):
            yield (key,), value


def _is_dynamic(written: Json, path: tuple[str, ...]) -> bool:
    return is_dynamic(written) or (bool(path) and _is_dynamic(member(written, path[0]), path[1:]))

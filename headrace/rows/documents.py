"""JSON documents as rows: whole in one column, until paths say which values become columns."""

import re
from collections.abc import Iterable
from itertools import islice

import pyarrow as pa

from headrace.errors import HeadraceError

from .json_rows import has_documents
from .json_texts import to_documents, to_lines
from .names import MAX_COLUMNS, check_column_count
from .trees import Path, Tree

__all__ = ["Path", "as_columns", "dotted", "first_columns", "parse_path", "texts_at", "tree_of"]

_STEP = r"""\[\s*(?:'((?:[^']|'(?!\s*\]))*)'|"([^"]*)"|(\d+))\s*\]|\.?([^.\[\]]+)"""


def parse_path(text: str) -> tuple[bool, Path]:
    """Whether a JSON path starts at the root, and its steps."""
    rooted = re.match(r"\$(?=[.\[]|$)", text) is not None
    steps: list[str | int] = []
    position, step = int(rooted), re.compile(_STEP)
    while position < len(text):
        if not (found := step.match(text, position)) or found[4] == "*":
            raise HeadraceError(
                f"The JSON path {text} can't be read at character {position + 1}. "
                "Write it as $['order']['lines'][0] or $.order.lines[0]."
            )
        steps.append(int(found[3]) if found[3] else found[found.lastindex or 0])
        position = found.end()
    return rooted, tuple(steps)


def tree_of(batch: pa.RecordBatch | None, *, exact: bool = True) -> Tree:
    return Tree(b"" if batch is None else to_lines(to_documents(batch)), exact=exact)


def texts_at(batch: pa.RecordBatch, path: Path) -> pa.Array:
    return tree_of(batch, exact=False).at(path).as_texts()


def first_columns(rows: pa.RecordBatchReader) -> list[pa.Field]:
    """A source's columns; for documents, those that its first batch shows."""
    if not has_documents(rows.schema):
        return list(rows.schema)
    tree = tree_of(next(rows, None))
    paths = as_columns(tree.leaves(), "The JSON")
    return [pa.field(dotted(path), tree.found_at(path).likely_type()) for path in paths]


def as_columns(paths: Iterable[Path], owner: str) -> list[Path]:
    """The paths, unless there are more than a table may have columns."""
    found = list(islice(paths, MAX_COLUMNS + 1))
    advice = (
        "Each key, at any depth, makes one. List the columns in the translator's mappings, or set "
        "its columnFlattenSettings.treatStructAsString."
    )
    check_column_count(len(found), owner, advice)
    return found


def dotted(path: Path, separator: str = ".") -> str:
    return separator.join(map(str, path))

"""A sheet's rows as Python values.

Calamine is ten times faster than openpyxl, but holds every cell of a sheet in memory, empty or
not, and loses long integers and dates before 1900. It gets the sheet in pieces; openpyxl reads the
few sheets for which that isn't enough.
"""

import io
import warnings
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import time
from itertools import islice, repeat
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    CellErrorType,
    PasswordError,
)

from headrace.errors import suggest
from headrace.rows.names import Names

from ..base import FormatError, Reading
from .areas import Area
from .survey import MAX_HELD, Package

type Row = tuple[int, Sequence[Any]]
"""Its number, and its values from the area's first column on."""

_XLS = b"\xd0\xcf\x11\xe0"
_DAMAGE = (
    *(CalamineError, BadZipFile, zlib.error, NotImplementedError, SyntaxError),
    *(LookupError, ValueError, TypeError, EOFError, OSError),
)

# It warns of each feature that it would lose on saving.
warnings.filterwarnings("ignore", module="openpyxl")


def sheet_rows(file: Reading, sheet: str | int, area: Area) -> Generator[Row]:
    content = file.stream.read(MAX_HELD + 1)
    if len(content) > MAX_HELD:
        raise FormatError(f"{file.path} is past the limit of {MAX_HELD:,} bytes. Save it as CSV.")
    if not content.startswith((b"PK", _XLS)):
        raise FormatError(
            f"{file.path} isn't an Excel workbook: it starts with {content[:20]!r}. "
            "If it is text, read it with a DelimitedText dataset."
        )
    with _explained(file.path), closing(_rows(content, file.path, sheet, area)) as rows:
        for number, values in islice(enumerate(rows, 1), area.top - 1, area.bottom):
            yield number, values[area.left - 1 : area.right]


def _rows(content: bytes, path: str, sheet: str | int, area: Area) -> Generator[Sequence[Any]]:
    if content.startswith(_XLS):
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            yield from _loaded(workbook, [_choose(workbook.sheet_names, path, sheet)])
        return
    with ZipFile(io.BytesIO(content)) as archive:
        package = Package(archive, path, len(content))
        parts = package.sheets()
        name = _choose(list(parts), path, sheet)
        survey = package.survey(parts[name], area)
        content = package.with_usual_styles(content)
    done = 0
    if survey.repacked:
        with CalamineWorkbook.from_filelike(io.BytesIO(survey.repacked)) as workbook:
            survey.repacked = b""  # Calamine has its own copy.
            for values in _loaded(workbook, workbook.sheet_names):
                if survey.negatives and time in map(type, values):  # Or a date before 1900.
                    break
                done += 1
                yield values
            else:
                return
    yield from _streamed(content, name, done)


def _loaded(workbook: CalamineWorkbook, names: list[str]) -> Iterator[Sequence[Any]]:
    """The rows of sheets that each go on where the last one stopped."""
    done = 0
    for name in names:
        cells = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if not cells.start:
            continue
        top, margin = cells.start[0], [None] * cells.start[1]
        if top < done:
            raise ValueError("its rows are out of order")
        yield from repeat((), top - done)
        rows = cells.to_python(preserve_errors=True, empty_as_none=True)
        yield from ([*margin, *values] for values in rows) if margin else rows
        done = top + len(rows)


def _streamed(content: bytes, name: str, skip: int) -> Iterator[Sequence[Any]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def value_of(cell: Any) -> Any:
        if cell.data_type == "e":
            return CellError(CellErrorType.Other, cell.value)
        value = cell.value
        return unescape(value) if type(value) is str and "_x" in value else value

    options = {"read_only": True, "data_only": True, "keep_links": False}
    with closing(load_workbook(io.BytesIO(content), **options)) as workbook:
        sheet = workbook[name]
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
        for cells in sheet.iter_rows(min_row=skip + 1):
            yield list(map(value_of, cells))


def _choose(names: list[str], path: str, sheet: str | int) -> str:
    if isinstance(sheet, int):
        if 0 <= sheet < len(names):
            return names[sheet]
        raise FormatError(
            f"{path} has no sheet at sheetIndex {sheet}. It counts from 0 to {len(names) - 1}."
        )
    if (index := Names(names).find(sheet, path)) is None:
        raise FormatError(
            f"{path} has no sheet with the sheetName '{sheet}'.{suggest(sheet, names)}"
        )
    return names[index]


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise FormatError(f"{path} needs a password. Save a copy without one.") from None
    except _DAMAGE as error:
        raise FormatError(
            f"{path} can't be read as .xlsx or .xls ({error}). Check the dataset's compression, "
            "and that the file is whole and has no password."
        ) from None

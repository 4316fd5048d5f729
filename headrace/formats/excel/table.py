"""Finds the table in a sheet's rows: its columns, its header, and the rows that hold values."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

import pyarrow as pa
from python_calamine import CellError

from headrace.rows.columns import Traits, with_traits
from headrace.rows.names import check_column_count

from ..base import FormatError, Reading, Rows
from .areas import LAST_ROW, Area, cell_name
from .cells import as_text, is_filled
from .workbook import Row

BATCH_CELLS = 200_000
_TITLE_ROWS = 20
_NUMBERS = with_traits(pa.field("", pa.string()), Traits(numbers=True)).metadata


class Table:
    def __init__(self, file: Reading, area: Area, null_value: str) -> None:
        self._file, self._area, self._null_value = file, area, null_value
        self._kept = range(0)
        """The table's columns, counted from the area's first."""
        self._latest: Sequence[Row] = ()

    def read(self, rows: Iterator[Row], *, header: bool) -> Rows:
        groups = self._groups(rows)
        if not (first := next(groups, [])):
            return Rows(pa.schema([]), iter(()))
        self._kept = self._extent(first)
        check_column_count(len(self._kept), self._file.path, "Set the dataset's range to fewer.")
        names = [""] * len(self._kept)
        if header:
            self._refuse_a_title(first[:_TITLE_ROWS])
            names = self._names(first.pop(0)[1])
        numeric = {n for n, values in enumerate(_columns(first)) if _kinds(values) & {int, float}}
        schema = pa.schema(
            pa.field(name or f"Prop_{n}", pa.string(), metadata=_NUMBERS if at in numeric else None)
            for n, (at, name) in enumerate(zip(self._kept, names, strict=True))
        )
        batches = (b for group in chain([first], groups) for b in self._batches(group, schema))
        return Rows(schema, batches, lambda row: self._latest[row][0])

    def _groups(self, rows: Iterator[Row]) -> Iterator[list[Row]]:
        group, cells, previous = [], 0, None
        for row in rows:
            if not any(map(is_filled, row[1])):
                continue
            if previous and row[0] > previous + 1:
                self._file.count(emptyRowsSkipped=row[0] - previous - 1)
            group.append(row)
            cells, previous = cells + len(row[1]), row[0]
            if cells >= BATCH_CELLS:
                yield group
                group, cells = [], 0
        if group:
            yield group

    def _extent(self, rows: list[Row]) -> range:
        area = self._area
        if area.right:
            return range(area.right - area.left + 1)
        used = [n for n, values in enumerate(_columns(rows)) if any(map(is_filled, values))]
        return range(0 if area.given else used[0], used[-1] + 1)

    def _names(self, values: Sequence[Any]) -> list[str]:
        cells = [values[n] if n < len(values) else None for n in self._kept]
        names = as_text(cells, _kinds(cells), "").to_pylist()
        return [name if is_filled(name) else "" for name in names]

    def _refuse_a_title(self, rows: list[Row]) -> None:
        """A first row with few values, or one that stands apart from a fuller row of text."""
        filled = [list(filter(is_filled, values)) for _, values in rows]
        widest = max(range(len(rows)), key=lambda index: len(filled[index]))
        named, width = len(filled[0]), len(filled[widest])
        # A header may leave its first column, of row labels, without a name.
        corner = named == width - 1 and not is_filled(rows[0][1][self._kept.start])
        apart = rows[widest][0] - rows[0][0] > widest and _kinds(filled[widest]) == {str}
        if widest and not (corner or self._area.given) and (2 * named <= width or apart):
            likely = next(n for n, values in enumerate(filled) if n and 2 * len(values) > width)
            raise FormatError(
                f"Row {rows[0][0]} of {self._file.path} looks like a title, as it names {named} "
                f"of {width} columns. Set the dataset's range to the header's first cell, "
                f"such as {self._cell(rows[widest if apart else likely][0], self._kept.start)}."
            )

    def _batches(self, rows: list[Row], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        columns = _columns(rows)
        self._refuse_strays(rows, columns)
        columns = [columns[n] if n < len(columns) else (None,) * len(rows) for n in self._kept]
        kinds = list(map(_kinds, columns))
        if any(CellError in found for found in kinds) and (faults := self._faults(rows)):
            yield from self._around(rows, faults, schema)
        elif rows:
            self._latest = rows
            arrays = [as_text(*pair, self._null_value) for pair in zip(columns, kinds, strict=True)]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _refuse_strays(self, rows: list[Row], columns: list[tuple[Any, ...]]) -> None:
        for index, values in enumerate(columns):
            if index not in self._kept and any(map(is_filled, values)):
                number = next(row[0] for row, v in zip(rows, values, strict=True) if is_filled(v))
                raise FormatError(
                    f"{self._file.path}, cell {self._cell(number, index)}: a value stands outside "
                    "the columns that the first rows fill. Set the dataset's range to the columns "
                    f"to copy, such as {self._cell(self._area.top, self._kept.start)}:"
                    f"{self._cell(LAST_ROW, self._kept[-1])}."
                )

    def _faults(self, rows: list[Row]) -> dict[int, str]:
        """By row number, in order."""
        faults: dict[int, str] = {}
        for number, values in rows:
            for index, value in enumerate(values):
                if type(value) is CellError and value.value != self._null_value:
                    faults.setdefault(
                        number,
                        f"{self._file.path}, cell {self._cell(number, index)}: the cell shows the "
                        f"error {value.value}. Mend it, or set the dataset's nullValue to that.",
                    )
        return faults

    def _around(
        self, rows: list[Row], faults: dict[int, str], schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        if self._file.skip_row is None:
            number = min(faults)
            # First the rows above, as a Lookup may need no more.
            yield from self._batches([row for row in rows if row[0] < number], schema)
            raise FormatError(faults[number])
        for number, values in rows:
            if number in faults:
                self._file.skip_row(",".join(self._names(values)), faults[number])
        yield from self._batches([row for row in rows if row[0] not in faults], schema)

    def _cell(self, row: int, index: int) -> str:
        return cell_name(row, self._area.left + index)


def _columns(rows: list[Row]) -> list[tuple[Any, ...]]:
    return list(zip_longest(*(values for _, values in rows)))


def _kinds(values: Sequence[Any]) -> set[type]:
    return set(map(type, values))

"""Delimited text as batches of text columns. No type is ever inferred."""

from collections.abc import Iterator
from itertools import chain, islice, starmap

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from headrace.rows.names import check_column_count
from headrace.rows.texts import joined, literal
from headrace.rows.threads import read_ahead

from ..base import FormatError, Reading, Rows
from .dialect import Dialect
from .splitting import END_MARK, Block, Splitter, count_lines
from .standard import to_bytes

_USUAL_DELIMITERS = ",;\t|¦\x01\x02\x1c\x1d\x1e\x1f"
_SAMPLE_ROWS = 40
_ONE_ROW = "If that is more than one row, set the dataset's rowDelimiter."
_TITLE = "If a title stands above the header, set the source's skipLineCount."

type Parsed = tuple[Block, pa.RecordBatch | None]
"""A block has no batch if some row of it doesn't fit."""


def read(file: Reading, dialect: Dialect, skip_lines: int) -> Rows:
    return _Reader(file, dialect).start(skip_lines)


class _Reader:
    def __init__(self, file: Reading, dialect: Dialect) -> None:
        self._file, self._dialect = file, dialect
        self._splitter = Splitter(file, dialect)
        self._standard, self._quoting = self._splitter.standard, self._splitter.quoting
        self._width = 0
        self._any_rows = False
        self._row_per_line = True
        """No empty line or row has been met, so a block's rows tell how many lines it has."""
        self._null_rows: bool | None = None
        self._latest = Block("", 1)
        self._latest_lines: list[int] | None = None

    def start(self, skip_lines: int) -> Rows:
        blocks = self._splitter.blocks(skip_lines)
        blank = f"{self._standard.column} \t" if self._dialect.header else " "
        for block in blocks:
            if block.misquoted:
                self._check_delimiter([block.text.replace(self._standard.quote, "")])
                raise FormatError(self._misquoted(block))
            for found in self._quoting.rows(block.text):
                if found[1].strip(blank):
                    self._width = self._quoting.width(found[1])
                    check_column_count(self._width, self._file.path, _ONE_ROW)
                    start = found.end() if self._dialect.header else found.start()
                    rest = Block(block.text[start:], block.line + count_lines(block.text[:start]))
                    later = read_ahead(map(self._parsed, blocks), lambda b: 4 * len(b[0].text))
                    self._file.cleanup.callback(later.close)
                    names = self._names(found[1], rest)
                    return self._rows(names, chain([self._parsed(rest)], later))
                if self._standard.column in found[1]:
                    self._file.count(emptyRowsSkipped=1)
        return Rows(pa.schema([]), iter(()))

    def _names(self, first_row: str, below: Block) -> list[str]:
        rows = filter(
            None, (row[1] for row in islice(self._quoting.rows(below.text), _SAMPLE_ROWS))
        )
        if not self._dialect.header:
            if self._width == 1 and not self._may_read_whole_lines():
                self._check_delimiter([self._quoting.unquoted(row) for row in rows])
            return [""] * self._width
        if self._width == 1:
            self._check_delimiter([self._quoting.unquoted(first_row)])
            wider = [self._quoting.width(row) > 1 for row in rows]
            if 2 * sum(wider) > len(wider):
                raise self._title()
        return [self._standard.restore_text(name) for name in self._quoting.names(first_row)]

    def _rows(self, names: list[str], blocks: Iterator[Parsed]) -> Rows:
        batches: Iterator[pa.RecordBatch] = chain.from_iterable(starmap(self._batches, blocks))
        kept = self._width
        if self._dialect.header and not names[-1]:
            first = next(batches, None)
            batches = chain([] if first is None else [first], batches)
            # Spreadsheets leave delimiters after the last column.
            while kept > 1 and not names[kept - 1] and (not first or _is_empty(first[kept - 1])):
                kept -= 1
            few = 0 < 2 * sum(map(bool, names)) < kept
            if few or (kept > 1 and names[0] and not any(names[1:])):
                raise self._title()
        names = [name or f"Prop_{index}" for index, name in enumerate(names[:kept])]
        schema = pa.schema([(name, pa.string()) for name in names])
        return Rows(schema, (self._named(batch, schema) for batch in batches), self._line_of)

    def _named(self, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        for extra in batch.columns[len(schema) :]:
            if not _is_empty(extra):
                line = self._line_of(pc.index(_blanks(extra), False).as_py())
                raise FormatError(
                    f"{self._file.path}, line {line}: a value stands in a column with no name. "
                    "Name it in the header."
                )
        return pa.RecordBatch.from_arrays(batch.columns[: len(schema)], schema=schema)

    def _parsed(self, block: Block) -> Parsed:
        if block.misquoted:
            return block, None
        try:
            if self._row_per_line:
                batch = self._parse(block.text, empty_lines=True)
                self._row_per_line = not _has_blank_row(batch)
            if not self._row_per_line:
                return block, self._parse(block.text)
        except pa.ArrowInvalid:
            return block, None
        quoted = self._standard.quote and self._standard.quote in block.text
        if not (quoted and any(map(_has_line_break, batch.columns))):
            block.lines = len(batch)
        return block, batch

    def _batches(self, block: Block, batch: pa.RecordBatch | None) -> Iterator[pa.RecordBatch]:
        if block.misquoted:
            self._reject(block.text, self._misquoted(block))
            return
        self._latest, self._latest_lines = block, None
        if self._null_rows is None and block.text:
            self._null_rows = self._could_be_from_adf(block.text)
        if batch is None or (block.lines is None and self._may_pass_over(batch, block.text)):
            yield from self._around_odd_rows(block)
        elif batch.num_rows:
            self._any_rows = True
            yield batch

    def _could_be_from_adf(self, text: str) -> bool:
        """ADF writes a row of nulls as bare delimiters, just as a spreadsheet saves an empty row.

        Only the quoting of the other rows tells the two apart.
        """
        rows = [row[0] for row in islice(self._quoting.rows(text), _SAMPLE_ROWS)]
        sample = "".join(rows if self._dialect.header else rows[1:])
        return not (
            self._dialect.quote and self._quoting.has_bare_words(sample, self._dialect.nulls)
        )

    def _may_pass_over(self, batch: pa.RecordBatch, text: str) -> bool:
        if self._width == 1:
            return count_lines(text) > len(batch)
        return not self._null_rows and _has_blank_row(batch)

    def _runs(self, text: str) -> Iterator[tuple[str, str]]:
        return self._quoting.runs(text, self._width, null_rows=bool(self._null_rows))

    def _around_odd_rows(self, block: Block) -> Iterator[pa.RecordBatch]:
        good, fatal, line, empty = [], None, block.line, 0
        for fitting, odd in self._runs(block.text):
            good.append(fitting)
            self._any_rows |= bool(fitting)
            line += count_lines(fitting)
            if odd.strip(f"{self._standard.column} \t\r\n{END_MARK}"):
                at_top = self._dialect.header and not self._any_rows
                reason = self._ragged(self._quoting.width(odd.rstrip("\r\n")), line, at_top)
                if not self._file.skip_row:
                    fatal = reason
                    break
                self._reject(odd, reason)
            elif odd and (self._width == 1 or self._standard.column in odd):
                empty += 1
            line += count_lines(odd)
        if empty:
            self._file.count(emptyRowsSkipped=empty)
        if text := "".join(good):  # First, as a Lookup may need no more.
            yield self._parse(text)
        if fatal:
            raise FormatError(fatal)

    def _line_of(self, row: int) -> int:
        if self._latest_lines is None:
            self._latest_lines, line = [], self._latest.line
            for fitting, odd in self._runs(self._latest.text):
                for found in self._quoting.rows(fitting):
                    self._latest_lines.append(line)
                    line += count_lines(found[0])
                line += count_lines(odd)
        return self._latest_lines[row]

    def _parse(self, text: str, *, empty_lines: bool = False) -> pa.RecordBatch:
        text = self._quoting.doubled(text)
        # Arrow would take this for a byte order mark, and refuses an empty file.
        data = to_bytes(f"\n{text}" if text[:1] in ("\ufeff", "") else text)
        names = [str(index) for index in range(self._width)]
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=self._standard.column,
                quote_char=self._standard.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=not empty_lines,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=list(self._dialect.nulls),
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
        )
        columns = (c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns)
        return pa.RecordBatch.from_arrays([*map(self._standard.restore, columns)], names)

    def _reject(self, text: str, reason: str) -> None:
        if self._file.skip_row is None:
            raise FormatError(reason)
        self._file.skip_row(self._standard.restore_text(text.rstrip("\r\n")), reason)

    def _may_read_whole_lines(self) -> bool:
        """People choose a rare delimiter to get each line as one value. A comma isn't rare."""
        column = self._dialect.column
        return not (column == "," or column.isalnum() or self._file.declared_columns > 1)

    def _check_delimiter(self, rows: list[str]) -> None:
        """Refuses rows of one value that another delimiter would split, all alike."""
        column = self._dialect.column
        if self._file.declared_columns == 1 or not column or self._standard.column in rows[0]:
            return
        rows = [self._standard.restore_text(row) for row in rows]
        likely = max(_USUAL_DELIMITERS, key=rows[0].count)
        # A lone value may well hold a semicolon, and each line of SQL ends with one.
        splits = len(rows) > 1 and any(likely in row.rstrip(f"{likely} ") for row in rows)
        telling = self._dialect.header or splits or not likely.isprintable()
        if telling and likely in rows[0] and len({row.count(likely) for row in rows}) == 1:
            place = "header" if self._dialect.header else "first row"
            raise FormatError(
                f"The {place} of {self._file.path} has no {column!r} but holds {likely!r}. Set the "
                f"dataset's columnDelimiter to {likely!r}, or declare one column in its schema."
            )

    def _title(self) -> FormatError:
        return FormatError(
            f"The header of {self._file.path} names one column, or few, but its rows have more. "
            + _TITLE
        )

    def _ragged(self, width: int, line: int, at_top: bool) -> str:
        model = "the header" if self._dialect.header else "the first row"
        advice = "Check the dataset's columnDelimiter and quoteChar."
        if at_top and width > self._width:
            advice = f"{_TITLE} Otherwise, check the dataset's columnDelimiter and quoteChar."
        return (
            f"{self._file.path}, line {line}: the row has {_values(width)}, "
            f"but {model} has {self._width}. {advice}"
        )

    def _misquoted(self, block: Block) -> str:
        advice = "Double each quote inside a quoted value, or check the dataset's quoteChar."
        escape, quote = self._dialect.escape, self._standard.quote
        if escape not in ("", quote) and escape + quote in block.text:
            advice = f"If {escape} is plain text here, set the dataset's escapeChar to {quote}."
        return (
            f"{self._file.path}, line {block.line}: a quoted value doesn't end properly. {advice}"
        )


def _has_line_break(values: pa.Array) -> bool:
    whole = joined(values)
    return b"\n" in whole or b"\r" in whole


def _values(count: int) -> str:
    return "1 value" if count == 1 else f"{count} values"


def _blanks(values: pa.Array) -> pa.Array:
    return pc.or_kleene(values.is_null(), pc.equal(values, literal("")))


def _is_empty(values: pa.Array) -> bool:
    return not _blanks(values).false_count


def _has_blank_row(batch: pa.RecordBatch) -> bool:
    blank = None
    for values in batch.columns:
        blank = _blanks(values) if blank is None else pc.and_(blank, _blanks(values))
        if not blank.true_count:
            return False
    return True

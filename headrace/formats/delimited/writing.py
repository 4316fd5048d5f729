"""Batches as delimited text, a column at a time."""

from collections.abc import Iterable
from functools import reduce
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from headrace.rows.convert import is_binary, is_plain_text
from headrace.rows.texts import concat, joined, literal, to_text

from ..base import FormatError
from ..encodings import utf8_writer
from .dialect import Dialect

type _Pieces = list[pa.Array | str]
"""Arrays and literals that spell a column's cells when put end to end."""


def write(
    stream: BinaryIO,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    dialect: Dialect,
    *,
    quote_all: bool,
) -> None:
    if not schema:
        return
    if not dialect.column and len(schema) > 1:
        raise FormatError(f"{len(schema)} columns can't be written with no columnDelimiter.")
    for typed, _, advice in dialect.typed_escapes():
        if len(schema) > 1 or typed == dialect.row:
            raise FormatError(advice)
    emit, row = utf8_writer(stream, dialect.encoding), dialect.row or "\r\n"
    if dialect.header:
        # Bare, these spaces would be read as part of the delimiter.
        padded = len(schema) > 1 and all(name.startswith(" ") for name in schema.names[1:])
        names = _spelled(pa.array(schema.names, pa.string()), "the header", dialect, quoted=padded)
        emit((dialect.column.join(concat(*names).to_pylist()) + row).encode())
    # A row of nulls would be read as an empty line, or as a spreadsheet's empty row.
    marks_nulls = dialect.quote and not dialect.nulls[0] and (len(schema) == 1 or not quote_all)
    for batch in batches:
        cells = [
            _spelled(
                to_text(values, column),
                f"column '{column.name}'",
                dialect,
                quoted=quote_all and _is_worded(column),
            )
            # The files of a merge may differ in their types.
            for values, column in zip(batch.columns, batch.schema, strict=True)
        ]
        if marks_nulls and all(values.null_count for values in batch.columns):
            blank = reduce(pc.and_, (values.is_null() for values in batch.columns))
            cells[0] = [pc.if_else(blank, literal(dialect.quote * 2), concat(*cells[0]))]
        pieces: _Pieces = []
        for cell, values in zip(cells, batch.columns, strict=True):
            if values.null_count:
                cell = [pc.coalesce(concat(*cell), literal(dialect.nulls[0]))]
            pieces += [*cell, dialect.column]
        emit(joined(concat(*pieces[:-1], row)))


def _is_worded(column: pa.Field) -> bool:
    if pa.types.is_dictionary(column.type):
        column = column.with_type(column.type.value_type)
    return is_plain_text(column) or is_binary(column.type) or bool(pa.types.is_nested(column.type))


def _spelled(text: pa.Array, owner: str, dialect: Dialect, *, quoted: bool) -> _Pieces:
    everything = joined(text)

    def present(*marks: str) -> list[str]:
        return [mark for mark in dict.fromkeys(marks) if mark and mark.encode() in everything]

    quote, breaks = dialect.quote, (dialect.row,) if dialect.row else ("\r", "\n")
    if not quote:
        for mark in present(*breaks, "" if dialect.escape else dialect.column):
            if unwritable := text.filter(pc.match_substring(text, mark)):
                raise FormatError(
                    f"The value {unwritable[0].as_py()[:80]!r} in {owner} holds a delimiter. "
                    "Give the sink dataset a quoteChar."
                )
        marks = present(dialect.escape, dialect.column) if dialect.escape else []
        return [_escaped(text, marks, dialect.escape)]
    escape = dialect.escape or quote
    in_quotes = [quote, _escaped(text, present(escape, quote), escape), quote]
    if quoted:
        return in_quotes
    # Each character of a delimiter, as part of one can run into the next.
    marks = present(*dialect.column, *dialect.row, "\r", "\n", quote)
    risks = [pc.match_substring(text, mark) for mark in marks]
    risks += [pc.equal(text, literal(null)) for null in {"", *dialect.nulls}]
    risky = reduce(pc.or_, risks)
    return [pc.if_else(risky, concat(*in_quotes), text) if risky.true_count else text]


def _escaped(text: pa.Array, marks: list[str], escape: str) -> pa.Array:
    for mark in marks:
        text = pc.replace_substring(text, mark, escape + mark)
    return text

"""Cuts delimited text into blocks of whole, well-quoted rows."""

import re
from collections.abc import Generator, Iterator

import msgspec

from .. import encodings
from ..base import FormatError, Reading
from .dialect import Dialect
from .quoting import quoting_for
from .standard import Standard

MAX_ROW = 32 * 1024 * 1024
"""In characters."""
END_MARK = "\x1a"
"""Ctrl-Z, with which DOS and `copy /a` end a text file."""
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n)")


class Block(msgspec.Struct):
    text: str
    line: int
    misquoted: bool = False
    """One row whose quotes don't pair up."""
    lines: int | None = None
    """Whoever takes the block may say, before taking the next. That saves counting them."""


def count_lines(text: str) -> int:
    breaks = text.count("\n")
    return breaks + text.count("\r") - text.count("\r\n") if "\r" in text else breaks


class Splitter:
    def __init__(self, file: Reading, dialect: Dialect) -> None:
        self._file, self._dialect = file, dialect
        self.standard = Standard(dialect)
        self.quoting = quoting_for(self.standard.column, self.standard.quote, dialect.escape)
        self._line = 1

    def blocks(self, skip_lines: int) -> Iterator[Block]:
        unfinished, padded = "", None
        for piece in filter(None, self._skipping(self._pieces(), skip_lines)):
            if padded is None:
                padded = self._dialect.header and self.quoting.is_padded(piece)
            text = self.quoting.unpadded(unfinished + piece) if padded else unfinished + piece
            unfinished = yield from self._split(text, last=False)
            self._limit(unfinished)
        yield from self._split(unfinished, last=True)

    def _split(self, text: str, *, last: bool) -> Generator[Block, None, str]:
        start = 0
        while start < len(text):
            end, quote = self.quoting.whole_rows(text, start)
            if end > start:
                yield from self._block(text[start:end])
            if quote is None:
                break
            if not last and self.quoting.is_unclosed(text, quote):
                return text[end:]
            rest_of_line = _LINE.match(text, quote)
            start = rest_of_line.end() if rest_of_line else len(text)
            yield from self._block(text[end:start], misquoted=True)
        return ""

    def _block(self, text: str, *, misquoted: bool = False) -> Iterator[Block]:
        yield (block := Block(text, self._line, misquoted))
        self._line += block.lines or count_lines(text)

    def _pieces(self) -> Iterator[str]:
        """Text in the standard dialect that ends with a line break, which may be in quotes."""
        row, rest, any_row, whole = self._dialect.row, "", False, ""
        for number, piece in enumerate(encodings.decoded(self._file, self._dialect.encoding)):
            if not number:
                self._refuse_typed_escapes(piece)
            yield whole
            text = rest + piece
            if len(row) > 1 and row != "\r\n":
                end = len(text) - len(text.split(row)[-1])
            elif row:
                end = text.rfind(row) + len(row) if row in text else 0
            else:  # A final CR may be half of a CRLF.
                end = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1
            any_row, whole = any_row or end > 0, self.standard.rewrite(text[:end])
            # A short piece may be the last, and a small file is best taken as one block.
            if 4 * len(piece) >= encodings.CHUNK:
                yield whole
                whole = ""
            self._limit(rest := text[end:])
        if END_MARK not in self._dialect.column:
            rest = rest.rstrip(END_MARK)
        if rest := rest.rstrip("\r\n"):
            unsplit = row and not any_row and not self._is_one_value(rest)
            if unsplit and re.search("[\r\n]", self.quoting.unquoted(rest)):
                raise FormatError(
                    f"{self._file.path} has line breaks, but none is {row!r}. "
                    "Correct the dataset's rowDelimiter, or remove it to accept any line break."
                )
            whole += self.standard.rewrite(rest) + "\n"
        yield whole

    def _refuse_typed_escapes(self, text: str) -> None:
        for typed, meant, advice in self._dialect.typed_escapes():
            if meant in text and typed not in text.partition(meant)[0]:
                raise FormatError(f"{self._file.path} holds {meant!r}. {advice}")

    def _is_one_value(self, text: str) -> bool:
        """Delimiters that the file doesn't hold are how a Lookup reads it whole."""
        column, row = self._dialect.column, self._dialect.row
        return bool(row.strip("\r\n")) and not (self._dialect.header or (column and column in text))

    def _skipping(self, pieces: Iterator[str], lines: int) -> Iterator[str]:
        for piece in pieces:
            start = 0
            while lines > 0 and (line := _LINE.match(piece, start)):
                lines -= bool(line[1])
                start = line.end()
                self._line += 1
            yield piece[start:]

    def _limit(self, row: str) -> None:
        if len(row) > MAX_ROW:
            raise FormatError(
                f"{self._file.path}, line {self._line}: a row runs past the limit of "
                f"{MAX_ROW:,} characters. Look for an unclosed quote, and check the rowDelimiter."
            )

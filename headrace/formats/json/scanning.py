"""Steps through JSON text, holding only a piece of it at a time."""

import json
import re
from collections.abc import Iterator
from typing import NoReturn

import msgspec

from headrace.rows.json_rows import ENCODER

from ..base import FormatError

MAX_DOCUMENT = 64 * 1024 * 1024
"""In characters."""

_SPACE = re.compile(r"[ \t\r\n]*")
_OPENING = re.compile(r'\{\s*"[^"]*"|[^{]')
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_VALUE = msgspec.json.Decoder(msgspec.Raw)
# Only a value's extent is wanted, so it keeps nothing.
_MEASURER = json.JSONDecoder(parse_float=len, parse_int=len, object_pairs_hook=len)
_HINTS = {
    "/": ". JSON has no comments",
    "'": ". JSON takes only double quotes",
    "\0": ". Set the dataset's encodingName, such as UTF-16",
}
_LONGEST_TOKEN = 16
_LONGEST_INDENT = 200


class Scanner:
    """The values that it gives have spaces for line breaks."""

    def __init__(self, path: str, pieces: Iterator[str]) -> None:
        self._path, self._pieces = path, pieces
        self._text, self._position, self._lines_before = "", 0, 0
        self._guessed = False
        """Whether `many` has had its one try at the text in hand."""

    def peek(self) -> str:
        """The next character after any space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._position)
            self._position = space.end() if space else self._position
            if self._position < len(self._text) or not self._extend():
                return self._text[self._position : self._position + 1]

    def expect(self, allowed: str) -> str:
        if not (mark := self.peek()):
            self._fail(self._position, "the file ends too soon, inside an array or object")
        if mark not in allowed:
            problem = f"expected {' or '.join(allowed)}, but found {mark!r}"
            self._fail(self._position, problem + self._hint(self._position))
        return mark

    def each(self, closing: str) -> Iterator[None]:
        """Stops before each member of the array or object that opens here."""
        self._position += 1
        while self.peek() != closing:
            yield
            while self.expect(f",{closing}") == ",":
                self._position += 1
                yield
        self._position += 1

    def key(self) -> str:
        self.expect('"')
        key = msgspec.json.decode(self.value(), type=str)
        self.expect(":")
        self._position += 1
        return key

    def many(self, *, in_array: bool, only_objects: bool = False) -> bytes:
        """Lines of the values from here on, or nothing. It guesses where the last one in hand
        starts, and a wrong guess doesn't parse."""
        if not self.peek() or self._guessed:
            return b""
        self._guessed = True
        for end in self._likely_starts():
            text = self._text[self._position : end].rstrip(" \t\r\n").removesuffix(",")
            try:
                found = _ARRAY.decode(f"[{text}]") if in_array else _VALUE.decode_lines(text)
            except msgspec.DecodeError, RecursionError:
                continue
            lines = ENCODER.encode_lines(found)
            if lines.count(b"\n") > len(found):
                lines = b"".join(bytes(value).replace(b"\n", b" ") + b"\n" for value in found)
            if not only_objects or lines.count(b"\n{") == len(found) - 1:
                self._position += len(text)
                return lines
        return b""

    def value(self) -> bytes:
        if (found := self.value_within(MAX_DOCUMENT)) is None:
            self._fail(
                self._position,
                f"one object runs past the limit of {MAX_DOCUMENT:,} characters. Split it into "
                "several, or name its large array as the translator's collectionReference",
            )
        return found

    def value_within(self, limit: int) -> bytes | None:
        """None if it has more characters than that."""
        self.peek()
        while (end := self._end(last=False)) is None:
            if (in_hand := len(self._text) - self._position) > limit:
                return None
            if not self._extend(min(2 * in_hand, limit)):
                end = self._end(last=True)
                break
        value = self._text[self._position : end].encode()
        try:
            _VALUE.decode(value)
        except msgspec.DecodeError, RecursionError:
            self._fail(
                self._position,
                "the object holds NaN, Infinity or half a surrogate pair, which JSON forbids",
            )
        self._position = end or 0
        if 2 * len(value) > len(self._text):
            self._keep([self._text[self._position :]])
        return value.replace(b"\n", b" ")

    def _end(self, *, last: bool) -> int | None:
        """None if the value may go on in the next piece."""
        try:
            _, end = _MEASURER.raw_decode(self._text, self._position)
        except json.JSONDecodeError as error:
            near_the_end = len(self._text) - error.pos < _LONGEST_TOKEN
            if not last and (near_the_end or error.msg.startswith("Unterminated")):
                return None
            problem = f"this isn't valid JSON ({error.msg.removesuffix(' at')})"
            self._fail(error.pos, problem + self._hint(error.pos))
        except RecursionError:
            self._fail(self._position, "an object is nested too deeply")
        open_number = self._text[end - 1].isdigit() and len(self._text) - end < _LONGEST_TOKEN
        return None if open_number and not last else end

    def _likely_starts(self) -> Iterator[int]:
        """Of the last value: where it is indented like this one, or opens with the same key."""
        text, here = self._text, self._position
        line_start = text.rfind("\n", max(here - _LONGEST_INDENT, 0), here) + 1
        indent = text[line_start:here]
        opening = _OPENING.match(text, here)
        marks = [] if indent.strip() else [f"\n{indent}{text[here]}"]
        marks += [opening[0] if text[here] == "{" else ","] if opening else []
        return (start for mark in marks if (start := text.rfind(mark, here)) > here)

    def _extend(self, size: int = 0) -> bool:
        """Reads on, until more than `size` characters are in hand. False at the end."""
        pieces = [self._text[self._position :]]
        size -= len(pieces[0])
        for piece in self._pieces:
            pieces.append(piece)
            if (size := size - len(piece)) < 0:
                break
        if len(pieces) == 1:
            return False
        self._keep(pieces)
        self._guessed = False
        return True

    def _keep(self, pieces: list[str]) -> None:
        """Lets go of the text that has been read."""
        self._lines_before += self._text.count("\n", 0, self._position)
        self._text, self._position = "".join(pieces), 0

    def _hint(self, position: int) -> str:
        mark = self._text[position : position + 1]
        if mark in ("]", "}") and self._text[:position].rstrip().endswith(","):
            return ". Remove the comma after the last value"
        return _HINTS.get(mark, "")

    def _fail(self, position: int, problem: str) -> NoReturn:
        line = self._lines_before + self._text.count("\n", 0, position) + 1
        raise FormatError(f"{self._path}, line {line}: {problem}.") from None

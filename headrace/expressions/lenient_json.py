"""Reads JSON as forgivingly as `json()` does in ADF."""

import json
import math
import re
from contextlib import suppress

from headrace.values import MAX_DEPTH, Json, nests_too_deep

from .characters import from_units
from .limits import check_depth, too_deep
from .scope import ExpressionError
from .text import describe, shorten

_TOKEN = (
    r"(?s)(?:\s|\ufeff|//[^\n]*|/\*.*?\*/)*+"
    r"""("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$.+-]+|.|\Z)"""
)
_WORDS = {"true": True, "false": False, "null": None}
_REQUOTED = {"\\'": "'", '"': '\\"'}


def read_json(text: str) -> Json:
    """Beyond strict JSON: single quotes, unquoted keys, trailing commas, comments, raw line
    breaks in strings, and closing brackets that are missing after the very last value."""
    import msgspec.json

    try:
        value = msgspec.json.decode(text)
    except ValueError, RecursionError:
        return _Reader(text).document()
    if text.count("[") + text.count("{") > MAX_DEPTH and nests_too_deep(value):
        raise too_deep()
    return value


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = re.finditer(_TOKEN, text)
        self.found = next(self.tokens)

    def advance(self) -> None:
        self.found = next(self.tokens)

    def take(self, mark: str) -> bool:
        if taken := self.found[1] == mark:
            self.advance()
        return taken

    def unexpected(self, expected: str) -> ExpressionError:
        found = repr(shorten(self.found[1])) if self.found[1] else "the end"
        place = f"character {self.found.start(1) + 1} of {describe(self.text)}"
        return ExpressionError(f"The JSON needs {expected}, but has {found} at {place}.")

    def document(self) -> Json:
        value = self.value(depth=1)
        if self.found[1]:
            raise self.unexpected("to end")
        return value

    def value(self, depth: int) -> Json:
        if self.take("["):
            return self.container(depth, "]")
        if self.take("{"):
            return dict(self.container(depth, "}"))
        return self.scalar()

    def container(self, depth: int, closer: str) -> list[Json]:
        check_depth(depth)
        items = []
        while not self.take(closer):
            key = self.key() if closer == "}" else None
            item = self.value(depth + 1)
            items.append(item if key is None else (key, item))
            if not self.found[1]:
                break
            if not self.take(",") and self.found[1] != closer:
                raise self.unexpected(f"',' or '{closer}'")
        return items

    def key(self) -> str:
        if re.fullmatch(r"[\w$]+", key := self.found[1]):
            self.advance()
        elif key.startswith(("'", '"')):
            key = self.scalar()
        else:
            raise self.unexpected("a property name")
        if not self.take(":"):
            raise self.unexpected("':'")
        return key

    def scalar(self) -> Json:
        with suppress(ValueError):
            value = _scalar(self.found[1])
            self.advance()
            return value
        quoted = self.found[1].startswith(("'", '"'))
        raise self.unexpected("a closed string with valid escapes" if quoted else "a value")


def _scalar(token: str) -> Json:
    if token in _WORDS:
        return _WORDS[token]
    if len(token) > 1 and token[0] in "'\"":
        inner = token[1:-1]
        if "\\" not in inner:
            return inner
        inner = re.sub(r'(?s)\\.|"', lambda found: _REQUOTED.get(found[0], found[0]), inner)
        return from_units(json.loads(f'"{inner}"', strict=False))
    # .NET would read 010 as octal, which nobody means.
    if not re.fullmatch(r"-?(?!0[0-9])[0-9.][0-9.eE+-]*", token):
        raise ValueError
    if token.lstrip("-").isdigit():
        return int(token)
    if not math.isfinite(number := float(token)):
        raise ValueError
    return number

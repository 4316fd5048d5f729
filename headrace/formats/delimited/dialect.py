"""How one dataset's delimited text is spelled."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from headrace.errors import HeadraceError

_ESCAPES = re.compile(r"(?:\\+(?:[tnrfv]|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|[0-3]?[0-7]{1,2}))+")


@dataclass(frozen=True, slots=True)
class Dialect:
    column: str
    """Empty for one value a line."""
    row: str
    """Empty for any line break."""
    quote: str
    escape: str
    header: bool
    nulls: tuple[str, ...]
    """The first is the one written."""
    encoding: str | None

    def __post_init__(self) -> None:
        if len(self.quote) > 1 or len(self.escape) > 1:
            raise HeadraceError("A dataset's quoteChar and escapeChar are one character or none.")
        marks = [mark for mark in (self.column, self.row or "\n", self.quote) if mark]
        if len(set(marks)) < len(marks) or (self.escape and self.escape in (self.column, self.row)):
            raise HeadraceError(
                "A dataset's quoteChar and escapeChar must differ from its delimiters, "
                "and a line break can't be its columnDelimiter."
            )

    def typed_escapes(self) -> Iterator[tuple[str, str, str]]:
        r"""Each delimiter that is spelled like `\t`: as typed, what that stands for, and the fix.

        A parameter's value is plain text, so ADF takes such a delimiter letter for letter.
        """
        for name, typed in (("columnDelimiter", self.column), ("rowDelimiter", self.row)):
            if _ESCAPES.fullmatch(typed):
                meant = re.sub(r"\\+", r"\\", typed).encode().decode("unicode_escape")
                code = "".join(f"%{byte:02X}" for byte in meant.encode(errors="replace"))
                advice = (
                    f"The dataset's {name} is the {len(typed)} characters {typed}, not the "
                    f"character that they stand for. Give it as @decodeUriComponent('{code}')."
                )
                yield typed, meant, advice

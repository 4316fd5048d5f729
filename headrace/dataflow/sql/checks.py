"""SQL that fails the flow, or counts a null, where a value doesn't fit its type."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from headrace.duckdb_text import quote

from ..expressions.tree import Place
from ..syntax import FlowError
from ..types import Type

type Counter = Callable[[str, str], str]
"""Given a step and a column, SQL for a number that counts each time it is worked out."""

INFINITE = r"(?i)^\s*[+-]?(inf|infinity|∞)\s*$"
"""It has no digit, but is a number that is too large rather than no value."""
_BETWEEN = "\x1f"


class BadValue(FlowError):
    """A value that would be lost or changed."""

    code = "TypeConversionFailure"


@dataclass(frozen=True, slots=True)
class Checks:
    """Writes the SQL that reports a bad value, or counts a null, for one step and column."""

    place: Place
    row: str = "NULL"
    """SQL for `place.row`."""
    counter: Counter | None = None

    def failure(self, *pieces: str, path: str = "") -> str:
        """SQL that raises the error which `bad_value` reads. The pieces are SQL for its text."""
        step, column, source = self.place.step, self.place.column, self.place.source
        named = f"column '{column}{path}': " if column else ""
        before, after = _BETWEEN.join(["", step, source, ""]), _BETWEEN + named
        parts = (quote(before), self.row, quote(after), *pieces, quote(_BETWEEN))
        return f"error(concat({', '.join(parts)}))"

    def counted(self, path: str = "") -> str:
        """SQL for a null that is counted."""
        if not (self.counter and self.place.step):
            return "NULL"
        count = self.counter(self.place.step, f"{self.place.column}{path}".lstrip("."))
        return f"CASE WHEN {count} < 0 THEN NULL END"


def bad_value(message: str, locate: Callable[[str, int], str] | None = None) -> BadValue | None:
    """The error that DuckDB's message holds, if any. `locate` words the place of a source's row."""
    if message.count(_BETWEEN) < 5:
        return None
    _, step, source, row, text = message.rpartition(_BETWEEN)[0].split(_BETWEEN, 4)
    if row and locate:
        text = f"{locate(source, int(row))}, {text}"
    return BadValue(
        re.sub("^(column|the) ", lambda start: start[0].title(), text), step=step or None
    )


def no_value(type: Type) -> str:
    """A regex for text that spells no value, such as `N/A`. It becomes null, and is counted."""
    zero_date = r"(0000\D?00\D?00|00\D00\D0000)[ 0:.]*" if type.is_datetime else "0000-00-00[ 0:]*"
    return rf"^[^\pN{{]*$|^\s*(#DIV/0!|{zero_date})\s*$"


def advice_on_reading(type: Type) -> str:
    """How to mend text that a type doesn't take."""
    if type.is_datetime:
        example = "dd/MM/yyyy" if type.name == "date" else "dd/MM/yyyy HH:mm:ss"
        return f"Give its format, as in '{example}', or a type that holds it"
    if type.is_number:
        return "Give its format, as in '$#,##0.00', or a type that holds it"
    return "Mend the value, or give it a type that holds it"

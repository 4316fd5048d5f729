"""Plain text for a terminal."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from headrace.runs.records import RunSummary

_COLOURS = {
    "Succeeded": "green",
    "Failed": "red",
    "TimedOut": "red",
    "Interrupted": "red",
    "Cancelled": "yellow",
    "InProgress": "cyan",
}
_WIDEST_CELL = 60


def printable(text: str) -> str:
    """Names and data may hold control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def status_word(status: str, width: int = 0) -> str:
    return click.style(status.ljust(width), fg=_COLOURS.get(status), dim=status not in _COLOURS)


def duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.2f} s"
    minutes, seconds = divmod(milliseconds // 1000, 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def from_here(place: str) -> str:
    """Shortens the paths inside the current folder."""
    return place.replace(str(Path.cwd() / "x")[:-1], "")


def table(rows: Sequence[Mapping[str, object]]) -> str:
    return grid([list(rows[0])], [list(row.values()) for row in rows])


def grid(header: Sequence[Sequence[object]], rows: Sequence[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        text = printable("NULL" if value is None else str(value)).replace("\n", "\\n")
        return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"

    lines = [[cell(value) for value in line] for line in (*header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(len(header), ["─" * width for width in widths])
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )


def where(run: RunSummary) -> str:
    """Whether a run touched anything real, in a few words."""
    if not run.sandboxed:
        return "live"
    if run.touched is None:
        return "not recorded"
    real = run.touched.real
    more = f" and {len(real) - 3} more" if len(real) > 3 else ""
    return printable(f"real: {', '.join(real[:3])}{more}") if real else "sandbox"

"""A run's activities as people see them: a line each, with a loop's iterations added up."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import click

from headrace.runs.records import UNFINISHED, ActivityRun, Run
from headrace.values import member

from .text import counted, duration, from_here, printable, status_word

_MOST_LISTED = 10
_WORST_FIRST = (
    "InProgress",
    "Failed",
    "TimedOut",
    "Interrupted",
    "Cancelled",
    "Succeeded",
    "Inactive",
)
_FIGURES = {
    "rowsCopied": "row",
    "rowsWritten": "row",
    "filesWritten": "file",
    "filesDeleted": "deleted file",
    "count": "row",
    "rowsSkipped": "skipped row",
    "emptyRowsSkipped": "skipped empty row",
    "FilteredItemsCount": "item",
}


@dataclass
class Row:
    name: str
    container: str | None
    statuses: dict[str, str] = field(default_factory=dict)
    """By iteration, so that a retry replaces the attempt before it."""
    milliseconds: int = 0
    figures: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)
    retry_in: int | None = None
    running: dict[str, ActivityRun] = field(default_factory=dict)

    @property
    def status(self) -> str:
        present = set(self.statuses.values())
        return next((status for status in _WORST_FIRST if status in present), "Skipped")

    def add(self, record: ActivityRun) -> None:
        self.statuses[record.scope] = record.status
        if record.status in UNFINISHED:
            self.running[record.activity_run_id] = record
            return
        self.running.pop(record.activity_run_id, None)
        self.milliseconds += record.duration_in_ms or 0
        output = None if record.activity_type.startswith("Web") else record.output
        for key, noun in _FIGURES.items():
            figure = member(output, key)
            if type(figure) is int and (figure or not key.endswith("Skipped")):
                self.figures[noun] += figure
        notes = {
            "sandboxed": member(record.output, "sandboxed") is True,
            "kept from the earlier run": record.reused,
            "retried": record.retry_attempt > 0,
        }
        self.retry_in = record.retry_in_seconds if record.error else None
        self.notes |= {note: None for note, holds in notes.items() if holds}

    def line(self, depth: int) -> str:
        ran = sum(status not in (*UNFINISHED, "Skipped") for status in self.statuses.values())
        name = "  " * depth + printable(self.name) + (f" × {ran:,}" if ran > 1 else "")
        failed = sum(status in ("Failed", "TimedOut") for status in self.statuses.values())
        details = [counted(number, noun) for noun, number in self.figures.items()] + list(
            self.notes
        )
        if failed and len(self.statuses) > 1:
            details.insert(0, f"{failed:,} failed")
        elif self.retry_in is not None:
            details.append(f"may retry in {self.retry_in} s")
        time = duration(self.milliseconds // ran) if ran else ""
        time = f"{time:>8} each" if ran > 1 else f"{time:>8}     "
        return f"{status_word(self.status, 11)} {name:<40} {time}  {', '.join(details)}".rstrip()


class Board:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.lock = threading.RLock()
        self._rows: dict[str, Row] = {}
        self._places: dict[str, None] = {}
        self._warnings: dict[str, None] = {}
        self._errors: dict[tuple[str, str], str] = {}

    def add(self, record: ActivityRun) -> None:
        with self.lock:
            self._places |= dict.fromkeys(record.delivered)
            self._warnings |= dict.fromkeys(f"{record.activity_name}: {w}" for w in record.warnings)
            if record.pipeline_run_id != self.run_id:
                return
            name = record.activity_name
            self._rows.setdefault(name, Row(name, record.container)).add(record)
            self._errors.pop((name, record.scope), None)
            if record.error and record.error.error_code != "ActionFailed":
                index = "".join(f"[{index}]" for index in record.iteration)
                self._errors[name, record.scope] = f"{name}{index}: {record.error.message}"

    def rows(self, container: str | None = None) -> list[Row]:
        return [row for row in self._rows.values() if row.container == container != row.name]

    def tree(self, row: Row, depth: int = 0) -> Iterator[tuple[Row, int]]:
        yield row, depth
        for inner in self.rows(row.name):
            yield from self.tree(inner, depth + 1)

    def lines(self, top: Row) -> list[str]:
        return [row.line(depth) for row, depth in self.tree(top)]

    def summary(self, run: Run) -> Iterator[str]:
        errors = list(self._errors.values()) or ([run.message] if run.message else [])
        yield from _listed("Errors", errors)
        yield from _listed("Warnings", list(self._warnings))
        yield from _listed("Results", list(self._places))
        if touched := run.touched:
            kinds = {"Real": touched.real, "Stand-ins": touched.stand_ins, "Mocks": touched.mocks}
            lines = [f"{kind}: {', '.join(names)}" for kind, names in kinds.items() if names]
            yield from _listed("Touched", lines)
        else:
            yield from _listed("Touched", ["Not recorded, as an earlier release ran it."])
        took = f" in {duration(run.duration_in_ms)}" if run.run_end else ""
        yield f"\n{printable(run.pipeline_name)} {status_word(run.status)}{took}. Run {run.run_id}"


def _listed(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield "\n" + click.style(title, bold=True)
    yield from (f"  {printable(from_here(item))}" for item in items[:_MOST_LISTED])
    if len(items) > _MOST_LISTED:
        yield f"  and {len(items) - _MOST_LISTED:,} more"

"""How far a tumbling window trigger has come. Windows that succeeded take no room in it."""

from bisect import bisect_left, bisect_right
from datetime import datetime
from typing import Literal

from headrace.errors import HeadraceError
from headrace.runs.records import Record, changed
from headrace.runs.storage.shelf import Shelf, digest

from .plans import Plan
from .tumbling import Grid, Tumbling

Readiness = Literal["Succeeded", "Failed", "Inprogress", "NotStarted"]


class Window(Record, kw_only=True, frozen=True, omit_defaults=True):
    """One that has opened and not ended."""

    index: int
    rerun: int = 0
    opened: datetime
    phase: Literal["new", "waiting", "starting", "running", "resting"] = "new"
    """Each is stored before it is acted on, so that concurrent ticks agree on what to start."""
    fired: datetime | None = None
    attempt: int = 0
    retry_at: datetime | None = None
    unmet: dict[str, Readiness] = {}
    """The dependencies that its trigger run shows."""
    cancelled: bool = False

    @property
    def holds_a_place(self) -> bool:
        return self.fired is not None


class Progress(Record, kw_only=True, frozen=True):
    grid: Grid
    reached: int = 0
    """Every window before this one has opened."""
    open: tuple[Window, ...] = ()
    """In order."""
    failed: tuple[tuple[int, int], ...] = ()
    """Ranges of windows, each from its first to one past its last."""
    reruns: int = 0
    latest_reruns: dict[int, int] = {}
    """By the window's index, so that asking twice for the same rerun starts one."""

    def readiness(self, windows: range) -> Readiness:
        if not windows:
            return "Succeeded"
        if windows.stop > self.reached:
            return "NotStarted"
        place = bisect_left(self.open, windows.start, key=lambda window: window.index)
        if place < len(self.open) and self.open[place].index in windows:
            return "Inprogress"
        place = bisect_right(self.failed, windows.start, key=lambda span: span[1])
        has_failed = place < len(self.failed) and self.failed[place][0] < windows.stop
        return "Failed" if has_failed else "Succeeded"

    def counted_in(self, other: Progress) -> Progress:
        """`other`, moved on past the windows that this has opened. Any that haven't succeeded
        here count as failed there."""
        if other.grid != self.grid or other.reached >= self.reached:
            return other
        first = other.reached
        failed = tuple((max(a, first), b) for a, b in self.failed if b > first)
        other = changed(other, reached=self.reached, failed=other.failed + failed)
        for index in (window.index for window in self.open if window.index >= first):
            other = other.marked(index, failed=True)
        return other

    def marked(self, index: int, *, failed: bool) -> Progress:
        cut = (((a, min(b, index)), (max(a, index + 1), b)) for a, b in self.failed)
        pieces = [piece for pair in cut for piece in pair if piece[0] < piece[1]]
        merged: list[tuple[int, int]] = []
        for first, past in sorted([*pieces, (index, index + 1)] if failed else pieces):
            joins = merged and merged[-1][1] == first
            merged.append((merged.pop()[0] if joins else first, past))
        return changed(self, failed=tuple(merged))


def progress_key(plan: Plan[Tumbling]) -> str:
    return f"windows/{digest(plan.state_key)}"


def stored_progress(shelf: Shelf, plan: Plan[Tumbling]) -> Progress:
    return shelf.get(progress_key(plan), Progress) or Progress(grid=plan.rule.grid)


def require_same_grid(plan: Plan[Tumbling], progress: Progress) -> None:
    if (was := progress.grid) != plan.rule.grid:
        raise HeadraceError(
            f"The windows of '{plan.name}' have run with startTime {was.start:%Y-%m-%dT%H:%M:%SZ}, "
            f"frequency {was.frequency} and interval {was.interval}, which can't change. Put them "
            "back, or give the trigger a new name to run all of its windows afresh."
        )

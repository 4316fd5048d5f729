"""Moves a tumbling window trigger on: ends windows, opens those that are due, starts their runs."""

import threading
from collections.abc import Container
from datetime import datetime, timedelta
from functools import cache

from headrace.runs.records import UNFINISHED, Run, changed
from headrace.runs.runtime import Runtime

from . import arming
from .firing import find_run
from .plans import Plan
from .progress import Progress, Readiness, Window, progress_key, require_same_grid, stored_progress
from .shelf import shelf_of
from .targets import catalog_of
from .trouble import contained, warn
from .tumbling import Dependency, Tumbling
from .window_runs import WindowRuns, has_unknown_outcome

LONGEST_WAIT = timedelta(days=7)
MOST_WAITING, MOST_WAITING_FOR_ITSELF = 2500, 50
_MOST_STEPS = 20
_ADVANCING = [threading.RLock() for _ in range(64)]


def advance(
    runtime: Runtime,
    plan: Plan[Tumbling],
    now: datetime,
    *,
    armed: bool,
    only: Container[int] | None = None,
) -> datetime | None:
    """Gives the time at which there may be more to do. `only` names the windows whose runs may
    have ended, which saves reading the others."""
    shelf = shelf_of(runtime)
    with _ADVANCING[hash(plan.key) % len(_ADVANCING)]:  # Only to save work; each edit is atomic.
        for _ in range(_MOST_STEPS):
            step = _Step(runtime, plan, now, armed=armed, only=only)
            progress = shelf.edit(progress_key(plan), Progress, Progress(grid=plan.rule.grid), step)
            if not step.has_more:
                return step.next_due(progress)
            only = ()
    return now


def advance_after(runtime: Runtime, run: Run) -> None:
    """So that a backfill doesn't wait for a tick after each window."""
    known, key = catalog_of(runtime), run.invoked_by.name.casefold()
    if (own := known.plans.get(key)) is None or not isinstance(own.rule, Tumbling):
        return
    with contained(runtime, own):
        runs, now = WindowRuns(runtime, own), runtime.engine.now()
        # A person's rerun of a pipeline run names the trigger too, but is no window's attempt.
        index, _ = runs.numbers_in(run.invoked_by.id)
        progress = stored_progress(shelf_of(runtime), own)
        if not any(w.index == index and runs.run_id(w) == run.run_id for w in progress.open):
            return
        board = arming.standings(runtime, now)
        dependents = (
            plan
            for plan in known.having(Tumbling)
            if plan is not own and any(d.trigger.casefold() == key for d in plan.rule.dependencies)
        )
        for plan in (own, *dependents):
            only = [index] if plan is own else []
            advance(runtime, plan, now, armed=bool(board[plan.key].armed_at), only=only)


class _Step:
    """One edit of the progress. What it does outside that may be done twice with no harm."""

    def __init__(
        self,
        runtime: Runtime,
        plan: Plan[Tumbling],
        now: datetime,
        *,
        armed: bool,
        only: Container[int] | None,
    ) -> None:
        self._runtime, self._plan, self._rule = runtime, plan, plan.rule
        self._now, self._armed, self._only = now, armed, only
        self._runs = WindowRuns(runtime, plan)
        self._upstream = cache(self._read_upstream)
        self._progress = Progress(grid=plan.rule.grid)
        self.has_more = False

    def __call__(self, progress: Progress) -> Progress:
        require_same_grid(self._plan, progress)
        self._progress = progress
        still_open = tuple(filter(None, map(self._followed, progress.open)))
        self._progress = changed(self._progress, open=still_open)
        self._admit()
        self.has_more = any(w.phase in ("new", "starting") for w in self._progress.open)
        return self._progress

    def next_due(self, progress: Progress) -> datetime | None:
        dues = [
            window.retry_at or self._now
            for window in progress.open
            if window.phase == "running" or self._may_start(window)
        ]
        upcoming = self._rule.due(progress.reached) if self._armed else None
        if upcoming and (upcoming > self._now or not dues):
            dues.append(upcoming)
        return min(dues, default=None)

    def _followed(self, window: Window) -> Window | None:
        """The window as it now stands, or None if it has ended."""
        if window.phase == "running" and self._only is not None and window.index not in self._only:
            return window
        if window.phase == "starting":
            if self._plan.calls:
                refusal = self._runs.start(window, window.fired or self._now)
            else:
                refusal = "The trigger no longer names a pipeline."
            if refusal:
                warn(self._runtime, f"The trigger '{self._plan.name}' failed. {refusal}")
                return self._failed(window, refusal, self._now, has_run=False)
            self._runs.record(window, "Inprogress", has_run=True)
            window = changed(window, phase="running")
        if window.phase == "running":
            return self._after_run(window, find_run(self._runtime, self._runs.run_id(window)))
        if window.cancelled:
            return self._ended(window, "The window was cancelled.", has_run=bool(window.fired))
        return window if window.phase == "resting" else self._waited(window)

    def _waited(self, window: Window) -> Window | None:
        unmet = self._unmet(window.index)
        if window.phase == "new" or unmet != window.unmet:
            window = changed(window, phase="waiting", unmet=unmet)
            message = "Waiting for its dependencies." if unmet else "Waiting for a free place."
            self._runs.record(window, "Inprogress", message)
        is_overdue = self._now - window.opened >= LONGEST_WAIT
        if is_overdue and self._may_start(window) and self._is_stuck(window):
            return self._ended(window, "Its dependencies didn't succeed within seven days.")
        return window

    def _after_run(self, window: Window, run: Run | None) -> Window | None:
        if run is None:
            return self._ended(window, "Its run is no longer in the run log.")
        if run.status in UNFINISHED:
            return window
        if run.status == "Succeeded":
            return self._ended(window, None, has_run=True)
        if run.status == "Cancelled" or window.cancelled:
            return self._ended(window, "Its run was cancelled.", has_run=True)
        if window.attempt < self._rule.retries and has_unknown_outcome(self._runtime, run):
            message = (
                "It isn't retried, as an activity may have taken effect. Check, then rerun it."
            )
            return self._ended(window, f"{run.message} {message}", has_run=True)
        return self._failed(window, run.message, run.run_end or self._now, has_run=True)

    def _failed(self, window: Window, cause: str, at: datetime, *, has_run: bool) -> Window | None:
        if window.attempt >= self._rule.retries:
            return self._ended(window, cause or "Its run failed.", has_run=has_run)
        self._runs.record(window, "Inprogress", f"Waiting to retry. {cause}", has_run=has_run)
        return changed(window, phase="resting", retry_at=at + self._rule.retry_after)

    def _ended(
        self, window: Window, failure: str | None, *, has_run: bool = False
    ) -> Window | None:
        self._runs.record(
            window, "Failed" if failure else "Succeeded", failure or "", has_run=has_run
        )
        self._progress = self._progress.marked(window.index, failed=bool(failure))
        return None

    def _admit(self) -> None:
        """Give the free places to the oldest windows that are ready."""
        free = self._rule.concurrency - sum(w.holds_a_place for w in self._progress.open)
        windows = list(self._progress.open)
        for place, window in enumerate(windows):
            if not self._may_start(window):
                continue
            if window.retry_at and window.retry_at <= self._now:
                attempt = window.attempt + 1
                windows[place] = changed(window, phase="starting", attempt=attempt, retry_at=None)
            elif free > 0 and not window.holds_a_place and not self._unmet(window.index):
                windows[place] = changed(window, phase="starting", fired=self._now, unmet={})
                free -= 1
        self._progress = changed(self._progress, open=tuple(windows))
        while free > 0 and self._may_open():
            window = Window(index=self._progress.reached, opened=self._now)
            if not self._unmet(window.index):
                window = changed(window, phase="starting", fired=self._now)
                free -= 1
            opened = (*self._progress.open, window)
            self._progress = changed(self._progress, open=opened, reached=window.index + 1)

    def _may_start(self, window: Window) -> bool:
        """A rerun that was asked for goes ahead even if the trigger is stopped."""
        return self._armed or bool(window.rerun)

    def _may_open(self) -> bool:
        progress, due = self._progress, self._rule.due(self._progress.reached)
        if not self._armed or due is None or due > self._now:
            return False
        # A broken pipeline would fail a whole backfill in seconds. One failure says as much.
        last = range(max(0, progress.reached - 1), progress.reached)
        if progress.readiness(last) == "Failed" and not self._runs.can_start():
            return False
        if not progress.open or progress.open[-1].holds_a_place:
            return True
        # The windows behind one that is ahead of its dependency would only stand and wait too.
        if "NotStarted" in self._unmet(progress.open[-1].index).values():
            return False
        on_itself = any(map(self._is_itself, self._rule.dependencies))
        return len(progress.open) < (MOST_WAITING_FOR_ITSELF if on_itself else MOST_WAITING)

    def _unmet(self, index: int) -> dict[str, Readiness]:
        states = ((d.trigger, self._readiness(d, index)) for d in self._rule.dependencies)
        return {trigger: state for trigger, state in states if state != "Succeeded"}

    def _is_stuck(self, window: Window) -> bool:
        """Standing in a long backfill's own line doesn't count."""
        states = ((d, self._readiness(d, window.index)) for d in self._rule.dependencies)
        return any(
            state != "Succeeded" and not (self._is_itself(d) and state == "Inprogress")
            for d, state in states
        )

    def _readiness(self, dependency: Dependency, index: int) -> Readiness:
        is_itself = self._is_itself(dependency)
        upstream = self._progress if is_itself else self._upstream(dependency.trigger.casefold())
        if upstream is None:
            return "NotStarted"
        windows = upstream.grid.overlapping(*dependency.period(self._rule.grid, index))
        # Months differ in length, so an offset in days may reach into the window itself.
        past = min(windows.stop, index) if is_itself else windows.stop
        return upstream.readiness(range(windows.start, past))

    def _is_itself(self, dependency: Dependency) -> bool:
        return dependency.trigger.casefold() == self._plan.key

    def _read_upstream(self, key: str) -> Progress | None:
        plan = catalog_of(self._runtime).plans.get(key)
        return stored_progress(shelf_of(self._runtime), plan) if plan else None

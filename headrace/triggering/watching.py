"""Stands in for Event Grid on a laptop: lists what blob triggers cover, and fires on changes.

Each trigger is watched from a thread of its own, so a store that hangs holds up no other.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import digest

from . import arming
from .accounts import stores_for
from .arming import Standing
from .filters import EventFilter
from .listing import Lister, covered_files, list_folder, shared_lister
from .matching import fire_event
from .plans import Plan
from .shelf import shelf_of
from .targets import catalog_of
from .trouble import cause_of, warn_hourly
from .watched_files import WatchedFiles, occasion_of

PATIENCE_SECONDS = 5.0
"""How long anything waits for a store before it goes on without it."""
_FILES_PER_POLL = 2000
_RETRY_AFTER = timedelta(seconds=30)  # A store that is down takes seconds to say so.


@dataclass
class _Status:
    """How one trigger's stores are answering."""

    failure: str = ""
    waits: list[float] = field(default_factory=list)
    """When each listing in progress began."""
    beginning: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self.waits.append(began := time.monotonic())
        try:
            yield
        finally:
            self.waits.remove(began)

    def problem(self) -> str:
        is_slow = any(time.monotonic() - began >= PATIENCE_SECONDS for began in tuple(self.waits))
        slow = f"Its store is taking over {PATIENCE_SECONDS:g} seconds to list its files."
        return self.failure or (slow if is_slow else "")


_STATUSES: WeakKeyDictionary[Runtime, dict[str, _Status]] = WeakKeyDictionary()


@dataclass
class _Watch:
    """One trigger, for as long as it stays armed and the definitions stay the same."""

    runtime: Runtime
    plan: Plan[EventFilter]
    armed_at: datetime
    stores: list[WatchedFiles] = field(default_factory=list)
    polls_to_skip: int = 0
    retry_at: datetime | None = None

    def begin(self, lister: Lister) -> None:
        """Note the files that are there. If that takes long, any that come meanwhile are new."""
        runtime, plan, shelf = self.runtime, self.plan, shelf_of(self.runtime)
        status, tries = _status(runtime, plan), f"tried/{digest(plan.key)}/"
        with status.waiting(), status.beginning:
            shelf.add(key := tries + occasion_of(plan, self.armed_at), now := datetime.now(UTC))
            first_tried, stores = shelf.get(key, datetime) or now, []
            for store in stores_for(runtime, plan.rule.source):
                stores.append(WatchedFiles(runtime, plan, store, self.armed_at))
                stores[-1].begin(lister, first_tried)
            shelf.delete(tries)
        self.stores = stores

    def poll(self, lister: Lister, now: datetime, closed: threading.Event) -> None:
        if not self.stores:
            self.begin(lister)
        for files in self.stores:
            with _status(self.runtime, self.plan).waiting():
                present = covered_files(lister, files.store, self.plan.rule)
            self.polls_to_skip += len(present) // _FILES_PER_POLL
            for event in files.changes(present, now):
                if closed.is_set() or not self._is_wanted(now):
                    return
                if self.plan.rule.admits(event):
                    fire_event(self.runtime, self.plan, event, now)

    def in_a_thread(self, work: Callable[[], None], now: datetime) -> threading.Thread:
        def attempt() -> None:
            status = _status(self.runtime, self.plan)
            try:
                work()
                status.failure = ""
            except Exception as error:
                # The stores are opened afresh, as a key may have been rotated.
                self.stores, self.retry_at = [], now + _RETRY_AFTER
                status.failure = cause_of(error)

        (thread := threading.Thread(target=attempt, name="watcher", daemon=True)).start()
        return thread

    def _is_wanted(self, now: datetime) -> bool:
        """It may have been stopped or edited while its store was slow."""
        if catalog_of(self.runtime).plans.get(self.plan.key) is not self.plan:
            return False
        return arming.standings(self.runtime, now)[self.plan.key].armed_at == self.armed_at


class Watcher:
    """Watches a host's armed blob triggers. Call it from one thread."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._watches: dict[str, _Watch] = {}
        self._threads: dict[str, threading.Thread] = {}
        self._closed = threading.Event()

    def begin(self, now: datetime) -> None:
        """Fire nothing yet, but see that a file which comes from now on counts as new."""
        self._each(now, PATIENCE_SECONDS, _Watch.begin)

    def poll(self, now: datetime, *, wait: bool = True) -> None:
        poll = partial(_Watch.poll, now=now, closed=self._closed)
        self._each(now, PATIENCE_SECONDS if wait else 0, poll)

    def close(self) -> None:
        self._closed.set()
        _join(list(self._threads.values()), 1)

    def _each(self, now: datetime, seconds: float, work: Callable[[_Watch, Lister], None]) -> None:
        runtime, lister, begun = self._runtime, shared_lister(), []
        plans = [plan for plan in catalog_of(runtime).having(EventFilter) if plan.rule.of_blobs]
        board = arming.settle(runtime, now) if plans else {}
        for plan in plans:
            if not (armed_at := plan.key in board and board[plan.key].armed_at):
                continue
            for problem in problems(runtime, plan):
                warn_hourly(runtime, problem)
            if (thread := self._threads.get(plan.key)) and thread.is_alive():
                continue
            watch = self._watches.get(plan.key)
            if not (watch and watch.plan is plan and watch.armed_at == armed_at):
                watch = self._watches[plan.key] = _Watch(runtime, plan, armed_at)
            if watch.polls_to_skip:
                watch.polls_to_skip -= 1
            elif now >= (watch.retry_at or now):
                begun.append(watch.in_a_thread(partial(work, watch, lister), now))
                self._threads[plan.key] = begun[-1]
        _join(begun, seconds)


def note_present_files(runtime: Runtime, plan: Plan[Any], standing: Standing) -> None:
    """On starting a trigger, so that a file which comes before the next poll counts as new."""
    is_watched = runtime.links.sandbox and isinstance(plan.rule, EventFilter) and plan.rule.of_blobs
    if is_watched and (armed_at := standing.armed_at):
        watch = _Watch(runtime, plan, armed_at)
        watch.in_a_thread(partial(watch.begin, list_folder), armed_at).join(PATIENCE_SECONDS)


def problems(runtime: Runtime, plan: Plan[Any]) -> list[str]:
    """Why an armed blob trigger can't fire just now."""
    problem = _status(runtime, plan).problem()
    return [f"The trigger '{plan.name}' is held up. {problem}"] if problem else []


def _status(runtime: Runtime, plan: Plan[Any]) -> _Status:
    return _STATUSES.setdefault(runtime, {}).setdefault(plan.key, _Status())


def _join(threads: list[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))

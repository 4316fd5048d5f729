"""Fires whatever is due. Ticks may be late, repeated or concurrent."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

from headrace.errors import DefinitionError
from headrace.runs.runtime import Runtime

from . import arming, schedules, windows
from .targets import catalog_of
from .trouble import contained, warn_hourly
from .tumbling import Tumbling

_AT_ONCE = 8


def fire_due(runtime: Runtime, now: datetime) -> None:
    known, board = catalog_of(runtime), arming.settle(runtime, now)
    for key, problems in known.broken.items():
        if runtime.arms_triggers and not _is_defined_as_stopped(runtime, key):
            name = runtime.factory.spelling("trigger", key)
            warn_hourly(runtime, f"The trigger '{name}' can't fire. {problems[0]}")
    due = {k: s.due for k, s in board.items() if s.due and s.due <= now and k in known.plans}

    def next_due(key: str) -> datetime | None:
        plan, armed = known.plans[key], bool(board[key].armed_at)
        with contained(runtime, plan):
            if isinstance(plan.rule, Tumbling):
                return windows.advance(runtime, plan, now, armed=armed)
            return schedules.catch_up(runtime, plan, due[key], now) if armed else None
        return now

    # In Azure each firing waits on the network, and hundreds may be due on the hour.
    with ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="trigger") as pool:
        found = pool.map(next_due, due) if len(due) > _AT_ONCE else map(next_due, due)
        later = {key: t for key, t in zip(due, found, strict=True) if t is None or t > now}
    arming.put_off(runtime, board, later)


def _is_defined_as_stopped(runtime: Runtime, name: str) -> bool:
    with suppress(DefinitionError):
        return not runtime.factory.trigger(name).started
    return False

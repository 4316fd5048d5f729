"""Which triggers are armed, and when each is next due. It is one stored value, so that a tick
with nothing to do takes one read."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from headrace.runs.records import Record, changed
from headrace.runs.runtime import Runtime

from .filters import EventFilter
from .plans import Plan
from .recurrence import Recurrence
from .shelf import ARMING, ARMING_ON_REQUEST, shelf_of
from .targets import catalog_of

_KEPT_WHILE_MISSING = timedelta(hours=1)


class Standing(Record, kw_only=True, frozen=True):
    """How one trigger stands."""

    defined_started: bool
    """A start or stop holds until the definition's `runtimeState` differs from this. It stays
    False while a trigger that is defined as Started waits for the user to start it."""
    armed_at: datetime | None = None
    digest: str
    due: datetime | None = None
    """A schedule has fired all before this. A tumbling window has nothing to do until then."""
    nudges: int = 0
    """Keeps a tick that began earlier from putting `due` off."""
    missing_since: datetime | None = None
    """Its file may only be between two saves, or two branches."""
    state: int = 0
    """The state that `due` belongs to."""
    other_dues: dict[int, datetime | None] = {}
    """Where each of its other states has come to, since it was armed."""


Board = dict[str, Standing]
"""By the trigger's name in lower case."""


def standings(runtime: Runtime, now: datetime) -> Board:
    """As the next tick will store them."""
    return _settled(runtime, shelf_of(runtime).get(_key(runtime), Board) or {}, now)


def settle(runtime: Runtime, now: datetime) -> Board:
    """Bring the stored standings into line with the definitions."""
    return _edit(runtime, lambda board: _settled(runtime, board, now))


def began_unarmed(runtime: Runtime) -> bool:
    """Whether a deployed app waits to be told to start its triggers, as ADF may still be running
    them. Every app does, but for one that had armed its own before this was first asked."""
    shelf = shelf_of(runtime)
    if shelf.get(ARMING, Board) is None:
        shelf.add("began-unarmed", True)
    return bool(shelf.get("began-unarmed", bool))


def switch(runtime: Runtime, plan: Plan[Any], now: datetime, *, on: bool) -> Standing:
    def switched(standing: Standing) -> Standing:
        return changed(_switched(plan, standing, now, on=on), defined_started=plan.started)

    return _amend(runtime, plan.key, now, switched)


def disarm_broken(runtime: Runtime, key: str) -> None:
    """So that it stays stopped once it is mended."""
    unseen = Standing(defined_started=True, digest="")
    _edit(runtime, lambda board: board | {key: _disarmed(board.get(key, unseen))})


def disarm_all(runtime: Runtime) -> None:
    """Even those whose files are broken or missing for now."""

    def waiting(standing: Standing) -> Standing:
        return changed(_disarmed(standing), defined_started=False)

    _edit(runtime, lambda board: {key: waiting(standing) for key, standing in board.items()})


def nudge(runtime: Runtime, plan: Plan[Any], now: datetime) -> Standing:
    """Make it due now."""
    return _amend(runtime, plan.key, now, lambda s: changed(s, due=now, nudges=s.nudges + 1))


def put_off(runtime: Runtime, seen: Board, dues: dict[str, datetime | None]) -> None:
    """Only where nothing else has changed the standing since it was `seen`."""

    def moved(board: Board) -> Board:
        same = (key for key in dues if board.get(key) == seen[key])
        return board | {key: changed(seen[key], due=dues[key]) for key in same}

    if any(due != seen[key].due for key, due in dues.items()):
        _edit(runtime, moved)


def _amend(
    runtime: Runtime, key: str, now: datetime, change: Callable[[Standing], Standing]
) -> Standing:
    def amended(stored: Board) -> Board:
        board = _settled(runtime, stored, now)
        return board | {key: change(board[key])}

    return _edit(runtime, amended)[key]


def _edit(runtime: Runtime, change: Callable[[Board], Board]) -> Board:
    return shelf_of(runtime).edit(_key(runtime), Board, {}, change)


def _key(runtime: Runtime) -> str:
    """`serve --allow` mustn't disarm a plain `serve`, whose other state it shares."""
    return ARMING_ON_REQUEST if runtime.links.sandbox and not runtime.arms_triggers else ARMING


def _settled(runtime: Runtime, stored: Board, now: datetime) -> Board:
    known = catalog_of(runtime)
    board = {}
    for key, standing in stored.items():
        since, is_defined = standing.missing_since or now, key in known.plans or key in known.broken
        if now - since < _KEPT_WHILE_MISSING:
            board[key] = changed(standing, missing_since=None if is_defined else since)
    for key, plan in known.plans.items():
        standing = board.get(key) or Standing(defined_started=False, digest=plan.digest)
        if standing.state != plan.state:
            standing = _in_its_state(plan, standing, now)
        if standing.digest != plan.digest:
            is_active = standing.armed_at or standing.due
            due = _first_due(plan, min(standing.due or now, now)) if is_active else None
            standing = changed(standing, digest=plan.digest, due=due)
        waits = plan.started and not (runtime.arms_triggers or standing.armed_at)
        if standing.defined_started != plan.started and not waits:
            standing = _switched(plan, standing, now, on=plan.started)
            standing = changed(standing, defined_started=plan.started)
        board[key] = standing if plan.calls else _switched(plan, standing, now, on=False)
    return board


def _in_its_state(plan: Plan[Any], standing: Standing, now: datetime) -> Standing:
    """What has come due since it was armed is due still, but for what this state has done."""
    dues = standing.other_dues | {standing.state: standing.due}
    done = [dues[p.state] for p in (plan, *plan.states_that_count()) if p.state in dues]
    if not (standing.armed_at and isinstance(plan.rule, Recurrence)):
        due = _first_due(plan, now)
    elif None in done:
        due = None
    else:
        due = max(filter(None, done), default=_first_due(plan, standing.armed_at))
    return changed(standing, state=plan.state, due=due, other_dues=dues)


def _switched(plan: Plan[Any], standing: Standing, now: datetime, *, on: bool) -> Standing:
    if on == bool(standing.armed_at):
        return standing
    if not on:
        return _disarmed(standing)
    return changed(standing, armed_at=now, due=_first_due(plan, now), other_dues={})


def _disarmed(standing: Standing) -> Standing:
    """It stays due, so that a tumbling window's runs in progress are seen to their end."""
    return changed(standing, armed_at=None)


def _first_due(plan: Plan[Any], earliest: datetime) -> datetime | None:
    if isinstance(plan.rule, Recurrence):
        return next(plan.rule.occurrences(earliest), None)
    return None if isinstance(plan.rule, EventFilter) else earliest

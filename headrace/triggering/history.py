"""Trigger runs, and the receipts that keep an occurrence from firing twice."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Literal

from headrace import alerts
from headrace.definitions.factory import NotDefined
from headrace.errors import HeadraceError
from headrace.runs.records import Record, changed
from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import Shelf, newest_first
from headrace.values import JsonObject

from .shelf import shelf_of

_LONGEST_DELIVERY = timedelta(days=7)
_MOST_PRUNED = 2000
_FORGOTTEN = "forgotten"
Status = Literal["Succeeded", "Failed", "Inprogress"]


class TriggerRun(Record, kw_only=True, frozen=True):
    trigger_run_id: str
    trigger_name: str
    trigger_type: str
    trigger_run_timestamp: datetime
    status: Status
    message: str = ""
    properties: dict[str, str] = {}
    triggered_pipelines: dict[str, str] = {}
    run_dimension: dict[str, str] = {}
    dependency_status: JsonObject = {}


class OtherTargets(HeadraceError):
    """A trigger run was made with another set of real services than this host has."""

    code = "Conflict"

    def __init__(self) -> None:
        super().__init__(
            "That trigger run was made when other services were real. Serve with the same --allow "
            "and bindings to rerun or cancel it."
        )


class Listed(Record, kw_only=True, frozen=True):
    """A trigger run as it is stored, with what pruning and rerunning it need to know."""

    run: TriggerRun
    receipt: str | None = None
    event_time: datetime | None = None
    is_event: bool = False
    state: int = 0
    body: JsonObject | None = None
    """The custom event of a firing that failed, with its secrets masked."""


class _Receipt(Record, frozen=True):
    seen: datetime | None


class _Period(Record, frozen=True):
    start: datetime
    end: datetime


def trigger_runs(runtime: Runtime, started_by: datetime | None = None) -> Iterator[TriggerRun]:
    """Newest first, read only as far as the caller goes."""
    return (listed.run for listed in _listed(shelf_of(runtime), started_by))


def first_seen(shelf: Shelf, receipt: str, now: datetime) -> datetime | None:
    """The same for everyone who asks, so that all agree on the trigger run. None if that ended
    long ago."""
    key, unseen = f"receipts/{receipt}", _Receipt(now)
    return (unseen if shelf.add(key, unseen) else shelf.get(key, _Receipt) or unseen).seen


def seen_at(shelf: Shelf, receipt: str) -> datetime | None:
    return (shelf.get(f"receipts/{receipt}", _Receipt) or _Receipt(None)).seen


def drop_receipt(shelf: Shelf, receipt: str) -> None:
    shelf.delete(f"receipts/{receipt}")


def get(shelf: Shelf, trigger_run_id: str, moment: datetime) -> Listed | None:
    return shelf.get(_key(trigger_run_id, moment), Listed)


def find(shelf: Shelf, trigger: str, trigger_run_id: str) -> Listed:
    """By its id alone, which takes a search from the newest on."""
    for listed in _listed(shelf, None):
        run = listed.run
        if (run.trigger_run_id, run.trigger_name.casefold()) == (
            trigger_run_id,
            trigger.casefold(),
        ):
            return listed
    raise NotDefined(f"The trigger '{trigger}' has no run '{trigger_run_id}'.")


def amend(shelf: Shelf, run: TriggerRun, change: Callable[[TriggerRun], TriggerRun]) -> TriggerRun:
    """Change a trigger run that has ended."""
    key = _key(run.trigger_run_id, run.trigger_run_timestamp)
    return shelf.edit(
        key, Listed, Listed(run=run), lambda old: changed(old, run=change(old.run))
    ).run


def may_be_forgotten(shelf: Shelf, event_time: datetime | None) -> bool:
    period = event_time and shelf.get(_FORGOTTEN, _Period)
    return bool(event_time and period and period.start <= event_time <= period.end)


def record(runtime: Runtime, listed: Listed) -> TriggerRun:
    """The first ending stands."""
    run, shelf = listed.run, shelf_of(runtime)
    parts = [run.message, run.properties, listed.body]
    message, properties, body = runtime.links.redactor.redact(parts)
    listed = changed(listed, run=changed(run, message=message, properties=properties), body=body)
    key = _key(run.trigger_run_id, run.trigger_run_timestamp)
    blank = changed(listed, run=changed(run, trigger_run_id="", status="Inprogress"))
    return shelf.edit(key, Listed, blank, lambda old: listed if _is_open(old) else old).run


def prune(runtime: Runtime, before: datetime) -> bool:
    """Remove the ended trigger runs from before that time. False if more are left to remove."""
    shelf = shelf_of(runtime)
    ended = (listed for listed in _listed(shelf, before) if not _is_open(listed))
    redeliverable = runtime.engine.now() - _LONGEST_DELIVERY
    old = (e for e in ended if not e.is_event or e.run.trigger_run_timestamp < redeliverable)
    removed = list(islice(old, _MOST_PRUNED))
    if times := [time for listed in removed if (time := _trusted_time(listed))]:
        # Written first: from now on, an event of that period is refused rather than fired again.
        never = _Period(datetime.max.replace(tzinfo=UTC), datetime.min.replace(tzinfo=UTC))
        shelf.edit(
            _FORGOTTEN, _Period, never, lambda p: _Period(min(p.start, *times), max(p.end, *times))
        )
    for listed in removed:
        if listed.run.status == "Failed":
            alerts.prune(shelf.storage, listed.run.trigger_run_id)
        if listed.receipt and (_trusted_time(listed) or not listed.is_event):
            drop_receipt(shelf, listed.receipt)
        elif listed.receipt:
            shelf.put({f"receipts/{listed.receipt}": _Receipt(None)})
        shelf.delete(_key(listed.run.trigger_run_id, listed.run.trigger_run_timestamp))
    return len(removed) < _MOST_PRUNED


def _trusted_time(listed: Listed) -> datetime | None:
    """An event whose stated time is far from the truth can't be told by it later."""
    stated, seen = listed.event_time, listed.run.trigger_run_timestamp
    return stated if stated and abs(seen - stated) < timedelta(days=1) else None


def _is_open(listed: Listed) -> bool:
    return listed.run.status == "Inprogress"


def _listed(shelf: Shelf, started_by: datetime | None) -> Iterator[Listed]:
    return shelf.scan("runs/", Listed, newest_first(started_by))


def _key(trigger_run_id: str, moment: datetime) -> str:
    return f"runs/{newest_first(moment)}/{trigger_run_id}"

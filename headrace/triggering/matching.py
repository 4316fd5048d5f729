"""The one matcher: fires the armed triggers that an event is for, whichever way it came."""

from collections.abc import Iterable
from datetime import datetime

from headrace.errors import HeadraceError
from headrace.runs.runtime import Runtime
from headrace.runs.system import timestamp

from . import arming
from .accounts import is_same_account
from .filters import Event, EventFilter
from .firing import Occurrence, fire
from .history import TriggerRun
from .plans import Plan
from .rerunning import rerun_if_withheld
from .targets import catalog_of


def deliver(runtime: Runtime, events: Iterable[Event]) -> list[TriggerRun]:
    """The trigger runs that are new. If it raises, deliver the same events again."""
    now, plans = runtime.engine.now(), catalog_of(runtime).having(EventFilter)
    matches = [(plan, event) for event in events for plan in plans if plan.rule.admits(event)]
    board = arming.standings(runtime, now) if matches else {}
    fired, trouble = [], None
    for plan, event in matches:
        try:
            if board[plan.key].armed_at and _is_in_scope(runtime, plan.rule, event):
                run = fire_event(runtime, plan, event, now)
                fired.append(run or rerun_if_withheld(runtime, plan, event))
        except HeadraceError as error:  # A vault that is down harms only the triggers that need it.
            trouble = error
    if trouble:
        raise HeadraceError(str(trouble), code="Unavailable")
    return list(filter(None, fired))


def fire_event(
    runtime: Runtime, plan: Plan[EventFilter], event: Event, now: datetime
) -> TriggerRun | None:
    properties = {"EventType": event.type, "Subject": event.subject}
    properties |= {"EventTime": timestamp(event.time)} if event.time else {}
    occurrence = Occurrence(event.identity, {"outputs": {"body": event.body}}, properties, event)
    return fire(runtime, plan, occurrence, now)


def _is_in_scope(runtime: Runtime, rule: EventFilter, event: Event) -> bool:
    if event.source is None:
        return True
    if rule.of_blobs:
        return is_same_account(runtime, rule.source, event.source)
    return rule.source.casefold() == event.source.casefold()

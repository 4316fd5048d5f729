"""What people ask of triggers: to see, start and stop them, and to rerun or cancel their runs."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from headrace.definitions.factory import NotDefined
from headrace.errors import DefinitionError, HeadraceError
from headrace.runs import cancelling
from headrace.runs.records import Record, changed
from headrace.runs.runtime import Runtime
from headrace.secrets.sealing import masked
from headrace.validation.triggers import trigger_problems
from headrace.values import JsonObject, member

from . import arming, history, watching, windows
from .arming import Board
from .plans import Plan
from .progress import Progress, Window, progress_key, require_same_grid, stored_progress
from .recurrence import Recurrence
from .rerunning import rerun_firing
from .shelf import shelf_of
from .targets import catalog_of
from .tumbling import Tumbling
from .window_runs import WindowRuns

_FIRINGS_SHOWN = 5


class TriggerView(Record, kw_only=True, frozen=True):
    name: str
    type: str
    runtime_state: Literal["Started", "Stopped"]
    properties: JsonObject
    """Its definition, with secrets masked and `runtimeState` as it stands."""
    problems: list[str]
    awaits_start: bool
    """It is defined as Started, but this host arms none until it is told to."""
    next_firings: list[datetime]
    """As they would be if it were started. Those of a backfill are in the past."""


def list_triggers(runtime: Runtime) -> list[TriggerView]:
    board = arming.standings(runtime, runtime.engine.now())
    return [_view(runtime, name, board) for name in runtime.factory.names("trigger")]


def get_trigger(runtime: Runtime, name: str) -> TriggerView:
    board = arming.standings(runtime, runtime.engine.now())
    return _view(runtime, runtime.factory.spelling("trigger", name), board)


def start_trigger(runtime: Runtime, name: str) -> None:
    plan = _plan(runtime, name)
    if not plan.calls:
        raise HeadraceError(f"The trigger '{plan.name}' names no pipeline, so it can't start.")
    if isinstance(plan.rule, Tumbling):
        require_same_grid(plan, stored_progress(shelf_of(runtime), plan))
    standing = arming.switch(runtime, plan, runtime.engine.now(), on=True)
    watching.note_present_files(runtime, plan, standing)


def stop_trigger(runtime: Runtime, name: str) -> None:
    """Runs that it has started go on."""
    key = runtime.factory.spelling("trigger", name).casefold()
    if plan := catalog_of(runtime).plans.get(key):
        arming.switch(runtime, plan, runtime.engine.now(), on=False)
    else:
        arming.disarm_broken(runtime, key)


def rerun(runtime: Runtime, name: str, trigger_run_id: str) -> str:
    """Rerun a window or a failed firing, once however often it is asked. Gives the id of the
    trigger run that shows the outcome."""
    plan = _plan(runtime, name)
    if isinstance(plan.rule, Tumbling):
        return _rerun_window(runtime, WindowRuns(runtime, plan), trigger_run_id)
    rerun_firing(runtime, plan, trigger_run_id)
    return trigger_run_id


def _rerun_window(runtime: Runtime, runs: WindowRuns, trigger_run_id: str) -> str:
    """On the current definitions, with its dependencies checked afresh."""
    (index, asked), now = runs.numbers_in(trigger_run_id), runtime.engine.now()

    def latest_id(progress: Progress) -> str:
        return runs.id(Window(index=index, rerun=progress.latest_reruns[index], opened=now))

    def reopened(progress: Progress) -> Progress:
        readiness = progress.readiness(range(index, index + 1))
        if progress.latest_reruns.get(index, 0) > asked:
            if readiness != "Failed":
                return progress
            message = f"That trigger run was rerun as {latest_id(progress)}. Rerun that one."
            raise HeadraceError(message, code="Conflict")
        if readiness in ("Inprogress", "NotStarted"):
            raise HeadraceError("That window hasn't ended, so it can't be rerun.", code="Conflict")
        window = Window(index=index, rerun=progress.reruns + 1, opened=now)
        in_order = tuple(sorted((*progress.open, window), key=lambda each: each.index))
        latest = progress.latest_reruns | {index: window.rerun}
        return changed(progress, open=in_order, reruns=window.rerun, latest_reruns=latest)

    rerun_as = {"RerunAs": latest_id(_amend(runtime, runs.plan, reopened))}
    with suppress(NotDefined):  # A failed window outlasts its trigger run's retention.
        earlier = history.find(shelf := shelf_of(runtime), runs.plan.name, trigger_run_id).run
        history.amend(shelf, earlier, lambda r: changed(r, properties=r.properties | rerun_as))
    return rerun_as["RerunAs"]


def cancel_window(runtime: Runtime, name: str, trigger_run_id: str) -> None:
    """It counts as failed, and isn't retried. One that has ended is left as it is."""
    runs = _window_runs(runtime, name)
    runs.numbers_in(trigger_run_id)

    def cancelled(progress: Progress) -> Progress:
        marked = (
            changed(window, cancelled=True) if runs.id(window) == trigger_run_id else window
            for window in progress.open
        )
        return changed(progress, open=tuple(marked))

    for window in _amend(runtime, runs.plan, cancelled).open:
        if window.cancelled and window.phase in ("starting", "running"):
            cancelling.cancel(runtime, runs.run_id(window))


def _amend(
    runtime: Runtime, plan: Plan[Tumbling], change: Callable[[Progress], Progress]
) -> Progress:
    shelf, now = shelf_of(runtime), runtime.engine.now()
    require_same_grid(plan, stored_progress(shelf, plan))
    progress = shelf.edit(progress_key(plan), Progress, Progress(grid=plan.rule.grid), change)
    standing = arming.nudge(runtime, plan, now)
    windows.advance(runtime, plan, now, armed=bool(standing.armed_at))
    return progress


def _plan(runtime: Runtime, name: str) -> Plan[Any]:
    key, known = runtime.factory.spelling("trigger", name).casefold(), catalog_of(runtime)
    if key in known.broken:
        raise DefinitionError(*known.broken[key])
    return known.plans[key]


def _window_runs(runtime: Runtime, name: str) -> WindowRuns:
    plan = _plan(runtime, name)
    if not isinstance(plan.rule, Tumbling):
        raise HeadraceError(
            f"'{plan.name}' isn't a tumbling window trigger. Cancel its pipeline's run."
        )
    return WindowRuns(runtime, plan)


def _view(runtime: Runtime, name: str, board: Board) -> TriggerView:
    plan, properties = catalog_of(runtime).plans.get(name.casefold()), {}
    with suppress(DefinitionError):
        properties = masked(runtime.factory, runtime.factory.document("trigger", name))
    problems, firings = list(map(str, trigger_problems(runtime.factory, name))), []
    try:
        firings = _next_firings(runtime, plan) if plan else []
    except HeadraceError as error:
        problems.append(str(error))
    if plan and board[plan.key].armed_at:
        problems += watching.problems(runtime, plan)
    state: Literal["Started", "Stopped"]
    state = "Started" if plan and board[plan.key].armed_at else "Stopped"
    return TriggerView(
        name=name,
        type=plan.type if plan else str(member(properties, "type", "")),
        runtime_state=state,
        properties=properties | {"runtimeState": state},
        problems=runtime.links.redactor.redact(problems),
        awaits_start=bool(plan and plan.started and not board[plan.key].defined_started),
        next_firings=firings,
    )


def _next_firings(runtime: Runtime, plan: Plan[Any]) -> list[datetime]:
    if isinstance(plan.rule, Recurrence):
        return list(islice(plan.rule.occurrences(runtime.engine.now()), _FIRINGS_SHOWN))
    if isinstance(plan.rule, Tumbling):
        progress = stored_progress(shelf_of(runtime), plan)
        require_same_grid(plan, progress)
        indexes = range(progress.reached, progress.reached + _FIRINGS_SHOWN)
        return list(filter(None, map(plan.rule.due, indexes)))
    return []

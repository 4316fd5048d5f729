"""Ends the runs that nothing is running, and removes those past their retention."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from headrace import alerts
from headrace.errors import HeadraceError

from . import launch
from .log import UnknownRun, interrupted
from .records import UNFINISHED, Run, RunSummary
from .runtime import Runtime
from .unfinished import remove_abandoned

_MOST_REMOVED = 2000


def settle_orphans(runtime: Runtime, started_before: datetime, *, restart: bool = True) -> None:
    """This host's runs that have no orchestration: one that never began begins, if it can."""
    log = runtime.log
    for listed in log.unfinished():
        if listed.host != runtime.host_id or listed.run_start >= started_before:
            continue
        if any(map(runtime.engine.is_running, _lineage(runtime, listed))):
            continue
        run = log.run(listed.run_id)
        if run.status not in UNFINISHED:
            log.save(run)
        elif not (restart and _begin_late(runtime, run)):
            log.mark_stopped(run.run_id)
            alerts.run_ended(runtime, interrupted(run))
            log.save(interrupted(run))
            runtime.claims.forget(run.run_id)


def remove_old_runs(runtime: Runtime, before: datetime) -> bool:
    """False if there are more to remove than one call should take on. A sandboxed host's
    retention isn't a live one's, though they share a log."""
    log = runtime.log
    ours = (run for run in log.runs(before) if run.sandboxed != runtime.links.reach.live)
    old = (run for run in ours if run.status not in UNFINISHED and run.last_updated < before)
    removed = list(islice(old, _MOST_REMOVED))
    for run in removed:
        alerts.prune(log.storage, run.run_id)
        log.remove(run)
    if len(removed) == _MOST_REMOVED:
        return False
    log.unpin(before)
    remove_abandoned(log)
    return True


def _lineage(runtime: Runtime, run: RunSummary) -> Iterator[str]:
    """A child that hasn't begun, or hasn't been resumed yet, is its parent's to begin."""
    yield run.run_id
    if parent := run.invoked_by.pipeline_run_id:
        with suppress(UnknownRun):
            yield from _lineage(runtime, runtime.log.run(parent))


def _begin_late(runtime: Runtime, run: Run) -> bool:
    log = runtime.log
    is_fresh = run.run_group_id == run.run_id and not run.invoked_by.pipeline_run_id
    if not is_fresh or log.is_stopped(run.run_id) or log.activity_runs(run):
        return False
    try:
        given = launch.inherited(runtime, run, {})
        launch.start_run(
            runtime,
            run.pipeline_name,
            given,
            invoker=run.invoked_by,
            run_id=run.run_id,
            until=run.until,
            request=run.request,
        )
    except HeadraceError:
        return False
    return True

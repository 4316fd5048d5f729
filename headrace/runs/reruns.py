"""A run's reruns stand in one line, and only the last of them can be recovered."""

from collections.abc import Iterator
from itertools import takewhile

from headrace.errors import HeadraceError
from headrace.values import find_name

from .records import UNFINISHED, Run, RunSummary, changed
from .runtime import Runtime


def latest(runtime: Runtime, run: Run) -> Run:
    """The last rerun of `run`, or itself. Refuses if that one hasn't ended."""
    last = run = runtime.log.run(run.run_id)
    while (later := runtime.log.rerun_of(last.run_id)) and runtime.log.has_run(later):
        last = runtime.log.run(later)
    if not last.is_latest and not later:
        last = _last_in_group(runtime, last)
    if last.status in UNFINISHED:
        cause = "hasn't ended" if last is run else f"is being rerun as {last.run_id}"
        raise HeadraceError(
            f"The run {run.run_id} {cause}, so it can't be rerun yet.", code="Conflict"
        )
    return last


def require_same(run: Run, last: Run) -> None:
    if last.run_id != run.run_id:
        raise HeadraceError(
            f"The run {run.run_id} has been rerun already, last as {last.run_id} ({last.status}). "
            "Rerun that one, so that its work isn't done twice.",
            code="Conflict",
        )


def child_to_recover(runtime: Runtime, run_id: str | None, pipeline: str) -> Run | None:
    """What has become of a child. None if the activity now calls another pipeline."""
    if run_id is None:
        return None
    earlier = runtime.log.run(run_id)
    was_renamed = not find_name(earlier.pipeline_name, runtime.factory.names("pipeline"))
    is_same = was_renamed or earlier.pipeline_name.casefold() == pipeline.casefold()
    return latest(runtime, earlier) if is_same else None


def make_latest(runtime: Runtime, earlier: Run, run: Run) -> None:
    """Put `run`, which is logged, next in line. Of two that race, the loser leaves the log."""
    if (winner := runtime.log.note_rerun(earlier.run_id, run.run_id)) != run.run_id:
        runtime.log.remove(run)
        raise HeadraceError(
            f"The run {earlier.run_id} is being rerun as {winner}.", code="Conflict"
        )
    runtime.log.mark_stopped(earlier.run_id)  # So that an interrupted run won't resume beside it.
    runtime.log.save(changed(earlier, is_latest=False))


def note_recovery_by_parent(runtime: Runtime, child: Run) -> None:
    """Format 1 began with no sign, in a child, that its parent's rerun had recovered it."""
    if child.invoked_by.pipeline_run_id and child.is_latest:
        alike = (run for run in _since(runtime, child) if run.pipeline_name == child.pipeline_name)
        for run in runtime.log.whole(alike):
            if run.recovers == child.run_id:
                runtime.log.note_rerun(child.run_id, run.run_id)


def _last_in_group(runtime: Runtime, run: Run) -> Run:
    """Format 1 began with no note of a run's rerun."""
    group = (other for other in _since(runtime, run) if other.run_group_id == run.run_group_id)
    return runtime.log.run(next(group, run).run_id)


def _since(runtime: Runtime, run: Run) -> Iterator[RunSummary]:
    return takewhile(lambda other: other.run_start >= run.run_start, runtime.log.runs())

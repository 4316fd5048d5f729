"""A run's activity runs, a scope at a time, so that a long loop costs no more than a short one."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import groupby
from typing import cast

from headrace.definitions.control import CALLS, LOOPS
from headrace.errors import HeadraceError
from headrace.runs.log import RunLog
from headrace.runs.records import (
    UNFINISHED,
    ActivityRun,
    Record,
    Run,
    Status,
    changed,
    iteration_scope,
    loop_key,
)
from headrace.values import Json, member

_COUNTERS = (
    *("rowsRead", "rowsCopied", "rowsSkipped", "filesRead", "filesWritten", "filesSkipped"),
    *("dataRead", "dataWritten", "dataToRead", "throughput", "emptyRowsSkipped"),
)
_OF_LOOKUP = ("emptyRowsSkipped",)
_FAILURES = ("Failed", "TimedOut", "Interrupted")


class FlowStep(Record, frozen=True):
    name: str
    rows_read: int | None = None
    rows_written: int | None = None


class Glance(Record, kw_only=True, frozen=True):
    record: ActivityRun
    """Without its input and output, which may be large."""
    counters: dict[str, float]
    steps: list[FlowStep]
    """A data flow's sources and sinks."""
    warnings: list[str]
    child: str | None
    iterations: int | None
    """Of a loop."""


class Iteration(Record, kw_only=True, frozen=True):
    index: int
    status: Status
    start: datetime
    end: datetime | None


def glances(log: RunLog, run: Run, chosen: Mapping[str, int], scope: str = "top") -> list[Glance]:
    """The scope's activity runs, and those of one iteration of each loop: by default its first."""
    found = []
    for record in log.activity_runs(run, f"{scope}/"):
        count = _count(log, run, record) if record.activity_type in LOOPS else None
        found.append(_glance(record, count))
        if count:
            index = min(max(chosen.get(record.activity_name, 0), 0), count - 1)
            found += glances(log, run, chosen, iteration_scope(scope, record.activity_name, index))
    return found


def iterations(
    log: RunLog, run: Run, scope: str, loop: str, start: int, *, failed: bool
) -> Iterator[Iteration]:
    found = _iterations(log, run, loop_key(scope, loop), start)
    return (each for each in found if not failed or each.status in _FAILURES)


def activity_run(log: RunLog, run: Run, scope: str, activity_run_id: str) -> ActivityRun:
    if found := next(log.scan_activity_runs(run, f"{scope}/{activity_run_id}"), None):
        return found
    raise HeadraceError("The run has no such activity run.", code="NotFound")


def _glance(record: ActivityRun, count: int | None) -> Glance:
    totals = record.progress | (record.output if isinstance(record.output, dict) else {})
    is_flow = record.activity_type == "ExecuteDataFlow"
    if is_flow and "rowsWritten" in totals:
        totals["rowsCopied"] = totals["rowsWritten"]
    counted = is_flow or record.activity_type == "Copy"
    shown = _COUNTERS if counted else _OF_LOOKUP if record.activity_type == "Lookup" else ()
    is_call = record.activity_type in CALLS
    return Glance(
        record=changed(record, input=None, output=None),
        counters={k: totals[k] for k in shown if k in totals},
        steps=_flow_steps(record.output) if is_flow else [],
        warnings=record.warnings,
        child=member(record.output, "pipelineRunId") if is_call else None,
        iterations=count,
    )


def _flow_steps(output: Json) -> list[FlowStep]:
    sinks = member(member(output, "runStatus"), "metrics") or {}
    sources = {n: s for sink in sinks.values() for n, s in (member(sink, "sources") or {}).items()}
    return [
        FlowStep(name, member(figures, "rowsRead"), member(figures, "rowsWritten"))
        for name, figures in (sources | sinks).items()
    ]


def _count(log: RunLog, run: Run, loop: ActivityRun) -> int:
    """An Until doesn't say how many rounds it has had, so its last is searched for."""
    if isinstance(count := member(loop.input, "ItemsCount"), int):
        return count
    key = loop_key(loop.scope, loop.activity_name)

    def reaches(index: int) -> bool:
        return next(_iterations(log, run, key, index), None) is not None

    ceiling = 1
    while reaches(ceiling - 1):
        ceiling *= 4
    return bisect_left(range(ceiling), True, key=lambda index: not reaches(index))


def _iterations(log: RunLog, run: Run, key: str, start: int) -> Iterator[Iteration]:
    records = log.scan_activity_runs(run, f"{key}/", f"{start:07}")
    for index, group in groupby(records, lambda record: record.iteration[-1]):
        attempts = sorted(group, key=lambda record: record.retry_attempt)
        statuses = {record.activity_name: record.status for record in attempts}.values()
        telling = (s for s in (*UNFINISHED, *_FAILURES, "Cancelled") if s in statuses)
        ends = [record.activity_run_end for record in attempts if record.activity_run_end]
        yield Iteration(
            index=index,
            status=cast(Status, next(telling, "Succeeded")),
            start=min(record.activity_run_start for record in attempts),
            end=max(ends) if len(ends) == len(attempts) else None,
        )

"""One window's trigger run, and the pipeline runs that are its attempts."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from headrace import alerts
from headrace.definitions.factory import NotDefined
from headrace.errors import HeadraceError
from headrace.runs.records import Run
from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import digest
from headrace.runs.system import timestamp
from headrace.values import member

from . import firing, history
from .history import Listed, Status, TriggerRun
from .plans import Plan
from .progress import Window
from .shelf import shelf_of
from .tumbling import Tumbling


@dataclass(frozen=True, slots=True)
class WindowRuns:
    runtime: Runtime
    plan: Plan[Tumbling]

    def id(self, window: Window) -> str:
        """It spells the window's number, and its rerun's."""
        return f"{self._stem()}W{window.index:08}R{window.rerun:04}"

    def numbers_in(self, trigger_run_id: str) -> tuple[int, int]:
        found = re.fullmatch(rf"{self._stem()}W(\d{{8,12}})R(\d{{4,9}})", trigger_run_id)
        if not found:
            others = (replace(self.plan, state=number) for number in self.plan.other_states)
            if trigger_run_id[:16] in (WindowRuns(self.runtime, plan)._stem() for plan in others):
                raise history.OtherTargets
            raise NotDefined(f"The trigger '{self.plan.name}' has no run '{trigger_run_id}'.")
        return int(found[1]), int(found[2])

    def run_id(self, window: Window) -> str:
        return firing.run_id_of(self.id(window), window.attempt)

    def start(self, window: Window, fired: datetime) -> str | None:
        """Why its attempt can't start, if it can't."""
        start, end = self._bounds(window)
        values = {"scheduledTime": end, "outputs": {"windowStartTime": start, "windowEndTime": end}}
        invoker = firing.invoker_of(self.plan, self.id(window), fired, values)
        call, run_id = self.plan.calls[0], self.run_id(window)
        failure = firing.start(self.runtime, call, invoker, run_id, is_rerun=bool(window.rerun))
        return str(failure) if failure else None

    def record(
        self, window: Window, status: Status, message: str = "", *, has_run: bool = False
    ) -> None:
        start, end = self._bounds(window)
        run = TriggerRun(
            trigger_run_id=self.id(window),
            trigger_name=self.plan.name,
            trigger_type=self.plan.type,
            trigger_run_timestamp=window.opened,
            status=status,
            message=message,
            properties={
                "TriggerTime": timestamp(window.fired or window.opened),
                "windowStartTime": start,
                "windowEndTime": end,
                "retryCount": str(window.attempt),
            },
            triggered_pipelines={
                call.pipeline: self.run_id(window) for call in self.plan.calls if has_run
            },
            dependency_status=window.unmet,
        )
        for call in self.plan.calls if status == "Failed" else ():
            if not (has_run or window.cancelled):  # A run raises its own.
                cause = f"The window from {start} failed. {message}"
                alerts.firing_failed(
                    self.runtime, self.plan.name, run.trigger_run_id, call.pipeline, cause
                )
        history.record(self.runtime, Listed(run=run))

    def can_start(self) -> bool:
        try:
            verdicts = (
                self.runtime.verdict(self.runtime.factory, c.pipeline) for c in self.plan.calls
            )
            return not any(verdict.problems for verdict in verdicts)
        except HeadraceError:
            return False

    def _bounds(self, window: Window) -> tuple[str, str]:
        edge = self.plan.rule.grid.edge
        return timestamp(edge(window.index)), timestamp(edge(window.index + 1))

    def _stem(self) -> str:
        return digest(shelf_of(self.runtime).prefix, self.plan.state_key)[:16]


def has_unknown_outcome(runtime: Runtime, run: Run) -> bool:
    """Some activity of it, or of a pipeline that it called, may or may not have taken effect."""
    for record in runtime.log.activity_runs(run):
        was_cut_off = record.status == "Interrupted" and record.committing
        if was_cut_off or (record.error and record.error.error_code == "OutcomeUnknown"):
            return True
        child_id = record.error and member(record.output, "pipelineRunId")
        child = firing.find_run(runtime, str(child_id)) if child_id else None
        is_its_child = child and child.invoked_by.pipeline_run_id == run.run_id
        if child and is_its_child and has_unknown_outcome(runtime, child):
            return True
    return False

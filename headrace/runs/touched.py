"""What a run touched: how it is recorded, and what it means for a recovery."""

from contextlib import suppress

from headrace.connectors.links import Links
from headrace.connectors.reach import TouchKind
from headrace.definitions.factory import Factory
from headrace.errors import HeadraceError

from .linking import link_before_run
from .log import RunLog, UnknownRun
from .records import Run, child_run_id


def note_touch(log: RunLog, run_id: str, kind: TouchKind, name: str) -> None:
    """It counts for each parent too, unless the child was rerun on its own."""
    with suppress(UnknownRun):  # A parent may have been removed.
        while True:
            log.add_touched(run := log.run(run_id), kind, name)
            parent = run.invoked_by.pipeline_run_id
            if not parent or run_id != child_run_id(run.invoked_by.id):
                return
            run_id = parent


def require_same_services(log: RunLog, links: Links, factory: Factory, earlier: Run) -> None:
    """A recovery keeps what succeeded, which a stand-in and its real service don't share."""
    for run in _with_those_it_recovered(log, earlier):
        used = {False: run.touched.stand_ins, True: run.touched.real} if run.touched else {}
        for was_real, names in used.items():
            if name := next((n for n in names if _has_changed(links, factory, n, was_real)), None):
                was, now = ("real", "a stand-in") if was_real else ("a stand-in", "real")
                raise HeadraceError(
                    f"In the run {run.run_id}, '{name}' was {was}, and now it is {now}, so what "
                    "succeeded there can't be kept. Rerun it whole, or with the same --allow and "
                    "bindings."
                )


def _with_those_it_recovered(log: RunLog, run: Run) -> list[Run]:
    runs = [run]
    with suppress(UnknownRun):
        while earlier := runs[-1].recovers:
            runs.append(log.run(earlier))
    return runs


def _has_changed(links: Links, factory: Factory, name: str, was_real: bool) -> bool:
    """Only for a store or a database whose parameters play no part in that."""
    with suppress(HeadraceError):
        link = link_before_run(links, factory, name)
        if link.connector.kind == "endpoint":
            return False
        if link.definition.parameters and not links.reach.permits(name):
            return was_real and not (link.binding.rebound or links.reach.allowed)
        return link.is_real != was_real
    return False

"""Keeps a run of `serve` from going on against other services than it began with."""

from collections.abc import Callable
from contextlib import suppress

from headrace import alerts
from headrace.connectors.links import Links
from headrace.definitions.factory import Factory
from headrace.errors import HeadraceError
from headrace.runs.log import interrupted
from headrace.runs.records import UNFINISHED, Run, changed
from headrace.runs.runtime import Runtime
from headrace.runs.storage import Storage
from headrace.runs.storage.shelf import Shelf
from headrace.runs.targets import Targets, host_targets, pipeline_targets, real_ones


def end_redirected_runs(
    runtime: Runtime,
    journal: Storage,
    links: Links,
    factory: Factory,
    end: Callable[[Run, str], None],
) -> None:
    """End the host's unfinished runs that would reach something else through these links.

    The journal keeps the real targets by the definitions that runs have pinned, and under "" those
    of the runs that start from now on.
    """
    log, shelf = runtime.log, Shelf(journal, "")
    before = shelf.get("targets", dict[str, Targets]) or {"": {}}
    after = {"": real_ones(host_targets(links, factory))}
    for run in log.whole(listed for listed in log.unfinished() if listed.host == runtime.host_id):
        with suppress(HeadraceError):  # Its definitions can't be read, so it can't go on anyway.
            pinned = runtime.pinned(key := run.definitions)[1]
            if key not in after:
                after[key] = real_ones(host_targets(links, pinned))
            was, now = (
                real_ones(pipeline_targets(runtime, pinned, run.pipeline_name, run.parameters, t))
                for t in (before.get(key, before[""]), after[key])
            )
            if run.status in UNFINISHED and (names := {n for n, _ in was.items() ^ now.items()}):
                listed = ", ".join(f"'{name}'" for name in sorted(names))
                end(run, f"--allow or a binding changed where {listed} leads")
    shelf.put({"targets": after})


def interrupt(runtime: Runtime, run: Run, cause: str) -> None:
    ended = changed(interrupted(run), message=f"It wasn't resumed, as {cause}.")
    runtime.log.mark_stopped(run.run_id)
    alerts.run_ended(runtime, ended)
    runtime.log.save(ended)

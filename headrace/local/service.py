"""What `headrace serve` hosts: the API, the timer and the watcher, on an engine that resumes."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from typing import Self

from headrace import app
from headrace.config import Config
from headrace.connectors.identity import PlaceholderIdentity
from headrace.connectors.links import Links
from headrace.definitions.factory import Factory
from headrace.runs import callbacks, cancelling, messages, upkeep
from headrace.runs.claims import Claims
from headrace.runs.log import UnknownRun
from headrace.runs.records import Run
from headrace.runs.runtime import Runtime, realm_of
from headrace.runs.storage.sqlite import SqliteStorage
from headrace.triggering import arming
from headrace.triggering.watching import Watcher

from .edits import Edits
from .host import open_engine, open_host
from .journal import ResumableEngine
from .resuming import end_redirected_runs, interrupt
from .server import bound, listen, serving
from .worker import ResidentWorker
from .workspace import Workspace

_DRAIN_SECONDS = 5
_logger = logging.getLogger(__name__)


class Service:
    def __init__(
        self,
        workspace: Workspace,
        port: int,
        *,
        resume: bool = True,
        retention_days: int = 0,
        now: datetime | None = None,
    ) -> None:
        self.workspace = workspace
        reach = workspace.links.reach
        # The name stays the same, so that this host's runs are its own again after a restart.
        host_id = f"serve-{realm_of(workspace.links, workspace.factory)}"
        with ExitStack() as stack:
            listener, self.url = stack.enter_context(bound(port))
            log = open_host(stack, workspace, host_id)
            workspace.prepare_sandbox()
            (journal := workspace.sandbox.journal(host_id)).touch(mode=0o600)
            self._journal = stack.enter_context(closing(SqliteStorage(journal)))
            worker = ResidentWorker(app.load("orchestrator").ORCHESTRATORS)
            self.engine = ResumableEngine(worker, lambda: self.url, self._journal, self._wake)
            if now:
                self.engine.set_clock(now)
            claims = Claims(self._journal, sole_host=True)
            self.runtime = Runtime(
                workspace.factory, workspace.links, log, claims, self.engine, host_id
            )
            # A laptop that reaches anything real must never double production's runs.
            self.runtime.arms_triggers = not (reach.live or reach.allowed)
            if not self.runtime.arms_triggers:
                arming.disarm_all(self.runtime)
            self.runtime.public_url = self.url
            self.runtime.retention_days = retention_days
            self._edits = Edits(workspace, self.runtime, self._before_edit)
            # Nothing fires or resumes until the port is surely this host's, and the port doesn't
            # answer until a file that is written then counts as new.
            self._watcher = Watcher(self.runtime)
            arming.settle(self.runtime, self.engine.now())
            self._watcher.begin(self.engine.now())
            listen(listener)
            self.resumed = self._resume(resume)
            open_engine(stack, self.engine, self.runtime)
            stack.callback(self._drain)
            stack.callback(self._watcher.close)  # Before the engine that it starts runs on.
            api = app.load("triggers.http").local_app(lambda: self.runtime, self._edits.take_in)
            stack.enter_context(serving(api, listener))
            self._closing = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.close()

    def tick(self, *, wait_for_stores: bool = True) -> None:
        if self.engine.failure:
            raise self.engine.failure
        for instance_id in self.engine.running():
            cancelling.pass_on_cancel(self.runtime, instance_id)
        self._edits.poll()
        app.load("triggers.timer").tick(self.runtime, self.engine.now())
        self._watcher.poll(self.engine.now(), wait=wait_for_stores)
        self._journal.scrub()

    def _resume(self, wanted: bool) -> list[str]:
        log, claims = self.runtime.log, self.runtime.claims

        def goes_on(run_id: str) -> bool:
            try:
                resumable = wanted and log.run(run_id).status != "Interrupted"
            except UnknownRun:
                resumable = False
            if not resumable:
                claims.forget(run_id)
            return resumable

        self._redirect(self.runtime.links, self.runtime.factory, partial(interrupt, self.runtime))
        resumed = self.engine.resume(goes_on)
        upkeep.settle_orphans(self.runtime, datetime.max.replace(tzinfo=UTC), restart=wanted)
        return resumed

    def _before_edit(self, factory: Factory, config: Config) -> None:
        def cancel(run: Run, cause: str) -> None:
            _logger.warning("The run %s is cancelled, as %s.", run.run_id, cause)
            cancelling.cancel(self.runtime, run.run_id)

        links = self.runtime.links
        with closing(Links(config, links.reach, links.sandbox, PlaceholderIdentity())) as edited:
            self._redirect(edited, factory, cancel)

    def _redirect(self, links: Links, factory: Factory, end: Callable[[Run, str], None]) -> None:
        if not links.reach.live:
            end_redirected_runs(self.runtime, self._journal, links, factory, end)

    def _wake(self, instance_id: str) -> None:
        cancelling.pass_on_cancel(self.runtime, instance_id)
        callbacks.signal_again(self.runtime, instance_id)
        self.engine.signal(instance_id, messages.TURN_EVENT)

    def _drain(self) -> None:
        """An activity that is cut off while it commits leaves its outcome unknown."""
        self.engine.halt()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self.engine.is_working() and time.monotonic() < deadline:
            time.sleep(0.02)

"""Runs a workspace's pipelines in this process."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Self

from headrace import alerts, app
from headrace.errors import HeadraceError
from headrace.runs import cancelling
from headrace.runs.claims import Claims
from headrace.runs.log import RunLog
from headrace.runs.records import UNFINISHED, Run
from headrace.runs.runtime import Runtime
from headrace.runs.storage.sqlite import SqliteStorage

from .engine import LocalEngine
from .liveness import alive, open_run_log
from .worker import ResidentWorker
from .workspace import Workspace

_CANCEL_POLL_SECONDS = 0.2


def open_host(stack: ExitStack, workspace: Workspace, host_id: str) -> RunLog:
    log = open_run_log(workspace.sandbox)
    stack.callback(log.storage.close)
    stack.enter_context(alive(workspace.sandbox, host_id))
    stack.callback(workspace.close)
    return log


def open_engine(stack: ExitStack, engine: LocalEngine, runtime: Runtime) -> None:
    stack.callback(alerts.settle, runtime)
    functions = app.load("activities.functions")
    engine.open(
        {name: partial(f, runtime) for name, f in functions.ACTIVITY_FUNCTIONS.items()},
        {name: partial(f, runtime) for name, f in functions.ERRAND_FUNCTIONS.items()},
    )
    stack.callback(engine.close)


class LocalHost:
    """Nothing outlives it: its runs end with the process."""

    def __init__(self, workspace: Workspace, *, skip_waits: bool = False) -> None:
        self._listening = threading.Lock()
        self._callback_url: str | None = None
        with ExitStack() as stack:
            worker = ResidentWorker(app.load("orchestrator").ORCHESTRATORS)
            self.engine = LocalEngine(worker, self._listen_for_callbacks, skip_waits=skip_waits)
            self.workspace = workspace
            host_id = uuid.uuid4().hex
            log = open_host(stack, workspace, host_id)
            claims = Claims(stack.enter_context(closing(SqliteStorage())))
            self.runtime = Runtime(
                workspace.factory, workspace.links, log, claims, self.engine, host_id
            )
            open_engine(stack, self.engine, self.runtime)
            self._closing = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.close()

    def wait(self, run_id: str) -> Run:
        self._wait_until(lambda running: run_id not in running)
        run = self.runtime.log.run(run_id)
        if run.status in UNFINISHED:
            raise HeadraceError(f"The run couldn't be finished: {self.engine.crashes.get(run_id)}")
        return run

    def wait_for_all(self) -> None:
        """Children that their parents didn't wait for would die with the process."""
        self._wait_until(lambda running: not running)

    def cancel_all(self) -> None:
        for instance_id in self.engine.running():
            cancelling.cancel(self.runtime, instance_id)

    def _wait_until(self, done: Callable[[list[str]], bool]) -> None:
        """Meanwhile, passes on the cancels that other processes leave in the run log."""
        looked = time.monotonic()

        def is_over(running: list[str]) -> bool:
            nonlocal looked
            if time.monotonic() - looked >= _CANCEL_POLL_SECONDS:
                for instance_id in running:
                    cancelling.pass_on_cancel(self.runtime, instance_id)
                looked = time.monotonic()
            return done(running)

        self.engine.wait(is_over)

    def _listen_for_callbacks(self) -> str:
        """Only a WebHook that really calls out needs a listener, so it starts on demand."""
        from .server import listening, serving

        with self._listening:
            if self._callback_url is None:
                callbacks = app.load("triggers.http").callback_app(lambda: self.runtime)
                listener, self._callback_url = self._closing.enter_context(listening(port=0))
                self._closing.enter_context(serving(callbacks, listener))
            return self._callback_url

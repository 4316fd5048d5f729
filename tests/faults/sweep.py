"""Fails a job at each of its operations in turn, recovers it, and compares what it leaves."""

import json
import re
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count

from headrace import app
from headrace.connectors.blob_store import BlobStore
from headrace.connectors.stores import StoreError
from headrace.connectors.web import Web
from headrace.errors import HeadraceError
from headrace.runs import launch
from headrace.runs.runner import run_attempt
from headrace.runs.storage.sqlite import SqliteStorage
from headrace.sandbox.database.connection import Connection
from headrace.sandbox.database.session import SandboxSession
from headrace.sandbox.folder_store import FolderStore
from headrace.testing.harness import SandboxedFactory
from tests.faults.jobs import files_in, write_job
from tests.support.waiting import eventually


class Killed(Exception):
    """No handler can do anything more: every later operation and log entry raises this too."""


@dataclass
class Fault:
    """Strikes at one of the points that lie before each operation, and after each effect."""

    at: int = -1
    kills: bool = False
    struck: str | None = None
    is_dead: bool = False
    points: count = field(default_factory=count)

    def reach(self, point, *, may_fail=True):
        if self.is_dead:
            raise Killed
        if self.at >= 0 and (self.kills or may_fail) and next(self.points) == self.at:
            self.struck, self.is_dead = point, self.kills
            raise Killed if self.kills else StoreError(f"It failed {point}.")


class Sweep:
    def __init__(self, monkeypatch, folder, job, server, azurite=None):
        self.fault, self._folder, self._job, self._server = Fault(), folder, job, server
        self._toml = f'globalParameters = {{ box = "", url = "{server.url}" }}\n'
        if azurite:
            address = json.dumps(azurite.connection_string)
            self._toml += f"linkedServices.Store.connectionString = {address}"
        self._patch, self._inside = monkeypatch, threading.local()
        for store in (FolderStore, BlobStore):
            self._watch(store, "stat", "list", "open")
            self._watch(store, "delete", "fetch", effect=True)
            self._watch_writes(store)
        self._watch(SandboxSession, "execute", "columns", "insert", "upsert")
        # An error is a commit's or a request's own answer, so only a kill can come after one.
        self._watch(Web, "_follow", effect=True, answers=True)
        self._watch(Connection, "_control", effect=True, answers=True, only="COMMIT")
        monkeypatch.setattr(app.load("activities.functions"), "run_attempt", self._deliver)
        for name in ("put", "swap", "delete"):
            monkeypatch.setattr(
                SqliteStorage, name, self._unless_dead(getattr(SqliteStorage, name))
            )

    def run(self, recoveries):
        """Gives the points that were struck. `recoveries` are pairs: how it fails, and goes on."""
        expected, struck = self._undisturbed(), []
        assert expected != self._at_start
        for failure, recovery in recoveries:
            for at in count():
                fault = Fault(at, kills=failure == "kill")
                found = self._disturbed(fault, recovery)
                if not fault.struck:
                    break
                struck.append(fault.struck)
                story = f"{failure} {fault.struck} (point {at}), then {recovery}"
                if isinstance(found, str):  # Only a lost commit or request can be in doubt.
                    assert failure == "kill", f"{story}: {found}"
                    assert fault.struck.endswith(("COMMIT", "_follow")), f"{story}: {found}"
                else:
                    assert found == expected, f"{story}: {found} for {expected}"
        return struck

    def _undisturbed(self):
        with self._opened(retry=False, fill=True) as factory:
            self._at_start = self._state(factory)
            run = factory.run("Main")
            assert run.status == "Succeeded", run.message
            return self._state(factory)

    def _disturbed(self, fault, recovery):
        """The state that the job ends in, or else the words of a refusal."""
        with self._opened(retry=recovery == "retry", fill=True) as factory:
            self._redelivers = recovery == "redelivery"
            run_id = self._run_with(fault, factory)
        with self._opened(retry=False) as factory:
            runtime = factory.host.runtime
            run = runtime.log.run(run_id)
            try:
                if run.status != "Succeeded" and recovery == "rerun":
                    run = factory.host.wait(launch.rerun(runtime, run_id, from_failed=True))
                elif run.status != "Succeeded" and recovery == "new run":
                    run = factory.run("Main")
                if run.status == "Succeeded":
                    return self._state(factory)
                refusal = run.message
            except HeadraceError as error:
                refusal = str(error)
            assert re.search("(?i)check its target|may have loaded", refusal), fault.struck
            assert set(self._at_start[0]) <= set(files_in(factory, self._box)), fault.struck
            return refusal

    def _deliver(self, runtime, module, dispatch):
        """Azure, and a `serve` that is started again, hand a lost attempt out a second time."""
        try:
            return run_attempt(runtime, module, dispatch)
        except Killed:
            if not self._redelivers:
                raise
        self.fault = Fault()
        runtime.claims._began = time.time()
        return run_attempt(runtime, module, dispatch)

    def _run_with(self, fault, factory):
        runtime, self.fault = factory.host.runtime, fault
        run_id = launch.start_run(runtime, "Main", {})
        with suppress(HeadraceError):  # A dead process can't end its run.
            factory.host.wait(run_id)
        eventually(lambda: not runtime.engine.is_working())
        self.fault = Fault()
        return run_id

    @contextmanager
    def _opened(self, *, retry, fill=False):
        """The sandbox is kept from one fault to the next, as making a database takes long."""
        folder = write_job(self._folder / "factory", self._job, retry=retry, toml=self._toml)
        with SandboxedFactory(folder, self._folder / "sandbox") as factory:
            if fill:
                self._box = f"c{uuid.uuid4().hex}"
                self._server.received.clear()
                for path, text in self._job.files.items():
                    factory.files("Store").write(f"{self._box}/{path}", text)
                if self._job.sql:
                    factory.tables("Db").sql(f"DROP TABLE IF EXISTS t; {self._job.sql}")
            factory.global_parameters["box"] = self._box
            yield factory

    def _state(self, factory):
        rows = factory.tables("Db").sql("SELECT n FROM t ORDER BY n") if self._job.sql else []
        return files_in(factory, self._box), rows, [r.body for r in self._server.received]

    def _watch(self, owner, *names, effect=False, answers=False, only=None):
        def watched(name, operation):
            def call(this, *arguments, **options):
                if getattr(self._inside, "depth", 0) or (only and arguments != (only,)):
                    return operation(this, *arguments, **options)
                self.fault.reach(f"before {only or name}")
                self._inside.depth = 1
                try:
                    result = operation(this, *arguments, **options)
                finally:
                    self._inside.depth = 0
                if effect and result is not False:
                    self.fault.reach(f"after {only or name}", may_fail=not answers)
                return result

            return call

        for name in names:
            self._patch.setattr(owner, name, watched(name, getattr(owner, name)))

    def _watch_writes(self, store):
        create = store.create

        @contextmanager
        def watched(*arguments, **options):
            with create(*arguments, **options) as stream:
                yield stream
                self.fault.reach("before a file is in place")
            self.fault.reach("after a file is in place")

        self._patch.setattr(store, "create", watched)

    def _unless_dead(self, write):
        def call(*arguments):
            if self.fault.is_dead:
                raise Killed
            return write(*arguments)

        return call

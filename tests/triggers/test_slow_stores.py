"""A store that is down or hangs holds up its own trigger, which says so, and nothing else."""

import socket
import threading
from datetime import UTC, datetime

import pytest

from headrace.errors import HeadraceError
from headrace.local.service import Service
from headrace.local.workspace import Workspace
from headrace.sandbox.folder_store import FolderStore
from headrace.triggering import control, watched_files, watching
from tests.support.waiting import eventually
from tests.triggers.rig import at, on_blobs, schedule, write_triggers
from tests.triggers.test_watcher import Watching


@pytest.fixture
def before_listing(monkeypatch):
    """Sets what happens whenever a folder of the container `bad` is listed."""
    listing, hook = FolderStore.list, [lambda: None]

    def hooked(store, folder, **options):
        if folder.startswith("bad"):
            hook[-1]()
        return listing(store, folder, **options)

    monkeypatch.setattr(FolderStore, "list", hooked)
    return hook.append


def put(tmp_path, path):
    (file := tmp_path / "sandbox" / "storage" / "lake" / path).parent.mkdir(
        parents=True, exist_ok=True
    )
    file.write_text("a", encoding="utf-8")


def test_a_store_that_hangs_holds_up_no_other_trigger_nor_the_host(
    serve, tmp_path, monkeypatch, before_listing
):
    monkeypatch.setattr(watching, "PATIENCE_SECONDS", 0.2)
    released = threading.Event()
    before_listing(released.wait)
    triggers = {"Bad": on_blobs(begins="/bad/"), "Good": on_blobs(), "Clock": schedule()}
    try:
        api = serve(write_triggers(tmp_path / "f", triggers), now=at("09:01"))
        api.post("/triggers/Good/start")
        put(tmp_path, "raw/in/a.csv")
        api.tick(at("09:05"))

        def fired():
            api.tick()
            return {run["triggerName"] for run in api.post("/queryTriggerRuns")["value"]}

        eventually(lambda: fired() == {"Good", "Clock"})
        api.post("/triggers/Bad/start")
        assert api.get("/triggers/Bad")["problems"] == [
            "The trigger 'Bad' is held up. Its store is taking over 0.2 seconds to list its files."
        ]
        api.close()
    finally:
        released.set()


def test_a_store_that_is_down_is_named_and_what_came_meanwhile_fires(
    rig, monkeypatch, before_listing
):
    def refuse():
        raise HeadraceError("It refused the connection.")

    lake = Watching(rig)
    lake.write("bad/old.csv")
    before_listing(refuse)
    lake.serve(T=on_blobs(begins="/bad/"))
    problems = control.get_trigger(rig.runtime, "T").problems
    assert problems == ["The trigger 'T' is held up. It refused the connection."]

    failed_by = datetime.now(UTC).timestamp()
    eventually(lambda: lake.write("bad/new.csv").stat().st_mtime > failed_by)
    monkeypatch.setattr(watched_files, "_CLOCKS_DIFFER_BY", watched_files.QUIET * 0)
    before_listing(lambda: None)
    lake.poll(35)
    assert (rig.started(), control.get_trigger(rig.runtime, "T").problems) == (["bad|new.csv"], [])


def test_the_port_answers_only_once_the_files_that_are_there_are_noted(tmp_path, before_listing):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    answers = []

    def connect():
        with socket.socket() as client:
            answers.append(client.connect_ex(address) == 0)

    before_listing(connect)
    folder = write_triggers(tmp_path / "f", {"T": on_blobs(begins="/bad/")})
    with Service(Workspace(folder, tmp_path / "sandbox"), address[1]):
        connect()
    assert answers == [False, True]


def test_a_port_that_is_taken_is_reported_before_anything_fires(serve, tmp_path, server):
    folder = write_triggers(tmp_path / "f", {"Files": on_blobs("Deleted"), "Clock": schedule()})
    put(tmp_path, "raw/in/a.csv")
    serve(folder, now=at("09:01")).close()
    (tmp_path / "sandbox/storage/lake/raw/in/a.csv").unlink()
    port = int(server.url.rpartition(":")[2])
    with pytest.raises(HeadraceError, match=f"Port {port} can't be used"):
        Service(Workspace(folder, tmp_path / "sandbox"), port, now=at("10:00"))
    assert serve(folder, now=at("09:02")).post("/queryTriggerRuns")["value"] == []

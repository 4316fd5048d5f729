"""What follows a move that stopped, and what a stopped copy says that it delivered."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from headrace.connectors.attempt import OutcomeUnknown
from headrace.connectors.stores import StoreError
from headrace.copying import shares
from headrace.runs import launch
from headrace.runs.upkeep import remove_old_runs
from headrace.sandbox.database.connection import Connection
from headrace.sandbox.folder_store import FolderStore
from tests.copying.rig import binary, copy_factory, csv, jsons, table
from tests.support.waiting import eventually

MOVE = {"storeSettings": {"deleteFilesAfterCompletion": True}}


@pytest.fixture
def moving(build):
    def built(source, sink, /, **properties):
        factory = build(*copy_factory(source, sink, source=MOVE, **properties))
        factory.lake = factory.files("Lake")
        for n in (1, 2, 3):
            factory.lake.write(f"in/{n}.csv", f"n\n{n}\n")
        if sink.name == "Table":
            factory.tables("Database").sql("CREATE TABLE t (n int)")
        return factory

    return built


def loaded(factory):
    return sorted(row["n"] for row in factory.tables("Database").rows("t"))


def stop_among_the_deletes(factory):
    def delete(store, entry, as_usual=FolderStore.delete):
        if entry.path == "in/2.csv":
            raise StoreError("The store is busy.")
        as_usual(store, entry)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FolderStore, "delete", delete)
        run = factory.run("Main")
    assert "Everything was delivered, but some files are still to be removed" in run.message
    assert "in/2.csv" in factory.lake.list("in")
    return run


def test_the_next_run_loads_only_the_files_that_came_or_changed_since(moving):
    factory = moving(csv("in/"), table("t"))
    stop_among_the_deletes(factory)
    factory.lake.write("in/3.csv", "n\n30\n")
    factory.lake.write("in/4.csv", "n\n4\n")
    assert factory.run("Main").activity("Copy").output["rowsCopied"] == 2
    assert (loaded(factory), factory.lake.list("in")) == ([1, 2, 3, 4, 30], [])


def test_the_next_run_does_not_replace_a_merged_file_with_what_is_left(moving):
    factory = moving(csv("in/"), jsons("out/all.json"))
    first = stop_among_the_deletes(factory)
    factory.lake.write("in/4.csv", "n\n4\n")
    (warning,) = factory.run("Main").activity("Copy").output["warnings"]
    assert warning.startswith(f"Run {first.run_id} had delivered the source's files")
    assert len(factory.lake.read_text("out/all.json").splitlines()) == 3
    assert factory.lake.list("in") == ["in/4.csv"]


def test_moves_of_the_same_files_take_turns(moving):
    factory = moving(csv("in/"), table("t"))
    runs = [launch.start_run(factory.host.runtime, "Main", {}) for _ in range(4)]
    assert [factory.host.wait(run).status for run in runs] == ["Succeeded"] * 4
    assert loaded(factory) == [1, 2, 3]


def test_files_that_a_lost_commit_may_have_loaded_wait_for_the_user(moving, monkeypatch):
    factory = moving(csv("in/"), table("t"))

    def lose(connection, statement, as_usual=Connection._control):
        if statement == "COMMIT":
            raise OutcomeUnknown(StoreError("The connection was lost."))
        return as_usual(connection, statement)

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "_control", lose)
        lost = factory.run("Main")
    refused = factory.run("Main").activity("Copy").error
    assert refused.error_code == "EarlierOutcomeUnknown"
    assert lost.run_id in refused.message
    assert (loaded(factory), len(factory.lake.list("in"))) == ([], 3)

    assert factory.rerun(lost, from_failed=True, allow_repeat=["Copy"]).status == "Succeeded"
    assert (loaded(factory), factory.lake.list("in")) == ([1, 2, 3], [])


def test_an_unfinished_move_outlives_its_run_and_a_finished_one_leaves_nothing(moving):
    factory = moving(csv("in/"), table("t"))
    runtime, later = factory.host.runtime, datetime.now(UTC) + timedelta(days=1)
    stop_among_the_deletes(factory)
    remove_old_runs(runtime, later)
    assert factory.run("Main").status == "Succeeded"
    assert (loaded(factory), factory.lake.list("in")) == ([1, 2, 3], [])
    remove_old_runs(runtime, later)
    assert list(runtime.log.storage.scan("work/")) == []


def test_no_source_goes_if_the_log_of_the_copy_cannot_be_written(moving):
    place = {"linkedServiceName": {"referenceName": "Lake"}, "path": "logs/file"}
    settings = {
        "enableCopyActivityLog": True,
        "copyActivityLogSettings": {"logLevel": "Info"},
        "logLocationSettings": place,
    }
    factory = moving(csv("in/"), table("t"), logSettings=settings)
    factory.lake.write("logs/file", "It is in the way of the folder.")
    assert factory.run("Main").status == "Failed"
    assert (loaded(factory), len(factory.lake.list("in"))) == ([], 3)


@pytest.mark.parametrize("in_shares", [False, True])
def test_a_cancelled_move_names_what_it_delivered_and_leaves_no_part_of_a_file(
    moving, monkeypatch, tmp_path, in_shares
):
    if in_shares:
        monkeypatch.setattr(shares, "FILES_PER_SHARE", 1)
    factory, reached = moving(binary("in/"), binary("out/"), parallelCopies=1), threading.Event()

    def fetch(store, origin, entry, path, attempt, as_usual=FolderStore.fetch):
        if path == "out/3.csv":
            with store.create(path, attempt) as stream:
                stream.write(b"half")
                reached.set()
                attempt.pause(60)
        return as_usual(store, origin, entry, path, attempt)

    monkeypatch.setattr(FolderStore, "fetch", fetch)
    runtime = factory.host.runtime
    run_id = launch.start_run(runtime, "Main", {})
    eventually(reached.is_set)
    factory.host.cancel_all()
    (record,) = runtime.log.activity_runs(factory.host.wait(run_id))
    out = tmp_path / "sandbox" / "storage" / "Lake" / "out"
    assert record.status == "Cancelled"
    assert sorted(record.delivered) == [str(out / "1.csv"), str(out / "2.csv")]
    assert not list(tmp_path.rglob("*.partial"))
    assert len(factory.lake.list("in")) == 3

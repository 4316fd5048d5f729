"""A second run meets one that is about to commit to the same sink, or that is killed there."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from headrace.runs.attempts import SupervisedAttempt
from tests.faults.loads import NEW, Load, each_engine
from tests.support.waiting import eventually

OTHER = [4, 5]


def start_second(load, pool, waits_in=("_take_write_lock", "_turn")):
    """Returns once it has finished, or is waiting for the first."""
    callers, checkpoint = set(), SupervisedAttempt.checkpoint

    # Each wait polls for a cancel.
    def note_the_caller(attempt):
        callers.add(sys._getframe(1).f_code.co_name)
        checkpoint(attempt)

    def is_waiting():
        if hasattr(load, "database"):
            return load.database.rows("SELECT 1 FROM pg_locks WHERE NOT granted")
        return any(name in callers for name in waits_in)

    with patch.object(SupervisedAttempt, "checkpoint", note_the_caller):
        second = pool.submit(load.run)
        eventually(lambda: second.done() or is_waiting())
    return second


def overlap(load, monkeypatch, second_rows=OTHER):
    held, released, commit = (
        threading.Event(),
        threading.Event(),
        SupervisedAttempt.point_of_no_return,
    )

    def hold_the_first(attempt, **how):
        if not held.is_set():
            held.set()
            released.wait()
        commit(attempt, **how)

    monkeypatch.setattr(SupervisedAttempt, "point_of_no_return", hold_the_first)
    # `run` would wait for the other run too.
    monkeypatch.setattr(load.factory.host, "wait_for_all", lambda: None)
    with ThreadPoolExecutor(2) as pool:
        try:
            first = pool.submit(load.run)
            eventually(lambda: held.is_set() or first.done())
            load.give(second_rows)
            second = start_second(load, pool)
        finally:
            released.set()
    assert [first.result().message, second.result().message] == ["", ""]
    return load.numbers()


@each_engine
@pytest.mark.parametrize("replacing", [False, True])
@pytest.mark.parametrize(
    ("sink", "server"), [("table", False), ("table", True), ("delta", False), ("file", True)]
)
def test_two_runs_make_one_sink(request, monkeypatch, engine, sink, server, replacing):
    load = Load(request, engine, sink, replacing=replacing, server=server)
    right = [NEW, OTHER] if replacing or sink == "file" else [NEW + OTHER]
    assert overlap(load, monkeypatch) in right


@each_engine
def test_the_later_run_s_script_clears_the_earlier_one_s_rows(request, monkeypatch, engine):
    load = Load(request, engine, "table", replacing="DELETE FROM t", server=True)
    load.database.rows("CREATE TABLE t (n int, text text)")
    assert overlap(load, monkeypatch) == OTHER


def test_two_upserts_insert_a_key_once(request, monkeypatch):
    load = Load(request, "copy", "upsert", server=True).fill_with_old()
    assert overlap(load, monkeypatch, [3, 4]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("engine", "sink", "replacing", "exists", "right"),
    [
        ("copy", "file", True, True, NEW),
        ("flow", "table", True, False, OTHER),
        ("copy", "delta", False, True, [0, *NEW, *OTHER]),
        ("flow", "delta", False, False, NEW + OTHER),
        ("copy", "delta", True, True, NEW),
    ],
)
def test_two_processes(request, engine, sink, replacing, exists, right):
    load = Load(request, engine, sink, replacing=replacing)
    if exists:
        load.fill_with_old()
    with ThreadPoolExecutor(1) as pool, load.held_in_another_process() as first:
        load.give(OTHER)
        second = start_second(load, pool, waits_in=["_await_cursor"] if sink == "table" else [])
        said = first.communicate()[0]
    assert second.result().status == "Succeeded"
    if first.returncode:
        assert "another writer changed it meanwhile, so nothing was written" in said
        load.give(NEW)
        load.succeed()
    assert load.numbers() == right


@pytest.mark.parametrize("sink", ["file", "table", "delta"])
def test_a_killed_data_flow_leaves_the_old_rows(request, sink):
    load = Load(request, "flow", sink, replacing=True).fill_with_old()
    with load.held_in_another_process():
        pass
    assert load.numbers() == [0]
    load.succeed()
    assert load.numbers() == NEW
